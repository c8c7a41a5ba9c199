"""Rows of different lengths, stored as one flat array and the offset of each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .logits import ArrayOrTensor


class BaseRagged:
    """The base class of inputs in the engine's flat representation, which need no conversion."""

    def __len__(self) -> int:
        """Return the number of rows."""
        raise NotImplementedError


@dataclass(frozen=True)
class RaggedArray(BaseRagged):
    """A batch of sequences. Row `i` is `values[row_offsets[i] : row_offsets[i + 1]]`.

    Attributes:
        values: Shape `(item_count,)`: indices into `categories`, or label ids if `categories` is
            None. For logits, shape `(item_count, label_count)`.
        row_offsets: Shape `(row_count + 1,)`: the start index of each row, then `item_count`.
        categories: The distinct items, such as tag strings. Some may be unused.
        is_single_sequence: Whether the input was one flat sequence rather than a batch.
    """

    values: ArrayOrTensor
    row_offsets: np.ndarray
    categories: Sequence[Any] | None = None
    is_single_sequence: bool = False

    def __len__(self) -> int:
        return len(self.row_offsets) - 1

    def locate(self, index: int) -> tuple[int, int]:
        """Return the row index and the position in that row of `values[index]`."""
        return locate_flat_index(self.row_offsets, index)

    def to_lists(self) -> list[list[Any]]:
        """Return the items of each row as a list."""
        items = self.values.tolist()
        if self.categories is not None:
            items = list(map(self.categories.__getitem__, items))
        return [items[start:end] for start, end in pairwise(self.row_offsets.tolist())]


def locate_flat_index(row_offsets: np.ndarray, index: int) -> tuple[int, int]:
    """Convert an index into a flat array to a row index and a position in that row."""
    row_index = int(find_row_indices(row_offsets, index))
    position = int(index - row_offsets[row_index])
    return row_index, position


def find_row_indices(row_offsets: np.ndarray, indices: np.ndarray | int) -> np.ndarray:
    """Return the row that contains each of the flat `indices`, with the shape of `indices`."""
    return np.asarray(row_offsets.searchsorted(indices, "right") - 1)


def compute_row_offsets(row_lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return the offsets, of shape `(row_count + 1,)`, of rows that have `row_lengths`."""
    row_offsets = np.zeros(len(row_lengths) + 1, np.int64)
    np.add.accumulate(row_lengths, dtype=np.int64, out=row_offsets[1:])
    return row_offsets
