"""Loads each model once for all sessions, in a thread that holds no slot."""

from concurrent.futures import Future
from threading import Lock, Thread
from typing import TYPE_CHECKING

from ..engine.exceptions import InputError
from ..engine.messages import format_value
from ..engine.optional_dependencies import require_extra
from . import jobs, limits

if TYPE_CHECKING:
    from ..models.loading import LoadedModel

_LOAD_LOCK_TIMEOUT_SECONDS = 30


class ModelCache:
    """The models that are loaded or are being loaded, by name."""

    def __init__(self) -> None:
        self._futures_by_name: dict[str, Future[LoadedModel]] = {}
        self._futures_lock = Lock()
        self._load_lock = Lock()

    def get_model(self, model_name: str, job: jobs.Job) -> "LoadedModel":
        """Return a model. Its load continues if `job` is cancelled or stops waiting for it.

        Raises:
            InputError: If the model cannot be loaded, or is not loaded within the timeout.
            JobCancelledError: If `job` is cancelled.
        """
        future = self._get_or_start_load(model_name)
        timeout_seconds = limits.MODEL_LOAD_TIMEOUT_SECONDS
        job.wait_for_future(future, f"Loading the model {model_name}", timeout_seconds)
        if not future.done():
            raise InputError(
                f"Loading the model {format_value(model_name)} did not finish within"
                f" {timeout_seconds} seconds.",
                code="model_load_timeout",
                hint="It continues in the background, so try again in a few minutes.",
            )
        return future.result()

    def _get_or_start_load(self, model_name: str) -> "Future[LoadedModel]":
        """Return the model's latest load, and start a new one if there is none or it failed."""
        with self._futures_lock:
            future = self._futures_by_name.get(model_name)
            if future is None or (future.done() and future.exception() is not None):
                future = Future()
                self._futures_by_name[model_name] = future
                # Unlike an executor's thread, a daemon thread that hangs does not block the exit.
                Thread(target=self._run_load, args=(model_name, future), daemon=True).start()
            return future

    def _run_load(self, model_name: str, future: "Future[LoadedModel]") -> None:
        # transformers changes global state during a load, so loads should not overlap. The timeout
        # prevents a download that hangs from blocking the other models.
        has_lock = self._load_lock.acquire(timeout=_LOAD_LOCK_TIMEOUT_SECONDS)
        try:
            future.set_result(_import_and_load_model(model_name))
        except Exception as error:
            future.set_exception(error)
        finally:
            if has_lock:
                self._load_lock.release()


def _import_and_load_model(model_name: str) -> "LoadedModel":
    require_extra("model", "torch", "transformers")
    from ..models.loading import load_model  # Importing torch takes several seconds.

    return load_model(model_name)
