"""The metric's configurations: what each one accepts, stores between calls and returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..compute.event_notices import build_event_notes
from ..compute.summaries import Summary, compute_summary
from ..counting.accumulator import CountAccumulator
from ..counting.events import SPAN_LEVEL, Event
from ..exceptions import InputError, Notice
from ..inputs.factorization import concatenate_ragged, factorize_ragged
from ..inputs.logits import argmax_logits, to_numpy
from ..inputs.ragged import RaggedArray
from ..inputs.tag_batches import convert_tag_inputs
from ..inputs.vocabulary import LabelVocabulary
from ..messages import format_value, format_values
from ..options import Options

SEQEVAL_MEASURES = ("precision", "recall", "f1")
_OPTIONS_UNSUPPORTED_BY_SEQEVAL = ("labels", "exclude_labels", "beta", "partial", "confidence")
_MAX_CACHED_VOCABULARY_SIZE = 256
# A dict of scores cannot include notes, so those that affect offsets are emitted as warnings.
_EVENTS_REPORTED_AS_WARNINGS = (Event.UTF16_SPAN, Event.OFFSETS_IGNORED)


class MetricConfiguration:
    """The default configuration, which takes tags and returns the flat dict of scores.

    Each batch is counted when it is added.

    Attributes:
        is_span_input: Whether the inputs are spans or mentions rather than tags.
        default_hook_keys: The keys that the Trainer hooks return by default. Empty means all.
        user_options: The options that were passed to `evaluate.load`.
        options: The validated `user_options`.
    """

    is_span_input = False
    default_hook_keys: Sequence[str] = (
        "precision",
        "recall",
        "f1",
        "accuracy",
        "micro_f1",
        "macro_precision",
        "macro_recall",
        "macro_f1",
        "non_o_micro_f1",
        "non_o_macro_f1",
        "tokens",
        "span_micro_f1",
        "span_macro_f1",
    )

    def __init__(self, user_options: Mapping[str, object]) -> None:
        self.user_options = dict(user_options)
        self.options = self.parse_options(user_options)
        self._cached_vocabulary: LabelVocabulary | None = None
        self.reset()

    def parse_options(self, user_options: Mapping[str, object]) -> Options:
        """Validate `user_options` and apply this configuration's defaults."""
        return Options.from_user_options(user_options)

    def create_accumulator(self, options: Options) -> CountAccumulator:
        """Create an empty accumulator, with the cached vocabulary if it is for `options`."""
        vocabulary = None
        cached_vocabulary = self._cached_vocabulary  # Another thread can replace the attribute.
        if cached_vocabulary is not None and cached_vocabulary.options is options:
            vocabulary = cached_vocabulary.reuse_codes()
        return CountAccumulator(options, vocabulary, is_span_input=self.is_span_input)

    def reset(self) -> None:
        """Discard the batches that were added."""
        self._accumulator: CountAccumulator | None = None

    def count_pending_sequences(self) -> int:
        """Return the number of sequences that were added since the last reset."""
        if self._accumulator is None:
            return 0
        return len(self._accumulator)

    def add_batch(
        self,
        references: object,
        predictions: object,
        texts: Iterable[str] | None = None,
        tokens: object = None,
    ) -> None:
        """Validate and count one batch."""
        if self._accumulator is None:
            # `compute` merges all of its types, so it must not have those of a previous input.
            self._accumulator = CountAccumulator(self.options, is_span_input=self.is_span_input)
        if texts is not None or tokens is not None:
            self._check_supports_texts()
        self._accumulator.update(references, predictions, texts, tokens)

    def count_all_batches(
        self,
        option_overrides: Mapping[str, object],
        references: object,
        predictions: object,
        texts: Iterable[str] | None,
        tokens: object,
    ) -> CountAccumulator:
        """Count the pending batches and an optional final batch under `option_overrides`.

        The result is a new accumulator, so the pending batches are intact if `compute` fails.
        """
        options = self.options
        if option_overrides:
            options = self.parse_options({**self.user_options, **option_overrides})
        accumulator = self._count_pending_batches(options)

        has_texts_or_tokens = texts is not None or tokens is not None
        if references is not None or predictions is not None:
            if has_texts_or_tokens:
                self._check_supports_texts()
            accumulator.update(references, predictions, texts, tokens)
        elif has_texts_or_tokens:
            raise InputError(
                "compute got `texts` or `tokens` without `references` and `predictions`, but each"
                " batch is counted when it is added.",
                code="texts_without_batch",
                hint="Pass `texts` and `tokens` to add_batch, together with their spans.",
            )
        return accumulator

    def cache_vocabulary(self, vocabulary: LabelVocabulary) -> None:
        """Keep a small vocabulary, which must not change afterwards, for `create_accumulator`."""
        # For a small input, building the vocabulary is a large part of the run time.
        is_small = len(vocabulary.tags) + len(vocabulary.types) <= _MAX_CACHED_VOCABULARY_SIZE
        if is_small and vocabulary.is_reusable:
            self._cached_vocabulary = vocabulary

    def summarize_counts(self, accumulator: CountAccumulator) -> Summary:
        """Compute the scores, and cache the accumulator's vocabulary."""
        self.cache_vocabulary(accumulator.vocabulary)
        state = accumulator.get_state()
        return compute_summary(state, accumulator.options, allow_unparsed_responses=True)

    def get_warnings(self, summary: Summary) -> list[Notice]:
        """Return the warnings to emit with this configuration's result."""
        offset_notes = build_event_notes(summary.event_counts, _EVENTS_REPORTED_AS_WARNINGS)
        return [*summary.warnings, *offset_notes]

    def build_result(self, summary: Summary) -> dict[str, Any]:
        """Build the dict that `compute` returns."""
        return summary.to_dict()

    def _count_pending_batches(self, options: Options) -> CountAccumulator:
        accumulator = self.create_accumulator(options)
        if self._accumulator is not None:
            accumulator.merge_state(self._accumulator.get_state())
        return accumulator

    def _check_supports_texts(self) -> None:
        if not self.is_span_input:
            raise InputError(
                '`texts` and `tokens` are supported only by the "offsets" configuration.',
                code="texts_require_offsets_configuration",
                hint=[
                    "To score tags, omit `texts` and `tokens`.",
                    'To score spans, pass `config_name="offsets"` to evaluate.load.',
                ],
            )


class OffsetsConfiguration(MetricConfiguration):
    """The configuration that takes spans or mentions and returns the flat dict's span keys."""

    is_span_input = True

    def parse_options(self, user_options: Mapping[str, object]) -> Options:
        return Options.from_user_options({**user_options, "spans": True})


class SeqevalConfiguration(MetricConfiguration):
    """The configuration with the options and the nested result of evaluate's seqeval module.

    Users of that module pass `scheme` and `mode` to `compute`, after the batches. The batches are
    therefore stored in a compact form, and their spans are counted in `compute`.
    """

    default_hook_keys = ()

    def parse_options(self, user_options: Mapping[str, object]) -> Options:
        user_options = {"zero_division": "warn", **user_options, "spans": True}
        sample_weight = user_options.pop("sample_weight", None)
        if sample_weight is not None:
            raise InputError(
                f"`sample_weight` is not supported, got {format_value(sample_weight)}.",
                code="unsupported_sample_weight",
                hint="Omit `sample_weight`, which seqeval also ignores.",
            )
        options = Options.from_user_options(user_options)
        non_defaults = options.get_non_defaults()
        for name in _OPTIONS_UNSUPPORTED_BY_SEQEVAL:
            if name in non_defaults:
                raise InputError(
                    f'`{name}` is not supported with the "seqeval" configuration, got'
                    f" {format_value(non_defaults[name])}.",
                    code="option_unsupported_by_seqeval",
                    hint="Call evaluate.load without `config_name`.",
                )
        return options

    def reset(self) -> None:
        self._stored_batches: list[tuple[RaggedArray, RaggedArray]] = []
        # This accumulator only validates each batch. It omits the span rules, which `compute` may
        # still override.
        self._accumulator = CountAccumulator(replace(self.options, spans=False, mode=None))

    def add_batch(
        self,
        references: object,
        predictions: object,
        texts: Iterable[str] | None = None,
        tokens: object = None,
    ) -> None:
        reference_tags, predicted_tags = convert_tag_inputs(references, predictions)
        if predicted_tags.values.ndim == 2:  # (token_count, label_count) logits
            label_names = self.options.resolved_prediction_names
            predicted_ids = argmax_logits(predicted_tags.values, label_names)
            predicted_tags = replace(predicted_tags, values=to_numpy(predicted_ids))
        super().add_batch(reference_tags, predicted_tags, texts, tokens)
        batch = (_copy_compactly(reference_tags), _copy_compactly(predicted_tags))
        self._stored_batches.append(batch)

    def get_warnings(self, summary: Summary) -> list[Notice]:
        return select_seqeval_warnings(summary.warnings)

    def build_result(self, summary: Summary) -> dict[str, Any]:
        result: dict[str, Any] = {}
        if summary.options.per_label:
            for span_type, scores in summary.levels[SPAN_LEVEL].get_label_rows().items():
                result[span_type] = {measure: scores[measure] for measure in SEQEVAL_MEASURES}
                result[span_type]["number"] = scores["support"]
        for measure in SEQEVAL_MEASURES:
            result[f"overall_{measure}"] = summary.overall[f"span_micro_{measure}"]
        result["overall_accuracy"] = summary.overall["accuracy"]
        return result

    def _count_pending_batches(self, options: Options) -> CountAccumulator:
        accumulator = self.create_accumulator(options)
        for references, predictions in self._stored_batches:
            accumulator.update(references, predictions)
        return accumulator


def select_seqeval_warnings(warnings: Iterable[Notice]) -> list[Notice]:
    """Drop the warning about 0/0 in per-label token scores, which seqeval's results do not have."""
    return [notice for notice in warnings if notice.code != "token_zero_division"]


def _copy_compactly(tags: RaggedArray) -> RaggedArray:
    """Copy `tags` into the smallest integer type, which is typically one byte per token."""
    return concatenate_ragged([factorize_ragged(tags)])


_CONFIGURATION_CLASSES = {
    "default": MetricConfiguration,
    "seqeval": SeqevalConfiguration,
    "offsets": OffsetsConfiguration,
}


def create_configuration(
    config_name: str | None, user_options: Mapping[str, object]
) -> MetricConfiguration:
    """Create the configuration called `config_name`, or the default one for None."""
    configuration_class = _CONFIGURATION_CLASSES.get(config_name or "default")
    if configuration_class is None:
        raise InputError(
            f"`config_name` must be one of {format_values(_CONFIGURATION_CLASSES)} or None, got"
            f" {format_value(config_name)}.",
            code="unknown_configuration",
        )
    return configuration_class(user_options)
