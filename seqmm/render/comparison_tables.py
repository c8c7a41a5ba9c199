"""Builds comparison tables, with a row for each system and a column for each metric or dataset."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .document import (
    SIGNIFICANCE_MARKERS,
    DisplayTable,
    format_interval,
    format_interval_heading,
    format_percent,
)

# The fields of a `SystemScore` that are not None, and those of each system by its name.
SystemFields = Mapping[str, float]
ScoresBySystem = Mapping[str, SystemFields]

_MIN_PRINTED_P_VALUE = 0.0001


@dataclass(frozen=True)
class ComparisonMethod:
    """The settings of the intervals and tests.

    Attributes:
        confidence: The level of the intervals.
        resample_count: The maximum number of resamples of the permutation test.
        units: What is resampled, such as "sequences" or "12 groups".
        has_tests: Whether there are any intervals and p-values.
    """

    confidence: float
    resample_count: int
    units: str
    has_tests: bool


@dataclass(frozen=True)
class _Column:
    heading: str
    cells: Sequence[str]
    bold_rows: Sequence[int] = ()


def build_comparison_table(
    scores: Mapping[str, ScoresBySystem], method: ComparisonMethod, digits: int
) -> DisplayTable:
    """Build the table from the `scores` of each metric. The first system is the baseline.

    With a single metric, the table also has intervals, differences and p-values.
    """
    first_metric, systems = next(iter(scores.items()))
    columns = _build_name_columns(systems)
    sentences = _describe_scores(systems, method)
    if len(scores) > 1:
        columns += [_build_score_column(*item, digits) for item in scores.items()]
        return _build_table("Scores in percent", columns, sentences)

    columns.append(_build_score_column("score", systems, digits))
    columns += _build_statistics_columns(systems, method, digits)
    if method.has_tests:
        sentences.append(_describe_intervals(systems, method))
    return _build_table(f"{first_metric} in percent", columns, sentences)


def build_dataset_table(
    title: str,
    scores_by_dataset: Mapping[str, ScoresBySystem],
    means: ScoresBySystem,
    method: ComparisonMethod,
    digits: int,
) -> DisplayTable:
    """Build the table of one metric, with a column for each dataset and one for their `means`."""
    columns = _build_name_columns(means)
    columns += [_build_score_column(*item, digits) for item in scores_by_dataset.items()]
    columns.append(_build_score_column("mean", means, digits))

    sentences = _describe_scores(means, method)
    if method.has_tests and len(means) > 1:
        sentences.append("Each column is tested separately, and the mean is not tested.")
    sentences.append("The last column is the unweighted mean of the others.")
    return _build_table(title, columns, sentences)


def _build_table(title: str, columns: list[_Column], sentences: list[str]) -> DisplayTable:
    """Assemble a table whose caption, `sentences`, can be used in a paper."""
    bold_cells = []
    for column_index, column in enumerate(columns):
        bold_cells += [(row_index, column_index) for row_index in column.bold_rows]
    return DisplayTable(
        title=title,
        header=[column.heading for column in columns],
        row_groups=[list(zip(*(column.cells for column in columns), strict=True))],
        numeric_columns=range(1, len(columns)),
        notes=[" ".join(sentences)] if sentences else [],
        bold_cells=bold_cells,
    )


def _build_name_columns(systems: ScoresBySystem) -> list[_Column]:
    columns = [_Column("system", list(systems))]
    if any(map(_has_several_runs, systems.values())):
        columns.append(_Column("runs", [str(fields["runs"]) for fields in systems.values()]))
    return columns


def _build_score_column(heading: str, systems: ScoresBySystem, digits: int) -> _Column:
    cells = [_format_score(fields, digits) for fields in systems.values()]
    return _Column(heading, cells, _find_best_rows(systems, digits))


def _has_several_runs(fields: SystemFields) -> bool:
    return fields.get("runs", 1) > 1


def _find_best_rows(systems: ScoresBySystem, digits: int) -> list[int]:
    """Return the indices of the systems that have the highest score after rounding."""
    if len(systems) < 2:
        return []
    rounded_scores = [float(format_percent(fields["score"], digits)) for fields in systems.values()]
    best_score = max((score for score in rounded_scores if not math.isnan(score)), default=None)
    return [index for index, score in enumerate(rounded_scores) if score == best_score]


def _format_score(fields: SystemFields, digits: int) -> str:
    """Format a score with its standard deviation over runs and its significance marker."""
    text = format_percent(fields["score"], digits)
    standard_deviation = fields.get("sd", math.nan)
    if not math.isnan(standard_deviation):
        text += f" ± {format_percent(standard_deviation, digits)}"
    p_value = fields.get("p_value", math.nan)
    for marker, level in reversed(SIGNIFICANCE_MARKERS.items()):
        if p_value < level:
            return text + marker
    return text


def _build_statistics_columns(
    systems: ScoresBySystem, method: ComparisonMethod, digits: int
) -> list[_Column]:
    """Return the interval of each system, and its difference from the baseline with a p-value."""
    columns = []
    if method.has_tests:
        intervals = [
            format_interval(fields["low"], fields["high"], digits) for fields in systems.values()
        ]
        columns.append(_Column(format_interval_heading(method.confidence), intervals))
    _, *candidates = systems.values()
    if not candidates:
        return columns
    differences = [f"{100 * fields['delta']:+.{digits}f}" for fields in candidates]
    columns.append(_Column("difference", ["", *differences]))
    if method.has_tests:
        p_values = [_format_p_value(fields["p_value"]) for fields in candidates]
        columns.append(_Column("p", ["", *p_values]))
    return columns


def _format_p_value(p_value: float) -> str:
    if p_value < _MIN_PRINTED_P_VALUE:
        return f"< {_MIN_PRINTED_P_VALUE}"
    return f"{p_value:.4f}"


def _describe_scores(systems: ScoresBySystem, method: ComparisonMethod) -> list[str]:
    """Return the sentences that explain the deviations and the markers in the score cells."""
    multi_run_mask = [_has_several_runs(fields) for fields in systems.values()]
    sentences = []
    if any(multi_run_mask):
        sentences.append("Mean ± standard deviation over runs.")
    if not method.has_tests or len(systems) < 2:
        return sentences
    levels = ", ".join(f"{marker} p < {p}" for marker, p in SIGNIFICANCE_MARKERS.items())
    baseline_name = next(iter(systems))
    tests = _describe_tests(multi_run_mask, method.units, method.resample_count)
    sentences.append(f"{levels} against {baseline_name}: two-sided {tests}.")
    if any(multi_run_mask) and not all(multi_run_mask):
        sentences.append(
            "A single run is assumed to have the variance of the runs that it is tested against."
        )
    return sentences


def _describe_intervals(systems: ScoresBySystem, method: ComparisonMethod) -> str:
    sentence = f"Intervals: Wilson's with a design effect over {method.units}"
    if any(map(_has_several_runs, systems.values())):
        sentence += ", and Student's over runs"
    return f"{sentence}."


def _describe_tests(multi_run_mask: list[bool], units: str, resample_count: int) -> str:
    """Name the tests that were used, given whether each system has several runs."""
    is_baseline_multi_run, *candidate_mask = multi_run_mask
    tests = []
    if not is_baseline_multi_run and not all(candidate_mask):
        tests.append(f"paired permutation test over {units} (up to {resample_count:,} resamples)")
    if any(multi_run_mask):
        tests.append(
            f"Welch's t-test on the runs' variance plus that of a paired jackknife over {units}"
        )
    description = " or, with several runs, ".join(tests)
    if len(candidate_mask) > 1:
        description += ", with Holm's correction"
    return description
