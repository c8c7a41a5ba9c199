"""Parsers that validate an option's value and convert it to its normal form."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from .tags import SCHEME_PREFIXES

MAX_RESAMPLES = 1_000_000
ROLE_CHOICES = ("references", "predictions", "both", "neither")
_SCHEME_ALIASES = {"BIO": "IOB2", "BIOES": "IOBES"}
_ZERO_DIVISION_BY_TEXT = {"0": 0.0, "1": 1.0, "nan": math.nan}


@dataclass(frozen=True)
class OptionParser:
    """The values that an option accepts.

    Attributes:
        expected: A description of the valid values, which completes "`name` must be ...".
        parse: Returns the normal form of a value, or None if the value is invalid.
        text_type: The type to which the text of a flag or a control is converted first.
    """

    expected: str
    parse: Callable[[object], Any]
    text_type: type = str


def _parse_boolean(value: object) -> bool | None:
    if value in (True, False):  # This also accepts 0, 1 and NumPy's Booleans.
        return bool(value)
    return None


def _parse_label_list(value: object) -> tuple[str | int, ...] | None:
    """Convert an iterable of labels or ids to a tuple of built-in strings and integers."""
    if isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable):
        return None
    labels: list[str | int] = []
    for item in value:
        if isinstance(item, str):
            labels.append(str(item))
        elif isinstance(item, Integral):
            labels.append(int(item))
        else:
            return None
    if isinstance(value, (set, frozenset)):
        labels.sort(key=str)  # The order must be the same in every process.
    return tuple(labels)


def _parse_label_names(value: object) -> dict[int, str] | None:
    """Convert a list of names, a mapping or a `ClassLabel` to a dict from id to name."""
    value = getattr(value, "feature", value)  # A dataset's list feature wraps its `ClassLabel`.
    if hasattr(value, "int2str"):
        value = getattr(value, "names", value)
    if isinstance(value, Mapping):
        return _parse_label_name_mapping(value)
    if isinstance(value, (set, frozenset)):
        return None  # A set has no order, so it defines no ids.
    names = _parse_label_list(value)
    if not names:
        return None
    return dict(enumerate(map(str, names)))


def _parse_label_name_mapping(mapping: Mapping[Any, Any]) -> dict[int, str] | None:
    """Convert an `id2label` or a `label2id` mapping to a dict that is sorted by id."""
    is_label_to_id = all(
        isinstance(key, str) and isinstance(value, Integral) for key, value in mapping.items()
    )
    if is_label_to_id:
        inverted = {label_id: name for name, label_id in mapping.items()}
        if len(inverted) < len(mapping):
            return None  # Two names have the same id.
        mapping = inverted

    # Ids are strings in a mapping that was read from JSON.
    if not all(str(key).removeprefix("-").isdecimal() for key in mapping):
        return None
    names = _parse_label_list(mapping.values())
    if not names:
        return None
    return dict(sorted(zip(map(int, mapping), map(str, names), strict=True)))


def _parse_label_map(value: object) -> dict[str, str] | None:
    if not isinstance(value, Mapping):
        return None
    if _parse_label_list([*value.keys(), *value.values()]) is None:
        return None
    return dict(sorted((str(old_name), str(new_name)) for old_name, new_name in value.items()))


def _parse_zero_division(value: object) -> float | str | None:
    if isinstance(value, str):
        if value == "warn":
            return value
        return _ZERO_DIVISION_BY_TEXT.get(value.lower())
    # Compare as text, because NaN does not equal itself and -0.0 equals 0.0.
    if isinstance(value, Real) and str(float(value)) in ("0.0", "1.0", "nan"):
        return float(value)
    return None


def _parse_scheme(value: object) -> str | None:
    """Return the canonical name of a scheme that is a string or one of seqeval's classes."""
    name = str(getattr(value, "__name__", value)).upper()
    name = _SCHEME_ALIASES.get(name, name)
    return name if name in SCHEME_PREFIXES else None


def _build_choice_parser(expected: str, choices: tuple[str, ...]) -> OptionParser:
    def parse_choice(value: object) -> object:
        return value if value in choices else None

    return OptionParser(expected, parse_choice)


def _build_number_parser(
    expected: str, number_type: type, is_in_range: Callable[[Any], bool]
) -> OptionParser:
    abstract_type = Integral if number_type is int else Real

    def parse_number(value: Any) -> float | None:
        if isinstance(value, bool) or not isinstance(value, abstract_type):
            return None
        return number_type(value) if is_in_range(value) else None

    return OptionParser(expected, parse_number, text_type=number_type)


BOOLEAN_PARSER = OptionParser("True or False", _parse_boolean)
LABEL_LIST_PARSER = OptionParser("a list of labels", _parse_label_list)
LABEL_NAMES_PARSER = OptionParser(
    "a list of names, an id2label or label2id dict, or a ClassLabel", _parse_label_names
)
LABEL_MAP_PARSER = OptionParser("a dict from old names to new names", _parse_label_map)
ZERO_DIVISION_PARSER = OptionParser('0, 1, nan or "warn"', _parse_zero_division)
SCHEME_PARSER = OptionParser(f"one of {', '.join(SCHEME_PREFIXES)}", _parse_scheme)
MODE_PARSER = _build_choice_parser('"strict" or "lenient"', ("strict", "lenient"))
ROLE_PARSER = _build_choice_parser(f"one of {', '.join(ROLE_CHOICES)}", ROLE_CHOICES)
MIN_SCORE_PARSER = _build_number_parser("a finite number", float, math.isfinite)
INTEGER_PARSER = _build_number_parser("an integer", int, lambda value: True)
BETA_PARSER = _build_number_parser(
    "a number from 0 to 1,000", float, lambda value: 0 <= value <= 1000
)
CONFIDENCE_PARSER = _build_number_parser(
    "between 0 and 1, such as 0.95", float, lambda value: 0 < value < 1
)
RESAMPLES_PARSER = _build_number_parser(
    f"an integer from 1 to {MAX_RESAMPLES:,}", int, lambda value: 0 < value <= MAX_RESAMPLES
)
SEED_PARSER = _build_number_parser("a non-negative integer", int, lambda value: value >= 0)
