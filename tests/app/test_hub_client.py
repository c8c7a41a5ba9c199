"""The Hub client's validation, isolation and timeout, against a mock Hub."""

import io
import os
import pickle
from subprocess import Popen, TimeoutExpired

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from seqmm import InputError
from seqmm.app import limits
from seqmm.app.hub_client import HubRequest, fetch_rows
from seqmm.app.jobs import Job
from tests.support.processes import SUBPROCESS_TIMEOUT_SECONDS
from tests.support.sample_datasets import build_sample_dataset

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def mock_hub_environment(mock_hub, monkeypatch):
    """Point the worker processes at the mock Hub."""
    monkeypatch.setattr(os, "environ", mock_hub.environment)
    # A worker's imports can exceed the timeout on a busy machine.
    monkeypatch.setattr(limits, "HUB_TIMEOUT_SECONDS", SUBPROCESS_TIMEOUT_SECONDS)


def fetch_dataset(name):
    return fetch_rows(HubRequest(name, max_rows=5), Job())


@pytest.mark.parametrize("template", ["json", "./local", "{directory}/a", "user/..", "{url}/a"])
def test_fetch_rows_raises_on_a_name_that_is_not_a_hub_name(template, mock_hub, tmp_path):
    with pytest.raises(InputError, match="`dataset` must be a Hub name") as error:
        fetch_dataset(template.format(directory=tmp_path, url=mock_hub.url))
    assert error.value.code == "invalid_hub_name"


def test_fetch_rows_does_not_read_a_local_directory_with_a_hub_name(tmp_path, monkeypatch):
    build_sample_dataset().to_parquet(tmp_path / "local/data/test.parquet")
    monkeypatch.chdir(tmp_path)

    response = fetch_dataset("local/data")

    assert response.rows is None
    assert response.error.code == "public_dataset_not_found"


def test_fetch_rows_raises_on_timeout_before_the_worker_has_started(monkeypatch):
    monkeypatch.setattr(limits, "HUB_TIMEOUT_SECONDS", 0)
    with pytest.raises(InputError, match=r"'user/any'.*within 0 seconds.*busy") as error:
        fetch_dataset("user/any")
    assert error.value.code == "app_overloaded"


def interrupt_blocked_worker(monkeypatch, mock_hub, interrupt):
    """Call `interrupt` with the worker's process once the mock Hub has blocked its request."""

    def communicate(process, request, timeout):
        process.stdin.write(request)
        process.stdin.flush()
        mock_hub.blocked_paths.get(timeout=SUBPROCESS_TIMEOUT_SECONDS)
        interrupt(process)
        return b"", None

    monkeypatch.setattr(Popen, "communicate", communicate)


def raise_timeout(process):
    raise TimeoutExpired(process.args, limits.HUB_TIMEOUT_SECONDS)


@pytest.mark.parametrize(
    ("url_pattern", "expected_code", "expected_cause"),
    [
        ("api/datasets/user/slow$", "hub_timeout", "has not listed its files"),
        ("user/slow/resolve/.*parquet", "hub_download_timeout", "still being downloaded"),
    ],
)
def test_timeout_names_the_stage_that_did_not_finish(
    mock_hub, monkeypatch, url_pattern, expected_code, expected_cause
):
    mock_hub.add_dataset("user/slow", test=build_sample_dataset())
    monkeypatch.setitem(mock_hub.faults, url_pattern, "no_response")
    interrupt_blocked_worker(monkeypatch, mock_hub, raise_timeout)

    with pytest.raises(InputError, match=f"'user/slow'.*seconds.*{expected_cause}") as error:
        fetch_dataset("user/slow")

    assert error.value.code == expected_code


def test_killed_worker_is_not_reported_as_a_timeout(mock_hub, monkeypatch):
    monkeypatch.setitem(mock_hub.faults, "user/killed", "no_response")
    interrupt_blocked_worker(monkeypatch, mock_hub, Popen.kill)

    with pytest.raises(InputError, match="out of memory") as error:
        fetch_dataset("user/killed")

    assert error.value.code == "hub_worker_terminated"


def test_response_size_is_linear_in_the_rows(mock_hub):
    tags = pa.array([["B-PER", "I-PER", "O"] * 5] * limits.MAX_ROWS)
    table = pa.table({f"column_{index}": tags for index in range(8)})
    parquet_buffer = io.BytesIO()
    pq.write_table(table, parquet_buffer)
    mock_hub.add_dataset("user/wide", **{"test.parquet": parquet_buffer.getvalue()})

    response = fetch_rows(HubRequest("user/wide", max_rows=limits.MAX_ROWS), Job())

    assert response.get_rows().read_table().equals(table)
    assert len(pickle.dumps(response)) < 1.1 * table.nbytes
