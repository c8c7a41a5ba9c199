"""Rewrites the library's errors, warnings and notes in terms of a command's flags."""

import shlex
from collections.abc import Collection
from functools import partial

import click

from ..engine.exceptions import Notice
from ..engine.inputs.literals import try_parse_literal
from ..engine.messages import drop_unsupported_hints, replace_option_names
from ..io.read_options import DATASET_OPTION_NAMES, FILE_OPTION_NAMES
from ..render.document import escape_control_characters

# Parameters of the library whose values the CLI reads from its input.
_INPUT_DESCRIPTIONS = {"tokens": "the tokens", "texts": "the texts"}
_TOKEN_HINTS = (
    "Use input that includes the tokens.",
    "Set `token_column` if their column was not detected.",
)
_TEXT_HINTS = (
    "Use input that includes the text of each sequence.",
    "Set `text_column` if its column was not detected.",
)
# The library's hints for these codes say to pass `tokens` or `texts`, which are not flags.
_HINTS_BY_CODE = {
    "tokens_required": _TOKEN_HINTS,
    "slice_requires_words": _TOKEN_HINTS,
    "texts_required": _TEXT_HINTS,
    "span_not_on_token_boundaries": _TEXT_HINTS,
}


def format_flag_name(option_name: str) -> str:
    """Return the flag of a library option, such as --label-map for `label_map`."""
    return f"--{option_name.replace('_', '-')}"


def get_supported_options(context: click.Context) -> set[str]:
    """Return the names of the library options that the running command accepts as flags."""
    flags = [flag for flag in context.command.params if isinstance(flag, click.Option)]
    option_names = {flag.name for flag in flags if flag.name}
    if context.params.get("split") is not None:
        option_names -= FILE_OPTION_NAMES - DATASET_OPTION_NAMES
    return option_names


def translate_for_cli(text: str, supported_options: Collection[str]) -> str:
    """Replace option names with flags, and drop the hints that name an unsupported option."""
    if isinstance(text, Notice):
        notice = text.with_hints(_HINTS_BY_CODE.get(text.code, text.hints))
        text = drop_unsupported_hints(notice, supported_options)
    text = replace_option_names(text, partial(_translate_option, supported_options))
    return escape_control_characters(text)


def _translate_option(
    supported_options: Collection[str], option_name: str, value_text: str | None
) -> str | None:
    """Return the flag and its argument for an option and its value in Python syntax."""
    if option_name not in supported_options:
        return _INPUT_DESCRIPTIONS.get(option_name)
    value = True if value_text is None else try_parse_literal(value_text, default=value_text)
    if value is True:
        return format_flag_name(option_name)
    if value is False:
        return format_flag_name(f"no_{option_name}")
    return f"{format_flag_name(option_name)} {shlex.quote(_format_argument(value))}"


def _format_argument(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(f"{old}={new}" for old, new in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value)
