"""The worker process that reads one Hub dataset for hub_client.py.

It reads a pickled `HubRequest` from standard input, and writes a pickled `HubResponse` to standard
output. `load_dataset` also accepts paths, URLs and builder names, and a dataset card can refer to
any file or host. The worker reads only public datasets, and only files in their own repository.
"""

import faulthandler
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from http import HTTPStatus
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import datasets
import pyarrow as pa
from huggingface_hub import DatasetInfo, HfApi, get_session
from huggingface_hub.errors import RevisionNotFoundError

from ..engine.exceptions import InputError, Notice
from ..engine.messages import format_value
from ..io.formats import hf_datasets
from ..io.formats.hub_errors import translate_hub_errors
from ..io.formats.parquet_conversion import PARQUET_REVISION, group_splits_by_config
from . import limits
from .hub_client import STAGE_FILE_NAME, HubRequest, HubResponse, HubRows, ReadStage

# A protocol, a parent directory, a backslash, or an absolute or home-relative path.
_EXTERNAL_PATH_PATTERN = re.compile(r":|\.\.|\\|^\s*[/~]")
_SUPPORTED_BUILDERS = ("parquet", "json", "arrow")
_ROW_CHUNK_SIZE = 1000
_PUBLIC_ONLY_HINT = "The app reads only public datasets."
_RETRY_HINT = "Try again later."


class _HttpResponse(Protocol):
    status_code: int


class _HubAccessError(BaseException):
    """Aborts a read. It is not an `Exception`, which the Hub's clients would retry or ignore."""

    def __init__(self, reason: str, *, code: str, hint: str) -> None:
        super().__init__(reason)
        self.notice = Notice(reason, code=code, hint=hint)


def handle_request(request: HubRequest, report_stage: Callable[[ReadStage], None]) -> HubResponse:
    """Read the requested rows. An error is reported in the response."""
    get_session().event_hooks["response"] = [_check_http_status]
    reader = _DatasetReader(request, report_stage)
    try:
        with translate_hub_errors(request.dataset_name):
            rows = reader.read_rows()
    except InputError as error:
        return HubResponse(reader.choices, error=error.notice)
    except _HubAccessError as error:
        prefix = f"Cannot load the dataset {format_value(request.dataset_name)}: "
        return HubResponse(reader.choices, error=error.notice.with_prefix(prefix))
    return HubResponse(reader.choices, rows=rows)


class _DatasetReader:
    """Reads one request. `choices` grows at each step, so it is also useful after an error."""

    def __init__(self, request: HubRequest, report_stage: Callable[[ReadStage], None]) -> None:
        self._request = request
        self._report_stage = report_stage
        self.choices: dict[str, list[str]] = {}

    def read_rows(self) -> HubRows:
        request = self._request
        self._report_stage(ReadStage.LISTING)
        info = _fetch_public_info(request)
        builder = self._load_builder(info)
        _check_builder(builder, request.dataset_name, info)
        self.choices["split"] = [str(split) for split in builder.config.data_files or {}]
        self.choices["column"] = list(builder.info.features or ())

        self._report_stage(ReadStage.DOWNLOADING)
        dataset = hf_datasets.load_split(builder, request.split, True, request.max_rows)
        chunks = _read_chunks(dataset, request)

        self._report_stage(ReadStage.CONVERTING)
        table = _join_chunks(chunks, request.max_rows, dataset.features)
        self.choices["column"] = table.column_names

        # Loading succeeds without a requested split only if the dataset has a single one.
        split = request.split or self.choices["split"][0]
        return HubRows.from_table(table, config=self._get_config_name(builder), split=split)

    def _load_builder(self, info: DatasetInfo) -> datasets.DatasetBuilder:
        request = self._request
        card_configs = _get_card_configs(info)
        file_names = [sibling.rfilename for sibling in info.siblings or ()]
        _check_card(card_configs, file_names, request.dataset_name)

        revision: str | None
        if request.revision == PARQUET_REVISION:
            self.choices["config"] = sorted(group_splits_by_config(file_names))  # It has no card.
            revision = request.revision
        else:
            self.choices["config"] = [str(config.get("config_name")) for config in card_configs]
            revision = info.sha  # Pin the commit whose card was checked.
        return hf_datasets.load_builder(request.dataset_name, request.config, revision)

    def _get_config_name(self, builder: datasets.DatasetBuilder) -> str:
        if self._request.config:
            return self._request.config
        if len(self.choices["config"]) == 1:
            return self.choices["config"][0]
        return builder.config.name


def _fetch_public_info(request: HubRequest) -> DatasetInfo:
    """Fetch the repository's metadata, and raise unless the dataset is public."""
    try:
        info = HfApi().dataset_info(request.dataset_name, revision=request.revision)
    except RevisionNotFoundError:
        raise
    except Exception as error:  # The network errors differ between versions of huggingface_hub.
        if hasattr(error, "response"):
            raise _HubAccessError(
                "it does not exist on the Hub, or it is private.",
                code="public_dataset_not_found",
                hint="Check `dataset`.",
            ) from None
        raise _HubAccessError(
            "the connection to the Hub failed.", code="hub_connection_failed", hint=_RETRY_HINT
        ) from None
    if info.gated or info.private:
        raise InputError(
            f"The dataset {format_value(request.dataset_name)} is gated or private.",
            code="dataset_not_public",
            hint=_PUBLIC_ONLY_HINT,
        )
    return info


def _check_http_status(response: _HttpResponse) -> None:
    """Abort on a status that the Hub's clients would retry or report without its cause."""
    if response.status_code == HTTPStatus.FORBIDDEN:
        raise _HubAccessError(
            "the Hub denies access to its files.", code="hub_access_denied", hint=_PUBLIC_ONLY_HINT
        )
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        raise _HubAccessError(
            "the Hub is receiving too many requests.",
            code="hub_rate_limited",
            hint="Try again in a few minutes.",
        )
    if response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise _HubAccessError(
            f"the Hub returned the server error {response.status_code}.",
            code="hub_server_error",
            hint=_RETRY_HINT,
        )


def _get_card_configs(info: DatasetInfo) -> list[dict[str, Any]]:
    if not info.card_data:
        return []
    return info.card_data.get("configs") or []


def _check_card(card_configs: object, file_names: list[str], dataset_name: str) -> None:
    """Raise if the dataset's metadata could refer to a file outside its repository."""
    # `datasets` also reads configurations from this file, which the Hub's API does not parse.
    if ".huggingface.yaml" in file_names:
        raise _build_external_files_error(dataset_name)
    if any(_EXTERNAL_PATH_PATTERN.search(path) for path in _iter_data_paths(card_configs)):
        raise _build_external_files_error(dataset_name)


def _iter_data_paths(node: object, is_inside_path_field: bool = False) -> Iterator[str]:
    """Yield every value at any depth under a "data_files" or "data_dir" key of a card."""
    if isinstance(node, dict):
        for key, child in node.items():
            is_path_field = key in ("data_files", "data_dir")
            yield from _iter_data_paths(child, is_inside_path_field or is_path_field)
    elif isinstance(node, list):
        for child in node:
            yield from _iter_data_paths(child, is_inside_path_field)
    elif is_inside_path_field:
        yield str(node)


def _check_builder(builder: datasets.DatasetBuilder, dataset_name: str, info: DatasetInfo) -> None:
    """Raise unless `builder` reads a supported format, from the checked commit only."""
    if builder.info.builder_name not in _SUPPORTED_BUILDERS:
        raise InputError(
            f"The dataset {format_value(dataset_name)} must be stored as Parquet, JSON or Arrow,"
            f" got {format_value(builder.info.builder_name)}.",
            code="unsupported_hub_format",
        )
    repository_url = f"hf://datasets/{dataset_name}@{info.sha}/"
    files_by_split = builder.config.data_files or {}
    for file_url in chain.from_iterable(files_by_split.values()):
        if not str(file_url).startswith(repository_url):
            raise _build_external_files_error(dataset_name)


def _build_external_files_error(dataset_name: str) -> InputError:
    return InputError(
        f"The dataset {format_value(dataset_name)} may refer to files outside its repository, so"
        " the app does not read it.",
        code="dataset_has_external_files",
    )


def _read_chunks(
    dataset: datasets.Dataset | datasets.IterableDataset, request: HubRequest
) -> list[pa.Table]:
    """Read chunks until they have `request.max_rows` rows, within the limit on their size."""
    chunks = []
    row_count = 0
    byte_count = 0
    for chunk in hf_datasets.iter_arrow_batches(dataset, min(request.max_rows, _ROW_CHUNK_SIZE)):
        chunks.append(chunk)
        row_count += len(chunk)
        byte_count += chunk.nbytes
        limits.check_limit(byte_count, limits.MAX_UNPACKED_TABLE_BYTES, "bytes of rows")
        if row_count >= request.max_rows:
            break
    if not chunks:
        raise InputError(
            f"The selected split of {format_value(request.dataset_name)} has no rows.",
            code="empty_split",
            hint="Select another `split`.",
        )
    return chunks


def _join_chunks(
    chunks: list[pa.Table], max_rows: int, features: datasets.Features | None
) -> pa.Table:
    table = pa.concat_tables(chunks, promote_options="permissive")[:max_rows]
    # The chunks are slices of one buffer, and a cast may copy that whole buffer for each slice.
    table = table.combine_chunks()
    if features:
        table = table.cast(features.arrow_schema)
    return table


def _write_stage(stage: ReadStage) -> None:
    Path(STAGE_FILE_NAME).write_text(stage, encoding="utf-8")


def main() -> None:
    """Handle one request, and exit."""
    response_stream = sys.stdout.buffer
    sys.stdout = sys.stderr  # Output from a library would corrupt the response.
    request = pickle.load(sys.stdin.buffer)
    # The client enforces the timeout. This one applies if the client's process has ended.
    faulthandler.dump_traceback_later(2 * limits.HUB_TIMEOUT_SECONDS, exit=True)
    response_stream.write(pickle.dumps(handle_request(request, _write_stage)))
    response_stream.flush()
    os._exit(0)  # A normal exit would wait for the threads of the Hub's clients.


if __name__ == "__main__":
    main()
