"""Build the inputs of a `Corpus` from tables: select columns, join records and align sequences."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath

from ..engine.exceptions import Notice
from ..engine.inputs.annotations import Annotations
from ..engine.inputs.column_names import (
    DOCUMENT_NAME_PATTERN,
    SPAN_NAME_PATTERN,
    deduplicate_column_names,
    find_name_by_pattern,
)
from ..engine.inputs.column_profile import ColumnKind, ColumnProfile
from ..engine.inputs.column_selection import ColumnRequest
from ..engine.inputs.containers import convert_to_list
from ..engine.inputs.ragged import RaggedArray
from ..engine.inputs.ragged_spans import parse_spans
from ..engine.inputs.roles import PREDICTIONS, REFERENCES
from ..engine.messages import format_count
from ..engine.options import Options
from .column_assignment import (
    SelectedColumn,
    TableRoles,
    assign_system_table,
    select_predictions,
    select_references,
)
from .column_validation import check_annotation_column
from .formats.annotation_tools import GLINER_TOKEN_COLUMN
from .input_table import InputTable, TableColumn
from .read_options import ReadOptions
from .record_join import join_records
from .sequence_alignment import (
    AnnotatedSequences,
    align_sequences,
    check_same_texts,
    regroup_by_text,
)
from .token_spans import convert_tokens_to_spans


@dataclass(frozen=True)
class CorpusInputs:
    """The arguments of `Corpus` that come from tables.

    Attributes:
        references: The reference tags or spans.
        systems: The predictions of each system, aligned with `references`.
        label_names: The names of the reference label ids, if a table provides them.
        tokens: A function that returns the tokens of each row, or None if there are no tokens.
        texts: The text of each row, or None.
        columns: The remaining columns of the reference table.
        notes: How each table was read and aligned.
    """

    references: Annotations
    systems: dict[str, Annotations]
    label_names: dict[int, str] | None
    tokens: Callable[[], TableColumn] | None
    texts: TableColumn | None
    columns: Mapping[str, TableColumn]
    notes: list[Notice]


def build_corpus_inputs(
    tables: Sequence[InputTable],
    prediction_columns: list[ColumnRequest],
    read_options: ReadOptions,
    options: Options,
) -> CorpusInputs:
    """Build the inputs of a corpus from a reference table and any number of system tables.

    If there is only the reference table, each of `prediction_columns` is a system. Otherwise each
    further table is a system, and `prediction_columns` has one item, which applies to all of them.
    """
    reference_table, *system_tables = tables
    same_table_columns = [] if system_tables else prediction_columns
    reference = select_references(reference_table, same_table_columns, read_options, options)
    predictions = [
        select_predictions(reference.roles, requested, reference)
        for requested in same_table_columns
    ]
    for system_table in system_tables:
        [requested] = prediction_columns
        joined_table = join_records(
            reference_table,
            system_table,
            read_options.id_column,
            allow_missing_records=reference.column.tags is None,
        )
        roles = assign_system_table(joined_table, requested, read_options, options)
        predictions.append(select_predictions(roles, requested, reference))

    references = _extract_sequences(reference)
    systems = [_extract_predicted_sequences(prediction) for prediction in predictions]
    if read_options.align_tokens:
        references, systems = convert_tokens_to_spans(references, systems, options)
    if system_tables:
        references, systems = _align_systems(references, systems, options.allow_truncated)
        system_names = _remove_common_directory(system_tables)
    else:
        system_names = [prediction.column.name for prediction in predictions]

    notes = _build_table_notes(reference, predictions, references)
    for system in systems:
        notes += system.notes
    notes += _build_excluded_record_notes(reference_table, reference.roles.table)

    system_annotations = [
        _build_system_annotations(references, system, prediction.column)
        for system, prediction in zip(systems, predictions, strict=True)
    ]
    return CorpusInputs(
        references=Annotations(
            references.values,
            references.provenance,
            reference.column.label_names,
            has_token_spans=references.has_token_spans,
        ),
        systems=dict(zip(deduplicate_column_names(system_names), system_annotations, strict=True)),
        label_names=_find_label_names(reference, predictions),
        tokens=_defer_decoding(references.tokens),
        texts=_select_texts([references, *systems]),
        columns=_collect_extra_columns(reference, len(references)),
        notes=notes,
    )


def _extract_sequences(selection: SelectedColumn) -> AnnotatedSequences:
    """Validate the selected column, and return its values with their tokens and texts."""
    column = selection.column
    token_column = selection.roles.table_columns.token_column
    text_column = selection.roles.table_columns.text_column
    check_annotation_column(column, token_column)
    return AnnotatedSequences(
        values=selection.rows if column.tags is None else column.tags,
        provenance=column.table.provenance,
        tokens=None if token_column is None else token_column.rows,
        texts=None if text_column is None else text_column.rows,
        encodes_spans=column.options.spans or column.kind < ColumnKind.OTHER_TAGS,
        multiword_tokens=selection.roles.table.multiword_tokens,
    )


def _extract_predicted_sequences(selection: SelectedColumn) -> AnnotatedSequences:
    """Extract a system's sequences, and distinguish "no spans" from "missing tags"."""
    sequences = _extract_sequences(selection)
    if _is_empty_span_column(selection):
        return replace(sequences, values=parse_spans(sequences.values, PREDICTIONS))
    return sequences


def _is_empty_span_column(selection: SelectedColumn) -> bool:
    """Return whether the column has only empty lists, and its name or its table implies spans."""
    column = selection.column
    table_columns = selection.roles.table_columns
    has_only_texts = table_columns.text_column is not None and table_columns.token_column is None
    is_gliner_column = GLINER_TOKEN_COLUMN in column.table.columns and column.name == "ner"
    if not (column.matches_name(SPAN_NAME_PATTERN) or has_only_texts or is_gliner_column):
        return False
    return column.contains_lists and not column.has_items


def _align_systems(
    references: AnnotatedSequences, systems: list[AnnotatedSequences], allow_truncated: bool
) -> tuple[AnnotatedSequences, list[AnnotatedSequences]]:
    """Return the references and the systems with corresponding rows."""
    span_systems = [
        system for system in systems if not system.has_tags and system.texts is not None
    ]
    if span_systems:
        references = _regroup_references(references, span_systems[0])
    systems = [align_sequences(references, system, allow_truncated) for system in systems]
    for span_system in span_systems[1:]:
        check_same_texts(span_systems[0], span_system)

    if not allow_truncated:
        references = _fill_missing_tokens(references, systems)
    return references, systems


def _fill_missing_tokens(
    references: AnnotatedSequences, systems: list[AnnotatedSequences]
) -> AnnotatedSequences:
    """Give reference tags that have no tokens those of a system with the same rows."""
    if not references.has_tags or references.tokens is not None:
        return references
    # A system that aligned without any note has the rows of the references.
    tokens = next((system.tokens for system in systems if not system.notes), None)
    return replace(references, tokens=tokens)


def _regroup_references(
    references: AnnotatedSequences, span_system: AnnotatedSequences
) -> AnnotatedSequences:
    """Regroup tagged reference sentences into the texts of a system that predicts spans."""
    if not references.has_tags or references.tokens is None or len(references) == len(span_system):
        return references
    return regroup_by_text(references, convert_to_list(span_system.texts), span_system.provenance)


def _build_system_annotations(
    references: AnnotatedSequences, system: AnnotatedSequences, column: ColumnProfile
) -> Annotations:
    """Build a system's annotations, with its tokens if they are needed to locate its spans."""
    tokens = None
    if system.has_separate_tokens or (system.has_tags and not references.has_tags):
        tokens = _decode_rows(system.tokens)
    return Annotations(system.values, system.provenance, column.label_names, tokens)


def _find_label_names(
    reference: SelectedColumn, predictions: list[SelectedColumn]
) -> dict[int, str] | None:
    """Return the label names of the references. Unnamed ids use those of a prediction column."""
    columns = [reference.column]
    if reference.column.contains_ids:
        columns += [prediction.column for prediction in predictions]
    return next((column.label_names for column in columns if column.label_names), None)


def _select_texts(inputs: list[AnnotatedSequences]) -> TableColumn | None:
    """Return the first texts, preferring an input with spans, because offsets refer to those."""
    inputs_with_texts = [sequences for sequences in inputs if sequences.texts is not None]
    if not inputs_with_texts:
        return None
    return min(inputs_with_texts, key=lambda sequences: sequences.has_tags).texts


def _remove_common_directory(tables: Sequence[InputTable]) -> list[str]:
    """Return the path of each table, relative to the deepest directory that contains all."""
    paths = [PurePath(table.provenance.name) for table in tables]
    for directory in paths[0].parents:
        if all(directory in path.parents for path in paths):
            return [str(path.relative_to(directory)) for path in paths]
    return list(map(str, paths))


def _build_table_notes(
    reference: SelectedColumn, predictions: list[SelectedColumn], references: AnnotatedSequences
) -> list[Notice]:
    """Build a note for each table that names its format and its selected columns."""
    reference_table_columns = [(REFERENCES, reference.column)]
    system_notes = []
    for prediction in predictions:
        role_and_column = (PREDICTIONS, prediction.column)
        if prediction.roles is reference.roles:
            reference_table_columns.append(role_and_column)
        else:
            system_notes.append(_build_table_note(prediction.roles, [role_and_column]))
    size = _format_size(references)
    return [_build_table_note(reference.roles, reference_table_columns, size), *system_notes]


def _build_table_note(
    roles: TableRoles, annotation_columns: list[tuple[str, ColumnProfile]], size: str = ""
) -> Notice:
    """Build the note for one table, given the role of each of its annotation columns."""
    table_columns = roles.table_columns
    columns = [("tokens", table_columns.token_column), ("texts", table_columns.text_column)]
    columns += annotation_columns
    column_clauses = [f"{role} in {column}" for role, column in columns if column is not None]
    table = roles.table
    clauses = [
        table.format_description,
        ", ".join(column_clauses),
        size,
        *table.notes,
        *roles.notes,
    ]
    description = "; ".join(filter(None, clauses))
    return Notice(f"{table.provenance.name}: {description}.", code="input_description")


def _format_size(sequences: AnnotatedSequences) -> str:
    """Format the number of texts, or the numbers of sequences and tokens."""
    if not sequences.has_tags:
        return format_count(len(sequences), "text")
    token_count = len(sequences.values.values)
    return f"{format_count(len(sequences), 'sequence')}, {format_count(token_count, 'token')}"


def _build_excluded_record_notes(table: InputTable, accepted_table: InputTable) -> list[Notice]:
    """Build a note that counts the records that are not in `accepted_table`, if there are any."""
    excluded_count = len(table) - len(accepted_table)
    if excluded_count == 0:
        return []
    records = format_count(excluded_count, "rejected or unannotated record")
    return [Notice(f"{table.provenance.name}: excluded {records}.", code="excluded_records")]


def _collect_extra_columns(reference: SelectedColumn, row_count: int) -> Mapping[str, TableColumn]:
    """Return the columns of the reference table that have no role, unless its rows were merged."""
    if row_count != len(reference.roles.table):
        return {}
    table_columns = reference.roles.table_columns
    used_columns = (reference.column, table_columns.token_column, table_columns.text_column)
    used_names = {column.name for column in used_columns if column is not None}
    table = table_columns.table
    return _ExtraColumns(table.columns, table.label_names, used_names)


class _ExtraColumns(Mapping[str, TableColumn]):
    """The unused columns of a table, decoded on access. A document id is also under "document"."""

    def __init__(
        self,
        columns: Mapping[str, TableColumn],
        label_names: Mapping[str, dict[int, str]],
        used_names: set[str],
    ) -> None:
        self._columns = columns
        self._label_names = label_names
        self._column_name_by_key = {name: name for name in columns if name not in used_names}
        document_column = find_name_by_pattern(self._column_name_by_key, DOCUMENT_NAME_PATTERN)
        if document_column is not None:
            self._column_name_by_key.setdefault("document", document_column)

    def __iter__(self) -> Iterator[str]:
        return iter(self._column_name_by_key)

    def __len__(self) -> int:
        return len(self._column_name_by_key)

    def __getitem__(self, key: str) -> TableColumn:
        column_name = self._column_name_by_key[key]
        rows = self._columns[column_name]
        label_names = self._label_names.get(column_name)
        if label_names:
            return _replace_ids_with_names(convert_to_list(rows), label_names)
        return _decode_rows(rows)


def _decode_rows(rows: TableColumn) -> TableColumn:
    """Convert a `RaggedArray` to lists, and return any other column unchanged."""
    return rows.to_lists() if isinstance(rows, RaggedArray) else rows


def _defer_decoding(rows: TableColumn | None) -> Callable[[], TableColumn] | None:
    """Return a picklable function that decodes `rows`, or None if `rows` is None."""
    return None if rows is None else partial(_decode_rows, rows)


def _replace_ids_with_names(value: object, label_names: Mapping[int, str]) -> object:
    """Replace each label id in `value`, which may be a nested list, with its name."""
    if isinstance(value, list):
        return [_replace_ids_with_names(item, label_names) for item in value]
    if isinstance(value, int):
        return label_names.get(value, value)
    return value
