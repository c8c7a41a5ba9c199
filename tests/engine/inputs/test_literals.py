"""The parser of JSON and Python literals, and of serialized columns."""

import json
import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqmm.engine.inputs.literals import (
    LiteralError,
    parse_literal,
    parse_serialized_cells,
    try_parse_literal,
)

# The alphabet has the characters that could be mistaken for syntax.
STRINGS = st.text("a1 '\"\\[]{},.-#\n\xe9", max_size=6)
SCALARS = st.none() | st.booleans() | st.integers(-200, 200) | st.floats(-9, 9) | STRINGS
NESTED_VALUES = st.recursive(
    SCALARS,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(STRINGS, values, max_size=3),
    max_leaves=8,
)


@given(NESTED_VALUES, st.sampled_from([json.dumps, repr]))
def test_parse_literal_inverts_json_and_repr(value, serialize):
    assert parse_literal(serialize(value)) == value


@given(st.lists(STRINGS, max_size=30) | st.lists(st.integers(-100, 20), max_size=50))
def test_parse_literal_inverts_numpy_printing(items):
    assert parse_literal(str(np.array(items))) == items


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[{'a': 1}\n {'a': 2}]", [{"a": 1}, {"a": 2}]),
        ("[{'score': np.float32(0.5), 'word': np.str_('a')}]", [{"score": 0.5, "word": "a"}]),
        ("[1. 2.]", [1, 2]),
        (" [(0, 3, 'PER'),]\n", [(0, 3, "PER")]),
        ('["two\nlines"]', ["two\nlines"]),
    ],
)
def test_parse_literal_accepts_printed_data(text, expected):
    assert parse_literal(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "PER",
        '["a"',
        '{"LOC": "Zib", "LOC": "Varn"}',
        "{'LOC': 'Zib', 'LOC': 'Varn'}",
        "{'Zib', 'LOC'}",
        "['O', 'O', ..., 'O']",
        "['O' 'O' ... 'O']",
        "[len('a')]",
        "{**{}}",
        "{[]: 1}",
        "[1] [2]",
        "[1], [2] x",
        "['\0']",
        pytest.param("[" * 100_000, id="deep_nesting"),
    ],
)
def test_parse_literal_raises_on_invalid_or_lossy_text(text):
    with pytest.raises(LiteralError):
        parse_literal(text)

    assert try_parse_literal(text, default="invalid") == "invalid"


@pytest.mark.parametrize("container", [list, tuple, pa.array, lambda x: pa.chunked_array([x])])
def test_parse_serialized_cells_keeps_invalid_cells_and_nulls_blank_ones(container):
    cells = container([None, "['a' 'b']", "", "[]", '{"a": [1]}', "['a', b]"])

    assert parse_serialized_cells(cells) == [None, ["a", "b"], None, [], {"a": [1]}, "['a', b]"]


def test_parse_serialized_cells_treats_nan_as_blank():
    assert parse_serialized_cells([math.nan, "[1]"]) == [None, [1]]


@pytest.mark.parametrize(
    "cells",
    [[], ["", None], ["[1]", "A text."], ["[CLS]"], ["{name}"], [["a"]], [1], pa.array([["[1]"]])],
)
def test_parse_serialized_cells_returns_none_for_other_columns(cells):
    assert parse_serialized_cells(cells) is None
