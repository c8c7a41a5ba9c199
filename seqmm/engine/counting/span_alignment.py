"""Alignment of tags, offset spans and mentions, in any combination, as spans on one axis.

Two inputs of tags on the same tokens do not need this: they are encoded as a `TagBatch`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..exceptions import InputError, InvalidLabelError, LocatedError
from ..inputs.auxiliary_inputs import check_token_counts
from ..inputs.containers import compute_row_lengths
from ..inputs.mention_orientation import orient_mention_pairs
from ..inputs.ragged import RaggedArray, compute_row_offsets, find_row_indices
from ..inputs.ragged_spans import RaggedSpans
from ..inputs.roles import PREDICTIONS, REFERENCES
from ..inputs.span_fields import NO_OFFSET, UNPARSED_TYPE
from ..inputs.tag_batches import TagBatch, TagEncoder
from ..inputs.vocabulary import NULL_CODE, LabelVocabulary
from ..messages import format_value
from ..options import selects_role
from .batch_texts import BatchTexts
from .decoding import decode_spans, find_non_outside_tokens, find_unprefixed_tags
from .events import MALFORMED_EVENT_BY_ROLE, Event, FirstOccurrence, RowEventLog
from .mention_alignment import MentionAligner
from .offset_validation import OffsetValidator
from .pairing import SpanArray
from .quoted_texts import check_quotes_agree
from .row_spans import RowSpanArray
from .span_inputs import SpanInputs, parse_span_inputs
from .span_plan import (
    MatchingRule,
    SpanPlan,
    UnitEvidence,
    check_not_token_offsets,
    select_matching_rule,
    select_offset_unit,
)
from .unit_evidence import Utf16Reading, collect_token_evidence, read_as_utf16


class SpanBatch(NamedTuple):
    """The spans of both roles on the batch axis.

    If spans are matched by text, each distinct mention key of a row has one index on that axis, and
    a mention is a span of length 1. The three object arrays of mentions then have the shape
    (row_offsets[-1],). They are None if spans are matched by offsets.

    Attributes:
        references: The reference spans.
        predictions: The predicted spans.
        row_offsets: Shape (row count + 1,). Row `i` occupies the indices from `row_offsets[i]` to
            `row_offsets[i + 1]`.
        scores: Shape (prediction count,). The score of each prediction, or NaN. None if no
            prediction has a score.
        row_event_counts: For each event without codes, its count in each row. Shape (row count,).
        first_occurrences: The first occurrence of those events.
        texts: The text of each row, which is empty if unknown. None if no text is known.
        plan: How the spans are matched, with the evidence of this batch and of earlier ones.
        mentions: The mention at each index as the references spell it, or else as predicted.
        predicted_mentions: The mention at each index as the predictions spell it.
        mention_keys: The normal form of the mention at each index.
    """

    references: SpanArray
    predictions: SpanArray
    row_offsets: np.ndarray
    scores: np.ndarray | None
    row_event_counts: dict[Event, np.ndarray]
    first_occurrences: dict[Event, FirstOccurrence]
    texts: list[str] | None
    plan: SpanPlan
    mentions: np.ndarray | None = None
    predicted_mentions: np.ndarray | None = None
    mention_keys: np.ndarray | None = None

    def has_row_with_both_roles(self) -> bool:
        """Return whether some row has both a reference span and a predicted span."""
        reference_counts = np.diff(self.references.starts.searchsorted(self.row_offsets))
        prediction_counts = np.diff(self.predictions.starts.searchsorted(self.row_offsets))
        return bool(np.minimum(reference_counts, prediction_counts).any())


def align_spans(
    references: object,
    predictions: object,
    vocabulary: LabelVocabulary,
    texts: object = None,
    tokens: object = None,
    predicted_tokens: object = None,
    matching_rule: MatchingRule | None = None,
) -> SpanBatch:
    """Convert both roles of a whole input to spans that can be paired.

    Args:
        references: The tags, spans or mentions of each row.
        predictions: The same, or a language model's response for each row.
        vocabulary: The label vocabulary, to which new types are added.
        texts: The text of each row.
        tokens: The tokens of each row, which are required if a role contains tags.
        predicted_tokens: The tokens of the predictions, if both roles contain tags.
        matching_rule: The result of `select_shared_matching_rule`, if there are several systems.

    Raises:
        InputError: If an input is invalid, or if the roles cannot be aligned.
    """
    inputs = parse_span_inputs(references, predictions, texts, tokens, predicted_tokens)
    if predicted_tokens is None and matching_rule != MatchingRule.MENTIONS:
        check_not_only_tags(inputs)
    evidence = inputs.collect_evidence()
    if matching_rule is None:
        matching_rule = select_matching_rule(evidence, vocabulary.options)
    return align_span_inputs(inputs, vocabulary, SpanPlan(matching_rule, evidence))


def check_not_only_tags(inputs: SpanInputs) -> None:
    """Raise `InputError` if both roles contain tags, which are aligned token by token."""
    if inputs.count_tag_roles() == len(inputs.values_by_role):
        raise InputError(
            "The references and the predictions both contain tags, but a list of spans or mentions"
            " is expected for each text.",
            code="tags_instead_of_spans",
            hint="To score the spans that tags encode, score the tags with `spans=True`.",
        )


def align_span_inputs(inputs: SpanInputs, vocabulary: LabelVocabulary, plan: SpanPlan) -> SpanBatch:
    """Align one batch under `plan`, which has the unit evidence of the earlier batches.

    Raises:
        InputError: If an input is invalid, or if the batch changes the unit of earlier spans.
    """
    return _SpanAligner(inputs, vocabulary, plan).build_batch()


class _SpanAligner:
    """Builds one `SpanBatch`. Both roles share its texts, its plan and its event log."""

    def __init__(self, inputs: SpanInputs, vocabulary: LabelVocabulary, plan: SpanPlan) -> None:
        self._values_by_role = inputs.values_by_role
        self._vocabulary = vocabulary
        self._options = vocabulary.options
        if self._options.has_token_spans:  # The reader computed these offsets, in characters.
            self._options = replace(
                self._options, utf16="neither", token_offsets="neither", inclusive_ends=False
            )
        self._plan = plan
        self._is_matched_by_text = plan.matching_rule == MatchingRule.MENTIONS
        self._row_count = len(inputs.texts)
        self._event_log = RowEventLog(self._row_count)

        # Offsets of an unspecified unit are compared as integers, so they need no text.
        has_token_offsets = self._options.token_offsets not in (None, "neither")
        can_join_tokens = (
            has_token_offsets or self._is_matched_by_text or inputs.count_tag_roles() > 0
        )
        self._texts = BatchTexts(inputs.texts, inputs.tokens_by_role, can_join_tokens)

    def build_batch(self) -> SpanBatch:
        """Convert both roles, and move their spans to the batch axis."""
        spans_by_role = {role: self._convert_role(role) for role in self._values_by_role}
        self._normalize_offsets(spans_by_role)
        if self._is_matched_by_text:
            references, predictions = self._select_mentions(spans_by_role)
        else:
            references, predictions = self._select_offset_spans(spans_by_role)

        row_lengths = np.ones(self._row_count, np.int64)
        np.maximum.at(row_lengths, references.row_indices, references.ends)
        np.maximum.at(row_lengths, predictions.row_indices, predictions.ends)
        row_offsets = compute_row_offsets(row_lengths)
        references = self._move_to_batch_axis(references, row_offsets)
        predictions = self._move_to_batch_axis(predictions, row_offsets)

        text_index = self._texts.index
        batch = SpanBatch(
            references=SpanArray(references.starts, references.ends, references.types),
            predictions=SpanArray(predictions.starts, predictions.ends, predictions.types),
            row_offsets=row_offsets,
            scores=predictions.scores,
            row_event_counts=self._event_log.counts,
            first_occurrences=self._event_log.first_occurrences,
            texts=text_index.strings if text_index.known_mask.any() else None,
            plan=self._plan,
        )
        if self._is_matched_by_text:
            return _attach_mentions(batch, references, predictions)
        return batch

    def _convert_role(self, role: str) -> RowSpanArray:
        values = self._values_by_role[role]
        if isinstance(values, RaggedArray):
            return self._convert_tags(values, role)
        return self._convert_spans(values, role)

    def _convert_spans(self, values: RaggedSpans, role: str) -> RowSpanArray:
        """Encode the types of parsed spans. Their offsets are still in the input's unit."""
        values = orient_mention_pairs(values, self._texts.index.strings)
        self._log_unparsed_rows(values.unparsed_rows)
        if values.ambiguous_rows:
            row_indices = list(values.ambiguous_rows)
            reason = values.ambiguous_rows[row_indices[0]]
            self._event_log.record_rows(Event.AMBIGUOUS_RESPONSE, row_indices, reason)
        span_counts = np.diff(values.labels.row_offsets)
        end_adjustment = 1 if self._options.inclusive_ends else 0
        spans = RowSpanArray(
            row_indices=np.repeat(np.arange(self._row_count), span_counts),
            starts=values.starts.copy(),
            ends=values.ends + end_adjustment,
            types=self._encode_types(values, role),
            scores=values.scores,
            texts=None if values.texts is None else np.array(values.texts, object),
        )
        if self._options.ignore_offsets:
            if spans.texts is not None:
                quoted_mask = np.array([text is not None for text in spans.texts], bool)
                spans.starts[quoted_mask] = NO_OFFSET
        elif self._is_matched_by_text and role == PREDICTIONS:
            offset_mask = spans.starts != NO_OFFSET
            self._event_log.record_rows(Event.OFFSETS_IGNORED, spans.row_indices[offset_mask])
        return spans

    def _normalize_offsets(self, spans_by_role: dict[str, RowSpanArray]) -> None:
        """Add the batch's unit evidence to the plan, and then convert the offsets in place."""
        span_values = {
            role: values
            for role, values in self._values_by_role.items()
            if isinstance(values, RaggedSpans)
        }
        utf16_readings = {}
        for role in span_values:
            utf16_readings[role] = self._read_as_utf16(spans_by_role[role], role)
            evidence = self._collect_unit_evidence(spans_by_role[role], role, utf16_readings[role])
            self._plan = self._plan.with_unit_evidence(role, evidence)
        if self._texts.tokens_by_role:
            is_read_as_characters = bool(self._texts.index.known_mask.any())
            check_not_token_offsets(self._plan, is_read_as_characters)

        for role, values in span_values.items():
            spans = spans_by_role[role]
            # Token offsets can be compared without tokens only with other token offsets.
            if self._options.token_offsets == role and (spans.starts != NO_OFFSET).any():
                self._texts.require_tokens(role, f"only the {role} have token offsets")
            validator = OffsetValidator(
                role, spans, values.has_responses, self._texts, self._vocabulary, self._event_log
            )
            unit = select_offset_unit(self._plan.get_unit_evidence(role), role, self._options)
            validator.normalize_offsets(unit, utf16_readings[role])

    def _read_as_utf16(self, spans: RowSpanArray, role: str) -> Utf16Reading | None:
        """Return how UTF-16 would change `spans`, unless the options rule out that unit."""
        options = self._options
        if selects_role(options.token_offsets, role):
            return None
        if options.utf16 is not None and not selects_role(options.utf16, role):
            return None
        return read_as_utf16(spans, self._texts.index, options.normalize_mentions)

    def _collect_unit_evidence(
        self, spans: RowSpanArray, role: str, utf16_reading: Utf16Reading | None
    ) -> UnitEvidence:
        """Return the evidence about each unit that no option has selected or ruled out."""
        options = self._options
        evidence = UnitEvidence.NONE
        if utf16_reading is not None and options.utf16 is None:
            evidence |= utf16_reading.collect_evidence()
        tokens = self._texts.tokens_by_role.get(role)
        can_count_tokens = options.token_offsets is None and not selects_role(options.utf16, role)
        if tokens is not None and can_count_tokens:
            evidence |= collect_token_evidence(spans, tokens, self._texts.index)
        return evidence

    def _select_offset_spans(self, spans_by_role: dict[str, RowSpanArray]) -> list[RowSpanArray]:
        """Return the scored spans of each role."""
        self._event_log.record_rows(Event.OFFSET_ROW, np.arange(self._row_count))
        check_quotes_agree(
            spans_by_role[REFERENCES],
            spans_by_role[PREDICTIONS],
            self._texts.index.known_mask,
            self._options.normalize_mentions,
        )
        selected_spans = []
        for role, spans in spans_by_role.items():
            scored_mask = self._compute_scored_mask(spans, role)
            selected_spans.append(spans if scored_mask.all() else spans.take(scored_mask))
        return selected_spans

    def _select_mentions(self, spans_by_role: dict[str, RowSpanArray]) -> list[RowSpanArray]:
        """Return the scored spans of each role as mentions."""
        all_rows = np.arange(self._row_count)
        self._event_log.record_rows(Event.MENTION_ROW, all_rows)
        self._event_log.record_rows(Event.COVERAGE_UNKNOWN, all_rows)
        aligner = MentionAligner(self._texts, self._options.normalize_mentions, self._event_log)
        return [
            aligner.convert_spans(spans, self._compute_scored_mask(spans, role), role)
            for role, spans in spans_by_role.items()
        ]

    def _compute_scored_mask(self, spans: RowSpanArray, role: str) -> np.ndarray:
        """Return whether each span has an unmasked type and, if predicted, passes `min_score`."""
        scored_mask = spans.types != NULL_CODE
        min_score = self._options.min_score
        if role == PREDICTIONS and min_score is not None:
            scores = np.full(len(scored_mask), np.nan) if spans.scores is None else spans.scores
            missing_score_rows = spans.row_indices[np.isnan(scores) & scored_mask]
            self._event_log.record_rows(Event.SPAN_WITHOUT_SCORE, missing_score_rows)
            scored_mask &= ~(scores < min_score)  # NaN passes every threshold.
        return scored_mask

    def _log_unparsed_rows(self, unparsed_rows: dict[int, object]) -> None:
        """Record the rows of predictions that could not be parsed."""
        row_indices = []
        structured_row_indices = []
        for row_index, row in unparsed_rows.items():
            # In inline markup, a response that repeats the text means that it has no entities.
            text = self._texts.index.strings[row_index]
            if text and str(row).strip() == text:
                continue
            row_indices.append(row_index)
            if row is not None and not isinstance(row, (str, float)):
                structured_row_indices.append(row_index)
        if row_indices:
            first_row = format_value(unparsed_rows[row_indices[0]])
            self._event_log.record_rows(Event.UNPARSED_ROW, row_indices, first_row)
            self._event_log.record_rows(Event.UNPARSED_STRUCTURED_ROW, structured_row_indices)

    def _encode_types(self, values: RaggedSpans, role: str) -> np.ndarray:
        """Return the type code of each span. Shape (span count,)."""
        labels = values.labels
        categories = labels.categories or ()
        type_codes = np.full(len(categories), NULL_CODE, np.int32)
        used_categories = np.bincount(labels.values).nonzero()[0]
        for category_index in used_categories.tolist():
            try:
                type_code = self._vocabulary.encode_span_type(categories[category_index], role)
            except InvalidLabelError as error:
                span_index = int((labels.values == category_index).argmax())
                # An invalid type that a language model generated is a false positive.
                is_generated = values.has_responses or values.starts[span_index] == NO_OFFSET
                if role == REFERENCES or not is_generated:
                    raise LocatedError(role, *labels.locate(span_index), error.notice) from None
                type_code = self._vocabulary.types.get_or_add(UNPARSED_TYPE)
            type_codes[category_index] = type_code
        return type_codes.take(np.asarray(labels.values))

    def _convert_tags(self, tags: RaggedArray, role: str) -> RowSpanArray:
        """Decode `tags` into spans with character offsets into the texts."""
        reason = f"the {role} are tags that are compared with spans or mentions"
        tokens = self._texts.require_tokens(role, reason)
        check_token_counts(compute_row_lengths(tokens), np.diff(tags.row_offsets), role)
        batch = TagEncoder(self._vocabulary).encode_single_role(tags, role)
        token_spans = self._decode_single_role(batch, role)

        row_indices = find_row_indices(batch.row_offsets, token_spans.starts)
        start_indices = token_spans.starts
        last_indices = token_spans.ends - 1
        if batch.scored_indices is not None:
            start_indices = batch.scored_indices[start_indices]
            last_indices = batch.scored_indices[last_indices]
        starts, ends = self._texts.locate_token_spans(
            role, row_indices, start_indices, last_indices
        )
        return RowSpanArray(row_indices, starts, ends, token_spans.types)

    def _decode_single_role(self, batch: TagBatch, role: str) -> SpanArray:
        """Decode a batch from `encode_single_role`, and record its invalid tags."""
        tokens = find_non_outside_tokens(batch)
        decoded = decode_spans(tokens, batch.row_offsets, self._vocabulary).references
        if decoded.malformed_starts is not None:
            row_indices = find_row_indices(batch.row_offsets, decoded.malformed_starts)
            self._event_log.record_rows(MALFORMED_EVENT_BY_ROLE[role], row_indices)

        unprefixed_tags = find_unprefixed_tags(batch.predictions, self._vocabulary)
        if unprefixed_tags is not None:
            token_indices, first_tag = unprefixed_tags
            row_indices = find_row_indices(batch.row_offsets, token_indices)
            self._event_log.record_rows(Event.UNPREFIXED_TAG, row_indices, format_value(first_tag))
        return decoded.spans

    def _move_to_batch_axis(self, spans: RowSpanArray, row_offsets: np.ndarray) -> RowSpanArray:
        """Add each row's offset to its spans, sort them, and apply the option `distinct`."""
        row_starts = row_offsets.take(spans.row_indices)
        spans = spans._replace(starts=spans.starts + row_starts, ends=spans.ends + row_starts)
        if (spans.starts[1:] > spans.starts[:-1]).all():
            return spans

        # Break ties by type name, because type codes depend on the order of the input.
        types = self._vocabulary.types
        type_ranks = np.argsort([types[name] for name in sorted(types)])
        sort_keys = [type_ranks[spans.types], spans.ends, spans.starts]  # The last is primary.
        if spans.scores is not None:
            # Among duplicates, the span with the highest score comes first and is paired.
            sort_keys.insert(0, -np.nan_to_num(spans.scores, nan=np.inf))
        spans = spans.take(np.lexsort(sort_keys))
        if not self._options.distinct:
            return spans
        differs_from_previous = np.diff([spans.starts, spans.ends, spans.types]).any(axis=0)
        return spans.take(np.append(True, differs_from_previous))


def _attach_mentions(
    batch: SpanBatch, references: RowSpanArray, predictions: RowSpanArray
) -> SpanBatch:
    """Return `batch` with the texts and the keys of its mentions, which are on the batch axis."""
    predicted_mentions = np.empty(batch.row_offsets[-1], object)
    predicted_mentions[predictions.starts] = predictions.texts
    mentions = predicted_mentions.copy()
    mentions[references.starts] = references.texts
    keys = np.empty(batch.row_offsets[-1], object)
    keys[predictions.starts] = predictions.keys
    keys[references.starts] = references.keys
    return batch._replace(
        mentions=mentions, predicted_mentions=predicted_mentions, mention_keys=keys
    )
