"""Cells of Key=Value items, as in the columns FEATS and MISC of CoNLL-U."""

from collections.abc import Sequence
from dataclasses import replace

from ..engine.inputs.column_names import find_equivalent_names
from ..engine.inputs.factorization import concatenate_ragged
from ..engine.inputs.ragged import RaggedArray
from ..engine.messages import format_value, format_values
from ..engine.tags import OUTSIDE
from .cell_patterns import contains_only_matches, get_distinct_cells
from .input_table import InputTable, add_columns

MISC_COLUMN = "MISC"
_KEYED_COLUMNS = ("FEATS", MISC_COLUMN)
_FEATURE_SET_PATTERN = r"_|[^=|]+=[^|]+(?:\|[^=|]+=[^|]+)*"
_MAX_KEYS_IN_ERROR = 40


def sort_feature_sets(column: RaggedArray) -> RaggedArray:
    """Give each set of features one spelling, if all cells of `column` are such sets."""
    if not _contains_feature_sets(column):
        return column
    return replace_cells(column, list(map(_sort_features, get_distinct_cells(column))))


def respell_feature_sets(predictions: RaggedArray, references: RaggedArray) -> RaggedArray:
    """Spell each predicted set of features as the references spell it."""
    if not _contains_feature_sets(references) or not predictions.categories:
        return predictions
    spelling_by_set = {_sort_features(cell): cell for cell in get_distinct_cells(references)}
    cells = [
        spelling_by_set.get(_sort_features(str(cell)), cell) for cell in predictions.categories
    ]
    return replace_cells(predictions, cells)


def replace_cells(column: RaggedArray, distinct_cells: list[str]) -> RaggedArray:
    """Replace the distinct cells of a dictionary-encoded column, and merge those that are equal."""
    if distinct_cells == column.categories:
        return column
    return concatenate_ragged([replace(column, categories=distinct_cells)])


def _contains_feature_sets(column: RaggedArray) -> bool:
    cells = get_distinct_cells(column)
    return bool(cells) and contains_only_matches(map(str, cells), _FEATURE_SET_PATTERN)


def _sort_features(cell: str) -> str:
    """Sort the features and the values of each, ignoring case, as Universal Dependencies does."""
    features = set()
    for feature in cell.split("|"):
        key, separator, values = feature.partition("=")
        features.add((key, separator + ",".join(sorted(values.split(","), key=_get_sort_key))))
    sorted_features = sorted(features, key=lambda feature: list(map(_get_sort_key, feature)))
    return "|".join(key + values for key, values in sorted_features)


def _get_sort_key(text: str) -> tuple[str, str]:
    return text.lower(), text


def add_key_column(table: InputTable, requested: object, *, is_required: bool) -> InputTable:
    """Add the column that a name such as "FEATS.Case" requests. Any other name is ignored.

    A token that lacks the key has the label O.

    Raises:
        InputError: If `is_required` and no token has the key, or if a token has it twice.
    """
    if not isinstance(requested, str) or requested in table.columns:
        return table
    prefix, _, key = requested.partition(".")
    names = find_equivalent_names(table.columns, prefix)
    if not key or prefix.upper() not in _KEYED_COLUMNS or len(names) != 1:
        return table
    [name] = names
    column = table.columns[name]
    if not isinstance(column, RaggedArray):
        return table

    items_by_cell = [_split_items(str(cell)) for cell in get_distinct_cells(column)]
    if is_required:
        _check_key_occurs(table, name, key, items_by_cell)
    labels = _extract_key_values(table, column, key, items_by_cell)
    return add_columns(table, {requested: replace_cells(column, labels)})


def _extract_key_values(
    table: InputTable, column: RaggedArray, key: str, items_by_cell: Sequence[list[tuple[str, str]]]
) -> list[str]:
    """Return the value of `key` in each distinct cell of `column`, or O if the cell lacks it."""
    labels = []
    for code, items in enumerate(items_by_cell):
        values = {value for item_key, value in items if item_key == key}
        if len(values) > 1:
            row_index, position = column.locate(int((column.values == code).argmax()))
            raise table.build_error(
                f"the key {format_value(key)} has several values: {format_values(sorted(values))}.",
                row_index,
                position=position,
                code="repeated_feature_key",
                hint="Write each key once for each token.",
            )
        labels.append(values.pop() if values else OUTSIDE)
    return labels


def _split_items(cell: str) -> list[tuple[str, str]]:
    """Return the key and the value of each Key=Value item in `cell`."""
    items = []
    for item in cell.split("|"):
        key, separator, value = item.partition("=")
        if separator:
            items.append((key, value))
    return items


def _check_key_occurs(
    table: InputTable, column_name: str, key: str, items_by_cell: Sequence[list[tuple[str, str]]]
) -> None:
    keys = {item_key for items in items_by_cell for item_key, _ in items}
    if key in keys:
        return
    hint = "That column has no Key=Value items."
    if keys:
        hint = f"The keys are {format_values(sorted(keys), _MAX_KEYS_IN_ERROR)}."
    raise table.build_error(
        f"no token has the key {format_value(key)} in the column {format_value(column_name)}.",
        code="unknown_feature_key",
        hint=hint,
    )
