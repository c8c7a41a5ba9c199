"""The multiset difference of two systems' mistakes.

A mistake is identified by its reference, and a spurious span by its prediction. Each system's
match has its own axis and its own codes, so both are first converted to common ones.
"""

from dataclasses import dataclass

import numpy as np

from ..engine.counting.pairing import UNPAIRED, SpanArray, pair_spans
from ..engine.inputs.ragged import compute_row_offsets
from ..engine.inputs.tag_batches import TagBatch
from ..engine.inputs.vocabulary import NULL_CODE, NameIndex
from .mistake_arrays import MistakeArrays
from .system_match import SystemMatch


@dataclass(frozen=True)
class _MistakeKeys:
    """The spans that identify one system's mistakes. All arrays have the shape (mistake_count,)."""

    row_indices: np.ndarray
    references: SpanArray
    predictions: SpanArray


def find_unshared_mistakes(
    first_match: SystemMatch,
    first: MistakeArrays,
    second_match: SystemMatch,
    second: MistakeArrays,
) -> tuple[MistakeArrays, MistakeArrays]:
    """Return the mistakes that only the first system makes, and those that only the second does."""
    labels = list(dict.fromkeys([*first.labels, *second.labels]))
    first = first.with_labels(labels)
    second = second.with_labels(labels)

    assert (first.mentions is None) == (second.mentions is None)
    if first.mentions is None:
        first_keys = _build_position_keys(first, first_match, second_match)
        second_keys = _build_position_keys(second, second_match, first_match)
    else:
        first_keys, second_keys = _build_mention_keys(first, second)
    row_offsets = _compute_common_row_offsets(first_match.row_count, first_keys, second_keys)
    first_keys = _move_to_axis(first_keys, row_offsets)
    second_keys = _move_to_axis(second_keys, row_offsets)

    first_mask, second_mask = _find_unshared_spans(first_keys.references, second_keys.references)
    if first.is_span_level:
        # A spurious span is compared with all incorrect predictions of the other system, in which
        # the same prediction may be paired with a reference that it overlaps.
        first_prediction_mask, second_prediction_mask = _find_unshared_spans(
            first_keys.predictions, second_keys.predictions
        )
        first_mask |= first_prediction_mask & (first_keys.references.types == NULL_CODE)
        second_mask |= second_prediction_mask & (second_keys.references.types == NULL_CODE)
    return first.take(first_mask.nonzero()[0]), second.take(second_mask.nonzero()[0])


def _build_position_keys(
    mistakes: MistakeArrays, match: SystemMatch, other_match: SystemMatch
) -> _MistakeKeys:
    """Return the positions, as characters if those of `other_match` count characters."""
    row_indices = mistakes.row_indices
    references = mistakes.pairs.references
    predictions = mistakes.pairs.predictions
    if isinstance(match.batch, TagBatch) and other_match.texts is not None:
        token_offsets = match.locate_tokens(other_match.texts)
        references = token_offsets.convert_to_characters(row_indices, references)
        predictions = token_offsets.convert_to_characters(row_indices, predictions)
    return _MistakeKeys(row_indices, references, predictions)


def _build_mention_keys(
    first: MistakeArrays, second: MistakeArrays
) -> tuple[_MistakeKeys, _MistakeKeys]:
    """Represent each distinct mention key as a span of length 1 at its own position."""
    mention_ids = NameIndex()

    def build_spans(mentions: np.ndarray, types: np.ndarray) -> SpanArray:
        starts = np.fromiter(map(mention_ids.get_or_add, mentions), np.int64, len(mentions))
        return SpanArray(starts, starts + 1, types)

    def build_keys(mistakes: MistakeArrays) -> _MistakeKeys:
        assert mistakes.mentions is not None
        references = build_spans(mistakes.mentions.reference_keys, mistakes.pairs.references.types)
        predictions = build_spans(
            mistakes.mentions.prediction_keys, mistakes.pairs.predictions.types
        )
        return _MistakeKeys(mistakes.row_indices, references, predictions)

    return build_keys(first), build_keys(second)


def _compute_common_row_offsets(row_count: int, *all_keys: _MistakeKeys) -> np.ndarray:
    """Return the start of each row on an axis that has room for all spans of `all_keys`."""
    row_lengths = np.zeros(row_count, np.int64)
    for keys in all_keys:
        max_ends = np.maximum(keys.references.ends, keys.predictions.ends)
        np.maximum.at(row_lengths, keys.row_indices, max_ends)
    return compute_row_offsets(row_lengths)


def _move_to_axis(keys: _MistakeKeys, row_offsets: np.ndarray) -> _MistakeKeys:
    row_starts = row_offsets[keys.row_indices]

    def move_spans(spans: SpanArray) -> SpanArray:
        return SpanArray(spans.starts + row_starts, spans.ends + row_starts, spans.types)

    return _MistakeKeys(keys.row_indices, move_spans(keys.references), move_spans(keys.predictions))


def _find_unshared_spans(first: SpanArray, second: SpanArray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each argument, a mask of the spans that have no equal span in the other.

    Equal spans are paired one to one and in order, so the last of several duplicates are unshared.
    A span of the type `NULL_CODE` is absent, and is never in a mask.
    """
    first_indices = _sort_present_spans(first)
    second_indices = _sort_present_spans(second)
    pairing = pair_spans(first.take(first_indices), second.take(second_indices), pair_errors=False)
    first_mask = np.zeros(len(first.starts), bool)
    first_mask[first_indices] = pairing.prediction_indices == UNPAIRED
    second_mask = np.zeros(len(second.starts), bool)
    second_mask[second_indices] = pairing.spurious_mask
    return first_mask, second_mask


def _sort_present_spans(spans: SpanArray) -> np.ndarray:
    """Return the indices of the spans that have a type, sorted by start."""
    indices = (spans.types != NULL_CODE).nonzero()[0]
    return indices[spans.starts[indices].argsort(kind="stable")]
