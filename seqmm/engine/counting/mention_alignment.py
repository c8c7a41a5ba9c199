"""Conversion of spans to mentions, which are matched by their text."""

from collections import defaultdict

import numpy as np

from ..exceptions import InputError, LocatedError
from ..inputs.roles import REFERENCES
from ..inputs.span_fields import NO_OFFSET
from ..inputs.text_index import NOT_FOUND, find_mention_offsets
from ..messages import format_value
from .batch_texts import BatchTexts
from .events import Event, RowEventLog
from .mention_keys import compute_mention_key, compute_mention_keys
from .row_spans import RowSpanArray


class MentionAligner:
    """Gives each distinct mention of a row its own offset, so that mentions pair as spans do.

    Joined tokens do not show where the original text had whitespace, so the mentions of such a row
    are compared without their whitespace.
    """

    def __init__(self, texts: BatchTexts, normalize_mentions: bool, event_log: RowEventLog) -> None:
        self._text_index = texts.index
        self._joined_mask = texts.joined_mask
        self._normalize_mentions = normalize_mentions
        self._event_log = event_log
        # Both roles share the offset of each key, by row index.
        self._offset_tables: defaultdict[int, dict[str, int]] = defaultdict(dict)

    def convert_spans(
        self, spans: RowSpanArray, scored_mask: np.ndarray, role: str
    ) -> RowSpanArray:
        """Return the spans in `scored_mask` as spans of length 1, with their texts and keys."""
        mention_texts = self._resolve_texts(spans, role)
        keys = compute_mention_keys(
            mention_texts.tolist(), self._normalize_mentions, self._joined_mask[spans.row_indices]
        )
        spans = spans._replace(texts=mention_texts, keys=np.array(keys, object))
        self._check_mentions_occur(spans, scored_mask, role)

        spans = spans.take(scored_mask)
        assert spans.keys is not None
        offset_tables = map(self._offset_tables.__getitem__, spans.row_indices.tolist())
        offsets = [
            offset_by_key.setdefault(key, len(offset_by_key))
            for offset_by_key, key in zip(offset_tables, spans.keys.tolist(), strict=True)
        ]
        starts = np.array(offsets, np.int64)
        return spans._replace(starts=starts, ends=starts + 1)

    def _resolve_texts(self, spans: RowSpanArray, role: str) -> np.ndarray:
        """Return the text at each span's offsets if it is known, or else the quoted text."""
        mention_texts = np.full(len(spans.row_indices), None)
        if spans.texts is not None:
            mention_texts[:] = [None if text is None else text.strip() for text in spans.texts]
        in_text_mask = (spans.starts != NO_OFFSET) & self._text_index.known_mask[spans.row_indices]
        located_spans = spans.take(in_text_mask)
        mention_texts[in_text_mask] = located_spans.extract_substrings(self._text_index.strings)
        if None in mention_texts:
            raise InputError(
                f"Spans are matched by text, but some spans of the {role} have only offsets, and"
                " their text is unknown.",
                code="texts_required",
                hint=[
                    "Pass the text of each sequence as `texts`.",
                    "For a file or a dataset, set `text_column` to the column of texts.",
                ],
            )
        return mention_texts

    def _check_mentions_occur(
        self, spans: RowSpanArray, scored_mask: np.ndarray, role: str
    ) -> None:
        """Raise for a reference mention that is not in its text, or record a predicted one."""
        has_text_mask = self._text_index.known_mask[spans.row_indices]
        indices = (scored_mask & has_text_mask & (spans.starts == NO_OFFSET)).nonzero()[0]
        absent_indices = self._find_absent_mentions(spans, indices)
        if not len(absent_indices):
            return
        assert spans.texts is not None
        first_mention = format_value(spans.texts[absent_indices[0]])
        if role == REFERENCES:
            hints = ["Spell the mention exactly as the text does."]
            if not self._normalize_mentions:
                hints.append("To ignore case and spacing, set `normalize_mentions=True`.")
            raise LocatedError(
                role,
                *spans.locate(absent_indices[0]),
                f"the mention {first_mention} does not occur in its text.",
                code="reference_mention_not_in_text",
                hint=hints,
            )
        row_indices = spans.row_indices[absent_indices]
        self._event_log.record_rows(Event.NOT_IN_TEXT, row_indices, first_mention)

    def _find_absent_mentions(self, spans: RowSpanArray, indices: np.ndarray) -> np.ndarray:
        """Return those of `indices` whose mention occurs in its text neither as is nor as a key."""
        assert spans.texts is not None
        assert spans.keys is not None
        row_texts = self._text_index.strings
        offsets = find_mention_offsets(row_texts, spans.row_indices[indices], spans.texts[indices])
        indices = indices[offsets == NOT_FOUND]
        if not len(indices):
            return indices

        row_indices = spans.row_indices[indices]
        normalized_texts = row_texts.copy()
        changed_row_mask = np.zeros(len(row_texts), bool)
        for row_index in np.unique(row_indices).tolist():
            text = row_texts[row_index]
            is_joined = self._joined_mask[row_index]
            normalized_text = compute_mention_key(text, self._normalize_mentions, is_joined)
            normalized_texts[row_index] = normalized_text
            changed_row_mask[row_index] = normalized_text != text

        keys = spans.keys[indices]
        changed_mask = changed_row_mask[row_indices] | (keys != spans.texts[indices])
        offsets = np.full(len(indices), NOT_FOUND)
        offsets[changed_mask] = find_mention_offsets(
            normalized_texts, row_indices[changed_mask], keys[changed_mask]
        )
        return indices[offsets == NOT_FOUND]
