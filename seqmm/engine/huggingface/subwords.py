"""Tokenizes words and texts into subwords, for training and for model inference."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..exceptions import InputError
from ..gc_control import pause_gc
from ..inputs.containers import compute_row_lengths
from ..inputs.ragged import RaggedArray, compute_row_offsets
from ..messages import format_count, format_value
from .windows import (
    MAX_WINDOW_LENGTH,
    SubwordWindows,
    WindowTemplate,
    concatenate_index_ranges,
    split_into_windows,
)

_ENCODING_CHUNK_SIZE = 1000  # in texts; an `Encoding` takes hundreds of bytes per subword
# JSON can contain an unpaired surrogate, which tokenizers reject.
_SURROGATE_CHARACTER_PATTERN = re.compile("[\ud800-\udfff]")


class Subwords(NamedTuple):
    """The subwords of several examples, concatenated without special tokens."""

    input_ids: np.ndarray  # (subword_count,)
    word_indices: RaggedArray  # one row per example; indices into the words of all examples, or -1
    word_row_offsets: np.ndarray  # (example_count + 1,) the index of each example's first word


class SubwordTokenizer:
    """A copy of a fast tokenizer that builds windows instead of truncating and padding.

    Args:
        tokenizer: A fast tokenizer from transformers. It is not modified.
        add_prefix_space: Whether to prepend a space to each word. None prepends one only if the
            tokenizer requires it.
        max_length: The maximum number of subwords in a window, including special tokens.
        stride: The number of subwords that consecutive windows share.

    Attributes:
        pretrained: The tokenizer that was passed.
        is_space_sensitive: Whether a word has different subwords after a space, as it does with a
            byte-level tokenizer.
        requested_prefix_space: The value of `add_prefix_space` that was passed.
        word_prefix: The string that is prepended to each word: a space, or the empty string.
    """

    def __init__(
        self,
        tokenizer: Any,
        add_prefix_space: bool | None,
        max_length: int | None,
        stride: int | None = None,
    ) -> None:
        _check_tokenizer_arguments(tokenizer, add_prefix_space)
        self.pretrained = tokenizer
        self._backend = _copy_backend_tokenizer(tokenizer, add_prefix_space)

        ids_from_words = self._backend.encode(["a", "a"], is_pretokenized=True).ids
        ids_from_text = self._backend.encode("a a").ids
        self.is_space_sensitive = ids_from_words != ids_from_text
        self.requested_prefix_space = add_prefix_space
        if add_prefix_space is None:
            add_prefix_space = _requires_prefix_space(tokenizer)
        self.word_prefix = " " if self.is_space_sensitive and add_prefix_space else ""

        self._template = self._build_window_template()
        if max_length is None:
            max_length = min(tokenizer.model_max_length, MAX_WINDOW_LENGTH)
        special_token_count = int(np.count_nonzero(~self._template.word_mask))
        self._capacity = max_length - special_token_count
        _check_window_size(max_length, self._capacity, stride)
        self._stride = self._capacity // 4 if stride is None else stride

    def encode_texts(
        self, texts: list[str], prefix: str, is_pretokenized: bool = False
    ) -> Iterator[Any]:
        """Yield the `Encoding` of `prefix` followed by each text, without special tokens.

        With `is_pretokenized`, each text is encoded as a sequence of one word.
        """
        for chunk_start in range(0, len(texts), _ENCODING_CHUNK_SIZE):
            chunk = texts[chunk_start : chunk_start + _ENCODING_CHUNK_SIZE]
            inputs: list[Any] = [
                prefix + _SURROGATE_CHARACTER_PATTERN.sub("\ufffd", text) for text in chunk
            ]
            if is_pretokenized:
                inputs = [[word] for word in inputs]
            yield from self._backend.encode_batch(inputs, is_pretokenized, add_special_tokens=False)

    @pause_gc()
    def tokenize_distinct_words(self, distinct_words: Iterable[object]) -> RaggedArray:
        """Return a row of subword ids for each word: the unknown token if it has no subwords."""
        unknown_id = self._get_unknown_id()
        words = [str(word) for word in distinct_words]
        encodings = self.encode_texts(words, self.word_prefix, is_pretokenized=True)
        id_rows = [encoding.ids or [unknown_id] for encoding in encodings]
        input_ids = np.fromiter(chain.from_iterable(id_rows), np.int64)
        return RaggedArray(input_ids, compute_row_offsets(compute_row_lengths(id_rows)))

    def tokenize_words(self, words: RaggedArray) -> Subwords:
        """Tokenize factorized `words`, which have one row per example."""
        return look_up_subwords(words, self.tokenize_distinct_words(words.categories or ()))

    def build_windows(self, subwords: Subwords) -> SubwordWindows:
        """Split each example into overlapping windows, and add the special tokens."""
        return split_into_windows(
            subwords.input_ids, subwords.word_indices, self._template, self._capacity, self._stride
        )

    def _get_unknown_id(self) -> int:
        if self.pretrained.unk_token_id is not None:
            return self.pretrained.unk_token_id
        return self._backend.encode("?", add_special_tokens=False).ids[-1]

    def _build_window_template(self) -> WindowTemplate:
        encoding = self._backend.encode(["a"], is_pretokenized=True)
        token_type_ids = None
        # All zeros is every model's default, but XLNet has nonzero type ids for a single text.
        if "token_type_ids" in self.pretrained.model_input_names and any(encoding.type_ids):
            token_type_ids = np.array(encoding.type_ids)
        word_mask = np.array([word_id is not None for word_id in encoding.word_ids], bool)
        return WindowTemplate(np.array(encoding.ids), token_type_ids, word_mask)


def look_up_subwords(words: RaggedArray, ids_by_distinct_word: RaggedArray) -> Subwords:
    """Replace each of the factorized `words` with the subwords of its category."""
    # Both have the shape (word_count,), and locate each word's subwords in `ids_by_distinct_word`.
    start_indices = ids_by_distinct_word.row_offsets[words.values]
    subword_counts = np.diff(ids_by_distinct_word.row_offsets)[words.values]

    subword_indices = concatenate_index_ranges(start_indices, subword_counts)
    word_indices = np.arange(len(subword_counts)).repeat(subword_counts)
    subword_row_offsets = compute_row_offsets(subword_counts)[words.row_offsets]
    return Subwords(
        input_ids=ids_by_distinct_word.values[subword_indices],
        word_indices=RaggedArray(word_indices, subword_row_offsets),
        word_row_offsets=words.row_offsets,
    )


def _check_window_size(max_length: int, capacity: int, stride: int | None) -> None:
    if capacity < 1:
        raise InputError(
            f"A window of {format_count(max_length, 'subword')} has no room for text, because the"
            f" tokenizer adds {format_count(max_length - capacity, 'special token')}.",
            code="invalid_window_size",
            hint=["Increase `max_length`.", "Check the tokenizer's model_max_length."],
        )
    if stride is not None and stride not in range(capacity):
        raise InputError(
            f"`stride` must be at least 0 and less than {capacity}, got {format_value(stride)}."
            f" With `max_length={max_length}`, a window has {capacity} subwords in addition to its"
            " special tokens.",
            code="invalid_window_size",
            hint=["Increase `max_length`.", "Set `stride` to a value in that range."],
        )


def _check_tokenizer_arguments(tokenizer: object, add_prefix_space: object) -> None:
    if not getattr(tokenizer, "is_fast", False):
        raise InputError(
            "`tokenizer` must be a fast tokenizer to align subwords with words, got"
            f" {type(tokenizer).__name__}.",
            code="slow_tokenizer",
            hint="Use a tokenizer that has a tokenizer.json file.",
        )
    if add_prefix_space not in (None, True, False):
        raise InputError(
            f"`add_prefix_space` must be True or False, got {format_value(add_prefix_space)}.",
            code="invalid_prefix_space",
        )


def _copy_backend_tokenizer(tokenizer: Any, add_prefix_space: bool | None) -> Any:
    """Copy the underlying `tokenizers.Tokenizer`, with truncation and padding disabled."""
    serialized = tokenizer.backend_tokenizer.to_str()
    if add_prefix_space is False:
        serialized = serialized.replace('"add_prefix_space":true', '"add_prefix_space":false')
    backend = tokenizer.backend_tokenizer.from_str(serialized)
    backend.no_truncation()
    backend.no_padding()
    return backend


def _requires_prefix_space(tokenizer: Any) -> bool:
    """Return whether `tokenizer` rejects pretokenized input, like RoBERTa's in transformers 4."""
    try:
        tokenizer(["a"], is_split_into_words=True)
    except Exception as error:  # The exception type depends on the tokenizer.
        return "add_prefix_space" in str(error)
    return False
