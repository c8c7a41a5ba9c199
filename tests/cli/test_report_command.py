"""The output of `seqmm score` and `seqmm dataset`."""

import json

import pytest

from tests.cli.helpers import collapse_whitespace, run_cli_as_json
from tests.support.oracles import read_conll_column
from tests.support.paths import SAMPLE_FILE
from tests.support.processes import run_cli, run_python
from tests.support.samples import SAMPLE_REFERENCES, SAMPLE_TOKENS, format_conll


@pytest.fixture
def slice_flags(write_file):
    train_path = write_file("train", format_conll(SAMPLE_TOKENS[:1], SAMPLE_REFERENCES[:1]))
    return ["--by", "span_length", "--by", "seen", "--train", train_path]


@pytest.fixture
def scored_spans_path(write_file):
    predictions = [
        {"start": 0, "end": 1, "label": "x", "score": 0.8},
        {"start": 2, "end": 3, "label": "x", "score": 0.3},
    ]
    record = {"text": "a b", "gold": [[0, 1, "x"]], "predictions": predictions}
    return write_file("both.jsonl", json.dumps(record))


@pytest.fixture
def offsets_path(write_file):
    return write_file("spans.jsonl", '{"text": "Ana", "spans": [[0, 3, "PER"]]}')


def test_table_starts_with_three_headline_lines(sample_paths):
    assert run_cli("score", *sample_paths).stdout.splitlines()[:4] == [
        "Tokens:           micro F1 72.73, macro F1 60.00",
        "Tokens without O: micro F1 60.00, macro F1 54.17",
        "Spans:            micro F1 28.57, macro F1 33.33",
        "",
    ]


@pytest.mark.parametrize(
    ("output_format", "expected_row"),
    [("csv", "span,label,PER,0.5,1.0"), ("markdown", "| PER | 50.00 |"), ("latex", "PER & 50.00")],
)
def test_each_format_contains_the_span_scores(sample_paths, output_format, expected_row):
    result = run_cli("score", *sample_paths, "--spans", "--format", output_format)
    assert expected_row in result.stdout


def test_level_and_digits_apply_to_latex(sample_paths):
    flags = ["--level", "span", "--format", "latex", "--digits", "1"]
    latex = run_cli("score", *sample_paths, *flags).stdout
    assert latex.count(r"\begin{table}") == 1
    assert "PER & 50.0 &" in latex
    assert "Token" not in latex


def test_level_applies_to_csv(sample_paths):
    csv_text = run_cli("score", *sample_paths, "--level", "token", "--format", "csv").stdout
    assert "token," in csv_text
    assert "span," not in csv_text


def test_conlleval_format_equals_the_output_of_conlleval(write_file):
    # The first sentences are skipped because they have a type that is never predicted. Its
    # precision is 100 in the Python port of conlleval, and 0 in the original script.
    columns = [read_conll_column(SAMPLE_FILE, column)[4:] for column in (0, 1, 2)]
    path = write_file("both", format_conll(*columns))

    output = run_cli("score", path, "--format", "conlleval").stdout

    assert output == (
        "processed 31 tokens with 9 phrases; found: 10 phrases; correct: 8.\n"
        "accuracy:  93.55%; precision:  80.00%; recall:  88.89%; FB1:  84.21\n"
        "              LOC: precision:  75.00%; recall: 100.00%; FB1:  85.71  4\n"
        "              ORG: precision: 100.00%; recall:  50.00%; FB1:  66.67  1\n"
        "              PER: precision:  80.00%; recall: 100.00%; FB1:  88.89  5\n"
    )
    assert output.split() == run_python("-m", "conlleval", path).stdout.split()


def test_conlleval_format_rounds_like_conlleval(write_file):
    path = write_file("both", "w B-x B-x\n" * 23 + "w B-x O\n" * 137)
    assert "recall:  14.38%" in run_cli("score", path, "--format", "conlleval").stdout


def test_conlleval_format_fails_on_offsets(offsets_path):
    result = run_cli("score", offsets_path, offsets_path, "--format", "conlleval")
    assert result.exit_code == 2
    assert "must be tags" in result.stderr


def test_confusions_flag_accepts_offsets(offsets_path):
    assert "Span scores" in run_cli("score", offsets_path, offsets_path, "--confusions").stdout


def test_confusions_flag_lists_token_and_span_confusions(sample_paths):
    output = run_cli("score", *sample_paths, "--spans", "--confusions").stdout
    assert "Most frequent token confusions" in output
    assert "(spurious)" in output


def test_plot_format_follows_the_file_suffix(sample_paths, tmp_path):
    scores_path = tmp_path / "scores.png"
    confusions_path = tmp_path / "confusions.svg"
    flags = ["--plot", scores_path, "--plot-confusions", confusions_path]
    run_cli("score", *sample_paths, "--spans", *flags)
    assert scores_path.read_bytes().startswith(b"\x89PNG")
    assert "Span confusions" in confusions_path.read_text()


def test_json_contains_each_slice(sample_paths, slice_flags):
    slices = run_cli_as_json("score", *sample_paths, *slice_flags)["by"]
    supports = {name: scores["span_support"] for name, scores in slices["seen"].items()}
    assert supports == {"seen": 2, "unseen": 1}
    assert [scores["span/LOC/fp"] for scores in slices["span_length"].values()] == [2, 0]


def test_each_slicing_has_a_table_and_a_plot_file(sample_paths, slice_flags, tmp_path):
    result = run_cli("score", *sample_paths, *slice_flags, "--plot", tmp_path / "f1.svg")
    assert "Scores by seen" in result.stdout
    assert "By span_length" in (tmp_path / "f1.span_length.svg").read_text()


def test_csv_contains_the_slices_instead_of_the_report(sample_paths, slice_flags):
    result = run_cli("score", *sample_paths, *slice_flags, "--format", "csv")
    assert result.stdout.startswith("by,slice,")


def test_thresholds_flag_prints_and_plots_the_best_threshold(scored_spans_path, tmp_path):
    plot_path = tmp_path / "curve.svg"
    output = run_cli("score", scored_spans_path, "--thresholds", "--plot", plot_path).stdout
    assert "best F1 0.8 100.00 100.00 100.00" in collapse_whitespace(output)
    assert "by threshold" in plot_path.read_text()


def test_slices_and_thresholds_each_have_a_plot_file(scored_spans_path, tmp_path):
    flags = ["--by", "span_length", "--thresholds", "--plot", tmp_path / "f1.svg"]
    run_cli("score", scored_spans_path, *flags)
    assert "By span_length" in (tmp_path / "f1.span_length.svg").read_text()
    assert "by threshold" in (tmp_path / "f1.thresholds.svg").read_text()


def test_text_column_flag_selects_the_texts(write_file):
    spans = [[4, 7, "PER"]]
    record = {"title": "Ana and Bob", "body": "Eve met Dan", "gold": spans, "predictions": []}
    path = write_file("both.jsonl", json.dumps(record))
    assert "Eve [met] Dan" in run_cli("errors", path, "--text-column", "body").stdout


def test_json_contains_every_threshold(scored_spans_path):
    thresholds = run_cli_as_json("score", scored_spans_path, "--thresholds")["thresholds"]
    assert [row["precision"] for row in thresholds] == [0.5, 1]


def test_csv_contains_the_thresholds_instead_of_the_report(scored_spans_path):
    result = run_cli("score", scored_spans_path, "--thresholds", "--format", "csv")
    assert result.stdout.splitlines()[0] == "min_score,precision,recall,f1"


def test_dataset_command_slices_by_column_and_by_training_split(dataset_arguments):
    flags = ["--by", "language,seen", "--train", "train", "--confusions"]
    output = run_cli("dataset", *dataset_arguments, *flags).stdout
    for expected_text in ("\nde ", "\nunseen ", "\nmean ", "span confusions"):
        assert expected_text in output


def test_dataset_command_reports_confusions_of_offsets(tmp_path):
    span = {"start": 0, "end": 3, "label": "PER"}
    row = {"text": "Ana", "spans": [span], "predictions": [span | {"label": "LOC"}]}
    dataset_directory = tmp_path / "dataset"
    dataset_directory.mkdir()
    (dataset_directory / "test.jsonl").write_text(json.dumps(row))
    plot_path = tmp_path / "confusions.svg"

    flags = ["--split", "test", "--confusions", "--plot-confusions", plot_path]
    output = run_cli("dataset", dataset_directory, *flags).stdout

    assert "PER LOC 1" in collapse_whitespace(output)
    assert "Span confusions" in plot_path.read_text()
    assert "PER" in plot_path.read_text()
