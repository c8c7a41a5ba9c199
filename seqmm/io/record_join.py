"""Join the records of a system's table to those of the reference table, by id or by order."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ..engine.inputs.column_names import (
    ANY_TAG_NAME_PATTERN,
    RECORD_ID_NAME_PATTERN,
    matches_name_pattern,
    resolve_column_name,
)
from ..engine.inputs.containers import convert_to_list
from ..engine.inputs.ragged import RaggedArray
from ..engine.messages import format_value
from .formats.annotation_tools import PRODIGY_ANSWER_KEY, PRODIGY_EXCLUDED_ANSWERS
from .input_table import InputTable, TableColumn

_NO_ID_COLUMN = "none"  # The value of `id_column` that disables the join by id.
_JOIN_BY_ORDER_HINT = f'To pair the records by their order, set `id_column="{_NO_ID_COLUMN}"`.'
# Prodigy's "_view_id" and "_session_id" do not identify a record.
_PRODIGY_METADATA_PATTERN = re.compile(r"_\w+_id")
_MISSING_ROW_INDEX = -1  # `InputTable.take` returns an empty row for this index.


@dataclass(frozen=True)
class _IdColumn:
    """A column of record ids. `ids` is an object array with one string for each row."""

    name: str
    ids: np.ndarray


@dataclass(frozen=True)
class _JoinKey:
    """An id column of the references, and the id column of the system to compare it with."""

    reference: _IdColumn
    system: _IdColumn


def drop_rejected_records(references: InputTable) -> InputTable:
    """Return `references` without the records that an annotator rejected or skipped."""
    accepted_indices = _find_accepted_rows(references)
    if accepted_indices is None:
        return references
    return references.take(accepted_indices)


def _find_accepted_rows(references: InputTable) -> np.ndarray | None:
    """Return the indices of the records that were not rejected, or None if none was."""
    answers = convert_to_list(references.columns.get(PRODIGY_ANSWER_KEY, []))
    accepted_indices = [
        index for index, answer in enumerate(answers) if answer not in PRODIGY_EXCLUDED_ANSWERS
    ]
    if len(accepted_indices) == len(answers):
        return None
    if not accepted_indices:
        raise references.build_error(
            "every record is rejected or unannotated.",
            code="no_accepted_records",
            hint="Export at least one annotated record.",
        )
    return np.array(accepted_indices)


def add_record_ids(table: InputTable, id_column: str | int | None) -> InputTable:
    """Return `table` with the id of each record in its provenance, if a column has ids."""
    if table.has_token_per_line or table.provenance.record_ids is not None:
        return table
    if id_column == _NO_ID_COLUMN:
        id_column = None
    names = _find_id_column_names(table, id_column)
    if id_column is None and not table.has_document_ids:
        unique_names = [name for name in names if _has_unique_scalars(table.columns[name])]
        names = ["id"] if "id" in names else unique_names
    if not names:
        return table
    provenance = replace(table.provenance, record_ids=table.columns[names[0]])
    return replace(table, provenance=provenance)


def _has_unique_scalars(column: TableColumn) -> bool:
    """Return whether `column` has a different string or number in each row."""
    values = convert_to_list(column)
    return set(map(type, values)) <= {str, int, float} and len(set(values)) == len(values)


def join_records(
    references: InputTable,
    system: InputTable,
    id_column: str | int | None,
    *,
    allow_missing_records: bool,
) -> InputTable:
    """Return the rows of `system` in the order of the accepted rows of `references`."""
    accepted_indices = _find_accepted_rows(references)
    system_indices = _find_system_rows(references, system, id_column, accepted_indices)
    if system_indices is None:
        if accepted_indices is not None and len(system) == len(references):
            return system.take(accepted_indices)
        return system

    if accepted_indices is None:
        accepted_indices = np.arange(len(system_indices))
    system_indices = system_indices[accepted_indices]
    unmatched_indices = accepted_indices[system_indices == _MISSING_ROW_INDEX]
    if len(unmatched_indices) > 0 and not allow_missing_records:
        raise references.build_error(
            f"{system.provenance.name} has no record with this id.",
            int(unmatched_indices[0]),
            code="missing_record",
            hint="Provide predictions for every reference record.",
        )
    notes = [*system.notes, "paired with the references by id"]
    return replace(system.take(system_indices), notes=notes)


def _find_system_rows(
    references: InputTable,
    system: InputTable,
    id_column: str | int | None,
    accepted_indices: np.ndarray | None,
) -> np.ndarray | None:
    """Return the system's row index for each reference row, or None to pair rows by order."""
    if id_column == _NO_ID_COLUMN:
        return None
    keys = _find_join_keys(references, system, id_column)
    if all(np.array_equal(key.reference.ids, key.system.ids) for key in keys):
        if id_column is None:
            _check_no_permuted_column(references, system)
        return None
    if accepted_indices is not None and all(
        np.array_equal(key.reference.ids[accepted_indices], key.system.ids) for key in keys
    ):
        return None

    # A record id has more distinct values than a document id.
    primary_key = max(keys, key=lambda key: len(set(key.reference.ids)))
    system_indices = _look_up_ids(references, system, primary_key)
    matched_mask = system_indices != _MISSING_ROW_INDEX
    for key in keys:
        mismatch_mask = key.reference.ids != key.system.ids[system_indices]
        if mismatch_mask[matched_mask].any():
            raise system.build_error(
                f"the columns {format_value(primary_key.system.name)} and"
                f" {format_value(key.system.name)} pair the records differently.",
                code="conflicting_id_columns",
                hint=["Set `id_column` to one of them.", _JOIN_BY_ORDER_HINT],
            )
    return system_indices


def _find_join_keys(
    references: InputTable, system: InputTable, id_column: str | int | None
) -> list[_JoinKey]:
    """Return the pairs of id columns that share a value, preferring pairs with one name."""
    reference_columns = _find_id_columns(references, id_column)
    system_columns = _find_id_columns(system, id_column)
    if system_columns and not reference_columns:
        _check_not_shuffled(system, system_columns)

    has_document_ids = references.has_document_ids and system.has_document_ids
    is_join_required = id_column is not None or has_document_ids
    keys = []
    for reference_column, system_column in product(reference_columns, system_columns):
        if is_join_required or not set(reference_column.ids).isdisjoint(system_column.ids):
            keys.append(_JoinKey(reference_column, system_column))
    same_name_keys = [key for key in keys if key.reference.name == key.system.name]
    return same_name_keys or keys


def _find_id_columns(table: InputTable, id_column: str | int | None) -> list[_IdColumn]:
    """Return the column `id_column`, or else all columns with a conventional name for ids."""
    id_columns = []
    for name in _find_id_column_names(table, id_column):
        values = convert_to_list(table.columns[name])
        if any(isinstance(value, str | int | float) for value in values):
            # pandas writes integers as floats if a column has a missing value.
            ids = [str(value).removesuffix(".0") for value in values]
            id_columns.append(_IdColumn(name, np.array(ids, object)))
    return id_columns


def _find_id_column_names(table: InputTable, id_column: str | int | None) -> list[str]:
    """Return the names of the columns that may contain record ids."""
    if table.has_token_per_line:
        if id_column is not None:
            raise table.build_error(
                "`id_column` is not supported for a file with one token on each line, got"
                f" {format_value(id_column)}.",
                code="id_column_without_records",
                hint="Remove `id_column`.",
            )
        return []
    if id_column is not None:
        return [resolve_column_name(table.columns, id_column, table.provenance.name)]
    names = [name for name in table.columns if matches_name_pattern(name, RECORD_ID_NAME_PATTERN)]
    return [name for name in names if not _PRODIGY_METADATA_PATTERN.match(name)]


def _check_not_shuffled(system: InputTable, id_columns: list[_IdColumn]) -> None:
    """Raise an `InputError` if an id column is a permutation of the row indices."""
    ordered_ids = list(map(str, range(len(system))))
    for column in id_columns:
        if set(column.ids) == set(ordered_ids) and list(column.ids) != ordered_ids:
            raise system.build_error(
                f"the column {format_value(column.name)} shows that the rows are shuffled, and the"
                " references have no ids.",
                code="shuffled_records",
                hint=[
                    "Sort the rows by that column, or add ids to the references.",
                    _JOIN_BY_ORDER_HINT,
                ],
            )


def _check_no_permuted_column(references: InputTable, system: InputTable) -> None:
    """Raise an `InputError` if both tables have the same unique values in a different order.

    Such a column identifies the records, whatever its name, so they must not be paired by order.
    """
    if references.has_token_per_line or system.has_token_per_line or len(references) != len(system):
        return
    key = _find_permuted_key(references, system)
    if key is None:
        return
    reference_name, system_name = key
    raise system.build_error(
        f"the column {format_value(system_name)} has the values of the references' column"
        f" {format_value(reference_name)} in a different order.",
        code="shuffled_records",
        hint=[
            "To pair the records by that column, give it the same name in both files and set"
            " `id_column` to that name.",
            _JOIN_BY_ORDER_HINT,
        ],
    )


def _find_permuted_key(references: InputTable, system: InputTable) -> tuple[str, str] | None:
    """Return the names of a reference and a system column whose unique values differ in order."""
    system_columns = _collect_scalar_columns(system)
    if not system_columns:
        return None
    reference_columns = _collect_scalar_columns(references)
    for name in list(system_columns):
        if system_columns[name] == reference_columns.get(name):
            del system_columns[name]
            del reference_columns[name]

    name_by_value_set = {frozenset(values): name for name, values in reference_columns.items()}
    for name, values in system_columns.items():
        value_set = frozenset(values)
        reference_name = name_by_value_set.get(value_set)
        if reference_name is None or len(value_set) < len(values):
            continue
        if values != reference_columns[reference_name]:
            return reference_name, name
    return None


def _collect_scalar_columns(table: InputTable) -> dict[str, list[object]]:
    """Return the values of the columns of strings or integers that are not named as annotations."""
    columns = {}
    for name in table.columns:
        column = table.columns[name]
        if isinstance(column, RaggedArray) or matches_name_pattern(name, ANY_TAG_NAME_PATTERN):
            continue
        [first_value] = convert_to_list(column[:1])
        if type(first_value) not in (str, int):
            continue
        values = convert_to_list(column)
        if set(map(type, values)) <= {str, int}:
            columns[name] = values
    return columns


def _look_up_ids(references: InputTable, system: InputTable, key: _JoinKey) -> np.ndarray:
    """Return the system's row index for each reference id, or `_MISSING_ROW_INDEX`."""
    reference_ids = key.reference.ids.tolist()
    system_ids = key.system.ids.tolist()
    _check_unique_ids(references, reference_ids)
    _check_unique_ids(system, system_ids)

    unmatched_rows = {record_id: row_index for row_index, record_id in enumerate(system_ids)}
    system_indices = [
        unmatched_rows.pop(record_id, _MISSING_ROW_INDEX) for record_id in reference_ids
    ]
    if unmatched_rows:
        record_id, row_index = next(iter(unmatched_rows.items()))
        raise system.build_error(
            f"the references have no id {format_value(record_id)}.",
            row_index,
            code="unknown_record_id",
            hint=["Use the same ids in both files.", _JOIN_BY_ORDER_HINT],
        )
    return np.array(system_indices)


def _check_unique_ids(table: InputTable, ids: list[str]) -> None:
    """Raise an `InputError` at the second occurrence of the most frequent id, if it has one."""
    [(most_frequent_id, occurrence_count)] = Counter(ids).most_common(1)
    if occurrence_count == 1:
        return
    first_index = ids.index(most_frequent_id)
    raise table.build_error(
        f"the id {format_value(most_frequent_id)} is repeated.",
        ids.index(most_frequent_id, first_index + 1),
        code="duplicate_record_id",
        hint=["Use a unique id for each record.", _JOIN_BY_ORDER_HINT],
    )
