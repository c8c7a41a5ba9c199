"""Decode the columns whose cells are lists written as JSON or Python literals."""

from collections.abc import Iterator
from dataclasses import replace

from ..engine.inputs.column_names import (
    PREDICTION_NAME_PATTERN,
    REFERENCE_NAME_PATTERNS,
    TEXT_NAME_PATTERN,
    TOKEN_NAME_PATTERNS,
    find_equivalent_names,
    matches_name_pattern,
)
from ..engine.inputs.column_profile import ColumnProfile
from ..engine.inputs.containers import convert_to_list, is_arrow
from ..engine.inputs.literals import parse_serialized_cells, try_parse_literal
from .formats.annotation_tools import GLINER_TOKEN_COLUMN, normalize_export
from .input_table import InputTable, TableColumn, add_columns
from .read_options import ReadOptions

# The columns that `normalize_export` consults to convert another column.
_CONTEXT_COLUMNS = ("text", "tokens", GLINER_TOKEN_COLUMN, "id", "annotation_id")
_LIST_COLUMN_NAME_PATTERN = "|".join([TOKEN_NAME_PATTERNS[0], *REFERENCE_NAME_PATTERNS])


def decode_table(table: InputTable, options: ReadOptions, *, has_references: bool) -> InputTable:
    """Return `table` with its serialized lists read as the same lists would be.

    Lists of tokens or tags are always decoded. Lists of spans are decoded only where they can be
    references, because predicted spans in a string are a language model's response.
    """
    if table.has_token_per_line:
        return table
    decoded_columns = {}
    for name in table.columns:
        if _should_decode(table, name, options, has_references):
            rows = _decode_column(name, table.columns[name])
            if rows is not None:
                decoded_columns[name] = rows
    if not decoded_columns:
        return table

    context_columns = {
        name: table.columns[name] for name in _CONTEXT_COLUMNS if name in table.columns
    }
    export = normalize_export(replace(table, columns=context_columns | decoded_columns))
    return add_columns(table, dict(export.columns))


def _decode_column(name: str, column: TableColumn) -> list[object] | None:
    """Parse the cells, or return None if some are not literals and the name gives them no role."""
    rows = parse_serialized_cells(column)
    if rows is not None or not matches_name_pattern(name, _LIST_COLUMN_NAME_PATTERN):
        return rows
    # A truncated cell must raise at its row, rather than make the rules select another column.
    return [
        try_parse_literal(cell, default=cell) if isinstance(cell, str) else cell
        for cell in convert_to_list(column)
    ]


def _should_decode(
    table: InputTable, name: str, options: ReadOptions, has_references: bool
) -> bool:
    """Return whether the column `name` starts with a serialized list that is data."""
    if _is_requested(name, options.text_column):
        return False
    first_item = _parse_first_item(table.columns[name])
    if first_item is None:
        return False
    is_token_or_tag = not isinstance(first_item, dict | list | tuple)
    return is_token_or_tag or _may_be_span_data(table, name, options, has_references)


def _is_requested(name: str, requested: str | int | None) -> bool:
    return requested is not None and bool(find_equivalent_names([name], requested))


def _parse_first_item(column: TableColumn) -> object:
    """Return the first item of a column of serialized lists, or None if it has other values."""
    for cell in _iter_string_cells(column):
        if not cell.startswith("["):
            return None
        row = try_parse_literal(cell)
        if not isinstance(row, list):
            return None
        if row:
            return row[0]
    return None


def _iter_string_cells(column: TableColumn) -> Iterator[str]:
    """Yield the stripped strings of a column that are not blank, up to its first list or object."""
    if isinstance(column, list):
        cells = iter(column)
    elif is_arrow(column) and str(column.type).endswith("string"):
        cells = (scalar.as_py() for scalar in column)
    else:
        return
    for cell in cells:
        if isinstance(cell, list | dict):
            return
        if isinstance(cell, str) and cell.strip():
            yield cell.strip()


def _may_be_span_data(
    table: InputTable, name: str, options: ReadOptions, has_references: bool
) -> bool:
    """Return whether serialized spans in the column `name` can be other than responses or texts."""
    if has_references and _is_requested(name, options.requested_reference_column):
        return True
    if matches_name_pattern(name, TEXT_NAME_PATTERN):
        return False
    if GLINER_TOKEN_COLUMN in table.columns:
        return True  # A response's offsets would be read as characters.
    return has_references and not matches_name_pattern(name, PREDICTION_NAME_PATTERN)


def get_responses(stored_table: InputTable, prediction: ColumnProfile) -> TableColumn | None:
    """Return the stored strings of predicted spans that `decode_table` decoded, or else None."""
    stored_columns = stored_table.columns
    if prediction.tags is not None or GLINER_TOKEN_COLUMN in stored_columns:
        return None
    stored_rows = stored_columns.get(prediction.name)
    if stored_rows is prediction.rows or stored_rows is None:
        return None
    return stored_rows
