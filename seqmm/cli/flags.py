"""The flags that several commands share. The scoring flags are generated from `Options`."""

import csv
import json
from collections.abc import Callable
from typing import Any

import click

from ..engine.option_parsers import (
    BOOLEAN_PARSER,
    LABEL_LIST_PARSER,
    LABEL_MAP_PARSER,
    LABEL_NAMES_PARSER,
)
from ..engine.options import OPTION_FIELDS
from ..io.read_options import READERS
from ..models.model_options import DTYPE_NAMES
from ..render.document import DEFAULT_DIGITS, MAX_DIGITS
from ..results.mistakes import MISTAKE_KINDS
from ..results.slice_assignment import BUILTIN_SLICE_NAMES
from .translation import format_flag_name

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

MAX_CONFUSION_ROWS = 10
DEFAULT_MISTAKE_LIMIT = 50
DEFAULT_TOP_COUNT = 10


def _split_items(values: tuple[str, ...]) -> list[str]:
    """Split each value of a repeated flag at commas, with the quoting rules of CSV."""
    items = []
    for value in values:
        if value == ",":  # A single comma is a label, as in the Penn Treebank tag set.
            items.append(value)
        else:
            items += next(csv.reader([value], skipinitialspace=True), [])
    return items


def _parse_list(
    context: click.Context, flag: click.Parameter, values: tuple[str, ...]
) -> list[str] | None:
    """Return None if the flag is absent, and an empty list if its value is an empty string."""
    return _split_items(values) if values else None


def _parse_repeatable(
    context: click.Context, flag: click.Parameter, values: tuple[str, ...]
) -> str | list[str] | None:
    """Return the value of a flag, or a list of its values if it is repeated."""
    if len(values) > 1:
        return list(values)
    return values[0] if values else None


def _parse_mapping(
    context: click.Context, flag: click.Parameter, values: tuple[str, ...]
) -> dict[str, str] | None:
    """Parse OLD=NEW pairs, or one JSON object."""
    if len(values) == 1 and values[0].lstrip().startswith("{"):
        try:
            return dict(json.loads(values[0]))
        except ValueError as error:
            raise click.BadParameter(f"the value is not valid JSON: {error}") from None
    mapping = {}
    for item in _split_items(values):
        old_name, _, new_name = item.partition("=")
        if not old_name or not new_name:
            raise click.BadParameter(
                f"each item must be OLD=NEW, as in CITY=LOC,MISC=O, got {item!r}."
            )
        mapping[old_name] = new_name
    return mapping or None


def build_list_flag(*declarations: str, help: str) -> Decorator:
    """Build a flag that takes comma-separated items and may be repeated."""
    return click.option(
        *declarations, multiple=True, callback=_parse_list, metavar="A,B", help=help
    )


def build_format_flag(*other_formats: str) -> Decorator:
    """Build --format with the default "table" and these other choices."""
    return click.option(
        "--format",
        type=click.Choice(["table", *other_formats], case_sensitive=False),
        default="table",
        help="The output format.  [default: table]",
    )


def _build_switch(option_name: str, help: str) -> Decorator:
    """Build a pair such as --header/--no-header, whose value is None if neither is passed."""
    declaration = f"{format_flag_name(option_name)}/{format_flag_name(f'no_{option_name}')}"
    return click.option(declaration, default=None, help=help)


def _build_column_flag(flag_name: str, help: str, **attributes: Any) -> Decorator:
    return click.option(flag_name, metavar="N|NAME", help=help, **attributes)


def _build_scoring_flag(option_name: str) -> Decorator:
    option = OPTION_FIELDS[option_name]
    parser = option.metadata["parser"]
    help_text = option.metadata["help"]
    flag_name = format_flag_name(option_name)
    if parser is BOOLEAN_PARSER:
        return _build_switch(option_name, help_text)
    if parser is LABEL_MAP_PARSER:
        return click.option(
            flag_name, multiple=True, callback=_parse_mapping, metavar="OLD=NEW", help=help_text
        )
    if parser in (LABEL_LIST_PARSER, LABEL_NAMES_PARSER):
        return build_list_flag(flag_name, help=help_text)
    if option.default is not None:
        help_text += f"  [default: {option.default:g}]"
    return click.option(flag_name, type=parser.text_type, help=help_text)


def _combine_flags(*flags: Decorator) -> Decorator:
    """Return one decorator that adds all `flags`, which the help lists in this order."""

    def add_flags(command: Callable[..., Any]) -> Callable[..., Any]:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return add_flags


scoring_flags = _combine_flags(*map(_build_scoring_flag, OPTION_FIELDS))
column_flags = _combine_flags(
    _build_column_flag("--reference-column", "The column of the references."),
    _build_column_flag(
        "--prediction-column",
        "The column of the predictions.",
        multiple=True,
        callback=_parse_repeatable,
    ),
    _build_column_flag("--token-column", "The column of the tokens."),
    _build_column_flag("--text-column", "The column of the texts that character offsets refer to."),
)
file_flags = _combine_flags(
    _build_column_flag(
        "--column",
        "The tag column of every file, by name or by number from 1. In CoNLL-U, FEATS.Case selects"
        " one feature.",
    ),
    column_flags,
    _build_column_flag("--sentence-column", "The column of the sentence ids in a table."),
    click.option(
        "--id-column",
        metavar="NAME",
        help="The column of the ids that records are joined on, or none to pair them in order.",
    ),
    click.option(
        "--reader",
        metavar="A,B",
        help=f"The format of all files, or of each: {', '.join(READERS)}.",
    ),
    click.option("--delimiter", help="The column delimiter: a character, tab or space."),
    _build_switch("header", "Whether the first row contains the column names."),
    click.option(
        "--encoding", metavar="A,B", help="The encoding of all files, or of each.  [default: utf-8]"
    ),
    click.option(
        "--align-tokens",
        is_flag=True,
        default=None,
        help="Score tags under different tokenizations of the same characters, as one span each.",
    ),
)
split_flags = _combine_flags(
    click.option("--split", help="The split of a dataset, such as test."),
    click.option("--config", help="The configuration of the dataset."),
    click.option("--revision", help="A branch, tag or commit of the dataset."),
    click.option(
        "--streaming", is_flag=True, default=None, help="Stream the rows without caching them."
    ),
)
dataset_flags = _combine_flags(
    split_flags,
    click.option(
        "--limit", type=click.IntRange(1), metavar="N", help="Score only the first N rows."
    ),
)
model_flags = _combine_flags(
    click.option(
        "--model",
        multiple=True,
        callback=_parse_repeatable,
        help="A token-classification model to run: a Hub name or a directory.",
    ),
    click.option("--tokenizer", help="The model's tokenizer.  [default: the model's own]"),
    click.option("--device", help="The torch device.  [default: an accelerator, if available]"),
    click.option(
        "--dtype",
        type=click.Choice(DTYPE_NAMES),
        help="The floating-point type of the weights.  [default: the model's own]",
    ),
    click.option(
        "--batch-size",
        type=click.IntRange(1),
        metavar="N",
        help="The number of windows in a batch.  [default: depends on the device]",
    ),
    _build_switch(
        "add_prefix_space", "Add a space before each word.  [default: the tokenizer's setting]"
    ),
    click.option(
        "--save-predictions", metavar="FILE", help="Write the model's predictions as JSON Lines."
    ),
)
result_flags = _combine_flags(
    click.option(
        "--groups",
        metavar="COLUMN",
        help="Treat groups of sequences, such as documents, as the independent units.",
    ),
    click.option(
        "--digits",
        type=click.IntRange(0, MAX_DIGITS),
        metavar="N",
        help=f"The number of decimal places in a table.  [default: {DEFAULT_DIGITS}]",
    ),
    click.option("--plot", metavar="FILE", help="Plot the scores to a .png, .svg or .pdf file."),
)
mistake_flags = _combine_flags(
    build_list_flag(
        "--type", "--types", "types", help="List only mistakes with these span types or labels."
    ),
    build_list_flag(
        "--kind",
        "--kinds",
        "kinds",
        help=f"List only these kinds of mistake: {', '.join(MISTAKE_KINDS.values())}.",
    ),
    click.option(
        "--limit",
        "mistake_limit",  # The library's `limit` is the number of dataset rows.
        type=click.IntRange(0),
        metavar="N",
        help="List the first N mistakes."
        f"  [default: {DEFAULT_MISTAKE_LIMIT} in a table, otherwise all]",
    ),
    click.option(
        "--top",
        type=click.IntRange(0),
        metavar="N",
        help=f"Rank the N most frequent mistakes in a table.  [default: {DEFAULT_TOP_COUNT}]",
    ),
)
report_flags = _combine_flags(
    build_format_flag("json", "csv", "markdown", "latex", "conlleval"),
    click.option(
        "--level", type=click.Choice(["token", "span"]), help="Print only this level's table."
    ),
    click.option(
        "--confusions",
        is_flag=True,
        help=f"List the {MAX_CONFUSION_ROWS} most frequent confusions.",
    ),
    build_list_flag(
        "--by", help=f"Add a table of slices: {', '.join(BUILTIN_SLICE_NAMES)} or a column."
    ),
    click.option("--train", metavar="FILE|SPLIT", help="The training data, for --by seen."),
    click.option(
        "--thresholds", is_flag=True, help="Add the score threshold with the highest span F1."
    ),
    result_flags,
    click.option(
        "--plot-confusions", metavar="FILE", help="Plot the confusion matrix as a heat map."
    ),
)
