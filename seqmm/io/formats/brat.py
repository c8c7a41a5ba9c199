"""brat standoff: an .ann file of spans for each document, with its text in a .txt file."""

import os
import re
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...engine.inputs.provenance import Provenance
from ...engine.inputs.ragged import compute_row_offsets
from ...engine.messages import format_count, format_value
from ..arrow_lines import build_integer_array, build_string_array
from ..input_file import BYTE_ORDER_MARK, InputFile
from ..input_table import InputTable, TableColumn
from ..read_options import ParseOptions
from .standoff import StandoffSpan, build_span_column, matches_quoted_texts

MAX_FILES = 200_000

_SPAN_LINE_PATTERN = re.compile(
    r"T\w*\t(?P<label>\S+)[ \t](?P<start>\d{1,10})[ \t](?P<end>\d{1,10})"
    r"(?P<extra_fragments>(?:; ?\d{1,10}[ \t]\d{1,10})*)"
    r"(?:\t(?P<text>.*)\n?|\s*)"
)
# Relations, events, attributes, normalizations, notes and equivalences.
_NON_SPAN_LINE_PATTERN = re.compile(r"(?:[REAMN#]\d*|\*)\t")
_ANN_SUFFIX_PATTERN = re.compile(r"\.ann(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _BratDocument:
    text: str | None
    spans: list[StandoffSpan]
    discontinuous_count: int
    skipped_line_count: int


def is_brat_file(input_file: InputFile, options: ParseOptions) -> bool:
    """Return whether the file starts with a span, or is an .ann file that starts with any id."""
    line = input_file.first_line
    starts_with_id = re.match(r"T\d+\t", line) or _NON_SPAN_LINE_PATTERN.match(line)
    if input_file.has_suffix(".ann") and (starts_with_id or not line):
        return True
    return bool(re.match(r"T\d", line) and _SPAN_LINE_PATTERN.fullmatch(line))


def read_brat(input_file: InputFile, options: ParseOptions) -> InputTable:
    """Read one .ann file, or all .ann files in a directory, with one row for each file."""
    is_directory = os.path.isdir(input_file.path)
    if is_directory:
        ann_files = _find_ann_files(input_file)
    else:
        ann_files = {Path(input_file.name).name: input_file}
    documents = [_read_document(ann_file) for ann_file in ann_files.values()]

    columns: dict[str, TableColumn] = {
        "text": [document.text for document in documents],
        "spans": _convert_spans_to_arrow(documents),
    }
    document_ids = [_ANN_SUFFIX_PATTERN.sub("", name) for name in ann_files]
    format_description = "brat standoff"
    if is_directory:
        columns["doc_id"] = document_ids
        format_description = "a directory of brat standoff"
    return InputTable(
        provenance=Provenance(
            input_file.name, record_numbers=np.array(list(ann_files)), record_ids=document_ids
        ),
        format_description=format_description,
        columns=columns,
        has_document_ids=is_directory,
        notes=_build_notes(documents),
    )


def _find_ann_files(directory: InputFile) -> dict[str, InputFile]:
    """Return the .ann files by relative path. Skip hidden entries and symlinked directories."""
    ann_files = {}
    entry_count = 0
    for parent_path, subdirectory_names, file_names in os.walk(directory.path):
        subdirectory_names[:] = [name for name in subdirectory_names if not name.startswith(".")]
        entry_count += len(subdirectory_names) + len(file_names)
        if entry_count > MAX_FILES:
            raise directory.build_error(
                f"the directory exceeds the limit of {MAX_FILES:,} files.",
                code="too_many_files",
                hint="Pass a directory with fewer files.",
            )
        parent_parts = Path(parent_path).relative_to(directory.path).parts
        for file_name in file_names:
            if not file_name.startswith(".") and _ANN_SUFFIX_PATTERN.search(file_name):
                relative_path = "/".join([*parent_parts, file_name])
                ann_files[relative_path] = replace(
                    directory,
                    path=os.path.join(parent_path, file_name),
                    name=f"{directory.name}/{relative_path}",
                )
    if not ann_files:
        raise directory.build_error(
            "the directory contains no .ann files.",
            code="no_ann_files",
            hint="Pass a file, or a directory of brat annotations.",
        )
    return dict(sorted(ann_files.items()))


def _read_document(ann_file: InputFile) -> _BratDocument:
    spans = []
    discontinuous_count = 0
    skipped_line_count = 0
    for line_number, line in enumerate(ann_file.iter_lines(), 1):
        span_match = _SPAN_LINE_PATTERN.fullmatch(line)
        if span_match:
            label, start, end, extra_fragments, quoted_text = span_match.groups()
            if extra_fragments:
                discontinuous_count += 1
                extra_offsets = extra_fragments.replace(";", " ").split()
                offsets = [int(offset) for offset in (start, end, *extra_offsets)]
                spans.append(StandoffSpan(min(offsets), max(offsets), label, None))
            else:
                spans.append(StandoffSpan(int(start), int(end), label, quoted_text))
        elif _NON_SPAN_LINE_PATTERN.match(line):
            skipped_line_count += 1
        elif line.strip():
            raise ann_file.build_error(
                f"{format_value(line.strip())} is not a brat standoff annotation.",
                line_number,
                code="invalid_brat_line",
                hint="Write each span as T1<tab>TYPE START END<tab>text.",
            )

    text = _read_document_text(ann_file, spans)
    if text is not None and text.startswith(BYTE_ORDER_MARK):
        # Shift the offsets, so that they can be compared with those of a copy without the mark.
        text = text.removeprefix(BYTE_ORDER_MARK)
        spans = [span._replace(start=max(span.start - 1, 0), end=span.end - 1) for span in spans]
    return _BratDocument(text, spans, discontinuous_count, skipped_line_count)


def _find_text_file(ann_file: InputFile) -> InputFile | None:
    path_stem = _ANN_SUFFIX_PATTERN.sub("", ann_file.path)
    if path_stem == ann_file.path:
        return None
    for suffix in (".txt", ".txt.gz"):
        if os.path.isfile(path_stem + suffix):
            name_stem = _ANN_SUFFIX_PATTERN.sub("", ann_file.name)
            return replace(ann_file, path=path_stem + suffix, name=name_stem + suffix)
    return None


def _read_document_text(ann_file: InputFile, spans: list[StandoffSpan]) -> str | None:
    """Read the text that the offsets of `spans` refer to, or return None if it has no file.

    brat counts a byte-order mark and both characters of CRLF, but other tools do not. The spans'
    quoted texts show which convention the file follows.
    """
    text_file = _find_text_file(ann_file)
    if text_file is None:
        return None
    text = text_file.read_text(verbatim=True)
    variants = [text, text.replace("\r\n", "\n")]
    variants += [variant.removeprefix(BYTE_ORDER_MARK) for variant in variants]
    if len(set(variants)) > 1:
        for variant in variants:
            if matches_quoted_texts(variant, spans):
                return variant
    return text


def _convert_spans_to_arrow(documents: list[_BratDocument]) -> pa.LargeListArray:
    spans = list(chain.from_iterable(document.spans for document in documents))
    return build_span_column(
        row_offsets=compute_row_offsets([len(document.spans) for document in documents]),
        starts=build_integer_array(np.array([span.start for span in spans])),
        ends=build_integer_array(np.array([span.end for span in spans])),
        labels=build_string_array([span.label.encode() for span in spans]),
        quoted_texts=build_string_array([(span.text or "").encode() for span in spans]),
    )


def _build_notes(documents: list[_BratDocument]) -> list[str]:
    notes = []
    discontinuous_count = sum(document.discontinuous_count for document in documents)
    if discontinuous_count:
        notes.append(
            f"discontinuous spans are scored by their outer extent ({discontinuous_count:,})"
        )
    skipped_line_count = sum(document.skipped_line_count for document in documents)
    if skipped_line_count:
        skipped_lines = format_count(skipped_line_count, "relation, event, attribute or note line")
        notes.append(f"skipped {skipped_lines}")
    return notes
