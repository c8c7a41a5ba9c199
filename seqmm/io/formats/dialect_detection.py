"""Detects the delimiter and the header of a delimited file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from ...engine.inputs.column_names import (
    ENTITY_TAG_PATTERN,
    find_equivalent_names,
    find_known_column_names,
)
from ...engine.inputs.ragged import RaggedArray
from ...engine.messages import format_value
from ..cell_patterns import LIST_LITERAL_PATTERN, contains_only_matches, get_distinct_cells
from ..input_file import InputFile
from ..input_table import MAX_COLUMNS
from ..read_options import ParseOptions
from .token_lines import (
    METADATA_COMMENT_PATTERN,
    ColumnCountError,
    LineKind,
    TokenLines,
    iter_rows,
    split_token_lines,
)

_HEADER_SEARCH_ROW_COUNT = 50
# The delimiters to try for each value of `reader`, in order.
_CANDIDATE_DELIMITERS = {None: "\t;,| ", "csv": "\t;,|", "conll": "\t ", "conllu": "\t "}
_NON_TOKEN_PREFIXES = ("#", "-DOCSTART-", "-X-")
# If all other cells of a column match one of these, a first cell that does not is a column name.
_VALUE_PATTERNS = (ENTITY_TAG_PATTERN, r"-?[\d.]+", LIST_LITERAL_PATTERN)


@dataclass(frozen=True)
class Dialect:
    """How a delimited file is written.

    Attributes:
        delimiter: The character between cells. A space stands for any run of whitespace.
        header: The header if known column names identify it, or else an empty list.
        first_line_number: The number of the first line after that header.
        sample_row: A row that has the columns that every token must have.
    """

    delimiter: str
    header: list[str]
    first_line_number: int
    sample_row: list[str]


def split_with_detected_dialect(
    input_file: InputFile, options: ParseOptions
) -> tuple[Dialect, TokenLines]:
    """Split the file at the first candidate delimiter that gives every token the same columns."""
    delimiters = options.delimiter or _CANDIDATE_DELIMITERS[options.reader]
    errors: list[ColumnCountError] = []
    for delimiter in delimiters:
        is_last_candidate = delimiter == delimiters[-1]
        try:
            dialect = _detect_dialect(input_file, options, delimiter)
        except ColumnCountError as error:
            # Invalid CSV quoting is irrelevant if the file does not use this delimiter.
            if is_last_candidate or delimiter in input_file.first_line:
                errors.append(error)
            continue

        has_several_columns = any(dialect.sample_row[1:])
        is_single_column_file = is_last_candidate and not errors
        if has_several_columns or is_single_column_file:
            try:
                return dialect, split_token_lines(
                    input_file, delimiter, dialect.first_line_number, dialect.sample_row
                )
            except ColumnCountError as error:
                errors.append(error)
    # The delimiter that parsed the most lines is probably the intended one.
    raise max(errors, key=lambda error: error.line_number)


def _detect_dialect(input_file: InputFile, options: ParseOptions, delimiter: str) -> Dialect:
    """Find the header and a sample row in the first rows, assuming that `delimiter` is correct."""
    numbered_rows = _iter_non_blank_rows(input_file, delimiter)
    leading_rows = dict(islice(numbered_rows, _HEADER_SEARCH_ROW_COUNT))

    header = []
    first_line_number = 1
    header_line_number = _find_header_line(leading_rows, options)
    if header_line_number is not None:
        header = _strip_row(leading_rows[header_line_number])
        first_line_number = header_line_number + 1

    data_rows = [row for number, row in leading_rows.items() if number >= first_line_number]
    if not data_rows:
        raise input_file.build_no_tokens_error()
    remaining_rows = (row for _, row in numbered_rows)
    sample_row = _select_sample_row(data_rows, remaining_rows, delimiter)
    if len(sample_row) > MAX_COLUMNS:
        raise input_file.build_error(
            f"the file exceeds the limit of {MAX_COLUMNS:,} columns.",
            code="too_many_columns",
            hint='If each line is a sentence of tags, set `reader="tag-lines"`.',
        )

    header = _align_header(header, sample_row)
    if header and len(header) != len(sample_row):
        sample_row = header
    return Dialect(delimiter, header, first_line_number, sample_row)


def _iter_non_blank_rows(input_file: InputFile, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    for line_number, row in iter_rows(input_file, delimiter):
        if "".join(row).strip():
            yield line_number, row


def _select_sample_row(
    data_rows: list[list[str]], remaining_rows: Iterator[list[str]], delimiter: str
) -> list[str]:
    """Return the first token's row, or the first row if all look like comments or markers."""
    token_rows = (row for row in chain(data_rows, remaining_rows) if not _has_non_token_prefix(row))
    first_row = next(token_rows, data_rows[0])
    if delimiter != " ":
        return first_row
    # If the first token is a space, its row lacks one cell.
    second_row = next(token_rows, first_row)
    return max(first_row, second_row, key=len)


def _align_header(header: list[str], sample_row: list[str]) -> list[str]:
    """Correct the two conventions in which a header and a token differ by one cell."""
    if len(header) > len(sample_row) and header[0] == "#":
        return header[1:]
    if header and len(header) == len(sample_row) - 1 and sample_row[-1]:
        return ["", *header]  # R writes no name for its column of row numbers.
    return header


def _find_header_line(rows: dict[int, list[str]], options: ParseOptions) -> int | None:
    """Return the line number of the last row before any entity tag that names columns.

    Such a row has two known column names, or the name of a column that the user passed.
    """
    if options.header is False:
        return None
    file_has_tags = any(map(_has_entity_tag, rows.values()))
    header_line_number = None
    preceding_cell_counts = set()
    for line_number, row in rows.items():
        if _has_entity_tag(row):
            break
        cells = [cell for cell in _strip_row(row) if cell]
        if _is_comment_row(row, cells):
            continue
        # Without entity tags, an earlier row with as many cells may already be a token.
        may_follow_token = not file_has_tags and len(cells) in preceding_cell_counts
        if not may_follow_token and _contains_column_names(cells, options.named_columns):
            header_line_number = line_number
        preceding_cell_counts.add(len(cells))
    return header_line_number


def _contains_column_names(cells: list[str], named_columns: Sequence[str | int]) -> bool:
    if len(find_known_column_names(cells)) > 1:
        return True
    return any(find_equivalent_names(cells, name) for name in named_columns)


def _is_comment_row(row: list[str], non_empty_cells: list[str]) -> bool:
    """Return whether `row` is a comment or a marker. "# word tag" is a header instead."""
    if not _has_non_token_prefix(row):
        return False
    if re.fullmatch(METADATA_COMMENT_PATTERN, " ".join(row)):
        return True
    return len(find_known_column_names(non_empty_cells)) < len(non_empty_cells) - 1


def _has_non_token_prefix(row: list[str]) -> bool:
    return row[0].lstrip().startswith(_NON_TOKEN_PREFIXES)


def _strip_row(row: list[str]) -> list[str]:
    return [cell.strip().strip('"') for cell in row]


def _has_entity_tag(row: list[str]) -> bool:
    return any(re.fullmatch(ENTITY_TAG_PATTERN, cell) for cell in _strip_row(row))


def detect_first_row_header(
    input_file: InputFile, options: ParseOptions, token_lines: TokenLines
) -> list[str]:
    """Return the first token's cells if they are a header, or else an empty list.

    Each known column name is evidence of a header, and so is each cell that differs in kind from
    the rest of its column. Two items of evidence decide. One is ambiguous, unless the other cells
    all recur in their columns.
    """
    token_line_numbers = token_lines.layout.line_numbers[LineKind.TOKEN]
    if not len(token_line_numbers):
        return []
    first_row = [get_distinct_cells(column)[0] for column in token_lines.columns]
    if options.header is not None:
        return first_row if options.header else []
    if _has_entity_tag(first_row):
        return []

    evidence_count = len(find_known_column_names(first_row))
    evidence_count += sum(map(_is_first_cell_an_outlier, token_lines.columns))
    if evidence_count > 1:
        return first_row
    if evidence_count == 1 and not _has_only_recurring_unknown_cells(first_row, token_lines):
        raise input_file.build_error(
            f"{format_value(' '.join(first_row))} could be a header or a token.",
            int(token_line_numbers[0]),
            code="ambiguous_header",
            hint="Set `header=True` or `header=False`.",
        )
    return []


def _is_first_cell_repeated(column: RaggedArray) -> bool:
    # Codes are assigned in order of occurrence, so the first cell has code 0.
    return not column.values[1:].all()


def _is_first_cell_an_outlier(column: RaggedArray) -> bool:
    """Return whether the first cell is the only one that is not an entity tag, number or list."""
    distinct_cells = get_distinct_cells(column)
    first_cell = distinct_cells[0]
    other_cells = distinct_cells[1:]
    if not first_cell or not other_cells or _is_first_cell_repeated(column):
        return False
    for pattern in _VALUE_PATTERNS:
        if contains_only_matches(other_cells, pattern):
            return not contains_only_matches([first_cell], pattern)
    return False


def _has_only_recurring_unknown_cells(first_row: list[str], token_lines: TokenLines) -> bool:
    """Return whether some cells are not known column names, and each recurs in its column."""
    columns = [
        column
        for cell, column in zip(first_row, token_lines.columns, strict=True)
        if cell and not find_known_column_names([cell])
    ]
    return bool(columns) and all(map(_is_first_cell_repeated, columns))
