"""Records of two files are paired by id or by order, depending on all their ids."""

import json

import pandas as pd
import pytest

import seqmm
from tests.io.layouts import (
    build_label_studio_min_record,
    build_label_studio_task,
    build_records,
    format_json_lines,
)

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

RECORD_COUNT = 2500
REFERENCE_RECORDS = [
    {"id": index, "text": f"Ask N{index} now", "spans": [[4, len(f"Ask N{index}"), "PER"]]}
    for index in range(RECORD_COUNT)
]
ID_ORDERS = {
    "identical": list(range(RECORD_COUNT)),
    "one retried at the end": [*range(5), *range(6, RECORD_COUNT), 5],
    "two shards": [*range(0, RECORD_COUNT, 2), *range(1, RECORD_COUNT, 2)],
    "last two swapped": [*range(RECORD_COUNT - 2), RECORD_COUNT - 1, RECORD_COUNT - 2],
}


def build_correct_predictions(record_ids, id_key="id", **extra_fields):
    """Return a correct prediction record for each of `record_ids`."""
    return [
        {
            id_key: record_id,
            "predictions": [{"text": f"N{record_id}", "type": "PER"}],
            **extra_fields,
        }
        for record_id in record_ids
    ]


@pytest.fixture
def compute_span_f1(write_file):
    """A function that writes reference and prediction records to files, and scores them."""

    def score_records(references, predictions, **keywords):
        reference_path = write_file("references.jsonl", format_json_lines(references))
        prediction_path = write_file("predictions.jsonl", format_json_lines(predictions))
        return seqmm.score_files(reference_path, prediction_path, **keywords)["span_micro_f1"]

    return score_records


@pytest.mark.parametrize("id_key", ["id", "example_id", "custom_id", "uuid"])
@pytest.mark.parametrize("record_ids", ID_ORDERS.values(), ids=ID_ORDERS)
def test_records_are_joined_by_id_in_any_order(compute_span_f1, record_ids, id_key):
    predictions = build_correct_predictions(record_ids, id_key)

    assert compute_span_f1(REFERENCE_RECORDS, predictions) == 1


def test_join_ignores_the_request_ids_of_a_batch_job(compute_span_f1):
    predictions = build_correct_predictions(ID_ORDERS["two shards"], "custom_id")
    predictions = [record | {"id": f"req_{index}"} for index, record in enumerate(predictions)]

    assert compute_span_f1(REFERENCE_RECORDS, predictions) == 1


def test_records_with_disjoint_ids_are_paired_by_order(compute_span_f1):
    predictions = build_correct_predictions(range(RECORD_COUNT))
    predictions = [record | {"id": f"r{record['id']}"} for record in predictions]

    assert compute_span_f1(REFERENCE_RECORDS, predictions) == 1


def test_join_prefers_record_ids_to_a_repeated_document_id(compute_span_f1):
    references = [record | {"doc_id": "a"} for record in REFERENCE_RECORDS[:9]]
    predictions = build_correct_predictions(reversed(range(9)), doc_id="a")

    assert compute_span_f1(references, predictions) == 1


def test_join_raises_on_conflicting_id_columns_unless_id_column_is_set(compute_span_f1):
    references = [record | {"index": index} for index, record in enumerate(REFERENCE_RECORDS[:3])]
    predictions = build_correct_predictions([2, 0, 1])
    predictions = [record | {"index": index} for index, record in enumerate(predictions)]

    with pytest.raises(seqmm.InputError, match="'id' and 'index'") as raised:
        compute_span_f1(references, predictions)

    assert raised.value.code == "conflicting_id_columns"
    assert compute_span_f1(references, predictions, id_column="id") == 1


def test_missing_span_record_counts_as_no_predicted_spans(compute_span_f1):
    assert compute_span_f1(REFERENCE_RECORDS[:3], build_correct_predictions([2])) == 0.5


def test_join_raises_on_missing_tag_record(compute_span_f1):
    references = [{"id": record_id, "tags": ["B-PER"]} for record_id in range(3)]

    with pytest.raises(seqmm.InputError, match=r"line 2: .*predictions\.jsonl") as raised:
        compute_span_f1(references, references[::2])

    assert raised.value.code == "missing_record"


@pytest.mark.parametrize(
    ("prediction_ids", "expected_code", "message_pattern"),
    [
        ([1, 2, 3, 4], "unknown_record_id", "line 4: .* id '4'"),
        ([0, 1, 2, 2], "duplicate_record_id", "line 4: .* id '2'"),
    ],
)
def test_join_raises_on_invalid_ids_unless_pairing_by_order(
    compute_span_f1, prediction_ids, expected_code, message_pattern
):
    references = REFERENCE_RECORDS[:4]
    records_and_ids = zip(build_correct_predictions(range(4)), prediction_ids, strict=True)
    predictions = [record | {"id": record_id} for record, record_id in records_and_ids]

    with pytest.raises(seqmm.InputError, match=message_pattern) as raised:
        compute_span_f1(references, predictions)

    assert raised.value.code == expected_code
    assert '`id_column="none"`' in raised.value.hint
    assert compute_span_f1(references, predictions, id_column="none") == 1


def test_id_column_selects_an_unconventional_name(compute_span_f1):
    references = [
        {"key": record["id"], "spans": record["spans"], "text": record["text"]}
        for record in REFERENCE_RECORDS[:4]
    ]
    predictions = build_correct_predictions([3, 2, 1, 0], "key")

    assert compute_span_f1(references, predictions, id_column="key") == 1


def serialize_frame(frame, layout):
    """Return `frame` as CSV, or as JSON with the orientation `layout`."""
    if layout == "csv":
        return frame.to_csv()
    return frame.to_json(orient=layout)


@pytest.mark.parametrize("layout", ["columns", "index", "split", "table", "csv"])
def test_records_are_joined_by_the_pandas_index(write_file, layout):
    frame = pd.DataFrame({"tags": [["B-PER", "O"], ["O", "B-LOC"], ["O", "O"]]})
    reference_path = write_file("references", serialize_frame(frame, layout))
    prediction_path = write_file("predictions", serialize_frame(frame.iloc[[2, 0, 1]], layout))

    assert seqmm.score_files(reference_path, prediction_path)["accuracy"] == 1


@pytest.mark.parametrize("predicted_indices", [[0, 1, 2], [0, 2]], ids=["all", "accepted"])
def test_predictions_may_include_or_omit_rejected_prodigy_records(
    compute_span_f1, predicted_indices
):
    records = [
        {"text": record["text"], "spans": record["spans"], "_view_id": "ner_manual", "doc_id": "a"}
        for record in REFERENCE_RECORDS[:3]
    ]
    decisions = zip(records, ["accept", "reject", "accept"], strict=True)
    references = [record | {"answer": decision} for record, decision in decisions]
    predictions = [records[index] for index in predicted_indices]

    assert compute_span_f1(references, predictions) == 1


@pytest.mark.parametrize(
    ("export_name", "expected_recall"),
    [("annotated", 1), ("annotated and predicted", 0.5), ("imported", 0.5), ("JSON-MIN", 0.5)],
)
def test_label_studio_export_is_read_as_predictions(write_file, export_name, expected_recall):
    text = "Ana saw Rome"
    spans = [(0, 3, "PER"), (8, 12, "LOC")]
    task = build_label_studio_task(1, text, spans)
    model_predictions = build_label_studio_task(1, text, spans[:1])["annotations"]
    min_record = build_label_studio_min_record(1, text, spans[:1])
    del min_record["annotation_id"]
    records = {
        "annotated": task,
        "annotated and predicted": task | {"predictions": model_predictions},
        "imported": {"data": task["data"], "predictions": model_predictions},
        "JSON-MIN": min_record,
    }
    reference_path = write_file("references", format_json_lines([{"text": text, "spans": spans}]))
    prediction_path = write_file("export.json", json.dumps([records[export_name]]))

    report = seqmm.score_files(reference_path, prediction_path)

    assert report["span_micro_recall"] == expected_recall


def test_float_ids_equal_integer_ids(write_file):
    references = [{"id": index, "tags": [tag]} for index, tag in enumerate(["B-x", "O", "B-y"])]
    predictions = [
        {"id": float(record["id"]), "predictions": record["tags"]}
        for record in reversed(references)
    ]
    reference_path = write_file("references.json", json.dumps(references))
    prediction_path = write_file("predictions.json", json.dumps(predictions))

    assert seqmm.score_files(reference_path, prediction_path)["accuracy"] == 1


def test_join_raises_on_shuffled_index_if_references_have_no_ids(tmp_path):
    frame = pd.DataFrame({"tags": [["B-x"], ["O"], ["B-y"]]})
    reference_path = tmp_path / "references.parquet"
    prediction_path = tmp_path / "predictions.parquet"
    frame.to_parquet(reference_path)
    frame.iloc[[2, 0, 1]].to_parquet(prediction_path)

    with pytest.raises(seqmm.InputError, match="id_column") as raised:
        seqmm.score_files(reference_path, prediction_path)

    assert raised.value.code == "shuffled_records"
    assert seqmm.score_files(reference_path, prediction_path, id_column="none")["accuracy"] == 0


@pytest.mark.parametrize("prediction_key", ["key", "example"])
def test_join_raises_on_shuffled_values_under_an_unknown_name(compute_span_f1, prediction_key):
    references = [{"key": key, "tags": ["B-PER", "O"]} for key in "abc"]
    predictions = [{prediction_key: key, "pred": ["B-PER", "O"]} for key in "cab"]

    with pytest.raises(seqmm.InputError, match=f"'{prediction_key}'.*'key'.*`id_column`") as raised:
        compute_span_f1(references, predictions)

    assert raised.value.code == "shuffled_records"
    assert compute_span_f1(references, predictions, id_column="none") == 1


def test_join_raises_on_shuffled_texts_with_a_reset_index(compute_span_f1):
    references = [{"id": index, "text": text, "tags": ["B-PER"]} for index, text in enumerate("ab")]
    predictions = [{"id": index, "text": text, "pred": ["O"]} for index, text in enumerate("ba")]

    with pytest.raises(seqmm.InputError, match="'text'") as raised:
        compute_span_f1(references, predictions)

    assert raised.value.code == "shuffled_records"


def test_repeated_values_in_another_order_are_not_ids(compute_span_f1):
    references = [{"intent": intent, "tags": ["B-PER"]} for intent in "aab"]
    predictions = [{"intent": intent, "pred": ["B-PER"]} for intent in "aba"]

    assert compute_span_f1(references, predictions) == 1


@pytest.mark.parametrize(
    ("id_columns", "keywords", "expected_ids"),
    [
        ({"doc_id": ["a", "b", "c"], "id": [7, 8, 9]}, {}, ["7", "9"]),
        ({"doc_id": ["a", "a", "b"], "uuid": ["x", "y", "z"]}, {}, ["x", "z"]),
        ({"id": [7, 8, 9], "key": ["x", "y", "z"]}, {"id_column": "key"}, ["x", "z"]),
        ({"id": [7.0, 8.0, None]}, {}, ["7", None]),
        ({"doc_id": ["a", "a", "b"]}, {}, [None, None]),
    ],
)
def test_provenance_has_the_ids_of_accepted_records(write_file, id_columns, keywords, expected_ids):
    columns = id_columns | {
        "answer": ["accept", "reject", "accept"],
        "tags": [["B-PER"]] * 3,
        "pred": [["O"]] * 3,
    }
    records = build_records(zip(*columns.values(), strict=True), *columns)

    corpus = seqmm.read_files(write_file("file.jsonl", format_json_lines(records)), **keywords)

    assert list(map(corpus.references.provenance.get_record_id, range(2))) == expected_ids
