"""Splits raw texts into words at the boundaries of their subwords, for training and inference."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..inputs.ragged import RaggedArray, compute_row_offsets
from .subwords import Subwords, SubwordTokenizer
from .windows import NO_WORD_INDEX

# Scripts without spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
_UNSPACED_SCRIPT_PATTERN = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff]"
)
# Unicode's major categories for letters, marks, numbers and control or format characters.
_WORD_CHARACTER_CATEGORIES = "LMNC"


@dataclass(frozen=True)
class TokenizedTexts:
    """The subwords of a batch of texts, and the location of each word.

    Attributes:
        subwords: The subwords of all texts, each with the index of its word.
        word_starts: Shape (word_count,). The character offset of each word in its text.
        word_ends: Shape (word_count,). The exclusive end offset of each word.
    """

    subwords: Subwords
    word_starts: np.ndarray
    word_ends: np.ndarray


@dataclass(frozen=True)
class _WordSegmentation:
    """The words of one text. `word_ids` has each subword's word, or -1 for whitespace."""

    word_ids: np.ndarray
    word_starts: list[int]
    word_ends: list[int]


def tokenize_texts(texts: list[str], tokenizer: SubwordTokenizer) -> TokenizedTexts:
    """Tokenize `texts`, and group the subwords of each text into words."""
    prefix = tokenizer.word_prefix if tokenizer.requested_prefix_space else ""
    input_id_rows = []
    word_index_rows = []
    word_starts: list[int] = []
    word_ends: list[int] = []
    word_row_offsets = [0]
    for text, encoding in zip(texts, tokenizer.encode_texts(texts, prefix), strict=True):
        words = _segment_words(prefix + text, encoding)
        batch_word_indices = words.word_ids + len(word_starts)
        word_index_rows.append(
            np.where(words.word_ids == NO_WORD_INDEX, NO_WORD_INDEX, batch_word_indices)
        )
        input_id_rows.append(np.array(encoding.ids, np.int64))
        word_starts += words.word_starts
        word_ends += words.word_ends
        word_row_offsets.append(len(word_starts))

    subword_row_offsets = compute_row_offsets([len(row) for row in input_id_rows])
    word_indices = RaggedArray(_concatenate_subword_rows(word_index_rows), subword_row_offsets)
    return TokenizedTexts(
        subwords=Subwords(
            _concatenate_subword_rows(input_id_rows), word_indices, np.array(word_row_offsets)
        ),
        word_starts=np.array(word_starts, np.int64) - len(prefix),
        word_ends=np.array(word_ends, np.int64) - len(prefix),
    )


def _concatenate_subword_rows(rows: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(rows) if rows else np.zeros(0, np.int64)


def _segment_words(text: str, encoding: Any) -> _WordSegmentation:
    """Group the subwords of `text`, which are in a `tokenizers.Encoding`, into words.

    A word ends where the tokenizer's pre-token ends. It also ends at punctuation, which
    SentencePiece does not split off.
    """
    word_ids: list[int] = []
    word_starts: list[int] = []
    word_ends: list[int] = []
    pretoken_ids = encoding.word_ids
    previous_pretoken_id = None
    for index, (raw_start, raw_end) in enumerate(encoding.offsets):
        subword = text[raw_start:raw_end]
        start = raw_end - len(subword.lstrip())
        end = raw_start + len(subword.rstrip())
        if start >= end:
            word_ids.append(NO_WORD_INDEX)
            continue

        pretoken_id = pretoken_ids[index]
        previous_end = word_ends[-1] if word_ends else 0
        # The byte-level subwords of one character all have that character's offsets.
        is_inside_word = end <= previous_end
        if is_inside_word or (
            pretoken_id == previous_pretoken_id and _is_word_continuation(text, previous_end, start)
        ):
            word_ends[-1] = _skip_combining_marks(text, max(end, previous_end))
        else:
            follows_whitespace = bool(word_ids) and word_ids[-1] == NO_WORD_INDEX
            if follows_whitespace and pretoken_ids[index - 1] == pretoken_id:
                # A standalone word-start marker, such as SentencePiece's, is the first subword.
                word_ids[-1] = len(word_starts)
            word_starts.append(max(start, previous_end))
            word_ends.append(_skip_combining_marks(text, end))
        word_ids.append(len(word_starts) - 1)
        previous_pretoken_id = pretoken_id
    return _WordSegmentation(np.array(word_ids, np.int64), word_starts, word_ends)


def _skip_combining_marks(text: str, offset: int) -> int:
    """Advance `offset` past accents, which the offsets of an uncased tokenizer exclude."""
    while offset < len(text) and unicodedata.category(text[offset])[0] == "M":
        offset += 1
    return offset


def _is_word_continuation(text: str, word_end: int, subword_start: int) -> bool:
    """Return whether the subword at `subword_start` belongs to the word that ends at `word_end`."""
    if subword_start < word_end:
        return True
    boundary = text[word_end - 1 : subword_start + 1]
    if _UNSPACED_SCRIPT_PATTERN.search(boundary):
        return False
    return all(map(_is_word_character, boundary))


def _is_word_character(character: str) -> bool:
    major_category = unicodedata.category(character)[0]
    return major_category in _WORD_CHARACTER_CATEGORIES and not character.isspace()
