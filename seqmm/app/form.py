"""A tab's input controls, keyed by library keyword: building, parsing and persisting them."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import gradio as gr
from gradio.components import Component
from gradio.events import Dependency

from ..engine.option_parsers import (
    BOOLEAN_PARSER,
    LABEL_LIST_PARSER,
    LABEL_MAP_PARSER,
    LABEL_NAMES_PARSER,
    OptionParser,
)
from ..engine.options import OPTION_FIELDS
from . import limits
from .control_labels import (
    CHOICE_ARGUMENTS,
    CONTROL_SETTINGS,
    INDIRECT_OPTIONS,
    NoticeTranslator,
    get_label,
)
from .option_text import parse_collection_option

# Parsed control values by library keyword, which are passed on as keyword arguments.
FormValues = dict[str, Any]
# An event of a component, such as `button.click`.
Trigger = Callable[..., Dependency]

AUTOMATIC = "automatic"
MULTILINE_KEYWORDS = ("tokens", "references", "predictions")
LISTENER_DEFAULTS = {"show_progress": "hidden", "api_visibility": "undocumented"}

_OPTION_PARSERS: dict[str, OptionParser] = {
    name: option.metadata["parser"] for name, option in OPTION_FIELDS.items()
}
_COLLECTION_PARSERS = (LABEL_LIST_PARSER, LABEL_NAMES_PARSER, LABEL_MAP_PARSER)
# Each tab positions the `spans` control itself, and the app always shows per-label scores.
_OPTIONS_OUTSIDE_SETTINGS = ("spans", "per_label", *INDIRECT_OPTIONS)
_MAX_TEXTBOX_LINES = 12
_SETTINGS_LABEL = "Settings"


def build_script(method_name: str, *constants: object) -> str:
    """Return JavaScript that calls a method of browser.js with `constants` and the input values."""
    arguments = [json.dumps(constant) for constant in constants]
    return f"(...values) => seqmm.{method_name}({', '.join([*arguments, 'values'])})"


def click_on_success(event: Dependency, button: gr.Button) -> None:
    """Click `button` after `event`, because Gradio cannot chain to an existing listener."""
    event.success(None, js=f"() => document.getElementById('{button.elem_id}').click()")


class Form:
    """The input controls of one tab.

    Gradio passes a handler the "raw values": one for each control, in the order of `inputs`.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.controls: dict[str, Component] = {}
        self._settings_accordion: gr.Accordion | None = None
        self._settings_keywords: list[str] = []

    @property
    def inputs(self) -> list[Component]:
        return list(self.controls.values())

    @property
    def change_triggers(self) -> list[Trigger]:
        return [control.change for control in self.inputs]

    @property
    def submit_triggers(self) -> list[Trigger]:
        return [control.submit for control in self.inputs if isinstance(control, gr.Textbox)]

    def add_controls(self, *keywords: str, **overrides: object) -> None:
        """Add a control for each keyword. `overrides` take precedence over controls.toml."""
        for keyword in keywords:
            settings = overrides | {"elem_id": f"{self.name}-{keyword}"}
            self.controls[keyword] = _build_control(keyword, settings)

    @contextmanager
    def open_settings(self) -> Iterator[None]:
        """Add the enclosed controls to a closed accordion, whose label lists the active ones."""
        previous_count = len(self.controls)
        accordion = gr.Accordion(_SETTINGS_LABEL, open=False, elem_classes="settings-accordion")
        with accordion:
            yield
        self._settings_accordion = accordion
        self._settings_keywords = list(self.controls)[previous_count:]

    def add_option_controls(self, exclude: Collection[str] = ()) -> None:
        """Add a control for each scoring option that is not in `exclude`, checkboxes last."""
        excluded_names = {*_OPTIONS_OUTSIDE_SETTINGS, *exclude}
        names = [name for name in OPTION_FIELDS if name not in excluded_names]
        names.sort(key=lambda name: _OPTION_PARSERS[name] is BOOLEAN_PARSER)
        with gr.Row(elem_classes="settings"):
            self.add_controls(*names)

    def build_translator(self) -> NoticeTranslator:
        """Return a translator for the controls that have been added so far."""
        return NoticeTranslator(self.name, self.controls)

    def build_raw_values(self, overrides: Mapping[str, object]) -> list[object]:
        """Return the initial raw values, with `overrides` applied by keyword."""
        return [overrides.get(keyword, control.value) for keyword, control in self.controls.items()]

    def parse_values(self, raw_values: Sequence[object]) -> FormValues:
        """Convert raw values to keyword arguments, omitting empty and automatic ones."""
        values: FormValues = {}
        for keyword, raw_value in zip(self.controls, raw_values, strict=True):
            if isinstance(raw_value, str):
                description = f"characters in `{keyword}`"
                limits.check_limit(len(raw_value), limits.MAX_TEXTBOX_CHARACTERS, description)
                values |= _parse_control_text(keyword, raw_value)
            elif raw_value:
                values[keyword] = raw_value
        return values

    def add_result_listener(
        self,
        triggers: list[Trigger],
        handler: Callable[..., object],
        outputs: list[Component],
        states: Sequence[gr.State] = (),
        **listener_options: object,
    ) -> Dependency:
        """Call `handler` with the raw values and then `states` on each of `triggers`.

        The browser marks the result as stale once a control differs from the submitted value.
        """
        event = gr.on(
            triggers,
            handler,
            [*self.inputs, *states],
            outputs,
            js=build_script("recordRequest", self._control_ids),
            show_progress_on=outputs[0],
            **LISTENER_DEFAULTS,
            **listener_options,
        )
        event.success(None, js=build_script("recordResponse", self.name))
        return event

    def persist_values(self, page: gr.Blocks) -> Dependency:
        """Keep the values across a page reload, and return the event that restores them."""
        gr.on(self.change_triggers, **self._build_tracking_listener())
        script = build_script("loadValues", self._control_ids)
        return self.track_values_after(page.load(None, self.inputs, self.inputs, js=script))

    def track_values_after(self, event: Dependency) -> Dependency:
        """Track the values that `event` sets, because closed settings emit no change event."""
        return event.success(**self._build_tracking_listener())

    @property
    def _control_ids(self) -> list[str | None]:
        return [control.elem_id for control in self.inputs]

    def _build_tracking_listener(self) -> dict[str, Any]:
        """Return the arguments of a listener that saves the values and lists active settings."""
        settings = [
            {"id": self.controls[keyword].elem_id, "label": get_label(keyword)}
            for keyword in self._settings_keywords
        ]
        script = build_script("trackForm", self._control_ids, _SETTINGS_LABEL, settings)
        outputs = [self._settings_accordion]
        return {"fn": None, "inputs": self.inputs, "outputs": outputs, "js": script}


def _build_control(keyword: str, overrides: Mapping[str, object]) -> Component:
    settings = _get_default_settings(keyword)
    settings.update(CONTROL_SETTINGS.get(keyword, {}))
    settings.update(overrides)
    settings.pop("export_name", None)
    component_class = getattr(gr, settings.pop("component", "Textbox"))
    if component_class is gr.Textbox:
        settings["elem_classes"] = "form-textbox"
        settings["max_lines"] = _MAX_TEXTBOX_LINES if "lines" in settings else 1
    elif component_class is gr.Dropdown:
        settings["filterable"] = settings.get("allow_custom_value", False)
    return component_class(**settings)


def _get_default_settings(keyword: str) -> dict[str, Any]:
    """Return the component settings that follow from the option's declaration and choices."""
    settings: dict[str, Any] = {"label": get_label(keyword), "interactive": True}
    option = OPTION_FIELDS.get(keyword)
    if option is not None:
        settings["info"] = option.metadata["help"]
        if _OPTION_PARSERS[keyword] is BOOLEAN_PARSER:
            settings["component"] = "Checkbox"
        elif option.default is not None:
            settings["placeholder"] = f"{option.default:g}"
    if keyword in CHOICE_ARGUMENTS:
        settings["component"] = "Dropdown"
        settings["choices"] = [AUTOMATIC, *CHOICE_ARGUMENTS[keyword]]
    return settings


def _parse_control_text(keyword: str, raw_text: str) -> FormValues:
    """Return the keyword arguments that a control's text stands for."""
    text = raw_text.strip()
    if text in ("", AUTOMATIC):
        return {}
    if keyword in MULTILINE_KEYWORDS:
        return {keyword: raw_text}  # Errors refer to its line numbers.
    if keyword in CHOICE_ARGUMENTS:
        return CHOICE_ARGUMENTS[keyword][text]

    parser = _OPTION_PARSERS.get(keyword)
    is_system_list = keyword == "runs" or (keyword == "prediction_column" and "," in text)
    if is_system_list or parser in _COLLECTION_PARSERS:
        return {keyword: parse_collection_option(text, keyword)}
    if parser is None:
        return {keyword: text}
    return {keyword: _parse_scalar_option(keyword, text, parser)}


def _parse_scalar_option(keyword: str, text: str, parser: OptionParser) -> object:
    try:
        value: Any = parser.text_type(text)
    except ValueError:
        return text  # The library's error states the expected values.
    if keyword == "resamples":
        limits.check_limit(value, limits.MAX_RESAMPLES, "resamples")
    return value
