"""CoNLL-U and CoNLL-U Plus: files with one word on each line and named columns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...engine.inputs.column_names import deduplicate_column_names
from ...engine.inputs.ragged import RaggedArray
from ..cell_patterns import compute_match_mask, contains_only_matches, get_distinct_cells
from ..input_file import InputFile
from ..input_table import InputTable, LazyColumns, MultiwordToken
from ..read_options import ParseOptions
from .segmentation import build_token_table
from .tab_separated import try_split_tab_separated
from .token_lines import LineKind, LineLayout, TokenLines, strip_cells, take_cells

_COLUMN_NAMES = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_ALWAYS_READ_COLUMNS = ("ID", "FORM", "UPOS")
_PLUS_HEADER_PATTERN = re.compile(r"#\s*global\.columns\s*=(?P<names>.*)")
_NON_WORD_ID_PATTERN = r"\d+[-.]\d+"  # The id of a multiword token or of an empty node.
_MULTIWORD_ID_PATTERN = r"\d{1,9}-\d{1,9}"


@dataclass(frozen=True)
class ConlluLines:
    """The named columns of a file, with a cell for each word, multiword token and empty node."""

    columns: Mapping[str, RaggedArray]
    layout: LineLayout


def try_split_standard_conllu(input_file: InputFile, options: ParseOptions) -> ConlluLines | None:
    """Split a file that follows the CoNLL-U specification exactly, or else return None.

    This is several times faster than the general splitter, which also accepts irregular files.
    """
    if options.reader not in (None, "conllu") or options.delimiter not in (None, "\t"):
        return None
    if _PLUS_HEADER_PATTERN.match(input_file.first_line):
        return None
    requested_names = {str(name).partition(".")[0].upper() for name in options.named_columns}
    eager_names = requested_names.union(_ALWAYS_READ_COLUMNS)
    has_conllu_name = options.reader == "conllu" or input_file.has_suffix(".conllu")
    if not has_conllu_name:
        eager_names.add("HEAD")
    split_file = try_split_tab_separated(input_file, _COLUMN_NAMES, eager_names)
    if split_file is None:
        return None
    columns, layout = split_file
    if not has_conllu_name and not _has_ids_and_heads(columns):
        return None
    return ConlluLines(columns, layout)


def try_name_conllu_columns(
    input_file: InputFile, options: ParseOptions, token_lines: TokenLines, has_header: bool
) -> ConlluLines | None:
    """Name the columns of a CoNLL-U or CoNLL-U Plus file. Return None for any other file."""
    declaration = _PLUS_HEADER_PATTERN.match(input_file.first_line)
    names = deduplicate_column_names(declaration["names"].split()) if declaration else _COLUMN_NAMES
    is_declared = declaration is not None or options.reader == "conllu"
    cell_columns = _drop_trailing_empty_columns(token_lines.columns, len(names))
    if len(names) != len(cell_columns):
        if not is_declared:
            return None
        raise input_file.build_error(
            f"expected {len(names)} CoNLL-U columns, got {len(token_lines.columns)}.",
            code="conllu_column_count",
            hint="Write every column, with _ for a missing value.",
        )
    columns = dict(zip(names, cell_columns, strict=True))
    if not is_declared:
        has_conllu_form = input_file.has_suffix(".conllu") or _has_ids_and_heads(columns)
        if has_header or not has_conllu_form:
            return None
    return ConlluLines(columns, token_lines.layout)


def _drop_trailing_empty_columns(columns: list[RaggedArray], min_count: int) -> list[RaggedArray]:
    """Drop the columns after `min_count` if they only result from delimiters at the line ends."""
    if any(any(get_distinct_cells(column)) for column in columns[min_count:]):
        return columns
    return columns[:min_count]


def _has_ids_and_heads(columns: Mapping[str, RaggedArray]) -> bool:
    has_ids = contains_only_matches(columns["ID"].categories, rf"\d+|{_NON_WORD_ID_PATTERN}")
    return has_ids and contains_only_matches(columns["HEAD"].categories, r"\d+|_")


def build_conllu_table(
    input_file: InputFile, options: ParseOptions, lines: ConlluLines
) -> InputTable:
    """Build a table of the words, without the lines of multiword tokens and empty nodes."""
    word_mask = np.ones(len(lines.layout.line_numbers[LineKind.TOKEN]), bool)
    if "ID" in lines.columns:
        word_mask = ~compute_match_mask(strip_cells(lines.columns["ID"]), _NON_WORD_ID_PATTERN)
    columns = LazyColumns(lines.columns, partial(_take_words, lines.columns, word_mask))
    table = build_token_table(
        input_file, options, "CoNLL-U", columns, lines.layout.take_tokens(word_mask)
    )
    return replace(table, multiword_tokens=_find_multiword_tokens(lines.columns, word_mask))


def _take_words(
    columns: Mapping[str, RaggedArray], word_mask: np.ndarray, name: str
) -> RaggedArray:
    return strip_cells(take_cells(columns[name], word_mask))


def _find_multiword_tokens(
    columns: Mapping[str, RaggedArray], word_mask: np.ndarray
) -> list[MultiwordToken]:
    if "ID" not in columns or "FORM" not in columns:
        return []
    id_column = strip_cells(columns["ID"])
    word_count_by_code = np.array(list(map(_count_range_words, get_distinct_cells(id_column))))
    indices = np.flatnonzero(compute_match_mask(id_column, _MULTIWORD_ID_PATTERN))
    first_indices = indices - np.flatnonzero(~word_mask).searchsorted(indices)
    end_indices = first_indices + word_count_by_code[id_column.values[indices]]
    [forms] = take_cells(columns["FORM"], indices).to_lists()
    return list(map(MultiwordToken, first_indices.tolist(), end_indices.tolist(), forms))


def _count_range_words(token_id: str) -> int:
    """Return the number of words in a range such as "3-4", or 0 for any other id."""
    if not re.fullmatch(_MULTIWORD_ID_PATTERN, token_id):
        return 0
    first_id, last_id = map(int, token_id.split("-"))
    return last_id - first_id + 1
