"""Token scores, compared with scikit-learn."""

import math
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import seqmm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LABELS = ["O", "NOUN", "-LRB-", "B-x", "名詞"]
LABEL_STRATEGY = st.sampled_from(LABELS)
# A batch of sequences of (reference, prediction) pairs.
BATCH_STRATEGY = st.lists(
    st.lists(st.tuples(LABEL_STRATEGY, LABEL_STRATEGY), min_size=1, max_size=6),
    min_size=1,
    max_size=5,
)
PINNED_LABELS_STRATEGY = st.none() | st.lists(LABEL_STRATEGY, min_size=1, unique=True)
ZERO_DIVISION_STRATEGY = st.sampled_from([0, 1, math.nan, "warn"])


def to_approx(expected):
    return pytest.approx(expected, abs=1e-12, nan_ok=True)


def score_batch(batch, **options):
    references = [[reference for reference, _ in row] for row in batch]
    predictions = [[prediction for _, prediction in row] for row in batch]
    return seqmm.score(references=references, predictions=predictions, **options)


def flatten_batch(batch):
    """Return scikit-learn's y_true and y_pred."""
    y_true, y_pred = zip(*chain.from_iterable(batch), strict=True)
    return list(y_true), list(y_pred)


@given(BATCH_STRATEGY, PINNED_LABELS_STRATEGY, ZERO_DIVISION_STRATEGY, st.sampled_from([0.5, 2]))
def test_averages_equal_sklearn(batch, labels, zero_division, beta):
    options = {"labels": labels, "zero_division": zero_division}
    y_true, y_pred = flatten_batch(batch)

    report = score_batch(batch, beta=beta, **options)

    assert report["accuracy"] == to_approx(metrics.accuracy_score(y_true, y_pred))
    for average in ("micro", "macro", "weighted"):
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            y_true, y_pred, average=average, **options
        )
        fbeta = metrics.fbeta_score(y_true, y_pred, beta=beta, average=average, **options)
        assert report[f"{average}_precision"] == to_approx(precision)
        assert report[f"{average}_recall"] == to_approx(recall)
        assert report[f"{average}_f1"] == to_approx(f1)
        assert report[f"{average}_fbeta"] == to_approx(fbeta)


@given(BATCH_STRATEGY, PINNED_LABELS_STRATEGY, ZERO_DIVISION_STRATEGY)
def test_per_label_scores_equal_sklearn(batch, labels, zero_division):
    y_true, y_pred = flatten_batch(batch)
    expected_labels = labels or sorted({*y_true, *y_pred})
    precisions, recalls, f1_scores, supports = metrics.precision_recall_fscore_support(
        y_true, y_pred, labels=expected_labels, zero_division=zero_division, average=None
    )
    matrices = metrics.multilabel_confusion_matrix(y_true, y_pred, labels=expected_labels)

    report = score_batch(batch, labels=labels, zero_division=zero_division)

    assert set(report.labels) == set(expected_labels)
    for index, label in enumerate(expected_labels):
        scores = report.labels[label]
        tn, fp, fn, tp = matrices[index].ravel()
        assert scores.precision == to_approx(precisions[index])
        assert scores.recall == to_approx(recalls[index])
        assert scores.f1 == to_approx(f1_scores[index])
        assert scores.support == supports[index]
        assert (scores.tp, scores.fp, scores.fn) == (tp, fp, fn)
        assert scores.accuracy == to_approx((tp + tn) / len(y_true))


@given(BATCH_STRATEGY)
def test_non_o_averages_equal_sklearn_without_o(batch):
    y_true, y_pred = flatten_batch(batch)
    non_o_labels = sorted({*y_true, *y_pred} - {"O"})

    report = score_batch(batch, label_names=LABELS)

    for average in ("micro", "macro"):
        expected = 0
        if non_o_labels:
            expected = metrics.f1_score(y_true, y_pred, labels=non_o_labels, average=average)
        assert report[f"non_o_{average}_f1"] == to_approx(expected)


@given(BATCH_STRATEGY)
def test_confusions_equal_sklearn(batch):
    expected = metrics.confusion_matrix(*flatten_batch(batch), labels=LABELS).tolist()

    confusions = score_batch(batch, label_names=LABELS).confusions()

    matrix = [[confusions.get((row, column), 0) for column in LABELS] for row in LABELS]
    assert matrix == expected


@given(BATCH_STRATEGY)
def test_sequence_accuracy_is_the_proportion_of_fully_correct_sequences(batch):
    correct_mask = [all(reference == prediction for reference, prediction in row) for row in batch]

    report = score_batch(batch, label_names=LABELS)

    assert report["sequence_accuracy"] == to_approx(np.mean(correct_mask))


@pytest.mark.parametrize("as_strings", [False, True])
@pytest.mark.parametrize("label_count", [200, 300, 10_000, 70_000])
def test_macro_f1_equals_sklearn_with_many_labels_and_several_blocks(label_count, as_strings):
    rng = np.random.default_rng(label_count)
    references = rng.integers(label_count, size=(3000, 50))
    predictions = np.where(rng.random(references.shape) < 0.3, references[::-1], references)
    expected = metrics.f1_score(references.ravel(), predictions.ravel(), average="macro")
    if as_strings:
        references = references.astype(str).tolist()
        predictions = predictions.astype(str).tolist()

    report = seqmm.score(references=references, predictions=predictions, per_label=False)

    assert report["macro_f1"] == to_approx(expected)
