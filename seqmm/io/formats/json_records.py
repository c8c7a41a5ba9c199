"""JSON and JSON Lines files, with one record for each sequence."""

import json
import re
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from ...engine.inputs.containers import convert_to_ragged
from ...engine.inputs.factorization import concatenate_ragged
from ...engine.inputs.provenance import Provenance
from ...engine.inputs.ragged import RaggedArray
from ..input_file import InputFile
from ..input_table import MAX_COLUMNS, InputTable, TableColumn
from ..read_options import ParseOptions
from .json_layouts import convert_to_record, extract_rows, try_extract_records_by_id

# The start of an object or of a list of strings, or a line of opening brackets only.
_JSON_START_PATTERN = re.compile(r'[\[\s]*(?:\{\s*"[^"]+"\s*:|\[")|[\[{]+$')
_WHITESPACE_PATTERN = re.compile(r"\s*")
_ARROW_BLOCK_SIZE = 2**19  # The bytes that one thread parses. No line can be longer.
_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def is_json_file(input_file: InputFile, options: ParseOptions) -> bool:
    """Return whether the name or first line indicates JSON, rather than a "[" token and its tag."""
    line = input_file.first_line.strip()
    if input_file.has_suffix(".json", ".jsonl") or _JSON_START_PATTERN.match(line):
        return True
    try:
        return isinstance(json.loads(line), list | dict | None)
    except (ValueError, RecursionError):
        return False


def read_json(input_file: InputFile, options: ParseOptions) -> InputTable:
    """Read a JSON or JSON Lines file."""
    table = _try_read_with_arrow(input_file)
    if table is None:
        table = _read_with_json_module(input_file, options)
    return table


def _try_read_with_arrow(input_file: InputFile) -> InputTable | None:
    """Read JSON Lines whose records all have the first one's flat schema, or else return None.

    Arrow is several times faster than the `json` module.
    """
    schema = _try_infer_schema(input_file.first_line)
    if schema is None:
        return None
    chunks_by_column: dict[str, list[TableColumn]] = {name: [] for name in schema.names}
    row_count = 0
    for block in input_file.iter_utf8_blocks():
        arrow_table = _try_parse_block(block.rstrip(), schema)
        if arrow_table is None:
            return None
        row_count += len(arrow_table)
        for name, chunks in chunks_by_column.items():
            column = arrow_table[name]
            if column.type == pa.list_(pa.string()):
                chunks.append(convert_to_ragged(column, name))  # Codes need less memory.
            else:
                chunks.append(column.chunk(0))
    if row_count == 1:  # A single object may hold whole columns.
        return None
    columns = {name: _concatenate_chunks(chunks) for name, chunks in chunks_by_column.items()}
    provenance = Provenance(input_file.name, line_numbers=np.arange(1, row_count + 1))
    return InputTable(provenance, "JSON Lines", columns)


def _try_infer_schema(line: str) -> pa.Schema | None:
    """Return the schema of a record of scalars and non-empty lists of scalars, or else None."""
    try:
        record = json.loads(line[:_ARROW_BLOCK_SIZE])
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict) or not 0 < len(record) <= MAX_COLUMNS:
        return None
    field_types = {name: _try_infer_type(value) for name, value in record.items()}
    if any(field_type is None for field_type in field_types.values()):
        return None
    try:
        return pa.schema(field_types)
    except UnicodeEncodeError:  # A key contains an unpaired surrogate.
        return None


def _try_infer_type(value: object) -> pa.DataType | None:
    if isinstance(value, list) and value and type(value[0]) in _ARROW_TYPES:
        return pa.list_(_ARROW_TYPES[type(value[0])])
    return _ARROW_TYPES.get(type(value))


def _try_parse_block(block: bytes, schema: pa.Schema) -> pa.Table | None:
    """Parse lines that are each one complete record of `schema`, or else return None."""
    from pyarrow import json as arrow_json  # Slow to import.

    byte_values = np.frombuffer(block, np.uint8)
    newline_indices = np.flatnonzero(byte_values == ord("\n"))
    # PyArrow 19 crashes on a line that is `null`, so check that every line starts an object.
    if not block.startswith(b"{") or (byte_values[newline_indices + 1] != ord("{")).any():
        return None
    read_options = arrow_json.ReadOptions(block_size=_ARROW_BLOCK_SIZE)
    parse_options = arrow_json.ParseOptions(schema, unexpected_field_behavior="error")
    try:
        arrow_table = arrow_json.read_json(pa.BufferReader(block), read_options, parse_options)
    except pa.ArrowInvalid:
        return None
    has_missing_values = any(column.null_count for column in arrow_table.columns)
    if has_missing_values or len(arrow_table) != len(newline_indices) + 1:
        return None
    return arrow_table.combine_chunks()


def _concatenate_chunks(chunks: list[TableColumn]) -> TableColumn:
    if isinstance(chunks[0], RaggedArray):
        return concatenate_ragged(chunks)
    return pa.concat_arrays(chunks)


def _read_with_json_module(input_file: InputFile, options: ParseOptions) -> InputTable:
    values, line_numbers = _parse_json_values(input_file)
    records_by_id = None
    if len(values) == 1:
        format_description = "JSON"
        records_by_id = try_extract_records_by_id(values[0], options.named_columns)
        rows = records_by_id or extract_rows(values[0])
    else:
        format_description = "JSON Lines"
        rows = values
    records = list(map(convert_to_record, rows))

    column_names = dict.fromkeys(chain.from_iterable(records))
    if len(column_names) > MAX_COLUMNS:
        raise input_file.build_error(
            f"the file exceeds the limit of {MAX_COLUMNS:,} columns.",
            code="too_many_columns",
            hint="Use the same keys in every record.",
        )
    columns = {}
    for name in column_names:
        columns[name] = [record.get(name) for record in records]

    if len(records) > len(line_numbers):  # The records of one document have no line numbers.
        provenance = Provenance(input_file.name)
    else:
        provenance = Provenance(input_file.name, line_numbers=np.array(line_numbers))
    has_document_ids = records_by_id is not None
    return InputTable(provenance, format_description, columns, has_document_ids=has_document_ids)


def _parse_json_values(input_file: InputFile) -> tuple[list[Any], list[int]]:
    """Return the file's consecutive top-level values, and the line on which each starts."""
    text = input_file.read_text()
    decoder = json.JSONDecoder()
    values = []
    line_numbers = []
    line_number = 1
    previous_start = 0
    start = _skip_whitespace(text, 0)
    while start < len(text):
        line_number += text.count("\n", previous_start, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except ValueError as error:
            # An integer with too many digits raises a plain `ValueError`, without a location.
            raise input_file.build_error(
                f"invalid JSON: {getattr(error, 'msg', error)}.",
                getattr(error, "lineno", line_number),
                code="invalid_json",
                hint="Correct the syntax.",
            ) from None
        except RecursionError:
            raise input_file.build_error(
                "the JSON value is nested too deeply.",
                line_number,
                code="json_too_deep",
                hint="Use a list of records.",
            ) from None
        values.append(value)
        line_numbers.append(line_number)
        previous_start = start
        start = _skip_whitespace(text, end)
    return values, line_numbers


def _skip_whitespace(text: str, offset: int) -> int:
    whitespace = _WHITESPACE_PATTERN.match(text, offset)
    return whitespace.end() if whitespace else offset
