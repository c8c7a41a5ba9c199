"""Whitespace trimming, UTF-16 conversion, inclusive ends and quoted text."""

import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from nervaluate import Evaluator

import seqmm
from tests.engine.span_samples import NAME_SPANS, NAME_TEXT
from tests.support.oracles import decode_with_seqeval
from tests.support.samples import generate_noisy_tags

EMOJI_TEXT = "😀😀 Maria saw Rome today"
CHARACTER_SPANS = [(3, 8, "PER"), (13, 17, "LOC")]
UTF16_SPANS = [(5, 10, "PER"), (15, 19, "LOC")]


def score_uncased_text(predicted_spans, **options):
    """Score a text in which (2, 4) is a plausible span in both characters and UTF-16 units."""
    return seqmm.score_spans(
        references=[[(1, 3, "LOC")]], predictions=[predicted_spans], texts=["😀北京很大"], **options
    )


def convert_to_inclusive_spans(tags):
    """Return the spans of one row as nervaluate takes them, with inclusive ends."""
    return [
        {"label": span_type, "start": start, "end": last_index}
        for span_type, start, last_index in decode_with_seqeval(tags)
    ]


def test_leading_whitespace_is_trimmed_with_a_note():
    padded_spans = [
        {"start": max(start - 1, 0), "end": end, "entity_group": span_type}
        for start, end, span_type in NAME_SPANS
    ]

    report = seqmm.score_spans(
        references=[NAME_SPANS], predictions=[padded_spans], texts=[NAME_TEXT]
    )

    assert report["span_micro_f1"] == 1
    assert report.notes[0].code == "whitespace_trimmed"
    assert "2 spans" in report.notes[0]


@pytest.mark.parametrize(
    ("reference_spans", "predicted_spans"),
    [(UTF16_SPANS, CHARACTER_SPANS), (CHARACTER_SPANS, UTF16_SPANS)],
    ids=["references", "predictions"],
)
def test_utf16_offsets_are_detected_in_either_role(reference_spans, predicted_spans):
    report = seqmm.score_spans(
        references=[reference_spans], predictions=[predicted_spans], texts=[EMOJI_TEXT]
    )

    assert report["span_micro_f1"] == 1
    assert report.notes[0].code == "utf16_offsets"


def test_character_offsets_after_emoji_produce_no_note():
    report = seqmm.score_spans(
        references=[CHARACTER_SPANS], predictions=[CHARACTER_SPANS], texts=[EMOJI_TEXT]
    )

    assert not report.notes


def test_offsets_that_are_plausible_in_both_units_count_characters():
    assert score_uncased_text([(2, 4, "LOC")])["span_micro_f1"] == 0


def test_utf16_option_converts_offsets_that_are_plausible_in_both_units():
    assert score_uncased_text([(2, 4, "LOC")], utf16="predictions")["span_micro_f1"] == 1


@pytest.mark.parametrize(
    "utf16_only_span",
    [{"start": 2, "end": 4, "label": "LOC", "text": "北京"}, (4, 6, "LOC")],
    ids=["quoted_text", "exceeds_text"],
)
def test_one_span_that_is_valid_only_in_utf16_converts_all_spans(utf16_only_span):
    report = score_uncased_text([(2, 4, "LOC"), utf16_only_span])

    assert report["span/LOC/tp"] == 1
    assert report.notes[0].code == "utf16_offsets"


@given(st.text("北京 서울。😀🎉", min_size=1, max_size=20), st.data())
def test_valid_character_offsets_in_uncased_scripts_are_never_converted(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    mention = text[start:end]
    assume(mention.strip())

    report = seqmm.score_spans(
        references=[[(start, end, "X")]], predictions=[[(mention, "X")]], texts=[text]
    )

    assert report["span_micro_f1"] == 1


def test_score_spans_warns_if_offsets_mix_both_units():
    references = [[(5, 10, "PER"), (15, 17, "LOC")]]

    with pytest.warns(seqmm.ScoreWarning, match="text 1") as records:
        seqmm.score_spans(references=references, predictions=[[(3, 8, "PER")]], texts=[EMOJI_TEXT])

    assert records[0].message.code == "ambiguous_offset_unit"


@pytest.mark.parametrize("container", [list, pa.array])
@pytest.mark.parametrize(
    "inputs",
    [
        {"references": [[(0, 9, "PER")]], "texts": [NAME_TEXT]},
        {"references": [["B-PER", "I-PER", *["O"] * 5]], "tokens": [NAME_TEXT.split()]},
    ],
    ids=["texts", "tokens"],
)
def test_misquoted_span_raises_unless_offsets_are_ignored(container, inputs):
    predictions = container([[{"start": 14, "end": 17, "label": "PER", "text": "Ana Silva"}]])
    expected_pattern = r"predictions\[0\]\[0\].*'Ana'.*ignore_offsets"

    with pytest.raises(seqmm.InputError, match=expected_pattern) as error:
        seqmm.score_spans(**inputs, predictions=predictions)
    report = seqmm.score_spans(**inputs, predictions=predictions, ignore_offsets=True)

    assert error.value.code == "quoted_text_mismatch"
    assert report["span_micro_f1"] == 1
    assert "spans:mentions" in report.signature


def test_inclusive_ends_give_the_strict_f1_of_nervaluate():
    reference_tags, predicted_tags = generate_noisy_tags(50, seed=0)
    references = list(map(convert_to_inclusive_spans, reference_tags))
    predictions = list(map(convert_to_inclusive_spans, predicted_tags))
    evaluator = Evaluator(references, predictions, tags=["PER", "LOC"], loader="dict")
    expected_f1 = evaluator.evaluate()["overall"]["strict"].f1

    report = seqmm.score_spans(references=references, predictions=predictions, inclusive_ends=True)

    assert report["span_micro_f1"] == pytest.approx(expected_f1)


def quote_span(text, start=0):
    return {"start": start, "end": start + 4, "label": "LOC", "text": text}


@pytest.mark.parametrize(
    ("references", "predictions", "expected_pattern"),
    [
        ([quote_span("Varn")], [(9, 12, "LOC"), quote_span("Zibo")], r"predictions\[1\]\[1\]"),
        ([quote_span("Varn"), quote_span("Zibo")], [], r"references\[1\]\[1\]"),
    ],
    ids=["between_roles", "within_a_role"],
)
def test_score_spans_raises_on_different_quotes_at_equal_offsets(
    references, predictions, expected_pattern
):
    with pytest.raises(seqmm.InputError, match=f"{expected_pattern}.*'Zibo'.*'Varn'") as error:
        seqmm.score_spans(references=[[], references], predictions=[[], predictions])

    assert error.value.code == "conflicting_quoted_texts"


@pytest.mark.parametrize(
    ("predicted_span", "options"),
    [
        (quote_span("Va\u0301rn"), {}),
        (quote_span(None), {}),
        (quote_span("VÁRN"), {"normalize_mentions": True}),
    ],
)
def test_equivalent_quotes_at_equal_offsets_match(predicted_span, options):
    report = seqmm.score_spans(
        references=[[quote_span("Várn")], [quote_span("Zibo")]],
        predictions=[[predicted_span], [quote_span("Tolv", start=1)]],
        **options,
    )

    assert report["span_micro_f1"] == 0.5


def test_explicit_ignore_offsets_produces_no_offsets_ignored_note():
    report = seqmm.score_spans(
        references=[NAME_SPANS], predictions=[NAME_SPANS], texts=[NAME_TEXT], ignore_offsets=True
    )

    assert not report.notes
