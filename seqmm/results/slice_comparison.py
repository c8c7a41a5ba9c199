"""Compare systems on each slice of one corpus, as if each slice were a corpus of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..engine.compute.metric_keys import ACCURACY_KEYS, MetricKey
from ..engine.compute.summaries import Summary, compute_summary
from ..engine.counting.sparse_counts import assign_buckets
from ..engine.counting.state import CountState
from ..engine.exceptions import InputError, Notice
from ..engine.inputs.containers import SequencesLike
from ..engine.messages import format_value, format_values
from ..engine.tags import OUTSIDE
from .comparison import (
    Comparison,
    ComparisonSetup,
    MatchedSystems,
    compare_states,
    prepare_comparison,
)
from .comparison_arguments import SystemsByRow
from .corpus_comparison import CorpusComparison, check_dataset_names, compute_mean_scores
from .slice_assignment import assign_by_column, assign_by_sentence_length
from .slices import count_row_slices, group_indices_by_slice
from .system_match import SystemMatch
from .system_notices import collect_notes, collect_warnings


def compare_slices(
    name: str,
    column: SequencesLike,
    systems: MatchedSystems,
    systems_by_row: SystemsByRow,
    metrics: Sequence[str],
    groups: np.ndarray | None,
    has_runs: bool,
) -> CorpusComparison:
    """Compare the systems on each value of `column`, which is None for a built-in slicing `name`.

    The remaining arguments are those of `compare_systems`.
    """
    first_match, _ = next(iter(systems.values()))
    slice_names, row_slices = _assign_rows(name, column, first_match)
    check_dataset_names(slice_names)
    slice_count = len(slice_names)
    row_buckets, group_counts = _assign_slice_buckets(row_slices, slice_count, groups)
    counts_by_system = {
        system_name: list(count_row_slices(match, row_slices, slice_count, row_buckets))
        for system_name, (match, _) in systems.items()
    }
    setup = prepare_comparison(systems, systems_by_row, metrics, groups, has_runs)

    comparisons = {}
    for slice_index, slice_name in enumerate(slice_names):
        states = {
            system_name: match.total_state._replace(
                counts=counts_by_system[system_name][slice_index]
            )
            for system_name, (match, _) in systems.items()
        }
        if not all(len(state.counts.keys) for state in states.values()):
            continue  # The slice has no rows, or all its tokens are masked.
        user_group_count = None if groups is None else group_counts[slice_index]
        comparisons[slice_name] = _compare_slice(states, setup, user_group_count)

    undefined_warnings = _check_undefined_metrics(name, comparisons, metrics)
    comparisons = {key: comparison for key, comparison in comparisons.items() if comparison.scores}
    return CorpusComparison(
        comparisons=comparisons,
        means=compute_mean_scores(list(comparisons.values()), metrics),
        by=name,
        warnings=[*collect_warnings(setup.summaries), *undefined_warnings],
        notes=(*collect_notes(setup.summaries), *collect_notes(comparisons)),
    )


def _assign_rows(
    name: str, column: SequencesLike, match: SystemMatch
) -> tuple[list[str], np.ndarray]:
    """Return the names of the slices and the slice index of each row."""
    assignment = None
    if column is not None:
        assignment = assign_by_column(match, name, column)
    elif name == "sentence_length":
        assignment = assign_by_sentence_length(match)
    if assignment is None or assignment.row_slices is None:
        raise InputError(
            "In a comparison, `by` must have one value for each sequence, but"
            f" {format_value(name)} has one for each token or span.",
            code="comparison_requires_row_slices",
            hint="Set `by` to a column such as the language, or to sentence_length.",
        )
    return assignment.names, assignment.row_slices


def _assign_slice_buckets(
    row_slices: np.ndarray, slice_count: int, groups: np.ndarray | None
) -> tuple[np.ndarray, list[int]]:
    """Return the bucket of each row within its slice, and the number of groups in each slice."""
    if groups is None:
        groups = np.arange(len(row_slices))
    row_buckets = np.zeros(len(row_slices), np.int64)
    group_counts = []
    for row_indices in group_indices_by_slice(row_slices, slice_count):
        # Number the slice's groups in order of first occurrence, as `parse_groups` does.
        _, first_indices, sorted_groups = np.unique(
            groups[row_indices], return_index=True, return_inverse=True
        )
        slice_groups = first_indices.argsort().argsort()[sorted_groups]
        row_buckets[row_indices] = assign_buckets(slice_groups, len(first_indices))
        group_counts.append(len(first_indices))
    return row_buckets, group_counts


def _compare_slice(
    states: Mapping[str, CountState], setup: ComparisonSetup, user_group_count: int | None
) -> Comparison:
    """Compare the systems in those metrics that are defined on the counts of one slice."""
    summaries = {}
    for name, state in states.items():
        total_state = state._replace(counts=state.counts.sum_over_groups())
        summaries[name] = compute_summary(total_state, setup.summaries[name].options, is_slice=True)
    keys = {metric: key for metric, key in setup.keys.items() if _is_defined(metric, summaries)}
    return compare_states(states, replace(setup, keys=keys, summaries=summaries), user_group_count)


def _is_defined(metric: str, summaries: Mapping[str, Summary]) -> bool:
    """Return whether the references or any system has a token or span that `metric` counts."""
    key = MetricKey.parse(metric)
    if key.is_average and any(metric not in summary.overall for summary in summaries.values()):
        return False
    if metric in ACCURACY_KEYS:
        return True
    if any(key.level not in summary.levels for summary in summaries.values()):
        return False
    return any(_has_counted_items(key, summary) for summary in summaries.values())


def _has_counted_items(key: MetricKey, summary: Summary) -> bool:
    for label, row in summary.levels[key.level].get_label_rows().items():
        if _is_label_included(key, label) and (row["support"] or row["fp"]):
            return True
    return False


def _is_label_included(key: MetricKey, label: str) -> bool:
    if not key.is_average:
        return label == key.name
    return label != OUTSIDE or not key.name.startswith("non_o_")


def _check_undefined_metrics(
    name: str, comparisons: Mapping[str, Comparison], metrics: Sequence[str]
) -> list[Notice]:
    """Return a warning for each metric that some slices lack, and raise if all slices lack one."""
    warnings = []
    for metric in metrics:
        slice_names = [key for key, result in comparisons.items() if metric not in result.scores]
        if len(slice_names) == len(comparisons):
            raise InputError(
                f"{metric} is undefined for every value of {format_value(name)}, because neither"
                " the references nor the predictions have a label that it counts.",
                code="metric_undefined",
                hint="Set `metric` to another score.",
            )
        if slice_names:
            message = (
                f"{metric} is undefined in {format_values(slice_names)}, so the table and its mean"
                " include only the other values."
            )
            warnings.append(Notice(message, code="metric_undefined_in_slice"))
    return warnings
