"""brat standoff files and directories."""

import re

import pytest

import seqmm
from tests.io.expectations import expect_input_error
from tests.io.layouts import format_brat_standoff
from tests.support.samples import format_conll

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

# In IOB1, the span that ends the first sentence must not continue into the second.
IOB1_TAGS = [["O", "I-LOC"], ["I-LOC", "O", "O"]]


def write_directory(directory, contents_by_name):
    directory.mkdir()
    for name, content in contents_by_name.items():
        (directory / name).write_bytes(content.encode())
    return directory


@pytest.fixture
def reference_directory(tmp_path):
    contents_by_name = {
        "a.txt": "Ana saw\r\nleft and right arm",
        "a.ann": (
            "T1\tPER 0 3\tAna\n"
            "T2\tPART 9 13;24 27\tleft arm\n"
            "R1\tHas Arg1:T1 Arg2:T2\n"
            "#1\tNote T1\tx\n"
        ),
        "b.txt": "Rome",
        "b.ann": "T1\tLOC 0 4\tRome\n",
        "c.txt": "No",
        "c.ann": "",
    }
    return write_directory(tmp_path / "references", contents_by_name)


@pytest.fixture
def prediction_directory(tmp_path):
    """Predictions without text files, and without the document "b"."""
    contents_by_name = {"c.ann": "", "a.ann": "T1\tPART 9 27\tleft and right arm\n"}
    return write_directory(tmp_path / "predictions", contents_by_name)


@pytest.fixture
def two_sentence_ann_path(write_file):
    text = "To Rome\nOslo won.\n"
    write_file("doc.txt", text)
    return write_file("doc.ann", format_brat_standoff(text, [(3, 7, "LOC"), (8, 12, "LOC")]))


def test_directories_are_joined_by_file_name(reference_directory, prediction_directory):
    corpus = seqmm.read_files(reference_directory, prediction_directory)
    report = corpus.report()

    assert list(corpus.columns["document"]) == ["a", "b", "c"]
    assert report["span/PART/tp"] == 1
    assert report["span/PER/fn"] == 1
    assert report["span/LOC/fn"] == 1
    assert report["unpredicted"] == 1


def test_note_counts_discontinuous_spans_and_skipped_lines(
    reference_directory, prediction_directory
):
    reference_note = seqmm.score_files(reference_directory, prediction_directory).notes[0]
    assert "outer extent (1)" in reference_note
    assert "skipped 2 relation" in reference_note


def test_score_files_raises_on_a_predicted_document_without_references(
    reference_directory, prediction_directory
):
    (prediction_directory / "d.ann").write_text("")
    with expect_input_error("unknown_record_id", "'d'"):
        seqmm.score_files(reference_directory, prediction_directory)


def test_score_files_raises_on_offsets_that_contradict_the_quoted_text(reference_directory):
    (reference_directory / "b.ann").write_text("T1\tLOC 1 4\tRome\n")
    with expect_input_error("quoted_text_mismatch", r"b\.ann, item 1.*'Rome'"):
        seqmm.score_files(reference_directory, reference_directory)


def test_score_files_raises_on_a_directory_without_ann_files(tmp_path, reference_directory):
    with expect_input_error("no_ann_files", r"empty: .*\.ann"):
        seqmm.score_files(write_directory(tmp_path / "empty", {}), reference_directory)


def test_document_is_aligned_with_its_tagged_sentences(write_file, two_sentence_ann_path):
    conll_path = write_file("tags", format_conll([["To", "Rome"], ["Oslo", "won", "."]], IOB1_TAGS))
    for paths in [(two_sentence_ann_path, conll_path), (conll_path, two_sentence_ann_path)]:
        report = seqmm.score_files(*paths)
        assert report["span_micro_f1"] == 1
        assert report["span_support"] == 2


def test_score_files_raises_on_sentences_that_differ_from_the_text(
    write_file, two_sentence_ann_path
):
    conll_text = format_conll([["To", "Rome"], ["Oslo", "wins", "."]], IOB1_TAGS)
    with expect_input_error("sentence_text_mismatch", "'wins'"):
        seqmm.score_files(two_sentence_ann_path, write_file("tags", conll_text))


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("counted_prefix", ["", "\ufeff"], ids=["not counted", "counted"])
def test_offsets_may_count_a_byte_order_mark(write_file, line_ending, counted_prefix):
    text = f"Ana saw{line_ending}Rome"
    write_file("references.txt", f"\ufeff{text}")
    counted_text = counted_prefix + text
    spans = [(*match.span(), "X") for match in re.finditer("Ana|Rome", counted_text)]
    reference_path = write_file("references.ann", format_brat_standoff(counted_text, spans))
    prediction_path = write_file("predictions", "Ana B-X\nsaw O\nRome B-X\n")

    assert seqmm.score_files(reference_path, prediction_path)["span_micro_f1"] == 1


def test_ann_file_raises_on_an_invalid_first_span(write_file):
    path = write_file("a.ann", "T1\tPER\N{NO-BREAK SPACE}0 3\tAna\n")
    with expect_input_error("invalid_brat_line", r"a\.ann, line 1: "):
        seqmm.score_files(path, path)
