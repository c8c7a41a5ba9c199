"""The facts about the tags of a corpus from which options are inferred. Nothing is scored here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .engine.counting.decoding import is_valid_transition
from .engine.inputs.annotations import Annotations
from .engine.inputs.provenance import Provenance
from .engine.inputs.ragged import locate_flat_index
from .engine.inputs.roles import PREDICTIONS, REFERENCES
from .engine.inputs.tag_batches import TagBatch
from .engine.inputs.vocabulary import NULL_CODE, OUTSIDE_CODE, LabelVocabulary
from .engine.tags import OUTSIDE, SCHEME_PREFIXES, is_special_token, parse_tag, parse_typed_tag


@dataclass(frozen=True, eq=False)
class TagProfile:
    """The tags of one role at the scored positions. Each property is computed on first use.

    Attributes:
        role: `REFERENCES` or `PREDICTIONS`.
        provenance: The file or dataset that the tags were read from, or None.
        input_row_offsets: Shape (row count + 1,). The row offsets of the unmasked references.
        batch: The encoded tags of both roles.
        vocabulary: The tags of the codes in `batch`.
    """

    role: str
    provenance: Provenance | None
    input_row_offsets: np.ndarray
    batch: TagBatch
    vocabulary: LabelVocabulary

    @cached_property
    def tags(self) -> list[str]:
        """The distinct tags, after renaming. Ids without names are represented by their digits."""
        return list_observed_tags(self._get_codes(self.batch), self.vocabulary)

    @property
    def has_unnamed_ids(self) -> bool:
        """Whether the tags are integer ids without names."""
        return bool(self.vocabulary.has_unnamed_ids)

    @cached_property
    def is_valid_in_one_scheme(self) -> bool:
        """Whether there is a tagging scheme in which every sequence is valid."""
        suffix = self.vocabulary.options.suffix
        if not any(parse_typed_tag(name, suffix) for name in self.tags):
            return not any(map(is_special_token, self.tags))  # Types without prefixes are IO.

        tag_by_name = {}
        for name in [*self.tags, OUTSIDE]:
            tag = parse_tag(name, suffix)
            if tag is None:
                return False
            tag_by_name[name] = tag
        transitions = [
            (tag_by_name[previous], tag_by_name[current])
            for previous, current in self._collect_transitions()
        ]
        for scheme in SCHEME_PREFIXES:
            if all(is_valid_transition(*transition, scheme) for transition in transitions):
                return True
        return False

    @cached_property
    def has_iob2_span_start(self) -> bool:
        """Whether a B- tag follows an O or starts a sequence, which never happens in IOB1."""
        suffix = self.vocabulary.options.suffix
        parsed_tags = [parse_tag(name, suffix) for name in self.vocabulary.tags]
        begin_mask = np.array([tag is not None and tag.prefix == "B" for tag in parsed_tags])
        for codes, row_offsets in self._iter_code_blocks():
            begin_indices = np.flatnonzero(begin_mask.take(codes))
            if (codes[begin_indices - 1] == OUTSIDE_CODE).any():
                return True
            if np.isin(begin_indices, row_offsets).any():
                return True
        return False

    def format_first_location(self, tag: str) -> str:
        """Format where `tag` first occurs: a file and line, or indices as in `references[0][1]`."""
        codes = self._get_codes(self.batch)
        index = int(np.argmax(codes == self.vocabulary.tags[tag]))
        if self.batch.scored_indices is not None:
            index = int(self.batch.scored_indices[index])
        row_index, position = locate_flat_index(self.input_row_offsets, index)
        if self.provenance is None:
            return f"{self.role}[{row_index}][{position}]"
        return self.provenance.format_location(row_index, position)

    def _collect_transitions(self) -> set[tuple[str, str]]:
        """Return the distinct pairs of consecutive tags. A sequence starts and ends with `O`."""
        names = list(self.vocabulary.tags)
        transitions = set()
        for codes, row_offsets in self._iter_code_blocks():
            padded_codes = np.insert(codes.astype(np.int64), row_offsets, OUTSIDE_CODE)
            pair_codes = np.unique(padded_codes[:-1] * len(names) + padded_codes[1:])
            for pair_code in pair_codes.tolist():
                previous_code, current_code = divmod(pair_code, len(names))
                # A missing prediction could have been any tag.
                if NULL_CODE not in (previous_code, current_code):
                    transitions.add((names[previous_code], names[current_code]))
        return transitions

    def _iter_code_blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the tag codes and the row offsets of each block of rows."""
        for block in self.batch.iter_blocks():
            yield self._get_codes(block), block.row_offsets

    def _get_codes(self, batch: TagBatch) -> np.ndarray:
        return batch.references if self.role == REFERENCES else batch.predictions


@dataclass(frozen=True)
class SystemProfile:
    """The profiles of the references and of one system that is compared with them tag by tag."""

    references: TagProfile
    predictions: TagProfile


def build_system_profile(
    references: Annotations, system: Annotations, batch: TagBatch, vocabulary: LabelVocabulary
) -> SystemProfile:
    """Build the profile of `system`, given its tags and those of `references` as `batch`."""
    row_offsets = references.values.row_offsets
    return SystemProfile(
        references=TagProfile(REFERENCES, references.provenance, row_offsets, batch, vocabulary),
        predictions=TagProfile(PREDICTIONS, system.provenance, row_offsets, batch, vocabulary),
    )


def list_observed_tags(codes: np.ndarray, vocabulary: LabelVocabulary) -> list[str]:
    """Return the tags whose codes occur in `codes`, of shape (token count,), in code order."""
    names = list(vocabulary.tags)
    if codes.dtype == np.uint8:
        # A byte search stops at the first occurrence, so it is far faster than a histogram.
        code_bytes = codes.tobytes()
        observed_codes = [code for code in range(min(len(names), 256)) if code in code_bytes]
    else:
        observed_codes = np.bincount(codes).nonzero()[0].tolist()
    return [names[code] for code in observed_codes if code != NULL_CODE]
