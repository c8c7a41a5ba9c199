"""The implementation that `seqmm score` and `seqmm dataset` share."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..engine.exceptions import InputError
from ..render.document import DEFAULT_DIGITS
from ..render.serializers import DOCUMENT_FORMATS, to_json
from ..results.report import LevelName, Report
from ..results.slices import Slices
from ..results.thresholds import Thresholds
from . import output
from .data_sources import CliArgs, DataSource
from .flags import MAX_CONFUSION_ROWS
from .output_paths import list_plot_files


@dataclass(frozen=True)
class _ReportOptions:
    """The values of `flags.report_flags`."""

    output_format: str
    level: LevelName | None
    digits: int
    groups: str | None
    slice_names: list[str]
    train: str | None
    has_confusions: bool
    has_thresholds: bool
    plot_path: str | None
    confusion_plot_path: str | None

    @classmethod
    def from_cli_args(cls, cli_args: CliArgs) -> "_ReportOptions":
        return cls(
            output_format=cli_args["format"],
            level=cli_args["level"],
            digits=DEFAULT_DIGITS if cli_args["digits"] is None else cli_args["digits"],
            groups=cli_args["groups"],
            slice_names=list(dict.fromkeys(cli_args["by"] or [])),
            train=cli_args["train"],
            has_confusions=cli_args["confusions"],
            has_thresholds=cli_args["thresholds"],
            plot_path=cli_args["plot"],
            confusion_plot_path=cli_args["plot_confusions"],
        )

    @property
    def additional_result_names(self) -> list[str]:
        """The name of each of `_ReportResults.additional_results`."""
        if self.has_thresholds:
            return [*self.slice_names, "thresholds"]
        return self.slice_names


@dataclass(frozen=True)
class _ReportResults:
    """A report, and the additional results that --by and --thresholds request."""

    report: Report
    slices: dict[str, Slices]
    thresholds: Thresholds | None

    @property
    def additional_results(self) -> list[Slices | Thresholds]:
        """The slices, followed by the thresholds."""
        if self.thresholds is None:
            return [*self.slices.values()]
        return [*self.slices.values(), self.thresholds]


def run_report_command(source: DataSource, cli_args: CliArgs) -> None:
    """Score the single system of `source`, print the results and save their plots."""
    options = _ReportOptions.from_cli_args(cli_args)
    # The flags are checked first, because reading the corpus may run a model for a long time.
    _check_output_format(options)
    _check_training_data(options)
    source.check_single_system()
    plot_files = list_plot_files("plot", options.plot_path, options.additional_result_names)
    confusion_files = list_plot_files("plot_confusions", options.confusion_plot_path)
    source.check_outputs([*plot_files, *confusion_files], options.train)

    results = _compute_results(source, options)
    _print_notices(results, options.output_format)
    _print_results(results, options)

    # The plots of the additional results replace that of the report.
    report = results.report
    plots: list[output.PlotFunction] = [result.plot for result in results.additional_results]
    output.save_plots(plots or [partial(report.plot, options.level)], plot_files)
    output.save_plots([partial(report.plot_confusions, options.level)], confusion_files)


def _check_output_format(options: _ReportOptions) -> None:
    output_format = options.output_format
    if options.has_confusions and output_format not in DOCUMENT_FORMATS:
        raise InputError(
            f"`confusions` is not supported with `format={output_format!r}`.",
            code="unsupported_output_format",
            hint="Set `format` to table, markdown or latex.",
        )
    if output_format == "conlleval" and (options.slice_names or options.has_thresholds):
        raise InputError(
            "`by` and `thresholds` are not supported with `format='conlleval'`.",
            code="unsupported_output_format",
            hint="Use another `format`.",
        )
    if output_format == "csv" and options.slice_names and options.has_thresholds:
        raise InputError(
            "`by` and `thresholds` cannot be combined with `format='csv'`, which has one table.",
            code="unsupported_output_format",
            hint="Pass only one of them.",
        )


def _check_training_data(options: _ReportOptions) -> None:
    has_seen_slices = "seen" in options.slice_names
    if has_seen_slices and not options.train:
        raise InputError(
            "`by='seen'` requires training data.",
            code="missing_training_data",
            hint="Set `train` to the training file or split.",
        )
    if options.train and not has_seen_slices:
        raise InputError(
            "`train` is used only by `by='seen'`.",
            code="unused_training_data",
            hint="Add `by='seen'`, or remove `train`.",
        )


def _compute_results(source: DataSource, options: _ReportOptions) -> _ReportResults:
    train = source.read_training_corpus(options.train) if options.train else None
    corpus = source.read_corpus()
    slices = {
        name: corpus.by(name, train=train, groups=options.groups) for name in options.slice_names
    }
    thresholds = corpus.thresholds() if options.has_thresholds else None
    return _ReportResults(corpus.report(groups=options.groups), slices, thresholds)


def _print_notices(results: _ReportResults, output_format: str) -> None:
    report = results.report
    output.print_notes_and_warnings(report.notes, report.warnings, output_format)
    for result in results.additional_results:
        new_warnings = [text for text in result.warnings if text not in report.summary.warnings]
        output.print_notices("Warning", new_warnings)


def _print_results(results: _ReportResults, options: _ReportOptions) -> None:
    if options.output_format == "json":
        output.print_text(_format_json(results))
    elif options.output_format == "csv":
        output.print_csv(_select_csv_records(results, options.level))
    elif options.output_format == "conlleval":
        output.print_text(results.report.to_conlleval())
    else:
        document = results.report.to_document(
            confusions=MAX_CONFUSION_ROWS if options.has_confusions else 0,
            level=options.level,
            digits=options.digits,
        )
        tables = list(document.tables)
        for result in results.additional_results:
            tables += result.to_document(digits=options.digits).tables
        output.print_document(replace(document, tables=tables), options.output_format)


def _format_json(results: _ReportResults) -> str:
    values = results.report.to_json_dict()
    if results.slices:
        values["by"] = {name: slices.to_dict() for name, slices in results.slices.items()}
    if results.thresholds is not None:
        values["thresholds"] = results.thresholds.records()
    return to_json(values)


def _select_csv_records(results: _ReportResults, level: LevelName | None) -> list[dict[str, Any]]:
    """Return the single table of a CSV file: the slices, the thresholds, or else the report."""
    if results.slices:
        records = []
        for name, slices in results.slices.items():
            records += [{"by": name, **record} for record in slices.records()]
        return records
    if results.thresholds is not None:
        return results.thresholds.records()
    return results.report.records(level)
