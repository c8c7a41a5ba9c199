"""Read references and predictions from the columns of a `datasets` dataset."""

import datasets
import pytest

import seqmm
from tests.io.layouts import build_records, compute_char_spans, format_json_lines
from tests.support.sample_datasets import build_sample_dataset, compute_sample_scores
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
)

REFERENCE_IDS = encode_tags(SAMPLE_REFERENCES)
PREDICTED_IDS = encode_tags(SAMPLE_PREDICTIONS)
REFERENCE_SPANS = list(map(compute_char_spans, SAMPLE_TOKENS, SAMPLE_REFERENCES))
PREDICTED_SPANS = list(map(compute_char_spans, SAMPLE_TOKENS, SAMPLE_PREDICTIONS))
SPAN_FEATURES = {
    "start": datasets.Value("int32"),
    "end": datasets.Value("int32"),
    "label": datasets.ClassLabel(names=["LOC", "PER"]),
}


def compute_scores(dataset, **keywords):
    return seqmm.score_dataset(dataset, spans=True, **keywords).to_dict()


def to_lists_of_structs(span_rows):
    return [build_records(spans, *SPAN_FEATURES) for spans in span_rows]


def to_structs_of_lists(span_rows):
    structs = []
    for records in to_lists_of_structs(span_rows):
        structs.append({key: [record[key] for record in records] for key in SPAN_FEATURES})
    return structs


@pytest.mark.slow
@pytest.mark.parametrize("predictions", [SAMPLE_PREDICTIONS, PREDICTED_IDS], ids=["tags", "ids"])
def test_score_dataset_respects_selection_formats_streaming_and_limit(predictions):
    dataset = build_sample_dataset(predictions=predictions, pos_tags=PREDICTED_IDS)
    stream = dataset.to_iterable_dataset().skip(1)
    transformed = dataset.with_transform(lambda batch: batch | {"predictions": batch["ner_tags"]})

    assert compute_scores(dataset) == compute_sample_scores()
    assert compute_scores(dataset.shuffle(seed=1)) == compute_sample_scores()
    assert compute_scores(dataset.select([2, 0])) == compute_sample_scores([2, 0])
    assert compute_scores(dataset.with_format("torch"), limit=1) == compute_sample_scores([0])
    assert compute_scores(stream, limit=1) == compute_sample_scores([1])
    assert compute_scores(transformed)["accuracy"] == 1


def test_saved_dataset_dict_requires_split(tmp_path):
    dataset = build_sample_dataset(guess=SAMPLE_PREDICTIONS)
    datasets.DatasetDict(train=dataset.select([0]), test=dataset).save_to_disk(tmp_path)

    assert compute_scores(tmp_path, split="test") == compute_sample_scores()
    with pytest.raises(seqmm.InputError, match=r"split.*'train', 'test'") as raised:
        compute_scores(tmp_path)
    assert raised.value.code == "missing_split"


@pytest.mark.parametrize("keywords", [{}, {"split": "test", "streaming": True}])
def test_score_dataset_reads_a_directory_of_parquet_files(tmp_path, keywords):
    build_sample_dataset(guess=SAMPLE_PREDICTIONS).to_parquet(tmp_path / "files/test.parquet")

    assert compute_scores(tmp_path / "files", **keywords) == compute_sample_scores()


def test_score_dataset_reads_span_columns():
    spans = [[{"start": 0, "end": 2, "label": "PER"}], []]
    dataset = datasets.Dataset.from_dict({"spans": spans, "predicted": spans[::-1]})

    assert seqmm.score_dataset(dataset).span_types["PER"].fp == 1


def fill_rows(value):
    """Return rows with the shape of the sample, in which every item is `value`."""
    return [[value] * len(row) for row in SAMPLE_REFERENCES]


@pytest.mark.parametrize(
    ("columns", "keywords", "expected_code", "message_pattern"),
    [
        (
            {"labels": SAMPLE_REFERENCES, "pred": SAMPLE_PREDICTIONS},
            {},
            "ambiguous_reference_column",
            "column 'ner_tags' or column 'labels'",
        ),
        ({}, {}, "missing_prediction_column", "'tokens', 'ner_tags'"),
        ({}, {"prediction_column": "absent"}, "unknown_column", "'absent'"),
        (
            {"pos_tags": SAMPLE_REFERENCES, "pred": fill_rows("NOUN")},
            {},
            "incompatible_columns",
            "column 'ner_tags'",
        ),
        (
            {"pred": SAMPLE_PREDICTIONS, "ner_tags": fill_rows(-1)},
            {},
            "withheld_labels",
            "ner_tags",
        ),
        ({"pred": SAMPLE_PREDICTIONS, "ner_tags": [None] * 3}, {}, "withheld_labels", "ner_tags"),
        (
            {"pred": [*SAMPLE_PREDICTIONS[:2], ["O"]]},
            {},
            "tag_count_mismatch",
            "record 3: .* 1 tag for 5 tokens",
        ),
        (
            {},
            {"model": "m", "prediction_column": "c"},
            "model_and_prediction_column",
            "`model` and `prediction_column`",
        ),
        (
            {"pred": SAMPLE_PREDICTIONS},
            {"revision": "v2"},
            "unsupported_dataset_option",
            "revision",
        ),
    ],
)
def test_score_dataset_raises_on_invalid_columns_or_keywords(
    columns, keywords, expected_code, message_pattern
):
    with pytest.raises(seqmm.InputError, match=message_pattern) as raised:
        compute_scores(build_sample_dataset(**columns), **keywords)

    assert raised.value.code == expected_code


@pytest.mark.parametrize(
    ("convert_spans", "span_feature"),
    [
        (to_lists_of_structs, [SPAN_FEATURES]),
        (to_structs_of_lists, {key: [feature] for key, feature in SPAN_FEATURES.items()}),
    ],
)
@pytest.mark.parametrize("class_label_columns", [["spans"], ["pred"], ["spans", "pred"]])
def test_class_labels_in_spans_are_decoded(
    tmp_path, convert_spans, span_feature, class_label_columns
):
    columns = {"spans": convert_spans(REFERENCE_SPANS), "pred": convert_spans(PREDICTED_SPANS)}
    features = datasets.Dataset.from_dict(columns).features
    features = features | dict.fromkeys(class_label_columns, span_feature)
    dataset = datasets.Dataset.from_dict(columns, datasets.Features(features))
    dataset.to_parquet(tmp_path / "rows.parquet")

    for report in (seqmm.score_dataset(dataset), seqmm.score_files(tmp_path / "rows.parquet")):
        assert report["span/PER/fp"] == 1
        assert report["span_micro_f1"] == compute_sample_scores()["span_micro_f1"]


@pytest.mark.parametrize("references", [SAMPLE_REFERENCES, REFERENCE_IDS], ids=["tags", "ids"])
def test_class_label_of_only_the_predictions_is_used(references):
    dataset = datasets.Dataset.from_dict({"tags": references, "pred": PREDICTED_IDS})
    dataset = dataset.cast_column("pred", build_sample_dataset().features["ner_tags"])

    assert compute_scores(dataset) == compute_sample_scores()


def test_label_names_accepts_a_label2id_dict():
    dataset = datasets.Dataset.from_dict({"tags": REFERENCE_IDS, "pred": PREDICTED_IDS})
    label2id = {name: label_id for label_id, name in enumerate(LABEL_NAMES)}

    assert compute_scores(dataset, label_names=label2id) == compute_sample_scores()


@pytest.mark.parametrize("streaming", [False, True])
def test_score_dataset_reads_span_triples_from_a_json_lines_directory(write_file, streaming):
    texts = [" ".join(tokens) for tokens in SAMPLE_TOKENS]
    rows = zip(texts, REFERENCE_SPANS, PREDICTED_SPANS, strict=True)
    path = write_file("test.jsonl", format_json_lines(build_records(rows, "text", "label", "pred")))

    scores = compute_scores(path.parent, streaming=streaming)

    assert scores["span_micro_f1"] == compute_sample_scores()["span_micro_f1"]


@pytest.fixture(params=["score_dataset", "read_dataset", "parquet", "jsonl"])
def score_via_reader(request, tmp_path):
    """A function that scores a dataset, either directly or after saving it as a file."""

    def compute_report(dataset):
        if request.param == "score_dataset":
            return seqmm.score_dataset(dataset)
        if request.param == "read_dataset":
            return seqmm.read_dataset(dataset).report()
        path = tmp_path / f"rows.{request.param}"
        if request.param == "parquet":
            dataset.to_parquet(path)
        else:
            dataset.to_json(path)
        return seqmm.read_files(path).report()

    return compute_report


def test_files_and_datasets_exclude_rejected_records(score_via_reader):
    references = to_lists_of_structs(REFERENCE_SPANS)
    references[1] = None
    dataset = datasets.Dataset.from_dict(
        {
            "spans": references,
            "pred": to_lists_of_structs(PREDICTED_SPANS),
            "answer": ["reject", "accept", "accept"],
        }
    )

    report = score_via_reader(dataset)

    assert report["sequences"] == 2
    assert report["span_support"] == 1
    assert report["span/LOC/fp"] == 2


def test_files_and_datasets_raise_on_inconsistent_spelling(score_via_reader):
    dataset = datasets.Dataset.from_dict({"tags": [["B-PER", "I-Per"]], "pred": [["B-PER", "O"]]})
    message_pattern = "item 2 has 'I-Per' but .*item 1 has 'B-PER'"

    with pytest.raises(seqmm.InputError, match=message_pattern) as raised:
        score_via_reader(dataset)

    assert raised.value.code == "inconsistent_spelling"


def test_dataset_corpus_supports_errors_compare_and_by():
    dataset = build_sample_dataset(
        bert=SAMPLE_PREDICTIONS, perfect=REFERENCE_IDS, language=["pt", "en", "en"]
    )
    dataset = dataset.class_encode_column("language")

    corpus = seqmm.read_dataset(dataset, prediction_column=["bert", "perfect"])

    assert corpus.errors()[0].text == "Rome"
    assert len(corpus.errors("perfect")) == 0
    assert corpus.compare(resamples=10).to_dict()["perfect"]["score"] == 1
    assert corpus.by("language")["pt"].to_dict() == compute_sample_scores([0])


def test_score_dataset_reads_every_batch_of_a_stream():
    dataset = build_sample_dataset(pred=SAMPLE_PREDICTIONS).select([0, 1, 2] * 1500)

    scores = compute_scores(dataset.to_iterable_dataset())

    assert scores["tokens"] == 16_500
    assert scores["macro_f1"] == pytest.approx(compute_sample_scores()["macro_f1"])


@pytest.mark.parametrize("first_text", ["Ana saw Rome", "an empty {} set"])
def test_score_dataset_raises_on_plain_text_as_predictions(first_text):
    dataset = build_sample_dataset(source=[first_text, "It", "Go"])

    with pytest.raises(seqmm.InputError, match="column 'source'") as raised:
        seqmm.score_dataset(dataset, prediction_column="source")

    assert raised.value.code == "plain_text_column"
