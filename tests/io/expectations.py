"""The expected scores of the sample data, and an assertion on errors, for the parsers' tests."""

from contextlib import contextmanager

import pytest
from seqeval.metrics import f1_score

import seqmm
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES

SAMPLE_SPAN_F1 = pytest.approx(f1_score(SAMPLE_REFERENCES, SAMPLE_PREDICTIONS))
SAMPLE_SCORES = seqmm.score(
    references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS, spans=True
).to_dict()


@contextmanager
def expect_input_error(code, match=None):
    """Assert that the block raises an `InputError` with `code`, whose text matches `match`."""
    with pytest.raises(seqmm.InputError, match=match) as raised:
        yield
    assert raised.value.code == code, f"got {raised.value.code}: {raised.value}"
