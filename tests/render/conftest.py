"""The report that the rendering tests share."""

import pytest

import seqmm
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES


@pytest.fixture(scope="module")
def detailed_report():
    """A report of the sample with partial credit, F-beta and intervals."""
    return seqmm.score(
        references=SAMPLE_REFERENCES,
        predictions=SAMPLE_PREDICTIONS,
        partial=True,
        beta=2,
        confidence=0.9,
    )
