"""Computes the results of a corpus, and renders each as HTML, downloads and Python code."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..corpus import Corpus
from ..engine.exceptions import InputError
from ..engine.messages import format_count
from ..engine.options import OPTION_FIELDS
from ..render.document import Document
from ..render.markup import to_html
from ..results.mistakes import Mistakes
from ..results.report import Report
from ..results.slice_assignment import BUILTIN_SLICE_NAMES
from . import charts, html_fragments, limits
from .code_snippets import Variable, format_call
from .control_labels import NoticeTranslator
from .downloads import Metadata, build_csv, build_downloads, format_metadata

_MISTAKE_CONTEXT_WORD_COUNT = 40


@dataclass(frozen=True)
class LoadedCorpus:
    """A corpus that a tab has read, and how it was read.

    Attributes:
        user_inputs: The names of the inputs and the values of the controls, by keyword.
        setup_statements: Python statements that define `corpus`, and `train` if there is one.
        train: The training data, for the slices "seen" and "unseen".
    """

    corpus: Corpus
    user_inputs: Mapping[str, Any]
    setup_statements: Sequence[str]
    train: Corpus | None = None

    def __post_init__(self) -> None:
        limits.check_limit(len(self.corpus), limits.MAX_ROWS, "sentences")
        limits.check_limit(len(self.corpus.systems), limits.MAX_SYSTEMS, "systems")
        for system in self.corpus.systems:
            report = self.corpus.report(system, confidence=None)
            label_count = max(len(report.labels), len(report.span_types))
            limits.check_limit(label_count, limits.MAX_LABELS, "labels")


@dataclass(frozen=True)
class ViewSelection:
    """The system, slicing and mistake filters that the user has selected. "" selects none."""

    system: str = ""
    slice_by: str = ""
    mistake_type: str = ""
    mistake_kind: str = ""

    def build_filters(self, mistakes: Mistakes) -> dict[str, list[str] | None]:
        """Return the arguments of `mistakes.filter`.

        The filters offer the values of all systems. One that `mistakes` cannot have selects none.
        """
        return {
            "types": _build_filter(self.mistake_type, mistakes.types),
            "kinds": _build_filter(self.mistake_kind, mistakes.kinds),
        }

    def describe_filters(self) -> Metadata:
        """Return the mistake filters as metadata."""
        return {"type": self.mistake_type or "any", "kind": self.mistake_kind or "any"}


@dataclass(frozen=True)
class ViewChoices:
    """The valid values of each field of `ViewSelection`."""

    systems: list[str]
    slice_names: list[str]
    mistake_types: list[str]
    mistake_kinds: list[str]

    def restore_selection(self, previous: ViewSelection) -> ViewSelection:
        """Return `previous` with each value that is no longer valid reset to its default."""
        return ViewSelection(
            system=_select_if_valid(previous.system, self.systems, default=self.systems[0]),
            slice_by=_select_if_valid(previous.slice_by, self.slice_names),
            mistake_type=_select_if_valid(previous.mistake_type, self.mistake_types),
            mistake_kind=_select_if_valid(previous.mistake_kind, self.mistake_kinds),
        )


class ViewPanels(NamedTuple):
    """The HTML of each panel that depends on the `ViewSelection`."""

    report: str = ""
    slices: str = ""
    diff: str = ""
    mistakes: str = ""
    python: str = ""


@dataclass(frozen=True)
class _Panel:
    """The HTML of one panel, and the Python calls that compute its results."""

    html: str
    calls: list[str] = field(default_factory=list)


class ResultPresenter:
    """Renders the results of one corpus. It stays in the session while the user browses them."""

    def __init__(self, loaded: LoadedCorpus, translator: NoticeTranslator) -> None:
        self._loaded = loaded
        self._corpus = loaded.corpus
        self._translator = translator
        self._groups: str | None = loaded.user_inputs.get("groups")
        self._run_names: Sequence[str] = loaded.user_inputs.get("runs", ())

    def list_choices(self) -> ViewChoices:
        """Return the systems, slices and mistake filters that apply to the corpus."""
        slice_names = [*BUILTIN_SLICE_NAMES, *self._corpus.columns]
        mistake_types: set[str] = set()
        mistake_kinds: list[str] = []
        has_spans = False
        for system in self._corpus.systems:
            mistakes = self._corpus.errors(system)
            mistake_types.update(mistakes.types)
            mistake_kinds.extend(mistakes.kinds)
            has_spans = has_spans or mistakes.is_span_level
        if not has_spans:
            slice_names.remove("span_length")
        if self._loaded.train is None:
            slice_names.remove("seen")
        return ViewChoices(
            systems=list(self._corpus.systems),
            slice_names=slice_names,
            mistake_types=sorted(mistake_types),
            mistake_kinds=list(dict.fromkeys(mistake_kinds)),
        )

    def render_overview(self) -> str:
        """Render the notes on how the input was read, and the comparison if there is one."""
        html = html_fragments.render_notices(self._corpus.notes, self._translator)
        compare_arguments = self._get_compare_arguments()
        if compare_arguments is not None:
            comparison = self._corpus.compare(**compare_arguments)
            metadata = self._build_metadata(systems=list(self._corpus.systems))
            html += self._render_section("comparison", comparison, metadata)
        return html

    def render_panels(self, view: ViewSelection) -> ViewPanels:
        """Render one system's report, slices, changes and mistakes, and the page's code."""
        report = self._render_panel(self._render_report, view)
        slices = self._render_panel(self._render_slices, view)
        diff = self._render_panel(self._render_diff, view)
        mistakes = self._render_panel(self._render_mistakes, view)

        calls = [*report.calls, *slices.calls, *diff.calls, *mistakes.calls]
        compare_arguments = self._get_compare_arguments()
        if compare_arguments is not None:
            calls.insert(0, format_call("corpus.compare", **compare_arguments))
        statements = [*self._loaded.setup_statements, *(f"print({call})" for call in calls)]
        snippet = html_fragments.render_code_snippet(statements)
        return ViewPanels(report.html, slices.html, diff.html, mistakes.html, snippet)

    def _get_compare_arguments(self) -> dict[str, Any] | None:
        """Return the arguments of `Corpus.compare`, or None if there is nothing to compare."""
        if len(self._corpus.systems) < 2 and len(self._run_names) < 2:
            return None
        user_inputs = self._loaded.user_inputs
        return {keyword: user_inputs.get(keyword) for keyword in ("metric", "runs", "groups")}

    def _build_metadata(self, **overrides: object) -> Metadata:
        """Describe the inputs. Scoring options are omitted, because the signature has them."""
        metadata = {}
        for keyword, value in {**self._loaded.user_inputs, **overrides}.items():
            if value is None or keyword in OPTION_FIELDS:
                continue
            items = value if isinstance(value, list) else [value]
            metadata[keyword] = ", ".join(str(item) for item in items)
        return metadata

    def _build_system_metadata(self, system: str) -> Metadata:
        run_names_by_system = dict(zip(self._corpus.systems, self._run_names, strict=False))
        return self._build_metadata(system=system, runs=run_names_by_system.get(system))

    def _render_panel(
        self, render: Callable[[ViewSelection, Metadata], _Panel], view: ViewSelection
    ) -> _Panel:
        """Call `render`. An error replaces only this panel, so the others remain usable."""
        try:
            return render(view, self._build_system_metadata(view.system))
        except InputError as error:
            return _Panel(html_fragments.render_error(self._translator.translate(error.notice)))

    def _render_report(self, view: ViewSelection, metadata: Metadata) -> _Panel:
        report = self._corpus.report(view.system, groups=self._groups)
        chart = charts.render_label_chart(report, is_span_level=bool(report.span_averages))
        html = self._render_section("report", report, metadata, chart)
        call = format_call("corpus.report", view.system, groups=self._groups)
        thresholds = self._render_thresholds(view, metadata)
        return _Panel(html + thresholds.html, [call, *thresholds.calls])

    def _render_thresholds(self, view: ViewSelection, metadata: Metadata) -> _Panel:
        try:
            thresholds = self._corpus.thresholds(view.system)
        except InputError:  # The predictions are not spans with scores.
            return _Panel("")
        chart = charts.render_precision_recall_curve(thresholds)
        html = self._render_section("thresholds", thresholds, metadata, chart)
        return _Panel(html, [format_call("corpus.thresholds", view.system)])

    def _render_slices(self, view: ViewSelection, metadata: Metadata) -> _Panel:
        if not view.slice_by:
            return _Panel("")
        slices = self._corpus.by(
            view.slice_by, view.system, train=self._loaded.train, groups=self._groups
        )
        chart = charts.render_slice_chart(slices)
        html = self._render_section(
            "slices", slices, metadata | {"sliced_by": view.slice_by}, chart
        )
        train = Variable("train") if view.slice_by == "seen" else None
        call = format_call(
            "corpus.by", view.slice_by, view.system, train=train, groups=self._groups
        )
        return _Panel(html, [call])

    def _render_diff(self, view: ViewSelection, metadata: Metadata) -> _Panel:
        """Render the changes from the first system to the selected one, or else to the second."""
        baseline, *candidates = self._corpus.systems
        if not candidates:
            return _Panel("")
        system = _select_if_valid(view.system, candidates, default=candidates[0])
        diff = self._corpus.diff_errors(baseline, system)
        filters = view.build_filters(diff.regressed)
        diff = diff.filter(**filters)

        metadata = self._build_system_metadata(system) | {"baseline": baseline}
        metadata |= view.describe_filters()
        if max(len(diff.regressed), len(diff.fixed)) > limits.MAX_DISPLAYED_CHANGES:
            metadata["listed"] = f"the first {limits.MAX_DISPLAYED_CHANGES:,} of each list"
        html = html_fragments.render_heading("Regressed and fixed", format_metadata(metadata))
        html += to_html(Document(diff.to_document(limit=0).tables, notes=()))

        diff = diff.with_context(_MISTAKE_CONTEXT_WORD_COUNT)
        records = []
        for change, name, mistakes in (
            ("regressed", system, diff.regressed),
            ("fixed", baseline, diff.fixed),
        ):
            displayed_mistakes = list(mistakes[: limits.MAX_DISPLAYED_CHANGES])
            html += html_fragments.render_changes(change, name, len(mistakes), displayed_mistakes)
            records += [{"change": change, **vars(mistake)} for mistake in displayed_mistakes]
        html += self._render_csv_download("changes.csv", records, metadata, system)
        return _Panel(html, [format_call("corpus.diff_errors", baseline, system, **filters)])

    def _render_mistakes(self, view: ViewSelection, metadata: Metadata) -> _Panel:
        mistakes = self._corpus.errors(view.system)
        filters = view.build_filters(mistakes)
        mistakes = mistakes.filter(**filters)
        first_mistakes = mistakes[: limits.MAX_DISPLAYED_MISTAKES]
        displayed_mistakes = list(first_mistakes.with_context(_MISTAKE_CONTEXT_WORD_COUNT))

        metadata = metadata | view.describe_filters()
        if len(displayed_mistakes) < len(mistakes):
            metadata["listed"] = f"the first {len(displayed_mistakes):,} of {len(mistakes):,}"

        noun = "span mistake" if mistakes.is_span_level else "token mistake"
        title = format_count(len(mistakes), noun)
        html = html_fragments.render_heading(title, format_metadata(metadata))
        html += html_fragments.render_mistakes_in_context(displayed_mistakes, "Mistakes")
        records = [vars(mistake) for mistake in displayed_mistakes]
        html += self._render_csv_download("mistakes.csv", records, metadata, view.system)
        return _Panel(html, [format_call("corpus.errors", view.system, **filters)])

    def _render_csv_download(
        self, file_name: str, records: list[dict[str, Any]], metadata: Metadata, system: str
    ) -> str:
        """Render a link to `records` with the signature of `system`, or "" if there are none."""
        if not records:
            return ""
        signature = self._corpus.report(system, confidence=None).signature
        return html_fragments.render_downloads({file_name: build_csv(records, metadata, signature)})

    def _render_section(
        self, name: str, result: html_fragments.TabularResult, metadata: Metadata, chart: str = ""
    ) -> str:
        """Render the heading, notices, tables, chart and downloads of one result."""
        # The overview already shows the notes of the corpus, and the heading names the system.
        notes = [note for note in result.notes if note not in self._corpus.notes]
        notes = [note for note in notes if note.code != "selected_system"]
        html = html_fragments.render_heading(name.capitalize(), format_metadata(metadata))
        html += html_fragments.render_notices([*notes, *result.warnings], self._translator)
        if isinstance(result, Report):
            html += html_fragments.render_score_cards(result, self._translator)
        html += html_fragments.render_tables(result, self._translator)
        html += chart
        downloads = build_downloads(name, result, metadata)
        return html + html_fragments.render_downloads(downloads)


def _select_if_valid(value: str, choices: Sequence[str], default: str = "") -> str:
    return value if value in choices else default


def _build_filter(value: str, valid_values: Sequence[str]) -> list[str] | None:
    if not value:
        return None
    return [value] if value in valid_values else []
