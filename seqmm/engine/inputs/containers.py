"""Conversion of lists, arrays, tensors, Arrow arrays and dataset columns to a `RaggedArray`."""

import struct
import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import reduce
from operator import iadd, itemgetter
from typing import Any, TypeAlias

import numpy as np

from ..exceptions import InputError, LocatedError
from ..messages import format_value
from .factorization import concatenate_ragged, create_code_assigner
from .logits import ArrayOrTensor, is_array, is_floating, is_tensor, to_numpy, view_cpu_logits
from .ragged import BaseRagged, RaggedArray, compute_row_offsets

# The libraries that define these types are optional, so the unions cannot be written out.
# One row per sequence, in a list, an array, a tensor, an Arrow array, a Series or a dataset column.
SequencesLike: TypeAlias = Any
# A result of `unwrap_container`: a list, a tuple, an array, a tensor, Arrow data or a `BaseRagged`.
UnwrappedRows: TypeAlias = Any
# A `pyarrow.Array` or a `pyarrow.ChunkedArray`.
ArrowData: TypeAlias = Any

# The number of axes of logits: (token, label) for one sequence, (row, token, label) for a batch.
SEQUENCE_LOGITS_NDIM = 2
BATCH_LOGITS_NDIM = 3

# For NumPy and torch, polars, Arrow arrays and Arrow scalars, respectively.
_TO_LIST_METHOD_NAMES = ("tolist", "to_list", "to_pylist", "as_py")
_LIST_ROW_CHUNK_SIZE = 256  # Keeps the temporary tuples in the CPU cache.
_STRING_ARRAY_CHUNK_SIZE = 1 << 16  # Limits the number of Python strings that exist at once.


def convert_to_ragged(
    data: SequencesLike, role: str, logits_ndim: int | None = None
) -> RaggedArray:
    """Flatten a batch of sequences, or one sequence.

    Args:
        data: Labels, ids or logits in any supported container.
        role: The name of the input, for error messages.
        logits_ndim: The number of axes at which floating-point data is interpreted as logits, or
            None if logits are not accepted.

    Raises:
        InputError: If `data` is not a container of sequences or of labels.
    """
    if _is_dense_array(data):  # The usual input of a training loop skips the other checks.
        return _convert_dense_array(data, role, logits_ndim)
    data = unwrap_container(data, role)
    if isinstance(data, RaggedArray):
        return data
    if isinstance(data, (list, tuple)):
        return _convert_python_sequence(data, role, logits_ndim)
    if is_arrow(data):
        return _convert_arrow_data(data, role, logits_ndim)
    return _convert_dense_array(data, role, logits_ndim)


def unwrap_container(data: SequencesLike, role: str) -> UnwrappedRows:
    """Reduce any supported container to one of the few types that the engine handles.

    Raises:
        InputError: If `data` is a scalar, a string, a table or an unordered collection.
    """
    if type(data) in (list, tuple) or isinstance(data, BaseRagged) or is_arrow(data):
        return data
    if hasattr(data, "to_arrow") and not hasattr(data, "columns"):  # A polars Series.
        return data.to_arrow()
    if _is_untransformed_dataset_column(data):
        return _get_dataset_column_as_arrow(data.source, data.column_name)
    if _is_dense_array(data):
        return data
    _check_ordered_container(data, role)
    if hasattr(data, "tolist"):
        return data.tolist()
    return list(data)


def _is_untransformed_dataset_column(data: Any) -> bool:
    """Return whether `data` is a `datasets.Column` whose stored values can be read directly."""
    column_class = getattr(sys.modules.get("datasets"), "Column", None)
    if column_class is None or not isinstance(data, column_class):
        return False
    # A custom transform may rewrite the column, and the Arrow format would bypass it.
    return hasattr(data.source, "with_format") and data.source.format["type"] != "custom"


def _get_dataset_column_as_arrow(dataset: Any, column_name: str) -> ArrowData:
    table = get_backing_table(dataset)
    if table is None:
        table = dataset.select_columns(column_name).with_format("arrow")[:]
    return table[column_name]


def _is_dense_array(data: Any) -> bool:
    """Return whether `data` is a plain array or tensor that has an axis and no Python objects."""
    if type(data) in (np.ndarray, np.memmap):
        return data.ndim > 0 and data.dtype != object
    return is_tensor(data) and data.ndim > 0


def _check_ordered_container(data: object, role: str) -> None:
    is_table_or_unordered = isinstance(data, (Mapping, Set)) or hasattr(data, "columns")
    is_scalar = isinstance(data, (str, bytes)) or getattr(data, "ndim", None) == 0
    if is_table_or_unordered or is_scalar or not isinstance(data, Iterable):
        raise InputError(
            f"{role} must be a list of sequences, or one sequence, got {format_value(data)}.",
            code="invalid_container",
            hint="Split the string into a list of tags." if isinstance(data, str) else (),
        )


def get_backing_table(dataset: Any) -> Any:
    """Return a dataset's `pyarrow.Table`, or None if it is streamed, shuffled or filtered.

    `dataset.with_format` would always work, but it takes as long as scoring 200,000 tokens.
    """
    if hasattr(dataset, "_indices") and dataset._indices is None:
        return dataset.data.table
    return None


def is_arrow(data: object) -> bool:
    """Return whether `data` is an Arrow array, without importing PyArrow."""
    pyarrow = sys.modules.get("pyarrow")
    return pyarrow is not None and isinstance(data, (pyarrow.Array, pyarrow.ChunkedArray))


def view_arrow_integers(array: ArrowData) -> np.ndarray:
    """View an unchunked array of integers in NumPy. `array.to_numpy` would import pandas."""
    dtype = np.dtype(str(array.type))
    if not len(array):
        return np.zeros(0, dtype)
    _validity_buffer, data_buffer = array.buffers()
    return np.frombuffer(data_buffer, dtype, count=len(array), offset=array.offset * dtype.itemsize)


def combine_arrow_chunks(array: ArrowData) -> ArrowData:
    """Return `array` as one contiguous array, copying only if it has several chunks."""
    if not hasattr(array, "chunks"):
        return array
    if array.num_chunks == 1:
        return array.chunk(0)
    return array.combine_chunks()


def is_row(item: object) -> bool:
    """Return whether `item` is a sequence rather than a scalar such as a label."""
    if type(item) in (str, int, float):
        return False
    if isinstance(item, (list, tuple, range)) or getattr(item, "ndim", 0) > 0:
        return True
    # A polars Series, an Arrow array, or an Arrow list scalar.
    return hasattr(item, "to_list") or is_arrow(item) or is_arrow(getattr(item, "values", None))


def compute_row_lengths(rows: UnwrappedRows) -> np.ndarray:
    """Return the length of each row, with shape `(row_count,)`."""
    if not is_arrow(rows):
        return np.fromiter(map(len, rows), np.int64, len(rows))
    import pyarrow.compute as pc

    return view_arrow_integers(combine_arrow_chunks(pc.list_value_length(rows)))


def convert_to_list(values: SequencesLike) -> list[Any]:
    """Convert any container to a list, with nested lists in place of its arrays' axes."""
    if isinstance(values, RaggedArray):
        return values.to_lists()
    for method_name in _TO_LIST_METHOD_NAMES:
        if hasattr(values, method_name):
            return getattr(values, method_name)()
    return values if isinstance(values, list) else list(values)


def flatten_rows(rows: UnwrappedRows) -> list[Any]:
    """Concatenate the items of all `rows`, such as the tokens of all sequences."""
    if is_arrow(rows):
        return combine_arrow_chunks(rows).flatten().to_pylist()
    if not set(map(type, rows)) <= {list, tuple}:
        rows = _convert_rows_to_lists(rows, "tokens")
    return reduce(iadd, rows, [])


def _convert_python_sequence(
    data: Sequence[Any], role: str, logits_ndim: int | None
) -> RaggedArray:
    """Flatten a list or a tuple of rows, of labels or of logits."""
    expects_single_sequence = logits_ndim == SEQUENCE_LOGITS_NDIM
    if not data:
        row_lengths = [0] if expects_single_sequence else []
        return RaggedArray(np.zeros(0, np.int64), compute_row_offsets(row_lengths))

    # The fast path, for lists of strings or ids. A list of integers may start one token's logits.
    row_types = set(map(type, data))
    if row_types <= {list, tuple}:
        item_type = type(_get_first_item(data))
        if item_type is str or (item_type is int and not expects_single_sequence):
            return _factorize_lists(data, role)

    if logits_ndim is not None and _count_axes(data) == logits_ndim:
        logits = _try_stack_logits(data, expects_single_sequence)
        if logits is not None:
            return logits
    return _convert_label_rows(data, row_types, role)


def _convert_label_rows(data: Sequence[Any], row_types: set[type], role: str) -> RaggedArray:
    """Flatten one sequence of labels, or rows of labels whose containers have `row_types`."""
    first_row = next((row for row in data if row is not None), None)
    if not is_row(first_row):
        labels = _convert_row_to_list(data, role, row_index=0)
        return replace(_factorize_lists([labels], role), is_single_sequence=True)
    if row_types == {np.ndarray} and all(row.ndim == 1 and row.dtype.kind in "iu" for row in data):
        return RaggedArray(np.concatenate(data), compute_row_offsets(compute_row_lengths(data)))
    if not row_types <= {list, tuple} or is_tensor(_get_first_item(data)):
        data = _convert_rows_to_lists(data, role)
    return _factorize_lists(data, role)


def _get_first_item(rows: Sequence[Sequence[object]]) -> object:
    """Return the first item of the first non-empty row, or None if all rows are empty."""
    for row in rows:
        if row:
            return row[0]
    return None


def _count_axes(item: object) -> int:
    """Return the nesting depth of `item`, following the first non-empty element at each level."""
    if isinstance(item, (list, tuple)):
        first_element = next(
            (element for element in item if not is_row(element) or len(element)), None
        )
        return 1 + _count_axes(first_element)
    if hasattr(item, "ndim"):
        return int(item.ndim)
    return 1 if is_row(item) else 0


def _convert_rows_to_lists(rows: Iterable[object], role: str) -> list[list[Any]]:
    return [_convert_row_to_list(row, role, row_index) for row_index, row in enumerate(rows)]


def _convert_row_to_list(row: object, role: str, row_index: int) -> list[Any]:
    if not is_row(row):
        raise LocatedError(
            role,
            row_index,
            None,
            f"{format_value(row)} is not a sequence.",
            code="invalid_row",
            hint="Split it into a list." if isinstance(row, str) else "Pass a list for each row.",
        )
    items = convert_to_list(row)
    # Tensors hash by identity, so each item of `list(tensor)` would be a distinct label.
    if items and is_tensor(items[0]):
        return [item.tolist() if is_tensor(item) else item for item in items]
    return items


def _factorize_lists(rows: Sequence[Sequence[Any]], role: str) -> RaggedArray:
    """Flatten and factorize at least one list or tuple of hashable items."""
    code_by_item = create_code_assigner()
    code_chunks: list[np.ndarray] = []
    try:
        for start in range(0, len(rows), _LIST_ROW_CHUNK_SIZE):
            items: list[Any] = reduce(iadd, rows[start : start + _LIST_ROW_CHUNK_SIZE], [])
            code_chunks.append(_look_up_item_codes(items, code_by_item))
    except TypeError:
        _check_hashable_items(rows, role)
        raise
    codes = np.concatenate(code_chunks) if len(code_chunks) > 1 else code_chunks[0]
    return RaggedArray(codes, compute_row_offsets(compute_row_lengths(rows)), list(code_by_item))


def _look_up_item_codes(items: list[Any], code_by_item: dict[Any, int]) -> np.ndarray:
    """Return the code of each item, with one byte per code if possible."""
    if len(items) > 1:
        # `itemgetter` performs all lookups in one C call, nearly twice as fast as `map`.
        codes = itemgetter(*items)(code_by_item)
    else:
        codes = [code_by_item[item] for item in items]
    if len(code_by_item) <= 256:
        return np.frombuffer(bytearray(codes), np.uint8)
    return np.frombuffer(struct.Struct(f"{len(codes)}i").pack(*codes), np.intc)


def _check_hashable_items(rows: Sequence[Sequence[object]], role: str) -> None:
    """Raise `LocatedError` at the first item that is a container instead of a label."""
    for row_index, row in enumerate(rows):
        for position, item in enumerate(row):
            try:
                hash(item)
            except TypeError:
                raise LocatedError(
                    role,
                    row_index,
                    position,
                    f"{format_value(item)} is not a label.",
                    code="invalid_label_type",
                    hint=[
                        "Pass one string or integer id per token.",
                        'For spans, use seqmm.score_spans or the "offsets" configuration.',
                    ],
                ) from None


def _convert_dense_array(array: ArrayOrTensor, role: str, logits_ndim: int | None) -> RaggedArray:
    """Flatten an array or a tensor. Logits stay on their device."""
    is_logits = array.ndim == logits_ndim and is_floating(array)
    shape = tuple(array.shape)
    token_shape = shape[:-1] if is_logits else shape
    if len(token_shape) > 2:
        raise InputError(
            f"{role} must have 1 or 2 axes, got shape {shape} ({array.dtype}).",
            code="invalid_shape",
            hint="Only predictions can have an additional axis, as floating-point logits.",
        )
    is_single_sequence = len(token_shape) == 1
    if is_single_sequence:
        [row_length] = token_shape
        row_count = 1 if row_length else 0
    else:
        row_count, row_length = token_shape
    row_offsets = _compute_uniform_row_offsets(row_count, row_length)
    if is_logits:
        logits = view_cpu_logits(array)
        return RaggedArray(logits.reshape(row_count * row_length, shape[-1]), row_offsets)

    values = to_numpy(array).reshape(-1)
    if values.dtype.kind in "iuf":
        return RaggedArray(values, row_offsets, is_single_sequence=is_single_sequence)
    chunks = []
    for start in range(0, len(values), _STRING_ARRAY_CHUNK_SIZE):
        labels = values[start : start + _STRING_ARRAY_CHUNK_SIZE].tolist()
        chunks.append(_factorize_lists([labels], role))
    factorized = concatenate_ragged(chunks)
    return RaggedArray(factorized.values, row_offsets, factorized.categories, is_single_sequence)


def _compute_uniform_row_offsets(row_count: int, row_length: int) -> np.ndarray:
    if not row_length:
        return np.zeros(row_count + 1, np.int64)
    return np.arange(0, row_count * row_length + 1, row_length)


def _try_stack_logits(data: Sequence[Any], is_single_sequence: bool) -> RaggedArray | None:
    """Stack nested lists of logits. Return None if `data` does not contain logits."""
    rows = [data] if is_single_sequence else data
    try:
        row_arrays = [_stack_token_logits(row) for row in rows if len(row)]
        if not any(map(is_floating, row_arrays)):
            return None
        concatenate = sys.modules["torch"].cat if is_tensor(row_arrays[0]) else np.concatenate
        return RaggedArray(concatenate(row_arrays), compute_row_offsets(compute_row_lengths(rows)))
    except (ValueError, TypeError, RuntimeError):
        if is_single_sequence:
            return None  # These are several sequences of labels, which the caller reports.
        raise InputError(
            "predictions: every token must have the same number of logits.",
            code="ragged_logits",
            hint="Pass the predicted ids instead.",
        ) from None


def _stack_token_logits(row: Any) -> ArrayOrTensor:
    """Convert the logits of one sequence to shape `(token_count, label_count)`."""
    if is_array(row):
        return np.stack(row) if row.dtype == object else row
    if is_tensor(row[0]):
        return sys.modules["torch"].stack(list(row))
    return np.array(row)


def _convert_arrow_data(array: ArrowData, role: str, logits_ndim: int | None) -> RaggedArray:
    """Flatten an Arrow array, without creating Python objects if it holds strings or ids."""
    import pyarrow as pa

    array = combine_arrow_chunks(array)
    is_batch = hasattr(array, "flatten") and hasattr(array.type, "value_type")
    values = array.flatten() if is_batch else array
    has_nulls = array.null_count > 0 or values.null_count > 0
    if has_nulls or not len(array) or not _is_arrow_label_type(values.type):
        return convert_to_ragged(array.to_pylist(), role, logits_ndim)

    row_lengths = compute_row_lengths(array) if is_batch else [len(array)]
    row_offsets = compute_row_offsets(row_lengths)
    if pa.types.is_integer(values.type):
        return RaggedArray(
            view_arrow_integers(values), row_offsets, is_single_sequence=not is_batch
        )
    encoded = values.dictionary_encode()
    codes = view_arrow_integers(encoded.indices)
    categories = encoded.dictionary.to_pylist()
    return RaggedArray(codes, row_offsets, categories, is_single_sequence=not is_batch)


def _is_arrow_label_type(arrow_type: object) -> bool:
    import pyarrow as pa

    return (
        pa.types.is_string(arrow_type)
        or pa.types.is_large_string(arrow_type)
        or pa.types.is_integer(arrow_type)
        or pa.types.is_dictionary(arrow_type)
    )
