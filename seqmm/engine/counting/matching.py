"""Matching of a batch's tokens and spans, from which counts, mistakes and slices are derived."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..inputs.roles import PREDICTIONS, REFERENCES
from ..inputs.tag_batches import TagBatch
from ..inputs.vocabulary import NULL_CODE, LabelVocabulary
from ..messages import format_value
from .decoding import (
    DecodedBatch,
    NonOutsideTokens,
    decode_spans,
    find_non_outside_tokens,
    find_unprefixed_tags,
)
from .events import MALFORMED_EVENT_BY_ROLE, Event, FirstOccurrence, RowEventLog
from .mention_pairing import pair_overlapping_mentions
from .pairing import (
    UNPAIRED,
    OverlapPairer,
    SpanArray,
    SpanPairing,
    pair_overlapping_spans,
    pair_spans,
)
from .span_alignment import SpanBatch
from .span_plan import SpanPlan

# On small batches, repeating a zero-dimensional array is faster than `np.full`.
_SPURIOUS_SCALAR = np.array(Event.SPURIOUS)


class SpanPairs(NamedTuple):
    """Parallel arrays with an item for each reference span, and then for each spurious prediction.

    The absent span of a `MISSED` or `SPURIOUS` pair has the type `NULL_CODE` and the boundaries of
    the span that is present.

    Attributes:
        events: Shape (pair count,). The `Event` of each pair.
        references: The reference span of each pair.
        predictions: The predicted span of each pair.
        scores: Shape (pair count,). The score of each prediction, or NaN. None if none has a score.
    """

    events: np.ndarray
    references: SpanArray
    predictions: SpanArray
    scores: np.ndarray | None = None

    def take(self, indices: np.ndarray | slice) -> "SpanPairs":
        """Return the pairs at `indices`."""
        return SpanPairs(
            self.events[indices],
            self.references.take(indices),
            self.predictions.take(indices),
            None if self.scores is None else self.scores[indices],
        )


class BatchMatch(NamedTuple):
    """The result of matching one batch. All token indices and spans are on the batch axis.

    Attributes:
        row_offsets: Shape (row count + 1,). Row `i` occupies the indices from `row_offsets[i]` to
            `row_offsets[i + 1]`.
        token_counts: Shape (row count,). The scored tokens in each row. None for span input.
        tokens: The label codes of the tokens that are not `O` in both roles. None for span input.
        spans: The span pairs. None if spans are not scored.
        row_event_counts: For each event without codes, its count in each row. Shape (row count,).
        first_occurrences: The first occurrence of those events.
        span_plan: How the spans were matched. None for two inputs of tags.
    """

    row_offsets: np.ndarray
    token_counts: np.ndarray | None
    tokens: NonOutsideTokens | None
    spans: SpanPairs | None
    row_event_counts: dict[Event, np.ndarray]
    first_occurrences: dict[Event, FirstOccurrence]
    span_plan: SpanPlan | None = None


def match_batch(
    batch: TagBatch | SpanBatch, vocabulary: LabelVocabulary, pair_errors: bool = False
) -> BatchMatch:
    """Match the predictions of `batch` against its references.

    With `pair_errors` or the option `partial`, spans that do not match exactly are paired too.
    Otherwise each of them is `MISSED` or `SPURIOUS`.
    """
    pair_errors = pair_errors or vocabulary.options.partial
    if isinstance(batch, SpanBatch):
        return _match_span_batch(batch, vocabulary, pair_errors)
    return _match_tag_batch(batch, vocabulary, pair_errors)


def _match_span_batch(
    batch: SpanBatch, vocabulary: LabelVocabulary, pair_errors: bool
) -> BatchMatch:
    """Pair the spans of a batch that has no tokens to score."""
    event_counts = dict(batch.row_event_counts)
    pair_overlapping: OverlapPairer = pair_overlapping_spans
    if batch.mention_keys is not None:
        pair_overlapping = partial(pair_overlapping_mentions, batch.mention_keys, batch.row_offsets)
    elif vocabulary.options.partial:
        event_counts |= _count_coverage(batch.references, batch.predictions, batch.row_offsets)
    pairing = pair_spans(batch.references, batch.predictions, pair_errors, pair_overlapping)
    return BatchMatch(
        row_offsets=batch.row_offsets,
        token_counts=None,
        tokens=None,
        spans=_build_span_pairs(batch.references, batch.predictions, batch.scores, pairing),
        row_event_counts=event_counts,
        first_occurrences=batch.first_occurrences,
        span_plan=batch.plan,
    )


def _match_tag_batch(batch: TagBatch, vocabulary: LabelVocabulary, pair_errors: bool) -> BatchMatch:
    """Select the tokens to count and, with the option `spans`, decode and pair the spans."""
    row_offsets = batch.row_offsets
    token_counts = row_offsets[1:] - row_offsets[:-1]
    tags = find_non_outside_tokens(batch)
    labels = _convert_tags_to_labels(tags, vocabulary)
    if not vocabulary.options.spans:
        return BatchMatch(row_offsets, token_counts, labels, None, {}, {})

    decoded = decode_spans(tags, row_offsets, vocabulary)
    event_log = _log_invalid_tags(tags, decoded, row_offsets, vocabulary)
    references = decoded.references.spans
    predictions = decoded.predictions.spans
    event_counts = event_log.counts
    if vocabulary.options.partial:
        event_counts |= _count_coverage(references, predictions, row_offsets)
    pairing = pair_spans(references, predictions, pair_errors, has_unique_starts=True)
    span_pairs = _build_span_pairs(references, predictions, None, pairing)
    return BatchMatch(
        row_offsets, token_counts, labels, span_pairs, event_counts, event_log.first_occurrences
    )


def _convert_tags_to_labels(
    tags: NonOutsideTokens, vocabulary: LabelVocabulary
) -> NonOutsideTokens:
    """Convert tag codes to label codes, which differ only with the option `strip_prefix`."""
    if not vocabulary.options.strip_prefix:
        return tags
    label_codes = np.array(vocabulary.label_codes)
    references = label_codes.take(tags.references)
    predictions = label_codes.take(tags.predictions)
    return NonOutsideTokens(tags.indices, references, predictions)


def _log_invalid_tags(
    tags: NonOutsideTokens,
    decoded: DecodedBatch,
    row_offsets: np.ndarray,
    vocabulary: LabelVocabulary,
) -> RowEventLog:
    """Record the malformed spans of each role, and the predicted tags that have no prefix."""
    event_log = RowEventLog(len(row_offsets) - 1)
    for role, spans in ((REFERENCES, decoded.references), (PREDICTIONS, decoded.predictions)):
        if spans.malformed_starts is not None:
            event = MALFORMED_EVENT_BY_ROLE[role]
            event_log.record_tokens(event, spans.malformed_starts, row_offsets)

    unprefixed_tags = find_unprefixed_tags(tags.predictions, vocabulary)
    if unprefixed_tags is not None:
        indices, first_tag = unprefixed_tags
        event_log.record_tokens(
            Event.UNPREFIXED_TAG, tags.indices[indices], row_offsets, format_value(first_tag)
        )
    return event_log


def _build_span_pairs(
    references: SpanArray, predictions: SpanArray, scores: np.ndarray | None, pairing: SpanPairing
) -> SpanPairs:
    """Arrange the paired spans as parallel arrays. `scores` belong to `predictions`."""
    prediction_indices, events, spurious_mask = pairing
    reference_count = len(prediction_indices)
    prediction_count = len(spurious_mask)
    missed_indices = (prediction_indices == UNPAIRED).nonzero()[0]
    spurious_indices = spurious_mask.nonzero()[0]

    # A missed reference is paired with a copy of itself, which is stored after the predictions.
    candidates = predictions.concatenate(references)
    reference_indices = np.arange(prediction_count, prediction_count + reference_count)
    prediction_indices[missed_indices] = reference_indices[missed_indices]
    candidate_indices = np.concatenate([prediction_indices, spurious_indices])
    paired_predictions = candidates.take(candidate_indices)
    paired_predictions.types[missed_indices] = NULL_CODE

    # Likewise, a spurious prediction is paired with a copy of itself.
    paired_references = candidates.take(np.concatenate([reference_indices, spurious_indices]))
    paired_references.types[reference_count:] = NULL_CODE

    spurious_events = _SPURIOUS_SCALAR.repeat(len(spurious_indices))
    events = np.concatenate([events, spurious_events])
    if scores is not None:
        # Clipping maps the copies of missed references to the appended NaN.
        scores = np.append(scores, np.nan).take(candidate_indices, mode="clip")
    return SpanPairs(events, paired_references, paired_predictions, scores)


def _count_coverage(
    references: SpanArray, predictions: SpanArray, row_offsets: np.ndarray
) -> dict[Event, np.ndarray]:
    """Count the positions in each row that references, predictions or either of them cover."""
    all_spans = references.concatenate(predictions)
    all_spans = all_spans.take(all_spans.starts.argsort(kind="stable"))
    return {
        Event.COVERED_BY_REFERENCE: _count_covered_positions(references, row_offsets),
        Event.COVERED_BY_PREDICTION: _count_covered_positions(predictions, row_offsets),
        Event.COVERED_BY_EITHER: _count_covered_positions(all_spans, row_offsets),
    }


def _count_covered_positions(spans: SpanArray, row_offsets: np.ndarray) -> np.ndarray:
    """Return the size of the union of `spans`, sorted by start, in each row. Shape (row count,)."""
    max_ends = np.maximum.accumulate(spans.ends)
    previous_max_ends = np.concatenate([spans.starts[:1], max_ends[:-1]])
    added_lengths = max_ends - np.maximum(spans.starts, previous_max_ends)
    cumulative_lengths = np.append(0, added_lengths.cumsum())
    span_row_offsets = spans.starts.searchsorted(row_offsets)
    return np.diff(cumulative_lengths.take(span_row_offsets))
