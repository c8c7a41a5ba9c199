"""Implements `metric.tokenize`, which converts words or texts to a dataset for a Trainer."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from ..exceptions import InputError, Notice, emit_warnings
from ..inputs.containers import combine_arrow_chunks
from ..messages import format_value, format_values
from ..options import Options
from .dataset_columns import DatasetColumns, wrap_splits
from .example_sources import TextSource, TokenizedChunk, WordSource, build_integer_lists
from .split_selection import TokenizeRequest, select_shared_columns, uses_texts
from .subwords import SubwordTokenizer
from .window_identity import LabeledWindows, WindowRegistry, make_windows_distinct
from .windows import NO_WORD_INDEX
from .word_labels import build_continuation_ids, label_subwords

_TOKENIZATION_CHUNK_SIZE = 1 << 16  # in words; bounds the memory of the temporary arrays
_SCORING_ONLY_COLUMNS = frozenset(
    {
        "word_ids",
        "example_id",
        "word_count",
        "example_text",
        "example_spans",
        "word_starts",
        "word_ends",
    }
)
_RESERVED_COLUMNS = _SCORING_ONLY_COLUMNS | {
    "input_ids",
    "attention_mask",
    "token_type_ids",
    "bbox",
    "labels",
}


class WindowDataset(datasets.Dataset):  # type: ignore[misc]
    """A `Dataset` whose data loader batches omit the columns that no collator or model accepts."""

    def __getitems__(self, row_indices: list[int]) -> list[dict[str, Any]]:
        rows = super().__getitems__(row_indices)
        return [_drop_scoring_columns(row) for row in rows]


def _drop_scoring_columns(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in row if name not in _SCORING_ONLY_COLUMNS}


def tokenize_datasets(
    raw: Any,
    tokenizer: SubwordTokenizer,
    request: TokenizeRequest,
    options: Options,
    registry: WindowRegistry,
) -> datasets.Dataset | datasets.DatasetDict:
    """Convert a dataset to a `Dataset` of windows, or a dict of datasets to a `DatasetDict`."""
    has_splits = isinstance(raw, Mapping) and all(
        hasattr(split, "features") for split in raw.values()
    )
    splits = wrap_splits(raw) if has_splits else [DatasetColumns(raw)]
    request = replace(request, keep_columns=_parse_kept_columns(request.keep_columns, splits))
    parsed_splits = [split.with_parsed_cells() for split in splits]
    selection = select_shared_columns(parsed_splits, request, options)
    source_class = TextSource if uses_texts(selection, request) else WordSource

    tokenized_splits = []
    reference_names: set[str] = set()
    for split, parsed_split in zip(splits, parsed_splits, strict=True):
        source: WordSource | TextSource = source_class(parsed_split, selection, tokenizer, options)
        table = _tokenize_split(split, source, request, options, registry)
        tokenized_splits.append(_build_window_dataset(table, split, request))
        reference_names.update(source.reference_names)
        emit_warnings(source.build_warnings())
    if reference_names:
        _warn_on_unused_label_map_keys(reference_names, options)
    if has_splits:
        return datasets.DatasetDict(zip(raw, tokenized_splits, strict=True))
    return tokenized_splits[0]


def _warn_on_unused_label_map_keys(reference_names: set[str], options: Options) -> None:
    """Check `label_map` here, because the hooks see only the labels that result from it."""
    names = {*reference_names, *(options.resolved_prediction_names or {}).values()}
    unused_keys = set(options.label_map or ()).difference(map(options.find_label_map_key, names))
    if unused_keys:
        warning = Notice(
            f"`label_map` lists {format_values(sorted(unused_keys))}, which neither the references"
            " nor `label_names` contain.",
            code="unused_label_map_key",
            hint="Check the spelling.",
        )
        emit_warnings([warning])


def _parse_kept_columns(keep_columns: object, splits: Sequence[DatasetColumns]) -> list[str]:
    if keep_columns is None:
        return []
    if isinstance(keep_columns, str) or not isinstance(keep_columns, Iterable):
        raise InputError(
            f"`keep_columns` must be a list of column names, got {format_value(keep_columns)}.",
            code="invalid_keep_columns",
        )
    column_names = list(keep_columns)
    for name in column_names:
        if not any(name in list(split.columns) for split in splits):
            raise InputError(
                f"`keep_columns` contains {format_value(name)}, but the columns are"
                f" {splits[0].format_column_names()}.",
                code="unknown_column",
            )
        if name in _RESERVED_COLUMNS:
            raise InputError(
                f"`keep_columns` contains {name!r}, which is the name of a column of the result.",
                code="reserved_column_name",
                hint="Rename the column first.",
            )
    return column_names


def _tokenize_split(
    split: DatasetColumns,
    source: WordSource | TextSource,
    request: TokenizeRequest,
    options: Options,
    registry: WindowRegistry,
) -> pa.Table:
    """Return a table with one row per window."""
    continuation_ids = None
    if request.label_all_tokens:
        continuation_ids = build_continuation_ids(source.label_names, options.suffix)
    kept_names = [name for name in request.keep_columns or () if name in split.columns]

    tables = []
    labeled_chunks = []
    for start, stop in pairwise(_compute_chunk_bounds(source.size_offsets)):
        chunk = source.tokenize_chunk(start, stop)
        model_inputs = dict(chunk.windows.model_inputs)
        if chunk.word_labels is not None:
            labels = label_subwords(chunk.windows, chunk.word_labels, continuation_ids)
            labeled_chunks.append(LabeledWindows.from_windows(chunk.windows, labels))
            model_inputs["labels"] = labels
        columns = _build_window_columns(chunk, model_inputs, start)
        for name in kept_names:
            example_values = combine_arrow_chunks(split.get_chunks(name)[start:stop])
            columns[name] = example_values.take(chunk.windows.example_indices)
        tables.append(pa.table(columns))

    # The tables share the memory of the labels, so this updates them too.
    make_windows_distinct(labeled_chunks)
    for labeled_chunk in labeled_chunks:
        registry.register(labeled_chunk)
    return pa.concat_tables(tables)


def _compute_chunk_bounds(size_offsets: np.ndarray) -> list[int]:
    """Return the example indices at which chunks begin, followed by the number of examples."""
    example_count = len(size_offsets) - 1
    chunk_indices = size_offsets[:-1] // _TOKENIZATION_CHUNK_SIZE
    inner_bounds = np.diff(chunk_indices).nonzero()[0] + 1
    return [0, *inner_bounds.tolist(), example_count]


def _build_window_columns(
    chunk: TokenizedChunk, model_inputs: dict[str, np.ndarray], first_example_index: int
) -> dict[str, pa.Array]:
    """Return `model_inputs` and the columns for scoring, with one element per window."""
    word_indices = chunk.windows.word_indices.values
    row_offsets = chunk.windows.word_indices.row_offsets
    example_indices = chunk.windows.example_indices

    # `word_indices` count the words of all examples, but "word_ids" count those of one example.
    first_word_indices = chunk.word_row_offsets[example_indices].repeat(np.diff(row_offsets))
    word_ids = np.where(word_indices < 0, NO_WORD_INDEX, word_indices - first_word_indices)

    columns = {}
    for name, values in {**model_inputs, "word_ids": word_ids}.items():
        columns[name] = build_integer_lists(values, row_offsets)
    columns["example_id"] = pa.array(example_indices + first_example_index)
    columns["word_count"] = pa.array(np.diff(chunk.word_row_offsets)[example_indices])
    columns.update(chunk.window_columns)

    # Only the first window has the example's values, because copies would take quadratic space.
    later_window_mask = np.diff(example_indices, prepend=-1) == 0
    for name, example_values in chunk.example_columns.items():
        columns[name] = example_values.take(pa.array(example_indices, mask=later_window_mask))
    return columns


def _build_window_dataset(
    table: pa.Table, split: DatasetColumns, request: TokenizeRequest
) -> WindowDataset:
    kept_features = {
        name: split.features[name] for name in request.keep_columns or () if name in split.features
    }
    generated_schema = table.drop_columns(list(kept_features)).schema
    features = datasets.Features.from_arrow_schema(generated_schema) | kept_features
    info = datasets.DatasetInfo(features=datasets.Features(features))
    # The default fingerprint would serialize a copy of the entire table.
    return WindowDataset(table, info=info, fingerprint=uuid.uuid4().hex)
