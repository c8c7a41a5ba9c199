"""Model-labelled files that are easy to misread, each with its expected scores or error."""

from dataclasses import dataclass, field

import pytest

import seqmm
from tests.io.layouts import format_json_lines
from tests.support.samples import format_conll

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

TOKENS = [["Ana", "went", "to", "Rome"]]
REFERENCES = [["B-PER", "O", "O", "B-LOC"]]
PREDICTIONS = [["O", "O", "O", "B-LOC"]]
REFERENCE_CONLL = format_conll(TOKENS, REFERENCES)
TEXT = "Ana Silva left  Rome."
SPANS = [{"start": 0, "end": 9, "label": "PER"}, {"start": 16, "end": 20, "label": "LOC"}]
HALF_RECALL = {"span_micro_recall": 0.5}


@dataclass(frozen=True)
class ValidCase:
    file_contents: list[str]
    expected_scores: dict[str, float]
    keywords: dict = field(default_factory=dict)


@dataclass(frozen=True)
class InvalidCase:
    file_contents: list[str]
    expected_code: str
    message_pattern: str
    keywords: dict = field(default_factory=dict)


def format_record(**fields):
    """Return a JSON Lines file with a single record."""
    return format_json_lines([fields])


def build_files_with_copied_references(header, system_columns):
    """Return the reference file, and a system's CSV file that repeats the reference column."""
    return [REFERENCE_CONLL, header + format_conll(*system_columns, separator=",")]


def score_case(write_file, case):
    paths = [write_file(f"file{index}", text) for index, text in enumerate(case.file_contents)]
    return seqmm.read_files(*paths, **case.keywords).report()


VALID_CASES = {
    "references copied": ValidCase(
        build_files_with_copied_references(
            "token,label,model_label\n", [TOKENS, REFERENCES, PREDICTIONS]
        ),
        HALF_RECALL,
    ),
    "references copied next to an unknown name": ValidCase(
        build_files_with_copied_references("token,label,bert\n", [TOKENS, REFERENCES, PREDICTIONS]),
        HALF_RECALL,
    ),
    "references copied as output": ValidCase(
        build_files_with_copied_references(
            "token,output,prediction\n", [TOKENS, REFERENCES, PREDICTIONS]
        ),
        HALF_RECALL,
    ),
    "references copied last": ValidCase(
        build_files_with_copied_references("", [TOKENS, PREDICTIONS, REFERENCES]), HALF_RECALL
    ),
    "references copied, and a perfect system": ValidCase(
        build_files_with_copied_references("", [TOKENS, REFERENCES, REFERENCES]), {"accuracy": 1}
    ),
    "references copied, and a system that predicts only O": ValidCase(
        [REFERENCE_CONLL, REFERENCE_CONLL.replace("\n", " O\n")], {"accuracy": 0.5}
    ),
    "references copied into records": ValidCase(
        [
            REFERENCE_CONLL,
            format_record(labels=["B-PER", "O", "O", "B-LOC"], bert=["O", "O", "O", "B-LOC"]),
        ],
        HALF_RECALL,
    ),
    "references copied as spans": ValidCase(
        [format_record(text=TEXT, spans=SPANS), format_record(spans=SPANS, gliner=SPANS[:1])],
        HALF_RECALL,
    ),
    "references copied next to a name that resembles a layer name": ValidCase(
        build_files_with_copied_references(
            "token,label,fine_tuned\n", [TOKENS, REFERENCES, PREDICTIONS]
        ),
        HALF_RECALL,
    ),
    "references copied next to a name that resembles a score column": ValidCase(
        build_files_with_copied_references(
            "token,label,best_score\n", [TOKENS, REFERENCES, PREDICTIONS]
        ),
        HALF_RECALL,
    ),
    "the model's name in a column": ValidCase(
        ["word,gold,pred,model\nAna,B-PER,O,bert\nRome,B-LOC,B-LOC,bert\n"], HALF_RECALL
    ),
    "the model's name in a record": ValidCase(
        [format_record(model="gpt", text=TEXT, gold=SPANS, pred=SPANS[:1])], HALF_RECALL
    ),
    "sentences of one token": ValidCase(
        ["Ana B-PER B-PER\n\nRome B-LOC O\n\n" * 9], HALF_RECALL | {"sequences": 18}
    ),
    "a name above one column": ValidCase(["tag\nB-PER\nO\n", "O\nO\n"], {"tokens": 2}),
    "a hashtag that starts a text": ValidCase(
        ["text\tgold\tpred\n#Rome is\t['B-LOC', 'O']\t['O', 'O']\nOslo\t['B-LOC']\t['B-LOC']\n"],
        HALF_RECALL,
    ),
    "a first word and a feature with conventional names": ValidCase(
        [
            "1\tTrue\ttrue\tADJ\tJJ\tDegree=Pos\t0\troot\t_\t_\n2\t.\t.\tPUNCT\t.\t_\t1\tpunct\t_\t_\n"
        ]
        * 2,
        {"tokens": 2},
    ),
    "a first sentence of two tags": ValidCase(
        ['[["UH", "."], ["DT", "NN", "."]]'] * 2, {"tokens": 5}
    ),
    "a sentence column in the references alone": ValidCase(
        ["part,word,tag\na,Ana,B-PER\nb,Bo,B-PER\n", "Ana B-PER\n\nBo O\n"],
        HALF_RECALL,
        keywords={"sentence_column": "part"},
    ),
    "references copied next to model responses": ValidCase(
        [
            format_record(text=TEXT, spans=SPANS),
            format_record(spans=SPANS, gpt='[["Rome", "LOC"]]'),
        ],
        HALF_RECALL,
    ),
    "references copied next to a name with another word in it": ValidCase(
        ["a en\nb es\n", "word,label,pred_language\na,en,en\nb,es,en\n"], {"accuracy": 0.5}
    ),
    "data that is not Label Studio's": ValidCase(
        [
            format_record(text=TEXT, spans=SPANS),
            format_record(data={"text": TEXT}, predictions=SPANS[:1]),
        ],
        HALF_RECALL,
    ),
    "pairs as the tokens": ValidCase(
        [format_record(tokens=[["Ana", "B-PER"], ["ran", "O"]])] * 2, {"tokens": 2}
    ),
    "the model's name next to its response": ValidCase(
        [format_record(model="gpt", text=TEXT, gold=SPANS, response='[["Rome", "LOC"]]')],
        HALF_RECALL,
    ),
    "GermEval's comments": ValidCase(
        ["#\thttp://a.b\t[2009-10-17]\t\n1\tAna\tB-PER\tO\n2\t#\tO\tO\n"] * 2,
        {"tokens": 2},
        keywords={"column": 3},
    ),
    "different tokens and different sentence breaks": ValidCase(
        ["Ana I-PER\n's O\n\nNew I-LOC\nYork I-LOC\n", "Ana's I-PER\nNewYork I-LOC\n"], HALF_RECALL
    ),
    "a space inside a token": ValidCase(
        ["10 000\tB-NUM\nkm\tO\n", "10000\tO\nkm\tO\n"], {"accuracy": 0.5}
    ),
    "outer and inner by name": ValidCase(
        ["word tags nested_tags\n" + REFERENCE_CONLL.replace("\n", " O\n")] * 2,
        {"span_support": 2, "accuracy": 1},
    ),
    "a large tag set": ValidCase(
        ["".join(f"w{index} L{index} L{index + index % 2 * 2}\n" for index in range(40))],
        {"accuracy": 0.5},
    ),
    "consecutive label ids": ValidCase(
        ["a 0\nb 1\nc 2\n", "a 0\nb 1\nc 0\n"],
        {"accuracy": 2 / 3},
        keywords={"label_names": ["x", "y", "z"]},
    ),
    "one word/TAG a line": ValidCase(
        ["Ana/B-PER\nSilva/I-PER\n\nRome/B-LOC\n", "Ana/B-PER Silva/O\nRome/B-LOC\n"],
        HALF_RECALL | {"sequences": 2},
    ),
    "a model's placeholders": ValidCase(["a LABEL_1 LABEL_2\nb LABEL_0 LABEL_0\n"], {"tokens": 2}),
    "prefixes alone": ValidCase(["a B M\nb S S\nc S S\n"], {"tokens": 3}),
    "tags before tokens": ValidCase(
        ["B-PER\tAna\nO\twent\n", "O\tAna\nO\twent\n"], {"accuracy": 0.5}
    ),
    "a header that starts with #": ValidCase(
        ["#,word,pred,gold\n1,Ana,O,B-PER\n2,Rome,B-LOC,B-LOC\n"], HALF_RECALL
    ),
    "mentions grouped by type": ValidCase(
        [format_record(text=TEXT, gold=SPANS, pred={"PER": [], "LOC": ["Rome"]})], HALF_RECALL
    ),
    "a response in a code fence": ValidCase(
        [format_record(text=TEXT, gold=SPANS, response='```json\n[["Rome", "LOC"]]\n```')],
        HALF_RECALL,
    ),
    "# before a confidence": ValidCase(
        ["Dial O O 0.9\n# O B-NUM 0.5\n7 B-NUM B-NUM 0.8\n"],
        {"tokens": 3, "span_micro_precision": 0.5},
    ),
    "a hashtag with labels of its own": ValidCase(
        ["We O O\n#Rome LOC PER\nnow O O\n"], {"tokens": 3, "accuracy": 2 / 3}
    ),
    "MultiCoNER's comments": ValidCase(
        ["# id 7f3a domain=en\nAna _ _ B-PER\n\n# id 9b\tdomain=en\nOh _ _ O\n"] * 2, {"tokens": 2}
    ),
    "a header in capitals": ValidCase(
        ["token\tGPT4\tBERT\nAna\tB-PER\tO\nwent\tO\tO\n"], {"tokens": 2, "macro_labels": 2}
    ),
    "a header, set explicitly": ValidCase(
        ["word DATE TIME\nAna PER PER\nwent O O\n"], {"tokens": 2}, keywords={"header": True}
    ),
    "no header, set explicitly": ValidCase(
        ["word DATE TIME\nAna PER PER\nwent O O\n"], {"tokens": 3}, keywords={"header": False}
    ),
    "a header in a comment": ValidCase(
        ["# word pred gold\nAna O B-PER\nRome B-LOC B-LOC\n"], HALF_RECALL
    ),
    "a header of numbers": ValidCase(
        [",0,1,2\n0,Ana,B-PER,O\n1,Rome,B-LOC,B-LOC\n"], HALF_RECALL | {"tokens": 2}
    ),
    "a header and a column's number": ValidCase(
        [
            "TOKEN\tNE-COARSE-LIT\tMISC\nAna\tB-pers\t_\nread\tO\t_\n",
            "TOKEN\tNE-COARSE-LIT\tMISC\nAna\tO\t_\nread\tO\t_\n",
        ],
        {"tokens": 2, "accuracy": 0.5},
        keywords={"column": "2"},
    ),
    "a header one name short": ValidCase(
        ['"word" "pred" "gold"\n"4" "Ana" "O" "B-PER"\n"9" "Rome" "B-LOC" "B-LOC"\n'], HALF_RECALL
    ),
    "a delimiter, set explicitly": ValidCase(
        ["Ana:B-PER:O\nRome:B-LOC:B-LOC\n"], HALF_RECALL, keywords={"delimiter": ":"}
    ),
    "a reader for each file": ValidCase(
        ["O B-PER\nB-LOC O\n", "O O\nB-LOC O\n"],
        HALF_RECALL,
        keywords={"reader": "tag-lines,tag-lines"},
    ),
    "sentences by the tokens' numbers": ValidCase(
        ["id,word,gold,pred\n" + "1,Ana,I-PER,O\n2,met,O,O\n3,Bo,I-PER,I-PER\n" * 2],
        HALF_RECALL | {"sequences": 2},
    ),
    "a line break in a cell": ValidCase(
        ['word,gold,pred\nAna,B-PER,B-PER\n"\n\n",O,O\nran,O,O\n'], {"tokens": 3, "sequences": 1}
    ),
    "no sentence breaks and no tokens": ValidCase(
        ["Ana B-PER\n\nBo B-PER\n", "B-PER\nO\n"], HALF_RECALL | {"sequences": 2}
    ),
    "schemes differ": ValidCase(
        [
            "Ana B-PER\nSilva I-PER\nin O\nRome B-LOC\n",
            "Ana B-PER\nSilva E-PER\nin O\nRome S-LOC\n",
        ],
        {"span_micro_f1": 1, "macro_f1": 1},
    ),
    "tokens paired with tags": ValidCase(
        [format_json_lines([[["Ana", "B-PER"], ["ran", "O"]]] * 2)] * 2,
        {"tokens": 4, "accuracy": 1},
    ),
    "a span that starts on a space": ValidCase(
        [
            format_record(text=TEXT, spans=SPANS),
            format_json_lines([[SPANS[0], {"entity_group": "LOC", "start": 15, "end": 20}]]),
        ],
        {"span_micro_f1": 1},
    ),
    "UTF-16 offsets": ValidCase(
        [
            format_record(text="🙂 Ana is in Rome now", label=[[3, 6, "PER"], [13, 17, "LOC"]]),
            format_json_lines([[[2, 5, "PER"], [12, 16, "LOC"]]]),
        ],
        {"span_micro_f1": 1},
    ),
    "tags against offsets": ValidCase(
        [format_record(text=TEXT, spans=SPANS), "Ana B-PER\nSilva O\nleft O\nRome B-LOC\n. O\n"],
        HALF_RECALL,
    ),
    "offsets into a commented text": ValidCase(
        [
            f"# text = {TEXT}\nAna B-PER\nSilva O\nleft O\nRome B-LOC\n. O\n",
            format_json_lines([SPANS]),
        ],
        HALF_RECALL,
    ),
    "mentions": ValidCase(
        [
            format_record(
                text=TEXT, gold=[["Ana Silva", "PER"], ["Rome", "LOC"]], pred=[["Rome", "LOC"]]
            )
        ],
        HALF_RECALL,
    ),
    "invalid responses": ValidCase(
        [
            format_json_lines(
                {"text": TEXT, "gold": SPANS, "pred": response}
                for response in (
                    None,
                    "Sorry",
                    '[{"text": "Rome", "type": "LOC"}, {"text": "Oslo", "type": "LOC"}]',
                )
            )
        ],
        {
            "span_micro_precision": 0.5,
            "span_micro_recall": 1 / 6,
            "unpredicted": 2,
            "span_not_in_text": 1,
        },
    ),
    "scores": ValidCase(
        [
            format_record(
                text=TEXT, gold=SPANS, pred=[SPANS[0] | {"score": 0.9}, SPANS[1] | {"score": 0.1}]
            )
        ],
        HALF_RECALL,
        keywords={"min_score": 0.5},
    ),
}

INVALID_CASES = {
    "references copied next to ids": InvalidCase(
        [REFERENCE_CONLL, "Ana B-PER 1\nwent O 0\nto O 0\nRome B-LOC 0\n"],
        "ids_compared_with_strings",
        "file0, column 2 .* and .*file1, column 3",
    ),
    "references copied, with no tokens": InvalidCase(
        ["x\ny\nx\ny\n", "x x\nx y\nx x\ny y\n"], "ambiguous_prediction_column", "could be in"
    ),
    "an empty line after each token": InvalidCase(
        ["Ana B-PER O\n\nSilva I-PER O\n\n" * 9], "double_spaced_file", "empty line"
    ),
    "two systems in one file": InvalidCase(
        [REFERENCE_CONLL, "Ana O B-PER\nwent O O\nto O O\nRome B-LOC O\n"],
        "ambiguous_prediction_column",
        r"column 2 \('O', .* or column 3 .*`prediction_column`",
    ),
    "different tokens of parts of speech": InvalidCase(
        ["ca AUX\nn't PART\ngo VERB\n", "can AUX\n't PART\ngo VERB\n"],
        "token_mismatch",
        "line 1 has 'ca' but",
    ),
    "three tag columns": InvalidCase(
        ["Ana B-PER B-PER O\nwent O O O\nRome B-LOC B-PER B-LOC\n"],
        "ambiguous_reference_column",
        "could be in",
    ),
    "outer and inner": InvalidCase(
        [REFERENCE_CONLL.replace("\n", " O\n")] * 2,
        "ambiguous_reference_column",
        "could be in column 2 .* or column 3",
    ),
    "a layer is not a system": InvalidCase(
        ["word tags nested_tags\n" + REFERENCE_CONLL.replace("\n", " O\n")],
        "missing_prediction_column",
        "no prediction column",
    ),
    "lemmas last": InvalidCase(
        ["A DT a\ncats NNS cat\nslept VBD sleep\n", "A DT a\ncats VBZ cat\nslept VBD sleep\n"],
        "ambiguous_reference_column",
        "could be in",
    ),
    "lemmas after unknown tags": InvalidCase(
        ["Die ART die\nKatzen NOMEN Katze\n", "Die ART die\nKatzen VVFIN Katze\n"],
        "ambiguous_reference_column",
        "could be in",
    ),
    "row numbers last": InvalidCase(
        ["A DT 1\ncats NNS 2\nsat VBD 3\n", "A DT 1\ncats VBZ 2\nsat VBD 3\n"],
        "ambiguous_reference_column",
        "could be in",
    ),
    "two tag sets": InvalidCase(
        ["A DET DT\ncats NOUN NNS\n"] * 2, "ambiguous_reference_column", "could be in"
    ),
    "suffixes": InvalidCase(["a PER-B LOC-B\nb O PER-I\nc O O\n"], "ambiguous_header", "`header"),
    "true and false": InvalidCase(
        ["a True False\nb True True\nc False False\n"], "ambiguous_header", "`header"
    ),
    "rows of ids": InvalidCase(
        ["3,1,0,0\n0,2,0,0\n", "0,0,0,0\n0,0,0,0\n"], "ambiguous_reference_column", "tag-lines"
    ),
    "rows of ids under numbers": InvalidCase(
        ["0,1,2,3\n0,2,0,0\n"] * 2, "ambiguous_reference_column", "tag-lines"
    ),
    "rows of unknown tags": InvalidCase(
        ["en en es es\nes en en en\n", "en es es es\nes en en en\n"],
        "ambiguous_reference_column",
        "tag-lines",
    ),
    "rows of two ids": InvalidCase(
        ["1,2\n0,3\n1,1\n"] * 2, "ambiguous_reference_column", "tag-lines"
    ),
    "a comment that looks like a header": InvalidCase(
        ["# sentence 1\nAna 1 1\nran 0 2\n"], "missing_prediction_column", "no prediction column"
    ),
    "rows of spans": InvalidCase(
        ["doc,start,end,label\na,0,3,PER\na,8,12,LOC\n"] * 2, "unsupported_format", "spans"
    ),
    "rows of spans with their tokens": InvalidCase(
        ["PER\t1\t2\t1, 2\nLOC\t11\t13\t11, 12, 13\n\nNONE\t999\t999\t\n\n" * 9] * 2,
        "ambiguous_reference_column",
        "could be in",
    ),
    "a header in capitals over POS": InvalidCase(
        ["token GOLD2 BERT\nAna PROPN NOUN\nwent VERB VERB\n"], "ambiguous_header", "`header"
    ),
    "a header or rare labels": InvalidCase(
        ["word DATE TIME\nAna PER PER\nwent O O\n"], "ambiguous_header", "`header"
    ),
    "sorted by tag": InvalidCase(
        [
            "sentence,word,gold,pred\n1,Ana,B-PER,O\n2,Bo,B-PER,O\n1,Silva,I-PER,O\n1,ran,O,O\n2,sat,O,O\n3,Hi,O,O\n"
        ],
        "sorted_table",
        "sorted by another column",
    ),
    "sorted, as the row numbers show": InvalidCase(
        [",word,gold,pred\n1,Silva,I-PER,O\n0,Ana,B-PER,O\n2,ran,O,O\n"], "sorted_table", "order"
    ),
    "a row of totals": InvalidCase(
        ["word,gold,pred\n" + "Ana,B-PER,O\nran,O,O\n" * 3 + "Total,3,0\n"],
        "number_among_tags",
        "line 8 has '3'",
    ),
    "a gap in the middle": InvalidCase(
        [REFERENCE_CONLL, "Ana B-PER\nto O\nRome B-LOC\n"],
        "token_mismatch",
        "line 2 has 'went' but .*line 2 has 'to'",
        keywords={"allow_truncated": True},
    ),
    "one token deleted and another inserted": InvalidCase(
        ["a O\nb O\nc B-X\nd O\ne O\nf O\ng O\n", "a O\nc B-X\nd O\n' O\ne O\nf O\ng O\n"],
        "token_mismatch",
        "line 2 has 'b' but",
    ),
    "different sentence breaks and no tokens": InvalidCase(
        ["a B-PER\n\nb O\nc O\n", "B-PER\nO\n\nO\n"], "token_mismatch", "file0.* but .*file1"
    ),
    "outside as a type": InvalidCase(
        ["so I-O I-O\nAna I-PER I-PER\nleft I-O I-O\n"], "outside_as_type", "label_map"
    ),
    "tags as one string": InvalidCase(
        [format_record(tags=["B-PER", "O"], pred="B-PER O")],
        "tags_in_one_string",
        "column 'pred'",
        keywords={"prediction_column": "pred"},
    ),
}


@pytest.mark.parametrize("case", VALID_CASES.values(), ids=VALID_CASES)
def test_read_files_computes_expected_scores(write_file, case):
    report = score_case(write_file, case)

    scores = {key: report[key] for key in case.expected_scores}
    assert scores == pytest.approx(case.expected_scores)


@pytest.mark.parametrize("case", INVALID_CASES.values(), ids=INVALID_CASES)
def test_read_files_raises_on_ambiguous_or_invalid_files(write_file, case):
    with pytest.raises(seqmm.InputError, match=case.message_pattern) as raised:
        score_case(write_file, case)

    assert raised.value.code == case.expected_code
