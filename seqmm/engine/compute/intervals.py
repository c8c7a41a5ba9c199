"""Wilson confidence intervals with a jackknife design effect and Student's t quantile.

Unless stated otherwise, each array has the shape (row_count,), with one element for each row of a
`ScoreMatrix`.
"""

from dataclasses import dataclass

import numpy as np

from ..counting.events import TOKEN_LEVEL
from ..options import Options
from .count_layout import CountLayout
from .group_vectors import GroupVectors
from .score_matrix import MEAN_AVERAGES, ScoreMatrix


@dataclass(frozen=True)
class ScoreIntervals:
    """The confidence interval of one measure in each row of `matrix`."""

    matrix: ScoreMatrix
    lower_bounds: np.ndarray
    upper_bounds: np.ndarray


@dataclass(frozen=True)
class _BinomialEstimate:
    """Each score as a binomial proportion, adjusted for the dependence within groups.

    Attributes:
        proportions: The proportion on the whole input.
        sample_sizes: The number of independent trials that would have the same variance.
        group_counts: Kish's effective number of groups.
    """

    proportions: np.ndarray
    sample_sizes: np.ndarray
    group_counts: np.ndarray


def compute_intervals(vectors: GroupVectors, measure: str, options: Options) -> ScoreIntervals:
    """Compute the interval of `measure`, at `options.confidence`, for every label and average."""
    confidence = options.confidence
    assert confidence
    matrix = ScoreMatrix(vectors.total, vectors.layout, options, [measure])
    scores = matrix.scores[:, 0]

    # F1 is not a proportion, but it increases with the Jaccard index TP / (TP + FP + FN), which
    # is one. The exception is a row that covers every token, where F1 equals the accuracy.
    support = matrix.counts.support
    accuracy_mask = (support == matrix.counts.predicted) & (support == matrix.token_count)
    jaccard_mask = (measure == "f1") & ~accuracy_mask

    estimate = _run_jackknife(vectors, matrix, measure, jaccard_mask, options)
    degrees_of_freedom = _compute_degrees_of_freedom(matrix, vectors.layout, estimate.group_counts)
    lower_bounds = _compute_wilson_lower_bound(
        estimate.proportions, estimate.sample_sizes, confidence, degrees_of_freedom
    )
    upper_bounds = 1 - _compute_wilson_lower_bound(
        1 - estimate.proportions, estimate.sample_sizes, confidence, degrees_of_freedom
    )
    lower_bounds = np.where(jaccard_mask, _convert_jaccard_to_f1(lower_bounds), lower_bounds)
    upper_bounds = np.where(jaccard_mask, _convert_jaccard_to_f1(upper_bounds), upper_bounds)

    margins = np.array([scores - lower_bounds, upper_bounds - scores]).clip(min=0)
    lower_margins, upper_margins = _widen_mean_margins(margins, matrix, estimate.group_counts)
    return ScoreIntervals(
        matrix,
        lower_bounds=np.fmax(scores - lower_margins, 0),
        upper_bounds=np.fmin(scores + upper_margins, 1),
    )


def compute_t_quantile(confidence: float, degrees_of_freedom: np.ndarray | float) -> np.ndarray:
    """Compute the two-sided critical value of Student's t distribution."""
    from scipy.special import stdtrit  # SciPy is slow to import, and only intervals need it.

    return stdtrit(degrees_of_freedom, (1 + confidence) / 2)


def _convert_jaccard_to_f1(jaccard_indices: np.ndarray) -> np.ndarray:
    return 2 * jaccard_indices / (1 + jaccard_indices)


def _run_jackknife(
    vectors: GroupVectors,
    matrix: ScoreMatrix,
    measure: str,
    jaccard_mask: np.ndarray,
    options: Options,
) -> _BinomialEstimate:
    """Estimate each row's effective sample size by omitting one group at a time."""
    proportions = np.nan_to_num(_compute_proportions(matrix, jaccard_mask)).clip(0, 1)
    trial_counts = _count_trials(matrix, measure, jaccard_mask)

    variances = np.zeros(len(proportions))
    squared_group_sizes = np.zeros(len(proportions))
    for samples in vectors.iter_leave_one_out():
        # The arrays in this loop have the shape (chunk_size, row_count).
        sample_matrix = ScoreMatrix(samples, vectors.layout, options, [measure])
        sample_proportions = _compute_proportions(sample_matrix, jaccard_mask)
        sample_trial_counts = _count_trials(sample_matrix, measure, jaccard_mask)
        # For n groups of equal size, this is the standard jackknife factor (n - 1) / n.
        weights = sample_trial_counts / np.maximum(trial_counts, 1)
        variances += np.nansum(weights * (sample_proportions - proportions) ** 2, axis=0)
        squared_group_sizes += ((trial_counts - sample_trial_counts) ** 2).sum(axis=0)

    group_counts = trial_counts**2 / np.maximum(squared_group_sizes, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        sample_sizes = np.fmin(proportions * (1 - proportions) / variances, trial_counts)
    # If the variance cannot be estimated, as for a perfect score, each group is one trial.
    estimable_mask = (proportions > 0) & (proportions < 1) & (group_counts > 1)
    sample_sizes = np.where(estimable_mask, sample_sizes, group_counts)
    return _BinomialEstimate(proportions, sample_sizes, group_counts)


def _compute_proportions(matrix: ScoreMatrix, jaccard_mask: np.ndarray) -> np.ndarray:
    """Return the scores with shape (..., row_count), with F1 as the Jaccard index where masked."""
    scores = matrix.scores[:, 0].T
    return np.where(jaccard_mask, scores / (2 - scores), scores)


def _count_trials(matrix: ScoreMatrix, measure: str, jaccard_mask: np.ndarray) -> np.ndarray:
    """Return the denominator of each proportion, with shape (..., row_count)."""
    support = matrix.counts.support.T
    predicted = matrix.counts.predicted.T
    if measure == "precision":
        return predicted
    if measure == "accuracy":
        return np.broadcast_to(matrix.token_count[..., None], support.shape)
    union_sizes = support + predicted - matrix.counts.tp.T
    if measure == "fbeta":
        return union_sizes
    return np.where(jaccard_mask, union_sizes, support)


def _compute_degrees_of_freedom(
    matrix: ScoreMatrix, layout: CountLayout, group_counts: np.ndarray
) -> np.ndarray:
    """Give each row the degrees of freedom of its level as a whole: all tokens or all spans."""
    degrees_of_freedom = np.ones(len(group_counts))
    for level, name_slice in enumerate(layout.name_slices):
        overall_average = "accuracy" if level == TOKEN_LEVEL else "micro"
        group_count = group_counts[matrix.average_rows[level, overall_average]]
        level_degrees = max(group_count - 1, 1)
        degrees_of_freedom[name_slice] = level_degrees
        for (average_level, _), row_index in matrix.average_rows.items():
            if average_level == level:
                degrees_of_freedom[row_index] = level_degrees
    return degrees_of_freedom


def _compute_wilson_lower_bound(
    proportions: np.ndarray,
    sample_sizes: np.ndarray,
    confidence: float,
    degrees_of_freedom: np.ndarray,
) -> np.ndarray:
    """Compute the lower bound of the Wilson score interval for each proportion."""
    from scipy.special import betaincinv

    successes = proportions * sample_sizes
    t_squared = compute_t_quantile(confidence, degrees_of_freedom) ** 2
    margin = np.sqrt(t_squared * successes * (1 - proportions) + t_squared**2 / 4)
    wilson_bound = (successes + t_squared / 2 - margin) / (sample_sizes + t_squared)

    # The Wilson bound undercovers near 0 (Brown, Cai and DasGupta, 2001), so use the one-sided
    # Clopper-Pearson bound where it is lower.
    exact_bound = betaincinv(successes, sample_sizes - successes + 1, 1 - confidence)
    return np.where(successes > 0, np.minimum(wilson_bound, exact_bound), 0)


def _widen_mean_margins(
    margins: np.ndarray, matrix: ScoreMatrix, group_counts: np.ndarray
) -> np.ndarray:
    """Raise the margins of each macro or weighted mean to the minimum that its labels imply.

    `margins` and the result have the shape (2, row_count): the distances from each score to its
    lower and upper bound.
    """
    name_count = len(matrix.mean_weights)
    widened_margins = margins.copy()
    for average, weights in zip(MEAN_AVERAGES, matrix.mean_weights.T, strict=True):
        row_index = matrix.average_rows.get(average)
        if row_index is None:
            continue
        min_margins = _combine_label_margins(
            margins[:, :name_count], weights, group_counts[:name_count]
        )
        widened_margins[:, row_index] = np.maximum(margins[:, row_index], min_margins)
    return widened_margins


def _combine_label_margins(
    label_margins: np.ndarray, weights: np.ndarray, group_counts: np.ndarray
) -> np.ndarray:
    """Reduce the labels' margins, shape (2, name_count), to those of their mean, shape (2,).

    Sampling errors add in quadrature. The score of a label that occurs in few groups is also
    biased, and bias does not average out: a fraction 1 / sqrt(group_count) of each margin adds
    linearly.
    """
    weights = np.where(np.isnan(label_margins[0]), 0, weights)
    weighted_margins = np.nan_to_num(label_margins) * weights / max(weights.sum(), 1)
    sampling_margins = np.sqrt((weighted_margins**2).sum(axis=1))
    bias_margins = (weighted_margins / np.sqrt(np.maximum(group_counts, 1))).sum(axis=1)
    return np.maximum(sampling_margins, bias_margins)
