"""The CLI as a subprocess: its standard streams, signals and imports."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from subprocess import PIPE

import pytest

import seqmm
from tests.support.paths import SAMPLE_FILE
from tests.support.processes import run_python
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, SAMPLE_TOKENS, format_conll

SLOW_PACKAGES = {"evaluate", "datasets", "torch", "pandas", "sklearn", "gradio", "matplotlib"}
SCORE_COMMAND = [sys.executable, "-m", "seqmm", "score"]
WINDOWS_STREAMS_PROGRAM = r"""
import sys
from seqmm.cli.main import main
for stream in (sys.stdout, sys.stderr):
    stream.reconfigure(encoding="cp1252", newline="\r\n")
main()
"""


def parse_imported_packages(importtime_log):
    module_names = [line.split("|")[-1].strip() for line in importtime_log.splitlines()]
    return {name.partition(".")[0] for name in module_names}


def test_scoring_standard_input_imports_no_slow_package():
    conll_text = format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS)
    arguments = ["score", "-", "--spans", "--format", "json"]
    expected = seqmm.score(references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS, spans=True)

    process = run_python("-X", "importtime", "-m", "seqmm", *arguments, input=conll_text)

    assert json.loads(process.stdout) == expected.to_dict() | {"signature": expected.signature}
    imported_packages = parse_imported_packages(process.stderr)
    assert "numpy" in imported_packages
    assert not imported_packages & SLOW_PACKAGES


def test_table_has_no_ansi_styles_in_a_pipe():
    output = run_python("-m", "seqmm", "score", SAMPLE_FILE).stdout
    assert "\x1b" not in output
    for expected_text in ("\nmicro ", "\nmacro ", "\nB-LAW ", "\nSpans: "):
        assert expected_text in output


def run_with_windows_streams(*arguments):
    """Return the bytes of both streams, which start with the settings that Windows gives a pipe."""
    command = [sys.executable, "-c", WINDOWS_STREAMS_PROGRAM, *arguments]
    process = subprocess.run(command, capture_output=True, check=False)
    return process.stdout, process.stderr


def test_redirected_table_is_utf8_with_the_platform_line_ending(write_file):
    path = write_file("both", "a B-인물 B-인물\nb O B-인물\n")
    stdout, _ = run_with_windows_streams("score", path)
    assert "\r\nB-인물 " in stdout.decode("utf-8")
    assert b"\r\r" not in stdout


def test_redirected_error_is_utf8():
    _, stderr = run_with_windows_streams("score", "인물.conll")
    assert "인물.conll" in stderr.decode("utf-8")


def test_redirected_csv_has_crlf_after_each_row_and_unchanged_cells(write_file):
    text = "인물\n\x1b[1mbold"
    record = {"text": text, "gold": [[0, len(text), "PER"]], "predictions": []}
    path = write_file("both.jsonl", json.dumps(record))

    stdout, _ = run_with_windows_streams("errors", path, "--format", "csv")

    [row] = csv.DictReader(io.StringIO(stdout.decode("utf-8"), newline=""))
    assert row["text"] == text
    assert stdout.endswith(b"\r\n")
    assert stdout.count(b"\r") == 2


@pytest.mark.skipif(os.name != "posix", reason="requires a pseudo-terminal")
@pytest.mark.parametrize("output_format", ["table", "csv"])
def test_terminal_receives_escapes_for_unsupported_characters(write_file, output_format):
    path = write_file("both", "\x1b[31m인 B-PER O\n")
    command = [sys.executable, "-m", "seqmm", "errors", path, "--format", output_format]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    controller_descriptor, terminal_descriptor = os.openpty()
    try:
        subprocess.run(command, stdout=terminal_descriptor, env=environment, check=True)
        assert rb"\x1b[31m\uc778" in os.read(controller_descriptor, 4096)
    finally:
        os.close(controller_descriptor)
        os.close(terminal_descriptor)


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals")
def test_interrupt_produces_no_output_and_no_file(tmp_path):
    command = [*SCORE_COMMAND, "-", "--plot", tmp_path / "scores.png"]
    # A process that a shell starts in the background inherits a handler that ignores SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdin=PIPE, stdout=PIPE, stderr=PIPE, preexec_fn=restore_sigint
    ) as process:
        # The input exceeds the pipe's buffer, so `write` returns only once the command is reading.
        process.stdin.write(b"a O O\nb O O\n\n" * 100_000)
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate()
    assert process.returncode == 1
    assert stdout == b""
    assert stderr.strip() == b"Aborted!"
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="requires /dev/full")
def test_full_disk_prints_one_error_and_exits_with_status_2(sample_paths):
    with Path("/dev/full").open("w") as full_device:
        process = subprocess.run([*SCORE_COMMAND, *sample_paths], stdout=full_device, stderr=PIPE)
    assert process.returncode == 2
    assert process.stderr == b"Error: Cannot write the output: No space left on device.\n"
