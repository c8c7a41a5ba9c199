"""Select the columns of a dataset to train on, by the rules that select them for scoring."""

from dataclasses import dataclass

import numpy as np

from .column_names import ANY_TAG_NAME_PATTERN
from .column_profile import ColumnProfile, TableProfile
from .column_selection import (
    REFERENCE_NAME_RULES,
    ReferenceSearch,
    TableColumns,
    assign_input_columns,
    build_ambiguous_column_error,
    filter_columns_by_name,
    find_reference_candidates,
    find_spans_without_tokens,
)
from .text_inference import find_text_candidates


@dataclass(frozen=True)
class TrainingSelection:
    """The names of the columns to train on. A name is None if the dataset has no such column.

    Attributes:
        token_column: The column with a list of words in each row.
        text_column: The column with a text in each row.
        reference_column: The column of tags or spans.
        has_spans: Whether `reference_column` contains spans or mentions, rather than tags.
    """

    token_column: str | None
    text_column: str | None
    reference_column: str | None
    has_spans: bool


def select_training_columns(
    table: TableProfile,
    *,
    token_column: str | None,
    text_column: str | None,
    reference_column: str | None,
) -> TrainingSelection:
    """Select the columns that were not requested. A dataset without references is unlabeled.

    Raises:
        InputError: If a requested column does not exist, or there are several candidates.
    """
    table_columns = assign_input_columns(
        table,
        token_column=token_column,
        text_column=text_column,
        annotation_columns=[reference_column],
    )
    if reference_column is None:
        reference = _find_training_references(table_columns)
    else:
        reference = table.get_column(reference_column)

    tokens = table_columns.token_column
    texts = table_columns.text_column
    if texts is None and reference is not None:
        text_candidates = find_text_candidates(table_columns, reference)
        if len(text_candidates) > 1:
            hint = "Set `text_column` to one of them."
            raise build_ambiguous_column_error(text_candidates, "text", [hint])
        texts = next(iter(text_candidates), None)
    return TrainingSelection(
        token_column=None if tokens is None else tokens.name,
        text_column=None if texts is None else texts.name,
        reference_column=None if reference is None else reference.name,
        has_spans=reference is not None and reference.tags is None,
    )


def _find_training_references(table_columns: TableColumns) -> ColumnProfile | None:
    """Return the only column of references, or None if there is none or it is empty."""
    rules = (*REFERENCE_NAME_RULES, find_spans_without_tokens, _find_any_annotations)
    candidates = find_reference_candidates(table_columns, needs_predictions=False, rules=rules)
    if len(candidates) > 1:
        hint = "Set `reference_column` to one of them."
        raise build_ambiguous_column_error(candidates, "reference", [hint])
    return next((column for column in candidates if column.has_items), None)


def _find_any_annotations(search: ReferenceSearch) -> list[ColumnProfile]:
    """Find all columns that can be annotations. No kind is preferred, as it is in scoring.

    Predictions confirm which column to score, but nothing confirms which task to train.
    """
    candidates = search.find_by_content()
    tag_columns = [column for column in candidates if column.tags is not None]
    named_columns = filter_columns_by_name(tag_columns, ANY_TAG_NAME_PATTERN)
    if named_columns:
        return named_columns
    token_column = search.table_columns.token_column
    return [
        column
        for column in candidates
        if column.starts_with_spans or _has_tag_for_each_token(column, token_column)
    ]


def _has_tag_for_each_token(column: ColumnProfile, token_column: ColumnProfile | None) -> bool:
    if column.tags is None or token_column is None:
        return False
    return np.array_equal(column.row_lengths, token_column.row_lengths)
