"""`metric.compute_metrics` in a real Trainer, compared with seqeval on the same logits."""

import json
import math
import pickle

import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import EvalPrediction

import seqmm
from tests.engine.huggingface.warning_codes import list_warning_codes
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import run_python
from tests.support.samples import LABEL_NAMES
from tests.tiny_model import (
    EVALUATION_MODES,
    EVALUATION_ROW_COUNT,
    build_subword_trainer,
    build_tiny_model,
    collate_rows,
    generate_subword_rows,
)
from tests.windowed import compute_seqeval_scores, select_compared_scores

pytestmark = pytest.mark.slow

EVALUATION_ROWS = generate_subword_rows(EVALUATION_ROW_COUNT)
# One of the three predicted spans is one of the two reference spans.
PREDICTED_IDS = [1, 2, 0, 3, 3]
REFERENCE_IDS = [1, 2, 0, 3, 4]
SINGLE_ROW_BATCH = (np.array([PREDICTED_IDS]), np.array([REFERENCE_IDS]))
DEFAULT_TOKEN_KEYS = [
    "accuracy",
    "micro_f1",
    "macro_precision",
    "macro_recall",
    "macro_f1",
    "non_o_micro_f1",
    "non_o_macro_f1",
    "tokens",
]


def compute_expected_scores(rows):
    """Score the tiny model as transformers' tutorial does: drop -100, then call seqeval."""
    batch = collate_rows(rows)
    predicted_ids = build_tiny_model()(**batch).logits.argmax(-1)
    references = []
    predictions = []
    for label_row, prediction_row in zip(batch["labels"], predicted_ids, strict=True):
        scored_mask = label_row != -100
        references.append(label_row[scored_mask].tolist())
        predictions.append(prediction_row[scored_mask].tolist())
    return compute_seqeval_scores(references, predictions)


@pytest.fixture
def list_hook_keys(load_metric):
    """A function that returns the keys of `compute_metrics` under some options."""

    def list_keys(**options):
        batch = (np.array([PREDICTED_IDS] * 2), np.array([REFERENCE_IDS] * 2))
        return list(load_metric(label_names=LABEL_NAMES, **options).compute_metrics(batch))

    return list_keys


@pytest.mark.parametrize("output_hidden_states", [False, True])
@pytest.mark.parametrize("preprocess_logits", [False, True])
@pytest.mark.parametrize("mode", EVALUATION_MODES)
def test_hook_matches_seqeval_in_every_mode_on_successive_datasets(
    load_metric, tmp_path, mode, preprocess_logits, output_hidden_states
):
    metric = load_metric(label_names=LABEL_NAMES, spans=True)
    model = build_tiny_model()
    model.config.output_hidden_states = output_hidden_states
    trainer = build_subword_trainer(
        metric, tmp_path, model, preprocess_logits, **EVALUATION_MODES[mode]
    )
    assert select_compared_scores(trainer.evaluate()) == compute_expected_scores(EVALUATION_ROWS)

    splits = {"a": EVALUATION_ROWS, "b": generate_subword_rows(30, seed=1)}
    scores = trainer.evaluate(splits)
    for split_name, rows in splits.items():
        assert select_compared_scores(scores, f"eval_{split_name}") == compute_expected_scores(rows)
    assert not [key for key in scores if "label/" in key]


def test_hook_scores_reach_the_logs_tensorboard_and_checkpoint_selection(load_metric, tmp_path):
    trainer = build_subword_trainer(
        load_metric(label_names=LABEL_NAMES, spans=True, per_label=True),
        tmp_path,
        eval_strategy="epoch",
        save_strategy="epoch",
        learning_rate=0.01,
        load_best_model_at_end=True,
        metric_for_best_model="span_micro_f1",
        report_to="tensorboard",
    )
    trainer.train()

    evaluation_logs = [log for log in trainer.state.log_history if "eval_loss" in log]
    f1_history = [log["eval_span_micro_f1"] for log in evaluation_logs]
    run_directory = next(tmp_path.glob("runs/*"))
    events = EventAccumulator(str(run_directory)).Reload().Scalars("eval/span_micro_f1")
    assert [event.value for event in events] == pytest.approx(f1_history)

    scores = trainer.evaluate()
    assert scores["eval_span_micro_f1"] == max(f1_history)
    assert trainer.state.best_metric == max(f1_history)

    trainer.log_metrics("eval", scores)
    trainer.save_metrics("eval", scores)
    assert "eval_span/PER/f1" in json.loads((tmp_path / "eval_results.json").read_text())


def test_model_card_records_only_the_requested_keys(load_metric, tmp_path):
    standard_keys = ["precision", "recall", "f1", "accuracy"]
    metric = load_metric(label_names=LABEL_NAMES, spans=True, keys=[*standard_keys, "span/PER/f1"])
    trainer = build_subword_trainer(metric, tmp_path, eval_strategy="epoch")
    trainer.train()

    trainer.create_model_card(dataset_tags="tiny", dataset="tiny", tasks="token-classification")

    card = ModelCard.load(tmp_path / "README.md")
    scores = trainer.evaluate()
    recorded_scores = {result.metric_type: result.metric_value for result in card.data.eval_results}
    assert recorded_scores == {key: scores[f"eval_{key}"] for key in standard_keys}
    assert "| Precision | Recall | F1 " in card.text
    assert "Macro" not in card.text


def test_hook_returns_span_micro_scores_first_under_the_tutorial_keys(span_metric):
    scores = span_metric.compute_metrics(SINGLE_ROW_BATCH)
    assert list(scores.items())[:3] == [("precision", 1 / 3), ("recall", 1 / 2), ("f1", 0.4)]


def test_hook_omits_the_tutorial_keys_without_spans(load_metric):
    assert "f1" not in load_metric(label_names=LABEL_NAMES).compute_metrics(SINGLE_ROW_BATCH)


def test_hook_accepts_a_per_label_key_without_label_names(load_metric):
    hook = load_metric(keys=["label/4/recall"]).compute_metrics
    assert hook(SINGLE_ROW_BATCH) == {"label/4/recall": 0}


@pytest.mark.parametrize("options", [{}, {"per_label": False}])
def test_hook_returns_the_default_token_keys(list_hook_keys, options):
    assert list_hook_keys(**options) == DEFAULT_TOKEN_KEYS


def test_hook_returns_the_default_span_keys(list_hook_keys):
    expected = ["precision", "recall", "f1", *DEFAULT_TOKEN_KEYS, "span_micro_f1", "span_macro_f1"]
    assert list_hook_keys(spans=True) == expected


@pytest.mark.parametrize(
    "options", [{"per_label": True}, {"beta": 2}, {"partial": True}, {"confidence": 0.9}]
)
def test_hook_returns_all_keys_when_an_option_adds_keys(list_hook_keys, options):
    all_keys = set(list_hook_keys(spans=True, keys="all"))

    assert len(all_keys) == 36
    assert all_keys < set(list_hook_keys(spans=True, **options))


@pytest.mark.parametrize(
    ("options", "expected_code", "expected_pattern"),
    [
        ({"keys": ["span_f1"], "spans": True}, "unknown_hook_key", "'span_f1'.*Did you mean"),
        ({"keys": ["span/ORG/f1"], "spans": True}, "unknown_hook_key", "'span/ORG/f1'"),
        ({"keys": ["f1"]}, "unknown_hook_key", "`spans=True`"),
        ({"keys": "f1"}, "invalid_hook_keys", "`keys` must be a list.*got 'f1'"),
    ],
)
def test_hook_creation_raises_on_invalid_keys(
    load_metric, options, expected_code, expected_pattern
):
    metric = load_metric(label_names=LABEL_NAMES, **options)
    with pytest.raises(seqmm.InputError, match=expected_pattern) as error_info:
        _ = metric.compute_metrics
    assert error_info.value.code == expected_code


def test_hook_creation_raises_on_unprefixed_label_names_with_spans(load_metric):
    metric = load_metric(label_names=["NN", "VB"], spans=True)
    with pytest.raises(seqmm.InputError, match=r"^`label_names`: .*'NN'") as error_info:
        _ = metric.compute_metrics
    assert error_info.value.code == "missing_tag_prefix"


@pytest.mark.parametrize("spans", [True, False])
def test_hook_accepts_a_padding_class_in_label_names(load_metric, spans):
    hook = load_metric(label_names=["[PAD]", *LABEL_NAMES], spans=spans).compute_metrics
    assert hook(([[2, 3, 1]], [[2, 3, 1]]))["accuracy"] == 1


def test_hooks_unpickle_in_a_new_process(span_metric, write_file):
    word_hook = span_metric.by_word([{"word_ids": [0, 0], "labels": [1, 2], "tags": [1]}])
    callables = (span_metric.preprocess_logits, span_metric.compute_metrics, word_hook)
    pickle_path = write_file("hooks.pickle", pickle.dumps(callables))
    script = f"""
import numpy, pathlib, pickle
preprocess_logits, *hooks = pickle.loads(pathlib.Path({str(pickle_path)!r}).read_bytes())
predictions = preprocess_logits(numpy.eye(5)[None, [1, 0]])
print([hook((predictions, [[1, 2]]))["f1"] for hook in hooks])
"""
    assert run_python("-c", script, cwd=REPOSITORY_ROOT).stdout == "[0.0, 1.0]\n"


@pytest.mark.parametrize("preprocess_logits", [False, True])
def test_hook_counts_nan_logits_as_misses_and_warns(load_metric, tmp_path, preprocess_logits):
    model = build_tiny_model()
    model.classifier.bias.data[2] = math.nan
    metric = load_metric(label_names=LABEL_NAMES, spans=True, keys="all")
    trainer = build_subword_trainer(metric, tmp_path, model, preprocess_logits)

    with pytest.warns(seqmm.ScoreWarning) as caught_warnings:
        scores = trainer.evaluate()

    assert "unpredicted_tokens" in list_warning_codes(caught_warnings)
    assert scores["eval_tokens"] > 0
    assert scores["eval_unpredicted"] == scores["eval_tokens"]
    assert scores["eval_span_micro_f1"] == 0


def test_predict_returns_its_output_and_warns_on_an_unlabeled_split(load_metric, tmp_path):
    rows = [row | {"labels": [-100] * len(row["labels"])} for row in generate_subword_rows(5)]
    trainer = build_subword_trainer(load_metric(label_names=LABEL_NAMES), tmp_path)

    with pytest.warns(seqmm.ScoreWarning) as caught_warnings:
        output = trainer.predict(rows)

    assert "unlabeled_evaluation" in list_warning_codes(caught_warnings)
    assert output.metrics["test_tokens"] == 0
    assert len(output.predictions) == 5


def test_reset_discards_an_interrupted_evaluation_and_add_batch_is_separate(load_metric, tmp_path):
    metric = load_metric(label_names=LABEL_NAMES, spans=True)
    interrupted_batch = EvalPrediction(torch.eye(5)[None], torch.arange(5)[None])
    assert metric.compute_metrics(interrupted_batch, compute_result=False) == {}

    metric.reset()
    metric.add_batch(references=[[1]], predictions=[[1]])

    trainer = build_subword_trainer(metric, tmp_path, batch_eval_metrics=True)
    assert select_compared_scores(trainer.evaluate()) == compute_expected_scores(EVALUATION_ROWS)
    assert metric.compute()["tokens"] == 1


def test_hook_selects_the_token_outputs_of_a_joint_model(span_metric):
    slot_labels = np.array([[1, 2, -100], [0, 3, 4]])
    intent_labels = np.array([0, 2])
    slot_logits = np.eye(5)[slot_labels.clip(0)]
    intent_logits = np.eye(3)[intent_labels]
    evaluation = EvalPrediction((intent_logits, slot_logits), (intent_labels, slot_labels))

    scores = span_metric.compute_metrics(evaluation)

    assert scores["span_micro_f1"] == 1
    assert scores["tokens"] == 5


def test_hook_raises_on_two_token_outputs_with_the_same_shape(load_metric):
    logits = np.zeros((2, 3, 5))
    evaluation = EvalPrediction((logits, logits), np.zeros((2, 3), int))
    with pytest.raises(seqmm.InputError, match=r"\(2, 3, 5\), \(2, 3, 5\)") as error_info:
        load_metric(label_names=LABEL_NAMES).compute_metrics(evaluation)
    assert error_info.value.code == "ambiguous_model_outputs"


def test_hook_flattens_the_result_of_the_seqeval_configuration(load_metric, tmp_path):
    metric = load_metric("seqeval", label_names=LABEL_NAMES, zero_division=0)
    scores = build_subword_trainer(metric, tmp_path).evaluate()
    expected_f1 = compute_expected_scores(EVALUATION_ROWS).expected["span_micro_f1"]
    assert scores["eval_overall_f1"] == pytest.approx(expected_f1, abs=1e-12)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_preprocess_logits_keeps_tensors_on_the_gpu(span_metric):
    labels = torch.arange(5, device="cuda")[None]
    logits = torch.eye(5, device="cuda", dtype=torch.bfloat16)[None]

    assert span_metric.preprocess_logits(logits, labels).is_cuda
    scores = span_metric.compute_metrics(EvalPrediction(logits, labels), compute_result=True)
    assert scores["span_micro_f1"] == 1


def test_hook_warns_on_the_batches_of_an_interrupted_evaluation(load_metric, tmp_path):
    metric = load_metric(label_names=LABEL_NAMES, spans=True)
    trainer = build_subword_trainer(metric, tmp_path, batch_eval_metrics=True)
    labels = collate_rows(EVALUATION_ROWS[:4])["labels"]
    metric.compute_metrics((labels.clip(0), labels), compute_result=False)

    with pytest.warns(seqmm.ScoreWarning) as caught_warnings:
        trainer.evaluate()

    assert list_warning_codes(caught_warnings) == ["repeated_evaluation_batch"]
    assert select_compared_scores(trainer.evaluate()) == compute_expected_scores(EVALUATION_ROWS)
