"""Helpers that serve the app in a subprocess and operate it in Chromium."""

import re
import shutil
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.availability import skip_unless_ci
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import serve_app

TIMEOUT_SECONDS = 40
POLL_INTERVAL_SECONDS = 0.05
PHONE_WIDTH = 390
DARK_PHONE = {"viewport": {"width": PHONE_WIDTH, "height": 800}, "color_scheme": "dark"}
# These prevent Chromium from contacting any host other than the app.
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=1000 * TIMEOUT_SECONDS)


@contextmanager
def launch_chromium():
    """Yield a headless browser."""
    executable_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable_path:
        skip_unless_ci("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=CHROMIUM_FLAGS)


@contextmanager
def launch_browser_and_app(directory, mock_hub, preamble=""):
    """Yield a browser and the URL of an app that reads from `mock_hub`.

    The app runs in `directory`, and executes the Python source `preamble` before app.py.
    """
    app_source = (REPOSITORY_ROOT / "app.py").read_text(encoding="utf-8")
    (directory / "app.py").write_text(preamble + app_source, encoding="utf-8")
    environment = mock_hub.environment | {"GRADIO_TEMP_DIR": str(directory / "uploads")}
    with launch_chromium() as browser, serve_app(directory, environment) as url:
        yield browser, url


@contextmanager
def open_sessions(browser, url):
    """Yield a function that opens the app in a new session, optionally at a given tab.

    On exit, close all sessions, and assert that none sent a request to another host.
    """
    contexts = []
    external_urls = []

    def record_external_request(request):
        if request.url.startswith("http") and urlsplit(request.url).hostname != "127.0.0.1":
            external_urls.append(request.url)

    def open_page(tab_title=None, **context_options):
        context = browser.new_context(**context_options)
        contexts.append(context)
        page = context.new_page()
        page.on("request", record_external_request)
        page.goto(url)
        page.wait_for_selector("#try-summary .card")
        if tab_title:
            select_tab(page, tab_title)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not external_urls


def wait_until_ready(control):
    """Wait for three frames, and return `control`. Gradio resets a new control after one frame."""
    control.evaluate(
        """async () => {
          for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
        }"""
    )
    return control


def wait_until(predicate):
    """Poll `predicate` until it is true. Use it for server state, which `expect` cannot observe."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline, f"the condition is false after {TIMEOUT_SECONDS} s"
        time.sleep(POLL_INTERVAL_SECONDS)


def find_field(page, label):
    """Return the first visible input whose label starts with `label`."""
    candidates = page.get_by_label(re.compile(rf"^\s*{label}")).locator("visible=true")
    return wait_until_ready(candidates.and_(page.locator("input, textarea")).first)


def find_f1_scores(page, panel_id):
    """Locate micro and macro F1 for tokens, for tokens without O and for spans, in that order."""
    return page.locator(f"#{panel_id} strong")


def find_span_micro_f1(page, panel_id):
    """Locate span micro F1 in a panel that has all six F1 scores."""
    return find_f1_scores(page, panel_id).nth(4)


def select_tab(page, title):
    page.get_by_role("tab", name=title).click()


def click_button(page, name):
    page.get_by_role("button", name=name).locator("visible=true").click()


def select_option(page, label, option):
    """Select `option` in the dropdown whose label starts with `label`."""
    dropdown = find_field(page, label)
    dropdown.click()
    option_list = page.locator(f"#{dropdown.get_attribute('aria-controls')}")
    option_list.get_by_role("option", name=option, exact=True).click()


def submit_field(page, label, text):
    """Enter `text` in a field, and press Enter."""
    find_field(page, label).fill(text)
    find_field(page, label).press("Enter")


def fill_textboxes(page, *, tokens="", references, predictions):
    """Fill the three text boxes of the "Try it" tab."""
    find_field(page, "Tokens").fill(tokens)
    find_field(page, "References").fill(references)
    find_field(page, "Predictions").fill(predictions)


def add_files(page, box_id, *paths):
    """Upload `paths` to an empty upload box, and wait until it lists them."""
    wait_until_ready(page.locator(f"#{box_id} input[type=file]")).set_input_files(paths)
    expect(page.locator(f"#{box_id} .file-preview tr")).to_have_count(len(paths))


def upload_files(page, references, *systems):
    """Upload the inputs of the "Files" tab."""
    add_files(page, "files-references", references)
    if systems:
        add_files(page, "files-systems", *systems)


def download_text(page, file_name):
    """Click a download link, and return the file's text."""
    with page.expect_download() as download_event:
        page.get_by_role("link", name=file_name).locator("visible=true").click()
    return download_event.value.path().read_text(encoding="utf-8")


def get_code_snippet(page):
    """Return the Python code that the current tab shows."""
    return page.locator(".python").locator("visible=true").text_content()


def get_scroll_width(page):
    return page.evaluate("document.documentElement.scrollWidth")
