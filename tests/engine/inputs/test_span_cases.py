"""The model-labelled cases of span_cases.json, through every way to score spans."""

import json
import pickle
from functools import partial
from pathlib import Path

import pytest

import seqmm
from tests.engine.span_samples import convert_to_dicts

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

CASES = json.loads(Path(__file__).with_name("span_cases.json").read_text(encoding="utf-8"))
VALID_CASES = [pytest.param(case, id=case["id"]) for case in CASES if "raises" not in case]
INVALID_CASES = [pytest.param(case, id=case["id"]) for case in CASES if "raises" in case]


def get_case_inputs(case):
    return {name: case[name] for name in ("references", "predictions", "texts")}


def build_record(references, predictions, texts):
    """Convert inputs that have one row to a record of a file or a dataset."""
    return {"text": texts[0], "gold": references[0], "prediction": predictions[0]}


def score_with_pickled_scorer(**inputs):
    scorer = seqmm.Scorer()
    scorer.update(**inputs)
    return pickle.loads(pickle.dumps(scorer)).report()


def score_as_dataset(**inputs):
    import datasets

    # Arrow cannot store triples, because their items have different types.
    record = build_record(**inputs)
    record["gold"] = convert_to_dicts(record["gold"])
    prediction = record["prediction"]
    if isinstance(prediction, list) and isinstance(prediction[0], list):
        record["prediction"] = json.dumps(prediction)
    return seqmm.score_dataset(datasets.Dataset.from_list([record]))


@pytest.fixture(params=["score_spans", "score", "groups", "Scorer", "metric", "file", "dataset"])
def score_inputs(request, load_metric, write_file):
    """A function that scores `references`, `predictions` and `texts` through one interface."""

    def score_with_metric(**inputs):
        return load_metric("offsets").compute(**inputs)

    def score_as_file(**inputs):
        path = write_file("records.jsonl", json.dumps(build_record(**inputs)))
        return seqmm.score_files(path)

    functions = {
        "score_spans": seqmm.score_spans,
        "score": seqmm.score,
        "groups": partial(seqmm.score, groups=["a"]),
        "Scorer": score_with_pickled_scorer,
        "metric": score_with_metric,
        "file": score_as_file,
        "dataset": score_as_dataset,
    }
    return functions[request.param]


@pytest.mark.parametrize("case", VALID_CASES)
def test_valid_case_has_the_expected_scores_in_every_interface(case, score_inputs):
    scores = score_inputs(**get_case_inputs(case))

    assert {key: scores[key] for key in case["expect"]} == case["expect"]


@pytest.mark.parametrize("case", INVALID_CASES)
def test_invalid_case_raises_in_every_interface(case, score_inputs):
    with pytest.raises(seqmm.InputError):
        score_inputs(**get_case_inputs(case))
