"""Recognize the layouts that have a conversion recipe in the manual instead of a parser."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..engine.inputs.column_names import ANY_TOKEN_NAME_PATTERN, matches_name_pattern
from ..engine.inputs.column_profile import ColumnProfile
from ..engine.messages import format_value

CONVERSION_HINT = (
    "Convert the column to tags, spans or mentions (see 'Convert other layouts' in"
    " docs/datasets.md)."
)
_BRACKET_MARKUP_PATTERN = re.compile(r"\[\w+ : [^\[\]]+\]")
_MENTION_TYPE_SEPARATOR = " <> "
_MAX_CELL_WIDTH = 120


def _has_bracket_markup(cell: object) -> bool:
    """Match "wake me at [time : six]", as in MASSIVE."""
    return isinstance(cell, str) and _BRACKET_MARKUP_PATTERN.search(cell) is not None


def _has_joined_mentions(cell: object) -> bool:
    """Match ["Rome <> City"], as in NuNER."""
    match cell:
        case [str(first_item), *_]:
            return _MENTION_TYPE_SEPARATOR in first_item
    return False


def _has_offset_lists(cell: object) -> bool:
    """Match [{"type": "PER", "offsets": [[0, 3]]}], as in bigbio_kb."""
    match cell:
        case [{"offsets": [list(), *_]}, *_] | {"offsets": [[list(), *_], *_]}:
            return True
    return False


def _has_nested_sentences(cell: object) -> bool:
    """Match [{"words": [...], "named_entities": [...]}], as in OntoNotes, or its transpose."""
    match cell:
        case [dict(sentence), *_]:
            return any(isinstance(tokens, list) for tokens in _get_token_fields(sentence))
        case dict():
            return any(map(_is_list_of_lists, _get_token_fields(cell)))
    return False


def _get_token_fields(record: dict[object, object]) -> list[object]:
    return [
        value
        for key, value in record.items()
        if matches_name_pattern(str(key), ANY_TOKEN_NAME_PATTERN)
    ]


def _is_list_of_lists(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list)


@dataclass(frozen=True)
class _Layout:
    """A layout's description for the error, and the predicate that recognizes one of its cells."""

    description: str
    matches_cell: Callable[[object], bool]


_LAYOUTS = (
    _Layout("spans marked by brackets", _has_bracket_markup),
    _Layout("mentions and types joined into one string", _has_joined_mentions),
    _Layout("a list of offset pairs for each span", _has_offset_lists),
    _Layout("several sentences in each row", _has_nested_sentences),
)


def check_supported_layouts(columns: Iterable[ColumnProfile]) -> None:
    """Raise an `InputError` that shows one cell if any of `columns` needs to be converted."""
    for column in columns:
        if column.table.has_token_per_line or not _may_have_unsupported_layout(column):
            continue
        for row_index, cell in enumerate(column.iter_cells()):
            _check_cell(column, row_index, cell)
            if cell and not isinstance(cell, str):
                break  # Only markup can be absent from the first rows of a column that has it.


def _may_have_unsupported_layout(column: ColumnProfile) -> bool:
    """Rule out valid tags and spans without converting their rows to Python values."""
    if column.tags is not None:
        return any(_MENTION_TYPE_SEPARATOR in str(tag) for tag in column.distinct_tags)
    if column.contains_strings:
        return not column.contains_spans
    return not column.starts_with_spans


def _check_cell(column: ColumnProfile, row_index: int, cell: object) -> None:
    for layout in _LAYOUTS:
        if layout.matches_cell(cell):
            raise column.table.build_error(
                f"{column} has {layout.description}, such as"
                f" {format_value(cell, _MAX_CELL_WIDTH)}. This layout is not supported.",
                row_index,
                code="unsupported_layout",
                hint=CONVERSION_HINT,
            )
