"""Parsing of the text that users type or paste into the app."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqmm import InputError
from seqmm.app.textbox_parsing import parse_tag_textbox, parse_token_textbox

TWO_SENTENCES = [["B-PER", "I-PER"], ["O", "B-LOC"]]


def parse_tags(text):
    return parse_tag_textbox(text, "References").get_tags()


def parse_tokens(text):
    return parse_token_textbox(text, "Tokens").get_strings()


@pytest.mark.parametrize(
    ("text", "expected_rows"),
    [
        ("B-PER I-PER\n\nO\tB-LOC\n", TWO_SENTENCES),
        ("B-PER, I-PER\nO,B-LOC,", TWO_SENTENCES),
        ("'B-PER', 'I-PER'\n\u2018O\u2019, “B-LOC”", TWO_SENTENCES),
        ("['B-PER', 'I-PER']\n[O, B-LOC]", TWO_SENTENCES),
        ("y_true = [\n  [ 'B-PER', 'I-PER' ],\n  ['O',\n'B-LOC'],\n]", TWO_SENTENCES),
        (str(np.array(TWO_SENTENCES)), TWO_SENTENCES),
        ("B-PER\nI-PER\n\nO\nB-LOC", TWO_SENTENCES),
        ("[[1, 2, -100], []]", [[1, 2, -100], []]),
        ("```\nB-PER I-PER\nO B-LOC\n```", TWO_SENTENCES),
        (f"\n```json\n{json.dumps(TWO_SENTENCES, indent=2)}\n```\n", TWO_SENTENCES),
        (f"~~~python\ny_true = {TWO_SENTENCES}\n~~~", TWO_SENTENCES),
        ("```text\nB-PER I-PER\nO B-LOC", TWO_SENTENCES),
        ("```B-PER O```", [["B-PER", "O"]]),
        ("det noun verb\n" * 3, [["det", "noun", "verb"]] * 3),
        ("det noun .\npron verb .", [["det", "noun", "."], ["pron", "verb", "."]]),
        ("Det Noun\nX Verb", [["Det", "Noun"], ["X", "Verb"]]),
        ("[1 2]", [[1, 2]]),
        ("[np.int64(1), np.int64(-100)]", [[1, -100]]),
        (str([list(row) for row in np.array(TWO_SENTENCES)]), TWO_SENTENCES),
        ("[ 1.  2. -100.]\n[3.0, 0.0]", [[1, 2, -100], [3, 0]]),
        ("B-PER\uff0cI-PER\nO\u3001 B-LOC", TWO_SENTENCES),
        ("[]", [[]]),
        ("[[], []]", [[], []]),
        ("[]\n[]", [[], []]),
        ("O, [PAD]", [["O", "[PAD]"]]),
        ("[PAD]", [["[PAD]"]]),
        ("DET NOUN\nPRON VERB", [["DET", "NOUN"], ["PRON", "VERB"]]),
        ("['a', 'b']\n['c', 'd']", [["a", "b"], ["c", "d"]]),
        ("['...', 'None']", [["...", "None"]]),
        ("['1', '2']", [["1", "2"]]),
        ("O 0", [["O", "0"]]),
        ('["B-WORK OF ART", ",", "a]"]', [["B-WORK OF ART", ",", "a]"]]),
    ],
)
def test_parse_tags_accepts_each_supported_notation(text, expected_rows):
    assert parse_tags(text) == expected_rows


@pytest.mark.parametrize(
    "text", ["NN , NN , NN", "NN $, NN", "`` NN '' ( PRP$ )", "[CLS] O [SEP]", "N S[dcl]"]
)
def test_parse_tags_keeps_tags_that_resemble_list_syntax(text):
    assert parse_tags(text) == [text.split()]


@pytest.mark.parametrize(
    "text",
    [
        "['O', 'B-PER'",
        "[O B-PER",
        "O B-PER]",
        "O, B-PER I-PER",
        "O; B-PER",
        "[B-WORK OF ART, O]",
        "[[['O']]]",
        "['O', ['B-PER']]",
        "[('John', 'B-PER')]",
        "tensor([1, 2])",
        "{'tags': ['O']}",
        "'O' B-PER,",
        "O\uff1bB-PER",
        "O\uff0cB-PER I-PER",
        "[tensor(1), tensor(2)]",
        "array([1, 2])",
    ],
)
def test_parse_tags_raises_on_a_malformed_list(text):
    with pytest.raises(InputError, match=r"References, line 1[,:]") as error:
        parse_tags(text)
    assert error.value.code == "malformed_tag_list"


@pytest.mark.parametrize(
    ("text", "expected_code"),
    [
        (str(np.zeros(2000, int)), "truncated_array_text"),
        (str(np.full((200, 200), "O")), "truncated_array_text"),
        (repr(np.zeros(2000, int)), "truncated_array_text"),
        ("Here they are:\n```\nO O\n```", "misplaced_code_fence"),
        ("['O', None]", "missing_tag_text"),
        ("[0.93, 0.07]", "fractional_tag_text"),
    ],
)
def test_parse_tags_raises_on_an_item_that_is_not_a_tag(text, expected_code):
    with pytest.raises(InputError, match=r"References, line \d") as error:
        parse_tags(text)
    assert error.value.code == expected_code


@pytest.mark.parametrize(
    ("text", "expected_evidence"),
    [
        ("Ana B-PER\nleft O\n\nIt O", "'Ana'"),
        ("Ana B-PER", "'Ana'"),
        ("New York B-LOC\nwon O", "'New'"),
        ("The\tDT\n.\t.", "'The'"),
        ("the DT\ncat NN", "'the'"),
        ("The det\ncat noun", "'The'"),
        ("我 r\n爱 v", "'我'"),
        ("# text = Go on\n1 Go VERB\n2 on ADP", "'Go'"),
        ("EU NNP B-ORG\nrejects VBZ O", "'EU'"),
        ("EU B-ORG\nNATO B-ORG", "'EU'"),
        ("민 B-PS\n수 I-PS", "'민'"),
        ("Ana,B-PER\nleft,O", "'Ana'"),
        ("Ana/B-PER left/O", "word/TAG"),
    ],
)
def test_parse_tags_raises_on_words_with_their_tags(text, expected_evidence):
    with pytest.raises(InputError, match=expected_evidence) as error:
        parse_tags(text)
    assert error.value.code == "words_in_tag_textbox"


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (
            "[['O', 'O'], ['O', 'O'], ['O', 'B-PER' 'I-PER']]",
            "line 1, sentence 3, tag 3: expected a comma after 'B-PER', got 'I-PER'.",
        ),
        (
            '```json\n[\n ["O"],\n ["O"],\n ["O" "B-PER", "O"]\n]\n```',
            "line 5, sentence 3, tag 2: expected a comma after 'O', got 'B-PER'.",
        ),
        (
            '[ "O" , "B" "I" ]',
            "line 1, sentence 1, tag 3: expected a comma after 'B', got 'I'.",
        ),
        (
            "\ny = [['O'],\n['O', 'B-PER',\n['O']]",
            "line 3, sentence 2, tag 2: expected a closing bracket after 'B-PER'.",
        ),
        (
            "[['O'],\n['O']\n",
            "line 2, sentence 2: expected a closing bracket, got the end of the text.",
        ),
        ("[['O'],\n'O', 'O']]", "line 2, sentence 2: expected an opening bracket, got 'O'."),
        ("['O']\n['O',, 'O']", "line 2, sentence 2, tag 2: expected an item, got ','."),
        ("['O']\n['O']]", "line 2, sentence 2: expected the end of the text, got ']'."),
        ("O, O\n\nO, B-PER I-PER", "line 3, tag 1: 'O,' looks like part of a malformed list."),
    ],
)
def test_list_error_names_the_field_the_line_and_the_cause(text, expected_message):
    with pytest.raises(InputError) as error:
        parse_tags(text)
    assert error.value.message == f"References, {expected_message}"


def test_parse_tokens_raises_on_a_malformed_list():
    with pytest.raises(InputError, match="Tokens, line 2, sentence 2, token 3: expected a comma"):
        parse_tokens("['a', 'b']\n['c', 'd' 'e']")


STRING_ROW = st.lists(st.text(min_size=1, max_size=6), min_size=1, max_size=4)


@given(st.lists(STRING_ROW, min_size=1, max_size=3), st.sampled_from([repr, json.dumps]))
def test_serialized_string_lists_round_trip(rows, serialize):
    text = serialize(rows)
    assert parse_tags(text) == rows
    assert parse_tokens(text) == rows


def test_parse_tokens_keeps_punctuation():
    tokens = parse_tokens("Hello , Mr. O'Neil, (sir) [1]")
    assert tokens == [["Hello", ",", "Mr.", "O'Neil,", "(sir)", "[1]"]]
