"""PubTator: each document's title and abstract, followed by one line for each mention."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine.inputs.column_names import ENTITY_TAG_PATTERN
from ...engine.inputs.containers import view_arrow_integers
from ...engine.inputs.provenance import Provenance
from ...engine.messages import format_count, format_value
from ..arrow_lines import build_string_array, find_matching_lines, iter_line_blocks, take_items
from ..input_file import InputFile
from ..input_table import InputTable
from ..read_options import ParseOptions
from .standoff import StandoffSpan, build_span_column, matches_quoted_texts

_TITLE_SECTION = "t"
_PASSAGE_PATTERN = re.compile(r"(?P<document_id>[^|\t]+)\|(?P<section>[ta])\|(?P<text>.*)")
_MENTION_PATTERN = re.compile(
    r"(?P<document_id>[^|\t]+)\t[0-9]{1,10}\t[0-9]{1,10}\t[^\t]*\t[^\t]+(?:\t.*)?"
)
_RELATION_PATTERN = re.compile(r"[^\t]+\t[^\t\d][^\t]*\t[^\t]+\t.+")


class _MentionFields(NamedTuple):
    """The leading fields of all mention lines, in the order in which a line has them."""

    document_ids: pa.StringArray
    starts: pa.StringArray
    ends: pa.StringArray
    quoted_texts: pa.StringArray
    labels: pa.StringArray


@dataclass(slots=True)
class _PubtatorDocument:
    document_id: str
    first_line_index: int
    passages: dict[str, str]  # The text of each section: "t" for title and "a" for abstract.

    def accepts_line(self, document_id: str, section: str | None) -> bool:
        """Return whether a passage, or a mention if `section` is None, continues this document."""
        return document_id == self.document_id and section not in self.passages


def is_pubtator_file(input_file: InputFile, options: ParseOptions) -> bool:
    """Return whether the file starts with a title or, for a system, with a mention."""
    passage = _PASSAGE_PATTERN.fullmatch(input_file.first_line)
    if passage:
        return passage["section"] == _TITLE_SECTION
    if not options.is_system or options.named_columns:
        return False
    if not _MENTION_PATTERN.fullmatch(input_file.first_line):
        return False
    # A table of tokens with their offsets has the same shape, but it has a tag.
    document_id, _start, _end, _text, *label_cells = input_file.first_line.split("\t")
    has_tag = any(re.fullmatch(ENTITY_TAG_PATTERN, cell) for cell in label_cells)
    return document_id.isdecimal() and not has_tag


def read_pubtator(input_file: InputFile, options: ParseOptions) -> InputTable:
    """Read a PubTator file, with one row for each document."""
    blocks = [block.lines for block in iter_line_blocks(input_file)]
    lines = pa.concat_arrays([build_string_array([]), *blocks])
    mention_indices = find_matching_lines(lines, _MENTION_PATTERN.pattern)
    mentions = _split_mention_lines(take_items(lines, mention_indices))

    # A mention directly after another one of the same document cannot start a document. Most
    # lines are of this kind, so excluding them keeps the Python loop short.
    document_codes = view_arrow_integers(mentions.document_ids.dictionary_encode().indices)
    continuation_mask = (np.diff(mention_indices) == 1) & (np.diff(document_codes) == 0)
    line_indices = np.delete(np.arange(len(lines)), mention_indices[1:][continuation_mask])
    documents, relation_count = _parse_documents(input_file, lines, line_indices)

    first_line_indices = np.array([document.first_line_index for document in documents], np.int64)
    row_starts = mention_indices.searchsorted(first_line_indices)
    span_column = build_span_column(
        row_offsets=np.append(row_starts, len(mention_indices)),
        starts=mentions.starts.cast(pa.int64()),
        ends=mentions.ends.cast(pa.int64()),
        labels=pc.utf8_trim_whitespace(mentions.labels),
        quoted_texts=mentions.quoted_texts,
    )
    notes = []
    if relation_count:
        notes.append(f"skipped {format_count(relation_count, 'relation line')}")
    return InputTable(
        provenance=Provenance(input_file.name, line_numbers=first_line_indices + 1),
        format_description="PubTator",
        columns={
            "doc_id": [document.document_id for document in documents],
            "text": [text or None for text in _join_passages(documents, span_column)],
            "spans": span_column,
        },
        has_document_ids=True,
        notes=notes,
    )


def _split_mention_lines(mention_lines: pa.StringArray) -> _MentionFields:
    rows = pc.split_pattern(mention_lines, "\t")
    cells = rows.flatten()
    row_starts = view_arrow_integers(rows.offsets)[:-1]
    field_indices = range(len(_MentionFields._fields))
    return _MentionFields._make(take_items(cells, row_starts + index) for index in field_indices)


def _parse_documents(
    input_file: InputFile, lines: pa.StringArray, line_indices: np.ndarray
) -> tuple[list[_PubtatorDocument], int]:
    """Parse the lines at `line_indices`, and return the documents and the number of relations."""
    documents: list[_PubtatorDocument] = []
    relation_count = 0
    selected_lines = take_items(lines, line_indices).to_pylist()
    for line_index, line in zip(line_indices.tolist(), selected_lines, strict=True):
        if not line:
            continue
        line_match = _PASSAGE_PATTERN.fullmatch(line) or _MENTION_PATTERN.fullmatch(line)
        if line_match:
            document_id = line_match["document_id"]
            section = line_match["section"] if line_match.re is _PASSAGE_PATTERN else None
            if not documents or not documents[-1].accepts_line(document_id, section):
                documents.append(_PubtatorDocument(document_id, line_index, {}))
            if section is not None:
                documents[-1].passages[section] = line_match["text"]
        elif _RELATION_PATTERN.fullmatch(line):
            relation_count += 1
        elif line.strip():
            raise input_file.build_error(
                f"{format_value(line)} is not a PubTator line.",
                line_index + 1,
                code="invalid_pubtator_line",
                hint=(
                    "Write id|t|title, id|a|abstract, or a mention's id, start, end, text and type"
                    " separated by tabs."
                ),
            )
    return documents, relation_count


def _join_passages(documents: list[_PubtatorDocument], span_column: pa.LargeListArray) -> list[str]:
    """Join each document's passages, without trailing whitespace that the offsets do not count."""
    texts = [" ".join(document.passages.values()) for document in documents]
    stripped_texts = [
        " ".join(map(str.rstrip, document.passages.values())) for document in documents
    ]
    if texts == stripped_texts:
        return texts

    span_rows = []
    for row in span_column.to_pylist():
        span_rows.append([StandoffSpan(**span) for span in row])
    if all(map(matches_quoted_texts, texts, span_rows)):
        return texts

    # The whitespace was added after annotation. Keep it only where a document's offsets need it.
    for row_index, stripped_text in enumerate(stripped_texts):
        if matches_quoted_texts(stripped_text, span_rows[row_index]):
            texts[row_index] = stripped_text
    return texts
