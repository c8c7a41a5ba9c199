"""Scanning of a language model's text: its reasoning blocks, its literals and its prose."""

import re
from typing import NamedTuple

from .literals import try_parse_literal
from .span_unwrapping import MAX_NESTING

# The last two names are also entity types, which are capitalized.
_REASONING_NAME = (
    "(?i:think|thinking|reasoning|thoughts?|scratchpad|reflection)|analysis|explanation"
)
_REASONING_TAG = re.compile(
    rf"(?:<|\[(?=/?THINK\]))(?P<slash>/?)(?P<name>{_REASONING_NAME})(?:>|(?<=THINK)\])"
)
# The Harmony format of gpt-oss has channels instead of elements.
_ANALYSIS_CHANNEL = "<|channel|>analysis"
_FINAL_CHANNEL = "<|channel|>final"

# This matches only literals that can contain spans, and not "[1]" or "[it's" in prose. A bracket
# alone on the last line starts a truncated literal.
LITERAL_START = re.compile(r"""\[\s*+(?:["'\[{(\]]|//|\#\s)|\{\s*+["'}]|(?<![^\n])[\[{]\s*+\Z""")
# A quotation mark starts a string only after punctuation, so an apostrophe in a word does not.
_QUOTED_STRING = r"""(?<=[\[{(,:])\s*+(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_STRING_OR_BRACKET = re.compile(
    rf"{_QUOTED_STRING}|(?P<opening>[\[{{(])|(?P<closing>[\]}})])", re.DOTALL
)
# A brace, a "key: value" entry, or a line that starts with a bracket, a bullet, a number or a bar.
_STRUCTURE_IN_PROSE = re.compile(
    r"""\{|[\w*"']:[ \t*]++[\w"'\[]|^[ \t]*+(?:\[|(?:[-*•|]|\d++[.)])[ \t]++[^\s\0])""",
    re.MULTILINE,
)
_LITERAL_PLACEHOLDER = "\0"


class ScannedText(NamedTuple):
    """A text, divided into its top-level literals and the rest.

    Attributes:
        literals: The value of each literal, or None for one that is invalid or truncated, or that
            repeats a key.
        prose: The text with a placeholder for each literal.
    """

    literals: list[object]
    prose: str


def remove_reasoning(text: str) -> str:
    """Remove each reasoning block, including one that is not opened or not closed."""
    if _ANALYSIS_CHANNEL in text:
        _, _, text = text.partition(_FINAL_CHANNEL)
    kept_chunks: list[str] = []
    chunk_start = 0
    open_name = None
    for tag in _REASONING_TAG.finditer(text):
        slash = tag["slash"]
        name = tag["name"]
        if open_name is None and not slash:
            kept_chunks.append(text[chunk_start : tag.start()])
            open_name = name
        elif slash and open_name in (None, name):
            if open_name is None:  # The chat template opened the block.
                kept_chunks.clear()
            open_name = None
            chunk_start = tag.end()
    if open_name is None:
        kept_chunks.append(text[chunk_start:])
    return "".join(kept_chunks)


def scan_literals(text: str) -> ScannedText:
    """Find the top-level literals. No part of an invalid or truncated one is parsed."""
    literals: list[object] = []
    prose_chunks = []
    end = 0
    start_match = LITERAL_START.search(text)
    while start_match:
        start = start_match.start()
        prose_chunks.append(text[end:start])
        literal_end = _find_literal_end(text, start)
        if literal_end is None:
            literals.append(None)
            end = len(text)
        else:
            literals.append(try_parse_literal(text[start:literal_end]))
            end = literal_end
        start_match = LITERAL_START.search(text, end)
    prose_chunks.append(text[end:])
    return ScannedText(literals, _LITERAL_PLACEHOLDER.join(prose_chunks))


def _find_literal_end(text: str, start: int) -> int | None:
    """Return the end of the literal at `start`, or None if it is truncated or nested too deeply."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token.lastgroup == "opening":
            depth += 1
        elif token.lastgroup == "closing":
            depth -= 1
        if depth == 0:
            return token.end()
        if depth > MAX_NESTING:
            break
    return None


def has_structure_in_prose(prose: str) -> bool:
    """Return whether `prose` may list entities in a format that has no parser, such as YAML."""
    return _STRUCTURE_IN_PROSE.search(prose) is not None
