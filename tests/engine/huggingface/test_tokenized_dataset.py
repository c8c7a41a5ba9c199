"""How `by_word` interprets and validates the columns of a tokenized dataset, without a Trainer."""

import numpy as np
import pytest

import seqmm
from tests.engine.huggingface.warning_codes import list_warning_codes
from tests.support.samples import LABEL_NAMES
from tests.windowed import generate_examples, tokenize_examples

pytestmark = pytest.mark.slow

EXAMPLES = generate_examples(9)
WINDOWS = tokenize_examples(EXAMPLES, stride=4)
# "y" is not a conventional name, so the tags are not selected automatically.
TRUNCATED_ROWS = tokenize_examples(EXAMPLES).rename_column("ner_tags", "y")
TRUNCATED_ROWS_WITH_WORDS = TRUNCATED_ROWS.add_column(
    "words", [example["tokens"] for example in EXAMPLES]
)

ROW_WITHOUT_WORDS = {"word_ids": [None, 0, 0, 1, None], "labels": [-100, 1, -100, 3, -100]}
ROW = ROW_WITHOUT_WORDS | {"tokens": ["Anas", "Rome"]}
ROW_PREDICTIONS = np.array([[0, 1, 0, 3, 0]])
ROW_LABELS = np.array([ROW["labels"]])
ROW_BATCH = (ROW_PREDICTIONS, ROW_LABELS)


def test_by_word_warns_on_a_single_longest_row_without_word_counts(span_metric):
    with pytest.warns(seqmm.ScoreWarning, match="Row 0 of the dataset") as caught_warnings:
        span_metric.by_word([ROW_WITHOUT_WORDS])
    assert list_warning_codes(caught_warnings) == ["possibly_truncated_example"]


def test_reference_column_makes_truncated_rows_scorable(span_metric):
    labels = list(TRUNCATED_ROWS["labels"])
    predictions = [[max(label, 0) for label in row] for row in labels]
    labeled_word_count = sum(label >= 0 for row in labels for label in row)

    labels_hook = span_metric.by_word(TRUNCATED_ROWS_WITH_WORDS, reference_column="labels")
    assert labels_hook((predictions, labels))["tokens"] == labeled_word_count

    tags_hook = span_metric.by_word(TRUNCATED_ROWS, reference_column="y")
    with pytest.warns(seqmm.ScoreWarning) as caught_warnings:
        scores = tags_hook((predictions, labels))
    assert "unpredicted_tokens" in list_warning_codes(caught_warnings)
    assert scores["tokens"] > labeled_word_count


def test_reset_discards_an_interrupted_by_word_evaluation(span_metric):
    hook = span_metric.by_word([ROW], keys=["f1"])
    hook(ROW_BATCH, compute_result=False)

    span_metric.reset()

    assert hook(ROW_BATCH, compute_result=True) == {"f1": 1}


def test_subword_column_is_not_selected_as_the_word_column(span_metric):
    subwords = ["[CLS]", "ana", "##s", "rome", "[SEP]"]
    row = {"tokens": subwords, "words": ["Anas", "Rome"]} | ROW_WITHOUT_WORDS

    assert span_metric.by_word([row])(ROW_BATCH)["tokens"] == 2
    assert seqmm.word_predictions(ROW_BATCH, [row]) == [[1, 3]]


def test_reference_column_takes_precedence_over_labels(span_metric):
    hook = span_metric.by_word([ROW | {"clean": ["B-PER", "O"]}], reference_column="clean")

    scores = hook(ROW_BATCH)

    assert scores["precision"] == 0.5
    assert scores["recall"] == 1


def test_by_word_accepts_masked_words_empty_rows_and_an_unlabeled_split(span_metric):
    empty_row = {"word_ids": [], "labels": [], "tokens": []}
    masked_row = {"word_ids": [1, 2], "labels": [-100, 1], "tokens": ["\u200b", "saw", "Ana"]}
    unlabeled_row = ROW | {"labels": [-100] * 5, "ner_tags": [-1, -1]}
    hook = span_metric.by_word({"validation": [empty_row, masked_row], "test": [unlabeled_row]})

    scores = hook(([[0, 0, 0], [3, 3, 1]], [[-100, -100, -100], [-100, -100, 1]]))
    assert scores["f1"] == 1
    assert scores["tokens"] == 1

    with pytest.warns(seqmm.ScoreWarning) as caught_warnings:
        scores = hook((ROW_PREDICTIONS, np.full((1, 5), -100)))
    assert list_warning_codes(caught_warnings) == ["unlabeled_evaluation"]
    assert scores == {"tokens": 0}


def test_by_word_raises_on_a_padding_class_in_the_references(load_metric):
    metric = load_metric(label_names=[*LABEL_NAMES, "[PAD]"], spans=True)
    with pytest.raises(seqmm.InputError, match=r"In the dataset, .*mask_labels") as error_info:
        metric.by_word([ROW | {"labels": [-100, 1, -100, 5, -100]}])
    assert error_info.value.code == "padding_label"


def test_by_word_warns_on_a_padding_class_in_the_predictions(load_metric):
    hook = load_metric(label_names=[*LABEL_NAMES, "[PAD]"], spans=True).by_word([ROW])
    with pytest.warns(seqmm.ScoreWarning, match="PAD"):
        scores = hook(([[0, 1, 0, 5, 0]], ROW_LABELS))
    assert scores["recall"] == 0.5


def test_by_word_treats_a_masked_class_as_padding(load_metric):
    metric = load_metric(label_names=[*LABEL_NAMES, "[PAD]"], mask_labels=["[PAD]"], spans=True)
    hook = metric.by_word([ROW | {"labels": [5, 1, 5, 3, 5]}])
    assert hook(([[0, 0, 1, 0, 3, 0]], [[5, 5, 1, 5, 3, 5]]))["f1"] == 1


@pytest.mark.parametrize(
    ("encoded", "expected_code", "expected_pattern"),
    [
        ([{"labels": [1]}], "missing_word_ids", "'word_ids' in the dataset.*'labels'"),
        ([{"word_ids": [0]}], "unlabeled_dataset", "`encoded`"),
        (["a"], "invalid_dataset", r"got \['a'\]"),
        ([ROW | {"word_ids": ["a"] * 5}], "non_integer_column", "'word_ids'.*integers"),
        (
            [ROW, ROW | {"labels": [1, 3]}],
            "subword_count_mismatch",
            "Row 1 of the dataset: 'labels' has 2 values, but 'word_ids' has 5",
        ),
        ([ROW | {"word_ids": [0, 1, None, 0, 1]}], "decreasing_word_ids", "0 after 1.*text pair"),
        ([ROW | {"labels": [-100, -100, 1, 3, -100]}], "unlabeled_first_subword", "Row 0"),
        (
            [ROW | {"ner_tags": [1, 0]}],
            "tag_label_mismatch",
            "'O' in 'ner_tags' but 'B-LOC' in 'labels'",
        ),
        ([ROW | {"ner_tags": [1]}], "word_count_mismatch", "'ner_tags' implies 1 word.*imply 2"),
        (
            [ROW | {"tokens": ["a", "b", "c"], "ner_tags": [1, 3]}],
            "token_count_mismatch",
            "3 tokens.*2 tags",
        ),
        (
            [ROW_WITHOUT_WORDS | {"ner_tags": [1, 3, 9]}],
            "unknown_label_id",
            r"In the dataset, references\[0\]\[2\]: .*\b9\b",
        ),
        (
            [ROW | {"ner_tags": [1, 3]}, ROW | {"ner_tags": [1, 3], "labels": [-100] * 5}],
            "unlabeled_row",
            "Row 1 of the dataset",
        ),
        ([ROW | {"example_id": None}], "missing_example_id", "Row 0.*'example_id'"),
        (
            [ROW | {"ner_tags": [1, 3], "tags": [1, 3]}],
            "ambiguous_list_column",
            "`reference_column`: 'ner_tags', 'tags'",
        ),
        (
            [ROW | {"word_ids": [None, 1, 1, 2, None]}],
            "windows_without_example_id",
            "starts at word 1",
        ),
        (
            WINDOWS.remove_columns("example_id").shuffle(seed=0),
            "windows_without_example_id",
            "add a column 'example_id'",
        ),
        (
            WINDOWS.remove_columns("example_id"),
            "windows_without_example_id",
            "add a column 'example_id'",
        ),
        (
            [row | {"example_id": 0} for row in WINDOWS],
            "word_count_mismatch",
            "unique 'example_id'",
        ),
        (
            [row | {"example_id": 0} for row in WINDOWS.remove_columns("ner_tags")],
            "conflicting_windows",
            "with_indices",
        ),
        (
            {"a": [ROW], "b": [ROW_WITHOUT_WORDS | {"ner_tags": [1, 3, 0]}]},
            "indistinguishable_splits",
            "the split 'a' and the split 'b'",
        ),
        (TRUNCATED_ROWS, "possibly_truncated_example", r"\d+ rows of that length"),
        (TRUNCATED_ROWS_WITH_WORDS, "truncated_example", "`reference_column`"),
    ],
)
def test_by_word_raises_on_invalid_dataset(span_metric, encoded, expected_code, expected_pattern):
    with pytest.raises(seqmm.InputError, match=expected_pattern) as error_info:
        span_metric.by_word(encoded)
    assert error_info.value.code == expected_code


@pytest.mark.parametrize(
    "predicted_ids",
    [
        pytest.param([[1, 3]], id="one_per_word"),
        pytest.param([[0] * 6], id="extra_subword"),
        pytest.param([[0] * 5] * 2, id="extra_row"),
    ],
)
def test_by_word_raises_on_predictions_that_are_not_by_subword(span_metric, predicted_ids):
    hook = span_metric.by_word([ROW])
    with pytest.raises(seqmm.InputError) as error_info:
        hook((np.array(predicted_ids), ROW_LABELS))
    assert error_info.value.code == "misaligned_subword_predictions"
