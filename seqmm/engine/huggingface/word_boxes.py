"""Converts the bounding box of each word to the input "bbox" of a layout model."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..exceptions import InputError
from ..inputs.containers import compute_row_lengths
from ..inputs.ragged import locate_flat_index
from ..messages import format_count, format_values
from .dataset_columns import DatasetColumns
from .windows import SubwordWindows

BOX_COLUMN_NAMES = ("bbox", "bboxes", "boxes")
_BOX_COORDINATE_COUNT = 4
# The boxes of LayoutLM's special tokens, for a tokenizer that does not define its own.
_DEFAULT_START_BOX = (0, 0, 0, 0)
_DEFAULT_END_BOX = (1000, 1000, 1000, 1000)


def requires_word_boxes(tokenizer: object) -> bool:
    """Return whether `tokenizer` belongs to a layout model, such as LayoutLMv3."""
    return hasattr(tokenizer, "pad_token_box")


@dataclass(frozen=True)
class WordBoxes:
    """The boxes of the words of one dataset.

    Attributes:
        coordinates: (word_count, 4) The box of each word.
        special_boxes: (2, 4) The box of the special tokens before the words, and after them.
    """

    coordinates: np.ndarray
    special_boxes: np.ndarray

    def build_model_input(self, windows: SubwordWindows, first_word_index: int) -> pa.Array:
        """Return a list of boxes for each window, whose word 0 is at `first_word_index`."""
        word_indices = windows.word_indices.values
        row_offsets = windows.word_indices.row_offsets
        word_mask = word_indices >= 0
        start_box, end_box = self.special_boxes

        boxes = np.tile(end_box, (len(word_indices), 1))
        boxes[word_mask] = self.coordinates[word_indices[word_mask] + first_word_index]
        first_indices = row_offsets[:-1][np.diff(row_offsets) > 0]
        boxes[first_indices[~word_mask[first_indices]]] = start_box

        box_offsets = np.arange(len(boxes) + 1) * _BOX_COORDINATE_COUNT
        box_lists = pa.ListArray.from_arrays(box_offsets, boxes.ravel())
        return pa.ListArray.from_arrays(row_offsets, box_lists)


def parse_word_boxes(
    split: DatasetColumns, word_row_offsets: np.ndarray, tokenizer: object
) -> WordBoxes | None:
    """Return the boxes in the column "bbox", "bboxes" or "boxes", or None if there is none.

    Raises:
        InputError: If several of these columns exist, or a word has no valid box.
    """
    column_names = [name for name in BOX_COLUMN_NAMES if _is_box_list_column(split, name)]
    if not column_names:
        return None
    if len(column_names) > 1:
        raise InputError(
            f"Several columns of {split.description} contain boxes: {format_values(column_names)}.",
            code="ambiguous_box_column",
            hint="Remove all but one of them.",
        )
    [column_name] = column_names
    coordinates = _parse_box_coordinates(split, column_name, word_row_offsets)
    fractional_mask = (coordinates != coordinates.round()).any(axis=1)
    if not fractional_mask.any():
        coordinates = coordinates.astype(np.int32)
    elif requires_word_boxes(tokenizer):
        raise _build_box_error(split, column_name, word_row_offsets, fractional_mask, "integers")

    start_box = getattr(tokenizer, "cls_token_box", _DEFAULT_START_BOX)
    end_box = getattr(tokenizer, "sep_token_box", _DEFAULT_END_BOX)
    return WordBoxes(coordinates, np.array([start_box, end_box], coordinates.dtype))


def build_missing_boxes_error(split: DatasetColumns, tokenizer: object) -> InputError:
    """Build the error for a layout model's tokenizer and a dataset without words and boxes."""
    return InputError(
        f"{type(tokenizer).__name__} requires words with bounding boxes, but {split.description}"
        f" has no list of words with a column {format_values(BOX_COLUMN_NAMES)} beside it. The"
        f" columns are {split.format_column_names()}.",
        code="missing_word_boxes",
        hint="Rename the column that has a box for each word to 'bbox'.",
    )


def _is_box_list_column(split: DatasetColumns, column_name: str) -> bool:
    """Return whether a column has lists of lists, unlike a column with one box for each page."""
    if column_name not in split.columns:
        return False
    item_type = getattr(split.get_chunks(column_name).type, "value_type", None)
    return hasattr(item_type, "value_field")


def _parse_box_coordinates(
    split: DatasetColumns, column_name: str, word_row_offsets: np.ndarray
) -> np.ndarray:
    """Return the coordinates as floats in the shape (word_count, 4)."""
    box_counts = split.compute_list_lengths(column_name)
    word_counts = np.diff(word_row_offsets)
    if (box_counts != word_counts).any():
        row_index = int((box_counts != word_counts).argmax())
        raise split.build_row_error(
            row_index,
            f"{column_name!r} has {format_count(box_counts[row_index], 'item')} for"
            f" {format_count(word_counts[row_index], 'word')}.",
            code="box_count_mismatch",
            hint=["Provide one box for each word.", "If the model takes no boxes, remove it."],
        )

    boxes = split.get_array(column_name).flatten()
    invalid_mask = compute_row_lengths(boxes.fill_null([])) != _BOX_COORDINATE_COUNT
    if not invalid_mask.any():
        values = boxes.flatten().cast("float32", safe=False).to_numpy(zero_copy_only=False)
        coordinates = values.reshape(-1, _BOX_COORDINATE_COUNT)
        invalid_mask = ~np.isfinite(coordinates).all(axis=1)
    if invalid_mask.any():
        raise _build_box_error(split, column_name, word_row_offsets, invalid_mask, "numbers")
    return coordinates


def _build_box_error(
    split: DatasetColumns,
    column_name: str,
    word_row_offsets: np.ndarray,
    invalid_mask: np.ndarray,
    expected: str,
) -> InputError:
    row_index, position = locate_flat_index(word_row_offsets, int(invalid_mask.argmax()))
    box = split.get_chunks(column_name)[row_index].as_py()[position]
    return split.build_row_error(
        row_index,
        f"each box in {column_name!r} must have 4 {expected}, got {box}.",
        code="invalid_word_box",
        hint="Layout models take [left, top, right, bottom], scaled to integers from 0 to 1000.",
    )
