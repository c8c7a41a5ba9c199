"""Resolve `spans` and `strip_prefix` as a pure function of the user's options and the data.

docs/rules.md states these rules in the same order.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .engine.compute.diagnostics import SCHEME_MISMATCH_WARNING, has_scheme_mismatch
from .engine.exceptions import Notice
from .engine.inputs.tag_checks import build_undecodable_tag_notice
from .engine.messages import format_values
from .engine.options import Options
from .engine.tags import (
    OUTSIDE,
    is_compound_label,
    is_span_tag_set,
    parse_tag,
    parse_typed_tag,
)
from .tag_profile import SystemProfile, TagProfile

STRIP_PREFIX_NOTE = Notice(
    "The references and the predictions use different tagging schemes, so tokens are scored by"
    " type (`strip_prefix`): B-PER and I-PER are both PER.",
    code="strip_prefix_inferred",
)
_NO_SPAN_SCORES = "There are no span scores. "
_SAMPLE_LABEL_COUNT = 3


@dataclass(frozen=True)
class ResolvedOptions:
    """The options of one result.

    Attributes:
        user_options: The keywords that reproduce the result without any inference.
        options: Their validated form.
        notes: What was inferred, or why not.
    """

    user_options: Mapping[str, Any]
    options: Options
    notes: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class _Decision:
    """Whether a Boolean option is enabled, and the note that explains it, if one is needed."""

    is_enabled: bool
    note: Notice | None = None


def list_unset_options(
    names: Collection[str], user_options: Mapping[str, Any], options: Options
) -> list[str]:
    """Return those of the Boolean options `names` that the user has neither set nor implied."""
    return [name for name in names if user_options.get(name) is None and not getattr(options, name)]


def resolve_options(
    user_options: Mapping[str, Any],
    options: Options,
    profiles: Sequence[SystemProfile],
    *,
    inferable_names: Collection[str],
    requires_spans: bool,
) -> ResolvedOptions:
    """Resolve the options of one result. This is the only function that enables `spans` for it.

    Args:
        user_options: The options as the user passed them.
        options: Their validated form.
        profiles: The profile of each system that is compared with the references tag by tag.
        inferable_names: The options to infer if they are unset: "spans", "strip_prefix" or both.
        requires_spans: Whether the result has no token-level form, as with span input.
    """
    unset_names = list_unset_options(inferable_names, user_options, options)
    decisions = {}
    if requires_spans:
        decisions["spans"] = _Decision(True)
    elif profiles and "spans" in unset_names:
        decisions["spans"] = _infer_spans(profiles, options.suffix)
    if "strip_prefix" in unset_names:
        decisions["strip_prefix"] = _infer_strip_prefix(profiles, options)
    return _apply_decisions(decisions, user_options, options)


def _apply_decisions(
    decisions: Mapping[str, _Decision], user_options: Mapping[str, Any], options: Options
) -> ResolvedOptions:
    """Enable the options that `decisions` enable, and collect their notes."""
    notes = tuple(decision.note for decision in decisions.values() if decision.note)
    enabled_options = {
        name: True
        for name, decision in decisions.items()
        if decision.is_enabled and not getattr(options, name)
    }
    if not enabled_options:
        return ResolvedOptions(user_options, options, notes)
    resolved_user_options = {**user_options, **enabled_options}
    resolved = Options.from_user_options(resolved_user_options)
    return ResolvedOptions(resolved_user_options, resolved, notes)


def _infer_spans(profiles: Sequence[SystemProfile], suffix: bool) -> _Decision:
    """Apply the first rule that disables `spans`, or else enable it."""
    for rule in _RULES_AGAINST_SPANS:
        decision = rule(profiles, suffix)
        if decision is not None:
            return decision
    return _Decision(True)


def _reject_unnamed_ids(profiles: Sequence[SystemProfile], suffix: bool) -> _Decision | None:
    """Disable `spans` for ids without names, unless `label_map` renames them to tags."""
    references = profiles[0].references
    if not references.has_unnamed_ids or not any(map(str.isdecimal, references.tags)):
        return None
    note = Notice(
        f"{_NO_SPAN_SCORES}The labels are integer ids without names.",
        code="missing_label_names",
        hint="If they stand for tags such as B-PER, set `label_names` to their names.",
    )
    return _Decision(False, note)


def _reject_unprefixed_references(
    profiles: Sequence[SystemProfile], suffix: bool
) -> _Decision | None:
    """Disable `spans` if a reference tag has no span prefix."""
    references = profiles[0].references
    unprefixed_tags = [name for name in references.tags if parse_tag(name, suffix) is None]
    if not unprefixed_tags:
        return None
    if _collect_tag_types(references.tags, suffix):
        return _Decision(False, _build_undecodable_note(references, unprefixed_tags[0], suffix))
    return _Decision(False, _build_unprefixed_labels_note(references, unprefixed_tags))


def _reject_unprefixed_predicted_types(
    profiles: Sequence[SystemProfile], suffix: bool
) -> _Decision | None:
    """Disable `spans` if a system predicts a type of the references without a prefix."""
    reference_types = _collect_tag_types(profiles[0].references.tags, suffix)
    for profile in profiles:
        for name in profile.predictions.tags:
            if name in reference_types and parse_tag(name, suffix) is None:
                return _Decision(False, _build_undecodable_note(profile.predictions, name, suffix))
    return None


def _reject_single_letter_labels(
    profiles: Sequence[SystemProfile], suffix: bool
) -> _Decision | None:
    """Disable `spans` for labels such as L and U, which only resemble prefixes."""
    tags = set(profiles[0].references.tags)
    for profile in profiles:
        tags.update(name for name in profile.predictions.tags if parse_tag(name, suffix))
    return None if is_span_tag_set(tags, suffix) else _Decision(False)


# All systems share the references, so each rule reads them from the first profile.
_RULES_AGAINST_SPANS: tuple[Callable[[Sequence[SystemProfile], bool], _Decision | None], ...] = (
    _reject_unnamed_ids,
    _reject_unprefixed_references,
    _reject_unprefixed_predicted_types,
    _reject_single_letter_labels,
)


def _collect_tag_types(names: Collection[str], suffix: bool) -> set[str]:
    """Return the types of those tags that have both a prefix and a type."""
    tags = [parse_typed_tag(name, suffix) for name in names]
    return {tag.type for tag in tags if tag}


def _build_undecodable_note(profile: TagProfile, tag: str, suffix: bool) -> Notice:
    """Build the note that locates the tag which prevents span scores."""
    location = profile.format_first_location(tag)
    return build_undecodable_tag_notice(tag, suffix).with_prefix(f"{_NO_SPAN_SCORES}{location}: ")


def _build_unprefixed_labels_note(
    references: TagProfile, unprefixed_tags: list[str]
) -> Notice | None:
    """Name the option that gives span scores, if the references have O as entity tags do."""
    if OUTSIDE not in references.tags or any(map(is_compound_label, unprefixed_tags)):
        return None
    hint = 'If they are entity types, set `scheme="IO"` to score each run of one type as a span.'
    if is_span_tag_set(references.tags, suffix=True):
        hint = "If they end with the prefix, set `suffix=True`."
    return Notice(
        f"{_NO_SPAN_SCORES}The reference labels"
        f" ({format_values(unprefixed_tags, _SAMPLE_LABEL_COUNT)}) do not start with a prefix such"
        " as B- or I-.",
        code="unprefixed_labels",
        hint=hint,
    )


def _infer_strip_prefix(profiles: Sequence[SystemProfile], options: Options) -> _Decision:
    """Enable `strip_prefix` if the references and a system are valid in different schemes."""
    if options.scheme is None:
        for profile in profiles:
            if _has_two_valid_schemes(profile, options.suffix):
                return _Decision(True, STRIP_PREFIX_NOTE)
    if any(_is_iob1_against_iob2(profile, options.suffix) for profile in profiles):
        return _Decision(False, SCHEME_MISMATCH_WARNING)
    return _Decision(False)


def _has_two_valid_schemes(profile: SystemProfile, suffix: bool) -> bool:
    """Return whether the prefixes differ because of the schemes, and not of an invalid tag."""
    references = profile.references
    predictions = profile.predictions
    if not has_scheme_mismatch(references.tags, predictions.tags, suffix):
        return False
    return references.is_valid_in_one_scheme and predictions.is_valid_in_one_scheme


def _is_iob1_against_iob2(profile: SystemProfile, suffix: bool) -> bool:
    """Return whether both roles have B- or I- tags only, but just one has tags that need IOB2."""
    for role_profile in (profile.references, profile.predictions):
        tags = [parse_tag(name, suffix) for name in role_profile.tags]
        prefixes = {tag.prefix for tag in tags if tag} - {OUTSIDE}
        if not prefixes or not prefixes <= {"B", "I"}:
            return False
    if not is_span_tag_set(profile.references.tags, suffix):
        return False
    return profile.references.has_iob2_span_start != profile.predictions.has_iob2_span_start
