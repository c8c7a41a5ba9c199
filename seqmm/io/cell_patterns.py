"""Matches the cells of a column against regular expressions."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from ..engine.inputs.ragged import RaggedArray

LIST_LITERAL_PATTERN = r"""\[\s*(?:['"\d\[({-].*)?\]"""


def contains_only_matches(cells: Iterable[str] | None, pattern: str) -> bool:
    """Return whether every cell fully matches `pattern`. True if there are no cells."""
    return all(map(re.compile(pattern, re.DOTALL).fullmatch, cells or ()))


def get_distinct_cells(column: RaggedArray) -> Sequence[str]:
    """Return the distinct cells of a dictionary-encoded column, in order of their codes."""
    return column.categories or ()


def compute_match_mask(column: RaggedArray, pattern: str) -> np.ndarray:
    """Return whether each cell of a dictionary-encoded column fully matches `pattern`."""
    matches = map(re.compile(pattern).fullmatch, get_distinct_cells(column))
    category_mask = np.fromiter(map(bool, matches), bool)
    return category_mask[column.values]
