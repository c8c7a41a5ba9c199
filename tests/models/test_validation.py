"""Errors for unsupported models, and for labels and references that cannot be scored."""

import json

import pytest
import torch
import transformers

import seqmm
from tests.models.helpers import (
    SAMPLE_SPANS,
    SAMPLE_TEXT,
    TINY_CONFIG,
    add_model_predictions,
    build_text_corpus,
    build_token_corpus,
    record_model_inputs,
)
from tests.support.samples import LABEL_NAMES, SAMPLE_REFERENCES, SAMPLE_TOKENS
from tests.tiny_model import build_tiny_model, build_tiny_tokenizer, save_tiny_model

pytestmark = pytest.mark.slow

MISSPELLED_NAMES = ["O", "B-Per", "B-LOC"]
NUMBERED_NAMES = ["LABEL_0", "LABEL_1"]


def assert_model_is_rejected(model, code, message_pattern):
    with pytest.raises(seqmm.InputError, match=message_pattern) as raised:
        add_model_predictions(build_token_corpus(), model, tokenizer=build_tiny_tokenizer())
    assert raised.value.code == code


@pytest.mark.parametrize(
    ("label_names", "corpus", "code", "message_pattern"),
    [
        (
            ["O", "B-person"],
            build_token_corpus(),
            "disjoint_model_labels",
            "'person'.*'LOC', 'PER'",
        ),
        (["O", "B-person"], build_text_corpus(), "disjoint_model_labels", "'person'"),
        (MISSPELLED_NAMES, build_token_corpus(), "label_spelling_mismatch", "'B-Per'.*'B-PER'"),
        (MISSPELLED_NAMES, build_text_corpus(), "label_spelling_mismatch", "'Per'.*'PER'"),
        (
            NUMBERED_NAMES,
            seqmm.Corpus(references=SAMPLE_REFERENCES, tokens=SAMPLE_TOKENS),
            "numbered_labels",
            "LABEL_0",
        ),
        (NUMBERED_NAMES, build_text_corpus(), "unnamed_model_labels", "LABEL_0"),
        (LABEL_NAMES, build_text_corpus(utf16="both"), "utf16_with_model", "`utf16"),
        (
            LABEL_NAMES,
            build_token_corpus([*SAMPLE_REFERENCES[:2], ["X"] * 5]),
            "missing_tag_prefix",
            "'X'",
        ),
        (LABEL_NAMES, build_text_corpus([[(0, 99, "PER")]]), "span_exceeds_text", "99"),
        (
            LABEL_NAMES,
            build_text_corpus([SAMPLE_SPANS, []], [SAMPLE_TEXT, None]),
            "missing_model_text",
            r"references\[1\]",
        ),
        (LABEL_NAMES, build_token_corpus(tokens=None), "missing_model_input", "no tokens"),
    ],
)
def test_inference_raises_on_unscorable_input_before_any_model_runs(
    label_names, corpus, code, message_pattern
):
    first_model = build_tiny_model()
    first_model_inputs = record_model_inputs(first_model)
    models = [first_model, build_tiny_model(label_names)]
    with pytest.raises(seqmm.InputError, match=message_pattern) as raised:
        add_model_predictions(corpus, models, tokenizer=build_tiny_tokenizer())
    assert raised.value.code == code
    assert not first_model_inputs


def test_inference_raises_on_empty_model_list():
    assert_model_is_rejected([], "empty_model_list", "`model`")


def test_inference_raises_on_wrong_tokenizer_count(model_path):
    with pytest.raises(seqmm.InputError, match="2 tokenizers for 1 model") as raised:
        add_model_predictions(build_token_corpus(), model_path, tokenizer=[None, None])
    assert raised.value.code == "tokenizer_count_mismatch"


def test_inference_raises_on_model_with_layout_input():
    config = transformers.LayoutLMConfig(**TINY_CONFIG)
    model = transformers.LayoutLMForTokenClassification(config)
    assert_model_is_rejected(model, "unsupported_model_input", "'bbox'")


def test_inference_raises_on_sequence_classifier():
    model = transformers.BertForSequenceClassification(build_tiny_model().config)
    assert_model_is_rejected(model, "not_a_token_classifier", "BertForSequenceClassification")


def test_inference_raises_on_object_that_is_not_a_model():
    assert_model_is_rejected(print, "invalid_model", "`model` must be a Hub name")


def test_inference_raises_on_checkpoint_without_classifier(tmp_path):
    checkpoint_path = save_tiny_model(tmp_path, build_tiny_model().bert)
    assert_model_is_rejected(checkpoint_path, "untrained_model", "classifier")


def test_inference_raises_on_checkpoint_with_crf_layer(tmp_path):
    model = build_tiny_model()
    model.crf = torch.nn.Linear(5, 5)
    assert_model_is_rejected(save_tiny_model(tmp_path, model), "unsupported_model_layer", r"'crf\.")


def test_inference_raises_on_custom_code_without_running_it(tmp_path):
    marker_path = tmp_path / "was_imported"
    auto_map = {"AutoConfig": "custom.Config", "AutoModelForTokenClassification": "custom.Model"}
    config = {"model_type": "custom", "auto_map": auto_map}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "custom.py").write_text(f"open({str(marker_path)!r}, 'w')")

    assert_model_is_rejected(tmp_path, "remote_code_required", "never run")
    assert not marker_path.exists()


def test_inference_raises_on_torch_that_transformers_does_not_support(model_path, monkeypatch):
    monkeypatch.setattr(transformers.utils, "is_torch_available", lambda: False)
    with pytest.raises(ImportError, match="pip install --upgrade torch"):
        add_model_predictions(build_token_corpus(), model_path)
