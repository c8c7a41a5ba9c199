"""The "Hub dataset" tab, which scores a prediction column or a model on a public dataset."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from urllib.parse import unquote

import datasets
import gradio as gr
from gradio.components import Component

from ..corpus import Corpus
from ..engine.exceptions import InputError
from ..engine.messages import format_value
from ..reading import read_dataset
from . import jobs, limits
from .code_snippets import format_call
from .form import AUTOMATIC, Form, FormValues, build_script
from .hub_client import HubRequest, HubRows, fetch_rows
from .model_cache import ModelCache
from .presenter import LoadedCorpus
from .result_panel import ComponentUpdates, ResultPanel

_COLUMN_KEYWORDS = ("prediction_column", "reference_column", "token_column", "text_column")
# The dropdowns whose choices depend on the dataset, with their key in `HubResponse.choices`.
_CHOICE_KEYS = {"config": "config", "split": "split", **dict.fromkeys(_COLUMN_KEYWORDS, "column")}
# The controls whose values are not arguments for reading the fetched rows.
_NON_READ_KEYWORDS = ("dataset", "config", "split", "revision", "limit", "groups")
# The controls that keep their values for another dataset. All others describe one dataset.
_DATASET_INDEPENDENT_KEYWORDS = (
    "dataset",
    "limit",
    "model",
    "add_prefix_space",
    "partial",
    "zero_division",
    "beta",
    "confidence",
    "resamples",
    "seed",
)
_DATASET_URL_PATTERN = re.compile(
    r"(?:(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/|hf://)datasets/"
    r"(?P<dataset>[^/?#@]+/[^/?#@]+)"
    r"(?:/viewer/(?P<config>[^/?#]+)(?:/(?P<split>[^/?#]+))?"
    r"|(?:/tree/|/blob/|/resolve/|@)(?P<revision>refs/\w+/\w+|[^/?#]+))?(?:[/?#].*)?"
)
_POSITIVE_INTEGER_PATTERN = re.compile(r"[1-9][0-9]{0,17}")

_MODEL_CACHE = ModelCache()


def build_hub_tab(page: gr.Blocks, model_names: Sequence[str]) -> None:
    """Add the tab's components and listeners to `page`. Users may run only `model_names`."""
    form = Form("hub")
    row_limits = f"{limits.MAX_ROWS:,} rows"
    if model_names:
        row_limits += f" with a prediction column, and {limits.MAX_MODEL_ROWS:,} rows with a model"
    gr.Markdown(f"Public datasets only. The limit is {row_limits}.")
    dropdown_settings = {
        "component": "Dropdown",
        "choices": [AUTOMATIC],
        "allow_custom_value": True,
    }
    with gr.Row():
        form.add_controls("dataset")
        form.add_controls("config", "split", **dropdown_settings)
    with gr.Row():
        form.add_controls(*_COLUMN_KEYWORDS, **dropdown_settings)
    with gr.Row():
        if model_names:
            form.add_controls("model", choices=[("none", AUTOMATIC), *model_names])
        form.add_controls("revision", "limit", "spans")
    with form.open_settings():
        with gr.Row(elem_classes="settings"):
            form.add_controls("groups")
            if model_names:
                form.add_controls("add_prefix_space")
        form.add_option_controls()

    dropdowns = {keyword: form.controls[keyword] for keyword in _CHOICE_KEYS}
    result_panel = ResultPanel(form, "Score dataset", partial(_load_hub_corpus, dropdowns))
    result_panel.add_score_listener(
        [*form.submit_triggers, dropdowns["config"].select, dropdowns["split"].select],
        updated_controls=list(dropdowns.values()),
    )
    _add_reset_listener(form)
    form.persist_values(page)


def _add_reset_listener(form: Form) -> None:
    """Reset the controls that describe a dataset when the user edits its name."""
    resets: ComponentUpdates = {}
    for keyword, control in form.controls.items():
        if keyword in _CHOICE_KEYS:
            resets[control] = gr.update(value=AUTOMATIC, choices=[(AUTOMATIC, AUTOMATIC)])
        elif keyword not in _DATASET_INDEPENDENT_KEYWORDS:
            resets[control] = gr.update(value=control.value)
    script = build_script("resetForNewDataset", list(resets.values()))
    # Gradio's `input` event misses a paste.
    event = form.controls["dataset"].change(None, None, list(resets), js=script)
    form.track_values_after(event)


def _load_hub_corpus(
    dropdowns: Mapping[str, Component], values: FormValues, job: jobs.Job, updates: ComponentUpdates
) -> LoadedCorpus:
    """Read the dataset that `values` name, and add the choices of `dropdowns` to `updates`."""
    values = _expand_dataset_url(values)
    row_limit = _parse_row_limit(values)
    request = HubRequest(
        values["dataset"],
        max_rows=row_limit + 1,  # The extra row shows whether the limit truncates the split.
        config=values.get("config"),
        split=values.get("split"),
        revision=values.get("revision"),
    )
    response = fetch_rows(request, job)
    for keyword, dropdown in dropdowns.items():
        names = response.choices.get(_CHOICE_KEYS[keyword], [])
        updates[dropdown] = gr.update(choices=[AUTOMATIC, *names])
    return _build_loaded_corpus(request, response.get_rows(), row_limit, values, job)


def _expand_dataset_url(values: FormValues) -> FormValues:
    """Replace a URL in `dataset` with the name, and fill empty controls from its other parts."""
    if "dataset" not in values:
        raise InputError(
            "`dataset` is empty.",
            code="missing_hub_name",
            hint="Enter a Hub name of the form owner/name.",
        )
    url_match = _DATASET_URL_PATTERN.fullmatch(values["dataset"])
    if url_match is None:
        return values
    url_parts = {name: unquote(part) for name, part in url_match.groupdict().items() if part}
    return {**url_parts, **values, "dataset": url_parts["dataset"]}


def _parse_row_limit(values: FormValues) -> int:
    """Return the number of rows to score, which defaults to the app's limit."""
    max_rows = limits.MAX_MODEL_ROWS if "model" in values else limits.MAX_ROWS
    if "limit" not in values:
        return max_rows
    digits = values["limit"].replace(",", "")
    if not _POSITIVE_INTEGER_PATTERN.fullmatch(digits):
        raise InputError(
            f"`limit` must be an integer from 1 to {max_rows:,},"
            f" got {format_value(values['limit'])}.",
            code="invalid_row_limit",
        )
    row_limit = int(digits)
    limits.check_limit(row_limit, max_rows, "rows in `limit`")
    return row_limit


def _build_loaded_corpus(
    request: HubRequest, rows: HubRows, row_limit: int, values: FormValues, job: jobs.Job
) -> LoadedCorpus:
    table = rows.read_table()
    # Without a fingerprint, `datasets` would hash all rows.
    dataset = datasets.Dataset(table[:row_limit], fingerprint="app")
    read_kwargs = {name: value for name, value in values.items() if name not in _NON_READ_KEYWORDS}
    if "model" in read_kwargs:
        corpus = _run_model(dataset, read_kwargs, job)
    else:
        job.acquire_slot(jobs.SCORING_QUEUE, "Scoring")
        corpus = read_dataset(dataset, **read_kwargs)

    is_truncated = len(table) > row_limit
    user_inputs = {
        "dataset": request.dataset_name,
        "config": rows.config,
        "split": rows.split,
        "revision": request.revision or "main",
        "rows": f"the first {len(dataset):,}" if is_truncated else f"all {len(dataset):,}",
        "groups": values.get("groups"),
        **read_kwargs,
    }
    call = format_call(
        "seqmm.read_dataset",
        request.dataset_name,
        config=request.config,
        split=rows.split,
        revision=request.revision,
        limit=row_limit if is_truncated else None,
        **read_kwargs,
    )
    return LoadedCorpus(corpus, user_inputs, [f"corpus = {call}"])


def _run_model(dataset: datasets.Dataset, read_kwargs: FormValues, job: jobs.Job) -> Corpus:
    """Tag `dataset`, releasing the inference slot to other sessions after each batch."""

    def report_progress(completed_rows: float, total_rows: int | None) -> None:
        if completed_rows != total_rows:
            status = f"Tagged {int(completed_rows):,} of {len(dataset):,} rows"
            job.acquire_slot(jobs.INFERENCE_QUEUE, status)

    model_name = read_kwargs["model"]
    loaded_model = _MODEL_CACHE.get_model(model_name, job)
    job.acquire_slot(jobs.INFERENCE_QUEUE, "Starting the model")
    model_kwargs: FormValues = {
        "model": {model_name: loaded_model.model},
        "tokenizer": loaded_model.tokenizer,
        "progress": report_progress,
    }
    return read_dataset(dataset, **(read_kwargs | model_kwargs))
