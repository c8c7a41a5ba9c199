"""Files with one sentence of tags, label ids or word/TAG items per line."""

import pytest

import seqmm
from tests.io.expectations import SAMPLE_SPAN_F1, expect_input_error
from tests.io.layouts import TAG_FORMATS
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
    format_conll,
)

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

WORD_TAG_TEXT = "1/2/NUM and/or/CCONJ //SYM\nok/INTJ ,/PUNCT now/ADV\n"


@pytest.mark.parametrize(
    ("delimiter", "number_format"), [(" ", "{}"), (",", "{}"), ("\t", "{:.1f}"), (" ", "{:.18e}")]
)
@pytest.mark.parametrize("padded_length", [0, 5])
def test_lines_of_label_ids_are_sentences(write_file, delimiter, number_format, padded_length):
    def format_id_lines(tag_rows, padding_id):
        lines = []
        for label_ids in encode_tags(tag_rows):
            padding = [padding_id] * (padded_length - len(label_ids))
            lines.append(delimiter.join(map(number_format.format, label_ids + padding)) + "\n")
        return "".join(lines)

    reference_path = write_file("a", format_id_lines(SAMPLE_REFERENCES, padding_id=-100))
    prediction_path = write_file("b", format_id_lines(SAMPLE_PREDICTIONS, padding_id=0))

    report = seqmm.score_files(reference_path, prediction_path, label_names=LABEL_NAMES)

    assert report["span_micro_f1"] == SAMPLE_SPAN_F1
    assert report["tokens"] == 11
    assert report["sequences"] == 3


def test_truncated_tag_lines_require_allow_truncated(write_file):
    truncated_rows = [tags[:4] for tags in SAMPLE_PREDICTIONS]
    reference_path = write_file("a", format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES))
    prediction_path = write_file("b", TAG_FORMATS["tag-lines"](SAMPLE_TOKENS, truncated_rows))

    with expect_input_error("token_mismatch", "line 13 has 'now'.*line 3.*`allow_truncated=True`"):
        seqmm.score_files(reference_path, prediction_path)
    report = seqmm.score_files(reference_path, prediction_path, allow_truncated=True)
    assert report["unpredicted"] == 1


def test_word_tag_item_is_split_at_its_last_slash(write_file):
    path = write_file("a", WORD_TAG_TEXT)
    assert seqmm.read_files(path, path).tokens[0] == ["1/2", "and/or", "/"]


def test_word_tag_reader_raises_on_an_item_without_a_tag(write_file):
    untagged_path = write_file("b", WORD_TAG_TEXT.replace("/ADV", ""))
    with expect_input_error("invalid_word_tag_item", "line 2: .*word/TAG.*'now'"):
        seqmm.score_files(write_file("a", WORD_TAG_TEXT), untagged_path)


def test_score_files_raises_on_a_single_word_tag_file(write_file):
    with expect_input_error("missing_prediction_column"):
        seqmm.score_files(write_file("a", WORD_TAG_TEXT))


def test_word_tag_reader_accepts_an_underscore_delimiter(write_file):
    path = write_file("a", "a_b_X c_NOUN\n")
    assert seqmm.score_files(path, path, reader="word-tag", delimiter="_")["tokens"] == 2
