"""The options that select models and control their inference. This module does not import torch."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from ..engine.exceptions import InputError
from ..engine.messages import format_value, format_values
from .progress import ProgressCallback

DTYPE_NAMES = ("float32", "bfloat16", "float16")


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The keywords of `read_files` and `read_dataset` that concern model inference.

    Attributes:
        model: A Hub name, a directory, a pipeline or a loaded model; or a list of them, or a
            dict of them by system name.
        tokenizer: One tokenizer for all models, or a list with one for each. None selects the
            model's own.
        device: The torch device. None selects an accelerator for a model that is given by name.
        dtype: The floating-point type of the weights, as a name or a `torch.dtype`. None keeps the
            model's own.
        batch_size: The number of windows in a batch. None fills each batch up to a number of
            subwords that suits the device.
        add_prefix_space: Whether to put a space before each word. None keeps the tokenizer's
            behavior.
        save_predictions: The path of a JSON Lines file for the predictions.
        progress: Whether to show a progress bar, or a callback that replaces the bar.
    """

    model: object
    tokenizer: object = None
    device: str | None = None
    dtype: object = None
    batch_size: int | None = None
    add_prefix_space: bool | None = None
    save_predictions: str | os.PathLike[str] | None = None
    progress: bool | ProgressCallback = True

    def __post_init__(self) -> None:
        if self.dtype is not None and self.dtype_name not in DTYPE_NAMES:
            raise InputError(
                f"`dtype` must be one of {format_values(DTYPE_NAMES)}, got"
                f" {format_value(self.dtype)}.",
                code="invalid_option_value",
            )
        if self.batch_size is not None and not _is_positive_integer(self.batch_size):
            raise InputError(
                f"`batch_size` must be a positive integer, got {format_value(self.batch_size)}.",
                code="invalid_option_value",
            )

    @property
    def dtype_name(self) -> str | None:
        """The name of `dtype` in the torch namespace, such as `"bfloat16"`."""
        if self.dtype is None:
            return None
        return str(self.dtype).removeprefix("torch.")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "ModelOptions | None":
        """Extract the model options from `keywords`, or return None if there is no `model`.

        Raises:
            InputError: If an option that requires `model` is set without it.
        """
        values = {name: keywords[name] for name in MODEL_OPTION_NAMES if name in keywords}
        if values.get("model") is not None:
            return cls(**values)
        unused_names = [f"`{name}`" for name in values if name != "progress" and values[name]]
        if unused_names:
            raise InputError(
                f"`model` is required for {', '.join(unused_names)}, but it is not set.",
                code="option_requires_model",
                hint="Set `model`, or remove the options that require it.",
            )
        return None


MODEL_OPTION_NAMES = tuple(field.name for field in fields(ModelOptions))


def _is_positive_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0
