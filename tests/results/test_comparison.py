"""`seqmm.compare` with training runs, and the formats of its table."""

import csv
import math
import random
import statistics

import numpy as np
import pytest

import seqmm
from tests.support.samples import corrupt_tags, generate_noisy_tags

REFERENCES, _ = generate_noisy_tags(150, seed=0)
NOISE_BY_SYSTEM = {"base_1": 0.3, "equal": 0.3, "better": 0.1}
RUNS = {
    name: [corrupt_tags(REFERENCES, random.Random(f"{name}{seed}"), noise) for seed in range(3)]
    for name, noise in NOISE_BY_SYSTEM.items()
}
METRICS = ["span_micro_f1", "span/PER/f1"]


@pytest.fixture(scope="module")
def run_comparison():
    return seqmm.compare(references=REFERENCES, runs=RUNS, metric=METRICS, resamples=500)


def format_mean_and_sd(system_score, separator):
    return f"{100 * system_score.score:.1f} {separator} {100 * system_score.sd:.1f}"


@pytest.mark.parametrize("metric", METRICS)
def test_system_score_is_the_mean_and_sd_of_its_runs(run_comparison, metric):
    run_scores = [
        seqmm.score(references=REFERENCES, predictions=run, spans=True)[metric]
        for run in RUNS["better"]
    ]

    result = run_comparison.to_dict(metric)["better"]

    assert result["score"] == pytest.approx(statistics.mean(run_scores))
    assert result["sd"] == pytest.approx(statistics.stdev(run_scores))
    assert result["runs"] == 3
    assert result["low"] < result["score"] < result["high"]
    assert result["p_value"] < 0.01


def test_run_scores_are_those_of_each_run_in_order(run_comparison):
    expected = [
        seqmm.score(references=REFERENCES, predictions=run, spans=True)["span_micro_f1"]
        for run in RUNS["better"]
    ]
    assert run_comparison.run_scores["span_micro_f1"]["better"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "keywords",
    [
        {"references": [["A", "A"]], "systems": {"old": [["A", "B"]], "new": [["A", "A"]]}},
        {
            "references": [["A"], ["A"]],
            "runs": {"old": [[["A"], ["B"]]] * 2, "new": [[["A"], ["A"]]] * 2},
            "groups": ["only", "only"],
        },
    ],
    ids=["one sequence", "one group"],
)
def test_single_group_has_scores_and_a_note_but_no_test(keywords):
    comparison = seqmm.compare(**keywords)
    result = comparison.systems["new"]

    assert result.score == 1
    assert result.delta == 0.5
    assert all(map(math.isnan, (result.low, result.high, result.p_value)))
    assert not comparison.has_intervals
    assert [note.code for note in comparison.notes] == ["single_group"]
    assert "nan" not in comparison.render()
    assert "†" not in comparison.render()
    assert comparison.plot().axes[0].get_xlabel() == "accuracy (%)"


def test_to_dict_defaults_to_the_first_metric(run_comparison):
    assert run_comparison.to_dict() == run_comparison.to_dict(METRICS[0])


def test_duplicated_runs_do_not_lower_the_p_value():
    systems = {name: RUNS[name][0] for name in ("base_1", "equal")}
    duplicated_runs = {name: [predictions] * 5 for name, predictions in systems.items()}
    expected = seqmm.compare(references=REFERENCES, systems=systems).systems["equal"].p_value

    comparison = seqmm.compare(references=REFERENCES, runs=duplicated_runs)

    assert comparison.systems["equal"].p_value == pytest.approx(expected, abs=0.03)


def sample_runs(rng, run_count, seed_sd):
    """Sample predictions for all-zero references, with a true accuracy of 0.7."""
    sentence_effects = rng.uniform(-0.25, 0.25, (100, 1))
    seed_effects = rng.normal(0, seed_sd, (run_count, 1, 1))
    accuracies = 0.7 + sentence_effects + seed_effects
    return list((rng.random((100, 6)) > accuracies).astype(int))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first_run_count", "second_run_count", "seed_sd"),
    [(3, 3, 0.04), (3, 3, 0.003), (5, 5, 0.02), (1, 3, 0.04)],
)
@pytest.mark.slow
def test_equally_good_systems_have_nominal_false_positive_rate_and_coverage(
    first_run_count, second_run_count, seed_sd
):
    rng = np.random.default_rng(first_run_count + second_run_count)
    references = np.zeros((100, 6), int)
    results = []

    for _ in range(300):
        runs = {
            "a": sample_runs(rng, first_run_count, seed_sd),
            "b": sample_runs(rng, second_run_count, seed_sd),
        }
        results.append(seqmm.compare(references=references, runs=runs, resamples=200).systems["b"])

    assert np.mean([result.p_value < 0.05 for result in results]) <= 0.07
    assert np.mean([result.low <= 0.7 <= result.high for result in results]) >= 0.9


def test_permutation_test_swaps_whole_groups():
    references = [["B-PER"]] * 12
    systems = {"a": [["O"]] * 12, "b": references}

    comparison = seqmm.compare(references=references, systems=systems, groups=list("xyz") * 4)

    assert comparison.systems["b"].p_value == 2 / 2**3
    assert "over 3 groups" in str(comparison)


def test_markdown_marks_the_best_and_significant_score(run_comparison):
    cell = format_mean_and_sd(run_comparison.systems["better"], "±")

    assert f"| better | 3 | **{cell}‡** |" in run_comparison.render("markdown", digits=1)


def test_latex_marks_the_best_score_and_names_the_tests(run_comparison):
    cell = format_mean_and_sd(run_comparison.systems["better"], r"$\pm$")

    latex = run_comparison.render("latex", digits=1)

    assert r"\textbf{" + cell + r"\rlap{$^\ddagger$}}" in latex
    assert latex.count("textbf") == len(METRICS)
    assert latex.isascii()
    assert r"against base\_1: two-sided Welch" in latex
    assert "Holm" in latex


def test_csv_has_a_row_for_each_system_and_columns_for_each_metric(run_comparison):
    rows = list(csv.DictReader(run_comparison.render("csv", digits=1).splitlines()))

    assert [row["system"] for row in rows] == list(RUNS)
    assert float(rows[2]["span_micro_f1"]) == round(run_comparison.systems["better"].score, 3)
    assert "span/PER/f1_sd" in rows[2]


def test_text_table_aligns_the_standard_deviations(run_comparison):
    system_lines = str(run_comparison).splitlines()[3:6]

    assert len({line.index("±") for line in system_lines}) == 1


def test_plot_has_a_panel_for_each_metric(run_comparison):
    assert len(run_comparison.plot().axes) == len(METRICS)


def test_runs_of_a_single_system_have_no_difference_column(run_comparison):
    comparison = seqmm.compare(references=REFERENCES, runs={"only": RUNS["better"]})

    assert comparison.systems["only"].score == run_comparison.systems["better"].score
    assert "difference" not in str(comparison)
    assert "Mean ± standard deviation" in str(comparison)


def test_default_metric_is_accuracy_for_tags_without_spans():
    tags = [["DET", "NOUN"], ["VERB"]]

    assert seqmm.compare(references=tags, systems={"a": tags, "b": tags}).metric == "accuracy"


def test_default_metric_is_span_micro_f1_for_span_tags():
    assert seqmm.compare(references=REFERENCES, runs=RUNS, resamples=9).metric == "span_micro_f1"


@pytest.mark.parametrize(
    ("arguments", "code", "pattern"),
    [
        ({"runs": {"a": []}}, "too_few_systems", "at least two"),
        ({"runs": {"a": [], "b": RUNS["better"]}}, "empty_runs", "'a'"),
        (
            {"runs": {"a": [REFERENCES]}, "systems": {"a": REFERENCES}},
            "duplicate_system_name",
            "'a'",
        ),
        ({"runs": {"a": [REFERENCES, REFERENCES[1:]]}}, "sequence_count_mismatch", "a, run 2"),
        (
            {"runs": {"a": REFERENCES[:3], "b": REFERENCES[:3]}},
            "sequence_count_mismatch",
            "a, run 1",
        ),
        ({"runs": RUNS, "metric": "span/PERSON/f1"}, "unknown_metric", "Try span/PER/f1"),
        ({"runs": RUNS, "metric": []}, "empty_metric_list", "`metric`"),
    ],
)
def test_compare_raises_on_invalid_runs_or_metric(arguments, code, pattern):
    with pytest.raises(seqmm.InputError, match=pattern) as raised:
        seqmm.compare(references=REFERENCES, **arguments)
    assert raised.value.code == code
