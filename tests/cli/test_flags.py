"""Parsing of flags, the help, and errors for invalid arguments."""

import re

import pytest

import seqmm
from seqmm.cli.main import main
from seqmm.engine.options import OPTION_FIELDS
from seqmm.io.read_options import DATASET_OPTION_NAMES, FILE_OPTION_NAMES
from seqmm.models.model_options import MODEL_OPTION_NAMES
from tests.cli.helpers import collapse_whitespace, run_cli_as_json
from tests.support.paths import SAMPLE_FILE
from tests.support.processes import run_cli
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES


def test_help_lists_a_flag_for_every_scoring_option():
    help_text = run_cli("score", "--help").stdout
    for option_name in OPTION_FIELDS:
        assert f"--{option_name.replace('_', '-')}" in help_text


@pytest.mark.parametrize(
    ("command", "option_names"), [("score", FILE_OPTION_NAMES), ("dataset", DATASET_OPTION_NAMES)]
)
def test_command_has_a_flag_for_every_reading_and_model_keyword(command, option_names):
    flag_names = {parameter.name for parameter in main.commands[command].params}
    assert {*option_names, *MODEL_OPTION_NAMES} - flag_names == {"progress"}


@pytest.mark.parametrize("command", main.commands)
def test_help_lists_common_flags_before_the_sections(command):
    help_text = run_cli(command, "--help").stdout
    first_section = help_text.split("Options:\n")[1].split("\n\n")[0]
    assert "--format" in first_section
    assert "--utf16" not in first_section
    assert "\nSpans:\n" in help_text


@pytest.mark.parametrize("command", main.commands)
def test_help_lists_each_flag_once(command):
    help_text = run_cli(command, "--help").stdout
    for parameter in main.commands[command].params:
        flag_name = parameter.opts[0]
        if flag_name.startswith("--"):
            assert len(re.findall(rf"(?m)^  {flag_name}[ ,]", help_text)) == 1, flag_name


def test_scoring_flags_equal_the_library_options(sample_paths):
    flags = ["--label-map", "PER=LOC", "--exclude-labels", "O,I-LOC", "--zero-division", "nan"]
    flags += ["--beta", "2", "--no-per-label", "--no-spans"]
    expected = seqmm.score(
        references=SAMPLE_REFERENCES,
        predictions=SAMPLE_PREDICTIONS,
        label_map={"PER": "LOC"},
        exclude_labels=["O", "I-LOC"],
        zero_division="nan",
        beta=2,
        per_label=False,
    )
    scores = run_cli_as_json("score", *sample_paths, *flags)
    assert scores == expected.to_dict() | {"signature": expected.signature}


def test_numbers_in_label_lists_are_label_ids(write_file):
    path = write_file("ids", "a 1 1\nb 2 1\nc 0 2\n")
    flags = ["--label-names", "PAD,O,B-x", "--mask-labels", "0", "--labels", "1"]
    scores = run_cli_as_json("score", path, *flags)
    assert scores["tokens"] == 2
    assert scores["macro_labels"] == 1
    assert scores["label/O/fp"] == 1


@pytest.mark.parametrize(
    ("argument", "hint_text", "expected_accuracy"),
    [("PAD", "--mask-labels PAD", 0), ("", "--mask-labels ''", 0.5)],
)
def test_each_hint_for_padding_resolves_the_error(
    write_file, argument, hint_text, expected_accuracy
):
    path = write_file("both", "Ana A B\nBo B A\nx PAD PAD\nx PAD PAD\n")
    assert hint_text in collapse_whitespace(run_cli("score", path, "--no-header").stderr)
    scores = run_cli_as_json("score", path, "--no-header", "--mask-labels", argument)
    assert scores["accuracy"] == expected_accuracy


@pytest.mark.parametrize(
    ("command_line", "expected_text"),
    [
        ("score missing.conll", "missing.conll: the file cannot be read"),
        ("score docs", "no .ann files"),
        ("score - -", "only once"),
        ("score FILE --mode strict", "--scheme"),
        ("score FILE --scheme bioo", "--scheme must be one of"),
        ("score FILE --column 9", "numbered 1 to 3"),
        ("score FILE --encoding klingon", "klingon"),
        ("score FILE --label-map PER", "OLD=NEW"),
        ("score FILE --label-map {", "not valid JSON"),
        ("score FILE --plot a.gif", "--plot must end in .png"),
        (
            "score FILE --confusions --format json",
            "--confusions is not supported with --format json",
        ),
        ("score FILE --by span_length --format conlleval", "not supported with --format conlleval"),
        ("score FILE --by span_length --thresholds --format csv", "combined with --format csv"),
        ("score FILE --by seen", "--train"),
        ("score FILE --train FILE", "--by seen"),
        ("score FILE --by odd", "'span_length'"),
        ("score FILE --thresholds", '"score"'),
        ("score FILE --no-spans --level span", "Set --spans"),
        ("score FILE --model a --model b", "--model must be passed once"),
        ("score FILE FILE --model a", "--model is not supported together with a prediction file"),
        ("errors FILE --kind odd", "'wrong_type'"),
        ("errors FILE --top 3 --format csv", "--top is not supported with --format csv"),
        ("errors FILE --split test --reader csv", "--reader applies only to files"),
        ("errors FILE FILE --split test", "not supported with --split"),
        ("diff FILE FILE", "exactly two systems, got 1"),
        ("diff FILE FILE FILE FILE", "exactly two systems, got 3"),
        ("diff FILE FILE FILE --top 3 --format json", "--top is not supported with --format json"),
        ("score FILE --batch-size 8", "--model is required for --batch-size"),
        ("score FILE --dtype float16", "--model is required for --dtype"),
        ("score FILE --token-offsets odd", "--token-offsets must be one of"),
        ("compare FILE FILE --column 2", "two systems"),
        ("compare FILE FILE FILE --limit 3", "--limit applies only to datasets"),
    ],
)
def test_invalid_arguments_print_an_error_and_exit_with_status_2(command_line, expected_text):
    arguments = [SAMPLE_FILE if word == "FILE" else word for word in command_line.split()]
    result = run_cli(*arguments)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert expected_text in result.stderr
    assert "`" not in result.stderr  # Every option name was translated to a flag.
