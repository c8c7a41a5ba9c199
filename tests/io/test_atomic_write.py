"""Checks of output paths."""

import os

import pytest

from seqmm.io.atomic_write import check_output_path
from tests.io.expectations import expect_input_error


@pytest.mark.parametrize("create_link", [os.link, os.symlink])
def test_check_output_path_raises_on_a_link_to_an_input(write_file, tmp_path, create_link):
    input_path = write_file("references.conll", "Ada B-PER\n")
    create_link(input_path, tmp_path / "link")
    with expect_input_error("output_overwrites_input", "references.conll.*`plot`"):
        check_output_path(tmp_path / "link", [input_path], "plot")


def test_check_output_path_raises_on_an_existing_file_of_an_input_directory(write_file, tmp_path):
    with expect_input_error("output_overwrites_input"):
        check_output_path(write_file("test.jsonl", "{}"), ["-", None, tmp_path])


def test_check_output_path_raises_on_a_missing_directory(tmp_path):
    with expect_input_error("output_not_writable"):
        check_output_path(tmp_path / "missing" / "saved.jsonl", [])


def test_check_output_path_accepts_a_new_file_and_leaves_nothing(tmp_path):
    check_output_path(tmp_path / "saved.jsonl", [tmp_path])
    assert list(tmp_path.iterdir()) == []
