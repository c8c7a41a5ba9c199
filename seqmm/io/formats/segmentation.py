"""Groups the tokens of a delimited file into sequences."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ...engine.inputs.column_names import (
    ANY_TAG_NAME_PATTERN,
    ANY_TOKEN_NAME_PATTERN,
    DOCUMENT_NAME_PATTERN,
    SENTENCE_NAME_PATTERN,
    find_name_by_pattern,
    format_column_reference,
    has_requested_column,
    matches_name_pattern,
    resolve_column_name,
)
from ...engine.inputs.provenance import Provenance
from ...engine.inputs.ragged import RaggedArray
from ...engine.messages import format_count, format_value
from ..arrow_lines import take_items
from ..cell_patterns import compute_match_mask, contains_only_matches, get_distinct_cells
from ..feature_columns import MISC_COLUMN, sort_feature_sets
from ..input_file import InputFile
from ..input_table import CUSTOM_FORMAT_HINT, InputTable, LazyColumns, TableColumn, add_columns
from ..read_options import ParseOptions
from .list_cells import try_parse_list_columns
from .token_lines import LineKind, LineLayout, TokenLines, take_cells

SORTED_TABLE_MESSAGE = "the table appears to be sorted by another column"
SORTED_TABLE_HINT = "Restore the original order of the tokens."

_COMMENT_KINDS = (
    LineKind.COMMENT,
    LineKind.NEWDOC_COMMENT,
    LineKind.TEXT_COMMENT,
    LineKind.SENTENCE_ID_COMMENT,
)


@dataclass(frozen=True)
class _Segmentation:
    """Where the sequences start, and which columns describe the file's structure.

    Attributes:
        start_indices: Token indices at which a sequence starts. They may repeat or omit 0.
        sentence_column: The column that determined `start_indices`, or None if blank lines did.
        document_column: The column of document ids, if any.
        numbering_columns: The columns that number sentences, tokens or rows.
    """

    start_indices: np.ndarray
    sentence_column: str | None
    document_column: str | None
    numbering_columns: list[str]

    @property
    def structure_columns(self) -> list[str]:
        names = [*self.numbering_columns, self.sentence_column, self.document_column]
        return [name for name in names if name is not None]


def build_sequence_table(
    input_file: InputFile,
    options: ParseOptions,
    format_description: str,
    column_names: list[str],
    token_lines: TokenLines,
) -> InputTable:
    """Build a table from lines that are each a token, or each a sequence with lists as cells."""
    columns = dict(zip(column_names, token_lines.columns, strict=True))
    list_columns = try_parse_list_columns(columns)
    if list_columns is not None:
        line_numbers = token_lines.layout.line_numbers[LineKind.TOKEN]
        provenance = Provenance(input_file.name, line_numbers=line_numbers)
        return InputTable(provenance, format_description, list_columns)
    _check_rows_are_tokens(input_file, column_names)
    return build_token_table(input_file, options, format_description, columns, token_lines.layout)


def build_token_table(
    input_file: InputFile,
    options: ParseOptions,
    format_description: str,
    columns: Mapping[str, RaggedArray],
    layout: LineLayout,
) -> InputTable:
    """Group `columns`, which have a cell for each token, into one row for each sequence."""
    line_numbers = layout.line_numbers[LineKind.TOKEN]
    if not len(line_numbers):
        raise input_file.build_no_tokens_error()
    segmentation = _segment_tokens(input_file, options, columns, layout)
    boundary_mask = np.zeros(len(line_numbers) + 1, bool)
    boundary_mask[segmentation.start_indices] = True
    boundary_mask[[0, -1]] = True
    row_offsets = np.flatnonzero(boundary_mask)
    row_starts = row_offsets[:-1]

    sequence_columns: dict[str, TableColumn] = {}
    if segmentation.document_column is not None:
        document_ids = _fill_forward(columns[segmentation.document_column])
        sequence_columns["document"] = _take_cell_list(document_ids, row_starts)
    else:
        sequence_columns |= _build_document_column(layout, row_starts)
    texts = _assign_comments(layout, LineKind.TEXT_COMMENT, row_starts)
    if texts is not None and "text" not in columns:
        sequence_columns["text"] = texts

    if segmentation.sentence_column is not None and len(row_starts) > 1:
        column_reference = format_column_reference(segmentation.sentence_column)
        format_description += f", with sentences by {column_reference}"
    sentence_ids = _assign_comments(layout, LineKind.SENTENCE_ID_COMMENT, row_starts)
    table = InputTable(
        provenance=Provenance(input_file.name, line_numbers, row_offsets, record_ids=sentence_ids),
        format_description=format_description,
        columns=LazyColumns(columns, partial(_group_column, columns, row_offsets)),
        has_token_per_line=True,
        structure_columns=segmentation.structure_columns,
        notes=_describe_skipped_lines(layout),
    )
    return add_columns(table, sequence_columns)


def _check_rows_are_tokens(input_file: InputFile, column_names: list[str]) -> None:
    has_offsets = {"start", "end"} <= {name.lower() for name in column_names}
    if has_offsets and find_name_by_pattern(column_names, ANY_TOKEN_NAME_PATTERN) is None:
        raise input_file.build_error(
            "a table with one span per row is not supported.",
            code="unsupported_format",
            hint=["Save the spans as JSON, with one record for each text.", CUSTOM_FORMAT_HINT],
        )


def _segment_tokens(
    input_file: InputFile,
    options: ParseOptions,
    columns: Mapping[str, RaggedArray],
    layout: LineLayout,
) -> _Segmentation:
    """Segment by a sentence column, else blank lines, else numbering, else a document column."""
    line_numbers = layout.line_numbers[LineKind.TOKEN]
    starts_by_numbering = _find_numbering_columns(input_file, columns)
    numbering_columns = list(starts_by_numbering)
    document_column = find_name_by_pattern(columns, DOCUMENT_NAME_PATTERN)
    sentence_column = _select_sentence_column(input_file, options, list(columns))

    if sentence_column is None:
        start_indices = _find_next_tokens(layout, LineKind.SENTENCE_BREAK, LineKind.DOCSTART)
        if ((start_indices > 0) & (start_indices < len(line_numbers))).any():
            return _Segmentation(start_indices, None, document_column, numbering_columns)
        if numbering_columns:
            sentence_column = max(
                numbering_columns, key=lambda name: len(starts_by_numbering[name])
            )
            start_indices = starts_by_numbering[sentence_column]
            return _Segmentation(start_indices, sentence_column, document_column, numbering_columns)
        if document_column is None:
            return _Segmentation(start_indices, None, None, numbering_columns)
        sentence_column = document_column

    key_columns = [_fill_forward(columns[sentence_column])]
    if document_column is not None:  # Sentence ids may restart in each document.
        key_columns.append(_fill_forward(columns[document_column]))
    start_indices = _find_run_starts(key_columns)
    if options.sentence_column is None:
        _check_sentences_are_contiguous(input_file, key_columns, start_indices, line_numbers)
    return _Segmentation(start_indices, sentence_column, document_column, numbering_columns)


def _select_sentence_column(
    input_file: InputFile, options: ParseOptions, column_names: list[str]
) -> str | None:
    requested_column = options.sentence_column
    # A system's file may lack the column that the user named for the references.
    if requested_column is not None and (
        not options.is_system or has_requested_column(column_names, requested_column)
    ):
        return resolve_column_name(column_names, requested_column, input_file.name)
    return find_name_by_pattern(column_names, SENTENCE_NAME_PATTERN)


def _find_next_tokens(layout: LineLayout, *kinds: LineKind) -> np.ndarray:
    """Return, in ascending order, the index of the token after each line of the given `kinds`."""
    line_numbers = np.concatenate([layout.line_numbers[kind] for kind in kinds])
    return layout.line_numbers[LineKind.TOKEN].searchsorted(np.sort(line_numbers))


def _find_numbering_columns(
    input_file: InputFile, columns: Mapping[str, RaggedArray]
) -> dict[str, np.ndarray]:
    """Map each leading column that numbers sentences, tokens or rows to its sequence starts."""
    has_header = not contains_only_matches(columns, r"\d+")
    starts_by_column = {}
    for name in list(columns)[:-2]:  # At least two columns must remain for tokens and tags.
        if matches_name_pattern(name, f"{ANY_TOKEN_NAME_PATTERN}|{ANY_TAG_NAME_PATTERN}"):
            break
        column = _fill_forward(columns[name])
        if _is_sequence_id_column(name, column):
            starts_by_column[name] = _find_run_starts([column])
            continue
        start_indices = _find_counter_restarts(input_file, name, column, has_header)
        if start_indices is None:
            break
        starts_by_column[name] = start_indices
    return starts_by_column


def _is_sequence_id_column(name: str, column: RaggedArray) -> bool:
    """Return whether each value forms one run. Without a name, each must also contain a digit."""
    distinct_cells = get_distinct_cells(column)
    if name.isdecimal() and not contains_only_matches(distinct_cells, r".*\d.*"):
        return False
    run_count = np.count_nonzero(column.values[1:] != column.values[:-1]) + 1
    return bool(run_count == len(distinct_cells) < len(column.values))


def _find_counter_restarts(
    input_file: InputFile, name: str, column: RaggedArray, has_header: bool
) -> np.ndarray | None:
    """Return the indices at which a token or row counter restarts, or None for other columns."""
    distinct_cells = get_distinct_cells(column)
    if not contains_only_matches(distinct_cells, r"\d{1,9}"):
        return None
    counter = np.array(list(map(int, distinct_cells)), np.int32)[column.values]
    restart_mask = counter == counter[0]
    increments = np.diff(counter)
    is_row_index = has_header and len(distinct_cells) == len(counter)
    is_pandas_index = is_row_index and name == "1"  # The first column, without a name.
    if is_pandas_index and (increments < 0).any():
        raise input_file.build_error(
            f"the row numbers are out of order, so {SORTED_TABLE_MESSAGE}.",
            code="sorted_table",
            hint=SORTED_TABLE_HINT,
        )
    if is_row_index or (restart_mask[1:] | (increments == 1)).all():
        return np.flatnonzero(restart_mask)
    return None


def _fill_forward(column: RaggedArray) -> RaggedArray:
    """Replace each empty cell with the nearest non-empty cell above it."""
    if "" not in get_distinct_cells(column):
        return column
    empty_mask = compute_match_mask(column, "")
    source_indices = np.where(empty_mask, 0, np.arange(len(column.values)))
    return take_cells(column, np.maximum.accumulate(source_indices))


def _find_run_starts(columns: list[RaggedArray]) -> np.ndarray:
    """Return 0 and each index at which any of `columns` changes its value."""
    change_masks = [column.values[1:] != column.values[:-1] for column in columns]
    change_indices = np.flatnonzero(np.any(change_masks, axis=0)) + 1
    return np.append(0, change_indices)


def _take_cell_list(column: RaggedArray, indices: np.ndarray) -> list[str]:
    [cells] = take_cells(column, indices).to_lists()
    return cells


def _check_sentences_are_contiguous(
    input_file: InputFile,
    key_columns: list[RaggedArray],
    start_indices: np.ndarray,
    line_numbers: np.ndarray,
) -> None:
    """Raise if a sentence starts twice. `key_columns` has its ids, and optionally its documents."""
    key_cells = [_take_cell_list(column, start_indices) for column in key_columns]
    previous_keys = set()
    for row_index, key in enumerate(zip(*key_cells, strict=True)):
        if key in previous_keys:
            sentence_id, *_ = key
            raise input_file.build_error(
                f"the sentence id {format_value(sentence_id)} is repeated after another sentence,"
                f" so {SORTED_TABLE_MESSAGE}.",
                int(line_numbers[start_indices[row_index]]),
                code="sorted_table",
                hint=[SORTED_TABLE_HINT, "If the ids restart on purpose, set `sentence_column`."],
            )
        previous_keys.add(key)


def _group_column(
    columns: Mapping[str, RaggedArray], row_offsets: np.ndarray, name: str
) -> TableColumn:
    """Return a list for each sequence, or one value if only first tokens have a non-empty cell."""
    column = columns[name]
    if name.upper() != MISC_COLUMN:  # Its values are free text, in which commas are not lists.
        column = sort_feature_sets(column)
    if "" in get_distinct_cells(column):
        row_starts = row_offsets[:-1]
        non_empty_indices = np.flatnonzero(~compute_match_mask(column, ""))
        if np.array_equal(non_empty_indices, row_starts):
            return _take_cell_list(column, row_starts)
    return replace(column, row_offsets=row_offsets)


def _build_document_column(layout: LineLayout, row_starts: np.ndarray) -> dict[str, list[int]]:
    """Number each sequence's document by the markers before it. Return {} if there are none."""
    document_starts = _find_next_tokens(layout, LineKind.DOCSTART, LineKind.NEWDOC_COMMENT)
    if not len(document_starts):
        return {}
    return {"document": document_starts.searchsorted(row_starts, "right").tolist()}


def _assign_comments(
    layout: LineLayout, kind: LineKind, row_starts: np.ndarray
) -> pa.StringArray | None:
    """Return the value of the last comment before each sequence, or null if it has none.

    Returns None if no sequence has such a comment.
    """
    values = layout.comment_values[kind]
    if not len(values):
        return None
    start_indices = _find_next_tokens(layout, kind)
    value_indices = start_indices.searchsorted(row_starts, "right") - 1
    missing_mask = start_indices[value_indices] != row_starts
    if missing_mask.all():
        return None
    value_indices[missing_mask] = len(values)
    return take_items(pa.concat_arrays([values, pa.nulls(1, values.type)]), value_indices)


def _describe_skipped_lines(layout: LineLayout) -> list[str]:
    line_counts = {
        "document marker": len(layout.line_numbers[LineKind.DOCSTART]),
        "comment": sum(len(layout.line_numbers[kind]) for kind in _COMMENT_KINDS),
    }
    descriptions = [format_count(count, noun) for noun, count in line_counts.items() if count]
    if not descriptions:
        return []
    return [f"skipped {', '.join(descriptions)}"]
