"""The incorrect spans or tokens of one system, as arrays with positions relative to their rows."""

from dataclasses import dataclass, replace

import numpy as np

from ..engine.counting.decoding import NonOutsideTokens
from ..engine.counting.events import Event
from ..engine.counting.matching import SpanPairs
from ..engine.counting.pairing import SpanArray
from ..engine.counting.span_alignment import SpanBatch
from ..engine.inputs.ragged import find_row_indices
from ..engine.inputs.text_index import NOT_FOUND, find_mention_offsets
from .system_match import SystemMatch


@dataclass(frozen=True, eq=False)
class MentionArrays:
    """The texts of mistakes that are matched by text. All arrays have the shape (mistake_count,).

    Attributes:
        references: The reference's mention, or the predicted one for a spurious mention.
        predictions: The predicted mention, or the reference's for a missed mention.
        reference_keys: The normal form of each of `references`, by which mentions are compared.
        prediction_keys: The normal form of each of `predictions`.
        excerpts: The longer mention if the row's text contains it, and otherwise the reference.
        excerpt_offsets: The first offset of each excerpt in its text, or `NOT_FOUND`.
    """

    references: np.ndarray
    predictions: np.ndarray
    reference_keys: np.ndarray
    prediction_keys: np.ndarray
    excerpts: np.ndarray
    excerpt_offsets: np.ndarray

    def take(self, selection: np.ndarray | slice) -> "MentionArrays":
        """Return the elements that indices, a Boolean mask or a slice select."""
        return MentionArrays(*(array[selection] for array in vars(self).values()))


@dataclass(frozen=True, eq=False)
class MistakeArrays:
    """Parallel arrays of shape (mistake_count,), in input order.

    Attributes:
        pairs: The reference and the prediction of each mistake. A token is a span of length 1.
            The positions of a mention have no meaning.
        row_indices: The row of each mistake.
        mentions: The texts, if spans are matched by text.
        labels: The span types or token labels, indexed by the codes in `pairs`.
        is_span_level: Whether the mistakes are spans, as opposed to tokens.
    """

    pairs: SpanPairs
    row_indices: np.ndarray
    mentions: MentionArrays | None
    labels: list[str]
    is_span_level: bool

    def take(self, selection: np.ndarray | slice) -> "MistakeArrays":
        """Return the mistakes that indices, a Boolean mask or a slice select."""
        return replace(
            self,
            pairs=self.pairs.take(selection),
            row_indices=self.row_indices[selection],
            mentions=None if self.mentions is None else self.mentions.take(selection),
        )

    def with_labels(self, labels: list[str]) -> "MistakeArrays":
        """Return the same mistakes with codes into `labels`, which includes the current labels."""
        code_by_label = {label: code for code, label in enumerate(labels)}
        new_codes = np.array([code_by_label[label] for label in self.labels])
        references = self.pairs.references
        predictions = self.pairs.predictions
        pairs = self.pairs._replace(
            references=references._replace(types=new_codes[references.types]),
            predictions=predictions._replace(types=new_codes[predictions.types]),
        )
        return replace(self, pairs=pairs, labels=labels)


def select_mistakes(match: SystemMatch, prefer_tokens: bool) -> MistakeArrays:
    """Select the incorrect spans, or the tokens if `prefer_tokens` or if spans are not scored."""
    tokens = match.batch_match.tokens
    spans = match.batch_match.spans
    if tokens is not None and (prefer_tokens or spans is None):
        is_span_level = False
        labels = list(match.vocabulary.labels)
        pairs = _select_incorrect_tokens(tokens)
    else:
        assert spans is not None
        is_span_level = True
        labels = list(match.vocabulary.types)
        pairs = _select_incorrect_spans(spans)

    row_indices = find_row_indices(match.batch.row_offsets, pairs.references.starts)
    mentions = _collect_mentions(match, pairs, row_indices)
    references = match.convert_to_row_positions(pairs.references)
    predictions = match.convert_to_row_positions(pairs.predictions)
    pairs = pairs._replace(references=references, predictions=predictions)
    return MistakeArrays(pairs, row_indices, mentions, labels, is_span_level)


def _collect_mentions(
    match: SystemMatch, pairs: SpanPairs, row_indices: np.ndarray
) -> MentionArrays | None:
    """Return the texts of `pairs`, which are on the batch axis, or None if they have offsets."""
    batch = match.batch
    if not isinstance(batch, SpanBatch) or batch.mentions is None:
        return None
    assert batch.predicted_mentions is not None
    assert batch.mention_keys is not None
    reference_indices = pairs.references.starts
    prediction_indices = pairs.predictions.starts
    references = batch.mentions[reference_indices]
    missed_mask = pairs.events == Event.MISSED.value
    predictions = np.where(missed_mask, references, batch.predicted_mentions[prediction_indices])

    texts = match.texts or [""] * match.row_count
    excerpts = references.copy()
    offsets = find_mention_offsets(texts, row_indices, references)

    longer_mask = _measure_lengths(predictions) > _measure_lengths(references)
    longer_indices = longer_mask.nonzero()[0]
    longer_offsets = find_mention_offsets(
        texts, row_indices[longer_indices], predictions[longer_indices]
    )
    found_mask = longer_offsets != NOT_FOUND
    found_indices = longer_indices[found_mask]
    excerpts[found_indices] = predictions[found_indices]
    offsets[found_indices] = longer_offsets[found_mask]
    return MentionArrays(
        references=references,
        predictions=predictions,
        reference_keys=batch.mention_keys[reference_indices],
        prediction_keys=batch.mention_keys[prediction_indices],
        excerpts=excerpts,
        excerpt_offsets=offsets,
    )


def _measure_lengths(texts: np.ndarray) -> np.ndarray:
    return np.fromiter(map(len, texts), np.int64, len(texts))


def _select_incorrect_tokens(tokens: NonOutsideTokens) -> SpanPairs:
    """Return each incorrect token as a pair of spans of length 1, typed by their label codes."""
    incorrect_mask = tokens.references != tokens.predictions
    starts = tokens.indices[incorrect_mask]
    return SpanPairs(
        events=np.full(len(starts), Event.INCORRECT_TOKEN.value),
        references=SpanArray(starts, starts + 1, tokens.references[incorrect_mask]),
        predictions=SpanArray(starts, starts + 1, tokens.predictions[incorrect_mask]),
    )


def _select_incorrect_spans(pairs: SpanPairs) -> SpanPairs:
    """Return the incorrect pairs, sorted by their start."""
    incorrect_pairs = pairs.take(pairs.events != Event.CORRECT_SPAN.value)
    starts = np.minimum(incorrect_pairs.references.starts, incorrect_pairs.predictions.starts)
    return incorrect_pairs.take(starts.argsort(kind="stable"))
