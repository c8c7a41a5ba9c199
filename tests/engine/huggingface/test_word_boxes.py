"""`metric.tokenize` with bounding boxes, against layout tokenizers and in a real Trainer."""

import json
import random

import datasets
import pytest
import tokenizers
import torch
import transformers

import seqmm
from tests.support.samples import LABEL_NAMES
from tests.tiny_model import build_tiny_tokenizer, build_training_arguments

pytestmark = pytest.mark.slow

BOX = [10, 20, 30, 40]
WORD_WITH_BOX = {"tokens": [["Ana"]], "bboxes": [[BOX]]}
# The left coordinate of a box determines its word's tag, so a model needs the boxes to learn it.
LEFT_COORDINATE_BY_LABEL_ID = {0: 100, 1: 400, 3: 700}


@pytest.fixture(scope="module")
def layout_tokenizer(tmp_path_factory):
    """LayoutLMv3's tokenizer, which LiLT also uses, with one subword for each byte."""
    directory = tmp_path_factory.mktemp("layout-tokenizer")
    subwords = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    subwords += sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {subword: subword_id for subword_id, subword in enumerate(subwords)}
    (directory / "vocab.json").write_text(json.dumps(vocabulary))
    (directory / "merges.txt").write_text("#version: 0.2\n")
    return transformers.LayoutLMv3TokenizerFast.from_pretrained(directory)


def generate_pages(page_count):
    rng = random.Random(0)
    pages = []
    for _ in range(page_count):
        label_ids = rng.choices(list(LEFT_COORDINATE_BY_LABEL_ID), k=rng.randint(2, 20))
        left_coordinates = [LEFT_COORDINATE_BY_LABEL_ID[label_id] for label_id in label_ids]
        pages.append(
            {
                "tokens": rng.choices(["a", "bc"], k=len(label_ids)),
                "bboxes": [[left, 10, left + 50, 20] for left in left_coordinates],
                "ner_tags": label_ids,
            }
        )
    return datasets.Dataset.from_list(pages)


def build_layout_model(model_type, tokenizer):
    torch.manual_seed(0)
    options = {"coordinate_size": 8, "shape_size": 8, "visual_embed": False}
    if model_type == "lilt":
        options = {"channel_shrink_ratio": 2, "initializer_range": 0.1}
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        hidden_size=48,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=48,
        pad_token_id=tokenizer.pad_token_id,
        id2label=dict(enumerate(LABEL_NAMES)),
        **options,
    )
    return transformers.AutoModelForTokenClassification.from_config(config)


def test_tokenize_matches_the_layout_tokenizers_windows(span_metric, layout_tokenizer):
    pages = generate_pages(6)
    expected = layout_tokenizer(
        list(pages["tokens"]),
        boxes=list(pages["bboxes"]),
        truncation=True,
        max_length=16,
        stride=3,
        return_overflowing_tokens=True,
    )

    encoded = span_metric.tokenize(pages, layout_tokenizer, max_length=16, stride=3)

    assert list(encoded["input_ids"]) == expected["input_ids"]
    assert list(encoded["bbox"]) == expected["bbox"]


def test_layoutlmv3_learns_tags_from_the_boxes_of_windows(span_metric, layout_tokenizer, tmp_path):
    pages = generate_pages(20)
    encoded = span_metric.tokenize(pages, layout_tokenizer, max_length=16)
    trainer = transformers.Trainer(
        build_layout_model("layoutlmv3", layout_tokenizer),
        build_training_arguments(tmp_path, max_steps=30, learning_rate=0.01, save_strategy="no"),
        train_dataset=encoded,
        data_collator=transformers.DataCollatorForTokenClassification(layout_tokenizer),
        compute_metrics=span_metric.by_word(encoded),
    )

    trainer.train()

    assert len(encoded) > len(pages)
    assert trainer.evaluate(encoded)["eval_f1"] == 1
    assert seqmm.word_predictions(trainer, encoded) == list(pages["ner_tags"])


def test_lilt_receives_the_boxes_of_windows_in_a_trainer(span_metric, layout_tokenizer, tmp_path):
    pages = generate_pages(10)
    encoded = span_metric.tokenize(pages, layout_tokenizer, max_length=16)
    model = build_layout_model("lilt", layout_tokenizer)
    trainer = transformers.Trainer(
        model,
        build_training_arguments(tmp_path, max_steps=2, save_strategy="no"),
        train_dataset=encoded,
        data_collator=transformers.DataCollatorForTokenClassification(layout_tokenizer),
        compute_metrics=span_metric.by_word(encoded),
    )
    trainer.train()

    output = trainer.predict(encoded)

    input_ids = torch.tensor([encoded[0]["input_ids"]])
    logits = torch.tensor(output.predictions[:1, : input_ids.shape[1]])
    expected_logits = model.eval()(input_ids, bbox=torch.tensor([encoded[0]["bbox"]])).logits
    assert torch.allclose(logits, expected_logits, atol=1e-5)
    assert not torch.allclose(logits, model(input_ids).logits, atol=1e-5)
    assert output.metrics["test_tokens"] == sum(map(len, pages["tokens"]))


@pytest.mark.parametrize("column_name", ["bbox", "bboxes", "boxes"])
@pytest.mark.parametrize("box", [BOX, [0.25, 0.5, 0.75, 1.0]])
def test_tokenize_adds_layoutlms_special_boxes_for_a_text_tokenizer(span_metric, column_name, box):
    raw = {"tokens": [["Anas"]], column_name: [[box]]}
    encoded = span_metric.tokenize(raw, build_tiny_tokenizer())
    assert encoded[0]["bbox"] == [[0] * 4, box, box, [1000] * 4]


def test_tokenize_ignores_a_single_box_for_each_page(span_metric):
    encoded = span_metric.tokenize({"tokens": [["Ana"]], "bbox": [BOX]}, build_tiny_tokenizer())
    assert "bbox" not in encoded.column_names


@pytest.mark.parametrize(
    ("raw", "expected_code", "expected_pattern"),
    [
        ({"tokens": [["Ana"]], "rects": [[BOX]]}, "missing_word_boxes", "'bbox'.*'rects'"),
        ({"text": ["Ana"]}, "missing_word_boxes", "LayoutLMv3"),
        (WORD_WITH_BOX | {"boxes": [[BOX]]}, "ambiguous_box_column", "'bboxes', 'boxes'"),
        (WORD_WITH_BOX | {"bboxes": [[BOX, BOX]]}, "box_count_mismatch", "2 items for 1 word"),
        (WORD_WITH_BOX | {"bboxes": [[[1, 2]]]}, "invalid_word_box", r"Row 0.*\[1, 2\]"),
        (WORD_WITH_BOX | {"bboxes": [[[1, 2, 3, None]]]}, "invalid_word_box", "None"),
        (WORD_WITH_BOX | {"bboxes": [[[0.5] * 4]]}, "invalid_word_box", "4 integers.*1000"),
    ],
)
def test_tokenize_raises_on_missing_or_invalid_boxes(
    span_metric, layout_tokenizer, raw, expected_code, expected_pattern
):
    with pytest.raises(seqmm.InputError, match=expected_pattern) as error_info:
        span_metric.tokenize(raw, layout_tokenizer)
    assert error_info.value.code == expected_code
