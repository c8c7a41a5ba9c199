"""Extraction of one row's span items from the lists, mappings and objects that wrap them.

`_MAPPING_RULES` lists the layouts of a mapping in the order of the table in docs/responses.md.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from ..exceptions import InvalidLabelError
from ..messages import format_value, format_values
from ..tags import OUTSIDE
from .containers import is_row
from .flair_labels import is_flair_sentence, list_flair_labels
from .span_fields import (
    MAX_CELL_TEXT_WIDTH,
    SPAN_CONVERSION_HINT,
    UNPARSED_TYPE,
    Span,
    get_span_field,
    has_span_offsets,
    is_single_span,
    map_keys_to_span_fields,
    normalize_span_key,
)

MAX_NESTING = 32
_MAX_UNPARSED_ITEM_WIDTH = 200

# The values that should each be a span, or None if a row has no single list of them.
SpanItems: TypeAlias = Sequence[Any] | None

_SPAN_LIST_KEYS = frozenset({"entities", "ents", "spans", "mentions", "extractions"})
# A key that is or ends with one of these words names a container, and not a type or a mention.
_CONTAINER_NAMES = (
    "annotations answer content data found items output predictions response result results"
)
_CONTAINER_WORDS = _SPAN_LIST_KEYS.union(_CONTAINER_NAMES.split())
# A string or a number under one of these keys describes the row or the response.
_METADATA_NAMES = (
    "id text sentence input language model status error message count confidence reasoning"
    " rationale explanation analysis thinking thought thoughts note notes comment"
)
_METADATA_KEYS = frozenset(_METADATA_NAMES.split())
_NON_SPAN_LIST_KEYS = frozenset({"tokens", "words", "relations", "reasoning", "thoughts", "notes"})


def unwrap_span_items(row: Any, depth: int = 0) -> SpanItems:
    """Return the items of `row` that should each be a span, or None if it has no single such list.

    `depth` is the recursion depth, which `MAX_NESTING` limits.

    Raises:
        InvalidLabelError: If `row` has spans with offsets in a layout that is not supported.
    """
    if depth > MAX_NESTING:
        return None
    if type(row) in (list, tuple):
        return _unwrap_list(row, depth) if row else row
    if isinstance(row, (dict, Mapping)):
        return _unwrap_mapping(row, depth + 1)
    if row is None or isinstance(row, (str, bytes, Real)):
        return None
    return _unwrap_object(row, depth)


def fill_unparsed_items(items: Sequence[object], spans: list[Span | None]) -> list[Span] | None:
    """Replace each None in `spans` with a false positive that quotes the corresponding item.

    Returns None if there are items and none was parsed, because the whole row is then unparsed.
    """
    if items and not any(spans):
        return None
    return [
        span or Span(UNPARSED_TYPE, text=format_value(item, _MAX_UNPARSED_ITEM_WIDTH))
        for item, span in zip(items, spans, strict=True)
    ]


def _unwrap_list(row: Sequence[Any], depth: int) -> SpanItems:
    """Return the items of a non-empty list, whose first item determines its layout."""
    first_item = row[0]
    if type(first_item) is dict and _is_span_wrapper(first_item):
        return _concatenate_wrapped_items(row, depth)
    is_pair_list = type(first_item) in (list, tuple) and len(first_item) == 2
    if is_pair_list and any(is_row(pair) and OUTSIDE in pair[1:] for pair in row):
        return None  # These are (token, tag) pairs, not mentions.
    return row


def _is_span_wrapper(item: dict[Any, Any]) -> bool:
    """Return whether a list item wraps spans, as {"entities": [...]} and {"Ada": "PER"} do."""
    if len(item) == 1 and not map_keys_to_span_fields(tuple(item)):
        return True
    if list not in map(type, item.values()):
        return False
    if "entities" in item:
        return True
    return contains_span_list(item) and not is_single_span(item)


def contains_span_list(item: dict[Any, Any]) -> bool:
    """Return whether any value of `item` is a list that starts with a span."""
    return any(
        type(value) is list and value and is_single_span(value[0]) for value in item.values()
    )


def _concatenate_wrapped_items(wrappers: Iterable[object], depth: int) -> SpanItems:
    items: list[object] = []
    for wrapper in wrappers:
        wrapped_items = unwrap_span_items(wrapper, depth + 1)
        if wrapped_items is None:
            return None
        items += wrapped_items
    return items


def _unwrap_object(row: Any, depth: int) -> SpanItems:
    """Return the items of an object, an array or another iterable."""
    if is_single_span(row):
        return [row]
    if hasattr(row, "ents"):  # spaCy's `Doc`
        return list(row.ents)
    if is_flair_sentence(row):
        return list_flair_labels(row)
    # A Pydantic model is iterable, but over its fields.
    if hasattr(row, "model_dump") or not isinstance(row, Iterable):
        attributes = getattr(row, "__dict__", {})
        public_attributes = {name: value for name, value in attributes.items() if name[0] != "_"}
        return _unwrap_mapping(public_attributes, depth + 1) if public_attributes else None
    items = row.tolist() if hasattr(row, "tolist") else list(row)
    return unwrap_span_items(items, depth + 1)


class _MappingRow(NamedTuple):
    """A mapping without its null and blank values.

    Attributes:
        values: All values by key.
        content: The values that are not metadata.
        depth: The recursion depth.
    """

    values: dict[Any, Any]
    content: dict[Any, Any]
    depth: int


class _MappingRule(NamedTuple):
    """One layout of a mapping. `unwrap` is called only on a row for which `applies` is true."""

    applies: Callable[[_MappingRow], bool]
    unwrap: Callable[[_MappingRow], SpanItems]


def _unwrap_mapping(mapping: Mapping[Any, Any], depth: int) -> SpanItems:
    """Return the items under the first rule that applies to `mapping`."""
    values = {}
    content = {}
    for key, value in mapping.items():
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        values[key] = value
        if not _is_metadata(key, value):
            content[key] = value
    if not values:
        return []
    row = _MappingRow(values, content, depth)
    for rule in _MAPPING_RULES:
        if rule.applies(row):
            return rule.unwrap(row)
    return _unwrap_only_nested_list(row)


def _is_scalar(value: object) -> bool:
    # `isinstance` is slow for abstract base classes.
    return type(value) is not list and isinstance(value, (str, Real))


def _is_metadata(key: object, value: object) -> bool:
    """Return whether a value describes the row. "ID" and {"language": [...]} are types."""
    if key in _NON_SPAN_LIST_KEYS:
        return True
    return key in _METADATA_KEYS and _is_scalar(value)


def _is_container_key(key: object) -> bool:
    _, _, last_word = normalize_span_key(key).rpartition("_")
    return last_word in _CONTAINER_WORDS


def _select_lists(values: dict[Any, Any]) -> dict[Any, list[Any]]:
    return {key: list(value) for key, value in values.items() if is_row(value)}


def _select_named_lists(row: _MappingRow) -> dict[Any, Any]:
    return {
        key: value
        for key, value in row.content.items()
        if normalize_span_key(key) in _SPAN_LIST_KEYS and not _is_scalar(value)
    }


def _has_named_list(row: _MappingRow) -> bool:
    """Match {"entities": [...]}."""
    if _SPAN_LIST_KEYS.isdisjoint(map(normalize_span_key, row.content)):
        return False
    return bool(_select_named_lists(row))


def _unwrap_named_list(row: _MappingRow) -> SpanItems:
    """Return the named list. Among several, an empty or a repeated one does not count."""
    items_by_key: dict[Any, Sequence[Any]] = {}
    for key, value in _select_named_lists(row).items():
        items = unwrap_span_items(value, row.depth)
        if items is None:
            return None
        if items and items not in items_by_key.values():
            items_by_key[key] = items
    return _select_only_list(row, items_by_key) if items_by_key else []


def _select_only_list(row: _MappingRow, items_by_key: dict[Any, Sequence[Any]]) -> SpanItems:
    """Return the only one of the non-empty lists in `items_by_key`.

    Several lists of mentions are probably a model's output, so that only their row is unparsed.
    """
    first_items, *other_lists = items_by_key.values()
    if not other_lists:
        return first_items
    if not has_span_offsets(first_items[0]):
        return None
    raise InvalidLabelError(
        f"a row must have one list of spans, got lists under {format_values(items_by_key)}:"
        f" {format_value(row.values, MAX_CELL_TEXT_WIDTH)}.",
        code="multiple_span_lists",
        hint=["Pass one of the lists.", SPAN_CONVERSION_HINT],
    )


def _is_one_span(row: _MappingRow) -> bool:
    """Match {"text": "Ada", "label": "PER"}."""
    return is_single_span(row.values)


def _unwrap_one_span(row: _MappingRow) -> SpanItems:
    return [row.values]


def _has_parallel_lists(row: _MappingRow) -> bool:
    """Match {"start": [0], "end": [3], "label": ["PER"]}, as the datasets library stores spans."""
    lists = _select_lists(row.values)
    if len(lists) < 2:
        return False
    fields = dict(map_keys_to_span_fields(tuple(lists)))
    has_label = "label" in fields or "entity" in fields
    return has_label and len(fields) > 1 and len(set(map(len, lists.values()))) == 1


def _unwrap_parallel_lists(row: _MappingRow) -> SpanItems:
    lists = _select_lists(row.values)
    return [dict(zip(lists, record, strict=True)) for record in zip(*lists.values(), strict=True)]


def _has_only_strings(row: _MappingRow) -> bool:
    """Match {"Ada": "PER"}."""
    return all(isinstance(value, str) for value in row.values.values())


def _unwrap_types_by_mention(row: _MappingRow) -> SpanItems:
    """Return (text, type) pairs, or None if the keys are the names of fields or of containers."""
    if any(get_span_field(key) in ("text", "label") for key in row.values):
        return None
    if all(map(_is_container_key, row.content)):
        return None
    if any(value.lstrip().startswith(("[", "{")) for value in row.values.values()):
        return None  # The spans are serialized a second time.
    return unwrap_span_items(list(row.values.items()), row.depth)


def _has_string_lists(row: _MappingRow) -> bool:
    """Match {"PER": ["Ada"], "LOC": "Rome"}."""
    lists = _select_lists(row.content).values()
    return any(lists) and all(isinstance(item, str) for items in lists for item in items)


def _unwrap_mentions_by_type(row: _MappingRow) -> SpanItems:
    """Return (text, type) pairs, or None if some key is not a type or some value is not text."""
    mentions = []
    for key, value in row.content.items():
        if isinstance(value, Real):
            continue
        texts = list(value) if is_row(value) else [value]
        is_text = all(isinstance(text, str) and text != OUTSIDE for text in texts)
        if not is_text or not _is_type_key(key):
            return None
        mentions += [(text, str(key)) for text in texts]
    return mentions


def _is_type_key(key: object) -> bool:
    name = normalize_span_key(key)
    if name.isdecimal() or name.endswith("tags") or get_span_field(key) in ("label", "labels"):
        return False
    return str(key).isupper() or name not in _CONTAINER_WORDS


def _has_offsets_by_type(row: _MappingRow) -> bool:
    """Match {"PER": [{"start": 0, "end": 3}]} and {"PER": [[0, 3]]}."""
    first_items = {key: items[0] for key, items in _select_lists(row.content).items() if items}
    if any(map(is_single_span, first_items.values())):
        return False
    return any(_is_type_key(key) and has_span_offsets(item) for key, item in first_items.items())


def _reject_offsets_by_type(row: _MappingRow) -> SpanItems:
    raise InvalidLabelError(
        "spans that are grouped by type are not supported, got"
        f" {format_value(row.values, MAX_CELL_TEXT_WIDTH)}.",
        code="unsupported_layout",
        hint=SPAN_CONVERSION_HINT,
    )


def _unwrap_only_nested_list(row: _MappingRow) -> SpanItems:
    """Return the items of the only value that has any, as in {"result": {...}}."""
    items_by_key = {key: unwrap_span_items(value, row.depth) for key, value in row.content.items()}
    candidates = {key: items for key, items in items_by_key.items() if items}
    if not candidates:
        return [] if _is_empty_result(row, items_by_key) else None

    return _select_only_list(row, _drop_unrelated_lists(candidates))


def _drop_unrelated_lists(items_by_key: dict[Any, Sequence[Any]]) -> dict[Any, Sequence[Any]]:
    """Keep only the lists of spans if one of them has offsets or the key of a container."""
    span_lists = {key: items for key, items in items_by_key.items() if is_single_span(items[0])}
    for key, items in span_lists.items():
        if _is_container_key(key) or has_span_offsets(items[0]):
            return span_lists
    return items_by_key


def _is_empty_result(row: _MappingRow, items_by_key: dict[Any, SpanItems]) -> bool:
    """Return whether an empty list means "no spans", and is not merely beside unparsed values."""
    empty_keys = [key for key, items in items_by_key.items() if items is not None]
    if any(map(_is_container_key, empty_keys)):
        return True
    other_values = [value for key, value in row.content.items() if key not in empty_keys]
    return bool(empty_keys) and all(isinstance(value, Real) for value in other_values)


# If none of these applies, `_unwrap_only_nested_list` does.
_MAPPING_RULES = (
    _MappingRule(_has_named_list, _unwrap_named_list),
    _MappingRule(_is_one_span, _unwrap_one_span),
    _MappingRule(_has_parallel_lists, _unwrap_parallel_lists),
    _MappingRule(_has_only_strings, _unwrap_types_by_mention),
    _MappingRule(_has_string_lists, _unwrap_mentions_by_type),
    _MappingRule(_has_offsets_by_type, _reject_offsets_by_type),
)
