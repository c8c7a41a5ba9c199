"""Conversion of one role's spans or mentions, in any container, to flat parallel arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np

from ..exceptions import InvalidLabelError, LocatedError
from ..gc_control import pause_gc
from ..messages import format_value
from .chat_messages import is_chat_message
from .containers import (
    UnwrappedRows,
    combine_arrow_chunks,
    compute_row_lengths,
    convert_to_list,
    convert_to_ragged,
    flatten_rows,
    is_arrow,
    view_arrow_integers,
)
from .factorization import factorize_ragged
from .literals import parse_serialized_cells, try_parse_literal
from .llm_responses import extract_response_text, select_response_spans
from .ragged import BaseRagged, RaggedArray, compute_row_offsets
from .roles import REFERENCES
from .span_fields import (
    MAX_CELL_TEXT_WIDTH,
    MAX_OFFSET,
    SPAN_CONVERSION_HINT,
    Span,
    is_single_span,
    map_keys_to_span_fields,
    parse_span,
)
from .span_unwrapping import SpanItems, fill_unparsed_items, unwrap_span_items

# The fields that the columnar fast path supports, with the types that it accepts for each.
_COLUMNAR_FIELD_TYPES: dict[str, tuple[type, ...]] = {
    "start": (int,),
    "end": (int,),
    "label": (str, int),
    "text": (str, NoneType),
    "score": (Real, NoneType),
}
_REQUIRED_COLUMNAR_FIELDS = {"start", "end", "label"}
_TRIPLE_INDEX_BY_FIELD = {"start": 0, "end": 1, "label": 2}


@dataclass(frozen=True)
class RaggedSpans(BaseRagged):
    """The spans of all rows, with one flat array for each field of `Span`.

    Attributes:
        labels: The label of each span, with the row offsets that all fields share.
        starts: Shape (span count,), int64. The start offsets, or `NO_OFFSET` for mentions.
        ends: Shape (span count,), int64. The end offsets, or `NO_OFFSET` for mentions.
        texts: The text of each span, or None. The attribute may be None if no span has a text.
        scores: Shape (span count,). The score of each span, or NaN. None if no span has a score.
        unparsed_rows: The value of each row that could not be parsed, by row index. For a
            response, this is its text.
        has_responses: Whether any row was a language model's response.
        ambiguous_rows: The `ParsedResponse.ambiguity` of each response that has one, by row index.
        pair_rows: The indices of the responses whose mentions are all pairs without keys.
    """

    labels: RaggedArray
    starts: np.ndarray
    ends: np.ndarray
    texts: Sequence[str | None] | None
    scores: np.ndarray | None
    unparsed_rows: dict[int, object] = field(default_factory=dict)
    has_responses: bool = False
    ambiguous_rows: dict[int, str] = field(default_factory=dict)
    pair_rows: Sequence[int] = ()

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.labels)


@pause_gc()
def parse_spans(rows: UnwrappedRows, role: str) -> RaggedSpans:
    """Parse a list, a tuple or an Arrow array that has the spans or the response of each row.

    A string is a response in the predictions, and serialized data in the references. A row of
    predictions that cannot be parsed has no spans, and is stored in `unparsed_rows`.

    Raises:
        LocatedError: If a span is invalid, or if a row of references cannot be parsed.
    """
    spans = _try_parse_columnar_spans(rows, role)
    if spans is not None:
        return spans
    if is_arrow(rows):
        rows = rows.to_pylist()
    if len(rows) and all(map(_is_unwrapped_span, rows)):
        rows = [rows]  # The spans of a single text were passed without the outer list.
    elif role == REFERENCES:
        deserialized_rows = parse_serialized_cells(rows)
        if deserialized_rows is not None:
            rows = deserialized_rows
            spans = _try_parse_columnar_spans(rows, role)
    return _RowParser(role).parse_rows(rows) if spans is None else spans


def _is_unwrapped_span(value: object) -> bool:
    """Return whether `value` is one span, and not a row that also has a span's fields."""
    if not is_single_span(value) or is_chat_message(value):
        return False
    try:
        return unwrap_span_items([value]) == [value]
    except InvalidLabelError:
        return False  # Parsing it as a row reports the error with its location.


class _RowParser:
    """Parses each span of one role individually. This supports every layout."""

    def __init__(self, role: str) -> None:
        self._role = role
        self._has_responses = False
        self._unparsed_rows: dict[int, object] = {}
        self._ambiguous_rows: dict[int, str] = {}
        self._pair_rows: list[int] = []

    def parse_rows(self, rows: Sequence[object]) -> RaggedSpans:
        """Parse all rows. An instance supports one call."""
        # One flat list of all field values avoids keeping an object alive for each span.
        field_values: list[Any] = []
        field_count = len(Span._fields)
        row_offsets = [0]
        for row_index, row in enumerate(rows):
            try:
                spans = self._parse_row(row, row_index)
            except InvalidLabelError as error:
                raise LocatedError(self._role, row_index, None, error.notice) from None
            for span in spans:
                field_values += span
            row_offsets.append(len(field_values) // field_count)

        columns = {
            name: field_values[index::field_count] for index, name in enumerate(Span._fields)
        }
        texts = columns["text"]
        return RaggedSpans(
            labels=factorize_span_labels(columns["label"], np.array(row_offsets), self._role),
            starts=np.array(columns["start"], np.int64),
            ends=np.array(columns["end"], np.int64),
            texts=None if texts.count(None) == len(texts) else texts,
            scores=_convert_span_scores(columns["score"]),
            unparsed_rows=self._unparsed_rows,
            has_responses=self._has_responses,
            ambiguous_rows=self._ambiguous_rows,
            pair_rows=self._pair_rows,
        )

    def _parse_row(self, row: object, row_index: int) -> list[Span]:
        if not isinstance(row, str) and not is_chat_message(row):
            items = unwrap_span_items(row)
        elif self._role == REFERENCES:
            items = _extract_reference_items(row)
        else:
            return self._parse_response(row, row_index)

        spans = None if items is None else self._parse_items(items, row_index)
        if spans is not None:
            return spans
        if self._role == REFERENCES:
            raise InvalidLabelError(
                f"a row must be a list of spans, got {format_value(row, MAX_CELL_TEXT_WIDTH)}.",
                code="invalid_span_row",
                hint=SPAN_CONVERSION_HINT if isinstance(row, Mapping) else (),
            )
        self._unparsed_rows[row_index] = row
        return []

    def _parse_response(self, response: object, row_index: int) -> list[Span]:
        self._has_responses = True
        parsed_response = select_response_spans(response)
        if parsed_response is None:
            self._unparsed_rows[row_index] = extract_response_text(response)
            return []
        if parsed_response.ambiguity is not None:
            self._ambiguous_rows[row_index] = parsed_response.ambiguity
        items = parsed_response.items
        if items and all(map(_is_string_pair, items)):
            self._pair_rows.append(row_index)
        return parsed_response.spans

    def _parse_items(self, items: Sequence[object], row_index: int) -> list[Span] | None:
        """Parse items as data. Return None if they are predictions and none of them is a span."""
        spans: list[Any] = []  # a `Span`, or None, for each item
        for item in items:
            try:
                span = parse_span(item)
            except InvalidLabelError as error:
                raise LocatedError(self._role, row_index, len(spans), error.notice) from None
            if span is None and self._role == REFERENCES:
                raise LocatedError(
                    self._role,
                    row_index,
                    len(spans),
                    f"an item must be a span or a mention, got {format_value(item)}.",
                    code="invalid_span_item",
                    hint='A span has a "start", an "end" and a "label", and a mention has a "text"'
                    ' and a "type".',
                )
            spans.append(span)
        if all(spans):
            return spans
        return fill_unparsed_items(items, spans)


def factorize_span_labels(labels: list[Any], row_offsets: np.ndarray, role: str) -> RaggedArray:
    """Convert the flat labels of all spans to codes, in rows that start at `row_offsets`."""
    flat_labels = factorize_ragged(convert_to_ragged([labels], role))
    return RaggedArray(flat_labels.values, row_offsets, flat_labels.categories)


def _extract_reference_items(row: object) -> SpanItems:
    """Return the items of references that are a literal, or that are written as a response."""
    literal = try_parse_literal(row) if isinstance(row, str) else None
    if literal is not None and not is_chat_message(literal):
        return unwrap_span_items(literal)
    parsed_response = select_response_spans(row)
    if parsed_response is None:
        return None
    if parsed_response.ambiguity is not None:
        raise InvalidLabelError(
            "a row must be one list of spans, got a response with several lists, an invalid item"
            f" or invalid markup: {format_value(row, MAX_CELL_TEXT_WIDTH)}.",
            code="ambiguous_reference_row",
        )
    return parsed_response.items


def _is_string_pair(item: object) -> bool:
    if not isinstance(item, (list, tuple)) or len(item) != 2:
        return False
    text, label = item
    return isinstance(text, str) and isinstance(label, str)


def _try_parse_columnar_spans(rows: UnwrappedRows, role: str) -> RaggedSpans | None:
    """Parse one field of all spans at a time, which is many times faster than parsing by row.

    Returns None unless all spans have the same fields with valid built-in values. Parsing by row
    then converts the other values or reports their location.
    """
    columns = _select_span_columns(_extract_columns_by_key(rows))
    if columns is None:
        return None
    starts = _convert_offset_column(columns["start"])
    ends = _convert_offset_column(columns["end"])
    if not ((starts >= 0) & (starts <= ends) & (ends <= MAX_OFFSET)).all():
        return None
    labels = factorize_ragged(convert_to_ragged(columns["label"], role))
    label_types = set(map(type, labels.categories or ()))
    if not label_types <= {str, int}:  # a subclass, such as a string enum
        return None
    row_offsets = compute_row_offsets(compute_row_lengths(rows))
    return RaggedSpans(
        labels=RaggedArray(labels.values, row_offsets, labels.categories),
        starts=starts.astype(np.int64),
        ends=ends.astype(np.int64),
        texts=convert_to_list(columns["text"]) if "text" in columns else None,
        scores=_convert_span_scores(convert_to_list(columns.get("score", []))),
    )


def _extract_columns_by_key(rows: UnwrappedRows) -> dict[Any, Any]:
    """Return the values of all spans under each key, as a list or an Arrow array.

    The result is empty unless every row is a list of Arrow structs, of dicts that all have the
    same keys, or of triples.
    """
    if is_arrow(rows):
        return _extract_arrow_struct_columns(rows)
    if not set(map(type, rows)) <= {list, tuple}:
        return {}
    items = flatten_rows(rows)
    item_types = set(map(type, items))
    if item_types == {dict} and len(set(map(tuple, items))) == 1:
        return {key: list(map(itemgetter(key), items)) for key in items[0]}
    if item_types <= {list, tuple} and set(map(len, items)) == {len(_TRIPLE_INDEX_BY_FIELD)}:
        return {
            name: list(map(itemgetter(index), items))
            for name, index in _TRIPLE_INDEX_BY_FIELD.items()
        }
    return {}


def _extract_arrow_struct_columns(rows: UnwrappedRows) -> dict[str, Any]:
    """Return each field's child array if `rows` is an Arrow array of lists of structs."""
    item_type = str(getattr(rows.type, "value_type", ""))
    if rows.null_count or not item_type.startswith("struct<"):
        return {}
    structs = combine_arrow_chunks(rows).flatten()
    if not len(structs):
        return {}
    keys = [struct_field.name for struct_field in structs.type]
    return dict(zip(keys, structs.flatten(), strict=True))


def _select_span_columns(columns_by_key: dict[Any, Any]) -> dict[str, Any] | None:
    """Return the column of each span field, or None if the fast path does not support them."""
    if "entities" in columns_by_key:  # The items wrap spans.
        return None
    field_keys = map_keys_to_span_fields(tuple(columns_by_key))
    columns = {name: columns_by_key[key] for name, key in field_keys}
    for unused_field in ("word", "offsets"):  # A span with a start and an end ignores these.
        columns.pop(unused_field, None)
    if not _REQUIRED_COLUMNAR_FIELDS <= columns.keys() <= _COLUMNAR_FIELD_TYPES.keys():
        return None
    for name, column in columns.items():
        for value_type in _collect_value_types(column):
            if not issubclass(value_type, _COLUMNAR_FIELD_TYPES[name]):
                return None
    return columns


def _collect_value_types(column: Any) -> set[type]:
    """Return the Python types of the values of a list or an Arrow array."""
    if is_arrow(column):
        # Without nulls, every value has the type of the first.
        sample = column if column.null_count else column[:1]
        column = convert_to_list(sample)
    return set(map(type, column))


def _convert_offset_column(column: Any) -> np.ndarray:
    return view_arrow_integers(column) if is_arrow(column) else np.array(column)


def _convert_span_scores(values: list[float | None]) -> np.ndarray | None:
    """Return `values` as a float array with NaN for None, or None if no span has a score."""
    scores = np.array(values, float)
    return None if np.isnan(scores).all() else scores
