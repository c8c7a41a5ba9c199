"""Loads a token-classification model and its tokenizer, and rejects unsupported models."""

import copy
import inspect
import os
import re
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from ..engine.exceptions import InputError
from ..engine.messages import format_value, format_values
from ..engine.optional_dependencies import MissingDependencyError
from .process_group import get_local_rank

MAX_MODEL_NAME_WIDTH = 200  # in messages
_MAX_REASON_LENGTH = 300
_TEXT_INPUTS = {"input_ids", "attention_mask"}
# Page layouts, DOM trees, images and glyphs. Models silently use zeros if these are omitted.
_OPTIONAL_NON_TEXT_INPUTS = {"bbox", "xpath_tags_seq", "image_embeds", "input_shape_ids"}
# transformers discards the weights of these layers when it loads a checkpoint.
_CUSTOM_LAYER_PATTERN = re.compile(r"crf|lstm|transitions", re.IGNORECASE)


@dataclass(frozen=True)
class LoadedModel:
    """A transformers model on its device, and its tokenizer.

    The fields are `Any` because adapters and compiled models only imitate `PreTrainedModel`.
    """

    model: Any
    tokenizer: Any


def load_model(
    model: Any, tokenizer: Any = None, device: str | None = None, dtype_name: str | None = None
) -> LoadedModel:
    """Resolve a Hub name, a directory, a pipeline or a loaded model, and move it to `device`.

    If a loaded model's weights are not of the type `dtype_name`, a converted copy is returned.

    Raises:
        InputError: If the model or the tokenizer cannot be loaded, the model cannot tag plain
            text, or `device` is unusable.
        MissingDependencyError: If transformers does not support the installed torch.
    """
    if not transformers.utils.is_torch_available():
        raise MissingDependencyError(
            f"transformers {transformers.__version__} does not support torch {torch.__version__}."
            " Run: pip install --upgrade torch"
        )
    dtype = None if dtype_name is None else getattr(torch, dtype_name)
    target_device: str | torch.device | None = device
    if isinstance(model, str | os.PathLike):
        tokenizer = tokenizer or model
        model = _load_token_classifier(os.fspath(model), dtype)
        target_device = device or _find_accelerator()
    elif isinstance(model, transformers.Pipeline):
        tokenizer = tokenizer or model.tokenizer
        model = model.model
    _check_model_inputs(model)
    tokenizer = _resolve_tokenizer(tokenizer or model.name_or_path)
    if dtype is not None and model.dtype != dtype:
        model = _copy_with_dtype(model, dtype)
    if target_device:
        model = _move_to_device(model, target_device)
    return LoadedModel(model, tokenizer)


def _copy_with_dtype(model: Any, dtype: torch.dtype) -> Any:
    """Return a copy of `model` with converted weights, because the conversion loses precision."""
    converted_model = copy.deepcopy(model)
    # `Module.to` would also convert buffers, but rotary frequencies need their full precision.
    for parameter in converted_model.parameters():
        if parameter.is_floating_point():
            parameter.data = parameter.data.to(dtype)
    return converted_model


def _load_token_classifier(name: str, dtype: torch.dtype | None) -> Any:
    """Load a checkpoint, and check that its weights match the token-classification model."""
    model, loading_info = _load_pretrained(
        transformers.AutoModelForTokenClassification,
        name,
        "model",
        dtype=dtype,
        output_loading_info=True,
    )
    quoted_name = format_value(name, MAX_MODEL_NAME_WIDTH)
    missing_keys = loading_info["missing_keys"]
    if missing_keys:
        raise InputError(
            f"The model {quoted_name} has no trained weights for"
            f" {format_value(min(missing_keys))}, so its predictions would be random.",
            code="untrained_model",
            hint="Set `model` to a model that is fine-tuned for token classification.",
        )
    custom_keys = list(filter(_CUSTOM_LAYER_PATTERN.search, loading_info["unexpected_keys"]))
    if custom_keys:
        raise InputError(
            f"The model {quoted_name} has a custom layer ({format_value(min(custom_keys))}) that"
            " transformers does not load, which would change its predictions.",
            code="unsupported_model_layer",
            hint="Run the model with its own code, and score its predictions.",
        )
    return model


def _resolve_tokenizer(tokenizer: Any) -> Any:
    if not tokenizer:
        raise InputError(
            "`tokenizer` is required, because the model was not loaded from a Hub name or a"
            " directory.",
            code="missing_tokenizer",
            hint="Set `tokenizer` to the tokenizer that the model was trained with.",
        )
    if isinstance(tokenizer, str | os.PathLike):
        return _load_pretrained(transformers.AutoTokenizer, os.fspath(tokenizer), "tokenizer")
    return tokenizer


def _load_pretrained(auto_class: Any, name: str, component: str, **kwargs: object) -> Any:
    """Load a model or a tokenizer (the `component`) without running code from its repository."""
    try:
        return auto_class.from_pretrained(name, trust_remote_code=False, **kwargs)
    except (OSError, ValueError) as error:
        prefix = f"Cannot load the {component} {format_value(name, MAX_MODEL_NAME_WIDTH)}"
        # transformers has no exception class for this case.
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{prefix}: it requires custom code from its repository, which is never run.",
                code="remote_code_required",
                hint="Run the model with its own code, and score its predictions.",
            ) from error
        first_line = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{prefix}: {first_line[:_MAX_REASON_LENGTH]}", code=f"{component}_load_failed"
        ) from error


def _check_model_inputs(model: Any) -> None:
    """Raise `InputError` unless `model` is a transformers model whose only input is text."""
    if not (isinstance(model, torch.nn.Module) and hasattr(model, "config")):
        raise InputError(
            "`model` must be a Hub name, a directory, a pipeline or a transformers model, got"
            f" {format_value(model)}.",
            code="invalid_model",
        )
    unsupported_inputs = _find_required_inputs(model) - _TEXT_INPUTS
    if unsupported_inputs:
        raise InputError(
            f"{type(model).__name__} requires the inputs"
            f" {format_values(sorted(unsupported_inputs))}, but only text input is supported.",
            code="unsupported_model_input",
            hint="Run the model separately, for example with a Trainer, and score its predictions.",
        )


def _find_required_inputs(model: torch.nn.Module) -> set[str]:
    """Return the parameters of `forward` that a correct prediction depends on."""
    input_names = set()
    for name, parameter in inspect.signature(model.forward).parameters.items():
        is_regular = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        if is_regular and parameter.default is parameter.empty:
            input_names.add(name)
    # The signature of an adapter does not show the inputs of the model that it wraps.
    for module in model.modules():
        if module is model or isinstance(module, transformers.PreTrainedModel):
            parameters = inspect.signature(module.forward).parameters
            input_names |= _OPTIONAL_NON_TEXT_INPUTS.intersection(parameters)
    return input_names


def _find_accelerator() -> torch.device | None:
    """Return the accelerator for this process's local rank, or None if there is none."""
    backend: Any = getattr(torch, "accelerator", torch.cuda)  # torch.accelerator is new in 2.6.
    if not backend.is_available():
        return None
    device_type = "cuda" if backend is torch.cuda else backend.current_accelerator().type
    return torch.device(device_type, get_local_rank() % backend.device_count())


def _move_to_device(model: Any, device: str | torch.device) -> Any:
    try:
        return model.to(device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"Cannot move the model to `device` {format_value(device)}: {error}",
            code="invalid_device",
        ) from None
