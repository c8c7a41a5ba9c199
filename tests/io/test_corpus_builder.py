"""The notes and the additional columns of a corpus that is read from files."""

import pytest

import seqmm
from seqmm.reading import read_references
from tests.io.layouts import format_json_lines

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")


def test_notes_describe_the_format_and_columns_of_each_file(write_file, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_file("references", "-DOCSTART- O\n\n# a remark\nAna B-PER\nwent O\nto O\nRome B-LOC\n")
    write_file("system", "token,label,bert\nAna,B-PER,O\nwent,O,O\nto,O,O\nRome,B-LOC,B-LOC\n")

    reference_note, system_note, *_ = seqmm.read_files("references", "system").notes

    assert reference_note == (
        "references: columns split by spaces; tokens in column 1, references in column 2;"
        " 1 sequence, 4 tokens; skipped 1 document marker, 1 comment."
    )
    assert system_note == (
        "system: columns split by commas, with a header; tokens in column 'token', predictions in"
        " column 'bert'."
    )


@pytest.mark.parametrize(
    "file_content",
    [
        "-DOCSTART- O\n\na O\n\nb O\n\n-DOCSTART- O\n\nc B-X\n",
        "# newdoc id = x\n# text = a\na O\n\nb O\n\n# newdoc\nc B-X\n",
        "doc_id,sentence,word,tag\nx,1,a,O\n,2,b,O\ny,1,c,B-X\n",
        format_json_lines({"doc_id": document_id, "tags": ["O"]} for document_id in "xxy"),
    ],
    ids=["docstart", "newdoc", "csv column", "json field"],
)
def test_document_boundaries_become_the_document_column(write_file, file_content):
    corpus = read_references(write_file("file", file_content))

    first_id, second_id, third_id = corpus.columns["document"]
    assert first_id == second_id
    assert second_id != third_id


@pytest.mark.parametrize("second_token_language", ["en", ""])
def test_additional_column_defines_slices(write_file, second_token_language):
    file_content = (
        "sentence,language,word,gold,pred\n"
        "1,en,Ana,B-PER,O\n"
        f"1,{second_token_language},ran,O,O\n"
        "2,de,Rom,B-LOC,B-LOC\n"
    )

    slices = seqmm.read_files(write_file("file", file_content)).by("language")

    assert slices["en"]["accuracy"] == 0.5
    assert slices["de"]["accuracy"] == 1
