"""Cancellable background jobs, which share a limited number of slots among all sessions."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from . import limits

_EXECUTOR = ThreadPoolExecutor(limits.MAX_PENDING_REQUESTS)
_STATUS_POLL_INTERVAL_SECONDS = 0.4
_SLOT_POLL_INTERVAL_SECONDS = 0.01


@dataclass(eq=False)
class JobQueue:
    """A FIFO queue whose first `capacity` jobs hold a slot and may run."""

    capacity: int
    jobs: list["Job"] = field(default_factory=list)

    def has_slot(self, job: "Job") -> bool:
        """Return whether `job`, which must be in the queue, may run."""
        return self.jobs.index(job) < self.capacity


SCORING_QUEUE = JobQueue(capacity=limits.MAX_CONCURRENT_SCORING_JOBS)
HUB_READ_QUEUE = JobQueue(capacity=limits.MAX_CONCURRENT_HUB_READS)
INFERENCE_QUEUE = JobQueue(capacity=1)


class JobCancelledError(BaseException):
    """Unwinds a cancelled job. It is not an `Exception`, so no library wraps or retries it."""


class Job:
    """One session's task, which runs in a worker thread and holds at most one slot."""

    def __init__(self) -> None:
        # Only the cancelled state of this future is used, for its thread-safe callbacks.
        self._cancellation: Future[None] = Future()
        self._status = ""
        self._queue: JobQueue | None = None

    @property
    def is_cancelled(self) -> bool:
        return self._cancellation.cancelled()

    def cancel(self) -> None:
        """Run the cancellation callbacks. The task ends when it next waits for something."""
        self._cancellation.cancel()

    def add_cancel_callback(self, callback: Callable[[], None]) -> None:
        """Call `callback` when the job is cancelled, or now if it already is."""
        self._cancellation.add_done_callback(lambda _: callback())

    async def run(self, task: Callable[[], None]) -> AsyncIterator[str]:
        """Run `task` in a thread, and yield its status until it finishes or is cancelled.

        Gradio closes this generator when the page closes, which cancels the job.
        """
        future = asyncio.wrap_future(_EXECUTOR.submit(self._execute, task))
        try:
            while True:
                await asyncio.wait([future], timeout=_STATUS_POLL_INTERVAL_SECONDS)
                if future.done():
                    future.result()  # Propagate the task's exception, if any.
                    return
                if self.is_cancelled:
                    return
                yield self._status
        finally:
            if not future.done():
                self.cancel()

    def acquire_slot(self, queue: JobQueue, status: str) -> None:
        """Release the current slot, join the end of `queue`, and block until a slot is free.

        Raises:
            JobCancelledError: If the job is cancelled.
        """
        if queue is self._queue:
            self._status = status  # Keep showing progress between a model's batches.
        else:
            self._status = "Waiting for other users' jobs"
        self._release_slot()
        self._queue = queue
        queue.jobs.append(self)
        while not self.is_cancelled and not queue.has_slot(self):
            time.sleep(_SLOT_POLL_INTERVAL_SECONDS)
        if self.is_cancelled:
            raise JobCancelledError
        self._status = status

    def wait_for_future(self, future: Future[Any], status: str, timeout_seconds: float) -> None:
        """Release the current slot, and block until `future` is done or the timeout has elapsed.

        Raises:
            JobCancelledError: If the job is cancelled.
        """
        self._release_slot()
        self._status = status
        deadline = time.monotonic() + timeout_seconds
        while not self.is_cancelled and not future.done() and time.monotonic() < deadline:
            time.sleep(_SLOT_POLL_INTERVAL_SECONDS)
        if self.is_cancelled:
            raise JobCancelledError

    def _execute(self, task: Callable[[], None]) -> None:
        try:
            task()
        except JobCancelledError:
            pass
        finally:
            self._release_slot()

    def _release_slot(self) -> None:
        if self._queue is not None:
            self._queue.jobs.remove(self)
            self._queue = None
