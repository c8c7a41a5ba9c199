"""Match each system of a corpus with the references, once for each set of counting options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .annotation_conversion import add_system_error_location
from .engine.counting.span_alignment import SpanBatch, align_spans
from .engine.counting.span_inputs import select_shared_matching_rule
from .engine.counting.span_plan import MatchingRule
from .engine.inputs.annotations import Annotations
from .engine.inputs.containers import SequencesLike, unwrap_container
from .engine.inputs.tag_batches import TagBatch, TagEncoder, check_sequence_count
from .engine.inputs.vocabulary import LabelVocabulary
from .engine.messages import format_value
from .engine.options import Options
from .results.system_match import SystemMatch
from .tag_profile import SystemProfile, build_system_profile


class _CacheKey(NamedTuple):
    """What a match depends on, apart from the inputs."""

    system_name: str
    counting_settings: str
    matching_rule: MatchingRule | None


class LazyRows:
    """Tokens or texts that are converted on first use, because most results do not need them."""

    def __init__(self, rows: SequencesLike, parameter_name: str) -> None:
        """Store `rows`: a container, a function that returns one, or None."""
        self._rows = rows
        self._parameter_name = parameter_name

    def __call__(self) -> SequencesLike:
        """Return the rows in a basic container, or None if there are none."""
        rows = self._rows
        if callable(rows):
            rows = rows()
        if rows is not None and not isinstance(rows, str):
            rows = unwrap_container(rows, self._parameter_name)
        self._rows = rows
        return rows


@dataclass(frozen=True, eq=False)
class MatchCache:
    """The converted inputs of a corpus, and the matches that have been computed from them.

    Copies of a corpus that differ only in their options share one cache. A copy that is made
    with `dataclasses.replace` starts empty.
    """

    references: Annotations
    systems: Mapping[str, Annotations]
    get_tokens: LazyRows
    get_texts: LazyRows
    _matches: dict[_CacheKey, SystemMatch] = field(default_factory=dict, init=False)
    _profiles: dict[SystemMatch, SystemProfile] = field(default_factory=dict, init=False)

    def is_span_comparison(self, system_name: str) -> bool:
        """Return whether a system is aligned by spans, rather than token by token."""
        system = self.systems[system_name]
        has_separate_tokens = system.tokens is not None
        return has_separate_tokens or not self.references.has_tags or not system.has_tags

    def get_system_options(self, system_name: str, options: Options) -> Options:
        """Return `options` with the values that describe one system's input."""
        if self.references.has_token_spans:
            options = replace(options, has_token_spans=True)
        label_names = self.systems[system_name].label_names
        has_different_label_names = bool(label_names) and label_names != options.label_names
        if has_different_label_names and not options.prediction_label_names:
            options = replace(options, prediction_label_names=label_names)
        return options

    def select_matching_rule(self, system_names: Sequence[str], options: Options) -> MatchingRule:
        """Return the rule for the spans of all these systems. Aligned tags count as offsets."""
        if not any(map(self.is_span_comparison, system_names)):
            return MatchingRule.OFFSETS
        predictions = [self.systems[name].values for name in system_names]
        return select_shared_matching_rule(
            self.references.values, predictions, options, self.get_texts()
        )

    def get_match(
        self, system_name: str, options: Options, matching_rule: MatchingRule | None = None
    ) -> SystemMatch:
        """Return a system's match under a result's `options`, and compute it on first use.

        `matching_rule` overrides the rule that the system would have by itself.
        """
        options = self.get_system_options(system_name, options)
        counting_settings = options.serialize_settings("counting")
        # `confidence` only changes how the counts of a match are grouped afterward.
        counting_settings.pop("confidence", None)
        cache_key = _CacheKey(system_name, repr(counting_settings), matching_rule)
        if cache_key not in self._matches:
            self._matches[cache_key] = self._compute_match(system_name, options, matching_rule)
        return self._matches[cache_key]

    def get_profile(self, system_name: str, options: Options) -> SystemProfile:
        """Return the profile of a system of tags, which requires their encoding but no counting."""
        match = self.get_match(system_name, options)
        if match not in self._profiles:
            assert isinstance(match.batch, TagBatch)
            self._profiles[match] = build_system_profile(
                self.references, self.systems[system_name], match.batch, match.vocabulary
            )
        return self._profiles[match]

    def _compute_match(
        self, system_name: str, options: Options, matching_rule: MatchingRule | None
    ) -> SystemMatch:
        """Align one system with the references, and attach the tags and tokens of its rows."""
        vocabulary = LabelVocabulary(options)
        with add_system_error_location(self.references, self.systems, system_name):
            batch = self._align_system(system_name, vocabulary, matching_rule)
        if options.label_map:
            self._mark_label_map_keys_of_other_systems(system_name, vocabulary)

        system = self.systems[system_name]
        if self.references.has_tags:
            return SystemMatch(batch, vocabulary, self.references.values, self.get_tokens)
        if not system.has_tags:
            return SystemMatch(batch, vocabulary, None, self.get_tokens)
        if system.tokens is None:
            return SystemMatch(batch, vocabulary, system.values, self.get_tokens)
        return SystemMatch(batch, vocabulary, system.values, LazyRows(system.tokens, "tokens"))

    def _align_system(
        self, system_name: str, vocabulary: LabelVocabulary, matching_rule: MatchingRule | None
    ) -> TagBatch | SpanBatch:
        """Encode the references and one system as a batch of aligned tags or spans."""
        references = self.references
        system = self.systems[system_name]
        if len(self.systems) > 1:
            message_prefix = f"System {format_value(system_name)}: "
            check_sequence_count(len(references.values), len(system.values), message_prefix)
        if not self.is_span_comparison(system_name) and matching_rule != MatchingRule.MENTIONS:
            return TagEncoder(vocabulary).encode(references.values, system.values)

        tokens = None
        if references.has_tags or system.tokens is None:
            tokens = self.get_tokens()
        return align_spans(
            references.values,
            system.values,
            vocabulary,
            self.get_texts(),
            tokens,
            system.tokens,
            matching_rule,
        )

    def _mark_label_map_keys_of_other_systems(
        self, system_name: str, vocabulary: LabelVocabulary
    ) -> None:
        """Prevent a warning about unused `label_map` keys that apply to another system."""
        for other_name, other_system in self.systems.items():
            if other_name == system_name:
                continue
            for label in other_system.list_labels():
                label_map_key = vocabulary.options.find_label_map_key(label)
                if label_map_key:
                    vocabulary.used_label_map_keys.add(label_map_key)
