"""The layouts of popular datasets, on rebuilt model-labelled rows, and the manual's recipes."""

import json
import re
import shlex

import datasets
import pytest

import seqmm
from tests.io.expectations import expect_input_error
from tests.io.layouts import build_records
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import run_cli
from tests.support.samples import LABEL_NAMES, encode_tags

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

MANUAL_TEXT = (REPOSITORY_ROOT / "docs/datasets.md").read_text(encoding="utf-8")
TEXT = "Ana Silva saw Rome"
TOKENS = TEXT.split()
TAGS = ["B-PER", "I-PER", "O", "B-LOC"]
[TAG_IDS] = encode_tags([TAGS])
SPANS = build_records([(0, 9, "PER"), (14, 18, "LOC")], "start", "end", "label")
QUOTES = ["Ana Silva", "Rome"]
# One of the two entities, in each form. Recall is 0.5 and precision is 1.
PREDICTED_TAGS = ["B-PER", "I-PER", "O", "O"]
PREDICTED_SPANS = SPANS[:1]


def build_dataset(row, **class_names_by_column):
    dataset = datasets.Dataset.from_list([row] * 2)
    for column, names in class_names_by_column.items():
        dataset = dataset.cast_column(column, datasets.Sequence(datasets.ClassLabel(names=names)))
    return dataset


def add_quotes(key):
    return [span | {key: quote} for span, quote in zip(SPANS, QUOTES, strict=True)]


def build_conll2003():
    row = {"id": "0", "tokens": TOKENS, "pos_tags": [0, 0, 1, 0], "chunk_tags": [1, 2, 0, 1]}
    return build_dataset(
        row | {"ner_tags": TAG_IDS},
        pos_tags=["NNP", "VBD"],
        chunk_tags=["O", "B-NP", "I-NP"],
        ner_tags=LABEL_NAMES,
    )


def build_wnut17():
    return build_dataset({"id": "0", "tokens": TOKENS, "ner_tags": TAG_IDS}, ner_tags=LABEL_NAMES)


def build_wikiann():
    row = {"tokens": TOKENS, "ner_tags": TAG_IDS, "langs": ["en"] * len(TOKENS)}
    return build_dataset(row | {"spans": ["PER: Ana Silva", "LOC: Rome"]}, ner_tags=LABEL_NAMES)


def build_tner():
    return build_dataset({"tokens": TOKENS, "tags": TAG_IDS})


def build_multinerd():
    return build_dataset({"tokens": TOKENS, "ner_tags": TAG_IDS, "lang": "en"})


def build_few_nerd():
    row = {"id": "0", "tokens": TOKENS, "ner_tags": [1, 1, 0, 2], "fine_ner_tags": [1, 1, 0, 2]}
    fine_names = ["O", "person-actor", "location-GPE"]
    return build_dataset(row, ner_tags=["O", "PER", "LOC"], fine_ner_tags=fine_names)


def build_conll04():
    entities = build_records([(0, 2, "PER"), (3, 4, "LOC")], "start", "end", "type")
    relations = [{"head": 0, "tail": 1, "type": "Live_In"}]
    return build_dataset(
        {"entities": entities, "tokens": TOKENS, "relations": relations, "orig_id": 17}
    )


def build_ai4privacy():
    row = {
        "source_text": TEXT,
        "target_text": "[PERSON_NAME] saw [LOCATION]",
        "privacy_mask": add_quotes("value"),
        "span_labels": json.dumps([[0, 9, "PER"], [9, 14, "O"], [14, 18, "LOC"]]),
        "mbert_text_tokens": ["Ana", "Sil", "##va", "saw", "Rome"],
        "mbert_bio_labels": ["B-PER", "I-PER", "I-PER", "O", "B-LOC"],
    }
    return build_dataset(row | {"id": "40767A", "language": "English", "set": "validation"})


def build_nemotron_pii():
    row = {"uid": "65f1" * 8, "domain": "Travel", "document_description": "A short travel diary."}
    row |= {"text": TEXT, "spans": repr(add_quotes("text"))}
    return build_dataset(row | {"text_tagged": "[Ana Silva]PER saw [Rome]LOC"})


def build_gretel_masking():
    entities = [{"entity": "Ana Silva", "types": ["PER"]}, {"entity": "Rome", "types": ["LOC"]}]
    return build_dataset(
        {"uid": "65f1" * 8, "domain": "travel", "entities": repr(entities), "text": TEXT}
    )


def build_gretel_finance():
    row = {"index": 4, "document_type": "Email", "language": "English", "generated_text": TEXT}
    return build_dataset(row | {"pii_spans": json.dumps(SPANS), "quality_score": 90})


# The function that rebuilds each dataset of the manual's table, and predictions for its rows.
LAYOUTS = {
    "lhoestq/conll2003": (build_conll2003, PREDICTED_TAGS),
    "leondz/wnut_17": (build_wnut17, PREDICTED_TAGS),
    "unimelb-nlp/wikiann": (build_wikiann, PREDICTED_TAGS),
    "tner/conll2003": (build_tner, PREDICTED_TAGS),
    "Babelscape/multinerd": (build_multinerd, PREDICTED_TAGS),
    "DFKI-SLT/few-nerd": (build_few_nerd, ["PER", "PER", "O", "O"]),
    "DFKI-SLT/conll04": (build_conll04, PREDICTED_TAGS),
    "ai4privacy/pii-masking-300k": (build_ai4privacy, PREDICTED_SPANS),
    "nvidia/Nemotron-PII": (build_nemotron_pii, PREDICTED_SPANS),
    "gretelai/gretel-pii-masking-en-v1": (build_gretel_masking, PREDICTED_SPANS),
    "gretelai/synthetic_pii_finance_multilingual": (build_gretel_finance, PREDICTED_SPANS),
}
ARGUMENTS_BY_DATASET = dict(re.findall(r"(?m)^\|.*\| `(\S+/\S+) (.*)` \|$", MANUAL_TEXT))


def add_predictions(dataset, predictions):
    return dataset.add_column("predictions", [predictions] * len(dataset))


def run_documented_command(directory, dataset_name, dataset, *extra_arguments):
    """Save `dataset`, and score it with the manual's arguments except those for the Hub."""
    arguments = re.sub(r"--(config|revision) \S+", "", ARGUMENTS_BY_DATASET[dataset_name])
    arguments = shlex.split(arguments.replace("$NAMES", ",".join(LABEL_NAMES)))
    split = arguments[arguments.index("--split") + 1]
    datasets.DatasetDict({split: dataset}).save_to_disk(directory)
    result = run_cli("dataset", directory, *arguments, *extra_arguments, "--format", "json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_every_dataset_of_the_manual_is_rebuilt():
    assert ARGUMENTS_BY_DATASET.keys() == LAYOUTS.keys()


@pytest.mark.parametrize("dataset_name", LAYOUTS)
def test_documented_command_scores_a_prediction_column(tmp_path, dataset_name):
    build_rows, predictions = LAYOUTS[dataset_name]
    dataset = add_predictions(build_rows(), predictions)

    scores = run_documented_command(tmp_path, dataset_name, dataset)

    assert scores["span_support"] == 4
    assert scores["span_micro_precision"] == 1
    assert scores["span_micro_recall"] == 0.5


@pytest.fixture(scope="module")
def perfect_model_path(tmp_path_factory):
    from tests.tiny_model import TAG_BY_WORD, build_lookup_model, save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("model"), build_lookup_model(TAG_BY_WORD))


@pytest.mark.slow
@pytest.mark.parametrize("dataset_name", LAYOUTS)
def test_documented_command_scores_a_model(tmp_path, perfect_model_path, dataset_name):
    build_rows, _ = LAYOUTS[dataset_name]

    scores = run_documented_command(
        tmp_path, dataset_name, build_rows(), "--model", perfect_model_path
    )

    assert scores["span_support"] == 4
    assert scores["span_micro_f1"] == 1


@pytest.mark.parametrize("dataset_name", LAYOUTS)
def test_dataset_without_predictions_is_not_scored_against_itself(dataset_name):
    build_rows, _ = LAYOUTS[dataset_name]

    with pytest.raises(seqmm.InputError):
        seqmm.score_dataset(build_rows())


@pytest.mark.parametrize("build_rows", [build_tner, build_multinerd])
@pytest.mark.parametrize("predictions", [PREDICTED_TAGS, PREDICTED_SPANS], ids=["tags", "spans"])
def test_unnamed_ids_raise_with_a_hint_on_label_names(build_rows, predictions):
    dataset = add_predictions(build_rows(), predictions)

    with expect_input_error("ids_compared_with_strings", "Set `label_names`"):
        seqmm.score_dataset(dataset)
    assert seqmm.score_dataset(dataset, label_names=LABEL_NAMES)["span_micro_recall"] == 0.5


@pytest.mark.slow
def test_unnamed_ids_raise_with_a_hint_on_label_names_for_a_model(perfect_model_path):
    with pytest.raises(seqmm.InputError, match="`label_names`"):
        seqmm.score_dataset(build_tner(), model=perfect_model_path, progress=False)


def test_types_without_prefixes_give_a_note_on_the_io_scheme():
    report = seqmm.score_dataset(add_predictions(build_few_nerd(), ["PER", "PER", "O", "O"]))

    assert any('`scheme="IO"`' in note for note in report.notes)


def test_token_offsets_raise_without_the_option():
    with pytest.raises(seqmm.InputError, match="`token_offsets"):
        seqmm.score_dataset(add_predictions(build_conll04(), PREDICTED_TAGS))


def test_dataset_from_a_csv_file_is_scored(tmp_path):
    dataset = add_predictions(build_dataset({"tokens": TOKENS, "ner_tags": TAGS}), PREDICTED_TAGS)
    dataset.to_csv(tmp_path / "rows.csv")  # This writes each list as NumPy prints it.
    csv_dataset = datasets.Dataset.from_csv(str(tmp_path / "rows.csv"), cache_dir=tmp_path)

    assert isinstance(csv_dataset[0]["tokens"], str)
    assert seqmm.score_dataset(csv_dataset).to_dict() == seqmm.score_dataset(dataset).to_dict()


def test_real_spans_score_equally_under_unknown_names_and_serialized(shared_data_directory):
    path = shared_data_directory / "prodigy-fashion/fashion_brands_eval.jsonl"
    records = list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
    texts = [record["text"] for record in records]
    references = []
    for record in records:
        spans = [(span["start"], span["end"], span["label"]) for span in record.get("spans", [])]
        quoted_spans = [(*span, record["text"][span[0] : span[1]]) for span in spans]
        references.append(build_records(quoted_spans, "start", "end", "label", "value"))
    predictions = [spans[1:] for spans in references]
    columns = {
        "masked": ["*" * len(text) for text in texts],
        "body": texts,
        "brands": list(map(repr, references)),
        "predictions": predictions,
    }

    report = seqmm.score_dataset(datasets.Dataset.from_dict(columns))

    assert "texts in column 'body', references in column 'brands'" in report.notes[0]
    assert report["span_micro_recall"] == sum(map(len, predictions)) / sum(map(len, references))


# Spans that are easy to misread

REPEATED_TEXT = "Zib met Tolv in Zib"
FIRST_ZIB = {"start": 0, "end": 3, "label": "LOC"}


@pytest.mark.parametrize(
    ("row", "expected_f1"),
    [
        pytest.param(
            {
                "text": REPEATED_TEXT,
                "spans": repr([{"start": 16, "end": 19, "label": "LOC", "text": "Zib"}]),
                "predictions": [FIRST_ZIB],
            },
            0,
            id="serialized offsets",
        ),
        pytest.param(
            {
                "text": "Tolv is 47",
                "spans": repr(
                    [
                        {"start": 0, "end": 4, "label": "name", "text": "Tolv"},
                        {"start": 8, "end": 10, "label": "age", "text": 47},
                    ]
                ),
                "predictions": [{"start": 8, "end": 10, "label": "age"}],
            },
            2 / 3,
            id="integer text",
        ),
        pytest.param(
            {
                "sentence": REPEATED_TEXT,
                "entities": [{"name": "Zib", "type": "LOC", "pos": [16, 19]}],
                "predictions": [FIRST_ZIB],
            },
            0,
            id="offsets under pos",
        ),
    ],
)
def test_reference_offsets_are_kept(row, expected_f1):
    assert seqmm.score_dataset(build_dataset(row))["span_micro_f1"] == pytest.approx(expected_f1)


def test_token_offsets_raise_with_tokens_and_a_text():
    dataset = build_conll04().add_column("text", [TEXT] * 2)

    with pytest.raises(seqmm.InputError, match="`token_offsets"):
        seqmm.score_dataset(add_predictions(dataset, PREDICTED_TAGS))


def test_spans_at_equal_offsets_raise_on_different_quotes():
    span = {"start": 0, "end": 4, "label": "LOC"}

    with pytest.raises(seqmm.InputError, match=r"Varn.*Zibo|Zibo.*Varn"):
        seqmm.score_spans(
            references=[[span | {"text": "Varn"}]], predictions=[[span | {"text": "Zibo"}]]
        )


@pytest.mark.parametrize(("start", "expected_f1"), [(16, 1), (0, 0)])
def test_langextract_extractions_keep_their_offsets(start, expected_f1):
    extraction = {
        "extraction_class": "LOC",
        "extraction_text": "Zib",
        "char_interval": {"start_pos": start, "end_pos": start + 3},
    }
    references = [{"start": 16, "end": 19, "label": "LOC"}]
    dataset = build_dataset(
        {"text": REPEATED_TEXT, "spans": references, "extractions": [extraction]}
    )

    report = seqmm.score_spans(
        references=[references], predictions=[[extraction]], texts=[REPEATED_TEXT]
    )

    assert report["span_micro_f1"] == expected_f1
    assert seqmm.score_dataset(dataset)["span_micro_f1"] == expected_f1


# Layouts that must be converted

BIGBIO_ENTITIES = [
    {"id": "e1", "type": "PER", "text": ["Ana", "Silva"], "offsets": [[0, 3], [4, 9]]},
    {"id": "e2", "type": "LOC", "text": ["Rome"], "offsets": [[14, 18]]},
]
BIGBIO_PASSAGES = [
    {"type": "title", "text": ["Ana Silva"], "offsets": [[0, 9]]},
    {"type": "abstract", "text": ["saw Rome"], "offsets": [[10, 18]]},
]
# The row, the column that has the layout, and a part of the cell that the error must show.
UNSUPPORTED_LAYOUTS = {
    "convert_brackets": (
        {"id": "1", "utt": TEXT, "annot_utt": "[PER : Ana Silva] saw [LOC : Rome]", "intent": 3},
        "annot_utt",
        "[PER : Ana Silva]",
    ),
    "split_mentions": (
        {"input": TEXT, "output": repr(["Ana Silva <> PER <> A person", "Rome <> LOC <> A city"])},
        "output",
        "Ana Silva <> PER",
    ),
    "convert_bigbio": (
        {"id": "1", "passages": BIGBIO_PASSAGES, "entities": BIGBIO_ENTITIES},
        "entities",
        "[[0, 3], [4, 9]]",
    ),
    "flatten_sentences": (
        {"document_id": "a", "sentences": [{"words": TOKENS, "named_entities": TAG_IDS}]},
        "sentences",
        "['Ana', 'Silva'",
    ),
    "ungroup_spans": (
        {"text": TEXT, "entities": {span["label"]: [span | {"label": None}] for span in SPANS}},
        "entities",
        "'start': ",
    ),
}


@pytest.mark.parametrize("is_requested", [False, True], ids=["selected", "requested"])
@pytest.mark.parametrize("recipe_name", UNSUPPORTED_LAYOUTS)
def test_unsupported_layout_raises_with_a_cell_and_the_manual_section(recipe_name, is_requested):
    row, column, cell_part = UNSUPPORTED_LAYOUTS[recipe_name]
    dataset = add_predictions(build_dataset(row), PREDICTED_SPANS)
    keywords = {"reference_column": column} if is_requested else {}

    with pytest.raises(seqmm.InputError, match=re.escape(cell_part)) as raised:
        seqmm.score_dataset(dataset, prediction_column="predictions", **keywords)

    assert "'Convert other layouts' in docs/datasets.md" in raised.value.hint


@pytest.mark.parametrize("recipe_name", UNSUPPORTED_LAYOUTS)
def test_unsupported_layout_raises_as_predictions(recipe_name):
    row, column, _ = UNSUPPORTED_LAYOUTS[recipe_name]
    dataset = build_dataset({"text": TEXT, "gold": SPANS, "predictions": row[column]})

    with pytest.raises(seqmm.InputError, match="Convert other layouts"):
        seqmm.score_dataset(dataset)


@pytest.fixture(scope="module")
def recipes():
    """The names that the manual's Python samples define."""
    namespace = {}
    for sample in re.findall(r"```python\n(.*?)```", MANUAL_TEXT, re.DOTALL):
        exec(sample, namespace)
    return namespace


@pytest.mark.parametrize("recipe_name", UNSUPPORTED_LAYOUTS)
def test_recipe_gives_a_dataset_that_is_scored(recipes, recipe_name):
    row, column, _ = UNSUPPORTED_LAYOUTS[recipe_name]
    is_batched = recipe_name == "flatten_sentences"
    dataset = build_dataset(row).map(
        recipes[recipe_name], batched=is_batched, remove_columns=[column]
    )
    keywords = {"label_names": LABEL_NAMES} if is_batched else {}

    report = seqmm.score_dataset(add_predictions(dataset, PREDICTED_SPANS), **keywords)

    assert report["span_micro_precision"] == 1
    assert report["span_micro_recall"] == 0.5
