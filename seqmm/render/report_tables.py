"""Builds the headline, the score tables and the confusions of a report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..engine.compute.count_layout import sort_labels
from ..engine.compute.metric_keys import PARTIAL_AVERAGES
from ..engine.compute.summaries import ScoreRow, Summary
from ..engine.counting.events import SPAN_ERROR_EVENTS, SPAN_LEVEL, TOKEN_LEVEL
from ..engine.messages import format_count
from ..engine.options import Options
from .document import DisplayTable, format_interval, format_interval_heading, format_percent

# Counts by (reference, prediction). None means that the role has no label or span.
Confusions = Mapping[tuple[str | None, str | None], int]

MAX_CHART_LABELS = 60
_NO_REFERENCE_NAME = "(spurious)"
_NO_PREDICTION_NAMES = {"token": "(none)", "span": "(missed)"}
_AVERAGE_NAMES = {
    "micro": "micro",
    "macro": "macro",
    "weighted": "weighted",
    "non_o_micro": "micro without O",
    "non_o_macro": "macro without O",
    "boundary": "boundaries only",
    "partial": "half for overlap",
    "overlap": "type and overlap",
    "coverage": "positions covered",
}
_COUNT_HEADINGS = {"support": "support", "tp": "TP", "fp": "FP", "fn": "FN"}
# The label of each headline, with its level and the prefix of its keys.
_HEADLINES = (
    ("Tokens:", TOKEN_LEVEL, ""),
    ("Tokens without O:", TOKEN_LEVEL, "non_o_"),
    ("Spans:", SPAN_LEVEL, "span_"),
)


@dataclass(frozen=True)
class ConfusionMatrix:
    """Confusions with a row for each reference label and a column for each predicted label.

    Attributes:
        title: The title of the figure.
        row_labels: The name of each row.
        column_labels: The name of each column.
        counts: Shape (row_count, column_count).
        row_proportions: Each count divided by the total of its reference label, so that a
            frequent label such as O does not dominate the color scale.
    """

    title: str
    row_labels: list[str]
    column_labels: list[str]
    counts: np.ndarray
    row_proportions: np.ndarray


def format_headline(summary: Summary, levels: Sequence[int], digits: int) -> list[str]:
    """Format the micro and macro F1 of `levels` as up to three aligned lines."""
    labels = []
    micro_scores = []
    macro_scores = []
    for label, level, prefix in _HEADLINES:
        if level in levels and f"{prefix}micro_f1" in summary.overall:
            labels.append(label)
            micro_scores.append(format_percent(summary.overall[f"{prefix}micro_f1"], digits))
            macro_scores.append(format_percent(summary.overall[f"{prefix}macro_f1"], digits))
    label_width = max(map(len, labels))
    score_width = max(map(len, micro_scores + macro_scores))
    return [
        f"{label:{label_width}} micro F1 {micro:>{score_width}}, macro F1 {macro:>{score_width}}"
        for label, micro, macro in zip(labels, micro_scores, macro_scores, strict=True)
    ]


def build_score_table(summary: Summary, level: int, digits: int) -> DisplayTable:
    """Build the table of one level: its labels, its averages and its partial-credit averages."""
    options = summary.options
    scores = summary.levels[level]
    label_records = []
    if options.per_label:
        for name, row in scores.get_label_rows().items():
            label_records.append(_format_score_row(name, row, level, options, digits))
    average_records = {
        name: _format_score_row(_AVERAGE_NAMES[name], row, level, options, digits)
        for name, row in scores.get_average_rows().items()
    }
    partial_records = [
        average_records.pop(name) for name in PARTIAL_AVERAGES if name in average_records
    ]
    record_groups = [label_records, list(average_records.values()), partial_records]

    if level == SPAN_LEVEL:
        span_count = format_count(summary.overall["span_support"], "reference span")
        title = f"Span scores in percent: {span_count}"
        notes = _build_span_notes(summary)
    else:
        token_count = format_count(summary.overall["tokens"], "token")
        sequence_count = format_count(summary.overall["sequences"], "sequence")
        title = f"Token scores in percent: {token_count} in {sequence_count}"
        notes = _build_token_notes(summary, digits)
    return DisplayTable.from_records(title, record_groups, notes)


def _format_score_row(
    name: str, row: ScoreRow, level: int, options: Options, digits: int
) -> dict[str, str]:
    name_heading = "type" if level == SPAN_LEVEL else "label"
    record = {
        name_heading: name,
        "precision": format_percent(row["precision"], digits),
        "recall": format_percent(row["recall"], digits),
        "F1": format_percent(row["f1"], digits),
    }
    if options.confidence:
        interval = format_interval(row["f1_low"], row["f1_high"], digits)
        record[format_interval_heading(options.confidence)] = interval
    if options.beta is not None:
        record[f"F(beta={options.beta:g})"] = format_percent(row["fbeta"], digits)
    if level == TOKEN_LEVEL:
        record["accuracy"] = format_percent(row.get("accuracy"), digits)
    for key, heading in _COUNT_HEADINGS.items():
        record[heading] = f"{row[key]:,}" if key in row else ""
    return record


def _build_token_notes(summary: Summary, digits: int) -> list[str]:
    overall = summary.overall
    accuracy = format_percent(overall["accuracy"], digits)
    interval = format_interval(overall.get("accuracy_low"), overall.get("accuracy_high"), digits)
    if interval:
        accuracy += f" ({interval})"
    sequence_accuracy = format_percent(overall["sequence_accuracy"], digits)
    return [
        f"Accuracy: {accuracy}. Sequences with no incorrect token: {sequence_accuracy}.",
        "Accuracy by label, and its macro average, is one-vs-rest, so true negatives inflate it.",
    ]


def _build_span_notes(summary: Summary) -> list[str]:
    overall = summary.overall
    notes = []
    if summary.options.partial:
        counts = []
        for event in SPAN_ERROR_EVENTS:
            kind = event.name.lower()
            counts.append(f"{overall[f'span_errors/{kind}']:,} {kind.replace('_', ' ')}")
        notes.append(f"Mistakes: {', '.join(counts)}.")
    if summary.options.scheme:
        notes.append(
            f"Spans that are not valid {summary.options.scheme}:"
            f" {overall['span_malformed_references']:,} in the references,"
            f" {overall['span_malformed_predictions']:,} in the predictions."
        )
    return notes


def build_confusion_table(confusions: Confusions, level: str, max_rows: int) -> DisplayTable:
    """List the first `max_rows` pairs of `confusions` whose labels differ."""
    rows = [
        (reference or _NO_REFERENCE_NAME, prediction or _NO_PREDICTION_NAMES[level], f"{count:,}")
        for (reference, prediction), count in confusions.items()
        if reference != prediction
    ]
    return DisplayTable(
        title=f"Most frequent {level} confusions",
        header=("reference", "prediction", "count"),
        row_groups=[rows[:max_rows]],
        numeric_columns=[2],
        notes=[] if rows else ["There are no confusions."],
    )


def build_confusion_matrix(confusions: Confusions, level: str) -> ConfusionMatrix:
    """Build the matrix of the `MAX_CHART_LABELS` most frequent labels."""
    label_counts = _count_label_occurrences(confusions)
    all_labels = [label for label, _ in label_counts.most_common() if label]
    labels = sort_labels(all_labels[:MAX_CHART_LABELS])

    references = _list_matrix_labels(labels, has_absent_role=level == "span")
    predictions = _list_matrix_labels(labels, has_absent_role=None in label_counts)
    counts = _build_count_array(confusions, references, predictions)
    row_totals = _compute_row_totals(confusions, references)
    return ConfusionMatrix(
        title=f"{level.capitalize()} confusions{format_truncation_note(len(all_labels))}",
        row_labels=[label or _NO_REFERENCE_NAME for label in references],
        column_labels=[label or _NO_PREDICTION_NAMES[level] for label in predictions],
        counts=counts,
        row_proportions=counts / np.maximum(row_totals, 1)[:, None],
    )


def _list_matrix_labels(labels: list[str], has_absent_role: bool) -> list[str | None]:
    """Return one axis of the matrix. None stands for spurious spans or missing predictions."""
    if has_absent_role or not labels:
        return [*labels, None]
    return [*labels]


def _count_label_occurrences(confusions: Confusions) -> Counter[str | None]:
    """Count the pairs in which each label is the reference, the prediction or both."""
    label_counts = Counter[str | None]()
    for (reference, prediction), count in confusions.items():
        label_counts[reference] += count
        if prediction != reference:
            label_counts[prediction] += count
    return label_counts


def _build_count_array(
    confusions: Confusions, references: list[str | None], predictions: list[str | None]
) -> np.ndarray:
    counts = np.zeros((len(references), len(predictions)), np.int64)
    for row_index, reference in enumerate(references):
        counts[row_index] = [confusions.get((reference, label), 0) for label in predictions]
    return counts


def _compute_row_totals(confusions: Confusions, references: list[str | None]) -> np.ndarray:
    """Sum the counts of each reference label, including the columns that the matrix omits."""
    totals = Counter[str | None]()
    for (reference, _), count in confusions.items():
        totals[reference] += count
    return np.array([totals[reference] for reference in references])


def format_truncation_note(label_count: int) -> str:
    """Return a suffix such as " (60 of 75)" for the title of a chart that omits labels."""
    if label_count <= MAX_CHART_LABELS:
        return ""
    return f" ({MAX_CHART_LABELS} of {label_count:,})"
