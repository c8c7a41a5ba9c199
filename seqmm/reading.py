"""Read files and datasets into a `Corpus`.

The parsers are imported on first use, because Arrow is slow to import and lists do not need it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from .corpus import Corpus, enable_option_inference, extend_corpus
from .engine.counting.accumulator import CountAccumulator
from .engine.exceptions import InputError
from .engine.gc_control import pause_gc
from .engine.messages import format_values
from .engine.options import Options, append_options_docstring
from .io.atomic_write import check_output_path
from .io.input_file import InputFile
from .io.read_options import (
    DATASET_OPTION_NAMES,
    FILE_OPTION_NAMES,
    DatasetKeywords,
    FileKeywords,
    PathOrInputFile,
    ReadOptions,
)
from .models.model_options import MODEL_OPTION_NAMES, ModelOptions
from .results.report import Report

if TYPE_CHECKING:
    from .engine.inputs.column_selection import ColumnRequest
    from .io.input_table import InputTable

_SELECT_BY_RULES = None  # The column request that leaves the selection to the rules.
# These keywords concern the predictions or the evaluated split, and not the training data.
_EVALUATION_ONLY_KEYWORDS = frozenset(
    [*MODEL_OPTION_NAMES, "prediction_column", "id_column", "split", "limit"]
)


@dataclass(frozen=True)
class _ReadRequest:
    """The keywords of one call, divided by the stage that uses them.

    Attributes:
        user_options: The scoring options as the user passed them.
        options: The validated scoring options.
        read_options: The options for parsing the input and selecting its columns.
        model_options: The options for model inference, or None if there is no model.
    """

    user_options: dict[str, Any]
    options: Options
    read_options: ReadOptions
    model_options: ModelOptions | None


@append_options_docstring
def read_files(
    references: PathOrInputFile, /, *systems: PathOrInputFile, **keywords: Unpack[FileKeywords]
) -> Corpus:
    """Read a reference file and the files of any number of systems, and align them.

    Formats and columns are detected by the rules in docs/formats.md and docs/columns.md, and
    `Corpus.notes` reports the outcome. `spans` and `strip_prefix` are inferred unless they are
    set.

    Args:
        references: The path of the reference file, or `"-"` for standard input. Without `systems`
            or `model`, this file must also contain the predictions.
        *systems: The path of each system's predictions.
        **keywords: The keyword arguments below, and the scoring options.

    Keyword Args:
        column: The tag column of every file. A column is a name or a one-based number.
        reference_column: The column of the references.
        prediction_column: The column of the predictions. For a single file, it may be a list with
            one column for each system.
        token_column: The column of the tokens.
        text_column: The column of the texts, to which character offsets refer.
        sentence_column: The column that identifies each token's sentence.
        id_column: The column of the ids that pair records, or `"none"` to pair them by order.
        reader: The format of all files, or of each file, as in `"auto,tag-lines"`.
        encoding: The encoding of all files, or of each file, as in `"utf-8,utf-16"`.
        delimiter: The character between the columns of a text file.
        header: Whether a text file has a header line.
        align_tokens: Whether to score tags under different tokenizations of the same characters.
            Each token is then a span.
        model: A model to run on the references' tokens or texts. It and `tokenizer`, `device`,
            `batch_size`, `dtype`, `add_prefix_space`, `save_predictions` and `progress` work as in
            `read_dataset`.

    Returns:
        A `Corpus` whose systems are named after their files, columns or models.

    Raises:
        InputError: If a file cannot be read, its format or columns are ambiguous, the files do
            not align, or an option value is invalid.
        TypeError: If a keyword is unknown.
    """
    request = _parse_keywords(keywords, FILE_OPTION_NAMES)
    _check_file_request(request, has_system_files=bool(systems))
    _check_prediction_path(request, [references, *systems])
    prediction_columns = _get_prediction_columns(request.read_options)
    if not prediction_columns:
        if systems:
            prediction_columns = [request.read_options.column]
        elif request.model_options is None:
            prediction_columns = [_SELECT_BY_RULES]
    has_both_roles = not systems and bool(prediction_columns)
    tables = _read_tables([references, *systems], request, has_both_roles=has_both_roles)
    return _build_corpus(tables, prediction_columns, request)


@append_options_docstring
def score_files(
    references: PathOrInputFile, /, *systems: PathOrInputFile, **keywords: Unpack[FileKeywords]
) -> Report:
    """Read files and compute the scores of one system, as `read_files(...).report()` does.

    Args:
        references: The path of the reference file, which may also contain the predictions.
        *systems: The path of the predictions, if they are in a separate file.
        **keywords: The keyword arguments of `read_files`, and the scoring options.

    Returns:
        A `Report`, which maps keys such as `"span_micro_f1"` to scores.

    Raises:
        InputError: If there is more than one system, or the files cannot be read or scored.
        TypeError: If a keyword is unknown.
    """
    _check_single_system(len(systems), keywords)
    return read_files(references, *systems, **keywords).report()


@append_options_docstring
def read_references(file: PathOrInputFile, /, **keywords: Unpack[FileKeywords]) -> Corpus:
    """Read one file as a corpus without systems, such as the `train` argument of `Corpus.by`.

    Args:
        file: The path of the file.
        **keywords: The keyword arguments of `read_files`, and the scoring options. Those that
            concern only the predictions are ignored, so one dict can serve both functions.

    Returns:
        A `Corpus` that has only references.

    Raises:
        InputError: If the file cannot be read, or its format or columns are ambiguous.
        TypeError: If a keyword is unknown.
    """
    request = _parse_keywords(select_training_keywords(keywords), FILE_OPTION_NAMES)
    tables = _read_tables([file], request, has_both_roles=False)
    return _build_corpus(tables, [], request)


@append_options_docstring
def read_dataset(dataset: object, **keywords: Unpack[DatasetKeywords]) -> Corpus:
    """Read a dataset with a column of predictions, or run a model on it.

    Columns and label names are detected unless they are set, and `Corpus.notes` reports the
    outcome. `spans` and `strip_prefix` are inferred unless they are set.

    Args:
        dataset: A name on the Hub, a directory, a `Dataset` or an `IterableDataset`.
        **keywords: The keyword arguments below, and the scoring options.

    Keyword Args:
        split: The split to read. It and `config`, `revision` and `streaming` work as in
            `datasets.load_dataset`.
        limit: The maximum number of rows to read.
        reference_column: The column of the references.
        prediction_column: The column of the predictions, or a list with one column for each
            system. The list may be empty.
        token_column: The column of the tokens.
        text_column: The column of the texts, to which character offsets refer.
        model: A name on the Hub, a directory, a pipeline or a loaded model, to run in place of
            `prediction_column`. It may be a list of them, or a dict of them by system name.
        tokenizer: The tokenizer. The default is the model's own.
        device: The torch device. The default is any available accelerator.
        batch_size: The maximum number of windows in a batch. It is halved if memory runs out.
        dtype: The floating-point type in which the model runs: `"float32"`, `"bfloat16"` or
            `"float16"`. The default is the model's own.
        add_prefix_space: Whether a byte-level tokenizer puts a space before each word.
        save_predictions: The path of a JSON Lines file to write the predictions to.
        progress: False to hide the progress bar, or a function that receives the number of
            completed rows and the total.

    Returns:
        A `Corpus` whose systems are named after their columns or models.

    Raises:
        InputError: If the dataset or the model cannot be loaded, the columns are ambiguous, or an
            option value is invalid.
        TypeError: If a keyword is unknown.
    """
    from .io.formats.hf_datasets import read_dataset_table  # Only this function needs `datasets`.

    request = _parse_keywords(keywords, DATASET_OPTION_NAMES)
    requested_column = request.read_options.prediction_column
    has_model = request.model_options is not None
    if has_model and requested_column:
        raise InputError(
            "`model` and `prediction_column` cannot both be set.",
            code="model_and_prediction_column",
            hint="Remove one of them.",
        )
    prediction_columns = _get_prediction_columns(request.read_options)
    if requested_column is None and not has_model:
        prediction_columns = [_SELECT_BY_RULES]
    _check_prediction_path(request, _list_dataset_paths(dataset))
    table = read_dataset_table(dataset, request.read_options)
    return _build_corpus([table], prediction_columns, request)


@append_options_docstring
def score_dataset(dataset: object, **keywords: Unpack[DatasetKeywords]) -> Report:
    """Read a dataset and compute the scores of one system, as `read_dataset(...).report()` does.

    Args:
        dataset: A name on the Hub, a directory, a `Dataset` or an `IterableDataset`.
        **keywords: The keyword arguments of `read_dataset`, and the scoring options.

    Returns:
        A `Report`, which maps keys such as `"span_micro_f1"` to scores.

    Raises:
        InputError: If there is more than one system, or the dataset cannot be read or scored.
        TypeError: If a keyword is unknown.
    """
    _check_single_system(0, keywords)
    return read_dataset(dataset, **keywords).report()


def read_file_with_optional_predictions(
    file: PathOrInputFile, keywords: Mapping[str, Any]
) -> Corpus:
    """Read one file as a corpus with its predictions, or without systems if it has none."""
    from .io.column_assignment import has_prediction_column

    request = _parse_keywords(keywords, FILE_OPTION_NAMES)
    _check_prediction_path(request, [file])
    [table] = _read_tables([file], request, has_both_roles=False)
    prediction_columns = _get_prediction_columns(request.read_options)
    if not prediction_columns and has_prediction_column(
        table, request.read_options, request.options
    ):
        prediction_columns = [_SELECT_BY_RULES]
    return _build_corpus([table], prediction_columns, request)


def read_training_split(dataset: object, split: str, keywords: Mapping[str, Any]) -> Corpus:
    """Read the references of another split, given the keywords that `read_dataset` received."""
    training_keywords = select_training_keywords(keywords)
    return read_dataset(dataset, split=split, prediction_column=[], **training_keywords)


def select_training_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of `read_files` or `read_dataset` that also apply to training data."""
    training_keywords = {
        name: value for name, value in keywords.items() if name not in _EVALUATION_ONLY_KEYWORDS
    }
    for name in ("reader", "encoding"):
        if training_keywords.get(name):
            # Of a value for each file, the first is that of the references.
            training_keywords[name] = str(training_keywords[name]).partition(",")[0]
    return training_keywords


def _parse_keywords(
    keywords: Mapping[str, Any], read_option_names: Collection[str]
) -> _ReadRequest:
    """Divide and validate the keywords, so that an invalid option raises before any I/O."""
    user_options = {
        name: value
        for name, value in keywords.items()
        if name not in read_option_names and name not in MODEL_OPTION_NAMES
    }
    options = Options.from_user_options(user_options)
    CountAccumulator(options)  # Raises if the options contradict each other.
    return _ReadRequest(
        user_options=user_options,
        options=options,
        read_options=ReadOptions.from_keywords(keywords),
        model_options=ModelOptions.from_keywords(keywords),
    )


def _check_file_request(request: _ReadRequest, *, has_system_files: bool) -> None:
    """Raise an `InputError` if an option does not apply to the way the predictions are passed."""
    prediction_columns = _get_prediction_columns(request.read_options)
    if has_system_files and len(prediction_columns) > 1:
        raise InputError(
            "`prediction_column` must be a single column if the predictions are in separate files,"
            f" got {format_values(prediction_columns)}.",
            code="multiple_prediction_columns",
        )
    has_only_system_files = has_system_files and request.model_options is None
    if request.read_options.align_tokens and not has_only_system_files:
        raise InputError(
            "`align_tokens` requires that each system's predictions are in a separate file.",
            code="align_tokens_without_files",
            hint="Remove `align_tokens`.",
        )


def _check_prediction_path(request: _ReadRequest, inputs: Iterable[object]) -> None:
    """Raise an `InputError` if `save_predictions` cannot be written, or is one of `inputs`."""
    model_options = request.model_options
    if model_options is None or not model_options.save_predictions:
        return
    input_paths = [source.path if isinstance(source, InputFile) else source for source in inputs]
    check_output_path(model_options.save_predictions, input_paths)


def _list_dataset_paths(dataset: object) -> list[object]:
    """Return the path of `dataset`, or the files that a loaded dataset or its splits come from."""
    if isinstance(dataset, Mapping):
        return [path for split in dataset.values() for path in _list_dataset_paths(split)]
    cache_paths = [cache_file["filename"] for cache_file in getattr(dataset, "cache_files", ())]
    # The keys are the data files of `load_dataset`, which are local paths or URLs.
    source_paths = getattr(getattr(dataset, "info", None), "download_checksums", None) or ()
    return [dataset, *cache_paths, *source_paths]


def _check_single_system(system_file_count: int, keywords: Mapping[str, Any]) -> None:
    """Raise an `InputError` if the files, models or columns amount to more than one system."""
    model_count = len(_wrap_in_list(keywords.get("model")))
    column_count = len(_wrap_in_list(keywords.get("prediction_column")))
    system_count = max(system_file_count + model_count, column_count)
    if system_count > 1:
        raise InputError(
            f"A report covers exactly one system, got {system_count}.",
            code="multiple_systems",
            hint="Pass one system, or read them all into a corpus and compare them.",
        )


def _get_prediction_columns(read_options: ReadOptions) -> list["ColumnRequest"]:
    """Return `prediction_column` as a list, which is empty if it is not set."""
    return _wrap_in_list(read_options.prediction_column)


def _wrap_in_list(value: object) -> list[Any]:
    """Convert an option that accepts None, one value or several values to a list."""
    if value is None:
        return []
    if isinstance(value, list | tuple | dict):
        return list(value)
    return [value]


@pause_gc()
def _read_tables(
    files: list[PathOrInputFile], request: _ReadRequest, *, has_both_roles: bool
) -> list["InputTable"]:
    """Parse each file into a table."""
    from .io.registry import read_file_tables

    return read_file_tables(
        files,
        request.read_options,
        has_label_names=bool(request.options.label_names),
        has_both_roles=has_both_roles,
    )


def _build_corpus(
    tables: Sequence["InputTable"], prediction_columns: list["ColumnRequest"], request: _ReadRequest
) -> Corpus:
    """Build a corpus from `tables`, add the predictions of any models, and infer its options."""
    from .io.column_validation import check_consistent_spelling
    from .io.corpus_builder import build_corpus_inputs

    inputs = build_corpus_inputs(tables, prediction_columns, request.read_options, request.options)
    user_options = dict(request.user_options)
    if user_options.get("label_names") is None:
        user_options["label_names"] = inputs.label_names
    corpus = Corpus(
        references=inputs.references,
        systems=inputs.systems,
        tokens=inputs.tokens,
        texts=inputs.texts,
        columns=inputs.columns,
        notes=inputs.notes,
        **user_options,
    )
    check_consistent_spelling(corpus.references, corpus.systems.values(), request.options)
    if request.model_options is not None:
        corpus = _add_model_predictions(corpus, request.model_options)
    if not corpus.systems:
        return corpus
    return enable_option_inference(corpus)


def _add_model_predictions(corpus: Corpus, model_options: ModelOptions) -> Corpus:
    """Run each model on the tokens or texts of `corpus`, and add its predictions as a system."""
    from .models.inference import run_inference

    result = run_inference(
        corpus.references,
        model_options,
        tokens=corpus.tokens,
        texts=corpus.texts,
        options=corpus.options,
    )
    return extend_corpus(corpus, systems=result.systems, notes=result.notes)
