"""`Mistakes`, each incorrect span or token with its kind, its position and its context."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, overload

import numpy as np

from ..engine.compute.summaries import Summary, compute_summary
from ..engine.counting.events import SPAN_ERROR_EVENTS, Event
from ..engine.counting.pairing import SpanArray
from ..engine.exceptions import InputError, Notice
from ..engine.inputs.auxiliary_inputs import get_row_tokens
from ..engine.inputs.containers import SequencesLike
from ..engine.inputs.provenance import Provenance
from ..engine.inputs.text_index import NOT_FOUND
from ..engine.inputs.vocabulary import NULL_CODE
from ..engine.messages import format_count, format_values
from ..engine.option_parsers import LABEL_LIST_PARSER
from ..engine.options import Options
from ..engine.tags import get_tag_type
from ..render.document import Document
from ..render.mistake_tables import build_frequency_table, build_mistake_table
from .base import BaseResult
from .mistake_arrays import MentionArrays, MistakeArrays, select_mistakes
from .system_match import SystemMatch

# The public name of each kind of mistake, by the value of its event.
MISTAKE_KINDS = {event.value: event.name.lower() for event in SPAN_ERROR_EVENTS}
MISTAKE_KINDS[Event.INCORRECT_TOKEN.value] = "wrong_label"
_CHARACTERS_PER_WORD = 6
_ITERATION_CHUNK_SIZE = 1000

_RowContent = str | list[str]  # The text or the tokens of one row.


@dataclass(frozen=True)
class Mistake:
    """One incorrect span or token.

    Positions are zero-based and ends are exclusive. They count characters if the spans have
    character offsets, and tokens otherwise. A mention has no positions. A field is None if it does
    not apply, as the prediction of a missed span, or if the input does not provide it.

    Attributes:
        kind: "wrong_type", "wrong_boundary", "wrong_both", "missed" or "spurious" for a span, and
            "wrong_label" for a token.
        sequence: The zero-based index of the sequence.
        reference: The reference's span type or token label.
        reference_start: The start position of the reference.
        reference_end: The end position of the reference.
        prediction: The predicted span type or token label.
        prediction_start: The start position of the prediction.
        prediction_end: The end position of the prediction.
        reference_text: The text of the reference.
        prediction_text: The text of the prediction.
        before: The context that precedes `text`.
        text: The text that the reference or the prediction covers.
        after: The context that follows `text`.
        line: The one-based line number in the references' file.
        score: The score of the predicted span.
        record_id: The id of the sequence's record, or the name of its brat file.
    """

    kind: str
    sequence: int
    reference: str | None = None
    reference_start: int | None = None
    reference_end: int | None = None
    prediction: str | None = None
    prediction_start: int | None = None
    prediction_end: int | None = None
    reference_text: str | None = None
    prediction_text: str | None = None
    before: str | None = None
    text: str | None = None
    after: str | None = None
    line: int | None = None
    score: float | None = None
    record_id: str | None = None

    @property
    def extent(self) -> tuple[int, int] | None:
        """The start and end that cover the reference and the prediction, or None for a mention."""
        bounds = (
            self.reference_start,
            self.reference_end,
            self.prediction_start,
            self.prediction_end,
        )
        known_bounds = [bound for bound in bounds if bound is not None]
        if not known_bounds:
            return None
        return min(known_bounds), max(known_bounds)


class _RowSpan(NamedTuple):
    """One element of a `SpanArray` whose positions are relative to their rows."""

    start: int
    end: int
    code: int


@dataclass(frozen=True, repr=False, eq=False)
class Mistakes(BaseResult, Sequence[Mistake]):
    """A sequence of `Mistake`, in input order. It prints as a table.

    The mistakes are stored as arrays, and each `Mistake` is built on access.

    Attributes:
        notes: How the input was interpreted.
        warnings: The likely problems with the input.

    Example:
        >>> import seqmm
        >>> mistakes = seqmm.errors(
        ...     references=[["B-PER", "O"]], predictions=[["O", "O"]], tokens=[["Ana", "left"]]
        ... )
        >>> mistakes[0].kind, mistakes[0].text
        ('missed', 'Ana')
    """

    _arrays: MistakeArrays
    _tokens_or_texts: SequencesLike
    _provenance: Provenance | None
    _has_suffix_tags: bool
    notes: tuple[Notice, ...]
    warnings: list[Notice]
    _context_word_count: int = 4

    def __len__(self) -> int:
        return len(self._arrays.row_indices)

    def __iter__(self) -> Iterator[Mistake]:
        for start in range(0, len(self), _ITERATION_CHUNK_SIZE):
            yield from self[start : start + _ITERATION_CHUNK_SIZE]._build_mistakes()

    @overload
    def __getitem__(self, index: int) -> Mistake: ...
    @overload
    def __getitem__(self, index: slice) -> "Mistakes": ...
    def __getitem__(self, index: int | slice) -> "Mistake | Mistakes":
        if isinstance(index, slice):
            return self._take(index)
        return next(self._take(np.array([index]))._build_mistakes())

    @property
    def is_span_level(self) -> bool:
        """Whether the mistakes are spans, as opposed to tokens."""
        return self._arrays.is_span_level

    @property
    def kinds(self) -> list[str]:
        """The values that `filter` accepts in `kinds`."""
        events = SPAN_ERROR_EVENTS if self.is_span_level else (Event.INCORRECT_TOKEN,)
        return [MISTAKE_KINDS[event] for event in events]

    @property
    def types(self) -> list[str]:
        """The span types and token labels that `filter` accepts in `types`."""
        return sorted({*self._arrays.labels, *self._list_label_types()} - {""})

    def filter(
        self, *, types: Iterable[str] | None = None, kinds: Iterable[str] | None = None
    ) -> "Mistakes":
        """Select mistakes by type and by kind.

        Args:
            types: Keep a mistake if its reference or its prediction has one of these span types or
                token labels. A type such as "PER" also selects the labels "B-PER" and "I-PER".
            kinds: Keep a mistake if it has one of these kinds, such as "missed".

        Returns:
            The mistakes that satisfy both conditions.

        Raises:
            InputError: If an entry is not in the property `types` or `kinds`.
        """
        selected_mask = np.ones(len(self), bool)
        if kinds is not None:
            requested_kinds = _parse_filter_entries("kinds", kinds, self.kinds)
            events = [event for event, kind in MISTAKE_KINDS.items() if kind in requested_kinds]
            selected_mask &= np.isin(self._arrays.pairs.events, events)
        if types is not None:
            requested_types = _parse_filter_entries("types", types, self.types)
            label_mask = np.isin(self._arrays.labels, requested_types)
            label_mask |= np.isin(self._list_label_types(), requested_types)
            reference_mask = label_mask[self._arrays.pairs.references.types]
            prediction_mask = label_mask[self._arrays.pairs.predictions.types]
            selected_mask &= reference_mask | prediction_mask
        return self._take(selected_mask)

    def with_context(self, word_count: int) -> "Mistakes":
        """Change the length of each mistake's `before` and `after`.

        Args:
            word_count: The number of words in each. For a text, it is approximate.

        Returns:
            A copy with the same mistakes.
        """
        return replace(self, _context_word_count=word_count)

    def count_by_type(self) -> dict[str, int]:
        """Count the mistakes of each span type or token label.

        A mistake counts under its reference, and a spurious span under its prediction.

        Returns:
            The count of each type or label that has a mistake, in alphabetical order.
        """
        reference_codes = self._arrays.pairs.references.types
        prediction_codes = self._arrays.pairs.predictions.types
        codes = np.where(reference_codes == NULL_CODE, prediction_codes, reference_codes)
        counts = np.bincount(codes, minlength=len(self._arrays.labels)).tolist()
        labeled_counts = sorted(zip(self._arrays.labels, counts, strict=True))
        return {label: count for label, count in labeled_counts if count}

    def most_frequent(self, limit: int = 10) -> list[tuple[Mistake, int]]:
        """Group the mistakes that have the same kind, labels and text.

        Args:
            limit: The maximum number of groups.

        Returns:
            The first mistake and the size of each of the largest groups, largest first.
        """
        first_by_key: dict[tuple[str | None, ...], Mistake] = {}
        counts: Counter[tuple[str | None, ...]] = Counter()
        for mistake in self:
            key = (
                mistake.kind,
                mistake.reference,
                mistake.prediction,
                mistake.reference_text,
                mistake.prediction_text,
            )
            first_by_key.setdefault(key, mistake)
            counts[key] += 1
        return [(first_by_key[key], count) for key, count in counts.most_common(limit)]

    def records(self, limit: int | None = None) -> list[dict[str, Any]]:
        """Convert the mistakes to the rows of one table.

        Args:
            limit: The maximum number of mistakes. By default, all.

        Returns:
            One dict for each mistake, with the fields of `Mistake`.
        """
        return [dict(vars(mistake)) for mistake in self[:limit]]

    def to_document(self, limit: int | None = 50, top: int = 0) -> Document:
        """Lay out the mistakes as tables. `render` accepts the same keywords.

        Args:
            limit: The maximum number of mistakes to list, or None for all.
            top: How many of the most frequent mistakes to list in a second table.

        Returns:
            The tables and notes, independent of an output format.
        """
        title = format_count(len(self), "span mistake" if self.is_span_level else "token mistake")
        tables = [build_mistake_table(title, self.records(limit), len(self))]
        if top and len(self):
            groups = [(vars(mistake), count) for mistake, count in self.most_frequent(top)]
            tables.append(build_frequency_table("Most frequent mistakes", groups))
        return Document(tables, self.notes)

    def _list_label_types(self) -> list[str]:
        return [get_tag_type(label, self._has_suffix_tags) for label in self._arrays.labels]

    def _take(self, selection: np.ndarray | slice) -> "Mistakes":
        return replace(self, _arrays=self._arrays.take(selection))

    def _build_mistakes(self) -> Iterator[Mistake]:
        """Yield a `Mistake` for each element of the arrays."""
        references = _convert_to_row_spans(self._arrays.pairs.references)
        predictions = _convert_to_row_spans(self._arrays.pairs.predictions)
        events = self._arrays.pairs.events.tolist()
        scores = self._arrays.pairs.scores
        mentions = self._arrays.mentions
        current_row_index = None
        content = None
        for index, row_index in enumerate(self._arrays.row_indices.tolist()):
            if self._tokens_or_texts is not None and row_index != current_row_index:
                current_row_index = row_index
                content = _get_row_content(self._tokens_or_texts, row_index)
            reference = references[index]
            prediction = predictions[index]
            position = None
            if mentions is not None:
                fields = self._build_mention_fields(mentions, index, reference, prediction, content)
            else:
                fields = self._build_span_fields(reference, prediction, content)
                if not isinstance(content, str):
                    position = min(reference.start, prediction.start)
            if self._provenance is not None:
                fields["line"] = self._provenance.get_line_number(row_index, position)
                fields["record_id"] = self._provenance.get_record_id(row_index)
            if scores is not None and not math.isnan(scores[index]):
                fields["score"] = float(scores[index])
            yield Mistake(MISTAKE_KINDS[events[index]], row_index, **fields)

    def _build_span_fields(
        self, reference: _RowSpan, prediction: _RowSpan, content: _RowContent | None
    ) -> dict[str, Any]:
        """Return the labels, positions, texts and context of a mistake that has positions."""
        start = min(reference.start, prediction.start)
        end = max(reference.end, prediction.end)
        fields: dict[str, Any] = self._build_context_fields(start, end, content)
        for role, span in (("reference", reference), ("prediction", prediction)):
            if span.code == NULL_CODE:
                continue
            fields[role] = self._arrays.labels[span.code]
            fields[f"{role}_start"] = span.start
            fields[f"{role}_end"] = span.end
            if content:
                fields[f"{role}_text"] = _join_content(content[span.start : span.end])
        return fields

    def _build_mention_fields(
        self,
        mentions: MentionArrays,
        index: int,
        reference: _RowSpan,
        prediction: _RowSpan,
        content: _RowContent | None,
    ) -> dict[str, Any]:
        """Return the labels, texts and context of the mistake at `index` of `mentions`."""
        excerpt = mentions.excerpts[index]
        start = int(mentions.excerpt_offsets[index])
        if start == NOT_FOUND:  # The excerpt has no context.
            content = excerpt
            start = 0
        fields: dict[str, Any] = self._build_context_fields(start, start + len(excerpt), content)
        if reference.code != NULL_CODE:
            fields["reference"] = self._arrays.labels[reference.code]
            fields["reference_text"] = mentions.references[index]
        if prediction.code != NULL_CODE:
            fields["prediction"] = self._arrays.labels[prediction.code]
            fields["prediction_text"] = mentions.predictions[index]
        return fields

    def _build_context_fields(
        self, start: int, end: int, content: _RowContent | None
    ) -> dict[str, str]:
        """Return `before`, `text` and `after`, which concatenate to an excerpt of the row."""
        if not content:
            return {}
        if isinstance(content, str):
            before, after = _extract_text_context(content, start, end, self._context_word_count)
        else:
            before, after = _extract_token_context(content, start, end, self._context_word_count)
        return {"before": before, "text": _join_content(content[start:end]), "after": after}


def find_mistakes(
    match: SystemMatch, prefer_tokens: bool, provenance: Provenance | None, notes: Sequence[Notice]
) -> Mistakes:
    """List the incorrect spans, or the tokens if `prefer_tokens` or if spans are not scored."""
    summary = validate_match(match)
    arrays = select_mistakes(match, prefer_tokens)
    return build_mistakes(arrays, match, provenance, (*notes, *summary.notes), summary.warnings)


def validate_match(match: SystemMatch) -> Summary:
    """Return the notes and warnings of `match`, and raise if its input cannot be scored."""
    # Matching first lets the totals reuse the match, which the mistakes require anyway.
    _ = match.batch_match
    counting_options = Options(**match.vocabulary.options.get_non_defaults("counting"))
    return compute_summary(match.total_state, counting_options)


def build_mistakes(
    arrays: MistakeArrays,
    match: SystemMatch,
    provenance: Provenance | None,
    notes: tuple[Notice, ...],
    warnings: list[Notice],
) -> Mistakes:
    """Combine `arrays` with the words of `match` and the locations of `provenance`."""
    return Mistakes(
        _arrays=arrays,
        _tokens_or_texts=match.tokens_or_texts,
        _provenance=provenance,
        _has_suffix_tags=match.vocabulary.options.suffix,
        notes=notes,
        warnings=warnings,
    )


def _parse_filter_entries(
    parameter_name: str, entries: Iterable[str], valid_entries: list[str]
) -> list[str]:
    """Convert one string or several to a list, and check that all are in `valid_entries`."""
    if isinstance(entries, str):
        names = [entries]
    else:
        names = list(map(str, LABEL_LIST_PARSER.parse(entries) or ()))
    unknown_names = [name for name in names if name not in valid_entries]
    if unknown_names:
        raise InputError(
            f"`{parameter_name}` lists {format_values(unknown_names)}, which these mistakes cannot"
            " have.",
            code="invalid_mistake_filter",
            hint=f"Choose from {format_values(valid_entries)}.",
        )
    return names


def _convert_to_row_spans(spans: SpanArray) -> list[_RowSpan]:
    return list(map(_RowSpan, spans.starts.tolist(), spans.ends.tolist(), spans.types.tolist()))


def _get_row_content(tokens_or_texts: SequencesLike, row_index: int) -> _RowContent:
    row = tokens_or_texts[row_index]
    if isinstance(row, str):
        return row
    return get_row_tokens(tokens_or_texts, row_index)


def _join_content(content: _RowContent) -> str:
    return content if isinstance(content, str) else " ".join(content)


def _extract_token_context(
    tokens: list[str], start: int, end: int, word_count: int
) -> tuple[str, str]:
    """Return the tokens before and after a span, with the spaces that separate them from it."""
    tokens_before = tokens[max(start - word_count, 0) : start]
    tokens_after = tokens[end : end + word_count]
    return " ".join([*tokens_before, ""]), " ".join(["", *tokens_after])


def _extract_text_context(text: str, start: int, end: int, word_count: int) -> tuple[str, str]:
    """Return the text before and after a span, without the words that would be truncated."""
    width = word_count * _CHARACTERS_PER_WORD
    before = text[max(start - width, 0) : start]
    if start > width:
        before = re.sub(r"^\S*\s", "", before)
    after = text[end : end + width]
    if end + width < len(text):
        after = re.sub(r"\s\S*$", "", after)
    return before, after
