"""The parsed inputs of a batch of spans, and their evidence about the matching rule."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..inputs.auxiliary_inputs import parse_texts, parse_tokens
from ..inputs.containers import UnwrappedRows, convert_to_list, is_row
from ..inputs.kind_detection import (
    contains_spans,
    convert_for_span_alignment,
    requires_span_alignment,
)
from ..inputs.ragged import RaggedArray
from ..inputs.ragged_spans import RaggedSpans, parse_spans
from ..inputs.roles import PREDICTIONS, REFERENCES
from ..inputs.span_fields import NO_OFFSET
from ..inputs.tag_batches import check_sequence_count
from ..options import Options
from ..tags import is_span_tag
from .span_plan import MatchingEvidence, MatchingRule, select_matching_rule


class SpanInputs(NamedTuple):
    """One batch, parsed but not yet aligned. Every attribute has the same number of rows.

    Attributes:
        values_by_role: The tags or the spans of the references and of the predictions.
        texts: The text of each row, or None for a row whose text was not passed.
        tokens_by_role: The tokens of both roles. It is empty if no tokens were passed.
    """

    values_by_role: dict[str, RaggedArray | RaggedSpans]
    texts: list[str | None]
    tokens_by_role: dict[str, UnwrappedRows]

    def count_tag_roles(self) -> int:
        """Return how many of the two roles contain tags."""
        return sum(isinstance(values, RaggedArray) for values in self.values_by_role.values())

    def collect_evidence(self) -> MatchingEvidence:
        """Return this batch's evidence about the matching rule."""
        evidence = _collect_reference_evidence(self.values_by_role[REFERENCES], self.texts)
        return evidence | _collect_prediction_evidence(self.values_by_role[PREDICTIONS])


def detect_span_input(
    references: UnwrappedRows, predictions: UnwrappedRows, has_tokens: bool
) -> bool | None:
    """Return whether a first batch is aligned as spans, or None if it fits both kinds of input."""
    [is_span_input] = requires_span_alignment(references, [predictions])
    if is_span_input is not False:
        return is_span_input
    # Neither role has a span, but a batch of span input can have none.
    are_references_empty = contains_spans(references) is None
    if _has_no_predicted_tags(references, predictions):
        return are_references_empty or has_tokens
    return are_references_empty and has_tokens


def _has_no_predicted_tags(references: UnwrappedRows, predictions: UnwrappedRows) -> bool:
    """Return whether the prediction of each reference row is empty, or a response in prose."""
    if not isinstance(predictions, (list, tuple)) or len(predictions) != len(references):
        return False
    for row in predictions:
        is_prose = isinstance(row, str) and not is_span_tag(row)
        is_empty = is_row(row) and not len(row)
        if not is_prose and not is_empty:
            return False
    return all(map(is_row, convert_to_list(references)))


def parse_span_inputs(
    references: object,
    predictions: object,
    texts: object = None,
    tokens: object = None,
    predicted_tokens: object = None,
) -> SpanInputs:
    """Parse the arguments of `align_spans`, and check that their numbers of rows are equal."""
    values_by_role = {
        REFERENCES: convert_for_span_alignment(references, REFERENCES),
        PREDICTIONS: convert_for_span_alignment(predictions, PREDICTIONS),
    }
    # Against a single row, an empty list is one row with no spans.
    for role, other_role in ((REFERENCES, PREDICTIONS), (PREDICTIONS, REFERENCES)):
        if len(values_by_role[role]) == 0 and len(values_by_role[other_role]) == 1:
            values_by_role[role] = parse_spans([[]], role)
    row_count = len(values_by_role[REFERENCES])
    check_sequence_count(row_count, len(values_by_role[PREDICTIONS]))

    tokens_by_role = _parse_tokens_by_role(tokens, predicted_tokens, row_count)
    return SpanInputs(values_by_role, _parse_optional_texts(texts, row_count), tokens_by_role)


def select_shared_matching_rule(
    references: RaggedArray | RaggedSpans,
    systems: Iterable[RaggedArray | RaggedSpans],
    options: Options,
    texts: object = None,
) -> MatchingRule:
    """Return the one rule under which all `systems` of a result are matched with `references`."""
    row_texts = _parse_optional_texts(texts, len(references))
    evidence = _collect_reference_evidence(references, row_texts)
    for predictions in systems:
        evidence |= _collect_prediction_evidence(predictions)
    return select_matching_rule(evidence, options)


def _parse_optional_texts(texts: object, row_count: int) -> list[str | None]:
    if texts is None:
        return [None] * row_count
    return parse_texts(texts, row_count)


def _parse_tokens_by_role(
    tokens: object, predicted_tokens: object, row_count: int
) -> dict[str, UnwrappedRows]:
    """Return the tokens of both roles, which are shared if only one is passed, or an empty dict."""
    tokens_by_role = {}
    if tokens is not None:
        tokens_by_role[REFERENCES] = parse_tokens(tokens, row_count)
        tokens_by_role[PREDICTIONS] = tokens_by_role[REFERENCES]
    if predicted_tokens is not None:
        tokens_by_role[PREDICTIONS] = parse_tokens(predicted_tokens, row_count)
        tokens_by_role.setdefault(REFERENCES, tokens_by_role[PREDICTIONS])
    return tokens_by_role


def _collect_reference_evidence(
    references: RaggedArray | RaggedSpans, texts: list[str | None]
) -> MatchingEvidence:
    if isinstance(references, RaggedArray):
        return MatchingEvidence.NONE
    if (references.starts == NO_OFFSET).any():
        return MatchingEvidence.MENTION
    rows_with_spans = np.diff(references.labels.row_offsets).nonzero()[0]
    if None in map(texts.__getitem__, rows_with_spans.tolist()):
        return MatchingEvidence.OFFSETS_WITHOUT_TEXT
    return MatchingEvidence.NONE


def _collect_prediction_evidence(predictions: RaggedArray | RaggedSpans) -> MatchingEvidence:
    if isinstance(predictions, RaggedArray):
        return MatchingEvidence.PREDICTED_OFFSETS
    if (predictions.starts == NO_OFFSET).any():
        return MatchingEvidence.MENTION
    if len(predictions.starts):
        return MatchingEvidence.PREDICTED_OFFSETS
    if predictions.has_responses:
        return MatchingEvidence.RESPONSE
    return MatchingEvidence.NONE
