"""The checks that each distinct tag passes once, before it gets a code."""

import re
from collections.abc import Container

from ..exceptions import InvalidLabelError, Notice
from ..messages import format_value, format_values
from ..options import Options
from ..tags import (
    OUTSIDE,
    SCHEME_PREFIXES,
    Tag,
    get_tag_type,
    is_compound_label,
    is_joined_tag_sequence,
    is_stacked_tag,
    parse_tag_in_scheme,
    parse_typed_tag,
)
from .roles import REFERENCES

_PADDING_LABEL_PATTERN = re.compile(r"PAD|[\[<](PAD|CLS|SEP)[\]>]", re.IGNORECASE)
_TOKEN_LEVEL_HINT = "To score the labels unchanged at token level, set `spans=False`."


def check_tag(name: str, role: str, options: Options, span_types: Container[str]) -> None:
    """Raise `InvalidLabelError` unless `name` can be scored as the tag of one token.

    `span_types` are the types of the tags that were accepted before.
    """
    is_unmasked_reference = role == REFERENCES and options.mask_labels is None
    if is_unmasked_reference and _PADDING_LABEL_PATTERN.fullmatch(name):
        raise InvalidLabelError(
            f"the label {format_value(name)} looks like padding, which inflates scores.",
            code="padding_label",
            hint=[
                "Remove those positions from the references and the predictions.",
                f"To skip them instead, set `mask_labels={[name]}`.",
                "If it is a real label, set `mask_labels=[]`.",
            ],
        )
    if is_joined_tag_sequence(name) and name not in options.declared_labels:
        raise InvalidLabelError(
            f"the label {format_value(name)} looks like several tags in one string.",
            code="joined_tags",
            hint=[
                "If it is a sequence, split it into a list of tags.",
                "If it is one label, declare it in `label_names`.",
            ],
        )
    if (options.spans or options.strip_prefix) and is_stacked_tag(name, options.suffix):
        raise InvalidLabelError(_build_stacked_tags_notice(name))
    if options.spans:
        _check_span_tag(name, role, options, span_types)


def _check_span_tag(name: str, role: str, options: Options, span_types: Container[str]) -> None:
    """Raise if `name` cannot be decoded into spans."""
    tag = parse_tag_in_scheme(name, options.scheme, options.suffix)
    if tag is None:
        _check_unprefixed_tag(name, role, options, span_types)
        return
    is_io_type = tag.type == name
    if is_io_type:
        _check_io_type(name, options.suffix)
    else:
        _check_prefixed_tag(name, tag, options)


def _check_unprefixed_tag(
    name: str, role: str, options: Options, span_types: Container[str]
) -> None:
    """Accept a tag without a prefix only if it is a prediction that names no known span type.

    A predicted `[SEP]` counts as outside. A predicted `PER` or `PER-B` is meant as a span if the
    references have `B-PER`.
    """
    possible_type = get_tag_type(name, suffix=not options.suffix)
    if role == REFERENCES or possible_type in span_types:
        raise InvalidLabelError(build_undecodable_tag_notice(name, options.suffix))


def _check_io_type(name: str, suffix: bool) -> None:
    """Raise if `name`, which the IO scheme would read as an entity type, contains a tag."""
    if is_compound_label(name):
        raise InvalidLabelError(_build_compound_label_notice(name))
    reversed_tag = parse_typed_tag(name, not suffix)
    if reversed_tag is not None and reversed_tag.prefix in "BI":
        raise InvalidLabelError(
            f"the label {format_value(name)} can be an entity type of the IO scheme, or a tag of"
            f" the type {format_value(reversed_tag.type)}.",
            code="ambiguous_io_type",
            hint=[
                f"If it is a tag, set `suffix={not suffix}`.",
                "If it is an entity type, set `label_map` to rename it.",
            ],
        )


def _check_prefixed_tag(name: str, tag: Tag, options: Options) -> None:
    """Raise if the type of `tag` is reserved, or its prefix contradicts `options.scheme`."""
    if tag.type == OUTSIDE:
        raise InvalidLabelError(
            f"the tag {format_value(name)} has the entity type O, which is reserved for tokens"
            " outside spans.",
            code="outside_as_type",
            hint=[
                'If it means outside, set `label_map={"O": "O"}`.',
                "If O is an entity type, rename its tags.",
            ],
        )
    scheme = options.scheme
    if scheme is None or tag.prefix in SCHEME_PREFIXES[scheme]:
        return
    # In the IO scheme, `E-MAIL` could be either an unprefixed type or a prefixed tag.
    is_ambiguous = scheme == "IO" and tag.prefix != "B"
    if options.mode == "strict" or is_ambiguous:
        raise InvalidLabelError(
            f"the tag {format_value(name)} is not valid in {scheme}, whose prefixes are"
            f" {format_values(SCHEME_PREFIXES[scheme])}.",
            code="tag_not_in_scheme",
            hint=[
                "Set `scheme` to the scheme of the tags.",
                "To rename the tag, set `label_map`.",
            ],
        )


def build_undecodable_tag_notice(name: str, suffix: bool) -> Notice:
    """Explain why `name`, which has no span prefix, cannot be decoded into spans."""
    if is_stacked_tag(name, suffix):
        return _build_stacked_tags_notice(name)
    if is_compound_label(name):
        return _build_compound_label_notice(name)
    return Notice(
        f"the tag {format_value(name)} has no prefix such as B- or I-, so it cannot be decoded"
        " into spans.",
        code="missing_tag_prefix",
        hint=[
            "To score at token level, set `spans=False`.",
            'For entity types without prefixes, set `scheme="IO"`.',
            "For tags such as PER-B, set `suffix=True`.",
            "If it is padding, add it to `mask_labels`.",
        ],
    )


def _build_stacked_tags_notice(name: str) -> Notice:
    return Notice(
        f"the label {format_value(name)} stacks the tags of nested spans.",
        code="stacked_tags",
        hint=[
            "Keep one tag per token, or score the nested spans as offsets.",
            "To select one of the tags, set `label_map`.",
            _TOKEN_LEVEL_HINT,
        ],
    )


def _build_compound_label_notice(name: str) -> Notice:
    return Notice(
        f"the label {format_value(name)} combines several fields, so it is neither a span tag nor"
        " an entity type.",
        code="compound_label",
        hint=[
            'In a CoNLL-U file, select one key of the column, as in `column="MISC.name"`.',
            "Reduce each label to its tag, such as B-PER.",
            "To rename the label, set `label_map`.",
        ],
    )
