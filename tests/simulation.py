"""Simulate a tagger with known true scores, to measure the coverage of confidence intervals.

`python -m tests.simulation` prints how often the 95% intervals contain the true score, and their
mean width.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np

import seqmm

METRICS = ("accuracy", "span_micro_f1", "span_macro_f1", "span_weighted_f1")
EACH_TYPE = "each type"
POPULATION_SIZE = 500_000


@dataclass(frozen=True)
class Scenario:
    """The size of a test set and the quality of the tagger.

    Attributes:
        f1: The approximate true span micro F1.
        is_pinned: Whether `span_types` lists all types.
        document_count: The number of documents, or 0 for independent sentences.
        error_rate_variation: The coefficient of variation of the documents' error rates.
    """

    sentence_count: int
    spans_per_sentence: int
    f1: float
    type_count: int
    is_pinned: bool = False
    document_count: int = 0
    error_rate_variation: float = 0.7

    def __str__(self):
        size = f"{self.sentence_count} sentences"
        if self.document_count:
            size += f" in {self.document_count} documents"
        if self.error_rate_variation > 1:
            size += " that differ more"
        types = "pinned types" if self.is_pinned else "types"
        return f"{size}, F1 {self.f1}, {self.type_count} {types}"


@dataclass(frozen=True)
class SimulatedTestSet:
    references: np.ndarray
    predictions: np.ndarray
    groups: np.ndarray | None


@dataclass(frozen=True)
class Coverage:
    """For each simulated interval, whether it contains the true score, and its width."""

    covered_mask: np.ndarray
    widths: np.ndarray


SCENARIOS = [
    Scenario(10, 1, 0.99, 3),
    Scenario(10, 3, 0.3, 3),
    Scenario(20, 1, 0.96, 3),
    Scenario(50, 1, 0.7, 20, is_pinned=True),
    Scenario(100, 3, 0.9, 200),
    Scenario(1000, 1, 0.3, 6),
    Scenario(1000, 1, 0.99, 6),
    Scenario(1000, 3, 0.7, 200, is_pinned=True),
    Scenario(200, 3, 0.75, 3, document_count=5),
    Scenario(200, 3, 0.96, 3, document_count=5),
    Scenario(500, 2, 0.6, 40, document_count=50),
]
# A few documents contain most of the mistakes, and a test set of five can miss all of them.
UNEVEN_DOCUMENTS = Scenario(200, 3, 0.96, 3, document_count=5, error_rate_variation=1.5)


def sample_test_set(rng, scenario):
    """Sample one-token spans. Types follow Zipf's law, and rarer types have higher error rates."""
    shape = (scenario.sentence_count, scenario.spans_per_sentence)
    type_ids = np.arange(1, scenario.type_count + 1)
    type_probabilities = 1 / type_ids / (1 / type_ids).sum()
    reference_types, spurious_types = rng.choice(type_ids, (2, *shape), p=type_probabilities)

    type_difficulties = np.linspace(0.9, 1.2, scenario.type_count)
    error_rates = (1 - scenario.f1) * type_difficulties[reference_types - 1]
    groups = None
    if scenario.document_count:
        groups = np.arange(scenario.sentence_count) % scenario.document_count
        variation = scenario.error_rate_variation
        document_factors = rng.gamma(variation**-2, variation**2, scenario.document_count)
        error_rates *= document_factors[groups, None]

    # The first half of each sentence has the reference spans, and the second half is all O (0).
    predictions_at_spans = np.where(rng.random(shape) < error_rates, 0, reference_types)
    predictions_outside = np.where(rng.random(shape) < error_rates, spurious_types, 0)
    return SimulatedTestSet(
        references=np.hstack([reference_types, np.zeros_like(reference_types)]),
        predictions=np.hstack([predictions_at_spans, predictions_outside]),
        groups=groups,
    )


def simulate_coverage(scenario, trial_count):
    """Return the `Coverage` of each of `METRICS`, and of the span types' F1 under `EACH_TYPE`."""
    rng = np.random.default_rng(0)
    span_types = [str(index) for index in range(scenario.type_count)]
    options = {"label_names": ["O", *(f"B-{name}" for name in span_types)], "spans": True}

    population_scenario = replace(
        scenario,
        sentence_count=POPULATION_SIZE,
        document_count=POPULATION_SIZE if scenario.document_count else 0,
    )
    population = sample_test_set(rng, population_scenario)
    true_report = seqmm.score(
        references=population.references, predictions=population.predictions, **options
    )

    options |= {"confidence": 0.95, "span_types": span_types if scenario.is_pinned else None}
    intervals = {key: [] for key in (*METRICS, EACH_TYPE)}
    for _ in range(trial_count):
        report = seqmm.score(**vars(sample_test_set(rng, scenario)), **options)
        for key in METRICS:
            intervals[key].append((report[f"{key}_low"], true_report[key], report[f"{key}_high"]))
        for name, scores in report.span_types.items():
            true_f1 = true_report.span_types[name].f1
            intervals[EACH_TYPE].append((scores.f1_low, true_f1, scores.f1_high))
    return {key: compute_coverage(rows) for key, rows in intervals.items()}


def compute_coverage(intervals):
    """Convert rows of (lower bound, true score, upper bound) to a `Coverage`."""
    lower_bounds, true_scores, upper_bounds = np.array(intervals).T
    covered_mask = (lower_bounds <= true_scores) & (true_scores <= upper_bounds)
    return Coverage(covered_mask, widths=upper_bounds - lower_bounds)


def main():
    warnings.simplefilter("ignore", seqmm.ScoreWarning)
    print("| Test set |", " | ".join((*METRICS, EACH_TYPE)), "|")
    for scenario in (*SCENARIOS, UNEVEN_DOCUMENTS):
        cells = [
            f"{coverage.covered_mask.mean():.0%}, {100 * coverage.widths.mean():.0f}"
            for coverage in simulate_coverage(scenario, trial_count=2000).values()
        ]
        print(f"| {scenario} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
