"""Parses lists as users paste them: Python or JSON, NumPy's without commas, or unquoted items.

An "item" is a token, a tag or an option's entry as it is written, including any quotes.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ..engine.inputs.literals import try_parse_literal
from ..engine.messages import format_value

COMMAS = ",\uff0c\u3001"  # ASCII, full-width and ideographic
_QUOTED_STRING = (
    r"'(?:[^'\\\n]|\\.){0,200}+'"
    r'|"(?:[^"\\\n]|\\.){0,200}+"'
    r"|[\u2018“].{0,200}?[\u2019”]"
)
_QUOTED_STRING_PATTERN = re.compile(_QUOTED_STRING)
_SPECIAL_TOKEN = r"\[(?i:PAD|CLS|SEP|MASK|UNK)\]"  # an item, although it looks like a list
# The name of the group that matches is the kind of the lexeme.
_LEXEME_PATTERN = re.compile(
    rf"(?P<item>{_QUOTED_STRING}|{_SPECIAL_TOKEN}|[^\s\[\]{COMMAS}]+)"
    rf"|(?P<open>\[)|(?P<close>\])|(?P<comma>[{COMMAS}])"
)
_ASSIGNMENT_PATTERN = re.compile(r"""\A\s*["']?[\w.]+["']?\s*[=:](?=\s*[\[{])""")
_NUMPY_SCALAR_PATTERN = re.compile(rf"\bnp\.\w{{1,9}}\(({_QUOTED_STRING}|[-\d.]+)\)")
_OPENING_FENCE_PATTERN = re.compile(r"\s*(?:```|~~~)[`~]*(?:[\w+-]*[ \t]*\n)?")
_CLOSING_FENCES = ("```", "~~~")

# An unquoted item that contains list syntax, which remains when a malformed list is split.
LIST_FRAGMENT_PATTERN = re.compile(
    rf"""\w[{COMMAS};\uff1b'"\u2019”]"""  # O; or O'
    rf"""|^[(\[]*[{COMMAS}'"\u2018“{{]\w"""  # ('O
    r"|[{\uff3b\uff3d]"  # a brace or a full-width bracket
    r"|^[(\[]+\w[^)\]]*$"  # [O
    r"|^\w[^(\[]*[)\]]$"  # O]
    r"|^\w+\([-\d\[]"  # tensor(1
    r"|^\d+:"  # 0:
    r"|\[\]"
)


class Item(NamedTuple):
    """An item and its one-based line."""

    text: str
    line_number: int


class ItemRow(NamedTuple):
    """The items of one sentence, and the one-based line on which it starts."""

    items: list[Item]
    line_number: int


class Excerpt(NamedTuple):
    """A part of a text, and the one-based line of the whole text on which it starts."""

    text: str
    first_line_number: int


class _Lexeme(NamedTuple):
    kind: str  # "item", "open", "close", "comma" or "end"
    text: str
    line_number: int


@dataclass(frozen=True)
class ListSyntaxIssue:
    """The first violation of the list syntax.

    Attributes:
        row_index: The zero-based index of the innermost list.
        position: The zero-based index of the item in that list, or None if it is not in a list.
        description: What was expected, as a clause without a period.
        unexpected_text: The lexeme that was found instead, if there is one.
    """

    line_number: int
    row_index: int
    position: int | None
    description: str
    unexpected_text: str = ""


@dataclass(frozen=True)
class ParsedLists:
    """The innermost lists of a text, which are complete only if `issue` is None."""

    rows: list[ItemRow]
    issue: ListSyntaxIssue | None


def remove_paste_wrappers(text: str) -> Excerpt:
    """Remove a Markdown code fence, a leading assignment and NumPy's scalar types."""
    first_line_number = 1
    opening_fence = _OPENING_FENCE_PATTERN.match(text)
    if opening_fence:
        first_line_number += opening_fence.group().count("\n")
        text = text[opening_fence.end() :].rstrip()
        if text.endswith(_CLOSING_FENCES):
            text = text.rstrip(text[-1]).rstrip(" \t").removesuffix("\n")

    assignment = _ASSIGNMENT_PATTERN.match(text)
    if assignment:
        first_line_number += assignment.group().count("\n")
        text = text[assignment.end() :]
    return Excerpt(_NUMPY_SCALAR_PATTERN.sub(r"\1", text), first_line_number)


def parse_lists(text: str, first_line_number: int = 1) -> ParsedLists:
    """Parse one list, several lists or a list of lists."""
    parser = _ListParser(_split_lexemes(text, first_line_number))
    issue = parser.parse_text()
    return ParsedLists(parser.rows, issue)


def is_quoted(item: str) -> bool:
    """Return whether `item` is enclosed in straight or typographic quotation marks."""
    return _QUOTED_STRING_PATTERN.fullmatch(item) is not None


def unquote_item(item: str) -> str:
    """Return the value of a quoted item, and any other item unchanged."""
    content = item[1:-1]
    if not content or not is_quoted(item):  # '' is a Penn Treebank POS tag.
        return item
    value = try_parse_literal(item)
    # With typographic quotes or an invalid escape, the item is not a literal.
    return value if isinstance(value, str) else content


def _split_lexemes(text: str, first_line_number: int) -> list[_Lexeme]:
    """Return the lexemes of `text`, followed by one of the kind "end"."""
    lexemes = []
    for line_number, line in enumerate(text.split("\n"), first_line_number):
        for match in _LEXEME_PATTERN.finditer(line):
            lexemes.append(_Lexeme(str(match.lastgroup), match.group(), line_number))
    last_line_number = lexemes[-1].line_number if lexemes else first_line_number
    return [*lexemes, _Lexeme("end", "", last_line_number)]


class _ListParser:
    """A parser that collects `rows` until the first issue. Commas between lists are optional."""

    def __init__(self, lexemes: list[_Lexeme]) -> None:
        self._lexemes = lexemes
        self._index = 0
        self.rows: list[ItemRow] = []

    def parse_text(self) -> ListSyntaxIssue | None:
        """Parse all lexemes, and return the first issue."""
        has_outer_list = [lexeme.kind for lexeme in self._lexemes[:2]] == ["open", "open"]
        if has_outer_list:
            self._consume("open")
        while self._current.kind == "open":
            issue = self._parse_row()
            if issue is not None:
                return issue
            self._consume("comma")

        if not self.rows or self._current.kind == "item":
            return self._build_issue("expected an opening bracket", len(self.rows))
        last_row_index = len(self.rows) - 1
        if has_outer_list:
            if not self._consume("close"):
                return self._build_issue("expected a closing bracket", last_row_index)
            self._consume("comma")
        if self._current.kind != "end":
            return self._build_issue("expected the end of the text", last_row_index)
        return None

    @property
    def _current(self) -> _Lexeme:
        return self._lexemes[self._index]

    def _consume(self, kind: str) -> bool:
        """Advance if the current lexeme is of `kind`, and return whether it was."""
        if self._current.kind != kind:
            return False
        self._index += 1
        return True

    def _parse_row(self) -> ListSyntaxIssue | None:
        """Parse a list of items, which has a comma between all of them or between none."""
        row = ItemRow([], self._current.line_number)
        row_index = len(self.rows)
        self._consume("open")
        has_comma = False
        first_missing_comma = None
        while self._current.kind == "item":
            row.items.append(Item(self._current.text, self._current.line_number))
            self._consume("item")
            if self._consume("comma"):
                has_comma = True
            elif self._current.kind == "item" and first_missing_comma is None:
                expectation = f"expected a comma after {_format_item(row.items[-1].text)}"
                first_missing_comma = self._build_issue(expectation, row_index, len(row.items))

        if has_comma and first_missing_comma is not None:
            return first_missing_comma
        if self._consume("close"):
            self.rows.append(row)
            return None
        if self._current.kind == "comma" or not row.items:
            return self._build_issue("expected an item", row_index, len(row.items))
        last_item = row.items[-1]
        description = f"expected a closing bracket after {_format_item(last_item.text)}"
        return ListSyntaxIssue(last_item.line_number, row_index, len(row.items) - 1, description)

    def _build_issue(
        self, expectation: str, row_index: int, position: int | None = None
    ) -> ListSyntaxIssue:
        """Return the issue that the current lexeme does not satisfy `expectation`."""
        lexeme = self._current
        actual = "the end of the text" if lexeme.kind == "end" else _format_item(lexeme.text)
        description = f"{expectation}, got {actual}"
        return ListSyntaxIssue(lexeme.line_number, row_index, position, description, lexeme.text)


def _format_item(item: str) -> str:
    return format_value(unquote_item(item))
