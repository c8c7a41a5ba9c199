"""The p-values and intervals of comparisons, checked by enumeration and by simulation."""

import random
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqmm
from tests.support.samples import corrupt_tags, generate_noisy_tags

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")


def compute_p_value(references, first, second, metric="span_micro_f1", **options):
    systems = {"first": first, "second": second}
    comparison = seqmm.compare(references=references, systems=systems, metric=metric, **options)
    return comparison.to_dict()["second"]["p_value"]


def enumerate_p_value(references, first, second, metric):
    """Compute the exact p-value by scoring every way of swapping the systems' rows."""

    def score_rows(rows):
        return seqmm.score(references=references, predictions=list(rows), partial=True)[metric]

    row_orders = [[(a, b), (b, a)] for a, b in zip(first, second, strict=True)]
    differences = []
    for row_pairs in product(*row_orders):
        first_rows, second_rows = zip(*row_pairs, strict=True)
        differences.append(abs(score_rows(first_rows) - score_rows(second_rows)))
    observed_difference = differences[0]
    return np.mean(np.array(differences) >= observed_difference - 1e-12)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from(["span_micro_f1", "span_macro_f1", "span_partial_f1", "non_o_macro_recall"]),
)
def test_exhaustive_p_value_equals_enumeration(seed, metric):
    references, first = generate_noisy_tags(6, seed)
    second = corrupt_tags(references, random.Random(seed + 1), 0.4)
    second[0][0] = "B-RARE"

    p_value = compute_p_value(references, first, second, metric, resamples=2**6)

    assert p_value == pytest.approx(enumerate_p_value(references, first, second, metric))


def test_sampled_p_value_is_close_to_the_exhaustive_one():
    references, first = generate_noisy_tags(16, seed=2, noise=0.4)
    second = corrupt_tags(references, random.Random(7), 0.5)

    exhaustive = compute_p_value(references, first, second, "accuracy", resamples=2**16)
    sampled = compute_p_value(references, first, second, "accuracy", resamples=3000)

    assert 0.05 < exhaustive < 0.95
    assert sampled == pytest.approx(exhaustive, abs=0.03)


class TestFourSystems:
    REFERENCES, BASELINE = generate_noisy_tags(200, seed=3)
    SIMILAR = corrupt_tags(REFERENCES, random.Random(4), 0.22)
    RESAMPLES = 999

    @pytest.fixture
    def results(self):
        systems = {
            "baseline": self.BASELINE,
            "identical": self.BASELINE,
            "similar": self.SIMILAR,
            "perfect": self.REFERENCES,
        }
        comparison = seqmm.compare(
            references=self.REFERENCES, systems=systems, resamples=self.RESAMPLES
        )
        return comparison.to_dict()

    def test_score_and_interval_equal_those_of_a_report(self, results):
        report = seqmm.score(
            references=self.REFERENCES, predictions=self.SIMILAR, spans=True, confidence=0.95
        )

        assert results["similar"]["score"] == report["span_micro_f1"]
        assert results["similar"]["low"] == report["span_micro_f1_low"]
        assert results["similar"]["high"] == report["span_micro_f1_high"]

    def test_identical_system_has_p_value_one(self, results):
        assert results["identical"]["delta"] == 0
        assert results["identical"]["p_value"] == 1

    def test_smallest_p_value_is_the_minimum_times_the_number_of_tests(self, results):
        assert results["perfect"]["p_value"] == pytest.approx(3 / (self.RESAMPLES + 1))

    def test_second_smallest_p_value_is_doubled(self, results):
        uncorrected = compute_p_value(
            self.REFERENCES, self.BASELINE, self.SIMILAR, resamples=self.RESAMPLES
        )

        assert results["similar"]["p_value"] == min(1, 2 * uncorrected)


@pytest.mark.slow
def test_equally_good_systems_have_nominal_coverage_and_false_positive_rate():
    references, predictions = generate_noisy_tags(40_000, seed=0)
    population_report = seqmm.score(references=references, predictions=predictions, spans=True)
    true_f1 = population_report["span_micro_f1"]
    covered = []
    significant = []

    for seed in range(400):
        references, first = generate_noisy_tags(100, seed + 1)
        systems = {"a": first, "b": corrupt_tags(references, random.Random(f"b{seed}"), 0.25)}
        comparison = seqmm.compare(references=references, systems=systems, resamples=500, seed=seed)
        covered.append(comparison.systems["a"].low <= true_f1 <= comparison.systems["a"].high)
        significant.append(comparison.systems["b"].p_value <= 0.05)

    assert 0.92 <= np.mean(covered) <= 0.98
    assert 0.02 <= np.mean(significant) <= 0.08


def test_compare_accepts_spans_with_offsets():
    references = [[(0, 1, "x")]] * 5

    assert compute_p_value(references, references, [[]] * 5) == 2 / 2**5


def test_compare_error_names_the_system_with_a_misaligned_row():
    references, predictions = generate_noisy_tags(5, seed=0)

    with pytest.raises(seqmm.InputError, match=r"systems\['second'\]\[4\]"):
        compute_p_value(references, predictions, [*predictions[:4], []])


def test_compare_suggests_a_similar_metric_on_unknown_metric():
    references, predictions = generate_noisy_tags(5, seed=0)

    with pytest.raises(seqmm.InputError, match="Try span_micro_f1") as raised:
        compute_p_value(references, predictions, predictions, "span_f1")
    assert raised.value.code == "unknown_metric"


@pytest.mark.parametrize("zero_division", [0, 1, "nan"])
@pytest.mark.parametrize("seed", range(8))
def test_every_kind_of_metric_has_an_interval_of_positive_width(seed, zero_division):
    references, predictions = generate_noisy_tags(5, seed, noise=seed / 7)
    metrics = [
        "accuracy",
        "sequence_accuracy",
        "macro_accuracy",
        "macro_fbeta",
        "weighted_recall",
        "label/O/accuracy",
        "label/O/precision",
        "span_partial_f1",
        "span_coverage_recall",
    ]

    comparison = seqmm.compare(
        references=references,
        systems={"a": predictions, "b": references},
        metric=metrics,
        beta=2,
        zero_division=zero_division,
    )

    for metric, results in comparison.scores.items():
        for result in results.values():
            if not np.isnan(result.score):
                assert 0 <= result.low <= result.score <= result.high <= 1, metric
                assert result.low < result.high, metric
