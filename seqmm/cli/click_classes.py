"""Subclasses of click's group and command, for error reporting and help in sections."""

import atexit
import gc
import os
import sys
import warnings
from typing import Any

import click

from ..engine.exceptions import InputError, ScoreWarning
from ..engine.optional_dependencies import MissingDependencyError
from .output import configure_standard_streams
from .translation import get_supported_options, translate_for_cli

_HELP_WIDTH = 100
_STDOUT_DESCRIPTOR = 1
# The flags that are in no section are the most frequently used, so the help lists them first.
_HELP_SECTIONS = {
    "Reading": (
        "reference_column",
        "prediction_column",
        "token_column",
        "text_column",
        "sentence_column",
        "id_column",
        "reader",
        "delimiter",
        "header",
        "encoding",
        "align_tokens",
    ),
    "Datasets": ("config", "revision", "streaming", "limit"),
    "Model inference": (
        "tokenizer",
        "device",
        "dtype",
        "batch_size",
        "add_prefix_space",
        "save_predictions",
    ),
    "Labels": (
        "label_map",
        "prediction_label_names",
        "strip_prefix",
        "ignore_index",
        "mask_labels",
        "allow_truncated",
    ),
    "Averages": ("labels", "exclude_labels", "span_types", "zero_division", "beta"),
    "Spans": (
        "suffix",
        "partial",
        "inclusive_ends",
        "token_offsets",
        "utf16",
        "ignore_offsets",
        "min_score",
        "distinct",
        "normalize_mentions",
    ),
    "Intervals and tests": ("groups", "resamples", "seed"),
    "Additional results": ("confusions", "by", "train", "thresholds", "plot", "plot_confusions"),
    "Layout": ("level", "digits", "per_label"),
}


class _CliError(click.ClickException):
    """An error that is printed without a traceback, with the exit status of a usage error."""

    exit_code = 2


class CliCommand(click.Command):
    """A command that reports the library's errors in terms of its flags, and groups its help."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            # Results carry their warnings, and the commands print those to standard error.
            with warnings.catch_warnings(action="ignore", category=ScoreWarning):
                return super().invoke(ctx)
        except InputError as error:
            raise _CliError(translate_for_cli(error.notice, get_supported_options(ctx))) from None
        except MissingDependencyError as error:
            raise _CliError(str(error)) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            if isinstance(parameter, click.Option) and record is not None:
                records[parameter.name] = record
        sections = {}
        for title, names in _HELP_SECTIONS.items():
            sections[title] = [records.pop(name) for name in names if name in records]
        for title, section_records in {"Options": list(records.values()), **sections}.items():
            if section_records:
                with formatter.section(title):
                    formatter.write_dl(section_records)


class CliGroup(click.Group):
    """The entry point, which configures the standard streams and reports failed writes."""

    command_class = CliCommand

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # The garbage collection at exit would take longer than scoring a typical file.
        atexit.register(gc.freeze)
        configure_standard_streams()
        try:
            return super().main(*args, max_content_width=_HELP_WIDTH, **kwargs)
        except OSError as error:
            # Discard the buffered output, which would fail again when Python flushes it at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT_DESCRIPTOR)
            cli_error = _CliError(
                f"Cannot write {error.filename or 'the output'}: {error.strerror}."
            )
            cli_error.show()
            sys.exit(cli_error.exit_code)
