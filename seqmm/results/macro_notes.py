"""Notes on which labels a macro average covers.

One label that only the predictions have scores 0, and can lower the average by several points.
"""

import math
from collections.abc import Mapping

from ..engine.compute.metric_keys import LEVEL_NAMES, PINNING_OPTIONS, MetricKey
from ..engine.compute.summaries import ScoreRow, Summary
from ..engine.counting.events import SPAN_LEVEL, TOKEN_LEVEL
from ..engine.exceptions import Notice
from ..engine.messages import format_values
from ..engine.tags import OUTSIDE
from ..render.document import format_percent

_MACRO_F1_KEYS = {TOKEN_LEVEL: ("macro_f1", "non_o_macro_f1"), SPAN_LEVEL: ("span_macro_f1",)}
_MEASURE_NAMES = {"f1": "F1", "fbeta": "F-beta"}


def build_report_macro_notes(summary: Summary, level: int) -> list[Notice]:
    """Return a note for each macro F1 of `level` that includes prediction-only labels."""
    notes = []
    for metric in _MACRO_F1_KEYS[level]:
        if metric in summary.overall:
            notes += _describe_prediction_only_labels(summary, metric)
    return notes


def build_comparison_macro_notes(summaries: Mapping[str, Summary], metric: str) -> list[Notice]:
    """Return each system's note on a macro `metric`, and one if their label sets differ."""
    key = MetricKey.parse(metric)
    if not (key.is_average and key.name.endswith("macro")):
        return []
    notes = []
    for system_name, summary in summaries.items():
        for note in _describe_prediction_only_labels(summary, metric):
            notes.append(note.with_prefix(f"{system_name}: "))

    label_sets = [set(_select_averaged_rows(summary, key)) for summary in summaries.values()]
    unshared_labels = set.union(*label_sets) - set.intersection(*label_sets)
    if unshared_labels:
        note = Notice(
            f"{_format_macro_name(key)} is averaged over different labels: only some systems have"
            f" {format_values(sorted(unshared_labels))}.",
            code="macro_labels_differ",
            hint=f"Set `{PINNING_OPTIONS[key.level]}` to use the same labels for all systems.",
        )
        notes.append(note)
    return notes


def _describe_prediction_only_labels(summary: Summary, metric: str) -> list[Notice]:
    """Return a note with the value of `metric` without prediction-only labels, if it has any."""
    key = MetricKey.parse(metric)
    prediction_only_labels = []
    remaining_scores = []
    for label, row in _select_averaged_rows(summary, key).items():
        if row["fp"] and not row["support"]:
            prediction_only_labels.append(label)
        else:
            remaining_scores.append(row[key.measure])
    if not prediction_only_labels:
        return []

    remaining_mean = summary.options.zero_division_value
    if remaining_scores:
        remaining_mean = sum(remaining_scores) / len(remaining_scores)
    note = Notice(
        f"{_format_macro_name(key)} is {format_percent(summary.overall[metric])}, or"
        f" {format_percent(remaining_mean)} without the labels that only the predictions have:"
        f" {format_values(prediction_only_labels)}.",
        code="prediction_only_labels",
    )
    return [note]


def _format_macro_name(key: MetricKey) -> str:
    """Name a macro average in the terms of a report's headline, as in "Macro F1 of spans"."""
    measure = _MEASURE_NAMES.get(key.measure, key.measure)
    name = f"Macro {measure} of {LEVEL_NAMES[key.level]}s"
    return f"{name} without O" if key.name == "non_o_macro" else name


def _select_averaged_rows(summary: Summary, key: MetricKey) -> dict[str, ScoreRow]:
    """Return the rows of the labels that the macro average `key` includes."""
    rows = summary.levels[key.level].get_label_rows()
    if key.name == "non_o_macro":
        rows.pop(OUTSIDE, None)
    return {label: row for label, row in rows.items() if not math.isnan(row[key.measure])}
