"""Collects the padded batches of one evaluation in a compact form, to be aligned at its end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..exceptions import InputError
from ..inputs.containers import convert_to_ragged
from ..inputs.logits import argmax_logits, take_rows, to_numpy
from ..inputs.ragged import RaggedArray, compute_row_offsets
from ..inputs.roles import PREDICTIONS, REFERENCES
from ..options import Options
from .model_outputs import TOKEN_LOGITS_NDIM, TokenOutputs
from .row_labels import RowLabels, compute_labeled_mask


class EvaluationRows(NamedTuple):
    """The rows of one or more batches, in the order in which they were evaluated.

    Attributes:
        labels: The labels of each row.
        predicted_ids: For each row, the predicted id of each label, or of each padded position.
        has_all_positions: Whether `predicted_ids` has every position.
        input_ids: (label_count,) The subword that has each label, or None if it is unknown.
    """

    labels: RowLabels
    predicted_ids: RaggedArray
    has_all_positions: bool
    input_ids: np.ndarray | None

    @classmethod
    def from_batch(
        cls, batch: TokenOutputs, has_all_positions: bool, options: Options
    ) -> "EvaluationRows":
        """Reduce a padded batch. Logits are selected and reduced on their own device."""
        predictions = convert_subword_predictions(batch.predictions)
        subword_labels = convert_subword_ids(batch.labels)
        if len(subword_labels) != len(predictions):
            raise build_subword_alignment_error()
        labeled_indices = compute_labeled_mask(subword_labels.values, options).nonzero()[0]
        labels = RowLabels.from_indices(subword_labels, labeled_indices)

        values = predictions.values
        row_offsets = predictions.row_offsets
        prediction_indices = _move_to_rows(labeled_indices, labels, subword_labels, predictions)
        if prediction_indices is None:
            raise build_subword_alignment_error()
        if not has_all_positions:
            values = take_rows(values, prediction_indices)
            row_offsets = labels.row_offsets
        if values.ndim == 2:  # (subword_count, label_count) logits
            values = argmax_logits(values, options.resolved_prediction_names)

        input_ids = None
        if batch.input_ids is not None:
            inputs = convert_subword_ids(batch.input_ids)
            input_indices = _move_to_rows(labeled_indices, labels, subword_labels, inputs)
            if input_indices is not None:
                input_ids = inputs.values.take(input_indices)
        ids = to_numpy(values)
        if has_all_positions:
            ids = ids.copy()  # The caller may reuse its buffer for the next batch.
        predicted_ids = RaggedArray(ids, row_offsets)
        return cls(labels, predicted_ids, has_all_positions, input_ids)

    @classmethod
    def concatenate(cls, batches: Sequence["EvaluationRows"]) -> "EvaluationRows":
        """Concatenate the rows of at least one batch."""
        if len(batches) == 1:
            return batches[0]
        labels = RowLabels.concatenate([batch.labels for batch in batches])
        has_all_positions = batches[0].has_all_positions
        row_offsets = labels.row_offsets
        if has_all_positions:
            row_lengths = [np.diff(batch.predicted_ids.row_offsets) for batch in batches]
            row_offsets = compute_row_offsets(np.concatenate(row_lengths))
        ids = np.concatenate([batch.predicted_ids.values for batch in batches])

        input_batches = [batch.input_ids for batch in batches if batch.input_ids is not None]
        input_ids = np.concatenate(input_batches) if len(input_batches) == len(batches) else None
        return cls(labels, RaggedArray(ids, row_offsets), has_all_positions, input_ids)

    @property
    def anchor_indices(self) -> np.ndarray:
        """(row_count,) The index of each row's anchor in `predicted_ids.values`."""
        row_start_indices = self.predicted_ids.row_offsets[:-1]
        if self.has_all_positions:
            return row_start_indices + self.labels.anchor_positions
        return row_start_indices


def _move_to_rows(
    labeled_indices: np.ndarray, labels: RowLabels, source: RaggedArray, target: RaggedArray
) -> np.ndarray | None:
    """Convert indices into the padded labels `source` to indices into `target`.

    The rows of `target` may have less padding at their end. The result is None if they differ in
    any other way.
    """
    if len(source) != len(target):
        return None
    row_shifts = target.row_offsets - source.row_offsets
    if not row_shifts.any():
        return labeled_indices
    label_counts = np.diff(labels.row_offsets)
    indices = labeled_indices + row_shifts[:-1].repeat(label_counts)
    is_past_end = (indices >= target.row_offsets[1:].repeat(label_counts)).any()
    if is_past_end or (np.diff(row_shifts) > 0).any():
        return None
    return indices


def convert_subword_ids(rows: object) -> RaggedArray:
    """Flatten a batch of labels or input ids."""
    return _expand_categories(convert_to_ragged(rows, REFERENCES))


def convert_subword_predictions(predictions: object) -> RaggedArray:
    """Flatten a batch of predicted ids or logits."""
    return _expand_categories(convert_to_ragged(predictions, PREDICTIONS, TOKEN_LOGITS_NDIM))


def _expand_categories(rows: RaggedArray) -> RaggedArray:
    """Return `rows` with the ids themselves as values, rather than indices into its categories."""
    if rows.categories is None:
        return rows
    return RaggedArray(np.array(rows.categories)[rows.values], rows.row_offsets)


def build_subword_alignment_error() -> InputError:
    """Build the error for predictions that do not have the shape of the labels."""
    return InputError(
        "The predictions do not align with the subword labels.",
        code="misaligned_subword_predictions",
        hint="Return logits or an id for every subword and special token, not for each word.",
    )
