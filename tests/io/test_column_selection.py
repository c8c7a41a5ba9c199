"""The rules of docs/columns.md, on model-labelled records in files and in datasets."""

import json
import pickle

import datasets
import pytest

import seqmm
from seqmm.reading import read_file_with_optional_predictions, read_references
from tests.io.expectations import expect_input_error
from tests.io.layouts import build_records, format_json_lines

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

TEXT = "Zib met Tolv in Zib"
TOKENS = TEXT.split()
TAGS = ["O", "O", "B-PER", "O", "B-LOC"]
PREDICTED_TAGS = ["B-LOC", "O", "B-PER", "O", "O"]
SPANS = build_records([(8, 12, "PER"), (16, 19, "LOC")], "start", "end", "label")
# The first "Zib" is wrong by its offsets, but would be correct as a mention.
PREDICTED_SPANS = build_records([(0, 3, "LOC"), (8, 12, "PER")], "start", "end", "label")
MENTIONS = build_records([("Tolv", "PER"), ("Zib", "LOC")], "text", "type")
UNPARSABLE_RESPONSE = "- Tolv (PER)"


def add_quotes(spans, key):
    return [span | {key: TEXT[span["start"] : span["end"]]} for span in spans]


@pytest.fixture(params=["jsonl", "parquet", "dataset"])
def read_record(request, tmp_path):
    """A function that reads two copies of one record, with both roles, from each source."""

    def read_corpus(record, **keywords):
        dataset = datasets.Dataset.from_list([record] * 2)
        if request.param == "dataset":
            return seqmm.read_dataset(dataset, **keywords)
        path = tmp_path / f"records.{request.param}"
        if request.param == "jsonl":
            path.write_text(format_json_lines([record] * 2))
        else:
            dataset.to_parquet(path)
        return seqmm.read_files(path, **keywords)

    return read_corpus


@pytest.fixture
def read_pair(write_file):
    """A function that reads a file with a reference record and a file with a system's record."""

    def read_corpus(reference_record, system_record, **keywords):
        reference_path = write_file("references.jsonl", format_json_lines([reference_record] * 2))
        system_path = write_file("system.jsonl", format_json_lines([system_record] * 2))
        return seqmm.read_files(reference_path, system_path, **keywords)

    return read_corpus


def compute_span_f1(corpus):
    return corpus.report()["span_micro_f1"]


# Serialized cells


@pytest.mark.parametrize("serialize", [repr, json.dumps])
def test_serialized_tokens_and_tags_are_lists(read_record, serialize):
    record = {"tokens": TOKENS, "ner_tags": TAGS, "predictions": PREDICTED_TAGS}

    corpus = read_record({name: serialize(cell) for name, cell in record.items()})

    assert compute_span_f1(corpus) == 0.5
    assert corpus.errors()[0].text == "Zib"


@pytest.mark.parametrize("name", ["tokens", "ner_tags"])
def test_truncated_serialized_cell_raises_at_its_row(name):
    row = {"tokens": repr(TOKENS), "ner_tags": repr(TAGS), "pos": repr(TAGS), "pred": repr(TAGS)}
    dataset = datasets.Dataset.from_list([row, row | {name: row[name][:-4]}])

    with expect_input_error("missing_sequence", f"record 2: '{name}' must be a list"):
        seqmm.score_dataset(dataset)


def test_serialized_object_of_reference_spans_keeps_its_offsets(read_record):
    references = json.dumps({"entities": add_quotes(SPANS, "text")})

    corpus = read_record({"text": TEXT, "gold": references, "pred": PREDICTED_SPANS})

    assert compute_span_f1(corpus) == 0.5


def test_corpus_from_serialized_records_can_be_pickled(read_record):
    record = {"id": "a", "tags": repr(TAGS), "pred": repr(PREDICTED_TAGS), "lang": "en"}

    corpus = pickle.loads(pickle.dumps(read_record(record)))

    assert corpus.by("lang")["en"]["span_micro_f1"] == 0.5
    assert corpus.errors()[0].record_id == "a"


def test_serialized_ids_use_label_names(read_record):
    record = {"tokens": repr(TOKENS), "tags": "[0, 0, 1, 0, 2]", "pred": "[2, 0, 1, 0, 0]"}

    assert compute_span_f1(read_record(record, label_names=["O", "B-PER", "B-LOC"])) == 0.5


@pytest.mark.parametrize("serialize", [repr, json.dumps])
@pytest.mark.parametrize("name", ["spans", "gold", "pii"])
def test_serialized_reference_spans_keep_their_offsets(read_record, serialize, name):
    references = serialize(add_quotes(SPANS, "text"))

    corpus = read_record({"text": TEXT, name: references, "predictions": PREDICTED_SPANS})

    assert compute_span_f1(corpus) == 0.5


@pytest.mark.parametrize("name", ["response", "gpt"])
def test_serialized_predicted_spans_are_responses(read_record, name):
    response = json.dumps([{"text": "Tolv", "label": "PER", "start": 70, "end": 99}])

    report = read_record({"text": TEXT, "gold": SPANS, name: response}).report()

    assert report["span_micro_precision"] == 1


def test_serialized_gliner_triples_count_tokens(read_record):
    record = {"tokenized_text": TOKENS, "ner": [[2, 2, "PER"]], "pred": [[2, 2, "PER"]]}

    corpus = read_record({name: repr(cell) for name, cell in record.items()})

    assert compute_span_f1(corpus) == 1
    assert list(corpus.texts) == [TEXT] * 2


def test_serialized_word_tag_pairs_are_tokens_and_tags(read_record):
    pairs = list(map(list, zip(TOKENS, TAGS, strict=True)))

    report = read_record({"gold": repr(pairs), "pred": PREDICTED_TAGS}).report()

    assert report["accuracy"] == 0.6


@pytest.mark.parametrize(("name", "keywords"), [("text", {}), ("body", {"text_column": "body"})])
def test_text_that_is_a_literal_stays_text(read_record, name, keywords):
    spans = [{"start": 11, "end": 15, "label": "PER", "text": "Tolv"}]
    record = {name: '[{"name": "Tolv"}]', "gold": spans, "pred": spans}

    assert compute_span_f1(read_record(record, **keywords)) == 1


# Texts


@pytest.mark.parametrize("quote_key", ["text", "value"])
def test_texts_are_the_only_column_that_the_quotes_fit(read_record, quote_key):
    record = {
        "masked": "Zib met [PER] in [LOC]",
        "source": TEXT,
        "pii": add_quotes(SPANS, quote_key),
        "predictions": [{"text": "Tolv", "type": "PER"}],
    }

    corpus = read_record(record)

    assert "texts in column 'source'" in corpus.notes[0]
    assert corpus.report()["span_micro_precision"] == 1


@pytest.mark.parametrize("references", [SPANS, MENTIONS], ids=["offsets", "mentions"])
def test_texts_are_found_without_quoted_offsets(read_record, references):
    record = {"uuid": "x" * 36, "domain": "news", "input": TEXT, "gold": references, "pred": SPANS}

    assert "texts in column 'input'" in read_record(record).notes[0]


@pytest.mark.parametrize("quote_key", ["text", "value"])
def test_column_that_contradicts_the_quotes_is_not_the_texts(read_record, quote_key):
    references = add_quotes(SPANS, quote_key)
    record = {"masked": "Zib met [PER] in [LOC]", "gold": references, "pred": PREDICTED_SPANS}

    assert read_record(record).texts is None


def test_several_fitting_columns_give_a_note_unless_text_column_is_set(read_record):
    record = {"prompt": f"Tag this: {TEXT}", "input": TEXT, "gold": SPANS, "pred": PREDICTED_SPANS}

    corpus = read_record(record)

    assert corpus.texts is None
    assert "'prompt', 'input' (set `text_column`)" in corpus.notes[0]
    assert "texts in column 'input'" in read_record(record, text_column="input").notes[0]


def test_text_column_takes_priority_over_a_known_name(read_record):
    record = {"text": "Hello", "body": TEXT, "gold": SPANS, "pred": PREDICTED_SPANS}

    assert compute_span_f1(read_record(record, text_column="body")) == 0.5


def test_text_column_may_be_absent_from_a_system_file(read_pair):
    corpus = read_pair({"body": TEXT, "gold": SPANS}, {"pred": MENTIONS[:1]}, text_column="body")

    assert corpus.report()["span_micro_precision"] == 1


def test_text_column_raises_on_lists(read_record):
    with expect_input_error("invalid_text_column", "column 'words'"):
        read_record({"words": TOKENS, "gold": TAGS, "pred": TAGS}, text_column="words")


# References


@pytest.mark.parametrize(
    "name", ["expected_output", "target_response", "gold_model", "humanOutput", "true_output"]
)
def test_name_with_a_reference_word_is_the_references(read_record, name):
    record = {"text": TEXT, "entities": MENTIONS[:1], name: json.dumps(MENTIONS)}

    report = read_record(record).report()

    assert report["span_micro_precision"] == 1
    assert report["span_micro_recall"] == 0.5


def test_actual_output_is_the_predictions(read_record):
    record = {"text": TEXT, "actual_output": MENTIONS[:1], "expected_output": MENTIONS}

    assert read_record(record).report()["span_micro_recall"] == 0.5


def test_target_text_with_markup_in_some_rows_is_not_the_references():
    texts = ["<b>Zib</b> met Tolv", TEXT]
    columns = {"target_text": texts, "pii": [[], SPANS], "pred": [[], PREDICTED_SPANS]}

    assert seqmm.score_dataset(datasets.Dataset.from_dict(columns))["span_support"] == 2


def test_spans_take_priority_over_tags_unless_there_are_tokens(read_record):
    record = {"pieces": TOKENS, "classes": TAGS, "pii": SPANS[:1], "pred": PREDICTED_SPANS}

    assert "references in column 'pii'" in read_record(record).notes[0]
    assert "references in column 'classes'" in read_record(record, token_column="pieces").notes[0]


def test_spans_with_their_tokens_are_not_nested_sentences(read_record):
    spans = [span | {"tokens": ["a"], "offsets": [[0, 1]]} for span in SPANS]

    assert compute_span_f1(read_record({"gold": spans, "pred": PREDICTED_SPANS})) == 0.5


def test_two_different_span_columns_are_ambiguous(read_record):
    with expect_input_error("ambiguous_reference_column", "column 'first' or column 'second'"):
        read_record({"first": SPANS, "second": SPANS[:1], "pred": PREDICTED_SPANS})


def test_file_with_only_prediction_columns_lacks_references(read_record):
    with expect_input_error("missing_reference_column", "'pred a', 'pred b'"):
        read_record({"tokens": TOKENS, "pred a": TAGS, "pred b": PREDICTED_TAGS})


def test_output_of_an_instruction_file_is_the_references(read_pair):
    references = {"instruction": "List the names.", "input": TEXT, "output": json.dumps(MENTIONS)}

    corpus = read_pair(references, references | {"generated_text": json.dumps(MENTIONS[:1])})

    assert corpus.report()["span_micro_recall"] == 0.5
    assert "texts in column 'input'" in corpus.notes[0]


# Predictions


@pytest.mark.parametrize(
    "copy",
    [
        {"entities": SPANS},
        {"entities": json.dumps(SPANS)},
        {"spans": SPANS[::-1]},
        {"output": json.dumps(SPANS)},
        {"label": [list(span.values()) for span in SPANS]},
    ],
    ids=["same", "serialized", "renamed and reordered", "output", "triples"],
)
def test_copy_with_unparsable_output_raises_unless_requested(read_pair, copy):
    references = {"text": TEXT, "entities": SPANS}
    system = copy | {"generated_text": UNPARSABLE_RESPONSE}
    [copy_name] = copy

    with expect_input_error("copied_references", f"column '{copy_name}'.*`prediction_column`"):
        read_pair(references, system)
    assert compute_span_f1(read_pair(references, system, prediction_column=copy_name)) == 1


def test_copy_of_another_reference_layer_is_not_the_predictions(read_pair):
    references = {"tokens": TOKENS, "ner_tags": TAGS, "text": TEXT, "entities": SPANS}
    system = {"entities": SPANS, "generated_text": UNPARSABLE_RESPONSE}

    with expect_input_error("copied_references", "column 'entities'"):
        read_pair(references, system)


@pytest.mark.parametrize("generated_text", [UNPARSABLE_RESPONSE, '[["met", "PER"]]'])
@pytest.mark.parametrize("references", [TAGS, SPANS], ids=["tags", "offsets"])
def test_copy_in_another_form_is_not_the_predictions(read_pair, references, generated_text):
    system = {"output": json.dumps(MENTIONS), "generated_text": generated_text}

    with expect_input_error("copied_references", "column 'output'"):
        read_pair({"tokens": TOKENS, "gold": references}, system)


def test_copy_in_the_same_table_is_not_the_predictions(read_record):
    record = {"text": TEXT, "gold": SPANS, "spans": SPANS, "generated": UNPARSABLE_RESPONSE}

    with expect_input_error("copied_references", "column 'spans'"):
        read_record(record)


def test_copy_is_recognized_if_the_system_omits_a_record(write_file):
    references = [{"id": record_id, "entities": SPANS} for record_id in "abc"]
    system = [record | {"generated": UNPARSABLE_RESPONSE} for record in references[1:]]
    reference_path = write_file("references.jsonl", format_json_lines(references))
    system_path = write_file("system.jsonl", format_json_lines(system))

    with expect_input_error("copied_references"):
        seqmm.read_files(reference_path, system_path)


def test_perfect_system_is_scored_without_new_columns_or_by_its_name(read_pair):
    references = {"text": TEXT, "entities": SPANS, "domain": "news"}

    assert compute_span_f1(read_pair(references, references)) == 1
    assert compute_span_f1(read_pair(references, {"predictions": SPANS, "prompt": "Tag"})) == 1


def test_filled_column_is_the_predictions_in_the_layout_of_the_references(read_pair):
    references = {"tags": TAGS, "best_score": ["O"] * len(TAGS)}

    assert (
        compute_span_f1(read_pair(references, references | {"best_score": PREDICTED_TAGS})) == 0.5
    )


def test_reference_word_is_the_predictions_only_in_the_layout_of_the_references(read_pair):
    references = {"tokens": TOKENS, "target": TAGS}

    assert compute_span_f1(read_pair(references, {"target": PREDICTED_TAGS})) == 0.5
    with expect_input_error("missing_prediction_column"):
        read_pair(references, {"gold": PREDICTED_TAGS})
    with expect_input_error("missing_prediction_column"):
        read_pair(references, {"target": PREDICTED_TAGS, "generated": UNPARSABLE_RESPONSE})


@pytest.mark.parametrize("special_token", ["[SEP]", "</s>", "<pad>"])
def test_special_token_in_the_predictions_counts_as_outside(read_record, special_token):
    record = {"gold": ["B-PER", "O", "B-LOC"], "pred": ["B-PER", special_token, "B-LOC"]}

    assert compute_span_f1(read_record(record)) == 1


@pytest.mark.parametrize(
    ("file_content", "expected_system_count"),
    [("Zib B-LOC O\nis O O\n", 1), ("Zib B-LOC\nis O\n", 0), ("Zib NNP B-LOC\nis VBZ O\n", 0)],
)
def test_optional_predictions_are_read_if_the_rules_select_them(
    write_file, file_content, expected_system_count
):
    corpus = read_file_with_optional_predictions(write_file("file", file_content), {})

    assert len(corpus.systems) == expected_system_count


def test_optional_predictions_raise_if_they_are_invalid(write_file):
    record = {"tokens": TOKENS, "tags": TAGS, "pred": TAGS[1:]}
    path = write_file("file.jsonl", format_json_lines([record]))

    with expect_input_error("tag_count_mismatch", "column 'pred'"):
        read_file_with_optional_predictions(path, {})
    assert len(read_references(path)) == 1


# Label names

CLASS_NAMES = ["O", "B-PER", "B-LOC"]
SWAPPED_NAMES = ["O", "B-LOC", "B-PER"]


def build_id_dataset(**class_names_by_column):
    dataset = datasets.Dataset.from_dict({"tags": [[0, 1, 2]], "pred": [[0, 1, 0]]})
    for column, names in class_names_by_column.items():
        dataset = dataset.cast_column(column, datasets.Sequence(datasets.ClassLabel(names=names)))
    return dataset


@pytest.mark.parametrize(
    ("class_label_columns", "option_name", "expected_column"),
    [
        (["tags", "pred"], "label_names", "tags"),
        (["tags"], "label_names", "tags"),
        (["pred"], "label_names", "pred"),
        (["tags", "pred"], "prediction_label_names", "pred"),
    ],
)
def test_label_names_raise_on_a_conflicting_class_label(
    class_label_columns, option_name, expected_column
):
    dataset = build_id_dataset(**dict.fromkeys(class_label_columns, CLASS_NAMES))
    message_pattern = f"'{expected_column}': `{option_name}` names id 1 'B-LOC'.* names it 'B-PER'"

    with expect_input_error("conflicting_label_names", message_pattern):
        seqmm.score_dataset(dataset, **{option_name: SWAPPED_NAMES})


def test_label_names_may_repeat_or_extend_a_class_label():
    dataset = build_id_dataset(tags=CLASS_NAMES, pred=CLASS_NAMES)

    assert seqmm.score_dataset(dataset, label_names=[*CLASS_NAMES, "B-ORG"])["span/PER/f1"] == 1


@pytest.mark.parametrize("prefix", ["", "LABEL_"])
def test_label_names_replace_placeholder_class_labels(prefix):
    placeholders = [f"{prefix}{label_id}" for label_id in range(3)]
    dataset = build_id_dataset(tags=placeholders, pred=placeholders)

    assert seqmm.score_dataset(dataset, label_names=CLASS_NAMES)["span/PER/f1"] == 1


def test_prediction_label_names_confirm_a_different_class_label():
    dataset = build_id_dataset(pred=SWAPPED_NAMES)

    report = seqmm.score_dataset(
        dataset, label_names=CLASS_NAMES, prediction_label_names=SWAPPED_NAMES
    )

    assert report["span/LOC/fp"] == 1
