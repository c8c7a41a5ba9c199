"""The columnar fast path for spans, and serialized references. The data is model-labelled."""

import json
from collections import OrderedDict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqmm
from seqmm.engine.exceptions import LocatedError
from tests.engine.span_samples import OVERLAPPING_SPAN_BATCHES, convert_to_dicts

# Repeated values make valid spans frequent enough.
VALID_AND_INVALID_SPAN_DICTS = st.fixed_dictionaries(
    {
        "start": st.sampled_from([0, 0, 4, 4, 4.0, -1, None]),
        "end": st.sampled_from([3, 7, 7, 7, 2**70]),
        "label": st.sampled_from(["x", "x", "y", "", None]),
        "score": st.sampled_from([0.2, 1, np.float32(0.5), None, "high"]),
    }
)


def score_or_describe_error(predictions):
    """Return the scores of two rows of predictions, or the code and location of their error."""
    references = [[(0, 3, "x")], [(4, 7, "y")]]
    try:
        report = seqmm.score_spans(references=references, predictions=predictions, min_score=0.4)
    except seqmm.InputError as error:
        if isinstance(error, LocatedError):
            return error.code, error.role, error.row_index, error.position
        return error.code
    return dict(report)


def build_sliced_arrow_array(rows):
    """Return `rows` as an Arrow array with a non-zero offset."""
    return pa.array([[], *rows])[1:]


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@settings(max_examples=300)
@given(st.lists(st.lists(VALID_AND_INVALID_SPAN_DICTS, max_size=2), min_size=2, max_size=2))
def test_columnar_parsing_equals_parsing_by_row(rows):
    # The fast path accepts only the exact type `dict`.
    ordered_dict_rows = [list(map(OrderedDict, row)) for row in rows]

    assert score_or_describe_error(rows) == score_or_describe_error(ordered_dict_rows)


@pytest.mark.filterwarnings("ignore:`label_map` lists")
@given(OVERLAPPING_SPAN_BATCHES)
def test_arrow_input_and_single_rows_score_as_lists_do(load_metric, batch):
    reference_triples, predicted_triples = batch
    references = list(map(convert_to_dicts, reference_triples))
    predictions = list(map(convert_to_dicts, predicted_triples))
    options = {"partial": True, "label_map": {"z": "O"}}
    list_report = seqmm.score_spans(references=references, predictions=predictions, **options)
    metric = load_metric("offsets", **options)

    arrow_scores = metric.compute(
        references=build_sliced_arrow_array(references),
        predictions=build_sliced_arrow_array(predictions),
    )
    for reference, prediction in zip(references, predictions, strict=True):
        metric.add(reference=reference, prediction=prediction)
    single_row_scores = metric.compute()

    assert arrow_scores == list_report.to_dict()
    assert single_row_scores == list_report.to_dict()


def test_invalid_span_in_arrow_raises_with_its_location():
    spans = pa.array([[], [{"start": 2, "end": 1, "label": "x"}]])

    with pytest.raises(seqmm.InputError, match=r"references\[1\]\[0\]") as error:
        seqmm.score_spans(references=spans, predictions=spans)

    assert error.value.code == "reversed_span"


SECOND_ZIB = [{"start": 8, "end": 11, "label": "LOC", "text": "Zib"}]


@pytest.mark.parametrize("container", [list, pa.array])
@pytest.mark.parametrize(
    "row",
    [
        repr(SECOND_ZIB),
        json.dumps({"entities": SECOND_ZIB}),
        f"```json\n{json.dumps(SECOND_ZIB)}\n```",
    ],
)
@pytest.mark.parametrize(("start", "expected_f1"), [(8, 1), (0, 0)])
def test_serialized_references_keep_their_offsets(container, row, start, expected_f1):
    report = seqmm.score(
        references=container([row, "[]"]),
        predictions=[[(start, start + 3, "LOC")], []],
        texts=["Zib met Zib", "Rain"],
    )

    assert report["span_micro_f1"] == expected_f1


def test_serialized_reference_may_quote_an_integer():
    references = [repr([{"start": 8, "end": 10, "label": "age", "text": 47}])]

    report = seqmm.score_spans(
        references=references, predictions=[[(8, 10, "age")]], texts=["Tolv is 47"]
    )

    assert report["span_micro_f1"] == 1


@pytest.mark.parametrize(
    ("row", "expected_code"),
    [
        ('[["Zib", "LOC"], {"text": "Varn"}]', "invalid_span_item"),
        ('[{"text": "Zib", "type": "LOC", "indices": [0, 3]}]', "unrecognized_offset_key"),
        ('[[3, 1, "LOC"]]', "reversed_span"),
        ('{"LOC": ["Zib"], "LOC": ["Varn"]}', "invalid_span_row"),
        ('[["Zib", "LOC"]] or [["Zib", "PER"]]', "ambiguous_reference_row"),
        ("<LOC>Zib</LOC> <PER>Tolv", "ambiguous_reference_row"),
    ],
)
def test_score_spans_raises_on_a_serialized_reference_that_would_lose_data(row, expected_code):
    with pytest.raises(seqmm.InputError, match=r"references\[1\]") as error:
        seqmm.score_spans(references=['[["Zib", "LOC"]]', row], predictions=[[], []])

    assert error.value.code == expected_code
