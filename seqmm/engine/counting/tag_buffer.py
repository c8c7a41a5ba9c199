"""A buffer for small batches of tag codes, which are faster to count together."""

import numpy as np

from ..inputs.tag_batches import TagBatch, TagCodeLists

MAX_TAG_BUFFER_SIZE = 1 << 16  # tokens plus rows
_MAX_CODE_LIST_SIZE = 1 << 14  # A code takes 8 bytes in a list, and usually 1 in an array.
# The arrays of a batch have a fixed memory overhead, which counts as this number of tokens.
_BATCH_OVERHEAD_SIZE = 64


class TagBuffer:
    """Batches that are validated but not yet counted, in the order in which they were appended.

    Counting them together amortizes NumPy's overhead for each call. An interrupted append leaves
    no partial batch.
    """

    def __init__(self) -> None:
        self._batches: list[TagBatch] = []
        self._batches_size = 0
        # The rows that follow those of `_batches`, as `TagBatch.from_lists` takes them.
        self._code_lists: TagCodeLists = ([], [], [])

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to count."""
        _, _, row_lengths = self._code_lists
        return not row_lengths and not self._batches

    def append_lists(self, code_lists: TagCodeLists) -> bool:
        """Append a batch of unmasked code lists. Return whether the buffer is full."""
        reference_codes, prediction_codes, row_lengths = code_lists
        buffered_references, buffered_predictions, buffered_lengths = self._code_lists
        token_count = len(buffered_references)
        row_count = len(buffered_lengths)
        try:
            buffered_references += reference_codes
            buffered_predictions += prediction_codes
            buffered_lengths += row_lengths
        except BaseException:
            del buffered_references[token_count:]
            del buffered_predictions[token_count:]
            del buffered_lengths[row_count:]
            raise
        return token_count + row_count > _MAX_CODE_LIST_SIZE

    def append_batch(self, batch: TagBatch) -> bool:
        """Append a batch of code arrays. Return whether the buffer is full."""
        self._convert_code_lists()
        self._batches_size += _compute_buffered_size(batch)
        # Counting does not use `scored_indices`, which is larger than the codes.
        self._batches.append(TagBatch(batch.references, batch.predictions, batch.row_offsets))
        return self._batches_size > MAX_TAG_BUFFER_SIZE

    def build_batch(self) -> TagBatch:
        """Concatenate the buffered batches, of which there is at least one."""
        self._convert_code_lists()
        batches = self._batches
        if len(batches) == 1:
            return batches[0]
        # Shape (batch_count,).
        token_counts = np.array([len(batch.references) for batch in batches])
        row_counts = [len(batch.row_offsets) - 1 for batch in batches]
        batch_starts = token_counts.cumsum() - token_counts

        row_ends = np.concatenate([batch.row_offsets[1:] for batch in batches])
        return TagBatch(
            np.concatenate([batch.references for batch in batches]),
            np.concatenate([batch.predictions for batch in batches]),
            np.append(0, row_ends + batch_starts.repeat(row_counts)),
        )

    def _convert_code_lists(self) -> None:
        """Move the rows of `_code_lists` to the end of `_batches`."""
        _, _, row_lengths = self._code_lists
        if not row_lengths:
            return
        batch = TagBatch.from_lists(self._code_lists)
        self._batches_size += _compute_buffered_size(batch)
        # This is one statement, so that an interruption cannot duplicate the rows.
        self._batches, self._code_lists = [*self._batches, batch], ([], [], [])


def _compute_buffered_size(batch: TagBatch) -> int:
    return len(batch.references) + len(batch.row_offsets) + _BATCH_OVERHEAD_SIZE
