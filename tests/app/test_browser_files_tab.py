"""The "Files" tab in Chromium, and the server's limits on requests."""

import csv
import gzip
import json
import re
import shutil
from contextlib import chdir
from itertools import chain

import httpx
import pytest
from playwright.sync_api import expect

from seqmm.app import limits
from tests.app.helpers import (
    MARKUP_LABELS,
    assert_markup_was_not_interpreted,
    run_code,
    write_brat_directory,
)
from tests.browsing import (
    DARK_PHONE,
    PHONE_WIDTH,
    add_files,
    click_button,
    download_text,
    find_f1_scores,
    find_field,
    find_span_micro_f1,
    get_code_snippet,
    get_scroll_width,
    launch_browser_and_app,
    open_sessions,
    select_option,
    select_tab,
    submit_field,
    upload_files,
    wait_until,
    wait_until_ready,
)
from tests.support.processes import run_cli
from tests.support.samples import (
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    format_conll,
    generate_noisy_tags,
)

pytestmark = [pytest.mark.browser, pytest.mark.slow]

# With this code in the app, the file "corpus-in-memory" exists while the corpus of tracked.txt is
# in memory, and reading slow.txt blocks until the test releases the mock Hub's gate.
APP_PREAMBLE = """
import os, pathlib, urllib.request, weakref
from seqmm import read_files
from seqmm.app import files_tab

def read_files_with_hooks(references, *systems, **kwargs):
    corpus = read_files(references, *systems, **kwargs)
    if references.name == "tracked.txt":
        marker_path = pathlib.Path("corpus-in-memory")
        marker_path.touch()
        weakref.finalize(corpus.references, marker_path.unlink)
    if references.name == "slow.txt":
        urllib.request.urlopen(os.environ["HF_ENDPOINT"] + "/gate").close()
    return corpus

files_tab.read_files = read_files_with_hooks
"""
LIST_FILLED_TEXTBOX_IDS = """inputs => inputs
  .filter(input => input.value)
  .map(input => input.closest(".form-textbox").id)"""


@pytest.fixture(scope="module")
def browser_and_url(mock_hub, app_directory):
    with launch_browser_and_app(app_directory, mock_hub, APP_PREAMBLE) as browser_and_url:
        yield browser_and_url


@pytest.fixture(scope="module")
def shared_page(browser_and_url):
    """One page with open settings, because opening a page takes as long as most tests."""
    with open_sessions(*browser_and_url) as open_session:
        page = open_session("Files")
        click_button(page, "Settings")
        yield page


@pytest.fixture
def files_page(shared_page):
    """The shared page, with empty controls and no result."""
    for box in ("references", "systems", "train"):
        clear_button = shared_page.locator(f"#files-{box}").get_by_label("Clear")
        if clear_button.count():
            clear_button.click()
    textboxes = shared_page.locator("[id^=files-].form-textbox input")
    for textbox_id in textboxes.evaluate_all(LIST_FILLED_TEXTBOX_IDS):
        shared_page.locator(f"#{textbox_id} input").fill("")
    click_button(shared_page, "Score files")  # The error replaces the previous result.
    expect(shared_page.locator("#files-status")).to_contain_text("“References” must contain one")
    return shared_page


@pytest.fixture
def oversized_file(write_file):
    return write_file("big.txt", b"a" * (limits.MAX_UPLOAD_BYTES + 1))


def score_uploads(page, references, *systems):
    upload_files(page, references, *systems)
    click_button(page, "Score files")


def test_markup_in_a_file_is_displayed_and_exported_as_text(files_page, write_file):
    record = {
        "tokens": MARKUP_LABELS,
        "references": MARKUP_LABELS,
        "predictions": MARKUP_LABELS[1:] + MARKUP_LABELS[:1],
    }
    score_uploads(files_page, write_file("<b>$$x$$.json", json.dumps([record])))

    expect(files_page.locator("#files-mistakes mark")).to_have_text(MARKUP_LABELS)
    assert_markup_was_not_interpreted(files_page)
    for file_name in ("report.csv", "mistakes.csv"):
        rows = csv.reader(download_text(files_page, file_name).splitlines())
        cells = list(chain.from_iterable(rows))
        assert "'=1+1" in cells
        assert not any(cell.startswith("=") for cell in cells)


def test_sample_is_scored_with_one_click_and_matches_the_cli(open_page, tmp_path):
    page = open_page("Files", **DARK_PHONE)
    click_button(page, "Load a sample")

    expect(page.locator("#files-comparison")).to_contain_text("improved.conll")
    expect(page.locator("#files-comparison")).to_contain_text("80 sequences")
    expect(page.locator("#files-comparison .notice")).to_be_in_viewport()
    expect(page.locator("#files-diff")).to_contain_text("that only improved.conll makes")
    expect(page.locator("#files-stale")).to_be_hidden()
    assert get_scroll_width(page) <= PHONE_WIDTH

    file_names = ["references.conll", "baseline.conll", "improved.conll"]
    links = page.locator("#files-references a, #files-systems a").all()
    for file_name, link in zip(file_names, links, strict=True):
        response = page.request.get(link.get_attribute("href"))
        (tmp_path / file_name).write_bytes(response.body())
    commands_by_download = {
        "comparison.json": ["compare", *file_names],
        "report.json": ["score", "references.conll", "baseline.conll"],
    }
    for download_name, command in commands_by_download.items():
        with chdir(tmp_path):
            expected = json.loads(run_cli(*command, "--format", "json").stdout)
        expected.pop("notes", None)
        assert expected.items() <= json.loads(download_text(page, download_name)).items()


def test_switching_tabs_reveals_no_empty_or_replaced_result(open_page, write_tag_file):
    page = open_page("Files")
    result = page.locator("#files-result")
    expect(page.locator("#files-score")).to_be_visible()
    expect(result).to_be_hidden()
    score_uploads(page, write_tag_file("both.txt", SAMPLE_REFERENCES, SAMPLE_PREDICTIONS))
    expect(result).to_be_visible()
    click_button(page, "Settings")
    submit_field(page, "Beta", "x")
    expect(page.locator("#files-status")).to_contain_text("“Beta” must be")

    select_tab(page, "Try it")
    wait_until_ready(page.locator("#try-summary"))
    expect(page.locator("#try-refresh")).to_be_hidden()
    expect(page.get_by_role("button", name="Restore my input")).to_be_hidden()
    select_tab(page, "Files")
    wait_until_ready(page.locator("#files-score"))

    expect(result).to_be_hidden()
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()


def test_long_file_name_wraps_on_a_phone_screen(open_page, write_tag_file):
    page = open_page("Files", **DARK_PHONE)
    path = write_tag_file("bert-base-cased-finetuned-conll03-seed-41.conll", SAMPLE_PREDICTIONS)
    add_files(page, "files-systems", path)

    file_name = page.locator("#files-systems .stem", has_text="seed-41")
    line_count = file_name.evaluate("element => element.getClientRects().length")
    assert line_count > 1


def test_result_names_its_inputs_and_becomes_stale_when_they_change(files_page, write_tag_file):
    stale_message = files_page.locator("#files-stale")
    upload_files(
        files_page,
        write_tag_file("gold.txt", SAMPLE_REFERENCES),
        write_tag_file("first.txt", SAMPLE_PREDICTIONS),
    )
    find_field(files_page, "Reference column").fill("2")
    find_field(files_page, "System names").fill("bert")
    expect(files_page.locator("body")).to_have_attribute("data-stale-files", "")
    expect(stale_message).to_be_hidden()  # There is no result yet.

    click_button(files_page, "Score files")
    expect(files_page.locator("#files-report")).to_contain_text(
        "References: gold.txt. System names: bert. Reference column: 2. System: first.txt."
    )
    expect(files_page.locator("#files-status .error-message")).to_have_count(0)
    expect(stale_message).to_be_hidden()
    for file_name in ("report.json", "report.csv", "report.tex", "mistakes.csv"):
        content = download_text(files_page, file_name)
        assert re.search(r"reference.column", content, re.IGNORECASE)
        assert re.search(r"gold\.txt.*bert.*first\.txt", content, re.DOTALL)

    files_page.locator("#files-systems").get_by_label("Clear").click()
    add_files(files_page, "files-systems", write_tag_file("second.txt", SAMPLE_REFERENCES))
    expect(stale_message).to_be_visible()

    click_button(files_page, "Score files")
    expect(find_f1_scores(files_page, "files-report")).to_have_text(["100.00"] * 6)
    expect(files_page.locator("#files-report")).to_contain_text("System: second.txt.")
    expect(stale_message).to_be_hidden()


@pytest.fixture
def six_runs_page(files_page, write_file):
    """The page after scoring 1.txt to 6.txt as three runs of "a" and three runs of "b"."""
    references, _ = generate_noisy_tags(40, seed=0)
    tokens = [["word"] * len(row) for row in references]
    system_paths = []
    for run_number in range(1, 7):
        _, predictions = generate_noisy_tags(40, seed=0, noise=run_number / 20)
        system_paths.append(write_file(f"{run_number}.txt", format_conll(tokens, predictions)))
    upload_files(files_page, write_file("0.txt", format_conll(tokens, references)), *system_paths)
    submit_field(files_page, "System names", "a a a b b b")
    expect(files_page.locator("#files-comparison")).to_contain_text("names: a, a, a, b, b, b")
    return files_page


def test_six_systems_are_all_visible_and_compared_as_runs(six_runs_page, tmp_path):
    box_bounds = six_runs_page.locator("#files-systems").bounding_box()
    last_link_bounds = six_runs_page.locator("#files-systems a").last.bounding_box()
    box_bottom = box_bounds["y"] + box_bounds["height"]
    assert last_link_bounds["y"] + last_link_bounds["height"] <= box_bottom

    system_b = json.loads(download_text(six_runs_page, "comparison.json"))["b"]
    assert system_b["runs"] == 3
    assert f"± {100 * system_b['sd']:.2f}" in run_code(get_code_snippet(six_runs_page), tmp_path)


def test_latest_view_selection_applies_and_persists_when_scoring_again(six_runs_page):
    page = six_runs_page
    # Delay the request for the first selection until the second selection has been made.
    delayed_routes = []
    page.route("**/queue/join*", delayed_routes.append, times=1)
    page.get_by_role("radio", name="2.txt").click()
    page.get_by_role("radio", name="6.txt").click()
    updating_message = page.locator("#files-updating")
    expect(updating_message).to_be_in_viewport()
    expect(page.locator("#files-report .pending")).to_have_css("opacity", "0.2")
    delayed_routes[0].continue_()
    expect(page.locator("#files-report")).to_contain_text("System: 6.txt.")
    expect(updating_message).to_be_hidden()
    select_option(page, "Slice by", "sentence_length")
    expect(page.locator("#files-slices")).to_contain_text("System names: b. System: 6.txt.")

    submit_field(page, "Beta", "2")

    expect(page.locator("#files-report")).to_contain_text(re.compile("System: 6.txt.*beta=2"))
    expect(page.locator("#files-slices")).to_contain_text("System: 6.txt.")
    expect(page.get_by_role("radio", name="6.txt")).to_be_checked()


def test_brat_files_are_scored_against_a_zipped_directory(files_page, tmp_path):
    reference_directory = write_brat_directory(tmp_path / "references", span_count=2)
    write_brat_directory(tmp_path / "bert", span_count=1)
    archive_path = shutil.make_archive(tmp_path / "bert", "zip", tmp_path, "bert")
    add_files(files_page, "files-references", *reference_directory.iterdir())
    add_files(files_page, "files-systems", archive_path)

    click_button(files_page, "Score files")

    expect(find_f1_scores(files_page, "files-report").first).to_have_text("66.67")
    expect(files_page.locator("#files-mistakes li p")).to_have_text(["Ana saw Rome"] * 2)
    assert "66.67" in run_code(get_code_snippet(files_page), tmp_path)


def test_scoring_works_after_stop_and_closing_the_page_frees_the_corpus(
    open_page, write_tag_file, app_directory, mock_hub
):
    page = open_page("Files")
    score_uploads(page, write_tag_file("slow.txt", SAMPLE_REFERENCES, SAMPLE_PREDICTIONS))
    click_button(page, "Stop")
    expect(page.locator("#files-status")).to_have_text("Stopped.")
    mock_hub.gate.release()

    page.locator("#files-references").get_by_label("Clear").click()
    score_uploads(page, write_tag_file("tracked.txt", SAMPLE_REFERENCES, SAMPLE_PREDICTIONS))
    expect(find_span_micro_f1(page, "files-report")).to_have_text("28.57")
    marker_path = app_directory / "corpus-in-memory"
    assert marker_path.exists()

    page.close()
    wait_until(lambda: not marker_path.exists())


def test_mistakes_are_filtered_before_truncation_and_highlighted(files_page, write_file):
    missed_spans = "a B-PER O\nb O O\n\n" * limits.MAX_DISPLAYED_MISTAKES
    wrong_type = format_conll([list("stuvwxyz")], [["O"] * 7 + ["B-LAW"]], [["O"] * 7 + ["B-PER"]])
    score_uploads(files_page, write_file("many.txt", missed_spans + wrong_type))
    mistakes_panel = files_page.locator("#files-mistakes")
    expect(mistakes_panel).to_contain_text("the first 2,000 of 2,001")

    for label, choice in (("Kind of mistake", "wrong_type"), ("Type of mistake", "LAW")):
        select_option(files_page, "Kind of mistake", "any")
        expect(mistakes_panel.locator("li")).to_have_count(2000)

        select_option(files_page, label, choice)

        expect(mistakes_panel.locator("li p")).to_have_text(["s t u v w x y z"])
        expect(mistakes_panel.locator("mark")).to_have_text("z")
        assert len(download_text(files_page, "mistakes.csv").splitlines()) == 2


def test_training_file_enables_the_seen_slices(files_page, write_tag_file, write_file, tmp_path):
    training_path = write_file("train.txt", "Ana B-PER\nSilva I-PER\nleft O\n")
    add_files(files_page, "files-train", training_path)
    find_field(files_page, "Reference column").fill("3")  # The training file has no column 3.
    find_field(files_page, "Prediction column").fill("2")
    score_uploads(files_page, write_tag_file("both.txt", SAMPLE_PREDICTIONS, SAMPLE_REFERENCES))
    training_note = re.compile("train.txt: .* column 2")
    expect(files_page.locator("#files-comparison")).to_contain_text(training_note)

    # The chart's text is the name, the F1 and the support of each slice.
    chart = files_page.locator("#files-slices .bars")
    select_option(files_page, "Slice by", "seen")
    expect(chart.locator("> span:not(.track)")).to_have_text(
        ["seen", "100.00", "1", "unseen", "0.00", "2"]
    )
    assert "unseen" in run_code(get_code_snippet(files_page), tmp_path)
    select_option(files_page, "Slice by", "span_length")
    expect(chart.locator("> span:not(.track)")).to_have_text(["1", "0.00", "1", "2", "66.67", "2"])


def test_spans_with_scores_have_a_threshold_curve(files_page, write_file):
    text = "Ana saw Rome"
    correct_span = {"start": 0, "end": 3, "label": "PER"}
    spurious_span = {"start": 4, "end": 7, "label": "LOC"}
    predicted_spans = [correct_span | {"score": 0.9}, spurious_span | {"score": 0.2}]
    reference_line = json.dumps({"text": text, "spans": [correct_span]})
    prediction_line = json.dumps({"text": text, "spans": predicted_spans})
    score_uploads(
        files_page,
        write_file("gold.jsonl", reference_line),
        write_file("system.jsonl.gz", gzip.compress(prediction_line.encode())),
    )

    curve = files_page.locator("#files-report .curve polyline")
    expect(curve).to_have_attribute("points", "100.0,50.0 100.0,0.0")
    assert json.loads(download_text(files_page, "thresholds.json"))["min_score"] == 0.9

    find_field(files_page, "Min score").fill("0.5")
    click_button(files_page, "Score files")
    expect(find_f1_scores(files_page, "files-report")).to_have_text(["100.00"] * 2)


def test_normalize_mentions_and_text_column_apply_to_the_scores(open_page, write_file):
    record = {
        "body": "Ana saw Rome",
        "translation": "Ana vio Roma",
        "references": [{"start": 0, "end": 3, "label": "PER"}],
        "predictions": [{"text": "ANA", "label": "PER"}],
    }
    page = open_page("Files")
    upload_files(page, write_file("both.jsonl", json.dumps(record)))
    click_button(page, "Settings")
    find_field(page, "Normalize mentions").check()
    submit_field(page, "Text column", "body")

    expect(find_f1_scores(page, "files-report")).to_have_text(["100.00"] * 2)
    assert "normalize_mentions=True" in get_code_snippet(page)


def test_align_tokens_scores_another_tokenization(open_page, write_file):
    page = open_page("Files")
    references = write_file("references.txt", "I PRON\nca AUX\nn't PART\ngo VERB\n")
    score_uploads(page, references, write_file("system.txt", "I PRON\ncan't AUX\ngo VERB\n"))
    expect(page.locator("#files-status")).to_contain_text("“Align tokens")

    click_button(page, "Settings")
    find_field(page, "Align tokens").check()
    click_button(page, "Score files")

    expect(find_f1_scores(page, "files-report").first).to_have_text("57.14")


def test_browser_rejects_an_oversized_upload(files_page, oversized_file, write_tag_file):
    for box in ("references", "train"):
        file_input = wait_until_ready(files_page.locator(f"#files-{box} input[type=file]"))
        file_input.set_input_files(oversized_file)
        message = files_page.locator(f"#files-{box} #oversized")
        expect(message).to_contain_text("big.txt exceeds 20 MB")
        expect(files_page.locator("#oversized")).to_be_in_viewport()

    upload_files(files_page, write_tag_file("small.txt", SAMPLE_REFERENCES))
    expect(files_page.locator("#oversized")).to_be_hidden()


def test_too_many_sentences_show_an_error(files_page, write_file):
    text = "a O O\nb B-X B-X\n\n" * (limits.MAX_ROWS + 1)
    score_uploads(files_page, write_file("long.txt", text))
    expect(files_page.locator("#files-status")).to_contain_text("at most 50,000 sentences")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("999999", "at most 10,000 resamples"), ("x", "“Resamples” must be")],
)
def test_invalid_resamples_show_an_error(files_page, write_tag_file, text, expected_message):
    find_field(files_page, "Resamples").fill(text)
    score_uploads(files_page, write_tag_file("both.txt", SAMPLE_REFERENCES, SAMPLE_PREDICTIONS))
    expect(files_page.locator("#files-status")).to_contain_text(expected_message)


def test_server_rejects_an_oversized_upload(shared_page, oversized_file):
    url = f"{shared_page.url}gradio_api/upload"
    response = httpx.post(url, files={"files": oversized_file.read_bytes()}, trust_env=False)
    assert response.status_code == 413


def post_event_input(page, value):
    return page.request.post(f"{page.url}gradio_api/queue/join", data={"data": [value]})


def test_server_rejects_a_url_as_a_file_path(shared_page, mock_hub):
    remote_file = {"path": f"{mock_hub.url}/a", "meta": {"_type": "gradio.FileData"}}
    assert post_event_input(shared_page, remote_file).status == 400


def test_server_rejects_an_oversized_request(shared_page):
    assert post_event_input(shared_page, "a" * limits.MAX_REQUEST_BYTES).status == 413
