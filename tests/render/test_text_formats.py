"""Reports in every text format, and the escaping of labels in each."""

import csv
import io
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

import seqmm
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES

SPECIAL_LABELS = [
    "<b>x</b>",
    "=1+1",
    "a|b",
    "$$x$$",
    "[a](b)",
    "*_x_*",
    "\\input{x}%&",
    "\x1b[2J",
    "한국어",
    "a\nb",
]


class HtmlContent(HTMLParser):
    """The element names and the text of an HTML fragment."""

    def __init__(self, html):
        super().__init__()
        self.element_names = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.element_names.add(tag)

    def handle_data(self, data):
        self.text += data


def parse_rendered_markup(report, output_format):
    if output_format == "html":
        return HtmlContent(report._repr_html_().replace("<span>$</span>", "$"))
    return HtmlContent(MarkdownIt().enable("table").render(report.render(output_format)))


@pytest.fixture(scope="module")
def special_label_report():
    return seqmm.score(references=SPECIAL_LABELS, predictions=SPECIAL_LABELS)


def test_table_shows_the_scores_in_percent(detailed_report):
    lines = [" ".join(line.split()) for line in str(detailed_report).splitlines()]
    type_row_pattern = r"PER 50.00 100.00 66.67 \S+ to \S+ 83.33 1 1 1 0"
    assert any(re.fullmatch(type_row_pattern, line) for line in lines)
    assert any(line.startswith("micro without O 60.00 60.00 60.00") for line in lines)


def test_data_frame_equals_the_flat_scores(detailed_report):
    frame = detailed_report.to_pandas().set_index(["level", "kind", "name"])
    assert frame.loc[("span", "average", "macro"), "f1_low"] == detailed_report["span_macro_f1_low"]
    assert frame.loc[("token", "label", "B-LOC"), "fp"] == detailed_report["label/B-LOC/fp"] == 1
    assert frame.loc[("span", "error", "spurious"), "support"] == 1


def test_signature_lists_only_options_that_affect_scores():
    report = seqmm.score(
        references=SAMPLE_REFERENCES,
        predictions=SAMPLE_PREDICTIONS,
        scheme="bio",
        mode="strict",
        exclude_labels=["O"],
        per_label=False,
    )
    settings = "spans:strict|zero_division:0|exclude_labels:O|scheme:IOB2"
    assert report.signature == f"seq_micro_macro:{seqmm.__version__}|{settings}"


def test_span_confusions_include_spurious_spans(detailed_report):
    expected = {("PER", "PER"): 1, ("LOC", "PER"): 1, ("LOC", "LOC"): 1, (None, "LOC"): 1}
    assert detailed_report.confusions("span") == expected
    assert "(spurious)" in detailed_report.render(confusions=5)


@pytest.mark.parametrize(
    ("arguments", "code", "expected_text"),
    [
        ({"format": "yaml"}, "unknown_output_format", "'yaml'"),
        ({"width": 80}, "unknown_display_option", "'width'"),
        ({"digits": 11}, "invalid_digits", "got 11"),
    ],
)
def test_render_raises_on_invalid_argument(detailed_report, arguments, code, expected_text):
    with pytest.raises(seqmm.InputError, match=expected_text) as raised:
        detailed_report.render(**arguments)
    assert raised.value.code == code


def test_plain_text_escapes_control_characters(special_label_report):
    text = str(special_label_report)
    assert "\x1b" not in text
    assert "a\\nb" in text


def test_plain_text_aligns_wide_characters(special_label_report):
    _headline, table, *_ = str(special_label_report).split("\n\n")
    _title, *lines = table.splitlines()
    line_count = len(SPECIAL_LABELS) + 3  # The header and two rules enclose the label rows.
    assert len({cell_len(line) for line in lines[:line_count]}) == 1


@pytest.mark.parametrize("output_format", ["html", "markdown"])
def test_labels_are_not_interpreted_as_markup(special_label_report, output_format):
    plain_report = seqmm.score(references=["a"], predictions=["a"])
    content = parse_rendered_markup(special_label_report, output_format)
    assert content.element_names == parse_rendered_markup(plain_report, output_format).element_names
    for label in filter(str.isprintable, SPECIAL_LABELS):
        assert label in content.text
    assert "$$" not in special_label_report.render(output_format)


@pytest.mark.parametrize(
    "expected_text",
    [r"\textbackslash{}input\{x\}\%\& & 100.00", r"\$\$x\$\$ &", "\n{[}a](b) &", "\n{*}\\_x"],
)
def test_latex_escapes_special_characters(special_label_report, expected_text):
    assert expected_text in special_label_report.render("latex")


def test_csv_escapes_spreadsheet_formulas(special_label_report):
    rows = list(csv.DictReader(io.StringIO(special_label_report.render("csv"))))
    label_names = {row["name"] for row in rows[: len(SPECIAL_LABELS)]}
    assert label_names == set(SPECIAL_LABELS) - {"=1+1"} | {"'=1+1"}
