"""Skipping of tests whose optional resource is missing."""

import os

import pytest


def skip_unless_ci(reason):
    """Skip the test, or fail it in CI, where every resource must be installed."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
