"""Select the token, text and reference columns of a table, for files, datasets and `tokenize`.

`_REFERENCE_RULES` has the rows of the table under "The references" in docs/columns.md.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..exceptions import InputError
from .column_comparison import has_same_annotations
from .column_names import (
    ANY_TAG_NAME_PATTERN,
    EXPLICIT_REFERENCE_NAME_PATTERN,
    MASK_NAME_PATTERN,
    NON_TAG_NAME_PATTERN,
    OTHER_LAYER_NAME_PATTERN,
    OUTPUT_NAME_PATTERN,
    PREDICTION_NAME_PATTERN,
    SPAN_NAME_PATTERN,
    TAG_NAME_PATTERN,
    TEXT_NAME_PATTERN,
    TEXT_SUFFIX_NAME_PATTERN,
    TOKEN_NAME_PATTERNS,
)
from .column_profile import BLANK_LABELS, ColumnKind, ColumnProfile, TableProfile

# A column's name, its one-based number, or None to select the column by the rules.
ColumnRequest = str | int | None

_MAX_CANDIDATES_IN_ERROR = 4


@dataclass(frozen=True)
class TableColumns:
    """The columns of one table, after its tokens and texts have been identified.

    Attributes:
        table: The table.
        token_column: The column with a list of tokens in each row, if there is one.
        text_column: The column with a text in each row, if it was requested or has a known name.
        unassigned_columns: The columns that have no role yet.
    """

    table: TableProfile
    token_column: ColumnProfile | None
    text_column: ColumnProfile | None
    unassigned_columns: list[ColumnProfile]

    def filter_candidates(self, columns: Iterable[ColumnProfile]) -> list[ColumnProfile]:
        """Return the `columns` that can be references or predictions."""
        return [
            column
            for column in columns
            if not _is_excluded_by_name(column)
            and column.kind is not ColumnKind.NOT_ANNOTATIONS
            and not self._is_more_varied_than_tokens(column)
        ]

    def _is_more_varied_than_tokens(self, column: ColumnProfile) -> bool:
        """Return whether `column` has more distinct strings than an unnamed token column.

        If the tags precede the tokens in a file without a header, the tags are mistaken for the
        tokens. The real tokens must then not be mistaken for tags.
        """
        if self.token_column is None or not self.token_column.name.isdecimal():
            return False
        if column.kind is not ColumnKind.OTHER_TAGS or column.contains_ids:
            return False
        return len(column.labels) > len(self.token_column.labels)


def _is_excluded_by_name(column: ColumnProfile) -> bool:
    """Return whether `column` has a name such as "lemma", which its values do not contradict."""
    if not column.matches_name(NON_TAG_NAME_PATTERN):
        return False
    if column.matches_name(MASK_NAME_PATTERN) and column.starts_with_spans:
        return False
    return column.kind is not ColumnKind.ENTITY_TAGS


# Tokens and texts


def assign_input_columns(
    table: TableProfile,
    *,
    token_column: ColumnRequest,
    text_column: ColumnRequest,
    annotation_columns: Iterable[ColumnRequest],
) -> TableColumns:
    """Identify the tokens and the texts, among the columns that were not requested for a role.

    Raises:
        InputError: If a requested column does not exist, or `text_column` has no strings.
    """
    columns = _list_unassigned_columns(table, [token_column, text_column, *annotation_columns])
    if token_column is None:
        tokens = _find_token_column(table, columns)
    else:
        tokens = table.get_column(token_column)
    texts = _select_text_column(table, columns, text_column)
    if tokens is not None and tokens.contains_strings:  # `token_column` may also name the texts.
        if text_column is None:
            texts = tokens
        tokens = None

    unassigned_columns = [column for column in columns if column not in (tokens, texts)]
    return TableColumns(table, tokens, texts, unassigned_columns)


def _list_unassigned_columns(
    table: TableProfile, requests: list[ColumnRequest]
) -> list[ColumnProfile]:
    assigned_names = set(table.structure_columns)
    for requested in requests:
        if requested is not None:
            assigned_names.add(table.get_column(requested).name)
    return [column for name, column in table.profiles.items() if name not in assigned_names]


def _find_token_column(table: TableProfile, columns: list[ColumnProfile]) -> ColumnProfile | None:
    """Find the tokens by name, or else as the first column of words among several columns."""
    for pattern in (*TOKEN_NAME_PATTERNS, "sentence"):
        for column in filter_columns_by_name(columns, pattern):
            if column.contains_scalar_lists:
                return column
    if not table.has_token_per_line or len(table.columns) == 1:
        return None
    return next(filter(_may_be_tokens, columns), None)


def _may_be_tokens(column: ColumnProfile) -> bool:
    """Return whether neither the name nor the values of `column` rule it out as the tokens."""
    if column.matches_name(ANY_TAG_NAME_PATTERN) or column.matches_name(NON_TAG_NAME_PATTERN):
        return False
    if not column.contains_scalar_lists:
        return False
    return not (column.contains_ids or column.has_only_span_tags or column.labels <= BLANK_LABELS)


def _select_text_column(
    table: TableProfile, columns: list[ColumnProfile], requested: ColumnRequest
) -> ColumnProfile | None:
    if requested is None:
        return _find_text_column_by_name(columns)
    column = table.get_column(requested)
    if not column.contains_strings:
        raise table.build_error(
            f"`text_column` must have one string for each sequence, but {column} does not.",
            code="invalid_text_column",
            hint="If the column contains tokens, set `token_column` instead.",
        )
    return column


def _find_text_column_by_name(columns: list[ColumnProfile]) -> ColumnProfile | None:
    """Find the column of strings named "text", or else the first with a similar name."""
    named_columns = filter_columns_by_name(columns, TEXT_NAME_PATTERN)
    candidates = [column for column in named_columns if column.contains_strings]
    candidates = prefer_columns(candidates, lambda column: column.name == "text")
    return next(iter(candidates), None)


# References


@dataclass(frozen=True)
class ReferenceSearch:
    """The input of each reference rule.

    Attributes:
        table_columns: The table, with its tokens and texts.
        columns: The unassigned columns that are not named as predictions.
        needs_predictions: Whether the predictions must be selected from the same table too.
    """

    table_columns: TableColumns
    columns: list[ColumnProfile]
    needs_predictions: bool

    def find_by_name(self, pattern: str) -> list[ColumnProfile]:
        """Return the candidates with a matching name, or else such columns of blank lists."""
        named_columns = filter_columns_by_name(self.columns, pattern)
        candidates = self.table_columns.filter_candidates(named_columns)
        return candidates or [column for column in named_columns if column.contains_lists]

    def find_by_content(self) -> list[ColumnProfile]:
        """Return all candidates, without the empty ones if others have items."""
        return _prefer_non_empty(self.table_columns.filter_candidates(self.columns))


def _find_by_reference_word(search: ReferenceSearch) -> list[ColumnProfile]:
    """Find the candidates with a name such as "gold_tags"."""
    return _prefer_best_kind(search.find_by_name(EXPLICIT_REFERENCE_NAME_PATTERN))


def _find_by_tag_name(search: ReferenceSearch) -> list[ColumnProfile]:
    """Find the candidates with a name such as "ner_tags" or "labels"."""
    candidates = search.find_by_name(TAG_NAME_PATTERN)
    if candidates and candidates[0].kind is ColumnKind.SPANS:
        # doccano stores spans in "label" or in "entities", so neither has priority.
        span_columns = filter_columns_by_name(search.columns, SPAN_NAME_PATTERN)
        candidates += [column for column in span_columns if column.kind is ColumnKind.SPANS]
    return _prefer_best_kind(candidates)


def _find_by_span_name(search: ReferenceSearch) -> list[ColumnProfile]:
    """Find the candidates with a name such as "entities"."""
    return _prefer_best_kind(search.find_by_name(SPAN_NAME_PATTERN))


def _find_first_of_two(search: ReferenceSearch) -> list[ColumnProfile]:
    """Find the first of two similar columns, if the table must have the predictions too."""
    unassigned_columns = search.table_columns.unassigned_columns
    has_named_predictions = bool(
        filter_columns_by_name(unassigned_columns, PREDICTION_NAME_PATTERN)
    )
    if not search.needs_predictions or has_named_predictions:
        return []
    candidates = search.find_by_content()
    similar_columns = _prefer_best_kind(candidates)
    if len(similar_columns) == 1:
        [best_column] = similar_columns
        similar_columns = [
            column
            for column in candidates
            if column is best_column or column.has_shared_label(best_column)
        ]
    if len(similar_columns) < 2:
        return []
    has_other_layer = bool(filter_columns_by_name(similar_columns, OTHER_LAYER_NAME_PATTERN))
    if len(similar_columns) == 2 and not has_other_layer:
        return similar_columns[:1]  # By convention, references precede predictions.
    return similar_columns


def find_spans_without_tokens(search: ReferenceSearch) -> list[ColumnProfile]:
    """Find the columns of spans in a table without tokens, where tags may belong to subwords."""
    table_columns = search.table_columns
    if table_columns.token_column is not None or table_columns.table.has_token_per_line:
        return []
    span_columns = [column for column in search.find_by_content() if column.starts_with_spans]
    if len(span_columns) < 2:
        return span_columns
    # A dataset may store its spans twice, the second time with the gaps between them labeled O.
    shortest = min(span_columns, key=_count_spans)
    if all(has_same_annotations(column, shortest) for column in span_columns):
        return [shortest]
    return span_columns


def _count_spans(column: ColumnProfile) -> int:
    return 0 if column.spans is None else len(column.spans.starts)


def _find_by_kind(search: ReferenceSearch) -> list[ColumnProfile]:
    """Find the candidates of the kind that is most likely to be annotations."""
    return _prefer_best_kind(search.find_by_content())


def _find_by_output_name(search: ReferenceSearch) -> list[ColumnProfile]:
    """Find a column named as predictions, if the table supplies only references."""
    if search.needs_predictions:
        return []
    columns = search.table_columns.unassigned_columns
    if len(columns) > 1:
        output_columns = filter_columns_by_name(columns, OUTPUT_NAME_PATTERN)
        columns = [column for column in output_columns if column.starts_with_spans or column.tags]
    return search.table_columns.filter_candidates(columns)


ReferenceRule = Callable[[ReferenceSearch], list[ColumnProfile]]

# In order of priority. The first rule that finds any column decides.
REFERENCE_NAME_RULES = (_find_by_reference_word, _find_by_tag_name, _find_by_span_name)
_REFERENCE_RULES = (
    *REFERENCE_NAME_RULES,
    _find_first_of_two,
    find_spans_without_tokens,
    _find_by_kind,
    _find_by_output_name,
)


def find_reference_candidates(
    table_columns: TableColumns,
    *,
    needs_predictions: bool,
    rules: Sequence[ReferenceRule] = _REFERENCE_RULES,
) -> list[ColumnProfile]:
    """Return the columns that the first applicable rule finds. Several of them are ambiguous.

    Args:
        table_columns: The table, with its tokens and texts.
        needs_predictions: Whether the predictions must be selected from the same table too.
        rules: The rules, in order of priority.
    """
    columns = [
        column
        for column in table_columns.unassigned_columns
        if not column.matches_name(PREDICTION_NAME_PATTERN) and not _is_other_text(column)
    ]
    search = ReferenceSearch(table_columns, columns, needs_predictions)
    for rule in rules:
        candidates = rule(search)
        if candidates:
            return candidates
    return []


def _is_other_text(column: ColumnProfile) -> bool:
    """Return whether `column` is a text such as "target_text", even if some rows have markup."""
    has_text_name = column.matches_name(TEXT_SUFFIX_NAME_PATTERN)
    return has_text_name and column.contains_strings and column.spans is None


# Helpers that the rules for predictions use too


def filter_columns_by_name(columns: list[ColumnProfile], pattern: str) -> list[ColumnProfile]:
    """Return the columns whose name matches `pattern`."""
    return [column for column in columns if column.matches_name(pattern)]


def prefer_columns(
    columns: list[ColumnProfile], predicate: Callable[[ColumnProfile], bool]
) -> list[ColumnProfile]:
    """Return the columns that satisfy `predicate`, or all `columns` if none does."""
    if len(columns) < 2:
        return columns
    matches = [column for column in columns if predicate(column)]
    return matches or columns


def _prefer_non_empty(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    return prefer_columns(columns, lambda column: column.has_items)


def _prefer_best_kind(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the non-empty columns of the kind that is most likely to be annotations."""
    columns = _prefer_non_empty(columns)
    best_kind = min((column.kind for column in columns), default=None)
    return [column for column in columns if column.kind is best_kind]


def build_ambiguous_column_error(
    candidates: Sequence[ColumnProfile], role: str, hints: Iterable[str]
) -> InputError:
    """Build the error that lists the `candidates` for `role`: "reference" or "prediction"."""
    first_candidates = candidates[:_MAX_CANDIDATES_IN_ERROR]
    alternatives = " or ".join(column.format_with_sample() for column in first_candidates)
    return candidates[0].table.build_error(
        f"the {role}s could be in {alternatives}.", code=f"ambiguous_{role}_column", hint=hints
    )
