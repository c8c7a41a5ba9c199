"""Prints results to standard output and notices to standard error, and saves plots."""

import io
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import click

from ..io.atomic_write import write_atomically
from ..models.process_group import is_main_process
from ..render.document import Document, escape_control_characters
from ..render.plain_text import to_text
from ..render.serializers import CSV_LINE_TERMINATOR, DOCUMENT_FORMATS, to_csv
from .output_paths import OutputFile
from .translation import get_supported_options, translate_for_cli

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PlotFunction = Callable[[], "Figure"]


def configure_standard_streams() -> None:
    """Write UTF-8 to files and pipes, whose default encoding on Windows is a legacy code page."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            # A label may contain characters that a terminal's encoding lacks.
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def print_text(text: str, *, to_stderr: bool = False) -> None:
    """Print non-empty `text`. Under a distributed launcher, only rank 0 prints."""
    if text and is_main_process():
        click.echo(text, err=to_stderr)


def print_csv(records: Sequence[Mapping[str, object]]) -> None:
    """Print `records` as CSV, whose rows end in CRLF on every platform."""
    text = to_csv(records)
    if not text or not is_main_process():
        return
    if sys.stdout.isatty():
        lines = text.split(CSV_LINE_TERMINATOR)
        click.echo("\n".join(map(escape_control_characters, lines)))
    else:
        # Bytes bypass the newline translation of Windows, which would double each carriage return.
        click.echo((text + CSV_LINE_TERMINATOR).encode("utf-8", "backslashreplace"), nl=False)


def print_document(document: Document, output_format: str) -> None:
    """Print `document` in one of `DOCUMENT_FORMATS`, with flags in its notes."""
    document = replace(document, notes=_translate_notices(document.notes))
    if output_format == "table":
        # click removes the styles if standard output is not a terminal.
        print_text(to_text(document, make_bold=partial(click.style, bold=True)))
    else:
        print_text(DOCUMENT_FORMATS[output_format](document))


def print_notes_and_warnings(
    notes: Sequence[str], score_warnings: Sequence[str], output_format: str
) -> None:
    """Print a result's warnings, and its notes unless `output_format` includes them."""
    if output_format not in DOCUMENT_FORMATS:
        print_notices("Note", notes)
    print_notices("Warning", score_warnings)


def print_notices(label: str, notices: Iterable[str]) -> None:
    """Print each notice to standard error, after a `label` such as "Warning"."""
    for text in _translate_notices(notices):
        print_text(f"{label}: {text}", to_stderr=True)


def _translate_notices(notices: Iterable[str]) -> list[str]:
    supported_options = get_supported_options(click.get_current_context())
    return [translate_for_cli(notice, supported_options) for notice in notices]


def save_plots(plots: Sequence[PlotFunction], files: Sequence[OutputFile]) -> None:
    """Save one of `plots` to each of `files`, if there are any. Under a launcher, rank 0 saves."""
    if not files or not is_main_process():
        return
    for plot, file in zip(plots, files, strict=True):
        image_format = file.path.suffix.removeprefix(".").lower()
        with write_atomically(file.path) as stream, warnings.catch_warnings(record=True) as caught:
            plot().savefig(stream, format=image_format)
        # Matplotlib warns once for each missing glyph, so only the first warning is printed.
        print_notices("Warning", [str(warning.message) for warning in caught[:1]])
