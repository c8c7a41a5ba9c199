"""Pairs the tokens of two tokenizations of the same characters, as the CoNLL 2018 task defines it.

Offsets in this module count the non-whitespace characters of a whole file. The words of a CoNLL-U
multiword token are tokens here. A *contraction* is a multiword token whose words are spelled with
other characters than it is, such as "zum" for "zu" and "dem".
"""

from dataclasses import dataclass

import numpy as np

from ..engine.exceptions import InputError
from ..engine.inputs.containers import convert_to_ragged
from ..engine.inputs.factorization import factorize_ragged
from ..engine.inputs.ragged import RaggedArray, compute_row_offsets, locate_flat_index
from ..engine.messages import format_value
from .sequence_alignment import AnnotatedSequences, find_first_difference, remove_whitespace

UNPAIRED = -1
MAX_MULTIWORD_REGION_SIZE = 100  # Pairing the words of one region takes quadratic time.
_EXCERPT_LENGTH = 20


@dataclass(frozen=True)
class LocatedTokens:
    """The tokens of one input that are not blank. Token arrays have shape `(token_count,)`.

    Attributes:
        sequences: The input.
        characters: Its non-whitespace characters.
        forms: Each token, without leading and trailing whitespace.
        tag_indices: The index of each token in the flat tags of `sequences`.
        row_indices: The row of each token.
        starts: The start offset of each token, which for a word of a contraction is that of the
            whole contraction.
        ends: The end offset of each token, in the same way.
        contraction_mask: Whether each token is a word of a contraction.
        verbatim_mask: Whether each form equals `characters[start:end]`.
        multiword_starts: Shape `(multiword_count,)`: the start offset of each multiword token.
        multiword_ends: Shape `(multiword_count,)`: the end offset of each multiword token.
    """

    sequences: AnnotatedSequences
    characters: str
    forms: list[str]
    tag_indices: np.ndarray
    row_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    contraction_mask: np.ndarray
    verbatim_mask: np.ndarray
    multiword_starts: np.ndarray
    multiword_ends: np.ndarray

    def format_location(self, offset: int) -> str:
        """Format the file and the line of the token at a character `offset`."""
        token_index = self.ends.searchsorted(offset, "right")
        tag_index = int(self.tag_indices.take(token_index, mode="clip"))
        row_index, position = locate_flat_index(self.sequences.values.row_offsets, tag_index)
        return self.sequences.provenance.format_location(row_index, position)


def locate_tokens(sequences: AnnotatedSequences) -> LocatedTokens:
    """Compute the offsets of each token.

    Raises:
        InputError: If the input does not have one token for each tag, or a multiword token has an
            invalid range.
    """
    tokens = _require_tokens(sequences)
    distinct_forms = [str(token).strip() for token in tokens.categories or ()]
    forms = np.array(distinct_forms, object)[tokens.values]
    compact_forms = np.array(list(map(remove_whitespace, distinct_forms)), object)[tokens.values]

    # The first word of a contraction contributes all of its characters, and the others none.
    parts = compact_forms.tolist()
    first_indices = np.arange(len(parts))
    contraction_mask = np.zeros(len(parts), bool)
    multiword_tokens = sequences.multiword_tokens
    _check_multiword_ranges(sequences)
    for first_index, end_index, form in multiword_tokens:
        compact_form = remove_whitespace(form)
        if compact_form != "".join(parts[first_index:end_index]):
            parts[first_index:end_index] = [compact_form] + [""] * (end_index - first_index - 1)
            first_indices[first_index:end_index] = first_index
            contraction_mask[first_index:end_index] = True
    offsets = compute_row_offsets(np.fromiter(map(len, parts), np.int64, len(parts)))
    starts = offsets[first_indices]
    ends = offsets[1:]

    indices = np.flatnonzero((compact_forms != "") & (starts < ends))
    if not len(indices):
        raise _build_missing_tokens_error(sequences)
    row_indices = np.repeat(np.arange(len(tokens)), np.diff(tokens.row_offsets))
    return LocatedTokens(
        sequences=sequences,
        characters="".join(parts),
        forms=forms[indices].tolist(),
        tag_indices=indices,
        row_indices=row_indices[indices],
        starts=starts[indices],
        ends=ends[indices],
        contraction_mask=contraction_mask[indices],
        verbatim_mask=(~contraction_mask & (forms == compact_forms))[indices],
        multiword_starts=offsets[[token.first_index for token in multiword_tokens]],
        multiword_ends=offsets[[token.end_index for token in multiword_tokens]],
    )


def _require_tokens(sequences: AnnotatedSequences) -> RaggedArray:
    """Return the tokens of an input that has exactly one tag for each."""
    if sequences.has_tags and sequences.tokens is not None:
        tokens = factorize_ragged(convert_to_ragged(sequences.tokens, "tokens"))
        if np.array_equal(tokens.row_offsets, sequences.values.row_offsets):
            return tokens
    raise _build_missing_tokens_error(sequences)


def _build_missing_tokens_error(sequences: AnnotatedSequences) -> InputError:
    return InputError(
        f"{sequences.provenance.name}: `align_tokens` requires tokens with one tag for each.",
        code="align_tokens_without_tokens",
        hint=[
            "If the file has tokens, select them with `token_column`.",
            "If the system tagged the reference tokens, omit `align_tokens`.",
        ],
    )


def _check_multiword_ranges(sequences: AnnotatedSequences) -> None:
    """Raise unless each multiword token has its own words, all of them in one sentence."""
    tags = sequences.values
    first_indices = np.array([token.first_index for token in sequences.multiword_tokens], np.int64)
    end_indices = np.array([token.end_index for token in sequences.multiword_tokens], np.int64)
    next_row_indices = tags.row_offsets.searchsorted(first_indices, "right")
    row_ends = tags.row_offsets.take(next_row_indices, mode="clip")
    invalid_mask = (end_indices <= first_indices) | (end_indices > row_ends)
    invalid_mask[:-1] |= end_indices[:-1] > first_indices[1:]
    if not invalid_mask.any():
        return
    token = sequences.multiword_tokens[int(invalid_mask.argmax())]
    row_index, position = tags.locate(min(token.first_index, len(tags.values) - 1))
    raise InputError(
        f"{sequences.provenance.format_location(row_index, position)}: the range of the multiword"
        f" token {format_value(token.form)} does not match the words that follow it.",
        code="invalid_multiword_range",
        hint="Correct the range in the column ID.",
    )


def pair_tokens(references: LocatedTokens, system: LocatedTokens) -> np.ndarray:
    """Return the index of the reference token for each of the system's tokens, or `UNPAIRED`.

    Tokens are paired if they have the same offsets. A region is the union of overlapping multiword
    tokens of both inputs, and the tokens within a region are paired by their forms instead. Unlike
    in the official scorer, a token that starts before a region is never part of it.

    Raises:
        InputError: If the inputs have different characters, or a region has too many tokens.
    """
    _check_same_characters(references, system)
    reference_indices = references.ends.searchsorted(system.starts, "right")
    equal_mask = references.starts[reference_indices] == system.starts
    equal_mask &= references.ends[reference_indices] == system.ends
    reference_indices[~equal_mask] = UNPAIRED

    region_starts, region_ends = _merge_multiword_ranges(references, system)
    reference_slices = _find_tokens_within(references, region_starts, region_ends)
    system_slices = _find_tokens_within(system, region_starts, region_ends)
    for reference_slice, system_slice in zip(reference_slices, system_slices, strict=True):
        reference_forms = list(map(str.lower, references.forms[reference_slice]))
        system_forms = list(map(str.lower, system.forms[system_slice]))
        if reference_forms == system_forms:
            reference_indices[system_slice] = range(reference_slice.start, reference_slice.stop)
            continue
        if max(len(reference_forms), len(system_forms)) > MAX_MULTIWORD_REGION_SIZE:
            raise InputError(
                f"{system.format_location(system.starts[system_slice.start])}: the multiword"
                f" tokens here exceed the limit of {MAX_MULTIWORD_REGION_SIZE} words.",
                code="multiword_region_too_long",
                hint="Check the ranges in the column ID of both files.",
            )
        reference_indices[system_slice] = UNPAIRED
        for reference_index, system_index in _find_common_subsequence(
            reference_forms, system_forms
        ):
            paired_index = reference_slice.start + reference_index
            reference_indices[system_slice.start + system_index] = paired_index
    return reference_indices


def _check_same_characters(references: LocatedTokens, system: LocatedTokens) -> None:
    if references.characters == system.characters:
        return
    offset = find_first_difference(references.characters, system.characters)
    raise InputError(
        "`align_tokens` requires the same characters in both files, but"
        f" {_format_continuation(references, offset)} and {_format_continuation(system, offset)}.",
        code="character_mismatch",
        hint="Write the tokens as the text spells them, without normalization.",
    )


def _format_continuation(tokens: LocatedTokens, offset: int) -> str:
    excerpt = tokens.characters[offset : offset + _EXCERPT_LENGTH]
    if not excerpt:
        return f"{tokens.format_location(offset)} ends the file"
    return f"{tokens.format_location(offset)} continues with {format_value(excerpt)}"


def _merge_multiword_ranges(
    references: LocatedTokens, system: LocatedTokens
) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the end offset of each region, in ascending order."""
    starts = np.sort(np.append(references.multiword_starts, system.multiword_starts))
    ends = np.sort(np.append(references.multiword_ends, system.multiword_ends))
    # A region ends where as many ranges have ended as have started.
    gap_indices = np.flatnonzero(ends[:-1] <= starts[1:])
    return np.append(starts[:1], starts[gap_indices + 1]), np.append(ends[gap_indices], ends[-1:])


def _find_tokens_within(tokens: LocatedTokens, starts: np.ndarray, ends: np.ndarray) -> list[slice]:
    """Return the tokens that are entirely within each range of offsets."""
    first_indices = tokens.starts.searchsorted(starts, "left")
    end_indices = np.maximum(tokens.ends.searchsorted(ends, "right"), first_indices)
    return list(map(slice, first_indices.tolist(), end_indices.tolist()))


def _find_common_subsequence(first: list[str], second: list[str]) -> list[tuple[int, int]]:
    """Return the index pairs of a longest common subsequence."""
    # `lengths[i, j]` is the length of the longest common subsequence of `first[i:]`, `second[j:]`.
    lengths: dict[tuple[int, int], int] = {}
    for i in reversed(range(len(first))):
        for j in reversed(range(len(second))):
            if first[i] == second[j]:
                lengths[i, j] = lengths.get((i + 1, j + 1), 0) + 1
            else:
                lengths[i, j] = max(lengths.get((i + 1, j), 0), lengths.get((i, j + 1), 0))

    pairs = []
    i = j = 0
    while (i, j) in lengths:
        if first[i] == second[j]:
            pairs.append((i, j))
            i += 1
            j += 1
        elif lengths.get((i + 1, j), 0) == lengths[i, j]:  # The official scorer also skips `first`.
            i += 1
        else:
            j += 1
    return pairs
