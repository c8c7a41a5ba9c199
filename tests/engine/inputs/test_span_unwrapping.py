"""The layouts of a row of spans. The inputs are model-labelled."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqmm
from seqmm.engine.inputs.ragged_spans import parse_spans
from seqmm.engine.inputs.roles import PREDICTIONS, REFERENCES
from tests.engine.span_samples import TRAVEL_SPANS, TRAVEL_TEXT, convert_to_dicts, score_travel_rows

SPAN_DICTS = convert_to_dicts(TRAVEL_SPANS)
PERSON, LOCATION = SPAN_DICTS
SPACY_TOKENS = [{"id": 0, "start": 0, "end": 4, "tag": "NNP"}]

SUPPORTED_ROWS = {
    "named_list": {"text": TRAVEL_TEXT, "label": "news", "entities": SPAN_DICTS},
    "equal_named_lists": {"entities": SPAN_DICTS, "spans": SPAN_DICTS},
    "spacy_span_group": {"ents": [], "spans": {"sc": SPAN_DICTS}, "tokens": SPACY_TOKENS},
    "parallel_lists": {"start": [0, 15], "end": [9, 21], "label": ["PER", "LOC"]},
    "types_by_mention": {"Ansa Holt": "PER", "Varnia": "LOC"},
    "mentions_by_type": {"text": TRAVEL_TEXT, "PER": ["Ansa Holt"], "LOC": "Varnia"},
    "only_nested_list": {"tokens": ["Ansa"], "topics": ["travel"], "mask": SPAN_DICTS},
    "doccano_record": {"text": TRAVEL_TEXT, "label": [list(span) for span in TRAVEL_SPANS]},
    "list_of_wrappers": [{"entities": [PERSON]}, {"entities": [LOCATION]}],
}

KEYS = st.sampled_from(
    [
        *("text", "type", "types", "start", "end", "span", "pos", "entity", "entities", "PER"),
        *("role", "content", "parsed", "choices", "name", "arguments", "function", "output", 1),
    ]
)
SCALARS = st.sampled_from([None, True, 0, 3, 0.5, "", "O", "Ada", "text", "assistant", "[]", "[{"])
ARBITRARY_ROWS = st.recursive(
    SCALARS,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(KEYS, values, max_size=4),
    max_leaves=10,
)


@pytest.mark.parametrize("role", [REFERENCES, PREDICTIONS])
@pytest.mark.parametrize("name", SUPPORTED_ROWS)
def test_supported_layout_has_f1_of_one_in_either_role(name, role):
    inputs = {REFERENCES: [TRAVEL_SPANS], PREDICTIONS: [TRAVEL_SPANS], role: [SUPPORTED_ROWS[name]]}

    assert seqmm.score_spans(**inputs, texts=[TRAVEL_TEXT])["span_micro_f1"] == 1


@pytest.mark.parametrize("span_type", ["cell_type", "language", "ID", "name", "RESULT"])
def test_type_that_resembles_a_field_name_is_scored(span_type):
    report = seqmm.score_spans(
        references=[[("a", span_type), ("b", "protein")]],
        predictions=[{span_type: ["a"], "protein": ["b"]}],
    )

    assert report["span_micro_f1"] == 1


@pytest.mark.parametrize("container", [list, pa.array])
@pytest.mark.parametrize(
    "row",
    [
        {"PER": [{"text": "Ansa Holt", "start": 0, "end": 9}], "LOC": []},
        {"entities": {"PER": [[0, 9]], "LOC": [[15, 21]]}},
        {"name": {"Ansa Holt": [[0, 9]]}},
    ],
)
def test_score_spans_raises_on_offsets_grouped_by_type(container, row):
    with pytest.raises(seqmm.InputError, match=r"predictions\[0\].*Convert other layouts") as error:
        seqmm.score_spans(references=[TRAVEL_SPANS], predictions=container([row]))

    assert error.value.code == "unsupported_layout"


@pytest.mark.parametrize(
    "row", [{"ents": [PERSON], "spans": {"sc": SPAN_DICTS}}, {"ents_a": [PERSON], "b": [LOCATION]}]
)
def test_score_spans_raises_on_several_lists_of_spans(row):
    with pytest.raises(seqmm.InputError, match=r"predictions\[0\].*under 'ents") as error:
        score_travel_rows(row)

    assert error.value.code == "multiple_span_lists"


@settings(max_examples=500, derandomize=True, deadline=None)
@given(ARBITRARY_ROWS, st.booleans(), st.sampled_from([REFERENCES, PREDICTIONS]))
def test_any_row_is_parsed_or_raises_an_input_error(row, is_serialized, role):
    try:
        spans = parse_spans([[], repr(row) if is_serialized else row], role)
    except seqmm.InputError:
        assert role == REFERENCES or not is_serialized
    else:
        assert len(spans) == 2
