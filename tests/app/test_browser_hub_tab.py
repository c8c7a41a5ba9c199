"""The "Hub dataset" tab in Chromium, with a mock Hub and a tiny model."""

import io
import json
import re
import shutil

import pytest
from datasets import Dataset
from playwright.sync_api import expect

from tests.browsing import (
    DARK_PHONE,
    TIMEOUT_SECONDS,
    click_button,
    download_text,
    find_f1_scores,
    find_field,
    find_span_micro_f1,
    get_code_snippet,
    launch_browser_and_app,
    select_option,
    submit_field,
)
from tests.support.processes import run_python
from tests.support.sample_datasets import SAMPLE_TAG_BY_TOKEN, build_sample_dataset
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
)
from tests.tiny_model import build_lookup_model, save_tiny_model

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# With this code in the app, no Hub read times out, and each batch of user/long blocks until the
# test releases the mock Hub's gate. The other datasets have only three rows. The load of the model
# "blocked" never ends.
APP_PREAMBLE = """
import os, threading, torch, urllib.request
from seqmm.app import limits
from seqmm.models import loading

def load_model_or_block(name, *args, load_model=loading.load_model):
    if name == "blocked":
        threading.Event().wait()
    return load_model(name, *args)

def wait_for_gate(module, inputs, output):
    if hasattr(output, "logits") and len(output.logits) > 3:
        urllib.request.urlopen(os.environ["HF_ENDPOINT"] + "/gate").close()

limits.HUB_TIMEOUT_SECONDS = 600
loading.load_model = load_model_or_block
torch.nn.modules.module.register_module_forward_hook(wait_for_gate)
"""
TAB_TITLE = "Hub dataset"
PARQUET_REVISION = "refs/convert/parquet"


def add_datasets(mock_hub):
    dataset = build_sample_dataset(predictions=SAMPLE_PREDICTIONS)
    mock_hub.add_dataset("user/ner", test=dataset)
    mock_hub.add_dataset("user/busy", test=dataset)
    mock_hub.faults = {"datasets/user/silent": "no_response", "user/busy/resolve/.*parquet": 429}

    # Two configurations with two splits each, and column names that cannot be inferred.
    data_files = [{"split": split, "path": "all.parquet"} for split in ("validation", "test")]
    configs = [{"config_name": name, "data_files": data_files} for name in ("news", "web")]
    ambiguous_columns = {
        "words": SAMPLE_TOKENS,
        "gold": encode_tags(SAMPLE_REFERENCES),
        "mine": encode_tags(SAMPLE_PREDICTIONS),
        "yours": encode_tags(SAMPLE_REFERENCES),
        "language": ["pt", "en", "en"],
    }
    mock_hub.add_dataset(
        "user/parts", {"configs": configs}, all=Dataset.from_dict(ambiguous_columns)
    )

    span = {"start": 1, "end": 3, "label": "LOC"}
    token_offset_columns = {
        "tokens": [["In", "New", "York"]],
        "entities": [[span]],
        "predictions": [["O", "B-LOC", "I-LOC"]],
    }
    mock_hub.add_dataset("user/token-offsets", test=Dataset.from_dict(token_offset_columns))

    long_columns = {
        "tokens": [SAMPLE_TOKENS[0] * 10] * 1500,
        "ner_tags": [SAMPLE_REFERENCES[0] * 10] * 1500,
    }
    mock_hub.add_dataset("user/long", test=Dataset.from_dict(long_columns))

    mock_hub.add_dataset("user/script", **{"script.py": b"raise SystemExit(99)"})
    parquet_buffer = io.BytesIO()
    dataset.to_parquet(parquet_buffer)
    parquet_files = {"en/test/0000.parquet": parquet_buffer.getvalue()}
    mock_hub.branches["user/script", PARQUET_REVISION] = parquet_files


@pytest.fixture(scope="module")
def browser_and_url(mock_hub, app_directory):
    save_tiny_model(app_directory / "tiny", build_lookup_model(SAMPLE_TAG_BY_TOKEN))
    (app_directory / "models.txt").write_text("tiny\nblocked\n")
    add_datasets(mock_hub)
    with launch_browser_and_app(app_directory, mock_hub, APP_PREAMBLE) as browser_and_url:
        yield browser_and_url


def submit_dataset(page, name):
    find_field(page, "Dataset").fill(name)
    # A new name resets the dropdowns, which must finish before the form is submitted.
    expect(page.locator("#hub-reference_column input")).to_have_value("automatic")
    find_field(page, "Dataset").press("Enter")


def expect_status(page, pattern):
    expect(page.locator("#hub-status")).to_contain_text(re.compile(pattern))


def expect_span_f1(page, expected_score):
    expect(find_span_micro_f1(page, "hub-report")).to_have_text(expected_score)
    expect(page.locator("#hub-report")).to_be_visible()


def wait_for_blocked_request(mock_hub):
    """Return the path of the next request that the mock Hub does not answer."""
    return mock_hub.blocked_paths.get(timeout=TIMEOUT_SECONDS)


def wait_for_disconnect(mock_hub):
    """Return the path of the next unanswered request whose client disconnects."""
    return mock_hub.disconnected_paths.get(timeout=TIMEOUT_SECONDS)


def start_blocked_read(page, mock_hub, name):
    submit_dataset(page, name)
    assert wait_for_blocked_request(mock_hub).endswith(name)


def test_blocked_reads_do_not_delay_other_sessions_and_end_when_cancelled(open_page, mock_hub):
    blocked_page = open_page(TAB_TITLE)
    page = open_page(TAB_TITLE)
    with blocked_page.expect_request("**/queue/join*") as request_event:
        start_blocked_read(blocked_page, mock_hub, "user/silent")
    # Replay the request as three more sessions, which need no page.
    request = request_event.value
    for session_hash in ("a", "b", "c"):
        payload = request.post_data_json | {"session_hash": session_hash}
        blocked_page.request.post(request.url, data=payload)
        assert wait_for_blocked_request(mock_hub)

    submit_dataset(page, "user/busy")
    expect_status(page, "'user/busy': the Hub is receiving too many requests")
    assert mock_hub.disconnected_paths.empty()

    click_button(blocked_page, "Stop")
    expect_status(blocked_page, "Stopped")
    assert wait_for_disconnect(mock_hub)

    start_blocked_read(blocked_page, mock_hub, "user/silent-until-closed")
    blocked_page.close()
    assert wait_for_disconnect(mock_hub).endswith("closed")

    start_blocked_read(page, mock_hub, "user/silent-until-renamed")
    submit_dataset(page, "user/ner")
    expect_span_f1(page, "28.57")  # The prediction column is scored, not the model.
    assert wait_for_disconnect(mock_hub).endswith("renamed")
    expect(page.locator("#hub-report")).to_contain_text(
        "Dataset: user/ner. Configuration: default. Split: test. Revision: main. Rows: all 3."
    )
    expect(page.locator("#hub-status")).to_have_text("")
    expect(page.locator("#hub-stale")).to_be_hidden()


def test_dropdowns_list_the_choices_of_a_dataset_and_reset_for_another(open_page, mock_hub):
    page = open_page(TAB_TITLE)
    submit_dataset(page, "user/parts")
    expect_status(page, "“Configuration”")
    select_option(page, "Configuration", "web")
    expect_status(page, "“Split”")
    select_option(page, "Split", "test")
    expect_status(page, "“Reference column”")
    select_option(page, "Reference column", "gold")
    select_option(page, "Prediction column", "mine")
    click_button(page, "Settings")
    find_field(page, "Label names").fill(" ".join(LABEL_NAMES))
    click_button(page, "Score dataset")
    expect_span_f1(page, "28.57")

    select_option(page, "Slice by", "language")
    chart_cells = page.locator("#hub-slices .bars > span:not(.track)")
    expect(chart_cells).to_have_text(["en", "0.00", "1", "pt", "50.00", "2"])
    expected_metadata = {
        "data set": "user/parts",
        "configuration": "web",
        "split": "test",
        "system": "mine",
        "reference column": "gold",
    }
    metadata = json.loads(download_text(page, "report.json"))["scored"]
    assert expected_metadata.items() <= metadata.items()
    assert mock_hub.requests
    assert not any(has_owner_token for _, has_owner_token in mock_hub.requests)
    assert "28.57" in run_python("-c", get_code_snippet(page), env=mock_hub.environment).stdout

    page.reload()
    settings_button = page.get_by_role("button", name="Settings").locator("visible=true")
    expect(settings_button).to_contain_text("Settings (Label names: O B-PER")
    click_button(page, "Score dataset")
    expect_span_f1(page, "28.57")
    find_field(page, "Rows to read").fill("1")
    expect(page.locator("#hub-stale")).to_be_visible()

    viewer_url = "https://huggingface.co/datasets/user/parts/viewer/news/validation"
    find_field(page, "Dataset").fill(viewer_url)
    for label in ("Configuration", "Split", "Reference column", "Prediction column"):
        expect(find_field(page, label)).to_have_value("automatic")
    expect(settings_button).not_to_contain_text("Label names")
    expect(find_field(page, "Rows to read")).to_have_value("1")
    settings_button.click()
    expect(find_field(page, "Label names")).to_have_value("")
    find_field(page, "Label names").fill(" ".join(LABEL_NAMES))
    submit_field(page, "Reference column", "gold")
    submit_field(page, "Prediction column", "yours")
    click_button(page, "Score dataset")
    expect_span_f1(page, "100.00")
    expect(page.locator("#hub-report")).to_contain_text("Configuration: news. Split: validation.")

    submit_dataset(page, f"hf.co/datasets/user/script/tree/{PARQUET_REVISION}?a=1")
    expect_span_f1(page, "50.00")
    expect(page.locator("#hub-report")).to_contain_text(
        f"Revision: {PARQUET_REVISION}. Rows: the first 1."
    )

    find_field(page, "Rows to read").fill("50001")
    submit_dataset(page, "user/ner")
    expect_status(page, "at most 50,000 rows")


def test_settings_entered_before_the_name_apply_and_enter_reveals_the_result(open_page):
    page = open_page(TAB_TITLE, **DARK_PHONE)
    click_button(page, "Settings")
    select_option(page, "Token offsets", "references")

    submit_dataset(page, "user/token-offsets")

    expect(find_f1_scores(page, "hub-report").last).to_have_text("100.00")
    expect(page.locator("#hub-comparison .notice")).to_be_in_viewport()

    submit_dataset(page, "user/unknown")
    expect(page.locator("#hub-status .error-message")).to_be_in_viewport()
    expect(find_field(page, "Token offsets")).to_have_value("automatic")


def test_sessions_share_one_loaded_model_and_alternate_by_batch(open_page, mock_hub, app_directory):
    long_job_page = open_page(TAB_TITLE)
    short_job_page = open_page(TAB_TITLE)
    submit_dataset(long_job_page, "user/long")
    expect_status(long_job_page, "prediction column.*“Model”")
    select_option(long_job_page, "Model", "tiny")
    select_option(short_job_page, "Model", "tiny")

    submit_dataset(long_job_page, "user/long")
    assert wait_for_blocked_request(mock_hub) == "/gate"
    shutil.rmtree(app_directory / "tiny")  # A second attempt to load the model would fail.
    find_field(short_job_page, "Dataset").fill("user/ner")
    short_job_page.get_by_role("button", name="Score dataset").dblclick()
    expect_status(short_job_page, "Waiting")

    mock_hub.gate.release()
    expect_span_f1(short_job_page, "100.00")
    expect(short_job_page.locator("#hub-report")).to_contain_text("System: tiny.")
    expect_status(long_job_page, r"Tagged \d+ of 1,500 rows")

    assert wait_for_blocked_request(mock_hub) == "/gate"
    click_button(long_job_page, "Stop")
    expect_status(long_job_page, "Stopped")  # Its batch is still blocked.
    mock_hub.gate.release()
    find_field(short_job_page, "Rows to read").fill("2")
    click_button(short_job_page, "Score dataset")
    expect(short_job_page.locator("#hub-report")).to_contain_text("Rows: the first 2.")
    assert mock_hub.blocked_paths.empty()
    expect_status(long_job_page, r"^\s*Stopped")

    # A load that never ends delays no session whose model is loaded, and Stop ends the wait.
    select_option(long_job_page, "Model", "blocked")
    submit_dataset(long_job_page, "user/ner")
    expect_status(long_job_page, "Loading the model blocked")
    submit_field(short_job_page, "Rows to read", "1")
    expect(short_job_page.locator("#hub-report")).to_contain_text("Rows: the first 1.")
    click_button(long_job_page, "Stop")
    expect_status(long_job_page, "Stopped")
