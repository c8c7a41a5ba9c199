"""Text helpers for errors, warnings and notes."""

import re
from collections.abc import Callable, Container, Iterable

from .exceptions import Notice

# Messages refer to an option as `label_names` or `spans=True`, so that each interface can
# substitute its own flag or control label.
_OPTION_REFERENCE_PATTERN = re.compile(r"`(?P<name>[a-z][a-z0-9_]*)(?:=(?P<value>[^`]+))?`")


def format_value(value: object, max_width: int = 60) -> str:
    """Return the `repr` of a user's value on one line, truncated to `max_width` characters."""
    # `str` removes the type name from the `repr` of a subclass such as `np.str_`.
    text = repr(str(value)) if isinstance(value, str) else " ".join(repr(value).split())
    if len(text) <= max_width:
        return text
    return f"{text[: max_width - 3]}..."


def format_values(values: Iterable[object], max_items: int = 8) -> str:
    """Format the first `max_items` values as a comma-separated list, and count the rest."""
    items = list(values)
    text = ", ".join(format_value(item) for item in items[:max_items])
    omitted_count = len(items) - max_items
    if omitted_count > 0:
        text += f" and {omitted_count:,} more"
    return text


def format_count(count: float, noun: str) -> str:
    """Format `count` with the singular or the regular plural of `noun`, as in "1,200 tokens"."""
    plural_suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{plural_suffix}"


def replace_option_names(message: str, translate: Callable[[str, str | None], str | None]) -> str:
    """Replace each backticked option in `message` with an interface's own term.

    Args:
        message: The text to translate.
        translate: Receives an option's name, and its value as written or None. It returns the
            replacement, or None to leave the option unchanged.
    """

    def replace_match(match: re.Match[str]) -> str:
        return translate(match["name"], match["value"]) or match.group()

    return _OPTION_REFERENCE_PATTERN.sub(replace_match, message)


def drop_unsupported_hints(notice: Notice, supported_options: Container[str]) -> Notice:
    """Return `notice` without the hints that name an option outside `supported_options`."""
    supported_hints = []
    for hint in notice.hints:
        option_names = [match["name"] for match in _OPTION_REFERENCE_PATTERN.finditer(hint)]
        if all(name in supported_options for name in option_names):
            supported_hints.append(hint)
    return notice.with_hints(supported_hints)
