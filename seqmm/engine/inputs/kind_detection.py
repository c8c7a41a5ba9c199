"""Detection of whether an input contains tags, or spans and mentions."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..tags import is_span_tag
from .chat_messages import is_chat_message
from .containers import (
    BATCH_LOGITS_NDIM,
    SequencesLike,
    UnwrappedRows,
    convert_to_list,
    convert_to_ragged,
    is_arrow,
    is_row,
    unwrap_container,
)
from .llm_responses import parse_response
from .logits import is_array
from .ragged import RaggedArray
from .ragged_spans import RaggedSpans, parse_spans
from .roles import PREDICTIONS, REFERENCES
from .span_fields import is_single_span


def contains_spans(rows: UnwrappedRows) -> bool | None:
    """Return whether any row contains spans or mentions, or None if all rows are empty.

    A language model's response counts if it can be parsed.
    """
    if isinstance(rows, RaggedSpans):
        return True
    if isinstance(rows, RaggedArray) or is_array(rows):
        return False
    if is_arrow(rows):
        item_field = getattr(rows.type, "value_field", None)
        item_type = "null" if item_field is None else str(item_field.type)
        if item_type != "null" and "list<" not in item_type:
            return item_type.startswith("struct<")
        rows = rows.to_pylist()  # The type is ambiguous, so inspect the values.
    return _contains_span_rows(rows)


def _contains_span_rows(rows: Sequence[Any]) -> bool | None:
    first_row = next(filter(_is_non_empty_row, rows), None)
    if first_row is None:
        return None
    if _is_span_row(first_row):
        return True
    row_types = set(map(type, rows))
    if row_types <= {list, tuple} and _is_bounded_by_labels(rows):
        return False
    if row_types <= {str, int}:
        return any(map(_is_span_row, set(rows)))  # One sequence repeats a few labels.
    return any(map(_is_span_row, filter(_is_non_empty_row, rows)))


def _is_non_empty_row(row: Any) -> bool:
    return row is not None and (not is_row(row) or len(row) > 0)


def _is_bounded_by_labels(rows: Sequence[Sequence[object]]) -> bool:
    """Return whether the first and last items of `rows` are all strings or all integers.

    The items between them are validated when the rows are converted.
    """
    boundary_types = {type(row[index]) for row in rows if row for index in (0, -1)}
    return boundary_types in ({str}, {int})


def _is_span_row(row: Any) -> bool:
    """Return whether a non-empty row is a response, a span, or a container of spans."""
    if isinstance(row, str):
        return parse_response(row) is not None
    if not is_row(row) or hasattr(row, "ents"):  # An object, such as a dict or a spaCy `Doc`.
        return not isinstance(row, Real) and not is_array(row)
    is_object_array = getattr(row, "dtype", None) == np.dtype(object)
    if not isinstance(row, (list, tuple)) and not is_object_array:
        return False
    return _starts_with_span_item(row)


def _starts_with_span_item(row: Any) -> bool:
    """Return whether a non-empty list starts with a span or a message, or is one span."""
    first_item = next(iter(row))
    if isinstance(first_item, str):
        return False
    if isinstance(first_item, (list, tuple)):
        return _is_span_or_mention_tuple(first_item)
    if isinstance(first_item, Mapping) or is_single_span(first_item):
        return True
    return is_single_span(row) or is_chat_message(row)


def _is_span_or_mention_tuple(item: Sequence[object]) -> bool:
    """Return whether `item` is a span or a mention, rather than the logits of one token."""
    return is_single_span(item) or (len(item) > 1 and isinstance(item[0], (str, Integral)))


def requires_span_alignment(
    references: UnwrappedRows, systems: Iterable[UnwrappedRows]
) -> list[bool | None]:
    """Decide for each system whether it is compared with `references` as spans or as tags.

    Returns:
        For each system, True if either input contains spans, or None if all rows of both are
        empty.
    """
    has_reference_spans = contains_spans(references)
    return [_is_span_comparison(references, has_reference_spans, system) for system in systems]


def _is_span_comparison(
    references: UnwrappedRows, has_reference_spans: bool | None, predictions: UnwrappedRows
) -> bool | None:
    has_predicted_spans = contains_spans(predictions)
    if has_predicted_spans is None and _has_missing_row(predictions):
        has_predicted_spans = True  # Only span input may lack a row.
    if has_reference_spans is None and has_predicted_spans is None:
        return None
    if not has_reference_spans and not has_predicted_spans:
        return False
    are_flat_strings = _is_flat_string_list(references) and _is_flat_string_list(predictions)
    if are_flat_strings and len(references) == len(predictions):
        # This is one sequence of tags, some of which resemble responses, unless all references do.
        return all(map(_is_span_row, references))
    return True


def _has_missing_row(rows: UnwrappedRows) -> bool:
    return isinstance(rows, (list, tuple)) and any(row is None for row in rows)


def _is_flat_string_list(rows: UnwrappedRows) -> bool:
    return isinstance(rows, (list, tuple)) and set(map(type, rows)) == {str}


def convert_for_span_alignment(rows: SequencesLike, role: str) -> RaggedArray | RaggedSpans:
    """Convert one input of a span comparison, which can itself contain tags or spans.

    Predicted strings are tags only if at least one is a span tag, such as `O`.
    """
    rows = unwrap_container(rows, role)
    if isinstance(rows, (RaggedArray, RaggedSpans)):
        return rows
    if contains_spans(rows) is False and (role == REFERENCES or _contains_tags_or_ids(rows)):
        logits_ndim = BATCH_LOGITS_NDIM if role == PREDICTIONS else None
        return convert_to_ragged(rows, role, logits_ndim)
    return parse_spans(rows, role)


def _contains_tags_or_ids(rows: UnwrappedRows) -> bool:
    if is_array(rows):
        return True
    for row in convert_to_list(rows):
        items = row if isinstance(row, list) else [row]
        if any(map(_is_tag_or_numeric, items)):
            return True
    return False


def _is_tag_or_numeric(item: object) -> bool:
    """Return whether `item` is a span tag, an id, or a sequence such as one token's logits."""
    if isinstance(item, str):
        return is_span_tag(item)
    return is_row(item) or isinstance(item, Integral)
