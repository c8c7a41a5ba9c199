"""One role's spans with offsets relative to their rows, before they are put on the batch axis."""

from typing import NamedTuple

import numpy as np


class RowSpanArray(NamedTuple):
    """Spans in the order of their rows. All arrays have the shape (span count,).

    Attributes:
        row_indices: The row of each span.
        starts: The start offset within the row, or `NO_OFFSET` for a mention.
        ends: The exclusive end offset within the row.
        types: The type code of each span.
        scores: The score of each span, or NaN. None if no span has a score.
        texts: An object array of the text that each span quotes, or None for a span that quotes
            none. The attribute is None if no span quotes any text.
        keys: An object array of each mention's key. None unless spans are matched by text.
    """

    row_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    types: np.ndarray
    scores: np.ndarray | None = None
    texts: np.ndarray | None = None
    keys: np.ndarray | None = None

    def take(self, indices: np.ndarray) -> "RowSpanArray":
        """Return the spans that `indices`, an integer array or a Boolean mask, selects."""
        return RowSpanArray._make(None if array is None else array[indices] for array in self)

    def concatenate(self, other: "RowSpanArray") -> "RowSpanArray":
        """Return these spans followed by those of `other`, without their scores and keys."""
        texts = [
            np.full(len(spans.starts), None) if spans.texts is None else spans.texts
            for spans in (self, other)
        ]
        return RowSpanArray(
            np.concatenate([self.row_indices, other.row_indices]),
            np.concatenate([self.starts, other.starts]),
            np.concatenate([self.ends, other.ends]),
            np.concatenate([self.types, other.types]),
            texts=np.concatenate(texts),
        )

    def locate(self, span_index: int) -> tuple[int, int]:
        """Return the row index of a span, and its position among the spans of that row."""
        row_index = int(self.row_indices[span_index])
        row_start = self.row_indices.searchsorted(row_index)
        return row_index, int(span_index - row_start)

    def extract_substrings(self, row_texts: list[str]) -> list[str]:
        """Return the substring of `row_texts` at the offsets of each span."""
        locations = zip(
            self.row_indices.tolist(), self.starts.tolist(), self.ends.tolist(), strict=True
        )
        return [row_texts[row_index][start:end] for row_index, start, end in locations]
