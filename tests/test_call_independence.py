"""The caches of options and labels never let one call affect the result of another."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import seqmm
from seqmm.engine.huggingface.configurations import MetricConfiguration
from seqmm.metrics import classification_report, f1_score

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")


def compute_f1_with_configuration(configuration, references, predictions):
    accumulator = configuration.count_all_batches({}, references, predictions, None, None)
    return configuration.summarize_counts(accumulator).overall["span_micro_f1"]


@pytest.fixture(params=["function", "metric"])
def compute_f1(request):
    if request.param == "function":
        return f1_score
    configuration = MetricConfiguration({"spans": True})
    return lambda *inputs: compute_f1_with_configuration(configuration, *inputs)


def test_unprefixed_prediction_is_accepted_if_only_a_previous_call_had_its_type(compute_f1):
    compute_f1([["B-PER"]], [["B-PER"]])
    assert compute_f1([["B-LOC", "O"]], [["B-LOC", "PER"]]) == 1


def test_unprefixed_prediction_raises_although_a_previous_call_accepted_it(compute_f1):
    compute_f1([["B-PER"]], [["B-PER"]])
    compute_f1([["B-LOC", "O"]], [["B-LOC", "PER"]])
    with pytest.raises(seqmm.InputError) as raised:
        compute_f1([["B-PER"]], [["PER"]])
    assert raised.value.code == "missing_tag_prefix"


def test_pending_batches_do_not_have_the_types_of_a_previous_call():
    configuration = MetricConfiguration({"spans": True})
    compute_f1_with_configuration(configuration, [["B-PER"]], [["B-PER"]])
    configuration.add_batch([["B-LOC"]], [["B-LOC"]])
    assert compute_f1_with_configuration(configuration, [["O"]], [["PER"]]) == 1


def test_report_omits_the_types_of_a_previous_call():
    classification_report([["B-PER"]], [["B-PER"]])
    report = classification_report([["B-LOC"]], [["B-LOC"]], output_dict=True)
    assert list(report) == ["LOC", "micro avg", "macro avg", "weighted avg"]


def test_mode_of_a_previous_call_does_not_apply():
    inputs = ([["B-PER"]], [["I-PER"]])
    assert f1_score(*inputs, mode="strict", scheme="IOB2") == 0
    assert f1_score(*inputs, scheme="IOB2") == 1


@pytest.mark.parametrize("zero_division", [-0.0, [0.0]])
def test_f1_score_raises_on_invalid_zero_division_after_a_valid_one(zero_division):
    f1_score([["B-PER"]], [["B-PER"]], zero_division=0.0)
    with pytest.raises(seqmm.InputError) as raised:
        f1_score([["B-PER"]], [["B-PER"]], zero_division=zero_division)
    assert raised.value.code == "invalid_option_value"


def test_f1_score_accepts_an_option_value_that_is_not_cached():
    assert f1_score([["PER-B"]], [["PER-B"]], suffix=np.True_) == 1


def test_zero_division_warning_is_emitted_by_every_call():
    with warnings.catch_warnings(record=True) as emitted:
        warnings.simplefilter("always")
        f1_score([["O"]], [["O"]])
        f1_score([["O"]], [["O"]])
    assert [warning.message.code for warning in emitted] == ["span_zero_division"] * 2


def test_concurrent_calls_return_their_own_types():
    def get_first_type(index):
        tags = [[f"B-TYPE{index}"]]
        return next(iter(classification_report(tags, tags, output_dict=True)))

    with ThreadPoolExecutor(4) as executor:
        first_types = list(executor.map(get_first_type, range(300)))
    assert first_types == [f"TYPE{index}" for index in range(300)]
