"""`Comparison`, the scores of several systems on the same references, with significance tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.compute.count_layout import CountLayout
from ..engine.compute.group_vectors import GroupVectors, find_groups
from ..engine.compute.metric_keys import MetricKey
from ..engine.compute.summaries import Summary, compute_summary, count_user_groups
from ..engine.counting.events import TOKEN_LEVEL
from ..engine.counting.sparse_counts import concatenate_counts
from ..engine.counting.state import CountState
from ..engine.exceptions import InputError, Notice
from ..engine.inputs.vocabulary import NameIndex
from ..engine.messages import format_value, format_values
from ..engine.options import Options
from ..render.comparison_tables import ComparisonMethod, ScoresBySystem, build_comparison_table
from ..render.document import Document, format_interval_heading
from ..render.plot_loader import import_plots
from .base import BaseResult
from .comparison_arguments import SystemsByRow, parse_metric
from .macro_notes import build_comparison_macro_notes
from .report import build_signature_note
from .significance import RunScores, apply_holm_correction
from .system_match import SystemMatch
from .system_notices import add_system_name, collect_notes, collect_warnings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The match and the options of each system, by name.
MatchedSystems = Mapping[str, tuple[SystemMatch, Options]]

_SINGLE_GROUP_NOTE = Notice(
    "There are no confidence intervals or p-values, because they require at least two sequences or"
    " groups, and the input has only one.",
    code="single_group",
)


@dataclass(frozen=True)
class SystemScore:
    """One system's result in one metric of a comparison.

    `low`, `high` and `p_value` are NaN if the input is a single sequence or group.

    Attributes:
        score: The score, or its mean over the system's runs.
        low: The lower confidence bound.
        high: The upper confidence bound.
        delta: `score` minus the first system's score.
        p_value: The two-sided p-value of `delta`, with Holm's correction.
        sd: The sample standard deviation over runs: NaN for a single run, and None if the
            comparison has no runs.
        runs: The number of runs, or None if the comparison has no runs.
    """

    score: float
    low: float
    high: float
    delta: float
    p_value: float
    sd: float | None = None
    runs: int | None = None


@dataclass(frozen=True, repr=False)
class Comparison(BaseResult):
    """Several systems, each tested against the first. A comparison prints as a table.

    Attributes:
        scores: The result of each system, by metric and then by system name.
        run_scores: The score of each training run, by metric and then by system name.
        has_intervals: Whether there are intervals and p-values, which require at least two
            sequences or groups.
        confidence: The level of the confidence intervals.
        resamples: The maximum number of resamples of the permutation test.
        groups: The number of groups, or None if each sequence is treated as independent.
        signature: The version and every setting that affects a result.
        warnings: The likely problems with the input, each with its system's name.
        notes: How the input was interpreted, and which labels the macro averages cover.

    Example:
        >>> import seqmm
        >>> references = [["A"], ["B"]]
        >>> systems = {"old": [["A"], ["A"]], "new": references}
        >>> seqmm.compare(references=references, systems=systems).systems["new"].delta
        0.5
    """

    scores: dict[str, dict[str, SystemScore]]
    run_scores: dict[str, dict[str, list[float]]]
    has_intervals: bool
    confidence: float
    resamples: int
    groups: int | None
    signature: str
    warnings: list[Notice]
    notes: tuple[Notice, ...] = ()

    @property
    def metric(self) -> str:
        """The first metric."""
        return next(iter(self.scores))

    @property
    def systems(self) -> dict[str, SystemScore]:
        """The result of each system in the first metric."""
        return self.scores[self.metric]

    def to_dict(self, metric: str | None = None) -> dict[str, dict[str, float]]:
        """Convert the results in one metric to plain dicts.

        Args:
            metric: One of the compared metrics. By default, the first.

        Returns:
            For each system, the fields of its `SystemScore` that are not None.

        Raises:
            InputError: If `metric` was not compared.
        """
        metric = select_compared_metric(metric, list(self.scores))
        return {name: get_known_fields(score) for name, score in self.scores[metric].items()}

    def to_dict_by_metric(self) -> dict[str, dict[str, dict[str, float]]]:
        """Convert the results in all metrics to plain dicts.

        Returns:
            The result of `to_dict` for each metric.
        """
        return {metric: self.to_dict(metric) for metric in self.scores}

    def to_json_dict(self) -> dict[str, Any]:
        """Convert the comparison to the object that the CLI and the app write as JSON.

        Returns:
            The result of `to_dict` for a single metric, and of `to_dict_by_metric` for several.
        """
        if len(self.scores) > 1:
            return self.to_dict_by_metric()
        return self.to_dict()

    def records(self, digits: int | None = None) -> list[dict[str, Any]]:
        """Convert the comparison to the rows of one table.

        Args:
            digits: The number of decimal places to keep, counted as in a percentage. By default,
                nothing is rounded. P-values are never rounded.

        Returns:
            One dict for each system, with "system" and the fields of `SystemScore`. With several
            metrics, the keys start with the metric, as in "accuracy" and "accuracy_low".
        """
        has_several_metrics = len(self.scores) > 1
        return build_system_records(self.to_dict_by_metric(), has_several_metrics, digits)

    def to_document(self, digits: int = 2) -> Document:
        """Lay out the comparison as a table. `render` accepts the same keywords.

        Args:
            digits: The number of decimal places of a percentage.

        Returns:
            The table and notes, independent of an output format.
        """
        units = "sequences" if self.groups is None else f"{self.groups:,} groups"
        method = ComparisonMethod(self.confidence, self.resamples, units, self.has_intervals)
        table = build_comparison_table(self.to_dict_by_metric(), method, digits)
        return Document([table], [*self.notes, build_signature_note(self.signature)])

    def plot(self) -> "Figure":
        """Plot each system's score and confidence interval. This requires matplotlib.

        Returns:
            A matplotlib figure with one panel for each metric.
        """
        panels = {format_axis_label(metric, self): self.to_dict(metric) for metric in self.scores}
        return import_plots().plot_comparison(panels)


def format_axis_label(metric: str, comparison: Comparison) -> str:
    """Return the label of the plot of `metric`, such as "accuracy (%), 95% interval"."""
    if not comparison.has_intervals:
        return f"{metric} (%)"
    return f"{metric} (%), {format_interval_heading(comparison.confidence)}"


def select_compared_metric(metric: str | None, compared_metrics: list[str]) -> str:
    """Return `metric` after validating it, or the first compared metric if it is None."""
    if metric is None:
        return compared_metrics[0]
    if metric not in compared_metrics:
        raise InputError(
            f"`metric` must be one of the compared metrics, got {format_value(metric)}.",
            code="metric_not_compared",
            hint=f"Choose from {format_values(compared_metrics)}.",
        )
    return metric


def get_known_fields(score: object) -> dict[str, float]:
    """Return the fields of a dataclass instance that are not None."""
    return {field: value for field, value in vars(score).items() if value is not None}


def build_system_records(
    scores: Mapping[str, ScoresBySystem], has_several_metrics: bool, digits: int | None
) -> list[dict[str, Any]]:
    """Return one record for each system, given its fields in each metric."""
    records: dict[str, dict[str, Any]] = {}
    for metric, systems in scores.items():
        for name, fields in systems.items():
            record = records.setdefault(name, {"system": name})
            for field, value in fields.items():
                if digits is not None and field != "p_value":
                    value = round(value, digits + 2)
                column = _get_metric_column(metric, field) if has_several_metrics else field
                record[column] = value
    return list(records.values())


def _get_metric_column(metric: str, field: str) -> str:
    if field == "runs":
        return field
    if field == "score":
        return metric
    return f"{metric}_{field}"


@dataclass(frozen=True)
class ComparisonSetup:
    """What a comparison of the whole input and the comparisons of its slices have in common.

    Attributes:
        systems_by_row: The rows of the table, each with the names of its runs.
        has_runs: Whether to report each row's standard deviation and number of runs.
        keys: The parsed key of each metric.
        options: The first system's options, which set `confidence`.
        summaries: The scores, notes and warnings of each system on the whole input.
        signature: The signature of the comparison.
    """

    systems_by_row: SystemsByRow
    has_runs: bool
    keys: Mapping[str, MetricKey]
    options: Options
    summaries: Mapping[str, Summary]
    signature: str


def compare_systems(
    systems: MatchedSystems,
    systems_by_row: SystemsByRow,
    metrics: Sequence[str],
    groups: np.ndarray | None,
    has_runs: bool,
) -> Comparison:
    """Score each row of the table in each metric, and test it against the first row.

    Args:
        systems: The match and the options of each system. The first system's options apply to the
            comparison, and must set `confidence`.
        systems_by_row: The rows of the table, each with the keys in `systems` of its runs.
        metrics: The result keys to compare.
        groups: The zero-based group index of each input row, or None.
        has_runs: Whether to report each row's standard deviation and number of runs.
    """
    _, options = next(iter(systems.values()))
    states = {name: match.build_state(options, groups) for name, (match, _) in systems.items()}
    setup = prepare_comparison(systems, systems_by_row, metrics, groups, has_runs)
    comparison = compare_states(states, setup, count_user_groups(groups))
    notes = (*collect_notes(setup.summaries), *comparison.notes)
    return replace(comparison, notes=notes, warnings=collect_warnings(setup.summaries))


def prepare_comparison(
    systems: MatchedSystems,
    systems_by_row: SystemsByRow,
    metrics: Sequence[str],
    groups: np.ndarray | None,
    has_runs: bool,
) -> ComparisonSetup:
    """Validate each system and each metric. The arguments are those of `compare_systems`."""
    summaries = {}
    for name, (match, system_options) in systems.items():
        with add_system_name(name):
            summary_options = replace(system_options, confidence=None, per_label=True)
            summaries[name] = compute_summary(match.total_state, summary_options)
    keys = {metric: parse_metric(metric, summaries) for metric in metrics}

    first_name = next(iter(systems))
    _, options = systems[first_name]
    signature = summaries[first_name]._replace(options=options).build_signature(groups)
    signature += f"|resamples:{options.resamples}|seed:{options.seed}"
    return ComparisonSetup(systems_by_row, has_runs, keys, options, summaries, signature)


def compare_states(
    states: Mapping[str, CountState], setup: ComparisonSetup, user_group_count: int | None
) -> Comparison:
    """Compare the systems' counts, which are split by group. The result has no warnings."""
    options = setup.options
    assert options.confidence
    group_indices = find_groups(*(state.counts for state in states.values()))
    has_intervals = len(group_indices) > 1
    vectors = _build_shared_vectors(states, group_indices, setup)

    scores = {}
    run_scores = {}
    notes = [] if has_intervals else [_SINGLE_GROUP_NOTE]
    for metric, key in setup.keys.items():
        scores_by_row = {}
        for row_name, system_names in setup.systems_by_row.items():
            runs = [vectors[system_name] for system_name in system_names]
            scores_by_row[row_name] = RunScores(runs, key, options)
        confidence = options.confidence if has_intervals else None
        scores[metric] = _compare_with_first_row(scores_by_row, confidence, setup.has_runs)
        run_scores[metric] = {row_name: row.scores for row_name, row in scores_by_row.items()}
        notes += build_comparison_macro_notes(setup.summaries, metric)

    return Comparison(
        scores,
        run_scores,
        has_intervals=has_intervals,
        confidence=options.confidence,
        resamples=options.resamples,
        groups=user_group_count,
        signature=setup.signature,
        warnings=[],
        notes=tuple(notes),
    )


def _compare_with_first_row(
    scores_by_row: Mapping[str, RunScores], confidence: float | None, has_runs: bool
) -> dict[str, SystemScore]:
    """Compute each row's difference and, given `confidence`, its interval and its p-value."""
    rows = list(scores_by_row.values())
    baseline, *candidates = rows
    if confidence is None:
        intervals = [(math.nan, math.nan)] * len(rows)
        p_values = [math.nan] * len(rows)
    else:
        intervals = [row.compute_interval(confidence) for row in rows]
        raw_p_values = [baseline.compute_p_value(candidate) for candidate in candidates]
        p_values = [1.0, *apply_holm_correction(raw_p_values)]

    results = {}
    for row_name, row, interval, p_value in zip(
        scores_by_row, rows, intervals, p_values, strict=True
    ):
        lower_bound, upper_bound = interval
        result = SystemScore(row.mean, lower_bound, upper_bound, row.mean - baseline.mean, p_value)
        if has_runs:
            result = replace(result, sd=row.standard_deviation, runs=row.run_count)
        results[row_name] = result
    return results


def _build_shared_vectors(
    states: Mapping[str, CountState], group_indices: np.ndarray, setup: ComparisonSetup
) -> dict[str, GroupVectors]:
    """Convert all systems' counts to one layout, so that groups can be swapped between them."""
    labels = NameIndex()
    types = NameIndex()
    counts_by_system = {}
    for name, state in states.items():
        label_codes = list(map(labels.get_or_add, state.labels))
        type_codes = list(map(types.get_or_add, state.types))
        counts_by_system[name] = state.counts.remap_codes(label_codes, type_codes)

    all_counts = list(counts_by_system.values())
    first_state = next(iter(states.values()))
    combined_state = first_state._replace(
        counts=concatenate_counts(all_counts), labels=list(labels), types=list(types)
    )
    options = setup.options
    if all(key.level != TOKEN_LEVEL for key in setup.keys.values()):
        options = replace(options, labels=())  # Token labels would only slow down the resampling.
    layout = CountLayout(combined_state, options)
    return {
        name: GroupVectors(counts, layout, group_indices)
        for name, counts in counts_by_system.items()
    }
