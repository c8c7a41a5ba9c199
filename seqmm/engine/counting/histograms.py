"""Reduction of a `BatchMatch` to sparse counts, in total or for each group of rows."""

import math

import numpy as np

from ..inputs.ragged import find_row_indices
from ..inputs.vocabulary import NULL_CODE, OUTSIDE_CODE, LabelVocabulary
from .decoding import NonOutsideTokens
from .events import Event
from .matching import BatchMatch, SpanPairs
from .sparse_counts import EMPTY_COUNTS, IntOrArray, SparseCounts, concatenate_counts, pack_keys

# These are plain integers, because NumPy converts enum members slowly.
_CORRECT_TOKEN = Event.CORRECT_TOKEN.value
_SPAN_EVENT_BOUND = Event.SPURIOUS.value + 1
# Indexed by whether the two labels of a token differ.
_TOKEN_EVENTS = np.array([Event.CORRECT_TOKEN, Event.INCORRECT_TOKEN])

_UNCODED_EVENT_KEYS = {event: int(pack_keys(event.value, NULL_CODE, NULL_CODE)) for event in Event}
# The keys of the counts that `_count_tag_rows` computes for each row.
_TAG_ROW_KEYS = np.array(
    [
        int(pack_keys(_CORRECT_TOKEN, OUTSIDE_CODE, OUTSIDE_CODE)),
        _UNCODED_EVENT_KEYS[Event.CORRECT_SEQUENCE],
        _UNCODED_EVENT_KEYS[Event.INCORRECT_SEQUENCE],
    ]
)

# A histogram is dense if it has at most this many bins in total, or this many for each item.
_MAX_DENSE_BINS = 8192
_MAX_DENSE_BINS_PER_ITEM = 4
# Up to this many items, a repeated key for each item is cheaper than a histogram.
_MAX_UNMERGED_ITEMS = 256
_UNIT_COUNTS = np.ones(_MAX_UNMERGED_ITEMS, np.int64)

# Each item's coordinate on one axis, of shape (item count,), and the length of that axis.
_HistogramAxis = tuple[np.ndarray, int]


def count_batch_events(
    batch_match: BatchMatch, vocabulary: LabelVocabulary, row_groups: np.ndarray | None = None
) -> SparseCounts:
    """Count the events of `batch_match`. The result has no zero counts.

    `row_groups` has the shape (row count,) and contains each row's group index. If it is None,
    all rows are in group 0.
    """
    row_offsets = batch_match.row_offsets
    tokens = batch_match.tokens
    parts = [EMPTY_COUNTS]
    if tokens is not None and batch_match.token_counts is not None:
        token_groups = _find_item_groups(tokens.indices, row_offsets, row_groups)
        parts.append(_count_label_pairs(tokens, token_groups, len(vocabulary.labels)))
        parts += _count_tag_rows(tokens, batch_match.token_counts, row_offsets, row_groups)

    span_pairs = batch_match.spans
    if span_pairs is not None:
        pair_groups = _find_item_groups(span_pairs.references.starts, row_offsets, row_groups)
        parts.append(_count_span_pairs(span_pairs, pair_groups, len(vocabulary.types)))

    if batch_match.row_event_counts:
        keys = np.array([_UNCODED_EVENT_KEYS[event] for event in batch_match.row_event_counts])
        row_counts = np.array(list(batch_match.row_event_counts.values()))
        parts += _sum_rows_by_group(keys, row_counts, row_groups)

    counts = concatenate_counts(parts)
    if np.count_nonzero(counts.values) == len(counts.values):
        return counts
    return counts.take(counts.values.nonzero()[0])


def _find_item_groups(
    indices: np.ndarray, row_offsets: np.ndarray, row_groups: np.ndarray | None
) -> np.ndarray | None:
    """Return the group of the row that contains each flat index, or None without groups."""
    if row_groups is None:
        return None
    return row_groups.take(find_row_indices(row_offsets, indices))


def _count_label_pairs(
    tokens: NonOutsideTokens, token_groups: np.ndarray | None, label_count: int
) -> SparseCounts:
    """Count `tokens` by group, reference label and predicted label."""
    axes = [(tokens.references, label_count), (tokens.predictions, label_count)]
    counts, coordinates = _compute_histogram(token_groups, axes)
    groups, reference_codes, prediction_codes = coordinates
    events = _TOKEN_EVENTS.take(reference_codes != prediction_codes)
    return SparseCounts(pack_keys(events, reference_codes, prediction_codes, groups), counts)


def _count_span_pairs(
    span_pairs: SpanPairs, pair_groups: np.ndarray | None, type_count: int
) -> SparseCounts:
    """Count `span_pairs` by group, event, reference type and predicted type."""
    axes = [
        (span_pairs.events, _SPAN_EVENT_BOUND),
        (span_pairs.references.types, type_count),
        (span_pairs.predictions.types, type_count),
    ]
    counts, coordinates = _compute_histogram(pair_groups, axes)
    groups, events, reference_codes, prediction_codes = coordinates
    return SparseCounts(pack_keys(events, reference_codes, prediction_codes, groups), counts)


def _count_tag_rows(
    tokens: NonOutsideTokens,
    token_counts: np.ndarray,
    row_offsets: np.ndarray,
    row_groups: np.ndarray | None,
) -> list[SparseCounts]:
    """Count each of `_TAG_ROW_KEYS` in each group."""
    error_indices = tokens.indices[tokens.references != tokens.predictions]
    errors_before_row = error_indices.searchsorted(row_offsets)
    incorrect_mask = errors_before_row[1:] > errors_before_row[:-1]
    if row_groups is None:  # Totals need no array for each row.
        outside_count = int(np.add.reduce(token_counts)) - len(tokens.indices)
        incorrect_count = np.count_nonzero(incorrect_mask)
        correct_count = np.count_nonzero(token_counts) - incorrect_count
        totals = np.array([outside_count, correct_count, incorrect_count], np.int64)
        return [SparseCounts(_TAG_ROW_KEYS, totals)]

    outside_counts = token_counts - np.diff(tokens.indices.searchsorted(row_offsets))
    correct_mask = (token_counts > 0) & ~incorrect_mask
    row_counts = np.array([outside_counts, correct_mask, incorrect_mask])
    return _sum_rows_by_group(_TAG_ROW_KEYS, row_counts, row_groups)


def _sum_rows_by_group(
    keys: np.ndarray, row_counts: np.ndarray, row_groups: np.ndarray | None
) -> list[SparseCounts]:
    """Sum `row_counts`, of shape (key count, row count), over the rows of each group."""
    if row_groups is None:
        return [SparseCounts(keys, np.add.reduce(row_counts, axis=1))]
    parts = []
    for key, counts in zip(keys, row_counts, strict=True):
        totals = np.bincount(row_groups, weights=counts).astype(np.int64)
        group_bits = pack_keys(0, 0, 0, group_indices=np.arange(len(totals)))
        parts.append(SparseCounts(group_bits | key, totals))
    return parts


def _compute_histogram(
    item_groups: np.ndarray | None, axes: list[_HistogramAxis]
) -> tuple[np.ndarray, tuple[IntOrArray, ...]]:
    """Count items by their group and their coordinates on `axes`.

    Returns the count of each non-empty bin, and the bins' coordinates: one array for the group,
    followed by one for each axis. All have the shape (non-empty bin count,). Without groups, a
    small number of items is not merged: each is a bin with the count 1, and the group is 0.
    """
    item_coordinates = [coordinates for coordinates, _ in axes]
    item_count = len(item_coordinates[0])
    if item_groups is None and item_count <= _MAX_UNMERGED_ITEMS:
        return _UNIT_COUNTS[:item_count], (0, *item_coordinates)

    axis_lengths = [length for _, length in axes]
    group_count = 1
    if item_groups is not None:
        group_count = int(item_groups.max(initial=0)) + 1
        axes = [(item_groups, group_count), *axes]
    shape = [group_count, *axis_lengths]
    bin_count = math.prod(shape)
    (first_coordinates, _), *later_axes = axes
    is_dense = bin_count <= max(_MAX_DENSE_BINS, _MAX_DENSE_BINS_PER_ITEM * item_count)

    # `np.bincount` is fastest on int64, and the sort in `np.unique` on int32.
    dtype = np.int64 if is_dense or bin_count >= 2**31 else np.int32
    item_bins: np.ndarray = first_coordinates.astype(dtype)
    for coordinates, length in later_axes:
        item_bins *= length
        item_bins += coordinates

    if is_dense:
        dense_counts = np.bincount(item_bins)
        bins = dense_counts.nonzero()[0]
        counts = dense_counts.take(bins)
    else:
        bins, counts = np.unique(item_bins, return_counts=True)
    return counts, np.unravel_index(bins, shape)
