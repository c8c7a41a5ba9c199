"""The "Try it" tab in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from seqmm.app import limits
from seqmm.app.try_tab import LESSONS
from tests.app.helpers import MARKUP_LABELS, assert_markup_was_not_interpreted, run_code
from tests.browsing import (
    DARK_PHONE,
    PHONE_WIDTH,
    click_button,
    fill_textboxes,
    find_f1_scores,
    find_field,
    find_span_micro_f1,
    get_code_snippet,
    get_scroll_width,
    launch_browser_and_app,
    open_sessions,
    select_option,
    select_tab,
    upload_files,
)
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
)

pytestmark = [pytest.mark.browser, pytest.mark.slow]

FIRST_EXAMPLE_TITLE = "John Smith lives"
FIRST_EXAMPLE_EXPLANATION = "Every tag is correct"
# The predictions of the first example, with the last tag changed.
EDITED_PREDICTIONS = "B-PERSON I-PERSON O O B-LOCATION O"


@pytest.fixture(scope="module")
def browser_and_url(mock_hub, app_directory):
    with launch_browser_and_app(app_directory, mock_hub) as browser_and_url:
        yield browser_and_url


@pytest.fixture(scope="module")
def shared_page(browser_and_url):
    """One page with open settings, because opening a page takes as long as most tests."""
    with open_sessions(*browser_and_url) as open_session:
        page = open_session()
        click_button(page, "Settings")
        yield page


@pytest.fixture
def try_page(shared_page):
    """The shared page, with every control reset by loading the first example."""
    load_first_example(shared_page)
    return shared_page


def load_first_example(page):
    click_button(page, FIRST_EXAMPLE_TITLE)
    expect(page.locator("#try-summary")).to_contain_text(FIRST_EXAMPLE_EXPLANATION)


def find_summary_scores(page):
    return find_f1_scores(page, "try-summary")


def test_page_opens_with_scores_and_an_edit_affects_only_its_session(open_page, try_page):
    page = open_page()
    expect(find_summary_scores(page)).to_have_text(["100.00"] * 6)
    expect(page.locator("#try-summary")).to_contain_text(FIRST_EXAMPLE_EXPLANATION)

    find_field(page, "Predictions").fill(EDITED_PREDICTIONS)

    expected_scores = ["83.33", "76.00", "85.71", "75.00", "50.00", "50.00"]
    expect(find_summary_scores(page)).to_have_text(expected_scores)
    expect(page.locator("#try-summary")).not_to_contain_text(FIRST_EXAMPLE_EXPLANATION)
    expect(page.locator(".token.incorrect")).to_have_text("YorkI-LOCATION✗ O")
    expect(page.locator(".formulas").first).to_contain_text("5 + 1 + 1) = 83.33%")
    expect(page.locator("#try-details .chart")).to_have_count(1)
    expect(page.locator("#try-details")).to_contain_text("Most frequent token confusions")
    assert "Accuracy: 83.33" in run_code(get_code_snippet(page))
    expect(find_summary_scores(try_page)).to_have_text(["100.00"] * 6)


def test_result_is_not_stale_after_pasting_identical_text(try_page):
    find_field(try_page, "Predictions").fill(EDITED_PREDICTIONS)
    expect(find_summary_scores(try_page).first).to_have_text("83.33")
    expect(try_page.locator("body")).not_to_have_attribute("data-stale-try", "")

    # Gradio emits no change event for this, so no new result would clear the flag.
    find_field(try_page, "Predictions").fill(EDITED_PREDICTIONS)

    assert try_page.locator("body").get_attribute("data-stale-try") is None


def test_restore_button_returns_to_the_input_from_before_several_examples(open_page):
    page = open_page()
    find_field(page, "Predictions").fill(EDITED_PREDICTIONS)
    expect(find_summary_scores(page).first).to_have_text("83.33")
    load_first_example(page)
    click_button(page, "POS tags")
    expect(page.locator("#try-summary")).to_contain_text("false negative for ADV")

    click_button(page, "Restore my input")

    expect(find_field(page, "Predictions")).to_have_value(EDITED_PREDICTIONS)
    expect(find_summary_scores(page).first).to_have_text("83.33")
    expect(page.get_by_role("button", name="Restore my input")).to_be_hidden()


def test_no_typed_input_is_lost_by_examples_restoring_or_a_reload(open_page):
    page = open_page()
    predictions = find_field(page, "Predictions")
    predictions.fill(EDITED_PREDICTIONS)
    load_first_example(page)
    page.reload()
    second_predictions = "O O O O O O"
    expect(page.get_by_role("button", name="Restore my input")).to_be_visible()
    find_field(page, "Predictions").fill(second_predictions)
    expect(find_summary_scores(page).first).to_have_text("33.33")

    for expected_text, expected_score in (
        (EDITED_PREDICTIONS, "83.33"),
        (second_predictions, "33.33"),
    ):
        click_button(page, "Restore my input")
        expect(predictions).to_have_value(expected_text)
        expect(find_summary_scores(page).first).to_have_text(expected_score)


def test_empty_first_line_is_reported_with_its_number(try_page):
    fill_textboxes(try_page, references="\nO B-X", predictions="B-X O\nO B-X")
    expect(try_page.locator("#try-error")).to_contain_text("References, line 1: the line is empty")


def test_highlighted_option_is_visible_in_dark_mode(open_page):
    page = open_page(color_scheme="dark")
    find_field(page, "Spans").click()
    page.keyboard.press("ArrowDown")

    highlighted_option = page.locator("[role=option].active")
    expect(highlighted_option).to_have_css("background-color", "rgba(59, 125, 216, 0.4)")


def test_copy_button_copies_the_code_snippet(try_page):
    try_page.context.grant_permissions(["clipboard-read"])
    click_button(try_page, "Copy")
    assert try_page.evaluate("navigator.clipboard.readText()") == get_code_snippet(try_page)


def test_run_history_and_analytics_are_disabled(shared_page):
    config = shared_page.request.get(f"{shared_page.url}config").json()
    assert config["run_history"] is False
    assert config["analytics_enabled"] is False


def test_hub_tab_has_no_model_control_if_the_app_has_no_models(shared_page):
    components = shared_page.request.get(f"{shared_page.url}config").json()["components"]
    element_ids = {component["props"].get("elem_id") for component in components}
    assert "hub-dataset" in element_ids
    assert "hub-model" not in element_ids


def test_python_lists_are_scored(try_page):
    references = ["B-PER", "I-PER", "O", "O", "B-LOC", "I-LOC"]
    predictions = [*references[:-1], "O"]
    fill_textboxes(try_page, references=str(references), predictions=str(predictions))
    token_macro_f1 = find_summary_scores(try_page).nth(1)
    expect(token_macro_f1).to_have_text("76.00")


def test_comma_separated_tags_are_scored(try_page):
    fill_textboxes(try_page, references="B-LOC, I-LOC, I-LOC", predictions="B-LOC, I-LOC, B-LOC")
    span_micro_f1 = find_summary_scores(try_page).nth(-2)
    expect(span_micro_f1).to_have_text("0.00")


def test_zero_instead_of_o_is_reported_with_its_sequence(try_page):
    fill_textboxes(try_page, references="B-PER O\nO B-LOC O", predictions="B-PER O\nO B-LOC 0")
    expect(try_page.locator("#try-result")).to_contain_text(re.compile("span.*'0'.*sequence 2"))


def test_ids_are_scored_as_spans_once_label_names_are_set(try_page):
    fill_textboxes(
        try_page,
        tokens=json.dumps(SAMPLE_TOKENS),
        references=str(encode_tags(SAMPLE_REFERENCES)),
        predictions=str(encode_tags(SAMPLE_PREDICTIONS)),
    )
    select_option(try_page, "Spans", "lenient")
    expect(try_page.locator("#try-error")).to_contain_text("“Label names”")

    find_field(try_page, "Label names").fill(", ".join(LABEL_NAMES))
    expect(find_span_micro_f1(try_page, "try-summary")).to_have_text("28.57")

    find_field(try_page, "Label map").fill("LOC=PER")
    expect(find_span_micro_f1(try_page, "try-summary")).to_have_text("57.14")
    assert "57.14" in run_code(get_code_snippet(try_page))


def test_error_replaces_the_scores_and_keeps_the_input(try_page):
    find_field(try_page, "Predictions").fill("O O")
    expect(try_page.locator("#try-error")).to_contain_text("Predictions, line 1")
    expect(find_field(try_page, "Predictions")).to_have_value("O O")
    expect(find_summary_scores(try_page)).to_have_count(0)


@pytest.mark.parametrize(
    ("tokens", "expected_message"),
    [
        ("a b", "6 tags, but 2 tokens on line 1 of Tokens"),
        ("a " * limits.MAX_TEXTBOX_CHARACTERS, "at most 20,000 characters"),
    ],
    ids=["too few", "too long"],
)
def test_invalid_tokens_show_an_error(try_page, tokens, expected_message):
    find_field(try_page, "Tokens").fill(tokens)
    expect(try_page.locator("#try-error")).to_contain_text(expected_message)


def test_words_in_the_tag_textboxes_show_an_error(try_page):
    fill_textboxes(try_page, references="Ana B-PER\nleft O", predictions="Ana B-PER\nleft O")
    expect(try_page.locator("#try-error")).to_contain_text("a word, such as 'Ana', with its tag")


@pytest.mark.filterwarnings("ignore:.*'B-B'")  # This label is declared but does not occur.
def test_pasted_settings_apply_to_the_scores_and_the_token_markers(try_page):
    fill_textboxes(
        try_page,
        references="[np.int64(0), np.int64(1), np.int64(2), np.int64(3)]",
        predictions="0\uff0c1\uff0c0\uff0c0",
    )
    expect(try_page.locator("#try-summary")).to_contain_text("names in “Label names”")

    id2label = "id2label = {0: 'O', 1: 'B-A', 2: 'I-A', 3: '[PAD]', 4: 'B-B'}"
    find_field(try_page, "Label names").fill(id2label)
    find_field(try_page, "Mask labels").fill("[PAD]")
    find_field(try_page, "Labels").fill("O, B-A, I-A, B-B")
    find_field(try_page, "Zero division").fill("nan")
    find_field(try_page, "Partial credit").check()
    select_option(try_page, "Spans", "strict IOB2")

    both_settings = re.compile("nan.*mode='strict'|strict.*nan")
    expect(try_page.locator("#try-details")).to_contain_text(both_settings)
    expect(try_page.locator(".python")).to_contain_text("partial=True")
    expect(try_page.locator(".token.incorrect")).to_have_text("3I-A✗ O")
    expect(try_page.locator(".formulas").first).to_contain_text(") / 3 = 55.56%")
    assert "55.56" in run_code(get_code_snippet(try_page))


def test_every_example_is_scored_without_overflow_on_a_phone_screen(open_page):
    page = open_page(**DARK_PHONE)
    titles = list(LESSONS)[1:]
    expected_last_scores = ["0.00", "50.00", "0.00", "50.00", "60.00", "50.00"]
    for title, expected_score in zip(titles, expected_last_scores, strict=True):
        click_button(page, title)

        expect(page.locator("#try-summary")).to_contain_text(LESSONS[title]["explanation"])
        expect(find_summary_scores(page).first).to_be_in_viewport()
        expect(page.locator(".token b")).to_have_text(LESSONS[title]["tokens"].split())
        expect(find_summary_scores(page).last).to_have_text(expected_score)
        assert get_scroll_width(page) <= PHONE_WIDTH
        for f1_header in page.get_by_role("columnheader", name="F1", exact=True).all():
            bounds = f1_header.bounding_box()
            assert bounds["x"] + bounds["width"] <= PHONE_WIDTH - 10


def test_chart_shows_cjk_labels_as_text(try_page):
    fill_textboxes(try_page, references="B-인물 B-地点", predictions="B-인물 O")
    expect(try_page.locator(".bars")).to_contain_text("B-地点")
    assert try_page.locator(".chart img").count() == 0


def test_tab_key_outlines_the_focused_control_and_leaves_dropdowns_closed(open_page):
    page = open_page(color_scheme="dark")
    text_color = page.locator("h1").evaluate("element => getComputedStyle(element).color")
    find_field(page, "References").focus()

    for label in ("Predictions", "Spans", "Settings"):
        page.keyboard.press("Tab")
        outline = page.locator(":focus").evaluate(
            "element => [getComputedStyle(element).outlineStyle,"
            " getComputedStyle(element).outlineColor]"
        )
        assert outline == ["solid", text_color], label

    expect(page.locator(":focus")).to_contain_text("Settings")
    expect(page.get_by_role("listbox")).to_have_count(0)


def test_typed_input_and_uploads_survive_a_lost_connection(open_page, write_tag_file):
    page = open_page("Files")
    upload_files(page, write_tag_file("both.txt", SAMPLE_REFERENCES, SAMPLE_PREDICTIONS))
    select_tab(page, "Try it")
    select_option(page, "Spans", "no spans")
    expect(find_summary_scores(page)).to_have_count(4)
    click_button(page, "Settings")
    find_field(page, "Label map").fill("A=NAME")

    page.context.set_offline(True)
    find_field(page, "Tokens").fill("")
    expect(page.locator("#try-stale")).to_be_visible()
    fill_textboxes(page, references="B-A O", predictions="O O")
    with page.expect_event("load"):
        page.context.set_offline(False)

    expect(find_summary_scores(page)).to_have_text(["50.00", "33.33", "0.00", "0.00"])
    expect(page.locator("#try-stale")).to_be_hidden()
    # The reload closes the settings. They still apply, and an example still resets them.
    expect(page.locator("#try-details")).to_contain_text("B-NAME")
    settings_button = page.get_by_role("button", name="Settings").locator("visible=true")
    expect(settings_button).to_contain_text("Settings (Label map: A=NAME)")
    load_first_example(page)
    expect(settings_button).not_to_contain_text("Label map")
    fill_textboxes(page, references="B-A O", predictions="B-A O")
    expect(page.locator("#try-details")).to_contain_text("B-A")

    select_tab(page, "Files")
    page.reload()
    click_button(page, "Score files")
    expect(find_span_micro_f1(page, "files-report")).to_have_text("28.57")


def test_markup_in_typed_input_is_displayed_as_text(try_page):
    text = json.dumps(MARKUP_LABELS)
    fill_textboxes(try_page, tokens=text, references=text, predictions=text)

    expected_tags = []
    for label in MARKUP_LABELS:
        expected_tags += [label, label]  # the reference and the prediction
    expect(try_page.locator(".token .tag")).to_have_text(expected_tags)
    expect(try_page.locator(".token b")).to_have_text(MARKUP_LABELS)
    assert_markup_was_not_interpreted(try_page)
