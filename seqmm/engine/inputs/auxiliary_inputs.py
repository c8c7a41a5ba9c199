"""Validation of the inputs that accompany the labels: `texts`, `tokens`, `groups` and columns."""

from types import NoneType
from typing import Any

import numpy as np

from ..exceptions import InputError, LocatedError
from ..messages import format_count, format_value
from .containers import UnwrappedRows, convert_to_list, is_arrow, is_row, unwrap_container
from .factorization import factorize_values


def parse_texts(texts: object, row_count: int) -> list[str | None]:
    """Return a string or None for each row. A single string is the text of a single row."""
    if isinstance(texts, str):
        texts = [texts]
    row_texts = _convert_to_row_list(texts, "texts", row_count)
    if set(map(type, row_texts)) <= {str, NoneType}:
        return row_texts
    for row_index, text in enumerate(row_texts):
        if text is not None and not isinstance(text, str):
            raise LocatedError(
                "texts",
                row_index,
                None,
                f"a text must be a string, got {format_value(text)}.",
                code="invalid_text",
            )
    return row_texts


def contains_texts(rows: UnwrappedRows) -> bool:
    """Return whether the result of `unwrap_container` has a string, not tokens, for each row."""
    if rows is None:
        return False
    if is_arrow(rows):
        return "list" not in str(rows.type)
    return isinstance(rows, str) or not any(map(is_row, rows[:1]))


def parse_tokens(tokens: object, row_count: int) -> UnwrappedRows:
    """Return the tokens of each row. A row that is None has no tokens."""
    rows = unwrap_container(tokens, "tokens")
    if contains_texts(rows):
        if row_count != 1:
            raise InputError(
                f"Expected one token list for each of {row_count:,} sequences, got a flat list.",
                code="tokens_not_nested",
                hint="Split each sentence into a list of tokens.",
            )
        return [convert_to_list(rows)]

    _check_row_count("tokens", len(rows), row_count)
    if is_arrow(rows) or set(map(type, rows)) <= {list, tuple}:
        return rows
    for row_index, row in enumerate(rows):
        if row is not None and not is_row(row):
            raise LocatedError(
                "tokens",
                row_index,
                None,
                f"a row must be a list of tokens, got {format_value(row)}.",
                code="invalid_token_row",
            )
    return [[] if row is None else row for row in rows]


def parse_row_values(column: object, name: str, row_count: int) -> list[Any]:
    """Return the value of each row. If every row is a list that repeats one value, unwrap it."""
    values = _convert_to_row_list(column, name, row_count)
    if all(map(_is_constant_row, values)):
        return [row[0] if len(row) else None for row in values]
    return values


def _is_constant_row(row: Any) -> bool:
    """Return whether `row` is a sequence whose items are all equal."""
    if not is_row(row):
        return False
    return not len(row) or list(row).count(row[0]) == len(row)


def parse_groups(groups: object, row_count: int) -> np.ndarray:
    """Convert each row's group id to a zero-based group index. Shape (row count,)."""
    row_ids = parse_row_values(groups, "groups", row_count)
    group_indices, group_ids = factorize_values(row_ids, "groups")
    if None in group_ids:
        row_index = int((group_indices == group_ids.index(None)).argmax())
        raise InputError(
            f"`groups` has no id for sequence {row_index + 1:,}, counting from 1.",
            code="missing_group_id",
            hint="Every sequence needs a group id.",
        )
    return group_indices


def _convert_to_row_list(column: object, name: str, row_count: int) -> list[Any]:
    """Convert the argument `name` to a list, and check that it has `row_count` items."""
    rows = unwrap_container(column, name)
    _check_row_count(name, len(rows), row_count)
    return convert_to_list(rows)


def _check_row_count(name: str, actual_count: int, expected_count: int) -> None:
    if actual_count != expected_count:
        raise InputError(
            f"`{name}` has {format_count(actual_count, 'sequence')}, but the references have"
            f" {expected_count:,}.",
            code="row_count_mismatch",
            hint="Pass one item for each reference sequence, in the same order.",
        )


def check_token_counts(token_counts: np.ndarray, tag_counts: np.ndarray, role: str) -> None:
    """Check that each row has one tag for each token. Both arrays have the shape (row count,)."""
    mismatch_mask = token_counts != tag_counts
    if mismatch_mask.any():
        row_index = int(mismatch_mask.argmax())
        raise LocatedError(
            role,
            row_index,
            None,
            f"the sequence has {format_count(token_counts[row_index], 'token')} but"
            f" {format_count(tag_counts[row_index], 'tag')}.",
            code="token_count_mismatch",
            hint="Each token needs exactly one tag.",
        )


def get_row_tokens(tokens: UnwrappedRows, row_index: int) -> list[str]:
    """Return the tokens of one row as strings."""
    row = tokens[row_index]
    if is_arrow(tokens):
        row = row.as_py() or ()
    return list(map(str, row))


def join_tokens(tokens: UnwrappedRows) -> list[str]:
    """Join the tokens of each row with spaces. A row that is None becomes an empty string."""
    return ["" if row is None else " ".join(map(str, row)) for row in convert_to_list(tokens)]
