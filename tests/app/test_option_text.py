"""Parsing of the lists and dicts that users type or paste into the app's settings."""

import pytest

from seqmm import InputError
from seqmm.app.option_text import parse_collection_option


@pytest.mark.parametrize(
    ("keyword", "texts", "expected_value"),
    [
        ("labels", ["O, B-A B", "['O', 'B-A B']", "O,B-A B,", "O\uff0cB-A B"], ["O", "B-A B"]),
        ("labels", ["O B-PER", "O\nB-PER", "[O, B-PER]", "names = ['O' 'B-PER']"], ["O", "B-PER"]),
        ("labels", ["```python\nnames = ['O', 'B-PER']\n```"], ["O", "B-PER"]),
        ("labels", ["Case=Nom"], ["Case=Nom"]),
        ("mask_labels", ["[PAD]", "['[PAD]']", "'[PAD]'"], ["[PAD]"]),
        ("mask_labels", ["[X] <s>", "[X], <s>"], ["[X]", "<s>"]),
        ("mask_labels", ["0, -1", "[0, -1]"], [0, -1]),
        ("mask_labels", ["[]"], []),
        ("runs", ["1, 2"], ["1", "2"]),
        (
            "label_names",
            ["{0: 'O', 1: 'B-A'}", "id2label = {0: 'O',\n1: 'B-A'}"],
            {0: "O", 1: "B-A"},
        ),
        ("label_names", ['"id2label": {"0": "O"},', "0=O"], {"0": "O"}),
        ("label_map", ["a=b, c=d", "a = b c = d", '{"a": "b", "c": "d"}'], {"a": "b", "c": "d"}),
    ],
)
def test_parse_collection_option_accepts_each_supported_notation(keyword, texts, expected_value):
    for text in texts:
        assert parse_collection_option(text, keyword) == expected_value, text


@pytest.mark.parametrize(
    ("keyword", "text"),
    [
        ("label_names", "{0: O, 1: B-A}"),
        ("label_names", "0: O, 1: B-A"),
        ("label_names", "['O', 'B-A'"),
        ("label_names", '"0": "O", "1": "B-A"'),
        ("label_names", "ClassLabel(names=['O'])"),
        ("label_map", "a"),
        ("label_map", "{a"),
        ("label_map", "a=b, c"),
    ],
)
def test_parse_collection_option_raises_on_malformed_text(keyword, text):
    with pytest.raises(InputError, match=f"`{keyword}`") as error:
        parse_collection_option(text, keyword)
    assert error.value.code == "malformed_option_text"
