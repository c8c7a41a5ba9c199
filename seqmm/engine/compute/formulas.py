"""The definitions of precision, recall, F-scores, accuracy and their means."""

import math
from typing import NamedTuple

import numpy as np


class LabelCounts(NamedTuple):
    """The counts that determine a score, as three arrays of the same shape.

    Each element belongs to one label, or to the pooled labels of a micro average. The formulas
    below are elementwise and return an array of that shape.

    Attributes:
        tp: The true positives.
        support: The number of references, TP + FN.
        predicted: The number of predictions, TP + FP.
    """

    tp: np.ndarray
    support: np.ndarray
    predicted: np.ndarray

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> "LabelCounts":
        """View `rows`, of shape (3, ...), as the three arrays."""
        return cls(rows[0], rows[1], rows[2])  # Indexing is faster than iterating over an array.


def compute_precision(counts: LabelCounts, zero_division: float) -> np.ndarray:
    """Compute TP / (TP + FP)."""
    return divide_with_default(counts.tp, counts.predicted, zero_division)


def compute_recall(counts: LabelCounts, zero_division: float) -> np.ndarray:
    """Compute TP / (TP + FN)."""
    return divide_with_default(counts.tp, counts.support, zero_division)


def compute_f1(counts: LabelCounts, zero_division: float) -> np.ndarray:
    """Compute 2 TP / (2 TP + FP + FN), which is defined even if precision or recall is 0/0."""
    return divide_with_default(2 * counts.tp, counts.support + counts.predicted, zero_division)


def compute_fbeta(counts: LabelCounts, zero_division: float, beta: float) -> np.ndarray:
    """Compute the F-score that weights recall `beta` times as much as precision."""
    numerator = (1 + beta**2) * counts.tp
    denominator = beta**2 * counts.support + counts.predicted
    return divide_with_default(numerator, denominator, zero_division)


def compute_label_accuracy(counts: LabelCounts, token_count: np.ndarray) -> np.ndarray:
    """Compute each label's one-vs-rest accuracy, (TP + TN) / `token_count`."""
    error_counts = counts.support + counts.predicted - 2 * counts.tp
    return divide_with_default(token_count - error_counts, token_count, math.nan)


def compute_weighted_mean(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average `scores` over the first axis, which has one element for each label.

    `weights` broadcasts against `scores`. As in scikit-learn, NaN scores are excluded. The result
    is NaN where the remaining weights sum to 0.
    """
    undefined_mask = np.isnan(scores)
    if np.count_nonzero(undefined_mask):
        scores = np.where(undefined_mask, 0, scores)
        weights = np.where(undefined_mask, 0, weights)
    return divide_with_default(np.add.reduce(scores * weights), np.add.reduce(weights), math.nan)


def divide_with_default(
    numerator: np.ndarray, denominator: np.ndarray, default: float
) -> np.ndarray:
    """Divide elementwise, with the result `default` where `denominator` is 0."""
    if denominator.ndim:
        is_defined = np.count_nonzero(denominator) == denominator.size
    else:  # `np.count_nonzero` would convert a NumPy scalar to an array.
        is_defined = bool(denominator)
    if is_defined:
        return numerator / denominator
    quotient = np.empty(numerator.shape)
    quotient.fill(default)
    return np.divide(numerator, denominator, out=quotient, where=denominator.astype(bool))
