"""`by_word` and `word_predictions` with a real Trainer, compared with seqeval on whole words."""

import datasets
import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import seqmm
from tests.engine.huggingface.warning_codes import list_warning_codes
from tests.support.samples import LABEL_NAMES
from tests.tiny_model import EVALUATION_MODES, GROUP_BY_LENGTH, build_tiny_tokenizer
from tests.windowed import (
    build_position_invariant_model,
    build_word_trainer,
    compute_expected_word_scores,
    generate_examples,
    predict_words_naively,
    select_compared_scores,
    tokenize_examples,
)

pytestmark = pytest.mark.slow

EXAMPLES = generate_examples(9)
OTHER_EXAMPLES = generate_examples(5, seed=1)
WINDOWS = tokenize_examples(EXAMPLES, stride=4)
TRUNCATED_ROWS = tokenize_examples(EXAMPLES)
EXPECTED_SCORES = compute_expected_word_scores(EXAMPLES, WINDOWS)


@pytest.mark.parametrize("padding_side", ["right", "left"])
@pytest.mark.parametrize("preprocess_logits", [False, True])
@pytest.mark.parametrize("mode", EVALUATION_MODES)
def test_by_word_matches_seqeval_in_every_mode_on_several_splits(
    span_metric, tmp_path, mode, preprocess_logits, padding_side
):
    other_windows = tokenize_examples(OTHER_EXAMPLES, stride=5, label_all_subwords=True)
    splits = datasets.DatasetDict(a=WINDOWS, b=other_windows)
    model = build_position_invariant_model()
    model.config.output_hidden_states = preprocess_logits
    arguments = EVALUATION_MODES[mode]
    trainer = build_word_trainer(
        span_metric, splits, tmp_path, padding_side, model, preprocess_logits, **arguments
    )

    scores = trainer.evaluate()
    output = trainer.predict(WINDOWS)

    other_expected_scores = compute_expected_word_scores(OTHER_EXAMPLES, other_windows)
    assert select_compared_scores(scores, "eval_a") == EXPECTED_SCORES
    assert select_compared_scores(scores, "eval_b") == other_expected_scores
    assert select_compared_scores(output.metrics, "test") == EXPECTED_SCORES
    assert seqmm.word_predictions(output, WINDOWS) == predict_words_naively(EXAMPLES, WINDOWS)


@pytest.mark.parametrize("label_all_subwords", [False, True])
@pytest.mark.parametrize("stride", [0, 3, 9])
def test_by_word_uses_first_subword_labels_without_a_tag_column(
    span_metric, tmp_path, stride, label_all_subwords
):
    windows = tokenize_examples(EXAMPLES, stride, label_all_subwords)
    shuffled_windows = windows.remove_columns("ner_tags").shuffle(seed=0)

    scores = build_word_trainer(span_metric, shuffled_windows, tmp_path).evaluate()

    assert select_compared_scores(scores) == compute_expected_word_scores(EXAMPLES, windows)


@pytest.mark.parametrize("tag_column", ["ner_tags", "tags", "NER", "gold", "upos", "slot_labels"])
def test_truncated_words_are_misses_in_by_word_and_word_predictions(
    load_metric, tmp_path, tag_column
):
    metric = load_metric(label_names=LABEL_NAMES, spans=True, keys="all")
    encoded = TRUNCATED_ROWS.remove_columns("example_id").rename_columns({"ner_tags": tag_column})

    with pytest.warns(seqmm.ScoreWarning) as caught_warnings:
        output = build_word_trainer(metric, encoded, tmp_path).predict(encoded)
        report = seqmm.score(
            references=[example["ner_tags"] for example in EXAMPLES],
            predictions=seqmm.word_predictions(output, encoded),
            label_names=LABEL_NAMES,
            spans=True,
        )

    expected_scores = compute_expected_word_scores(EXAMPLES, TRUNCATED_ROWS)
    expected_ids = predict_words_naively(EXAMPLES, TRUNCATED_ROWS)
    truncated_word_count = sum(row.count(None) for row in expected_ids)
    assert "unpredicted_tokens" in list_warning_codes(caught_warnings)
    assert select_compared_scores(output.metrics, "test") == expected_scores
    assert truncated_word_count > 0
    assert output.metrics["test_unpredicted"] == truncated_word_count
    assert report["unpredicted"] == truncated_word_count
    assert output.metrics["test_f1"] == report["span_micro_f1"]


@pytest.mark.parametrize("mode", ["default", "per_batch"])
def test_by_word_warns_on_an_unknown_split_and_its_hint_works(span_metric, tmp_path, mode):
    test_windows = tokenize_examples(OTHER_EXAMPLES, stride=4)
    trainer = build_word_trainer(span_metric, WINDOWS, tmp_path, **EVALUATION_MODES[mode])

    with pytest.warns(seqmm.ScoreWarning) as caught_warnings:
        output = trainer.predict(test_windows)

    warning = caught_warnings.pop(seqmm.ScoreWarning).message
    assert warning.code == "unknown_evaluation_dataset"
    assert "test_loss" in output.metrics
    assert "test_f1" not in output.metrics
    assert select_compared_scores(trainer.evaluate()) == EXPECTED_SCORES
    if mode == "default":
        expected_ids = predict_words_naively(OTHER_EXAMPLES, test_windows)
        assert seqmm.word_predictions(output, test_windows) == expected_ids

    suggested_call = warning.hint.partition("split: ")[2].rstrip(".")
    variables = {"metric": span_metric, "validation": WINDOWS, "test": test_windows}
    exec(suggested_call, variables | {"trainer": trainer})
    scores = select_compared_scores(trainer.predict(test_windows).metrics, "test")
    assert scores == compute_expected_word_scores(OTHER_EXAMPLES, test_windows)


class DecodingModel(torch.nn.Module):
    """Returns decoded ids as floats, with -1 at the padding, like a model with a CRF."""

    def __init__(self):
        super().__init__()
        self.tagger = build_position_invariant_model()

    def forward(self, input_ids, attention_mask, labels):
        loss, logits = self.tagger(input_ids, attention_mask, labels=labels).to_tuple()
        return loss, logits.argmax(-1).masked_fill(attention_mask == 0, -1).float()


@pytest.mark.parametrize("padding_side", ["right", "left"])
def test_by_word_accepts_ids_that_the_model_decoded(span_metric, tmp_path, padding_side):
    trainer = build_word_trainer(span_metric, WINDOWS, tmp_path, padding_side, DecodingModel())
    assert select_compared_scores(trainer.evaluate()) == EXPECTED_SCORES


def create_word_ids_in_transform(dataset):
    renamed = dataset.rename_column("word_ids", "stored_ids")
    return renamed.with_transform(lambda batch: batch | {"word_ids": batch["stored_ids"]})


def replace_null_word_ids(dataset):
    def convert_row(row):
        return {"word_ids": [-1 if word_id is None else word_id for word_id in row["word_ids"]]}

    return dataset.map(convert_row)


def convert_tag_ids_to_names(dataset):
    return [row | {"ner_tags": [LABEL_NAMES[tag] for tag in row["ner_tags"]]} for row in dataset]


def reverse_class_ids(dataset):
    max_id = len(LABEL_NAMES) - 1
    dataset = dataset.map(lambda row: {"ner_tags": [max_id - tag for tag in row["ner_tags"]]})
    tag_feature = datasets.Sequence(datasets.ClassLabel(names=LABEL_NAMES[::-1]))
    return dataset.cast_column("ner_tags", tag_feature)


def format_model_inputs_as_tensors(dataset):
    return dataset.with_format("torch", columns=["input_ids", "labels"])


@pytest.mark.parametrize(
    "convert_dataset",
    [
        datasets.Dataset.to_list,
        datasets.Dataset.to_dict,
        datasets.Dataset.to_iterable_dataset,
        format_model_inputs_as_tensors,
        create_word_ids_in_transform,
        replace_null_word_ids,
        convert_tag_ids_to_names,
        reverse_class_ids,
    ],
)
def test_by_word_accepts_each_dataset_form(span_metric, tmp_path, convert_dataset):
    trainer = build_word_trainer(span_metric, WINDOWS, tmp_path)
    trainer.compute_metrics = span_metric.by_word(convert_dataset(WINDOWS))
    assert select_compared_scores(trainer.evaluate()) == EXPECTED_SCORES


@pytest.mark.parametrize("mode", ["default", "per_batch"])
def test_by_word_raises_on_repeated_rows_and_recovers(span_metric, tmp_path, mode):
    trainer = build_word_trainer(span_metric, WINDOWS, tmp_path, **EVALUATION_MODES[mode])

    with pytest.raises(seqmm.InputError, match=rf"the dataset \({len(WINDOWS)} rows") as error_info:
        trainer.evaluate(datasets.concatenate_datasets([WINDOWS, WINDOWS.select([1])]))

    assert error_info.value.code == "evaluation_row_mismatch"
    assert select_compared_scores(trainer.evaluate()) == EXPECTED_SCORES


@pytest.mark.parametrize("padding_side", ["right", "left"])
@pytest.mark.parametrize("mode", EVALUATION_MODES)
def test_by_word_and_word_predictions_support_grouping_by_length(
    span_metric, tmp_path, mode, padding_side
):
    arguments = EVALUATION_MODES[mode] | GROUP_BY_LENGTH
    trainer = build_word_trainer(span_metric, WINDOWS, tmp_path, padding_side, **arguments)

    output = trainer.predict(WINDOWS)

    assert select_compared_scores(trainer.evaluate()) == EXPECTED_SCORES
    assert seqmm.word_predictions(output, WINDOWS) == predict_words_naively(EXAMPLES, WINDOWS)


def compute_expected_subset_scores(row_count):
    """Return the scores of the examples that have all their windows in the first rows."""
    first_omitted_example = int(WINDOWS[row_count]["example_id"].removeprefix("text "))
    return compute_expected_word_scores(EXAMPLES[:first_omitted_example], WINDOWS)


@pytest.mark.parametrize("mode", ["default", "per_batch"])
@pytest.mark.parametrize("selection", ["select", "shuffle", "drop_last", "selected_dataset"])
def test_by_word_scores_the_whole_examples_of_a_subset(span_metric, tmp_path, mode, selection):
    encoded = span_metric.tokenize(EXAMPLES, build_tiny_tokenizer(), max_length=14, stride=4)
    row_count = len(encoded) - 3
    subset = encoded.select(range(row_count))
    trainer = build_word_trainer(span_metric, encoded, tmp_path, **EVALUATION_MODES[mode])
    if selection == "shuffle":
        subset = subset.shuffle(seed=0)
    elif selection == "drop_last":
        subset = encoded
        trainer.args.per_device_eval_batch_size = row_count
        trainer.args.dataloader_drop_last = True
    elif selection == "selected_dataset":
        trainer.compute_metrics = span_metric.by_word(subset)

    with pytest.warns(seqmm.ScoreWarning, match="8 of the 9 examples") as caught_warnings:
        scores = trainer.evaluate(subset)

    assert list_warning_codes(caught_warnings) == ["partial_evaluation"]
    assert select_compared_scores(scores) == compute_expected_subset_scores(row_count)


class InterruptingCallback(transformers.TrainerCallback):
    """Interrupts the first evaluation at its third batch."""

    step_count = 0

    def on_prediction_step(self, *args, **kwargs):
        self.step_count += 1
        if self.step_count == 3:
            raise KeyboardInterrupt


@pytest.mark.parametrize("arguments", [{}, GROUP_BY_LENGTH])
@pytest.mark.parametrize("interrupted_split", ["a", "b"])
def test_by_word_discards_an_interrupted_evaluation(
    span_metric, tmp_path, interrupted_split, arguments
):
    splits = {"a": WINDOWS, "b": tokenize_examples(OTHER_EXAMPLES, stride=5)}
    trainer = build_word_trainer(
        span_metric, splits, tmp_path, batch_eval_metrics=True, **arguments
    )
    trainer.add_callback(InterruptingCallback())
    with pytest.raises(KeyboardInterrupt):
        trainer.evaluate(splits[interrupted_split])

    assert select_compared_scores(trainer.evaluate(WINDOWS)) == EXPECTED_SCORES


def generate_examples_without_entities():
    """Generate long examples whose full windows all have the same labels, and one entity."""
    examples = []
    for example in generate_examples(12):
        words = [word.rstrip("s") for word in example["tokens"]] * 3
        examples.append({"tokens": words, "ner_tags": [0] * len(words)})
    return [*examples, *EXAMPLES]


def test_windows_with_equal_labels_require_the_inputs_to_be_reordered(span_metric, tmp_path):
    examples = generate_examples_without_entities()
    windows = tokenize_examples(examples, stride=4)
    trainer = build_word_trainer(span_metric, windows, tmp_path, **GROUP_BY_LENGTH)

    with pytest.raises(seqmm.InputError, match="include_for_metrics") as error_info:
        trainer.evaluate()

    assert error_info.value.code == "indistinguishable_rows"
    for mode in ["default", "per_batch", "unconcatenated"]:
        arguments = EVALUATION_MODES[mode] | EVALUATION_MODES["with_inputs"] | GROUP_BY_LENGTH
        scores = build_word_trainer(span_metric, windows, tmp_path, **arguments).evaluate()
        assert select_compared_scores(scores) == compute_expected_word_scores(examples, windows)


def test_tokenize_gives_distinct_labels_to_windows_without_entities(span_metric, tmp_path):
    examples = generate_examples_without_entities()
    encoded = span_metric.tokenize(examples, build_tiny_tokenizer(), max_length=32, stride=14)
    expected = build_word_trainer(span_metric, encoded, tmp_path).evaluate()

    scores = build_word_trainer(span_metric, encoded, tmp_path, **GROUP_BY_LENGTH).evaluate()

    assert select_compared_scores(scores) == select_compared_scores(expected)
    assert scores["eval_tokens"] == sum(len(example["tokens"]) for example in examples)


@pytest.mark.parametrize("is_labeled", [False, True])
@pytest.mark.parametrize("padding_side", ["right", "left"])
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        GROUP_BY_LENGTH | {"batch_eval_metrics": True, "dataloader_drop_last": True},
        {"eval_do_concat_batches": False, "preprocess_logits": True, "prediction_loss_only": True},
    ],
)
def test_word_predictions_runs_a_trainer_in_order(
    span_metric, tmp_path, arguments, padding_side, is_labeled
):
    encoded = WINDOWS if is_labeled else WINDOWS.remove_columns(["labels", "ner_tags"])
    trainer = build_word_trainer(span_metric, WINDOWS, tmp_path, padding_side, **arguments)
    if not is_labeled:
        tokenizer = build_tiny_tokenizer(padding_side=padding_side)
        trainer.data_collator = transformers.DataCollatorWithPadding(tokenizer)
    original_attributes = dict(vars(trainer))

    predicted_ids = seqmm.word_predictions(trainer, encoded)

    assert predicted_ids == predict_words_naively(EXAMPLES, WINDOWS)
    assert "prediction_step" not in vars(trainer)
    for name in ("args", "compute_metrics", "preprocess_logits_for_metrics"):
        assert getattr(trainer, name) is original_attributes[name]


@pytest.mark.parametrize("preprocess_logits", [False, True])
@pytest.mark.parametrize("mode", ["default", "unconcatenated"])
def test_word_predictions_on_an_unlabeled_output_requires_right_padding_and_order(
    span_metric, tmp_path, mode, preprocess_logits
):
    unlabeled = WINDOWS.remove_columns(["labels", "ner_tags"])
    trainer = build_word_trainer(
        span_metric,
        WINDOWS,
        tmp_path,
        preprocess_logits=preprocess_logits,
        per_device_eval_batch_size=2,
        **EVALUATION_MODES[mode],
    )
    trainer.data_collator = transformers.DataCollatorWithPadding(build_tiny_tokenizer())
    output = trainer.predict(unlabeled)

    predicted_ids = seqmm.word_predictions(output, unlabeled, padding_side="right", in_order=True)
    assert predicted_ids == predict_words_naively(EXAMPLES, WINDOWS)

    with pytest.raises(seqmm.InputError, match='`padding_side="right"`') as error_info:
        seqmm.word_predictions(output, unlabeled)
    assert error_info.value.code == "unknown_padding_side"

    with pytest.raises(seqmm.InputError, match=r"\(trainer, encoded\).*`in_order") as error_info:
        seqmm.word_predictions(output, unlabeled, padding_side="right")
    assert error_info.value.code == "unverified_row_order"

    vars(trainer.args).update(GROUP_BY_LENGTH)
    grouped_output = trainer.predict(unlabeled)
    with pytest.raises(seqmm.InputError, match="grouped by length") as error_info:
        seqmm.word_predictions(grouped_output, unlabeled, padding_side="right", in_order=True)
    assert error_info.value.code == "evaluation_length_mismatch"


@pytest.mark.parametrize(
    ("row_order", "expected_code"),
    [([0, 1], "evaluation_row_mismatch"), ([2, 1, 0], "indistinguishable_rows")],
)
def test_word_predictions_raises_on_missing_or_unidentifiable_rows(row_order, expected_code):
    labels = [[1], [1], [2]]
    rows = [{"word_ids": [0], "labels": row} for row in labels]
    output = ([[index] for index in row_order], [labels[index] for index in row_order])

    with pytest.raises(seqmm.InputError, match=r"\(trainer, encoded\)") as error_info:
        seqmm.word_predictions(output, rows)

    assert error_info.value.code == expected_code


@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(2, 8), st.data())
def test_word_predictions_selects_the_first_subword_for_any_windows(subword_counts, capacity, data):
    word_ids = np.repeat(range(len(subword_counts)), subword_counts)
    positions = np.arange(len(word_ids))
    step = data.draw(st.integers(1, capacity))
    window_starts = range(0, max(len(word_ids) - capacity, 0) + step, step)
    windows = [positions[start : start + capacity] for start in window_starts]
    windows = data.draw(st.permutations(windows))
    rows = []
    for window in windows:
        window_word_ids = word_ids[window]
        row = {"input_ids": window, "word_ids": window_word_ids, "labels": window_word_ids}
        rows.append(row | {"example_id": 0})
    # The prediction for each subword is its position in the text.
    predictions = [window.tolist() for window in windows]
    labels = [row["labels"].tolist() for row in rows]

    try:
        predicted_ids = seqmm.word_predictions((predictions, labels), rows, in_order=True)
    except seqmm.InputError as error:
        # Only a window that lies entirely inside one word may be rejected.
        assert error.code == "conflicting_windows"
        assert "entirely inside one word" in error.hint
        assert max(subword_counts) > capacity
    else:
        first_subword_positions = np.cumsum(subword_counts) - subword_counts
        assert predicted_ids == [first_subword_positions.tolist()]
