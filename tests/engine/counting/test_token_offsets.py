"""Offsets that count tokens: the option `token_offsets`, and the error without it."""

import json
import random

import datasets
import pyarrow as pa
import pytest

import seqmm
from tests.support.oracles import convert_tags_to_offsets, decode_with_seqeval
from tests.support.samples import generate_noisy_tags

TOKENS = ["Tolv", "Quorn", "left", "Varnia"]
TEXT = "Tolv  Quorn left Varnia"
TAGS = ["B-PER", "I-PER", "O", "B-LOC"]
TOKEN_SPANS = [{"start": 0, "end": 2, "label": "PER"}, {"start": 3, "end": 4, "label": "LOC"}]
CHARACTER_SPANS = [(0, 11, "PER"), (17, 23, "LOC")]
MENTIONS = [("Tolv  Quorn", "PER"), ("Varnia", "LOC")]


def score_row(references, predictions, text=TEXT, tokens=TOKENS, **options):
    return seqmm.score_spans(
        references=[references],
        predictions=[predictions],
        texts=None if text is None else [text],
        tokens=None if tokens is None else [tokens],
        **options,
    )


def convert_tags_to_token_offsets(tag_rows):
    rows = []
    for tags in tag_rows:
        rows.append([(first, last + 1, label) for label, first, last in decode_with_seqeval(tags)])
    return rows


@pytest.mark.parametrize(
    ("references", "predictions", "text", "expected_value"),
    [
        (TOKEN_SPANS, TAGS, TEXT, "references"),
        (TOKEN_SPANS, TAGS, None, "references"),
        (TAGS, TOKEN_SPANS, None, "predictions"),
        (TOKEN_SPANS, CHARACTER_SPANS, TEXT, "references"),
        (TOKEN_SPANS, [(0, 10, "PER"), (16, 22, "LOC")], None, "references"),
        (TOKEN_SPANS, MENTIONS, TEXT, "references"),
        (TOKEN_SPANS, MENTIONS, None, "references"),
        (TOKEN_SPANS, TOKEN_SPANS, TEXT, "both"),
    ],
)
def test_token_offsets_raise_until_the_option_names_their_role(
    references, predictions, text, expected_value
):
    with pytest.raises(seqmm.InputError, match=f'`token_offsets="{expected_value}"`') as error_info:
        score_row(references, predictions, text)
    report = score_row(references, predictions, text, token_offsets=expected_value)

    assert error_info.value.code == "ambiguous_token_offsets"
    assert report["span_micro_f1"] == 1
    assert f"|token_offsets:{expected_value}" in report.signature


@pytest.mark.parametrize("tokens", [TOKENS, None])
@pytest.mark.parametrize("token_offsets", [None, "both"])
def test_token_offsets_in_both_roles_need_no_texts(tokens, token_offsets):
    report = score_row(TOKEN_SPANS, TOKEN_SPANS[:1], None, tokens, token_offsets=token_offsets)

    assert report["span_micro_recall"] == 0.5


def test_neither_reads_ambiguous_offsets_as_characters():
    report = score_row([(0, 3, "PER")], [("Tol", "PER")], token_offsets="neither")

    assert report["span_micro_f1"] == 1


@pytest.mark.parametrize(
    ("spans", "text", "tokens"),
    [
        ([(0, 4, "PER")], TEXT, TOKENS),
        ([(0, 3, "PER"), (17, 23, "LOC")], TEXT, TOKENS),
        ([(0, 2, "LOC")], "北京很大", list("北京很大")),
    ],
    ids=["on_boundaries", "exceeds_token_count", "character_tokens"],
)
def test_character_offsets_with_tokens_do_not_raise(spans, text, tokens):
    assert score_row(spans, spans, text, tokens)["span_micro_f1"] == 1


def test_earlier_batch_that_rules_out_token_offsets_applies_to_later_batches():
    scorer = seqmm.Scorer()
    for spans in (CHARACTER_SPANS, [(0, 3, "PER")]):
        scorer.update(references=[spans], predictions=[spans], texts=[TEXT], tokens=[TOKENS])

    assert scorer.report()["span_support"] == 3


@pytest.mark.parametrize("container", [list, pa.array])
@pytest.mark.parametrize("seed", range(5))
def test_token_offsets_score_like_their_tags(seed, container):
    rng = random.Random(seed)
    reference_tags, predicted_tags = generate_noisy_tags(20, seed)
    tokens = [rng.choices(["a", "an", "é", "北京", "."], k=len(row)) for row in reference_tags]
    texts = ["".join(rng.choice(["", " ", "\n "]) + token for token in row) for row in tokens]
    tag_report = seqmm.score(references=reference_tags, predictions=predicted_tags, partial=True)
    keys = ["span_micro_f1", "span_macro_f1", "span_partial_f1", "span_overlap_f1"]

    for predictions, token_offsets in (
        (predicted_tags, "references"),
        (convert_tags_to_offsets(predicted_tags, tokens, texts), "references"),
        (convert_tags_to_token_offsets(predicted_tags), "both"),
    ):
        report = seqmm.score_spans(
            references=convert_tags_to_token_offsets(reference_tags),
            predictions=predictions,
            tokens=container(tokens),
            texts=container(texts),
            token_offsets=token_offsets,
            partial=True,
        )
        assert [report[key] for key in keys] == [tag_report[key] for key in keys]


def test_token_offsets_combine_with_inclusive_ends_and_quoted_text():
    references = [{"start": 0, "end": 1, "label": "PER", "text": "Tolv Quorn"}, (3, 3, "LOC")]

    report = score_row(references, TAGS, token_offsets="references", inclusive_ends=True)

    assert report["span_micro_f1"] == 1


def test_response_span_after_the_last_token_is_a_false_positive():
    response = json.dumps([*TOKEN_SPANS, {"start": 4, "end": 9, "label": "LOC"}])

    report = score_row(TAGS, response, token_offsets="predictions")

    assert report["span_micro_precision"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("references", "keywords", "expected_code", "expected_pattern"),
    [
        ([(3, 5, "LOC")], {}, "span_exceeds_text", r"references\[0\]\[0\].*4 tokens"),
        (TOKEN_SPANS, {"tokens": None}, "tokens_required", "`tokens`.*`token_column`"),
        (TOKEN_SPANS, {"tokens": None, "text": None}, "tokens_required", "references"),
        (TOKEN_SPANS, {"utf16": "both"}, "conflicting_offset_units", "`utf16=.*references"),
        ([TOKEN_SPANS[0] | {"text": "Tolv"}], {}, "quoted_text_mismatch", "'Tolv  Quorn'"),
    ],
)
def test_token_offsets_raise_on_invalid_input(
    references, keywords, expected_code, expected_pattern
):
    with pytest.raises(seqmm.InputError, match=expected_pattern) as error_info:
        score_row(references, CHARACTER_SPANS, token_offsets="references", **keywords)

    assert error_info.value.code == expected_code


@pytest.mark.parametrize("interface", ["metric", "dataset", "file"])
def test_token_offsets_are_checked_and_converted_on_each_interface(
    load_metric, write_file, interface
):
    record = {"text": TEXT, "tokens": TOKENS, "entities": TOKEN_SPANS, "predictions": TAGS}

    def compute_scores(**options):
        if interface == "dataset":
            return seqmm.score_dataset(datasets.Dataset.from_list([record]), **options)
        if interface == "file":
            return seqmm.score_files(write_file("test.jsonl", json.dumps(record)), **options)
        metric = load_metric("offsets", **options)
        metric.add(reference=TOKEN_SPANS, prediction=TAGS, text=TEXT, tokens=TOKENS)
        return metric.compute()

    with pytest.raises(seqmm.InputError) as error_info:
        compute_scores()

    assert error_info.value.code == "ambiguous_token_offsets"
    assert compute_scores(token_offsets="references")["span_micro_f1"] == 1
