"""Pairing of overlapping mentions. Two mentions of a row overlap if one contains the other."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from operator import contains
from typing import NamedTuple

import numpy as np

from ..inputs.ragged import compute_row_offsets, find_row_indices
from .pairing import IndexPairs, SpanArray

# Comparing every reference with every prediction takes quadratic time, so a row with more
# combinations than this looks up the substrings of each mention instead.
_MAX_COMBINATIONS_PER_ROW = 4096


class _MentionRuns(NamedTuple):
    """The distinct mentions of one role. A run is a mention with its duplicates.

    Attributes:
        span_offsets: Shape (run count + 1,). The index of each run's first span, then the total.
        row_offsets: Shape (row count + 1,). The index of each row's first run, then the total.
        types: Shape (run count,). The type code of each run.
        keys: Shape (run count,). An object array of the key of each run.
    """

    span_offsets: np.ndarray
    row_offsets: np.ndarray
    types: np.ndarray
    keys: np.ndarray

    def index_row(self, row_index: int) -> dict[str, list[int]]:
        """Return the indices of one row's runs by key."""
        run_indices_by_key = defaultdict(list)
        for run_index in range(self.row_offsets[row_index], self.row_offsets[row_index + 1]):
            run_indices_by_key[self.keys[run_index]].append(run_index)
        return run_indices_by_key


def pair_overlapping_mentions(
    keys: np.ndarray,
    row_offsets: np.ndarray,
    references: SpanArray,
    predictions: SpanArray,
    requires_equal_type: bool,
) -> IndexPairs:
    """In order, pair each reference with the first unpaired prediction that overlaps it.

    `keys` has the key of the mention at each index of the batch axis.
    """
    reference_runs = _find_mention_runs(references, keys, row_offsets)
    prediction_runs = _find_mention_runs(predictions, keys, row_offsets)
    combination_counts = np.diff(reference_runs.row_offsets) * np.diff(prediction_runs.row_offsets)
    large_row_mask = combination_counts > _MAX_COMBINATIONS_PER_ROW

    parts = [_compare_all_runs(reference_runs, prediction_runs, large_row_mask)]
    for row_index in large_row_mask.nonzero()[0].tolist():
        parts.append(_search_large_row(reference_runs, prediction_runs, row_index))
    run_pairs = np.concatenate(parts, axis=1)
    reference_indices, prediction_indices = run_pairs
    # A blank span is a substring of every mention, but overlaps none.
    valid_mask = reference_runs.keys[reference_indices] != ""
    valid_mask &= prediction_runs.keys[prediction_indices] != ""
    if requires_equal_type:
        reference_types = reference_runs.types[reference_indices]
        valid_mask &= reference_types == prediction_runs.types[prediction_indices]
    order = np.lexsort([prediction_indices[valid_mask], reference_indices[valid_mask]])
    return _assign_run_pairs(run_pairs[:, valid_mask][:, order], reference_runs, prediction_runs)


def _find_mention_runs(spans: SpanArray, keys: np.ndarray, row_offsets: np.ndarray) -> _MentionRuns:
    """Group the duplicates among `spans`, which are sorted and not empty."""
    differs_from_previous = (np.diff(spans.starts) != 0) | (np.diff(spans.types) != 0)
    first_indices = np.append(True, differs_from_previous).nonzero()[0]
    starts = spans.starts[first_indices]
    return _MentionRuns(
        span_offsets=np.append(first_indices, len(spans.starts)),
        row_offsets=starts.searchsorted(row_offsets),
        types=spans.types[first_indices],
        keys=keys[starts],
    )


def _compare_all_runs(
    references: _MentionRuns, predictions: _MentionRuns, skipped_row_mask: np.ndarray
) -> np.ndarray:
    """Return the run indices of the overlapping pairs of each row. Shape (2, pair count)."""
    all_indices = np.arange(len(references.keys))
    row_indices = find_row_indices(references.row_offsets, all_indices)
    candidate_counts = np.where(skipped_row_mask, 0, np.diff(predictions.row_offsets))[row_indices]
    candidate_offsets = compute_row_offsets(candidate_counts)
    shifts = predictions.row_offsets[row_indices] - candidate_offsets[:-1]
    reference_indices = all_indices.repeat(candidate_counts)
    prediction_indices = np.arange(candidate_offsets[-1]) + shifts.repeat(candidate_counts)

    reference_keys = references.keys[reference_indices].tolist()
    predicted_keys = predictions.keys[prediction_indices].tolist()
    overlap_mask = np.fromiter(map(contains, reference_keys, predicted_keys), bool)
    overlap_mask |= np.fromiter(map(contains, predicted_keys, reference_keys), bool)
    return np.array([reference_indices[overlap_mask], prediction_indices[overlap_mask]])


def _search_large_row(
    references: _MentionRuns, predictions: _MentionRuns, row_index: int
) -> np.ndarray:
    """Return the run indices of the overlapping pairs of one row. Shape (2, pair count)."""
    reference_runs = references.index_row(row_index)
    prediction_runs = predictions.index_row(row_index)
    key_pairs = set(_iter_substrings(reference_runs, prediction_runs))
    for predicted_key, reference_key in _iter_substrings(prediction_runs, reference_runs):
        key_pairs.add((reference_key, predicted_key))

    run_pairs = []
    for reference_key, predicted_key in key_pairs:
        for reference_index in reference_runs[reference_key]:
            run_pairs += [(reference_index, index) for index in prediction_runs[predicted_key]]
    return np.array(run_pairs, np.int64).reshape(-1, 2).T


def _iter_substrings(
    texts: Collection[str], candidates: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield each of `texts` with each of `candidates`, a set or a dict, that it contains."""
    prefix_length = min(map(len, filter(None, candidates)), default=1)
    lengths_by_prefix = defaultdict(set)
    for candidate in candidates:
        lengths_by_prefix[candidate[:prefix_length]].add(len(candidate))
    for text in texts:
        for start in range(len(text) - prefix_length + 1):
            for length in lengths_by_prefix.get(text[start : start + prefix_length], ()):
                substring = text[start : start + length]
                if substring in candidates:
                    yield text, substring


def _assign_run_pairs(
    run_pairs: np.ndarray, references: _MentionRuns, predictions: _MentionRuns
) -> IndexPairs:
    """For each pair of runs in order, pair as many of their spans as are still unpaired."""
    next_references = references.span_offsets[:-1].tolist()
    reference_ends = references.span_offsets[1:].tolist()
    next_predictions = predictions.span_offsets[:-1].tolist()
    prediction_ends = predictions.span_offsets[1:].tolist()
    reference_indices = []
    prediction_indices = []
    for reference_run, prediction_run in zip(*run_pairs.tolist(), strict=True):
        while (
            next_references[reference_run] < reference_ends[reference_run]
            and next_predictions[prediction_run] < prediction_ends[prediction_run]
        ):
            reference_indices.append(next_references[reference_run])
            prediction_indices.append(next_predictions[prediction_run])
            next_references[reference_run] += 1
            next_predictions[prediction_run] += 1
    return np.array(reference_indices, np.int64), np.array(prediction_indices, np.int64)
