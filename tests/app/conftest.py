"""Fixtures for the app's tests."""

import pytest

from tests.support.samples import SAMPLE_TOKENS, format_conll


@pytest.fixture(scope="module")
def app_directory(tmp_path_factory):
    """The working directory of the app's server."""
    return tmp_path_factory.mktemp("app")


@pytest.fixture
def open_page(browser_and_url):
    """A function that opens a new session. Each test module defines `browser_and_url`."""
    from tests.browsing import open_sessions

    with open_sessions(*browser_and_url) as open_session:
        yield open_session


@pytest.fixture
def write_tag_file(write_file):
    """A function that writes a CoNLL file with the sample tokens and the given tag columns."""

    def write_columns(name, *tag_columns):
        return write_file(name, format_conll(SAMPLE_TOKENS, *tag_columns))

    return write_columns
