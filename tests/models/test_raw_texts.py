"""Inference on raw text, compared with transformers' tokenizers and pipeline."""

import math

import pytest
import transformers

from tests.models.helpers import (
    NER_MODEL_NAME,
    SAMPLE_SPANS,
    SAMPLE_TEXT,
    TINY_CONFIG,
    add_model_predictions,
    build_text_corpus,
)
from tests.tiny_model import build_lookup_model

pytestmark = [pytest.mark.slow, pytest.mark.network]


@pytest.fixture
def mention_corpus():
    return build_text_corpus([[("Rome", "LOC"), ("New\nYork", "LOC"), ("Ana", "PER")]])


@pytest.fixture
def unprefixed_model():
    return build_lookup_model({"new": "LOC", "york": "LOC"}, ["O", "LOC"])


@pytest.mark.parametrize("inclusive_ends", [False, True])
def test_offsets_are_correct_in_texts_longer_than_a_window(model_path, inclusive_ends):
    repeat_count = 40
    end_adjustment = -1 if inclusive_ends else 0
    spans = []
    for shift in range(0, repeat_count * len(SAMPLE_TEXT), len(SAMPLE_TEXT)):
        for start, end, span_type in SAMPLE_SPANS:
            spans.append((start + shift, end + shift + end_adjustment, span_type))
    texts = [SAMPLE_TEXT * repeat_count, "", " "]
    corpus = build_text_corpus([spans, [], []], texts, inclusive_ends=inclusive_ends)

    report = add_model_predictions(corpus, model_path).report()

    assert report["span_micro_f1"] == 1
    assert report.span_types["LOC"].tp == 80


def test_prediction_label_names_replace_the_model_labels(model_path):
    swapped_types = {"PER": "LOC", "LOC": "PER"}
    spans = [(start, end, swapped_types[span_type]) for start, end, span_type in SAMPLE_SPANS]
    swapped_names = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
    corpus = build_text_corpus([spans], prediction_label_names=swapped_names)
    assert add_model_predictions(corpus, model_path).report()["span_micro_f1"] == 1


def test_predicted_spans_are_scored_against_mentions(model_path, mention_corpus):
    assert add_model_predictions(mention_corpus, model_path).report()["span/LOC/f1"] == 1


def test_mentions_are_saved_with_their_text(model_path, mention_corpus, predict_to_records):
    [record] = predict_to_records(mention_corpus, model_path)
    assert record["references"][0] == {"text": "Rome", "label": "LOC"}


def test_consecutive_unprefixed_labels_form_one_span(
    model_path, mention_corpus, unprefixed_model, predict_to_records
):
    [record] = predict_to_records(mention_corpus, unprefixed_model, tokenizer=model_path)
    assert [(span["start"], span["end"]) for span in record["predictions"]] == [(26, 34)]


def test_nan_logits_are_saved_as_a_missing_prediction(
    model_path, mention_corpus, unprefixed_model, predict_to_records
):
    unprefixed_model.classifier.bias.data[0] = math.nan
    [record] = predict_to_records(mention_corpus, unprefixed_model, tokenizer=model_path)
    assert record["predictions"] is None


@pytest.mark.parametrize(
    "tokenizer_name", [NER_MODEL_NAME, "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"]
)
@pytest.mark.parametrize("add_prefix_space", [None, True])
def test_word_boundaries_are_independent_of_the_tokenizer(
    load_hub_tokenizer, predict_to_records, tokenizer_name, add_prefix_space
):
    tokenizer = load_hub_tokenizer(tokenizer_name)
    config = transformers.BertConfig(
        vocab_size=len(tokenizer), id2label={0: "B-X", 1: "O"}, **TINY_CONFIG
    )
    model = transformers.BertForTokenClassification(config)
    model.classifier.bias.data[0] = 99  # Every word is tagged B-X, and so is a span of its own.
    text = "Ødegaard saw  Zaxqville.\n(Kraków) 😀 鬱 Jose\u0301 "

    [record] = predict_to_records(
        build_text_corpus([[]], [text]),
        model,
        tokenizer=tokenizer,
        add_prefix_space=add_prefix_space,
    )

    words = [text[span["start"] : span["end"]] for span in record["predictions"]]
    assert "|".join(words) == "Ødegaard|saw|Zaxqville|.|(|Kraków|)|😀|鬱|Jose\u0301"


def test_spans_and_scores_equal_those_of_the_pipeline(download_model, predict_to_records):
    model_name = download_model(NER_MODEL_NAME)
    pipeline = transformers.pipeline("ner", model_name, aggregation_strategy="first")
    texts = ["Wolfgang Zaxqvil left Berlin's U.N. office for Kraków.", "Is O'Neil in New  York?"]

    records = predict_to_records(build_text_corpus([[], []], texts), pipeline)

    for record, entities in zip(records, pipeline(texts), strict=True):
        expected = [
            {
                "start": entity["start"],
                "end": entity["end"],
                "label": entity["entity_group"],
                "score": pytest.approx(entity["score"], abs=1e-4),
            }
            for entity in entities
        ]
        assert expected
        assert record["predictions"] == expected
