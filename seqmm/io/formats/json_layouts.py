"""Finds the rows, one for each sequence, in the layouts that a JSON document can have."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from ...engine.inputs.column_names import (
    ENTITY_TAG_PATTERN,
    EXPORT_LABEL_KEYS,
    find_equivalent_names,
    find_known_column_names,
)

JsonObject = dict[str, Any]


def extract_rows(document: Any) -> list[Any]:
    """Return the rows of a document that lists them, wraps them, holds columns or is one row."""
    match document:
        case [str(), dict()] | [str() | int(), *_] | []:  # One spaCy pair, or one row of labels.
            return [document]
        case list() if not _is_single_sequence(document):
            return document
        case {"columns": list(names), "data": list(rows)} if _has_only_type(rows, list):
            return _convert_pandas_split(names, rows, document.get("index"))
        case {"text": str()} | {"sentence": str()} | {"full_text": str()}:
            return [document]
        case dict() if _has_only_type(document.values(), dict):
            return _convert_pandas_nested(document)
        case dict():
            return _extract_from_list_values(document)
    return [document]


def try_extract_records_by_id(
    document: object, named_columns: Sequence[str | int]
) -> list[JsonObject] | None:
    """Convert an object that maps ids to spans or to records. Return None for any other layout.

    The keys are ids if none of them is a known column name or one of `named_columns`.
    """
    if not isinstance(document, dict) or not document:
        return None
    if all(map(_is_span_list, document.values())):
        records = [{"id": key, "spans": spans} for key, spans in document.items()]
    elif all(map(_is_record, document.values())) and not all(map(str.isdecimal, document)):
        records = [{"id": key, **record} for key, record in document.items()]
    else:
        return None
    return None if _has_column_name(document, named_columns) else records


def _has_column_name(keys: Collection[str], named_columns: Sequence[str | int]) -> bool:
    # A key with a digit, such as "doc_1" or "test-pred-7", is not one of the known names.
    if find_known_column_names(key for key in keys if not re.search(r"\d", key)):
        return True
    return any(find_equivalent_names(keys, name) for name in named_columns)


def _is_span_list(value: object) -> bool:
    if not isinstance(value, list):
        return False
    return not value or (_is_single_sequence(value) and not _is_word_pair(value[0]))


def _is_word_pair(item: object) -> bool:
    return isinstance(item, list) and len(item) == 2


def _is_record(value: object) -> bool:
    """Return whether `value` is an object with a list under a known column name."""
    if not isinstance(value, dict):
        return False
    return any(isinstance(item, list) and _is_known_name(key) for key, item in value.items())


@lru_cache(maxsize=256)
def _is_known_name(key: str) -> bool:
    return bool(find_known_column_names([key]))


def convert_to_record(row: object) -> JsonObject:
    """Return a row as an object, whose keys become column names."""
    match row:
        case [str(text), dict(annotations)]:  # A spaCy training pair.
            return {"text": text, **annotations}
        case dict():
            return row
    return {"labels": row}  # A list, or a language model's response, which may be text or null.


def _convert_pandas_split(
    column_names: list[object], rows: list[list[object]], index: object
) -> list[JsonObject]:
    """Convert the output of `DataFrame.to_json(orient="split")`."""
    keys = list(map(str, column_names))
    records = [dict(zip(keys, row, strict=False)) for row in rows]
    if isinstance(index, list):
        return _add_index(records, index)
    return records


def _convert_pandas_nested(document: dict[str, JsonObject]) -> list[JsonObject]:
    """Convert the output of `DataFrame.to_json` with `orient="index"` or `orient="columns"`."""
    if all(map(str.isdecimal, document)):
        return _add_index(list(document.values()), list(document))
    index = list(next(iter(document.values())))
    if any(list(column) != index for column in document.values()):
        return [document]
    records = []
    for key in index:
        records.append({name: column[key] for name, column in document.items()})
    return _add_index(records, index)


def _add_index(records: list[JsonObject], index: Iterable[object]) -> list[JsonObject]:
    key_by_row = dict(enumerate(index))  # The index may be shorter than the records.
    return [
        {"index": key_by_row.get(row_index), **record} for row_index, record in enumerate(records)
    ]


def _extract_from_list_values(document: JsonObject) -> list[Any]:
    """Return the rows of an object that holds whole columns, wraps its records or is one record."""
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    nested_keys = [key for key, value in lists.items() if _is_list_of_rows(value, list)]
    if nested_keys:
        return _transpose_columns(lists, nested_keys)
    return _find_wrapped_records(lists.values()) or [document]


def _find_wrapped_records(lists: Iterable[list[Any]]) -> list[JsonObject] | None:
    """Return the only list of records among `lists`, or None."""
    record_lists = [values for values in lists if _is_list_of_rows(values, dict)]
    if len(record_lists) != 1:
        return None
    [records] = record_lists
    is_label_studio_task = "result" in records[0]  # The list holds one task's annotations.
    return None if is_label_studio_task else records


def _transpose_columns(lists: dict[str, list[Any]], nested_keys: list[str]) -> list[JsonObject]:
    """Convert columns to records, omitting flat lists of another length, such as label names."""
    row_count = max(len(lists[key]) for key in nested_keys)
    columns = {
        key: values
        for key, values in lists.items()
        if key in nested_keys or len(values) == row_count
    }
    return [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]


def _has_only_type(values: Iterable[object], expected_type: type) -> bool:
    return set(map(type, values)) == {expected_type}


def _is_list_of_rows(values: list[Any], row_type: type) -> bool:
    return type(values[0]) is row_type and not _is_single_sequence(values)


def _is_single_sequence(items: list[Any]) -> bool:
    """Return whether non-empty `items` are the spans, mentions or tagged words of one sequence."""
    match items[0]:
        case [int(), int(), str()]:
            return True
        case dict(first_item):  # A record either contains a list or has no label.
            has_label = any(isinstance(first_item.get(key), str | int) for key in EXPORT_LABEL_KEYS)
            has_list = any(isinstance(value, list) for value in first_item.values())
            return has_label and not has_list
        case [str(word), str()] if not re.fullmatch(ENTITY_TAG_PATTERN, word):
            return _has_only_type(items, list) and set(map(len, items)) == {2}
    return False
