"""Output files are checked before any work, and never replace an input."""

import sys

import pytest

from tests.support.processes import run_cli, run_python


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    """Create input files whose suffix a plot could have, in the working directory."""
    monkeypatch.chdir(tmp_path)
    for name in ("gold.svg", "pred.svg", "train.svg", "f1.seen.svg"):
        (tmp_path / name).write_text("Ana B-PER\n\nRome B-LOC\n")
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset/test.jsonl").write_text('{"tokens": ["Ana"], "tags": ["B-PER"]}\n')


def read_directory(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command_line", "flag", "path"),
    [
        ("score gold.svg pred.svg", "--plot", "gold.svg"),
        ("score gold.svg pred.svg", "--plot", "./dataset/../pred.svg"),
        ("score gold.svg pred.svg", "--plot-confusions", "gold.svg"),
        ("score gold.svg pred.svg --by seen --train train.svg", "--plot", "train.svg"),
        ("score gold.svg f1.seen.svg --by seen,span_length --train train.svg", "--plot", "f1.svg"),
        ("compare gold.svg a=pred.svg b=train.svg", "--plot", "train.svg"),
        ("score gold.svg --model ./none", "--save-predictions", "gold.svg"),
        (
            "score gold.svg --model ./none --by seen --train train.svg",
            "--save-predictions",
            "train.svg",
        ),
        ("errors gold.svg --model ./none", "--save-predictions", "gold.svg"),
        ("diff gold.svg pred.svg --model ./none", "--save-predictions", "pred.svg"),
        ("compare gold.svg pred.svg --model ./none", "--save-predictions", "pred.svg"),
        ("dataset dataset --model ./none", "--save-predictions", "dataset/test.jsonl"),
    ],
)
def test_output_path_that_is_an_input_is_an_error(tmp_path, command_line, flag, path):
    contents = read_directory(tmp_path)
    result = run_cli(*command_line.split(), flag, path)
    assert result.exit_code == 2
    assert "would overwrite the input" in result.stderr
    assert f"Set {flag} to another path" in result.stderr
    assert result.stdout == ""
    assert read_directory(tmp_path) == contents


@pytest.mark.skipif(sys.platform != "linux", reason="requires /dev/stdin")
def test_output_path_that_is_standard_input_is_an_error(tmp_path):
    arguments = ["score", "-", "pred.svg", "--plot", "gold.svg"]
    with (tmp_path / "gold.svg").open() as file:
        process = run_python("-m", "seqmm", *arguments, stdin=file, expected_status=2)
    assert "would overwrite the input" in process.stderr


def test_two_outputs_with_one_path_are_an_error():
    flags = ["--plot", "out.svg", "--plot-confusions", "./out.svg"]
    result = run_cli("score", "gold.svg", "pred.svg", *flags)
    assert result.exit_code == 2
    assert "Set --plot-confusions to another path" in result.stderr


@pytest.mark.parametrize("command", ["score", "compare"])
def test_missing_plot_directory_is_reported_before_the_input_is_read(command):
    result = run_cli(command, "missing.conll", "--plot", "missing/f1.png")
    assert result.exit_code == 2
    assert "Cannot write missing" in result.stderr
    assert result.stdout == ""


def test_existing_output_file_is_replaced(tmp_path):
    result = run_cli("score", "gold.svg", "pred.svg", "--plot", "train.svg")
    assert result.exit_code == 0
    assert "<svg" in (tmp_path / "train.svg").read_text()
