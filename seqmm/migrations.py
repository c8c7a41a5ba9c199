"""Loading of a pickled `Scorer`'s counts. Every stored format that was released must load.

Each format stores the counts as a JSON list of fields. Format 4 has the fields of `CountState`.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from .engine.counting.events import EVENT_LEVELS, TOKEN_LEVEL, Event
from .engine.counting.span_plan import MatchingEvidence, MatchingRule, SpanPlan
from .engine.counting.sparse_counts import SparseCounts, assign_buckets, pack_keys, sum_counts
from .engine.counting.state import CountState
from .engine.exceptions import InputError
from .engine.inputs.vocabulary import NULL_CODE
from .engine.options import Options
from .engine.tags import OUTSIDE_TAG, parse_tag

STORED_FORMAT_VERSION = 4
_FORMAT_1_CODE_COUNT = 1 << 20


def load_stored_state(stored: Mapping[str, Any]) -> CountState:
    """Return the counts in the result of `Scorer.__getstate__`, migrated to the current format."""
    version = stored["format"]
    if version > STORED_FORMAT_VERSION:
        raise InputError(
            f"The scorer was pickled in format {version}, but this version of seq_micro_macro reads"
            f" only formats up to {STORED_FORMAT_VERSION}.",
            code="unsupported_stored_format",
            hint="Upgrade seq_micro_macro.",
        )
    fields = json.loads(stored["counts"])
    if version < 2:
        fields = _migrate_format_1_to_2(fields, Options.from_user_options(stored["options"]))
    if version < 3:
        fields = _migrate_format_2_to_3(fields)
    if version < 4:
        fields = _migrate_format_3_to_4(fields)
    return CountState.from_fields(fields)


def _migrate_format_3_to_4(fields: list[Any]) -> list[Any]:
    """Append the span plan, with the matching rule that the counts show, and no alternative.

    Format 3 did not record which role had UTF-16 offsets, so the plan has no unit evidence.
    """
    keys, values = np.array(fields[0], np.int64)
    counts = SparseCounts(keys, values)
    span_plan = None
    if counts.count_events(Event.MENTION_ROW):
        span_plan = SpanPlan(MatchingRule.MENTIONS, MatchingEvidence.MENTION)
    elif counts.count_events(Event.OFFSET_ROW):
        span_plan = SpanPlan(MatchingRule.OFFSETS, MatchingEvidence.PREDICTED_OFFSETS)
    return [*fields, span_plan, None]


def _migrate_format_2_to_3(fields: list[Any]) -> list[Any]:
    """Replace the first malformed reference, the last field, with first occurrences by event."""
    *unchanged_fields, first_malformed = fields
    first_occurrences = {}
    if first_malformed:
        first_occurrences[Event.MALFORMED_REFERENCE] = first_malformed
    return [*unchanged_fields, first_occurrences]


def _migrate_format_1_to_2(fields: list[Any], options: Options) -> list[Any]:
    """Repack the counts, and add the coverage counts and the used keys of `label_map`."""
    count_arrays, labels, types, _, _, has_unnamed_ids, row_count, first_malformed = fields
    counts = _repack_format_1_counts(count_arrays, row_count)
    if options.partial:
        counts = sum_counts([counts, *_derive_coverage_counts(counts, labels, options)])
    settings = options.serialize_settings("counting")
    used_keys = list(options.label_map or ())  # Format 1 did not record them, so assume all.
    return [counts, labels, types, settings, used_keys, has_unnamed_ids, row_count, first_malformed]


def _repack_format_1_counts(count_arrays: list[list[int]], row_count: int) -> SparseCounts:
    """Convert counts that have 20-bit codes, and row indices in a separate array if any."""
    keys, values, row_indices = count_arrays
    key_shape = (len(Event), _FORMAT_1_CODE_COUNT, _FORMAT_1_CODE_COUNT)
    events, reference_codes, prediction_codes = np.unravel_index(
        np.array(keys, np.int64), key_shape
    )
    group_indices: np.ndarray | int = 0
    if row_indices:
        group_indices = assign_buckets(np.array(row_indices, np.int64), row_count)
    packed_keys = pack_keys(events, reference_codes, prediction_codes, group_indices)
    return SparseCounts(packed_keys, np.array(values, np.int64))


def _derive_coverage_counts(
    counts: SparseCounts, labels: list[str], options: Options
) -> list[SparseCounts]:
    """Derive the numbers of tokens that spans cover from the token-level counts.

    A span covers every token that is not outside, unless strict mode dropped a malformed span. The
    coverage is then marked as unknown, and the report omits it.
    """
    events, reference_codes, prediction_codes = counts.unpack_keys()
    token_cells = (EVENT_LEVELS[events] == TOKEN_LEVEL).nonzero()[0]
    malformed_count = counts.count_events(Event.MALFORMED_REFERENCE, Event.MALFORMED_PREDICTION)
    if options.mode == "strict" and malformed_count:
        return [_relabel_cells(counts, token_cells, Event.COVERAGE_UNKNOWN)]

    # Shape (label_count,). The null label is the empty string.
    inside_mask = np.array([label != "" and parse_tag(label) != OUTSIDE_TAG for label in labels])
    reference_mask = inside_mask[reference_codes[token_cells]]
    prediction_mask = inside_mask[prediction_codes[token_cells]]
    either_mask = reference_mask | prediction_mask
    return [
        _relabel_cells(counts, token_cells[reference_mask], Event.COVERED_BY_REFERENCE),
        _relabel_cells(counts, token_cells[prediction_mask], Event.COVERED_BY_PREDICTION),
        _relabel_cells(counts, token_cells[either_mask], Event.COVERED_BY_EITHER),
    ]


def _relabel_cells(counts: SparseCounts, cell_indices: np.ndarray, event: Event) -> SparseCounts:
    """Return the values of `counts` at `cell_indices` as counts of `event` in the same groups."""
    group_indices = counts.get_group_indices()[cell_indices]
    keys = pack_keys(event.value, NULL_CODE, NULL_CODE, group_indices)
    return SparseCounts(keys, counts.values[cell_indices])
