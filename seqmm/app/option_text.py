"""Parses the text of a control whose option is a list or a dict."""

import re
from collections.abc import Mapping, Sequence

from ..engine.exceptions import InputError
from ..engine.inputs.literals import try_parse_literal
from ..engine.messages import format_value
from .list_syntax import (
    COMMAS,
    LIST_FRAGMENT_PATTERN,
    is_quoted,
    parse_lists,
    remove_paste_wrappers,
    unquote_item,
)

_INTEGER_PATTERN = re.compile(r"-?[0-9]{1,9}")
_OPTIONS_WITH_LABEL_IDS = ("mask_labels", "labels", "exclude_labels")


def parse_collection_option(text: str, keyword: str) -> Sequence[object] | Mapping[str, object]:
    """Parse the list or dict of option `keyword`: separated names, OLD=NEW pairs or a literal.

    Raises:
        InputError: If `text` is malformed.
    """
    text = _normalize_text(text)
    lists = parse_lists(text)
    # A single item in brackets, such as [X], is a name unless it is a valid literal.
    if lists.issue is None and len(lists.rows) == 1 and len(lists.rows[0].items) > 1:
        items = [item.text for item in lists.rows[0].items]
    else:
        literal = try_parse_literal(text)
        if isinstance(literal, list | dict):
            return literal
        items = _split_items(text)
    _check_items(items, keyword)
    return _convert_items(items, keyword)


def _normalize_text(text: str) -> str:
    """Remove what surrounds a pasted value, and redundant whitespace."""
    text = " ".join(remove_paste_wrappers(text).text.split())
    text = text.strip(f" {COMMAS}")
    return re.sub(" ?= ?", "=", text)


def _split_items(text: str) -> list[str]:
    """Split `text` at commas, or at spaces if it has no comma."""
    items = re.split(rf" ?[{COMMAS}] ?", text)
    if len(items) == 1:
        return text.split()
    return items


def _check_items(items: list[str], keyword: str) -> None:
    for item in items:
        is_list_fragment = LIST_FRAGMENT_PATTERN.search(item) and not is_quoted(item)
        if not item or is_list_fragment:
            raise InputError(
                f"`{keyword}` cannot be parsed at {format_value(item)}.",
                code="malformed_option_text",
                hint="Separate the entries with commas, or paste a complete Python list or dict.",
            )


def _convert_items(items: list[str], keyword: str) -> list[str] | list[int] | dict[str, str]:
    """Convert `items` to a dict, label ids or names, whichever option `keyword` accepts."""
    has_only_pairs = all("=" in item for item in items)
    if keyword == "label_map" or (keyword.endswith("label_names") and has_only_pairs):
        return _parse_pairs(items, keyword)
    if keyword in _OPTIONS_WITH_LABEL_IDS and all(map(_INTEGER_PATTERN.fullmatch, items)):
        return [int(item) for item in items]
    return [unquote_item(item) for item in items]


def _parse_pairs(items: list[str], keyword: str) -> dict[str, str]:
    """Parse items of the form OLD=NEW."""
    mapping = {}
    for item in items:
        key, _, value = item.partition("=")
        if not key or not value or "=" in value:
            raise InputError(
                f"Each entry of `{keyword}` must have the form OLD=NEW, got {format_value(item)}.",
                code="malformed_option_text",
                hint="Separate the entries with commas.",
            )
        mapping[unquote_item(key)] = unquote_item(value)
    return mapping
