"""The worked cases in cases.json, scored by the function and by each way of using the metric."""

import json
import re
from pathlib import Path

import pytest

import seqmm

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())
VALID_CASES = {case["id"]: case for case in CASES if "error" not in case}
INVALID_CASES = {case["id"]: case for case in CASES if "error" in case}

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")


def get_inputs(case):
    return {"references": case["references"], "predictions": case["predictions"]}


def score_with_function(case, load_metric):
    return seqmm.score(**get_inputs(case), **case["options"]).to_dict()


def score_with_load_options(case, load_metric):
    return load_metric(**case["options"]).compute(**get_inputs(case))


def score_with_compute_options(case, load_metric):
    return load_metric().compute(**get_inputs(case), **case["options"])


def score_one_sequence_at_a_time(case, load_metric):
    is_batch = isinstance(case["references"][0], list)
    if not is_batch:
        return score_with_load_options(case, load_metric)
    metric = load_metric(**case["options"])
    for reference, prediction in zip(case["references"], case["predictions"], strict=True):
        metric.add(reference=reference, prediction=prediction)
    return metric.compute()


BATCH_SCORERS = [score_with_function, score_with_load_options, score_with_compute_options]


@pytest.mark.parametrize("score_case", [*BATCH_SCORERS, score_one_sequence_at_a_time])
@pytest.mark.parametrize("case", VALID_CASES.values(), ids=VALID_CASES)
def test_valid_case_has_expected_scores(case, score_case, load_metric):
    scores = score_case(case, load_metric)

    selected_scores = {key: scores[key] for key in case["expect"]}
    assert selected_scores == pytest.approx(case["expect"], abs=5e-5)
    assert {type(value) for value in scores.values()} == {int, float}


@pytest.mark.parametrize("score_case", BATCH_SCORERS)
@pytest.mark.parametrize("case", INVALID_CASES.values(), ids=INVALID_CASES)
def test_invalid_case_raises_expected_error(case, score_case, load_metric):
    with pytest.raises(seqmm.InputError) as error_info:
        score_case(case, load_metric)

    for pattern in case["error"]:
        assert re.search(pattern, str(error_info.value))
