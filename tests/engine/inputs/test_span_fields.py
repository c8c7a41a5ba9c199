"""Spans as tuples, mappings and the objects of other libraries. The inputs are model-labelled."""

import dataclasses
import enum
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pydantic
import pytest

import seqmm
from tests.engine.span_samples import (
    NAME_SPANS,
    NAME_TEXT,
    TRAVEL_SPANS,
    TRAVEL_TEXT,
    score_travel_rows,
)


class EntityType(enum.Enum):
    PERSON = "PER"
    LOCATION = "LOC"


class PydanticEntity(pydantic.BaseModel):
    text: str
    type: EntityType


class PydanticResponse(pydantic.BaseModel):
    extractions: list[PydanticEntity]


@dataclasses.dataclass(slots=True)
class SlottedSpan:
    start: int
    end: int
    label: str


LabelFirstSpan = namedtuple("LabelFirstSpan", ["label", "start", "end"])


def make_spacy_span(start, end, label):
    """Mock a spaCy span, whose `start` and `end` count tokens and whose `label` is a hash."""
    return SimpleNamespace(
        start=1,
        end=2,
        label=380,
        ents=[],
        start_char=start,
        end_char=end,
        label_=label,
        text=TRAVEL_TEXT[start:end],
    )


PYDANTIC_ENTITIES = [
    PydanticEntity(text=TRAVEL_TEXT[start:end], type=label) for start, end, label in TRAVEL_SPANS
]
SPACY_SPANS = tuple(make_spacy_span(*span) for span in TRAVEL_SPANS)
OBJECT_ROWS = {
    "pydantic_entities": PYDANTIC_ENTITIES,
    "pydantic_response": PydanticResponse(extractions=PYDANTIC_ENTITIES),
    "slotted_dataclasses": [SlottedSpan(*span) for span in TRAVEL_SPANS],
    "named_tuples": [LabelFirstSpan(label, start, end) for start, end, label in TRAVEL_SPANS],
    "spacy_spans": SPACY_SPANS,
    "spacy_doc": SimpleNamespace(text=TRAVEL_TEXT, ents=SPACY_SPANS),
}


@pytest.mark.parametrize("row", OBJECT_ROWS.values(), ids=OBJECT_ROWS.keys())
def test_score_spans_accepts_objects(row):
    assert score_travel_rows(row)["span_micro_f1"] == 1


@pytest.mark.parametrize("role", ["references", "predictions"])
@pytest.mark.parametrize("row", OBJECT_ROWS.values(), ids=OBJECT_ROWS.keys())
def test_score_detects_objects_in_either_role(row, role):
    inputs = {"references": [TRAVEL_SPANS], "predictions": [TRAVEL_SPANS]}
    inputs[role] = [row]

    assert seqmm.score(**inputs, texts=[TRAVEL_TEXT])["span_micro_f1"] == 1


def test_score_spans_accepts_mentions_grouped_by_type():
    mentions = {"PER": ["Ana Silva", "Ana"], "LOC": ["New York"], "ORG": []}

    report = seqmm.score_spans(references=[NAME_SPANS], predictions=[mentions], texts=[NAME_TEXT])

    assert report["span_micro_f1"] == 1


@pytest.mark.parametrize("key", ["span", "offsets", "position", "pos"])
def test_pair_under_a_known_key_is_parsed_as_offsets(key):
    too_short_report = score_travel_rows([{key: [0, 4], "label": "PER", "name": "Ansa"}])
    exact_report = score_travel_rows([{key: [0, 9], "label": "PER"}])

    assert too_short_report["span/PER/tp"] == 0
    assert "spans:offsets" in exact_report.signature


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("word_start_index", 0),
        ("offset", 0),
        ("end", 9),
        ("from", 0),
        ("SpanRange", [0]),
        ("position", "0-9"),
        ("indices", [0, 9]),
        ("loc", (0, 9)),
        ("chars", np.array([0, 9])),
        ("range", {"first": 0, "last": 9}),
        ("location", {"start": 0, "end": 9, "page": 1}),
    ],
)
def test_score_spans_raises_on_offsets_under_an_unrecognized_key(key, value):
    with pytest.raises(seqmm.InputError, match=f"'{key}'") as error:
        score_travel_rows([{"text": "Ansa Holt", "label": "PER", key: value}])

    assert error.value.code == "unrecognized_offset_key"


@pytest.mark.parametrize(
    ("span", "expected_code", "expected_text"),
    [
        ((3, 3, "x"), "empty_span", "3 to 3"),
        ((3, 1, "x"), "reversed_span", "3 to 1"),
        ((0, 2**40, "x"), "offset_out_of_range", str(2**40)),
        ((0, 1.5, "x"), "non_integer_offsets", "1.5"),
        ({"start": 0, "end": 1}, "incomplete_span", '"label"'),
        ({"entity": "Ada", "types": ["x", "y"]}, "multiple_span_types", "'y'"),
        (
            {"type": "x", "text": ["Ada"], "offsets": [[0, 3]]},
            "unsupported_layout",
            "'Ada'.*Convert other layouts",
        ),
        (
            {"start": 0, "end": 1, "entity": "B-x"},
            "unaggregated_pipeline_output",
            "aggregation_strategy",
        ),
    ],
)
def test_score_spans_raises_on_an_invalid_span(span, expected_code, expected_text):
    with pytest.raises(seqmm.InputError, match=rf"predictions\[1\]\[0\].*{expected_text}") as error:
        seqmm.score_spans(references=[[], []], predictions=[[], [span]])

    assert error.value.code == expected_code


@pytest.mark.parametrize(
    "extra_fields",
    [
        {"pos": "PROPN"},
        {"position": "subject"},
        {"pos": []},
        {"box": [0, 0, 9, 9]},
        {"flags": [True, False]},
        {"years": "1990-1995"},
        {"id": 1, "count": 2},
    ],
)
def test_fields_that_are_not_offsets_are_ignored(extra_fields):
    mention = {"word": "Ansa Holt", "label": "PER", **extra_fields}
    span = {"start": 0, "end": 9, "label": "PER", **extra_fields}

    assert score_travel_rows([mention])["span/PER/tp"] == 1
    assert score_travel_rows([span])["span/PER/tp"] == 1


def build_extraction(container, start, end):
    """Build a LangExtract extraction of the second "Zib" in "Zib met Zib"."""
    interval = None if start is None else container(start_pos=start, end_pos=end)
    return container(
        extraction_class="LOC",
        extraction_text="Zib",
        char_interval=interval,
        extraction_index=1,
        group_index=0,
        attributes={},
    )


@pytest.mark.parametrize("container", [dict, SimpleNamespace])
@pytest.mark.parametrize(("start", "end", "expected_f1"), [(8, 11, 1), (0, 3, 0), (None, None, 1)])
def test_langextract_document_is_scored_by_its_intervals(container, start, end, expected_f1):
    document = container(text="Zib met Zib", extractions=[build_extraction(container, start, end)])

    report = seqmm.score_spans(
        references=[[(8, 11, "LOC")]], predictions=[document], texts=["Zib met Zib"]
    )

    assert report["span_micro_f1"] == expected_f1


@pytest.mark.parametrize(
    "item", [{"entity": "47", "types": ["age"]}, {"text": 47, "labels": ["age"]}]
)
def test_mention_may_have_a_list_of_one_type_and_an_integer_text(item):
    report = seqmm.score_spans(
        references=[[item]], predictions=[[(8, 10, "age")]], texts=["Tolv is 47"]
    )

    assert report["span_micro_f1"] == 1
