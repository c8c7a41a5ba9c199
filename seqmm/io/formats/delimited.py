"""CoNLL, CoNLL-U and CSV files, in which a delimiter separates the columns."""

import re
from dataclasses import replace

import numpy as np

from ...engine.inputs.column_names import ENTITY_TAG_PATTERN, deduplicate_column_names
from ...engine.inputs.ragged import RaggedArray
from ...engine.messages import format_value
from ..cell_patterns import compute_match_mask, get_distinct_cells
from ..feature_columns import replace_cells
from ..input_file import InputFile
from ..input_table import CUSTOM_FORMAT_HINT, InputTable
from ..read_options import ParseOptions
from .conllu import build_conllu_table, try_name_conllu_columns, try_split_standard_conllu
from .dialect_detection import detect_first_row_header, split_with_detected_dialect
from .segmentation import build_sequence_table
from .token_lines import CSV_DELIMITERS, LineKind, TokenLines, strip_cells

_DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_QUOTED_CELL_PATTERN = re.compile('"(?P<content>(?:[^"]|"")+)"')


def read_delimited(input_file: InputFile, options: ParseOptions) -> InputTable:
    """Read a CoNLL, CoNLL-U or CSV file, with one row for each sequence."""
    if input_file.first_line.startswith("#FORMAT=WebAnno"):
        raise input_file.build_error(
            "WebAnno TSV is not supported.",
            code="unsupported_format",
            hint=["Export the annotations as CoNLL.", CUSTOM_FORMAT_HINT],
        )
    conllu_lines = try_split_standard_conllu(input_file, options)
    if conllu_lines is not None:
        return build_conllu_table(input_file, options, conllu_lines)
    dialect, token_lines = split_with_detected_dialect(input_file, options)
    conllu_lines = try_name_conllu_columns(input_file, options, token_lines, bool(dialect.header))
    if conllu_lines is not None:
        return build_conllu_table(input_file, options, conllu_lines)

    token_lines = replace(token_lines, columns=list(map(strip_cells, token_lines.columns)))
    if dialect.delimiter not in CSV_DELIMITERS:  # The CSV parser has already removed its quotes.
        token_lines = replace(token_lines, columns=list(map(_unquote_cells, token_lines.columns)))
        token_lines = _drop_comments(token_lines)
    delimiter_name = _DELIMITER_NAMES.get(dialect.delimiter, format_value(dialect.delimiter))
    description = f"columns split by {delimiter_name}"
    header = dialect.header or detect_first_row_header(input_file, options, token_lines)
    if header:
        token_lines = _drop_header_rows(token_lines, header)
        description += ", with a header"
    column_names = deduplicate_column_names(header or [""] * len(token_lines.columns))
    return build_sequence_table(input_file, options, description, column_names, token_lines)


def _drop_header_rows(token_lines: TokenLines, header: list[str]) -> TokenLines:
    """Drop every row that equals `header`, because concatenated tables repeat it."""
    cell_masks = [
        compute_match_mask(column, re.escape(name))
        for column, name in zip(token_lines.columns, header, strict=True)
    ]
    return token_lines.drop_tokens(np.all(cell_masks, axis=0))


def _drop_comments(token_lines: TokenLines) -> TokenLines:
    """Reclassify the comments that happen to have as many cells as a token.

    A line whose first cell is "#" is a token if another cell is an entity tag, is "#", or also
    occurs in its column on a line that does not start with "#".
    """
    first_column, *other_columns = token_lines.columns
    hash_mask = compute_match_mask(first_column, "#+")
    comment_mask = hash_mask.copy()
    for column in reversed(other_columns):  # Tags are usually last, which ends the loop early.
        if comment_mask.any():
            comment_mask &= ~compute_match_mask(column, f"{ENTITY_TAG_PATTERN}|#")
        if comment_mask.any():
            comment_mask &= ~np.isin(column.values, column.values[~hash_mask])

    line_numbers = dict(token_lines.layout.line_numbers)
    new_comment_numbers = line_numbers[LineKind.TOKEN][comment_mask]
    line_numbers[LineKind.COMMENT] = np.append(line_numbers[LineKind.COMMENT], new_comment_numbers)
    layout = replace(token_lines.layout, line_numbers=line_numbers)
    return replace(token_lines, layout=layout).drop_tokens(comment_mask)


def _unquote_cells(column: RaggedArray) -> RaggedArray:
    """Remove the quotes that R and pandas write between tabs."""
    cells = [
        _unquote_cell(cell) if cell[:1] == '"' else cell for cell in get_distinct_cells(column)
    ]
    return replace_cells(column, cells)


def _unquote_cell(cell: str) -> str:
    quoted_cell = _QUOTED_CELL_PATTERN.fullmatch(cell)
    if quoted_cell is None:
        return cell
    return quoted_cell["content"].replace('""', '"')
