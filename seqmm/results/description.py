"""`Description`, the contents of one file: counts by type, valid schemes and invalid tags."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..engine.compute.summaries import Summary, compute_summary
from ..engine.counting.decoding import is_valid_transition
from ..engine.counting.events import SPAN_LEVEL, TOKEN_LEVEL
from ..engine.counting.pairing import SpanArray
from ..engine.exceptions import Notice
from ..engine.inputs.auxiliary_inputs import get_row_tokens
from ..engine.inputs.provenance import Provenance
from ..engine.inputs.ragged import find_row_indices
from ..engine.inputs.roles import REFERENCES
from ..engine.inputs.tag_batches import TagBatch
from ..engine.inputs.vocabulary import NULL_CODE, LabelVocabulary
from ..engine.tags import OUTSIDE_TAG, SCHEME_PREFIXES
from ..render.description_tables import build_description_tables
from ..render.document import Document
from .base import BaseResult
from .system_match import SystemMatch


@dataclass(frozen=True)
class Transition:
    """Two adjacent tags.

    Attributes:
        line: The one-based line number of `token`, if the input is a file.
        sequence: The zero-based index of the sequence.
        position: The zero-based index of `token` in the sequence.
        token: The token of `after`, or the last token at the end of a sequence. None if unknown.
        before: The first tag, or None at the start of a sequence.
        after: The second tag, or None at the end of a sequence.
    """

    line: int | None
    sequence: int
    position: int
    token: str | None
    before: str | None
    after: str | None


@dataclass(frozen=True)
class AnnotationStats:
    """The statistics of the references or of the predictions.

    Attributes:
        tokens: The number of tokens of each type.
        spans: The number of spans of each type.
        schemes: The schemes in which all tags are valid.
        scheme: The requested scheme, or else the one with the fewest invalid transitions. None if
            the annotations are not span tags.
        invalid: The transitions that are invalid in `scheme`.
    """

    tokens: Mapping[str, int]
    spans: Mapping[str, int]
    schemes: Sequence[str] = ()
    scheme: str | None = None
    invalid: Sequence[Transition] = ()


@dataclass(frozen=True, repr=False)
class Description(BaseResult):
    """The contents of a corpus. A description prints as tables.

    Attributes:
        sequences: The number of sequences.
        stats_by_role: The statistics of the "references" and of any "predictions".
        notes: How the input was interpreted.
        warnings: The likely problems with the input.
    """

    sequences: int
    stats_by_role: Mapping[str, AnnotationStats]
    notes: Sequence[Notice]
    warnings: Sequence[Notice] = ()

    def records(self) -> list[dict[str, Any]]:
        """Convert the counts to the rows of one table.

        Returns:
            One dict for each role and type, with "side", "type", "tokens" and "spans".
        """
        records = []
        for role, stats in self.stats_by_role.items():
            for type_name in sorted({*stats.tokens, *stats.spans}):
                record = {
                    "side": role,
                    "type": type_name,
                    "tokens": stats.tokens.get(type_name),
                    "spans": stats.spans.get(type_name),
                }
                records.append(record)
        return records

    def to_document(self) -> Document:
        """Lay out the counts and the invalid transitions as tables.

        Returns:
            The tables and notes, independent of an output format.
        """
        fields_by_role = {role: asdict(stats) for role, stats in self.stats_by_role.items()}
        return Document(build_description_tables(fields_by_role, self.sequences), self.notes)


def describe_annotations(
    match: SystemMatch, role: str, provenance: Provenance | None, scheme: str | None
) -> AnnotationStats:
    """Count one role's labels, and validate its tags in `scheme` or else in the closest scheme."""
    options = match.vocabulary.options
    summary = compute_summary(match.total_state, options, is_slice=True)
    token_counts = _count_labels(summary, TOKEN_LEVEL, role)
    span_counts = _count_labels(summary, SPAN_LEVEL, role)
    batch = match.batch
    if not options.spans or not isinstance(batch, TagBatch):
        return AnnotationStats(token_counts, span_counts)

    # With NULL_CODE before each row and after the last, row starts and ends are transitions too.
    tag_codes = batch.references if role == REFERENCES else batch.predictions
    padded_codes = np.insert(tag_codes.astype(np.int64), batch.row_offsets, NULL_CODE)
    invalid_by_scheme = _find_invalid_transitions(padded_codes, match.vocabulary)
    invalid_counts = {name: len(indices) for name, indices in invalid_by_scheme.items()}
    if not scheme:
        scheme = min(invalid_counts, key=invalid_counts.__getitem__)
    return AnnotationStats(
        token_counts,
        span_counts,
        schemes=[name for name, count in invalid_counts.items() if count == 0],
        scheme=scheme,
        invalid=_build_transitions(match, padded_codes, invalid_by_scheme[scheme], provenance),
    )


def _count_labels(summary: Summary, level: int, role: str) -> dict[str, int]:
    """Return the count of each label that `role` has at `level`."""
    if level not in summary.levels:
        return {}
    counts = {}
    for label, row in summary.levels[level].get_label_rows().items():
        count = row["support"] if role == REFERENCES else row["tp"] + row["fp"]
        if count:
            counts[label] = int(count)
    return counts


def _find_invalid_transitions(
    padded_codes: np.ndarray, vocabulary: LabelVocabulary
) -> dict[str, np.ndarray]:
    """Return, for each scheme, the indices i at which `padded_codes[i : i + 2]` is invalid."""
    tags = []
    for name in vocabulary.tags:
        tag = vocabulary.parse_span_tag(name) if name else None
        tags.append(tag or OUTSIDE_TAG)

    # Validate each distinct pair of codes once.
    pair_keys = padded_codes[:-1] * len(tags) + padded_codes[1:]
    distinct_keys, inverse_indices = np.unique(pair_keys, return_inverse=True)
    code_pairs = [divmod(key, len(tags)) for key in distinct_keys.tolist()]
    invalid_by_scheme = {}
    for scheme in SCHEME_PREFIXES:
        invalid_pair_mask = np.array(
            [
                not is_valid_transition(tags[first], tags[second], scheme)
                for first, second in code_pairs
            ]
        )
        invalid_by_scheme[scheme] = invalid_pair_mask[inverse_indices].nonzero()[0]
    return invalid_by_scheme


def _build_transitions(
    match: SystemMatch,
    padded_codes: np.ndarray,
    transition_indices: np.ndarray,
    provenance: Provenance | None,
) -> list[Transition]:
    """Return the transitions that start at `transition_indices` of `padded_codes`."""
    row_offsets = match.batch.row_offsets
    # A transition is located at its second token, or at its first if the second is padding (-1).
    padded_token_indices = np.insert(np.arange(row_offsets[-1]), row_offsets, -1)
    token_indices = np.maximum(
        padded_token_indices[transition_indices], padded_token_indices[transition_indices + 1]
    )
    token_spans = SpanArray(token_indices, token_indices + 1, np.zeros_like(token_indices))
    positions = match.convert_to_row_positions(token_spans).starts.tolist()
    row_indices = find_row_indices(row_offsets, token_indices).tolist()

    tag_names = [name or None for name in match.vocabulary.tags]
    transitions = []
    current_row_index = None
    row_tokens = None
    for index, row_index, position in zip(transition_indices, row_indices, positions, strict=True):
        if match.tokens_or_texts is not None and row_index != current_row_index:
            current_row_index = row_index
            row_tokens = get_row_tokens(match.tokens_or_texts, row_index)
        transition = Transition(
            line=provenance.get_line_number(row_index, position) if provenance else None,
            sequence=row_index,
            position=position,
            token=row_tokens[position] if row_tokens else None,
            before=tag_names[padded_codes[index]],
            after=tag_names[padded_codes[index + 1]],
        )
        transitions.append(transition)
    return transitions
