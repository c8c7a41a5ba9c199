"""Inputs and helpers that several of the app's test modules use."""

import html
import re
from contextlib import chdir, redirect_stdout
from io import StringIO

# Labels that HTML, Markdown, JavaScript, a template or a spreadsheet would interpret.
MARKUP_LABELS = [
    "<img/src=x/onerror=window.ran=1>",
    "$$x^2$$",
    "${window.ran=1}",
    "{{value}}",
    "=1+1",
]


def assert_markup_was_not_interpreted(page):
    assert page.evaluate("window.ran") is None
    assert page.locator(".katex, .html-container img").count() == 0


def run_code(source, working_directory="."):
    """Execute Python `source`, and return its standard output."""
    with chdir(working_directory), redirect_stdout(StringIO()) as output:
        exec(source, {})
    return output.getvalue()


def extract_text(markup):
    """Return the text of HTML `markup`, without subscripts."""
    return html.unescape(re.sub(r"<sub>.*?</sub>|<.*?>", "", markup))


def write_brat_directory(directory, span_count):
    """Write two identical brat documents, each with the first `span_count` of two spans."""
    annotation_lines = ["T1\tPER 0 3\tAna\n", "T2\tLOC 8 12\tRome\n"]
    directory.mkdir()
    (directory / "annotation.conf").write_text("[entities]\n")
    for name in ("one", "two"):
        (directory / f"{name}.txt").write_text("Ana saw Rome")
        (directory / f"{name}.ann").write_text("".join(annotation_lines[:span_count]))
    return directory
