"""The `compute_metrics` functions for transformers' Trainer, which score subwords or words."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Generic, TypeVar

import numpy as np

from ..compute.count_layout import EmptyInputError
from ..compute.summaries import Summary, compute_summary
from ..counting.accumulator import CountAccumulator
from ..exceptions import InputError, LocatedError, Notice, emit_warnings
from ..inputs.logits import NO_PREDICTION_ID, is_array, to_numpy
from ..inputs.ragged import RaggedArray
from ..messages import format_count
from .configurations import MetricConfiguration, OffsetsConfiguration
from .dataset_columns import DatasetColumns, wrap_splits
from .evaluation_rows import EvaluationRows, convert_subword_ids
from .hook_keys import TUTORIAL_KEYS, check_hook_keys, count_dummy_batch, parse_hook_keys
from .model_outputs import TokenOutputs, iter_token_outputs
from .picklable_lock import PicklableLock
from .row_labels import RowLabels
from .row_matching import RowMatch, match_evaluation
from .tokenized_dataset import TokenizedDataset, is_from_tokenize
from .window_identity import WindowRegistry
from .word_positions import WordAligner
from .word_references import (
    SpanReferences,
    TagReferences,
    WordReferences,
    build_stored_span_options,
)

# Setting one of these options makes a hook return all keys by default.
_OPTIONS_THAT_ADD_KEYS = frozenset({"beta", "partial", "confidence"})

_UNKNOWN_DATASET_WARNING = Notice(
    "There are no scores, because the evaluated rows are not from a dataset that was passed to"
    " by_word, or because eval_use_gather_object has reordered them.",
    code="unknown_evaluation_dataset",
    hint="To score another split, pass every split:"
    ' trainer.compute_metrics = metric.by_word({"validation": validation, "test": test}).',
)
_UNLABELED_EVALUATION_WARNING = Notice(
    "There are no scores, because no token has a label.", code="unlabeled_evaluation"
)
_REPEATED_BATCH_WARNING = Notice(
    "A batch has the same labels as the first batch. If an evaluation was interrupted, its batches"
    " are included in these scores.",
    code="repeated_evaluation_batch",
    hint=[
        "Evaluate again, or call metric.reset() after an interruption.",
        "Alternatively, use metric.by_word, which discards such batches.",
    ],
)


@dataclass
class _SubwordEvaluation:
    """The state of one evaluation of a `SubwordHook`."""

    accumulator: CountAccumulator
    label_batches: list[RowLabels] = field(default_factory=list)  # only if windows may occur
    first_labels: np.ndarray | None = None
    has_repeated_batch: bool = False

    def compare_with_first_batch(self, labels: np.ndarray) -> None:
        """Record whether `labels` repeat the first batch, as they do after an interruption."""
        if self.first_labels is None:
            self.first_labels = labels.copy()
        elif len(labels) > 1:  # Single rows often have equal labels by chance.
            self.has_repeated_batch |= np.array_equal(labels, self.first_labels)


_CollectorT = TypeVar("_CollectorT", _SubwordEvaluation, list[EvaluationRows])


class TrainerHook(ABC, Generic[_CollectorT]):
    """The base class of the `compute_metrics` functions, which support every evaluation mode.

    A subclass creates the collector that receives one evaluation's batches, and converts it to
    counts at the end.
    """

    def __init__(
        self,
        configuration: MetricConfiguration,
        keys: Iterable[str] | None,
        is_span_input: bool = False,
    ) -> None:
        if configuration.is_span_input and not is_span_input:
            raise InputError(
                'This hook scores tags, so it does not support the "offsets" configuration.',
                code="hook_requires_tags",
                hint="Call evaluate.load without `config_name`.",
            )
        if is_span_input:
            # The "seqeval" configuration has token scores, which spans with offsets lack.
            configuration = OffsetsConfiguration(configuration.user_options)
        self._is_span_input = is_span_input
        requested_keys = parse_hook_keys(keys)
        self._configuration = configuration
        # Per-label scores are computed only on request, or if `keys` may name one.
        self._options = configuration.parse_options(
            {"per_label": bool(requested_keys), **configuration.user_options}
        )
        if is_span_input:
            self._options = build_stored_span_options(self._options)
        self._collector: _CollectorT | None = None
        self._lock = PicklableLock()
        self._check_with_dummy_batch(requested_keys)

        self._keys: Sequence[str] = requested_keys  # Empty means all keys.
        has_extra_keys = not _OPTIONS_THAT_ADD_KEYS.isdisjoint(self._options.get_non_defaults())
        if keys is None and not has_extra_keys and not self._options.per_label:
            self._keys = configuration.default_hook_keys

    def __call__(self, evaluation: Any, compute_result: bool | None = None) -> dict[str, float]:
        """Score an evaluation, or one of its batches.

        Args:
            evaluation: An `EvalPrediction`, or a tuple of predictions and labels.
            compute_result: Omit it to score an entire evaluation. To pass one batch at a time, as
                the Trainer does with `batch_eval_metrics=True`, pass False for all but the last
                batch and True for the last.

        Returns:
            The scores by key, or an empty dict if `compute_result` is False.

        Raises:
            InputError: If a label is invalid, or the predictions do not align with the labels.
        """
        label_names = self._options.resolved_prediction_names
        with self._lock:
            # Detach the collector first, so that an error leaves no state for the next evaluation.
            collector = self._collector
            self._collector = None
            if collector is None or compute_result is None:
                collector = self._create_collector()
            for batch in iter_token_outputs(evaluation, label_names):
                if batch.labels is not None:
                    self._collect_batch(collector, batch, is_per_batch=compute_result is not None)
            if compute_result is not None and not compute_result:
                self._collector = collector
                return {}
        return self._compute_scores(collector)

    def reset(self) -> None:
        """Discard the batches of an interrupted evaluation."""
        with self._lock:
            self._collector = None

    @abstractmethod
    def _create_collector(self) -> _CollectorT:
        """Create the object that receives the batches of one evaluation."""

    @abstractmethod
    def _collect_batch(
        self, collector: _CollectorT, batch: TokenOutputs, is_per_batch: bool
    ) -> None:
        """Add a batch with labels. `is_per_batch` is True if a call passes only one batch."""

    @abstractmethod
    def _count_evaluation(self, collector: _CollectorT) -> CountAccumulator | None:
        """Return the counts of a complete evaluation, or None if its dataset is unknown."""

    @abstractmethod
    def _are_labels_from_tokenize(self) -> bool:
        """Return whether `metric.tokenize` has applied `label_map` to the references."""

    def _accept_label_map_keys(self, accumulator: CountAccumulator) -> None:
        """Accept the keys of `label_map` that only the raw dataset had, which tokenize checks."""
        if self._options.label_map and self._are_labels_from_tokenize():
            accumulator.vocabulary.used_label_map_keys.update(self._options.label_map)

    def _compute_scores(self, collector: _CollectorT) -> dict[str, float]:
        accumulator = self._count_evaluation(collector)
        if accumulator is None:
            emit_warnings([_UNKNOWN_DATASET_WARNING])
            return {}
        self._accept_label_map_keys(accumulator)
        try:
            summary = self._configuration.summarize_counts(accumulator)
        except EmptyInputError:
            # An error would discard the output of `trainer.predict` on an unlabeled split.
            emit_warnings([_UNLABELED_EVALUATION_WARNING])
            return {"tokens": 0}
        emit_warnings(self._configuration.get_warnings(summary))
        scores = self._flatten_scores(summary)
        if not self._keys:
            return scores
        return {key: scores[key] for key in self._keys if key in scores}

    def _flatten_scores(self, summary: Summary) -> dict[str, float]:
        scores = {}
        if self._options.spans:
            for key in TUTORIAL_KEYS:
                scores[key] = summary.overall[f"span_micro_{key}"]
        for key, value in self._configuration.build_result(summary).items():
            if isinstance(value, dict):  # A Trainer cannot log seqeval's nested result.
                for measure, score in value.items():
                    scores[f"{key}_{measure}"] = score
            else:
                scores[key] = value
        return scores

    def _check_with_dummy_batch(self, requested_keys: list[str]) -> None:
        """Score a batch of all labels, so that invalid options and keys raise before training."""
        # With `mask_labels` set, a class such as [PAD] is accepted in the dummy references.
        options = replace(self._options, mask_labels=self._options.mask_labels or ())
        has_names = options.label_names or options.label_map
        if self._is_span_input:
            has_names = options.resolved_prediction_names
        if options.spans and not has_names:
            raise InputError(
                "Span scores require `label_names`, because the Trainer passes label ids.",
                code="hook_requires_label_names",
                hint="Pass `label_names=model.config.id2label` to evaluate.load.",
            )
        if not options.label_names and not requested_keys:
            return

        accumulator = count_dummy_batch(options, self._is_span_input)
        self._accept_label_map_keys(accumulator)
        summary = compute_summary(accumulator.get_state(), accumulator.options)
        check_hook_keys(requested_keys, self._flatten_scores(summary).keys(), options)


class SubwordHook(TrainerHook[_SubwordEvaluation]):
    """The `compute_metrics` function that scores every labeled subword, row by row."""

    def __init__(
        self,
        configuration: MetricConfiguration,
        keys: Iterable[str] | None,
        registry: WindowRegistry,
    ) -> None:
        self._registry = registry
        super().__init__(configuration, keys)

    def _are_labels_from_tokenize(self) -> bool:
        return self._registry.has_rows

    def _create_collector(self) -> _SubwordEvaluation:
        return _SubwordEvaluation(self._configuration.create_accumulator(self._options))

    def _collect_batch(
        self, collector: _SubwordEvaluation, batch: TokenOutputs, is_per_batch: bool
    ) -> None:
        collector.accumulator.update(batch.labels, batch.predictions)
        if self._registry.has_overlaps:
            labels = convert_subword_ids(batch.labels)
            collector.label_batches.append(RowLabels.from_ragged(labels, self._options))
        if is_per_batch and is_array(batch.labels):
            collector.compare_with_first_batch(to_numpy(batch.labels))

    def _count_evaluation(self, collector: _SubwordEvaluation) -> CountAccumulator:
        if collector.label_batches:
            row_hashes = RowLabels.concatenate(collector.label_batches).compute_hashes()
            if self._registry.contains_overlaps(row_hashes):
                raise InputError(
                    "The dataset has several windows for one example. compute_metrics scores each"
                    " row separately, so it would count their overlap twice and split their spans.",
                    code="windows_require_by_word",
                    hint="Pass compute_metrics=metric.by_word(encoded) to the Trainer.",
                )
        if collector.has_repeated_batch:
            emit_warnings([_REPEATED_BATCH_WARNING])
        return collector.accumulator


class WordHook(TrainerHook[list[EvaluationRows]]):
    """The `compute_metrics` function that scores each word of each example once."""

    def __init__(
        self,
        configuration: MetricConfiguration,
        keys: Iterable[str] | None,
        encoded: object,
        reference_column: str | None,
    ) -> None:
        if isinstance(encoded, Mapping) and "labels" not in encoded:
            splits = wrap_splits(encoded)
        else:
            splits = [DatasetColumns(encoded)]
        splits = [split for split in splits if "labels" in split.columns]
        self._has_split_from_tokenize = any(map(is_from_tokenize, splits))
        super().__init__(configuration, keys, _has_span_references(splits, reference_column))

        self._references_by_aligner: dict[WordAligner, WordReferences] = {}
        for split in splits:
            tokenized = TokenizedDataset(split, reference_column, self._options)
            if tokenized.labeled_mask.any():
                references = self._build_references(tokenized)
                self._references_by_aligner[WordAligner(tokenized, references)] = references
        if not self._references_by_aligner:
            raise InputError(
                "No subword in `encoded` has a label.",
                code="unlabeled_dataset",
                hint=[
                    "Pass a tokenized dataset that has the column 'labels'.",
                    "If the raw dataset has references, set `reference_column` when you tokenize.",
                ],
            )
        self._check_splits_are_distinguishable()
        self._needs_all_positions = not all(
            aligner.are_words_labeled for aligner in self._references_by_aligner
        )

    def _are_labels_from_tokenize(self) -> bool:
        return self._has_split_from_tokenize

    def _build_references(self, tokenized: TokenizedDataset) -> WordReferences:
        """Parse the references. Tags are counted once, so that invalid ones raise early."""
        description = tokenized.dataset.description
        if not tokenized.complete_example_mask.any():
            raise _build_no_whole_example_error(description)
        if self._is_span_input:
            return SpanReferences.from_dataset(tokenized, self._options)

        tags = tokenized.build_tags()
        predicted_ids = np.full(len(tags.values), NO_PREDICTION_ID)
        accumulator = self._configuration.create_accumulator(self._options)
        try:
            accumulator.update(tags, RaggedArray(predicted_ids, tags.row_offsets))
        except LocatedError as error:
            raise InputError(error.notice.with_prefix(f"In {description}, ")) from None
        return TagReferences(tags, self._options)

    def _check_splits_are_distinguishable(self) -> None:
        """Check that splits with identical labels would also get identical scores."""
        for first, second in combinations(self._references_by_aligner, 2):
            if not first.labels.has_same_rows(second.labels):
                continue
            if not np.array_equal(first.scoring_keys, second.scoring_keys):
                raise InputError(
                    f"The hook identifies a split by its labels, but {first.description} and"
                    f" {second.description} have identical labels and different words or tags.",
                    code="indistinguishable_splits",
                    hint="Call by_word separately for each of them.",
                )

    def _create_collector(self) -> list[EvaluationRows]:
        return []

    def _collect_batch(
        self, collector: list[EvaluationRows], batch: TokenOutputs, is_per_batch: bool
    ) -> None:
        collector.append(EvaluationRows.from_batch(batch, self._needs_all_positions, self._options))

    def _count_evaluation(self, collector: list[EvaluationRows]) -> CountAccumulator | None:
        accumulator = self._configuration.create_accumulator(self._options)
        if not any(len(batch.labels.label_ids) for batch in collector):
            return accumulator
        match = match_evaluation(list(self._references_by_aligner), collector)
        if match is None:
            return None
        predicted_ids = match.aligner.gather_predictions(match.rows, match.source_rows)
        references = self._references_by_aligner[match.aligner]
        references.count_predictions(accumulator, predicted_ids, _select_scored_examples(match))
        return accumulator


def _has_span_references(splits: list[DatasetColumns], reference_column: str | None) -> bool:
    """Return whether the references are the spans that `metric.tokenize` stored."""
    span_flags = {"example_spans" in split.columns for split in splits}
    if reference_column is not None or True not in span_flags:
        return False
    if False in span_flags:
        raise InputError(
            "Some splits have tags and others have spans with offsets, which have other scores.",
            code="mixed_reference_kinds",
            hint="Call by_word separately for each kind.",
        )
    return True


def _select_scored_examples(match: RowMatch) -> np.ndarray:
    """Return the mask of the examples that were evaluated entirely, and warn about the others."""
    description = match.aligner.description
    example_mask = match.aligner.find_evaluated_examples(match.source_rows)
    if not example_mask.any():
        raise _build_no_whole_example_error(f"the evaluated rows of {description}")
    if not example_mask.all():
        warning = Notice(
            f"The scores cover {example_mask.sum():,} of the"
            f" {format_count(len(example_mask), 'example')} in {description}, because all or some"
            " windows of the others were not evaluated.",
            code="partial_evaluation",
            hint="To score all examples, evaluate all rows, without dataloader_drop_last.",
        )
        emit_warnings([warning])
    return example_mask


def _build_no_whole_example_error(description: str) -> InputError:
    return InputError(
        f"No example has all of its windows in {description}.",
        code="no_whole_example",
        hint="Select whole examples, as in encoded.filter(lambda row: row['example_id'] < 10).",
    )
