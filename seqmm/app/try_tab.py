"""The "Try it" tab, which scores typed tags on each keystroke and shows the formulas."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from itertools import chain
from typing import NamedTuple

import gradio as gr

from ..corpus import Corpus, enable_option_inference, resolve_user_options
from ..engine.exceptions import InputError
from ..engine.inputs.annotations import Annotations
from . import charts, html_fragments, limits
from .code_snippets import format_call
from .control_labels import NoticeTranslator, get_label
from .form import MULTILINE_KEYWORDS, Form, FormValues, build_script, click_on_success
from .textbox_alignment import build_layout_notes, check_sentence_alignment, check_token_counts
from .textbox_parsing import TagRows, Textbox, parse_tag_textbox, parse_token_textbox

# The explanation and the control values of each built-in example, by title.
LESSONS: dict[str, dict[str, str]] = tomllib.loads(
    files(__package__).joinpath("lessons.toml").read_text("utf-8")
)

_SPAN_INPUT_OPTIONS = (
    "inclusive_ends",
    "utf16",
    "token_offsets",
    "ignore_offsets",
    "normalize_mentions",
    "min_score",
    "distinct",
)
_STATISTICS_OPTIONS = ("confidence", "resamples", "seed")  # too slow for each keystroke
_STALE_MESSAGE = "These scores are for earlier input, because the server has not responded yet."


class TryPanels(NamedTuple):
    """The HTML of the tab's panels. `summary` is next to the form, and `details` is below it."""

    error: str = ""
    summary: str = ""
    details: str = ""


def build_try_tab(page: gr.Blocks) -> None:
    """Add the tab's components and listeners to `page`."""
    form = Form("try")
    first_lesson = next(iter(LESSONS.values()))
    gr.Markdown("Examples (model-labelled):")
    with gr.Row(elem_id="examples"):
        lesson_buttons = [gr.Button(title, size="sm", scale=0) for title in LESSONS]
        restore_button = gr.Button(
            "Restore my input", variant="primary", size="sm", scale=0, visible=False
        )
    with gr.Row():
        with gr.Column(scale=2):
            for keyword in MULTILINE_KEYWORDS:
                form.add_controls(keyword, value=first_lesson[keyword], lines=2)
            form.add_controls("spans")
        with gr.Column(scale=3, elem_id="try-result"):
            gr.HTML(html_fragments.render_status(_STALE_MESSAGE), elem_id="try-stale")
            error_panel = gr.HTML(elem_id="try-error", elem_classes="result-start")
            summary_panel = gr.HTML(elem_id="try-summary")
    with form.open_settings():
        form.add_option_controls(exclude=(*_SPAN_INPUT_OPTIONS, *_STATISTICS_OPTIONS))
    panels = [error_panel, summary_panel, gr.HTML(elem_id="try-details")]

    renderer = _TryRenderer(form)
    initial_html = renderer.render_panels(*form.build_raw_values({}))
    for panel, html in zip(panels, initial_html, strict=True):
        panel.value = html

    # Controls in an accordion that was never opened emit no change event, so every listener that
    # sets them clicks this button afterwards. style.css hides it.
    refresh_button = gr.Button(elem_id="try-refresh")
    lesson_values = [form.build_raw_values(lesson) for lesson in LESSONS.values()]
    scripts_by_button = {restore_button: build_script("restoreInput")}
    for lesson_index, button in enumerate(lesson_buttons):
        scripts_by_button[button] = build_script("loadLesson", lesson_index)
    for button, script in scripts_by_button.items():
        event = button.click(None, form.inputs, [restore_button, *form.inputs], js=script)
        click_on_success(form.track_values_after(event), refresh_button)
    page.load(None, None, restore_button, js=build_script("initializeLessons", lesson_values))
    click_on_success(form.persist_values(page), refresh_button)
    gr.on(form.submit_triggers, None, js=build_script("revealResult", form.name))

    # Without the queue, a result takes a single HTTP request.
    form.add_result_listener(
        [*form.change_triggers, refresh_button.click],
        renderer.render_panels,
        panels,
        queue=False,
        trigger_mode="always_last",
    )


class _TryRenderer:
    """Renders the result of the form's raw values."""

    def __init__(self, form: Form) -> None:
        self._form = form
        self._translator = form.build_translator()
        self._raw_values_by_lesson = {
            title: form.build_raw_values(lesson) for title, lesson in LESSONS.items()
        }

    def render_panels(self, *raw_values: object) -> TryPanels:
        try:
            values = self._form.parse_values(raw_values)
            return score_typed_input(values, self._translator, self._find_explanation(raw_values))
        except InputError as error:
            message = self._translator.translate(error.notice)
            return TryPanels(error=html_fragments.render_error(message))

    def _find_explanation(self, raw_values: Sequence[object]) -> str | None:
        """Return the explanation of the example that the form contains, if any."""
        for title, lesson_values in self._raw_values_by_lesson.items():
            if _normalize_empty_values(raw_values) == _normalize_empty_values(lesson_values):
                return LESSONS[title]["explanation"]
        return None


def _normalize_empty_values(raw_values: Sequence[object]) -> list[object]:
    """Replace empty values with None, because an empty text box is either None or ""."""
    return [value or None for value in raw_values]


def score_typed_input(
    values: FormValues, translator: NoticeTranslator, explanation: str | None = None
) -> TryPanels:
    """Score the form's `values`, and render the result with an example's `explanation`."""
    token_textbox = parse_token_textbox(values.get("tokens", ""), get_label("tokens"))
    reference_textbox = _parse_required_tags(values, "references")
    prediction_textbox = _parse_required_tags(values, "predictions")
    tokens = _get_or_generate_tokens(token_textbox, reference_textbox)
    check_sentence_alignment(reference_textbox, prediction_textbox)
    references = reference_textbox.get_tags()
    predictions = prediction_textbox.get_tags()
    limits.check_limit(len(set(chain(*references, *predictions))), limits.MAX_LABELS, "labels")

    user_options = {name: value for name, value in values.items() if name not in MULTILINE_KEYWORDS}
    corpus = Corpus(
        references=Annotations(references, reference_textbox),
        systems={"Predictions": Annotations(predictions, prediction_textbox)},
        tokens=tokens,
        notes=build_layout_notes(token_textbox, reference_textbox, prediction_textbox),
        **user_options,
    )
    corpus = enable_option_inference(corpus)
    report = corpus.report()

    notices: list[str] = [*report.notes, *report.warnings]
    if explanation is not None:
        notices.insert(0, explanation)
    summary = html_fragments.render_notices(notices, translator)
    summary += html_fragments.render_score_cards(report, translator)
    summary += html_fragments.render_tagged_sentences(
        tokens,
        _resolve_label_ids(references, corpus.options.label_names),
        _resolve_label_ids(predictions, corpus.options.resolved_prediction_names),
        token_mistakes=corpus.errors(spans=False),
    )
    mistakes = corpus.errors()
    if mistakes.is_span_level:
        summary += html_fragments.render_mistake_descriptions(mistakes)

    call = format_call(
        "seqmm.score",
        references=references,
        predictions=predictions,
        **resolve_user_options(corpus),
    )
    details = html_fragments.render_formulas(report)
    details += html_fragments.render_tables(report, translator)
    details += charts.render_label_chart(report, is_span_level=False)
    details += html_fragments.render_code_snippet([f"report = {call}", "print(report)"])
    return TryPanels(summary=summary, details=details)


def _parse_required_tags(values: FormValues, keyword: str) -> Textbox:
    textbox = parse_tag_textbox(values.get(keyword, ""), get_label(keyword))
    if not any(textbox.row_lengths):
        raise InputError(
            f"`{keyword}` contains no tags.",
            code="empty_tag_textbox",
            hint="Enter tags, or select an example.",
        )
    return textbox


def _get_or_generate_tokens(tokens: Textbox, references: Textbox) -> list[list[str]]:
    """Return one token for each reference tag, which is its number if `tokens` is empty."""
    if not tokens.rows:
        return [list(map(str, range(1, length + 1))) for length in references.row_lengths]
    check_sentence_alignment(references, tokens)
    check_token_counts(tokens, references)
    return tokens.get_strings()


def _resolve_label_ids(rows: TagRows, label_names: Mapping[int, str] | None) -> list[list[str]]:
    """Replace each id with its name in `label_names`, and convert all other tags to strings."""

    def get_name(tag: str | int) -> str:
        if label_names and isinstance(tag, int):
            return label_names.get(tag, str(tag))
        return str(tag)

    return [[get_name(tag) for tag in row] for row in rows]
