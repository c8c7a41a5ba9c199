"""CoNLL and CSV files with one token per line."""

import csv
import io
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqmm
from seqmm.io import input_file
from tests.io.expectations import SAMPLE_SCORES, expect_input_error
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
    format_conll,
    generate_noisy_tags,
)

SAMPLE_COLUMNS = (SAMPLE_TOKENS, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS)
CONLL_TEXT = format_conll(*SAMPLE_COLUMNS)
TAB_TEXT = CONLL_TEXT.replace(" ", "\t")
REFERENCE_TEXT = format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES)
PREDICTION_TEXT = format_conll(SAMPLE_TOKENS, SAMPLE_PREDICTIONS)
POS_TAGS = [["NNP", "NNP", "VBD", "NNP"], ["PRP", "VBD"], ["VB", "TO", "NNP", "NNP", "RB"]]
CHUNK_TAGS = [
    ["B-NP", "I-NP", "B-VP", "B-NP"],
    ["B-NP", "B-VP"],
    ["B-VP", "B-PP", "B-NP", "I-NP", "O"],
]
CONLL2003_TEXT = format_conll(SAMPLE_TOKENS, POS_TAGS, CHUNK_TAGS, SAMPLE_REFERENCES)


def format_csv(
    header="sentence,token,gold,pred", columns=SAMPLE_COLUMNS, repeat_ids=True, **writer_options
):
    """Format `columns` after a sentence id, which is only on first tokens unless `repeat_ids`."""
    stream = io.StringIO()
    writer = csv.writer(stream, **writer_options)
    writer.writerow(header.split(","))
    for sentence_number, sentence_columns in enumerate(zip(*columns, strict=True), 1):
        for position, cells in enumerate(zip(*sentence_columns, strict=True)):
            has_id = repeat_ids or position == 0
            writer.writerow([sentence_number if has_id else "", *cells])
    return stream.getvalue()


def add_pandas_index(text):
    header, *lines = text.splitlines()
    indexed_lines = [f"{row_index},{line}\n" for row_index, line in enumerate(lines)]
    return f",{header}\n" + "".join(indexed_lines)


def compute_scores(*paths, spans=True, **keywords):
    return seqmm.read_files(*paths, spans=spans, **keywords).report().to_dict()


CSV_TEXT = format_csv()
EQUIVALENT_TEXTS = {
    "spaces": CONLL_TEXT,
    "tabs": TAB_TEXT,
    "byte-order mark and CRLF": "\ufeff" + CONLL_TEXT.replace("\n", "\r\n"),
    "CR": CONLL_TEXT.replace("\n", "\r"),
    "no final newline": CONLL_TEXT.strip(),
    "many blank lines": "\n \n" + CONLL_TEXT.replace("\n\n", "\n\t\n\n\u00a0\n") + "\n\n",
    "extra spaces": re.sub(r"(?m)^(.+)$", r"  \1 ", CONLL_TEXT.replace(" ", "   ")),
    "spaces around tabs": TAB_TEXT.replace("\t", " \t "),
    "trailing tabs": TAB_TEXT.replace("\n", "\t\n"),
    "one line without tabs": TAB_TEXT.replace("saw\tO\tO", "saw O O"),
    "one doubled tab": TAB_TEXT.replace("saw\t", "saw\t\t"),
    "comments": "# newdoc\n# a b\n" + CONLL_TEXT.replace("\nIt", "\n# text = It O\nIt"),
    "documents": "-DOCSTART- -X- O O\n\n" + CONLL_TEXT.replace("\n\nGo", "\n-DOCSTART- O\nGo"),
    "conlleval boundaries": CONLL_TEXT.replace("\n\n", "\n-X- O O\n"),
    "POS column": format_conll(SAMPLE_TOKENS, POS_TAGS, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS),
    "confidence column": re.sub(r"(?m)^(.+)$", r"\1 0.9", CONLL_TEXT),
    "no token column": format_conll(SAMPLE_REFERENCES, SAMPLE_PREDICTIONS),
    "header": "Token Gold Pred\n" + CONLL_TEXT,
    "reordered columns": (
        "predicted word true\n" + format_conll(SAMPLE_PREDICTIONS, SAMPLE_TOKENS, SAMPLE_REFERENCES)
    ),
    "unknown column names": "Wort Soll Ist\n" + CONLL_TEXT,
    "underlined header": "word\tgold\tpred\n----\t----\t----\n" + TAB_TEXT,
    "csv": CSV_TEXT,
    "semicolons": "sep=;\n" + format_csv(delimiter=";"),
    "all cells quoted": format_csv(quoting=csv.QUOTE_ALL),
    "ids on first tokens only": format_csv(
        "Sentence #,Word,Tag,Prediction", repeat_ids=False, delimiter="\t"
    ),
    "title": "Run 3 of 5,,,\n,,,\n" + CSV_TEXT,
    "empty rows": CSV_TEXT.replace("\r\n", "\r\n,,,\r\n"),
    "doubled CR": CSV_TEXT.replace("\r\n", "\r\r\n"),
    "concatenated tables": CSV_TEXT.replace(
        "\r\n3,Go", "\r\n\ufeffsentence,token,gold,pred\r\n3,Go"
    ),
    "unknown sentence column": format_csv("tweet,token,gold,pred"),
    "pandas index": add_pandas_index(CSV_TEXT),
}


@pytest.mark.parametrize("layout", EQUIVALENT_TEXTS)
def test_equivalent_layouts_give_the_same_scores(write_file, layout):
    assert compute_scores(write_file("file.txt", EQUIVALENT_TEXTS[layout])) == SAMPLE_SCORES


@pytest.mark.parametrize("position", [0, 2])
@pytest.mark.parametrize(
    "token", ["#", "#tag", "##", "NA", "null", '"', ",", ";", "[", "{", " ", "label", "-"]
)
def test_token_that_resembles_syntax_is_scored(write_file, token, position):
    token_rows = [list(tokens) for tokens in SAMPLE_TOKENS]
    token_rows[0][position] = token
    columns = (token_rows, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS)
    for text in [
        format_conll(*columns),
        format_conll(*columns, separator="\t"),
        format_csv(columns=columns),
        format_csv(columns=columns, delimiter="\t"),
    ]:
        assert compute_scores(write_file("file.txt", text)) == SAMPLE_SCORES, text


@pytest.mark.parametrize(
    "prediction_text",
    [PREDICTION_TEXT, format_conll(SAMPLE_PREDICTIONS), CONLL_TEXT, CSV_TEXT],
    ids=["tokens and tags", "tags only", "both roles", "both roles in CSV"],
)
def test_conll2003_references_are_scored_by_their_entity_column(write_file, prediction_text):
    reference_path = write_file("references", CONLL2003_TEXT)
    prediction_path = write_file("predictions", prediction_text)
    assert compute_scores(reference_path, prediction_path) == SAMPLE_SCORES


def test_column_numbers_select_references_and_predictions(write_file):
    text = format_conll(SAMPLE_TOKENS, SAMPLE_PREDICTIONS, POS_TAGS, SAMPLE_REFERENCES)
    scores = compute_scores(write_file("a", text), reference_column=4, prediction_column=2)
    assert scores == SAMPLE_SCORES


def test_column_option_applies_to_every_file(write_file):
    path = write_file("a", CONLL2003_TEXT)
    assert compute_scores(path, path, column=2, spans=False)["label/NNP/tp"] == 5


def test_label_ids_are_decoded_with_label_names(write_file):
    text = format_conll(
        SAMPLE_TOKENS, encode_tags(SAMPLE_REFERENCES), encode_tags(SAMPLE_PREDICTIONS)
    )
    assert compute_scores(write_file("a", text), label_names=LABEL_NAMES) == SAMPLE_SCORES


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
def test_sentence_numbers_are_detected_only_in_a_leading_column(write_file):
    sentence_ids = [[row_index] * len(tags) for row_index, tags in enumerate(SAMPLE_REFERENCES)]
    id_columns = [encode_tags(SAMPLE_REFERENCES), encode_tags(SAMPLE_PREDICTIONS)]
    leading_path = write_file("a", format_conll(sentence_ids, *id_columns))
    trailing_path = write_file("b", format_conll(*id_columns, sentence_ids))

    leading_report = seqmm.score_files(leading_path, label_names=LABEL_NAMES)
    assert leading_report["accuracy"] == SAMPLE_SCORES["accuracy"]
    with expect_input_error("ambiguous_reference_column"):
        seqmm.score_files(trailing_path)
    trailing_report = seqmm.score_files(trailing_path, reference_column=1, prediction_column=2)
    assert trailing_report["accuracy"] == SAMPLE_SCORES["accuracy"]


@pytest.mark.parametrize(
    "text",
    [
        REFERENCE_TEXT,
        format_conll(SAMPLE_TOKENS, POS_TAGS),
        format_conll(SAMPLE_TOKENS, SAMPLE_TOKENS),
        format_conll(SAMPLE_TOKENS, POS_TAGS, SAMPLE_REFERENCES),
        CONLL2003_TEXT,
        format_csv("sentence,word,pos,tag", columns=(SAMPLE_TOKENS, POS_TAGS, SAMPLE_REFERENCES)),
    ],
    ids=["entities", "POS", "lemmas", "POS and entities", "CoNLL-2003", "POS and entities in CSV"],
)
def test_single_file_raises_on_missing_predictions(write_file, text):
    with expect_input_error("missing_prediction_column"):
        compute_scores(write_file("file.txt", text), spans=False)


@pytest.mark.parametrize(
    ("text", "code", "pattern"),
    [
        ("", "no_tokens", r"file\.txt: "),
        ("token,gold,pred\n", "no_tokens", r"file\.txt: "),
        (
            format_csv("sentence,word,pred a,pred b"),
            "missing_reference_column",
            "'pred a', 'pred b'",
        ),
        (
            CONLL_TEXT.replace("saw O O", "saw O"),
            "column_count_mismatch",
            "line 3: .*3 columns.*got 'saw O'",
        ),
        (
            CONLL_TEXT.replace("saw O O", "#saw O"),
            "column_count_mismatch",
            "line 3: .*3 columns.*got '#saw O'",
        ),
        (CSV_TEXT.replace("saw,O,O", '"a,b",O'), "column_count_mismatch", "line 4: .*4 columns"),
        (CSV_TEXT.replace("saw", ","), "column_count_mismatch", "line 4: .*4 columns"),
        (TAB_TEXT.replace("saw\tO\tO", "saw\t\tO"), "empty_label", "line 3.*: .*empty"),
        (CONLL_TEXT.replace("saw O O", "saw o O"), "inconsistent_spelling", "line 3 has 'o'"),
        (CONLL_TEXT.replace("\n", "\n\n"), "double_spaced_file", "empty line"),
        ('word,gold,pred\n",O,O\nRome,B-LOC,O\n",O,O\n', "invalid_csv", "line 2: .*other rows"),
        (
            "sentence,token,gold,pred\n" + "1,a,O,O\n2,b,O,O\n2,c,O,O\n" * 2,
            "sorted_table",
            "line 5: .*'1'",
        ),
        ("a " + "O " * 60_000, "too_many_columns", "1,000 columns"),
    ],
    ids=lambda value: value[:30],
)
def test_single_file_raises_on_invalid_content(write_file, text, code, pattern):
    with expect_input_error(code, pattern):
        compute_scores(write_file("file.txt", text), spans=False)


def test_span_scoring_raises_on_a_type_in_two_letter_cases(write_file):
    path = write_file("file.txt", CONLL_TEXT.replace("York I-LOC", "York I-Loc"))
    with expect_input_error("inconsistent_spelling", "line 12 has 'I-Loc'"):
        compute_scores(path, spans=True)


@pytest.mark.parametrize(
    ("prediction_text", "pattern"),
    [
        (PREDICTION_TEXT.replace("Silva I-PER\n", ""), "line 2 has 'Silva'.*line 2 has 'saw'"),
        (PREDICTION_TEXT.replace("\n\nIt", "\nHe"), "line 4 .*end.*line 5 has 'He'"),
        (PREDICTION_TEXT.partition("Go")[0], "line 9 has 'Go'.* has no more"),
        (re.sub(r"(?m)^\w", "x", PREDICTION_TEXT), "line 1 has 'Ana'.*line 1 has 'xna'"),
    ],
    ids=["missing token", "merged sentences", "missing sentence", "all tokens differ"],
)
def test_two_files_raise_on_misaligned_tokens(write_file, prediction_text, pattern):
    with expect_input_error("token_mismatch", pattern):
        compute_scores(write_file("a", REFERENCE_TEXT), write_file("b", prediction_text))


def test_two_files_raise_on_predictions_without_tags(write_file):
    with expect_input_error("incompatible_columns"):
        compute_scores(
            write_file("a", REFERENCE_TEXT), write_file("b", format_conll(SAMPLE_TOKENS))
        )


def test_two_files_raise_on_references_with_two_tag_columns(write_file):
    with expect_input_error("ambiguous_reference_column", "column 2 .* or column 3"):
        compute_scores(write_file("a", CONLL_TEXT), write_file("b", PREDICTION_TEXT))


def test_truncated_predictions_warn_when_allow_truncated_is_set(write_file):
    token_rows = [tokens[:3] for tokens in SAMPLE_TOKENS]
    tag_rows = [tags[:3] for tags in SAMPLE_PREDICTIONS]
    reference_path = write_file("a", REFERENCE_TEXT)
    prediction_path = write_file("b", format_conll(token_rows, tag_rows))

    with pytest.warns(seqmm.ScoreWarning, match="3 of 11"):
        scores = compute_scores(reference_path, prediction_path, allow_truncated=True)

    assert scores["unpredicted"] == 3


@pytest.fixture
def multi_block_columns(monkeypatch):
    """Tokens, references and predictions that fill many blocks, at a reduced block size."""
    monkeypatch.setattr(input_file, "_BLOCK_SIZE", 97)
    references, predictions = generate_noisy_tags(sequence_count=200, seed=5)
    token_rows = [["w"] * len(tags) for tags in references]
    return token_rows, references, predictions


def test_sentences_continue_across_blocks(write_file, multi_block_columns):
    _, references, predictions = multi_block_columns
    expected_scores = seqmm.score(
        references=references, predictions=predictions, spans=True
    ).to_dict()
    conll_text = format_conll(*multi_block_columns)
    for text in [
        conll_text,
        conll_text.replace("\n", "\r\n").replace("w", "é😊"),
        conll_text.replace("\n", "\r"),
        format_csv(columns=multi_block_columns, repeat_ids=False),
    ]:
        assert compute_scores(write_file("a", text)) == expected_scores


def test_line_numbers_continue_across_blocks(write_file, multi_block_columns):
    text = format_conll(*multi_block_columns) + "w O PER\n"
    last_line_number = text.count("\n")
    with expect_input_error("missing_tag_prefix", f"line {last_line_number}.*: .*'PER'"):
        compute_scores(write_file("a", text))


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@pytest.mark.parametrize("id_column_name", ["doc_id", "sentence", "tweet"])
def test_sequence_may_be_longer_than_a_block(write_file, monkeypatch, id_column_name):
    monkeypatch.setattr(input_file, "_BLOCK_SIZE", 200)
    text = f"{id_column_name},word,gold,pred\n"
    for row_index, token_count in enumerate([900, 3, 70]):
        text += f"d{row_index},w,I-PER,I-PER\n" * token_count

    report = seqmm.score_files(write_file("a.csv", text))

    assert report["sequences"] == 3
    assert report["span_support"] == 3


SPECIAL_TOKENS = [
    "a",
    "#",
    "#x",
    '"',
    '""',
    "'",
    ",",
    ";",
    "|",
    "-",
    "1",
    "O",
    "é",
    "[",
    "=",
    "tag",
]
TOKEN_STRATEGY = st.sampled_from(SPECIAL_TOKENS) | st.text("ab#\"',-", min_size=1)
LINE_STRATEGY = st.tuples(
    TOKEN_STRATEGY, st.sampled_from(LABEL_NAMES), st.sampled_from(LABEL_NAMES)
)


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@given(
    sentences=st.lists(st.lists(LINE_STRATEGY, min_size=1, max_size=5), min_size=1, max_size=4),
    separator=st.sampled_from([" ", "\t", "  ", ",", ";"]),
    line_ending=st.sampled_from(["\n", "\r\n"]),
)
def test_arbitrary_tokens_never_change_the_scores(
    tmp_path_factory, sentences, separator, line_ending
):
    columns_by_sentence = [list(map(list, zip(*lines, strict=True))) for lines in sentences]
    columns = list(map(list, zip(*columns_by_sentence, strict=True)))
    _, references, predictions = columns
    if separator in ",;":
        text = format_csv(columns=columns, delimiter=separator)
        column_options = {"reference_column": 3, "prediction_column": 4}
    else:
        text = format_conll(*columns, separator=separator).replace("\n", line_ending)
        column_options = {"reference_column": 2, "prediction_column": 3}
    path = tmp_path_factory.mktemp("fuzz") / "file"
    path.write_bytes(text.encode())
    expected_scores = seqmm.score(
        references=references, predictions=predictions, spans=True
    ).to_dict()

    scores = compute_scores(path, strip_prefix=False, delimiter=separator[0], **column_options)
    assert scores == expected_scores
    with suppress(seqmm.InputError):  # Without options, a tiny file may be ambiguous.
        assert compute_scores(path, strip_prefix=False) == expected_scores


TEXT_FRAGMENTS = [*'Oa# \t\n\n\r,"\ufeff1é', "B-x", "tag", "pred", "-X-"]
TEXT_STRATEGY = st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=30).map("".join)


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@given(content=TEXT_STRATEGY.map(str.encode) | st.binary(), file_count=st.sampled_from([1, 2]))
def test_arbitrary_bytes_give_a_result_or_an_input_error(tmp_path_factory, content, file_count):
    path = tmp_path_factory.mktemp("fuzz") / "file"
    path.write_bytes(content)
    try:
        corpus = seqmm.read_files(*[path] * file_count)
        token_count = corpus.report()["tokens"]
        assert 0 < token_count <= len(content.splitlines())
        assert len(corpus.errors(spans=False)) <= token_count
    except seqmm.InputError as error:
        assert str(error).endswith(".")
