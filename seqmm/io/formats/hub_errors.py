"""Converts the exceptions of `datasets` and `huggingface_hub` to one-line errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from datasets.data_files import EmptyDatasetError
from datasets.exceptions import DataFilesNotFoundError
from huggingface_hub import HfApi
from huggingface_hub.errors import (
    GatedRepoError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from ...engine.exceptions import InputError, Notice
from ...engine.messages import format_value
from .parquet_conversion import PARQUET_REVISION

_MAX_NAME_WIDTH = 200
_MAX_CAUSE_LENGTH = 300
_MAX_CHAIN_LENGTH = 20


class ScriptRequiredError(Exception):
    """The repository has a loading script."""


@contextmanager
def translate_hub_errors(name: str) -> Iterator[None]:
    """Convert the dozens of exception types that `datasets` raises to a one-line `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        prefix = f"Cannot load the dataset {format_value(name, _MAX_NAME_WIDTH)}: "
        notice = _describe_repository_error(name, error) or _describe_transfer_error(error)
        raise InputError(notice.with_prefix(prefix)) from error


def list_repository_files(name: str, revision: str | None) -> list[str]:
    """Request the paths of the files in one revision of a dataset."""
    dataset_info = HfApi().dataset_info(name, revision=revision)
    return [file.rfilename for file in dataset_info.siblings or ()]


def is_hub_unavailable(error: Exception) -> bool:
    """Return whether `error` means that the Hub is offline, overloaded or limiting requests."""
    status = _find_http_status(error)
    if status is None:
        is_uncached_file = isinstance(error, LocalEntryNotFoundError)
        return is_uncached_file or any(map(_is_connection_error, _list_causes(error)))
    return status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR


def _list_causes(error: BaseException) -> list[BaseException]:
    """Return `error`, the exception that caused it, and so on."""
    causes = [error]
    while len(causes) < _MAX_CHAIN_LENGTH:
        cause = causes[-1].__cause__ or causes[-1].__context__
        if cause is None:
            break
        causes.append(cause)
    return causes


def _find_http_status(error: Exception) -> int | None:
    """Return the status of the response that caused `error`, or None if there was no response."""
    for cause in _list_causes(error):
        if _is_connection_error(cause):
            return None
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(status, int):
            return status
    return None


def _is_connection_error(error: BaseException) -> bool:
    # The types differ between versions, as huggingface_hub has changed its HTTP library.
    type_name = type(error).__name__
    if any(word in type_name for word in ("Connect", "Timeout", "OfflineMode")):
        return True
    # huggingface_hub 1 retries a failed connection on a client that it has already closed.
    return "the client has been closed" in str(error)


def _describe_repository_error(name: str, error: Exception) -> Notice | None:
    """Describe an error that concerns the repository as a whole. Return None for any other."""
    # `datasets` often replaces the Hub's exception, so that only its text identifies the cause.
    error_types = set(map(type, _list_causes(error)))
    error_text = str(error)
    if GatedRepoError in error_types or "is a gated dataset" in error_text:
        return Notice(
            "it is gated.",
            code="dataset_gated",
            hint="Accept its terms on the Hub, then run 'hf auth login'.",
        )
    if RevisionNotFoundError in error_types:
        return Notice(
            "the revision does not exist.", code="unknown_revision", hint="Check `revision`."
        )
    if RepositoryNotFoundError in error_types or "doesn't exist on the Hub" in error_text:
        return Notice(
            "it was not found on the Hub.",
            code="dataset_not_found",
            hint=["Check the name.", "If it is private, run 'hf auth login'."],
        )
    script_phrases = ("Dataset scripts are no longer supported", "trust_remote_code")
    if ScriptRequiredError in error_types or any(text in error_text for text in script_phrases):
        return _describe_script_dataset(name)
    if isinstance(error, EmptyDatasetError | DataFilesNotFoundError):
        return Notice(
            "it contains no data files in a supported format.",
            code="dataset_has_no_data",
            hint="Use a dataset that is stored as Parquet, JSON, CSV or Arrow.",
        )
    return None


def _describe_transfer_error(error: Exception) -> Notice:
    """Describe a failed request. The text omits the URL, which helps nobody to fix it."""
    status = _find_http_status(error)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return Notice(
            f"the Hub denied access to one of its files (HTTP {status}).",
            code="data_file_forbidden",
            hint="If the dataset is private or gated, run 'hf auth login' with a valid token.",
        )
    # A request that `datasets` expects to fail may precede an unrelated error.
    is_missing_file = isinstance(error, FileNotFoundError) or hasattr(error, "response")
    if status == HTTPStatus.NOT_FOUND and is_missing_file:
        return Notice(
            "one of its data files is missing on the Hub.",
            code="data_file_not_found",
            hint=["Try another `revision`.", "Report the missing file to the dataset's owner."],
        )
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return Notice(
            "the Hub is limiting the rate of requests (HTTP 429).",
            code="hub_rate_limited",
            hint="Try again in a few minutes.",
        )
    if is_hub_unavailable(error):
        return Notice(
            "the Hub cannot be reached.",
            code="hub_unreachable",
            hint="Check the connection, or pass a local directory.",
        )
    words = f"{error} {error.__cause__ or ''}".split()
    return Notice(" ".join(words)[:_MAX_CAUSE_LENGTH], code="dataset_load_failed")


def _describe_script_dataset(name: str) -> Notice:
    hint = "Use a copy of it that is stored as Parquet."
    if _has_parquet_conversion(name):
        hint = f'Set `revision="{PARQUET_REVISION}"` to read its Parquet conversion.'
    return Notice(
        "it requires a loading script, and scripts are never run.",
        code="dataset_requires_script",
        hint=hint,
    )


def _has_parquet_conversion(name: str) -> bool:
    if Path(name).exists():
        return False
    try:
        return bool(list_repository_files(name, PARQUET_REVISION))
    except Exception:  # This only selects the hint of another error.
        return False
