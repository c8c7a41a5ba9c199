"""Align a system's sequences with those of the references, using their tokens and texts."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest

import numpy as np

from ..engine.exceptions import InputError, Notice
from ..engine.inputs.column_profile import has_equal_items
from ..engine.inputs.containers import convert_to_list, convert_to_ragged
from ..engine.inputs.provenance import Provenance
from ..engine.inputs.ragged import RaggedArray, compute_row_offsets
from ..engine.messages import format_value
from ..engine.tags import OUTSIDE
from .feature_columns import respell_feature_sets
from .input_table import MultiwordToken, TableColumn

_SAME_TEXTS_HINT = "Use the same texts, in the same order, in both files."
# Control characters, separators and combining marks.
_DROPPABLE_UNICODE_CATEGORIES = ("C", "Z", "M")


@dataclass(frozen=True)
class AnnotatedSequences:
    """The references or one system, with the tokens and texts of the same table.

    Attributes:
        values: A `RaggedArray` of tags, or the spans of each row.
        provenance: Maps a row and a position to a file and a line.
        tokens: The tokens of each row, or None.
        texts: The text of each row, or None.
        encodes_spans: Whether the values are spans, or tags that are decoded to spans.
        multiword_tokens: The multiword tokens of a CoNLL-U file, whose words are in `tokens`.
        has_token_spans: Whether each span is one token, as `align_tokens` converts tags.
        has_separate_tokens: Whether a system's tokenization differs from that of the references, so
            that their spans must be compared by character offsets.
        notes: What alignment has changed or tolerated.
    """

    values: TableColumn
    provenance: Provenance
    tokens: TableColumn | None
    texts: TableColumn | None
    encodes_spans: bool
    multiword_tokens: Sequence[MultiwordToken] = ()
    has_token_spans: bool = False
    has_separate_tokens: bool = False
    notes: tuple[Notice, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def has_tags(self) -> bool:
        """Whether the values are tags, rather than spans or mentions."""
        return isinstance(self.values, RaggedArray)

    def list_tokens(self) -> list[list[str]]:
        """Return the tokens of each row as strings. A row that is not a list has none."""
        rows = convert_to_list(self.tokens)
        return [list(map(str, row)) if isinstance(row, list) else [] for row in rows]

    def ends_before(self, row_index: int, position: int) -> bool:
        """Return whether the row of tags exists, but has no tag at `position`."""
        return row_index < len(self) and position >= self.get_tag_count(row_index)

    def get_tag_count(self, row_index: int) -> int:
        """Return the number of tags in one row."""
        row_offsets = self.values.row_offsets
        return int(row_offsets[row_index + 1] - row_offsets[row_index])


def align_sequences(
    references: AnnotatedSequences, system: AnnotatedSequences, allow_truncated: bool
) -> AnnotatedSequences:
    """Return `system` with one row for each reference row, or raise an `InputError`."""
    if references.has_tags and system.has_tags:
        system = replace(system, values=respell_feature_sets(system.values, references.values))
        return _align_tags(references, system, allow_truncated)
    if len(system) == len(references):
        if not references.has_tags and not system.has_tags:
            check_same_texts(references, system)
        return system
    if system.has_tags and system.tokens is not None and references.texts is not None:
        return regroup_by_text(system, convert_to_list(references.texts), references.provenance)

    shorter, longer = sorted([references, system], key=len)
    raise InputError(
        f"{longer.provenance.format_location(len(shorter))} has a text, but"
        f" {shorter.provenance.name} has no more records.",
        code="record_count_mismatch",
        hint="Provide a record for each text, even if it has no spans.",
    )


def check_same_texts(first: AnnotatedSequences, second: AnnotatedSequences) -> None:
    """Raise an `InputError` if both inputs have texts, or both have tokens, and they differ."""
    if first.texts is not None and second.texts is not None:
        first_texts = convert_to_list(first.texts)
        second_texts = convert_to_list(second.texts)
    elif first.tokens is not None and second.tokens is not None:
        first_texts = list(map(" ".join, first.list_tokens()))
        second_texts = list(map(" ".join, second.list_tokens()))
    else:
        return

    text_pairs = zip(first_texts, second_texts, strict=True)
    for row_index, (first_text, second_text) in enumerate(text_pairs):
        if first_text is None or second_text is None:
            continue
        if str(first_text).rstrip() != str(second_text).rstrip():
            raise InputError(
                "The texts differ, so their offsets cannot be compared:"
                f" {first.provenance.format_location(row_index)} has {format_value(first_text)} but"
                f" {second.provenance.format_location(row_index)} has {format_value(second_text)}.",
                code="text_mismatch",
                hint=_SAME_TEXTS_HINT,
            )


def regroup_by_text(
    sentences: AnnotatedSequences, texts: list[str], text_provenance: Provenance
) -> AnnotatedSequences:
    """Regroup tagged sentences into one row for each text, by their non-whitespace characters."""
    tokens: list[str] = []
    tags: list[object] = []
    sentence_indices: list[int] = []
    rows = zip(sentences.list_tokens(), sentences.values.to_lists(), strict=True)
    for sentence_index, (sentence_tokens, sentence_tags) in enumerate(rows):
        length = min(len(sentence_tokens), len(sentence_tags))
        # An empty token with the tag O keeps a span from continuing into the next sentence.
        tokens += [*sentence_tokens[:length], ""]
        tags += [*sentence_tags[:length], OUTSIDE]
        sentence_indices += [sentence_index] * (length + 1)

    token_characters, token_end_offsets = _concatenate_without_whitespace(tokens)
    text_characters, text_end_offsets = _concatenate_without_whitespace(texts)
    if token_characters != text_characters:
        offset = find_first_difference(token_characters, text_characters)
        token_index = min(int(token_end_offsets.searchsorted(offset, "right")), len(tokens) - 1)
        text_index = min(int(text_end_offsets.searchsorted(offset, "right")), len(texts) - 1)
        raise InputError(
            "The sentences do not match the texts:"
            f" {sentences.provenance.format_location(sentence_indices[token_index])} has"
            f" {format_value(tokens[token_index])} where"
            f" {text_provenance.format_location(text_index)} has a different token.",
            code="sentence_text_mismatch",
            hint=_SAME_TEXTS_HINT,
        )

    row_offsets = np.append(0, token_end_offsets.searchsorted(text_end_offsets, "right"))
    row_bounds = list(pairwise(row_offsets.tolist()))
    first_sentence_indices = np.array(sentence_indices).take(row_offsets[:-1], mode="clip")
    return replace(
        sentences,
        values=convert_to_ragged([tags[start:end] for start, end in row_bounds], "tags"),
        tokens=[tokens[start:end] for start, end in row_bounds],
        texts=None,
        provenance=sentences.provenance.take(first_sentence_indices),
    )


def remove_whitespace(text: str | None) -> str:
    """Return `text` without whitespace, or an empty string for None."""
    return "".join(str(text or "").split())


def _concatenate_without_whitespace(strings: list[str]) -> tuple[str, np.ndarray]:
    """Return the non-whitespace characters of all `strings`, and the end offset of each string."""
    compact_strings = list(map(remove_whitespace, strings))
    offsets = compute_row_offsets(list(map(len, compact_strings)))
    return "".join(compact_strings), offsets[1:]


def find_first_difference(first: Iterable[str], second: Iterable[str]) -> int:
    """Return the first index at which two unequal sequences differ."""
    item_pairs = enumerate(zip_longest(first, second))
    return next(index for index, (left, right) in item_pairs if left != right)


def _align_tags(
    references: AnnotatedSequences, system: AnnotatedSequences, allow_truncated: bool
) -> AnnotatedSequences:
    """Align a system's tags with the reference tags."""
    has_same_row_lengths = np.array_equal(references.values.row_offsets, system.values.row_offsets)
    has_tokens = references.tokens is not None and system.tokens is not None
    if has_tokens:
        has_same_tokens = has_equal_items(
            convert_to_ragged(references.tokens, "tokens"),
            convert_to_ragged(system.tokens, "tokens"),
        )
    else:
        # A system with a single row has no sentence breaks that could contradict the references.
        has_same_tokens = has_same_row_lengths or len(system) == 1

    if has_same_tokens and has_same_row_lengths:
        return system
    if has_same_tokens and references.values.row_offsets[-1] == system.values.row_offsets[-1]:
        return _apply_sentence_breaks(system, references.values.row_offsets)
    if has_tokens:
        return _align_different_tokens(references, system, allow_truncated)
    _check_row_lengths(references, system, allow_truncated)
    return system


def _apply_sentence_breaks(
    system: AnnotatedSequences, row_offsets: np.ndarray
) -> AnnotatedSequences:
    """Return `system` with its tags divided into rows at the references' `row_offsets`."""
    if system.provenance.row_offsets is None:
        provenance = Provenance(system.provenance.name)
    else:
        provenance = replace(system.provenance, row_offsets=row_offsets)
    note = Notice(
        f"{system.provenance.name} has different sentence breaks, so those of the references are"
        " used.",
        code="different_sentence_breaks",
    )
    values = replace(system.values, row_offsets=row_offsets)
    return replace(system, values=values, provenance=provenance, notes=(note,))


def _align_different_tokens(
    references: AnnotatedSequences, system: AnnotatedSequences, allow_truncated: bool
) -> AnnotatedSequences:
    """Align tags whose tokens differ from the reference tokens in spelling or in segmentation."""
    reference_rows = references.list_tokens()
    system_rows = system.list_tokens()
    reference_texts = [remove_whitespace("".join(tokens)) for tokens in reference_rows]
    system_texts = [remove_whitespace("".join(tokens)) for tokens in system_rows]
    if "".join(reference_texts) != "".join(system_texts):
        notes = _check_respelled_tokens(
            references, system, reference_rows, system_rows, allow_truncated
        )
        return replace(system, notes=notes)

    row_pairs = zip_longest(reference_rows, system_rows, fillvalue=list[str]())
    for row_index, (reference_tokens, system_tokens) in enumerate(row_pairs):
        if _are_equal_without_whitespace(reference_tokens, system_tokens):
            continue
        if not references.encodes_spans:
            position = find_first_difference(reference_tokens, system_tokens)
            raise _build_misalignment_error(references, system, row_index, position)
        if reference_texts != system_texts:
            system = regroup_by_text(system, reference_texts, references.provenance)
        note = Notice(
            f"{system.provenance.name} tokenizes the same text differently, so spans are compared"
            " by character offsets.",
            code="different_tokenization",
        )
        return replace(system, has_separate_tokens=True, notes=(note,))
    return system


def _are_equal_without_whitespace(first_tokens: list[str], second_tokens: list[str]) -> bool:
    """Return whether two lists of tokens differ at most in the whitespace within tokens."""
    first_compact_tokens = list(map(remove_whitespace, first_tokens))
    return first_compact_tokens == list(map(remove_whitespace, second_tokens))


def _check_row_lengths(
    references: AnnotatedSequences, system: AnnotatedSequences, allow_truncated: bool
) -> None:
    """Raise an `InputError` unless each system row has the reference's length or is truncated."""
    reference_rows = None if references.tokens is None else references.list_tokens()
    reference_lengths = np.diff(references.values.row_offsets).tolist()
    system_lengths = np.diff(system.values.row_offsets).tolist()
    length_pairs = zip_longest(reference_lengths, system_lengths)
    for row_index, (reference_length, system_length) in enumerate(length_pairs):
        if reference_length == system_length:
            continue
        if reference_length is None or system_length is None:
            raise _build_misalignment_error(references, system, row_index, 0)
        if not allow_truncated or system_length > reference_length:
            position = min(reference_length, system_length)
            raise _build_misalignment_error(references, system, row_index, position)
        if reference_rows:
            tagged_tokens = reference_rows[row_index][:system_length]
            _check_no_droppable_token(references, system, row_index, tagged_tokens)


def _check_no_droppable_token(
    references: AnnotatedSequences, system: AnnotatedSequences, row_index: int, tokens: list[str]
) -> None:
    """Raise an `InputError` if a short row may have lost one of `tokens`, rather than its end."""
    for position, token in enumerate(tokens):
        if all(map(_is_droppable_character, token)):
            raise InputError(
                f"{references.provenance.format_location(row_index, position)} has"
                f" {format_value(token)}, which a tokenizer may drop, so it is unknown which tags"
                f" are missing in {system.provenance.format_location(row_index)}.",
                code="ambiguous_truncation",
                hint=[
                    "Remove such tokens from the references.",
                    "To compute aligned predictions instead, set `model`.",
                ],
            )


def _is_droppable_character(character: str) -> bool:
    """Return whether a tokenizer's normalization may remove `character`."""
    if character == "\N{REPLACEMENT CHARACTER}":
        return True
    return unicodedata.category(character).startswith(_DROPPABLE_UNICODE_CATEGORIES)


def _check_respelled_tokens(
    references: AnnotatedSequences,
    system: AnnotatedSequences,
    reference_rows: list[list[str]],
    system_rows: list[list[str]],
    allow_truncated: bool,
) -> tuple[Notice, ...]:
    """Return a note on tokens that differ only in spelling, and raise if any token has moved."""
    changed_indices = _find_differing_rows(reference_rows, system_rows)
    changed_reference_rows = {
        tuple(reference_rows[index]) for index in changed_indices if index < len(reference_rows)
    }

    respelled_count = 0
    for row_index in changed_indices:
        if row_index >= min(len(reference_rows), len(system_rows)):
            raise _build_misalignment_error(references, system, row_index, 0)
        reference_tokens = reference_rows[row_index]
        system_tokens = system_rows[row_index]
        if allow_truncated and reference_tokens[: len(system_tokens)] == system_tokens:
            continue
        is_reordered_row = tuple(system_tokens) in changed_reference_rows
        if is_reordered_row or not _can_pair_by_position(reference_tokens, system_tokens):
            position = find_first_difference(reference_tokens, system_tokens)
            raise _build_misalignment_error(references, system, row_index, position)
        respelled_count += len(_find_differing_positions(reference_tokens, system_tokens))

    token_count = sum(map(len, system_rows))
    if respelled_count == token_count:
        raise _build_misalignment_error(references, system, changed_indices[0], 0)
    if respelled_count == 0:
        return ()
    note = Notice(
        f"{system.provenance.name}: {respelled_count:,} of {token_count:,} tokens are spelled"
        " differently in the references, and are paired by position.",
        code="respelled_tokens",
    )
    return (note,)


def _find_differing_rows(first: list[list[str]], second: list[list[str]]) -> list[int]:
    """Return the indices of the rows that differ, or that only one of the inputs has."""
    row_pairs = enumerate(zip_longest(first, second))
    return [row_index for row_index, (left, right) in row_pairs if left != right]


def _find_differing_positions(first: Sequence[str], second: Sequence[str]) -> list[int]:
    """Return the positions at which two sequences of equal length differ."""
    token_pairs = enumerate(zip(first, second, strict=True))
    return [position for position, (left, right) in token_pairs if left != right]


def _can_pair_by_position(first: Sequence[str], second: Sequence[str]) -> bool:
    """Return whether two rows have equal length, and no token is shifted by one position."""
    if len(first) != len(second):
        return False
    for position, next_position in pairwise(_find_differing_positions(first, second)):
        if next_position != position + 1:
            continue
        if first[position] == second[next_position] or first[next_position] == second[position]:
            return False
    return True


def _build_misalignment_error(
    references: AnnotatedSequences, system: AnnotatedSequences, row_index: int, position: int
) -> InputError:
    """Build the error for two files of tags that first differ at `position` of a row."""
    hints = ["Use the same tokens, in the same order, in both files."]
    if system.ends_before(row_index, position):
        hints.append("If a model truncated the sentences, set `allow_truncated=True`.")
    elif system.tokens is not None and not references.encodes_spans:
        hints.append("If the system has its own tokenization, set `align_tokens=True`.")
    return InputError(
        f"The files do not align: {_format_position(references, row_index, position)} but"
        f" {_format_position(system, row_index, position)}.",
        code="token_mismatch",
        hint=hints,
    )


def _format_position(sequences: AnnotatedSequences, row_index: int, position: int) -> str:
    """Format a clause that says what a file of tags has at `position` of a row."""
    provenance = sequences.provenance
    if row_index >= len(sequences):
        return f"{provenance.name} has no more sentences"
    if sequences.ends_before(row_index, position):
        last_position = max(sequences.get_tag_count(row_index) - 1, 0)
        return f"{provenance.format_location(row_index, last_position)} ends the sentence"

    location = provenance.format_location(row_index, position)
    tokens = [] if sequences.tokens is None else sequences.list_tokens()[row_index]
    if position < len(tokens):
        return f"{location} has {format_value(tokens[position])}"
    return f"{location} has a tag"
