"""Every format is detected and read, as references and as predictions."""

import gzip
import random
from itertools import chain, pairwise

import pytest
from seqeval.metrics import f1_score
from seqeval.metrics.sequence_labeling import get_entities

import seqmm
from seqmm.io import input_file
from tests.io.expectations import SAMPLE_SPAN_F1, expect_input_error
from tests.io.layouts import FORMATS, SPAN_FORMATS, format_json_lines, write_in_format
from tests.readers.fuzz import check_seed
from tests.support.processes import run_python
from tests.support.samples import (
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    format_conll,
    generate_noisy_tags,
)

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

OFFSET_FORMATS = set(SPAN_FORMATS) - {"gliner"}
TEXT_FORMATS = [name for name, format_text in FORMATS.items() if format_text is not None]


def write_references(format_name, directory):
    return write_in_format(format_name, directory / "references", SAMPLE_TOKENS, SAMPLE_REFERENCES)


@pytest.mark.parametrize("reference_format", FORMATS)
def test_every_pair_of_formats_gives_the_same_score(tmp_path, reference_format):
    reference_path = write_references(reference_format, tmp_path)
    for prediction_format in FORMATS:
        prediction_path = write_in_format(
            prediction_format, tmp_path / prediction_format, SAMPLE_TOKENS, SAMPLE_PREDICTIONS
        )
        format_pair = {reference_format, prediction_format}
        if "tag-lines" in format_pair and format_pair & OFFSET_FORMATS:
            with expect_input_error("tokens_required", "`tokens`"):
                seqmm.score_files(reference_path, prediction_path)
        else:
            report = seqmm.score_files(reference_path, prediction_path)
            assert report["span_micro_f1"] == SAMPLE_SPAN_F1, prediction_format
            assert report["sequences"] == 3, prediction_format


# JSON-MIN omits an empty list, so it would have no column to score.
@pytest.mark.parametrize("prediction_format", sorted(set(SPAN_FORMATS) - {"label-studio-min"}))
@pytest.mark.parametrize("reference_format", ["conll", "doccano"])
def test_span_file_without_spans_has_zero_recall(tmp_path, reference_format, prediction_format):
    outside_tags = [["O"] * len(tags) for tags in SAMPLE_REFERENCES]
    reference_path = write_references(reference_format, tmp_path)
    prediction_path = write_in_format(
        prediction_format, tmp_path / "predictions", SAMPLE_TOKENS, outside_tags
    )

    report = seqmm.score_files(reference_path, prediction_path)

    assert report["span_micro_recall"] == 0
    assert report["span_support"] == len(get_entities(SAMPLE_REFERENCES))


def test_score_files_raises_on_empty_tag_lists_with_tokens(tmp_path, write_file):
    records = [{"text": " ".join(tokens), "tokens": tokens, "tags": []} for tokens in SAMPLE_TOKENS]
    prediction_path = write_file("predictions.jsonl", format_json_lines(records))
    with expect_input_error("length_mismatch", "line 1: .*0 tags"):
        seqmm.score_files(write_references("conll", tmp_path), prediction_path)


@pytest.mark.parametrize("format_name", FORMATS)
def test_scores_are_unchanged_when_a_file_has_many_blocks(tmp_path, monkeypatch, format_name):
    monkeypatch.setattr(input_file, "_BLOCK_SIZE", 701)
    references, predictions = generate_noisy_tags(sequence_count=120, seed=5)
    rng = random.Random(1)
    special_tokens = ["é", '"', "#", "]", "{", "a\\", ","]
    token_rows = [["w", *rng.choices(special_tokens, k=len(tags) - 1)] for tags in references]
    if format_name == "pubtator":  # A text of one word would be a title followed by a space.
        for row in chain(token_rows, references, predictions):
            row.append(row[0])
    reference_path = write_in_format(format_name, tmp_path / "a", token_rows, references)
    prediction_path = write_in_format(format_name, tmp_path / "b", token_rows, predictions)
    conll_reference_path = write_in_format("conll", tmp_path / "c", token_rows, references)
    conll_prediction_path = write_in_format("conll", tmp_path / "d", token_rows, predictions)

    for paths in [
        (reference_path, prediction_path),
        (reference_path, conll_prediction_path),
        (conll_reference_path, prediction_path),
    ]:
        report = seqmm.score_files(*paths)
        assert report["span_micro_f1"] == pytest.approx(f1_score(references, predictions))
        assert report["sequences"] == 120


@pytest.mark.parametrize("format_name", TEXT_FORMATS)
def test_gzipped_files_give_the_same_score(write_file, format_name):
    paths = []
    for name, tag_rows in [("a.gz", SAMPLE_REFERENCES), ("b.gz", SAMPLE_PREDICTIONS)]:
        text = FORMATS[format_name](SAMPLE_TOKENS, tag_rows)
        paths.append(write_file(name, gzip.compress(text.encode())))
    assert seqmm.score_files(*paths)["span_micro_f1"] == SAMPLE_SPAN_F1


def resegment_rows(rows, row_offsets):
    items = list(chain.from_iterable(rows))
    return [items[start:end] for start, end in pairwise(row_offsets)]


@pytest.mark.parametrize("reference_format", ["conll", "jsonl"])
@pytest.mark.parametrize("prediction_format", ["conll", "csv", "word-tag", "json"])
@pytest.mark.parametrize("row_offsets", [(0, 11), (0, 1, 9, 11)])
def test_reference_sentence_breaks_override_those_of_predictions(
    tmp_path, reference_format, prediction_format, row_offsets
):
    token_rows = resegment_rows(SAMPLE_TOKENS, row_offsets)
    tag_rows = resegment_rows(SAMPLE_PREDICTIONS, row_offsets)
    prediction_path = write_in_format(prediction_format, tmp_path / "b", token_rows, tag_rows)

    report = seqmm.score_files(write_references(reference_format, tmp_path), prediction_path)

    assert report["span_micro_f1"] == SAMPLE_SPAN_F1
    assert report["sequences"] == 3
    assert report.notes[2].code == "different_sentence_breaks"


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        ("#FORMAT=WebAnno TSV 3.3\n\n1-1\t0-3\tAna\tPER[1]\n", "unsupported_format", "WebAnno"),
        ("Ana (PERSON*\nSilva *)\nran *\n", "bracket_notation", "brackets"),
        ("Ana noun B-PER\nran verb past O\nin prep O\n", "column_count_mismatch", "columns"),
        ("Ana B-PER\nran O\n\naccuracy is 75.0\n", "column_count_mismatch", "line 4: .* scores"),
        (
            '{"text": "Ana", "label": {"name": {"Ana": [[0, 2]]}}}\n',
            "unsupported_format",
            "by type and mention",
        ),
    ],
)
def test_error_for_an_unsupported_layout_refers_to_the_manual(write_file, text, code, cause):
    path = write_file("a", text)
    with expect_input_error(code, f"{cause}.*Your own format"):
        seqmm.score_files(path, path)


@pytest.mark.parametrize(
    ("keywords", "code", "pattern"),
    [
        ({"reader": "xml"}, "unknown_reader", "`reader` .*conll.* got 'xml'"),
        ({"reader": "conll,csv"}, "per_file_value_count", "`reader` has 2 values for 1 file"),
        ({"delimiter": "::"}, "invalid_delimiter", "`delimiter` .* got '::'"),
        ({"encoding": "utf-99"}, "unknown_encoding", "`encoding` .* got 'utf-99'"),
    ],
)
def test_score_files_raises_on_an_invalid_read_option(write_file, keywords, code, pattern):
    with expect_input_error(code, pattern):
        seqmm.score_files(write_file("a", "Ana B-PER B-PER\n"), **keywords)


def test_corrupted_files_give_a_result_or_an_input_error():
    for seed in range(200):
        check_seed(seed)


def test_scoring_a_conll_file_imports_no_slow_library(write_file):
    script = (
        "import sys, seqmm\n"
        "assert 'pyarrow' not in sys.modules\n"
        "seqmm.score_files(sys.argv[1])\n"
        "print(*sys.modules)"
    )
    path = write_file("a", format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS))

    imported_modules = set(run_python("-c", script, path).stdout.split())

    slow_modules = {"evaluate", "datasets", "torch", "pandas", "sklearn", "gradio", "matplotlib"}
    assert imported_modules & slow_modules == set()
