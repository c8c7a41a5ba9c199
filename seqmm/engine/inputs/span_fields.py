"""Parsing of one span or mention from a tuple, a mapping or an object."""

import math
import re
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple

from ..exceptions import InvalidLabelError
from ..messages import format_value
from ..tags import parse_typed_tag
from .containers import is_row
from .flair_labels import extract_flair_fields, is_flair_item, is_flair_sentence

MAX_OFFSET = 2**31 - 1
NO_OFFSET = -1
UNPARSED_TYPE = "(none)"  # the type of a predicted item that could not be parsed
SPAN_CONVERSION_HINT = "Convert the rows as in 'Convert other layouts' in docs/datasets.md."
MAX_CELL_TEXT_WIDTH = 120

_OFFSET_KEY_TEMPLATE = (
    "{0}_char {0} {0}_offset {0}_position char_{0}_index char_{0} {0}_index {0}_idx {0}_pos"
)
# The keys or attributes under which annotation tools, taggers and prompts store each field, in
# descending order of priority.
_SPAN_KEYS_BY_FIELD = {
    "start": _OFFSET_KEY_TEMPLATE.format("start") + " begin begin_offset",
    "end": _OFFSET_KEY_TEMPLATE.format("end"),
    "label": "label_ label entity_group entity_type entity_label type category tag class kind"
    " extraction_class",
    "labels": "types labels",  # a list, whose only item is the label
    "text": "text entity_text entity_value entity_name mention phrase surface name",
    "entity": "entity",  # the text if there is a label, and otherwise the label
    "span": "span",  # both offsets, or the text
    "offsets": "offsets offset char_span char_interval position pos",  # both offsets
    "word": "word value",  # decoded from subwords or normalized, so it may differ from the text
    "score": "score",
}
_SPAN_FIELD_BY_KEY = {
    key: field for field, keys in _SPAN_KEYS_BY_FIELD.items() for key in keys.split()
}
# Other keys are recognized by their last word, as in "mention_text" or "ner_type".
_SPAN_FIELD_BY_KEY_SUFFIX = {"text": "word", "type": "label", "label": "label"}
_KEY_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|[ -]")
_OFFSET_LIKE_KEY = re.compile("start|begin|offset|span|position|^(?:end|from|to)$", re.IGNORECASE)
_INTEGER_PAIR_STRING = re.compile(r"[\[(]?\d+[ ,:-]+\d+[\])]?")


class Span(NamedTuple):
    """One span. Without offsets it is a mention; with offsets, `text` is what it quotes."""

    label: str | int
    start: int = NO_OFFSET
    end: int = NO_OFFSET
    text: str | None = None
    score: float = math.nan


@lru_cache(1024)
def normalize_span_key(key: object) -> str:
    """Convert a key such as "entityType" or "Entity type" to snake case."""
    return _KEY_WORD_BOUNDARY.sub("_", str(key)).lower()


def get_span_field(key: object) -> str | None:
    """Return the field of which `key` is a known name, or None. Suffixes are not considered."""
    return _SPAN_FIELD_BY_KEY.get(normalize_span_key(key))


@lru_cache(256)
def map_keys_to_span_fields(keys: tuple[object, ...]) -> list[tuple[str, Any]]:
    """Return a (field, key) pair for each recognized key, in ascending order of priority.

    A dict that is built from the pairs therefore keeps the highest-priority key of each field.
    """
    key_by_name = {normalize_span_key(key): key for key in keys}
    exact_pairs = [
        (field, key_by_name[name])
        for name, field in reversed(_SPAN_FIELD_BY_KEY.items())
        if name in key_by_name
    ]
    selected_keys = dict(exact_pairs).values()
    suffix_pairs = []
    for name, key in key_by_name.items():
        suffix = name.split("_")[-1]
        if suffix in _SPAN_FIELD_BY_KEY_SUFFIX and key not in selected_keys:
            suffix_pairs.append((_SPAN_FIELD_BY_KEY_SUFFIX[suffix], key))
    return suffix_pairs + exact_pairs


def parse_span(item: Any, is_response: bool = False) -> Span | None:
    """Parse a (start, end, label) triple, a (text, label) pair, a mapping or an object.

    Args:
        item: The value to parse.
        is_response: Whether `item` is from a language model's response. Models generate
            unreliable offsets, so such an item is a mention whenever it has a text.

    Returns:
        The span, or None if `item` is neither a span nor a mention.

    Raises:
        InvalidLabelError: If `item` has offsets but is not a valid span.
    """
    if type(item) not in (list, tuple):
        fields = _extract_span_fields(item)
        # A named tuple without a label field is parsed by position.
        if "label" in fields or not isinstance(item, tuple):
            return _parse_span_fields(item, fields, is_response)

    # Check for `int` first, because `isinstance` is slow for abstract base classes.
    if len(item) == 3 and isinstance(item[0], (int, Real)):
        start, end, label = item
        return Span(_parse_span_label(label), *_parse_offsets(start, end))
    # A model may append offsets or an explanation to the pair.
    if len(item) == 2 or (is_response and len(item) > 2 and isinstance(item[1], str)):
        return _build_mention(text=item[0], label=item[1])
    return None


def is_single_span(item: Any) -> bool:
    """Return whether `item` is one span or mention, and cannot be a row of spans or tags."""
    if type(item) in (list, tuple):
        return len(item) == 3 and isinstance(item[0], Real) and isinstance(item[2], str)
    if type(item) is not dict and is_flair_item(item):
        return True
    fields = _extract_span_fields(item)
    label = fields.get("label")
    if not isinstance(label, (str, Integral, Enum)) or label == "":
        return False
    return "start" in fields or "text" in fields or "word" in fields


def has_span_offsets(item: Any) -> bool:
    """Return whether `item` has recognized offsets, with or without a label."""
    if type(item) in (list, tuple):
        return is_single_span(item) or _is_integer_pair(item)
    return "start" in _extract_span_fields(item)


def _parse_span_fields(item: object, fields: dict[str, Any], is_response: bool) -> Span | None:
    """Build a span or a mention from the `fields` that were extracted from `item`."""
    if "labels" in fields:
        _check_single_label(fields)
    label = fields.get("label")
    mention_text = fields["text"] if "text" in fields else fields.get("word")
    if type(mention_text) is int:  # as in {"text": 47, "type": "age"}
        mention_text = str(mention_text)
    raw_score = fields.get("score", math.nan)
    score = float(raw_score) if isinstance(raw_score, (float, Real)) else math.nan
    if is_response and (mention_text or "start" not in fields):
        return _build_mention(mention_text, label, score)
    if "start" in fields:
        return _build_offset_span(item, fields, score)
    if label is not None:
        _check_no_unrecognized_offsets(item, mention_text)
    return _build_mention(mention_text, label, score)


def _check_single_label(fields: dict[str, Any]) -> None:
    """Raise if a span's only label is a list of several types."""
    labels = fields["labels"]
    if "label" not in fields and _is_string_list(labels) and len(labels) > 1:
        raise InvalidLabelError(
            f"a span must have one type, got {format_value(labels)}.",
            code="multiple_span_types",
            hint="Keep one type, or repeat the span for each type.",
        )


def _build_offset_span(item: object, fields: dict[str, Any], score: float) -> Span:
    """Build a span from `fields` that contain a start offset."""
    label = fields.get("label")
    if label is None or "end" not in fields:
        raise InvalidLabelError(
            f'a span must have a "start", an "end" and a "label", got {format_value(item)}.',
            code="incomplete_span",
        )
    if label is fields.get("entity") and parse_typed_tag(str(label)):
        raise InvalidLabelError(
            f'the "entity" {format_value(label)} is the tag of one subword, not a span type.',
            code="unaggregated_pipeline_output",
            hint='Create the transformers pipeline with aggregation_strategy="first".',
        )
    label = _parse_span_label(label)
    start, end = _parse_offsets(fields["start"], fields["end"])
    text = fields.get("text")
    return Span(label, start, end, text if isinstance(text, str) else None, score)


def _check_no_unrecognized_offsets(item: object, mention_text: object) -> None:
    """Raise if a mention seems to have offsets, which would otherwise be ignored silently."""
    for key, value in _convert_to_mapping(item).items():
        if value is None or value is mention_text or not _is_offset_like(key, value):
            continue
        if is_row(value) and len(value) and is_row(value[0]):
            raise InvalidLabelError(
                f"a span must have one pair of offsets, got a list of pairs under"
                f" {format_value(key)}: {format_value(item, MAX_CELL_TEXT_WIDTH)}.",
                code="unsupported_layout",
                hint=SPAN_CONVERSION_HINT,
            )
        raise InvalidLabelError(
            f"the key {format_value(key)} may contain offsets ({format_value(value)}), but they"
            " are not in a recognized form.",
            code="unrecognized_offset_key",
            hint=[
                'Store the offsets as integers under "start" and "end".',
                "To match the span by its text, remove the key.",
            ],
        )


def _is_offset_like(key: object, value: Any) -> bool:
    """Return whether `value` holds a pair of integers, or is a number under a key for offsets."""
    if isinstance(value, str):  # Under another key, "2020-2024" is more probably not offsets.
        return bool(_INTEGER_PAIR_STRING.fullmatch(value) and _OFFSET_LIKE_KEY.search(str(key)))
    if _OFFSET_LIKE_KEY.search(str(key)):
        return True
    if is_row(value):
        return _is_integer_pair(value) or any(map(_is_integer_pair, value))
    if isinstance(value, Mapping):
        return _is_integer_pair(list(value.values())) or has_span_offsets(value)
    return False


def _extract_span_fields(item: object) -> dict[str, Any]:
    """Return the recognized values of a mapping or an object that are not None, by field name."""
    if type(item) is not dict and is_flair_item(item):
        return extract_flair_fields(item)
    fields = _select_span_fields(item)
    if "span" in fields or "offsets" in fields:
        _resolve_offset_fields(fields)
    if "labels" in fields or "entity" in fields:
        _resolve_label_fields(fields)
    return fields


def _resolve_offset_fields(fields: dict[str, Any]) -> None:
    """Fill in "start" and "end", or "text", from a field that holds both offsets."""
    if isinstance(fields.get("span"), str):
        fields.setdefault("text", fields.pop("span"))
    if "start" not in fields:
        fields |= _unpack_offsets(fields.get("span")) or _unpack_offsets(fields.get("offsets"))


def _resolve_label_fields(fields: dict[str, Any]) -> None:
    """Fill in "label" or "text" from the fields "labels" and "entity"."""
    has_label_list = "labels" in fields and _is_string_list(fields["labels"])
    if has_label_list and len(fields["labels"]) == 1:
        fields.setdefault("label", fields["labels"][0])
    if "entity" in fields:
        entity_field = "text" if "label" in fields or has_label_list else "label"
        fields.setdefault(entity_field, fields["entity"])


def _select_span_fields(item: object) -> dict[str, Any]:
    values = item if type(item) is dict else _convert_to_mapping(item)
    field_keys = map_keys_to_span_fields(tuple(values))
    return {field: values[key] for field, key in field_keys if values[key] is not None}


def _unpack_offsets(value: Any) -> dict[str, Any]:
    """Return the fields "start" and "end" of a pair or of an object, or an empty dict."""
    if is_row(value):
        if len(value) == 2 and isinstance(value[0], Real):
            return {"start": value[0], "end": value[1]}
        return {}
    fields = _select_span_fields(value)
    return {name: fields[name] for name in ("start", "end") if name in fields}


def _is_integer_pair(value: Any) -> bool:
    if not is_row(value) or len(value) != 2:
        return False
    return all(isinstance(item, Integral) and not isinstance(item, bool) for item in value)


def _is_string_list(value: Any) -> bool:
    return is_row(value) and all(isinstance(item, str) for item in value)


def _convert_to_mapping(item: object) -> Mapping[Any, Any]:
    """Return a mapping itself, or an object's attributes. The result is empty for a scalar."""
    if isinstance(item, (dict, Mapping)):
        return item
    if item is None or isinstance(item, (str, Real)) or is_flair_sentence(item):
        return {}
    # Properties and slots are not in `__dict__`.
    attributes = {key: getattr(item, key) for key in _SPAN_FIELD_BY_KEY if hasattr(item, key)}
    if hasattr(item, "_asdict"):  # a named tuple
        return item._asdict() | attributes
    return getattr(item, "__dict__", {}) | attributes


def _build_mention(text: object, label: object, score: float = math.nan) -> Span | None:
    """Return a mention, or None if `text` or `label` is blank or has an invalid type."""
    if not isinstance(label, (str, Integral, Enum)) or not str(label).strip():
        return None
    if not isinstance(text, str) or not text.strip():
        return None
    return Span(_parse_span_label(label), text=text, score=score)


def _parse_span_label(label: object) -> str | int:
    """Convert a string, an integer or an enum member to a plain `str` or `int`."""
    if type(label) is str:
        return label
    if isinstance(label, Enum):
        label = label.value
    if isinstance(label, str):
        return str(label)
    if isinstance(label, Integral):
        return int(label)
    raise InvalidLabelError(
        f"a span's label must be a string or an integer id, got {format_value(label)}.",
        code="invalid_span_label",
    )


def _parse_offsets(start: Any, end: Any) -> tuple[int, int]:
    """Convert two offsets to `int`, and check their range."""
    if type(start) is not int or type(end) is not int:
        if not all(isinstance(offset, Real) and offset % 1 == 0 for offset in (start, end)):
            raise InvalidLabelError(
                f"offsets must be integers, got {format_value(start)} and {format_value(end)}.",
                code="non_integer_offsets",
            )
        start = int(start)
        end = int(end)
    if 0 <= start <= end <= MAX_OFFSET:
        return start, end

    hint = f"Offsets must satisfy 0 <= start < end <= {MAX_OFFSET:,}."
    if end < start:
        raise InvalidLabelError(
            f"the span from {start} to {end} is reversed.", code="reversed_span", hint=hint
        )
    raise InvalidLabelError(
        f"the span from {start} to {end} is out of range.", code="offset_out_of_range", hint=hint
    )
