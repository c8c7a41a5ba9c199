"""`metric.tokenize`, compared with transformers' tokenizers and used in a real Trainer."""

import random
import tracemalloc

import datasets
import pytest
import torch
import transformers
from seqeval.metrics import f1_score

import seqmm
from seqmm.engine.huggingface import preprocessing
from tests.support.paths import REPOSITORY_ROOT
from tests.support.samples import LABEL_NAMES, SAMPLE_REFERENCES, SAMPLE_TOKENS, encode_tags
from tests.tiny_model import GROUP_BY_LENGTH, build_tiny_tokenizer
from tests.windowed import (
    MAX_LENGTH,
    build_word_trainer,
    compute_expected_word_scores,
    decode_label_ids,
    generate_examples,
    select_compared_scores,
    tokenize_examples,
)

pytestmark = pytest.mark.slow

MODEL_NAME_BY_ALGORITHM = {
    "WordPiece": "dslim/bert-base-NER",
    "byte-level": "FacebookAI/roberta-base",
    "SentencePiece": "google-t5/t5-small",
}
LONG_WORD = "ab" * 40
ZERO_WIDTH_SPACE = "\u200b"
EDGE_CASE_WORDS = [
    "Zaxqville",
    "Kraków",
    "U.N.",
    ZERO_WIDTH_SPACE,
    "",
    "New York",
    "😀",
    LONG_WORD,
    "the",
    "2027",
]
SAMPLE_DATASET = datasets.Dataset.from_dict(
    {"tokens": SAMPLE_TOKENS, "ner_tags": SAMPLE_REFERENCES}
)


@pytest.fixture(scope="module", params=MODEL_NAME_BY_ALGORITHM)
def pretrained_tokenizer(request, download_model):
    download_model("dslim/bert-base-NER")  # This skips the test if the Hub is unreachable.
    options = {"add_prefix_space": True} if request.param == "byte-level" else {}
    model_name = MODEL_NAME_BY_ALGORITHM[request.param]
    return transformers.AutoTokenizer.from_pretrained(model_name, **options)


def generate_edge_case_columns(seed):
    rng = random.Random(seed)
    words = [rng.choices(EDGE_CASE_WORDS, k=length) for length in (1, 3, 0, 90, 7, 40)]
    words.append([LONG_WORD, ZERO_WIDTH_SPACE])
    return {"words": words, "tags": [rng.choices(LABEL_NAMES, k=len(row)) for row in words]}


def build_context_free_model(tokenizer):
    """Build a model whose prediction for a subword depends only on that subword."""
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=8,
        num_hidden_layers=0,
        id2label=dict(enumerate(LABEL_NAMES)),
        pad_token_id=tokenizer.pad_token_id,
    )
    model = transformers.BertForTokenClassification(config)
    model.bert.embeddings.position_embeddings.weight.requires_grad_(False).zero_()
    return model


def predict_each_word_separately(model, tokenizer, word_rows):
    label_id_by_word = {}
    for word in EDGE_CASE_WORDS:
        input_ids = tokenizer([word], is_split_into_words=True, add_special_tokens=False).input_ids
        logits = model.eval()(torch.tensor([input_ids or [tokenizer.unk_token_id]])).logits
        label_id_by_word[word] = int(logits[0, 0].argmax())
    return [[label_id_by_word[word] for word in row] for row in word_rows]


@pytest.mark.network
def test_tokenized_splits_support_training_scoring_and_prediction(
    span_metric, pretrained_tokenizer, tmp_path
):
    validation = generate_edge_case_columns(seed=1)
    test_words = generate_edge_case_columns(seed=2)["words"]
    raw = datasets.DatasetDict(
        train=datasets.Dataset.from_dict(generate_edge_case_columns(seed=0)),
        validation=datasets.Dataset.from_dict(validation),
        test=datasets.Dataset.from_dict({"words": test_words}),
    )
    encoded = span_metric.tokenize(raw, pretrained_tokenizer, max_length=16)
    assert max(len(row["input_ids"]) for split in encoded.values() for row in split) == 16

    model = build_context_free_model(pretrained_tokenizer)
    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(tmp_path, max_steps=2, use_cpu=True, report_to="none"),
        train_dataset=encoded["train"],
        eval_dataset=encoded["validation"],
        data_collator=transformers.DataCollatorForTokenClassification(pretrained_tokenizer),
        compute_metrics=span_metric.by_word(encoded),
    )
    trainer.train()

    output = trainer.predict(encoded["validation"])
    expected_ids = predict_each_word_separately(model, pretrained_tokenizer, validation["words"])
    expected_f1 = f1_score(validation["tags"], decode_label_ids(expected_ids))
    assert seqmm.word_predictions(output, encoded["validation"]) == expected_ids
    assert expected_f1 > 0
    assert output.metrics["test_f1"] == pytest.approx(expected_f1)
    assert output.metrics["test_tokens"] == sum(map(len, validation["tags"]))

    expected_ids = predict_each_word_separately(model, pretrained_tokenizer, test_words)
    assert seqmm.word_predictions(trainer, encoded["test"]) == expected_ids


@pytest.mark.network
def test_tokenize_matches_the_tokenizers_subwords_and_windows(span_metric, pretrained_tokenizer):
    words = random.Random(0).choices(["Zaxqville", "Kraków", "U.N.", "New York", "the"], k=50)
    word_rows = [words, ["a"]]
    expected = pretrained_tokenizer(
        word_rows,
        is_split_into_words=True,
        truncation=True,
        max_length=20,
        stride=3,
        return_overflowing_tokens=True,
    )

    encoded = span_metric.tokenize(
        {"tokens": word_rows}, pretrained_tokenizer, max_length=20, stride=3
    )

    assert list(encoded["input_ids"]) == expected.input_ids
    assert list(encoded["example_id"]) == expected.overflow_to_sample_mapping
    for row_index, word_ids in enumerate(encoded["word_ids"]):
        expected_ids = expected.word_ids(row_index)
        assert word_ids == [-1 if word_id is None else word_id for word_id in expected_ids]


@pytest.mark.parametrize("remove_unused_columns", [True, False])
@pytest.mark.parametrize("padding_side", ["right", "left"])
def test_tokenize_gives_the_scores_of_a_manually_tokenized_dataset(
    span_metric, tmp_path, padding_side, remove_unused_columns
):
    examples = generate_examples(9)
    raw = datasets.Dataset.from_list(examples)
    encoded = span_metric.tokenize(raw, build_tiny_tokenizer(), max_length=MAX_LENGTH, stride=4)
    if padding_side == "right":
        encoded = encoded.with_format("torch")
        assert encoded[0]["word_ids"].dtype == torch.int64
    trainer = build_word_trainer(
        span_metric, encoded, tmp_path, padding_side, remove_unused_columns=remove_unused_columns
    )

    expected = compute_expected_word_scores(examples, tokenize_examples(examples, stride=4))
    assert select_compared_scores(trainer.evaluate()) == expected


def test_tokenize_labels_only_first_subwords_when_a_window_begins_inside_a_word(span_metric):
    raw = {"tokens": [["Ana", "Romesss", "saw"]], "tags": [["B-PER", "B-LOC", "O"]]}
    encoded = span_metric.tokenize(raw, build_tiny_tokenizer(), max_length=5, stride=0)
    assert list(encoded["labels"]) == [[-100, 1, 3, -100, -100], [-100, -100, -100, 0, -100]]


def build_dataset_with_reversed_class_ids():
    class_names = LABEL_NAMES[::-1]
    columns = {"tokens": SAMPLE_TOKENS, "tags": encode_tags(SAMPLE_REFERENCES, class_names)}
    tag_feature = datasets.Sequence(datasets.ClassLabel(names=class_names))
    return datasets.Dataset.from_dict(columns).cast_column("tags", tag_feature)


@pytest.mark.parametrize(
    ("raw", "column_options"),
    [
        pytest.param(
            {"Words": SAMPLE_TOKENS, "labels": encode_tags(SAMPLE_REFERENCES), "label": [0, 1, 0]},
            {},
            id="scalar_label_column",
        ),
        pytest.param(
            {
                "text": SAMPLE_TOKENS,
                "pos_tags": SAMPLE_TOKENS,
                "ner_tags": SAMPLE_REFERENCES,
                "pred_tags": SAMPLE_TOKENS,
            },
            {},
            id="several_tag_columns",
        ),
        pytest.param(
            {"a": SAMPLE_TOKENS, "b": SAMPLE_REFERENCES, "tags": SAMPLE_TOKENS},
            {"token_column": "a", "reference_column": "b"},
            id="explicit_columns",
        ),
        pytest.param(
            {"mbert_tokens": SAMPLE_TOKENS, "mbert_token_classes": SAMPLE_REFERENCES},
            {"token_column": "mbert_tokens"},
            id="unknown_tag_column_name",
        ),
        pytest.param(
            {"tokens": SAMPLE_TOKENS, "y": encode_tags(SAMPLE_REFERENCES)},
            {},
            id="unknown_id_column_name",
        ),
        pytest.param(
            {"tokens": list(map(str, SAMPLE_TOKENS)), "tags": list(map(str, SAMPLE_REFERENCES))},
            {},
            id="serialized_lists",
        ),
        pytest.param(SAMPLE_DATASET.select([2, 1, 0]).select([2, 1, 0]), {}, id="selected_rows"),
        pytest.param(SAMPLE_DATASET.to_iterable_dataset(), {}, id="iterable_dataset"),
        pytest.param(SAMPLE_DATASET.to_pandas(), {}, id="data_frame"),
        pytest.param(build_dataset_with_reversed_class_ids(), {}, id="reversed_class_ids"),
    ],
)
def test_tokenize_finds_words_and_tags_in_each_dataset_form(span_metric, raw, column_options):
    encoded = span_metric.tokenize(raw, build_tiny_tokenizer(), **column_options)
    labels_without_special_tokens = [labels[1:-1] for labels in encoded["labels"]]
    assert labels_without_special_tokens == encode_tags(SAMPLE_REFERENCES)


def test_tokenize_gives_no_label_to_masked_and_withheld_tags(load_metric):
    metric = load_metric(label_names=LABEL_NAMES, mask_labels=["?"])
    raw = datasets.DatasetDict(
        masked=datasets.Dataset.from_dict({"tokens": [["to", "Ana"]], "tags": [["?", "B-PER"]]}),
        negative=datasets.Dataset.from_dict({"tokens": [["to"]], "tags": [[-1]]}),
        null=datasets.Dataset.from_dict({"tokens": [["to"]], "tags": [None], "pos": [[1]]}),
    )

    encoded = metric.tokenize(raw, build_tiny_tokenizer())

    masked_labels = encoded["masked"][0]["labels"]
    assert masked_labels == [-100, -100, 1, -100]
    assert encoded["negative"][0]["labels"] == [-100, -100, -100]
    assert "labels" not in encoded["null"].column_names
    assert metric.by_word(encoded)(([[0, 3, 1, 0]], [masked_labels]))["accuracy"] == 1


@pytest.mark.parametrize(
    ("raw", "options", "expected_code", "expected_pattern"),
    [
        ({"a": [["Ana"]]}, {}, "word_column_not_found", "'a'.*`token_column`"),
        ({"text": ["Ana"], "tags": [["O"]]}, {}, "word_column_not_found", "`token_column`"),
        (
            {"tokens": [["a"]], "x": [["O"]], "y": [["B-PER"]]},
            {},
            "ambiguous_reference_column",
            "'x'.*'y'.*`reference_column`",
        ),
        (
            datasets.DatasetDict(
                a=SAMPLE_DATASET, b=SAMPLE_DATASET.rename_column("ner_tags", "tags")
            ),
            {},
            "ambiguous_reference_column",
            "'ner_tags', 'tags'",
        ),
        ({"tokens": [["a", "b"]], "y": [["B-PER"]]}, {}, "tags_without_words", "'y'"),
        ({"text": ["a"], "x": [["a"]], "y": [["B-PER"]]}, {}, "tags_without_words", "'y'"),
        ({"tokens": [["\ud800"]]}, {}, "unpaired_surrogate", "'tokens'"),
        (SAMPLE_DATASET, {"keep_columns": "tokens"}, "invalid_keep_columns", "got 'tokens'"),
        (SAMPLE_DATASET, {"keep_columns": ["lang"]}, "unknown_column", "`keep_columns`.*'lang'"),
        (
            SAMPLE_DATASET.rename_column("ner_tags", "labels"),
            {"keep_columns": ["labels"]},
            "reserved_column_name",
            "'labels'",
        ),
        (
            {"tokens": SAMPLE_TOKENS, "tags": SAMPLE_REFERENCES, "ner": SAMPLE_REFERENCES},
            {},
            "ambiguous_reference_column",
            "'tags'.*'ner'.*`reference_column`",
        ),
        (
            SAMPLE_DATASET,
            {"reference_column": "nertags"},
            "unknown_column",
            "'nertags'.*'ner_tags'",
        ),
        (
            {"tokens": [["a"], ["b", None]]},
            {},
            "non_string_word",
            "Row 1 of the dataset: .*'tokens'.*None",
        ),
        (
            {"tokens": SAMPLE_TOKENS, "tags": [SAMPLE_REFERENCES[0]] * 3},
            {},
            "token_count_mismatch",
            r"the dataset, tags\[1\].*2 tokens.*4 tags",
        ),
        ({"tokens": [["a"]], "tags": [["B-ORG"]]}, {}, "tag_without_label_id", "'B-ORG' in 'tags'"),
        (
            {"tokens": [["a"], ["b"]], "tags": [[0], [7]]},
            {},
            "tag_without_label_id",
            "Row 1 of the dataset: the tag 7",
        ),
        (SAMPLE_DATASET, {"max_length": 8, "stride": 6}, "invalid_window_size", "than 6, got 6"),
        (SAMPLE_DATASET, {"max_length": 2}, "invalid_window_size", "2 subwords.*`max_length`"),
        (
            SAMPLE_DATASET,
            {"add_prefix_space": "yes"},
            "invalid_prefix_space",
            "`add_prefix_space` must be True or False, got 'yes'",
        ),
    ],
)
def test_tokenize_raises_on_invalid_dataset_or_option(
    span_metric, raw, options, expected_code, expected_pattern
):
    with pytest.raises(seqmm.InputError, match=expected_pattern) as error_info:
        span_metric.tokenize(raw, build_tiny_tokenizer(), **options)
    assert error_info.value.code == expected_code


def test_tokenize_accepts_a_dataset_without_references(span_metric):
    raw = {"tokens": SAMPLE_TOKENS, "id": [1, 2, 3], "topics": [["a"], [], ["b"]]}
    assert "labels" not in span_metric.tokenize(raw, build_tiny_tokenizer()).column_names


def test_tokenize_does_not_select_another_task_for_a_split_with_withheld_tags(span_metric):
    train = SAMPLE_DATASET.add_column("pos", encode_tags(SAMPLE_REFERENCES))
    test = train.remove_columns("ner_tags").add_column("a", [1] * 3).add_column("b", [2] * 3)

    encoded = span_metric.tokenize({"test": test, "train": train}, build_tiny_tokenizer())

    assert "labels" in encoded["train"].column_names
    assert "labels" not in encoded["test"].column_names


def test_keep_columns_copies_values_and_features_to_each_window(span_metric):
    examples = generate_examples(9)
    raw = datasets.Dataset.from_list(examples).add_column("lang", ["en", "pt", "de"] * 3)
    raw = raw.class_encode_column("lang")
    raw = raw.add_column("pos_tags", [[0] * len(example["tokens"]) for example in examples])

    encoded = span_metric.tokenize(
        raw, build_tiny_tokenizer(), max_length=MAX_LENGTH, keep_columns=["lang", "pos_tags"]
    )

    labels = list(encoded["labels"])
    assert list(encoded["lang"]) == [raw[index]["lang"] for index in encoded["example_id"]]
    assert encoded.features["lang"] == raw.features["lang"]
    assert span_metric.by_word(encoded)((labels, labels))["f1"] == 1


def test_label_all_tokens_continues_an_entity_with_inside_tags(span_metric):
    raw = {"tokens": [["Anass", "Silvas", "saws"]], "tags": [["B-PER", "I-PER", "O"]]}
    encoded = span_metric.tokenize(raw, build_tiny_tokenizer(), label_all_tokens=True)
    assert encoded[0]["labels"] == [-100, 1, 2, 2, 2, 2, 0, 0, -100]


@pytest.mark.parametrize("stride", [0, 4])
def test_label_all_tokens_does_not_change_the_word_scores(span_metric, tmp_path, stride):
    examples = generate_examples(9)
    encoded = span_metric.tokenize(
        examples,
        build_tiny_tokenizer(),
        max_length=MAX_LENGTH,
        stride=stride,
        label_all_tokens=True,
    )

    scores = build_word_trainer(span_metric, encoded, tmp_path).evaluate()

    expected = compute_expected_word_scores(examples, tokenize_examples(examples, stride))
    assert select_compared_scores(scores) == expected


@pytest.mark.parametrize(
    ("tags", "label_map", "expected_labels"),
    [
        (["B-person", "I-person", "B-MISC"], {"person": "PER", "MISC": "O"}, [1, 2, 0]),
        (["B-LOC", "I-LOC", "B-PER"], {"LOC": "PER"}, [1, 2, 1]),
        ([3, 4, 1], {"LOC": "O"}, [0, 0, 1]),
        (["B-PER", "I-PER", "O"], {"PER": "person"}, [1, 2, 0]),
        (["B-PER", "B-LOC", "O"], {"PER": "LOC", "LOC": "PER"}, [1, 3, 0]),
    ],
)
def test_tokenize_applies_label_map_as_scoring_does(load_metric, tags, label_map, expected_labels):
    metric = load_metric(label_names=LABEL_NAMES, label_map=label_map)
    raw = {"tokens": [["Ana", "Silva", "Rome"]], "tags": [tags]}

    encoded = metric.tokenize(raw, build_tiny_tokenizer())

    labels = list(encoded["labels"])
    assert labels == [[-100, *expected_labels, -100]]
    assert metric.by_word(encoded)((labels, labels))["accuracy"] == 1
    assert metric.compute_metrics((labels, labels))["accuracy"] == 1


def test_tokenize_warns_on_a_misspelled_label_map_key(load_metric):
    metric = load_metric(label_names=LABEL_NAMES, label_map={"LCO": "O"})
    with pytest.warns(seqmm.ScoreWarning, match="`label_map` lists 'LCO'"):
        metric.tokenize(SAMPLE_DATASET, build_tiny_tokenizer())


@pytest.mark.network
def test_tokenize_raises_on_a_tokenizer_that_omits_the_prefix_space(span_metric, tmp_path):
    model_name = MODEL_NAME_BY_ALGORITHM["byte-level"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
    raw = {"tokens": [["Ana", "saw"]]}
    spaced_ids = tokenizer(" Ana saw").input_ids

    if transformers.__version__.startswith("4."):  # It rejects split words without the space.
        assert span_metric.tokenize(raw, tokenizer)[0]["input_ids"] == spaced_ids
    else:
        with pytest.raises(seqmm.InputError, match=r"True.*`add_prefix_space=False`") as error_info:
            span_metric.tokenize(raw, tokenizer)
        assert error_info.value.code == "prefix_space_undecided"

    assert span_metric.tokenize(raw, tokenizer, add_prefix_space=True)[0]["input_ids"] == spaced_ids
    assert (
        span_metric.tokenize(raw, tokenizer, add_prefix_space=False)[0]["input_ids"] != spaced_ids
    )

    # The recommended setting survives saving, so inference needs no option.
    spaced_tokenizer = transformers.AutoTokenizer.from_pretrained(model_name, add_prefix_space=True)
    spaced_tokenizer.save_pretrained(tmp_path)
    saved_tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert span_metric.tokenize(raw, saved_tokenizer)[0]["input_ids"] == spaced_ids


def test_tokenize_result_does_not_depend_on_the_chunk_size(span_metric, monkeypatch):
    raw = datasets.Dataset.from_list(generate_examples(40)).add_column("id", list(range(40)))
    options = {"max_length": MAX_LENGTH, "stride": 0, "keep_columns": ["id"]}
    expected = span_metric.tokenize(raw, build_tiny_tokenizer(), **options).to_dict()

    monkeypatch.setattr(preprocessing, "_TOKENIZATION_CHUNK_SIZE", 7)
    encoded = span_metric.tokenize(raw, build_tiny_tokenizer(), **options)

    assert encoded.data["labels"].num_chunks > 10
    assert encoded.to_dict() == expected


def test_tokenize_allocates_less_than_twice_the_size_of_its_result(span_metric):
    raw = datasets.Dataset.from_list(generate_examples(1000) * 50)
    tokenizer = build_tiny_tokenizer()

    tracemalloc.start()
    encoded = span_metric.tokenize(raw, tokenizer, max_length=32)
    _, peak_size = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_size < 2 * encoded.data.nbytes


@pytest.mark.skipif(not hasattr(datasets, "List"), reason="the fixture requires datasets 4")
def test_by_word_scores_a_dataset_that_version_0_3_0_saved(span_metric, tmp_path):
    encoded = datasets.load_from_disk(str(REPOSITORY_ROOT / "tests/stored/tokenized_0_3_0"))
    examples = generate_examples(9)

    scores = build_word_trainer(span_metric, encoded, tmp_path).evaluate()

    expected = compute_expected_word_scores(examples, tokenize_examples(examples, stride=4))
    assert select_compared_scores(scores) == expected


@pytest.mark.parametrize("mode", [{}, {"batch_eval_metrics": True}, GROUP_BY_LENGTH])
def test_compute_metrics_raises_on_the_windows_of_tokenize(load_metric, tmp_path, mode):
    metric = load_metric(label_names=LABEL_NAMES, spans=True)
    hook = metric.compute_metrics
    splits = {"long": datasets.Dataset.from_list(generate_examples(9)), "short": SAMPLE_DATASET}
    encoded = metric.tokenize(splits, build_tiny_tokenizer(), max_length=MAX_LENGTH)
    trainer = build_word_trainer(metric, encoded, tmp_path, **mode)
    trainer.compute_metrics = hook

    with pytest.raises(seqmm.InputError, match=r"metric\.by_word") as error_info:
        trainer.evaluate(encoded["long"])

    assert error_info.value.code == "windows_require_by_word"
    assert trainer.evaluate(encoded["short"])["eval_tokens"] == 11


@pytest.mark.parametrize(
    "removed_columns",
    [["word_ids"], ["labels"], ["example_id"], ["word_ids", "example_id", "word_count"]],
)
def test_by_word_does_not_suggest_tokenize_for_its_result(span_metric, removed_columns):
    encoded = span_metric.tokenize(generate_examples(9), build_tiny_tokenizer(), max_length=8)
    with pytest.raises(seqmm.InputError) as error_info:
        span_metric.by_word(encoded.remove_columns(removed_columns))
    assert "metric.tokenize" not in str(error_info.value)
