"""Delimited files with one sequence per row and list literals in the cells, as pandas writes."""

from typing import Any

from ...engine.inputs.column_names import ENTITY_TAG_PATTERN
from ...engine.inputs.literals import parse_serialized_cells
from ...engine.inputs.ragged import RaggedArray
from ..cell_patterns import LIST_LITERAL_PATTERN, contains_only_matches, get_distinct_cells


def try_parse_list_columns(columns: dict[str, RaggedArray]) -> dict[str, list[Any]] | None:
    """Return the columns with their lists parsed, or None if the rows are tokens."""
    list_column_names = [name for name, column in columns.items() if _is_list_column(column)]
    if not list_column_names or any(map(_is_entity_tag_column, columns.values())):
        return None

    parsed_columns = {}
    for name, column in columns.items():
        [cells] = column.to_lists()
        if name in list_column_names:
            cells = parse_serialized_cells(cells) or cells
        parsed_columns[name] = cells
    has_header = not contains_only_matches(columns, r"\d+")
    if has_header and "1" in columns:  # pandas writes its index first, without a name.
        parsed_columns["index"] = parsed_columns["1"]
    return parsed_columns


def _is_entity_tag_column(column: RaggedArray) -> bool:
    return contains_only_matches(column.categories, ENTITY_TAG_PATTERN)


def _is_list_column(column: RaggedArray) -> bool:
    cells = get_distinct_cells(column)
    return any(cells) and contains_only_matches(cells, f"{LIST_LITERAL_PATTERN}|")
