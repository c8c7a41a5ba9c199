"""`Report`, the scores of one system."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..engine.compute.metric_keys import LEVEL_NAMES
from ..engine.compute.summaries import LabelPair, ScoreRow, Summary
from ..engine.counting.events import SPAN_ERROR_EVENTS, SPAN_LEVEL, TOKEN_LEVEL
from ..engine.exceptions import InputError, Notice
from ..engine.messages import format_value
from ..render.conlleval import to_conlleval
from ..render.document import Document
from ..render.plot_loader import import_plots
from ..render.report_tables import (
    build_confusion_matrix,
    build_confusion_table,
    build_score_table,
    format_headline,
)
from .base import BaseResult
from .macro_notes import build_report_macro_notes
from .missing_scores import MISSING_LEVEL_HINTS, build_missing_score_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LevelName = Literal["token", "span"]


@dataclass(frozen=True)
class Scores:
    """The scores of one label, span type or average. A field that does not apply is None.

    Attributes:
        precision: TP / (TP + FP).
        recall: TP / (TP + FN).
        f1: 2 TP / (2 TP + FP + FN). In a macro or weighted average, the mean of the labels' F1.
        support: The number of reference tokens or spans.
        tp: The true positives. Macro, weighted and partial-credit averages have no counts.
        fp: The false positives.
        fn: The false negatives.
        accuracy: For a token label, (TP + TN) / tokens. For the token micro average, the overall
            accuracy, and for the token macro average, the mean of the labels' accuracies.
        fbeta: The F-beta score, if `beta` is set.
        f1_low: The lower confidence bound of F1, if `confidence` is set.
        f1_high: The upper confidence bound of F1, if `confidence` is set.
    """

    precision: float
    recall: float
    f1: float
    support: int
    tp: int | None = None
    fp: int | None = None
    fn: int | None = None
    accuracy: float | None = None
    fbeta: float | None = None
    f1_low: float | None = None
    f1_high: float | None = None


_RECORD_COLUMNS = ("level", "kind", "name", *(field.name for field in fields(Scores)))


@dataclass(frozen=True, repr=False, eq=False)
class Report(BaseResult, Mapping[str, float]):
    """The scores of one system. A report prints as tables.

    As a mapping, it has the keys of the flat dict that the metric returns. Looking up a missing
    key raises a `KeyError` that names the option that provides the key.

    Attributes:
        summary: The computed scores and counts. Its structure is not a stable interface.
        input_notes: The notes on how the input was interpreted.
        signature: The version and every setting that affects a score, to cite with the scores.
        is_paired: Whether incorrect spans were paired, which span confusions require.

    Example:
        >>> import seqmm
        >>> report = seqmm.score(references=[["A", "B"]], predictions=[["A", "A"]])
        >>> report["accuracy"], report.labels["A"].precision
        (0.5, 0.5)
    """

    summary: Summary
    input_notes: tuple[Notice, ...]
    signature: str
    is_paired: bool

    def __getitem__(self, key: str) -> float:
        if key in self.summary.overall:
            return self.summary.overall[key]
        if key in self._flat_scores:
            return self._flat_scores[key]
        raise build_missing_score_error(key, self.summary)

    def __contains__(self, key: object) -> bool:
        return key in self.summary.overall or key in self._flat_scores

    def __iter__(self) -> Iterator[str]:
        return iter(self._flat_scores)

    def __len__(self) -> int:
        return len(self._flat_scores)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Report) or self.signature != other.signature:
            return False
        return super().__eq__(other)

    @property
    def notes(self) -> tuple[Notice, ...]:
        """How the input was interpreted, and which macro scores include prediction-only labels."""
        return self._build_notes(self.summary.levels)

    @property
    def warnings(self) -> list[Notice]:
        """The likely problems with the input, other than those that `notes` already has."""
        return [warning for warning in self.summary.warnings if warning not in self.input_notes]

    @cached_property
    def labels(self) -> dict[str, Scores]:
        """The scores of each token label."""
        return self._build_label_scores(TOKEN_LEVEL)

    @cached_property
    def span_types(self) -> dict[str, Scores]:
        """The scores of each span type. It is empty if spans were not scored."""
        return self._build_label_scores(SPAN_LEVEL)

    @cached_property
    def averages(self) -> dict[str, Scores]:
        """The token averages: micro, macro, weighted, non_o_micro and non_o_macro."""
        return self._build_average_scores(TOKEN_LEVEL)

    @cached_property
    def span_averages(self) -> dict[str, Scores]:
        """The span averages: micro, macro and weighted.

        `partial=True` adds boundary, partial, overlap and coverage.
        """
        return self._build_average_scores(SPAN_LEVEL)

    @property
    def span_errors(self) -> dict[str, int]:
        """The number of span mistakes of each kind. It is empty without `partial=True`."""
        if not self.summary.options.partial:
            return {}
        return {event.name.lower(): self.summary.event_counts[event] for event in SPAN_ERROR_EVENTS}

    def confusions(self, level: LevelName = "token") -> dict[LabelPair, int]:
        """Count the pairs of a reference label and a predicted label.

        A span counts under its own type and the type of the span that it is paired with, so a span
        whose only mistake is its boundary is on the diagonal.

        Args:
            level: "token" or "span".

        Returns:
            The count of each (reference, prediction) pair that occurs, most frequent first. None
            means no label: a token without a prediction, or a missed or spurious span.

        Raises:
            InputError: If `level` is invalid, or is "span" and the spans were not paired.
        """
        if level == "span" and not self.is_paired:
            raise InputError(
                "Span confusions require paired spans, and this report has none.",
                code="spans_not_paired",
                hint="Set `partial=True` when scoring.",
            )
        return self.summary.count_confusions(_parse_level(level))

    def to_dict(self) -> dict[str, float]:
        """Convert the report to a plain dict.

        Returns:
            A new dict with the report's keys, such as "micro_f1" and "span/PER/recall".
        """
        return self.summary.to_dict()

    def to_json_dict(self) -> dict[str, Any]:
        """Convert the report to the object that the CLI and the app write as JSON.

        Returns:
            The items of `to_dict`, followed by "signature".
        """
        return {**self._flat_scores, "signature": self.signature}

    def records(self, level: LevelName | None = None) -> list[dict[str, Any]]:
        """Convert the report to the rows of one table.

        Args:
            level: "token" or "span". By default, all levels that were scored.

        Returns:
            One dict for each label, average and kind of span mistake, with "level", "kind", "name"
            and those fields of `Scores` that any row has.

        Raises:
            InputError: If `level` is invalid or was not scored.
        """
        records: list[dict[str, Any]] = []
        for selected_level in self._select_levels(level):
            level_name = LEVEL_NAMES[selected_level]
            for kind, rows in self._build_rows_by_kind(selected_level).items():
                for name, row in rows.items():
                    records.append({"level": level_name, "kind": kind, "name": name, **row})
        used_columns = set().union(*records)
        columns = [column for column in _RECORD_COLUMNS if column in used_columns]
        return [{column: record.get(column) for column in columns} for record in records]

    def to_document(
        self, confusions: int = 0, level: LevelName | None = None, digits: int = 2
    ) -> Document:
        """Lay out the report as tables. `render` accepts the same keywords.

        Args:
            confusions: How many of the most frequent confusions to list for each level.
            level: "token" or "span". By default, all levels that were scored.
            digits: The number of decimal places of a percentage.

        Returns:
            The tables and notes, independent of an output format.

        Raises:
            InputError: If `level` is invalid or was not scored.
        """
        levels = self._select_levels(level)
        tables = [build_score_table(self.summary, selected, digits) for selected in levels]
        for selected_level in levels:
            has_confusions = selected_level == TOKEN_LEVEL or self.is_paired
            if confusions and has_confusions:
                pair_counts = self.summary.count_confusions(selected_level)
                level_name = LEVEL_NAMES[selected_level]
                tables.append(build_confusion_table(pair_counts, level_name, confusions))
        notes = [*self._build_notes(levels), build_signature_note(self.signature)]
        return Document(tables, notes, format_headline(self.summary, levels, digits))

    def to_conlleval(self) -> str:
        """Format the report as the conlleval script does.

        Returns:
            The same lines that conlleval prints.

        Raises:
            InputError: If the report does not have both token and span scores.
        """
        return to_conlleval(self.summary)

    def plot(self, level: LevelName | None = None) -> "Figure":
        """Plot the F1 and the support of each label. This requires matplotlib.

        Args:
            level: "token" or "span". By default, spans if they were scored.

        Returns:
            A matplotlib figure.

        Raises:
            InputError: If `level` is invalid or was not scored.
        """
        selected_level = self._select_levels(level)[-1]
        scores = self.summary.levels[selected_level]
        return import_plots().plot_label_scores(scores, LEVEL_NAMES[selected_level])

    def plot_confusions(self, level: LevelName | None = None) -> "Figure":
        """Plot the confusion matrix as a heat map. This requires matplotlib.

        Args:
            level: "token" or "span". By default, spans if they were scored and paired.

        Returns:
            A matplotlib figure.

        Raises:
            InputError: If `level` is invalid or was not scored, or the spans were not paired.
        """
        levels = self._select_levels(level)
        selected_level = levels[-1] if self.is_paired else levels[0]
        level_name: LevelName = "span" if selected_level == SPAN_LEVEL else "token"
        matrix = build_confusion_matrix(self.confusions(level_name), level_name)
        return import_plots().plot_confusion_matrix(matrix)

    @cached_property
    def _flat_scores(self) -> dict[str, float]:
        return self.to_dict()

    def _build_label_scores(self, level: int) -> dict[str, Scores]:
        if level not in self.summary.levels:
            return {}
        return _convert_to_scores(self.summary.levels[level].get_label_rows())

    def _build_average_scores(self, level: int) -> dict[str, Scores]:
        if level not in self.summary.levels:
            return {}
        return _convert_to_scores(self.summary.levels[level].get_average_rows())

    def _build_rows_by_kind(self, level: int) -> dict[str, dict[str, ScoreRow]]:
        """Return the rows of `level` by the "kind" of their records, and then by name."""
        scores = self.summary.levels[level]
        rows_by_kind = {}
        if self.summary.options.per_label:
            rows_by_kind["label"] = scores.get_label_rows()
        rows_by_kind["average"] = scores.get_average_rows()
        if level == SPAN_LEVEL:
            rows_by_kind["error"] = {
                kind: {"support": count} for kind, count in self.span_errors.items()
            }
        return rows_by_kind

    def _build_notes(self, levels: Iterable[int]) -> tuple[Notice, ...]:
        notes = list(self.input_notes)
        for level in levels:
            notes += build_report_macro_notes(self.summary, level)
        return tuple(notes)

    def _select_levels(self, level_name: str | None) -> list[int]:
        """Return the named level, or all scored levels with the token level first."""
        if level_name is None:
            return list(self.summary.levels)
        level = _parse_level(level_name)
        if level not in self.summary.levels:
            raise InputError(
                f"`level` is {level_name!r}, but this report has no {level_name} scores.",
                code="level_not_scored",
                hint=MISSING_LEVEL_HINTS[level],
            )
        return [level]


def build_report(
    summary: Summary,
    notes: Iterable[Notice] = (),
    groups: np.ndarray | None = None,
    is_paired: bool = False,
) -> Report:
    """Build the report of `summary`. `is_paired` says that spans were paired without `partial`."""
    options = summary.options
    return Report(
        summary,
        input_notes=(*notes, *summary.notes),
        signature=summary.build_signature(groups),
        is_paired=options.spans and (is_paired or options.partial),
    )


def build_signature_note(signature: str) -> Notice:
    """Return the note that ends a printed result."""
    return Notice(f"Signature: {signature}", code="signature")


def _parse_level(level_name: str) -> int:
    for level, name in LEVEL_NAMES.items():
        if name == level_name:
            return level
    raise InputError(
        f'`level` must be "token" or "span", got {format_value(level_name)}.', code="invalid_level"
    )


def _convert_to_scores(rows: Mapping[str, Mapping[str, Any]]) -> dict[str, Scores]:
    return {name: Scores(**row) for name, row in rows.items()}
