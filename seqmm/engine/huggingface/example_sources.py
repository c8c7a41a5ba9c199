"""The two kinds of input of `metric.tokenize`: words with tags, and texts with spans.

Each source validates an entire dataset, and then tokenizes it one chunk of examples at a time.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..exceptions import InputError, Notice
from ..inputs.auxiliary_inputs import check_token_counts
from ..inputs.containers import combine_arrow_chunks, convert_to_ragged
from ..inputs.factorization import factorize_ragged
from ..inputs.ragged import RaggedArray, compute_row_offsets
from ..inputs.training_selection import TrainingSelection
from ..messages import format_value
from ..options import Options
from .dataset_columns import DatasetColumns
from .span_tagging import SpanTagger, parse_text_spans
from .subwords import SubwordTokenizer, look_up_subwords
from .text_spans import TextSpans, WordOffsets
from .text_words import tokenize_texts
from .windows import SubwordWindows, slice_ragged_rows
from .word_boxes import build_missing_boxes_error, parse_word_boxes, requires_word_boxes
from .word_labels import encode_word_labels, list_tag_names

_CHARACTERS_PER_WORD = 5  # only to give chunks of texts and of words a similar size


@dataclass(frozen=True)
class TokenizedChunk:
    """The windows of consecutive examples. Word and example indices start at 0 in each chunk.

    Attributes:
        windows: The windows, with their special tokens.
        word_row_offsets: (example_count + 1,) The index of each example's first word.
        word_labels: (word_count,) The label id of each word, or None without references.
        window_columns: Further columns, with one element per window.
        example_columns: Further columns, with one element per example.
    """

    windows: SubwordWindows
    word_row_offsets: np.ndarray
    word_labels: np.ndarray | None
    window_columns: dict[str, pa.Array] = field(default_factory=dict)
    example_columns: dict[str, pa.Array] = field(default_factory=dict)


class WordSource:
    """A dataset with a list of words for each example, and optionally their tags and boxes.

    Attributes:
        size_offsets: (example_count + 1,) The number of words before each example.
        label_names: The names of the label ids, or an empty dict if they are unknown.
        reference_names: The tags or the span types in the dataset, before `label_map`.
    """

    def __init__(
        self,
        split: DatasetColumns,
        selection: TrainingSelection,
        tokenizer: SubwordTokenizer,
        options: Options,
    ) -> None:
        self._tokenizer = tokenizer
        self._words = _parse_word_column(split, selection.token_column)
        self.size_offsets = self._words.row_offsets
        _check_prefix_space(tokenizer)

        self._boxes = parse_word_boxes(split, self.size_offsets, tokenizer.pretrained)
        if self._boxes is None and requires_word_boxes(tokenizer.pretrained):
            raise build_missing_boxes_error(split, tokenizer.pretrained)
        self._word_labels = None
        self.reference_names: list[str] = []
        tag_column = selection.reference_column
        class_names = split.get_class_names(tag_column or "")
        self.label_names = options.label_names or dict(enumerate(class_names))
        if tag_column is not None and split.is_list_column(tag_column):
            tags = factorize_ragged(convert_to_ragged(split.get_array(tag_column), tag_column))
            location = f"In {split.description}, {tag_column}"
            check_token_counts(np.diff(self.size_offsets), np.diff(tags.row_offsets), location)
            self._word_labels = encode_word_labels(split, tag_column, tags, options)
            self.reference_names = list(map(str, list_tag_names(tags, class_names, options)))
        self._ids_by_distinct_word = tokenizer.tokenize_distinct_words(self._words.categories or ())

    def tokenize_chunk(self, start: int, stop: int) -> TokenizedChunk:
        """Tokenize the examples from index `start` up to `stop`."""
        words = slice_ragged_rows(self._words, start, stop)
        windows = self._tokenizer.build_windows(look_up_subwords(words, self._ids_by_distinct_word))
        first_word_index = self.size_offsets[start]
        word_labels = None
        if self._word_labels is not None:
            word_labels = self._word_labels[first_word_index : self.size_offsets[stop]]
        window_columns = {}
        if self._boxes is not None:
            window_columns["bbox"] = self._boxes.build_model_input(windows, first_word_index)
        return TokenizedChunk(windows, words.row_offsets, word_labels, window_columns)

    def build_warnings(self) -> list[Notice]:
        """Return no warnings, because every tag can be represented."""
        return []


class TextSource:
    """A dataset with a text for each example, and optionally its spans.

    Attributes:
        size_offsets: (example_count + 1,) The estimated number of words before each example.
        label_names: The names of the label ids, or an empty dict if they are unknown.
        reference_names: The tags or the span types in the dataset, before `label_map`.
    """

    def __init__(
        self,
        split: DatasetColumns,
        selection: TrainingSelection,
        tokenizer: SubwordTokenizer,
        options: Options,
    ) -> None:
        if requires_word_boxes(tokenizer.pretrained):
            raise build_missing_boxes_error(split, tokenizer.pretrained)
        self._tokenizer = tokenizer
        self._texts = _parse_text_column(split, selection.text_column)
        text_lengths = pc.utf8_length(self._texts).to_numpy()
        self.size_offsets = compute_row_offsets(text_lengths) // _CHARACTERS_PER_WORD

        self.label_names = options.resolved_prediction_names or {}
        self.reference_names: list[str] = []
        self._spans: TextSpans | None = None
        self._tagger: SpanTagger | None = None
        span_column = selection.reference_column
        if span_column is not None and split.has_values(span_column):
            tokens = split.columns.get(selection.token_column or "")
            self._spans = parse_text_spans(split, span_column, self._texts, tokens, options)
            self._tagger = SpanTagger(split, self._spans, options)
            self.reference_names = list(self._spans.types.categories or ())

    def tokenize_chunk(self, start: int, stop: int) -> TokenizedChunk:
        """Tokenize the examples from index `start` up to `stop`."""
        texts = combine_arrow_chunks(self._texts[start:stop]).cast(pa.string())
        tokenized = tokenize_texts(texts.to_pylist(), self._tokenizer)
        row_offsets = tokenized.subwords.word_row_offsets
        words = WordOffsets(tokenized.word_starts, tokenized.word_ends, row_offsets)
        example_columns = {
            "example_text": texts,
            "word_starts": build_integer_lists(words.starts, row_offsets),
            "word_ends": build_integer_lists(words.ends, row_offsets),
        }
        word_labels = None
        if self._spans is not None and self._tagger is not None:
            spans = self._spans.slice_texts(start, stop)
            word_labels = self._tagger.tag_words(spans, words, start)
            example_columns["example_spans"] = _build_span_lists(spans)
        windows = self._tokenizer.build_windows(tokenized.subwords)
        return TokenizedChunk(windows, row_offsets, word_labels, example_columns=example_columns)

    def build_warnings(self) -> list[Notice]:
        """Return the warnings about the chunks that were tokenized."""
        if self._tagger is None:
            return []
        return self._tagger.build_warnings()


def build_integer_lists(values: np.ndarray, row_offsets: np.ndarray) -> pa.Array:
    """Build an Arrow array of int32 lists. It shares the memory of `values` if they are int32."""
    return pa.ListArray.from_arrays(row_offsets, values.astype(np.int32, copy=False))


def _build_span_lists(spans: TextSpans) -> pa.Array:
    """Return a list of structs with the fields "start", "end" and "label" for each text."""
    labels = pa.array(spans.types.categories, pa.string()).take(spans.types.values)
    fields = [spans.starts.astype(np.int32), spans.ends.astype(np.int32), labels]
    structs = pa.StructArray.from_arrays(fields, ["start", "end", "label"])
    return pa.ListArray.from_arrays(spans.types.row_offsets, structs)


def _parse_word_column(split: DatasetColumns, column_name: str | None) -> RaggedArray:
    """Return the factorized words, with one row per example."""
    if column_name is None or not split.has_values(column_name):
        raise InputError(
            f"Cannot identify a column of word lists in {split.description}. The columns are"
            f" {split.format_column_names()}.",
            code="word_column_not_found",
            hint=[
                "Set `token_column` to the column that has a list of words for each example.",
                "For texts with character offsets, set `text_column` and `reference_column`.",
            ],
        )
    words = factorize_ragged(convert_to_ragged(split.get_array(column_name), column_name))
    for word_code, word in enumerate(words.categories or ()):
        if not isinstance(word, str) and (words.values == word_code).any():
            row_index, _ = words.locate((words.values == word_code).argmax())
            raise split.build_row_error(
                row_index,
                f"each word in {column_name!r} must be a string, got {format_value(word)}.",
                code="non_string_word",
            )
    return words


def _parse_text_column(split: DatasetColumns, column_name: str | None) -> pa.ChunkedArray:
    if column_name is None or not split.has_values(column_name):
        raise InputError(
            f"Cannot identify the column of texts that the spans of {split.description} refer to."
            f" The columns are {split.format_column_names()}.",
            code="text_column_not_found",
            hint="Set `text_column` to the column that has a string for each example.",
        )
    texts = split.get_chunks(column_name)
    if texts.null_count:
        raise split.build_row_error(
            pc.index(texts.is_null(), True).as_py(),
            f"{column_name!r} has no text.",
            code="missing_example_text",
            hint="Remove the row, or set its text to an empty string.",
        )
    return texts


def _check_prefix_space(tokenizer: SubwordTokenizer) -> None:
    """Require a choice if split words would get other subwords than the words of a text."""
    is_decided = tokenizer.word_prefix or tokenizer.requested_prefix_space is not None
    if is_decided or not tokenizer.is_space_sensitive:
        return
    raise InputError(
        f"{type(tokenizer.pretrained).__name__} marks a word by the space before it, but adds no"
        " such space to a list of words. The words would have other subwords than in running text.",
        code="prefix_space_undecided",
        hint=[
            "To add the space (recommended), load the tokenizer with"
            " AutoTokenizer.from_pretrained(name, add_prefix_space=True) and save it with the"
            " model, so that training and inference agree.",
            "If the tokenizer ignores that setting, pass `add_prefix_space=True` here and again"
            " at inference.",
            "To continue training a model that was trained without the space, pass"
            " `add_prefix_space=False`.",
        ],
    )
