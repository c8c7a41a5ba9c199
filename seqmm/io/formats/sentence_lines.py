"""Files with one sentence per line: tags or label ids only, or word/TAG items."""

import re

import numpy as np

from ...engine.inputs.provenance import Provenance
from ...engine.messages import format_value
from ..input_file import InputFile
from ..input_table import InputTable
from ..read_options import ParseOptions

_NUMBER_PATTERN = r"-?\d+(?:\.\d*(?:e[-+]\d+)?)?"
# An entity tag, or a special token such as [CLS] or </s>.
_TAG_PATTERN = r"[OBI]|[BIESLUMW][-_][^\s,]+|\[[A-Z]+\]|</?\w+>"


def is_tag_lines_file(input_file: InputFile, options: ParseOptions) -> bool:
    """Return whether all cells are tags, or all are ids, and the lines are not rows of columns."""
    if options.named_columns:
        return False
    has_only_tags = _contains_only_cells(input_file, _TAG_PATTERN)
    if not has_only_tags and not _contains_only_cells(input_file, _NUMBER_PATTERN):
        return False
    text = input_file.read_text().strip()
    cell_counts = {len(line.replace(",", " ").split()) for line in text.split("\n")}
    if len(cell_counts - {0}) > 1:
        return True

    # All lines have the same number of cells, so they could be columns.
    has_blank_line = 0 in cell_counts
    if options.has_both_roles or has_blank_line or max(cell_counts) <= 2:
        return False
    return has_only_tags or _has_label_id_evidence(text, options)


def _has_label_id_evidence(text: str, options: ParseOptions) -> bool:
    """Return whether the numbers in `text` have names, or are padded with -1 or -100."""
    return options.has_label_names or "-1" in text


def _contains_only_cells(input_file: InputFile, pattern: str) -> bool:
    """Return whether every cell, delimited by whitespace or commas, fully matches `pattern`."""
    mismatch_pattern = re.compile(rf"(?<![^\s,])(?!(?:{pattern})(?![^\s,]))[^\s,]")
    if mismatch_pattern.search(input_file.first_line):  # Usually decides without more I/O.
        return False
    return not any(map(mismatch_pattern.search, input_file.iter_text_chunks()))


def read_tag_lines(input_file: InputFile, options: ParseOptions) -> InputTable:
    """Read one sentence of tags or label ids from each line that is not blank."""
    delimiter = options.delimiter
    if delimiter is None:
        delimiter = "," if re.search(r"\w,", input_file.first_line) else " "
    tag_rows = []
    line_numbers = []
    for line_number, line in enumerate(input_file.iter_lines(), 1):
        if line.strip():
            tag_rows.append(line.replace(delimiter, " ").split())
            line_numbers.append(line_number)
    provenance = Provenance(input_file.name, line_numbers=np.array(line_numbers))
    return InputTable(provenance, "one sentence of tags per line", {"tags": tag_rows})


def _get_word_tag_delimiter(options: ParseOptions) -> str:
    return options.delimiter or "/"


def is_word_tag_file(input_file: InputFile, options: ParseOptions) -> bool:
    """Return whether every item of the first line has the form word/TAG."""
    items = input_file.first_line.split()
    if options.delimiter not in (None, "/", "_") or not items:
        return False
    delimiter = re.escape(_get_word_tag_delimiter(options))
    # A tag can be a CSV delimiter, as in ",/,", but it cannot contain one.
    item_pattern = re.compile(rf".+{delimiter}(?:[^,;|]+|[,;|])")
    return all(map(item_pattern.fullmatch, items))


def read_word_tags(input_file: InputFile, options: ParseOptions) -> InputTable:
    """Read sentences of word/TAG. If no line has several items, blank lines end the sentences."""
    delimiter = _get_word_tag_delimiter(options)
    format_description = f"word{delimiter}TAG"
    items_by_line = [line.split() for line in input_file.iter_lines()]
    has_sentence_per_line = any(len(items) > 1 for items in items_by_line)

    token_rows: list[list[str]] = []
    tag_rows: list[list[str]] = []
    line_numbers = []
    is_after_blank_line = True
    for line_number, items in enumerate(items_by_line, 1):
        if items and (has_sentence_per_line or is_after_blank_line):
            token_rows.append([])
            tag_rows.append([])
            line_numbers.append(line_number)
        is_after_blank_line = not items
        for item in items:
            token, _, tag = item.rpartition(delimiter)
            if not token or not tag:
                raise input_file.build_error(
                    f"expected {format_description}, got {format_value(item)}.",
                    line_number,
                    code="invalid_word_tag_item",
                    hint=["Correct the item.", "If the file has another format, set `reader`."],
                )
            token_rows[-1].append(token)
            tag_rows[-1].append(tag)
    provenance = Provenance(input_file.name, line_numbers=np.array(line_numbers))
    return InputTable(provenance, format_description, {"words": token_rows, "tags": tag_rows})
