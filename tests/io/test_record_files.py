"""Read tags and spans from JSON, JSON Lines and Parquet files."""

import json

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqmm
from seqmm.engine.inputs.containers import convert_to_list
from seqmm.io import input_file
from seqmm.io.read_options import ParseOptions
from seqmm.io.registry import read_table
from tests.io.layouts import build_records, format_json_lines
from tests.support.sample_datasets import compute_sample_scores
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
    format_conll,
)

EXPECTED_SCORES = compute_sample_scores()
TAG_COLUMNS = {
    "tokens": SAMPLE_TOKENS,
    "ner_tags": SAMPLE_REFERENCES,
    "pred_tags": SAMPLE_PREDICTIONS,
}
TAG_RECORDS = build_records(zip(*TAG_COLUMNS.values(), strict=True), *TAG_COLUMNS)
TAG_FRAME = pd.DataFrame(TAG_COLUMNS)
JSON_LAYOUTS = {
    "lines": format_json_lines(TAG_RECORDS),
    "lines with BOM and CRLF": "\ufeff" + format_json_lines(TAG_RECORDS).replace("\n", "\r\n\r\n"),
    "array": json.dumps(TAG_RECORDS),
    "indented array": json.dumps(TAG_RECORDS, indent=2),
    "wrapped array": json.dumps({"version": 1, "data": TAG_RECORDS}),
    "columns": json.dumps(TAG_COLUMNS | {"names": LABEL_NAMES}),
    "pandas columns": TAG_FRAME.to_json(orient="columns"),
    "pandas index": TAG_FRAME.to_json(orient="index"),
    "pandas split": TAG_FRAME.to_json(orient="split"),
    "pandas table": TAG_FRAME.to_json(orient="table"),
}


def compute_scores(*paths):
    return seqmm.read_files(*paths, spans=True).report().to_dict()


@pytest.mark.parametrize("layout", JSON_LAYOUTS)
def test_json_layout_is_detected_regardless_of_extension(write_file, layout):
    assert compute_scores(write_file("file.txt", JSON_LAYOUTS[layout])) == EXPECTED_SCORES


@pytest.mark.parametrize(
    "prediction_content",
    [json.dumps(SAMPLE_PREDICTIONS), format_json_lines(SAMPLE_PREDICTIONS), JSON_LAYOUTS["lines"]],
    ids=["array of lists", "lines of lists", "lines of records"],
)
def test_json_predictions_are_scored_against_conll_references(write_file, prediction_content):
    reference_path = write_file("references.conll", format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES))
    prediction_path = write_file("predictions.json", prediction_content)

    assert compute_scores(reference_path, prediction_path) == EXPECTED_SCORES


def test_parquet_columns_may_have_different_class_labels(tmp_path):
    prediction_names = LABEL_NAMES[::-1]
    dataset = datasets.Dataset.from_dict(
        {
            "tokens": SAMPLE_TOKENS,
            "ner_tags": encode_tags(SAMPLE_REFERENCES),
            "pred_tags": encode_tags(SAMPLE_PREDICTIONS, prediction_names),
        }
    )
    for column, names in (("ner_tags", LABEL_NAMES), ("pred_tags", prediction_names)):
        dataset = dataset.cast_column(column, datasets.Sequence(datasets.ClassLabel(names=names)))
    path = tmp_path / "rows.parquet"
    dataset.to_parquet(path, batch_size=2)

    assert compute_scores(path) == EXPECTED_SCORES
    assert seqmm.read_files(path).errors()[0].text == "Rome"


@pytest.mark.parametrize(
    ("file_name", "content", "expected_code", "message_pattern"),
    [
        ("a.jsonl", JSON_LAYOUTS["lines"] + "\n{oops\n", "invalid_json", "line 5: "),
        (
            "a.jsonl",
            format_json_lines([*TAG_RECORDS, {"tokens": []}]),
            "missing_sequence",
            "line 4: 'ner_tags' is missing",
        ),
        (
            "a.jsonl",
            format_json_lines([TAG_RECORDS[0], TAG_RECORDS[1] | {"tokens": ["a"]}]),
            "tag_count_mismatch",
            "line 2: .* 2 tags for 1 token",
        ),
        (
            "a.json",
            json.dumps([TAG_RECORDS[1] | {"pred_tags": ["O", None]}]),
            "missing_label",
            "line 1, item 2.*: .*label",
        ),
        ("a.json", "[" * 100_000, "json_too_deep", r"a\.json"),
        (
            "a.json",
            json.dumps({"tokens": SAMPLE_TOKENS, "tags": SAMPLE_REFERENCES}),
            "missing_prediction_column",
            "`prediction_column`",
        ),
        ("a.parquet", "not parquet", "invalid_parquet", r"a\.parquet"),
    ],
    ids=lambda value: value[:20],
)
def test_read_files_raises_on_invalid_tag_records(
    write_file, file_name, content, expected_code, message_pattern
):
    with pytest.raises(seqmm.InputError, match=message_pattern) as raised:
        compute_scores(write_file(file_name, content))

    assert raised.value.code == expected_code


TEXTS = ["Ana saw New York", "It rained"]
SPANS = [[(0, 3, "PER"), (8, 16, "LOC")], []]


def build_prodigy_record(text, spans):
    record = {"text": text, "answer": "accept", "tokens": [{"text": "x"}]}
    if spans:
        record["spans"] = build_records(spans, "start", "end", "label")
    return record


def build_gliner_training_record(text, spans):
    token_spans = [
        [text[:start].count(" "), text[:end].count(" "), label] for start, end, label in spans
    ]
    return {"tokenized_text": text.split(), "ner": token_spans}


SPAN_RECORD_BUILDERS = {
    "prodigy": build_prodigy_record,
    "doccano": lambda text, spans: {"text": text, "label": spans, "Comments": []},
    "doccano with relations": lambda text, spans: {
        "text": text,
        "entities": build_records(spans, "start_offset", "end_offset", "label"),
        "relations": [],
    },
    "spacy doc": lambda text, spans: {
        "text": text,
        "ents": build_records(spans, "start", "end", "label"),
    },
    "spacy training": lambda text, spans: [text, {"entities": spans}],
    "gliner output": lambda text, spans: build_records(spans, "start", "end", "label"),
    "gliner training": build_gliner_training_record,
    "pipeline": lambda text, spans: build_records(spans, "start", "end", "entity_group"),
}


def format_span_records(layout="prodigy", texts=TEXTS, spans=SPANS):
    return format_json_lines(map(SPAN_RECORD_BUILDERS[layout], texts, spans))


@pytest.mark.parametrize("layout", SPAN_RECORD_BUILDERS)
def test_span_layout_is_read_with_offsets_texts_and_lines(write_file, layout):
    predicted_spans = [[(0, 3, "PER"), (12, 16, "LOC")], []]
    reference_path = write_file("references.jsonl", format_span_records(layout))
    prediction_path = write_file("predictions.jsonl", format_span_records(spans=predicted_spans))

    corpus = seqmm.read_files(reference_path, prediction_path)

    assert corpus.report()["span_micro_f1"] == 0.5
    assert corpus.report()["sequences"] == 2
    [mistake] = corpus.errors()
    assert mistake.reference_text == "New York"
    assert mistake.prediction_text == "York"
    assert mistake.line == 1


def test_file_of_empty_lists_is_a_system_without_spans(write_file):
    reference_path = write_file("references.jsonl", format_span_records())
    prediction_path = write_file("empty.jsonl", format_span_records("pipeline", spans=[[], []]))

    assert compute_scores(reference_path, prediction_path)["span/PER/fn"] == 1


def test_rejected_prodigy_records_are_excluded_with_a_note(write_file):
    accepted_record = build_prodigy_record(TEXTS[0], SPANS[0])
    rejected_record = accepted_record | {"answer": "reject"}
    path = write_file("references.jsonl", format_json_lines([rejected_record, accepted_record]))

    corpus = seqmm.read_files(path, path)

    assert corpus.report()["span_support"] == 2
    assert corpus.notes[-1].code == "excluded_records"
    assert "excluded 1 rejected" in corpus.notes[-1]


@pytest.mark.parametrize(
    ("overrides", "expected_code", "message_pattern"),
    [
        ({"texts": ["Ana saw Old York", "It rained"]}, "text_mismatch", "line 1 has 'Ana saw Old"),
        ({"texts": TEXTS[:1]}, "record_count_mismatch", "line 2 has a text"),
        ({"spans": [[(0, 99, "PER")], []]}, "span_exceeds_text", "line 1, item 1: .*99"),
        ({"spans": [[], [(3, 3, "PER")]]}, "empty_span", "line 2, item 1: "),
        (
            {"spans": [[(0, 3, "PER")], [(0, 2, "Per")]]},
            "inconsistent_spelling",
            "line 2, item 1 has 'Per'",
        ),
        ({"spans": [[(0, 3, "PER.")], []]}, "inconsistent_spelling", r"line 1, item 1 has 'PER\.'"),
    ],
)
def test_read_files_raises_on_invalid_span_records(
    write_file, overrides, expected_code, message_pattern
):
    reference_path = write_file("references.jsonl", format_span_records())
    prediction_path = write_file("predictions.jsonl", format_span_records(**overrides))

    with pytest.raises(seqmm.InputError, match=message_pattern) as raised:
        compute_scores(reference_path, prediction_path)

    assert raised.value.code == expected_code


json_keys = st.sampled_from(
    ["text", "tokens", "labels", "predictions", "spans", "start", "end", "label"]
)
json_values = st.recursive(
    st.sampled_from([None, True, 0, 1, 2.5, -100, "O", "B-x", ""]),
    lambda items: st.lists(items, max_size=3) | st.dictionaries(json_keys, items, max_size=4),
)


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@given(records=st.lists(json_values, min_size=1, max_size=3), file_count=st.sampled_from([1, 2]))
def test_arbitrary_json_is_scored_or_raises_input_error(tmp_path_factory, records, file_count):
    path = tmp_path_factory.mktemp("fuzz") / "file.jsonl"
    path.write_text(format_json_lines(records))

    try:
        corpus = seqmm.read_files(*[path] * file_count)
        assert corpus.report()["sequences"] > 0
        assert "mistake" in corpus.errors().render()
    except seqmm.InputError as error:
        assert str(error).endswith(".")


@pytest.mark.parametrize("layout", ["lines", "array"])
def test_json_line_may_be_longer_than_a_block(write_file, monkeypatch, layout):
    monkeypatch.setattr(input_file, "_BLOCK_SIZE", 9)

    assert compute_scores(write_file("file.json", JSON_LAYOUTS[layout])) == EXPECTED_SCORES


@pytest.mark.parametrize("block_size", [9, 9999])
def test_read_files_raises_on_null_line(write_file, monkeypatch, block_size):
    monkeypatch.setattr(input_file, "_BLOCK_SIZE", block_size)
    path = write_file("file.jsonl", format_json_lines([TAG_RECORDS[0], None, TAG_RECORDS[1]]))

    with pytest.raises(seqmm.InputError, match="line 2: 'ner_tags' is missing") as raised:
        compute_scores(path)

    assert raised.value.code == "missing_sequence"


# Strings with the characters that JSON escapes or uses as syntax.
special_strings = st.one_of(
    st.text('ab ,:"\\[]{}\n\0\x7fé😊', max_size=4), st.sampled_from(["O", '", "', '"]'])
)
string_lists = st.lists(special_strings, max_size=4)
mixed_lists = st.lists(string_lists | st.integers() | special_strings, max_size=3)
special_records = st.fixed_dictionaries(
    {"tokens": string_lists, "id": special_strings, "tags": string_lists},
    optional={"extra": string_lists | st.none() | mixed_lists},
)


@given(
    records=st.lists(special_records, min_size=1, max_size=5),
    ensure_ascii=st.booleans(),
    separators=st.sampled_from([(", ", ": "), (",", ":")]),
    is_array=st.booleans(),
)
def test_json_reader_agrees_with_the_json_module(
    tmp_path_factory, records, ensure_ascii, separators, is_array
):
    records = records * 2
    encoder = json.JSONEncoder(ensure_ascii=ensure_ascii, separators=separators)
    content = encoder.encode(records) if is_array else "\n".join(map(encoder.encode, records))
    path = tmp_path_factory.mktemp("json") / "file"
    path.write_text(content, encoding="utf-8")

    table = read_table(input_file.InputFile(str(path), "file"), ParseOptions())

    for name in ("tokens", "id", "tags"):
        assert convert_to_list(table.columns[name]) == [record[name] for record in records]
