"""Operations that work on both NumPy arrays and torch tensors, and the decoding of logits.

This module never imports torch. If a tensor exists, torch is already in `sys.modules`.
"""

import math
import sys
from typing import Any, TypeAlias

import numpy as np

from ..exceptions import InputError

# A `np.ndarray` or a `torch.Tensor`. Torch is optional, so the union cannot be written out.
ArrayOrTensor: TypeAlias = Any

# The predicted id of a position whose logits contain NaN. It differs from the padding ids -1 and
# -100, which at a scored position indicate that the inputs are misaligned.
NO_PREDICTION_ID = -32768


def is_tensor(value: object) -> bool:
    """Return whether `value` is a torch tensor."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    """Return whether `value` is a NumPy array or a torch tensor."""
    return isinstance(value, np.ndarray) or is_tensor(value)


def is_floating(array: ArrayOrTensor) -> bool:
    """Return whether `array` has a floating-point dtype."""
    if is_tensor(array):
        return array.is_floating_point()
    return array.dtype.kind == "f"


def to_numpy(array: ArrayOrTensor) -> np.ndarray:
    """Convert an array, or a tensor on any device, to a NumPy array."""
    if not is_tensor(array):
        return np.asarray(array)
    if array.is_floating_point():
        array = array.detach().cpu().double()  # NumPy has no bfloat16.
    return np.asarray(array.numpy(force=True))


def view_cpu_logits(logits: ArrayOrTensor) -> ArrayOrTensor:
    """View a float32 or float64 CPU tensor in NumPy, whose calls cost less. Keep other logits."""
    if not is_tensor(logits) or not logits.is_cpu:
        return logits
    torch = sys.modules["torch"]
    if type(logits) is torch.Tensor and logits.dtype in (torch.float32, torch.float64):
        return logits.numpy(force=True)
    return logits


def take_rows(array: ArrayOrTensor, indices: np.ndarray) -> ArrayOrTensor:
    """Select `indices` along the first axis of `array`."""
    # `take` is faster than indexing, but it first copies an array that is not contiguous.
    if not is_tensor(array) and array.flags.c_contiguous:
        return array.take(indices, axis=0)
    return array[indices]


def get_logit_width(label_names: dict[int, str] | None) -> int | None:
    """Return the number of logits per token that `label_names` implies, or None without names."""
    return max(label_names) + 1 if label_names else None


def argmax_logits(logits: ArrayOrTensor, label_names: dict[int, str] | None) -> ArrayOrTensor:
    """Return the id of the highest logit of each token, on the device of `logits`.

    Args:
        logits: Shape `(..., label_count)`.
        label_names: The model's label names, used to validate `label_count`.

    Returns:
        Integer ids of shape `(...)`, with `NO_PREDICTION_ID` where any logit is NaN.
    """
    _check_logit_width(logits.shape[-1], label_names)
    if is_tensor(logits):
        max_logits, ids = logits.detach().max(dim=-1)
        return ids.masked_fill(max_logits.isnan(), NO_PREDICTION_ID)
    ids = logits.argmax(axis=-1)
    if logits.size and math.isnan(logits.max()):
        ids[np.isnan(logits).any(axis=-1)] = NO_PREDICTION_ID
    return ids


def _check_logit_width(width: int, label_names: dict[int, str] | None) -> None:
    if width < 2:
        raise InputError(
            f"predictions: logits must have at least 2 values per token, got {width}.",
            code="too_few_logits",
            hint="Pass the predicted ids instead.",
        )
    expected_width = get_logit_width(label_names)
    if expected_width is not None and width != expected_width:
        raise InputError(
            f"predictions: the logits have {width} values per token, but there are"
            f" {expected_width} label names.",
            code="logit_width_mismatch",
            hint=[
                "Set `label_names` to the model's label names.",
                "If the references use other ids, set `prediction_label_names` instead.",
            ],
        )
