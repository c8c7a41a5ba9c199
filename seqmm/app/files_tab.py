"""The "Files" tab, which scores uploaded references and predictions."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import gradio as gr

from ..corpus import Corpus, extend_corpus
from ..engine.exceptions import InputError
from ..engine.messages import drop_unsupported_hints
from ..io.input_file import InputFile
from ..io.read_options import READERS
from ..reading import read_files, read_references, select_training_keywords
from . import jobs, limits
from .code_snippets import format_call
from .form import AUTOMATIC, LISTENER_DEFAULTS, Form, FormValues, click_on_success
from .presenter import LoadedCorpus
from .result_panel import ComponentUpdates, ResultPanel
from .uploads import UPLOAD_BOXES, UploadedInputs, prepare_uploads

SAMPLE_DIRECTORY = Path(__file__).with_name("sample")  # synthetic and model-labelled

_COLUMN_KEYWORDS = (
    "reference_column",
    "prediction_column",
    "token_column",
    "text_column",
    "sentence_column",
    "id_column",
)
# The controls whose values are not arguments of `read_files`.
_ANALYSIS_KEYWORDS = ("metric", "runs", "groups", "training_column")
_UPLOAD_SETTINGS = {"component": "File", "file_count": "multiple", "elem_classes": "upload"}
_SAMPLE_UPLOADS = {
    "references": [str(SAMPLE_DIRECTORY / "references.conll")],
    "systems": [str(SAMPLE_DIRECTORY / "baseline.conll"), str(SAMPLE_DIRECTORY / "improved.conll")],
}
_DESCRIPTION = (
    "Supported formats: CoNLL columns, CoNLL-U, CSV, TSV, JSON, JSON Lines, Parquet, one sentence"
    " on each line, PubTator and the exports of annotation tools. One file may contain both"
    " references and predictions. For brat, upload the .ann files with their .txt files, or each"
    f" directory as a .zip file. The limits are {limits.MAX_SYSTEMS} systems, and"
    f" {limits.MAX_UPLOAD_BYTES // limits.MEBIBYTE} MB and {limits.MAX_ROWS:,} sentences for each"
    f" file. Uploads are deleted after about {limits.TTL_SECONDS // 60} minutes."
)


def build_files_tab(page: gr.Blocks) -> None:
    """Add the tab's components and listeners to `page`."""
    form = Form("files")
    gr.Markdown(_DESCRIPTION)
    with gr.Row():
        sample_button = gr.Button(
            "Load a sample (model-labelled)", size="sm", scale=0, min_width=260
        )
    with gr.Row():
        form.add_controls("references", "systems", min_width=300, **_UPLOAD_SETTINGS)
    with form.open_settings():
        with gr.Row(elem_classes="settings"):
            form.add_controls("spans", "metric", "runs", "groups")
        with gr.Row(elem_classes="settings"):
            form.add_controls(*_COLUMN_KEYWORDS, "delimiter", placeholder=AUTOMATIC)
            form.add_controls("reader", choices=[AUTOMATIC, *READERS])
            form.add_controls("header", "encoding", "align_tokens")
        form.add_option_controls()
        form.add_controls("train", **_UPLOAD_SETTINGS)
        form.add_controls("training_column", placeholder=AUTOMATIC)

    result_panel = ResultPanel(form, "Score files", _load_in_job)
    sample_values = form.build_raw_values(_SAMPLE_UPLOADS)
    sample_event = sample_button.click(
        lambda: sample_values, None, form.inputs, **LISTENER_DEFAULTS
    )
    click_on_success(form.track_values_after(sample_event), result_panel.score_button)
    result_panel.add_score_listener(form.submit_triggers)
    form.persist_values(page)


def _load_in_job(values: FormValues, job: jobs.Job, updates: ComponentUpdates) -> LoadedCorpus:
    job.acquire_slot(jobs.SCORING_QUEUE, "Reading the files")
    return load_uploaded_corpus(values)


def load_uploaded_corpus(values: FormValues) -> LoadedCorpus:
    """Read the uploads in the form's `values`, with the settings in its other values."""
    uploads_by_box = {box: [Path(path) for path in values.get(box, [])] for box in UPLOAD_BOXES}
    settings = {name: value for name, value in values.items() if name not in UPLOAD_BOXES}
    read_kwargs = {
        name: value for name, value in settings.items() if name not in _ANALYSIS_KEYWORDS
    }

    with TemporaryDirectory() as temporary_directory:
        inputs = prepare_uploads(uploads_by_box, Path(temporary_directory))
        _check_input_counts(inputs)
        reference_file = inputs.references[0]
        corpus = read_files(reference_file, *inputs.systems, **read_kwargs)
        corpus = extend_corpus(corpus, notes=inputs.notes)

        user_inputs = {"references": reference_file.name, **settings}
        system_names = [system_file.name for system_file in inputs.systems]
        call = format_call("seqmm.read_files", reference_file.name, *system_names, **read_kwargs)
        statements = [*_build_rename_comments(inputs, uploads_by_box), f"corpus = {call}"]
        if not inputs.train:
            return LoadedCorpus(corpus, user_inputs, statements)

        training_file = inputs.train[0]
        training_kwargs = _build_training_kwargs(read_kwargs, settings.get("training_column"))
        train = _read_training_file(training_file, training_kwargs)

    user_inputs["train"] = training_file.name
    call = format_call("seqmm.reading.read_references", training_file.name, **training_kwargs)
    statements.append(f"train = {call}")
    corpus = extend_corpus(corpus, notes=train.notes)
    return LoadedCorpus(corpus, user_inputs, statements, train)


def _check_input_counts(inputs: UploadedInputs) -> None:
    if len(inputs.references) != 1:
        raise _build_input_count_error("references", len(inputs.references))
    if len(inputs.train) > 1:
        raise _build_input_count_error("train", len(inputs.train))


def _build_input_count_error(box: str, input_count: int) -> InputError:
    return InputError(
        f"`{box}` must contain one input, got {input_count}.",
        code="invalid_upload_count",
        hint="Upload one file, or the files of one brat directory.",
    )


def _build_rename_comments(
    inputs: UploadedInputs, uploads_by_box: Mapping[str, Sequence[Path]]
) -> list[str]:
    """Return a Python comment with the input names that are not names of uploads, if any."""
    upload_names = {path.name for path in chain.from_iterable(uploads_by_box.values())}
    input_files = [*inputs.references, *inputs.systems, *inputs.train]
    new_names = [file.name for file in input_files if file.name not in upload_names]
    if not new_names:
        return []
    return [f"# First save the uploads as {new_names}"]


def _build_training_kwargs(read_kwargs: FormValues, training_column: str | None) -> FormValues:
    """Return the arguments that read the training file, which has its own column layout."""
    training_kwargs = {
        name: value
        for name, value in select_training_keywords(read_kwargs).items()
        if name not in _COLUMN_KEYWORDS
    }
    training_kwargs["reference_column"] = training_column
    return training_kwargs


def _read_training_file(training_file: InputFile, training_kwargs: FormValues) -> Corpus:
    try:
        return read_references(training_file, **training_kwargs)
    except InputError as error:
        if error.code not in ("missing_reference_column", "ambiguous_reference_column"):
            raise
        # The library's hints name the column options, whose controls do not apply to this file.
        hints = ["Set `training_column` to the column of the tags."]
        if error.code == "ambiguous_reference_column":
            hints += drop_unsupported_hints(error.notice, supported_options={"reader"}).hints
        raise InputError(error.notice.with_hints(hints)) from None
