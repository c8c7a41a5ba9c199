"""Assign each row, token or span to a slice."""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..engine.counting.pairing import SpanArray
from ..engine.exceptions import InputError
from ..engine.inputs.auxiliary_inputs import contains_texts, parse_row_values, parse_tokens
from ..engine.inputs.containers import SequencesLike, compute_row_lengths, convert_to_ragged, is_row
from ..engine.inputs.factorization import concatenate_ragged, factorize_values
from ..engine.inputs.ragged import RaggedArray, find_row_indices
from ..engine.inputs.tag_batches import TagBatch
from ..engine.inputs.text_index import TextIndex
from ..engine.messages import format_value
from .system_match import SystemMatch

BUILTIN_SLICE_NAMES = ("span_length", "sentence_length", "seen")
MAX_SLICES = 1000
_SEEN_SLICE_NAMES = ["seen", "unseen"]
# The minimum length of each slice.
_SPAN_LENGTH_BINS = {"1": 0, "2": 2, "3": 3, "4+": 4}
_SENTENCE_LENGTH_BINS = {"1-10": 0, "11-20": 11, "21-40": 21, "41+": 41}

# Returns a key for each span that is equal for spans with the same words.
_SpanKeyFunction = Callable[[SpanArray], Sequence[Hashable]]


@dataclass(frozen=True)
class SliceAssignment:
    """The slice of each row, or else of each token and span, as an index into `names`.

    Attributes:
        names: The names of the slices.
        row_slices: Shape (row_count,), if whole rows are assigned.
        token_slices: One element for each scored token, if tokens are assigned.
        assign_spans: Returns the slice of each span, if spans are assigned.
    """

    names: list[str]
    row_slices: np.ndarray | None = None
    token_slices: np.ndarray | None = None
    assign_spans: Callable[[SpanArray], np.ndarray] | None = None


def assign_by_span_length(match: SystemMatch) -> SliceAssignment:
    """Assign each span by its number of tokens."""

    def assign_spans(spans: SpanArray) -> np.ndarray:
        return _find_length_bins(_compute_span_lengths(match, spans), _SPAN_LENGTH_BINS)

    return SliceAssignment(list(_SPAN_LENGTH_BINS), assign_spans=assign_spans)


def assign_by_sentence_length(match: SystemMatch) -> SliceAssignment:
    """Assign each row by its number of tokens, or of words if it only has a text."""
    row_lengths = match.batch_match.token_counts
    if row_lengths is None:
        rows = match.require_tokens_or_texts() if match.tags is None else match.load_tokens()
        if contains_texts(rows):
            rows = [text.split() for text in rows]
        row_lengths = compute_row_lengths(rows)
    row_slices = _find_length_bins(row_lengths, _SENTENCE_LENGTH_BINS)
    return SliceAssignment(list(_SENTENCE_LENGTH_BINS), row_slices=row_slices)


def assign_by_column(match: SystemMatch, name: str, column: SequencesLike) -> SliceAssignment:
    """Assign by a column's values. With a value for each token, a span takes its first token's."""
    values = parse_row_values(column, name, match.row_count)
    has_token_values = isinstance(match.batch, TagBatch) and all(map(is_row, values))
    if not has_token_values:
        slice_names, row_slices = _factorize_slice_values(values, name)
        return SliceAssignment(slice_names, row_slices=row_slices)

    token_values = match.take_scored_items(values, f"columns[{name!r}]")
    slice_names, category_slices = _factorize_slice_values(token_values.categories or (), name)
    token_slices = category_slices.take(token_values.values)
    return SliceAssignment(
        slice_names,
        token_slices=token_slices,
        assign_spans=lambda spans: token_slices.take(spans.starts),
    )


def assign_by_seen(match: SystemMatch, train: SystemMatch) -> SliceAssignment:
    """Assign each token and span by whether its words occur in the training references.

    `train` is the match of the training references against themselves.
    """
    build_keys: _SpanKeyFunction = partial(_build_text_keys, match)
    build_train_keys: _SpanKeyFunction = partial(_build_text_keys, train)
    token_slices = None
    if isinstance(match.batch, TagBatch):
        train_tokens = _collect_tokens(train)
        tokens = _collect_tokens(match)
        all_codes = concatenate_ragged([train_tokens, tokens]).values
        train_codes, codes = np.split(all_codes, [len(train_tokens.values)])
        unseen_mask = np.isin(codes, train_codes, invert=True, kind="table")
        token_slices = unseen_mask.astype(np.uint8)
        if isinstance(train.batch, TagBatch):
            # Comparing token codes is much faster than joining each span's words.
            build_keys = partial(_build_code_keys, codes)
            build_train_keys = partial(_build_code_keys, train_codes)

    train_pairs = train.batch_match.spans
    if train_pairs is None or match.batch_match.spans is None:
        return SliceAssignment(_SEEN_SLICE_NAMES, token_slices=token_slices)
    train_keys = set(build_train_keys(train_pairs.references))

    def assign_spans(spans: SpanArray) -> np.ndarray:
        return np.array([key not in train_keys for key in build_keys(spans)], np.uint8)

    return SliceAssignment(_SEEN_SLICE_NAMES, token_slices=token_slices, assign_spans=assign_spans)


def _compute_span_lengths(match: SystemMatch, spans: SpanArray) -> np.ndarray:
    """Count the tokens that each span overlaps, or its words if tokens cannot be located."""
    if isinstance(match.batch, TagBatch):
        return spans.ends - spans.starts
    if match.tags is None or match.mentions is not None:
        return compute_row_lengths(match.extract_span_words(spans))

    text_index = TextIndex(match.tokens_or_texts)
    tokens = parse_tokens(match.load_tokens(), match.row_count)
    token_starts, token_ends = text_index.locate_tokens(tokens, "tokens")
    # Convert from the batch's flat axis to that of `text_index`.
    row_shifts = text_index.row_offsets - match.batch.row_offsets
    span_shifts = row_shifts[find_row_indices(match.batch.row_offsets, spans.starts)]
    start_indices = token_ends.searchsorted(spans.starts + span_shifts, "right")
    end_indices = token_starts.searchsorted(spans.ends + span_shifts)
    return end_indices - start_indices


def _find_length_bins(lengths: np.ndarray, min_lengths: dict[str, int]) -> np.ndarray:
    return np.searchsorted(list(min_lengths.values()), lengths, "right") - 1


def _factorize_slice_values(
    values: Sequence[object], column_name: str
) -> tuple[list[str], np.ndarray]:
    """Return the sorted slice names, and the slice index of each of `values`."""
    codes, distinct_values = factorize_values(values, column_name)
    if len(distinct_values) > MAX_SLICES:
        raise InputError(
            f"The column {format_value(column_name)} has {len(distinct_values):,} distinct values,"
            f" but at most {MAX_SLICES:,} slices are supported.",
            code="too_many_slices",
            hint="Slice by a column with fewer distinct values.",
        )
    names_by_code = ["(none)" if value is None else str(value) for value in distinct_values]
    slice_names = sorted(set(names_by_code), key=_get_slice_sort_key)
    slices_by_code = np.array([slice_names.index(name) for name in names_by_code], np.int64)
    return slice_names, slices_by_code.take(codes)


def _get_slice_sort_key(name: str) -> tuple[float, str]:
    """Sort integers numerically, followed by all other names alphabetically."""
    digit_count = len(name) if name.isdecimal() else math.inf
    return digit_count, name


def _collect_tokens(match: SystemMatch) -> RaggedArray:
    """Return the scored tokens. A text contributes its words with and without punctuation."""
    rows = match.require_tokens_or_texts()
    if isinstance(match.batch, TagBatch):
        return match.take_scored_items(rows, "tokens")
    if contains_texts(rows):
        rows = [text.split() + re.findall(r"\w+|\S", text) for text in rows]
    return convert_to_ragged(rows, "tokens")


def _build_code_keys(token_codes: np.ndarray, spans: SpanArray) -> list[bytes]:
    """Return the bytes of each span's token codes."""
    buffer = token_codes.tobytes()
    byte_starts = (spans.starts * token_codes.itemsize).tolist()
    byte_ends = (spans.ends * token_codes.itemsize).tolist()
    return [buffer[start:end] for start, end in zip(byte_starts, byte_ends, strict=True)]


def _build_text_keys(match: SystemMatch, spans: SpanArray) -> list[str]:
    """Return each span's words without whitespace, in which tokens and a text can differ."""
    return list(map("".join, match.extract_span_words(spans)))
