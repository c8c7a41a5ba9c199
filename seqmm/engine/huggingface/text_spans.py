"""Relates spans with character offsets to the words of a text, and decodes tags into spans."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..counting.decoding import decode_spans, find_non_outside_tokens
from ..counting.pairing import SpanArray
from ..inputs.logits import NO_PREDICTION_ID
from ..inputs.ragged import RaggedArray, find_row_indices
from ..inputs.roles import PREDICTIONS
from ..inputs.tag_batches import TagEncoder
from ..inputs.vocabulary import LabelVocabulary
from ..options import Options
from ..tags import parse_typed_tag
from .windows import slice_ragged_rows

SpanRecord = dict[str, int | float | str]

_TEXT_INDEX_SHIFT = 32  # puts the characters of all texts on one axis


@dataclass(frozen=True)
class TextSpans:
    """Validated spans, sorted by text and start. Offsets count characters, with exclusive ends.

    Attributes:
        types: One row per text, with each span's type as it is spelled before `label_map`.
        starts: (span_count,) The start offset of each span in its text.
        ends: (span_count,) The end offset of each span in its text.
    """

    types: RaggedArray
    starts: np.ndarray
    ends: np.ndarray

    def slice_texts(self, start: int, stop: int) -> "TextSpans":
        """Return the spans of the texts from index `start` up to `stop`."""
        span_range = slice(self.types.row_offsets[start], self.types.row_offsets[stop])
        types = slice_ragged_rows(self.types, start, stop)
        return TextSpans(types, self.starts[span_range], self.ends[span_range])


class WordOffsets(NamedTuple):
    """The location of the words of several texts."""

    starts: np.ndarray  # (word_count,) character offsets in the word's text
    ends: np.ndarray  # (word_count,) exclusive
    row_offsets: np.ndarray  # (text_count + 1,) the index of each text's first word


class SpanWords(NamedTuple):
    """The words that each span overlaps. Each array has the shape (span_count,)."""

    start_indices: np.ndarray  # indices into the words of all texts
    end_indices: np.ndarray  # exclusive; equal to the start if the span overlaps no word
    aligned_mask: np.ndarray  # True if the span begins and ends where its words do


def locate_span_words(spans: TextSpans, words: WordOffsets) -> SpanWords:
    """Find the words that each span overlaps."""
    text_starts = np.arange(len(spans.types), dtype=np.int64) << _TEXT_INDEX_SHIFT
    span_shifts = text_starts.repeat(np.diff(spans.types.row_offsets))
    word_shifts = text_starts.repeat(np.diff(words.row_offsets))
    span_starts = spans.starts + span_shifts
    span_ends = spans.ends + span_shifts
    word_starts = words.starts + word_shifts
    word_ends = words.ends + word_shifts

    start_indices = word_ends.searchsorted(span_starts, side="right")
    end_indices = np.maximum(word_starts.searchsorted(span_ends), start_indices)
    aligned_mask = np.isin(span_starts, word_starts) & np.isin(span_ends, word_ends)
    return SpanWords(start_indices, end_indices, aligned_mask)


def build_decoding_options(label_names: dict[int, str], options: Options) -> Options:
    """Return the options for decoding a model's tags into spans.

    They exclude `label_map`, which is applied to the spans later. If no label has a prefix, the
    scheme is IO, so that consecutive words of one type form a span.
    """
    has_prefixes = any(
        name == "B" or parse_typed_tag(name, options.suffix) for name in label_names.values()
    )
    scheme = options.scheme
    if scheme is None and not has_prefixes:
        scheme = "IO"
    return replace(
        options, prediction_label_names=label_names, spans=True, scheme=scheme, label_map=None
    )


def decode_word_spans(tags: RaggedArray, options: Options) -> tuple[SpanArray, list[str]]:
    """Return the spans of `tags` as indices into all words, and the name of each type code."""
    vocabulary = LabelVocabulary(options)
    batch = TagEncoder(vocabulary).encode_single_role(tags, PREDICTIONS)
    decoded = decode_spans(find_non_outside_tokens(batch), tags.row_offsets, vocabulary)
    return decoded.predictions.spans, list(vocabulary.types)


def convert_tags_to_spans(
    tags: RaggedArray,
    word_starts: np.ndarray,
    word_ends: np.ndarray,
    options: Options,
    probabilities: np.ndarray | None = None,
) -> list[list[SpanRecord] | None]:
    """Decode the words' label ids into spans. A text with NaN logits gets None as its row.

    Args:
        tags: One row per text, with the predicted label id of each word.
        word_starts: (word_count,) The character offset of each word in its text.
        word_ends: (word_count,) The exclusive end offset of each word.
        options: The result of `build_decoding_options`.
        probabilities: (word_count,) The probability of each word's label. If it is passed, each
            span has the mean over its words as its score.
    """
    (start_indices, end_indices, type_codes), type_names = decode_word_spans(tags, options)
    row_indices = find_row_indices(tags.row_offsets, start_indices)

    rows: list[list[SpanRecord]] = [[] for _ in range(len(tags))]
    for row_index, start_index, end_index, type_code in zip(
        row_indices, start_indices, end_indices, type_codes, strict=True
    ):
        start = int(word_starts[start_index])
        end = int(word_ends[end_index - 1])
        if options.inclusive_ends:
            end -= 1
        span: SpanRecord = {"start": start, "end": end, "label": type_names[type_code]}
        if probabilities is not None:
            span["score"] = float(probabilities[start_index:end_index].mean())
        rows[row_index].append(span)

    unpredicted_indices = np.flatnonzero(tags.values == NO_PREDICTION_ID)
    unpredicted_rows = set(find_row_indices(tags.row_offsets, unpredicted_indices).tolist())
    return [None if index in unpredicted_rows else spans for index, spans in enumerate(rows)]
