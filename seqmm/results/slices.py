"""`Slices`, a report for each subset of the rows, tokens or spans."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.compute.group_vectors import find_groups
from ..engine.compute.summaries import compute_summary
from ..engine.counting.decoding import NonOutsideTokens
from ..engine.counting.events import Event
from ..engine.counting.histograms import count_batch_events
from ..engine.counting.matching import BatchMatch, SpanPairs
from ..engine.counting.pairing import SpanArray
from ..engine.counting.sparse_counts import BUCKET_COUNT, EMPTY_COUNTS, SparseCounts
from ..engine.exceptions import Notice
from ..engine.inputs.vocabulary import NULL_CODE
from ..engine.messages import format_values
from ..engine.options import Options
from ..render.document import Document
from ..render.plot_loader import import_plots
from ..render.slice_tables import COLUMN_HEADINGS, SUPPORT_KEYS, build_slice_table
from .base import BaseResult
from .report import Report, build_signature_note
from .slice_assignment import BUILTIN_SLICE_NAMES, SliceAssignment
from .system_match import SystemMatch

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Slices(BaseResult, Mapping[str, Report]):
    """A mapping from the name of each non-empty slice to its `Report`. It prints as a table.

    The slices' counts sum to those of the whole input.

    Attributes:
        name: What the input is sliced by: "span_length", "sentence_length", "seen" or a column.
        reports: The report of each slice.
        signature: The version and every setting that affects a score.
        notes: How the input was interpreted.
        warnings: The likely problems with the input.

    Example:
        >>> import seqmm
        >>> corpus = seqmm.Corpus(
        ...     references=[["A"], ["A"]],
        ...     systems={"model": [["A"], ["B"]]},
        ...     columns={"language": ["en", "de"]},
        ... )
        >>> slices = corpus.by("language")
        >>> slices["en"]["accuracy"], slices.mean["accuracy"]
        (1.0, 0.5)
    """

    name: str
    reports: dict[str, Report]
    signature: str
    notes: tuple[Notice, ...]
    warnings: list[Notice]

    def __getitem__(self, name: str) -> Report:
        return self.reports[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.reports)

    def __len__(self) -> int:
        return len(self.reports)

    @property
    def mean(self) -> dict[str, float]:
        """The unweighted mean of each score in the table, over the slices that have the score."""
        rows = self.get_table_rows().values()
        means = {}
        for key in COLUMN_HEADINGS:
            scores = [row[key] for row in rows if key in row]
            if scores and key not in SUPPORT_KEYS:
                means[key] = float(np.mean(scores))
        return means

    def get_table_rows(self) -> dict[str, dict[str, float]]:
        """Select the values that the printed table shows.

        Returns:
            For each slice, its main scores with their bounds, and its support. A slice without any
            reference or predicted span has no span scores, so it does not lower `mean`.
        """
        return {name: _select_table_values(report) for name, report in self.items()}

    def to_dict(self) -> dict[str, dict[str, float]]:
        """Convert all reports to plain dicts.

        Returns:
            The result of `Report.to_dict` for each slice.
        """
        return {name: report.to_dict() for name, report in self.items()}

    def to_json_dict(self) -> dict[str, Any]:
        """Convert the table to the object that the app writes as JSON.

        Returns:
            A dict whose key "slices" has the values of `records`, by slice name.
        """
        return {"slices": self._build_uniform_rows()}

    def records(self) -> list[dict[str, Any]]:
        """Convert the slices to the rows of one table.

        Returns:
            One dict for each slice, with "slice" and the values of `get_table_rows`. A value that
            only other slices have is None.
        """
        return [{"slice": name, **row} for name, row in self._build_uniform_rows().items()]

    def to_document(self, digits: int = 2) -> Document:
        """Lay out the slices as a table. `render` accepts the same keywords.

        Args:
            digits: The number of decimal places of a percentage.

        Returns:
            The table and notes, independent of an output format. Slices by a column end with their
            mean.
        """
        mean = None if self.name in BUILTIN_SLICE_NAMES else self.mean
        table = build_slice_table(self.name, self.get_table_rows(), mean, digits)
        return Document([table], [*self.notes, build_signature_note(self.signature)])

    def plot(self) -> "Figure":
        """Plot each slice's span F1, or else its accuracy, and support. This requires matplotlib.

        Returns:
            A matplotlib figure.
        """
        return import_plots().plot_slices(self.name, self.get_table_rows())

    def _build_uniform_rows(self) -> dict[str, dict[str, float | None]]:
        """Return the table's rows with the same keys in each, and None for a missing value."""
        rows = self.get_table_rows()
        empty_row = dict.fromkeys(key for row in rows.values() for key in row)
        return {name: empty_row | row for name, row in rows.items()}


def _select_table_values(report: Report) -> dict[str, float]:
    has_spans = any(scores.support or scores.fp for scores in report.span_averages.values())
    values = {}
    for column_key in COLUMN_HEADINGS:
        is_span_score = column_key.startswith("span_") and column_key not in SUPPORT_KEYS
        if is_span_score and not has_spans:
            continue
        for key in (column_key, f"{column_key}_low", f"{column_key}_high"):
            if key in report.summary.overall:
                values[key] = report[key]
    return values


def compute_slices(
    name: str,
    match: SystemMatch,
    assignment: SliceAssignment,
    options: Options,
    groups: np.ndarray | None,
    notes: Sequence[Notice],
) -> Slices:
    """Validate the whole input, and score each non-empty slice of `assignment`."""
    options_without_intervals = replace(options, confidence=None)
    total_summary = compute_summary(match.total_state, options_without_intervals)
    signature = total_summary._replace(options=options).build_signature(groups)
    row_buckets = match.compute_row_buckets(groups) if options.confidence else None
    if assignment.row_slices is None:
        slice_counts = _count_item_slices(match, assignment, row_buckets)
    else:
        slice_count = len(assignment.names)
        slice_counts = count_row_slices(match, assignment.row_slices, slice_count, row_buckets)

    reports = {}
    for slice_name, counts in zip(assignment.names, slice_counts, strict=True):
        if not len(counts.keys):
            continue
        has_multiple_groups = len(find_groups(counts)) > 1
        slice_options = options if has_multiple_groups else options_without_intervals
        state = match.total_state._replace(counts=counts)
        summary = compute_summary(state, slice_options, is_slice=True)
        if assignment.token_slices is not None and "tokens" not in summary.overall:
            # An unseen span can consist of seen tokens, which leaves its slice without tokens.
            summary = summary._replace(overall=summary.overall | {"tokens": 0})
        slice_signature = f"{signature}|{name}:{slice_name}"
        reports[slice_name] = Report(summary, (), slice_signature, is_paired=options.spans)

    all_notes = (*notes, *total_summary.notes, *_describe_macro_notes(reports))
    return Slices(name, reports, signature, all_notes, total_summary.warnings)


def _describe_macro_notes(reports: Mapping[str, Report]) -> list[Notice]:
    """Return one note that lists the slices with a note on their macro scores."""
    slice_names = [name for name, report in reports.items() if report.notes]
    if not slice_names:
        return []
    note = Notice(
        f"In {format_values(slice_names)}, a macro score includes labels that only the slice's"
        " predictions have. The notes of each slice's report give the score without them.",
        code="slice_prediction_only_labels",
    )
    return [note]


def group_indices_by_slice(slice_indices: np.ndarray, slice_count: int) -> list[np.ndarray]:
    """Return, for each slice, the sorted indices at which `slice_indices` has that slice."""
    # NumPy's stable sort is a radix sort for small integer types.
    order = slice_indices.astype(np.min_scalar_type(slice_count)).argsort(kind="stable")
    end_indices = np.bincount(slice_indices, minlength=slice_count).cumsum()
    return np.split(order, end_indices[:-1])


def count_row_slices(
    match: SystemMatch, row_slices: np.ndarray, slice_count: int, row_buckets: np.ndarray | None
) -> Iterator[SparseCounts]:
    """Yield the counts of each slice of whole rows, split by bucket if `row_buckets` is given."""
    # Count all slices in one pass, with the slice and the bucket packed into the group index.
    if row_buckets is None:
        bucket_count = 1
        row_groups = row_slices
    else:
        bucket_count = BUCKET_COUNT
        row_groups = row_slices * BUCKET_COUNT + row_buckets
    counts = count_batch_events(match.batch_match, match.vocabulary, row_groups)
    cell_slices, cell_buckets = np.divmod(counts.get_group_indices(), bucket_count)
    for cell_indices in group_indices_by_slice(cell_slices, slice_count):
        yield counts.take(cell_indices).with_groups(cell_buckets[cell_indices])


def _count_item_slices(
    match: SystemMatch, assignment: SliceAssignment, row_buckets: np.ndarray | None
) -> Iterator[SparseCounts]:
    """Yield the counts of each slice of tokens and spans."""
    for slice_match in _split_batch_match(match.batch_match, assignment):
        has_tokens = slice_match.token_counts is not None and slice_match.token_counts.any()
        has_spans = slice_match.spans is not None and len(slice_match.spans.events) > 0
        if has_tokens or has_spans:
            yield count_batch_events(slice_match, match.vocabulary, row_buckets)
        else:
            yield EMPTY_COUNTS


def _split_batch_match(
    batch_match: BatchMatch, assignment: SliceAssignment
) -> Iterator[BatchMatch]:
    """Yield a match for each slice, with all rows but only the slice's tokens and spans."""
    slice_count = len(assignment.names)
    row_offsets = batch_match.row_offsets
    once_per_row = np.ones(len(row_offsets) - 1, np.int64)
    # Coverage is counted by row, so it cannot be attributed to a slice of spans.
    row_event_counts = {Event.COVERAGE_UNKNOWN: once_per_row}
    if assignment.token_slices is None:
        # Without tokens, this event provides the number of sequences.
        row_event_counts[Event.OFFSET_ROW] = once_per_row
    empty_match = BatchMatch(row_offsets, None, None, None, row_event_counts, {})

    slice_matches = [empty_match] * slice_count
    if batch_match.spans is not None and assignment.assign_spans is not None:
        pairs, pair_slices = _assign_span_pairs(batch_match.spans, assignment.assign_spans)
        slice_matches = [
            empty_match._replace(spans=pairs.take(pair_indices))
            for pair_indices in group_indices_by_slice(pair_slices, slice_count)
        ]
    tokens = batch_match.tokens
    if tokens is None or assignment.token_slices is None:
        yield from slice_matches
        return

    non_outside_slices = assignment.token_slices.take(tokens.indices)
    for slice_match, token_indices, non_outside_indices in zip(
        slice_matches,
        group_indices_by_slice(assignment.token_slices, slice_count),
        group_indices_by_slice(non_outside_slices, slice_count),
        strict=True,
    ):
        slice_tokens = NonOutsideTokens(*(array.take(non_outside_indices) for array in tokens))
        token_counts = np.diff(token_indices.searchsorted(row_offsets))
        yield slice_match._replace(token_counts=token_counts, tokens=slice_tokens)


def _assign_span_pairs(
    pairs: SpanPairs, assign_spans: Callable[[SpanArray], np.ndarray]
) -> tuple[SpanPairs, np.ndarray]:
    """Return the pairs and the slice of each.

    A pair whose spans are in different slices is split into a missed and a spurious span.
    """
    pair_count = len(pairs.events)
    reference_slices = assign_spans(pairs.references)
    # A prediction can be in another slice only if its bounds differ from its reference's.
    start_mismatch_mask = pairs.references.starts != pairs.predictions.starts
    end_mismatch_mask = pairs.references.ends != pairs.predictions.ends
    shifted_indices = (start_mismatch_mask | end_mismatch_mask).nonzero()[0]
    prediction_slices = assign_spans(pairs.predictions.take(shifted_indices))
    split_mask = prediction_slices != reference_slices[shifted_indices]
    split_indices = shifted_indices[split_mask]

    # Append each split prediction as a spurious span, and mark its original pair as missed.
    split_predictions = pairs.predictions.take(split_indices)
    references = pairs.references.concatenate(split_predictions)
    references.types[pair_count:] = NULL_CODE
    predictions = pairs.predictions.concatenate(split_predictions)
    predictions.types[split_indices] = NULL_CODE
    events = np.append(pairs.events, np.full(len(split_indices), Event.SPURIOUS.value))
    events[split_indices] = Event.MISSED.value
    pair_slices = np.append(reference_slices, prediction_slices[split_mask])
    return SpanPairs(events, references, predictions), pair_slices
