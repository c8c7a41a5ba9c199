"""Fixtures that the tests of the Hugging Face integration share."""

import pytest

from tests.support.samples import LABEL_NAMES


@pytest.fixture(scope="module")
def span_metric(load_metric):
    """The metric with the sample's label names and with span scores."""
    return load_metric(label_names=LABEL_NAMES, spans=True)
