"""Validation of span offsets, and their conversion to trimmed character offsets."""

from dataclasses import dataclass

import numpy as np

from ..exceptions import LocatedError
from ..inputs.containers import compute_row_lengths
from ..inputs.ragged import compute_row_offsets
from ..inputs.span_fields import NO_OFFSET, UNPARSED_TYPE
from ..inputs.text_index import is_whitespace
from ..inputs.vocabulary import LabelVocabulary
from ..messages import format_count
from .batch_texts import BatchTexts
from .events import Event, RowEventLog
from .quoted_texts import check_quotes_match_texts
from .row_spans import RowSpanArray
from .span_plan import OffsetUnit
from .unit_evidence import Utf16Reading


@dataclass(slots=True)
class OffsetValidator:
    """Validates and normalizes the offsets of one role's spans, in place.

    The private methods take `indices` into `spans`, which select the spans that they apply to.

    Attributes:
        role: `"references"` or `"predictions"`.
        spans: The spans, whose `starts`, `ends` and `types` are modified.
        has_responses: Whether the spans were parsed from a language model's responses.
        texts: The text and the tokens of each row.
        vocabulary: The label vocabulary, with the options.
        event_log: The log in which conversions are recorded.
    """

    role: str
    spans: RowSpanArray
    has_responses: bool
    texts: BatchTexts
    vocabulary: LabelVocabulary
    event_log: RowEventLog

    def normalize_offsets(self, unit: OffsetUnit, utf16_reading: Utf16Reading | None) -> None:
        """Validate the offsets. Where the text is known, convert them from `unit` to characters.

        Raises:
            LocatedError: If a span is empty, exceeds its row, or quotes a different text.
        """
        spans = self.spans
        text_index = self.texts.index
        if utf16_reading is not None:
            self._apply_utf16_reading(utf16_reading, unit)

        indices = (spans.starts != NO_OFFSET).nonzero()[0]
        empty_mask = spans.starts[indices] == spans.ends[indices]
        if empty_mask.any():
            if not self.has_responses:
                raise self._build_empty_span_error(indices[empty_mask.argmax()])
            self._mark_as_false_positives(indices[empty_mask])
        indices = indices[~empty_mask & text_index.known_mask[spans.row_indices[indices]]]
        if not len(indices):
            return

        if unit == OffsetUnit.TOKENS:
            indices = self._convert_token_offsets(indices)
        else:
            indices = self._check_ends(indices, text_index.lengths, "character")
            self._trim_whitespace(indices)
            self._check_token_boundaries(indices)
        normalize_mentions = self.vocabulary.options.normalize_mentions
        check_quotes_match_texts(spans, indices, self.role, text_index.strings, normalize_mentions)

    def _apply_utf16_reading(self, reading: Utf16Reading, unit: OffsetUnit) -> None:
        """Convert the offsets if `unit` is UTF-16, or else record the spans that suggest it."""
        row_indices = reading.converted.row_indices
        if unit == OffsetUnit.UTF16:
            self.spans.starts[reading.indices] = reading.converted.starts
            self.spans.ends[reading.indices] = reading.converted.ends
            self.event_log.record_rows(Event.UTF16_SPAN, row_indices)
        else:
            utf16_only_mask = reading.utf16_mask & ~reading.character_mask
            self.event_log.record_rows(Event.UTF16_AMBIGUOUS, row_indices[utf16_only_mask])

    def _convert_token_offsets(self, indices: np.ndarray) -> np.ndarray:
        """Convert offsets from tokens to characters, and return the indices of the valid spans."""
        spans = self.spans
        tokens = self.texts.require_tokens(self.role, f"the {self.role} have token offsets")
        token_counts = compute_row_lengths(tokens)
        indices = self._check_ends(indices, token_counts, "token")
        row_indices = spans.row_indices[indices]
        row_starts = compute_row_offsets(token_counts)[row_indices]
        spans.starts[indices], spans.ends[indices] = self.texts.locate_token_spans(
            self.role,
            row_indices,
            start_indices=row_starts + spans.starts[indices],
            last_indices=row_starts + spans.ends[indices] - 1,
        )
        return indices

    def _check_ends(self, indices: np.ndarray, row_lengths: np.ndarray, noun: str) -> np.ndarray:
        """Reject the spans that end after their row, and return the indices of the others.

        `row_lengths` has the shape (row count,), and counts the unit that `noun` names.
        """
        overflow_mask = self.spans.ends[indices] > row_lengths[self.spans.row_indices[indices]]
        if not overflow_mask.any():
            return indices
        overflow_indices = indices[overflow_mask]
        if not self.has_responses:
            raise self._build_overflow_error(overflow_indices[0], row_lengths, noun)
        self._mark_as_false_positives(overflow_indices)
        return indices[~overflow_mask]

    def _mark_as_false_positives(self, indices: np.ndarray) -> None:
        """Give a model's invalid spans valid offsets and the type `UNPARSED_TYPE`."""
        self.spans.starts[indices] = 0
        self.spans.ends[indices] = 1
        self.spans.types[indices] = self.vocabulary.types.get_or_add(UNPARSED_TYPE)

    def _trim_whitespace(self, indices: np.ndarray) -> None:
        """Exclude leading and trailing whitespace from the spans."""
        spans = self.spans
        text_index = self.texts.index
        row_indices = spans.row_indices[indices]
        row_starts = text_index.row_offsets[row_indices]
        starts = spans.starts[indices] + row_starts
        ends = spans.ends[indices] + row_starts
        trimmed_starts, trimmed_ends = text_index.trim_whitespace(starts, ends)
        trimmed_mask = trimmed_ends - trimmed_starts != ends - starts
        self.event_log.record_rows(Event.TRIMMED_SPAN, row_indices[trimmed_mask])
        spans.starts[indices] = trimmed_starts - row_starts
        spans.ends[indices] = trimmed_ends - row_starts

    def _check_token_boundaries(self, indices: np.ndarray) -> None:
        """Check that spans in texts built from tokens start and end at token boundaries.

        Joined tokens only approximate the original text, so the offsets must confirm it.
        """
        spans = self.spans
        text_index = self.texts.index
        indices = indices[self.texts.joined_mask[spans.row_indices[indices]]]
        row_starts = text_index.row_offsets[spans.row_indices[indices]]
        preceding_indices = spans.starts[indices] + row_starts - 1
        following_indices = spans.ends[indices] + row_starts
        # Index -1 wraps around to the newline that follows the last row.
        neighbors = text_index.code_points.take([preceding_indices, following_indices], mode="wrap")
        misaligned_indices = indices[~is_whitespace(neighbors).all(axis=0)]
        if not len(misaligned_indices):
            return
        index = misaligned_indices[0]
        raise LocatedError(
            self.role,
            *spans.locate(index),
            f"the span from {spans.starts[index]} to {spans.ends[index]} is not on token"
            " boundaries when the tokens are joined by spaces.",
            code="span_not_on_token_boundaries",
            hint=[
                "Pass the texts that the character offsets refer to as `texts`.",
                "For a file or a dataset, set `text_column` to the column of texts.",
            ],
        )

    def _build_empty_span_error(self, index: int) -> LocatedError:
        offset = self.spans.ends[index]
        return LocatedError(
            self.role,
            *self.spans.locate(index),
            f"the span from {offset} to {offset} is empty, because end offsets are exclusive.",
            code="empty_span",
            hint="If end offsets are inclusive, set `inclusive_ends=True`.",
        )

    def _build_overflow_error(self, index: int, row_lengths: np.ndarray, noun: str) -> LocatedError:
        row_index, position = self.spans.locate(index)
        row_length = format_count(row_lengths[row_index], noun)
        return LocatedError(
            self.role,
            row_index,
            position,
            f"the span ends at {self.spans.ends[index]:,}, but its text has {row_length}.",
            code="span_exceeds_text",
            hint=f"Use zero-based {noun} offsets.",
        )
