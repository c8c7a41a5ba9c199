"""Select the labels to score, and convert sparse counts to one dense count vector.

Count vectors are additive: the vector of any set of groups is the sum of the groups' vectors.
"""

from collections.abc import Collection
from functools import lru_cache
from itertools import count, repeat

import numpy as np

from ..counting.events import EVENT_LEVELS, SPAN_LEVEL, TOKEN_LEVEL, Event
from ..counting.sparse_counts import SparseCounts, build_code_lookup
from ..counting.state import CountState, ObservedLabels
from ..exceptions import InputError
from ..inputs.vocabulary import NULL_CODE
from ..options import Options
from ..tags import OUTSIDE, get_tag_type

# Indexed by event.
_TRUE_POSITIVE_MASK = np.isin(np.arange(len(Event)), (Event.CORRECT_TOKEN, Event.CORRECT_SPAN))
_LABEL_BLOCK_COUNT = 3  # TP, support and predicted.
_MAX_CACHED_SORT_KEYS = 1024
_MAX_CACHED_LOOKUPS = 64
_MAX_CACHED_LOOKUP_SIZE = 512  # scored names plus codes
# In a block, the element for tokens without a prediction follows the one for all other labels.
_NO_PREDICTION_OFFSET = 1


class EmptyInputError(InputError):
    """No token or span was counted."""


class CountLayout:
    """The meaning of each element of a count vector, which has the shape (width,).

    The vector consists of four blocks:

        [ TP | support | predicted | event totals ]

    Each of the first three has an element for each scored token label, one for each scored span
    type, one that collects all other labels, and one for tokens without a prediction. The last
    block has an element for each `Event`.

    Attributes:
        observed: By level, the labels that occur in the counts.
        names: By level, the labels or span types that are scored.
        name_slices: By level, the range of `names` within a block.
        is_pinned: By level, whether the user listed `names`. If so, each name is included in the
            macro average even if it never occurs.
        has_outside_label: Whether `O` is a known label, which the `non_o_*` averages require.
        has_coverage: Whether the counts include the positions that spans cover.
        unpredicted_index: The index of the number of tokens without a prediction.
        event_offset: The index at which the event totals start.
        width: The length of a count vector.
    """

    def __init__(self, state: CountState, options: Options) -> None:
        if not len(state.counts.keys):
            raise EmptyInputError(
                "There is nothing to score: the input has no sequences, or every position is"
                " masked.",
                code="empty_input",
                hint="Pass references and predictions with at least one labeled token.",
            )
        self._state_counts = state.counts
        self._state_keys = state.counts.unpack_keys()
        self.observed = state.find_observed_labels(self._state_keys)
        observed_labels = merge_observed_labels(self.observed[TOKEN_LEVEL])
        labels = _select_token_labels(observed_labels, options)
        span_types = resolve_label_entries(options.span_types, options)
        if span_types is None:
            span_types = sorted(merge_observed_labels(self.observed[SPAN_LEVEL]))

        self.names = (labels, span_types)
        self.is_pinned = (options.labels is not None, options.span_types is not None)
        self.has_outside_label = (
            OUTSIDE in observed_labels or OUTSIDE in options.declared_labels or OUTSIDE in labels
        )
        self.has_coverage = options.partial and not state.counts.count_events(
            Event.COVERAGE_UNKNOWN
        )

        name_count = len(labels) + len(span_types)
        self.name_slices = (slice(0, len(labels)), slice(len(labels), name_count))
        self._other_index = name_count
        no_prediction_index = name_count + _NO_PREDICTION_OFFSET
        self._block_size = name_count + 2
        self.unpredicted_index = 2 * self._block_size + no_prediction_index
        self.event_offset = _LABEL_BLOCK_COUNT * self._block_size
        self.width = self.event_offset + len(EVENT_LEVELS)

        lookup_key = (tuple(labels), tuple(span_types), tuple(state.labels), tuple(state.types))
        is_small = name_count + len(state.labels) + len(state.types) <= _MAX_CACHED_LOOKUP_SIZE
        build_lookup = _get_cached_block_lookup if is_small else _build_block_lookup
        # Indexed by level and code.
        self._block_indices = build_lookup(*lookup_key)

    def compute_vector_indices(self, counts: SparseCounts) -> np.ndarray:
        """Return the element of each block that each cell adds to, with shape (4, cell_count)."""
        keys = self._state_keys if counts is self._state_counts else counts.unpack_keys()
        events, reference_codes, prediction_codes = keys
        levels = EVENT_LEVELS[events]
        reference_indices = self._block_indices[levels, reference_codes]
        prediction_indices = self._block_indices[levels, prediction_codes]

        tp_indices = np.where(_TRUE_POSITIVE_MASK[events], reference_indices, self._other_index)
        support_indices = reference_indices + self._block_size
        predicted_indices = prediction_indices + 2 * self._block_size
        event_indices = events + self.event_offset
        if self.is_pinned[SPAN_LEVEL]:
            # A span that is paired with a span of an excluded type counts as unpaired.
            span_mask = levels == SPAN_LEVEL
            no_reference_mask = span_mask & (reference_indices == self._other_index)
            no_prediction_mask = span_mask & (prediction_indices == self._other_index)
            event_indices[no_prediction_mask] = Event.MISSED + self.event_offset
            event_indices[no_reference_mask] = Event.SPURIOUS + self.event_offset
            event_indices[no_reference_mask & no_prediction_mask] = self._other_index
        return np.array([tp_indices, support_indices, predicted_indices, event_indices])

    def build_vector(self, counts: SparseCounts) -> np.ndarray:
        """Sum `counts` over all groups into a float vector of shape (width,)."""
        indices = self.compute_vector_indices(counts)
        weights = np.concatenate([counts.values] * len(indices))
        return np.bincount(indices.ravel(), weights, self.width)

    def get_label_blocks(self, vectors: np.ndarray) -> np.ndarray:
        """View `vectors`, shape (width, ...), as TP, support and predicted: (3, names, ...)."""
        shape = (_LABEL_BLOCK_COUNT, self._block_size, *vectors.shape[1:])
        blocks = vectors[: self.event_offset].reshape(shape)
        return blocks[:, : self._other_index]


def _build_block_lookup(
    labels: tuple[str, ...],
    span_types: tuple[str, ...],
    labels_by_code: tuple[str, ...],
    types_by_code: tuple[str, ...],
) -> np.ndarray:
    """Build the read-only table of each level's and code's index within a block.

    `labels` and `span_types` are the names that are scored.
    """
    other_index = len(labels) + len(span_types)
    index_by_label = dict(zip(labels, count()))
    index_by_type = dict(zip(span_types, count(len(labels))))
    label_indices = list(map(index_by_label.get, labels_by_code, repeat(other_index)))
    label_indices[NULL_CODE] = other_index + _NO_PREDICTION_OFFSET
    type_indices = list(map(index_by_type.get, types_by_code, repeat(other_index)))
    lookup = build_code_lookup(label_indices, type_indices, other_index)
    lookup.flags.writeable = False
    return lookup


# Batches of one dataset often have the same labels.
_get_cached_block_lookup = lru_cache(_MAX_CACHED_LOOKUPS)(_build_block_lookup)


def merge_observed_labels(observed: ObservedLabels) -> set[str]:
    """Return the labels that occur in the references or in the predictions."""
    return {*observed.references, *observed.predictions}


def resolve_label_entries(
    entries: Collection[str | int] | None, options: Options
) -> list[str] | None:
    """Convert the entries of an option such as `labels` to unique label names, in order."""
    if entries is None:
        return None
    return list(dict.fromkeys(_resolve_label_entry(entry, options) for entry in entries))


def _resolve_label_entry(entry: str | int, options: Options) -> str:
    """Return a string unchanged, and convert an id to the label that it is counted under."""
    if isinstance(entry, str):
        return entry
    label = options.rename_label(options.resolve_label(entry))
    if options.strip_prefix:
        return get_tag_type(label, options.suffix)
    return label


def _select_token_labels(observed_labels: set[str], options: Options) -> list[str]:
    """Return `labels`, or by default the observed labels, without `exclude_labels`."""
    labels = resolve_label_entries(options.labels, options)
    if labels is None:
        is_small = len(observed_labels) <= _MAX_CACHED_LOOKUP_SIZE
        sort = _get_cached_sorted_labels if is_small else sort_labels
        labels = list(sort(frozenset(observed_labels)))
    if options.exclude_labels:
        excluded_labels = set(resolve_label_entries(options.exclude_labels, options) or ())
        return [label for label in labels if label not in excluded_labels]
    return labels


def sort_labels(labels: Collection[str]) -> list[str]:
    """Sort ids numerically, and tags by type and then by prefix, with `O` last."""
    alphabetical_labels = sorted(labels)
    if all(map(str.isdecimal, labels)):
        return sorted(alphabetical_labels, key=len)
    return sorted(alphabetical_labels, key=_get_tag_sort_key)


_get_cached_sorted_labels = lru_cache(_MAX_CACHED_LOOKUPS)(sort_labels)


@lru_cache(_MAX_CACHED_SORT_KEYS)
def _get_tag_sort_key(label: str) -> tuple[bool, str]:
    has_prefix = label[1:2] in ("-", "_")
    return label == OUTSIDE, label[2:] if has_prefix else label
