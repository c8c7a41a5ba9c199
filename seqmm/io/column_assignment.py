"""Assign the columns of parsed tables to their roles, or raise an error that names the option."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..engine.exceptions import InputError
from ..engine.inputs.column_names import (
    format_available_columns,
    has_requested_column,
)
from ..engine.inputs.column_profile import ColumnKind, ColumnProfile, TableProfile
from ..engine.inputs.column_selection import (
    ColumnRequest,
    TableColumns,
    assign_input_columns,
    build_ambiguous_column_error,
    find_reference_candidates,
)
from ..engine.inputs.text_inference import find_text_candidates
from ..engine.messages import format_values
from ..engine.options import Options
from .column_validation import (
    check_gliner_offsets,
    check_label_names,
    check_reference_labels,
    check_token_order,
)
from .input_table import CUSTOM_FORMAT_HINT, InputTable, TableColumn
from .prediction_selection import (
    SET_COLUMNS_HINT,
    build_incompatible_columns_error,
    find_prediction_candidates,
)
from .read_options import ReadOptions
from .record_join import add_record_ids, drop_rejected_records
from .serialized_cells import decode_table, get_responses
from .unsupported_layouts import check_supported_layouts


@dataclass(frozen=True)
class TableRoles:
    """A table, and the roles of its columns.

    Attributes:
        table: The table as it is stored, before its serialized cells are decoded.
        table_columns: The decoded table, with its tokens and texts.
        notes: Clauses on the selection, for the note on this table.
    """

    table: InputTable
    table_columns: TableColumns
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class SelectedColumn:
    """A reference or prediction column, its rows, and the other columns of its table."""

    roles: TableRoles
    column: ColumnProfile
    rows: TableColumn


def select_references(
    table: InputTable,
    prediction_columns: list[ColumnRequest],
    read_options: ReadOptions,
    options: Options,
) -> SelectedColumn:
    """Drop the rejected records of `table`, and select and validate its reference column.

    `prediction_columns` has the request for each system that is in the same table.
    """
    roles = _assign_reference_table(table, prediction_columns, read_options, options)
    requested = read_options.requested_reference_column
    if requested is None:
        column = _require_reference_column(roles.table_columns, None in prediction_columns)
    else:
        column = roles.table_columns.table.get_column(requested)

    check_supported_layouts([column])
    check_reference_labels(column)
    check_label_names(column, "label_names", options.label_names)
    if requested is None:
        check_token_order(column)
    return SelectedColumn(_infer_texts(roles, column), column, column.rows)


def has_prediction_column(table: InputTable, read_options: ReadOptions, options: Options) -> bool:
    """Return whether the rules select both a reference and a prediction column in `table`."""
    table_columns = _assign_reference_table(table, [], read_options, options).table_columns
    requested = read_options.requested_reference_column
    if requested is None:
        references = find_reference_candidates(table_columns, needs_predictions=True)
    else:
        references = [table_columns.table.get_column(requested)]
    if len(references) != 1:
        return False
    return len(find_prediction_candidates(table_columns, references[0], table_columns).columns) == 1


def _assign_reference_table(
    table: InputTable,
    prediction_columns: list[ColumnRequest],
    read_options: ReadOptions,
    options: Options,
) -> TableRoles:
    table = drop_rejected_records(add_record_ids(table, read_options.id_column))
    decoded_table = decode_table(table, read_options, has_references=True)
    table_columns = assign_input_columns(
        _build_table_profile(decoded_table, options),
        token_column=read_options.token_column,
        text_column=read_options.text_column,
        annotation_columns=[read_options.requested_reference_column, *prediction_columns],
    )
    return TableRoles(table, table_columns)


def assign_system_table(
    table: InputTable, prediction_column: ColumnRequest, read_options: ReadOptions, options: Options
) -> TableRoles:
    """Identify the tokens and texts of a system's table, which need not have either."""
    decoded_table = decode_table(table, read_options, has_references=False)
    table_columns = assign_input_columns(
        _build_table_profile(decoded_table, options),
        token_column=_get_applicable_request(read_options.token_column, table),
        text_column=_get_applicable_request(read_options.text_column, table),
        annotation_columns=[prediction_column],
    )
    return TableRoles(table, table_columns)


def _get_applicable_request(requested: ColumnRequest, table: InputTable) -> ColumnRequest:
    if requested is not None and has_requested_column(table.columns, requested):
        return requested
    return None


def _build_table_profile(table: InputTable, options: Options) -> TableProfile:
    return TableProfile(
        provenance=table.provenance,
        columns=table.columns,
        options=options,
        label_names=table.label_names,
        has_token_per_line=table.has_token_per_line,
        structure_columns=table.structure_columns,
    )


def _require_reference_column(
    table_columns: TableColumns, needs_predictions: bool
) -> ColumnProfile:
    candidates = find_reference_candidates(table_columns, needs_predictions=needs_predictions)
    if len(candidates) == 1:
        return candidates[0]
    check_supported_layouts(candidates or table_columns.unassigned_columns)
    raise _build_selection_error(table_columns, candidates, "reference")


def _infer_texts(roles: TableRoles, reference: ColumnProfile) -> TableRoles:
    """Return `roles` with the text column that the reference spans fit, if exactly one does."""
    table_columns = roles.table_columns
    candidates = find_text_candidates(table_columns, reference)
    if not candidates:
        return roles
    if len(candidates) > 1:
        # This is no error, because offsets can be compared without their texts.
        names = format_values(column.name for column in candidates)
        note = f"no texts are used, because the spans fit the columns {names} (set `text_column`)"
        return replace(roles, notes=[note])
    [text_column] = candidates
    columns = [column for column in table_columns.unassigned_columns if column is not text_column]
    table_columns = replace(table_columns, text_column=text_column, unassigned_columns=columns)
    return replace(roles, table_columns=table_columns)


def select_predictions(
    roles: TableRoles, requested: ColumnRequest, reference: SelectedColumn
) -> SelectedColumn:
    """Select and validate the requested prediction column, or else the one for `reference`."""
    if requested is None:
        column = _require_prediction_column(roles.table_columns, reference)
    else:
        column = roles.table_columns.table.get_column(requested)

    check_supported_layouts([column])
    check_gliner_offsets(column, reference.column)
    options = column.options
    option_name = "prediction_label_names" if options.prediction_label_names else "label_names"
    check_label_names(column, option_name, options.resolved_prediction_names)
    responses = get_responses(roles.table, column)
    return SelectedColumn(roles, column, column.rows if responses is None else responses)


def _require_prediction_column(
    table_columns: TableColumns, reference: SelectedColumn
) -> ColumnProfile:
    candidates = find_prediction_candidates(
        table_columns, reference.column, reference.roles.table_columns
    )
    if len(candidates.columns) == 1:
        return candidates.columns[0]
    if candidates.columns:
        raise _build_selection_error(table_columns, candidates.columns, "prediction")
    if candidates.incompatible_columns:
        check_supported_layouts(candidates.incompatible_columns)
        raise build_incompatible_columns_error(reference.column, candidates.incompatible_columns[0])
    if candidates.reference_copies:
        table = table_columns.table
        raise table.build_error(
            f"{candidates.reference_copies[0]} repeats the references, so the predictions may be in"
            f" another column. {format_available_columns(table.columns)}",
            code="copied_references",
            hint="Set `prediction_column` to select the predictions, even if they are this column.",
        )
    raise _build_selection_error(table_columns, [], "prediction")


def _build_selection_error(
    table_columns: TableColumns, candidates: list[ColumnProfile], role: str
) -> InputError:
    """Build the error for no or several `candidates` for `role`: "reference" or "prediction"."""
    table = table_columns.table
    if not candidates:
        return table.build_error(
            f"there is no {role} column. {format_available_columns(table.columns)}",
            code=f"missing_{role}_column",
            hint=[
                f"Set `{role}_column` to select it.",
                f"The {role}s can also be in a separate file.",
                CUSTOM_FORMAT_HINT,
            ],
        )
    hints = [SET_COLUMNS_HINT]
    has_other_tags = candidates[0].kind is ColumnKind.OTHER_TAGS
    if table.has_token_per_line and (table_columns.token_column is None or has_other_tags):
        hints.append('If each line has the tags of one sentence, set `reader="tag-lines"`.')
    return build_ambiguous_column_error(candidates, role, hints)
