"""The running counts behind `Scorer`, the metric, the Trainer hook and every report."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from ..exceptions import InputError
from ..inputs.factorization import check_label_count
from ..inputs.tag_batches import TagEncoder
from ..inputs.vocabulary import LabelVocabulary
from ..messages import format_values
from ..options import Options, find_differing_settings
from ..tags import OUTSIDE
from .events import ROW_EVENTS
from .histograms import count_batch_events
from .matching import BatchMatch, match_batch
from .running_totals import RunningTotals, create_empty_totals
from .span_alignment import SpanBatch, align_span_inputs, check_not_only_tags
from .span_buffer import SpanBuffer
from .span_inputs import SpanInputs, parse_span_inputs
from .span_plan import MatchingRule, requires_mention_matching, select_matching_rule
from .sparse_counts import assign_buckets, sum_counts
from .state import CountState
from .tag_buffer import MAX_TAG_BUFFER_SIZE, TagBuffer


class CountAccumulator:
    """Accumulates event counts over batches. Each batch is validated when it is passed.

    With the option `confidence`, each row is counted in its own group, or in a bucket once there
    are more than `BUCKET_COUNT` rows.

    Args:
        options: The scoring options.
        vocabulary: The label vocabulary to extend. By default, a new one is created.
        is_span_input: Whether batches are inputs of `score_spans`, rather than two inputs of tags.
    """

    def __init__(
        self,
        options: Options,
        vocabulary: LabelVocabulary | None = None,
        is_span_input: bool = False,
    ) -> None:
        if is_span_input:
            check_span_options(options)
            if not options.spans:
                options = replace(options, spans=True)
        self.options = options
        self.vocabulary = vocabulary or LabelVocabulary(options)
        self.is_span_input = is_span_input
        self._encoder = TagEncoder(self.vocabulary)
        self._totals = create_empty_totals(is_span_input)
        self._tag_buffer = TagBuffer()
        # The first batch is often the only one, so the buffer for spans starts after it.
        self._span_buffer: SpanBuffer | None = None

    def __len__(self) -> int:
        """Return the number of scored sequences."""
        return self.get_state().counts.count_events(*ROW_EVENTS)

    def update(
        self, references: object, predictions: object, texts: object = None, tokens: object = None
    ) -> None:
        """Validate and add one batch. `texts` and `tokens` are used only for span input."""
        if self.is_span_input:
            self._update_spans(references, predictions, texts, tokens)
            return
        cached_codes = self._encoder.encode_from_cache(references, predictions)
        if cached_codes is not None:
            is_full = self._tag_buffer.append_lists(cached_codes)
            if is_full:
                self._flush_buffers()
            return

        batch = self._encoder.encode(references, predictions)
        is_small = len(batch.references) + len(batch.row_offsets) <= MAX_TAG_BUFFER_SIZE
        # The first batch is often the only one, so buffering it would only add overhead.
        if is_small and self._totals.row_count:
            is_full = self._tag_buffer.append_batch(batch)
            if is_full:
                self._flush_buffers()
        else:
            self.add_matches(match_batch(block, self.vocabulary) for block in batch.iter_blocks())

    def add_matches(self, matches: Iterable[BatchMatch]) -> None:
        """Count the buffered tags and then `matches`. If that is interrupted, count none."""
        if not self._tag_buffer.is_empty:
            buffered_match = match_batch(self._tag_buffer.build_batch(), self.vocabulary)
            matches = chain([buffered_match], matches)
        totals = self._totals
        for batch_match in matches:
            totals = self._count_match(totals, batch_match)
        # This is one statement, so that an interruption cannot count the buffer twice.
        self._totals, self._tag_buffer = totals, TagBuffer()

    def merge_state(self, state: CountState) -> None:
        """Add the counts of another accumulator, as if its rows followed this one's.

        Raises:
            InputError: If `state` was counted under other options or under a plan that contradicts
                this one's, or if its labels are incompatible.
        """
        if not state.row_count:
            return
        self._check_same_settings(state)
        if self.is_span_input != (state.span_plan is not None):
            raise InputError(
                "Cannot merge counts of tags with counts of spans.",
                code="input_kind_mismatch",
                hint="Use the same configuration in every process.",
            )
        self._flush_buffers()
        self._merge_vocabulary(state)
        other_totals = self._convert_state(state)
        if self.is_span_input:
            self._span_buffer = None  # The merged plan may not allow a buffer.
            self._totals = self._merge_span_totals(other_totals)
        else:
            self._totals = self._totals.with_totals(other_totals, bool(self.options.confidence))

    def get_state(self) -> CountState:
        """Return the counts of all batches so far. Later updates do not modify the result."""
        self._flush_buffers()
        return self._build_state(self._totals)

    def copy(self) -> "CountAccumulator":
        """Return an independent copy, in a time that does not depend on the number of rows."""
        self._flush_buffers()
        vocabulary = self.vocabulary.copy_codes()
        vocabulary.used_label_map_keys.update(self.vocabulary.used_label_map_keys)
        vocabulary.has_unnamed_ids = self.vocabulary.has_unnamed_ids
        accumulator = CountAccumulator(self.options, vocabulary, self.is_span_input)
        accumulator._totals = self._totals
        return accumulator

    def _count_match(self, totals: RunningTotals, batch_match: BatchMatch) -> RunningTotals:
        """Return `totals` with the events of `batch_match`."""
        row_count = len(batch_match.row_offsets) - 1
        row_groups = None
        if self.options.confidence:
            total_row_count = totals.row_count + row_count
            row_indices = np.arange(totals.row_count, total_row_count)
            row_groups = assign_buckets(row_indices, total_row_count)
            totals = totals.with_buckets(total_row_count)
        counts = count_batch_events(batch_match, self.vocabulary, row_groups)
        return totals.with_batch(
            counts, row_count, batch_match.first_occurrences, batch_match.span_plan
        )

    def _update_spans(
        self, references: object, predictions: object, texts: object, tokens: object
    ) -> None:
        """Buffer a small batch of spans with offsets, or count any other batch at once."""
        span_buffer = self._span_buffer
        if (
            span_buffer is not None
            and tokens is None
            and span_buffer.try_append(references, predictions, texts)
        ):
            if span_buffer.is_full:
                self._flush_buffers()
            return
        inputs = parse_span_inputs(references, predictions, texts, tokens)
        check_not_only_tags(inputs)
        self._flush_buffers()
        self._add_span_inputs(inputs)

    def _add_span_inputs(self, inputs: SpanInputs) -> None:
        """Count `inputs`, and start an empty buffer if the resulting plan allows one."""
        totals = self._count_span_inputs(inputs)
        # Under any other plan, the errors of a batch depend on more than the buffer checks.
        is_matched_by_offsets = totals.get_span_plan().matching_rule == MatchingRule.OFFSETS
        span_buffer = None
        if is_matched_by_offsets and self.options.token_offsets in (None, "neither"):
            span_buffer = SpanBuffer(self.vocabulary)
        # This is one statement, so that an interruption cannot count the buffer twice.
        self._totals, self._span_buffer = totals, span_buffer

    def _count_span_inputs(self, inputs: SpanInputs) -> RunningTotals:
        """Return the totals after `inputs`, under the rule that all batches so far select.

        Until a row has spans in both roles, nothing shows whether later rows will have offsets or
        mentions. Such batches are therefore counted under both rules.
        """
        evidence = self._totals.get_span_plan().matching_evidence | inputs.collect_evidence()

        def align_under_plan(totals: RunningTotals) -> SpanBatch:
            plan = totals.get_span_plan()._replace(matching_evidence=evidence)
            return align_span_inputs(inputs, self.vocabulary, plan)

        totals = self._totals.with_matching_rule(select_matching_rule(evidence, self.options))
        batch = align_under_plan(totals)
        new_totals = self._count_match(totals, match_batch(batch, self.vocabulary))
        if totals.alternative is None or requires_mention_matching(evidence, self.options):
            return new_totals
        if batch.has_row_with_both_roles():
            return new_totals
        try:
            alternative_batch = align_under_plan(totals.alternative)
        except InputError:  # The other rule does not apply to this batch, as without texts.
            return new_totals
        alternative_match = match_batch(alternative_batch, self.vocabulary)
        alternative = self._count_match(totals.alternative, alternative_match)
        return new_totals._replace(alternative=alternative)

    def _merge_span_totals(self, other: RunningTotals) -> RunningTotals:
        """Return the sum with `other`, under the rule that the rows of both select."""
        evidence = self._totals.get_span_plan().matching_evidence
        evidence |= other.get_span_plan().matching_evidence
        matching_rule = select_matching_rule(evidence, self.options)
        totals = self._totals.with_matching_rule(matching_rule)
        other = other.with_matching_rule(matching_rule)

        is_by_group = bool(self.options.confidence)
        merged = totals.with_totals(other, is_by_group)
        if totals.alternative is None or other.alternative is None:
            return merged
        with suppress(InputError):  # The other rule is then no longer an alternative.
            alternative = totals.alternative.with_totals(other.alternative, is_by_group)
            merged = merged._replace(alternative=alternative)
        return merged

    def _build_state(self, totals: RunningTotals) -> CountState:
        alternative = totals.alternative
        return CountState(
            counts=sum_counts(totals.parts),
            labels=list(self.vocabulary.labels),
            types=list(self.vocabulary.types),
            settings=self.options.serialize_settings("counting"),
            applied_label_map_keys=sorted(self.vocabulary.used_label_map_keys),
            has_unnamed_ids=self.vocabulary.has_unnamed_ids,
            row_count=totals.row_count,
            first_occurrences=totals.first_occurrences,
            span_plan=totals.span_plan,
            alternative=None if alternative is None else self._build_state(alternative),
        )

    def _convert_state(self, state: CountState) -> RunningTotals:
        """Return the totals of `state` in the codes of this accumulator's vocabulary."""
        label_codes, type_codes = self.vocabulary.map_codes(state.labels, state.types)
        alternative = state.alternative
        return RunningTotals(
            parts=(state.counts.remap_codes(label_codes, type_codes),),
            row_count=state.row_count,
            first_occurrences=state.first_occurrences,
            span_plan=state.span_plan,
            alternative=None if alternative is None else self._convert_state(alternative),
        )

    def _check_same_settings(self, state: CountState) -> None:
        """Raise `InputError` if `state` was counted under options that change the counts."""
        settings = self.options.serialize_settings("counting")
        option_names = find_differing_settings(settings, state.settings)
        if "confidence" in option_names and "confidence" not in settings:
            option_names.remove("confidence")  # Counts by group can be summed.
        if not option_names:
            return
        formatted_names = ", ".join(f"`{name}`" for name in option_names)
        raise InputError(
            f"Batches were already counted with a different value of {formatted_names}.",
            code="counting_options_mismatch",
            hint="Pass the options to evaluate.load, with the same values in every process.",
        )

    def _merge_vocabulary(self, state: CountState) -> None:
        """Check that the labels of `state` can be merged, and record how they were used."""
        labels = {*self.vocabulary.labels, *state.labels}
        check_label_count(len(labels - {"", OUTSIDE}))
        self.vocabulary.record_unnamed_ids(state.has_unnamed_ids)
        self.vocabulary.used_label_map_keys.update(state.applied_label_map_keys)

    def _flush_buffers(self) -> None:
        if not self._tag_buffer.is_empty:
            self.add_matches([])
        if self._span_buffer is not None and self._span_buffer.rows:
            self._add_span_inputs(self._span_buffer.build_inputs())


def check_span_options(options: Options) -> None:
    """Raise `InputError` if `options` select token labels, which span input does not have."""
    passed_options = options.get_non_defaults()
    for name in ("exclude_labels", "labels"):
        if name in passed_options:
            raise InputError(
                f"`{name}` is not supported for span or mention input, got"
                f" {format_values(passed_options[name])}.",
                code="token_option_with_span_input",
                hint="Set `span_types` to select span types.",
            )
