"""Decide whether two columns contain the same annotations, however each one stores them."""

from dataclasses import replace

from ..tags import OUTSIDE
from .column_profile import ColumnProfile, has_equal_items, try_parse_reference_spans
from .containers import convert_to_list
from .factorization import factorize_ragged
from .ragged import RaggedArray
from .ragged_spans import RaggedSpans

# Most columns that differ do so in their first rows, so those are compared separately.
_COMPARISON_SAMPLE_SIZE = 16


def has_same_annotations(column: ColumnProfile, other: ColumnProfile) -> bool:
    """Return whether both columns contain the same tags, or the same spans or values.

    A null in `column` is not compared, because it stands for a record that a system omitted.
    """
    if column.tags is None and other.tags is None:
        return _has_same_cells(column, other)
    if column.tags is None or other.tags is None:
        return False
    if has_equal_items(column.tags, other.tags):
        return True
    if not column.contains_ids and not other.contains_ids:
        return False
    return has_equal_items(
        _convert_ids_to_names(column, column.tags), _convert_ids_to_names(other, other.tags)
    )


def _has_same_cells(column: ColumnProfile, other: ColumnProfile) -> bool:
    if len(column.rows) != len(other.rows):
        return False
    sample = convert_to_list(column.rows[:_COMPARISON_SAMPLE_SIZE])
    other_sample = convert_to_list(other.rows[:_COMPARISON_SAMPLE_SIZE])
    if not _has_same_rows(sample, other_sample):
        return False
    rows = convert_to_list(column.rows)
    has_values = any(row is not None for row in rows)
    return has_values and _has_same_rows(rows, convert_to_list(other.rows))


def _convert_ids_to_names(column: ColumnProfile, tags: RaggedArray) -> RaggedArray:
    """Replace the label ids in `tags` with their names, if `column` has ids with known names."""
    label_names = column.label_names or column.options.label_names
    if not column.contains_ids or not label_names:
        return tags
    tags = factorize_ragged(tags)
    names = [label_names.get(label_id, label_id) for label_id in tags.categories or ()]
    return replace(tags, categories=names)


def _has_same_rows(rows: list[object], other_rows: list[object]) -> bool:
    """Return whether each row that is not null equals the other, as a value or as spans."""
    differing_pairs = [
        (row, other_row)
        for row, other_row in zip(rows, other_rows, strict=True)
        if row is not None and row != other_row
    ]
    if not differing_pairs:
        return True
    spans = try_parse_reference_spans([row for row, _ in differing_pairs])
    other_spans = try_parse_reference_spans([row for _, row in differing_pairs])
    if spans is None or other_spans is None:
        return False
    return _collect_span_keys(spans) == _collect_span_keys(other_spans)


def _collect_span_keys(spans: RaggedSpans) -> set[tuple[int, object, object]]:
    """Return the row index, the label and the offsets or text of each span not labeled O."""
    keys: set[tuple[int, object, object]] = set()
    span_index = 0
    for row_index, labels in enumerate(spans.labels.to_lists()):
        for label in labels:
            location: object = (spans.starts[span_index], spans.ends[span_index])
            if spans.starts[span_index] < 0 and spans.texts is not None:
                location = spans.texts[span_index]
            if label != OUTSIDE:
                keys.add((row_index, label, location))
            span_index += 1
    return keys
