"""Additive sparse counts: how often each event occurred for each pair of codes in each group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .events import EVENT_LEVEL_COUNT, EVENT_LEVELS, SPAN_LEVEL, TOKEN_LEVEL, Event

# From the high bits to the low bits, a key packs a group index, an event, a reference code and a
# prediction code. This layout is part of the stored format of a `Scorer`.
_GROUP_BITS = 23
_EVENT_BITS = 5
_CODE_BITS = 17
_GROUP_SHIFT = _EVENT_BITS + 2 * _CODE_BITS
_KEY_SHAPE = (1 << _GROUP_BITS, 1 << _EVENT_BITS, 1 << _CODE_BITS, 1 << _CODE_BITS)
# NumPy would convert a Python integer to an array in every operation.
_EVENT_SHIFT_SCALAR = np.array(2 * _CODE_BITS, np.int64)
_EVENT_MASK_SCALAR = np.array((1 << _EVENT_BITS) - 1, np.int64)
_CODE_SHIFT_SCALAR = np.array(_CODE_BITS, np.int64)
_CODE_MASK_SCALAR = np.array((1 << _CODE_BITS) - 1, np.int64)

# More rows or groups than this are hashed into this many buckets. Buckets of independent groups
# are independent too, so a confidence interval stays valid while its time and memory are bounded.
BUCKET_COUNT = 2048
# The constants of the SplitMix64 generator.
_BUCKET_HASH_MULTIPLIERS = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
_BUCKET_HASH_SHIFT = 31

IntOrArray = np.ndarray | int


class UnpackedKeys(NamedTuple):
    """The event and the two codes of each key. All arrays have the shape (key count,)."""

    events: np.ndarray
    reference_codes: np.ndarray
    prediction_codes: np.ndarray


class SparseCounts(NamedTuple):
    """Counts in coordinate format. A key may be repeated, in which case its values are summed.

    A group is a set of rows that a confidence interval or a slice treats as one unit.

    Attributes:
        keys: Shape (key count,), int64. Keys from `pack_keys`.
        values: Shape (key count,), int64. The count of each key.
    """

    keys: np.ndarray
    values: np.ndarray

    def unpack_keys(self) -> UnpackedKeys:
        """Return the event, the reference code and the prediction code of each key."""
        events = (self.keys >> _EVENT_SHIFT_SCALAR) & _EVENT_MASK_SCALAR
        reference_codes = (self.keys >> _CODE_SHIFT_SCALAR) & _CODE_MASK_SCALAR
        return UnpackedKeys(events, reference_codes, self.keys & _CODE_MASK_SCALAR)

    def get_group_indices(self) -> np.ndarray:
        """Return the group index of each key."""
        return self.keys >> _GROUP_SHIFT

    def with_groups(self, group_indices: IntOrArray) -> "SparseCounts":
        """Return the same counts in other groups: one index for all keys, or one for each key."""
        ungrouped_keys = self.keys % (1 << _GROUP_SHIFT)
        return SparseCounts(ungrouped_keys | (group_indices << _GROUP_SHIFT), self.values)

    def sum_over_groups(self) -> "SparseCounts":
        """Return the totals of all groups, as group 0 and with unique keys."""
        if not len(self.keys):
            return self
        return _sum_duplicate_keys(self.with_groups(0))

    def take(self, indices: np.ndarray | slice) -> "SparseCounts":
        """Return the keys and values at `indices`."""
        return SparseCounts(self.keys[indices], self.values[indices])

    def count_events(self, *events: Event) -> int:
        """Return the total count of `events` over all codes and groups."""
        event_mask = np.isin(self.unpack_keys().events, events)
        return int(self.values[event_mask].sum())

    def remap_codes(self, label_codes: Sequence[int], type_codes: Sequence[int]) -> "SparseCounts":
        """Replace each label code `i` with `label_codes[i]`, and each type code likewise."""
        events, reference_codes, prediction_codes = self.unpack_keys()
        lookup = build_code_lookup(label_codes, type_codes, fill_value=0)
        levels = EVENT_LEVELS[events]
        keys = pack_keys(
            events,
            lookup[levels, reference_codes],
            lookup[levels, prediction_codes],
            self.get_group_indices(),
        )
        return SparseCounts(keys, self.values)


EMPTY_COUNTS = SparseCounts(np.zeros(0, np.int64), np.zeros(0, np.int64))


def pack_keys(
    events: IntOrArray,
    reference_codes: IntOrArray,
    prediction_codes: IntOrArray,
    group_indices: IntOrArray = 0,
) -> np.ndarray:
    """Pack the arguments, which are broadcast against each other, into int64 keys."""
    coordinates = (group_indices, events, reference_codes, prediction_codes)
    return np.asarray(np.ravel_multi_index(coordinates, _KEY_SHAPE))


def build_code_lookup(
    label_values: Sequence[int], type_values: Sequence[int], fill_value: int
) -> np.ndarray:
    """Build a table of shape (level count, code count) that maps a level and a code to a value.

    Label code `i` maps to `label_values[i]`, type code `i` to `type_values[i]`, and every other
    entry to `fill_value`.
    """
    code_count = max(len(label_values), len(type_values))
    lookup = np.empty((EVENT_LEVEL_COUNT, code_count), np.int64)
    lookup.fill(fill_value)  # On small arrays, this is faster than `np.full`.
    lookup[TOKEN_LEVEL, : len(label_values)] = label_values
    lookup[SPAN_LEVEL, : len(type_values)] = type_values
    return lookup


def concatenate_counts(parts: Sequence[SparseCounts]) -> SparseCounts:
    """Concatenate `parts` without merging duplicate keys, which the formulas do not require."""
    keys, values = zip(*parts, strict=True)
    return SparseCounts(np.concatenate(keys), np.concatenate(values))


def sum_counts(parts: Sequence[SparseCounts]) -> SparseCounts:
    """Sum `parts`, merging their equal keys. A single non-empty part is returned unchanged."""
    non_empty_parts = [part for part in parts if len(part.keys)]
    if not non_empty_parts:
        return EMPTY_COUNTS
    if len(non_empty_parts) == 1:
        return non_empty_parts[0]
    return _sum_duplicate_keys(concatenate_counts(non_empty_parts))


def _sum_duplicate_keys(counts: SparseCounts) -> SparseCounts:
    """Sort non-empty `counts` by key, and sum the values of equal keys."""
    keys, values = counts.take(counts.keys.argsort(kind="stable"))
    new_key_mask = np.concatenate([[True], keys[1:] != keys[:-1]])
    start_indices = new_key_mask.nonzero()[0]
    return SparseCounts(keys[start_indices], np.add.reduceat(values, start_indices))


def assign_buckets(indices: np.ndarray, total_count: int) -> np.ndarray:
    """Map the `indices` of rows or groups, out of `total_count`, to buckets.

    While `total_count` is at most `BUCKET_COUNT`, each index is its own bucket.
    """
    if total_count <= BUCKET_COUNT:
        return indices
    hashes = indices.astype(np.uint64) + np.uint64(1)
    for multiplier in _BUCKET_HASH_MULTIPLIERS:
        hashes *= np.uint64(multiplier)
        hashes ^= hashes >> np.uint64(_BUCKET_HASH_SHIFT)
    return (hashes % np.uint64(BUCKET_COUNT)).astype(np.int64)
