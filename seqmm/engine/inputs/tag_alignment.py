"""Alignment of predicted tags with the scored positions of the references."""

import numpy as np

from ..exceptions import LocatedError
from ..messages import format_count
from .ragged import RaggedArray
from .roles import PREDICTIONS


def align_predicted_tags(
    references: RaggedArray,
    predictions: RaggedArray,
    scored_indices: np.ndarray | None,
    scored_row_offsets: np.ndarray,
    allow_truncated: bool,
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Find the prediction for each scored position.

    A predicted row may be shorter than its reference if it lacks only masked positions, or if
    `allow_truncated` is set.

    Returns:
        The flat indices into `predictions` of the scored positions that have a prediction, and a
        mask of shape `(scored_count,)` that selects those positions. None stands for all.
    """
    if references.row_offsets.tobytes() == predictions.row_offsets.tobytes():
        return scored_indices, None

    # Shape (row_count,).
    reference_lengths = np.diff(references.row_offsets)
    predicted_lengths = np.diff(predictions.row_offsets)
    scored_lengths = np.diff(scored_row_offsets)

    # Shape (scored_count,).
    if scored_indices is None:
        scored_indices = np.arange(scored_row_offsets[-1])
    row_indices = np.repeat(np.arange(len(references)), scored_lengths)
    positions = scored_indices - references.row_offsets[row_indices]
    predicted_mask = positions < predicted_lengths[row_indices]

    truncated_rows = row_indices[~predicted_mask]
    if len(truncated_rows) and np.array_equal(predicted_lengths, scored_lengths):
        raise LocatedError(
            PREDICTIONS,
            int(truncated_rows[0]),
            None,
            "the prediction has one tag for each scored position, but its reference also has masked"
            " positions, such as subwords.",
            code="predictions_omit_masked_positions",
            hint="Pass a prediction for every position, or remove the masked reference positions.",
        )
    invalid_row_mask = predicted_lengths > reference_lengths
    if not allow_truncated:
        invalid_row_mask[truncated_rows] = True
    if invalid_row_mask.any():
        row_index = int(invalid_row_mask.argmax())
        raise _build_row_length_error(
            row_index, int(reference_lengths[row_index]), int(predicted_lengths[row_index])
        )
    prediction_indices = predictions.row_offsets[row_indices] + positions
    return prediction_indices[predicted_mask], predicted_mask


def _build_row_length_error(
    row_index: int, reference_length: int, predicted_length: int
) -> LocatedError:
    hints = ["Pass one tag for each token."]
    if predicted_length < reference_length:
        hints.append("If the model's input was truncated, set `allow_truncated=True`.")
    return LocatedError(
        PREDICTIONS,
        row_index,
        None,
        f"the prediction has {format_count(predicted_length, 'tag')} but its reference has"
        f" {reference_length:,}.",
        code="length_mismatch",
        hint=hints,
    )
