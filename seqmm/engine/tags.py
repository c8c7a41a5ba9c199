"""The syntax of a single tag, such as `B-PER`: a prefix and an entity type."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

OUTSIDE = "O"
UNTYPED = "_"  # seqeval's entity type for a tag that is only a prefix, such as `B`.

# The prefixes of each tagging scheme, from the most common scheme to the least common.
SCHEME_PREFIXES = {
    "IOB2": "OBI",
    "IOB1": "OBI",
    "IOBES": "OBIES",
    "BILOU": "OBILU",
    "BMES": "OBMES",
    "IOE2": "OIE",
    "IOE1": "OIE",
    "IO": "OI",
}

# The code of a prefix is the index of its IOBES equivalent in `IOBES_PREFIXES`.
IOBES_PREFIXES = "OBIES"
PREFIX_CODES = {"O": 0, "B": 1, "I": 2, "M": 2, "E": 3, "L": 3, "S": 4, "U": 4, "W": 4}

_TAG_PATTERN_FLAGS = re.IGNORECASE | re.ASCII | re.DOTALL
_PREFIXED_TAG_PATTERN = re.compile(
    r"(?P<prefix>[BIESLUMW])(?:[-_](?P<type>.*))?", _TAG_PATTERN_FLAGS
)
_SUFFIXED_TAG_PATTERN = re.compile(
    r"(?:(?P<type>.*)[-_])?(?P<prefix>[BIESLUMW])", _TAG_PATTERN_FLAGS
)
_STACKED_TAG_DELIMITER_PATTERN = re.compile(r"[|+,;#]")
# A `key=value` field, or a typed tag after a delimiter, as in `NNP/B-PER`.
_COMPOUND_LABEL_PATTERN = re.compile(r"\w=\w|[|+,;#:/][BIESLUMW][-_]\w")
_SPECIAL_TOKEN_PATTERN = re.compile(
    r"[\[<]/?(?:PAD|CLS|SEP|UNK|MASK|S|BOS|EOS|START|STOP)[\]>]", re.IGNORECASE
)

# Universal Dependencies and Penn Treebank tags, used only to detect a sequence that was not split.
_POS_TAG_PATTERN = re.compile(
    r"AD[JPV]|AUX|[CS]?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SYM|VERB|X"
    r"|CC|CD|DT|EX|FW|IN|JJ[RS]?|LS|MD|NNP?S?|PDT|POS|PRP\$?|RB[RS]?|RP|TO|UH|VB[DGNPZ]?"
    r"|WDT|WP\$?|WRB|HYPH|-[LR]RB-|[.,:$#()]|``|''"
)
# A list of quoted tags or of ids, as in a CSV cell. Special tokens such as [SEP] do not match.
_SERIALIZED_TAGS_PATTERN = re.compile(r"""\[\s*(?:['"].*['"]\s*|-?\d[-\d,\s]*)\]""", re.DOTALL)


class Tag(NamedTuple):
    """A parsed tag. `prefix` is one uppercase letter, and `type` is empty only for `O`."""

    prefix: str
    type: str


OUTSIDE_TAG = Tag(OUTSIDE, "")


@lru_cache(1024)
def parse_tag(tag: str, suffix: bool = False) -> Tag | None:
    """Split `B-PER`, or `PER-B` if `suffix` is set. Return None if `tag` has no prefix."""
    if tag in (OUTSIDE, "o", "_"):
        return OUTSIDE_TAG
    pattern = _SUFFIXED_TAG_PATTERN if suffix else _PREFIXED_TAG_PATTERN
    match = pattern.fullmatch(tag)
    if match is None:
        return None
    return Tag(match["prefix"].upper(), match["type"] or UNTYPED)


@lru_cache(1024)
def parse_typed_tag(tag: str, suffix: bool = False) -> Tag | None:
    """Split `tag`. Return None unless it has both a prefix and an entity type."""
    parsed_tag = parse_tag(tag, suffix)
    if parsed_tag is None or parsed_tag.type in ("", UNTYPED):
        return None
    return parsed_tag


def parse_tag_in_scheme(label: str, scheme: str | None, suffix: bool) -> Tag | None:
    """Split `label` as `parse_tag` does, except that the IO scheme reads `PER` as `I-PER`."""
    tag = parse_tag(label, suffix)
    if scheme != "IO" or is_special_token(label):
        return tag
    # A single letter that is not a prefix of the IO scheme is a type.
    is_unprefixed = tag is None or (len(label) == 1 and tag.prefix not in SCHEME_PREFIXES["IO"])
    return Tag("I", label) if is_unprefixed else tag


def get_tag_type(tag: str, suffix: bool = False) -> str:
    """Return the entity type of `tag`, or `tag` itself if it lacks a prefix or a type."""
    parsed_tag = parse_typed_tag(tag, suffix)
    return parsed_tag.type if parsed_tag else tag


def replace_tag_type(tag: str, new_type: str, suffix: bool) -> str:
    """Replace the entity type of a typed tag, and keep its prefix and its separator."""
    if new_type == OUTSIDE:
        return OUTSIDE
    affix_length = len("B-")
    if suffix:
        return new_type + tag[-affix_length:]
    return tag[:affix_length] + new_type


def is_span_tag(label: str) -> bool:
    """Return whether `label` is `O`, or has a span prefix at either end."""
    return parse_tag(label) is not None or parse_tag(label, suffix=True) is not None


def is_span_tag_set(labels: Collection[str], suffix: bool = False) -> bool:
    """Return whether all `labels` are span tags, such as `B-PER` and `O`.

    Single letters such as `L` and `U` can be ordinary labels. They count as span tags only if
    `labels` also contains a typed tag, `B` or `I`.
    """
    entity_tags = []
    for label in labels:
        tag = parse_tag(label, suffix)
        if tag is None:
            return False
        if tag.prefix != OUTSIDE:
            entity_tags.append(tag)
    if not entity_tags:
        return True
    return any(tag.type != UNTYPED or tag.prefix in "BI" for tag in entity_tags)


def is_joined_tag_sequence(label: str) -> bool:
    """Return whether `label` is several tags in one string, unlike `B-WORK OF ART`."""
    if _SERIALIZED_TAGS_PATTERN.fullmatch(label):
        return True
    parts = label.split()
    if len(parts) < 2:
        return False
    typed_tags = [part for part in parts if parse_typed_tag(part)]
    return (
        len(typed_tags) > 1
        or all(is_span_tag(part) for part in parts)
        or all(_POS_TAG_PATTERN.fullmatch(part) for part in parts)
        or all(part.isdecimal() for part in parts)
    )


def is_stacked_tag(label: str, suffix: bool) -> bool:
    """Return whether `label` combines the tags of nested spans, as `B-ORG|B-PER` does."""
    parts = _STACKED_TAG_DELIMITER_PATTERN.split(label)
    if len(parts) < 2:
        return False
    return all(part == OUTSIDE or parse_typed_tag(part, suffix) for part in parts)


def is_compound_label(label: str) -> bool:
    """Return whether `label` has several fields, as `name=B-PER` and `NNP/B-PER` do."""
    return _COMPOUND_LABEL_PATTERN.search(label) is not None


def is_special_token(label: str) -> bool:
    """Return whether `label` is a tokenizer's special token, such as `[SEP]` or `</s>`."""
    return _SPECIAL_TOKEN_PATTERN.fullmatch(label) is not None
