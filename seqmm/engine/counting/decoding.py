"""Decoding of tags into spans, with seqeval's rules as lookup tables applied to whole arrays."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ..inputs.tag_batches import TagBatch
from ..inputs.vocabulary import OUTSIDE_CODE, LabelVocabulary
from ..tags import IOBES_PREFIXES, OUTSIDE, OUTSIDE_TAG, PREFIX_CODES, SCHEME_PREFIXES, Tag
from .pairing import SpanArray, pair_spans
from .sparse_counts import IntOrArray

# These are zero-dimensional arrays, because NumPy would convert an integer in every operation.
_OUTSIDE_PREFIX_CODE = np.array(PREFIX_CODES[OUTSIDE], np.uint8)
_OUTSIDE_TAG_CODE = np.array(OUTSIDE_CODE, np.uint8)
_PREFIX_COUNT = np.array(len(IOBES_PREFIXES), np.uint8)
_INDEX_STEP = np.array(1, np.intp)


class NonOutsideTokens(NamedTuple):
    """The tokens at which the reference or the prediction is not `O`.

    Most tokens are `O` in both roles, so decoding and counting only process these.

    Attributes:
        indices: Shape (token count,). The sorted flat indices among the batch's scored tokens.
        references: Shape (token count,). The reference code of each token.
        predictions: Shape (token count,). The predicted code of each token.
    """

    indices: np.ndarray
    references: np.ndarray
    predictions: np.ndarray


class DecodedSpans(NamedTuple):
    """The spans of one role.

    Attributes:
        spans: The spans, as flat indices among the batch's scored tokens.
        malformed_starts: Shape (malformed count,). The start of each span that lenient decoding
            finds and strict decoding does not. None if no scheme is set.
    """

    spans: SpanArray
    malformed_starts: np.ndarray | None


class DecodedBatch(NamedTuple):
    """The spans of both roles."""

    references: DecodedSpans
    predictions: DecodedSpans


class _TransitionRules(NamedTuple):
    """A scheme's Boolean lookup tables, indexed by the result of `_encode_transitions`.

    Attributes:
        continues_span: Whether the second tag continues the span of the first.
        starts_span: Whether the second tag starts a span.
        ends_span: Whether the first tag ends a span.
    """

    continues_span: np.ndarray
    starts_span: np.ndarray
    ends_span: np.ndarray


class _StackedTags(NamedTuple):
    """The non-outside tokens of the references, followed by those of the predictions.

    Stacking lets one pass decode both roles, which halves the number of NumPy calls.

    Attributes:
        indices: Shape (tag count,). The flat index of each tag's token.
        tag_codes: Shape (tag count,).
        type_codes: Shape (tag count,).
        adjacent_mask: Shape (tag count + 1,). Item `i` says whether tags `i - 1` and `i` are
            adjacent in one row of one role.
    """

    indices: np.ndarray
    tag_codes: np.ndarray
    type_codes: np.ndarray
    adjacent_mask: np.ndarray


def find_non_outside_tokens(batch: TagBatch) -> NonOutsideTokens:
    """Select the tokens at which the reference or the prediction is not `O`."""
    non_outside_mask = batch.references != _OUTSIDE_TAG_CODE
    non_outside_mask |= batch.predictions != _OUTSIDE_TAG_CODE
    indices = non_outside_mask.nonzero()[0]
    references = batch.references[indices]
    predictions = batch.predictions[indices]
    return NonOutsideTokens(indices, references, predictions)


def find_unprefixed_tags(
    tag_codes: np.ndarray, vocabulary: LabelVocabulary
) -> tuple[np.ndarray, str] | None:
    """Return the indices of the tags with no span prefix and the first such tag, if any exist."""
    if not vocabulary.unprefixed_tag_codes:
        return None
    indices = np.isin(tag_codes, vocabulary.unprefixed_tag_codes).nonzero()[0]
    if not len(indices):
        return None
    tag_names = list(vocabulary.tags)
    return indices, tag_names[tag_codes[indices[0]]]


def decode_spans(
    tokens: NonOutsideTokens, row_offsets: np.ndarray, vocabulary: LabelVocabulary
) -> DecodedBatch:
    """Decode the tag codes of `tokens` into spans, under the options `scheme` and `mode`."""
    options = vocabulary.options
    tags = _stack_tags(tokens, row_offsets, vocabulary)
    references, predictions = _decode_stacked_tags(tags, np.array(vocabulary.prefix_codes), None)
    if options.scheme is None:
        return DecodedBatch(DecodedSpans(references, None), DecodedSpans(predictions, None))

    strict_references, strict_predictions = _decode_stacked_tags(
        tags, np.array(vocabulary.strict_prefix_codes), options.scheme
    )
    is_strict = options.mode == "strict"
    return DecodedBatch(
        _select_decoding(references, strict_references, is_strict),
        _select_decoding(predictions, strict_predictions, is_strict),
    )


def is_valid_transition(previous: Tag, current: Tag, scheme: str) -> bool:
    """Return whether `current` may follow `previous`. A row's boundary counts as an `O` tag."""
    prefixes = SCHEME_PREFIXES[scheme]
    if current.prefix not in prefixes:
        return False
    if scheme == "IO":
        return True
    if previous.prefix not in prefixes:
        previous = OUTSIDE_TAG

    rules = _build_transition_rules(scheme)
    transition = _encode_transitions(
        PREFIX_CODES[previous.prefix], PREFIX_CODES[current.prefix], previous.type == current.type
    )
    if rules.continues_span[transition]:
        return True
    is_valid_end = previous == OUTSIDE_TAG or rules.ends_span[transition]
    is_valid_start = current == OUTSIDE_TAG or rules.starts_span[transition]
    return bool(is_valid_end and is_valid_start)


def _encode_transitions(
    previous_prefixes: IntOrArray, current_prefixes: IntOrArray, same_type_mask: np.ndarray | bool
) -> IntOrArray:
    """Encode two prefix codes, and whether the tags' types are equal, as a table index."""
    prefix_pairs = previous_prefixes * _PREFIX_COUNT + current_prefixes
    transitions: IntOrArray = prefix_pairs + prefix_pairs + same_type_mask
    return transitions


@cache
def _build_transition_rules(scheme: str) -> _TransitionRules:
    """Tabulate seqeval's rules for `scheme`, in the order of `_encode_transitions`."""
    import seqeval.scheme

    # BILOU and BMES have the prefix codes of IOBES.
    seqeval_scheme = "IOBES" if scheme in ("BILOU", "BMES") else scheme
    token_class = getattr(seqeval.scheme, seqeval_scheme)
    continues_span = []
    starts_span = []
    ends_span = []
    transitions = product(IOBES_PREFIXES, IOBES_PREFIXES, (False, True))
    for previous_prefix, current_prefix, is_same_type in transitions:
        current_type = "x" if is_same_type else "y"
        previous = token_class(f"{previous_prefix}-x")
        current = token_class(f"{current_prefix}-{current_type}")
        is_start = current.is_start(previous)
        # In IOE1, a single-token span may follow O or another type, which seqeval omits.
        if scheme == "IOE1" and current_prefix == "E":
            is_start = is_start or previous_prefix == OUTSIDE or not is_same_type
        continues_span.append(current.is_inside(previous))
        starts_span.append(is_start)
        ends_span.append(current.is_end(previous))
    return _TransitionRules(np.array(continues_span), np.array(starts_span), np.array(ends_span))


def _stack_tags(
    tokens: NonOutsideTokens, row_offsets: np.ndarray, vocabulary: LabelVocabulary
) -> _StackedTags:
    """Concatenate the reference tags and the predicted tags of `tokens`."""
    indices = tokens.indices
    row_start_mask = np.zeros(int(row_offsets[-1]) + 1, bool)
    row_start_mask[row_offsets] = True
    later_indices = indices[1:]
    inner_mask = later_indices == indices[:-1] + _INDEX_STEP
    inner_mask &= ~row_start_mask[later_indices]

    # No tag is adjacent across the start, the end, or the boundary between the roles.
    token_count = len(indices)
    adjacent_mask = np.zeros(2 * token_count + 1, bool)
    adjacent_mask[1:token_count] = inner_mask
    adjacent_mask[token_count + 1 : -1] = inner_mask

    tag_codes = np.concatenate([tokens.references, tokens.predictions], dtype=np.intp)
    type_codes = np.array(vocabulary.type_codes)[tag_codes]
    return _StackedTags(np.concatenate([indices, indices]), tag_codes, type_codes, adjacent_mask)


def _decode_stacked_tags(
    tags: _StackedTags, prefix_code_by_tag: np.ndarray, scheme: str | None
) -> tuple[SpanArray, SpanArray]:
    """Return the reference spans and the predicted spans. If `scheme` is None, decode leniently."""
    prefix_codes = prefix_code_by_tag[tags.tag_codes]
    start_indices, last_indices = _find_span_bounds(tags, prefix_codes, scheme)
    spans = SpanArray(
        tags.indices[start_indices],
        tags.indices[last_indices] + _INDEX_STEP,
        tags.type_codes[start_indices],
    )
    reference_tag_count = len(tags.indices) // 2
    reference_span_count = int(start_indices.searchsorted(reference_tag_count))
    references = spans.take(slice(reference_span_count))
    predictions = spans.take(slice(reference_span_count, None))
    return references, predictions


def _find_span_bounds(
    tags: _StackedTags, prefix_codes: np.ndarray, scheme: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices in `tags` of each span's first tag and last tag.

    Arrays that describe transitions have the shape (tag count + 1,): item `i` describes the
    transition from tag `i - 1` to tag `i`.
    """
    padded_codes = np.zeros(len(prefix_codes) + 2, np.uint8)  # with an `O` at each end
    padded_codes[1:-1] = prefix_codes
    previous_codes = padded_codes[:-1]
    current_codes = padded_codes[1:]
    same_type_mask = tags.adjacent_mask.copy()
    same_type_mask[1:-1] &= tags.type_codes[1:] == tags.type_codes[:-1]

    # Split the tags into runs in which each tag continues the previous one. The IOBES rules
    # allow every prefix, so their runs are the lenient spans.
    is_lenient = scheme in (None, "IO")
    rules = _build_transition_rules("IOBES" if is_lenient else scheme)
    transitions = _encode_transitions(previous_codes, current_codes, same_type_mask)
    boundary_mask = ~rules.continues_span.take(transitions)
    inside_mask = prefix_codes != _OUTSIDE_PREFIX_CODE
    run_starts = (boundary_mask[:-1] & inside_mask).nonzero()[0]
    last_indices = (boundary_mask[1:] & inside_mask).nonzero()[0]
    if is_lenient:
        return run_starts, last_indices

    # A strict span extends from the first valid start in a run to the run's last tag, if that is
    # a valid end. A tag that is not adjacent counts as `O`.
    adjacent_previous = np.where(tags.adjacent_mask, previous_codes, _OUTSIDE_PREFIX_CODE)
    adjacent_current = np.where(tags.adjacent_mask, current_codes, _OUTSIDE_PREFIX_CODE)
    start_transitions = _encode_transitions(adjacent_previous, current_codes, same_type_mask)
    end_transitions = _encode_transitions(previous_codes, adjacent_current, same_type_mask)
    valid_start_mask = rules.starts_span.take(start_transitions)
    valid_end_mask = rules.ends_span.take(end_transitions)

    valid_starts = (valid_start_mask[:-1] & inside_mask).nonzero()[0]
    valid_starts = np.append(valid_starts, len(prefix_codes))  # a sentinel after every run
    start_indices = valid_starts[np.searchsorted(valid_starts, run_starts)]
    valid_mask = (start_indices <= last_indices) & valid_end_mask[last_indices + 1]
    return start_indices[valid_mask], last_indices[valid_mask]


def _select_decoding(
    lenient_spans: SpanArray, strict_spans: SpanArray, is_strict: bool
) -> DecodedSpans:
    """Select the spans to score, and find the lenient spans that are not also strict spans."""
    pairing = pair_spans(strict_spans, lenient_spans, pair_errors=False, has_unique_starts=True)
    spans = strict_spans if is_strict else lenient_spans
    return DecodedSpans(spans, lenient_spans.starts[pairing.spurious_mask])
