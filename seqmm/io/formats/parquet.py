"""Parquet files, with the label names that `datasets` stores in their metadata."""

import json

import pyarrow as pa

from ...engine.exceptions import InputError
from ..arrow_tables import collect_batches, convert_arrow_table
from ..input_file import InputFile
from ..input_table import InputTable

# Small, so that a highly compressed file reaches the size limit before it exhausts the memory.
_BATCH_SIZE = 256
_BUFFER_SIZE = 2**20
_MAX_CAUSE_LENGTH = 200


def read_parquet(input_file: InputFile) -> InputTable:
    """Read a Parquet file that has one row for each sequence."""
    try:
        arrow_table = _read_arrow_table(input_file)
    except InputError:  # The size limit. `InputError` is also a `ValueError`.
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        cause = cause[:_MAX_CAUSE_LENGTH].rstrip(".")
        raise input_file.build_error(
            f"the file cannot be read as Parquet: {cause}.",
            code="invalid_parquet",
            hint="Check that the path is correct and the file is complete.",
        ) from None
    features = _parse_features(arrow_table.schema)
    return convert_arrow_table(arrow_table, input_file.name, "Parquet", features)


def _read_arrow_table(input_file: InputFile) -> pa.Table:
    from pyarrow.parquet import ParquetFile  # Slow to import.

    with pa.OSFile(input_file.path) as stream:  # Arrow would interpret a string path as a URL.
        parquet_file = ParquetFile(stream, buffer_size=_BUFFER_SIZE, pre_buffer=False)
        batch_iterator = parquet_file.iter_batches(_BATCH_SIZE, use_threads=False)
        batches = collect_batches(batch_iterator, input_file)
        arrow_table = pa.Table.from_batches(batches, parquet_file.schema_arrow)
    arrow_table.validate(full=True)
    return arrow_table


def _parse_features(schema: pa.Schema) -> dict[str, object]:
    """Return the features that `datasets` stored, or {} if another tool wrote the file."""
    try:
        metadata = json.loads(schema.metadata[b"huggingface"])
        return dict(metadata["info"]["features"])
    except (ValueError, LookupError, TypeError):
        return {}
