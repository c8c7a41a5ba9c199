"""Extracts the token predictions and token labels from the outputs that a Trainer passes on.

Token labels and predicted ids have the shape (batch_size, sequence_length). Token logits have the
shape (batch_size, sequence_length, label_count).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..exceptions import InputError
from ..inputs.logits import argmax_logits, get_logit_width, is_array, is_floating

_TOKEN_IDS_NDIM = 2
TOKEN_LOGITS_NDIM = 3


class TokenOutputs(NamedTuple):
    """One batch of a model's token classification head, as arrays, tensors or nested lists."""

    predictions: Any  # logits or ids
    labels: Any  # None if the dataset is unlabeled
    input_ids: Any = None  # None unless `include_for_metrics` has "inputs"


@dataclass(frozen=True)
class LogitReducer:
    """Reduces each batch of logits to ids on its own device, before the Trainer gathers it.

    Attributes:
        label_names: The model's label names by id, if they are known.
    """

    label_names: dict[int, str] | None

    def __call__(self, logits: Any, labels: Any = None) -> Any:
        """Convert a batch of model outputs to predicted ids.

        Args:
            logits: The model's output, or a tuple or dict of outputs.
            labels: The batch's labels, which identify the token output among several.

        Returns:
            The predicted ids, with the shape (batch_size, sequence_length). Ids that the model
            has already decoded, for example with a CRF, are returned unchanged.

        Raises:
            InputError: If the token output is ambiguous, or does not match `label_names`.
        """
        predictions = _select_token_outputs(logits, labels, self.label_names).predictions
        if not is_array(predictions):
            return predictions
        if predictions.ndim == TOKEN_LOGITS_NDIM and is_floating(predictions):
            return argmax_logits(predictions, self.label_names)
        return predictions


def iter_token_outputs(
    trainer_output: Any, label_names: dict[int, str] | None
) -> Iterator[TokenOutputs]:
    """Yield the batches of an `EvalPrediction`, a `PredictionOutput` or a tuple like them."""
    if hasattr(trainer_output, "label_ids"):
        outputs = trainer_output.predictions
        labels = trainer_output.label_ids
    else:
        outputs, labels = trainer_output[:2]
    inputs = getattr(trainer_output, "inputs", None)

    # With `eval_do_concat_batches=False`, the Trainer passes lists of batches.
    if not _is_list_of_batches(outputs if labels is None else labels):
        batch = _select_token_outputs(outputs, labels, label_names)
        yield batch._replace(input_ids=_select_input_ids(inputs))
        return

    if labels is None:
        labels = [None] * len(outputs)
    elif not isinstance(outputs, list) or len(outputs) != len(labels):
        raise InputError(
            f"The labels are a list of {len(labels):,} batches, but the predictions are not a list"
            " of the same length.",
            code="batch_count_mismatch",
        )
    if not isinstance(inputs, list) or len(inputs) != len(labels):
        inputs = [None] * len(labels)
    for batch_outputs, batch_labels, batch_inputs in zip(outputs, labels, inputs, strict=True):
        batch = _select_token_outputs(batch_outputs, batch_labels, label_names)
        yield batch._replace(input_ids=_select_input_ids(batch_inputs))


def _select_input_ids(inputs: Any) -> Any:
    """Return the input ids among a model's inputs, or None if they are something else."""
    if isinstance(inputs, Mapping):
        inputs = inputs.get("input_ids")
    if is_array(inputs) and inputs.ndim == _TOKEN_IDS_NDIM and not is_floating(inputs):
        return inputs
    return None


def _select_token_outputs(
    outputs: object, labels: object, label_names: dict[int, str] | None
) -> TokenOutputs:
    """Select the only pair of an output and a label array that has a value for each token."""
    if not (_is_output_collection(outputs) or _is_output_collection(labels)):
        return TokenOutputs(outputs, labels)

    candidates = _find_token_output_candidates(outputs, labels)
    if len(candidates) > 1:
        logit_width = get_logit_width(label_names)
        candidates = [
            candidate
            for candidate in candidates
            if candidate.predictions.ndim == _TOKEN_IDS_NDIM
            or candidate.predictions.shape[-1] == logit_width
        ]

    if len(candidates) != 1:
        raise InputError(
            "Cannot identify the token predictions and token labels among outputs with the shapes"
            f" {_list_array_shapes(outputs)} and labels with the shapes"
            f" {_list_array_shapes(labels)}.",
            code="ambiguous_model_outputs",
            hint=[
                "Set `label_names`, so that the size of the last axis identifies the logits.",
                "Alternatively, select them in your own preprocess_logits_for_metrics function.",
            ],
        )
    return candidates[0]


def _find_token_output_candidates(outputs: object, labels: object) -> list[TokenOutputs]:
    candidates = []
    for output in _unpack_output_collection(outputs):
        for label_array in _unpack_output_collection(labels):
            if _is_token_output(output, label_array):
                candidates.append(TokenOutputs(output, label_array))
    return candidates


def _is_list_of_batches(value: object) -> bool:
    if not isinstance(value, list) or not value:
        return False
    first_item = value[0]
    return _is_output_collection(first_item) or getattr(first_item, "ndim", 0) >= _TOKEN_IDS_NDIM


def _is_output_collection(value: object) -> bool:
    """Return whether `value` contains several arrays, like the outputs of a multi-task model."""
    if isinstance(value, Mapping):
        return True
    return isinstance(value, tuple) and any(map(is_array, value))


def _unpack_output_collection(value: Any) -> list[Any]:
    if not _is_output_collection(value):
        return [value]
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value)


def _list_array_shapes(value: object) -> list[tuple[int, ...]]:
    return [tuple(item.shape) for item in _unpack_output_collection(value) if is_array(item)]


def _is_token_output(output: Any, labels: Any) -> bool:
    """Return whether `output` has logits or an id for each position of `labels`."""
    if not is_array(output):  # Hidden states and attentions are nested tuples.
        return False
    expected_ndim = TOKEN_LOGITS_NDIM if is_floating(output) else _TOKEN_IDS_NDIM
    if output.ndim != expected_ndim:
        return False
    if labels is None:
        return True
    return is_array(labels) and tuple(output.shape[:_TOKEN_IDS_NDIM]) == tuple(labels.shape)
