"""The `Corpus` class, through which the library, the CLI and the app compute their results."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Unpack, overload

import numpy as np

from .annotation_conversion import check_predictions_by_name, convert_annotations
from .engine.compute.summaries import compute_summary
from .engine.exceptions import InputError, Notice, emit_warnings
from .engine.inputs.annotations import Annotations
from .engine.inputs.auxiliary_inputs import parse_groups
from .engine.inputs.containers import SequencesLike
from .engine.inputs.roles import PREDICTIONS, REFERENCES
from .engine.messages import format_value, format_values
from .engine.options import OptionKeywords, Options, append_options_docstring
from .match_cache import LazyRows, MatchCache
from .result_plan import ResultPlan, ResultPlanner, convert_notes
from .results.comparison import Comparison, compare_systems
from .results.comparison_arguments import RunsLike, SystemsByRow, group_systems_by_run_name
from .results.corpus_comparison import CorpusComparison
from .results.description import Description, describe_annotations
from .results.error_diff import ErrorDiff, compute_error_diff
from .results.mistakes import Mistakes, find_mistakes
from .results.report import Report, build_report
from .results.slice_assignment import (
    BUILTIN_SLICE_NAMES,
    SliceAssignment,
    assign_by_column,
    assign_by_seen,
    assign_by_sentence_length,
    assign_by_span_length,
)
from .results.slice_comparison import compare_slices
from .results.slices import Slices, compute_slices
from .results.thresholds import Thresholds, compute_thresholds


class Corpus:
    """References, the predictions of named systems, and optional tokens, texts and columns.

    Each system is matched with the references once, and all results reuse that match. Options
    that are passed to a method override those of the corpus for that call. An option that does
    not apply to a result has no effect on it.

    Attributes:
        columns: Additional columns by name, for `by` and `groups`.

    Example:
        >>> corpus = Corpus(references=[["B-PER", "O"]], systems={"crf": [["B-PER", "B-LOC"]]})
        >>> corpus.report(spans=True)["span_micro_precision"]
        0.5
        >>> corpus.errors()[0].kind
        'spurious'
    """

    @append_options_docstring
    def __init__(
        self,
        *,
        references: SequencesLike,
        systems: Mapping[str, SequencesLike] | None = None,
        tokens: SequencesLike = None,
        texts: SequencesLike = None,
        columns: Mapping[str, SequencesLike] | None = None,
        notes: Iterable[str] = (),
        **options: Unpack[OptionKeywords],
    ) -> None:
        """Validate the options, and convert the references and the predictions.

        Args:
            references: Tags, spans with offsets, or mentions, with one row for each sequence.
            systems: The predictions of each system by name, in any form that `references` accepts.
            tokens: The tokens of each row.
            texts: The text of each row. Character offsets refer to it.
            columns: Additional columns by name. Each has one value for each row, or a list with
                one value for each token.
            notes: Notes to include in every result.
            **options: Scoring options, listed below.

        Raises:
            InputError: If an input has an unsupported structure, or an option value is invalid.
            TypeError: If an option name is unknown.
        """
        validated_options = Options.from_user_options(options)
        self.columns = {} if columns is None else columns

        check_predictions_by_name(systems, "systems")
        converted_references, converted_systems = convert_annotations(
            references, systems or {}, has_texts=texts is not None
        )
        cache = MatchCache(
            references=converted_references,
            systems=converted_systems,
            get_tokens=LazyRows(tokens, "tokens"),
            get_texts=LazyRows(texts, "texts"),
        )
        self._planner = ResultPlanner(cache, options, validated_options, convert_notes(notes))

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.references.values)

    def __repr__(self) -> str:
        system_names = format_values(self.systems) or "none"
        return f"<Corpus of {len(self):,} sequences; systems: {system_names}>"

    @property
    def options(self) -> Options:
        """The validated scoring options that were passed, without the inferred ones."""
        return self._planner.options

    @property
    def notes(self) -> tuple[Notice, ...]:
        """How the input was read and which options are inferred. Results repeat these notes."""
        return self._planner.list_notes()

    @property
    def references(self) -> Annotations:
        """The converted references."""
        return self._planner.cache.references

    @property
    def systems(self) -> Mapping[str, Annotations]:
        """The converted predictions of each system, by name."""
        return self._planner.cache.systems

    @property
    def tokens(self) -> SequencesLike:
        """The tokens of each row, or None if they are unknown."""
        return self._planner.cache.get_tokens()

    @property
    def texts(self) -> SequencesLike:
        """The text of each row, or None if the texts are unknown."""
        return self._planner.cache.get_texts()

    @append_options_docstring
    def report(
        self,
        system: str | None = None,
        *,
        groups: SequencesLike = None,
        **options: Unpack[OptionKeywords],
    ) -> Report:
        """Compute the scores of one system.

        Args:
            system: The name of the system. The default is the first system.
            groups: A group id for each row, or the name of a column of them. Confidence intervals
                treat groups, rather than rows, as independent.
            **options: Scoring options, listed below.

        Returns:
            A `Report`, which maps keys such as `"micro_f1"` to scores.

        Raises:
            InputError: If the system or column is unknown, the predictions do not align with the
                references, or a label or an option value is invalid.
        """
        planner = self._planner.with_options(options)
        group_indices = self._parse_groups(groups)
        plan = planner.plan_single_system(system)
        match, system_options = plan.get_single_system()
        summary = compute_summary(match.build_state(system_options, group_indices), system_options)
        report = build_report(summary, plan.notes, group_indices, is_paired=True)
        emit_warnings(report.warnings)
        return report

    @append_options_docstring
    def errors(
        self,
        system: str | None = None,
        *,
        types: Iterable[str] | None = None,
        kinds: Iterable[str] | None = None,
        **options: Unpack[OptionKeywords],
    ) -> Mistakes:
        """List the mistakes of one system.

        Span mistakes are listed if the inputs contain spans or span tags. Otherwise, or with
        `spans=False`, token mistakes are listed.

        Args:
            system: The name of the system. The default is the first system.
            types: Keep only the mistakes that involve these span types or labels.
            kinds: Keep only these kinds of mistake, such as `"missed"` or `"wrong_type"`.
            **options: Scoring options, listed below.

        Returns:
            The `Mistakes`, in the order of the input.

        Raises:
            InputError: If the system or a kind is unknown, the predictions do not align with the
                references, or a label or an option value is invalid.
        """
        planner = self._planner.with_options(options)
        plan = planner.plan_single_system(system, infers_spans=True)
        match, _ = plan.get_single_system()
        is_token_level = planner.user_options.get("spans") is False
        mistakes = find_mistakes(match, is_token_level, self.references.provenance, plan.notes)
        mistakes = mistakes.filter(types=types, kinds=kinds)
        emit_warnings(mistakes.warnings)
        return mistakes

    @append_options_docstring
    def diff_errors(
        self,
        old: str | None = None,
        new: str | None = None,
        *,
        types: Iterable[str] | None = None,
        kinds: Iterable[str] | None = None,
        **options: Unpack[OptionKeywords],
    ) -> ErrorDiff:
        """List the mistakes that only one of two systems makes.

        As in `errors`, spans are compared if the inputs contain spans or span tags.

        Args:
            old: The name of the baseline system. With two systems, the default is the first.
            new: The name of the changed system. With two systems, the default is the other one.
            types: Keep only the mistakes that involve these span types or labels.
            kinds: Keep only these kinds of mistake, such as `"missed"` or `"wrong_type"`.
            **options: Scoring options, listed below.

        Returns:
            An `ErrorDiff` with the mistakes of only `new` in `regressed`, and those of only `old`
            in `fixed`.

        Raises:
            InputError: If a system or a kind is unknown, a name is omitted and the corpus does not
                have exactly two systems, or a system cannot be scored.
        """
        planner = self._planner.with_options(options)
        old_name, new_name = planner.select_system_pair(old, new)
        plan = planner.plan_comparison([old_name, new_name], infers_spans=True)
        old_match, _ = plan.systems[old_name]
        new_match, _ = plan.systems[new_name]
        diff = compute_error_diff(
            (old_name, old_match),
            (new_name, new_match),
            planner.user_options.get("spans") is False,
            self.references.provenance,
            plan.notes,
        )
        diff = diff.filter(types=types, kinds=kinds)
        emit_warnings(diff.warnings)
        return diff

    @overload
    def compare(
        self,
        metric: str | Sequence[str] | None = None,
        *,
        by: None = None,
        groups: SequencesLike = None,
        runs: RunsLike | None = None,
        **options: Unpack[OptionKeywords],
    ) -> Comparison: ...

    @overload
    def compare(
        self,
        metric: str | Sequence[str] | None = None,
        *,
        by: str,
        groups: SequencesLike = None,
        runs: RunsLike | None = None,
        **options: Unpack[OptionKeywords],
    ) -> CorpusComparison: ...

    @append_options_docstring
    def compare(
        self,
        metric: str | Sequence[str] | None = None,
        *,
        by: str | None = None,
        groups: SequencesLike = None,
        runs: RunsLike | None = None,
        **options: Unpack[OptionKeywords],
    ) -> Comparison | CorpusComparison:
        """Test whether each system's score differs significantly from that of the first system.

        Args:
            metric: A key such as `"span_macro_f1"` or `"span/PER/f1"`, or a list of keys. The
                default is `"span_micro_f1"` for spans and span tags, and otherwise `"accuracy"`.
            by: The name of a column with one value for each row, or `"sentence_length"`. The
                systems are then compared separately on the rows of each value.
            groups: A group id for each row, or the name of a column of them. Tests and intervals
                treat groups, rather than rows, as independent.
            runs: Which systems are training runs of one model: a dict from each model's name to
                the names of its systems, or a list with the model's name for each system.
            **options: Scoring options, listed below.

        Returns:
            A `Comparison` with the score, the interval and the p-value of each system or model.
            With `by`, a `CorpusComparison` with one of them for each value, and the mean scores.

        Raises:
            InputError: If there are fewer than two systems, a metric, system or column is
                unknown, or a system cannot be scored.
        """
        systems_by_row = group_systems_by_run_name(runs, list(self.systems))
        result = compare_corpus_systems(
            self, metric, systems_by_row, options, by=by, groups=groups, has_runs=runs is not None
        )
        emit_warnings(result.warnings)
        return result

    @append_options_docstring
    def by(
        self,
        name: str,
        system: str | None = None,
        *,
        train: "Corpus | None" = None,
        groups: SequencesLike = None,
        **options: Unpack[OptionKeywords],
    ) -> Slices:
        """Compute a report for each slice of the corpus.

        Args:
            name: `"span_length"`, `"sentence_length"`, `"seen"`, or the name of a column.
            system: The name of the system. The default is the first system.
            train: The training data, which `"seen"` requires. A span is seen if its tokens form a
                reference span in `train`, and a token is seen if it occurs in `train`.
            groups: A group id for each row, or the name of a column of them, as in `report`.
            **options: Scoring options, listed below.

        Returns:
            `Slices`, which maps the name of each slice to its `Report`.

        Raises:
            InputError: If the system or column is unknown, the slices need `train`, `tokens` or
                `texts` and these are missing, or the system cannot be scored.
        """
        planner = self._planner.with_options(options)
        plan = planner.plan_single_system(system, requires_spans=name == "span_length")
        match, system_options = plan.get_single_system()
        assignment = self._assign_slices(name, plan, train)
        group_indices = self._parse_groups(groups)
        slices = compute_slices(name, match, assignment, system_options, group_indices, plan.notes)
        emit_warnings(slices.warnings)
        return slices

    @append_options_docstring
    def thresholds(
        self, system: str | None = None, **options: Unpack[OptionKeywords]
    ) -> Thresholds:
        """Compute span precision, recall and F1 with `min_score` at each predicted score.

        Args:
            system: The name of the system. The default is the first system.
            **options: Scoring options, listed below. `min_score` is ignored.

        Returns:
            `Thresholds`, with one `Threshold` for each distinct score.

        Raises:
            InputError: If the system is unknown or cannot be scored, or its spans have no scores.
        """
        plan = self._planner.with_options({**options, "min_score": None}).plan_single_system(system)
        match, system_options = plan.get_single_system()
        thresholds = compute_thresholds(match, system_options, plan.notes)
        emit_warnings(thresholds.warnings)
        return thresholds

    def describe(self) -> Description:
        """Count the labels and list the invalid transitions of the references and the first system.

        Returns:
            A `Description`, which is what `seqmm check` prints.

        Raises:
            InputError: If the predictions do not align with the references, or a label is invalid.
        """
        planner = self._planner if self.systems else self._planner.with_references_as_system()
        plan = planner.with_options({"mode": None}).plan_single_system(None, infers_spans=True)
        [system_name] = plan.systems
        # A description counts the tokens of each span type, whatever their prefixes.
        resolved_options = plan.resolved.options
        options = replace(resolved_options, strip_prefix=resolved_options.spans)
        match = planner.cache.get_match(system_name, options)

        annotations_by_role = {REFERENCES: self.references}
        if self.systems:
            annotations_by_role[PREDICTIONS] = self.systems[system_name]
        statistics_by_role = {
            role: describe_annotations(match, role, annotations.provenance, options.scheme)
            for role, annotations in annotations_by_role.items()
        }
        return Description(len(self), statistics_by_role, plan.notes)

    def _get_column(self, name: str, builtin_names: Sequence[str] = ()) -> SequencesLike:
        """Return a column. The error for an unknown `name` also suggests `builtin_names`."""
        if name in self.columns:
            return self.columns[name]
        valid_names = [*builtin_names, *self.columns]
        hint = "Pass it in `columns`."
        if valid_names:
            hint = f"Choose from {format_values(valid_names, max_items=20)}."
        raise InputError(
            f"The corpus has no column {format_value(name)}.", code="unknown_column", hint=hint
        )

    def _parse_groups(self, groups: SequencesLike) -> np.ndarray | None:
        """Return the zero-based group index of each row, or None if there are no `groups`."""
        if isinstance(groups, str):
            groups = self._get_column(groups)
        if groups is None:
            return None
        return parse_groups(groups, len(self))

    def _assign_slices(
        self, name: str, plan: ResultPlan, train: "Corpus | None"
    ) -> SliceAssignment:
        """Assign the rows, tokens or spans of one system to the slices that `name` selects."""
        match, _ = plan.get_single_system()
        if name == "span_length":
            return assign_by_span_length(match)
        if name == "sentence_length":
            return assign_by_sentence_length(match)
        if name != "seen":
            return assign_by_column(match, name, self._get_column(name, BUILTIN_SLICE_NAMES))
        if not isinstance(train, Corpus):
            raise InputError(
                'Slicing by "seen" requires the training data.',
                code="missing_training_data",
                hint="Pass the training corpus as `train`.",
            )
        return assign_by_seen(match, train._planner.match_as_training_data(plan))


def compare_corpus_systems(
    corpus: Corpus,
    metric: str | Sequence[str] | None,
    systems_by_row: SystemsByRow,
    options: OptionKeywords,
    *,
    by: str | None = None,
    groups: SequencesLike,
    has_runs: bool,
) -> Comparison | CorpusComparison:
    """Compute the result of `Corpus.compare` for validated runs, without emitting its warnings."""
    column = None
    if by is not None and by not in BUILTIN_SLICE_NAMES:
        column = corpus._get_column(by, ["sentence_length"])
    group_indices = corpus._parse_groups(groups)
    metrics, plan = corpus._planner.with_options(options).plan_metrics(metric, systems_by_row)

    result: Comparison | CorpusComparison
    if by is None:
        result = compare_systems(plan.systems, systems_by_row, metrics, group_indices, has_runs)
    else:
        result = compare_slices(
            by, column, plan.systems, systems_by_row, metrics, group_indices, has_runs
        )
    return replace(result, notes=(*plan.notes, *result.notes))


def enable_option_inference(corpus: Corpus) -> Corpus:
    """Return a copy whose results infer `spans` and `strip_prefix`, as those of files do."""
    return _replace_planner(corpus, replace(corpus._planner, infers_options=True))


def extend_corpus(
    corpus: Corpus, *, systems: Mapping[str, SequencesLike] | None = None, notes: Iterable[str] = ()
) -> Corpus:
    """Return a copy with additional systems, and with the notes that it does not have yet."""
    planner = corpus._planner
    cache = planner.cache
    if systems:
        _, new_systems = convert_annotations(corpus.references, systems)
        cache = replace(cache, systems={**corpus.systems, **new_systems})
    input_notes = convert_notes([*planner.input_notes, *notes])
    return _replace_planner(corpus, replace(planner, cache=cache, input_notes=input_notes))


def resolve_user_options(corpus: Corpus) -> Mapping[str, Any]:
    """Return the keywords with which `seqmm.score` reproduces the report of the first system."""
    planner = corpus._planner
    return planner.resolve_options([planner.select_system(None)]).user_options


def _replace_planner(corpus: Corpus, planner: ResultPlanner) -> Corpus:
    corpus = copy(corpus)
    corpus._planner = planner
    return corpus
