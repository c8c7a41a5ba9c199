"""Parsing of mentions that are marked in the text, as <PER>Ada</PER> or as [Ada](PER)."""

import re
from typing import NamedTuple

from .response_text import LITERAL_START
from .span_unwrapping import MAX_NESTING

_XML_TAG = re.compile(r"<(?P<slash>/?)(?P<name>[\w.-]++)(?P<attributes>\s[^<>]*+|/)?>")
_TYPE_ATTRIBUTE = re.compile(
    r"""\s(?:type|label|class|category|entity_type|tag)=(?:["']([^"']++)["']|([\w.-]++))""",
    re.IGNORECASE,
)
_TRUNCATED_XML_TAG = re.compile(r"</?(?:[A-Za-z][^<>]*+)?\Z")
_CODE_FENCE = re.compile(r"```\w*+")

_MARKDOWN_LINK = re.compile(r"\[([^\[\]]++)\]\((\w[\w -]*+)\)")
# The end of a link whose target is not a URL, or a bracket that is never closed.
_MARKDOWN_LINK_REMAINDER = re.compile(r"\]\((?!\w++[:.]|[/#.])|\[[^\[\]]*+\Z")

# These elements enclose a result, format text or are special tokens, so they are not entities.
_NON_ENTITY_NAMES = (
    "answer final_answer entities output response result results sentence text json xml root ner"
    " tool_call function_call note notes comment a b i u s p br hr em strong code pre div ul ol li"
    " table tr td th bos eos pad unk end_of_turn"
)
_NON_ENTITY_ELEMENTS = frozenset(_NON_ENTITY_NAMES.split())
# Without a type attribute, these elements are the fields of a record, which has no parser.
_RECORD_ELEMENTS = frozenset({"entity", "mention", "span", "item", "type", "label", "entity_type"})


class InlineMarkup(NamedTuple):
    """The (text, type) pairs of a response, and whether all of its markup is accounted for."""

    mentions: list[tuple[str, str]]
    is_complete: bool


class _XmlElement(NamedTuple):
    """A pair of matching tags. `content` is what is between them, with any nested tags."""

    name: str
    type_attribute: str | None
    content: str
    is_whole_text: bool


def parse_inline_markup(text: str) -> InlineMarkup:
    """Return the mentions in XML elements or, if there is none, in Markdown links."""
    if "</" not in text and "](" not in text:
        return InlineMarkup([], is_complete=True)
    text = _CODE_FENCE.sub("", text).strip()
    xml_markup = _parse_xml_markup(text)
    links = _MARKDOWN_LINK.findall(text)
    if xml_markup.mentions:
        return InlineMarkup(xml_markup.mentions, xml_markup.is_complete and not links)
    has_broken_link = _MARKDOWN_LINK_REMAINDER.search(_MARKDOWN_LINK.sub("", text)) is not None
    return InlineMarkup(links, xml_markup.is_complete and not has_broken_link)


def strip_wrapper_element(text: str) -> str:
    """Return the content of a known element, such as <answer>, if it encloses all of `text`."""
    text = text.strip()
    tag = _XML_TAG.match(text)
    if tag is None or tag["name"] not in _NON_ENTITY_ELEMENTS:
        return text
    closing_tag = f"</{tag['name']}>"
    return text[tag.end() : -len(closing_tag)] if text.endswith(closing_tag) else text


def _parse_xml_markup(text: str) -> InlineMarkup:
    elements, unmatched_names = _match_xml_tags(text)
    mentions = []
    for element in elements:
        if element.type_attribute is None and element.name in _RECORD_ELEMENTS:
            return InlineMarkup([], is_complete=False)
        mention_text = element.content
        if "<" in mention_text:
            mention_text = _XML_TAG.sub("", mention_text)
        if mention_text.strip() and _is_entity_element(element):
            mentions.append((mention_text, element.type_attribute or element.name))
    is_balanced = unmatched_names <= _NON_ENTITY_ELEMENTS and not _TRUNCATED_XML_TAG.search(text)
    return InlineMarkup(mentions, is_complete=is_balanced)


def _match_xml_tags(text: str) -> tuple[list[_XmlElement], set[str]]:
    """Return the elements in the order of their closing tags, and the names of unmatched tags."""
    elements = []
    unmatched_names = set()
    open_tags: list[re.Match[str]] = []
    for tag in _XML_TAG.finditer(text):
        name = tag["name"]
        if not tag["slash"]:
            open_tags.append(tag)
            if len(open_tags) > MAX_NESTING:  # This bounds the search for each closing tag.
                unmatched_names.add(open_tags.pop(0)["name"])
            continue
        matching_tags = [open_tag for open_tag in open_tags if open_tag["name"] == name]
        if not matching_tags:
            unmatched_names.add(name)
            continue
        opening_tag = matching_tags[-1]
        open_tags.remove(opening_tag)
        element = _XmlElement(
            name=name,
            type_attribute=_find_type_attribute(opening_tag["attributes"]),
            content=text[opening_tag.end() : tag.start()],
            is_whole_text=opening_tag.start() == 0 and tag.end() == len(text),
        )
        elements.append(element)
    unmatched_names.update(open_tag["name"] for open_tag in open_tags)
    return elements, unmatched_names


def _find_type_attribute(attributes: str | None) -> str | None:
    attribute = _TYPE_ATTRIBUTE.search(attributes) if attributes else None
    if attribute is None:
        return None
    quoted_value, unquoted_value = attribute.groups()
    return quoted_value or unquoted_value


def _is_entity_element(element: _XmlElement) -> bool:
    """Return whether `element` marks a mention, and does not wrap the result or format text."""
    if LITERAL_START.match(element.content.lstrip()):
        return False
    if element.type_attribute is not None:
        return True
    is_known_name = element.name.lower() in _NON_ENTITY_ELEMENTS
    if element.name.isupper():  # <RESULT> can be a type, and a whole text can be one mention.
        return not (is_known_name and element.is_whole_text)
    wraps_elements = element.is_whole_text and "</" in element.content
    return not is_known_name and not wraps_elements
