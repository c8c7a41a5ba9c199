"""Writes the models' input, the references and the predictions as JSON Lines."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import IO

from ..engine.inputs.annotations import Annotations
from ..engine.inputs.ragged import RaggedArray
from ..engine.inputs.ragged_spans import RaggedSpans
from ..engine.inputs.roles import PREDICTIONS, REFERENCES
from .validation import ModelInput


def write_predictions(
    file: IO[bytes],
    model_input: ModelInput,
    references: Annotations,
    label_names: dict[int, str] | None,
    systems: Mapping[str, Annotations],
) -> None:
    """Write one JSON object for each row. `label_names` names the ids of `references`.

    The column of a single model is "predictions". With several, each is "predictions of NAME".
    """
    columns: dict[str, Sequence[object]] = {}
    if model_input.texts is not None:
        columns["text"] = model_input.texts
    if model_input.tokens is not None:
        columns["tokens"] = model_input.tokens.to_lists()
    columns[REFERENCES] = _convert_to_rows(references.values, label_names or {})
    for name, predictions in systems.items():
        column_name = f"{PREDICTIONS} of {name}" if len(systems) > 1 else PREDICTIONS
        columns[column_name] = _convert_to_rows(predictions.values, predictions.label_names or {})

    for row in zip(*columns.values(), strict=True):
        line = json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False)
        # For an unpaired surrogate, "backslashreplace" writes a valid JSON escape.
        file.write(line.encode(errors="backslashreplace") + b"\n")


def _convert_to_rows(
    values: RaggedArray | RaggedSpans, label_names: dict[int, str]
) -> Sequence[object]:
    if isinstance(values, RaggedSpans):
        return _convert_spans_to_rows(values, label_names)
    return _convert_labels_to_rows(values, label_names)


def _convert_labels_to_rows(labels: RaggedArray, label_names: dict[int, str]) -> list[list[str]]:
    return [[label_names.get(label, label) for label in row] for row in labels.to_lists()]


def _convert_spans_to_rows(
    spans: RaggedSpans, label_names: dict[int, str]
) -> list[list[dict[str, object]] | None]:
    """Return a list of span records for each row, or None for a row without a prediction."""
    label_rows = _convert_labels_to_rows(spans.labels, label_names)
    labels = [label for row in label_rows for label in row]
    records = [_build_span_record(spans, index, label) for index, label in enumerate(labels)]
    row_bounds = pairwise(spans.labels.row_offsets.tolist())
    return [
        None if row_index in spans.unparsed_rows else records[start_index:end_index]
        for row_index, (start_index, end_index) in enumerate(row_bounds)
    ]


def _build_span_record(spans: RaggedSpans, index: int, label: str) -> dict[str, object]:
    record: dict[str, object] = {}
    has_offsets = spans.starts[index] >= 0
    if has_offsets or spans.texts is None:
        record["start"] = int(spans.starts[index])
        record["end"] = int(spans.ends[index])
    else:
        record["text"] = spans.texts[index]
    record["label"] = label
    if spans.scores is not None:
        record["score"] = float(spans.scores[index])
    return record
