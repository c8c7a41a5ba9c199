"""Reads one split of a dataset through the `datasets` library."""

import inspect
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeAlias

import datasets
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from datasets.exceptions import DataFilesNotFoundError

from ...engine.exceptions import InputError
from ...engine.inputs.containers import get_backing_table
from ...engine.messages import format_count, format_value, format_values
from ..arrow_tables import collect_batches, convert_arrow_table
from ..input_file import InputFile
from ..input_table import InputTable
from ..read_options import ParseOptions, ReadOptions
from .annotation_tools import normalize_export
from .hub_errors import (
    ScriptRequiredError,
    is_hub_unavailable,
    list_repository_files,
    translate_hub_errors,
)
from .json_records import read_json
from .parquet_conversion import (
    PARQUET_REVISION,
    find_cached_conversions,
    group_splits_by_config,
    load_conversion_builder,
)

_MAX_ROW_GROUP_LIMIT = 200_000  # A larger `limit` is streamed.
_STREAM_BATCH_SIZE = 2000
_CACHE_MISS_PREFIX = "Couldn't find cache"
_SAVE_TO_DISK_FILES = ("state.json", "dataset_dict.json")

# datasets 3 offers to run a loading script. Later versions never do, and lack the parameter.
_NO_SCRIPT_KWARGS = {}
if "trust_remote_code" in inspect.signature(datasets.load_dataset_builder).parameters:
    _NO_SCRIPT_KWARGS["trust_remote_code"] = False

DatasetSplit: TypeAlias = datasets.Dataset | datasets.IterableDataset


def read_dataset_table(dataset: object, options: ReadOptions) -> InputTable:
    """Read the rows that `options` selects from a Hub name, a directory or a loaded dataset."""
    limit = options.limit
    if limit is not None and not (isinstance(limit, int) and limit > 0):
        raise InputError(
            f"`limit` must be a positive integer, got {format_value(limit)}.", code="invalid_limit"
        )
    if isinstance(dataset, str | os.PathLike):
        table = _read_from_path(os.fspath(dataset), options)
    else:
        _check_options_unset(
            "a dataset that is already loaded", config=options.config, revision=options.revision
        )
        table = _convert_split(_select_split(dataset, options.split), "The dataset", limit)
    return normalize_export(table)


def _read_from_path(path: str, options: ReadOptions) -> InputTable:
    with translate_hub_errors(path):
        if Path(path).is_file():
            raise InputError(
                f"{path} is a file, but a dataset must be a Hub name or a directory.",
                code="dataset_is_file",
                hint="Score it as a file, or pass its directory.",
            )
        if any(Path(path, file_name).is_file() for file_name in _SAVE_TO_DISK_FILES):
            _check_options_unset(
                "a directory written by save_to_disk",
                config=options.config,
                revision=options.revision,
            )
            dataset_split = _select_split(datasets.load_from_disk(path), options.split)
            return _convert_split(dataset_split, path, options.limit)

        builder = load_builder(path, options.config, options.revision)
        json_path = _find_local_json_lines(builder, options.split)
        if json_path is not None:
            table = read_json(InputFile(json_path, json_path), ParseOptions())
            return table.take(np.arange(len(table))[: options.limit])
        dataset = load_split(builder, options.split, bool(options.streaming), options.limit)
        return _convert_split(_select_split(dataset, None), path, options.limit)


def _select_split(dataset: object, split: str | None) -> DatasetSplit:
    if isinstance(dataset, datasets.DatasetDict | datasets.IterableDatasetDict):
        return dataset[_resolve_choice("split", split, dataset)]
    if not isinstance(dataset, DatasetSplit):
        raise InputError(
            "`dataset` must be a Hub name, a directory, a Dataset or an IterableDataset, got"
            f" {format_value(dataset)}.",
            code="invalid_dataset",
        )
    if split is not None and dataset.split and str(dataset.split) != split:
        raise InputError(
            f"`split` is {split!r}, but the dataset is the split {str(dataset.split)!r}.",
            code="split_mismatch",
            hint="Omit `split`.",
        )
    return dataset


def _convert_split(dataset: DatasetSplit, name: str, limit: int | None) -> InputTable:
    """Convert the first `limit` rows of `dataset`. Messages refer to it by `name`."""
    is_stream = isinstance(dataset, datasets.IterableDataset)
    if limit is not None and (is_stream or limit < len(dataset)):
        dataset = dataset.take(limit)
    with translate_hub_errors(name):
        if is_stream:
            batch_iterator = iter_arrow_batches(dataset, _STREAM_BATCH_SIZE)
            batches = collect_batches(batch_iterator, InputFile(path="", name=name))
        else:
            batches = list(iter_arrow_batches(dataset, max(len(dataset), 1)))
        if not batches:
            raise InputError(
                f"{name} has no rows.", code="empty_dataset", hint="Select another `split`."
            )
        arrow_table = pa.concat_tables(batches, promote_options="permissive")
    features = dataset.info.features.to_dict() if dataset.info.features else {}
    format_description = f"split {dataset.split}" if dataset.split else ""
    return convert_arrow_table(arrow_table, name, format_description, features)


def iter_arrow_batches(dataset: DatasetSplit, batch_size: int) -> Iterator[pa.Table]:
    """Return the rows as Arrow tables, after any `select`, `shuffle` or transform."""
    has_transform = getattr(dataset, "format", {}).get("type") == "custom"
    if has_transform:  # The Arrow format would bypass the transform.
        return map(pa.table, dataset.iter(batch_size))
    backing_table = get_backing_table(dataset)
    if backing_table is not None:
        batch_starts = range(0, len(backing_table), batch_size)
        return (backing_table.slice(start, batch_size) for start in batch_starts)
    return iter(dataset.with_format("arrow").iter(batch_size))


def _find_local_json_lines(builder: datasets.DatasetBuilder, split: str | None) -> str | None:
    """Return the path of a split that is one local .jsonl file, or else None.

    Such a file is parsed directly, because datasets 3 cannot read [start, end, label] lists.
    """
    if builder.info.builder_name != "json" or builder.info.features:
        return None
    files_by_split = builder.config.data_files or {}
    if split is None and len(files_by_split) == 1:
        [split] = files_by_split
    paths = files_by_split.get(split, [])
    if len(paths) == 1 and paths[0].endswith(".jsonl") and Path(paths[0]).is_file():
        return str(paths[0])
    return None


def load_builder(path: str, config: str | None, revision: str | None) -> datasets.DatasetBuilder:
    """Resolve the configuration and the data files, without downloading any rows."""
    if Path(path).is_dir():
        _check_options_unset("a local directory", revision=revision)
    elif revision == PARQUET_REVISION:
        return _load_conversion_or_cached_copy(path, config)
    elif revision:
        _check_revision_exists(path, revision)
    try:
        return datasets.load_dataset_builder(path, config, revision=revision, **_NO_SCRIPT_KWARGS)
    except ValueError as error:
        if str(error).startswith(("Config name is missing", "BuilderConfig")):
            config_names = datasets.get_dataset_config_names(path, revision, **_NO_SCRIPT_KWARGS)
            _resolve_choice("config", config, config_names)  # Raises an error that lists them.
        elif str(error).startswith(_CACHE_MISS_PREFIX):
            _raise_cause_of_cache_miss(path, revision)
        raise


def _check_revision_exists(path: str, revision: str) -> None:
    """Raise for an unknown revision, which datasets 4 and earlier would serve from the cache."""
    try:
        list_repository_files(path, revision)
    except Exception as error:
        if not is_hub_unavailable(error):
            raise


def _raise_cause_of_cache_miss(path: str, revision: str | None) -> None:
    """Raise the error that `datasets` hid by falling back to its cache, if it can be repeated."""
    _, _, name = path.rpartition("/")
    if f"{name}.py" in list_repository_files(path, revision):
        raise ScriptRequiredError(path)


def _load_conversion_or_cached_copy(path: str, config: str | None) -> datasets.DatasetBuilder:
    """Load the Parquet conversion, from the cache if the Hub is unavailable."""
    try:
        splits_by_config = group_splits_by_config(list_repository_files(path, PARQUET_REVISION))
        if not splits_by_config:
            raise DataFilesNotFoundError(path)
        config = _resolve_choice("config", config, splits_by_config)
        return load_conversion_builder(path, config, splits_by_config[config])
    except Exception as error:
        if not is_hub_unavailable(error) and not str(error).startswith(_CACHE_MISS_PREFIX):
            raise
        cached_copies = find_cached_conversions(path)
        if not cached_copies or (config is not None and config not in cached_copies):
            raise
    return cached_copies[_resolve_choice("config", config, cached_copies)].load_builder()


def load_split(
    builder: datasets.DatasetBuilder, split: str | None, streaming: bool, limit: int | None
) -> DatasetSplit:
    """Load one split. With `limit`, download little more than that many rows."""
    split = _resolve_split(builder, split)
    files_by_split = builder.config.data_files or {}
    paths = files_by_split.get(split, [])
    if limit and any("://" in str(path) for path in paths):
        if _is_unfiltered_parquet(builder) and limit <= _MAX_ROW_GROUP_LIMIT:
            return _read_first_row_groups(paths, limit, builder.info.features)
        streaming = True
    if streaming:
        return builder.as_streaming_dataset(split)
    builder.download_and_prepare()
    return builder.as_dataset(split)


def _resolve_split(builder: datasets.DatasetBuilder, split: str | None) -> str | None:
    """Check a split's name, but leave expressions such as "test[:10]" to `datasets`."""
    if split is not None and (split == "all" or "[" in split or "+" in split):
        return split
    splits = builder.config.data_files or builder.info.splits
    if not splits:
        return split
    return _resolve_choice("split", split, list(map(str, splits)))


def _is_unfiltered_parquet(builder: datasets.DatasetBuilder) -> bool:
    if builder.info.builder_name != "parquet":
        return False
    return not builder.config.columns and not builder.config.filters


def _read_first_row_groups(
    urls: list[str], limit: int, features: datasets.Features | None
) -> datasets.Dataset:
    """Download the row groups that hold `limit` rows. Streaming would prefetch tens of MB."""
    tables = []
    row_count = 0
    for url in urls:
        file_system, path = fsspec.core.url_to_fs(url)
        with file_system.open(path, cache_type="none") as stream:
            parquet_file = pq.ParquetFile(stream, pre_buffer=True)
            group_count = 0
            while row_count < limit and group_count < parquet_file.num_row_groups:
                row_count += parquet_file.metadata.row_group(group_count).num_rows
                group_count += 1
            table = parquet_file.read_row_groups(range(group_count), use_threads=False)
        features = features or datasets.Features.from_arrow_schema(table.schema)
        tables.append(datasets.table.table_cast(table, features.arrow_schema))
        if row_count >= limit:
            break
    # Without a fingerprint, datasets would hash all the rows.
    return datasets.Dataset(pa.concat_tables(tables), fingerprint="first-row-groups")


def _resolve_choice(option_name: str, requested: str | None, choices: Collection[str]) -> str:
    """Return `requested` if it is one of `choices`, or the only choice if it is None."""
    if requested is not None and requested in choices:
        return requested
    if requested is None and len(choices) == 1:
        return next(iter(choices))
    noun = "configuration" if option_name == "config" else option_name
    hint = f"Set `{option_name}` to one of {format_values(choices, len(choices))}."
    if requested is None:
        message = f"The dataset has {format_count(len(choices), noun)}."
        raise InputError(message, code=f"missing_{option_name}", hint=hint)
    message = f"The dataset has no {noun} {format_value(requested)}."
    raise InputError(message, code=f"unknown_{option_name}", hint=hint)


def _check_options_unset(dataset_description: str, **options: str | None) -> None:
    for name, value in options.items():
        if value:
            raise InputError(
                f"`{name}` is not supported for {dataset_description}, got {format_value(value)}.",
                code="unsupported_dataset_option",
                hint=f"Omit `{name}`.",
            )
