"""Converts tags under different tokenizations of the same characters to one span for each token.

This implements `align_tokens`. The text of a row is its reference tokens, joined by spaces. A
predicted token that is aligned with a reference token has that token's offsets, and no other
predicted token has the offsets of a reference token.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..engine.exceptions import InputError, Notice
from ..engine.inputs.factorization import factorize_ragged
from ..engine.inputs.ragged import RaggedArray, compute_row_offsets
from ..engine.inputs.ragged_spans import RaggedSpans
from ..engine.options import Options
from ..engine.tags import is_span_tag_set
from .feature_columns import respell_feature_sets
from .sequence_alignment import AnnotatedSequences
from .token_pairing import UNPAIRED, LocatedTokens, locate_tokens, pair_tokens

_APPENDED_TOKEN_SEPARATOR = " | "
# These describe the offsets in a user's spans, and would distort the offsets that are built here.
_OFFSET_OPTION_NAMES = ("inclusive_ends", "utf16", "token_offsets", "ignore_offsets")


@dataclass(frozen=True)
class _TokenSpans:
    """The row and the character offsets of each token. All arrays have shape `(token_count,)`."""

    row_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


class _RowTexts:
    """The text of each row, to which predicted tokens can be appended.

    Attributes:
        reference_spans: The location of each reference token.
    """

    def __init__(self, references: LocatedTokens) -> None:
        row_count = len(references.sequences)
        row_indices = references.row_indices
        row_offsets = row_indices.searchsorted(np.arange(row_count + 1))
        forms = references.forms
        self._parts_by_row = [
            [" ".join(forms[start:end])] for start, end in pairwise(row_offsets.tolist())
        ]
        self._lengths = [len(text) for [text] in self._parts_by_row]

        form_lengths = np.fromiter(map(len, forms), np.int64, len(forms))
        flat_starts = compute_row_offsets(form_lengths + 1)
        starts = flat_starts[:-1] - flat_starts[row_offsets[row_indices]]
        self.reference_spans = _TokenSpans(row_indices, starts, starts + form_lengths)

    def append_token(self, row_index: int, form: str) -> int:
        """Append `form` to the text of a row, and return its start offset."""
        start = self._lengths[row_index] + len(_APPENDED_TOKEN_SEPARATOR)
        self._parts_by_row[row_index] += [_APPENDED_TOKEN_SEPARATOR, form]
        self._lengths[row_index] = start + len(form)
        return start

    def to_list(self) -> list[str]:
        return list(map("".join, self._parts_by_row))


def convert_tokens_to_spans(
    references: AnnotatedSequences, systems: list[AnnotatedSequences], options: Options
) -> tuple[AnnotatedSequences, list[AnnotatedSequences]]:
    """Return the references and the systems with a span for each token, in the references' rows.

    Spans and entity tags are returned unchanged, because they are compared by characters anyway.

    Raises:
        InputError: If an input lacks tags or tokens, or the inputs have different characters.
    """
    if _encodes_entities(references, options):
        return references, systems
    _check_no_offset_options(options)
    reference_tokens = locate_tokens(references)
    row_texts = _RowTexts(reference_tokens)
    converted_systems = [
        _convert_system(reference_tokens, locate_tokens(system), row_texts) for system in systems
    ]
    row_count = len(references)
    spans = _build_spans(references.values, reference_tokens, row_texts.reference_spans, row_count)
    converted_references = replace(
        references, values=spans, texts=row_texts.to_list(), has_token_spans=True
    )
    return converted_references, converted_systems


def _encodes_entities(references: AnnotatedSequences, options: Options) -> bool:
    if not references.has_tags or options.scheme is not None:
        return True
    tags = factorize_ragged(references.values).categories or ()
    labels = {options.rename_label(options.resolve_label(tag)) for tag in tags}
    return is_span_tag_set(labels - options.masked_labels, options.suffix)


def _check_no_offset_options(options: Options) -> None:
    for name in options.get_non_defaults():
        if name in _OFFSET_OPTION_NAMES:
            raise InputError(
                f"`{name}` is not supported with `align_tokens`, because tags have no offsets.",
                code="align_tokens_with_offset_option",
                hint=f"Omit `{name}`.",
            )


def _convert_system(
    references: LocatedTokens, system: LocatedTokens, row_texts: _RowTexts
) -> AnnotatedSequences:
    """Convert one system, and append those of its tokens that have no location to `row_texts`."""
    reference_indices = pair_tokens(references, system)
    spans = _locate_predictions(references, system, reference_indices, row_texts)
    tags = respell_feature_sets(system.sequences.values, references.sequences.values)
    row_count = len(references.sequences)

    paired_count = np.count_nonzero(reference_indices != UNPAIRED)
    provenance = system.sequences.provenance
    note = Notice(
        f"{provenance.name}: {paired_count:,} of {len(system.forms):,} tokens are aligned with one"
        f" of the {len(references.forms):,} reference tokens. Each token is scored as a span.",
        code="aligned_tokens",
    )
    first_token_indices = np.sort(spans.row_indices).searchsorted(np.arange(row_count))
    source_rows = system.row_indices.take(first_token_indices, mode="clip")
    return AnnotatedSequences(
        values=_build_spans(tags, system, spans, row_count),
        provenance=provenance.take(source_rows),
        tokens=None,
        texts=None,
        encodes_spans=True,
        notes=(note,),
    )


def _locate_predictions(
    references: LocatedTokens,
    system: LocatedTokens,
    reference_indices: np.ndarray,
    row_texts: _RowTexts,
) -> _TokenSpans:
    """Locate each predicted token at its reference token, or else at its own characters."""
    reference_spans = row_texts.reference_spans
    # The reference tokens that contain the first and the last character of each predicted token.
    first_indices = references.ends.searchsorted(system.starts, "right")
    last_indices = references.ends.searchsorted(system.ends, "left")
    # The words of a contraction share its characters, so a token covers all of them or none.
    last_indices = references.ends.searchsorted(references.ends[last_indices], "right") - 1
    skipped_before = system.starts - references.starts[first_indices]
    skipped_after = references.ends[last_indices] - system.ends
    skipped_before[~references.verbatim_mask[first_indices]] = 0
    skipped_after[~references.verbatim_mask[last_indices]] = 0

    paired_mask = reference_indices != UNPAIRED
    first_indices[paired_mask] = reference_indices[paired_mask]
    last_indices[paired_mask] = reference_indices[paired_mask]
    skipped_before[paired_mask] = 0
    skipped_after[paired_mask] = 0
    row_indices = reference_spans.row_indices[first_indices]
    starts = reference_spans.starts[first_indices] + skipped_before
    ends = reference_spans.ends[last_indices] - skipped_after

    # An unpaired token must not be at the offsets of a reference token, where it could be correct.
    whole_token_mask = (first_indices == last_indices) & (skipped_before + skipped_after == 0)
    crossing_mask = row_indices != reference_spans.row_indices[last_indices]
    appended_mask = ~paired_mask & (whole_token_mask | crossing_mask | system.contraction_mask)
    for index in np.flatnonzero(appended_mask).tolist():
        form = system.forms[index]
        starts[index] = row_texts.append_token(row_indices[index], form)
        ends[index] = starts[index] + len(form)
    return _TokenSpans(row_indices, starts, ends)


def _build_spans(
    tags: RaggedArray, tokens: LocatedTokens, spans: _TokenSpans, row_count: int
) -> RaggedSpans:
    """Group the spans by row, and label each with the tag of its token."""
    tags = factorize_ragged(tags)
    order = spans.row_indices.argsort(kind="stable")
    row_offsets = compute_row_offsets(np.bincount(spans.row_indices, minlength=row_count))
    labels = RaggedArray(tags.values[tokens.tag_indices[order]], row_offsets, tags.categories)
    return RaggedSpans(labels, spans.starts[order], spans.ends[order], texts=None, scores=None)
