"""PubTator files."""

import pytest

import seqmm
from tests.io.expectations import SAMPLE_SPAN_F1, expect_input_error
from tests.io.layouts import format_pubtator_document, iter_documents
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, SAMPLE_TOKENS

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")


def format_documents(tag_rows):
    """Return the text of each sample document. Their ids are 5, 6 and 7."""
    return [
        format_pubtator_document(row_index + 5, text, spans)
        for row_index, text, spans in iter_documents(SAMPLE_TOKENS, tag_rows)
    ]


PREDICTED_DOCUMENTS = format_documents(SAMPLE_PREDICTIONS)


@pytest.fixture
def reference_path(write_file):
    return write_file("references", "".join(format_documents(SAMPLE_REFERENCES)))


def test_documents_are_joined_by_id(write_file, reference_path):
    prediction_path = write_file("predictions", "".join(reversed(PREDICTED_DOCUMENTS)))
    assert seqmm.score_files(reference_path, prediction_path)["span_micro_f1"] == SAMPLE_SPAN_F1


def test_predictions_may_omit_titles_and_abstracts(write_file, reference_path):
    lines = "".join(PREDICTED_DOCUMENTS).splitlines(keepends=True)
    prediction_path = write_file("predictions", "".join(line for line in lines if "|" not in line))
    assert seqmm.score_files(reference_path, prediction_path)["span_micro_f1"] == SAMPLE_SPAN_F1


def test_score_files_raises_on_a_repeated_document(write_file, reference_path):
    text = "".join([*PREDICTED_DOCUMENTS, PREDICTED_DOCUMENTS[0]])
    with expect_input_error("duplicate_record_id", "'5'"):
        seqmm.score_files(reference_path, write_file("predictions", text))


def test_trailing_spaces_are_stripped_if_offsets_do_not_count_them(write_file, reference_path):
    # The second document has no mentions, so only the others show that its spaces are not counted.
    padded_path = write_file("padded", reference_path.read_text().replace("\n", " \n"))

    report = seqmm.score_files(padded_path, reference_path)

    assert report["span_micro_f1"] == 1
    assert report["span_support"] == 3
