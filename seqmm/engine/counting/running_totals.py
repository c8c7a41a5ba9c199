"""The immutable sums of a `CountAccumulator`. An interrupted update leaves them consistent."""

from typing import NamedTuple

import numpy as np

from .events import Event, FirstOccurrence
from .span_plan import MatchingRule, SpanPlan, build_matching_conflict_error
from .sparse_counts import BUCKET_COUNT, SparseCounts, assign_buckets, sum_counts


class RunningTotals(NamedTuple):
    """All that has been counted.

    Attributes:
        parts: Partial sums in decreasing order of size, whose sum is the total.
        row_count: The number of rows counted.
        first_occurrences: The first occurrence of each event, with row indices among all rows.
        span_plan: How the spans were matched. None for two inputs of tags.
        alternative: The totals of the same rows under the other matching rule, while a later batch
            can still select that rule. Otherwise None.
    """

    parts: tuple[SparseCounts, ...]
    row_count: int
    first_occurrences: dict[Event, FirstOccurrence]
    span_plan: SpanPlan | None = None
    alternative: "RunningTotals | None" = None

    def with_batch(
        self,
        counts: SparseCounts,
        row_count: int,
        first_occurrences: dict[Event, FirstOccurrence],
        span_plan: SpanPlan | None,
    ) -> "RunningTotals":
        """Return the totals after `row_count` further rows, with no alternative."""
        # Summing only parts of similar size avoids sorting all keys again for each batch.
        parts = list(self.parts)
        while parts and len(parts[-1].keys) <= 2 * len(counts.keys):
            counts = sum_counts([parts.pop(), counts])
        parts.append(counts)

        all_occurrences = self.first_occurrences
        if first_occurrences:
            new_occurrences = {
                event: occurrence._replace(row_index=self.row_count + occurrence.row_index)
                for event, occurrence in first_occurrences.items()
            }
            all_occurrences = new_occurrences | all_occurrences
        return RunningTotals(tuple(parts), self.row_count + row_count, all_occurrences, span_plan)

    def with_buckets(self, new_row_count: int) -> "RunningTotals":
        """Regroup rows into buckets if growing to `new_row_count` rows exceeds `BUCKET_COUNT`."""
        if not self.row_count <= BUCKET_COUNT < new_row_count:
            return self
        parts = [
            part.with_groups(assign_buckets(part.get_group_indices(), new_row_count))
            for part in self.parts
        ]
        return self._replace(parts=tuple(parts))

    def with_matching_rule(self, matching_rule: MatchingRule) -> "RunningTotals":
        """Return the totals of span input under `matching_rule`.

        Raises:
            InputError: If the rows were counted only under the other rule.
        """
        if self.get_span_plan().matching_rule == matching_rule:
            return self
        if self.alternative is None:
            raise build_matching_conflict_error()
        return self.alternative._replace(alternative=self._replace(alternative=None))

    def with_totals(self, other: "RunningTotals", is_by_group: bool) -> "RunningTotals":
        """Return the totals after the rows of `other`, which has the same codes and matching rule.

        Raises:
            InputError: If the spans of the two were counted in different offset units.
        """
        span_plan = self.span_plan
        if span_plan is not None:
            span_plan = span_plan.merge(other.get_span_plan())
        counts = sum_counts(other.parts)
        if not is_by_group:
            counts = counts.sum_over_groups()
            return self.with_batch(counts, other.row_count, other.first_occurrences, span_plan)

        total_row_count = self.row_count + other.row_count
        group_indices: np.ndarray = counts.get_group_indices() + self.row_count
        if other.row_count > BUCKET_COUNT:  # The groups are buckets already, so rotate them.
            counts = counts.with_groups(group_indices % BUCKET_COUNT)
        else:
            counts = counts.with_groups(assign_buckets(group_indices, total_row_count))
        totals = self.with_buckets(total_row_count)
        return totals.with_batch(counts, other.row_count, other.first_occurrences, span_plan)

    def get_span_plan(self) -> SpanPlan:
        """Return the plan of totals that are known to be of span input."""
        assert self.span_plan is not None
        return self.span_plan


def create_empty_totals(is_span_input: bool) -> RunningTotals:
    """Create the totals of no rows, which fit either matching rule."""
    if not is_span_input:
        return RunningTotals((), 0, {})
    alternative = RunningTotals((), 0, {}, SpanPlan(MatchingRule.MENTIONS))
    return RunningTotals((), 0, {}, SpanPlan(MatchingRule.OFFSETS), alternative)
