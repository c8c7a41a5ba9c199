"""`by_word` on reordered, omitted and interrupted rows, against scoring the examples directly."""

import random
import warnings
from collections import Counter
from typing import NamedTuple

import pytest

import seqmm
from tests.support.samples import LABEL_NAMES

WINDOW_LENGTH = 3
KEYS = ["tokens", "accuracy", "span_micro_precision", "span_micro_recall"]


class Example(NamedTuple):
    references: list[int]
    predictions: list[int]


class Window(NamedTuple):
    row: dict
    predictions: list[int]


def generate_examples(rng):
    """Generate short examples with two tags, so that many windows have equal labels."""
    examples = []
    for _ in range(rng.randint(2, 6)):
        length = rng.choice([1, 2, 3, 3, 5, 6])
        examples.append(Example(rng.choices([0, 1], k=length), rng.choices([0, 1, 2], k=length)))
    return examples


def split_into_windows(examples):
    windows = []
    for example_id, example in enumerate(examples):
        word_count = len(example.references)
        for start in range(0, word_count, WINDOW_LENGTH):
            words = slice(start, start + WINDOW_LENGTH)
            row = {
                "word_ids": list(range(word_count))[words],
                "labels": example.references[words],
                "example_id": example_id,
                "word_count": word_count,
            }
            windows.append(Window(row, example.predictions[words]))
    return windows


def send_batches(hook, windows, is_complete=True):
    """Pass two windows at a time, and return the result of the last call."""
    for start in range(0, len(windows), 2):
        batch = windows[start : start + 2]
        evaluation = ([item.predictions for item in batch], [item.row["labels"] for item in batch])
        scores = hook(evaluation, compute_result=is_complete and start + 2 >= len(windows))
    return scores


def score_examples(examples):
    references, predictions = zip(*examples, strict=True)
    report = seqmm.score(
        references=references, predictions=predictions, label_names=LABEL_NAMES, spans=True
    )
    return {key: report[key] for key in KEYS}


def has_labels_of_first_rows(evaluated, windows):
    """Return whether a changed order is invisible, so that it is taken for the dataset's order."""
    labels = [window.row["labels"] for window in evaluated]
    expected_labels = [window.row["labels"] for window in windows[: len(evaluated)]]
    return labels == expected_labels and evaluated != windows[: len(evaluated)]


@pytest.mark.parametrize("change", ["shuffle", "subset", "interruption"])
def test_by_word_gives_the_exact_scores_or_raises_on_any_rows(span_metric, change):
    rng = random.Random(0)
    outcomes = Counter()
    for _ in range(150):
        examples = generate_examples(rng)
        windows = split_into_windows(examples)
        hook = span_metric.by_word([window.row for window in windows], keys=KEYS)
        row_count = rng.randint(1, len(windows)) if change == "subset" else len(windows)
        evaluated = rng.sample(windows, row_count)
        if has_labels_of_first_rows(evaluated, windows):
            continue
        if change == "interruption":
            send_batches(hook, rng.sample(windows, rng.randint(1, row_count)), is_complete=False)

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", seqmm.ScoreWarning)
            try:
                scores = send_batches(hook, evaluated)
            except seqmm.InputError as error:
                outcomes[error.code] += 1
                continue
            omitted_ids = {item.row["example_id"] for item in windows if item not in evaluated}
            scored = [item for index, item in enumerate(examples) if index not in omitted_ids]
            assert scores == score_examples(scored)
            outcomes["exact"] += 1

    assert outcomes.keys() <= {"exact", "indistinguishable_rows", "no_whole_example"}
    assert outcomes["exact"] > 60


def test_by_word_scores_whole_examples_with_equal_labels_in_any_order(span_metric):
    examples = [Example([1, 0], [1, 0]), Example([1, 0], [0, 1]), Example([3], [3])]
    windows = split_into_windows(examples)
    hook = span_metric.by_word([window.row for window in windows], keys=KEYS)

    assert send_batches(hook, windows[::-1]) == score_examples(examples)


def test_by_word_discards_an_interrupted_evaluation_before_a_subset(span_metric):
    examples = [Example([tag_id], [1]) for tag_id in range(5)]
    windows = split_into_windows(examples)
    hook = span_metric.by_word([window.row for window in windows], keys=KEYS)
    send_batches(hook, windows[:4], is_complete=False)

    with pytest.warns(seqmm.ScoreWarning, match="3 of the 5 examples"):
        scores = send_batches(hook, windows[:3])

    assert scores == score_examples(examples[:3])


def test_by_word_raises_on_a_subset_that_scores_differently_in_two_splits(span_metric):
    row = {"word_ids": [0], "labels": [1], "tags": [1]}
    other_row = {"word_ids": [0], "labels": [3], "tags": [3]}
    splits = {"a": [row, other_row], "b": [row | {"tags": [1, 2]}, row]}

    with pytest.raises(seqmm.InputError, match="split 'a' and the split 'b'") as error_info:
        span_metric.by_word(splits)(([[1]], [[1]]))

    assert error_info.value.code == "indistinguishable_rows"
