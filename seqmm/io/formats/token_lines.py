"""Splits a file with one token per line into dictionary-encoded columns, using Arrow."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from itertools import islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.exceptions import InputError
from ...engine.inputs.column_names import ENTITY_TAG_PATTERN
from ...engine.inputs.containers import view_arrow_integers
from ...engine.inputs.ragged import RaggedArray, compute_row_offsets
from ...engine.messages import format_count, format_value
from ..arrow_lines import (
    LineBlock,
    build_string_array,
    find_lines_with_prefix,
    find_matching_lines,
    iter_line_blocks,
    take_items,
)
from ..cell_patterns import get_distinct_cells
from ..feature_columns import replace_cells
from ..input_file import InputFile
from ..input_table import CUSTOM_FORMAT_HINT

CSV_DELIMITERS = ",;"  # Only with these can a quoted cell contain the delimiter or a line break.
METADATA_COMMENT_PATTERN = r"#\s*[\w.]+(?: id)?\s*=(?: .*)?"  # Such as "# sent_id = 4".

_UNIT_SEPARATOR = "\x1f"  # Replaces the delimiter in rows whose quotes have been removed.
_CSV_CHUNK_SIZE = 50_000
_TAGGED_HASHTAG_PATTERN = rf"#[^#\s]+\W(?:{ENTITY_TAG_PATTERN})"


class LineKind(IntEnum):
    """What a line contains. Compare arrays with `.value`, because NumPy is slow with enums."""

    TOKEN = auto()
    SENTENCE_BREAK = auto()  # A blank line, or conlleval's "-X-".
    COMMENT = auto()
    DOCSTART = auto()
    NEWDOC_COMMENT = auto()
    TEXT_COMMENT = auto()
    SENTENCE_ID_COMMENT = auto()
    INVALID = auto()


# What the comments with a meaning start with.
_COMMENT_PREFIX_PATTERNS = {
    LineKind.TEXT_COMMENT: r"#\s*text\s*= ",
    LineKind.SENTENCE_ID_COMMENT: r"#\s*sent_id\s*= ",
    LineKind.NEWDOC_COMMENT: r"# ?newdoc\b",
}
_KINDS_WITH_VALUES = (LineKind.TEXT_COMMENT, LineKind.SENTENCE_ID_COMMENT)


class ColumnCountError(InputError):
    """A line does not split into the file's columns, possibly because the delimiter is wrong."""

    def __init__(self, error: InputError, line_number: int) -> None:
        super().__init__(error.notice)
        self.line_number = line_number


@dataclass(frozen=True)
class LineLayout:
    """The location of each kind of line in a file, and the values of its comments.

    Attributes:
        line_numbers: The one-based numbers of the lines of each kind.
        comment_values: The value of each "# text = ..." and each "# sent_id = ..." comment.
    """

    line_numbers: dict[LineKind, np.ndarray]
    comment_values: dict[LineKind, pa.StringArray]

    def take_tokens(self, keep_mask: np.ndarray) -> Self:
        """Return a copy with only the tokens where `keep_mask` is true."""
        token_line_numbers = self.line_numbers[LineKind.TOKEN][keep_mask]
        return replace(self, line_numbers=self.line_numbers | {LineKind.TOKEN: token_line_numbers})


class LineLayoutBuilder:
    """Collects a `LineLayout` block by block."""

    def __init__(self) -> None:
        # A bytearray grows in place, whereas concatenating arrays would need a second copy.
        self._line_number_buffers = {kind: bytearray() for kind in LineKind}
        self._comment_blocks = {kind: [build_string_array([])] for kind in _KINDS_WITH_VALUES}

    def append(
        self, line_numbers: np.ndarray, kinds: np.ndarray, lines: pa.StringArray, codes: np.ndarray
    ) -> None:
        """Append a block, whose line `i` has the kind `kinds[i]` and the text `lines[codes[i]]`."""
        for kind, buffer in self._line_number_buffers.items():
            buffer.extend(line_numbers[kinds == kind.value].data)
        for kind, blocks in self._comment_blocks.items():
            blocks.append(take_items(lines, codes[kinds == kind.value]))

    def build_layout(self) -> LineLayout:
        line_numbers = {
            kind: np.frombuffer(buffer, np.int32)
            for kind, buffer in self._line_number_buffers.items()
        }
        comment_values = {
            kind: _extract_comment_values(pa.concat_arrays(blocks))
            for kind, blocks in self._comment_blocks.items()
        }
        return LineLayout(line_numbers, comment_values)


def _extract_comment_values(comments: pa.StringArray) -> pa.StringArray:
    """Return the value of each "# key = value" comment."""
    keys_and_values = pc.split_pattern(comments, "=", max_splits=1).flatten()
    values = take_items(keys_and_values, np.arange(1, len(keys_and_values), 2))
    return pc.utf8_trim_whitespace(values)


@dataclass(frozen=True)
class TokenLines:
    """The tokens of a file, before they are grouped into sequences.

    Attributes:
        columns: Each is a dictionary-encoded `RaggedArray` of one row, with a cell for each token.
        layout: The lines of the tokens, and all other lines.
    """

    columns: list[RaggedArray]
    layout: LineLayout

    def drop_tokens(self, drop_mask: np.ndarray) -> Self:
        """Return a copy without the tokens where `drop_mask` is true."""
        if not drop_mask.any():
            return self
        keep_mask = ~drop_mask
        columns = [take_cells(column, keep_mask) for column in self.columns]
        return replace(self, columns=columns, layout=self.layout.take_tokens(keep_mask))


@dataclass(frozen=True)
class _SplitLines:
    """Lines split into cells. A token line `i` has its cells from `cells[cell_starts[i]]` on."""

    kinds: np.ndarray
    cells: pa.StringArray
    cell_starts: np.ndarray


class ColumnEncoder:
    """Dictionary-encodes one column block by block, so that its repeated cells are not stored."""

    def __init__(self) -> None:
        self._dictionaries: list[pa.StringArray] = []
        self._code_blocks: list[np.ndarray] = []

    def append(self, cells: pa.StringArray, indices: np.ndarray | None = None) -> None:
        """Append `cells[indices]` to the column, or all `cells` if `indices` is None."""
        encoded_cells = cells.dictionary_encode()
        dictionary = encoded_cells.dictionary
        codes = view_arrow_integers(encoded_cells.indices)
        codes = codes.astype(np.min_scalar_type(len(dictionary)))
        self._dictionaries.append(dictionary)
        self._code_blocks.append(codes if indices is None else codes.take(indices))

    def build_column(self) -> RaggedArray:
        """Return the cells as one row. Their codes are in order of first occurrence."""
        merged = pa.concat_arrays(self._dictionaries).dictionary_encode()
        code_type = np.min_scalar_type(len(merged.dictionary))
        merged_codes = view_arrow_integers(merged.indices).astype(code_type)
        dictionary_offsets = compute_row_offsets(list(map(len, self._dictionaries)))
        code_blocks = [
            merged_codes[offset:].take(block)
            for offset, block in zip(dictionary_offsets[:-1], self._code_blocks, strict=True)
        ]
        codes = np.concatenate(code_blocks)
        return RaggedArray(codes, compute_row_offsets([len(codes)]), merged.dictionary.to_pylist())


def strip_cells(column: RaggedArray) -> RaggedArray:
    """Strip the spaces around each cell. A cell that consists of spaces is a token, and stays."""
    return replace_cells(column, [cell.strip(" ") or cell for cell in get_distinct_cells(column)])


def take_cells(column: RaggedArray, indices_or_mask: np.ndarray) -> RaggedArray:
    """Return the selected cells as one row, without the categories that no longer occur."""
    codes = column.values[indices_or_mask]
    categories = np.array(column.categories, object)
    used_mask = np.bincount(codes, minlength=len(categories)) > 0
    new_codes = (used_mask.cumsum() - 1).astype(codes.dtype)
    row_offsets = compute_row_offsets([len(codes)])
    return RaggedArray(new_codes.take(codes), row_offsets, categories[used_mask].tolist())


def iter_rows(input_file: InputFile, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and cells. This is slow: use it for samples and quoted CSV."""
    if delimiter in CSV_DELIMITERS:
        yield from _iter_csv_rows(input_file, delimiter)
    else:
        for line_number, line in enumerate(input_file.iter_lines(), 1):
            yield line_number, _split_line(line.rstrip("\n"), delimiter)


def _iter_csv_rows(input_file: InputFile, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(input_file.iter_lines(), delimiter=delimiter, strict=True)
    # Two unescaped `"` tokens are valid CSV for one cell that contains all rows between them.
    merged_rows_pattern = re.compile(f"{delimiter}.*\n|.*\n.*{delimiter}$", re.DOTALL)
    line_number = 1
    try:
        for cells in reader:
            is_multiline = reader.line_num > line_number
            if is_multiline and any(map(merged_rows_pattern.match, cells)):
                raise _build_csv_error(input_file, line_number, "a quoted cell contains other rows")
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise _build_csv_error(input_file, line_number, str(error)) from None


def split_token_lines(
    input_file: InputFile, delimiter: str, first_line_number: int, sample_row: list[str]
) -> TokenLines:
    """Split the lines from `first_line_number` on.

    Raises:
        ColumnCountError: If a token does not have the columns of `sample_row`.
    """
    if delimiter in CSV_DELIMITERS and _contains_quotes(input_file):
        separator = _UNIT_SEPARATOR
        blocks = _iter_unquoted_blocks(input_file, delimiter)
    else:
        separator = delimiter
        blocks = iter_line_blocks(input_file)

    encoders = [ColumnEncoder() for _ in sample_row]
    layout_builder = LineLayoutBuilder()
    for block in blocks:
        start_index = int(block.line_numbers.searchsorted(first_line_number))
        line_numbers = block.line_numbers[start_index:]

        # Most lines are repeated, so only the distinct lines are classified and split.
        encoded_lines = block.lines[start_index:].dictionary_encode()
        distinct_lines = encoded_lines.dictionary
        line_codes = view_arrow_integers(encoded_lines.indices)
        split_lines = _split_lines(distinct_lines, separator, sample_row)
        kinds = split_lines.kinds[line_codes]

        invalid_indices = np.flatnonzero(kinds == LineKind.INVALID.value)
        if len(invalid_indices):
            line_index = int(invalid_indices[0])
            line = encoded_lines[line_index].as_py().replace(separator, delimiter)
            line_number = int(line_numbers[line_index])
            raise _build_column_count_error(input_file, line_number, line, delimiter, sample_row)

        if separator != delimiter:  # A comment's value can contain the delimiter.
            distinct_lines = pc.replace_substring(distinct_lines, separator, delimiter)
        layout_builder.append(line_numbers, kinds, distinct_lines, line_codes)
        _append_tokens(encoders, split_lines, line_codes[kinds == LineKind.TOKEN.value])

    columns = [encoder.build_column() for encoder in encoders]
    return TokenLines(columns, layout_builder.build_layout())


def _contains_quotes(input_file: InputFile) -> bool:
    return any('"' in text_chunk for text_chunk in input_file.iter_text_chunks())


def _iter_unquoted_blocks(input_file: InputFile, delimiter: str) -> Iterator[LineBlock]:
    """Yield the rows of a CSV file as lines with `_UNIT_SEPARATOR` between their cells."""
    rows = _iter_csv_rows(input_file, delimiter)
    while True:
        lines_by_number = {
            line_number: _UNIT_SEPARATOR.join(cells).encode()
            for line_number, cells in islice(rows, _CSV_CHUNK_SIZE)
        }
        if not lines_by_number:
            return
        line_numbers = np.array(list(lines_by_number), np.int32)
        yield LineBlock(line_numbers, build_string_array(list(lines_by_number.values())))


def _append_tokens(
    encoders: list[ColumnEncoder], split_lines: _SplitLines, token_line_codes: np.ndarray
) -> None:
    """Append a token for each of `token_line_codes`, which are indices into `split_lines`."""
    token_mask = split_lines.kinds == LineKind.TOKEN.value
    cell_starts = split_lines.cell_starts[token_mask]
    token_index_by_line = token_mask.cumsum() - 1
    token_indices = token_index_by_line[token_line_codes]
    for column_index, encoder in enumerate(encoders):
        cells = take_items(split_lines.cells, cell_starts + column_index)
        encoder.append(cells, token_indices)


def _split_lines(lines: pa.StringArray, separator: str, sample_row: list[str]) -> _SplitLines:
    """Classify and split `lines`. Only tokens with an unexpected cell count go through Python."""
    if separator == " ":
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        rows = pc.split_pattern(lines, separator)
    row_offsets = view_arrow_integers(rows.offsets)
    cell_starts = row_offsets[:-1].copy()
    kinds = _classify_lines(lines, separator)

    irregular_mask = (kinds == LineKind.TOKEN.value) & (np.diff(row_offsets) != len(sample_row))
    irregular_indices = np.flatnonzero(irregular_mask)
    irregular_lines = take_items(lines, irregular_indices).to_pylist()
    repaired_cells: list[str] = []  # These are appended after the cells that Arrow split.
    for line_index, line in zip(irregular_indices.tolist(), irregular_lines, strict=True):
        line_cells = _try_repair_line(line, separator, sample_row)
        if line_cells is not None:
            cell_starts[line_index] = row_offsets[-1] + len(repaired_cells)
            repaired_cells += line_cells
        elif line.lstrip().startswith("#") and not re.fullmatch(_TAGGED_HASHTAG_PATTERN, line):
            kinds[line_index] = LineKind.COMMENT
        else:
            kinds[line_index] = LineKind.INVALID

    repaired_array = build_string_array(list(map(str.encode, repaired_cells)))
    return _SplitLines(kinds, pa.concat_arrays([rows.flatten(), repaired_array]), cell_starts)


def _classify_lines(lines: pa.StringArray, separator: str) -> np.ndarray:
    """Return the `LineKind` of each line, without considering its number of cells."""
    escaped_separator = rf"\x{ord(separator):02x}"
    # With spaces as the separator, "# word" could be the token "#" and its tag.
    prose_comment = "" if separator == " " else rf"#+ +[^{escaped_separator} ].*"
    header_underline = rf"---+(?:[{escaped_separator} ]+---+)+"
    patterns = {  # The last match wins.
        LineKind.COMMENT: f"{METADATA_COMMENT_PATTERN}|{prose_comment}|{header_underline}",
        **{kind: f"{prefix}.*" for kind, prefix in _COMMENT_PREFIX_PATTERNS.items()},
        LineKind.DOCSTART: r"-DOCSTART-.*",
        LineKind.SENTENCE_BREAK: rf"[\s\pZ{escaped_separator}]*|-X-(?:[\s{escaped_separator}].*)?",
    }
    # One pass over all lines finds the few that are not tokens.
    any_pattern = "|".join(patterns.values())
    non_token_indices = find_matching_lines(lines, rf"\s*(?:{any_pattern})")
    non_token_lines = take_items(lines, non_token_indices)

    kinds = np.full(len(lines), LineKind.TOKEN, np.int8)
    for kind, pattern in patterns.items():
        match_indices = find_matching_lines(non_token_lines, rf"\s*(?:{pattern})")
        kinds[non_token_indices[match_indices]] = kind
    return kinds


def classify_comments(comments: pa.StringArray) -> np.ndarray:
    """Return the `LineKind` of each line, given that all are comments."""
    kinds = np.full(len(comments), LineKind.COMMENT, np.int8)
    for kind, prefix_pattern in _COMMENT_PREFIX_PATTERNS.items():
        indices = np.flatnonzero(kinds == LineKind.COMMENT.value)
        match_indices = find_lines_with_prefix(take_items(comments, indices), prefix_pattern)
        kinds[indices[match_indices]] = kind
    return kinds


def _split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return re.findall(r"\S+", line, re.ASCII)
    return line.split(delimiter)


def _try_repair_line(line: str, separator: str, sample_row: list[str]) -> list[str] | None:
    """Return the line's cells if only whitespace or trailing empty cells are irregular."""
    column_count = len(sample_row)
    cells = _split_line(line, separator)
    has_extra_value = any(cells[column_count:])
    has_missing_value = any(sample_row[len(cells) :])
    if not has_extra_value and not has_missing_value:
        padding = [""] * (column_count - len(cells))
        return cells[:column_count] + padding
    if separator not in " \t" or line.startswith("#"):
        return None
    cells = _split_line(line, " ")
    if line.startswith(" ") and len(cells) < column_count:  # The token is a space.
        cells.insert(0, " ")
    return cells if len(cells) == column_count else None


def _build_csv_error(input_file: InputFile, line_number: int, cause: str) -> ColumnCountError:
    error = input_file.build_error(
        f"invalid CSV ({cause}).",
        line_number,
        code="invalid_csv",
        hint='Escape the token " as """", or use tabs as the delimiter.',
    )
    return ColumnCountError(error, line_number)


def _build_column_count_error(
    input_file: InputFile, line_number: int, line: str, delimiter: str, sample_row: list[str]
) -> ColumnCountError:
    error = input_file.build_error(
        f"expected {format_count(len(sample_row), 'column')} as in"
        f" {format_value(delimiter.join(sample_row))}, got {format_value(line)}.",
        line_number,
        code="column_count_mismatch",
        hint=[
            "Use the same columns for every token, and remove other lines, such as scores.",
            'If each line is a sentence of tags, set `reader="tag-lines"`.',
            "If the columns have another separator, set `delimiter`.",
            CUSTOM_FORMAT_HINT,
        ],
    )
    return ColumnCountError(error, line_number)
