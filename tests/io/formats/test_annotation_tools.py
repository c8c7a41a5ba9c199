"""Label Studio exports and GLiNER records."""

import json

import pytest

import seqmm
from tests.io.expectations import expect_input_error
from tests.io.layouts import (
    build_label_studio_min_record,
    build_label_studio_task,
    format_json_lines,
)
from tests.support.samples import SAMPLE_TOKENS

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

TEXT = "Ana saw Rome"
SPANS = [(0, 3, "PER"), (8, 12, "LOC")]
COMPLETE_TASK = build_label_studio_task(1, TEXT, SPANS)
PARTIAL_TASK = build_label_studio_task(2, TEXT, SPANS[:1])
GLINER_RECORD = {"tokenized_text": SAMPLE_TOKENS[0], "ner": [[0, 1, "PER"]]}


def test_label_studio_predictions_are_scored_on_annotated_tasks_only(write_file):
    predicted_task = COMPLETE_TASK | {"predictions": PARTIAL_TASK["annotations"]}
    unannotated_task = PARTIAL_TASK | {"annotations": []}

    report = seqmm.score_files(write_file("a.json", json.dumps([predicted_task, unannotated_task])))

    assert report["sequences"] == 1
    assert report["span_micro_recall"] == 0.5


@pytest.mark.parametrize(
    "records",
    [
        [
            COMPLETE_TASK
            | {"annotations": COMPLETE_TASK["annotations"] + PARTIAL_TASK["annotations"]}
        ],
        [build_label_studio_min_record(1, TEXT, SPANS), build_label_studio_min_record(1, TEXT, [])],
    ],
    ids=["JSON", "JSON-MIN"],
)
def test_label_studio_export_raises_on_several_annotations_of_a_task(write_file, records):
    path = write_file("a.json", json.dumps(records))
    with expect_input_error("multiple_annotations"):
        seqmm.score_files(path, path)


def score_against_gliner_record(write_file, prediction):
    reference_path = write_file("a.jsonl", format_json_lines([GLINER_RECORD]))
    prediction_path = write_file("b.jsonl", format_json_lines([prediction]))
    return seqmm.score_files(reference_path, prediction_path)


@pytest.mark.parametrize(
    "prediction",
    [
        [{"start": 0, "end": 9, "label": "PER"}],
        GLINER_RECORD,
        {"text": " ".join(SAMPLE_TOKENS[0]), "ner": [[0, 9, "PER"]]},
    ],
    ids=["span objects", "token triples", "character triples"],
)
def test_gliner_references_match_predictions_with_a_known_offset_unit(write_file, prediction):
    assert score_against_gliner_record(write_file, prediction)["span_micro_f1"] == 1


def test_gliner_predictions_raise_on_triples_without_tokens_or_text(write_file):
    with expect_input_error("ambiguous_gliner_offsets"):
        score_against_gliner_record(write_file, {"ner": [[0, 1, "PER"]]})


def build_langextract_document(document_id, spans, is_located=True):
    """Build a record with the fields that LangExtract 1.7 saves."""
    extractions = [
        {
            "extraction_class": label,
            "extraction_text": TEXT[start:end],
            "char_interval": {"start_pos": start, "end_pos": end} if is_located else None,
            "alignment_status": "match_exact" if is_located else None,
            "extraction_index": index + 1,
            "group_index": index,
            "description": None,
            "attributes": {"role": "other"},
        }
        for index, (start, end, label) in enumerate(spans)
    ]
    return {"extractions": extractions, "text": TEXT, "document_id": document_id}


@pytest.mark.parametrize("is_located", [True, False])
@pytest.mark.parametrize("is_langextract_reference", [True, False])
def test_langextract_documents_are_scored(write_file, is_located, is_langextract_reference):
    references = [{"id": index, "text": TEXT, "spans": SPANS} for index in range(3)]
    if is_langextract_reference:
        references = [build_langextract_document(f"doc_a{index}", SPANS) for index in range(3)]
    predictions = [
        build_langextract_document("doc_91f3", []),
        build_langextract_document("doc_07ab", SPANS),
        build_langextract_document("doc_5c22", [(0, 3, "PER"), (4, 7, "LOC")], is_located),
    ]

    report = seqmm.score_files(
        write_file("a.jsonl", format_json_lines(references)),
        write_file("b.jsonl", format_json_lines(predictions)),
    )

    assert report["span_micro_precision"] == 3 / 4
    assert report["span_micro_recall"] == 3 / 6
    assert ("spans:offsets" if is_located else "spans:mentions") in report.signature
