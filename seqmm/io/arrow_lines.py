"""A file's lines as Arrow arrays, which are matched and split without a Python object for each.

`pa.array` and `to_numpy` import pandas, which takes longer than scoring a file, so these functions
convert through buffers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.inputs.containers import view_arrow_integers
from ..engine.inputs.ragged import compute_row_offsets
from .input_file import InputFile


class LineBlock(NamedTuple):
    """Consecutive lines of a file, without their line endings."""

    line_numbers: np.ndarray  # int32, one-based
    lines: pa.StringArray


def iter_line_blocks(input_file: InputFile) -> Iterator[LineBlock]:
    """Yield all lines of `input_file`, in blocks."""
    first_line_number = 1
    for block in input_file.iter_utf8_blocks():
        block_text = build_string_array([block.removesuffix(b"\n")])
        lines = pc.split_pattern(block_text, "\n").flatten()
        next_line_number = first_line_number + len(lines)
        yield LineBlock(np.arange(first_line_number, next_line_number, dtype=np.int32), lines)
        first_line_number = next_line_number


def find_matching_lines(lines: pa.StringArray, pattern: str) -> np.ndarray:
    """Return the indices of the lines that fully match the RE2 expression `pattern`."""
    return find_lines_with_prefix(lines, rf"(?:{pattern})$")


def find_lines_with_prefix(lines: pa.StringArray, pattern: str) -> np.ndarray:
    """Return the indices of the lines whose start matches the RE2 expression `pattern`."""
    match_mask = pc.match_substring_regex(lines, rf"(?s)^(?:{pattern})")
    return np.flatnonzero(view_arrow_integers(match_mask.cast(pa.uint8())))


def take_items(array: pa.Array, indices: np.ndarray) -> pa.Array:
    """Return the items of an Arrow array at NumPy `indices`."""
    return array.take(build_integer_array(indices))


def build_integer_array(values: np.ndarray) -> pa.Int64Array:
    """Copy NumPy integers into an Arrow array."""
    buffers = [None, pa.py_buffer(values.astype(np.int64))]
    return pa.Array.from_buffers(pa.int64(), len(values), buffers)


def build_string_array(encoded_strings: list[bytes]) -> pa.StringArray:
    """Copy UTF-8 strings into an Arrow array."""
    lengths = list(map(len, encoded_strings))
    byte_offsets = compute_row_offsets(lengths).astype(np.int32)
    buffers = [None, pa.py_buffer(byte_offsets), pa.py_buffer(b"".join(encoded_strings))]
    return pa.Array.from_buffers(pa.string(), len(encoded_strings), buffers)
