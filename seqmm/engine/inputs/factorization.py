"""Factorization: replacing values with their indices in a list of distinct values."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from ..exceptions import InputError
from .ragged import RaggedArray, compute_row_offsets

MAX_LABELS = 100_000

# The largest id for which `factorize_ids` uses a histogram instead of sorting.
_MAX_HISTOGRAM_ID = 4 * MAX_LABELS
# The largest id for which unused categories cost less than the pass that would drop them.
_MAX_IDENTITY_ID = 127
_SORT_CHUNK_SIZE = 1 << 18
_MISSING_VALUE_TEXTS = ("", "nan", "<NA>")


def create_code_assigner() -> dict[Any, int]:
    """Return a dict that assigns the next code, starting at 0, to each key that it lacks."""
    return defaultdict(count().__next__)


def concatenate_ragged(arrays: Sequence[RaggedArray]) -> RaggedArray:
    """Concatenate the rows of `arrays`, which must have categories, and merge those categories."""
    code_by_category = create_code_assigner()
    code_maps = []
    for array in arrays:
        code_maps.append([code_by_category[category] for category in array.categories or ()])

    # The empty first parts define the dtypes if there are no arrays.
    code_dtype = np.min_scalar_type(len(code_by_category))
    code_parts = [np.zeros(0, code_dtype)]
    length_parts = [np.zeros(0, np.int64)]
    for array, code_map in zip(arrays, code_maps, strict=True):
        code_parts.append(np.array(code_map, code_dtype).take(array.values))
        length_parts.append(np.diff(array.row_offsets))
    row_offsets = compute_row_offsets(np.concatenate(length_parts))
    return RaggedArray(np.concatenate(code_parts), row_offsets, list(code_by_category))


def factorize_ragged(array: RaggedArray) -> RaggedArray:
    """Return `array` with categories, factorizing its ids if it has none."""
    if array.categories is not None:
        return array
    categories, codes = factorize_ids(array.values)
    return RaggedArray(codes, array.row_offsets, categories)


def factorize_ids(ids: np.ndarray) -> tuple[Sequence[Any], np.ndarray]:
    """Factorize numeric label ids of shape `(item_count,)`.

    Returns:
        Sorted categories that include every id but may be unused, and the index of each id among
        them, of shape `(item_count,)`.

    Raises:
        InputError: If there are more than `MAX_LABELS` distinct ids.
    """
    if not len(ids):
        return [], np.zeros(0, np.uint8)
    if ids.dtype.kind == "f":
        return _factorize_by_sorting(ids)

    # Viewed as unsigned, a negative id is very large, so one pass checks both bounds.
    unsigned_dtype, max_histogram_id = _get_id_dtype_properties(ids.dtype)
    max_id = int(ids.view(unsigned_dtype).max())
    if max_id > max_histogram_id:
        return _factorize_by_sorting(ids)
    if ids.dtype == np.uint64:
        ids = ids.view(np.int64)  # `bincount` and `take` reject uint64.
    if max_id <= _MAX_IDENTITY_ID:
        return range(max_id + 1), ids
    return drop_unused_codes(ids)


@lru_cache(16)
def _get_id_dtype_properties(dtype: np.dtype) -> tuple[np.dtype, int]:
    """Return the unsigned counterpart of an integer `dtype`, and its largest id for a histogram."""
    unsigned_dtype = np.dtype(dtype.str.replace("i", "u"))
    return unsigned_dtype, min(_MAX_HISTOGRAM_ID, np.iinfo(dtype).max)


def _factorize_by_sorting(ids: np.ndarray) -> tuple[list[Any], np.ndarray]:
    # Sorting in chunks detects too many distinct ids before all of them are sorted.
    distinct_ids = ids[:0]
    for start in range(0, len(ids), _SORT_CHUNK_SIZE):
        distinct_ids = np.union1d(distinct_ids, ids[start : start + _SORT_CHUNK_SIZE])
        check_label_count(len(distinct_ids) - 1)  # One id may be padding.
    return distinct_ids.tolist(), distinct_ids.searchsorted(ids)


def drop_unused_codes(codes: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Renumber non-negative `codes` so that they are consecutive.

    Returns:
        The codes that occur, sorted, and the index of each item among them.
    """
    used_mask = np.bincount(codes) > 0
    used_codes = used_mask.nonzero()[0].tolist()
    if len(used_codes) == len(used_mask):
        return used_codes, codes
    new_code_by_old_code = used_mask.cumsum() - 1
    return used_codes, new_code_by_old_code.take(codes)


def check_label_count(label_count: int) -> None:
    """Raise `InputError` if `label_count` exceeds `MAX_LABELS`."""
    if label_count > MAX_LABELS:
        raise InputError(
            f"There are more than {MAX_LABELS:,} distinct labels.",
            code="too_many_labels",
            hint="Check that the input contains tags, not tokens or scores.",
        )


def factorize_values(values: Sequence[Any], parameter_name: str) -> tuple[np.ndarray, list[Any]]:
    """Factorize one value per row, such as group ids. Missing values become one category, None.

    Returns:
        The code of each value, of shape `(row_count,)`, and the categories in order of first
        occurrence.

    Raises:
        InputError: If a value is not hashable. The message names `parameter_name`.
    """
    code_by_value = create_code_assigner()
    try:
        codes = np.fromiter(map(code_by_value.__getitem__, values), np.int64, len(values))
    except TypeError as error:
        raise InputError(
            f"`{parameter_name}` must have one string or number for each sequence ({error}).",
            code="unhashable_value",
        ) from None
    categories = [None if str(value) in _MISSING_VALUE_TEXTS else value for value in code_by_value]
    if categories.count(None) > 1:  # For example, each NaN has its own code.
        merged_codes, categories = factorize_values(categories, parameter_name)
        codes = merged_codes.take(codes)
    return codes, categories
