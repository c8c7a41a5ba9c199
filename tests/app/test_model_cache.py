"""Loading of the Hub tab's models, with a stub in place of transformers."""

from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event

import pytest

from seqmm import InputError
from seqmm.app import jobs, limits, model_cache

TIMEOUT_SECONDS = 30


class StubLoader:
    """Blocks the load of "blocked" until `release_event` is set, and fails to load "invalid"."""

    def __init__(self):
        self.started_names = SimpleQueue()
        self.release_event = Event()

    def load_model(self, model_name):
        self.started_names.put(model_name)
        if model_name == "blocked":
            self.release_event.wait(TIMEOUT_SECONDS)
        if model_name == "invalid":
            raise InputError("Cannot load the model.", code="model_load_failed")
        return f"the {model_name} model"


@pytest.fixture
def loader(monkeypatch):
    stub = StubLoader()
    monkeypatch.setattr(model_cache, "_import_and_load_model", stub.load_model)
    monkeypatch.setattr(model_cache, "_LOAD_LOCK_TIMEOUT_SECONDS", 0.01)
    yield stub
    stub.release_event.set()


@pytest.fixture
def cache():
    return model_cache.ModelCache()


def test_blocked_load_releases_its_slot_and_delays_no_other_model(cache, loader):
    queue = jobs.JobQueue(capacity=1)
    blocked_job = jobs.Job()
    blocked_job.acquire_slot(queue, "Reading")
    with ThreadPoolExecutor() as executor:
        blocked_future = executor.submit(cache.get_model, "blocked", blocked_job)
        assert loader.started_names.get(timeout=TIMEOUT_SECONDS) == "blocked"

        assert cache.get_model("other", jobs.Job()) == "the other model"
        assert not blocked_future.done()

        blocked_job.cancel()
        assert isinstance(blocked_future.exception(TIMEOUT_SECONDS), jobs.JobCancelledError)
        assert queue.jobs == []


def test_load_continues_after_a_timeout_and_is_not_repeated(cache, loader, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_LOAD_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(InputError, match=r"'blocked'.*within 0\.05 seconds") as error:
        cache.get_model("blocked", jobs.Job())
    assert error.value.code == "model_load_timeout"

    monkeypatch.setattr(limits, "MODEL_LOAD_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    loader.release_event.set()

    assert cache.get_model("blocked", jobs.Job()) == "the blocked model"
    assert loader.started_names.qsize() == 1


def test_failed_load_raises_its_error_and_is_retried(cache, loader):
    for _ in range(2):
        with pytest.raises(InputError) as error:
            cache.get_model("invalid", jobs.Job())
        assert error.value.code == "model_load_failed"
    assert loader.started_names.qsize() == 2
