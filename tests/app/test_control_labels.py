"""The translation of library messages into the app's control labels."""

import ast

import pytest

import seqmm
from seqmm.app.control_labels import CHOICE_ARGUMENTS, HINT_OVERRIDES, NoticeTranslator
from seqmm.engine.exceptions import Notice
from seqmm.engine.option_parsers import ROLE_CHOICES
from seqmm.engine.tags import SCHEME_PREFIXES
from seqmm.io.input_table import CUSTOM_FORMAT_HINT
from tests.support.paths import REPOSITORY_ROOT

# The library builds these codes from a role, so they are not literals in its source.
FORMATTED_CODES = {"missing_reference_column", "missing_prediction_column"}


def collect_library_codes():
    """Return each string literal that the package passes as the keyword `code`."""
    codes = set()
    for path in REPOSITORY_ROOT.glob("seqmm/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_code_keyword = isinstance(node, ast.keyword) and node.arg == "code"
            if is_code_keyword and isinstance(node.value, ast.Constant):
                codes.add(node.value.value)
    return codes


def test_every_hint_override_has_a_code_of_the_library():
    overridden_codes = set().union(*HINT_OVERRIDES.values())
    assert overridden_codes - FORMATTED_CODES <= collect_library_codes()


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("Set `label_names`.", "Set “Label names”."),
        ("Set `mask_labels=['[PAD]']`.", "Set “Mask labels: ['[PAD]']”."),
        ('Set `reader="tag-lines"`.', "Set “Reader: tag-lines”."),
        ("Set `header=True`.", "Set “Header: yes”."),
        ("Set `suffix=True`.", "Set “Suffix: yes”."),
        ("Set `spans=True`.", "Set “Spans: lenient”."),
        ("Set `spans=False`.", "Set “Spans: no spans”."),
        ("Set `scheme`.", "Set “Spans”."),
        ('Set `scheme="IO"`.', "Set “Spans: unprefixed types (IO)”."),
        ('Set `scheme="IOB2"`.', "Set “Spans: strict IOB2”."),
    ],
)
def test_translate_replaces_options_with_control_labels(text, expected_text):
    assert NoticeTranslator("files", keywords=()).translate(text) == expected_text


@pytest.mark.parametrize(
    ("keywords", "expected_text"),
    [((), "Failed. Remove it."), (("model",), "Failed. Remove it. Set “Model”.")],
)
def test_translate_keeps_a_hint_only_if_the_tab_has_its_control(keywords, expected_text):
    notice = Notice("Failed.", code="example", hint=["Remove it.", "Set `model`."])
    assert NoticeTranslator("files", keywords).translate(notice) == expected_text


def test_translate_replaces_a_hint_that_applies_only_to_python():
    with pytest.raises(seqmm.InputError) as error:
        seqmm.score_spans(references=[[(0, 3, "PER")]], predictions=[[("Ana", "PER")]])

    text = NoticeTranslator("files", keywords=()).translate(error.value.notice)

    assert error.value.code == "texts_required"
    assert text.endswith('Add a column "text" with the text of each record.')


def test_translate_replaces_the_hint_on_custom_formats():
    notice = Notice("Failed.", code="example", hint=CUSTOM_FORMAT_HINT)
    text = NoticeTranslator("files", keywords=()).translate(notice)
    assert text == "Failed. For an unsupported format, use the library."


@pytest.mark.parametrize(("tab_name", "suggests_model"), [("hub", True), ("files", False)])
def test_translate_applies_the_hint_overrides_of_its_tab_only(write_file, tab_name, suggests_model):
    with pytest.raises(seqmm.InputError) as error:
        seqmm.read_files(write_file("references.txt", "Ana B-PER\nleft O\n"))

    translator = NoticeTranslator(tab_name, keywords=("prediction_column", "model"))

    assert ("“Model”" in translator.translate(error.value.notice)) is suggests_model


def test_translate_does_not_suggest_a_model_if_the_tab_has_none(write_file):
    with pytest.raises(seqmm.InputError) as error:
        seqmm.read_files(write_file("references.txt", "Ana B-PER\nleft O\n"))

    text = NoticeTranslator("hub", keywords=["prediction_column"]).translate(error.value.notice)

    assert text.endswith("Set “Prediction column”.")


@pytest.mark.parametrize("keyword", ["token_offsets", "utf16"])
def test_role_dropdown_offers_every_choice(keyword):
    assert CHOICE_ARGUMENTS[keyword] == {choice: {keyword: choice} for choice in ROLE_CHOICES}


def test_spans_dropdown_offers_every_scheme():
    offered_schemes = {arguments.get("scheme") for arguments in CHOICE_ARGUMENTS["spans"].values()}
    assert offered_schemes >= set(SCHEME_PREFIXES)
