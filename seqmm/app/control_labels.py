"""The labels of the controls, and the translation of library messages into those labels."""

import tomllib
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from ..engine.exceptions import Notice
from ..engine.messages import drop_unsupported_hints, replace_option_names
from ..io.input_table import CUSTOM_FORMAT_HINT

_CONFIG = tomllib.loads(files(__package__).joinpath("controls.toml").read_text("utf-8"))

# Component arguments, by keyword.
CONTROL_SETTINGS: dict[str, dict[str, Any]] = _CONFIG["controls"]
# Library arguments, by a dropdown's keyword and then by choice.
CHOICE_ARGUMENTS: dict[str, dict[str, dict[str, object]]] = _CONFIG["choice_arguments"]
# Replacement hints, by tab name or "all", and then by notice code.
HINT_OVERRIDES: dict[str, dict[str, list[str]]] = _CONFIG["hints"]

# Options that are set through another option's control.
INDIRECT_OPTIONS = {"scheme": "spans", "mode": "spans"}
# The app's version of a hint that errors with many different codes have.
_SHARED_HINT_OVERRIDES = {CUSTOM_FORMAT_HINT: "For an unsupported format, use the library."}


def get_label(keyword: str) -> str:
    """Return the label of the control for `keyword`."""
    default_label = keyword.replace("_", " ").capitalize()
    return CONTROL_SETTINGS.get(keyword, {}).get("label", default_label)


def get_export_name(keyword: str) -> str:
    """Return the field name of `keyword` in downloaded files."""
    return CONTROL_SETTINGS.get(keyword, {}).get("export_name", get_label(keyword).lower())


class NoticeTranslator:
    """Rewrites errors, warnings and notes in terms of one tab's controls."""

    def __init__(self, tab_name: str, keywords: Iterable[str]) -> None:
        self._hint_overrides = HINT_OVERRIDES["all"] | HINT_OVERRIDES.get(tab_name, {})
        self._supported_options = {*keywords, *INDIRECT_OPTIONS}

    def translate(self, text: str) -> str:
        """Replace option names with control labels, and keep only hints that the tab supports."""
        if isinstance(text, Notice):
            hints = self._hint_overrides.get(text.code, text.hints)
            hints = [_SHARED_HINT_OVERRIDES.get(hint, hint) for hint in hints]
            text = drop_unsupported_hints(text.with_hints(hints), self._supported_options)
        return replace_option_names(text, _format_control_reference)

    def translate_all(self, texts: Iterable[str]) -> list[str]:
        """Translate each of `texts`."""
        return [self.translate(text) for text in texts]


def _format_control_reference(keyword: str, value_source: str | None) -> str:
    """Format `keyword`, with its value as Python source, as in “Spans: lenient”."""
    control_keyword = INDIRECT_OPTIONS.get(keyword, keyword)
    label = get_label(control_keyword)
    if value_source is None:
        return f"“{label}”"

    value_text = value_source.strip('"')
    matching_choices = [
        choice
        for choice, arguments in CHOICE_ARGUMENTS.get(control_keyword, {}).items()
        if keyword in arguments and str(arguments[keyword]) == value_text
    ]
    if len(matching_choices) == 1:
        return f"“{label}: {matching_choices[0]}”"
    value_text = {"True": "yes", "False": "no"}.get(value_text, value_text)
    return f"“{label}: {value_text}”"
