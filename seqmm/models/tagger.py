"""Runs a transformers token-classification model over subwords, in overlapping windows."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from ..engine.exceptions import InputError
from ..engine.huggingface.subwords import Subwords, SubwordTokenizer
from ..engine.huggingface.windows import (
    MAX_WINDOW_LENGTH,
    SubwordWindows,
    find_word_starts,
    select_max_context_starts,
)
from ..engine.inputs.logits import argmax_logits, to_numpy
from ..engine.messages import format_count
from .loading import LoadedModel
from .model_options import ModelOptions
from .process_group import ProcessGroup

_SUBWORDS_PER_BATCH = {"cpu": 1024, "cuda": 32768}
_DEFAULT_SUBWORDS_PER_BATCH = 4096
# The CPU and MPS allocators raise a plain RuntimeError, which only its text identifies.
_OUT_OF_MEMORY_PATTERN = re.compile("out of memory|can't allocate memory|not enough memory")


@dataclass(frozen=True)
class TagPredictions:
    """The most probable label id at each position, and its probability. The shapes are equal."""

    label_ids: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True)
class _BatchOutput:
    """The predictions for one padded batch. All shapes are (batch_size, padded_length).

    The tensors stay on the model's device, so that the next batch is prepared while this one runs.
    """

    subword_indices: np.ndarray  # indices into the concatenated windows
    subword_mask: np.ndarray  # False at padding
    label_ids: torch.Tensor
    probabilities: torch.Tensor


class Tagger:
    """Predicts a label for each word from the word's first subword.

    Attributes:
        subword_tokenizer: Produces the input of `predict_words`.
        label_names: The name of each label id: the `label_names` argument, or else `id2label`.
        reduced_batch_subwords: The maximum number of subwords in a batch since the device ran out
            of memory, or None if it has not.
    """

    def __init__(
        self,
        loaded_model: LoadedModel,
        model_options: ModelOptions,
        label_names: dict[int, str] | None,
    ) -> None:
        self._model = loaded_model.model
        self._device = self._model.device
        self._batch_size = model_options.batch_size
        self._pad_token_id = loaded_model.tokenizer.pad_token_id or 0
        id2label = self._model.config.id2label
        self.label_names = label_names or {int(key): name for key, name in id2label.items()}
        self.subword_tokenizer = SubwordTokenizer(
            loaded_model.tokenizer,
            model_options.add_prefix_space,
            _get_max_window_length(loaded_model),
        )
        self.reduced_batch_subwords: int | None = None

    def predict_words(
        self,
        subwords: Subwords,
        process_group: ProcessGroup,
        report_progress: Callable[[float], object],
    ) -> TagPredictions:
        """Predict the label of each word. `report_progress` receives the completed fraction."""
        process_group.check_same_input(subwords.input_ids)
        windows = self.subword_tokenizer.build_windows(subwords)
        row_offsets = windows.word_indices.row_offsets
        word_starts = select_max_context_starts(find_word_starts(windows.word_indices))

        # The ranks divide the batches of a single process. Other batches would have other padding,
        # which changes the last bits of the logits.
        used_windows = np.flatnonzero(np.bincount(word_starts.window_indices))
        all_batches = list(self._split_into_batches(used_windows, np.diff(row_offsets)))
        batches = all_batches[process_group.rank :: process_group.world_size]

        outputs: list[_BatchOutput] = []
        with _use_eval_mode(self._model):
            for completed_count, window_indices in enumerate(batches, 1):
                outputs += self._predict_within_memory(windows, window_indices)
                report_progress(completed_count / len(batches))

        # The subwords of other ranks are 0, so the sum over the ranks merges the results.
        predictions = _gather_outputs(outputs, subword_count=row_offsets[-1])
        label_ids = predictions.label_ids[word_starts.subword_indices]
        probabilities = predictions.probabilities[word_starts.subword_indices]
        return TagPredictions(
            process_group.sum_across_ranks(label_ids), process_group.sum_across_ranks(probabilities)
        )

    def _split_into_batches(
        self, window_indices: np.ndarray, window_lengths: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield batches of `window_indices` in order of decreasing length, to minimize padding."""
        max_subword_count = _SUBWORDS_PER_BATCH.get(self._device.type, _DEFAULT_SUBWORDS_PER_BATCH)
        order = np.argsort(-window_lengths[window_indices], kind="stable")
        remaining = window_indices[order]
        while len(remaining):
            padded_length = window_lengths[remaining[0]]
            batch_size = self._batch_size or max(1, max_subword_count // padded_length)
            yield remaining[:batch_size]
            remaining = remaining[batch_size:]

    def _predict_within_memory(
        self, windows: SubwordWindows, window_indices: np.ndarray
    ) -> Iterator[_BatchOutput]:
        """Run one batch, in parts if necessary. Each out-of-memory error halves all later parts."""
        row_offsets = windows.word_indices.row_offsets
        remaining = window_indices
        while len(remaining):
            longest_window = remaining[0]
            padded_length = int(row_offsets[longest_window + 1] - row_offsets[longest_window])
            part = remaining
            if self.reduced_batch_subwords is not None:
                part = remaining[: max(1, self.reduced_batch_subwords // padded_length)]
            try:
                yield self._predict_batch(windows, part)
            except (RuntimeError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
                if len(part) == 1:
                    raise self._build_memory_error(padded_length) from error
                self.reduced_batch_subwords = len(part) // 2 * padded_length
            else:
                remaining = remaining[len(part) :]

    def _build_memory_error(self, window_length: int) -> InputError:
        return InputError(
            f"The device {self._device} ran out of memory on a single window of"
            f" {format_count(window_length, 'subword')}.",
            code="out_of_memory",
            hint=[
                'Set `dtype="bfloat16"` to halve the memory that the model needs.',
                "Set `device` to a device with more memory.",
            ],
        )

    def _predict_batch(self, windows: SubwordWindows, window_indices: np.ndarray) -> _BatchOutput:
        """Pad these windows, and run one forward pass on them."""
        row_offsets = windows.word_indices.row_offsets
        start_indices = row_offsets[window_indices, None]
        end_indices = row_offsets[window_indices + 1, None]
        padded_length = (end_indices - start_indices).max()
        subword_indices = start_indices + np.arange(padded_length)
        subword_mask = subword_indices < end_indices

        model_inputs = {}
        for name, values in windows.model_inputs.items():
            pad_value = self._pad_token_id if name == "input_ids" else 0
            padded_values = values.take(subword_indices, mode="clip")
            model_inputs[name] = torch.from_numpy(np.where(subword_mask, padded_values, pad_value))

        with torch.inference_mode():
            logits = self._compute_logits(model_inputs)
            label_ids = argmax_logits(logits, self.label_names)
            probabilities = logits.float().softmax(-1).amax(-1)
        return _BatchOutput(subword_indices, subword_mask, label_ids, probabilities)

    def _compute_logits(self, model_inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        """Return logits of shape (batch_size, padded_length, label_count)."""
        tensors = {name: rows.to(self._device) for name, rows in model_inputs.items()}
        logits = getattr(self._model(**tensors, return_dict=True), "logits", None)
        if logits is None or logits.shape[:-1] != model_inputs["input_ids"].shape:
            raise InputError(
                f"{type(self._model).__name__} does not return logits for each subword.",
                code="not_a_token_classifier",
                hint="Set `model` to a token-classification model.",
            )
        return logits


def _gather_outputs(outputs: list[_BatchOutput], subword_count: int) -> TagPredictions:
    """Copy the batches' predictions from the device to the flat index of each subword."""
    label_ids = np.zeros(subword_count, np.int64)
    probabilities = np.zeros(subword_count, np.float32)
    for output in outputs:
        indices = output.subword_indices[output.subword_mask]
        label_ids[indices] = to_numpy(output.label_ids)[output.subword_mask]
        probabilities[indices] = to_numpy(output.probabilities)[output.subword_mask]
    return TagPredictions(label_ids, probabilities)


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, MemoryError | torch.cuda.OutOfMemoryError):
        return True
    return _OUT_OF_MEMORY_PATTERN.search(str(error)) is not None


@contextmanager
def _use_eval_mode(model: torch.nn.Module) -> Iterator[None]:
    """Disable dropout inside the block, and restore the mode of each submodule afterwards."""
    training_modules = [module for module in model.modules() if module.training]
    model.eval()
    try:
        yield
    finally:
        for module in training_modules:
            module.training = True


def _get_max_window_length(loaded_model: LoadedModel) -> int:
    """Return the number of subwords that both the model and its tokenizer accept in one input."""
    model = loaded_model.model
    position_count = getattr(model.config, "max_position_embeddings", None) or 0
    # In RoBERTa and related models, the position ids start after the padding index.
    embeddings = getattr(model.base_model, "embeddings", None)
    position_embeddings = getattr(embeddings, "position_embeddings", None)
    padding_index = getattr(position_embeddings, "padding_idx", None)
    if padding_index is not None:
        position_count -= padding_index + 1
    limits = (position_count, loaded_model.tokenizer.model_max_length, MAX_WINDOW_LENGTH)
    return int(min(limit for limit in limits if limit > 0))
