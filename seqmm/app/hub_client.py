"""Reads a Hub dataset in a worker process, which runs hub_worker.py.

The Hub's client libraries can block and retry for many minutes, in threads that all of Arrow
shares. A process can be killed at any time, and is isolated from the token, the working directory
and the cache of the app's owner.
"""

import os
import pickle
import re
import sys
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from queue import SimpleQueue
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from tempfile import TemporaryDirectory
from typing import Self

import pyarrow as pa

from ..engine.exceptions import InputError, Notice
from ..engine.messages import format_value
from . import jobs, limits

_DATASET_NAME_PATTERN = re.compile(r"(?!buckets/)[A-Za-z0-9][\w-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE")
_PACKAGE_PARENT_DIRECTORY = Path(__file__).parents[2]

# The worker writes its `ReadStage` to this file in its working directory.
STAGE_FILE_NAME = ".stage"


class ReadStage(StrEnum):
    """What the worker is doing, which is the cause if it times out."""

    STARTING = auto()
    LISTING = auto()
    DOWNLOADING = auto()
    CONVERTING = auto()


_FEWER_ROWS_HINT = "Set `limit` to fewer rows."
_TIMEOUT_CAUSES = {
    ReadStage.STARTING: Notice(
        "this server is too busy to start the read.", code="app_overloaded", hint="Try again later."
    ),
    ReadStage.LISTING: Notice(
        "the Hub has not listed its files.", code="hub_timeout", hint="Try again later."
    ),
    ReadStage.DOWNLOADING: Notice(
        "its rows were still being downloaded.",
        code="hub_download_timeout",
        hint=[_FEWER_ROWS_HINT, "If the Hub is slow, try again later."],
    ),
    ReadStage.CONVERTING: Notice(
        "its rows were downloaded, but this server was still converting them.",
        code="row_conversion_timeout",
        hint=_FEWER_ROWS_HINT,
    ),
}


@dataclass(frozen=True)
class HubRequest:
    """A request for the first `max_rows` rows of one split."""

    dataset_name: str
    max_rows: int
    config: str | None = None
    split: str | None = None
    revision: str | None = None


@dataclass(frozen=True)
class HubRows:
    """The rows that were read, with the configuration and the split that they belong to.

    Attributes:
        ipc_stream: The rows in Arrow's IPC format. A pickled table would contain the whole buffer
            that each of its chunks is a slice of.
    """

    ipc_stream: bytes
    config: str
    split: str

    @classmethod
    def from_table(cls, table: pa.Table, config: str, split: str) -> Self:
        """Serialize `table`."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return cls(sink.getvalue().to_pybytes(), config, split)

    def read_table(self) -> pa.Table:
        """Return the rows as a table that shares the memory of `ipc_stream`."""
        return pa.ipc.open_stream(self.ipc_stream).read_all()


@dataclass(frozen=True)
class HubResponse:
    """The worker's response, which has either `rows` or `error`.

    Attributes:
        choices: The dataset's names under the keys "config", "split" and "column". After an
            error, it has those that were found before the error.
    """

    choices: dict[str, list[str]]
    rows: HubRows | None = None
    error: Notice | None = None

    def get_rows(self) -> HubRows:
        """Return the rows, or raise the worker's error as an `InputError`."""
        if self.error is not None:
            raise InputError(self.error)
        assert self.rows is not None
        return self.rows


@dataclass(frozen=True)
class _Worker:
    process: Popen[bytes]
    working_directory: TemporaryDirectory[str]


_idle_workers: SimpleQueue[_Worker] = SimpleQueue()


def prestart_worker() -> None:
    """Start the worker for the next request, because its imports take several seconds."""
    working_directory = TemporaryDirectory()
    cache_directory = str(Path(working_directory.name, ".cache"))
    environment = os.environ | dict.fromkeys(_CACHE_VARIABLES, cache_directory)
    environment["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
    environment["PYTHONPATH"] = str(_PACKAGE_PARENT_DIRECTORY)
    process = Popen(
        [sys.executable, "-m", f"{__package__}.hub_worker"],
        cwd=working_directory.name,
        env=environment,
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
    )
    _idle_workers.put(_Worker(process, working_directory))


def fetch_rows(request: HubRequest, job: jobs.Job) -> HubResponse:
    """Send `request` to a worker, which is killed if `job` is cancelled.

    Raises:
        InputError: If the dataset name is invalid, or the worker times out or is terminated.
    """
    _check_dataset_name(request.dataset_name)
    job.acquire_slot(jobs.HUB_READ_QUEUE, f"Reading {request.dataset_name} from the Hub")
    prestart_worker()
    worker = _idle_workers.get()
    job.add_cancel_callback(worker.process.kill)
    with worker.working_directory, worker.process as process:
        try:
            output, _ = process.communicate(pickle.dumps(request), limits.HUB_TIMEOUT_SECONDS)
        except TimeoutExpired:
            process.kill()
            stage = _read_stage(Path(worker.working_directory.name))
            raise _build_timeout_error(request.dataset_name, stage) from None
    if process.returncode != 0:
        raise InputError(
            f"The process that reads {format_value(request.dataset_name)} ended with the exit"
            f" status {process.returncode}, probably because the server is out of memory.",
            code="hub_worker_terminated",
            hint=_FEWER_ROWS_HINT,
        )
    return pickle.loads(output)


def _read_stage(working_directory: Path) -> ReadStage:
    try:
        return ReadStage((working_directory / STAGE_FILE_NAME).read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return ReadStage.STARTING


def _build_timeout_error(dataset_name: str, stage: ReadStage) -> InputError:
    prefix = (
        f"Reading {format_value(dataset_name)} did not finish within"
        f" {limits.HUB_TIMEOUT_SECONDS} seconds: "
    )
    return InputError(_TIMEOUT_CAUSES[stage].with_prefix(prefix))


def _check_dataset_name(name: str) -> None:
    if not _DATASET_NAME_PATTERN.fullmatch(name) or ".." in name:
        raise InputError(
            f"`dataset` must be a Hub name of the form owner/name, got {format_value(name)}.",
            code="invalid_hub_name",
            hint="Enter the name, or paste the URL of the dataset's page.",
        )
