"""`metric.tokenize` and `by_word` on texts with character offsets. The spans are model-labelled."""

import json
import random

import datasets
import evaluate
import pytest
import transformers
from seqeval import scheme as seqeval_schemes

import seqmm
from seqmm.engine.huggingface import preprocessing
from spaces.bundling import bundle_metric_script
from tests.engine.huggingface.warning_codes import list_warning_codes
from tests.support.paths import REPOSITORY_ROOT
from tests.support.samples import LABEL_NAMES
from tests.tiny_model import GROUP_BY_LENGTH, build_tiny_tokenizer
from tests.windowed import build_position_invariant_model, build_word_trainer

pytestmark = pytest.mark.slow

TEXT = "Ana Silva saw New York, Rome."
SPANS = [(0, 9, "PER"), (14, 22, "LOC"), (24, 28, "LOC")]
TAGS = ["B-PER", "I-PER", "O", "B-LOC", "I-LOC", "O", "B-LOC", "O"]


def build_span_rows(*span_rows):
    return [
        [{"start": start, "end": end, "label": label} for start, end, label in row]
        for row in span_rows
    ]


def build_text_dataset(spans=SPANS, text=TEXT):
    return datasets.Dataset.from_dict({"text": [text], "spans": build_span_rows(spans)})


def list_tags(encoded, label_names=LABEL_NAMES):
    return [label_names[label] for label in encoded[0]["labels"] if label >= 0]


def score_perfect_model(metric, encoded):
    """Return the scores of a model that predicts its labels."""
    labels = list(encoded["labels"])
    predictions = [[max(label, 0) for label in row] for row in labels]
    return metric.by_word(encoded)((predictions, labels))


def generate_text_dataset(text_count):
    """Generate texts with spans that are nested, adjacent or inside words."""
    rng = random.Random(0)
    texts = []
    span_rows = []
    for _ in range(text_count):
        words = rng.choices(["Ana", "Silvass", "saw", "Rome", "York", "to"], k=rng.randint(2, 40))
        text = " ".join(words)
        starts = [0, *(index + 1 for index, character in enumerate(text) if character == " ")]
        spans = set()
        for index in rng.choices(range(len(words)), k=len(words) // 2):
            last = min(index + rng.choice([0, 0, 1]), len(words) - 1)
            end = starts[last] + len(words[last]) - rng.choice([0, 0, 0, 1])
            spans.add((starts[index], end, rng.choice(["PER", "LOC"])))
        texts.append(text)
        span_rows.append(sorted(spans))
    return datasets.Dataset.from_dict({"text": texts, "spans": build_span_rows(*span_rows)})


def build_dataset_with_class_ids():
    class_label = datasets.ClassLabel(names=["LOC", "PER"])
    spans = [(start, end, class_label.str2int(label)) for start, end, label in SPANS]
    offset = datasets.Value("int64")
    span_feature = [{"start": offset, "end": offset, "label": class_label}]
    features = datasets.Features({"text": datasets.Value("string"), "spans": span_feature})
    return datasets.Dataset.from_dict({"text": [TEXT], "spans": build_span_rows(spans)}, features)


@pytest.mark.parametrize(
    ("raw", "options"),
    [
        pytest.param(build_text_dataset(), {}, id="structs"),
        pytest.param([{"text": TEXT, "label": list(map(list, SPANS))}], {}, id="doccano"),
        pytest.param([{"text": TEXT, "spans": str(build_span_rows(SPANS)[0])}], {}, id="string"),
        pytest.param(
            {"source_text": [TEXT], "privacy_mask": build_span_rows(SPANS)}, {}, id="ai4privacy"
        ),
        pytest.param(build_dataset_with_class_ids(), {}, id="class_ids"),
        pytest.param(
            {"a": [TEXT], "text": ["other"], "b": build_span_rows(SPANS), "spans": [[]]},
            {"text_column": "a", "reference_column": "b"},
            id="explicit_columns",
        ),
    ],
)
def test_tokenize_tags_the_spans_of_each_layout(span_metric, raw, options):
    encoded = span_metric.tokenize(raw, build_tiny_tokenizer(), **options)

    assert list_tags(encoded) == TAGS
    assert score_perfect_model(span_metric, encoded)["f1"] == 1


@pytest.mark.parametrize(
    ("options", "text", "spans"),
    [
        ({"inclusive_ends": True}, "Ana saw", [(0, 2, "PER")]),
        ({"utf16": "references"}, "😀 Ana saw", [(3, 6, "PER")]),
        (
            {"label_map": {"person": "PER", "act": "O"}},
            "Ana saw",
            [(0, 3, "person"), (4, 7, "act")],
        ),
        ({}, " Ana saw", [(0, 5, "PER")]),
    ],
)
def test_tokenize_applies_the_span_options_as_scoring_does(load_metric, options, text, spans):
    metric = load_metric(label_names=LABEL_NAMES, **options)

    encoded = metric.tokenize(build_text_dataset(spans, text), build_tiny_tokenizer())

    assert list_tags(encoded)[-2:] == ["B-PER", "O"]
    assert score_perfect_model(metric, encoded)["f1"] == 1


@pytest.mark.parametrize(
    ("scheme", "prefixes", "expected_prefixes"),
    [
        ("IOB2", "BI", "BIIBOB"),
        ("IOBES", "BIES", "BIESOS"),
        ("BILOU", "BILU", "BILUOU"),
        ("IOE2", "IE", "IIEEOE"),
        ("IOB1", "BI", "IIIBOI"),
        ("IOE1", "IE", "IIEIOI"),
    ],
)
def test_tokenize_tags_in_the_scheme_of_the_label_names(
    load_metric, scheme, prefixes, expected_prefixes
):
    label_names = ["O", *(f"{prefix}-X" for prefix in prefixes)]
    options = {"scheme": scheme} if scheme.endswith("1") else {}
    metric = load_metric(label_names=label_names, **options)
    raw = build_text_dataset([(0, 8, "X"), (9, 11, "X"), (15, 17, "X")], "to to to to to to")

    encoded = metric.tokenize(raw, build_tiny_tokenizer())

    tags = list_tags(encoded, label_names)
    [entities] = seqeval_schemes.Entities([tags], getattr(seqeval_schemes, scheme)).entities
    assert "".join(tag[0] for tag in tags) == expected_prefixes
    assert [(entity.start, entity.end) for entity in entities] == [(0, 3), (3, 4), (5, 6)]
    assert score_perfect_model(metric, encoded)["f1"] == 1


@pytest.mark.parametrize(
    ("label_names", "spans", "expected_tags", "expected_recall"),
    [
        pytest.param(LABEL_NAMES, [(0, 2, "PER")], ["B-PER", "O"], 0, id="inside_word"),
        pytest.param(
            LABEL_NAMES, [(0, 3, "LOC"), (0, 9, "PER")], ["B-PER", "I-PER"], 0.5, id="nested"
        ),
        pytest.param(LABEL_NAMES, [(0, 3, "PER")] * 2, ["B-PER", "O"], 0.5, id="duplicate"),
        pytest.param(["O", "PER"], [(0, 3, "PER"), (4, 9, "PER")], ["PER"] * 2, 0, id="adjacent"),
    ],
)
def test_spans_that_tags_cannot_represent_are_counted_and_missed(
    load_metric, label_names, spans, expected_tags, expected_recall
):
    metric = load_metric(label_names=label_names)
    lost_count = round(len(spans) * (1 - expected_recall))

    with pytest.warns(seqmm.ScoreWarning, match=f"{lost_count} of the {len(spans)}") as caught:
        encoded = metric.tokenize(build_text_dataset(spans, "Ana Silva"), build_tiny_tokenizer())

    assert list_warning_codes(caught) == ["unrepresentable_spans"]
    assert list_tags(encoded, label_names) == expected_tags
    assert score_perfect_model(metric, encoded)["recall"] == expected_recall


@pytest.mark.filterwarnings("ignore:Tags cannot represent")
@pytest.mark.parametrize("arguments", [{}, GROUP_BY_LENGTH | {"batch_eval_metrics": True}])
@pytest.mark.parametrize("options", [{}, {"partial": True}, {"ignore_offsets": True}])
def test_by_word_equals_score_dataset(load_metric, tmp_path, monkeypatch, options, arguments):
    monkeypatch.setattr(preprocessing, "_TOKENIZATION_CHUNK_SIZE", 50)
    raw = generate_text_dataset(20)
    tokenizer = build_tiny_tokenizer(model_max_length=24)
    metric = load_metric(label_names=LABEL_NAMES, per_label=True, **options)
    encoded = metric.tokenize(raw, tokenizer)

    scores = build_word_trainer(metric, encoded, tmp_path, **arguments).evaluate()

    model = build_position_invariant_model()
    expected = seqmm.score_dataset(raw, model=model, tokenizer=tokenizer, **options).to_dict()
    assert len(encoded) > len(raw)
    assert expected["span_micro_f1"] > 0
    assert {key: scores[f"eval_{key}"] for key in expected} == expected


def test_by_word_scores_saved_shuffled_and_selected_windows(span_metric, tmp_path):
    raw = {"text": ["", TEXT, TEXT], "spans": build_span_rows([], SPANS, SPANS)}
    span_metric.tokenize(raw, build_tiny_tokenizer(), max_length=6).save_to_disk(tmp_path)
    encoded = datasets.load_from_disk(str(tmp_path))

    assert score_perfect_model(span_metric, encoded.shuffle(seed=0))["f1"] == 1
    with pytest.warns(seqmm.ScoreWarning, match="1 of the 2 examples"):
        scores = score_perfect_model(span_metric, encoded.select(range(2, len(encoded))))
    assert scores["f1"] == 1


def test_word_predictions_of_unlabeled_texts_align_with_the_word_offsets(span_metric, tmp_path):
    encoded = span_metric.tokenize({"text": [TEXT]}, build_tiny_tokenizer(), max_length=6)
    labeled = span_metric.tokenize(build_text_dataset(), build_tiny_tokenizer(), max_length=6)
    trainer = build_word_trainer(span_metric, labeled, tmp_path, remove_unused_columns=False)

    [predicted_ids] = seqmm.word_predictions(trainer, encoded)

    assert "labels" not in encoded.column_names
    assert encoded[0]["word_starts"] == [0, 4, 10, 14, 18, 22, 24, 28]
    assert [predicted_ids] == seqmm.word_predictions(trainer.predict(labeled), labeled)


def test_tokenize_labels_splits_without_rows_or_without_spans(span_metric):
    raw = build_text_dataset()
    splits = {"empty": raw.select([]), "no_spans": build_text_dataset([]), "train": raw}

    encoded = span_metric.tokenize(splits, build_tiny_tokenizer())

    assert len(encoded["empty"]) == 0
    assert list_tags(encoded["no_spans"]) == ["O"] * len(TAGS)
    assert list_tags(encoded["train"]) == TAGS


def test_bundled_metric_trains_on_offsets(tmp_path):
    script_path = tmp_path / "seq_micro_macro.py"
    script_path.write_text(bundle_metric_script(REPOSITORY_ROOT), encoding="utf-8")
    metric = evaluate.load(str(script_path), "offsets", label_names=LABEL_NAMES)

    encoded = metric.tokenize(build_text_dataset(), build_tiny_tokenizer(), max_length=6)

    assert score_perfect_model(metric, encoded)["f1"] == 1


@pytest.mark.parametrize(
    ("raw", "options", "expected_code", "expected_pattern"),
    [
        (build_text_dataset([(0, 3, "ORG")]), {}, "tag_without_label_id", "Row 0.*'B-ORG'"),
        (build_text_dataset([(0, 99, "PER")]), {}, "span_exceeds_text", "Row 0.*'spans'.*99"),
        (
            [{"text": TEXT, "spans": [{"text": "Ana", "type": "PER"}]}],
            {},
            "mention_without_offsets",
            "Row 0",
        ),
        ({"spans": build_span_rows(SPANS)}, {}, "text_column_not_found", "`text_column`"),
        ([{"text": "to"}, {"text": TEXT, "spans": SPANS}], {}, "invalid_span_row", "Row 0"),
        ({"text": ["Ana", None]}, {}, "missing_example_text", "Row 1.*'text'"),
        (
            {"text": ["Ana"], "tokens": [["Ana"]], "tags": [["O"]]},
            {"text_column": "text"},
            "text_column_with_tags",
            "'tags'.*`reference_column`",
        ),
    ],
)
def test_tokenize_raises_on_invalid_texts_or_spans(
    span_metric, raw, options, expected_code, expected_pattern
):
    with pytest.raises(seqmm.InputError, match=expected_pattern) as error_info:
        span_metric.tokenize(raw, build_tiny_tokenizer(), **options)
    assert error_info.value.code == expected_code


@pytest.mark.parametrize(
    ("label_names", "expected_code"),
    [(None, "spans_require_label_names"), (["PER", "LOC"], "missing_outside_label")],
)
def test_tokenize_raises_on_spans_without_the_models_tags(load_metric, label_names, expected_code):
    with pytest.raises(seqmm.InputError, match="`label_names`") as error_info:
        load_metric(label_names=label_names).tokenize(build_text_dataset(), build_tiny_tokenizer())
    assert error_info.value.code == expected_code


def test_by_word_validates_keys_against_the_span_scores(span_metric):
    encoded = span_metric.tokenize(build_text_dataset(), build_tiny_tokenizer())
    span_metric.by_word(encoded, keys=["f1", "span/LOC/recall"])

    with pytest.raises(seqmm.InputError, match="'accuracy'") as error_info:
        span_metric.by_word(encoded, keys=["accuracy"])

    assert error_info.value.code == "unknown_hook_key"


@pytest.mark.network
@pytest.mark.filterwarnings("ignore:Tags cannot represent 1 of")
@pytest.mark.parametrize(
    ("model_name", "expected_f1"),
    [
        ("dslim/bert-base-NER", 1),
        ("FacebookAI/roberta-base", 237 / 238),  # One span ends inside the subword ".,".
    ],
)
def test_model_that_predicts_its_labels_finds_the_spans_of_prodigy_fashion(
    load_metric, shared_data_directory, model_name, expected_f1
):
    path = shared_data_directory / "prodigy-fashion/fashion_brands_eval.jsonl"
    records = list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
    raw = [{"text": record["text"], "spans": record.get("spans", [])} for record in records]
    metric = load_metric(label_names=["O", "B-FASHION_BRAND", "I-FASHION_BRAND"], per_label=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)

    for max_length in (8, 32, 512):
        scores = score_perfect_model(metric, metric.tokenize(raw, tokenizer, max_length=max_length))
        assert scores["f1"] == pytest.approx(expected_f1)
        assert scores["span/FASHION_BRAND/support"] == 238
