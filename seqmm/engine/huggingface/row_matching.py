"""Identifies the dataset of an evaluation and each of its rows, in any order, by their content."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..exceptions import InputError
from ..messages import format_count
from .evaluation_rows import EvaluationRows
from .word_positions import NO_SOURCE_ROW, WordAligner

_INPUTS_HINT = (
    'Add include_for_metrics=["inputs"] to the TrainingArguments, so that the rows can be'
    " identified by their subwords."
)
_ORDER_HINT = "Alternatively, evaluate all rows in their order, without grouping by length."


class RowMatch(NamedTuple):
    """An evaluation, and the dataset that its rows are from."""

    aligner: WordAligner
    rows: EvaluationRows
    source_rows: np.ndarray  # (row_count,) each dataset row's index in `rows`, or `NO_SOURCE_ROW`


class _RowGroups(NamedTuple):
    """The rows of a dataset and of an evaluation, grouped by equal content."""

    dataset_order: np.ndarray  # (row_count,) the dataset's rows, sorted by group
    group_offsets: np.ndarray  # (group_count + 1,) indices into `dataset_order`
    evaluated_groups: np.ndarray  # (evaluated_count,) the group of each evaluated row

    @property
    def evaluated_counts(self) -> np.ndarray:
        """(group_count,) The number of evaluated rows in each group."""
        return np.bincount(self.evaluated_groups, minlength=len(self.group_offsets) - 1)

    @property
    def has_repeated_rows(self) -> bool:
        """Whether the evaluation has more rows of some group than the dataset has."""
        return bool((self.evaluated_counts > np.diff(self.group_offsets)).any())


def match_evaluation(
    aligners: Sequence[WordAligner], batches: Sequence[EvaluationRows]
) -> RowMatch | None:
    """Match the last evaluation in `batches` to a dataset, or return None if it is from none.

    With `batch_eval_metrics=True`, the batches of an interrupted evaluation may precede it.

    Raises:
        InputError: If rows are repeated, or cannot be identified and would score differently.
    """
    for first_index, candidates in _iter_evaluation_starts(aligners, batches):
        match = match_rows(candidates, EvaluationRows.concatenate(batches[first_index:]))
        if match is not None:
            return match

    rows = EvaluationRows.concatenate(batches)
    hashes = rows.labels.compute_hashes()
    for aligner in aligners:
        if _group_rows(aligner.label_hashes, hashes) is not None:
            raise InputError(
                f"The evaluation has {format_count(rows.labels.row_count, 'row')} from"
                f" {aligner.description} ({format_count(aligner.row_count, 'row')}), and some of"
                " them are repeated.",
                code="evaluation_row_mismatch",
                hint=[
                    "If the previous evaluation was interrupted, evaluate again.",
                    "With several processes, do not use an iterable dataset with"
                    " dispatch_batches=False, which repeats rows.",
                ],
            )
    return None


def _iter_evaluation_starts(
    aligners: Sequence[WordAligner], batches: Sequence[EvaluationRows]
) -> Iterator[tuple[int, Sequence[WordAligner]]]:
    """Yield each batch at which the last evaluation may begin, with the datasets it may be of."""
    remaining_count = sum(batch.labels.row_count for batch in batches)
    for index, batch in enumerate(batches):
        candidates = [aligner for aligner in aligners if aligner.row_count == remaining_count]
        if candidates:
            yield index, candidates
        remaining_count -= batch.labels.row_count

    # A subset has no known size. It has all batches, or else begins as the interrupted one did.
    yield 0, aligners
    for index in range(len(batches) - 1, 0, -1):
        if batches[index].labels.has_same_rows(batches[0].labels):
            yield index, aligners
            return


def match_rows(aligners: Sequence[WordAligner], rows: EvaluationRows) -> RowMatch | None:
    """Match `rows` to distinct rows of one dataset. Input ids are used before labels alone."""
    if rows.input_ids is not None:
        candidates = [aligner for aligner in aligners if aligner.input_ids is not None]
        match = _match_in_order(candidates, rows) or _match_in_any_order(candidates, rows)
        if match is not None:
            return match
        rows = rows._replace(input_ids=None)  # A collator may have changed the inputs.
    return _match_in_order(aligners, rows) or _match_in_any_order(aligners, rows)


def _match_in_order(aligners: Sequence[WordAligner], rows: EvaluationRows) -> RowMatch | None:
    """Match `rows` to the first rows of a dataset."""
    matches = []
    for aligner in aligners:
        if not aligner.labels.starts_with(rows.labels):
            continue
        if rows.input_ids is not None and not _starts_with_ids(aligner.input_ids, rows.input_ids):
            continue
        source_rows = np.arange(aligner.row_count)
        source_rows[rows.labels.row_count :] = NO_SOURCE_ROW
        matches.append(RowMatch(aligner, rows, source_rows))
    return _select_equivalent_match(matches)


def _starts_with_ids(ids: np.ndarray | None, prefix: np.ndarray) -> bool:
    return ids is not None and np.array_equal(ids[: len(prefix)], prefix)


def _match_in_any_order(aligners: Sequence[WordAligner], rows: EvaluationRows) -> RowMatch | None:
    evaluated_hashes = rows.labels.compute_hashes(rows.input_ids)
    matches = []
    for aligner in aligners:
        if rows.input_ids is None:
            dataset_hashes = aligner.label_hashes
        else:
            dataset_hashes = aligner.labels.compute_hashes(aligner.input_ids)
        groups = _group_rows(dataset_hashes, evaluated_hashes)
        if groups is not None and not groups.has_repeated_rows:
            match = RowMatch(aligner, rows, _assign_source_rows(groups))
            _check_assignment_is_irrelevant(match, groups)
            matches.append(match)
    return _select_equivalent_match(matches)


def _group_rows(dataset_hashes: np.ndarray, evaluated_hashes: np.ndarray) -> _RowGroups | None:
    """Group the rows by their hashes. Return None if an evaluated row is not in the dataset."""
    dataset_order = dataset_hashes.argsort(kind="stable")
    group_hashes, group_starts = np.unique(dataset_hashes[dataset_order], return_index=True)
    evaluated_groups = group_hashes.searchsorted(evaluated_hashes)
    if (group_hashes.take(evaluated_groups, mode="clip") != evaluated_hashes).any():
        return None
    group_offsets = np.append(group_starts, len(dataset_order))
    return _RowGroups(dataset_order, group_offsets, evaluated_groups)


def _assign_source_rows(groups: _RowGroups) -> np.ndarray:
    """Pair the evaluated rows of each group with its dataset rows, both in their own order."""
    evaluated_order = groups.evaluated_groups.argsort(kind="stable")
    sorted_groups = groups.evaluated_groups[evaluated_order]
    ranks_in_group = np.arange(len(sorted_groups)) - sorted_groups.searchsorted(sorted_groups)
    dataset_rows = groups.dataset_order[groups.group_offsets[sorted_groups] + ranks_in_group]
    source_rows = np.full(len(groups.dataset_order), NO_SOURCE_ROW)
    source_rows[dataset_rows] = evaluated_order
    return source_rows


def _check_assignment_is_irrelevant(match: RowMatch, groups: _RowGroups) -> None:
    """Check that the rows of each group are interchangeable, or have the same predictions."""
    keys = match.aligner.scoring_keys[groups.dataset_order]
    group_starts = groups.group_offsets[:-1]
    mixed_mask = np.minimum.reduceat(keys, group_starts) != np.maximum.reduceat(keys, group_starts)
    for group in (mixed_mask & (groups.evaluated_counts > 0)).nonzero()[0].tolist():
        start, end = groups.group_offsets[group : group + 2]
        row_indices = groups.dataset_order[start:end]
        source_rows = match.source_rows[row_indices]
        is_complete = NO_SOURCE_ROW not in source_rows
        if is_complete and match.aligner.has_same_predictions(match.rows, row_indices, source_rows):
            continue
        other_row = row_indices[(keys[start:end] != keys[start]).argmax()]
        raise _build_ambiguity_error(
            f"rows {row_indices[0]} and {other_row} of {match.aligner.description}", match
        )


def _select_equivalent_match(matches: list[RowMatch]) -> RowMatch | None:
    """Return the first of `matches`, which are to different datasets and must score alike."""
    if not matches:
        return None
    first_match, *other_matches = matches
    for match in other_matches:
        if not np.array_equal(_list_evaluated_keys(first_match), _list_evaluated_keys(match)):
            descriptions = f"{first_match.aligner.description} and {match.aligner.description}"
            raise _build_ambiguity_error(f"rows of {descriptions}", match)
    return first_match


def _list_evaluated_keys(match: RowMatch) -> np.ndarray:
    """Return the scoring key of each evaluated row, in the order of the evaluation."""
    evaluated_mask = match.source_rows != NO_SOURCE_ROW
    order = match.source_rows[evaluated_mask].argsort()
    return match.aligner.scoring_keys[evaluated_mask][order]


def _build_ambiguity_error(candidates: str, match: RowMatch) -> InputError:
    hints = [_INPUTS_HINT, _ORDER_HINT]
    if match.rows.input_ids is not None:
        hints = ["Evaluate all rows in their order, without grouping by length."]
    return InputError(
        f"The evaluation has reordered or omitted rows, and {candidates} cannot be distinguished:"
        " they have the same labels, but are not interchangeable.",
        code="indistinguishable_rows",
        hint=hints,
    )
