"""Translation of the library's notices into a command's flags."""

import click
import pytest

from seqmm.cli.main import main
from seqmm.cli.translation import get_supported_options, translate_for_cli
from seqmm.engine.exceptions import Notice
from tests.support.processes import run_cli


def get_command_options(command, **parameters):
    context = click.Context(main.commands[command])
    context.params = parameters
    return get_supported_options(context)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('Set `label_map={"O": "O"}` or `spans=False`.', "Set --label-map O=O or --no-spans."),
        (
            'Use `scheme="IO"`, `suffix=True` or `mask_labels`.',
            "Use --scheme IO, --suffix or --mask-labels.",
        ),
        ("Pass `texts`, not `other`.", "Pass the texts, not `other`."),
    ],
)
def test_option_names_become_flags(message, expected):
    assert translate_for_cli(message, get_command_options("score")) == expected


@pytest.mark.parametrize(
    ("command", "parameters", "expected"),
    [
        ("score", {}, "Invalid. Set --reader. Set --groups."),
        ("dataset", {"split": "test"}, "Invalid. Set --groups."),
        ("errors", {"split": None}, "Invalid. Set --reader."),
        ("errors", {"split": "test"}, "Invalid."),
    ],
)
def test_hints_are_dropped_if_the_command_lacks_their_flag(command, parameters, expected):
    notice = Notice("Invalid.", code="example", hint=["Set `reader`.", "Set `groups`."])
    assert translate_for_cli(notice, get_command_options(command, **parameters)) == expected


def test_hint_to_pass_tokens_is_replaced_with_a_cli_hint(write_file):
    path = write_file("tags.jsonl", '{"references": ["B-PER"], "predictions": ["O"]}')
    error_text = run_cli("score", path, "--by", "seen", "--train", path).stderr
    assert "Use input that includes the tokens. Set --token-column" in error_text
    assert "Pass the tokens" not in error_text
