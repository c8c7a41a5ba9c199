"""One-to-one pairing of reference spans with predicted spans."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .events import Event

UNPAIRED = -1
# On small batches, repeating a zero-dimensional array is faster than `np.full`.
_UNPAIRED_SCALAR = np.array(UNPAIRED)
_MISSED_SCALAR = np.array(Event.MISSED)
_TRUE_SCALAR = np.array(True)

# Two arrays of shape (pair count,): the index of each pair's reference and of its prediction.
IndexPairs = tuple[np.ndarray, np.ndarray]


class SpanArray(NamedTuple):
    """Spans on the batch axis, on which the rows of a batch follow one another.

    Spans of different rows therefore never overlap. Pairing requires spans that are sorted by
    start, then end, then type name.

    Attributes:
        starts: Shape (span count,). The first index of each span.
        ends: Shape (span count,). The exclusive end index of each span.
        types: Shape (span count,). The type code of each span.
    """

    starts: np.ndarray
    ends: np.ndarray
    types: np.ndarray

    def take(self, indices: np.ndarray | slice) -> "SpanArray":
        """Return the spans at `indices`."""
        return SpanArray(self.starts[indices], self.ends[indices], self.types[indices])

    def concatenate(self, other: "SpanArray") -> "SpanArray":
        """Return these spans followed by those of `other`, without sorting."""
        return SpanArray(
            np.concatenate([self.starts, other.starts]),
            np.concatenate([self.ends, other.ends]),
            np.concatenate([self.types, other.types]),
        )


class SpanPairing(NamedTuple):
    """The result of `pair_spans`.

    Attributes:
        prediction_indices: Shape (reference count,). The index of the prediction that is paired
            with each reference, or `UNPAIRED`.
        events: Shape (reference count,). The `Event` of each reference.
        spurious_mask: Shape (prediction count,). Whether each prediction is unpaired.
    """

    prediction_indices: np.ndarray
    events: np.ndarray
    spurious_mask: np.ndarray

    def add_pairs(self, event: Event, pairs: IndexPairs) -> None:
        """Record `pairs` as occurrences of `event`, in place."""
        reference_indices, prediction_indices = pairs
        self.prediction_indices[reference_indices] = prediction_indices
        self.events[reference_indices] = int(event)
        self.spurious_mask[prediction_indices] = False


# Takes the references, the predictions, and whether a pair must have equal types.
OverlapPairer = Callable[[SpanArray, SpanArray, bool], IndexPairs]


def pair_overlapping_spans(
    references: SpanArray, predictions: SpanArray, requires_equal_type: bool
) -> IndexPairs:
    """Pair the spans that share at least one position."""
    if requires_equal_type:
        return _pair_overlapping_by_type(references, predictions)
    return _pair_overlapping(references, predictions)


def pair_spans(
    references: SpanArray,
    predictions: SpanArray,
    pair_errors: bool,
    pair_overlapping: OverlapPairer = pair_overlapping_spans,
    has_unique_starts: bool = False,
) -> SpanPairing:
    """Pair each reference with at most one prediction.

    Exact matches are paired first. With `pair_errors`, the remaining spans are then paired by
    equal boundaries, then by overlap with an equal type, and last by any overlap.
    `has_unique_starts` states that no two spans of one role start at the same index, as is true of
    spans from tags. Exact matches are then found without sorting.
    """
    reference_count = len(references.starts)
    prediction_count = len(predictions.starts)
    pairing = SpanPairing(
        _UNPAIRED_SCALAR.repeat(reference_count),
        _MISSED_SCALAR.repeat(reference_count),
        _TRUE_SCALAR.repeat(prediction_count),
    )
    if not reference_count or not prediction_count:
        return pairing
    pair_identical = _pair_identical_by_start if has_unique_starts else _pair_identical
    pairing.add_pairs(Event.CORRECT_SPAN, pair_identical(references, predictions))
    if not pair_errors:
        return pairing

    for event in (Event.WRONG_TYPE, Event.WRONG_BOUNDARY, Event.WRONG_BOTH):
        unpaired_references = (pairing.prediction_indices == UNPAIRED).nonzero()[0]
        unpaired_predictions = pairing.spurious_mask.nonzero()[0]
        if not len(unpaired_references) or not len(unpaired_predictions):
            break
        candidates = (references.take(unpaired_references), predictions.take(unpaired_predictions))
        if event == Event.WRONG_TYPE:
            reference_indices, prediction_indices = _pair_equal_boundaries(*candidates)
        else:
            requires_equal_type = event == Event.WRONG_BOUNDARY
            reference_indices, prediction_indices = pair_overlapping(
                *candidates, requires_equal_type
            )
        pairs = (unpaired_references[reference_indices], unpaired_predictions[prediction_indices])
        pairing.add_pairs(event, pairs)
    return pairing


def _pair_identical(references: SpanArray, predictions: SpanArray) -> IndexPairs:
    """Pair spans that have equal boundaries and equal types."""
    keys = _compute_span_keys(references, predictions, include_type=True)
    return _pair_equal_keys(keys, len(references.starts))


def _pair_identical_by_start(references: SpanArray, predictions: SpanArray) -> IndexPairs:
    """Pair identical spans, given that the starts of each role are strictly increasing."""
    # Omitting the last start from the search keeps every index within bounds.
    candidates = predictions.starts[:-1].searchsorted(references.starts)
    identical_mask = predictions.starts[candidates] == references.starts
    identical_mask &= predictions.ends[candidates] == references.ends
    identical_mask &= predictions.types[candidates] == references.types
    reference_indices = identical_mask.nonzero()[0]
    return reference_indices, candidates[reference_indices]


def _pair_equal_boundaries(references: SpanArray, predictions: SpanArray) -> IndexPairs:
    """Pair spans that have equal boundaries, whatever their types."""
    keys = _compute_span_keys(references, predictions, include_type=False)
    return _pair_equal_keys(keys, len(references.starts))


def _compute_span_keys(
    references: SpanArray, predictions: SpanArray, include_type: bool
) -> np.ndarray:
    """Compute an int64 key for each reference and then each prediction. Equal spans share a key."""
    starts, ends, types = references.concatenate(predictions)
    lengths = ends - starts
    # On small arrays, indexing by `argmax` is faster than `max`.
    length_bound = int(lengths[lengths.argmax()]) + 1
    type_bound = int(types[types.argmax()]) + 1
    start_bound = int(max(references.starts[-1], predictions.starts[-1])) + 1
    if start_bound * length_bound * type_bound < 2**63:
        keys = starts * length_bound + lengths
    else:  # Packing would overflow, so use the rank of each (start, end) pair.
        boundaries = np.column_stack([starts, ends])
        _, ranks = np.unique(boundaries, axis=0, return_inverse=True)
        keys = ranks.ravel()
    if include_type:
        keys = keys * type_bound + types
    return keys


def _pair_equal_keys(keys: np.ndarray, reference_count: int) -> IndexPairs:
    """Pair the nth reference that has a key with the nth prediction that has the same key.

    The first `reference_count` of `keys` belong to references, and the rest to predictions.
    """
    # Each role's keys are nearly sorted already, so this stable sort is a single merge. In each
    # run of equal keys, it puts the references before the predictions.
    order = keys.argsort(kind="stable")
    sorted_keys = keys[order]
    repeat_mask = sorted_keys[1:] == sorted_keys[:-1]
    prediction_mask = order >= reference_count

    # In each run that contains both roles, find the last reference and the first prediction.
    reference_ranks = (repeat_mask & prediction_mask[1:] & ~prediction_mask[:-1]).nonzero()[0]
    prediction_ranks = reference_ranks + 1
    has_duplicates = len(reference_ranks) < np.count_nonzero(repeat_mask)
    if has_duplicates:
        reference_ranks, prediction_ranks = _pair_duplicate_keys(sorted_keys, prediction_ranks)
    return order[reference_ranks], order[prediction_ranks] - reference_count


def _pair_duplicate_keys(sorted_keys: np.ndarray, prediction_starts: np.ndarray) -> IndexPairs:
    """Return all pairs, as indices into `sorted_keys`, if a role has duplicate keys.

    `prediction_starts` has the index of the first prediction in each run that has both roles.
    """
    run_keys = sorted_keys[prediction_starts]
    run_starts = np.searchsorted(sorted_keys, run_keys)
    run_ends = np.searchsorted(sorted_keys, run_keys, "right")
    pair_counts = np.minimum(prediction_starts - run_starts, run_ends - prediction_starts)
    earlier_pair_counts = pair_counts.cumsum() - pair_counts
    positions_in_run = np.arange(pair_counts.sum()) - np.repeat(earlier_pair_counts, pair_counts)
    reference_ranks = np.repeat(run_starts, pair_counts) + positions_in_run
    prediction_ranks = np.repeat(prediction_starts, pair_counts) + positions_in_run
    return reference_ranks, prediction_ranks


def _pair_overlapping_by_type(references: SpanArray, predictions: SpanArray) -> IndexPairs:
    """Pair overlapping spans that have equal types."""
    axis_length = int(max(references.ends.max(), predictions.ends.max()))
    reference_order, shifted_references = _shift_by_type(references, axis_length)
    prediction_order, shifted_predictions = _shift_by_type(predictions, axis_length)
    reference_ranks, prediction_ranks = _pair_overlapping(shifted_references, shifted_predictions)
    return reference_order[reference_ranks], prediction_order[prediction_ranks]


def _shift_by_type(spans: SpanArray, axis_length: int) -> tuple[np.ndarray, SpanArray]:
    """Shift each type to its own copy of the axis, so that only spans of one type can overlap.

    Returns the order that sorts `spans` by type, and the shifted spans in that order.
    """
    order = spans.types.argsort(kind="stable")
    starts, ends, types = spans.take(order)
    shifts = types.astype(np.int64) * axis_length
    return order, SpanArray(starts + shifts, ends + shifts, types)


def _pair_overlapping(references: SpanArray, predictions: SpanArray) -> IndexPairs:
    """From left to right, pair each reference with the leftmost unpaired overlapping prediction."""
    # The predictions that overlap a reference lie in a range of indices, and the first one in
    # that range always overlaps it.
    max_ends = np.maximum.accumulate(predictions.ends)
    range_starts = np.searchsorted(max_ends, references.starts, "right")
    range_ends = np.searchsorted(predictions.starts, references.ends, "left")
    reference_indices = (range_starts < range_ends).nonzero()[0]

    prediction_indices = _resolve_overlap_conflicts(
        range_starts[reference_indices],
        range_ends[reference_indices],
        references.starts[reference_indices],
        predictions.ends,
    )
    paired_mask = prediction_indices != UNPAIRED
    return reference_indices[paired_mask], prediction_indices[paired_mask]


def _resolve_overlap_conflicts(
    range_starts: np.ndarray,
    range_ends: np.ndarray,
    reference_starts: np.ndarray,
    prediction_ends: np.ndarray,
) -> np.ndarray:
    """Select a distinct prediction index from each reference's range, or `UNPAIRED`.

    A reference takes the first index of its range unless an earlier range includes that index.
    Only such conflicts need a Python loop, which passes over each prediction at most once.
    """
    conflict_mask = range_starts[1:] < np.maximum.accumulate(range_ends)[:-1]
    conflict_indices = conflict_mask.nonzero()[0] + 1
    if not len(conflict_indices):
        return range_starts

    selections = range_starts.tolist()
    limits = range_ends.tolist()
    starts = reference_starts.tolist()
    ends = prediction_ends.tolist()
    candidate = 0
    for index in conflict_indices.tolist():
        candidate = max(candidate, selections[index - 1] + 1, selections[index])
        # Skip the predictions that end before this reference starts.
        while candidate < limits[index] and ends[candidate] <= starts[index]:
            candidate += 1
        selections[index] = candidate if candidate < limits[index] else UNPAIRED
    return np.array(selections)
