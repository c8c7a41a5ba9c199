"""The plan of one result: its options, the match of each of its systems, and its notes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from .engine.counting.span_plan import MatchingRule
from .engine.exceptions import InputError, Notice
from .engine.inputs.annotations import Annotations
from .engine.inputs.column_profile import check_class_label_names
from .engine.inputs.roles import REFERENCES
from .engine.messages import format_value, format_values
from .engine.options import Options
from .match_cache import MatchCache
from .option_inference import ResolvedOptions, list_unset_options, resolve_options
from .results.comparison_arguments import SystemsByRow, resolve_metrics
from .results.system_match import SystemMatch
from .type_notes import build_unshared_type_notes


@dataclass(frozen=True)
class ResultPlan:
    """Everything that is decided once for a result, and applies to all its systems.

    Attributes:
        resolved: The user's options and the inferred ones.
        systems: The match of each system, and the options with that system's label names.
        notes: The notes of the result, apart from those on its scores.
    """

    resolved: ResolvedOptions
    systems: dict[str, tuple[SystemMatch, Options]]
    notes: tuple[Notice, ...]

    def get_single_system(self) -> tuple[SystemMatch, Options]:
        """Return the match and the options of a result that covers one system."""
        [system] = self.systems.values()
        return system


@dataclass(frozen=True)
class ResultPlanner:
    """The state of a corpus that determines its results. Copies share their cache.

    Attributes:
        cache: The converted inputs, and their matches so far.
        user_options: The options as the user passed them.
        options: Their validated form.
        input_notes: How the input was read.
        infers_options: Whether every result infers `spans` and `strip_prefix`, and has notes on
            unshared types. This holds for files and datasets, whose labels users often do not know.
    """

    cache: MatchCache
    user_options: Mapping[str, Any]
    options: Options
    input_notes: tuple[Notice, ...]
    infers_options: bool = False

    def with_options(self, overrides: Mapping[str, Any]) -> "ResultPlanner":
        """Return a planner in which `overrides` replace the user's options."""
        if not overrides:
            return self
        user_options = {**self.user_options, **overrides}
        options = Options.from_user_options(user_options)
        if "label_names" in overrides:
            _check_label_names(self.cache.references, "label_names", options.label_names)
        if "prediction_label_names" in overrides:
            for system in self.cache.systems.values():
                _check_label_names(system, "prediction_label_names", options.prediction_label_names)
        return ResultPlanner(
            self.cache, user_options, options, self.input_notes, self.infers_options
        )

    def with_references_as_system(self) -> "ResultPlanner":
        """Return a planner whose only system is the references, to analyze them by themselves."""
        cache = replace(self.cache, systems={REFERENCES: self.cache.references})
        return replace(self, cache=cache, infers_options=False)

    def select_system(self, system: str | None) -> str:
        """Return `system` after validating it, or the name of the first system if it is None."""
        systems = self.cache.systems
        if not systems:
            raise InputError(
                "The corpus has no predictions to score.",
                code="no_systems",
                hint="Pass the predictions in `systems`.",
            )
        if system is None:
            return next(iter(systems))
        if system not in systems:
            raise InputError(
                f"The corpus has no system {format_value(system)}.",
                code="unknown_system",
                hint=f"Choose from {format_values(systems)}.",
            )
        return system

    def select_system_pair(self, old: str | None, new: str | None) -> tuple[str, str]:
        """Validate the names of two systems. They are optional if there are exactly two."""
        if old is not None and new is not None:
            return self.select_system(old), self.select_system(new)
        names = list(self.cache.systems)
        if len(names) < 2:
            raise InputError(
                f"A diff requires two systems, got {len(names)}.",
                code="too_few_systems",
                hint="Pass the predictions of another system.",
            )
        if len(names) > 2:
            raise InputError(
                f"A diff requires two systems, but there are {len(names):,}:"
                f" {format_values(names)}.",
                code="ambiguous_systems",
                hint=["Pass only two systems.", "Select two of them with `old` and `new`."],
            )
        if new is None:
            old = self.select_system(old)
            names.remove(old)
            return old, names[0]
        names.remove(self.select_system(new))
        return names[0], new

    def resolve_options(
        self,
        system_names: Sequence[str],
        *,
        infers_spans: bool = False,
        requires_spans: bool = False,
    ) -> ResolvedOptions:
        """Resolve the options of a result that covers `system_names`.

        Inference reads the tags of all systems, so that their separate reports are comparable.

        Args:
            system_names: The systems of the result.
            infers_spans: Whether to infer `spans` even if `infers_options` is False.
            requires_spans: Whether the result consists of span scores.
        """
        cache = self.cache
        inferable_names: Collection[str] = ()
        if self.infers_options:
            inferable_names = ("spans", "strip_prefix")
        elif infers_spans:
            inferable_names = ("spans",)

        profiles = []
        if list_unset_options(inferable_names, self.user_options, self.options):
            for name in cache.systems:
                if not cache.is_span_comparison(name):
                    profiles.append(cache.get_profile(name, self.options))
        return resolve_options(
            self.user_options,
            self.options,
            profiles,
            inferable_names=inferable_names,
            requires_spans=requires_spans or any(map(cache.is_span_comparison, system_names)),
        )

    def plan_single_system(
        self, system: str | None, *, infers_spans: bool = False, requires_spans: bool = False
    ) -> ResultPlan:
        """Plan the result of one system, which is the first if `system` is None."""
        name = self.select_system(system)
        resolved = self.resolve_options(
            [name], infers_spans=infers_spans, requires_spans=requires_spans
        )
        match = self.cache.get_match(name, resolved.options)
        notes = [*self.input_notes, *resolved.notes, *self._build_type_notes(name, match)]
        if len(self.cache.systems) > 1:
            notes.insert(0, _build_selected_system_note(name, len(self.cache.systems)))
        options = self.cache.get_system_options(name, resolved.options)
        return ResultPlan(resolved, {name: (match, options)}, convert_notes(notes))

    def plan_comparison(
        self,
        system_names: Sequence[str],
        *,
        infers_spans: bool = False,
        requires_spans: bool = False,
    ) -> ResultPlan:
        """Plan a result that compares systems, which must therefore be scored alike."""
        resolved = self.resolve_options(
            system_names, infers_spans=infers_spans, requires_spans=requires_spans
        )
        cache = self.cache
        options = resolved.options
        shared_rule = cache.select_matching_rule(system_names, options)
        separate_rules = {
            name: cache.select_matching_rule([name], options) for name in system_names
        }
        notes = [*self.input_notes, *resolved.notes]
        if shared_rule == MatchingRule.MENTIONS and MatchingRule.OFFSETS in separate_rules.values():
            notes.append(_build_text_matching_note(separate_rules))

        systems = {}
        for name, separate_rule in separate_rules.items():
            # Without an override, the match is shared with the results of this system alone.
            rule_override = None if separate_rule == shared_rule else shared_rule
            match = cache.get_match(name, options, rule_override)
            systems[name] = (match, cache.get_system_options(name, options))
            notes += self._build_type_notes(name, match)
        return ResultPlan(resolved, systems, convert_notes(notes))

    def plan_metrics(
        self, metric: str | Sequence[str] | None, systems_by_row: SystemsByRow
    ) -> tuple[list[str], ResultPlan]:
        """Return the metrics of a comparison, and a plan with the options that they require."""
        system_names = list(map(self.select_system, chain.from_iterable(systems_by_row.values())))
        infers_spans = metric is None
        if metric is None:
            resolved = self.resolve_options(system_names, infers_spans=True)
            metric = "span_micro_f1" if resolved.options.spans else "accuracy"
        metrics, required_options = resolve_metrics(metric, self.options)
        requires_spans = bool(required_options.pop("spans", False))
        plan = self.with_options(required_options).plan_comparison(
            system_names, infers_spans=infers_spans, requires_spans=requires_spans
        )
        return metrics, plan

    def match_as_training_data(self, plan: ResultPlan) -> SystemMatch:
        """Match the references with themselves, under the options of another corpus's `plan`."""
        options = dict(plan.resolved.user_options)
        for name, value in self.user_options.items():
            if value is not None:
                options[name] = value
        # The references take the role of predictions, so options for predictions do not apply.
        options.update(
            spans=plan.resolved.options.spans, prediction_label_names=None, min_score=None
        )
        planner = self.with_references_as_system().with_options(options)
        match, _ = planner.plan_single_system(None).get_single_system()
        return match

    def list_notes(self) -> tuple[Notice, ...]:
        """Return the notes on the input, and those that inference adds to the systems' reports."""
        if not self.infers_options:
            return self.input_notes
        notes = list(self.input_notes)
        for name in self.cache.systems:
            try:
                resolved = self.resolve_options([name])
                match = self.cache.get_match(name, resolved.options)
            except InputError:
                # The report raises this error, and the notes on the input help to explain it.
                continue
            notes += [*resolved.notes, *self._build_type_notes(name, match)]
        return convert_notes(notes)

    def _build_type_notes(self, system_name: str, match: SystemMatch) -> list[Notice]:
        if not self.infers_options:
            return []
        notes = build_unshared_type_notes(match)
        if len(self.cache.systems) == 1:
            return notes
        return [note.with_prefix(f"{system_name}: ") for note in notes]


def convert_notes(notes: Iterable[str]) -> tuple[Notice, ...]:
    """Drop repeated notes, and give a code to those that are plain strings."""
    notices = []
    for note in dict.fromkeys(notes):
        notices.append(note if isinstance(note, Notice) else Notice(note, code="user_note"))
    return tuple(notices)


def _check_label_names(
    annotations: Annotations, option_name: str, label_names: dict[int, str] | None
) -> None:
    """Raise if an option of a method contradicts the `ClassLabel` that an input was read with."""
    # A model's predictions have no provenance, and the option may correct the model's names.
    if annotations.provenance is not None:
        location = annotations.provenance.name
        check_class_label_names(annotations.label_names, location, option_name, label_names)


def _build_text_matching_note(separate_rules: Mapping[str, MatchingRule]) -> Notice:
    """Explain a comparison by text, given the rule that each system would have by itself."""
    text_names = [name for name, rule in separate_rules.items() if rule == MatchingRule.MENTIONS]
    offset_names = [name for name in separate_rules if name not in text_names]
    return Notice(
        "The spans of all systems are matched by text, because those of"
        f" {format_values(text_names)} are. A separate report of {format_values(offset_names)}"
        " matches spans by position, so its scores can differ.",
        code="systems_matched_by_text",
    )


def _build_selected_system_note(system_name: str, system_count: int) -> Notice:
    return Notice(
        f"This result is for the system {format_value(system_name, max_width=200)}, one of"
        f" {system_count:,} in the corpus.",
        code="selected_system",
    )
