"""The part that the Files and Hub tabs share: the Score and Stop buttons, and the result."""

import json
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import gradio as gr
from gradio.components import Component

from ..engine.exceptions import InputError
from ..engine.optional_dependencies import MissingDependencyError
from . import jobs, limits
from .control_labels import get_label
from .form import LISTENER_DEFAULTS, Form, FormValues, Trigger, build_script
from .html_fragments import render_error, render_status
from .presenter import LoadedCorpus, ResultPresenter, ViewPanels, ViewSelection

ComponentUpdates = dict[Component, object]
# A loader may add updates of the form's controls to its last argument. They are applied even if
# it then raises an error.
CorpusLoader = Callable[[FormValues, jobs.Job, ComponentUpdates], LoadedCorpus]

_STALE_MESSAGE = "The inputs have changed since this result was computed. Score again to update it."
_UPDATING_MESSAGE = "Updating the result"
_EXPIRED_PANELS = ViewPanels(report=render_status("This result has expired. Score again."))
_SERVER_ERROR_HTML = render_error("The server is busy or has failed. Try again in a minute.")


class ResultPanel:
    """Scores a form's inputs in a background job, and lets the user browse the result.

    Create it after the last control has been added to the form.
    """

    def __init__(self, form: Form, button_label: str, load_corpus: CorpusLoader) -> None:
        self._form = form
        self._load_corpus = load_corpus
        self._translator = form.build_translator()
        self._latest_jobs_by_session = WeakValueDictionary[str, jobs.Job]()
        self._presenter_state = gr.State(time_to_live=limits.TTL_SECONDS)
        self._view_state = gr.State(ViewSelection())

        with gr.Row():
            self.score_button = gr.Button(
                button_label, variant="primary", scale=3, elem_id=f"{form.name}-score"
            )
            self._stop_button = gr.Button("Stop", visible=False)
        self._status = gr.HTML(elem_id=f"{form.name}-status", elem_classes="result-start")

        # style.css hides this column unless it has a report and the status is empty. With
        # `visible="hidden"`, Gradio would show it whenever its tab is selected.
        with gr.Column(elem_id=f"{form.name}-result", elem_classes="result"):
            gr.HTML(render_status(_STALE_MESSAGE), elem_id=f"{form.name}-stale")
            gr.HTML(render_status(_UPDATING_MESSAGE), elem_id=f"{form.name}-updating")
            self._overview = self._build_html("comparison")
            self._system_radio = gr.Radio(label="System to show", interactive=True)
            report_panel = self._build_html("report")
            self._slice_dropdown = _build_dropdown("by")
            slices_panel = self._build_html("slices")
            with gr.Row():
                self._type_dropdown = _build_dropdown("types")
                self._kind_dropdown = _build_dropdown("kinds")
            diff_panel = self._build_html("diff")
            mistakes_panel = self._build_html("mistakes")
            python_panel = self._build_html("python")

        # These lists are in the order of the fields of `ViewPanels` and `ViewSelection`.
        self._view_panels = [report_panel, slices_panel, diff_panel, mistakes_panel, python_panel]
        self._view_controls = [
            self._system_radio,
            self._slice_dropdown,
            self._type_dropdown,
            self._kind_dropdown,
        ]
        self._add_view_listener()

    def add_score_listener(
        self, triggers: list[Trigger], updated_controls: Sequence[Component] = ()
    ) -> None:
        """Score on the button and on `triggers`. The loader may update `updated_controls`."""
        updates_on_failure = {
            self._status: _SERVER_ERROR_HTML,
            self._stop_button: gr.update(visible=False),
        }
        outputs = [
            *updates_on_failure,
            self._presenter_state,
            self._overview,
            *self._view_controls,
            *self._view_panels,
            *updated_controls,
        ]
        triggers = [self.score_button.click, *triggers]
        event = self._form.add_result_listener(
            triggers,
            self._run_scoring_job,
            outputs,
            states=[self._view_state],
            trigger_mode="multiple",
            concurrency_limit=limits.MAX_PENDING_REQUESTS,
        )
        # The status is revealed at once, and again when the page is long enough for the result.
        reveal_script = build_script("revealResult", self._form.name)
        gr.on(triggers, None, js=reveal_script)
        event.success(None, js=reveal_script)
        failure_script = f"() => {json.dumps(list(updates_on_failure.values()))}"
        event.failure(None, None, list(updates_on_failure), js=failure_script)
        # Gradio's `cancels` argument would report the cancelled event as a failure.
        self._stop_button.click(self._cancel_job, queue=False, **LISTENER_DEFAULTS)

    def _add_view_listener(self) -> None:
        event = gr.on(
            [control.input for control in self._view_controls],
            _render_view,
            [self._presenter_state, *self._view_controls],
            [self._view_state, *self._view_panels],
            trigger_mode="always_last",  # Also handle a selection made while another is pending.
            concurrency_limit=limits.MAX_CONCURRENT_SCORING_JOBS,
            # This gives the panels the CSS class "pending" until they are updated.
            **(LISTENER_DEFAULTS | {"show_progress": "minimal"}),
        )
        event.failure(None, None, self._view_panels, js=f"() => {json.dumps(_EXPIRED_PANELS)}")

    async def _cancel_job(self, request: gr.Request) -> None:
        job = self._latest_jobs_by_session.get(request.session_hash)
        if job is not None:
            job.cancel()

    async def _run_scoring_job(self, request: gr.Request, *inputs: Any) -> AsyncIterator[object]:
        """Yield status updates, and then the result."""
        *raw_values, previous_view = inputs
        # Replace the session's previous job, so that no session holds several slots.
        await self._cancel_job(request)
        job = jobs.Job()
        self._latest_jobs_by_session[request.session_hash] = job

        result_updates: ComponentUpdates = {}
        task = partial(self._score_inputs, raw_values, previous_view, job, result_updates)
        async for status in job.run(task):
            yield self._build_status_updates(status, is_running=True)

        if self._latest_jobs_by_session.get(request.session_hash) is not job:
            yield gr.skip()  # A newer job updates the components.
        elif job.is_cancelled:
            yield self._build_status_updates("Stopped.", is_running=False)
        else:
            yield self._build_status_updates("", is_running=False) | result_updates

    def _build_status_updates(self, status: str, *, is_running: bool) -> ComponentUpdates:
        """Return updates that show `status` and discard the previous result."""
        return {
            self._status: render_status(status) if status else "",
            self._stop_button: gr.update(visible=is_running),
            self._presenter_state: None,
        }

    def _score_inputs(
        self,
        raw_values: Sequence[object],
        previous_view: ViewSelection,
        job: jobs.Job,
        updates: ComponentUpdates,
    ) -> None:
        """Load and score the corpus, and add the result or the error to `updates`."""
        try:
            loaded = self._load_corpus(self._form.parse_values(raw_values), job, updates)
            job.acquire_slot(jobs.SCORING_QUEUE, "Scoring")
            presenter = ResultPresenter(loaded, self._translator)
            updates.update(self._build_result_updates(presenter, previous_view))
        except InputError as error:
            updates[self._status] = render_error(self._translator.translate(error.notice))
        except MissingDependencyError as error:
            updates[self._status] = render_error(str(error))

    def _build_result_updates(
        self, presenter: ResultPresenter, previous_view: ViewSelection
    ) -> ComponentUpdates:
        choices = presenter.list_choices()
        view = choices.restore_selection(previous_view)
        updates: ComponentUpdates = {
            self._presenter_state: presenter,
            self._overview: presenter.render_overview(),
            self._system_radio: gr.update(
                choices=choices.systems, value=view.system, visible=len(choices.systems) > 1
            ),
            self._slice_dropdown: gr.update(
                choices=[("nothing", ""), *choices.slice_names], value=view.slice_by
            ),
            self._type_dropdown: gr.update(
                choices=[("any", ""), *choices.mistake_types], value=view.mistake_type
            ),
            self._kind_dropdown: gr.update(
                choices=[("any", ""), *choices.mistake_kinds], value=view.mistake_kind
            ),
        }
        updates.update(zip(self._view_panels, presenter.render_panels(view), strict=True))
        return updates

    def _build_html(self, name: str) -> gr.HTML:
        return gr.HTML(elem_id=f"{self._form.name}-{name}")


def _build_dropdown(keyword: str) -> gr.Dropdown:
    return gr.Dropdown([], label=get_label(keyword), interactive=True, filterable=False)


def _render_view(presenter: ResultPresenter | None, *selected_values: str) -> list[object]:
    """Return the new `ViewSelection`, followed by the HTML of each panel."""
    view = ViewSelection(*selected_values)
    if presenter is None:
        return [view, *_EXPIRED_PANELS]
    return [view, *presenter.render_panels(view)]
