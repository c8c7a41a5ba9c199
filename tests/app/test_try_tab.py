"""The HTML of the "Try it" tab, without a browser."""

import re
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqmm import InputError
from seqmm.app.control_labels import NoticeTranslator
from seqmm.app.try_tab import LESSONS, score_typed_input
from tests.app.helpers import extract_text
from tests.support.samples import LABEL_NAMES

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning"),  # The page displays them.
]

LABELS_WITH_UNUSED = [*LABEL_NAMES, "B-X"]
OPTION_SETS = [
    {},
    {"scheme": "IOB2", "mode": "strict"},
    {"scheme": "IOB1", "mode": "strict"},
    {"spans": False, "partial": True},
    {"partial": True, "zero_division": "nan", "labels": LABELS_WITH_UNUSED, "span_types": ["X"]},
    {"label_names": LABELS_WITH_UNUSED, "zero_division": "1"},
    {"label_names": LABELS_WITH_UNUSED, "zero_division": "nan", "exclude_labels": ["B-X"]},
    {"mask_labels": ["I-LOC"], "partial": True},
]
# A sentence is a list of (reference, prediction) pairs.
TAG_PAIRS = st.tuples(st.sampled_from(LABEL_NAMES), st.sampled_from(LABEL_NAMES))
SENTENCES = st.lists(st.lists(TAG_PAIRS, min_size=1, max_size=6), min_size=1, max_size=3)
SENTENCE_WITH_EVERY_LABEL = [(label, label) for label in LABEL_NAMES]


def score_sentences(sentences, options):
    references = [[reference for reference, _ in pairs] for pairs in sentences]
    predictions = [[prediction for _, prediction in pairs] for pairs in sentences]
    values = {"references": str(references), "predictions": str(predictions), **options}
    return score_typed_input(values, NoticeTranslator("try", keywords=()))


@given(SENTENCES, st.sampled_from(OPTION_SETS))
def test_summary_marks_exactly_the_incorrect_unmasked_tokens(sentences, options):
    sentences = [SENTENCE_WITH_EVERY_LABEL, *sentences]
    summary = score_sentences(sentences, options).summary

    expected_classes = []
    for reference, prediction in chain.from_iterable(sentences):
        is_incorrect = reference != prediction and reference not in options.get("mask_labels", ())
        expected_classes.append("token incorrect" if is_incorrect else "token")
    assert re.findall(r'class="(token|token incorrect)"', summary) == expected_classes


@given(SENTENCES, st.sampled_from(OPTION_SETS))
def test_each_displayed_formula_evaluates_to_its_displayed_result(sentences, options):
    details = score_sentences([SENTENCE_WITH_EVERY_LABEL, *sentences], options).details

    formulas = re.findall("<code>(.*?)%", details)
    assert formulas
    for formula in formulas:
        expression, result = extract_text(formula).replace("\u00d7", "*").split(" = ")
        if result == "nan":
            continue
        # A micro formula has counts and gives a proportion. A macro formula has percentages.
        scale = 100 if "*" in expression else 1
        assert scale * eval(expression) == pytest.approx(float(result), abs=0.011)


def score_textboxes(references, predictions, tokens="", **options):
    """Return the text of the summary."""
    values = {"tokens": tokens, "references": references, "predictions": predictions, **options}
    return extract_text(score_typed_input(values, NoticeTranslator("try", keywords=())).summary)


@pytest.mark.parametrize("line_number", [1, 2, 3])
@pytest.mark.parametrize("keyword", ["tokens", "references", "predictions"])
def test_emptied_line_is_reported_with_its_field_and_number(keyword, line_number):
    lesson = LESSONS["A rare type missed"]
    texts = {name: lesson[name] for name in ("tokens", "references", "predictions")}
    lines = texts[keyword].split("\n")
    item_count = len(lines[line_number - 1].split())
    lines[line_number - 1] = ""

    with pytest.raises(InputError) as error:
        score_textboxes(**(texts | {keyword: "\n".join(lines)}))

    assert error.value.code == "empty_textbox_line"
    assert error.value.message.startswith(f"{keyword.capitalize()}, line {line_number}: ")
    assert f" has {item_count} " in error.value.message


def test_different_emptied_lines_raise_although_the_sentence_counts_are_equal():
    with pytest.raises(InputError, match="References, line 1: the line is empty"):
        score_textboxes("\nB-X O\nO B-Y", "O O\n\nO B-Y")


@pytest.mark.parametrize(
    "references",
    ["B-X O\n\nO B-Y", "\nB-X O\nO B-Y\n", "```\nB-X O\nO B-Y\n```", "B-X\nO\n\nO\nB-Y"],
)
def test_blank_lines_that_shift_no_sentence_are_ignored(references):
    assert "Spans100.00" in score_textboxes(references, "B-X O\nO B-Y")


@pytest.mark.parametrize(
    ("texts", "expected_text"),
    [
        (("O O\nO O O\nO B-X", "O O\nO B-X"), "They first differ at References, line 2."),
        (("O O", "O O\nO B-X"), "They first differ at Predictions, line 2."),
        (("O\nB-X", "[['O'], ['O']]"), "consecutive lines are read as one sentence"),
        (("O O\n\nO B-X", "O O\n\nO"), "Predictions, line 3"),
        (
            ("O O\n\nO B-X", "O O\nO O", "a b\nc d e"),
            "References, line 3: the sentence has 2 tags, but 3 tokens on line 2 of Tokens.",
        ),
    ],
)
def test_length_error_names_the_field_and_the_line(texts, expected_text):
    with pytest.raises(InputError, match=re.escape(expected_text)):
        score_textboxes(*texts)


@pytest.mark.parametrize(
    ("text", "tokens", "has_note"),
    [
        ("B-X\nI-X\nO", "", True),
        ("B-X\nI-X\nO", "a\nb\nc", True),
        ("B-X\nI-X\nO", "a b c", False),
        ("B-X\n\nI-X\n\nO", "", False),
    ],
)
def test_joined_lines_have_a_note_if_they_could_be_sentences(text, tokens, has_note):
    assert ("3 lines are read as one sentence" in score_textboxes(text, text, tokens)) is has_note


@pytest.mark.parametrize(("tokens", "has_note"), [("", True), ("a b c\n" * 3, False)])
def test_lowercase_tags_are_scored_with_a_note_if_they_could_be_words(tokens, has_note):
    references = "det noun verb\n" * 3
    summary = score_textboxes(references, references.replace("verb", "noun", 1), tokens)
    assert "Tokens88.89" in summary
    assert ("'det' is scored as a tag" in summary) is has_note


def test_notes_use_the_names_of_the_score_cards():
    summary = score_textboxes("B-X O", "B-X B-Y")
    assert "Macro F1 of tokens without O is 50.00" in summary
    assert "macro_f1" not in summary


def test_type_with_only_invalid_predicted_spans_is_not_reported_as_absent():
    summary = score_textboxes("B-DRUG I-DRUG", "I-DRUG I-DRUG", scheme="IOB2", mode="strict")
    assert "Only the references have" not in summary


def test_one_predicted_tag_of_another_scheme_does_not_raise_the_token_scores():
    assert "Tokens40.00" in score_textboxes("B-X I-X B-X B-Y O", "B-X B-X I-X S-Y O")
