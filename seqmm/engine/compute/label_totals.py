"""Validate a `CountState` and sum it by label, which is the first step of every score."""

from typing import NamedTuple

import numpy as np

from ..counting.events import SPAN_LEVEL, TOKEN_LEVEL, Event
from ..counting.state import CountState
from ..exceptions import Notice
from ..options import Options
from .count_layout import CountLayout
from .diagnostics import check_labels
from .event_notices import (
    build_event_warnings,
    build_unpredicted_warning,
    build_zero_division_warning,
    check_predictions_parsed,
)


class LabelTotals(NamedTuple):
    """The counts of each label, and the warnings about them.

    Attributes:
        layout: The meaning of each element of `vector`.
        vector: Shape (layout.width,). The count vector of all groups.
        event_counts: The total of each `Event`, indexed by its value.
        token_count: The number of scored tokens.
        unpredicted_count: The number of scored tokens without a prediction.
        warnings: The likely problems with the input.
    """

    layout: CountLayout
    vector: np.ndarray
    event_counts: list[int]
    token_count: int
    unpredicted_count: int
    warnings: list[Notice]

    def get_level_counts(self, level: int) -> np.ndarray:
        """Return TP, support and predicted for the names of `level`. Shape (3, name count)."""
        label_blocks = self.layout.get_label_blocks(self.vector)
        return label_blocks[:, self.layout.name_slices[level]]


def compute_label_totals(
    state: CountState,
    options: Options,
    *,
    is_slice: bool = False,
    allow_unparsed_responses: bool = False,
) -> LabelTotals:
    """Validate the totals in `state`, and sum them by label.

    Args:
        state: The counts.
        options: The scoring options.
        is_slice: Skip the validation, because it was done on the whole input.
        allow_unparsed_responses: Do not raise if none of a language model's responses could be
            parsed.
    """
    layout = CountLayout(state, options)
    vector = layout.build_vector(state.counts)
    event_counts: list[int] = vector[layout.event_offset :].astype(np.int64).tolist()
    token_count = event_counts[Event.CORRECT_TOKEN] + event_counts[Event.INCORRECT_TOKEN]
    unpredicted_count = int(vector[layout.unpredicted_index])

    warnings: list[Notice] = []
    if not is_slice:
        warnings += check_labels(state, layout.observed, event_counts, options)
        check_predictions_parsed(
            state, layout.observed[SPAN_LEVEL], event_counts, allow_unparsed_responses
        )
        warnings += build_event_warnings(state, event_counts, options)
    if options.zero_division == "warn":
        _, support, predicted = layout.get_label_blocks(vector).tolist()
        for level, is_scored in ((TOKEN_LEVEL, token_count > 0), (SPAN_LEVEL, options.spans)):
            name_slice = layout.name_slices[level]
            denominators = support[name_slice] + predicted[name_slice]
            if is_scored and not (denominators and all(denominators)):
                warnings.append(build_zero_division_warning(level))
    if unpredicted_count:
        warnings.append(build_unpredicted_warning(unpredicted_count, token_count))
    return LabelTotals(layout, vector, event_counts, token_count, unpredicted_count, warnings)
