"""Select the prediction column for a column of references.

The rules are those under "The predictions" in docs/columns.md, in the same order.
"""

from dataclasses import dataclass

from ..engine.exceptions import InputError
from ..engine.inputs.column_comparison import has_same_annotations
from ..engine.inputs.column_names import (
    ANY_TAG_NAME_PATTERN,
    DOCUMENT_NAME_PATTERN,
    EXPLICIT_PREDICTION_NAME_PATTERN,
    EXPLICIT_REFERENCE_NAME_PATTERN,
    NON_TAG_NAME_PATTERN,
    OTHER_LAYER_NAME_PATTERN,
    PREDICTION_NAME_PATTERN,
    RECORD_ID_NAME_PATTERN,
    TEXT_NAME_PATTERN,
)
from ..engine.inputs.column_profile import ColumnKind, ColumnProfile
from ..engine.inputs.column_selection import TableColumns, filter_columns_by_name, prefer_columns
from ..engine.inputs.containers import convert_to_list
from ..engine.inputs.roles import PREDICTIONS, REFERENCES
from ..engine.inputs.vocabulary import build_unnamed_ids_error
from ..engine.tags import parse_typed_tag
from .copy_detection import is_converted_copy
from .formats.annotation_tools import PRODIGY_ANSWER_KEY

SET_COLUMNS_HINT = "Set `reference_column` and `prediction_column` to select the columns."
# The other columns of a treebank, which can be skipped without decoding them.
_TREEBANK_NAME_PATTERN = f"{OTHER_LAYER_NAME_PATTERN}|id|lemma|head|document"
_NON_OUTPUT_NAME_PATTERNS = (
    DOCUMENT_NAME_PATTERN,
    NON_TAG_NAME_PATTERN,
    OTHER_LAYER_NAME_PATTERN,
    RECORD_ID_NAME_PATTERN,
    TEXT_NAME_PATTERN,
)


@dataclass(frozen=True)
class PredictionCandidates:
    """The outcome of the rules. Exactly one item in `columns` means that it is selected.

    Attributes:
        columns: The columns that remain after all rules.
        incompatible_columns: If none remains, the columns that were rejected for their labels.
        reference_copies: If none remains, the columns that were rejected as copies of references.
    """

    columns: list[ColumnProfile]
    incompatible_columns: list[ColumnProfile]
    reference_copies: list[ColumnProfile]


@dataclass(frozen=True)
class _PredictionSearch:
    """The table in which to find predictions, and the references, which may be in another."""

    table_columns: TableColumns
    reference: ColumnProfile
    reference_columns: TableColumns

    @property
    def is_separate_table(self) -> bool:
        return self.reference.table is not self.table_columns.table

    @property
    def has_new_columns(self) -> bool:
        """Whether the table has a column that the reference table lacks, apart from numbering."""
        table = self.table_columns.table
        known_names = {*self.reference.table.columns, *table.structure_columns}
        return not known_names.issuperset(table.columns)


def find_prediction_candidates(
    table_columns: TableColumns, reference: ColumnProfile, reference_columns: TableColumns
) -> PredictionCandidates:
    """Apply the rules to `table_columns`. `reference_columns` is the table of `reference`."""
    search = _PredictionSearch(table_columns, reference, reference_columns)
    columns = _list_eligible_columns(search)
    reference_copies = [column for column in columns if _is_retained_column(column, search)]
    columns = [column for column in columns if column not in reference_copies]

    rules = [_find_by_prediction_name, _find_overwritten_references, _find_by_content]
    if search.is_separate_table and not reference_copies:
        rules.append(_find_any_candidates)
    for rule in rules:
        candidates = rule(columns, search)
        if candidates:
            has_known_name = rule is _find_by_prediction_name
            return _filter_by_values(candidates, search, has_known_name)
    return PredictionCandidates([], [], reference_copies)


def _filter_by_values(
    candidates: list[ColumnProfile], search: _PredictionSearch, has_known_name: bool
) -> PredictionCandidates:
    """Narrow the `candidates` of one rule by comparing their values with the references."""
    reference = search.reference
    if search.is_separate_table:
        candidates = _drop_reference_copies(candidates, reference)

    compatible = [column for column in candidates if _is_compatible(column, reference)]
    if not compatible:
        return PredictionCandidates([], candidates, [])
    if _may_tokens_be_predictions(compatible, search):
        compatible.insert(0, search.table_columns.table.get_column(1))
    if not has_known_name:
        compatible = _prefer_similar_columns(compatible, reference)
    if len(compatible) == 1 and _is_suspected_copy(compatible[0], search):
        return PredictionCandidates([], [], compatible)
    return PredictionCandidates(compatible, [], [])


# Columns that are never the predictions


def _list_eligible_columns(search: _PredictionSearch) -> list[ColumnProfile]:
    return [
        column
        for column in search.table_columns.unassigned_columns
        if column is not search.reference and not _is_named_as_references(column, search)
    ]


def _is_named_as_references(column: ColumnProfile, search: _PredictionSearch) -> bool:
    """Return whether `column` has a name such as "gold", unless both files have one layout."""
    if not column.matches_name(EXPLICIT_REFERENCE_NAME_PATTERN):
        return False
    return column.name != search.reference.name or search.has_new_columns


def _is_retained_column(column: ColumnProfile, search: _PredictionSearch) -> bool:
    """Return whether a system kept an annotation column of the reference file, and added others."""
    reference = search.reference
    if not search.is_separate_table or not search.has_new_columns:
        return False
    if column.name != reference.name:
        if column.name not in reference.table.columns:
            return False
        has_prediction_name = column.matches_name(EXPLICIT_PREDICTION_NAME_PATTERN)
        if has_prediction_name or not column.matches_name(ANY_TAG_NAME_PATTERN):
            return False
    return has_same_annotations(column, reference.table.profiles[column.name])


# Rules that find candidates


def _find_by_prediction_name(
    columns: list[ColumnProfile], search: _PredictionSearch
) -> list[ColumnProfile]:
    """Find the candidates with a name such as "predictions". Lists take priority over strings."""
    named_columns = filter_columns_by_name(columns, PREDICTION_NAME_PATTERN)
    candidates = [
        column
        for column in search.table_columns.filter_candidates(named_columns)
        if not _is_model_name(column, search.reference)
    ]
    return prefer_columns(candidates, lambda column: column.contains_lists)


def _is_model_name(column: ColumnProfile, reference: ColumnProfile) -> bool:
    """Return whether `column` repeats one value that is no prediction, such as a model's name."""
    if column.contains_strings:
        distinct_strings = set(map(str, convert_to_list(column.rows)))
        return len(distinct_strings) == 1 and not column.contains_spans
    if column.contains_ids or len(column.labels) != 1:
        return False
    return not _is_compatible(column, reference)


def _find_overwritten_references(
    columns: list[ColumnProfile], search: _PredictionSearch
) -> list[ColumnProfile]:
    """Find the column with the name of the references, in a file with their layout.

    It must have other values, unless all other columns are named as other layers.
    """
    reference = search.reference
    if reference.name.isdecimal() or not search.is_separate_table or search.has_new_columns:
        return []
    same_name_columns = [column for column in columns if column.name == reference.name]
    candidates = search.table_columns.filter_candidates(same_name_columns)
    other_columns = [column for column in columns if column.name != reference.name]
    if all(column.matches_name(_TREEBANK_NAME_PATTERN) for column in other_columns):
        return candidates
    return [
        column
        for column in candidates
        if column.has_items and not has_same_annotations(column, reference)
    ]


def _find_by_content(
    columns: list[ColumnProfile], search: _PredictionSearch
) -> list[ColumnProfile]:
    """Find all candidates that are not another annotation layer."""
    return search.table_columns.filter_candidates(
        column for column in columns if not _is_other_layer(column, search.reference)
    )


def _is_other_layer(column: ColumnProfile, reference: ColumnProfile) -> bool:
    """Return whether the name of `column`, or its presence in the reference table, rules it out."""
    if column.name == reference.name:
        return False
    if column.matches_name(OTHER_LAYER_NAME_PATTERN):
        return True
    if column.name not in reference.table.columns:
        return False
    if column.matches_name(ANY_TAG_NAME_PATTERN):
        return column.table is not reference.table
    if column.has_items and _is_compatible(column, reference):
        return False
    if column.table is reference.table:
        return True
    return has_same_annotations(column, reference.table.profiles[column.name])


def _find_any_candidates(
    columns: list[ColumnProfile], search: _PredictionSearch
) -> list[ColumnProfile]:
    """Find all candidates, so that a system's file may have only a column such as "pos"."""
    return search.table_columns.filter_candidates(columns)


# Rules that narrow the candidates


def _drop_reference_copies(
    candidates: list[ColumnProfile], reference: ColumnProfile
) -> list[ColumnProfile]:
    """Drop the candidates that equal `reference`, but keep the first if all do."""
    if len(candidates) < 2:
        return candidates
    different = [column for column in candidates if not has_same_annotations(column, reference)]
    return different or candidates[:1]


def _is_compatible(column: ColumnProfile, reference: ColumnProfile) -> bool:
    """Return whether the labels of `column` can be predictions for `reference`."""
    has_label_names = bool(reference.label_names or reference.options.resolved_prediction_names)
    if column.contains_ids and has_label_names:
        return True
    if _has_unnamed_ids(reference):
        return column.contains_ids
    kinds = {column.kind, reference.kind}
    if ColumnKind.SPANS in kinds:
        return not _has_unnamed_ids(column)
    if kinds in ({ColumnKind.ENTITY_TAGS}, {ColumnKind.CHUNK_TAGS}):
        return True
    shared_labels = column.labels & reference.labels
    if any(parse_typed_tag(label, reference.options.suffix) for label in shared_labels):
        return True
    return column.has_shared_label(reference)


def _has_unnamed_ids(column: ColumnProfile) -> bool:
    return column.contains_ids and not column.labels


def _may_tokens_be_predictions(candidates: list[ColumnProfile], search: _PredictionSearch) -> bool:
    """Return whether the presumed tokens may be predictions that precede a copy of references."""
    token_column = search.table_columns.token_column
    reference = search.reference
    if token_column is None or token_column.name != "1":
        return False
    if len(reference.table.columns) > 1 or reference.kind is not ColumnKind.OTHER_TAGS:
        return False
    return any(has_same_annotations(column, reference) for column in candidates)


def _prefer_similar_columns(
    candidates: list[ColumnProfile], reference: ColumnProfile
) -> list[ColumnProfile]:
    """Prefer non-empty columns, then lists, and then the kind of `reference`."""
    candidates = prefer_columns(candidates, lambda column: column.has_items)
    candidates = prefer_columns(candidates, lambda column: column.contains_lists)
    return prefer_columns(candidates, lambda column: column.kind is reference.kind)


def _is_suspected_copy(candidate: ColumnProfile, search: _PredictionSearch) -> bool:
    """Return whether `candidate` equals the references while another column may be the output.

    That other column can be in a format that no rule recognizes, such as a bulleted list.
    """
    if candidate.table.has_token_per_line:
        return False  # There, every column of strings is a candidate.
    if candidate.matches_name(EXPLICIT_PREDICTION_NAME_PATTERN):
        return False
    table_columns = search.table_columns
    other_columns = [
        column
        for column in table_columns.table.profiles.values()
        if column not in (candidate, search.reference, table_columns.token_column)
    ]
    if not any(_may_be_output(column, search) for column in other_columns):
        return False
    if has_same_annotations(candidate, search.reference):
        return True
    return is_converted_copy(candidate, search.reference, [search.reference_columns, table_columns])


def _may_be_output(column: ColumnProfile, search: _PredictionSearch) -> bool:
    """Return whether neither the name nor the type of `column` rules out a system's output."""
    if search.is_separate_table and column.name in search.reference.table.columns:
        return False
    if any(map(column.matches_name, _NON_OUTPUT_NAME_PATTERNS)):
        return False
    first_cell = next(filter(None, column.iter_cells()), None)
    is_annotator_decision = column.name == PRODIGY_ANSWER_KEY and first_cell == "accept"
    return isinstance(first_cell, str | list | dict) and not is_annotator_decision


# Errors


def build_incompatible_columns_error(
    reference: ColumnProfile, candidate: ColumnProfile
) -> InputError:
    """Build the error for a prediction candidate whose labels do not match the references."""
    candidate_location = candidate.format_with_sample()
    if candidate.table is not reference.table:
        candidate_location = f"{candidate.table.provenance.name}, {candidate_location}"
    reference_location = f"{reference.table.provenance.name}, {reference.format_with_sample()}"
    columns = f"{reference_location} and {candidate_location}"
    if _has_unnamed_ids(reference) != _has_unnamed_ids(candidate):
        role = REFERENCES if _has_unnamed_ids(reference) else PREDICTIONS
        notice = build_unnamed_ids_error(role).notice.with_prefix(f"{columns}: ")
        return InputError(notice.with_hints([*notice.hints, SET_COLUMNS_HINT]))
    return InputError(
        f"{columns} do not appear to be references and predictions with the same tag set.",
        code="incompatible_columns",
        hint=[
            "Check that the input contains predictions.",
            SET_COLUMNS_HINT,
            "To translate the labels, set `label_map` or `label_names`.",
        ],
    )
