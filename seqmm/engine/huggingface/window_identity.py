"""Makes the windows that `metric.tokenize` creates recognizable by their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..inputs.ragged import RaggedArray, compute_row_offsets
from .row_labels import IGNORE_INDEX, RowLabels
from .windows import (
    SubwordWindows,
    concatenate_index_ranges,
    find_word_starts,
    select_max_context_starts,
)

_MAX_MASKING_ATTEMPTS = 4


@dataclass(frozen=True)
class LabeledWindows:
    """The labels of one chunk of windows. `make_windows_distinct` modifies them in place.

    Attributes:
        labels: One row per window, with the label of each subword.
        hashes: (window_count,) The hash of each window's labels.
        overlap_mask: (window_count - 1,) True if a window and the next are from the same example.
        redundant_indices: The sorted indices into `labels.values` of the labeled first subwords
            whose word is scored in another window.
    """

    labels: RaggedArray
    hashes: np.ndarray
    overlap_mask: np.ndarray
    redundant_indices: np.ndarray

    @classmethod
    def from_windows(cls, windows: SubwordWindows, labels: np.ndarray) -> "LabeledWindows":
        """Describe `windows`, whose subwords have `labels` in the shape (subword_count,)."""
        label_rows = RaggedArray(labels, windows.word_indices.row_offsets)
        overlap_mask = np.diff(windows.example_indices) == 0
        redundant_indices = np.zeros(0, np.int64)
        if overlap_mask.any():
            scored_starts = select_max_context_starts(find_word_starts(windows.word_indices))
            redundant_mask = windows.first_subword_mask & (labels != IGNORE_INDEX)
            redundant_mask[scored_starts.subword_indices] = False
            redundant_indices = redundant_mask.nonzero()[0]
        return cls(label_rows, _hash_window_labels(label_rows), overlap_mask, redundant_indices)

    @property
    def partial_mask(self) -> np.ndarray:
        """(window_count,) True for a window that contains only a part of its example."""
        partial_mask = np.zeros(len(self.hashes), bool)
        partial_mask[:-1] |= self.overlap_mask
        partial_mask[1:] |= self.overlap_mask
        return partial_mask


def make_windows_distinct(chunks: Sequence[LabeledWindows]) -> None:
    """Mask redundant labels where a partial window would have the labels of another row.

    `by_word` can then identify the windows in any order. Every word keeps its label in the window
    that scores it. A window with too few redundant labels may be left unchanged.
    """
    if not any(chunk.overlap_mask.any() for chunk in chunks):
        return
    used_hashes: set[int] = set()
    for chunk in chunks:
        used_hashes.update(chunk.hashes[~chunk.partial_mask].tolist())
    rng = np.random.default_rng(0)
    for chunk in chunks:
        window_indices = chunk.partial_mask.nonzero()[0]
        pending_windows = window_indices[~_claim_hashes(chunk.hashes[window_indices], used_hashes)]
        if not len(pending_windows):
            continue
        redundant_mask = np.zeros(len(chunk.labels.values), bool)
        redundant_mask[chunk.redundant_indices] = True
        for _ in range(_MAX_MASKING_ATTEMPTS):
            pending_windows = _mask_random_labels(
                chunk, pending_windows, redundant_mask, used_hashes, rng
            )


def _claim_hashes(hashes: np.ndarray, used_hashes: set[int]) -> np.ndarray:
    """Add `hashes` to `used_hashes` in order, and return whether each one was new."""
    claimed_mask = np.zeros(len(hashes), bool)
    for index, row_hash in enumerate(hashes.tolist()):
        if row_hash not in used_hashes:
            used_hashes.add(row_hash)
            claimed_mask[index] = True
    return claimed_mask


def _mask_random_labels(
    chunk: LabeledWindows,
    window_indices: np.ndarray,
    redundant_mask: np.ndarray,
    used_hashes: set[int],
    rng: np.random.Generator,
) -> np.ndarray:
    """Mask redundant labels where that gives a window a new hash. Return the other windows."""
    start_indices = chunk.labels.row_offsets[window_indices]
    lengths = chunk.labels.row_offsets[window_indices + 1] - start_indices
    subword_indices = concatenate_index_ranges(start_indices, lengths)
    labels = chunk.labels.values[subword_indices]
    random_mask = rng.integers(2, size=len(labels), dtype=bool)
    labels[random_mask & redundant_mask[subword_indices]] = IGNORE_INDEX
    hashes = _hash_window_labels(RaggedArray(labels, compute_row_offsets(lengths)))

    claimed_mask = _claim_hashes(hashes, used_hashes)
    chunk.hashes[window_indices[claimed_mask]] = hashes[claimed_mask]
    claimed_subword_mask = claimed_mask.repeat(lengths)
    chunk.labels.values[subword_indices[claimed_subword_mask]] = labels[claimed_subword_mask]
    return window_indices[~claimed_mask]


def _hash_window_labels(labels: RaggedArray) -> np.ndarray:
    labeled_indices = (labels.values != IGNORE_INDEX).nonzero()[0]
    return RowLabels.from_indices(labels, labeled_indices).compute_hashes()


class WindowRegistry:
    """The label hashes of the rows that one metric has tokenized, at 8 to 16 bytes per row."""

    def __init__(self) -> None:
        self._whole_row_hashes: list[np.ndarray] = []
        # Each array has the shape (pair_count, 2), for consecutive windows of one example.
        self._pair_hashes: list[np.ndarray] = []

    @property
    def has_rows(self) -> bool:
        """Whether the metric has tokenized any dataset with references."""
        return bool(self._whole_row_hashes)

    @property
    def has_overlaps(self) -> bool:
        """Whether any example was split into several windows."""
        return bool(self._pair_hashes)

    def register(self, chunk: LabeledWindows) -> None:
        """Record the rows of `chunk`."""
        self._whole_row_hashes.append(np.unique(chunk.hashes[~chunk.partial_mask]))
        if chunk.overlap_mask.any():
            pairs = np.stack([chunk.hashes[:-1], chunk.hashes[1:]], axis=1)
            self._pair_hashes.append(pairs[chunk.overlap_mask])

    def contains_overlaps(self, row_hashes: np.ndarray) -> bool:
        """Return whether `row_hashes` include two consecutive windows of one example."""
        pairs = np.concatenate(self._pair_hashes)
        pairs = pairs[np.isin(pairs, row_hashes).all(axis=1)]
        # Two whole examples of another split may happen to have the labels of such a pair.
        whole_row_mask = np.isin(pairs, np.concatenate(self._whole_row_hashes))
        return not whole_row_mask.all()
