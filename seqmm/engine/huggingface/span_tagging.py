"""Converts reference spans with character offsets to one label id for each word."""

from dataclasses import replace

import numpy as np

from ..counting.span_alignment import align_spans
from ..exceptions import InputError, LocatedError, Notice
from ..inputs.containers import unwrap_container
from ..inputs.ragged import RaggedArray, find_row_indices
from ..inputs.ragged_spans import RaggedSpans, parse_spans
from ..inputs.roles import REFERENCES
from ..inputs.span_fields import NO_OFFSET
from ..inputs.vocabulary import LabelVocabulary
from ..messages import format_count, format_value
from ..options import Options
from ..tags import IOBES_PREFIXES, OUTSIDE, PREFIX_CODES
from .dataset_columns import DatasetColumns
from .text_spans import (
    SpanWords,
    TextSpans,
    WordOffsets,
    build_decoding_options,
    decode_word_spans,
    locate_span_words,
)
from .windows import concatenate_index_ranges
from .word_labels import MISSING_LABEL_ID_HINTS, find_equivalent_label

# For each position of a word in its span, the IOBES prefixes that can mark it, in order of
# preference. The positions are named by their own IOBES prefix.
_PREFIXES_BY_POSITION = {"B": "BI", "I": "I", "E": "EI", "S": "SBEI"}
_NO_LABEL_ID = -1


def parse_text_spans(
    split: DatasetColumns, column_name: str, texts: object, tokens: object, options: Options
) -> TextSpans:
    """Validate a column of spans and convert its offsets, exactly as scoring does."""
    # `label_names` names the model's tags, and `label_map` is applied when the spans are scored.
    parsing_options = replace(
        options,
        spans=True,
        label_names=None,
        label_map=None,
        mask_labels=None,
        ignore_offsets=False,
        distinct=False,
    )
    vocabulary = LabelVocabulary(parsing_options)
    try:
        spans = parse_spans(unwrap_container(split.columns[column_name], REFERENCES), REFERENCES)
        _check_spans_have_offsets(spans)
        name_by_id = dict(enumerate(split.get_class_names(column_name)))
        names = [str(name_by_id.get(label, label)) for label in spans.labels.categories or ()]
        spans = replace(spans, labels=replace(spans.labels, categories=names))
        batch = align_spans(spans, [[]] * len(spans), vocabulary, texts, tokens)
    except LocatedError as error:
        location = f"Row {error.row_index} of {split.description}, in {column_name!r}: "
        raise InputError(error.reason.with_prefix(location)) from None

    starts, ends, type_codes = batch.references
    text_starts = batch.row_offsets[find_row_indices(batch.row_offsets, starts)]
    types = RaggedArray(type_codes, starts.searchsorted(batch.row_offsets), list(vocabulary.types))
    return TextSpans(types, starts - text_starts, ends - text_starts)


def _check_spans_have_offsets(spans: RaggedSpans) -> None:
    mention_mask = spans.starts == NO_OFFSET
    if mention_mask.any():
        raise LocatedError(
            REFERENCES,
            *spans.labels.locate(int(mention_mask.argmax())),
            "a mention has no offsets, so its words cannot be tagged.",
            code="mention_without_offsets",
            hint='Add the character offsets of each mention as "start" and "end".',
        )


class SpanTagger:
    """Tags the words of one dataset in the scheme of the model's labels.

    A span that ends inside a word tags the entire word. Of several spans that share a word, the
    longest is tagged. The tagger counts the spans that its tags do not represent exactly.
    """

    def __init__(self, split: DatasetColumns, spans: TextSpans, options: Options) -> None:
        label_names = options.resolved_prediction_names
        if not label_names:
            raise InputError(
                "Tagging spans requires `label_names`, which define the scheme and the label ids.",
                code="spans_require_label_names",
                hint="Pass `label_names=model.config.id2label` to evaluate.load.",
            )
        self._split = split
        self._options = options
        self._decoding_options = build_decoding_options(label_names, options)
        self._type_names = [str(name) for name in spans.types.categories or ()]
        self._scored_type_mask = np.array(list(map(self._is_scored_type, self._type_names)))

        ids_by_type = _group_label_ids_by_type(label_names, self._decoding_options)
        outside_ids = ids_by_type.pop("", None)
        if outside_ids is None:
            raise InputError(
                "`label_names` has no label 'O' for the words outside spans.",
                code="missing_outside_label",
                hint="Pass the model's tags, such as 'O', 'B-PER' and 'I-PER', as `label_names`.",
            )
        self._outside_id = outside_ids[OUTSIDE]
        # (type_count, 5) The label id for each type code and each IOBES position in a span.
        self._label_ids = np.full((len(self._type_names), len(IOBES_PREFIXES)), _NO_LABEL_ID)
        for type_code, type_name in enumerate(self._type_names):
            model_type = find_equivalent_label(type_name, ids_by_type, options)
            if model_type is not None:
                self._label_ids[type_code] = _list_position_ids(ids_by_type[model_type])

        self._span_count = 0
        self._lost_span_count = 0
        self._first_lost_span = ""

    def tag_words(self, spans: TextSpans, words: WordOffsets, first_row_index: int) -> np.ndarray:
        """Return the label id of each word, for the texts that begin at `first_row_index`."""
        span_words = locate_span_words(spans, words)
        scored_mask = self._scored_type_mask[spans.types.values]
        tagged_indices = _select_disjoint_spans(spans, span_words, scored_mask)
        start_indices = span_words.start_indices[tagged_indices]
        lengths = span_words.end_indices[tagged_indices] - start_indices
        word_indices = concatenate_index_ranges(start_indices, lengths)
        span_indices = tagged_indices.repeat(lengths)

        type_codes = spans.types.values[span_indices]
        positions = self._compute_positions(word_indices, span_indices, type_codes, words)
        label_ids = self._label_ids[type_codes, positions]
        if (label_ids == _NO_LABEL_ID).any():
            span_index = span_indices[(label_ids == _NO_LABEL_ID).argmax()]
            raise self._build_missing_label_error(spans, span_index, first_row_index)

        word_labels = np.full(len(words.starts), self._outside_id, np.int32)
        word_labels[word_indices] = label_ids
        represented_mask = np.zeros_like(scored_mask)
        represented_mask[tagged_indices] = span_words.aligned_mask[tagged_indices]
        represented_mask &= self._find_decoded_spans(word_labels, words, span_words)
        self._record_lost_spans(spans, scored_mask & ~represented_mask, first_row_index)
        self._span_count += int(scored_mask.sum())
        return word_labels

    def build_warnings(self) -> list[Notice]:
        """Return a warning that counts the spans that the tags do not represent, if any."""
        if not self._lost_span_count:
            return []
        warning = Notice(
            f"Tags cannot represent {self._lost_span_count:,} of the"
            f" {format_count(self._span_count, 'span')} in {self._split.description}. Such a span"
            " begins or ends inside a word, overlaps another span, or adjoins a span of its type in"
            f" a scheme without boundaries. The first is {self._first_lost_span}. They are still"
            " scored, so a model that predicts its labels misses them.",
            code="unrepresentable_spans",
        )
        return [warning]

    def _is_scored_type(self, type_name: str) -> bool:
        new_name = self._options.rename_label(type_name)
        is_masked = not self._options.masked_labels.isdisjoint([type_name, new_name])
        return new_name != OUTSIDE and not is_masked

    def _compute_positions(
        self,
        word_indices: np.ndarray,
        span_indices: np.ndarray,
        type_codes: np.ndarray,
        words: WordOffsets,
    ) -> np.ndarray:
        """Return the IOBES prefix code of each tagged word. The arrays have one item for each."""
        # Item `i` is True if a span boundary must be marked between tagged words `i - 1` and `i`.
        boundary_mask = np.diff(span_indices, prepend=-1, append=-1) != 0
        if self._options.scheme in ("IOB1", "IOE1"):
            # These schemes mark only the boundary between adjacent spans of the same type.
            inside_ids = self._label_ids[type_codes, PREFIX_CODES["I"]]
            text_indices = find_row_indices(words.row_offsets, word_indices)
            adjacent_mask = (np.diff(word_indices) == 1) & (np.diff(text_indices) == 0)
            boundary_mask[1:-1] &= adjacent_mask & (np.diff(inside_ids) == 0)
            boundary_mask[[0, -1]] = False
        first_mask = boundary_mask[:-1]
        last_mask = boundary_mask[1:]
        return np.select(
            [first_mask & last_mask, first_mask, last_mask],
            [PREFIX_CODES["S"], PREFIX_CODES["B"], PREFIX_CODES["E"]],
            default=PREFIX_CODES["I"],
        )

    def _find_decoded_spans(
        self, word_labels: np.ndarray, words: WordOffsets, span_words: SpanWords
    ) -> np.ndarray:
        """Return whether decoding `word_labels` gives a span with the words of each span."""
        tags = RaggedArray(word_labels, words.row_offsets)
        decoded, _ = decode_word_spans(tags, self._decoding_options)
        end_by_start_index = np.full(len(word_labels) + 1, -1)
        end_by_start_index[decoded.starts] = decoded.ends
        return end_by_start_index[span_words.start_indices] == span_words.end_indices

    def _record_lost_spans(
        self, spans: TextSpans, lost_mask: np.ndarray, first_row_index: int
    ) -> None:
        if lost_mask.any() and not self._lost_span_count:
            span_index = int(lost_mask.argmax())
            row_index, _ = spans.types.locate(span_index)
            self._first_lost_span = (
                f"the span from {spans.starts[span_index]} to {spans.ends[span_index]} in row"
                f" {first_row_index + row_index}"
            )
        self._lost_span_count += int(lost_mask.sum())

    def _build_missing_label_error(
        self, spans: TextSpans, span_index: int, first_row_index: int
    ) -> InputError:
        row_index, _ = spans.types.locate(span_index)
        type_name = self._type_names[spans.types.values[span_index]]
        return self._split.build_row_error(
            first_row_index + row_index,
            f"`label_names` lacks the tags for a span of the type {format_value(type_name)}, such"
            f" as {format_value(f'B-{type_name}')} and {format_value(f'I-{type_name}')}.",
            code="tag_without_label_id",
            hint=MISSING_LABEL_ID_HINTS,
        )


def _group_label_ids_by_type(
    label_names: dict[int, str], decoding_options: Options
) -> dict[str, dict[str, int]]:
    """Map each type, which is empty for O, to its label id for each IOBES prefix."""
    vocabulary = LabelVocabulary(decoding_options)
    ids_by_type: dict[str, dict[str, int]] = {}
    for label_id, name in label_names.items():
        tag = vocabulary.parse_span_tag(name)
        if tag is not None:
            iobes_prefix = IOBES_PREFIXES[PREFIX_CODES[tag.prefix]]
            ids_by_type.setdefault(tag.type, {}).setdefault(iobes_prefix, label_id)
    return ids_by_type


def _list_position_ids(id_by_prefix: dict[str, int]) -> list[int]:
    """Return the label id of one type for each position in `IOBES_PREFIXES`."""
    position_ids = []
    for position in IOBES_PREFIXES:
        prefixes = _PREFIXES_BY_POSITION.get(position, "")
        label_ids = (id_by_prefix[prefix] for prefix in prefixes if prefix in id_by_prefix)
        position_ids.append(next(label_ids, _NO_LABEL_ID))
    return position_ids


def _select_disjoint_spans(
    spans: TextSpans, span_words: SpanWords, scored_mask: np.ndarray
) -> np.ndarray:
    """Return the sorted indices of the spans to tag. A longer span wins, and then an earlier."""
    start_indices, end_indices, _ = span_words
    span_indices = (scored_mask & (start_indices < end_indices)).nonzero()[0]
    if (start_indices[span_indices[1:]] >= end_indices[span_indices[:-1]]).all():
        return span_indices

    character_counts = spans.ends[span_indices] - spans.starts[span_indices]
    tagged_word_mask = np.zeros(end_indices.max(), bool)
    selected_mask = np.zeros_like(scored_mask)
    longest_first = span_indices[np.argsort(-character_counts, kind="stable")]
    for span_index in longest_first.tolist():
        word_range = slice(start_indices[span_index], end_indices[span_index])
        if not tagged_word_mask[word_range].any():
            tagged_word_mask[word_range] = True
            selected_mask[span_index] = True
    return selected_mask.nonzero()[0]
