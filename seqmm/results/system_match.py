"""The match of one system against the references, computed once and shared by all results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..engine.counting.accumulator import CountAccumulator
from ..engine.counting.histograms import count_batch_events
from ..engine.counting.matching import BatchMatch, match_batch
from ..engine.counting.pairing import SpanArray
from ..engine.counting.span_alignment import SpanBatch
from ..engine.counting.sparse_counts import assign_buckets
from ..engine.counting.state import CountState
from ..engine.exceptions import InputError
from ..engine.inputs.auxiliary_inputs import check_token_counts, parse_tokens
from ..engine.inputs.containers import (
    SequencesLike,
    compute_row_lengths,
    convert_to_list,
    convert_to_ragged,
)
from ..engine.inputs.factorization import factorize_ragged
from ..engine.inputs.ragged import RaggedArray, compute_row_offsets, find_row_indices
from ..engine.inputs.tag_batches import TagBatch
from ..engine.inputs.text_index import TextIndex
from ..engine.inputs.vocabulary import LabelVocabulary
from ..engine.options import Options


class _ItemAlignment(NamedTuple):
    """How the batch's positions map to a per-token input, which can include masked tokens.

    Attributes:
        scored_indices: The input's flat index for each position of the batch, or None if the input
            has exactly the scored positions.
        row_offsets: The flat index at which each row of the input starts.
    """

    scored_indices: np.ndarray | None
    row_offsets: np.ndarray


class TokenOffsets(NamedTuple):
    """The character offsets of all tokens, each relative to the text of its row.

    Attributes:
        starts: Shape (token_count,).
        ends: Shape (token_count,). The ends are exclusive.
        row_offsets: Shape (row_count + 1,). The index of each row's first token.
    """

    starts: np.ndarray
    ends: np.ndarray
    row_offsets: np.ndarray

    def convert_to_characters(self, row_indices: np.ndarray, spans: SpanArray) -> SpanArray:
        """Convert `spans` from token positions to character offsets within their rows."""
        first_token_indices = self.row_offsets[row_indices]
        starts = self.starts[first_token_indices + spans.starts]
        ends = self.ends[first_token_indices + spans.ends - 1]
        return SpanArray(starts, np.maximum(ends, starts + 1), spans.types)


@dataclass(frozen=True, eq=False)
class SystemMatch:
    """One system aligned with the references. Matches and counts are computed on first use.

    Attributes:
        batch: The aligned references and predictions.
        vocabulary: The labels of the codes in `batch`, and the options.
        tags: The unmasked tags that the tokens belong to, or None if neither role has tags.
        load_tokens: Returns the tokens of each row, or None if they are unknown.
    """

    batch: TagBatch | SpanBatch
    vocabulary: LabelVocabulary
    tags: RaggedArray | None
    load_tokens: Callable[[], SequencesLike]

    @property
    def row_count(self) -> int:
        """The number of input rows."""
        return len(self.batch.row_offsets) - 1

    @property
    def mentions(self) -> np.ndarray | None:
        """The mention at each position of the batch, if spans are matched by text."""
        return self.batch.mentions if isinstance(self.batch, SpanBatch) else None

    @property
    def texts(self) -> list[str] | None:
        """The text of each row, if spans are matched in known texts."""
        return self.batch.texts if isinstance(self.batch, SpanBatch) else None

    @cached_property
    def batch_match(self) -> BatchMatch:
        """The outcome of every token and span, with incorrect spans paired."""
        return match_batch(self.batch, self.vocabulary, pair_errors=True)

    @cached_property
    def total_state(self) -> CountState:
        """The counts, summed over all rows."""
        options = replace(self.vocabulary.options, confidence=None)
        accumulator = CountAccumulator(options, self.vocabulary)
        is_match_cached = "batch_match" in vars(self)
        if is_match_cached or isinstance(self.batch, SpanBatch):
            accumulator.add_matches([self.batch_match])
        else:
            # Matching block by block bounds the memory of a report that needs only the totals.
            accumulator.add_matches(
                match_batch(block, self.vocabulary, pair_errors=True)
                for block in self.batch.iter_blocks()
            )
        return accumulator.get_state()

    @cached_property
    def tokens_or_texts(self) -> SequencesLike:
        """What span positions index in each row: its text or its tokens. None if unknown."""
        if self.texts is not None:
            return self.texts
        tokens = self.load_tokens()
        if tokens is None:
            return None
        return parse_tokens(tokens, self.row_count)

    def require_tokens_or_texts(self) -> SequencesLike:
        """Return `tokens_or_texts`, and raise if they are unknown."""
        if self.tokens_or_texts is not None:
            return self.tokens_or_texts
        hints = ["Pass the tokens of each sequence as `tokens`."]
        if isinstance(self.batch, SpanBatch):
            hints.append("For spans with character offsets, pass `texts`.")
        raise InputError(
            "These slices depend on the words, but the input has only labels.",
            code="slice_requires_words",
            hint=hints,
        )

    def compute_row_buckets(self, groups: np.ndarray | None) -> np.ndarray:
        """Return the bucket of each row, given its zero-based group index or None for no groups."""
        if groups is None:
            groups = np.arange(self.row_count)
        group_count = int(groups.max(initial=0)) + 1
        return assign_buckets(groups, group_count)

    def build_state(self, options: Options, groups: np.ndarray | None) -> CountState:
        """Return the counts, split by group if `options` requests confidence intervals."""
        if not options.confidence:
            return self.total_state
        row_buckets = self.compute_row_buckets(groups)
        counts = count_batch_events(self.batch_match, self.vocabulary, row_buckets)
        return self.total_state._replace(counts=counts)

    def convert_to_row_positions(self, spans: SpanArray) -> SpanArray:
        """Convert `spans` from flat indices to positions in the rows of `tokens_or_texts`."""
        alignment = self._token_alignment
        row_indices = find_row_indices(self.batch.row_offsets, spans.starts)
        row_starts = alignment.row_offsets[row_indices]
        starts = spans.starts
        ends = spans.ends
        if alignment.scored_indices is not None:
            starts = alignment.scored_indices[starts]
            ends = alignment.scored_indices[ends - 1] + 1
        return SpanArray(starts - row_starts, ends - row_starts, spans.types)

    def locate_tokens(self, texts: list[str]) -> TokenOffsets:
        """Find the tokens of each row in its text."""
        tokens = parse_tokens(self.load_tokens(), self.row_count)
        token_counts = compute_row_lengths(tokens)
        text_index = TextIndex(texts)
        starts, ends = text_index.locate_tokens(tokens, "tokens")
        row_starts = text_index.row_offsets[:-1].repeat(token_counts)
        row_offsets = compute_row_offsets(token_counts)
        return TokenOffsets(starts - row_starts, ends - row_starts, row_offsets)

    def extract_span_words(self, spans: SpanArray) -> list[list[str]]:
        """Return the tokens of each span, or its text split at whitespace."""
        if self.mentions is not None:
            return [mention.split() for mention in self.mentions[spans.starts].tolist()]
        rows = convert_to_list(self.require_tokens_or_texts())
        row_indices = find_row_indices(self.batch.row_offsets, spans.starts).tolist()
        row_spans = self.convert_to_row_positions(spans)
        span_words = []
        for row_index, start, end in zip(
            row_indices, row_spans.starts.tolist(), row_spans.ends.tolist(), strict=True
        ):
            content = rows[row_index][start:end]
            if isinstance(content, str):
                span_words.append(content.split())
            else:
                span_words.append(list(map(str, content)))
        return span_words

    def take_scored_items(self, rows: SequencesLike, input_name: str) -> RaggedArray:
        """Factorize `rows`, which has an item for each token, and drop the masked tokens' items."""
        scored_indices = self._align_items(rows, input_name).scored_indices
        items = factorize_ragged(convert_to_ragged(rows, input_name))
        codes = items.values
        if scored_indices is not None:
            codes = codes.take(scored_indices)
        return RaggedArray(codes, self.batch.row_offsets, items.categories)

    @cached_property
    def _token_alignment(self) -> _ItemAlignment:
        return self._align_items(self.tokens_or_texts, "tokens")

    def _align_items(self, rows: SequencesLike, input_name: str) -> _ItemAlignment:
        """Determine whether `rows` has an item for every tag, or only for the scored tags."""
        if isinstance(self.batch, SpanBatch) or self.tags is None:
            return _ItemAlignment(None, self.batch.row_offsets)
        if rows is not None:
            row_lengths = compute_row_lengths(rows)
            if np.array_equal(row_lengths, np.diff(self.batch.row_offsets)):
                return _ItemAlignment(None, self.batch.row_offsets)
            check_token_counts(row_lengths, np.diff(self.tags.row_offsets), input_name)
        return _ItemAlignment(self.batch.scored_indices, self.tags.row_offsets)
