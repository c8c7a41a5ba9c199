"""A buffer for small batches of spans with offsets, which are faster to count together."""

import re
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ..exceptions import InputError
from ..inputs.ragged_spans import parse_spans
from ..inputs.roles import PREDICTIONS, REFERENCES
from ..inputs.span_fields import MAX_OFFSET, map_keys_to_span_fields
from ..inputs.vocabulary import LabelVocabulary
from .span_inputs import SpanInputs

_MAX_BUFFERED_BATCH_ROWS = 64
_MAX_BUFFERED_ITEMS = 1 << 13  # rows plus spans
_MAX_BUFFERED_CHARACTERS = 1 << 20
_MAX_BUFFERED_LABELS = 1024

_ASTRAL_CHARACTER = re.compile("[\U00010000-\U0010ffff]")
_TRIPLE_FIELDS = ("start", "end", "label")
# The other fields that a buffered span may have, with the types of their values.
_EXTRA_FIELD_TYPES = {"text": (str,), "word": (str,), "score": (float, np.float32, np.float64)}


class _DictLayout(NamedTuple):
    """How to read the dicts that have one set of keys.

    Attributes:
        get_triple: Returns the start, the end and the label of a dict.
        extra_types: Each other key, with the types that its value may have.
        text_key: The key of the quoted text, or None.
    """

    get_triple: Callable[[dict[Any, Any]], tuple[Any, ...]]
    extra_types: tuple[tuple[str, tuple[type, ...]], ...]
    text_key: str | None


# These are plain tuples, because creating a named tuple would be a tenth of a row's time.
# Copies of a row's reference spans and predicted spans, which the caller may modify, and its text.
_BufferedRow = tuple[list[object], list[object], str | None]
# A span's start, its exclusive end, and the text that it quotes.
_Quote = tuple[int, int, str]


class SpanBuffer:
    """Rows of spans whose counting is deferred, because it can raise no error.

    The buffer accepts only a subset of the valid batches: lists of triples or of plain dicts whose
    offsets are within their texts and can only count characters. It declines any other batch, which
    the caller then aligns at once. The accepted rows go through the same alignment later.
    """

    def __init__(self, vocabulary: LabelVocabulary) -> None:
        self.rows: list[_BufferedRow] = []
        self._vocabulary = vocabulary
        self._end_adjustment = 1 if vocabulary.options.inclusive_ends else 0
        self._valid_labels: dict[str, set[str | int]] = {REFERENCES: set(), PREDICTIONS: set()}
        self._item_count = 0
        self._character_count = 0

    @property
    def is_full(self) -> bool:
        """Whether the rows should be counted now, to bound the memory."""
        if self._item_count > _MAX_BUFFERED_ITEMS:
            return True
        return self._character_count > _MAX_BUFFERED_CHARACTERS

    def try_append(self, references: object, predictions: object, texts: object) -> bool:
        """Append all rows of a batch and return True, or append none and return False."""
        if type(references) is not list or type(predictions) is not list:
            return False
        row_count = len(references)
        if texts is None:
            texts = [None] * row_count
        elif type(texts) is not list:
            texts = [texts]  # If this is not the string of a single row, the batch is declined.
        if not row_count == len(predictions) == len(texts) <= _MAX_BUFFERED_BATCH_ROWS:
            return False

        rows: list[Any] = list(map(self._copy_row, references, predictions, texts))
        if None in rows:
            return False
        self.rows += rows  # One statement, so that an interruption leaves no partial batch.
        return True

    def build_inputs(self) -> SpanInputs:
        """Parse the buffered rows, of which there is at least one, as one batch."""
        references, predictions, texts = zip(*self.rows, strict=True)
        values_by_role: dict[str, Any] = {
            REFERENCES: parse_spans(references, REFERENCES),
            PREDICTIONS: parse_spans(predictions, PREDICTIONS),
        }
        return SpanInputs(values_by_role, list(texts), tokens_by_role={})

    def _copy_row(
        self, references: object, predictions: object, text: object
    ) -> _BufferedRow | None:
        """Copy the spans of both roles, or return None if the buffer does not accept them."""
        if type(references) is not list or type(predictions) is not list:
            return None
        if text is None:
            max_end = MAX_OFFSET
        elif type(text) is str:
            max_end = _count_leading_bmp_characters(text)
            self._character_count += len(text)
        else:
            return None
        self._item_count += 1 + len(references) + len(predictions)

        quotes: list[_Quote] = []
        copied_references = self._copy_spans(references, REFERENCES, max_end, quotes)
        copied_predictions = self._copy_spans(predictions, PREDICTIONS, max_end, quotes)
        if copied_references is None or copied_predictions is None:
            return None
        if quotes and not _are_quotes_exact(quotes, text):
            return None
        return copied_references, copied_predictions, text

    def _copy_spans(
        self, items: list[Any], role: str, max_end: int, quotes: list[_Quote]
    ) -> list[object] | None:
        """Copy one role's spans, or return None. Append the texts that they quote to `quotes`."""
        copies: list[object] = []
        for item in items:
            quote = None
            if type(item) is dict:
                layout = _find_dict_layout(tuple(item))
                if layout is None or not _has_extra_types(item, layout):
                    return None
                start, end, label = layout.get_triple(item)
                quote = item.get(layout.text_key)
                copies.append(item.copy())
            elif type(item) in (tuple, list) and len(item) == len(_TRIPLE_FIELDS):
                start, end, label = item
                copies.append((start, end, label))
            else:
                return None

            if not self._is_valid_span(start, end, label, role, max_end):
                return None
            if quote is not None:
                quotes.append((start, end + self._end_adjustment, quote))
        return copies

    def _is_valid_span(self, start: Any, end: Any, label: Any, role: str, max_end: int) -> bool:
        if type(start) is not int or type(end) is not int or type(label) not in (str, int):
            return False
        if not 0 <= start < end + self._end_adjustment <= max_end:
            return False
        return label in self._valid_labels[role] or self._validate_label(label, role)

    def _validate_label(self, label: str | int, role: str) -> bool:
        """Return whether a new `label` is valid, and if so, cache that."""
        if len(self._vocabulary.types) >= _MAX_BUFFERED_LABELS:
            return False  # The limit on the number of labels must raise at its own batch.
        try:
            self._vocabulary.encode_span_type(label, role)
        except InputError:
            return False
        self._valid_labels[role].add(label)
        return True


@lru_cache(64)
def _find_dict_layout(keys: tuple[object, ...]) -> _DictLayout | None:
    """Return the layout of dicts with `keys`, or None unless each key is a supported field."""
    key_by_field = dict(map_keys_to_span_fields(keys))
    if len(key_by_field) != len(keys) or not key_by_field.keys() >= set(_TRIPLE_FIELDS):
        return None
    triple_keys = [key_by_field.pop(field) for field in _TRIPLE_FIELDS]
    if not key_by_field.keys() <= _EXTRA_FIELD_TYPES.keys():
        return None
    extra_types = tuple((key, _EXTRA_FIELD_TYPES[field]) for field, key in key_by_field.items())
    return _DictLayout(itemgetter(*triple_keys), extra_types, key_by_field.get("text"))


def _has_extra_types(item: dict[Any, Any], layout: _DictLayout) -> bool:
    for key, value_types in layout.extra_types:  # noqa: SIM110 (a generator takes twice as long)
        if type(item[key]) not in value_types:
            return False
    return True


def _count_leading_bmp_characters(text: str) -> int:
    """Return the last offset at which characters and UTF-16 code units are equal."""
    astral_match = None if text.isascii() else _ASTRAL_CHARACTER.search(text)
    return len(text) if astral_match is None else astral_match.start()


def _are_quotes_exact(quotes: list[_Quote], text: str | None) -> bool:
    """Return whether each quote equals its part of `text`, or else each quote at its offsets."""
    if text is not None:
        return all(quote == text[start:end] for start, end, quote in quotes)
    distinct_bounds = {(start, end) for start, end, _ in quotes}
    return len(distinct_bounds) == len(set(quotes))
