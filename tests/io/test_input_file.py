"""Encodings, non-text files and standard input."""

import gzip
import os

import pytest

import seqmm
from seqmm.reading import read_references
from tests.io.expectations import SAMPLE_SCORES, expect_input_error
from tests.support.processes import run_cli, run_python
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, SAMPLE_TOKENS, format_conll


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (gzip.compress(b"a O O\n" * 1000)[:-20], "corrupt_gzip"),
        (b"PK\x03\x04\x14\0\0\0xl/workbook.xml", "workbook_file"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "workbook_file"),
        (b"\x89PNG\r\n\x1a\n", "image_file"),
        (gzip.compress(b"\xff\xd8\xff\xe0"), "image_file"),
        (b"%PDF-1.7\n", "pdf_file"),
        (b"BZh91AY&SY", "archive_file"),
    ],
    ids=["truncated gzip", "xlsx", "xls", "png", "gzipped jpeg", "pdf", "bzip2"],
)
def test_score_files_raises_on_a_non_text_file(write_file, content, code):
    with expect_input_error(code, r"file\.txt: "):
        seqmm.score_files(write_file("file.txt", content))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_non_utf8_file_requires_encoding(write_file, encoding):
    text = format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS)
    path = write_file("file", text.replace("Rome", "Zürich").encode(encoding))

    assert seqmm.score_files(path, encoding=encoding).to_dict() == SAMPLE_SCORES
    with expect_input_error("invalid_encoding", "utf-8.*`encoding="):
        seqmm.score_files(path)


@pytest.fixture
def mixed_encoding_paths(write_file):
    """A reference file in UTF-8 and a prediction file in UTF-16."""
    reference_text = format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES)
    prediction_text = format_conll(SAMPLE_TOKENS, SAMPLE_PREDICTIONS)
    return write_file("a", reference_text), write_file("b", prediction_text.encode("utf-16"))


def test_cli_suggests_an_encoding_for_each_file(mixed_encoding_paths):
    assert "--encoding utf-8,utf-16" in run_cli("score", *mixed_encoding_paths).stderr


def test_per_file_options_apply_in_order(mixed_encoding_paths):
    reference_path, _ = mixed_encoding_paths
    keywords = {"encoding": "utf-8,utf-16", "reader": "conll,auto", "prediction_column": 2}

    assert seqmm.score_files(*mixed_encoding_paths, **keywords).to_dict() == SAMPLE_SCORES
    assert read_references(reference_path, **keywords).tokens == SAMPLE_TOKENS


def test_cli_reads_training_data_with_the_encoding_of_the_references(mixed_encoding_paths):
    reference_path, _ = mixed_encoding_paths
    flags = ["--encoding", "utf-8,utf-16", "--by", "seen", "--train", reference_path]
    assert run_cli("score", *mixed_encoding_paths, *flags).exit_code == 0


@pytest.mark.skipif(os.name != "posix", reason="closes a file descriptor")
def test_cli_reports_a_closed_standard_input():
    process = run_python(
        "-m", "seqmm", "score", "-", expected_status=2, preexec_fn=lambda: os.close(0)
    )
    assert "standard input: the stream is closed" in process.stderr
