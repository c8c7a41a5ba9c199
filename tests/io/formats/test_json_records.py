"""JSON and JSON Lines files."""

import json

import pytest

import seqmm
from tests.io.expectations import SAMPLE_SPAN_F1, expect_input_error
from tests.io.layouts import format_json_lines
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES


def test_reordered_records_are_joined_by_id(write_file):
    references = [{"id": f"s{index}", "tags": tags} for index, tags in enumerate(SAMPLE_REFERENCES)]
    predictions = [
        {"id": f"s{index}", "tags": tags} for index, tags in enumerate(SAMPLE_PREDICTIONS)
    ]
    reference_path = write_file("a", format_json_lines(references))
    prediction_path = write_file("b", format_json_lines(reversed(predictions)))

    report = seqmm.score_files(reference_path, prediction_path)

    assert report["span_micro_f1"] == SAMPLE_SPAN_F1
    assert "by id" in report.notes[1]


@pytest.mark.parametrize(
    "invalid_line", ['{"gold": ["O"], "pred": ["O"]', '{"gold": ["O"], "pred": ["O",]}', "x"]
)
def test_json_lines_reader_raises_on_invalid_syntax(write_file, invalid_line):
    valid_line = format_json_lines([{"gold": ["O"], "pred": ["O"]}])
    path = write_file("a", f"{valid_line * 2}{invalid_line}\n{valid_line}")
    with expect_input_error("invalid_json", "line [34]: "):
        seqmm.score_files(path)


SPAN_RECORDS = [
    {"id": "doc_1", "text": "call Tolv", "spans": [{"start": 5, "end": 9, "label": "PER"}]},
    {"id": "doc_2", "text": "to Zib", "spans": [{"start": 3, "end": 6, "label": "LOC"}]},
    {"id": "doc_3", "text": "no one", "spans": []},
]


@pytest.mark.parametrize(
    "spans_by_id",
    [
        {"doc_3": [], "doc_2": [], "doc_1": [{"start": 5, "end": 9, "label": "PER"}]},
        {"doc_2": [], "doc_1": [[5, 9, "PER"]]},
        {"doc_1": [{"text": "Tolv", "type": "PER"}]},
        {"doc_2": {"entities": []}, "doc_1": {"entities": [[5, 9, "PER"]]}},
    ],
    ids=["objects", "triples", "mentions", "records"],
)
@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
def test_object_from_ids_to_spans_is_joined_by_id(write_file, spans_by_id):
    reference_path = write_file("a.jsonl", format_json_lines(SPAN_RECORDS))

    report = seqmm.score_files(reference_path, write_file("b.json", json.dumps(spans_by_id)))

    assert report["span_micro_precision"] == 1
    assert report["span_micro_recall"] == 0.5


def test_two_objects_from_ids_to_spans_raise_on_different_ids(write_file):
    paths = [write_file(f"{key}.json", json.dumps({key: [[0, 1, "X"]]})) for key in ("u1", "u2")]
    with expect_input_error("unknown_record_id", "'u2'"):
        seqmm.score_files(*paths)


@pytest.mark.parametrize(
    ("keys", "keywords"),
    [(["gold", "pred"], {}), (["a", "b"], {"reference_column": "a", "prediction_column": "b"})],
)
def test_keys_that_name_columns_are_not_ids(write_file, keys, keywords):
    record = dict(zip(keys, [[[0, 1, "X"], [2, 3, "X"]], [[0, 1, "X"]]], strict=True))

    report = seqmm.score_files(write_file("a.json", json.dumps(record)), **keywords)

    assert report["sequences"] == 1
    assert report["span_micro_recall"] == 0.5
