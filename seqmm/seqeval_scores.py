"""Span scores and reports in seqeval's form, for `seqmm.metrics`.

Scores are computed from the engine's counts with seqeval's floating-point operations, because the
last bit of a score can decide how `classification_report` rounds it.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .engine.compute.formulas import (
    LabelCounts,
    compute_fbeta,
    compute_precision,
    compute_recall,
    divide_with_default,
)
from .engine.compute.label_totals import LabelTotals
from .engine.counting.events import SPAN_LEVEL
from .engine.exceptions import Notice
from .engine.huggingface.configurations import SEQEVAL_MEASURES

AVERAGES = ("micro", "macro", "weighted")
_REPORT_COLUMNS = ("precision", "recall", "f1-score", "support")
_REPORT_COLUMN_WIDTH = 9


class _ReportRow(NamedTuple):
    """One span type or one average in `classification_report`."""

    name: str
    scores: tuple[Any, ...]  # In the order of `SEQEVAL_MEASURES`.
    support: int


class SpanScores(NamedTuple):
    """The span-level result of one call.

    Attributes:
        types: The span types, in sorted order.
        counts: The counts of each type. Each array has the shape (type count,).
        pooled_counts: The sums over all types. Each is a NumPy scalar.
        zero_division: The value of a score that is 0/0.
        warnings: The warnings about the input and about all span scores.
    """

    types: list[str]
    counts: LabelCounts
    pooled_counts: LabelCounts
    zero_division: float
    warnings: list[Notice]

    @classmethod
    def from_totals(
        cls, totals: LabelTotals, zero_division: float, warnings: list[Notice]
    ) -> "SpanScores":
        """Take the counts of the span level from `totals`."""
        counts = totals.get_level_counts(SPAN_LEVEL).astype(np.int64)
        pooled_counts = np.add.reduce(counts, axis=1)
        types = totals.layout.names[SPAN_LEVEL]
        return cls(
            types,
            LabelCounts.from_rows(counts),
            LabelCounts.from_rows(pooled_counts),
            zero_division,
            warnings,
        )

    def compute(
        self, measure: str, average: str | None, beta: float = 1
    ) -> np.ndarray | np.floating[Any]:
        """Compute an average of `measure`, or its value for each type if `average` is None.

        The measure "f1" is the F-beta score if `beta` is not 1.
        """
        if average == "micro":
            return _compute_scores(measure, self.pooled_counts, self.zero_division, beta)[()]
        scores = _compute_scores(measure, self.counts, self.zero_division, beta)
        if average is None:
            return scores

        defined_mask = ~np.isnan(scores)
        if not defined_mask.any():
            return np.float64(self.zero_division)
        if average == "macro":
            return np.average(scores[defined_mask])
        weights = self.counts.support[defined_mask]
        if weights.any():
            return np.average(scores[defined_mask], weights=weights)
        # No type with a defined score has any support, so every prediction is wrong.
        return np.float64(self.zero_division if measure == "recall" else 0)

    def select_warnings(self, measures: Sequence[str], average: str | None) -> list[Notice]:
        """Return the warnings. As in seqeval, 0/0 is reported only for the requested scores."""
        if not self.warnings:
            return []
        # A micro average divides by the sum over all types, and other scores by each type's count.
        counts = self.pooled_counts if average == "micro" else self.counts
        denominators = {
            "precision": counts.predicted,
            "recall": counts.support,
            "f1": counts.predicted + counts.support,
        }
        if not any(0 in denominators[measure].flat for measure in measures):
            return [notice for notice in self.warnings if notice.code != "span_zero_division"]
        return self.warnings


def _compute_scores(
    measure: str, counts: LabelCounts, zero_division: float, beta: float
) -> np.ndarray:
    """Compute `measure` for each element of `counts`."""
    if measure == "precision":
        return compute_precision(counts, zero_division)
    recall = compute_recall(counts, zero_division)
    if measure == "recall" or beta == math.inf:
        return recall

    # seqeval derives the F-score from precision and recall. Where either is NaN, the counts
    # still define it.
    precision = compute_precision(counts, zero_division)
    fbeta = divide_with_default((1 + beta**2) * precision * recall, beta**2 * precision + recall, 0)
    if math.isnan(zero_division):
        return np.where(np.isnan(fbeta), compute_fbeta(counts, zero_division, beta), fbeta)
    return fbeta


def tabulate_report(span_scores: SpanScores) -> dict[str, dict[str, Any]]:
    """Return the values of each type and each average by column name."""
    report = {}
    for row in [*_build_type_rows(span_scores), *_build_average_rows(span_scores)]:
        report[row.name] = dict(zip(_REPORT_COLUMNS, [*row.scores, row.support], strict=True))
    return report


def format_report(span_scores: SpanScores, digits: int) -> str:
    """Lay out the types and the averages exactly as seqeval does."""
    type_rows = _build_type_rows(span_scores)
    average_rows = _build_average_rows(span_scores)
    name_width = max(digits, *(len(row.name) for row in [*type_rows, *average_rows]))
    lines = [_format_report_line("", _REPORT_COLUMNS, name_width), ""]
    for section in (type_rows, average_rows):
        for row in section:
            cells = [f"{score:.{digits}f}" for score in row.scores]
            cells.append(str(row.support))
            lines.append(_format_report_line(row.name, cells, name_width))
        lines.append("")
    return "\n".join(lines)


def _build_type_rows(span_scores: SpanScores) -> list[_ReportRow]:
    # Shape (measure count, type count).
    scores = np.array([span_scores.compute(measure, None) for measure in SEQEVAL_MEASURES])
    rows = []
    for type_index, name in enumerate(span_scores.types):
        support = span_scores.counts.support[type_index]
        rows.append(_ReportRow(name, tuple(scores[:, type_index]), support))
    return rows


def _build_average_rows(span_scores: SpanScores) -> list[_ReportRow]:
    rows = []
    for average in AVERAGES:
        scores = tuple(span_scores.compute(measure, average) for measure in SEQEVAL_MEASURES)
        rows.append(_ReportRow(f"{average} avg", scores, span_scores.counts.support.sum()))
    return rows


def _format_report_line(name: str, cells: Sequence[str], name_width: int) -> str:
    padded_cells = [cell.rjust(_REPORT_COLUMN_WIDTH) for cell in cells]
    return f"{name.rjust(name_width)}  {' '.join(padded_cells)}"
