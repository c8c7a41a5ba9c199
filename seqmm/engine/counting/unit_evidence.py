"""The evidence that the spans of one role give about the unit of their offsets."""

from itertools import accumulate, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ..inputs.auxiliary_inputs import get_row_tokens
from ..inputs.containers import UnwrappedRows, compute_row_lengths
from ..inputs.span_fields import NO_OFFSET
from ..inputs.text_index import TextIndex
from .quoted_texts import compute_misquoted_mask
from .row_spans import RowSpanArray
from .span_plan import UnitEvidence


class Utf16Reading(NamedTuple):
    """The spans whose offsets denote other characters if they count UTF-16 code units.

    Attributes:
        indices: Shape (span count,). The indices of those spans among the spans of their role.
        converted: The spans, with their offsets converted from UTF-16 code units to characters.
        character_mask: Shape (span count,). Whether each span is plausible without the conversion.
        utf16_mask: Shape (span count,). Whether each span is plausible with the conversion.
    """

    indices: np.ndarray
    converted: RowSpanArray
    character_mask: np.ndarray
    utf16_mask: np.ndarray

    def collect_evidence(self) -> UnitEvidence:
        """Return what these spans show about their unit."""
        evidence = UnitEvidence.AFTER_ASTRAL
        if not self.character_mask.all():
            evidence |= UnitEvidence.INVALID_AS_CHARACTERS
        if not self.utf16_mask.all():
            evidence |= UnitEvidence.INVALID_AS_UTF16
        return evidence


def read_as_utf16(
    spans: RowSpanArray, text_index: TextIndex, normalize_mentions: bool
) -> Utf16Reading | None:
    """Convert `spans` from UTF-16 code units. Return None if that changes no span."""
    if not len(text_index.astral_indices):
        return None
    # The two units differ only for spans that end after an astral character.
    indices = (spans.starts != NO_OFFSET).nonzero()[0]
    indices = indices[text_index.known_mask[spans.row_indices[indices]]]
    ends = spans.ends[indices]
    indices = indices[text_index.convert_utf16_offsets(spans.row_indices[indices], ends) != ends]
    if not len(indices):
        return None

    original = spans.take(indices)
    converted = original._replace(
        starts=text_index.convert_utf16_offsets(original.row_indices, original.starts),
        ends=text_index.convert_utf16_offsets(original.row_indices, original.ends),
    )
    return Utf16Reading(
        indices,
        converted,
        character_mask=_compute_plausible_mask(original, text_index, normalize_mentions),
        utf16_mask=_compute_plausible_mask(converted, text_index, normalize_mentions),
    )


def _compute_plausible_mask(
    spans: RowSpanArray, text_index: TextIndex, normalize_mentions: bool
) -> np.ndarray:
    """Return whether each span is not empty, fits its text and its quote, and splits no word."""
    implausible_mask = text_index.is_inside_word(spans.row_indices, spans.starts)
    implausible_mask |= text_index.is_inside_word(spans.row_indices, spans.ends)
    implausible_mask |= spans.starts == spans.ends
    implausible_mask |= spans.ends > text_index.lengths[spans.row_indices]
    implausible_mask |= compute_misquoted_mask(spans, text_index.strings, normalize_mentions)
    return ~implausible_mask


def collect_token_evidence(
    spans: RowSpanArray, tokens: UnwrappedRows, text_index: TextIndex
) -> UnitEvidence:
    """Return whether the offsets of `spans` rule out tokens as their unit, or suggest them."""
    spans = spans.take((spans.starts != NO_OFFSET) & (spans.starts < spans.ends))
    token_counts = compute_row_lengths(tokens)[spans.row_indices]
    if (spans.ends > token_counts).any():
        return UnitEvidence.EXCEEDS_TOKEN_COUNT

    # Where each character is a token, the two units are equal.
    spans = spans.take(token_counts != text_index.lengths[spans.row_indices])
    located_bounds = zip(
        spans.row_indices.tolist(), spans.starts.tolist(), spans.ends.tolist(), strict=True
    )
    # This loop typically ends in the first row, because few token offsets are on boundaries.
    for row_index, row_items in groupby(located_bounds, itemgetter(0)):
        row_tokens = get_row_tokens(tokens, row_index)
        text = text_index.strings[row_index] or " ".join(row_tokens)
        if _has_span_inside_token(text, row_tokens, [(start, end) for _, start, end in row_items]):
            return UnitEvidence.SPLITS_TOKEN
    return UnitEvidence.NONE


def _has_span_inside_token(text: str, tokens: list[str], bounds: list[tuple[int, int]]) -> bool:
    """Return whether one of the character spans `bounds` is blank or not on token boundaries."""
    # A rank is an offset that counts only non-whitespace characters.
    token_lengths = [len("".join(token.split())) for token in tokens]
    boundary_ranks = set(accumulate(token_lengths, initial=0))
    rank_by_offset = list(accumulate([not character.isspace() for character in text], initial=0))
    for start, end in bounds:
        if end > len(text):
            return True
        start_rank = rank_by_offset[start]
        end_rank = rank_by_offset[end]
        if start_rank == end_rank or not {start_rank, end_rank} <= boundary_ranks:
            return True
    return False
