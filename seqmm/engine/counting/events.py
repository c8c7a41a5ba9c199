"""The events that are counted, and a log of those that are counted by row."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..inputs.ragged import locate_flat_index
from ..inputs.roles import PREDICTIONS, REFERENCES


class Event(IntEnum):
    """What is counted. A pickled `Scorer` stores these values, so append new events at the end."""

    # Token events have a reference label code and a predicted label code.
    CORRECT_TOKEN = 0
    INCORRECT_TOKEN = 1

    # Span events have a reference type code and a predicted type code.
    CORRECT_SPAN = 2
    WRONG_TYPE = 3  # equal boundaries, different types
    WRONG_BOUNDARY = 4  # overlapping, equal types
    WRONG_BOTH = 5  # overlapping, different types
    MISSED = 6  # a reference span with no paired prediction
    SPURIOUS = 7  # a predicted span with no paired reference

    # The remaining events have no codes.
    MALFORMED_REFERENCE = 8  # a reference span whose tags are invalid in the scheme
    MALFORMED_PREDICTION = 9
    CORRECT_SEQUENCE = 10  # a row of tags in which every scored token is correct
    INCORRECT_SEQUENCE = 11
    OFFSET_ROW = 12  # a row whose spans are matched by offsets
    MENTION_ROW = 13  # a row whose spans are matched by text
    UNPARSED_ROW = 14  # a row of predictions that could not be parsed as spans
    NOT_IN_TEXT = 15  # a predicted mention that does not occur in its text
    TRIMMED_SPAN = 16  # a span from which leading or trailing whitespace was removed
    UTF16_SPAN = 17  # a span whose offsets were converted from UTF-16 code units
    SPAN_WITHOUT_SCORE = 18  # a predicted span to which `min_score` could not be applied
    COVERED_BY_REFERENCE = 19  # a token or character that is inside a reference span
    COVERED_BY_PREDICTION = 20
    COVERED_BY_EITHER = 21
    COVERAGE_UNKNOWN = 22  # a row for which the three events above cannot be counted
    UNPREFIXED_TAG = 23  # a predicted tag with no span prefix, such as [SEP]
    UNPARSED_STRUCTURED_ROW = 24  # an UNPARSED_ROW that is neither a string nor a missing value
    OFFSETS_IGNORED = 25  # a predicted span that has offsets but is matched by text
    UTF16_AMBIGUOUS = 26  # a span that is valid only in UTF-16, where another is invalid in UTF-16
    AMBIGUOUS_RESPONSE = 27  # a response that was scored, but is ambiguous or only partly valid


SPAN_ERROR_EVENTS = (
    Event.WRONG_TYPE,
    Event.WRONG_BOUNDARY,
    Event.WRONG_BOTH,
    Event.MISSED,
    Event.SPURIOUS,
)
# Each scored row is counted under exactly one of these events.
ROW_EVENTS = (
    Event.CORRECT_SEQUENCE,
    Event.INCORRECT_SEQUENCE,
    Event.OFFSET_ROW,
    Event.MENTION_ROW,
)
MALFORMED_EVENT_BY_ROLE = {
    REFERENCES: Event.MALFORMED_REFERENCE,
    PREDICTIONS: Event.MALFORMED_PREDICTION,
}

# An event's level says whether its codes are token labels, span types or unused.
TOKEN_LEVEL = 0
SPAN_LEVEL = 1
_UNCODED_LEVEL = 2
EVENT_LEVEL_COUNT = 3

# Shape (event count,): the level of each event.
EVENT_LEVELS = np.full(len(Event), _UNCODED_LEVEL)
EVENT_LEVELS[[Event.CORRECT_TOKEN, Event.INCORRECT_TOKEN]] = TOKEN_LEVEL
EVENT_LEVELS[[Event.CORRECT_SPAN, *SPAN_ERROR_EVENTS]] = SPAN_LEVEL


class FirstOccurrence(NamedTuple):
    """The location of an event's first occurrence, which a warning reports.

    Attributes:
        row_index: The zero-based index of the row.
        position: The zero-based index among the row's scored tokens, or None for span input.
        text: The value that caused the event, formatted for a message, or an empty string.
    """

    row_index: int
    position: int | None
    text: str = ""


class RowEventLog:
    """Collects the events of one batch that have no codes.

    Attributes:
        counts: For each event that occurred, its count in each row. Shape (row count,).
        first_occurrences: The first occurrence of each event.
    """

    __slots__ = ("_row_count", "counts", "first_occurrences")

    def __init__(self, row_count: int) -> None:
        self._row_count = row_count
        self.counts: dict[Event, np.ndarray] = {}
        self.first_occurrences: dict[Event, FirstOccurrence] = {}

    def record_rows(
        self, event: Event, row_indices: np.ndarray | Sequence[int], text: str = ""
    ) -> None:
        """Count `event` once for each of `row_indices`. `text` describes the first of them."""
        if not len(row_indices):
            return
        new_counts = np.bincount(row_indices, minlength=self._row_count)
        self.counts[event] = self.counts.get(event, 0) + new_counts
        occurrence = FirstOccurrence(int(row_indices[0]), None, text)
        self.first_occurrences.setdefault(event, occurrence)

    def record_tokens(
        self, event: Event, token_indices: np.ndarray, row_offsets: np.ndarray, text: str = ""
    ) -> None:
        """Set the counts of `event` from the sorted flat indices of all tokens where it occurs."""
        if not len(token_indices):
            return
        self.counts[event] = np.diff(token_indices.searchsorted(row_offsets))
        row_index, position = locate_flat_index(row_offsets, token_indices[0])
        self.first_occurrences[event] = FirstOccurrence(row_index, position, text)
