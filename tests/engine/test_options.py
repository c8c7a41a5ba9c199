"""Validation of option names and values."""

import pytest

import seqmm


@pytest.mark.parametrize(
    ("options", "expected_pattern"),
    [
        ({"mode": "stirct"}, "`mode` must be .*, got 'stirct'"),
        ({"resamples": 10**9}, "`resamples` must be .*1,000,000, got 1000000000"),
    ],
)
def test_score_raises_on_invalid_option_value(options, expected_pattern):
    with pytest.raises(seqmm.InputError, match=expected_pattern) as error_info:
        seqmm.score(references=[["O"]], predictions=[["O"]], **options)

    assert error_info.value.code == "invalid_option_value"


def test_score_raises_on_unknown_option_and_suggests_a_similar_name():
    with pytest.raises(TypeError, match="Did you mean 'spans'"):
        seqmm.score(references=[["O"]], predictions=[["O"]], span=True)
