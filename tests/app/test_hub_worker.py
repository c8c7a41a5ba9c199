"""The errors that the Hub worker reports, against a mock Hub."""

import json
import re

import pytest

from tests.support.processes import run_python
from tests.support.sample_datasets import build_sample_dataset
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES

pytestmark = pytest.mark.slow

# All datasets are read in one subprocess, because the worker's imports take several seconds.
READ_DATASETS_SCRIPT = """
import json, sys
from seqmm.app.hub_client import HubRequest
from seqmm.app.hub_worker import handle_request

errors = {}
for name in sys.argv[1:]:
    request = HubRequest(f"user/{name}", max_rows=5)
    error = handle_request(request, report_stage=lambda stage: None).error
    errors[name] = {"code": error.code, "text": error}
print(json.dumps(errors))
"""
# The URL pattern of each stage of a read, with a placeholder for the dataset's name.
URL_PATTERNS_BY_STAGE = {
    "info": "api/datasets/user/{}$",
    "card": r"user/{}/resolve/.*\.md$",
    "parquet": r"user/{}/resolve/.*\.parquet$",
    "jsonl": r"user/{}/resolve/.*\.jsonl$",
}
# Each error is a code and a part of the text.
ERRORS_BY_STATUS = {
    403: ("hub_access_denied", "denies access"),
    429: ("hub_rate_limited", "too many requests"),
    500: ("hub_server_error", "server error 500"),
}
ERRORS_BY_DATASET = {
    **{
        f"{stage}{status}": error
        for stage in URL_PATTERNS_BY_STAGE
        for status, error in ERRORS_BY_STATUS.items()
    },
    "parquet401": ("data_file_forbidden", "denied access"),
    "jsonl401": ("data_file_forbidden", "denied access"),
    "parquet404": ("data_file_not_found", "data file"),
    "jsonl404": ("data_file_not_found", "data file"),
    "empty": ("dataset_has_no_data", "no data"),
    "dropped": ("hub_connection_failed", "connection to the Hub failed"),
    "gated": ("dataset_not_public", "gated or private"),
    "private": ("public_dataset_not_found", "does not exist on the Hub, or it is private"),
    "unknown": ("public_dataset_not_found", "does not exist on the Hub"),
    "pointer": ("dataset_has_external_files", "outside its repository"),
    "script": ("dataset_requires_script", '`revision="refs/convert/parquet"`'),
}


def add_failing_datasets(mock_hub, local_directory):
    """Add every dataset of `ERRORS_BY_DATASET` except "unknown"."""
    dataset = build_sample_dataset(predictions=SAMPLE_PREDICTIONS)
    json_line = json.dumps({"tags": SAMPLE_REFERENCES[0]}).encode()
    for stage, url_pattern in URL_PATTERNS_BY_STAGE.items():
        files = {"test.jsonl": json_line} if stage == "jsonl" else {"test": dataset}
        for status in (*ERRORS_BY_STATUS, 401, 404):
            name = f"{stage}{status}"
            if name in ERRORS_BY_DATASET:
                mock_hub.add_dataset(f"user/{name}", **files)
                mock_hub.faults[url_pattern.format(name)] = status
    mock_hub.add_dataset("user/empty")

    for name in ("dropped", "gated", "private"):
        mock_hub.add_dataset(f"user/{name}", test=dataset)
    mock_hub.faults["api/datasets/user/dropped"] = "truncated"
    mock_hub.gated.add("user/gated")
    mock_hub.private.add("user/private")

    local_path = local_directory / "test.parquet"
    dataset.to_parquet(local_path)
    card = {"configs": [{"config_name": "a", "data_files": str(local_path)}]}
    mock_hub.add_dataset("user/pointer", card)

    mock_hub.add_dataset("user/script", **{"script.py": b"raise SystemExit(99)"})
    mock_hub.branches["user/script", "refs/convert/parquet"] = {"en/test/0000.parquet": b""}


@pytest.fixture(scope="module")
def reported_errors(mock_hub, tmp_path_factory):
    """The code and the text of the worker's error, by dataset name."""
    add_failing_datasets(mock_hub, tmp_path_factory.mktemp("local"))
    environment = mock_hub.environment | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    process = run_python("-c", READ_DATASETS_SCRIPT, *ERRORS_BY_DATASET, env=environment)
    return json.loads(process.stdout)


@pytest.mark.parametrize("name", ERRORS_BY_DATASET)
def test_worker_error_states_the_cause_without_a_url(reported_errors, name):
    expected_code, expected_text = ERRORS_BY_DATASET[name]
    error = reported_errors[name]
    assert error["code"] == expected_code
    assert expected_text in error["text"]
    assert "http" not in error["text"]


@pytest.mark.usefixtures("reported_errors")
def test_worker_does_not_retry_a_failed_request(mock_hub):
    for url_pattern, fault in mock_hub.faults.items():
        matching_paths = [path for path, _ in mock_hub.requests if re.search(url_pattern, path)]
        assert len(matching_paths) == 1, (url_pattern, fault)
