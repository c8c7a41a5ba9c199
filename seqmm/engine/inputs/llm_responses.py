"""Selection of the spans in a language model's response, by the rules in docs/responses.md."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..exceptions import InvalidLabelError
from .chat_messages import is_chat_message, list_message_parts
from .inline_markup import InlineMarkup, parse_inline_markup, strip_wrapper_element
from .literals import try_parse_json
from .response_text import has_structure_in_prose, remove_reasoning, scan_literals
from .span_fields import Span, parse_span
from .span_unwrapping import MAX_NESTING, contains_span_list, fill_unparsed_items, unwrap_span_items


class ParsedResponse(NamedTuple):
    """The list of spans that was selected from a response.

    Attributes:
        items: The values from which the spans were parsed.
        spans: One span for each item.
        ambiguity: Why the spans may not be what the model meant, as a clause that starts with a
            verb, such as "has 2 different lists of spans". None if there is no such reason.
    """

    items: Sequence[Any]
    spans: list[Span]
    ambiguity: str | None = None


class _ResponseContent:
    """The literals and the texts of a string, or of all parts of a chat message.

    Attributes:
        literals: Each top-level literal, or None for one that is invalid or truncated.
        texts: Each string without its reasoning blocks, unless it is entirely JSON.
        prose: Each of those texts without its literals.
    """

    __slots__ = ("literals", "prose", "texts")

    def __init__(self) -> None:
        self.literals: list[object] = []
        self.texts: list[str] = []
        self.prose: list[str] = []

    def add(self, value: object, depth: int = 0) -> None:
        """Add a string, a message or data."""
        if depth > MAX_NESTING:
            self.literals.append(None)
        elif isinstance(value, str):
            self._add_text(value, depth)
        elif is_chat_message(value):
            for part in list_message_parts(value):
                self.add(part, depth + 1)
        else:
            self.literals.append(value)

    def _add_text(self, text: str, depth: int) -> None:
        if text.startswith(("[{", '{"', "[\n", "{\n")):  # Most responses are only JSON.
            literal = try_parse_json(text)
            if literal is not None:
                self.add(literal, depth + 1)
                return
        text = remove_reasoning(text)
        scanned_text = scan_literals(text)
        self.texts.append(text)
        self.prose.append(scanned_text.prose)
        for literal in scanned_text.literals:
            self.add(literal, depth + 1)


def parse_response(response: str) -> list[Span] | None:
    """Return the spans of a response, or None if it cannot be parsed."""
    parsed_response = select_response_spans(response)
    return None if parsed_response is None else parsed_response.spans


def select_response_spans(response: object) -> ParsedResponse | None:
    """Select the spans of a string or of a chat message, or return None if it cannot be parsed.

    Raises:
        InvalidLabelError: If `response` is not a string, and is an invalid chat message.
    """
    content = _ResponseContent()
    try:
        content.add(response)
        span_lists = _parse_literals(content.literals)
    except InvalidLabelError:
        if isinstance(response, str):
            return None
        raise
    except RecursionError:  # JSON can be nested too deeply to be formatted.
        return None
    if span_lists is None:
        return None

    markup = parse_inline_markup("\n".join(content.texts))
    if any(span_list.spans for span_list in span_lists):
        return _select_last_list(span_lists, markup)
    if markup.mentions:
        return _select_markup(markup, has_empty_literal=bool(span_lists))
    if span_lists and not any(map(has_structure_in_prose, content.prose)):
        return span_lists[-1]
    return None


def extract_response_text(response: object) -> str:
    """Return the text of an unparsed response without its reasoning and its wrapper element."""
    content = _ResponseContent()
    try:
        content.add(response)
    except InvalidLabelError:
        return str(response)
    text = strip_wrapper_element("\n".join(content.texts))
    return text if text.strip() else str(response)


def _parse_literals(literals: list[object]) -> list[ParsedResponse] | None:
    """Return the list of spans of each literal, or None if any literal has none.

    Literals of one span each are joined into one list, which takes the position of the last.
    """
    span_lists: list[ParsedResponse] = []
    one_span_lists = []
    joined_index = 0
    for literal in literals:
        items = _try_unwrap_literal(literal)
        span_list = None if items is None else _parse_response_items(items)
        if span_list is None:
            return None
        if len(literals) > 1 and _is_one_span_literal(literal, span_list.items):
            one_span_lists.append(span_list)
            joined_index = len(span_lists)
        else:
            span_lists.append(span_list)
    if one_span_lists:
        span_lists.insert(joined_index, _join_span_lists(one_span_lists))
    return span_lists


def _join_span_lists(span_lists: list[ParsedResponse]) -> ParsedResponse:
    items: list[object] = []
    spans: list[Span] = []
    ambiguity = None
    for span_list in span_lists:
        items += span_list.items
        spans += span_list.spans
        ambiguity = ambiguity or span_list.ambiguity
    return ParsedResponse(items, spans, ambiguity)


def _try_unwrap_literal(literal: object) -> Sequence[Any] | None:
    try:
        return unwrap_span_items(literal)
    except InvalidLabelError:
        return None


def _is_one_span_literal(literal: object, items: Sequence[object]) -> bool:
    """Return whether `literal` is one span, as {"Ada": "PER"} is, and not a list of one span."""
    if len(items) != 1 or not isinstance(literal, (dict, Mapping)):
        return False
    [item] = items
    if isinstance(item, dict):
        return item.items() <= literal.items()
    return all(isinstance(value, str) for value in literal.values())


def _parse_response_items(items: Sequence[Any]) -> ParsedResponse | None:
    """Parse `items`. An invalid item is a false positive, unless all items are invalid."""
    spans: list[Any] = []  # a `Span`, or None, for each item
    ambiguity = None
    for item in items:
        try:
            spans.append(parse_span(item, is_response=True))
        except InvalidLabelError:
            spans.append(None)
        if type(item) is dict and len(item) > 2 and contains_span_list(item):
            ambiguity = "has a list of spans inside a span, which was not scored"
    if all(spans):
        return ParsedResponse(items, spans, ambiguity)

    filled_spans = fill_unparsed_items(items, spans)
    if filled_spans is None:
        return None
    ambiguity = "has an item that is not a span, which counts as spurious"
    return ParsedResponse(items, filled_spans, ambiguity)


def _select_last_list(span_lists: list[ParsedResponse], markup: InlineMarkup) -> ParsedResponse:
    """Return the last non-empty list, with an ambiguity if other parts of the response differ."""
    if len(span_lists) == 1 and not markup.mentions:
        return span_lists[0]
    non_empty_lists = [span_list for span_list in span_lists if span_list.spans]
    last_list = non_empty_lists[-1]
    distinct_count = len(set(map(_build_comparison_key, non_empty_lists)))
    scored_mentions = {(span.text, span.label) for span in last_list.spans}
    if distinct_count > 1:
        ambiguity = f"has {distinct_count} different lists of spans, of which the last was scored"
    elif not span_lists[-1].spans:
        ambiguity = "has an empty list after the list of spans that was scored"
    elif not scored_mentions.issuperset(markup.mentions):
        ambiguity = "has inline markup that differs from the list of spans that was scored"
    else:
        return last_list
    return last_list._replace(ambiguity=ambiguity)


def _build_comparison_key(span_list: ParsedResponse) -> frozenset[object]:
    """Return a key that is equal for lists with the same spans, in any order."""
    span_counts = Counter((span.label, span.start, span.end, span.text) for span in span_list.spans)
    return frozenset(span_counts.items())


def _select_markup(markup: InlineMarkup, has_empty_literal: bool) -> ParsedResponse | None:
    span_list = _parse_response_items(markup.mentions)
    if span_list is None:
        return None
    if not markup.is_complete:
        return span_list._replace(ambiguity="has unbalanced or mixed markup, which was ignored")
    if has_empty_literal:
        return span_list._replace(ambiguity="has an empty list beside the markup that was scored")
    return span_list
