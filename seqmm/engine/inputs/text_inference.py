"""Find the texts of reference spans in a table where no column has a known name for texts."""

from collections.abc import Mapping

import numpy as np

from .column_names import PREDICTION_NAME_PATTERN, RECORD_ID_NAME_PATTERN
from .column_profile import ColumnProfile
from .column_selection import TableColumns
from .containers import convert_to_list
from .ragged import find_row_indices
from .ragged_spans import RaggedSpans
from .roles import REFERENCES
from .span_fields import map_keys_to_span_fields


def find_text_candidates(
    table_columns: TableColumns, reference: ColumnProfile
) -> list[ColumnProfile]:
    """Return the string columns that the offsets and quoted text of `reference` fit.

    Columns with equal strings count once. The result is empty if the table has known texts.
    """
    if not _should_infer_texts(table_columns, reference):
        return []
    columns = [column for column in table_columns.unassigned_columns if column is not reference]
    columns_by_texts: dict[tuple[str, ...], ColumnProfile] = {}
    for column in filter(_may_be_texts, columns):
        texts = [text if isinstance(text, str) else "" for text in convert_to_list(column.rows)]
        if _matches_spans(reference, texts) and _matches_tokens(table_columns.token_column, texts):
            columns_by_texts.setdefault(tuple(texts), column)
    return list(columns_by_texts.values())


def _should_infer_texts(table_columns: TableColumns, reference: ColumnProfile) -> bool:
    """Return whether the references are spans that refer to characters, and no texts are known."""
    if table_columns.text_column is not None or reference.tags is not None:
        return False
    return reference.options.token_offsets not in (REFERENCES, "both")


def _matches_spans(reference: ColumnProfile, texts: list[str]) -> bool:
    if reference.spans is None or not _matches_offsets_and_quotes(reference.spans, texts):
        return False
    return _matches_decoded_quotes(reference, texts)


def _may_be_texts(column: ColumnProfile) -> bool:
    """Return whether `column` has strings that are not ids, responses or annotations."""
    if column.matches_name(RECORD_ID_NAME_PATTERN) or column.matches_name(PREDICTION_NAME_PATTERN):
        return False
    return column.contains_strings and column.spans is None


def _matches_offsets_and_quotes(spans: RaggedSpans, texts: list[str]) -> bool:
    """Return whether each span ends within its row's text, and that text has what it quotes."""
    row_indices = find_row_indices(spans.labels.row_offsets, np.arange(len(spans.starts)))
    text_lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    if (spans.ends > text_lengths[row_indices]).any():
        return False
    if spans.texts is None:
        return True
    span_fields = zip(row_indices.tolist(), spans.starts.tolist(), spans.texts, strict=True)
    for row_index, start, quoted_text in span_fields:
        if quoted_text is None:
            continue
        text = texts[row_index]
        is_mention = start < 0
        is_in_text = quoted_text in text if is_mention else text.startswith(quoted_text, start)
        if not is_in_text:
            return False
    return True


def _matches_tokens(token_column: ColumnProfile | None, texts: list[str]) -> bool:
    """Return whether each text has the characters of its tokens, apart from whitespace."""
    if token_column is None:
        return True
    for tokens, text in zip(token_column.iter_cells(), texts, strict=True):
        joined_tokens = "".join(map(str, tokens)) if isinstance(tokens, list) else ""
        if "".join(joined_tokens.split()) != "".join(text.split()):
            return False
    return True


def _matches_decoded_quotes(reference: ColumnProfile, texts: list[str]) -> bool:
    """Return whether any quote under a key such as "value" is at its offsets, or there is none.

    Such a quote may be normalized, so that not all of them need to equal the text.
    """
    for row, text in zip(reference.iter_cells(), texts, strict=True):
        for item in row if isinstance(row, list) else ():
            key_by_field = {}
            if isinstance(item, Mapping):
                key_by_field = dict(map_keys_to_span_fields(tuple(item)))
            if not key_by_field.keys() >= {"word", "start"}:
                return True
            start = item[key_by_field["start"]]
            if type(start) is int and text.startswith(str(item[key_by_field["word"]]), start):
                return True
    return not reference.contains_lists
