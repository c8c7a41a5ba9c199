"""Converts the Arrow table of a Parquet file or a dataset to an `InputTable`."""

import json
from collections.abc import Iterable, Mapping

import pyarrow as pa

from ..engine.inputs.column_names import EXPORT_LABEL_KEYS
from ..engine.inputs.provenance import Provenance
from .input_file import InputFile
from .input_table import InputTable, TableColumn

# The keys under which a list feature nests its item type, and a span's struct its label.
_NESTED_FEATURE_KEYS = ("feature", *EXPORT_LABEL_KEYS)


def collect_batches(
    batches: Iterable[pa.RecordBatch | pa.Table], input_file: InputFile
) -> list[pa.RecordBatch | pa.Table]:
    """Return `batches` as a list, and raise as soon as they exceed `input_file.max_bytes`."""
    collected_batches = []
    byte_count = 0
    for batch in batches:
        byte_count += batch.nbytes
        input_file.check_size(byte_count)
        collected_batches.append(batch)
    return collected_batches


def convert_arrow_table(
    arrow_table: pa.Table, name: str, format_description: str, features: Mapping[str, object]
) -> InputTable:
    """Convert `arrow_table`, with label names from `features`, a serialized `datasets.Features`."""
    columns = {}
    for column_name, column in zip(arrow_table.column_names, arrow_table.columns, strict=True):
        columns[column_name] = _decode_json_column(column)
    label_names = {}
    for column_name, feature in features.items():
        class_names = _find_class_names(feature)
        if class_names:
            label_names[column_name] = dict(enumerate(class_names))
    return InputTable(Provenance(name), format_description, columns, label_names=label_names)


def _find_class_names(feature: object) -> list[str] | None:
    """Return the `ClassLabel` names of a list's items, or of the label in a span's struct."""
    match feature:
        case {"_type": "ClassLabel", "names": list(names)}:
            return list(map(str, names))
        case [item_feature]:
            return _find_class_names(item_feature)
        case dict():
            for key in _NESTED_FEATURE_KEYS:
                if key in feature:
                    return _find_class_names(feature[key])
    return None


def _contains_json(data_type: pa.DataType) -> bool:
    return "arrow.json" in str(data_type)


def _decode_json_column(column: pa.ChunkedArray) -> TableColumn:
    """Parse the JSON text in which `datasets` stores mixed types, such as [start, end, label]."""
    if not _contains_json(column.type):
        return column
    return [_decode_json_value(value, column.type) for value in column.to_pylist()]


def _decode_json_value(value: object, data_type: pa.DataType) -> object:
    if isinstance(value, list):
        return [_decode_json_value(item, data_type.value_type) for item in value]
    if isinstance(value, dict):
        return {
            key: _decode_json_value(item, data_type.field(key).type) for key, item in value.items()
        }
    if isinstance(value, str) and _contains_json(data_type):
        return json.loads(value)
    return value
