"""Validates the options and the keys of a Trainer hook before training, with a dummy batch."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from ..counting.accumulator import CountAccumulator
from ..exceptions import InputError, LocatedError
from ..inputs.ragged import RaggedArray
from ..messages import format_value
from ..options import Options
from ..tags import parse_tag
from .text_spans import build_decoding_options, decode_word_spans

# transformers' token classification tutorial uses these keys for the span micro scores.
TUTORIAL_KEYS = ("precision", "recall", "f1")
_PLACEHOLDER_LABEL_IDS = (0, 1)


def parse_hook_keys(keys: object) -> list[str]:
    """Return the requested keys as a list, which is empty for None and for "all"."""
    if keys is None or (isinstance(keys, str) and keys == "all"):
        return []
    if isinstance(keys, Iterable) and not isinstance(keys, str):
        key_list = list(keys)
        if key_list and all(isinstance(key, str) for key in key_list):
            return key_list
    raise InputError(
        f'`keys` must be a list such as ["f1"], or "all", got {format_value(keys)}.',
        code="invalid_hook_keys",
    )


def count_dummy_batch(options: Options, is_span_input: bool) -> CountAccumulator:
    """Count two rows that contain every label id of the references and of the predictions."""
    if is_span_input:
        return _count_dummy_spans(options)
    reference_ids = _list_expected_reference_ids(options)
    model_label_ids = options.resolved_prediction_names or _PLACEHOLDER_LABEL_IDS
    predicted_ids = [label_id for label_id in model_label_ids if label_id >= 0]

    shape = (2, max(len(reference_ids), len(predicted_ids)))
    accumulator = CountAccumulator(options)
    try:
        accumulator.update(np.resize(reference_ids, shape), np.resize(predicted_ids, shape))
    except LocatedError as error:
        raise InputError(error.reason.with_prefix("`label_names`: ")) from None
    return accumulator


def _count_dummy_spans(options: Options) -> CountAccumulator:
    """Count two rows that contain a span of each of the model's types."""
    label_names = options.resolved_prediction_names or {}
    ids = RaggedArray(np.array(list(label_names)), np.arange(len(label_names) + 1))
    lenient_options = replace(build_decoding_options(label_names, options), mode=None)
    spans, type_names = decode_word_spans(ids, lenient_options)
    row = [(index, index + 1, type_names[code]) for index, code in enumerate(spans.types.tolist())]
    accumulator = CountAccumulator(replace(options, ignore_offsets=False), is_span_input=True)
    accumulator.update([row, row], [row, row])
    return accumulator


def _list_expected_reference_ids(options: Options) -> list[int]:
    if not options.label_names:
        return list(_PLACEHOLDER_LABEL_IDS)
    if options.spans:
        # A class such as [PAD] is not a valid span tag, and is not expected in the references.
        span_tag_ids = [
            label_id
            for label_id, name in options.label_names.items()
            if parse_tag(options.rename_label(name), options.suffix)
        ]
        if len(span_tag_ids) > 1:
            return span_tag_ids
    return list(options.label_names)


def check_hook_keys(
    requested_keys: list[str], available_keys: Collection[str], options: Options
) -> None:
    """Raise `InputError` if one of `requested_keys` is not the key of a score."""
    for key in requested_keys:
        # Without `label_names`, the labels are not known until the first evaluation.
        is_unverifiable = key.startswith("label/") and not options.label_names
        if key in available_keys or is_unverifiable:
            continue
        hint = ""
        close_keys = get_close_matches(key, available_keys, n=1)
        if not options.spans and key.startswith((*TUTORIAL_KEYS, "span")):
            hint = "Set `spans=True` to compute span scores."
        elif close_keys:
            hint = f"Did you mean {close_keys[0]!r}?"
        raise InputError(
            f"`keys` contains {format_value(key)}, which is not the key of a score.",
            code="unknown_hook_key",
            hint=hint,
        )
