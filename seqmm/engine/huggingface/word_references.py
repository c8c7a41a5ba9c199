"""The references of a tokenized dataset, against which one predicted id for each word is scored."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..counting.accumulator import CountAccumulator
from ..exceptions import InputError
from ..inputs.ragged import RaggedArray, compute_row_offsets
from ..inputs.ragged_spans import parse_spans
from ..inputs.roles import REFERENCES
from ..messages import format_values
from ..options import Options
from .row_labels import hash_ragged_rows, is_masked_tag
from .text_spans import (
    TextSpans,
    WordOffsets,
    build_decoding_options,
    convert_tags_to_spans,
    locate_span_words,
)
from .tokenized_dataset import TokenizedDataset
from .windows import concatenate_index_ranges

if TYPE_CHECKING:
    import pyarrow

_SPAN_COLUMNS = ("example_text", "word_starts", "word_ends")


@dataclass(frozen=True)
class TagReferences:
    """The factorized tag of each word, with one row per example."""

    tags: RaggedArray
    options: Options

    def compute_scored_word_mask(self) -> np.ndarray:
        """Return whether each word requires a prediction, in the shape (word_count,)."""
        categories = self.tags.categories or ()
        masked_mask = np.array([is_masked_tag(tag, self.options) for tag in categories], bool)
        return ~masked_mask[self.tags.values]

    def compute_hashes(self) -> np.ndarray:
        """Return a hash for each example. Examples with equal hashes score any prediction alike."""
        names = map(self.options.resolve_label, self.tags.categories or ())
        positions = concatenate_index_ranges(0, np.diff(self.tags.row_offsets))
        tag_hashes = _hash_strings(names)[self.tags.values]
        return hash_ragged_rows(self.tags.row_offsets, [positions, tag_hashes])

    def count_predictions(
        self, accumulator: CountAccumulator, predicted_ids: RaggedArray, example_mask: np.ndarray
    ) -> None:
        """Count the examples in `example_mask`. `predicted_ids` has a row for every example."""
        accumulator.update(
            _filter_ragged_rows(self.tags, example_mask),
            _filter_ragged_rows(predicted_ids, example_mask),
        )


@dataclass(frozen=True)
class SpanReferences:
    """The spans of each example, with the character offsets that `metric.tokenize` stored.

    Attributes:
        spans: A list of structs for each example.
        texts: The text of each example.
        words: The location of each word.
        options: The result of `build_stored_span_options`.
    """

    spans: "pyarrow.Array"
    texts: "pyarrow.Array"
    words: WordOffsets
    options: Options

    @classmethod
    def from_dataset(cls, tokenized: TokenizedDataset, options: Options) -> "SpanReferences":
        """Read the columns that `metric.tokenize` creates for texts with spans."""
        dataset = tokenized.dataset
        missing_names = [name for name in _SPAN_COLUMNS if name not in dataset.columns]
        if missing_names:
            raise InputError(
                f"Scoring the spans of {dataset.description} requires the columns"
                f" {format_values(missing_names)}.",
                code="missing_span_columns",
                hint="Pass the tokenized dataset with all of its columns.",
            )
        # An example that has lost its first window has none of these values, and is not scored.
        texts = tokenized.take_example_values("example_text")
        first_window_mask = texts.is_valid().to_numpy(zero_copy_only=False)
        word_mask = first_window_mask.repeat(np.diff(tokenized.word_row_offsets))
        starts = np.zeros(tokenized.word_count, np.int64)
        ends = np.zeros(tokenized.word_count, np.int64)
        starts[word_mask] = tokenized.take_example_values("word_starts").flatten().to_numpy()
        ends[word_mask] = tokenized.take_example_values("word_ends").flatten().to_numpy()

        spans = tokenized.take_example_values("example_spans").fill_null([])
        return cls(spans, texts, WordOffsets(starts, ends, tokenized.word_row_offsets), options)

    def compute_scored_word_mask(self) -> np.ndarray:
        """Return True for each word, because any word may be part of a predicted span."""
        return np.ones(len(self.words.starts), bool)

    def compute_hashes(self) -> np.ndarray:
        """Return a hash for each example. Examples with equal hashes score any prediction alike."""
        parsed = parse_spans(self.spans, REFERENCES)
        spans = TextSpans(parsed.labels, parsed.starts, parsed.ends)
        row_offsets = spans.types.row_offsets
        span_words = locate_span_words(spans, self.words)
        first_word_indices = self.words.row_offsets[:-1].repeat(np.diff(row_offsets))
        fields = [
            span_words.start_indices - first_word_indices,
            span_words.end_indices - first_word_indices,
            span_words.aligned_mask,
            _hash_strings(spans.types.categories or ())[spans.types.values],
        ]
        if not (self.options.partial or self.options.ignore_offsets):
            return hash_ragged_rows(row_offsets, fields)
        # Coverage scores and matching by text also depend on the characters.
        span_hashes = hash_ragged_rows(row_offsets, [*fields, spans.starts, spans.ends])
        return span_hashes + _hash_strings(self.texts.to_pylist())

    def count_predictions(
        self, accumulator: CountAccumulator, predicted_ids: RaggedArray, example_mask: np.ndarray
    ) -> None:
        """Count the examples in `example_mask`. `predicted_ids` has a row for every example."""
        word_mask = example_mask.repeat(np.diff(self.words.row_offsets))
        label_names = self.options.resolved_prediction_names or {}
        predicted_spans = convert_tags_to_spans(
            _filter_ragged_rows(predicted_ids, example_mask),
            self.words.starts[word_mask],
            self.words.ends[word_mask],
            build_decoding_options(label_names, self.options),
        )
        texts = self.texts.filter(example_mask)
        accumulator.update(self.spans.filter(example_mask), predicted_spans, texts)


WordReferences = TagReferences | SpanReferences


def build_stored_span_options(options: Options) -> Options:
    """Return the options for spans whose offsets `metric.tokenize` has already converted."""
    return replace(options, spans=True, inclusive_ends=False, utf16="neither", token_offsets=None)


def _filter_ragged_rows(rows: RaggedArray, row_mask: np.ndarray) -> RaggedArray:
    if row_mask.all():
        return rows
    row_lengths = np.diff(rows.row_offsets)
    values = rows.values[row_mask.repeat(row_lengths)]
    return RaggedArray(values, compute_row_offsets(row_lengths[row_mask]), rows.categories)


def _hash_strings(values: Iterable[object]) -> np.ndarray:
    """Return uint64 hashes that, unlike those of `hash`, are the same in every process."""
    encoded_values = (str(value).encode(errors="surrogatepass") for value in values)
    return np.fromiter(map(zlib.crc32, encoded_values), np.uint64)
