"""Splits subword sequences into overlapping windows, and selects one window for each word.

A word is represented by its first subword, in the window where that subword has the most context.
"""

from typing import NamedTuple

import numpy as np

from ..inputs.ragged import RaggedArray, compute_row_offsets

# The default for a model that declares no maximum length, or one that needs too much memory.
MAX_WINDOW_LENGTH = 4096
# The word index of a subword that belongs to no word, such as a special token.
NO_WORD_INDEX = -1


class WindowTemplate(NamedTuple):
    """The encoding of a single word, which shows where the tokenizer adds special tokens.

    Each array has the shape (template_length,).
    """

    input_ids: np.ndarray
    token_type_ids: np.ndarray | None  # None if the model does not need them
    word_mask: np.ndarray  # True at the subwords of the word, False at special tokens


class SubwordWindows(NamedTuple):
    """Windows of subwords with their special tokens, concatenated without padding."""

    model_inputs: dict[str, np.ndarray]  # (subword_count,) each, such as "input_ids"
    word_indices: RaggedArray  # one row per window; indices into the words of all examples, or -1
    first_subword_mask: np.ndarray  # (subword_count,) True at the first subword of a word
    example_indices: np.ndarray  # (window_count,) the example that each window is from


class WordStarts(NamedTuple):
    """The positions where a word begins in a window. Each array has the shape (start_count,).

    A word has one start in each window that contains it. If a window begins inside a word, that
    start is not the word's first subword. The context lengths exclude special tokens.
    """

    subword_indices: np.ndarray  # indices into the concatenated windows
    window_indices: np.ndarray
    word_indices: np.ndarray
    subword_counts: np.ndarray  # the number of the word's subwords in this window
    left_context_lengths: np.ndarray  # the number of the window's subwords before the start
    right_context_lengths: np.ndarray  # the number of the window's subwords after the start

    def take(self, selection: np.ndarray) -> "WordStarts":
        """Return the starts that an index array or a Boolean mask selects."""
        return WordStarts(*(array[selection] for array in self))


class _WindowRanges(NamedTuple):
    """The subwords that each window contains. Each array has the shape (window_count,)."""

    example_indices: np.ndarray
    start_indices: np.ndarray  # indices into the subwords of all examples
    lengths: np.ndarray


def split_into_windows(
    input_ids: np.ndarray,
    word_indices: RaggedArray,
    template: WindowTemplate,
    capacity: int,
    stride: int,
) -> SubwordWindows:
    """Split each example into windows, and add the special tokens to each window.

    Args:
        input_ids: The subwords of all examples, with the shape (subword_count,).
        word_indices: One row per example, with the word index of each subword.
        template: The layout of the special tokens.
        capacity: The maximum number of subwords in a window, excluding special tokens.
        stride: The number of subwords that consecutive windows share.
    """
    first_subword_indices = find_word_starts(word_indices).subword_indices
    ranges = _compute_window_ranges(
        word_indices.row_offsets, first_subword_indices, capacity, stride
    )
    window_count = len(ranges.lengths)

    # Each window is the template, with the window's subwords in place of the template's word.
    # `repeat_counts` has the shape (window_count, template_length).
    repeat_counts = np.tile(np.where(template.word_mask, 0, 1), (window_count, 1))
    repeat_counts[:, template.word_mask.argmax()] = ranges.lengths
    row_offsets = compute_row_offsets(repeat_counts.sum(axis=1))
    template_positions = np.tile(np.arange(len(template.word_mask)), window_count)
    template_positions = template_positions.repeat(repeat_counts.ravel())
    content_mask = template.word_mask[template_positions]
    source_indices = concatenate_index_ranges(ranges.start_indices, ranges.lengths)

    window_input_ids = template.input_ids[template_positions]
    window_input_ids[content_mask] = input_ids[source_indices]
    model_inputs = {"input_ids": window_input_ids, "attention_mask": np.ones_like(window_input_ids)}
    if template.token_type_ids is not None:
        model_inputs["token_type_ids"] = template.token_type_ids[template_positions]

    window_word_indices = np.full(len(template_positions), NO_WORD_INDEX)
    window_word_indices[content_mask] = word_indices.values[source_indices]
    first_subword_mask = np.zeros_like(content_mask)
    source_first_mask = np.zeros(len(input_ids), bool)
    source_first_mask[first_subword_indices] = True
    first_subword_mask[content_mask] = source_first_mask[source_indices]

    return SubwordWindows(
        model_inputs=model_inputs,
        word_indices=RaggedArray(window_word_indices, row_offsets),
        first_subword_mask=first_subword_mask,
        example_indices=ranges.example_indices,
    )


def _compute_window_ranges(
    row_offsets: np.ndarray, first_subword_indices: np.ndarray, capacity: int, stride: int
) -> _WindowRanges:
    """Compute the windows of each example, omitting those that lie entirely inside one word."""
    step = capacity - stride
    example_lengths = np.diff(row_offsets)
    window_counts = np.ceil((example_lengths - stride) / step).clip(min=1).astype(np.int64)
    example_indices = np.arange(len(window_counts)).repeat(window_counts)
    positions_in_example = concatenate_index_ranges(0, window_counts)

    start_indices = row_offsets[example_indices] + positions_in_example * step
    end_indices = np.minimum(start_indices + capacity, row_offsets[example_indices + 1])
    lengths = end_indices - start_indices

    word_counts_before_start = first_subword_indices.searchsorted(start_indices)
    word_counts_before_end = first_subword_indices.searchsorted(end_indices)
    # The first window is always retained, so that an empty example also has a row.
    first_window_mask = positions_in_example == 0
    retained_mask = first_window_mask | (word_counts_before_start < word_counts_before_end)
    return _WindowRanges(
        example_indices[retained_mask], start_indices[retained_mask], lengths[retained_mask]
    )


def slice_ragged_rows(rows: RaggedArray, start: int, stop: int) -> RaggedArray:
    """Return the rows from index `start` up to `stop`, without copying their values."""
    row_offsets = rows.row_offsets[start : stop + 1]
    values = rows.values[row_offsets[0] : row_offsets[-1]]
    return RaggedArray(values, row_offsets - row_offsets[0], rows.categories)


def concatenate_index_ranges(start_indices: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """Concatenate `range(start, start + length)` for each start index and length."""
    range_offsets = compute_row_offsets(lengths)
    shifts = start_indices - range_offsets[:-1]
    return np.arange(range_offsets[-1]) + shifts.repeat(lengths)


def find_word_starts(word_indices: RaggedArray) -> WordStarts:
    """Find where each word begins in each window, in subword order.

    `word_indices` has one row per window, with each subword's word index or a negative number.
    """
    # "Content" subwords are those that belong to a word.
    content_indices = (word_indices.values >= 0).nonzero()[0]
    content_count = len(content_indices)
    content_word_indices = word_indices.values[content_indices]
    content_row_offsets = content_indices.searchsorted(word_indices.row_offsets)

    # A start is where the word index changes, or where a window begins.
    start_mask = np.diff(content_word_indices, prepend=NO_WORD_INDEX) != 0
    start_mask[content_row_offsets[content_row_offsets < content_count]] = True
    start_indices = start_mask.nonzero()[0]

    start_counts = np.diff(start_indices.searchsorted(content_row_offsets))
    window_indices = np.arange(len(word_indices)).repeat(start_counts)
    return WordStarts(
        subword_indices=content_indices[start_indices],
        window_indices=window_indices,
        word_indices=content_word_indices[start_indices],
        subword_counts=np.diff(start_indices, append=content_count),
        left_context_lengths=start_indices - content_row_offsets[window_indices],
        right_context_lengths=content_row_offsets[window_indices + 1] - 1 - start_indices,
    )


def select_max_context_starts(starts: WordStarts) -> WordStarts:
    """Select the start with the most context for each word, in word order.

    The context of a start is the shorter of its left and right context. In a tie, the window that
    begins earlier in the text is selected. It has the longer left context or, if both windows
    begin in this word, more of the word's subwords.
    """
    if (starts.word_indices[1:] > starts.word_indices[:-1]).all():  # No windows overlap.
        return starts
    context_lengths = np.minimum(starts.left_context_lengths, starts.right_context_lengths)
    # The last key is the primary one, so the best start of each word is sorted first.
    sort_keys = (
        -starts.subword_counts,
        -starts.left_context_lengths,
        -context_lengths,
        starts.word_indices,
    )
    order = np.lexsort(sort_keys)
    best_start_mask = np.diff(starts.word_indices[order], prepend=NO_WORD_INDEX) != 0
    return starts.take(order[best_start_mask])
