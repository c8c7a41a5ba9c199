"""Pairing of spans and partial credit, against an implementation with plain loops."""

from collections import Counter

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import seqmm
from tests.engine.span_samples import OVERLAPPING_SPAN_BATCHES, generate_batches, generate_spans


def has_equal_boundaries(reference, prediction):
    return reference[:2] == prediction[:2]


def has_overlap(reference, prediction):
    reference_start, reference_end, _ = reference
    prediction_start, prediction_end, _ = prediction
    return reference_start < prediction_end and prediction_start < reference_end


def has_overlap_and_equal_type(reference, prediction):
    return has_overlap(reference, prediction) and reference[-1] == prediction[-1]


# In descending order of priority.
PAIRING_RULES = {
    "correct": lambda reference, prediction: reference == prediction,
    "wrong_type": has_equal_boundaries,
    "wrong_boundary": has_overlap_and_equal_type,
    "wrong_both": has_overlap,
}


def count_row_pairs(references, predictions):
    """Apply `PAIRING_RULES` to one row, and count the pairs of each kind."""
    references = sorted(references)
    predictions = sorted(predictions)
    counts = Counter()
    for kind, is_pair in PAIRING_RULES.items():
        for reference in list(references):
            candidates = [span for span in predictions if is_pair(reference, span)]
            if candidates:
                references.remove(reference)
                predictions.remove(candidates[0])
                counts[kind] += 1
    return counts + Counter(missed=len(references), spurious=len(predictions))


def count_batch_pairs(references, predictions):
    return sum(map(count_row_pairs, references, predictions), Counter())


def collect_covered_positions(rows):
    positions = set()
    for row_index, spans in enumerate(rows):
        for start, end, _ in spans:
            positions.update((row_index, position) for position in range(start, end))
    return positions


def reverse_rows_and_spans(rows):
    return [row[::-1] for row in reversed(rows)]


@given(OVERLAPPING_SPAN_BATCHES)
def test_pair_counts_follow_the_priority_of_the_rules(batch):
    references, predictions = batch

    report = seqmm.score_spans(references=references, predictions=predictions, partial=True)

    counts = Counter(report.span_errors, correct=report.span_averages["micro"].tp)
    assert counts == count_batch_pairs(references, predictions)


@given(OVERLAPPING_SPAN_BATCHES)
def test_partial_credit_scores_follow_from_pair_counts(batch):
    references, predictions = batch
    span_count = sum(map(len, references + predictions))
    assume(span_count)
    counts = count_batch_pairs(references, predictions)
    boundary_credit = counts["correct"] + counts["wrong_type"]
    partial_credit = boundary_credit + (counts["wrong_boundary"] + counts["wrong_both"]) / 2
    overlap_credit = counts["correct"] + counts["wrong_boundary"]

    report = seqmm.score_spans(references=references, predictions=predictions, partial=True)

    assert report["span_boundary_f1"] == pytest.approx(2 * boundary_credit / span_count)
    assert report["span_partial_f1"] == pytest.approx(2 * partial_credit / span_count)
    assert report["span_overlap_f1"] == pytest.approx(2 * overlap_credit / span_count)


@given(OVERLAPPING_SPAN_BATCHES)
def test_mistake_kinds_equal_reported_error_counts(batch):
    references, predictions = batch
    assume(any(references + predictions))

    report = seqmm.score_spans(references=references, predictions=predictions, partial=True)
    mistakes = seqmm.errors(references=references, predictions=predictions)

    assert Counter(mistake.kind for mistake in mistakes) == Counter(report.span_errors)


@given(OVERLAPPING_SPAN_BATCHES)
def test_report_is_independent_of_row_and_span_order(batch):
    references, predictions = batch

    report = seqmm.score_spans(references=references, predictions=predictions, partial=True)
    reversed_report = seqmm.score_spans(
        references=reverse_rows_and_spans(references),
        predictions=reverse_rows_and_spans(predictions),
        partial=True,
    )

    assert reversed_report.to_dict() == report.to_dict()
    assert reversed_report.confusions("span") == report.confusions("span")


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
def test_pairing_scales_to_a_long_chain_of_overlaps():
    span_count = 200_000  # A quadratic algorithm would not finish.
    references = ["B-x", "I-x"] * span_count + ["O"]
    predictions = ["O", *references[:-1]]

    report = seqmm.score(references=references, predictions=predictions, partial=True)

    assert report["span_errors/wrong_boundary"] == span_count


def test_pair_with_an_unselected_type_counts_as_missed_or_spurious():
    report = seqmm.score_spans(
        references=[(0, 1, "x"), (2, 3, "y"), (4, 5, "y")],
        predictions=[(0, 1, "y"), (2, 3, "x")],
        partial=True,
        span_types=["x"],
    )

    assert Counter(report.span_errors) == Counter(missed=1, spurious=1)


@given(generate_batches(st.lists(generate_spans(12, 6, "xy")), max_rows=4))
def test_coverage_scores_count_each_position_once(batch):
    references, predictions = batch
    reference_positions = collect_covered_positions(references)
    predicted_positions = collect_covered_positions(predictions)
    shared_count = len(reference_positions & predicted_positions)

    report = seqmm.score_spans(references=references, predictions=predictions, partial=True)

    assert report["span_coverage_recall"] == shared_count / max(len(reference_positions), 1)
    assert report["span_coverage_precision"] == shared_count / max(len(predicted_positions), 1)


def test_one_shared_character_gives_full_overlap_recall_but_low_coverage():
    report = seqmm.score_spans(
        references=[[(0, 19, "CARD")]], predictions=[[(0, 1, "CARD")]], partial=True
    )

    assert report["span_overlap_recall"] == 1
    assert report["span_coverage_recall"] == 1 / 19
