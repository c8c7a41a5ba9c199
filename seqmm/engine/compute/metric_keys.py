"""The keys of the flat result dict, and the score that each key identifies."""

from typing import NamedTuple

from ..counting.events import SPAN_LEVEL, TOKEN_LEVEL

LEVEL_NAMES = {TOKEN_LEVEL: "token", SPAN_LEVEL: "span"}
# The option that pins the labels of each level's averages.
PINNING_OPTIONS = {TOKEN_LEVEL: "labels", SPAN_LEVEL: "span_types"}
AVERAGE_KEY_PREFIXES = {TOKEN_LEVEL: "", SPAN_LEVEL: "span_"}
LABEL_KEY_PREFIXES = {TOKEN_LEVEL: "label/", SPAN_LEVEL: "span/"}
PARTIAL_AVERAGES = ("boundary", "partial", "overlap", "coverage")
# Each of these is computed as the recall of a dedicated row of the `ScoreMatrix`.
ACCURACY_KEYS = ("accuracy", "sequence_accuracy")


class MetricKey(NamedTuple):
    """A parsed key, such as "span_macro_f1" or "label/B-PER/recall".

    Attributes:
        level: `TOKEN_LEVEL` or `SPAN_LEVEL`.
        name: An average such as "macro" if `is_average`, otherwise a label or a span type.
        measure: The formula, such as "f1".
    """

    level: int
    name: str
    measure: str
    is_average: bool = True

    @classmethod
    def parse(cls, text: str) -> "MetricKey":
        """Split `text` into its parts, without checking that such a score exists."""
        if text in ACCURACY_KEYS:
            return cls(TOKEN_LEVEL, text, "recall")
        for level, prefix in LABEL_KEY_PREFIXES.items():
            if text.startswith(prefix):
                name, _, measure = text.removeprefix(prefix).rpartition("/")
                return cls(level, name, measure, is_average=False)
        level = SPAN_LEVEL if text.startswith(AVERAGE_KEY_PREFIXES[SPAN_LEVEL]) else TOKEN_LEVEL
        name, _, measure = text.removeprefix(AVERAGE_KEY_PREFIXES[level]).rpartition("_")
        return cls(level, name, measure)
