"""Access to the columns of a dataset that is passed to the metric."""

import copy
from collections.abc import Iterable, Mapping, Sized
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ..exceptions import InputError, Notice
from ..inputs.column_names import EXPORT_LABEL_KEYS, PREDICTION_NAME_PATTERN, matches_name_pattern
from ..inputs.containers import (
    UnwrappedRows,
    combine_arrow_chunks,
    compute_row_lengths,
    flatten_rows,
    is_arrow,
)
from ..inputs.literals import parse_serialized_cells
from ..inputs.ragged import RaggedArray, compute_row_offsets
from ..messages import format_value, format_values

if TYPE_CHECKING:
    import pyarrow

# A `datasets.Dataset`, an iterable of rows as dicts, or a dict of columns.
DatasetLike = Iterable[Mapping[str, Any]] | Mapping[str, Iterable[Any]]

_MAX_COLUMN_NAMES_IN_MESSAGE = 12


class DatasetColumns:
    """The columns of one dataset, which are converted to Arrow arrays on demand.

    Attributes:
        description: How messages refer to the dataset, such as "the split 'test'".
        columns: The unconverted values of each column, by column name.
        features: The `datasets` feature of each column, if the dataset declares them.
    """

    def __init__(self, dataset: object, description: str = "the dataset") -> None:
        self.description = description
        self.columns = _extract_dataset_columns(dataset)
        self.features = getattr(dataset, "features", None) or {}
        self._converted_columns: dict[str, pyarrow.ChunkedArray] = {}

    def build_row_error(
        self, row_index: int, message: str, *, code: str, hint: str | Iterable[str] = ()
    ) -> InputError:
        """Build an error whose message starts with the location of a row."""
        notice = Notice(message, code=code, hint=hint)
        return InputError(notice.with_prefix(f"Row {row_index} of {self.description}: "))

    def format_column_names(self) -> str:
        """Format the column names for a message."""
        return format_values(self.columns, _MAX_COLUMN_NAMES_IN_MESSAGE)

    def with_parsed_cells(self) -> "DatasetColumns":
        """Return a copy in which lists that are stored as strings, as in a CSV file, are parsed."""
        parsed = copy.copy(self)
        parsed.columns = {}
        parsed._converted_columns = {}
        for name in self.columns:
            rows = self.get_profile_rows(name)
            parsed.columns[name] = parse_serialized_cells(rows) or rows
        return parsed

    def get_profile_rows(self, column_name: str) -> UnwrappedRows:
        """Return a column as Arrow data, or as a list whose rows are not NumPy arrays."""
        cells = self.columns[column_name]
        if is_arrow(cells):
            return cells
        return [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]

    def get_chunks(self, column_name: str) -> "pyarrow.ChunkedArray":
        """Return a column in Arrow's format, without copying a column that already has it."""
        import pyarrow as pa  # Imported here to keep `import seqmm` fast.

        if column_name not in self._converted_columns:
            rows = self.get_profile_rows(column_name)
            try:
                chunks = rows if isinstance(rows, pa.ChunkedArray) else pa.chunked_array([rows])
            except UnicodeEncodeError as error:
                raise InputError(
                    f"Column {column_name!r} of {self.description} has an unpaired surrogate in"
                    f" {format_value(error.object)}.",
                    code="unpaired_surrogate",
                    hint="Replace it with another character, such as U+FFFD.",
                ) from None
            except (pa.ArrowException, TypeError):
                raise InputError(
                    f"Column {column_name!r} of {self.description} has values of more than one"
                    " type.",
                    code="mixed_column_types",
                    hint="Convert all of its values to one type.",
                ) from None
            self._converted_columns[column_name] = chunks
        return self._converted_columns[column_name]

    def get_array(self, column_name: str) -> "pyarrow.Array":
        """Return a column as one Arrow array, with an element for each row."""
        return combine_arrow_chunks(self.get_chunks(column_name))

    def has_values(self, column_name: str) -> bool:
        """Return whether a column exists, and is not withheld as nulls or as lists of nulls."""
        if column_name not in self.columns:
            return False
        rows = self.get_profile_rows(column_name)
        if not is_arrow(rows):
            items = flatten_rows([row if isinstance(row, list) else [row] for row in rows])
            return not items or any(item is not None for item in items)
        if hasattr(rows.type, "value_field") and rows.null_count < len(rows):
            import pyarrow.compute as pc

            rows = pc.list_flatten(rows)
        return len(rows) == 0 or rows.null_count < len(rows)

    def has_items(self, column_name: str) -> bool:
        """Return whether a column `has_values`, and is not empty or a column of empty lists."""
        if not self.has_values(column_name):
            return False
        rows = self.get_profile_rows(column_name)
        if not is_arrow(rows):
            return any(row != [] for row in rows)
        if hasattr(rows.type, "value_field"):
            return bool(self.compute_list_lengths(column_name).any())
        return len(rows) > 0

    def is_list_column(self, column_name: str) -> bool:
        """Return whether a column has lists of scalars, with at least one item."""
        if not self.has_items(column_name):
            return False
        item_type = getattr(self.get_chunks(column_name).type, "value_type", None)
        return item_type is not None and item_type.num_fields == 0

    def find_list_columns(self, name_pattern: str) -> list[str]:
        """Return the list columns whose name matches `name_pattern`, except for predictions."""
        return [
            name
            for name in self.columns
            if matches_name_pattern(name, name_pattern)
            and self.is_list_column(name)
            and not matches_name_pattern(name, PREDICTION_NAME_PATTERN)
        ]

    def compute_list_lengths(self, column_name: str) -> np.ndarray:
        """Return the length of each row's list, with 0 for null. The shape is (row_count,)."""
        chunks = self.get_chunks(column_name)
        return compute_row_lengths(chunks.fill_null([]) if chunks.null_count else chunks)

    def parse_integer_lists(self, column_name: str) -> RaggedArray:
        """Convert a column of integer lists, with -1 in place of None."""
        array = self.get_array(column_name)
        try:
            values = array.flatten().cast("int64").fill_null(-1).to_numpy()
            row_offsets = compute_row_offsets(self.compute_list_lengths(column_name))
        except (AttributeError, NotImplementedError, ValueError):
            raise InputError(
                f"Column {column_name!r} of {self.description} must contain lists of integers, got"
                f" the type {array.type}.",
                code="non_integer_column",
            ) from None
        return RaggedArray(values, row_offsets)

    def get_class_names(self, column_name: str) -> list[str]:
        """Return the names of the ids in a column of tags or spans, or an empty list."""
        return _find_class_names(self.features.get(column_name))


def wrap_splits(splits: Mapping[str, object]) -> list[DatasetColumns]:
    """Wrap each dataset of a `DatasetDict` or a dict of datasets."""
    return [
        DatasetColumns(dataset, f"the split {format_value(split_name)}")
        for split_name, dataset in splits.items()
    ]


def _find_class_names(feature: object) -> list[str]:
    """Return the names of the `ClassLabel` in a list's items, or in the label field of a span."""
    if isinstance(feature, Mapping):
        children = [feature[key] for key in EXPORT_LABEL_KEYS if key in feature]
        children.extend(feature.values())
    elif isinstance(feature, list):  # before datasets 4
        children = feature
    elif hasattr(feature, "feature"):
        children = [feature.feature]
    else:
        return getattr(feature, "names", [])
    return next(filter(None, map(_find_class_names, children)), [])


def _extract_dataset_columns(dataset: Any) -> dict[str, Any]:
    is_data_frame = hasattr(dataset, "iloc")
    if isinstance(dataset, Mapping) or is_data_frame:
        return dict(dataset)

    # The format "custom" is a transform, which may create columns. Arrow access would bypass it.
    if hasattr(dataset, "format") and dataset.format["type"] != "custom":
        table = dataset.with_format("arrow")[:]
        return dict(zip(table.column_names, table.columns, strict=True))

    rows = _list_dataset_rows(dataset)
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise InputError(
            "The dataset must be a Dataset, a dict of columns or a non-empty list of dicts, got"
            f" {format_value(dataset)}.",
            code="invalid_dataset",
        )
    columns = {}
    for column_name in dict.fromkeys(chain.from_iterable(rows)):
        columns[column_name] = [row.get(column_name) for row in rows]
    return columns


def _list_dataset_rows(dataset: object) -> list[Any]:
    # A map-style torch dataset has no `__iter__`, and need not raise IndexError at its end.
    if isinstance(dataset, Sized) and hasattr(dataset, "__getitem__"):
        return [dataset[row_index] for row_index in range(len(dataset))]
    if isinstance(dataset, Iterable):
        return list(dataset)
    return []
