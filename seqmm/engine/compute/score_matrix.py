"""Compute all scores of a count vector as one matrix, with a row for each label and average."""

from collections.abc import Sequence

import numpy as np

from ..counting.events import SPAN_LEVEL, TOKEN_LEVEL, Event
from ..options import Options
from ..tags import OUTSIDE
from .count_layout import CountLayout
from .formulas import (
    LabelCounts,
    compute_f1,
    compute_fbeta,
    compute_label_accuracy,
    compute_precision,
    compute_recall,
    compute_weighted_mean,
)
from .metric_keys import MetricKey

AverageId = tuple[int, str]  # The level and the name, such as (SPAN_LEVEL, "macro").
_PooledCounts = dict[AverageId, np.ndarray | LabelCounts]

_FORMULAS = {"precision": compute_precision, "recall": compute_recall, "f1": compute_f1}

# The averages that are means of per-label scores. All others are scores of pooled counts.
MEAN_AVERAGES: tuple[AverageId, ...] = (
    (TOKEN_LEVEL, "macro"),
    (SPAN_LEVEL, "macro"),
    (TOKEN_LEVEL, "weighted"),
    (SPAN_LEVEL, "weighted"),
    (TOKEN_LEVEL, "non_o_macro"),
)
_MACRO_MEANS = slice(0, 2)
_WEIGHTED_MEANS = slice(2, 4)


class ScoreMatrix:
    """The scores of one count vector, or of many resampled vectors at once.

    The rows are the token labels, then the span types, then the averages. `vectors` has the shape
    (layout.width,) or (layout.width, sample_count). In the second case, every array below has an
    additional last axis of length sample_count.

    Attributes:
        scores: Shape (row_count, len(measures)).
        counts: The TP, support and predicted count that each row covers, each of shape
            (row_count,).
        average_rows: The row index of each average.
        mean_weights: The weight of each label in each mean, with shape
            (name_count, len(MEAN_AVERAGES)).
        token_count: The number of scored tokens, with shape ().
    """

    def __init__(
        self, vectors: np.ndarray, layout: CountLayout, options: Options, measures: Sequence[str]
    ) -> None:
        self._layout = layout
        self._options = options
        self._event_totals = vectors[layout.event_offset :]
        correct_token_count = self._get_total(Event.CORRECT_TOKEN)
        self.token_count = correct_token_count + self._get_total(Event.INCORRECT_TOKEN)

        label_blocks = layout.get_label_blocks(vectors)
        name_count = label_blocks.shape[1]
        pooled_counts = self._pool_counts(label_blocks)
        self.average_rows = {average: row for row, average in enumerate(pooled_counts, name_count)}
        average_blocks = np.array(list(pooled_counts.values())).swapaxes(0, 1)
        self.counts = LabelCounts.from_rows(np.concatenate([label_blocks, average_blocks], axis=1))
        _, support, predicted = self.counts

        scores_by_measure = [self._compute_measure(measure) for measure in measures]
        self.scores = np.array(scores_by_measure).swapaxes(0, 1)

        # The rows of MEAN_AVERAGES hold scores of pooled counts so far. Replace them.
        self.mean_weights = self._compute_mean_weights(support[:name_count], predicted[:name_count])
        means = self._compute_means(self.scores[:name_count])
        for mean_index, average in enumerate(MEAN_AVERAGES):
            if average in self.average_rows:
                self.scores[self.average_rows[average]] = means[mean_index]

    def get_row_index(self, key: MetricKey) -> int:
        """Return the row of the label or average that `key` names."""
        if key.is_average:
            return self.average_rows[key.level, key.name]
        first_row: int = self._layout.name_slices[key.level].start
        return first_row + self._layout.names[key.level].index(key.name)

    def _get_total(self, event: Event) -> np.ndarray:
        return self._event_totals[int(event)]  # NumPy indexes faster with a plain int.

    def _pool_counts(self, label_blocks: np.ndarray) -> _PooledCounts:
        """Return the TP, support and predicted count that each average covers."""
        layout = self._layout
        pooled: _PooledCounts = {}
        for level, name_slice in enumerate(layout.name_slices):
            level_totals = np.add.reduce(label_blocks[:, name_slice], axis=1)
            pooled[level, "micro"] = level_totals
            pooled[level, "macro"] = level_totals
            pooled[level, "weighted"] = level_totals

        if layout.has_outside_label:
            non_outside_totals = pooled[TOKEN_LEVEL, "micro"]
            labels = layout.names[TOKEN_LEVEL]
            if OUTSIDE in labels:
                non_outside_totals = non_outside_totals - label_blocks[:, labels.index(OUTSIDE)]
            pooled[TOKEN_LEVEL, "non_o_micro"] = non_outside_totals
            pooled[TOKEN_LEVEL, "non_o_macro"] = non_outside_totals

        pooled |= self._pool_accuracy_counts()
        if self._options.partial:
            pooled |= self._pool_partial_counts(LabelCounts(*pooled[SPAN_LEVEL, "micro"]))
        return pooled

    def _pool_accuracy_counts(self) -> _PooledCounts:
        """Return counts whose recall is the token accuracy and the sequence accuracy."""
        correct_tokens = self._get_total(Event.CORRECT_TOKEN)
        correct_sequences = self._get_total(Event.CORRECT_SEQUENCE)
        sequence_count = correct_sequences + self._get_total(Event.INCORRECT_SEQUENCE)
        token_counts = LabelCounts(correct_tokens, self.token_count, self.token_count)
        sequence_counts = LabelCounts(correct_sequences, sequence_count, sequence_count)
        return {
            (TOKEN_LEVEL, "accuracy"): token_counts,
            (TOKEN_LEVEL, "sequence_accuracy"): sequence_counts,
        }

    def _pool_partial_counts(self, exact: LabelCounts) -> _PooledCounts:
        """Return the counts of the partial-credit averages, given those of exact matching."""
        wrong_boundary_count = self._get_total(Event.WRONG_BOUNDARY)
        same_boundary_count = exact.tp + self._get_total(Event.WRONG_TYPE)
        overlap_count = wrong_boundary_count + self._get_total(Event.WRONG_BOTH)
        pooled: _PooledCounts = {
            (SPAN_LEVEL, "boundary"): exact._replace(tp=same_boundary_count),
            (SPAN_LEVEL, "partial"): exact._replace(tp=same_boundary_count + overlap_count / 2),
            (SPAN_LEVEL, "overlap"): exact._replace(tp=exact.tp + wrong_boundary_count),
        }
        if self._layout.has_coverage:
            reference_size = self._get_total(Event.COVERED_BY_REFERENCE)
            prediction_size = self._get_total(Event.COVERED_BY_PREDICTION)
            union_size = self._get_total(Event.COVERED_BY_EITHER)
            intersection_size = reference_size + prediction_size - union_size
            pooled[SPAN_LEVEL, "coverage"] = LabelCounts(
                intersection_size, reference_size, prediction_size
            )
        return pooled

    def _compute_measure(self, measure: str) -> np.ndarray:
        """Apply one formula to the counts of every row."""
        if measure == "accuracy":
            return compute_label_accuracy(self.counts, self.token_count)
        zero_division = self._options.zero_division_value
        if measure == "fbeta":
            return compute_fbeta(self.counts, zero_division, self._options.beta or 0)
        return _FORMULAS[measure](self.counts, zero_division)

    def _compute_mean_weights(self, support: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Compute `mean_weights` from the labels' counts."""
        layout = self._layout
        presence = np.sign(support + predicted)  # 1 if the label occurs, otherwise 0.
        weights = np.zeros((len(support), len(MEAN_AVERAGES), *support.shape[1:]))
        for mean_index, (level, average_name) in enumerate(MEAN_AVERAGES):
            name_slice = layout.name_slices[level]
            if average_name == "weighted":
                weights[name_slice, mean_index] = support[name_slice]
            elif layout.is_pinned[level]:
                weights[name_slice, mean_index] = 1
            else:
                weights[name_slice, mean_index] = presence[name_slice]
            if average_name == "non_o_macro" and OUTSIDE in layout.names[level]:
                weights[layout.names[level].index(OUTSIDE), mean_index] = 0
        return weights

    def _compute_means(self, label_scores: np.ndarray) -> np.ndarray:
        """Average the labels' scores, with the result shape (len(MEAN_AVERAGES), measure_count)."""
        means = compute_weighted_mean(label_scores[:, None], self.mean_weights[:, :, None])
        if np.count_nonzero(np.isnan(means)):
            # As in scikit-learn, a weighted mean without any support equals the macro mean.
            weighted_means = means[_WEIGHTED_MEANS]
            np.copyto(weighted_means, means[_MACRO_MEANS], where=np.isnan(weighted_means))
            means[np.isnan(means)] = self._options.zero_division_value
        return means


def compute_metric(
    key: MetricKey, vectors: np.ndarray, layout: CountLayout, options: Options
) -> np.ndarray:
    """Compute one score for `vectors` of shape (layout.width, ...). The result has shape (...)."""
    matrix = ScoreMatrix(vectors, layout, options, [key.measure])
    return matrix.scores[matrix.get_row_index(key), 0]
