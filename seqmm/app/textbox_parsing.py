"""Parses a text box of the "Try it" tab into sentences of tokens or tags, with their lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, groupby

from ..engine.exceptions import InputError
from ..engine.inputs.provenance import Provenance
from ..engine.messages import format_value
from ..engine.tags import OUTSIDE, parse_tag
from .list_syntax import (
    COMMAS,
    LIST_FRAGMENT_PATTERN,
    Excerpt,
    Item,
    ItemRow,
    ListSyntaxIssue,
    is_quoted,
    parse_lists,
    remove_paste_wrappers,
    unquote_item,
)

TagRows = list[list[str]] | list[list[int]]

_LABEL_ID_PATTERN = re.compile(r"-?[0-9]{1,9}(\.0*)?")
# A comma or a bracket between spaces is a token or a POS tag, so it is not evidence of a list.
_LIST_SYNTAX_PATTERN = re.compile(
    rf"""[\w'"\u2019”][{COMMAS}\]]"""  # O, or O]
    rf"""|[{COMMAS}\[]['"\u2018“\w]"""  # ,O or [O
    r"""|['"]\w+['"]"""  # 'O'
    r"|\A\s*\[\s*\]"  # []
    r"|\[\["
)
# A text that starts like this is never split at whitespace, whether or not it is a valid list.
_LIST_START_PATTERN = re.compile(r"""\s*\[(?:\s*\[|\s*['"\u2018“]\S|[^\s\]]+,)""")

_LIST_HINT = 'Separate all items with spaces or with commas, or enter a list like ["B-PER", "O"].'
_TAGS_ONLY_HINTS = (
    "Enter the words in `tokens` and only the tags here.",
    "To score words and tags together, upload them in the Files tab.",
)


@dataclass(frozen=True)
class _InvalidTagRule:
    """A pattern that no unquoted tag may match, with the error to raise if one does."""

    pattern: re.Pattern[str]
    code: str
    description: str
    hint: str

    def build_error(self, location: str, text: str) -> InputError:
        message = f"{location}: {format_value(text)} {self.description}."
        return InputError(message, code=self.code, hint=self.hint)


_TRUNCATED_ARRAY_RULE = _InvalidTagRule(
    re.compile(r"^\[*(\.\.\.|…)\W*$"),
    code="truncated_array_text",
    description="stands for items that were not printed",
    hint="Paste the output of the array's .tolist().",
)
_INVALID_TAG_RULES = (
    _InvalidTagRule(
        re.compile(r"^(```|~~~)"),
        code="misplaced_code_fence",
        description="is a code fence that does not enclose the whole text",
        hint="Remove the text outside the fence.",
    ),
    _TRUNCATED_ARRAY_RULE,
    _InvalidTagRule(
        re.compile(r"^(None|null|nan)$"),
        code="missing_tag_text",
        description="is a missing value",
        hint="Enter a tag for every token.",
    ),
    _InvalidTagRule(
        re.compile(r"^-?\d*\.\d*[1-9]|^-?\d\.?\d*e[-+]"),
        code="fractional_tag_text",
        description="is a score, not a tag",
        hint="Paste tags or their integer ids.",
    ),
    _InvalidTagRule(
        LIST_FRAGMENT_PATTERN,
        code="malformed_tag_list",
        description="looks like part of a malformed list",
        hint=_LIST_HINT,
    ),
)


class TextLayout(Enum):
    """How a text box separates its sentences."""

    LISTS = auto()
    SENTENCE_PER_LINE = auto()
    ITEM_PER_LINE = auto()  # Blank lines separate the sentences.


@dataclass(frozen=True, kw_only=True)
class Textbox(Provenance):
    """The sentences of the text box called `name`. It maps their items to lines, for errors.

    Attributes:
        item_noun: "tag" or "token".
        blank_line_numbers: The one-based lines that are empty. A list's are not recorded.
    """

    item_noun: str
    layout: TextLayout
    rows: list[ItemRow]
    blank_line_numbers: list[int] = field(default_factory=list)

    @property
    def row_lengths(self) -> list[int]:
        return [len(row.items) for row in self.rows]

    def get_strings(self) -> list[list[str]]:
        """Return the items of each sentence, without their quotes."""
        return [[unquote_item(item.text) for item in row.items] for row in self.rows]

    def get_tags(self) -> TagRows:
        """Return the tags of each sentence, or their ids if all items are unquoted integers."""
        items = chain.from_iterable(row.items for row in self.rows)
        if not all(_LABEL_ID_PATTERN.fullmatch(item.text) for item in items):
            return self.get_strings()
        return [[int(float(item.text)) for item in row.items] for row in self.rows]

    def get_line_number(self, row_index: int, position: int | None = None) -> int:
        """Return the line of an item, or the line on which its sentence starts."""
        row = self.rows[row_index]
        if position is None or position >= len(row.items):
            return row.line_number
        return row.items[position].line_number

    def format_location(self, row_index: int, position: int | None = None) -> str:
        """Format a location such as "References, line 3, tag 2"."""
        line_number = self.get_line_number(row_index, position)
        return self.format_line_location(line_number, row_index, position)

    def format_line_location(self, line_number: int, row_index: int, position: int | None) -> str:
        """Format a location whose line is known. A line that is a sentence needs no other index."""
        location = f"{self.name}, line {line_number}"
        if self.layout is not TextLayout.SENTENCE_PER_LINE:
            location += f", sentence {row_index + 1}"
        if position is not None:
            location += f", {self.item_noun} {position + 1}"
        return location


def parse_token_textbox(text: str, name: str) -> Textbox:
    """Parse the tokens in the text box called `name`.

    Raises:
        InputError: If `text` is a malformed list.
    """
    return _parse_textbox(remove_paste_wrappers(text), name, "token")


def parse_tag_textbox(text: str, name: str) -> Textbox:
    """Parse the tags in the text box called `name`.

    Raises:
        InputError: If `text` is a malformed list, if an unquoted item cannot be a tag, or if `text`
            also contains the words.
    """
    textbox = _parse_textbox(remove_paste_wrappers(text), name, "tag")
    _check_unquoted_tags(textbox)
    _check_no_word_tag_items(textbox)
    _check_no_word_column(textbox)
    return textbox


def _parse_textbox(excerpt: Excerpt, name: str, item_noun: str) -> Textbox:
    if _LIST_SYNTAX_PATTERN.search(excerpt.text):
        lists = parse_lists(excerpt.text, excerpt.first_line_number)
        textbox = Textbox(name, item_noun=item_noun, layout=TextLayout.LISTS, rows=lists.rows)
        if lists.issue is None:
            return textbox
        if _LIST_START_PATTERN.match(excerpt.text):
            raise _build_list_error(textbox, lists.issue)
    return _parse_lines(excerpt, name, item_noun)


def _parse_lines(excerpt: Excerpt, name: str, item_noun: str) -> Textbox:
    numbered_lines = enumerate(excerpt.text.split("\n"), excerpt.first_line_number)
    lines = [_split_line(line, line_number) for line_number, line in numbered_lines]
    if any(len(line.items) > 1 for line in lines):
        layout = TextLayout.SENTENCE_PER_LINE
        rows = [line for line in lines if line.items]
    else:
        layout = TextLayout.ITEM_PER_LINE
        rows = list(_join_consecutive_lines(lines))
    blank_line_numbers = [line.line_number for line in lines if not line.items]
    return Textbox(
        name, item_noun=item_noun, layout=layout, rows=rows, blank_line_numbers=blank_line_numbers
    )


def _split_line(line: str, line_number: int) -> ItemRow:
    """Split `line` as the contents of a list if it is one, or else at whitespace."""
    if _LIST_SYNTAX_PATTERN.search(line):
        lists = parse_lists(f"[{line}]", line_number)
        if lists.issue is None and len(lists.rows) == 1:
            return lists.rows[0]
    return ItemRow([Item(text, line_number) for text in line.split()], line_number)


def _join_consecutive_lines(lines: list[ItemRow]) -> Iterator[ItemRow]:
    """Yield a sentence for each run of lines that are not blank."""
    for has_items, group in groupby(lines, key=lambda line: bool(line.items)):
        if has_items:
            items = list(chain.from_iterable(line.items for line in group))
            yield ItemRow(items, items[0].line_number)


def _build_list_error(textbox: Textbox, issue: ListSyntaxIssue) -> InputError:
    location = textbox.format_line_location(issue.line_number, issue.row_index, issue.position)
    if _TRUNCATED_ARRAY_RULE.pattern.search(issue.unexpected_text):
        return _TRUNCATED_ARRAY_RULE.build_error(location, issue.unexpected_text)
    return InputError(
        f"{location}: {issue.description}.",
        code="malformed_tag_list",
        hint="Check the list's commas, brackets and quotation marks.",
    )


def _iter_unquoted_items(textbox: Textbox) -> Iterator[tuple[int, int, str]]:
    """Yield the row index, the position and the text of each unquoted item."""
    for row_index, row in enumerate(textbox.rows):
        for position, item in enumerate(row.items):
            if not is_quoted(item.text):
                yield row_index, position, item.text


def _check_unquoted_tags(textbox: Textbox) -> None:
    """Raise if an unquoted item is evidently not a tag. A quoted item is always a tag."""
    unquoted_items = list(_iter_unquoted_items(textbox))
    for rule in _INVALID_TAG_RULES:
        for row_index, position, text in unquoted_items:
            if rule.pattern.search(text):
                raise rule.build_error(textbox.format_location(row_index, position), text)


def _check_no_word_tag_items(textbox: Textbox) -> None:
    texts = [text for _, _, text in _iter_unquoted_items(textbox)]
    if texts and all("/" in text[1:-1] for text in texts):
        raise InputError(
            f"{textbox.name}: every item has the form word/TAG.",
            code="words_in_tag_textbox",
            hint=_TAGS_ONLY_HINTS,
        )


def _check_no_word_column(textbox: Textbox) -> None:
    """Raise if the text is in a CoNLL-like format, with a word and its tag on each line."""
    if textbox.layout is TextLayout.ITEM_PER_LINE:
        return
    # CoNLL-U has comment lines.
    lines = [row.items for row in textbox.rows if row.items and row.items[0].text != "#"]
    word = _find_word_in_columns(lines)
    if word is not None:
        raise InputError(
            f"{textbox.name}, line {word.line_number}: each line looks like a word, such as"
            f" {format_value(word.text)}, with its tag.",
            code="words_in_tag_textbox",
            hint=[*_TAGS_ONLY_HINTS, "If each line is a sentence, quote its tags in a list."],
        )


def _find_word_in_columns(lines: list[list[Item]]) -> Item | None:
    """Return a word if `lines` form columns whose last one has the tags, or else None.

    A word is an alphabetic item that is written unlike the tags of the last column.
    """
    tags = {items[-1].text for items in lines}
    has_prefixed_tags = any(tag.startswith(("B-", "I-")) for tag in tags)
    if not _has_column_layout(lines, has_prefixed_tags):
        return None
    items = chain.from_iterable(lines)
    candidates = [item for item in items if item.text.isalpha() and item.text != OUTSIDE]
    if has_prefixed_tags:
        return next((item for item in candidates if item.text not in tags), None)
    return _find_item_in_other_case_style(candidates, tags)


def _find_item_in_other_case_style(items: list[Item], tags: set[str]) -> Item | None:
    """Return the first item whose letter case no tag has, as "The" among "DT" and "NN"."""
    tag_styles = {_get_case_style(tag) for tag in tags if any(map(str.isalpha, tag))}
    if not tag_styles:  # Each line ends with punctuation, as sentences do.
        return None
    tag_styles.add("upper")  # Tags such as X occur in tag sets of any style.
    return next((item for item in items if _get_case_style(item.text) not in tag_styles), None)


def _get_case_style(text: str) -> str:
    if text.isupper():
        return "upper"
    if text.islower():
        return "lower"
    return "uncased" if text.lower() == text.upper() else "mixed"


def _has_column_layout(lines: list[list[Item]], has_prefixed_tags: bool) -> bool:
    """Return whether all `lines` have one length, or all start with a word and end with a tag."""
    line_lengths = {len(items) for items in lines}
    if len(lines) > 1 and len(line_lengths) == 1:
        return True
    if not has_prefixed_tags:
        return False
    return all(parse_tag(items[-1].text) and not parse_tag(items[0].text) for items in lines)
