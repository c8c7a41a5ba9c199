"""One count vector for each group of sequences, the independent unit of intervals and tests."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..counting.sparse_counts import BUCKET_COUNT, SparseCounts
from ..exceptions import InputError
from .count_layout import CountLayout

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The number of array elements that the jackknife and the permutation test process in one step.
RESAMPLING_CHUNK_SIZE = 1 << 20
_MAX_DENSE_WIDTH = 1024


class GroupVectors:
    """The count vectors of one system, by group.

    Attributes:
        layout: The meaning of the vectors' elements.
        matrix: Shape (group_count, layout.width). It is sparse if the layout is wide.
        total: The sum over all groups, with shape (layout.width,).
    """

    matrix: "np.ndarray | csr_array"

    def __init__(self, counts: SparseCounts, layout: CountLayout, groups: np.ndarray) -> None:
        """Build one row for each group index in `groups`, which includes all those of `counts`."""
        self.layout = layout
        row_by_group = np.zeros(BUCKET_COUNT, np.int64)
        row_by_group[groups] = np.arange(len(groups))

        # Each cell of `counts` adds its value to one column in each block of the layout.
        indices_by_block = layout.compute_vector_indices(counts)
        block_count = len(indices_by_block)
        column_indices = indices_by_block.ravel()
        row_indices = np.tile(row_by_group.take(counts.get_group_indices()), block_count)
        values = np.tile(counts.values, block_count)
        shape = (len(groups), layout.width)

        if layout.width <= _MAX_DENSE_WIDTH:
            flat_indices = row_indices * layout.width + column_indices
            flat_matrix = np.bincount(flat_indices, values, len(groups) * layout.width)
            self.matrix = flat_matrix.reshape(shape)
        else:
            from scipy.sparse import csr_array

            self.matrix = csr_array((values.astype(float), (row_indices, column_indices)), shape)
        self.total: np.ndarray = self.matrix.sum(axis=0)

    def iter_leave_one_out(self) -> Iterator[np.ndarray]:
        """Yield the jackknife samples, in chunks of shape (layout.width, chunk_size).

        Each column is the total without one group.
        """
        group_count = self.matrix.shape[0]
        chunk_size = max(1, RESAMPLING_CHUNK_SIZE // self.layout.width)
        for start in range(0, group_count, chunk_size):
            omitted = self.matrix[start : start + chunk_size].T
            if not isinstance(omitted, np.ndarray):
                omitted = omitted.toarray()
            yield np.subtract(self.total[:, None], omitted, order="C")


def find_groups(*counts: SparseCounts) -> np.ndarray:
    """Return the sorted indices of the groups that occur in any of `counts`."""
    group_indices = np.concatenate([part.get_group_indices() for part in counts])
    return np.bincount(group_indices).nonzero()[0]


def require_multiple_groups(*counts: SparseCounts) -> np.ndarray:
    """Return `find_groups(*counts)`, and raise if there are too few to estimate a variance."""
    groups = find_groups(*counts)
    if len(groups) < 2:
        raise InputError(
            "Confidence intervals require at least two sequences or groups, got only one.",
            code="too_few_groups",
            hint=[
                "Pass each sentence as a separate sequence.",
                "If `groups` is set, it must have at least two distinct ids.",
                "To score without intervals, omit `confidence`.",
            ],
        )
    return groups
