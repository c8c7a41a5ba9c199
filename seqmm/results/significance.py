"""Significance tests between systems, and statistics over training runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..engine.compute.group_vectors import RESAMPLING_CHUNK_SIZE, GroupVectors
from ..engine.compute.intervals import compute_intervals, compute_t_quantile
from ..engine.compute.metric_keys import MetricKey
from ..engine.compute.score_matrix import compute_metric
from ..engine.options import Options

_TIE_TOLERANCE = 1e-12  # Rounding errors must not turn a tie into a smaller difference.
_MAX_EXACT_FLOAT32_INTEGER = 2**24


def compute_permutation_p_value(
    first: GroupVectors, second: GroupVectors, key: MetricKey, options: Options
) -> float:
    """Run a two-sided paired permutation test that swaps the systems' outputs by group.

    If there are at most `options.resamples` permutations, the test enumerates them. Otherwise it
    samples them and counts the observed one too, so the p-value is never 0.
    """
    layout = first.layout
    # Swapping a group adds its row of `deltas` to the first total and subtracts it from the
    # second. Only the groups and the vector elements in which the systems differ are relevant.
    deltas = second.matrix - first.matrix
    element_magnitudes = abs(deltas).sum(axis=0)
    element_indices = element_magnitudes.nonzero()[0]
    group_indices = abs(deltas).sum(axis=1).nonzero()[0]
    group_count = len(group_indices)
    if group_count == 0:
        return 1.0
    # Single precision is twice as fast, and exact while the sums are small.
    dtype = np.float32 if element_magnitudes.max() < _MAX_EXACT_FLOAT32_INTEGER else np.float64
    deltas_by_element = deltas[group_indices][:, element_indices].T.astype(dtype)

    def compute_differences(swaps: np.ndarray) -> np.ndarray:
        """Return the absolute score difference for each column of `swaps`."""
        shifts = np.zeros((layout.width, swaps.shape[1]))
        shifts[element_indices] = deltas_by_element @ swaps.astype(dtype)
        first_scores = compute_metric(key, first.total[:, None] + shifts, layout, options)
        second_scores = compute_metric(key, second.total[:, None] - shifts, layout, options)
        return np.abs(first_scores - second_scores)

    is_exhaustive = 2**group_count <= options.resamples
    chunk_size = RESAMPLING_CHUNK_SIZE // max(group_count, layout.width)
    if is_exhaustive:
        resample_count = 2**group_count
        swap_chunks = _enumerate_swaps(group_count, chunk_size)
    else:
        resample_count = options.resamples
        swap_chunks = _sample_swaps(group_count, resample_count, chunk_size, options.seed)

    observed_difference = compute_differences(np.zeros((group_count, 1)))[0]
    threshold = observed_difference - _TIE_TOLERANCE
    # Count the smaller differences, so that a NaN difference counts as at least as extreme.
    smaller_count = 0
    for swaps in swap_chunks:
        smaller_count += int((compute_differences(swaps) < threshold).sum())
    extreme_count = resample_count - smaller_count
    if is_exhaustive:
        return extreme_count / resample_count
    return (extreme_count + 1) / (resample_count + 1)


def _enumerate_swaps(group_count: int, chunk_size: int) -> Iterator[np.ndarray]:
    """Yield every permutation, as 0/1 arrays of shape (group_count, at most chunk_size)."""
    permutation_count = 2**group_count
    bit_positions = np.arange(group_count)[:, None]
    for start in range(0, permutation_count, chunk_size):
        permutation_ids = np.arange(start, min(start + chunk_size, permutation_count))
        yield (permutation_ids >> bit_positions) & 1


def _sample_swaps(
    group_count: int, resample_count: int, chunk_size: int, seed: int
) -> Iterator[np.ndarray]:
    """Yield random permutations, as 0/1 arrays of shape (group_count, at most chunk_size)."""
    rng = np.random.default_rng(seed)
    for start in range(0, resample_count, chunk_size):
        column_count = min(chunk_size, resample_count - start)
        random_bytes = rng.integers(256, size=(group_count, column_count // 8 + 1), dtype=np.uint8)
        yield np.unpackbits(random_bytes, axis=1, count=column_count)


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Adjust `p_values` for multiple comparisons with Holm's step-down method."""
    order = np.argsort(p_values)
    multipliers = np.arange(len(order), 0, -1)
    scaled = np.array(p_values)[order] * multipliers
    adjusted = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted[np.argsort(order)].tolist()


def compute_mean(scores: Sequence[float]) -> float:
    """Compute the unweighted mean, which does not depend on the order of `scores`."""
    return math.fsum(scores) / len(scores)


def compute_standard_deviation(scores: Sequence[float]) -> float:
    """Compute the sample standard deviation, which is NaN for a single score."""
    if len(scores) < 2:
        return math.nan
    return float(np.std(scores, ddof=1))


@dataclass(frozen=True)
class _VarianceEstimate:
    variance: float
    degrees_of_freedom: float


def _sum_variances(*estimates: _VarianceEstimate) -> _VarianceEstimate:
    """Add independent variances, with the Welch-Satterthwaite degrees of freedom."""
    total = sum(estimate.variance for estimate in estimates)
    denominator = sum(estimate.variance**2 / estimate.degrees_of_freedom for estimate in estimates)
    degrees_of_freedom = total**2 / denominator if denominator else math.inf
    return _VarianceEstimate(total, degrees_of_freedom)


class RunScores:
    """One metric over the training runs of a system, of which there can be only one.

    Attributes:
        scores: The score of each run.
        run_count: The number of runs.
        mean: The mean score.
        standard_deviation: The sample standard deviation, or NaN for a single run.
    """

    def __init__(self, runs: Sequence[GroupVectors], key: MetricKey, options: Options) -> None:
        self._runs = runs
        self._key = key
        self._options = options
        self.scores = [float(compute_metric(key, run.total, run.layout, options)) for run in runs]
        self.run_count = len(runs)
        self.mean = compute_mean(self.scores)
        self.standard_deviation = compute_standard_deviation(self.scores)

    def compute_interval(self, confidence: float) -> tuple[float, float]:
        """Return the bounds of the mean, over test sets and, with several runs, over seeds."""
        run_bounds = []
        for run in self._runs:
            intervals = compute_intervals(run, self._key.measure, self._options)
            row_index = intervals.matrix.get_row_index(self._key)
            run_bounds.append(
                (intervals.lower_bounds[row_index], intervals.upper_bounds[row_index])
            )
        lower_bound, upper_bound = np.mean(run_bounds, axis=0).tolist()
        if self.run_count == 1:
            return lower_bound, upper_bound

        # The margins for the test set and for the seeds are independent, and add in quadrature.
        t_quantile = compute_t_quantile(confidence, self.run_count - 1)
        seed_margin = t_quantile * self.standard_deviation / math.sqrt(self.run_count)
        lower_margin = math.hypot(lower_bound - self.mean, seed_margin)
        upper_margin = math.hypot(upper_bound - self.mean, seed_margin)
        return max(self.mean - lower_margin, 0.0), min(self.mean + upper_margin, 1.0)

    def compute_p_value(self, other: "RunScores") -> float:
        """Test for a difference: by permutation for two single runs, otherwise by Welch's test."""
        if self.run_count == 1 and other.run_count == 1:
            return compute_permutation_p_value(
                self._runs[0], other._runs[0], self._key, self._options
            )
        from scipy.special import stdtr

        difference = abs(self.mean - other.mean)
        if math.isnan(difference) or difference <= _TIE_TOLERANCE:
            return 1.0
        estimate = self._estimate_difference_variance(other)
        standard_error = max(math.sqrt(estimate.variance), _TIE_TOLERANCE)
        p_value = 2 * stdtr(estimate.degrees_of_freedom, -difference / standard_error)
        min_p_value = 1 / (self._options.resamples + 1)  # As in the permutation test.
        return max(float(p_value), min_p_value)

    def _estimate_difference_variance(self, other: "RunScores") -> _VarianceEstimate:
        """Estimate the variance of the difference of the means, over test sets and seeds."""
        jackknife_differences = self._compute_jackknife_means() - other._compute_jackknife_means()
        degrees_of_freedom = len(jackknife_differences) - 1
        jackknife_variance = np.ma.masked_invalid(jackknife_differences).var()
        test_set_variance = degrees_of_freedom * float(np.ma.filled(jackknife_variance, 0))
        test_set_estimate = _VarianceEstimate(test_set_variance, degrees_of_freedom)
        if self.run_count > 1 and other.run_count > 1:
            return _sum_variances(
                test_set_estimate,
                self._estimate_seed_variance(self.run_count),
                other._estimate_seed_variance(other.run_count),
            )

        # A single run is assumed to vary over seeds as the other system's runs do.
        repeated = self if self.run_count > 1 else other
        seed_estimate = repeated._estimate_seed_variance(1 / (1 + 1 / repeated.run_count))
        total = _sum_variances(test_set_estimate, seed_estimate)
        # Welch-Satterthwaite overestimates the degrees of freedom with so few runs.
        max_degrees_of_freedom = 2 * seed_estimate.degrees_of_freedom
        return _VarianceEstimate(
            total.variance, min(total.degrees_of_freedom, max_degrees_of_freedom)
        )

    def _estimate_seed_variance(self, sample_size: float) -> _VarianceEstimate:
        """Estimate the variance over seeds of a mean of `sample_size` runs."""
        return _VarianceEstimate(self.standard_deviation**2 / sample_size, self.run_count - 1)

    def _compute_jackknife_means(self) -> np.ndarray:
        """Return the mean score over runs with each group omitted, with shape (group_count,)."""
        score_chunks = []
        for run in self._runs:
            for samples in run.iter_leave_one_out():
                score_chunks.append(compute_metric(self._key, samples, run.layout, self._options))
        return np.concatenate(score_chunks).reshape(self.run_count, -1).mean(axis=0)
