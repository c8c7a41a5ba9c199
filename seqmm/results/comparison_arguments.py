"""Validate the `runs` and `metric` arguments of a comparison."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from ..engine.compute.metric_keys import PARTIAL_AVERAGES, MetricKey
from ..engine.compute.summaries import Summary
from ..engine.counting.events import SPAN_LEVEL
from ..engine.exceptions import InputError
from ..engine.messages import format_count, format_value, format_values
from ..engine.options import OptionKeywords, Options
from .system_notices import add_dataset_name

MAX_RUNS = 200  # The limit on all systems' runs together.
_DEFAULT_CONFIDENCE = 0.95
_COMPARABLE_MEASURES = ("precision", "recall", "f1", "fbeta", "accuracy")
_MAX_SUGGESTED_METRICS = 20

# Either the systems in each row of the table, or the row name of each system. A system whose row
# name is None gets a row of its own.
RunsLike = Mapping[str, Sequence[str]] | Sequence[str | None]
# The rows of the table, each with the names of the systems that are its runs.
SystemsByRow = Mapping[str, Sequence[str]]


def group_systems_by_run_name(runs: RunsLike | None, system_names: list[str]) -> SystemsByRow:
    """Return the rows of the table, each with the names of the systems that are its runs."""
    if isinstance(runs, Mapping):
        systems_by_row = {row_name: list(names) for row_name, names in runs.items()}
    else:
        systems_by_row = _group_by_row_name(runs, system_names)
    _check_run_counts(systems_by_row)
    return systems_by_row


def _group_by_row_name(
    row_names: Sequence[str | None] | None, system_names: list[str]
) -> dict[str, list[str]]:
    if row_names is None:
        row_names = system_names
    if len(row_names) != len(system_names):
        raise InputError(
            f"`runs` must have one name for each system, got {format_count(len(row_names), 'name')}"
            f" for {format_count(len(system_names), 'system')}.",
            code="run_name_count_mismatch",
            hint="Pass a name for every system, or omit `runs`.",
        )
    systems_by_row: dict[str, list[str]] = {}
    for row_name, system_name in zip(row_names, system_names, strict=True):
        systems_by_row.setdefault(row_name or system_name, []).append(system_name)
    return systems_by_row


def _check_run_counts(systems_by_row: SystemsByRow) -> None:
    run_count = sum(map(len, systems_by_row.values()))
    if run_count < 2:
        raise InputError(
            f"A comparison requires at least two systems or runs, got {run_count}.",
            code="too_few_systems",
            hint="Pass the predictions of another system or run.",
        )
    empty_rows = [row_name for row_name, names in systems_by_row.items() if not names]
    if empty_rows:
        raise InputError(
            f"`runs` must have at least one run for each name, got none for"
            f" {format_values(empty_rows)}.",
            code="empty_runs",
        )
    if run_count > MAX_RUNS:
        raise InputError(
            f"A comparison supports at most {MAX_RUNS} systems and runs, got {run_count:,}.",
            code="too_many_systems",
            hint="Split them into several comparisons.",
        )


def match_runs_across_datasets(
    runs: RunsLike | None, systems_by_dataset: Mapping[str, list[str]]
) -> dict[str, SystemsByRow]:
    """Return the same rows for each dataset, with that dataset's names for their systems.

    A list in `runs` refers to the systems of each dataset by position. Otherwise, systems are
    matched by name.
    """
    first_dataset, first_systems = next(iter(systems_by_dataset.items()))
    with add_dataset_name(first_dataset):
        first_rows = group_systems_by_run_name(runs, first_systems)
    if isinstance(runs, Mapping):
        return dict.fromkeys(systems_by_dataset, first_rows)
    if runs is None:
        _check_same_system_names(systems_by_dataset)
        return dict.fromkeys(systems_by_dataset, first_rows)

    _check_same_system_positions(systems_by_dataset)
    row_names = [name or system for name, system in zip(runs, first_systems, strict=True)]
    rows_by_dataset = {}
    for dataset, system_names in systems_by_dataset.items():
        with add_dataset_name(dataset):
            rows_by_dataset[dataset] = group_systems_by_run_name(row_names, system_names)
    return rows_by_dataset


def _check_same_system_names(systems_by_dataset: Mapping[str, list[str]]) -> None:
    first_dataset, first_systems = next(iter(systems_by_dataset.items()))
    for dataset, system_names in systems_by_dataset.items():
        if set(system_names) != set(first_systems):
            raise InputError(
                f"All datasets must have the same systems, but {format_value(first_dataset)} has"
                f" {format_values(first_systems)} and {format_value(dataset)} has"
                f" {format_values(system_names) or 'none'}.",
                code="dataset_systems_differ",
                hint=[
                    "To match the systems by position, set `runs` to a list of row names.",
                    "To compare only some systems, set `runs` to a dict that lists them.",
                ],
            )


def _check_same_system_positions(systems_by_dataset: Mapping[str, list[str]]) -> None:
    """Raise if matching by position contradicts the systems' names."""
    position_by_name: dict[str, int] = {}
    for dataset, system_names in systems_by_dataset.items():
        for position, name in enumerate(system_names, start=1):
            first_position = position_by_name.setdefault(name, position)
            if position != first_position:
                raise InputError(
                    f"A list in `runs` refers to systems by position, but {format_value(name)} is"
                    f" system {position} in {format_value(dataset)} and system {first_position} in"
                    " an earlier dataset.",
                    code="dataset_system_order_differs",
                    hint=[
                        "Pass the systems of every dataset in the same order.",
                        "To match the systems by name, set `runs` to a dict.",
                    ],
                )


def resolve_metrics(
    metric: str | Sequence[str], options: Options
) -> tuple[list[str], OptionKeywords]:
    """Return `metric` as a list without duplicates, and the options that these metrics require."""
    requested_metrics = [metric] if isinstance(metric, str) else map(str, metric)
    metrics = list(dict.fromkeys(requested_metrics))
    if not metrics:
        raise InputError(
            "`metric` must name at least one score, got an empty list.",
            code="empty_metric_list",
            hint='Pass a key such as "span_micro_f1".',
        )
    required_options: OptionKeywords = {"confidence": options.confidence or _DEFAULT_CONFIDENCE}
    for key in map(MetricKey.parse, metrics):
        if key.level == SPAN_LEVEL:
            required_options["spans"] = True
        if key.is_average and key.name in PARTIAL_AVERAGES:
            required_options["partial"] = True
    return metrics, required_options


def parse_metric(metric: str, summaries: Mapping[str, Summary]) -> MetricKey:
    """Parse `metric`. Every system must have an average, and at least one must have a label."""
    key = MetricKey.parse(metric)
    metrics_by_system = [
        _list_comparable_metrics(summary, include_labels=not key.is_average)
        for summary in summaries.values()
    ]
    availability = [metric in metrics for metrics in metrics_by_system]
    is_available = all(availability) if key.is_average else any(availability)
    if is_available and all(key.level in summary.levels for summary in summaries.values()):
        return key
    raise InputError(
        f"`metric` must be a score of this input and these options, got {format_value(metric)}.",
        code="unknown_metric",
        hint=f"Try {', '.join(_suggest_metrics(metric, metrics_by_system))}.",
    )


def _list_comparable_metrics(summary: Summary, include_labels: bool) -> list[str]:
    """Return the result keys that are scores, as opposed to counts."""
    keys = summary.to_dict() if include_labels else summary.overall
    return [key for key in keys if key.endswith(_COMPARABLE_MEASURES)]


def _suggest_metrics(metric: str, metrics_by_system: list[list[str]]) -> list[str]:
    """Return metrics that every system has, preferably those that resemble `metric`."""
    first_metrics, *other_metrics = metrics_by_system
    shared_set = set(first_metrics).intersection(*other_metrics)
    shared_metrics = [name for name in first_metrics if name in shared_set]
    if not shared_metrics:
        return ["span_micro_f1"]
    similar_metrics = get_close_matches(metric, shared_metrics, n=3)
    return similar_metrics or shared_metrics[:_MAX_SUGGESTED_METRICS]
