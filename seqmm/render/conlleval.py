"""Reproduces the report of the conlleval script, line for line."""

from collections.abc import Mapping

from ..engine.compute.summaries import Summary
from ..engine.counting.events import SPAN_LEVEL, TOKEN_LEVEL, Event
from ..engine.exceptions import InputError
from .document import escape_control_characters


def to_conlleval(summary: Summary) -> str:
    """Render `summary` as conlleval does. It must have both token and span scores."""
    if summary.levels.keys() != {TOKEN_LEVEL, SPAN_LEVEL}:
        missing_level = "span" if TOKEN_LEVEL in summary.levels else "token"
        raise InputError(
            f"The conlleval format requires {missing_level} scores, which this report lacks. Both"
            " the references and the predictions must be tags that mark spans.",
            code="conlleval_requires_span_tags",
            hint="Use another `format`.",
        )
    span_scores = summary.levels[SPAN_LEVEL]
    micro = span_scores.get_average_rows()["micro"]
    token_count = summary.overall["tokens"]
    accuracy = _compute_percent(summary.event_counts[Event.CORRECT_TOKEN], token_count)
    lines = [
        f"processed {token_count} tokens with {micro['support']} phrases;"
        f" found: {micro['tp'] + micro['fp']} phrases; correct: {micro['tp']}.",
        f"accuracy: {accuracy:6.2f}%; {_format_scores(micro)}",
    ]
    for span_type, row in sorted(span_scores.get_label_rows().items()):
        name = escape_control_characters(span_type)
        lines.append(f"{name:>17}: {_format_scores(row)}  {row['tp'] + row['fp']}")
    return "\n".join(lines)


def _format_scores(row: Mapping[str, float]) -> str:
    # The scores are recomputed in the script's order of operations, which affects the last digit.
    precision = _compute_percent(row["tp"], row["tp"] + row["fp"])
    recall = _compute_percent(row["tp"], row["support"])
    f1 = 0.0
    if precision + recall > 0:
        f1 = 2 * precision * recall / (precision + recall)
    return f"precision: {precision:6.2f}%; recall: {recall:6.2f}%; FB1: {f1:6.2f}"


def _compute_percent(numerator: float, denominator: float) -> float:
    return 100 * numerator / denominator if denominator else 0
