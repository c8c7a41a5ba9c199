"""Explain why a report does not have a key, and which option provides it."""

from difflib import get_close_matches

from ..engine.compute.metric_keys import (
    LEVEL_NAMES,
    PARTIAL_AVERAGES,
    PINNING_OPTIONS,
    MetricKey,
)
from ..engine.compute.summaries import Summary
from ..engine.counting.events import SPAN_LEVEL, TOKEN_LEVEL
from ..engine.exceptions import Notice
from ..engine.messages import format_value, format_values
from ..engine.options import Options

MISSING_LEVEL_HINTS = {
    TOKEN_LEVEL: "Token scores require tags as both the references and the predictions.",
    SPAN_LEVEL: "Set `spans=True` for span scores.",
}


class MissingScoreError(KeyError):
    """A report does not have a key. As in any `KeyError`, `args[0]` is the key."""

    def __init__(self, key: object, notice: Notice) -> None:
        super().__init__(key, notice)
        self.notice = notice

    def __str__(self) -> str:
        return str(self.notice)


def build_missing_score_error(key: object, summary: Summary) -> MissingScoreError:
    """Return the error for a `key` that `summary.to_dict()` does not have."""
    hints = []
    if isinstance(key, str):
        hints = _suggest_options(key, summary) or _suggest_similar_keys(key, summary)
    message = f"The report has no key {format_value(key)}."
    return MissingScoreError(key, Notice(message, code="missing_score", hint=hints))


def _suggest_options(key: str, summary: Summary) -> list[str]:
    """Return a hint for each option that `key` requires and that is not set."""
    options = summary.options
    score_key = key.removesuffix("_low").removesuffix("_high")
    metric_key = MetricKey.parse(score_key)
    if metric_key.level == SPAN_LEVEL:
        hints = _suggest_span_options(score_key, metric_key, options)
    elif TOKEN_LEVEL in summary.levels:
        hints = _suggest_token_options(score_key, summary)
    else:
        return [MISSING_LEVEL_HINTS[TOKEN_LEVEL], *_suggest_similar_keys(key, summary)]

    if not metric_key.is_average:
        hints += _suggest_label_options(metric_key, summary)
    if metric_key.measure == "fbeta" and options.beta is None:
        hints.append("Set `beta` for F-beta scores.")
    if score_key != key and not options.confidence:
        hints.append("Set `confidence`, for example to 0.95, for confidence intervals.")
    return hints


def _suggest_token_options(key: str, summary: Summary) -> list[str]:
    if key.startswith("non_o_") and "non_o_micro_f1" not in summary.overall:
        return ["No label is named O. For integer ids, set `label_names`."]
    return []


def _suggest_span_options(key: str, metric_key: MetricKey, options: Options) -> list[str]:
    """Return the hint for the most specific span option, each of which implies `spans`."""
    is_partial_score = metric_key.is_average and metric_key.name in PARTIAL_AVERAGES
    if (is_partial_score or key.startswith("span_errors/")) and not options.partial:
        return ["Set `partial=True` for partial-credit scores and error counts."]
    if is_partial_score and metric_key.name == "coverage":
        return ["Coverage scores require tags or spans with offsets, and not mentions."]
    if key.startswith("span_malformed_") and not options.scheme:
        return ["Set `scheme` to count the spans that are not valid in it."]
    if not options.spans:
        return [MISSING_LEVEL_HINTS[SPAN_LEVEL]]
    return []


def _suggest_label_options(metric_key: MetricKey, summary: Summary) -> list[str]:
    """Return the hints for the key of one label or span type."""
    hints = []
    if not summary.options.per_label:
        hints.append("Set `per_label=True` for the scores of each label and span type.")
    scores = summary.levels.get(metric_key.level)
    if scores is not None and metric_key.name not in scores.names:
        scored_labels = format_values(scores.names) or "none"
        option_name = PINNING_OPTIONS[metric_key.level]
        hints.append(f"The scored {LEVEL_NAMES[metric_key.level]} labels are {scored_labels}.")
        hints.append(f"List {format_value(metric_key.name)} in `{option_name}` to score it.")
    return hints


def _suggest_similar_keys(key: str, summary: Summary) -> list[str]:
    similar_keys = get_close_matches(key, summary.overall, n=3)
    if not similar_keys:
        return []
    return [f"Similar keys are {format_values(similar_keys)}."]
