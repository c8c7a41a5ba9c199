"""`CorpusComparison`, one table of several systems over several datasets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..engine.exceptions import InputError, Notice
from ..engine.messages import format_value
from ..render.comparison_tables import ComparisonMethod, ScoresBySystem, build_dataset_table
from ..render.document import Document
from ..render.plot_loader import import_plots
from ..render.report_tables import MAX_CHART_LABELS
from .base import BaseResult
from .comparison import (
    Comparison,
    build_system_records,
    format_axis_label,
    get_known_fields,
    select_compared_metric,
)
from .report import build_signature_note
from .significance import compute_mean, compute_standard_deviation
from .system_notices import collect_notes, collect_warnings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEAN_KEY = "mean"


@dataclass(frozen=True)
class MeanScore:
    """One system's unweighted mean over datasets.

    It has no interval and no p-value, because datasets such as translations of one test set are not
    independent samples.

    Attributes:
        score: The mean of the system's scores on the datasets.
        delta: `score` minus the first system's mean.
        sd: The sample standard deviation of the runs' means: NaN for a single run, and None if the
            comparison has no runs.
        runs: The number of runs, or None if the comparison has no runs.
    """

    score: float
    delta: float
    sd: float | None = None
    runs: int | None = None


@dataclass(frozen=True, repr=False)
class CorpusComparison(BaseResult):
    """Several systems on several datasets, with their mean. It prints as a table for each metric.

    Attributes:
        comparisons: The `Comparison` on each dataset, or on each value of the column `by`.
        means: The `MeanScore` of each system, by metric and then by system name.
        by: The column whose values are the datasets, or None for separate corpora.
        warnings: The likely problems with the input.
        notes: How the input was interpreted, and which labels the macro averages cover.

    Example:
        >>> import seqmm
        >>> corpus = seqmm.Corpus(
        ...     references=[["A"], ["A"], ["A"]],
        ...     systems={"old": [["A"], ["A"], ["B"]], "new": [["A"], ["A"], ["A"]]},
        ...     columns={"language": ["en", "en", "de"]},
        ... )
        >>> corpus.compare(by="language").to_dict()["mean"]["old"]
        {'score': 0.5, 'delta': 0.0}
    """

    comparisons: dict[str, Comparison]
    means: dict[str, dict[str, MeanScore]]
    by: str | None
    warnings: list[Notice]
    notes: tuple[Notice, ...]

    @property
    def metric(self) -> str:
        """The first metric."""
        return next(iter(self.means))

    @property
    def signature(self) -> str:
        """The signature that all datasets share, or else that of each dataset after its name."""
        signatures = {name: comparison.signature for name, comparison in self.comparisons.items()}
        distinct_signatures = set(signatures.values())
        if len(distinct_signatures) == 1:
            return distinct_signatures.pop()
        return "; ".join(f"{name}: {signature}" for name, signature in signatures.items())

    def to_dict(self, metric: str | None = None) -> dict[str, dict[str, dict[str, float]]]:
        """Convert the results in one metric to plain dicts.

        Args:
            metric: One of the compared metrics. By default, the first.

        Returns:
            The result of `Comparison.to_dict` for each dataset. The last key, "mean", has the
            fields of each system's `MeanScore` that are not None.

        Raises:
            InputError: If `metric` was not compared.
        """
        metric = select_compared_metric(metric, list(self.means))
        results = {
            name: comparison.to_dict(metric)
            for name, comparison in self.comparisons.items()
            if metric in comparison.scores
        }
        means = self.means[metric]
        results[MEAN_KEY] = {name: get_known_fields(mean) for name, mean in means.items()}
        return results

    def to_json_dict(self) -> dict[str, Any]:
        """Convert the table to the object that the CLI writes as JSON.

        Returns:
            The result of `to_dict` for a single metric. For several, that result by metric.
        """
        if len(self.means) > 1:
            return {metric: self.to_dict(metric) for metric in self.means}
        return self.to_dict()

    def records(self, digits: int | None = None) -> list[dict[str, Any]]:
        """Convert the results to the rows of one table.

        Args:
            digits: The number of decimal places to keep, as in `Comparison.records`.

        Returns:
            One dict for each dataset and system, with "dataset" and the keys of
            `Comparison.records`. The last rows have the dataset "mean".
        """
        scores_by_dataset: dict[str, dict[str, ScoresBySystem]] = {
            name: {} for name in (*self.comparisons, MEAN_KEY)
        }
        for metric in self.means:
            for name, systems in self.to_dict(metric).items():
                scores_by_dataset[name][metric] = systems

        has_several_metrics = len(self.means) > 1
        records = []
        for name, scores in scores_by_dataset.items():
            system_records = build_system_records(scores, has_several_metrics, digits)
            records += [{"dataset": name, **record} for record in system_records]
        return records

    def to_document(self, digits: int = 2) -> Document:
        """Lay out each metric as a table. `render` accepts the same keywords.

        Args:
            digits: The number of decimal places of a percentage.

        Returns:
            The tables and notes, independent of an output format.
        """
        method = self._build_method()
        tables = []
        for metric in self.means:
            title = f"{metric} by {self.by}, in percent" if self.by else f"{metric} in percent"
            scores_by_dataset = self.to_dict(metric)
            means = scores_by_dataset.pop(MEAN_KEY)
            tables.append(build_dataset_table(title, scores_by_dataset, means, method, digits))
        return Document(tables, [*self.notes, build_signature_note(self.signature)])

    def plot(self) -> "Figure":
        """Plot each system's score and confidence interval. This requires matplotlib.

        Returns:
            A matplotlib figure with one panel for each dataset and metric.

        Raises:
            InputError: If the figure would have more than 60 panels.
        """
        panels = {}
        for name, comparison in self.comparisons.items():
            for metric in comparison.scores:
                axis_label = f"{name}: {format_axis_label(metric, comparison)}"
                panels[axis_label] = comparison.to_dict(metric)
        if len(panels) > MAX_CHART_LABELS:
            raise InputError(
                f"A plot has at most {MAX_CHART_LABELS} panels, one for each dataset and metric,"
                f" got {len(panels):,}.",
                code="too_many_panels",
                hint="Compare fewer datasets or metrics.",
            )
        return import_plots().plot_comparison(panels)

    def _build_method(self) -> ComparisonMethod:
        comparisons = list(self.comparisons.values())
        has_groups = comparisons[0].groups is not None
        return ComparisonMethod(
            confidence=comparisons[0].confidence,
            resample_count=max(comparison.resamples for comparison in comparisons),
            units="groups" if has_groups else "sequences",
            has_tests=any(comparison.has_intervals for comparison in comparisons),
        )


def check_dataset_names(names: Sequence[str]) -> None:
    """Raise if there are no datasets, or if one has the key of the mean."""
    if not names:
        raise InputError("`corpora` must have at least one corpus, got none.", code="no_corpora")
    if MEAN_KEY in names:
        raise InputError(
            f"A column of the table cannot be named {format_value(MEAN_KEY)}, because that is the"
            " key of the columns' mean.",
            code="reserved_dataset_name",
            hint="Rename that dataset or value.",
        )


def combine_comparisons(comparisons: Mapping[str, Comparison]) -> CorpusComparison:
    """Combine the comparisons of separate corpora, which have the same rows and runs."""
    metrics = list(next(iter(comparisons.values())).scores)
    if any(list(comparison.scores) != metrics for comparison in comparisons.values()):
        defaults = [
            f"{comparison.metric} in {format_value(name)}"
            for name, comparison in comparisons.items()
        ]
        raise InputError(
            f"The datasets have different default metrics: {', '.join(defaults)}.",
            code="ambiguous_metric",
            hint="Set `metric` to a score that all datasets have.",
        )
    return CorpusComparison(
        comparisons=dict(comparisons),
        means=compute_mean_scores(list(comparisons.values()), metrics),
        by=None,
        warnings=collect_warnings(comparisons),
        notes=tuple(collect_notes(comparisons)),
    )


def compute_mean_scores(
    comparisons: Sequence[Comparison], metrics: Sequence[str]
) -> dict[str, dict[str, MeanScore]]:
    """Average each system's scores in each metric over the comparisons that have the metric."""
    means = {}
    for metric in metrics:
        selected = [comparison for comparison in comparisons if metric in comparison.scores]
        means[metric] = _compute_metric_means(selected, metric)
    return means


def _compute_metric_means(comparisons: Sequence[Comparison], metric: str) -> dict[str, MeanScore]:
    first_scores = comparisons[0].scores[metric]
    run_means_by_system = {}
    for name in first_scores:
        scores_by_dataset = [comparison.run_scores[metric][name] for comparison in comparisons]
        scores_by_run = zip(*scores_by_dataset, strict=True)
        run_means_by_system[name] = [compute_mean(scores) for scores in scores_by_run]

    baseline_score = compute_mean(next(iter(run_means_by_system.values())))
    means = {}
    for name, run_means in run_means_by_system.items():
        score = compute_mean(run_means)
        mean = MeanScore(score, delta=score - baseline_score)
        if first_scores[name].runs is not None:
            mean = replace(mean, sd=compute_standard_deviation(run_means), runs=len(run_means))
        means[name] = mean
    return means
