"""Check the observed labels against each other and against the options.

The checks depend on the totals only, so the split into batches cannot change their outcome.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from ..counting.events import SPAN_LEVEL, TOKEN_LEVEL, Event
from ..counting.state import CountState, ObservedLabels
from ..exceptions import InputError, Notice
from ..inputs.roles import PREDICTIONS, REFERENCES
from ..inputs.vocabulary import LabelVocabulary
from ..messages import format_value, format_values
from ..options import Options
from ..tags import SCHEME_PREFIXES, get_tag_type, parse_typed_tag
from .count_layout import merge_observed_labels, resolve_label_entries

SCHEME_MISMATCH_WARNING = Notice(
    "The references and the predictions appear to use different tagging schemes. Lenient span"
    " scores are not affected, but token scores compare the tags with their prefixes.",
    code="scheme_mismatch",
    hint="Set `strip_prefix=True` to score tokens by type.",
)

_NUMBERED_LABEL_PATTERNS = (re.compile(r"LABEL_\d+"), re.compile(r"\d+"))
_UNDERSCORE_SEPARATOR_PATTERN = re.compile(r"(?<=^[biesluwm])_|_(?=[biesluwm]$)")
_SPAN_ENDING_PREFIXES = "ESLUW"
_LABEL_LIST_OPTION_LEVELS = {
    "labels": TOKEN_LEVEL,
    "exclude_labels": TOKEN_LEVEL,
    "span_types": SPAN_LEVEL,
}


def check_labels(
    state: CountState,
    observed: Sequence[ObservedLabels],
    event_counts: Sequence[int],
    options: Options,
) -> list[Notice]:
    """Raise on labels and options that contradict each other, and return warnings for the rest.

    `observed` is indexed by level.
    """
    warnings = []
    if event_counts[Event.MENTION_ROW]:
        # A language model can invent or misspell a type, which must not abort the evaluation.
        warnings += _check_mention_types(observed[SPAN_LEVEL], options)
    else:
        _check_observed_spelling(observed, options)
    if event_counts[Event.OFFSET_ROW]:
        _check_span_types_are_not_tags(observed[SPAN_LEVEL])
    warnings += _check_label_list_options(observed, options)
    if options.label_map:
        unused_keys = set(options.label_map).difference(state.applied_label_map_keys)
        warnings += _check_label_map_keys(unused_keys, observed, options)
    if not options.strip_prefix and _has_different_prefixes(observed[TOKEN_LEVEL], options.suffix):
        warnings.append(SCHEME_MISMATCH_WARNING)
    return warnings


def _check_mention_types(observed: ObservedLabels, options: Options) -> list[Notice]:
    """Warn about predicted types that neither the references nor the options have."""
    reference_types = set(observed.references)
    predicted_types = set(observed.predictions)
    pinned_types = resolve_label_entries(options.span_types, options) or ()
    unknown_types = predicted_types.difference(
        reference_types, options.declared_labels, pinned_types
    )
    if not unknown_types:
        return []
    hint = ""
    if reference_types - predicted_types:
        hint = "If a type has two names, set `label_map` to rename it."
    warning = Notice(
        "The predictions have types that do not occur in the references:"
        f" {format_values(sorted(unknown_types))}. These mentions count as false positives.",
        code="unknown_mention_type",
        hint=hint,
    )
    return [warning]


def _check_observed_spelling(observed: Sequence[ObservedLabels], options: Options) -> None:
    """Check the spelling at each level where the predictions have a label of their own."""
    for level, labels in enumerate(observed):
        reference_labels = set(labels.references)
        predicted_labels = set(labels.predictions)
        if not predicted_labels <= reference_labels:
            declared_labels = _convert_tags_to_level(options.declared_labels, level, options)
            check_label_spelling(reference_labels, predicted_labels, declared_labels)


def check_label_spelling(
    reference_labels: set[str], predicted_labels: set[str], declared_labels: set[str]
) -> None:
    """Raise if the references and the predictions evidently name the same labels differently."""
    _check_not_numbered(PREDICTIONS, predicted_labels, reference_labels, declared_labels)
    _check_not_numbered(REFERENCES, reference_labels, predicted_labels, declared_labels)

    unknown_labels = sorted(predicted_labels - reference_labels - declared_labels)
    if not unknown_labels:
        return
    references_by_spelling = {
        normalize_label_spelling(label): label for label in sorted(reference_labels)
    }
    for label in unknown_labels:
        reference_label = references_by_spelling.get(normalize_label_spelling(label))
        if reference_label:
            raise InputError(
                f"The predictions have {format_value(label)} where the references have"
                f" {format_value(reference_label)}.",
                code="label_spelling_mismatch",
                hint=[
                    "Use the same spelling in both inputs.",
                    "Set `label_map` to rename one of them.",
                    "If they are different labels, list both in `label_names`.",
                ],
            )


def _check_not_numbered(
    role: str, labels: set[str], other_labels: set[str], declared_labels: set[str]
) -> None:
    """Raise if `labels` are all placeholders such as LABEL_0, and `other_labels` are all names."""
    if not labels or not other_labels or not labels.isdisjoint(declared_labels):
        return
    other_role = REFERENCES if role == PREDICTIONS else PREDICTIONS
    hints = ["Set `label_map` to translate the numbered labels to names."]
    if role == PREDICTIONS:
        hints.insert(0, "Set id2label in the model's configuration.")
    for pattern in _NUMBERED_LABEL_PATTERNS:
        if all(map(pattern.fullmatch, labels)) and not any(map(pattern.fullmatch, other_labels)):
            raise InputError(
                f"The {role} use numbered labels ({format_values(sorted(labels), 3)}), but the"
                f" {other_role} use names ({format_values(sorted(other_labels), 3)}).",
                code="numbered_labels",
                hint=hints,
            )


def normalize_label_spelling(label: str) -> str:
    """Normalize a label's case, surrounding whitespace, prefix separator and Unicode form."""
    normalized = unicodedata.normalize("NFKC", label).strip().casefold()
    if "_" in normalized:
        return _UNDERSCORE_SEPARATOR_PATTERN.sub("-", normalized)
    return normalized


def _check_span_types_are_not_tags(observed: ObservedLabels) -> None:
    """Raise if one role has spans of a type such as B-PER where the other has PER."""
    reference_only = set(observed.references).difference(observed.predictions)
    prediction_only = set(observed.predictions).difference(observed.references)
    for role, span_types, other_types in (
        (PREDICTIONS, prediction_only, reference_only),
        (REFERENCES, reference_only, prediction_only),
    ):
        tags = [span_type for span_type in span_types if get_tag_type(span_type) in other_types]
        if tags:
            tag = min(tags)
            raise InputError(
                f"The {role} have a span of type {format_value(tag)}, which is a tag and not a"
                " span type.",
                code="span_type_is_tag",
                hint=[
                    f"Merge such tokens into spans of type {format_value(get_tag_type(tag))}.",
                    "If they are already whole spans, set `label_map` to rename the type.",
                ],
            )


def _check_label_list_options(observed: Sequence[ObservedLabels], options: Options) -> list[Notice]:
    """Check that the entries of `labels`, `exclude_labels` and `span_types` occur in the data."""
    warnings = []
    for option_name, level in _LABEL_LIST_OPTION_LEVELS.items():
        entries = resolve_label_entries(getattr(options, option_name), options)
        if not entries:
            continue
        if level == TOKEN_LEVEL and not observed[TOKEN_LEVEL].references:
            continue  # Span input has no token labels.
        observed_labels = merge_observed_labels(observed[level])
        declared_tags = options.declared_labels | options.declared_prediction_labels
        declared_labels = _convert_tags_to_level(declared_tags, level, options)
        unused_entries = set(entries) - observed_labels
        warnings += _check_unused_entries(
            option_name, unused_entries, observed_labels, declared_labels, options
        )
    return warnings


def _check_label_map_keys(
    unused_keys: set[str], observed: Sequence[ObservedLabels], options: Options
) -> list[Notice]:
    """Check the keys of `label_map` that matched no label."""
    if not unused_keys:
        return []
    declared_tags = set((options.label_names or {}).values())
    declared_tags.update((options.resolved_prediction_names or {}).values())
    declared_types = {get_tag_type(tag, options.suffix) for tag in declared_tags}
    observed_labels = merge_observed_labels(observed[TOKEN_LEVEL])
    observed_labels |= merge_observed_labels(observed[SPAN_LEVEL])
    return _check_unused_entries(
        "label_map", unused_keys, observed_labels, declared_tags | declared_types, options
    )


def _check_unused_entries(
    option_name: str,
    unused_entries: set[str],
    observed_labels: set[str],
    declared_labels: set[str],
    options: Options,
) -> list[Notice]:
    """Raise on entries that `label_names` rules out, and warn about the other unused entries."""
    if not unused_entries:
        return []
    if options.label_names:
        invalid_entries = unused_entries - declared_labels
    else:
        invalid_entries = unused_entries & {""}
    if invalid_entries:
        raise InputError(
            f"`{option_name}` lists {format_values(sorted(invalid_entries))}, which cannot occur"
            " as a label.",
            code="invalid_label_entry",
            hint=f"Choose from {format_values(sorted(declared_labels | observed_labels))}.",
        )
    hint = "Check the spelling."
    if observed_labels:
        hint = f"Check the spelling: the data has {format_values(sorted(observed_labels))}."
    warning = Notice(
        f"`{option_name}` lists {format_values(sorted(unused_entries))}, which neither the"
        " references nor the predictions contain.",
        code="unused_label_entry",
        hint=hint,
    )
    return [warning]


def _convert_tags_to_level(tags: Collection[str], level: int, options: Options) -> set[str]:
    """Return the token labels or the span types under which `tags` are counted."""
    scored_tags = set(tags) - options.masked_labels
    if level == TOKEN_LEVEL:
        if options.strip_prefix:
            return {get_tag_type(tag, options.suffix) for tag in scored_tags}
        return scored_tags
    vocabulary = LabelVocabulary(options)
    span_types = set()
    for tag in scored_tags:
        parsed_tag = vocabulary.parse_span_tag(tag)
        span_types.add(parsed_tag.type if parsed_tag else tag)
    return span_types - {""}


def _has_different_prefixes(observed: ObservedLabels, suffix: bool) -> bool:
    """Return whether the prefixes indicate different schemes, including IOB1 against IOB2."""
    reference_prefixes = _collect_tag_prefixes(observed.references, suffix)
    prediction_prefixes = _collect_tag_prefixes(observed.predictions, suffix)
    if reference_prefixes == prediction_prefixes:
        return False
    if reference_prefixes == {"I"} and "B" in prediction_prefixes:
        return True
    return has_scheme_mismatch(observed.references, observed.predictions, suffix)


def has_scheme_mismatch(
    reference_labels: Collection[str], predicted_labels: Collection[str], suffix: bool
) -> bool:
    """Return whether no scheme has both roles' prefixes, or only one role marks span ends."""
    reference_prefixes = _collect_tag_prefixes(reference_labels, suffix)
    prediction_prefixes = _collect_tag_prefixes(predicted_labels, suffix)
    if not reference_prefixes:
        return _contains_tag_of_types(predicted_labels, reference_labels, suffix)
    if not prediction_prefixes:
        return _contains_tag_of_types(reference_labels, predicted_labels, suffix)

    all_prefixes = reference_prefixes | prediction_prefixes
    candidate_schemes = (*SCHEME_PREFIXES.values(), reference_prefixes, prediction_prefixes)
    if not any(all_prefixes.issubset(prefixes) for prefixes in candidate_schemes):
        return True
    has_reference_ends = not reference_prefixes.isdisjoint(_SPAN_ENDING_PREFIXES)
    has_prediction_ends = not prediction_prefixes.isdisjoint(_SPAN_ENDING_PREFIXES)
    return has_reference_ends != has_prediction_ends


def _collect_tag_prefixes(labels: Iterable[str], suffix: bool) -> set[str]:
    tags = [parse_typed_tag(label, suffix) for label in labels]
    return {tag.prefix for tag in tags if tag}


def _contains_tag_of_types(labels: Iterable[str], types: Collection[str], suffix: bool) -> bool:
    """Return whether `labels` has a tag such as B-PER whose type, PER, is in `types`."""
    tags = (parse_typed_tag(label, suffix) for label in labels)
    return any(tag.type in types for tag in tags if tag)
