"""The labels of a dataset's rows in a form that padding does not change, and their hashes.

A Trainer passes only predictions and labels to its metric, so the labels identify each row.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..inputs.ragged import RaggedArray, compute_row_offsets
from ..options import Options

IGNORE_INDEX = -100  # The label that transformers excludes from the loss.

# The constants of the SplitMix64 generator.
_HASH_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_HASH_MULTIPLIERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))
_HASH_SHIFT = np.uint64(31)


def is_masked_tag(tag: str | int, options: Options) -> bool:
    """Return whether `tag` is a negative id, `ignore_index` or one of `mask_labels`."""
    if isinstance(tag, int) and tag < 0:
        return True
    name = options.resolve_label(tag)
    return name in options.masked_labels or options.rename_label(name) in options.masked_labels


def compute_labeled_mask(label_ids: np.ndarray, options: Options) -> np.ndarray:
    """Return a mask in the shape of `label_ids` that is False at padding and at masked labels."""
    labeled_mask = label_ids >= 0
    if options.mask_labels or (options.ignore_index or 0) >= 0:
        known_tags = [options.ignore_index, *(options.mask_labels or ())]
        for tag in {*known_tags, *(options.label_names or ())}:
            if isinstance(tag, int) and tag >= 0 and is_masked_tag(tag, options):
                labeled_mask &= label_ids != tag
    return labeled_mask


class RowLabels(NamedTuple):
    """The unmasked labels of consecutive rows. The anchor of a row is its first unmasked label."""

    label_ids: np.ndarray  # (label_count,)
    relative_positions: np.ndarray  # (label_count,) each label's distance from its row's anchor
    row_offsets: np.ndarray  # (row_count + 1,) indices into the two arrays above
    anchor_positions: np.ndarray  # (row_count,) the anchor's position in its row; 0 if it has none

    @classmethod
    def from_ragged(cls, labels: RaggedArray, options: Options) -> "RowLabels":
        """Extract the unmasked labels from rows of subword labels."""
        labeled_indices = compute_labeled_mask(labels.values, options).nonzero()[0]
        return cls.from_indices(labels, labeled_indices)

    @classmethod
    def from_indices(cls, labels: RaggedArray, labeled_indices: np.ndarray) -> "RowLabels":
        """Extract the labels at `labeled_indices`, which are sorted indices into all rows."""
        row_offsets = labeled_indices.searchsorted(labels.row_offsets)
        label_counts = row_offsets[1:] - row_offsets[:-1]

        row_start_indices = labels.row_offsets[:-1]
        anchor_indices = row_start_indices
        if len(labeled_indices):
            first_label_indices = labeled_indices.take(row_offsets[:-1], mode="clip")
            anchor_indices = np.where(label_counts > 0, first_label_indices, row_start_indices)
        return cls(
            label_ids=labels.values.take(labeled_indices),
            relative_positions=labeled_indices - anchor_indices.repeat(label_counts),
            row_offsets=row_offsets,
            anchor_positions=anchor_indices - row_start_indices,
        )

    @classmethod
    def concatenate(cls, batches: Sequence["RowLabels"]) -> "RowLabels":
        """Concatenate the rows of at least one batch."""
        if len(batches) == 1:
            return batches[0]
        label_counts = [batch.row_offsets[1:] - batch.row_offsets[:-1] for batch in batches]
        return cls(
            label_ids=np.concatenate([batch.label_ids for batch in batches]),
            relative_positions=np.concatenate([batch.relative_positions for batch in batches]),
            row_offsets=compute_row_offsets(np.concatenate(label_counts)),
            anchor_positions=np.concatenate([batch.anchor_positions for batch in batches]),
        )

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.anchor_positions)

    def starts_with(self, other: "RowLabels") -> bool:
        """Return whether the first rows have the labels of `other`, in the same order."""
        label_count = len(other.label_ids)
        return (
            np.array_equal(self.row_offsets[: len(other.row_offsets)], other.row_offsets)
            and np.array_equal(self.label_ids[:label_count], other.label_ids)
            and np.array_equal(self.relative_positions[:label_count], other.relative_positions)
        )

    def has_same_rows(self, other: "RowLabels") -> bool:
        """Return whether both have the same labels in the same order."""
        return self.row_count == other.row_count and self.starts_with(other)

    def compute_hashes(self, input_ids: np.ndarray | None = None) -> np.ndarray:
        """Hash each row's labels, and optionally the (label_count,) subwords that have them."""
        fields = [self.relative_positions, self.label_ids]
        if input_ids is not None:
            fields.append(input_ids)
        return hash_ragged_rows(self.row_offsets, fields)


def hash_items(fields: Sequence[np.ndarray]) -> np.ndarray:
    """Return a uint64 hash for each item. Each of `fields` has an integer for each item."""
    hashes = np.zeros(len(fields[0]), np.uint64)
    for values in fields:
        hashes += values.astype(np.int64, copy=False).view(np.uint64)
        hashes *= _HASH_INCREMENT
    hashes += _HASH_INCREMENT
    for multiplier in _HASH_MULTIPLIERS:
        hashes ^= hashes >> _HASH_SHIFT
        hashes *= multiplier
    hashes ^= hashes >> _HASH_SHIFT
    return hashes


def hash_ragged_rows(row_offsets: np.ndarray, fields: Sequence[np.ndarray]) -> np.ndarray:
    """Return a uint64 hash for each row, which does not depend on the order of its items."""
    cumulative_hashes = np.zeros(row_offsets[-1] + 1, np.uint64)
    np.cumsum(hash_items(fields), out=cumulative_hashes[1:])
    return np.diff(cumulative_hashes[row_offsets])
