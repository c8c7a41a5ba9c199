"""The `seqmm` command and its subcommands."""

from dataclasses import replace
from typing import Any

import click

from ..corpus import Corpus
from ..engine.exceptions import InputError
from ..engine.version import VERSION
from ..reading import read_file_with_optional_predictions
from ..render.document import DEFAULT_DIGITS
from ..render.serializers import DOCUMENT_FORMATS, to_json, to_json_lines
from ..results.comparison import Comparison
from ..results.corpus_comparison import CorpusComparison
from ..results.error_diff import ErrorDiff
from ..results.mistakes import Mistakes
from . import flags, output
from .click_classes import CliGroup
from .data_sources import CliArgs, DataSource, SystemArgument
from .output_paths import list_plot_files
from .report_command import run_report_command


@click.group(cls=CliGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="seq_micro_macro")
def main() -> None:
    """Score sequence taggers by token and by entity span.

    Files may be CoNLL columns, CoNLL-U, CSV, TSV, JSON, JSON Lines, Parquet, lines of tags, brat
    or PubTator, and - is standard input.
    """


@main.command("score")
@click.argument("references")
@click.argument("predictions", required=False)
@flags.file_flags
@flags.model_flags
@flags.report_flags
@flags.scoring_flags
def score_files(references: str, predictions: str | None, **cli_args: Any) -> None:
    """Score PREDICTIONS or a --model against REFERENCES, or one file that contains both.

    \b
    seqmm score gold.conll system.conll
    seqmm score gold.conllu system.conllu --column XPOS --format json
    seqmm score gold.conll system.conll --by span_length --by seen --train train.conll
    """
    system_paths = [predictions] if predictions else []
    run_report_command(DataSource.from_files(references, system_paths, cli_args), cli_args)


@main.command("dataset")
@click.argument("name")
@flags.dataset_flags
@flags.column_flags
@flags.model_flags
@flags.report_flags
@flags.scoring_flags
def score_dataset(name: str, **cli_args: Any) -> None:
    """Score a model or a column on the dataset NAME, from the Hub or in a directory.

    \b
    seqmm dataset lhoestq/conll2003 --split test --model dslim/bert-base-NER
    """
    run_report_command(DataSource.from_dataset(name, cli_args), cli_args)


@main.command("errors")
@click.argument("references")
@click.argument("predictions", required=False)
@flags.mistake_flags
@flags.build_format_flag("jsonl", "csv", "markdown", "latex")
@flags.file_flags
@flags.split_flags
@flags.model_flags
@flags.scoring_flags
def list_mistakes(references: str, predictions: str | None, **cli_args: Any) -> None:
    """List each mistake with its kind, its line number and its context.

    \b
    seqmm errors gold.conll system.conll --type PER --kind missed,wrong_type
    """
    _check_mistake_format(cli_args)
    system_paths = [predictions] if predictions else []
    source = DataSource.from_files_or_dataset(references, system_paths, cli_args)
    source.check_single_system()
    source.check_outputs()
    mistakes = source.read_corpus().errors(types=cli_args["types"], kinds=cli_args["kinds"])
    _print_mistakes(mistakes, cli_args)


@main.command("diff")
@click.argument("references")
@click.argument("systems", nargs=-1, metavar="[OLD NEW]")
@flags.mistake_flags
@flags.build_format_flag("json", "jsonl", "csv", "markdown", "latex")
@flags.file_flags
@flags.split_flags
@flags.model_flags
@flags.scoring_flags
def diff_mistakes(references: str, systems: tuple[str, ...], **cli_args: Any) -> None:
    """List what regressed and what was fixed from the predictions OLD to NEW.

    Write NAME=FILE to name a system. The systems may also be two columns or two models.

    \b
    seqmm diff gold.conll baseline.conll new.conll --type PER
    seqmm diff lhoestq/conll2003 --split test --model A --model B
    """
    _check_mistake_format(cli_args)
    system_arguments = [SystemArgument.parse(argument) for argument in systems]
    system_paths = [argument.path for argument in system_arguments]
    source = DataSource.from_files_or_dataset(references, system_paths, cli_args)
    source.check_two_systems()
    source.check_outputs()
    corpus = source.read_corpus()

    diff = corpus.diff_errors(types=cli_args["types"], kinds=cli_args["kinds"])
    old_name, new_name = _list_system_names(system_arguments, corpus)
    _print_mistakes(replace(diff, old=old_name or diff.old, new=new_name or diff.new), cli_args)


@main.command("compare")
@click.argument("references")
@click.argument("systems", nargs=-1)
@flags.build_list_flag(
    "--metric", help="The scores to compare.  [default: span_micro_f1, or else accuracy]"
)
@click.option(
    "--by",
    metavar="COLUMN",
    help="Compare the systems on each value of a column, such as the language, and add the mean.",
)
@flags.build_format_flag("json", "csv", "markdown", "latex")
@flags.result_flags
@flags.file_flags
@flags.dataset_flags
@flags.model_flags
@flags.scoring_flags
def compare_systems(references: str, systems: tuple[str, ...], **cli_args: Any) -> None:
    """Test whether SYSTEMS or models differ significantly from the first one.

    Write NAME=FILE to name a system. Files with the same name are its training runs.

    \b
    seqmm compare gold.conll baseline.conll new.conll --format latex
    seqmm compare gold.conll bert=a.txt bert=b.txt roberta=c.txt roberta=d.txt
    seqmm compare gold.jsonl baseline.jsonl new.jsonl --by lang
    seqmm compare lhoestq/conll2003 --split test --model A --model B
    """
    system_arguments = [SystemArgument.parse(argument) for argument in systems]
    system_paths = [argument.path for argument in system_arguments]
    source = DataSource.from_files_or_dataset(references, system_paths, cli_args)
    plot_files = list_plot_files("plot", cli_args["plot"])
    source.check_outputs(plot_files)
    corpus = source.read_corpus()

    run_names = _list_system_names(system_arguments, corpus)
    comparison: Comparison | CorpusComparison = corpus.compare(
        cli_args["metric"],
        groups=cli_args["groups"],
        runs=run_names if any(run_names) else None,
        by=cli_args["by"],
    )

    output_format = cli_args["format"]
    digits = cli_args["digits"]
    output.print_notes_and_warnings(comparison.notes, comparison.warnings, output_format)
    if output_format == "json":
        output.print_notices("Signature", [comparison.signature])
        output.print_text(to_json(comparison.to_json_dict()))
    elif output_format == "csv":
        output.print_csv(comparison.records(digits))  # None keeps full precision.
    else:
        document = comparison.to_document(DEFAULT_DIGITS if digits is None else digits)
        output.print_document(document, output_format)
    output.save_plots([comparison.plot], plot_files)


@main.command("check")
@click.argument("file")
@flags.build_format_flag("csv", "markdown", "latex")
@flags.file_flags
@flags.scoring_flags
def describe_file(file: str, **cli_args: Any) -> None:
    """Describe FILE: how it was read, its types, its schemes and its invalid transitions."""
    source = DataSource.from_files(file, [], cli_args)
    description = read_file_with_optional_predictions(file, source.keywords).describe()

    output_format = cli_args["format"]
    output.print_notes_and_warnings(description.notes, description.warnings, output_format)
    if output_format == "csv":
        output.print_csv(description.records())
    else:
        output.print_document(description.to_document(), output_format)


def _list_system_names(arguments: list[SystemArgument], corpus: Corpus) -> list[str | None]:
    """Return the NAME of NAME=FILE for each system of `corpus`, or None if it has none."""
    # Models and columns follow the files in `corpus.systems`.
    unnamed_count = len(corpus.systems) - len(arguments)
    return [argument.name for argument in arguments] + [None] * unnamed_count


def _check_mistake_format(cli_args: CliArgs) -> None:
    output_format = cli_args["format"]
    if cli_args["top"] is not None and output_format not in DOCUMENT_FORMATS:
        raise InputError(
            f"`top` is not supported with `format={output_format!r}`.",
            code="unsupported_output_format",
            hint="Set `format` to table, markdown or latex.",
        )


def _print_mistakes(result: Mistakes | ErrorDiff, cli_args: CliArgs) -> None:
    """Print `result` as --format and `flags.mistake_flags` request."""
    output_format = cli_args["format"]
    limit = cli_args["mistake_limit"]
    top_count = cli_args["top"]
    output.print_notes_and_warnings(result.notes, result.warnings, output_format)
    if output_format == "json":
        assert isinstance(result, ErrorDiff)
        output.print_text(to_json(result.to_json_dict(limit)))
    elif output_format == "jsonl":
        output.print_text(to_json_lines(result.records(limit)))
    elif output_format == "csv":
        output.print_csv(result.records(limit))
    else:
        document = result.to_document(
            limit=flags.DEFAULT_MISTAKE_LIMIT if limit is None else limit,
            top=flags.DEFAULT_TOP_COUNT if top_count is None else top_count,
        )
        output.print_document(document, output_format)
