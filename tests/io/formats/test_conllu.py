"""CoNLL-U and CoNLL-U Plus files."""

import pickle
import random

import pytest

import seqmm
from seqmm.engine.inputs.containers import convert_to_list
from seqmm.engine.inputs.ragged import RaggedArray
from seqmm.io.formats.conllu import try_split_standard_conllu
from seqmm.io.input_file import InputFile
from seqmm.io.read_options import ParseOptions
from seqmm.io.registry import read_table
from tests.io.treebanks import format_treebank, generate_treebank, parse_sentence, retag

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")


def format_conllu(comment, ids, forms, tags):
    lines = [comment]
    for word_id, form, tag in zip(ids, forms, tags, strict=True):
        lines.append("\t".join([word_id, form, form, tag, *["_"] * 6]))
    return "\n".join(lines) + "\n"


def test_multiword_ranges_and_empty_nodes_are_skipped(write_file):
    comment = "# text = # can't"
    ids = ["1", "2-3", "2", "3", "3.1"]
    forms = ["#", "can't", "ca", "n't", "x"]
    reference_text = format_conllu(comment, ids, forms, ["SYM", "_", "AUX", "PART", "X"])
    prediction_text = format_conllu(comment, ids, forms, ["SYM", "_", "VERB", "PART", "_"])

    report = seqmm.score_files(
        write_file("a.conllu", reference_text), write_file("b.conllu", prediction_text), spans=False
    )

    assert report["tokens"] == 3
    assert report["accuracy"] == 2 / 3


def test_quotes_and_spaces_are_part_of_a_form(write_file):
    ids = ["1", "2", "3", "4"]
    forms = ['"', "10 000", '"x"', '"']
    reference_text = format_conllu("# newdoc", ids, forms, ["PUNCT", "NUM", "X", "PUNCT"])
    prediction_text = format_conllu("# newdoc", ids, forms, ["PUNCT", "NUM", "X", "X"])

    corpus = seqmm.read_files(write_file("a", reference_text), write_file("b", prediction_text))

    assert corpus.report()["accuracy"] == 0.75
    assert corpus.tokens == [forms]


def test_conllu_plus_without_an_id_column_keeps_every_token(write_file):
    text = "# global.columns = FORM UPOS PRED\n# text = # 1-2\n#\tSYM\tSYM\n1-2\tNUM\tX\n"

    report = seqmm.score_files(write_file("a", text))

    assert report["tokens"] == 2
    assert report["accuracy"] == 0.5


def list_cells(table):
    return {
        name: column.to_lists() if isinstance(column, RaggedArray) else convert_to_list(column)
        for name, column in table.columns.items()
    }


@pytest.mark.parametrize("seed", range(5))
def test_standard_file_equals_the_result_of_the_general_splitter(write_file, monkeypatch, seed):
    monkeypatch.setattr("seqmm.io.input_file._BLOCK_SIZE", 512)
    comments = ["# newdoc id = d\n", "# sent_id = s=1\n# text = a\tb \n", "#note\n", ""]
    sentences = generate_treebank(sentence_count=40, seed=seed)
    rng = random.Random(seed)
    text = "".join(rng.choice(comments) + format_treebank([sentence]) for sentence in sentences)
    input_file = InputFile(str(write_file("a", text.rstrip())), "a")
    assert try_split_standard_conllu(input_file, ParseOptions()) is not None

    table = read_table(input_file, ParseOptions())
    expected = read_table(input_file, ParseOptions(reader="conll"))

    assert list_cells(table) == list_cells(expected)
    assert table.multiword_tokens == expected.multiword_tokens
    assert table.notes == expected.notes
    assert table.provenance.record_ids == expected.provenance.record_ids
    assert table.provenance.line_numbers.tolist() == expected.provenance.line_numbers.tolist()


@pytest.mark.parametrize(
    ("old", "new"),
    [("\t", " "), ("_\n", "_\t\n"), ("\n\n", "\n \n"), ("é", "\x01"), ("\n", "\r\n")],
    ids=["spaces", "trailing tabs", "blank lines", "control characters", "CRLF"],
)
def test_irregular_file_has_the_same_scores(write_file, old, new):
    references = generate_treebank(sentence_count=10, seed=0)
    texts = [format_treebank(references), format_treebank(retag(references, 0.3, seed=0))]
    expected = seqmm.score_files(write_file("a", texts[0]), write_file("b", texts[1]))

    paths = [write_file(str(index), text.replace(old, new)) for index, text in enumerate(texts)]

    assert seqmm.score_files(*paths).to_dict() == expected.to_dict()


def test_unused_columns_are_not_decoded_for_scoring(write_file, monkeypatch):
    references = generate_treebank(sentence_count=10, seed=0)
    reference_path = write_file("a", format_treebank(references))
    prediction_path = write_file("b", format_treebank(retag(references, 0.3, seed=0)))
    monkeypatch.delattr("seqmm.io.formats.tab_separated._ColumnDecoder._encode_remaining_columns")

    assert seqmm.score_files(reference_path, prediction_path)["sequences"] == 10


def test_unused_column_can_slice_a_pickled_corpus(write_file):
    path = write_file("a", format_treebank([parse_sentence("zum=zu/ADP+dem/DET Haus/NOUN")]))

    corpus = pickle.loads(pickle.dumps(seqmm.read_files(path, path)))

    assert corpus.by("DEPREL")["dep"]["tokens"] == 3


def test_mistakes_have_the_sentence_id(write_file):
    paths = [
        write_file(tag, format_conllu("# sent_id = news-7", ["1", "2"], ["a", "b"], ["X", tag]))
        for tag in ("NOUN", "VERB")
    ]
    [mistake] = seqmm.read_files(*paths).errors()
    assert mistake.record_id == "news-7"
