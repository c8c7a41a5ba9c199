"""Runs one or more models on the tokens or texts of the references."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..engine.exceptions import InputError, Notice
from ..engine.huggingface.subwords import SubwordTokenizer
from ..engine.huggingface.text_spans import build_decoding_options, convert_tags_to_spans
from ..engine.huggingface.text_words import tokenize_texts
from ..engine.inputs.annotations import Annotations
from ..engine.inputs.column_names import deduplicate_column_names
from ..engine.inputs.containers import SequencesLike
from ..engine.inputs.factorization import factorize_ragged
from ..engine.inputs.ragged import RaggedArray
from ..engine.inputs.ragged_spans import parse_spans
from ..engine.inputs.roles import PREDICTIONS
from ..engine.messages import format_count, format_value, format_values
from ..engine.optional_dependencies import require_extra
from ..engine.options import Options
from ..io.atomic_write import write_atomically
from .model_options import ModelOptions
from .prediction_writer import write_predictions
from .process_group import ProcessGroup, get_process_group
from .progress import track_progress
from .validation import ModelInput, check_model_labels, prepare_model_input

if TYPE_CHECKING:
    from .tagger import Tagger

# WikiANN's files start each token with Wikipedia's code for its language, as in "en:Paris".
_LANGUAGE_PREFIX_PATTERN = re.compile(r"(?:[a-z]{2,3}(?:-[a-z]+)*|simple):")


@dataclass(frozen=True)
class InferenceResult:
    """The predictions of each model by its name, and a note on each model's tokenization."""

    systems: dict[str, Annotations]
    notes: list[Notice]


@dataclass(frozen=True)
class _ModelSpec:
    """One model and its tokenizer as the user passed them, with a unique name."""

    name: str
    model: object
    tokenizer: object


def run_inference(
    references: Annotations,
    model_options: ModelOptions,
    *,
    tokens: SequencesLike,
    texts: SequencesLike,
    options: Options,
) -> InferenceResult:
    """Predict tags for `tokens`, or spans for `texts`, with each model of `model_options`.

    The output path, the references and all models are validated before the first model runs.

    Raises:
        InputError: If a model cannot be loaded or cannot be scored against `references`.
        MissingDependencyError: If torch or transformers is not installed.
    """
    require_extra("model", "torch", "transformers")
    specs = _list_model_specs(model_options)
    process_group = get_process_group()
    is_main_rank = process_group.rank == 0
    row_count = len(references.values)

    with ExitStack() as stack:
        output_file = None
        if is_main_rank and model_options.save_predictions:
            output_file = stack.enter_context(write_atomically(model_options.save_predictions))
        progress = model_options.progress
        if not is_main_rank and not callable(progress):
            progress = False
        report_rows = stack.enter_context(track_progress(progress, "Tagging"))

        def report_progress(model_index: int, completed_fraction: float) -> None:
            report_rows(row_count * (model_index + completed_fraction) / len(specs), row_count)

        model_input = prepare_model_input(references, tokens, texts, options)
        taggers = [_load_tagger(spec, model_options, model_input, options) for spec in specs]
        tagged_input, notes = _remove_language_prefixes(model_input)
        systems = {}
        for model_index, (spec, tagger) in enumerate(zip(specs, taggers, strict=True)):
            systems[spec.name] = _predict_annotations(
                tagger, tagged_input, options, process_group, partial(report_progress, model_index)
            )
            notes.append(
                _describe_tokenization(spec.name, tagger.subword_tokenizer, model_input.is_raw_text)
            )
            notes += _describe_execution(spec.name, tagger, model_options)
        report_rows(row_count, row_count)
        if output_file is not None:
            write_predictions(output_file, model_input, references, options.label_names, systems)
    return InferenceResult(systems, notes)


def _list_model_specs(model_options: ModelOptions) -> list[_ModelSpec]:
    model = model_options.model
    if isinstance(model, Mapping):
        models = list(model.values())
        names = list(map(str, model))
    else:
        models = list(model) if isinstance(model, list | tuple) else [model]
        names = list(map(_get_model_name, models))
    if not models:
        raise InputError(
            f"`model` must contain at least one model, got {format_value(model)}.",
            code="empty_model_list",
        )

    tokenizer = model_options.tokenizer
    tokenizers = tokenizer if isinstance(tokenizer, list | tuple) else [tokenizer] * len(models)
    if len(tokenizers) != len(models):
        raise InputError(
            f"`tokenizer` lists {format_count(len(tokenizers), 'tokenizer')} for"
            f" {format_count(len(models), 'model')}.",
            code="tokenizer_count_mismatch",
            hint="Set `tokenizer` to a single tokenizer, or to a list with one for each model.",
        )
    return list(map(_ModelSpec, deduplicate_column_names(names), models, tokenizers))


def _get_model_name(model: object) -> str:
    if isinstance(model, str | os.PathLike):
        return str(model)
    unwrapped_model = getattr(model, "model", model)  # A pipeline wraps its model.
    return getattr(unwrapped_model, "name_or_path", "") or "model"


def _load_tagger(
    spec: _ModelSpec, model_options: ModelOptions, model_input: ModelInput, options: Options
) -> "Tagger":
    """Load one model, and check its labels against those of the references."""
    # These modules import torch and transformers, which takes seconds.
    from .loading import MAX_MODEL_NAME_WIDTH, load_model
    from .tagger import Tagger

    loaded_model = load_model(
        spec.model, spec.tokenizer, model_options.device, model_options.dtype_name
    )
    tagger = Tagger(loaded_model, model_options, options.prediction_label_names)
    try:
        check_model_labels(tagger.label_names, model_input, options)
    except InputError as error:
        prefix = f"Cannot score {format_value(spec.name, MAX_MODEL_NAME_WIDTH)}: "
        raise InputError(error.notice.with_prefix(prefix)) from None
    return tagger


def _remove_language_prefixes(model_input: ModelInput) -> tuple[ModelInput, list[Notice]]:
    """Remove a language code and its colon from the tokens, if every token starts with one."""
    tokens = model_input.tokens
    if tokens is None or not tokens.categories:
        return model_input, []
    used_codes = np.flatnonzero(np.bincount(tokens.values)).tolist()
    if not all(_LANGUAGE_PREFIX_PATTERN.match(tokens.categories[code]) for code in used_codes):
        return model_input, []

    prefixes = {tokens.categories[code].partition(":")[0] + ":" for code in used_codes}
    note = Notice(
        f"Every token starts with a language code ({format_values(sorted(prefixes))}), which was"
        " removed from the model's input.",
        code="language_prefix_removed",
    )
    words = [token.partition(":")[2] for token in tokens.categories]
    return replace(model_input, tokens=replace(tokens, categories=words)), [note]


def _predict_annotations(
    tagger: "Tagger",
    model_input: ModelInput,
    options: Options,
    process_group: ProcessGroup,
    report_progress: Callable[[float], None],
) -> Annotations:
    """Predict a tag for each token or, for raw text, spans with character offsets."""
    if model_input.tokens is not None:
        subwords = tagger.subword_tokenizer.tokenize_words(model_input.tokens)
        predictions = tagger.predict_words(subwords, process_group, report_progress)
        tags = RaggedArray(predictions.label_ids, subwords.word_row_offsets)
        return Annotations(factorize_ragged(tags), label_names=tagger.label_names)

    texts = tokenize_texts(model_input.texts or [], tagger.subword_tokenizer)
    predictions = tagger.predict_words(texts.subwords, process_group, report_progress)
    tags = RaggedArray(predictions.label_ids, texts.subwords.word_row_offsets)
    decoding_options = build_decoding_options(tagger.label_names, options)
    spans = convert_tags_to_spans(
        tags, texts.word_starts, texts.word_ends, decoding_options, predictions.probabilities
    )
    return Annotations(parse_spans(spans, PREDICTIONS))


def _describe_execution(
    model_name: str, tagger: "Tagger", model_options: ModelOptions
) -> list[Notice]:
    """Return notes on the requested precision, and on a batch size that had to be reduced."""
    notes = []
    if model_options.dtype_name is not None:
        notes.append(Notice(f"{model_name} ran in {model_options.dtype_name}.", code="model_dtype"))
    if tagger.reduced_batch_subwords is not None:
        note = Notice(
            f"{model_name} ran out of memory, and continued with batches of at most"
            f" {format_count(tagger.reduced_batch_subwords, 'subword')}.",
            code="batch_size_reduced",
            hint="Set `batch_size` to start with smaller batches.",
        )
        notes.append(note)
    return notes


def _describe_tokenization(
    model_name: str, tokenizer: SubwordTokenizer, is_raw_text: bool
) -> Notice:
    """Return a note that says whether a space was added before each word or text."""
    unit = "text" if is_raw_text else "word"
    opening = f"{model_name} tokenized the {unit}s with"
    if tokenizer.is_space_sensitive and tokenizer.requested_prefix_space is not None:
        space = "a space added" if tokenizer.word_prefix else "no space"
        return Notice(
            f"{opening} {space} before each {unit}, as requested.", code="prefix_space_requested"
        )
    if is_raw_text or not tokenizer.is_space_sensitive:
        return Notice(f"{opening} its tokenizer as saved.", code="default_tokenization")
    if tokenizer.word_prefix:
        return Notice(
            f"{opening} a space added before each word, as this version of transformers requires.",
            code="prefix_space_required",
        )
    return Notice(
        f"{opening} its tokenizer as saved, which adds no space before a word.",
        code="no_prefix_space",
        hint="Set `add_prefix_space=True` if the model was trained with that space or on raw text.",
    )
