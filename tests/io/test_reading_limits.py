"""The parsers' documented limits, and their memory use and CPU time near those limits."""

import gzip
import json
import os
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqmm
from seqmm.io.formats import brat
from seqmm.io.input_file import InputFile
from tests.io.expectations import expect_input_error
from tests.io.layouts import format_json_lines
from tests.support.processes import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux resource limits")

RESOURCE_LIMITED_SCRIPT = """
import resource, sys, seqmm, seqmm.io.registry, seqmm.io.corpus_builder
from pathlib import Path
used_bytes = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used_bytes + 120 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
try:
    print(seqmm.score_files(sys.argv[1])["sequences"])
except seqmm.InputError as error:
    print(error.code, error)
"""
LONG_TOKEN = "w" * 100
JSON_SEQUENCE = json.dumps({"tokens": [LONG_TOKEN] * 20, "tags": ["O"] * 20, "pred": ["O"] * 20})
CONLL_SEQUENCE = f"{LONG_TOKEN} O O\n" * 20
SEQUENCE_COUNT = 60_000  # More than 120 MB in each format.


def score_with_resource_limits(path):
    """Score and delete `path`. Return the sequence count as text, or the error's code and text."""
    # Arrow's own allocator reserves more memory than the limit allows.
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    try:
        return run_python("-c", RESOURCE_LIMITED_SCRIPT, path, env=environment).stdout
    finally:
        path.unlink()


@pytest.mark.parametrize("sequence", [JSON_SEQUENCE, CONLL_SEQUENCE], ids=["JSON Lines", "CoNLL"])
def test_file_larger_than_the_memory_limit_is_scored(write_file, sequence):
    path = write_file("a", f"{sequence}\n" * SEQUENCE_COUNT)
    assert score_with_resource_limits(path) == f"{SEQUENCE_COUNT}\n"


def test_oversized_file_raises_before_it_is_loaded(write_file):
    path = write_file("a", "w O O\n")
    os.truncate(path, 2**30 + 1)  # A sparse file.

    output = score_with_resource_limits(path)

    assert output.startswith("file_too_large ")
    assert "1,073,741,824 bytes" in output
    assert "Scorer" in output


def test_size_limit_applies_to_decompressed_gzip_data(write_file):
    path = str(write_file("a", gzip.compress(b"w O O\n\n" * 1000)))
    assert seqmm.score_files(InputFile(path, "a", max_bytes=7000))["sequences"] == 1000
    with expect_input_error("file_too_large", "6,999 bytes"):
        seqmm.score_files(InputFile(path, "a", max_bytes=6999))


def test_size_limit_applies_to_decompressed_parquet_data(tmp_path):
    tag_rows = [["O"]] * 100 + [["O"] * 100_000]
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"tags": tag_rows, "pred": tag_rows}), path)
    with expect_input_error("file_too_large", "100,000 bytes"):
        seqmm.score_files(InputFile(str(path), "a.parquet", max_bytes=100_000))


def test_json_reader_raises_on_too_many_keys(write_file):
    records = [{f"k{key_index}": ["O"]} for key_index in range(99_999)]

    output = score_with_resource_limits(write_file("a", format_json_lines(records)))

    assert output.startswith("too_many_columns ")
    assert "1,000 columns" in output


def test_directory_limit_counts_a_symlink_loop_as_one_entry(write_file, tmp_path, monkeypatch):
    monkeypatch.setattr(brat, "MAX_FILES", 4)
    (tmp_path / "loop").symlink_to(tmp_path)
    for name in ["a.ann", "b.ann", "c.ann"]:
        write_file(name, "T1\tx 0 1\tw\n")
    assert seqmm.score_files(tmp_path, tmp_path)["sequences"] == 3

    write_file("d.ann", "")
    with expect_input_error("too_many_files", "4 files"):
        seqmm.score_files(tmp_path, tmp_path)
