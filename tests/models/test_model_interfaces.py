"""Inference on files and datasets, through the public functions."""

import json

import datasets
import pytest

import seqmm
from tests.models.helpers import SAMPLE_SPANS, SAMPLE_TEXT
from tests.support.sample_datasets import build_sample_dataset
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
    format_conll,
)
from tests.tiny_model import build_lookup_model, save_tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def weak_model_path(tmp_path_factory):
    """The directory of a model with one correct span and one spurious span on the samples."""
    model = build_lookup_model({"rome": "B-LOC", "saw": "B-PER"})
    return save_tiny_model(tmp_path_factory.mktemp("weak-model"), model)


@pytest.fixture(params=["tokens", "texts"])
def reference_path(request, write_file):
    if request.param == "tokens":
        return write_file("references.conll", format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES))
    records = [{"text": SAMPLE_TEXT, "label": SAMPLE_SPANS}, {"text": "It rained 😀", "label": []}]
    return write_file("references.jsonl", "\n".join(map(json.dumps, records)))


def test_saved_predictions_give_the_same_report(weak_model_path, reference_path, tmp_path):
    output_path = tmp_path / "saved.jsonl"
    report = seqmm.score_files(reference_path, model=weak_model_path, save_predictions=output_path)
    assert report["span_micro_precision"] == 1 / 2
    assert report["span_micro_recall"] == 1 / 3
    assert report.to_dict() == seqmm.score_files(output_path).to_dict()


def test_read_files_gives_the_report_and_the_mistakes_of_a_model(weak_model_path, reference_path):
    expected = seqmm.score_files(reference_path, model=weak_model_path)
    corpus = seqmm.read_files(reference_path, model=weak_model_path)
    assert corpus.report().to_dict() == expected.to_dict()
    assert sorted(mistake.kind for mistake in corpus.errors()) == ["missed", "missed", "spurious"]


def test_two_models_and_their_saved_predictions_compare_equally(
    model_path, weak_model_path, reference_path, tmp_path
):
    model_paths = [model_path, weak_model_path]
    output_path = tmp_path / "saved.jsonl"
    model_corpus = seqmm.read_files(reference_path, model=model_paths, save_predictions=output_path)
    column_names = [f"predictions of {path}" for path in model_paths]
    saved_corpus = seqmm.read_files(output_path, prediction_column=column_names)
    for corpus in (model_corpus, saved_corpus):
        assert [record["score"] for record in corpus.compare().records()] == [1, 0.4]


def test_spans_predicted_from_text_have_scores_for_thresholds(model_path):
    spans = [{"start": start, "end": end, "label": label} for start, end, label in SAMPLE_SPANS]
    dataset = datasets.Dataset.from_dict({"text": [SAMPLE_TEXT, "to"], "spans": [spans, []]})
    thresholds = seqmm.read_dataset(dataset, model=model_path).thresholds()
    lowest = min(thresholds, key=lambda threshold: threshold.min_score)
    assert lowest.f1 == 1
    assert 0.9 < lowest.min_score < 1


def test_unprefixed_references_are_scored_by_type(model_path):
    label_names = ["O", "PER", "LOC"]
    types = [[tag.rpartition("-")[2] for tag in row] for row in SAMPLE_REFERENCES]
    dataset = build_sample_dataset(label_names, ner_tags=encode_tags(types, label_names))
    report = seqmm.score_dataset(dataset, model=model_path)
    assert report["accuracy"] == 1
    assert report["label/PER/f1"] == 1
    assert "by type" in str(report)
    assert "strip_prefix:yes" in report.signature


def test_notes_name_the_types_that_only_one_role_has(model_path):
    label_names = [name.replace("LOC", "CITY") for name in LABEL_NAMES]
    dataset = build_sample_dataset(label_names)
    report = seqmm.score_dataset(dataset, model=model_path)
    assert report["span/PER/f1"] == 1
    assert "Only the model has 'LOC'" in str(report)
    assert "Only the data has 'CITY'" in str(report)
