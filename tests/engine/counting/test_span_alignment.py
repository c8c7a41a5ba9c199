"""Alignment of tags, offset spans and mentions with each other."""

import json
import random
from collections import Counter
from typing import NamedTuple

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqmm
from tests.engine.span_samples import NAME_SPANS, NAME_TEXT
from tests.support.oracles import convert_tags_to_offsets, decode_with_seqeval
from tests.support.samples import generate_noisy_tags

TOKEN_CHOICES = ["a", "an", "é", "北京", ".", "x y", "#"]
SEPARATOR_CHOICES = ["", " ", "  ", "\n", "\xa0"]


class TaggedTexts(NamedTuple):
    references: list[list[str]]
    predictions: list[list[str]]
    tokens: list[list[str]]
    texts: list[str]


def generate_tagged_texts(seed):
    """Generate tags, their tokens, and texts with random whitespace between the tokens."""
    rng = random.Random(seed)
    references, predictions = generate_noisy_tags(8, seed)
    tokens = [rng.choices(TOKEN_CHOICES, k=len(row)) for row in references]
    texts = ["".join(rng.choice(SEPARATOR_CHOICES) + token for token in row) for row in tokens]
    return TaggedTexts(references, predictions, tokens, texts)


def convert_tags_to_mentions(tags, tokens):
    """Return seqeval's spans of each row as (text, type) pairs."""
    rows = []
    for row_tags, row_tokens in zip(tags, tokens, strict=True):
        mentions = []
        for span_type, start, last_index in decode_with_seqeval(row_tags):
            mentions.append((" ".join(row_tokens[start : last_index + 1]), span_type))
        rows.append(mentions)
    return rows


def count_mentions(rows, distinct):
    """Return the multiset of (row index, mention) pairs."""
    counts = Counter()
    for row_index, mentions in enumerate(rows):
        counted_mentions = set(mentions) if distinct else mentions
        counts.update((row_index, mention) for mention in counted_mentions)
    return counts


def format_json_response(mentions):
    return json.dumps([{"text": text, "type": span_type} for text, span_type in mentions])


def select_span_scores(report):
    return {key: value for key, value in report.items() if key.startswith("span")}


@given(st.integers(0, 9999), st.sampled_from([list, pa.array]))
def test_span_scores_are_equal_for_tags_and_their_character_offsets(seed, container):
    reference_tags, predicted_tags, tokens, texts = generate_tagged_texts(seed)
    reference_spans = convert_tags_to_offsets(reference_tags, tokens, texts)
    predicted_spans = convert_tags_to_offsets(predicted_tags, tokens, texts)
    tag_report = seqmm.score(references=reference_tags, predictions=predicted_tags, spans=True)

    for references, predictions in (
        (reference_tags, predicted_spans),
        (reference_spans, predicted_tags),
        (reference_spans, predicted_spans),
    ):
        report = seqmm.score_spans(
            references=references,
            predictions=predictions,
            tokens=container(tokens),
            texts=container(texts),
        )
        assert select_span_scores(report) == select_span_scores(tag_report)


@given(st.integers(0, 9999), st.booleans())
def test_mentions_are_matched_as_multisets(seed, distinct):
    reference_tags, predicted_tags, tokens, _ = generate_tagged_texts(seed)
    reference_mentions = convert_tags_to_mentions(reference_tags, tokens)
    predicted_mentions = convert_tags_to_mentions(predicted_tags, tokens)
    responses = list(map(format_json_response, predicted_mentions))
    reference_counts = count_mentions(reference_mentions, distinct)
    predicted_counts = count_mentions(predicted_mentions, distinct)

    for references, predictions in (
        (reference_tags, responses),
        (reference_mentions, predicted_mentions),
        (reference_mentions, predicted_tags),
    ):
        corpus = seqmm.Corpus(
            references=references, systems={"a": predictions}, tokens=tokens, distinct=distinct
        )
        micro = corpus.report().span_averages["micro"]
        mistakes = corpus.errors()
        assert micro.tp == (reference_counts & predicted_counts).total()
        assert micro.fp == (predicted_counts - reference_counts).total()
        assert micro.fn == (reference_counts - predicted_counts).total()
        assert sum(mistake.reference is not None for mistake in mistakes) == micro.fn
        assert sum(mistake.prediction is not None for mistake in mistakes) == micro.fp


def test_invalid_predicted_mentions_are_counted_and_do_not_raise():
    predictions = [
        [{"text": "Ana Silva", "type": "PER"}, {"text": "Paris", "type": "LOC"}],
        None,
        "Sorry, I cannot help with that.",
        [{"text": "New York", "type": "city"}, {"text": "Ana"}, 7],
        '```json\n{"entities": [{"text": "New York", "type": "LOC"}]}\n```',
    ]

    with pytest.warns(seqmm.ScoreWarning) as records:
        report = seqmm.score_spans(
            references=[NAME_SPANS] * 5, predictions=predictions, texts=[NAME_TEXT] * 5
        )

    micro = report.span_averages["micro"]
    assert (micro.tp, micro.fp, micro.fn) == (2, 4, 13)
    assert report["unpredicted"] == 2
    assert report["span_not_in_text"] >= 1
    assert "|spans:mentions" in report.signature
    message_by_code = {record.message.code: str(record.message) for record in records}
    assert len(records) == 2
    assert "2 texts of 5" in message_by_code["unparsed_prediction"]
    assert "'city'" in message_by_code["unknown_mention_type"]


def test_one_mention_makes_all_spans_match_by_text_with_a_note():
    report = seqmm.score_spans(
        references=[[(0, 9, "PER")]] * 2,
        predictions=[[(0, 9, "PER")], [("Ana Silva", "PER")]],
        texts=[NAME_TEXT] * 2,
    )

    assert report["span_micro_f1"] == 1
    assert report.notes[0].code == "offsets_ignored"
    assert "1 predicted span" in report.notes[0]


def test_missed_mention_has_context_but_no_extent():
    [mistake] = seqmm.errors(
        references=[[("New York", "LOC")]], predictions=[[]], texts=[NAME_TEXT]
    )

    assert mistake.kind == "missed"
    assert mistake.extent is None
    assert mistake.text == "New York"
    assert mistake.after == "."


def test_score_spans_raises_on_a_tag_as_span_type():
    with pytest.raises(seqmm.InputError, match="'B-PER'") as error:
        seqmm.score_spans(references=[NAME_SPANS], predictions=[[(14, 17, "B-PER")]])

    assert error.value.code == "span_type_is_tag"


def test_score_spans_raises_on_an_option_for_token_labels():
    with pytest.raises(seqmm.InputError, match=r"`labels`.*'PER'.*`span_types`") as error:
        seqmm.score_spans(references=[[]], predictions=[[]], labels=["PER"])

    assert error.value.code == "token_option_with_span_input"


@pytest.mark.parametrize(
    ("reference_row", "other_inputs", "expected_code", "expected_pattern"),
    [
        (
            [("Rome", "LOC")],
            {"texts": [NAME_TEXT]},
            "reference_mention_not_in_text",
            r"references\[0\]\[0\].*'Rome'",
        ),
        ([{"text": "Ana"}], {}, "invalid_span_item", r"references\[0\]\[0\].*'Ana'"),
        ({"0": ["DET"], "1": ["NOUN"]}, {}, "invalid_span_row", r"references\[0\].*'DET'"),
        (None, {}, "invalid_span_row", r"references\[0\]"),
        ([(0, 99, "PER")], {"texts": [NAME_TEXT]}, "span_exceeds_text", "99.*30 characters"),
        (["B-PER", "O"], {}, "tokens_required", "`tokens`"),
        (
            ["B-PER", "O"],
            {"tokens": [["Ana", "Costa"]], "texts": [NAME_TEXT]},
            "token_not_in_text",
            r"\[0\]\[1\].*'Costa'",
        ),
        ([("Ana", "PER")], {}, "texts_required", "`texts`"),
        ([(3, 3, "PER")], {}, "empty_span", "`inclusive_ends=True`"),
    ],
)
def test_score_spans_raises_on_invalid_references(
    reference_row, other_inputs, expected_code, expected_pattern
):
    with pytest.raises(seqmm.InputError, match=expected_pattern) as error:
        seqmm.score_spans(references=[reference_row], predictions=[[(0, 3, "PER")]], **other_inputs)

    assert error.value.code == expected_code


@pytest.mark.parametrize(
    ("score_function", "predictions"),
    [(seqmm.score, [[(0, 3, "PER")], []]), (seqmm.errors, [["O", "O"], ["O"]])],
    ids=["score", "errors"],
)
@pytest.mark.parametrize(
    ("token_row", "expected_code", "expected_text"),
    [
        (None, "token_count_mismatch", "0 tokens but 1 tag"),
        (float("nan"), "invalid_token_row", "nan"),
        ("R", "invalid_token_row", "'R'"),
    ],
)
def test_scoring_raises_on_a_token_row_that_is_not_a_list(
    score_function, predictions, token_row, expected_code, expected_text
):
    references = [["B-PER", "O"], ["B-LOC"]]
    tokens = [["Ada", "left"], token_row]

    with pytest.raises(seqmm.InputError, match=rf"\[1\]: .*{expected_text}") as error:
        str(score_function(references=references, predictions=predictions, tokens=tokens))

    assert error.value.code == expected_code
