"""Confidence intervals, compared with SciPy and in seeded simulations with known true scores."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import seqmm
from tests.simulation import SCENARIOS, simulate_coverage
from tests.support.samples import generate_noisy_tags

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")


def get_bounds(report, key):
    return report[f"{key}_low"], report[f"{key}_high"]


def compute_scipy_wilson_interval(success_count, trial_count, degrees_of_freedom):
    """Return SciPy's interval at the level whose normal quantile equals the 95% t quantile."""
    t_quantile = scipy.stats.t.ppf(0.975, degrees_of_freedom)
    confidence = 2 * scipy.stats.norm.cdf(t_quantile) - 1
    test = scipy.stats.binomtest(success_count, trial_count)
    return test.proportion_ci(confidence, method="wilson")


def convert_jaccard_to_f1(jaccard_index):
    return 2 * jaccard_index / (1 + jaccard_index)


@pytest.mark.parametrize("key", ["span_micro_f1", "macro_f1", "accuracy"])
@pytest.mark.slow
@pytest.mark.slow
def test_interval_is_close_to_scipy_bootstrap(key):
    references, predictions = generate_noisy_tags(60, seed=0)

    def score_rows(row_indices):
        report = seqmm.score(
            references=[references[index] for index in row_indices],
            predictions=[predictions[index] for index in row_indices],
            spans=True,
        )
        return report[key]

    bootstrap = scipy.stats.bootstrap(
        [np.arange(60)], score_rows, n_resamples=1500, method="BCa", rng=0
    )

    report = seqmm.score(
        references=references, predictions=predictions, spans=True, confidence=0.95
    )

    assert get_bounds(report, key) == pytest.approx(bootstrap.confidence_interval, abs=0.01)
    assert "|interval:wilson" in report.signature


@pytest.mark.parametrize("row_count", [1000, 20_000], ids=["without buckets", "with buckets"])
def test_sorted_rows_give_the_binomial_interval(row_count):
    predictions = np.arange(row_count)[:, None] // (0.7 * row_count)  # The first 70% are 0.
    low, high = np.array(scipy.stats.binom.interval(0.95, row_count, 0.7)) / row_count

    report = seqmm.score(
        references=np.zeros_like(predictions), predictions=predictions, confidence=0.95
    )

    assert get_bounds(report, "accuracy") == pytest.approx((low, high), abs=(high - low) / 20)


def test_interval_is_wilson_with_t_quantile():
    report = seqmm.score(
        references=[["a"]] * 30, predictions=[["a"]] * 18 + [["b"]] * 12, confidence=0.95
    )

    # The jackknife over 30 sequences gives an effective sample size of 29, hence the tolerance.
    accuracy_bounds = get_bounds(report, "accuracy")
    expected = compute_scipy_wilson_interval(18, 30, degrees_of_freedom=29)
    assert accuracy_bounds == pytest.approx(expected, abs=0.003)
    assert get_bounds(report, "micro_f1") == accuracy_bounds
    # Here the Jaccard index of "a" equals the accuracy.
    expected_low, expected_high = map(convert_jaccard_to_f1, accuracy_bounds)
    assert report.labels["a"].f1_low == pytest.approx(expected_low)
    assert report["label/a/f1_high"] == pytest.approx(expected_high)


def test_perfect_score_on_ten_sentences_has_lower_bound_below_one():
    tags = [["B-PER", "I-PER", "O"]] * 10
    expected_low = compute_scipy_wilson_interval(10, 10, degrees_of_freedom=9).low

    report = seqmm.score(references=tags, predictions=tags, spans=True, confidence=0.95)

    assert get_bounds(report, "accuracy") == pytest.approx((expected_low, 1))
    for key in ("span_micro_f1", "span_macro_f1", "span/PER/f1"):
        assert report[f"{key}_low"] == pytest.approx(convert_jaccard_to_f1(expected_low))


def test_upper_bound_exceeds_wilson_after_a_single_mistake():
    report = seqmm.score(references=[[0]] * 15, predictions=[[0]] * 14 + [[1]], confidence=0.95)

    assert compute_scipy_wilson_interval(14, 15, degrees_of_freedom=14).high < 0.99
    assert 0.99 < report["accuracy_high"] < 1


@settings(max_examples=60)
@given(st.integers(0, 9999), st.integers(2, 60), st.sampled_from([0, 0.05, 0.5]))
def test_macro_margin_is_at_least_the_combined_label_margins(seed, row_count, noise):
    references, predictions = generate_noisy_tags(row_count, seed, noise)

    report = seqmm.score(references=references, predictions=predictions, confidence=0.95)

    macro = report.averages["macro"]
    for bound in ("f1_low", "f1_high"):
        label_margins = [getattr(scores, bound) - scores.f1 for scores in report.labels.values()]
        min_margin = np.linalg.norm(label_margins) / len(label_margins)
        assert abs(getattr(macro, bound) - macro.f1) >= min_margin - 1e-12


@settings(max_examples=60)
@given(st.integers(0, 9999), st.integers(2, 9), st.booleans(), st.sampled_from([0, 1, "nan"]))
def test_every_interval_contains_its_score(seed, row_count, is_pinned, zero_division):
    references, predictions = generate_noisy_tags(row_count, seed)
    options = {"partial": True, "confidence": 0.8, "zero_division": zero_division}
    if is_pinned:
        options |= {"labels": ["B-PER", "B-LOC", "B-NONE"], "span_types": ["PER", "NONE"]}

    report = seqmm.score(references=references, predictions=predictions, **options)

    keys = [key.removesuffix("_low") for key in report if key.endswith("_low")]
    if is_pinned:
        assert "label/B-PER/f1" in keys
    for key in keys:
        if not np.isnan(report[key]):
            low, high = get_bounds(report, key)
            assert 0 <= low <= report[key] <= high <= 1, key
            assert low < high, key


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
@pytest.mark.slow
@pytest.mark.slow
def test_intervals_cover_the_true_score_in_simulation(scenario):
    trial_count = 100 if scenario.type_count > 100 else 500  # Many types are slow.

    for key, coverage in simulate_coverage(scenario, trial_count).items():
        assert coverage.covered_mask.mean() >= 0.9, key
        assert coverage.widths.min() > 0, key


def test_groups_restore_coverage_when_sentences_are_correlated():
    rng = np.random.default_rng(0)
    document_ids = np.repeat(np.arange(15), 20)
    true_accuracy = 0.75  # The mean of Beta(6, 2).
    covered = {None: [], "document": []}

    for _ in range(200):
        draws = rng.random((300, 4))
        document_accuracies = rng.beta(6, 2, 15)
        predictions = (draws > document_accuracies[document_ids, None]).astype(int)
        corpus = seqmm.Corpus(
            references=np.zeros_like(predictions),
            systems={"a": predictions},
            columns={"document": document_ids},
        )
        for groups, outcomes in covered.items():
            low, high = get_bounds(corpus.report(groups=groups, confidence=0.95), "accuracy")
            outcomes.append(low <= true_accuracy <= high)

    assert np.mean(covered[None]) < 0.7
    assert np.mean(covered["document"]) >= 0.9
    assert corpus.report(groups="document", confidence=0.95).signature.endswith("|groups:15")


def test_spans_do_not_cross_sequences_of_a_noncontiguous_group():
    tags = [["B-PER"], ["I-PER"], ["B-PER"], ["I-PER"]]

    report = seqmm.score(
        references=tags, predictions=tags, spans=True, groups=list("abab"), confidence=0.9
    )

    assert report["span_support"] == 4
