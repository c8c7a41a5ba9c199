"""The serializable contents of a `CountAccumulator`, which a pickled `Scorer` stores."""

import json
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..inputs.vocabulary import NULL_CODE
from .events import EVENT_LEVEL_COUNT, EVENT_LEVELS, SPAN_LEVEL, TOKEN_LEVEL, Event, FirstOccurrence
from .span_plan import SpanPlan
from .sparse_counts import SparseCounts, UnpackedKeys


@dataclass(frozen=True, slots=True)
class ObservedLabels:
    """The labels that occur at least once in the references and in the predictions."""

    references: list[str]
    predictions: list[str]


class CountState(NamedTuple):
    """Counts with all that is needed to score them, or to merge them into another accumulator.

    The order of the fields is part of the stored format of a `Scorer`.

    Attributes:
        counts: The event counts. Their codes are indices into `labels` or `types`.
        labels: The token label of each label code.
        types: The span type of each type code.
        settings: The `repr` of each option that affects counting, by option name.
        applied_label_map_keys: The keys of `label_map` that matched at least one label.
        has_unnamed_ids: Whether the labels are integer ids without names. None before any label.
        row_count: The number of input rows, including those with no scored token.
        first_occurrences: The location of the first occurrence of events that warnings report.
        span_plan: How the spans were matched. None for two inputs of tags.
        alternative: The state of the same rows under the other matching rule, while further rows
            can still select that rule. Otherwise None.
    """

    counts: SparseCounts
    labels: list[str]
    types: list[str]
    settings: dict[str, str]
    applied_label_map_keys: list[str]
    has_unnamed_ids: bool | None
    row_count: int
    first_occurrences: dict[Event, FirstOccurrence]
    span_plan: SpanPlan | None = None
    alternative: "CountState | None" = None

    def get_observed_labels(self, level: int) -> ObservedLabels:
        """Return the observed token labels (`TOKEN_LEVEL`) or span types (`SPAN_LEVEL`)."""
        return self.find_observed_labels(self.counts.unpack_keys())[level]

    def find_observed_labels(self, keys: UnpackedKeys) -> tuple[ObservedLabels, ObservedLabels]:
        """Return the observed labels by level, in code order. `keys` are those of `counts`."""
        levels = EVENT_LEVELS[keys.events]
        # Indexed by role, level and code.
        code_count = max(len(self.labels), len(self.types))
        observed_mask = np.zeros((2, EVENT_LEVEL_COUNT, code_count), bool)
        observed_mask[0][levels, keys.reference_codes] = True
        observed_mask[1][levels, keys.prediction_codes] = True
        observed_mask[:, :, NULL_CODE] = False
        references, predictions = observed_mask.tolist()
        token_labels = ObservedLabels(
            list(compress(self.labels, references[TOKEN_LEVEL])),
            list(compress(self.labels, predictions[TOKEN_LEVEL])),
        )
        span_types = ObservedLabels(
            list(compress(self.types, references[SPAN_LEVEL])),
            list(compress(self.types, predictions[SPAN_LEVEL])),
        )
        return token_labels, span_types

    def to_json(self) -> str:
        """Serialize the fields as a JSON array."""
        return json.dumps(self, default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> "CountState":
        """Deserialize the output of `to_json`."""
        return cls.from_fields(json.loads(text))

    @classmethod
    def from_fields(cls, fields: list[Any]) -> "CountState":
        """Build a state from the parsed JSON array of its fields."""
        keys_and_values, *plain_fields, stored_occurrences, plan_fields, alternative_fields = fields
        keys, values = np.array(keys_and_values, np.int64)
        first_occurrences = {
            Event(int(event)): FirstOccurrence(*occurrence)
            for event, occurrence in stored_occurrences.items()
        }
        span_plan = None if plan_fields is None else SpanPlan.from_fields(plan_fields)
        alternative = None if alternative_fields is None else cls.from_fields(alternative_fields)
        counts = SparseCounts(keys, values)
        return cls._make([counts, *plain_fields, first_occurrences, span_plan, alternative])
