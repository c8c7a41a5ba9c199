"""Checks the references and the models' labels before inference, which can take a long time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine.compute.diagnostics import check_label_spelling
from ..engine.counting.accumulator import CountAccumulator
from ..engine.counting.events import SPAN_LEVEL, TOKEN_LEVEL
from ..engine.exceptions import InputError, LocatedError
from ..engine.huggingface.text_spans import build_decoding_options
from ..engine.inputs.annotations import Annotations
from ..engine.inputs.auxiliary_inputs import (
    check_token_counts,
    parse_texts,
    parse_tokens,
)
from ..engine.inputs.containers import (
    SequencesLike,
    combine_arrow_chunks,
    convert_to_list,
    convert_to_ragged,
    is_arrow,
)
from ..engine.inputs.factorization import factorize_ragged
from ..engine.inputs.logits import NO_PREDICTION_ID
from ..engine.inputs.provenance import add_error_location
from ..engine.inputs.ragged import RaggedArray
from ..engine.inputs.ragged_spans import RaggedSpans
from ..engine.inputs.roles import PREDICTIONS, REFERENCES
from ..engine.inputs.vocabulary import LabelVocabulary, build_unnamed_ids_error
from ..engine.messages import format_values
from ..engine.options import Options
from ..engine.tags import OUTSIDE, get_tag_type


@dataclass(frozen=True)
class ModelInput:
    """The rows that the models tag. Exactly one of `texts` and `tokens` is set.

    Attributes:
        reference_labels: The labels or span types that occur in the references.
        texts: The raw text of each row.
        tokens: The words of each row, with categories.
    """

    reference_labels: set[str]
    texts: list[str] | None = None
    tokens: RaggedArray | None = None

    @property
    def is_raw_text(self) -> bool:
        return self.texts is not None


def prepare_model_input(
    references: Annotations, tokens: SequencesLike, texts: SequencesLike, options: Options
) -> ModelInput:
    """Select the texts if the references are spans that have them, and otherwise the tokens.

    Raises:
        InputError: If there is nothing to tag, or the references cannot be scored.
    """
    values = references.values
    with add_error_location({REFERENCES: references.provenance}, {}):
        if isinstance(values, RaggedSpans) and texts is not None:
            text_rows = _parse_required_texts(texts, len(values))
            return ModelInput(_validate_spans(values, options, texts=text_rows), texts=text_rows)
        token_rows = _parse_required_tokens(tokens, len(values))
        if isinstance(values, RaggedSpans):
            labels = _validate_spans(values, options, tokens=token_rows.to_lists())
        else:
            labels = _validate_tags(values, options, token_rows)
        return ModelInput(labels, tokens=token_rows)


def _parse_required_texts(texts: SequencesLike, row_count: int) -> list[str]:
    text_rows = []
    for row_index, text in enumerate(parse_texts(texts, row_count)):
        if text is None:
            raise LocatedError(
                REFERENCES,
                row_index,
                None,
                "the row has no text for the model to tag.",
                code="missing_model_text",
            )
        text_rows.append(text)
    return text_rows


def _parse_required_tokens(tokens: SequencesLike, row_count: int) -> RaggedArray:
    if tokens is None:
        raise InputError(
            "The references have no tokens or texts for the model to tag.",
            code="missing_model_input",
            hint=[
                "Use references that include their tokens or texts.",
                "Set `token_column` if the column of the tokens was not detected.",
                "Set `text_column` if the column of the texts was not detected.",
            ],
        )
    rows = parse_tokens(tokens, row_count)
    if not _is_complete_arrow_column(rows):
        rows = [[] if row is None else list(map(str, row)) for row in convert_to_list(rows)]
    return factorize_ragged(convert_to_ragged(rows, "tokens"))


def _is_complete_arrow_column(rows: Any) -> bool:
    """Return whether `rows` are Arrow lists of strings, with no null row or token."""
    if not is_arrow(rows) or rows.null_count or "string" not in str(rows.type):
        return False
    return not combine_arrow_chunks(rows).flatten().null_count


def _validate_tags(tags: RaggedArray, options: Options, tokens: RaggedArray) -> set[str]:
    """Score `tags` against missing predictions to raise their errors, and return their labels."""
    check_token_counts(np.diff(tokens.row_offsets), np.diff(tags.row_offsets), REFERENCES)
    no_predictions = RaggedArray(np.full(tags.row_offsets[-1], NO_PREDICTION_ID), tags.row_offsets)
    accumulator = CountAccumulator(options)
    accumulator.update(tags, no_predictions)
    if accumulator.vocabulary.has_unnamed_ids:
        raise build_unnamed_ids_error(REFERENCES)
    return set(accumulator.get_state().get_observed_labels(TOKEN_LEVEL).references)


def _validate_spans(
    spans: RaggedSpans,
    options: Options,
    *,
    texts: list[str] | None = None,
    tokens: list[list[str]] | None = None,
) -> set[str]:
    """Score `spans` against empty predictions to raise their errors, and return their types."""
    accumulator = CountAccumulator(options, is_span_input=True)
    accumulator.update(spans, [[] for _ in range(len(spans))], texts=texts, tokens=tokens)
    return set(accumulator.get_state().get_observed_labels(SPAN_LEVEL).references)


def check_model_labels(
    label_names: dict[int, str], model_input: ModelInput, options: Options
) -> None:
    """Raise `InputError` if a model with `label_names` cannot be scored against the references.

    The caller prefixes the message with the model's name.
    """
    model_labels = _encode_model_labels(label_names, model_input.is_raw_text, options)
    requested_labels = set(map(options.resolve_label, options.span_types or ()))
    requested_labels |= options.declared_labels
    if model_input.is_raw_text:
        _check_raw_text_support(label_names, options)
    else:
        check_label_spelling(model_input.reference_labels, model_labels, requested_labels)

    reference_types = _collect_types(model_input.reference_labels, options)
    model_types = _collect_types(model_labels, options)
    requested_types = _collect_types(requested_labels, options)
    check_label_spelling(reference_types, model_types, requested_types)
    if reference_types and model_types.isdisjoint(reference_types | requested_types):
        raise InputError(
            f"the model's types ({format_values(sorted(model_types))}) and the references' types"
            f" ({format_values(sorted(reference_types))}) have none in common.",
            code="disjoint_model_labels",
            hint=[
                "Set `label_map` to rename them.",
                "If they are not meant to match, list the labels of both in `label_names`.",
            ],
        )


def _encode_model_labels(
    label_names: dict[int, str], is_raw_text: bool, options: Options
) -> set[str]:
    """Validate each label, and return the renamed tags, or the renamed types for raw text."""
    if is_raw_text:
        vocabulary = LabelVocabulary(build_decoding_options(label_names, options))
    else:
        vocabulary = LabelVocabulary(replace(options, prediction_label_names=label_names))
    for label_id in label_names:
        vocabulary.encode_tag(label_id, PREDICTIONS)
    labels = vocabulary.types if is_raw_text else vocabulary.tags
    return set(map(options.rename_label, labels)) - {""}


def _check_raw_text_support(label_names: dict[int, str], options: Options) -> None:
    if options.utf16 in (PREDICTIONS, "both"):
        raise InputError(
            f'`utf16="{options.utf16}"` is not supported with a model, whose offsets count'
            " characters.",
            code="utf16_with_model",
            hint='Set `utf16="references"`.',
        )
    if all(name.startswith("LABEL_") for name in label_names.values()):
        raise InputError(
            f"the model's labels are only numbered ({format_values(label_names.values())}).",
            code="unnamed_model_labels",
            hint="Set `prediction_label_names` to their names.",
        )


def _collect_types(labels: Iterable[str], options: Options) -> set[str]:
    return {get_tag_type(label, options.suffix) for label in labels} - {OUTSIDE, ""}
