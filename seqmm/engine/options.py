"""The declaration of every scoring option, shared by the metric, the library, CLI and app."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar

from .exceptions import InputError
from .messages import format_value
from .option_parsers import (
    BETA_PARSER,
    BOOLEAN_PARSER,
    CONFIDENCE_PARSER,
    INTEGER_PARSER,
    LABEL_LIST_PARSER,
    LABEL_MAP_PARSER,
    LABEL_NAMES_PARSER,
    MIN_SCORE_PARSER,
    MODE_PARSER,
    RESAMPLES_PARSER,
    ROLE_CHOICES,
    ROLE_PARSER,
    SCHEME_PARSER,
    SEED_PARSER,
    ZERO_DIVISION_PARSER,
    OptionParser,
)
from .signature import join_signature_fields
from .tags import SCHEME_PREFIXES, get_tag_type, replace_tag_type

_DocumentedFunction = TypeVar("_DocumentedFunction", bound=Callable[..., Any])

# A "counting" option changes the counts, so it cannot change once a batch has been counted.
# A "span" option implies `spans=True`.
OptionTrait: TypeAlias = Literal["counting", "span"]

_OPTIONS_OMITTED_FROM_SIGNATURE = ("per_label", "resamples", "seed")


class ClassLabel(Protocol):
    """The part of `datasets.ClassLabel` that `label_names` uses."""

    names: list[str]


LabelNames: TypeAlias = Iterable[str] | Mapping[int, str] | Mapping[str, int] | ClassLabel


class OptionKeywords(TypedDict, total=False):
    """The scoring options as typed keywords, for editors and type checkers.

    None selects an option's default, except that `ignore_index=None` ignores no id.

    Example:
        >>> options: OptionKeywords = {"spans": True, "zero_division": "warn"}
    """

    # A test checks that these keys equal the fields of `Options`.
    spans: bool | None
    label_names: LabelNames | None
    label_map: Mapping[str, str] | Mapping[int, str] | None
    prediction_label_names: LabelNames | None
    ignore_index: int | None
    mask_labels: Iterable[str | int] | None
    labels: Iterable[str | int] | None
    exclude_labels: Iterable[str | int] | None
    strip_prefix: bool | None
    zero_division: float | Literal["warn", "nan"] | None
    beta: float | None
    per_label: bool | None
    allow_truncated: bool | None
    scheme: str | type | None
    mode: Literal["strict", "lenient"] | None
    suffix: bool | None
    span_types: Iterable[str | int] | None
    partial: bool | None
    inclusive_ends: bool | None
    utf16: Literal["references", "predictions", "both", "neither"] | None
    token_offsets: Literal["references", "predictions", "both", "neither"] | None
    ignore_offsets: bool | None
    normalize_mentions: bool | None
    min_score: float | None
    distinct: bool | None
    confidence: float | None
    resamples: int | None
    seed: int | None


def _declare_option(
    default: object, parser: OptionParser, description: str, traits: Iterable[OptionTrait] = ()
) -> Any:
    """Return the dataclass field of one option."""
    metadata = {"parser": parser, "help": description, "traits": tuple(traits)}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Validated options in their normal form. Create them with `Options.from_user_options`."""

    spans: bool = _declare_option(
        False, BOOLEAN_PARSER, "Also score entity spans.", traits=["counting"]
    )
    label_names: dict[int, str] | None = _declare_option(
        None,
        LABEL_NAMES_PARSER,
        "The names of integer ids. For string labels, the valid labels.",
        traits=["counting"],
    )
    label_map: dict[str, str] | None = _declare_option(
        None,
        LABEL_MAP_PARSER,
        "Rename labels or entity types in the references and the predictions.",
        traits=["counting"],
    )
    prediction_label_names: dict[int, str] | None = _declare_option(
        None,
        LABEL_NAMES_PARSER,
        "The names of predicted ids, if they differ from the references' names.",
        traits=["counting"],
    )
    ignore_index: int | None = _declare_option(
        -100,
        INTEGER_PARSER,
        "The reference id of positions that are not scored.",
        traits=["counting"],
    )
    mask_labels: tuple[str | int, ...] | None = _declare_option(
        None,
        LABEL_LIST_PARSER,
        "The reference labels of positions that are not scored.",
        traits=["counting"],
    )
    labels: tuple[str | int, ...] | None = _declare_option(
        None, LABEL_LIST_PARSER, "The labels to average and list, instead of all that occur."
    )
    exclude_labels: tuple[str | int, ...] | None = _declare_option(
        None, LABEL_LIST_PARSER, "The labels to omit from the averages and the list."
    )
    strip_prefix: bool = _declare_option(
        False,
        BOOLEAN_PARSER,
        "Score tokens by type: B-PER and I-PER are both PER.",
        traits=["counting"],
    )
    zero_division: float | str = _declare_option(
        0.0, ZERO_DIVISION_PARSER, "The value of 0/0: 0, 1, nan, or warn (0 with a warning)."
    )
    beta: float | None = _declare_option(None, BETA_PARSER, "Add an F-beta score for each F1.")
    per_label: bool = _declare_option(
        True, BOOLEAN_PARSER, "Include scores for each label and span type."
    )
    allow_truncated: bool = _declare_option(
        False,
        BOOLEAN_PARSER,
        "Count the missing end of a truncated prediction as false negatives.",
        traits=["counting"],
    )
    scheme: str | None = _declare_option(
        None,
        SCHEME_PARSER,
        f"The tagging scheme: {', '.join(SCHEME_PREFIXES)}.",
        traits=["counting", "span"],
    )
    mode: str | None = _declare_option(
        None,
        MODE_PARSER,
        "strict: count only spans that are valid in the scheme.",
        traits=["counting", "span"],
    )
    suffix: bool = _declare_option(
        False, BOOLEAN_PARSER, "Tags end with the prefix, as in PER-B.", traits=["counting", "span"]
    )
    span_types: tuple[str | int, ...] | None = _declare_option(
        None,
        LABEL_LIST_PARSER,
        "The span types to average and list, instead of all that occur.",
        traits=["span"],
    )
    partial: bool = _declare_option(
        False,
        BOOLEAN_PARSER,
        "Add partial-credit span scores and error kinds.",
        traits=["counting", "span"],
    )
    inclusive_ends: bool = _declare_option(
        False,
        BOOLEAN_PARSER,
        "A span's end offset is its last position, as in nervaluate.",
        traits=["counting"],
    )
    utf16: str | None = _declare_option(
        None,
        ROLE_PARSER,
        f"Which offsets count UTF-16 code units: {', '.join(ROLE_CHOICES)}.",
        traits=["counting"],
    )
    token_offsets: str | None = _declare_option(
        None,
        ROLE_PARSER,
        f"Which offsets count tokens, not characters: {', '.join(ROLE_CHOICES)}.",
        traits=["counting"],
    )
    ignore_offsets: bool = _declare_option(
        False, BOOLEAN_PARSER, "Match spans by their text, as mentions.", traits=["counting"]
    )
    normalize_mentions: bool = _declare_option(
        False,
        BOOLEAN_PARSER,
        "Compare mentions regardless of case, Unicode form, quotation marks and spacing.",
        traits=["counting"],
    )
    min_score: float | None = _declare_option(
        None,
        MIN_SCORE_PARSER,
        "Drop predicted spans whose score is below this value.",
        traits=["counting"],
    )
    distinct: bool = _declare_option(
        False,
        BOOLEAN_PARSER,
        "Count a mention that is repeated in a text once.",
        traits=["counting"],
    )
    confidence: float | None = _declare_option(
        None, CONFIDENCE_PARSER, "Add confidence intervals at this level, such as 0.95."
    )
    resamples: int = _declare_option(
        10_000, RESAMPLES_PARSER, "The number of resamples in the permutation test."
    )
    seed: int = _declare_option(12345, SEED_PARSER, "The random seed of the permutation test.")

    # Not an option that users pass: `read_files(align_tokens=True)` turned each token into a span.
    has_token_spans: bool = False

    @classmethod
    def from_user_options(cls, user_options: Mapping[str, object]) -> "Options":
        """Validate and normalize options. None selects the default, except for `ignore_index`.

        Raises:
            InputError: If a value is invalid.
            TypeError: If a name is unknown.
        """
        values: dict[str, Any] = {}
        for name, value in user_options.items():
            _check_option_name(name)
            if value is not None:
                values[name] = _parse_option_value(name, value)
            elif name == "ignore_index":
                values[name] = None
        if cls(**values).get_non_defaults("span"):
            values["spans"] = True
        if values.get("mode") == "lenient":
            del values["mode"]  # Apart from enabling `spans`, it equals the default.
        return cls(**values)

    def check_complete(self) -> None:
        """Raise `InputError` if an option requires another that is not set, or contradicts one.

        This is separate from validation, because the metric takes options both when it is loaded
        and when it computes.
        """
        if self.mode == "strict" and self.scheme is None:
            raise InputError(
                '`mode="strict"` requires a tagging scheme, because the tags alone do not'
                " distinguish IOB1 from IOB2.",
                code="missing_scheme",
                hint='Set the scheme, such as `scheme="IOB2"`.',
            )
        if self.utf16 is None or self.token_offsets is None:
            return
        for role in ("references", "predictions"):
            if selects_role(self.utf16, role) and selects_role(self.token_offsets, role):
                raise InputError(
                    f'`utf16="{self.utf16}"` and `token_offsets="{self.token_offsets}"` specify'
                    f" different units for the offsets of the {role}.",
                    code="conflicting_offset_units",
                    hint=f"Select the {role} in only one of them.",
                )

    def get_non_defaults(self, trait: OptionTrait | None = None) -> dict[str, Any]:
        """Return the options that differ from their defaults, optionally only with `trait`."""
        return {
            name: value
            for name, value in self._non_defaults.items()
            if trait is None or trait in OPTION_FIELDS[name].metadata["traits"]
        }

    @cached_property
    def _non_defaults(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name, option in OPTION_FIELDS.items()
            if getattr(self, name) != option.default
        }

    def serialize_settings(self, trait: OptionTrait | None = None) -> dict[str, str]:
        """Return `get_non_defaults(trait)` with text values, which are part of a stored `Scorer`.

        Unlike the values, their text survives a JSON round trip, and NaN equals NaN.
        """
        if trait == "counting":  # Every `CountState` has these.
            return dict(self._counting_settings)
        return self._build_settings(trait)

    @cached_property
    def _counting_settings(self) -> dict[str, str]:
        return self._build_settings("counting")

    def _build_settings(self, trait: OptionTrait | None) -> dict[str, str]:
        settings = {name: repr(value) for name, value in self.get_non_defaults(trait).items()}
        if trait == "counting" and self.confidence:
            # Intervals require counts for each group, which do not depend on the confidence level.
            settings["confidence"] = "by group"
        return settings

    def format_signature(self, span_input_kind: str | None, group_count: int | None = None) -> str:
        """Format the version and every setting that affects a score.

        Args:
            span_input_kind: How spans were compared, such as "offsets", or None for tags.
            group_count: The number of groups for confidence intervals, if the user passed groups.
        """
        settings: dict[str, object] = {"spans": "no", "zero_division": self.zero_division}
        settings.update(self.get_non_defaults())
        if self.spans and span_input_kind:
            settings["spans"] = span_input_kind
        elif self.spans:
            settings["spans"] = settings.pop("mode", "lenient")
        if self.has_token_spans:
            settings["align_tokens"] = True
        if self.confidence:
            settings["interval"] = "wilson"
            if group_count:
                settings["groups"] = group_count
        for name in _OPTIONS_OMITTED_FROM_SIGNATURE:
            settings.pop(name, None)
        return join_signature_fields(settings)

    def resolve_label(self, label_or_id: str | int) -> str:
        """Return the label that an item of a list option, such as `labels`, refers to."""
        if isinstance(label_or_id, str):
            return label_or_id
        label_names = self.label_names or {}
        return label_names.get(label_or_id, str(label_or_id))

    def rename_label(self, label: str) -> str:
        """Apply `label_map` to the whole label if that is a key, and otherwise to its type."""
        if not self.label_map:
            return label
        key = self.find_label_map_key(label)
        if key is None:
            return label
        if key == label:
            return self.label_map[key]
        return replace_tag_type(label, self.label_map[key], self.suffix)

    def find_label_map_key(self, label: str) -> str | None:
        """Return the key of `label_map` that applies to `label`, or None."""
        if not self.label_map:
            return None
        if label in self.label_map:
            return label
        entity_type = get_tag_type(label, self.suffix)
        return entity_type if entity_type in self.label_map else None

    @cached_property
    def masked_labels(self) -> frozenset[str]:
        """The labels that `mask_labels` and `ignore_index` exclude from scoring."""
        labels_or_ids = list(self.mask_labels or ())
        if self.ignore_index is not None:
            labels_or_ids.append(self.ignore_index)
        return frozenset(map(self.resolve_label, labels_or_ids))

    @cached_property
    def declared_labels(self) -> frozenset[str]:
        """The labels in `label_names`, after renaming."""
        label_names = self.label_names or {}
        return frozenset(map(self.rename_label, label_names.values()))

    @cached_property
    def declared_prediction_labels(self) -> frozenset[str]:
        """The labels in `resolved_prediction_names`, after renaming."""
        label_names = self.resolved_prediction_names or {}
        return frozenset(map(self.rename_label, label_names.values()))

    def is_declared(self, label: str, role: str) -> bool:
        """Return whether `label` is one of the label names for `role`, after renaming."""
        renamed_label = self.rename_label(label)
        if role == "references":
            return renamed_label in self.declared_labels
        return renamed_label in self.declared_prediction_labels

    @property
    def zero_division_value(self) -> float:
        """The value of a score that is 0/0."""
        return 0.0 if self.zero_division == "warn" else float(self.zero_division)

    @property
    def resolved_prediction_names(self) -> dict[int, str] | None:
        """The names of predicted ids: `prediction_label_names`, or else `label_names`."""
        return self.prediction_label_names or self.label_names


OPTION_FIELDS = {option.name: option for option in fields(Options) if option.metadata}


def selects_role(choice: str | None, role: str) -> bool:
    """Return whether `choice`, a value of `utf16` or `token_offsets`, includes `role`."""
    return choice in (role, "both")


def _check_option_name(name: str) -> None:
    if name in OPTION_FIELDS:
        return
    similar_names = get_close_matches(name, OPTION_FIELDS, n=1)
    if similar_names:
        hint = f"Did you mean {similar_names[0]!r}?"
    else:
        hint = f"The options are: {', '.join(OPTION_FIELDS)}."
    raise TypeError(f"Unknown option {format_value(name)}. {hint}")


def _parse_option_value(name: str, value: object) -> object:
    parser: OptionParser = OPTION_FIELDS[name].metadata["parser"]
    parsed_value = parser.parse(value)
    if parsed_value is None:
        raise InputError(
            f"`{name}` must be {parser.expected}, got {format_value(value)}.",
            code="invalid_option_value",
        )
    return parsed_value


def find_differing_settings(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    """Return the option names on which two results of `Options.serialize_settings` differ."""
    return [name for name in OPTION_FIELDS if first.get(name) != second.get(name)]


def append_options_docstring(function: _DocumentedFunction) -> _DocumentedFunction:
    """Append a section that lists every option to the docstring of `function`."""
    lines = [inspect.cleandoc(function.__doc__ or ""), "", "Options:"]
    for name, option in OPTION_FIELDS.items():
        lines.append(f"    {name}={option.default!r}: {option.metadata['help']}")
    function.__doc__ = "\n".join(lines)
    return function
