"""Splits a wide, strictly tab-separated file without copying its cells, as CoNLL-U allows.

The lines of such a file rarely repeat, and most of its columns are never used.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...engine.inputs.ragged import RaggedArray
from ..arrow_lines import take_items
from ..input_file import InputFile
from ..input_table import LazyColumns
from .token_lines import ColumnEncoder, LineKind, LineLayout, LineLayoutBuilder, classify_comments

_TAB = ord("\t")
_NEWLINE = ord("\n")


@dataclass(frozen=True)
class _SplitBlock:
    """Views of one block's bytes. Each cell and each line includes its final tab or newline.

    Attributes:
        cells: The cells of all lines.
        lines: The lines.
        cell_offsets: Shape `(line_count + 1,)`: the index in `cells` of each line's first cell.
        first_bytes: Shape `(line_count,)`: the first byte of each line.
        has_control_characters: Whether the block has a byte below that of a tab. Such bytes have
            been treated as separators.
    """

    cells: pa.StringArray
    lines: pa.StringArray
    cell_offsets: np.ndarray
    first_bytes: np.ndarray
    has_control_characters: bool

    @property
    def token_mask(self) -> np.ndarray:
        """Whether each line starts with a digit."""
        return (self.first_bytes >= ord("0")) & (self.first_bytes <= ord("9"))


class _ColumnDecoder:
    """Encodes some columns while the file is read, and all others when one is first requested."""

    def __init__(self, names: Sequence[str], eager_names: Collection[str]) -> None:
        self._names = names
        self._encoders = {name: ColumnEncoder() for name in names if name in eager_names}
        self._blocks: list[bytes] = []

    def append(self, block: bytes, split_block: _SplitBlock) -> None:
        self._blocks.append(block)
        self._encode_block(split_block, self._encoders)

    def build_column(self, name: str) -> RaggedArray:
        if name not in self._encoders:
            self._encode_remaining_columns()
        column = self._encoders[name].build_column()
        cells = [cell[:-1] for cell in column.categories or ()]
        return RaggedArray(column.values, column.row_offsets, cells)

    def _encode_remaining_columns(self) -> None:
        encoders = {name: ColumnEncoder() for name in self._names if name not in self._encoders}
        for block in self._blocks:
            self._encode_block(_split_block(block), encoders)
        self._encoders |= encoders
        self._blocks = []

    def _encode_block(self, split_block: _SplitBlock, encoders: dict[str, ColumnEncoder]) -> None:
        first_cell_indices = split_block.cell_offsets[:-1][split_block.token_mask]
        for name, encoder in encoders.items():
            cell_indices = first_cell_indices + self._names.index(name)
            encoder.append(take_items(split_block.cells, cell_indices))


def try_split_tab_separated(
    input_file: InputFile, names: Sequence[str], eager_names: Collection[str]
) -> tuple[Mapping[str, RaggedArray], LineLayout] | None:
    """Split a file into the columns `names`, of which `eager_names` are likely to be used.

    Returns None unless each line is empty, a comment, or a digit followed by exactly those columns.
    """
    first_token_line = next((line for line in input_file.iter_lines() if line[0] not in "#\n"), "")
    if first_token_line.count("\t") != len(names) - 1:
        return None
    decoder = _ColumnDecoder(names, eager_names)
    layout_builder = LineLayoutBuilder()
    first_line_number = 1
    for block in input_file.iter_utf8_blocks():
        if not block.endswith(b"\n"):
            block += b"\n"
        split_block = _split_block(block)
        kinds = _try_classify_lines(split_block, len(names))
        if kinds is None:
            return None
        line_numbers = np.arange(first_line_number, first_line_number + len(kinds), dtype=np.int32)
        layout_builder.append(line_numbers, kinds, split_block.lines, np.arange(len(kinds)))
        decoder.append(block, split_block)
        first_line_number += len(kinds)
    return LazyColumns(names, decoder.build_column), layout_builder.build_layout()


def _split_block(block: bytes) -> _SplitBlock:
    byte_values = np.frombuffer(block, np.uint8)
    # One comparison finds tabs and newlines, whose codes are adjacent.
    separator_indices = np.flatnonzero(byte_values <= _NEWLINE)
    separators = byte_values.take(separator_indices)
    byte_offsets = np.zeros(len(separator_indices) + 1, np.int32)
    np.add(separator_indices, 1, out=byte_offsets[1:], casting="unsafe")
    cell_offsets = np.append(0, np.flatnonzero(separators == _NEWLINE) + 1)
    line_byte_offsets = byte_offsets.take(cell_offsets)
    return _SplitBlock(
        cells=_view_strings(block, byte_offsets),
        lines=_view_strings(block, line_byte_offsets),
        cell_offsets=cell_offsets,
        first_bytes=byte_values.take(line_byte_offsets[:-1]),
        has_control_characters=bool(separators.min() < _TAB),
    )


def _view_strings(block: bytes, byte_offsets: np.ndarray) -> pa.StringArray:
    buffers = [None, pa.py_buffer(byte_offsets), pa.py_buffer(block)]
    return pa.Array.from_buffers(pa.string(), len(byte_offsets) - 1, buffers)


def _try_classify_lines(split_block: _SplitBlock, column_count: int) -> np.ndarray | None:
    """Return the `LineKind` of each line, or None if any line is irregular."""
    token_mask = split_block.token_mask
    comment_mask = split_block.first_bytes == ord("#")
    empty_mask = split_block.first_bytes == _NEWLINE
    if split_block.has_control_characters or not (token_mask | comment_mask | empty_mask).all():
        return None
    # A comment that has the columns of a token may be a header.
    if not np.array_equal(token_mask, np.diff(split_block.cell_offsets) == column_count):
        return None
    kinds = np.full(len(token_mask), LineKind.TOKEN, np.int8)
    kinds[empty_mask] = LineKind.SENTENCE_BREAK
    comment_indices = np.flatnonzero(comment_mask)
    kinds[comment_indices] = classify_comments(take_items(split_block.lines, comment_indices))
    return kinds
