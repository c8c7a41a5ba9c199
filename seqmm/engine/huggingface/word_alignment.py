"""Implements `word_predictions`, which reduces subword predictions to one id for each word."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from ..exceptions import InputError
from ..inputs.logits import to_numpy
from ..inputs.ragged import RaggedArray, find_row_indices
from ..messages import format_count, format_value
from ..options import Options
from .dataset_columns import DatasetColumns, DatasetLike
from .evaluation_rows import EvaluationRows, convert_subword_predictions
from .model_outputs import LogitReducer, TokenOutputs, iter_token_outputs
from .row_labels import IGNORE_INDEX
from .row_matching import match_rows
from .tokenized_dataset import TokenizedDataset
from .word_positions import WordAligner

_TRAINER_HINT = (
    "Pass the Trainer instead of its output, as in word_predictions(trainer, encoded), which"
    " predicts all rows in order."
)
_IN_ORDER_HINT = "If your own loop predicted the rows in order, pass `in_order=True`."
# The `TrainingArguments` of transformers 4 and 5 under which a Trainer predicts every row in order.
_IN_ORDER_ARGUMENTS = {
    "group_by_length": False,
    "train_sampling_strategy": "random",
    "dataloader_drop_last": False,
    "dataloader_in_order": True,
    "prediction_loss_only": False,
    "batch_eval_metrics": False,
    "include_for_metrics": [],
}


def word_predictions(
    output: Any,
    encoded: DatasetLike,
    *,
    reference_column: str | None = None,
    ignore_index: int = -100,
    padding_side: Literal["right"] | None = None,
    in_order: bool = False,
) -> list[list[int]]:
    """Return one predicted label id for each word of each example.

    Each word gets the prediction of its first subword, in the window where that subword has the
    most context.

    Args:
        output: A `Trainer`, which then predicts `encoded` in order. With several processes, each
            must make this call. Alternatively, the result of `trainer.predict(encoded)`, or a
            tuple of predictions and labels. The predictions may be logits or ids.
        encoded: The dataset to predict, with the columns that `metric.by_word` requires. It needs
            no labels if `output` is a `Trainer`.
        reference_column: The column of word-level tags, which gives each example's number of
            words. By default, it is selected by its name.
        ignore_index: The label id of padding and of subwords that are not scored.
        padding_side: Pass "right" if the batches were padded on the right. This is required for
            an output without labels, because the labels are what locates the padding.
        in_order: Pass True if `output` has the rows in the order of `encoded`. This is required
            if the labels cannot confirm the order.

    Returns:
        A list of label ids for each example. A word that no row contains, or whose logits are
        NaN, gets the id -32768, which all scores count as unpredicted.

    Raises:
        InputError: If `encoded` is invalid, if `output` does not have exactly its rows, or if the
            order or the padding of those rows cannot be determined.

    Example:
        >>> import seqmm
        >>> encoded = [{"word_ids": [-1, 0, 0, 1, -1], "labels": [-100, 1, -100, 0, -100]}]
        >>> output = ([[0, 1, 2, 3, 0]], [[-100, 1, -100, 0, -100]])
        >>> seqmm.word_predictions(output, encoded)
        [[1, 3]]
    """
    dataset = DatasetColumns(encoded)
    is_trainer = hasattr(output, "prediction_step")
    if is_trainer:
        # The input ids take the place of the labels, to locate the padding and verify the order.
        dataset.columns["labels"] = _list_unpadded_input_ids(dataset)
        ignore_index = IGNORE_INDEX
    options = Options.from_user_options({"ignore_index": ignore_index})
    tokenized = TokenizedDataset(dataset, reference_column, options)
    aligner = WordAligner(tokenized, is_padded_right=_check_padding_side(tokenized, padding_side))
    if is_trainer:
        output = _predict_with_input_ids(output, encoded)

    batches = list(iter_token_outputs(output, label_names=None))
    if not tokenized.labeled_mask.any():
        _check_padded_lengths(batches, np.diff(tokenized.row_offsets))
    if not (in_order or is_trainer):
        _check_order_is_verifiable(aligner)
    has_all_positions = not aligner.are_words_labeled
    rows = EvaluationRows.concatenate(
        [
            EvaluationRows.from_batch(_fill_missing_labels(batch), has_all_positions, options)
            for batch in batches
        ]
    )
    return _align_all_rows(aligner, rows, is_trainer).to_lists()


def _align_all_rows(aligner: WordAligner, rows: EvaluationRows, is_trainer: bool) -> RaggedArray:
    hint = _TRAINER_HINT
    if is_trainer:
        hint = "Use a data loader and a collator that only pad the rows, and do not change them."
    if rows.labels.row_count != aligner.row_count:
        raise InputError(
            f"The prediction has {format_count(rows.labels.row_count, 'row')}, but `encoded` has"
            f" {aligner.row_count:,}.",
            code="evaluation_row_mismatch",
            hint=hint,
        )
    try:
        match = match_rows([aligner], rows)
    except InputError as error:
        raise InputError(error.notice.with_hints(hint)) from None
    if match is None:
        raise InputError(
            "The rows that were predicted differ from the rows in `encoded`.",
            code="evaluation_label_mismatch",
            hint=hint,
        )
    return aligner.gather_predictions(rows, match.source_rows)


def _list_unpadded_input_ids(dataset: DatasetColumns) -> Any:
    """Return the input ids as an Arrow array, with `IGNORE_INDEX` in place of stored padding."""
    import pyarrow as pa  # Imported here to keep `import seqmm` fast.

    if "input_ids" not in dataset.columns:
        raise InputError(
            "`encoded` has no column 'input_ids'. The columns are"
            f" {dataset.format_column_names()}.",
            code="missing_input_ids",
            hint="Pass the tokenized dataset with all of its columns.",
        )
    input_ids = dataset.parse_integer_lists("input_ids")
    values = input_ids.values
    if "attention_mask" in dataset.columns:
        attention_mask = dataset.parse_integer_lists("attention_mask").values
        values = np.where(attention_mask == 0, IGNORE_INDEX, values)
    return pa.ListArray.from_arrays(input_ids.row_offsets, values)


def _predict_with_input_ids(trainer: Any, encoded: DatasetLike) -> Any:
    """Run `trainer.predict` in order. The output has ids, and the input ids as its labels."""
    run_step = trainer.prediction_step
    preprocess_logits = trainer.preprocess_logits_for_metrics

    def run_step_with_input_ids(model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        input_ids = inputs["input_ids"]
        if "attention_mask" in inputs:
            input_ids = input_ids.masked_fill(inputs["attention_mask"] == 0, IGNORE_INDEX)
        _, logits, labels = run_step(model, inputs, *args, **kwargs)
        if preprocess_logits is not None:
            logits = preprocess_logits(logits, labels)
        predicted_ids = LogitReducer(label_names=None)(logits, input_ids)
        return None, predicted_ids, input_ids.to(predicted_ids.device)

    arguments = copy.copy(trainer.args)
    vars(arguments).update(_IN_ORDER_ARGUMENTS)
    attributes = {
        "args": arguments,
        "prediction_step": run_step_with_input_ids,
        "compute_metrics": None,
        "preprocess_logits_for_metrics": None,
        "gather_function": trainer.accelerator.gather_for_metrics,  # not eval_use_gather_object
    }
    with _override_attributes(trainer, attributes):
        return trainer.predict(encoded)


@contextmanager
def _override_attributes(instance: object, attributes: Mapping[str, object]) -> Iterator[None]:
    """Set attributes of `instance` inside the block, and restore them afterwards."""
    namespace = vars(instance)
    original_values = {name: namespace[name] for name in attributes if name in namespace}
    namespace.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del namespace[name]
        namespace.update(original_values)


def _check_padding_side(tokenized: TokenizedDataset, padding_side: str | None) -> bool:
    """Return whether the rows are padded on the right, which unlabeled rows must be."""
    is_padded_right = padding_side == "right"
    if not is_padded_right and not tokenized.labeled_mask.any():
        raise InputError(
            '`padding_side` must be "right" for an output without labels, got'
            f" {format_value(padding_side)}. Without labels, the padding cannot be located.",
            code="unknown_padding_side",
            hint=[
                _TRAINER_HINT,
                'If your own loop padded the rows on the right, pass `padding_side="right"`.',
            ],
        )
    return is_padded_right


def _check_order_is_verifiable(aligner: WordAligner) -> None:
    """Check that reordering the rows would have changed the sequence of their labels."""
    hashes = aligner.label_hashes
    if len(hashes) > 1 and (hashes == hashes[0]).all():
        raise InputError(
            "The order of the rows in `output` cannot be verified, because they have no labels or"
            " identical labels. A Trainer that groups by length reorders them.",
            code="unverified_row_order",
            hint=[_TRAINER_HINT, _IN_ORDER_HINT],
        )


def _fill_missing_labels(batch: TokenOutputs) -> TokenOutputs:
    if batch.labels is not None:
        return batch
    row_offsets = convert_subword_predictions(batch.predictions).row_offsets
    return batch._replace(labels=RaggedArray(np.full(row_offsets[-1], IGNORE_INDEX), row_offsets))


def _check_padded_lengths(batches: list[TokenOutputs], row_lengths: np.ndarray) -> None:
    """Check the order of unlabeled rows: none can be longer than the batch that contained it."""
    padded_lengths = np.concatenate(
        [_compute_padded_lengths(batch.predictions) for batch in batches]
    )
    if len(padded_lengths) != len(row_lengths) or (padded_lengths < row_lengths).any():
        raise InputError(
            f"The rows in `output` ({len(padded_lengths):,}) do not have the lengths of the rows in"
            f" `encoded` ({len(row_lengths):,}), so they were omitted or grouped by length.",
            code="evaluation_length_mismatch",
            hint=_TRAINER_HINT,
        )


def _compute_padded_lengths(predictions: object) -> np.ndarray:
    """Return the length that each row had in its own batch, in the shape (row_count,)."""
    subword_predictions = convert_subword_predictions(predictions)
    values = subword_predictions.values
    if values.ndim == 2:  # (subword_count, label_count) logits
        values = values[:, 0]
    # When the Trainer concatenates batches, it extends the shorter ones with `IGNORE_INDEX`.
    predicted_indices = (to_numpy(values) != IGNORE_INDEX).nonzero()[0]
    row_indices = find_row_indices(subword_predictions.row_offsets, predicted_indices)
    return np.bincount(row_indices, minlength=len(subword_predictions))
