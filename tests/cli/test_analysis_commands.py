"""The output of `seqmm errors`, `seqmm diff`, `seqmm compare` and `seqmm check`."""

import csv
import json

import pytest

from tests.cli.helpers import collapse_whitespace, run_cli_as_json
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import run_cli
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, SAMPLE_TOKENS, format_conll


def format_one_document_per_sentence(tag_rows):
    documents = [
        f"-DOCSTART- O\n\n{format_conll([tokens], [tags])}"
        for tokens, tags in zip(SAMPLE_TOKENS, tag_rows, strict=True)
    ]
    return "\n".join(documents)


def test_errors_table_shows_the_context(sample_paths):
    assert "Go to [New York] now" in run_cli("errors", *sample_paths).stdout


def test_errors_reads_a_dataset(dataset_arguments):
    assert "Go to [New York] now" in run_cli("errors", *dataset_arguments).stdout


def test_errors_filters_json_lines_by_kind(sample_paths):
    result = run_cli("errors", *sample_paths, "--kind", "wrong_boundary", "--format", "jsonl")
    [line] = result.stdout.splitlines()
    mistake = json.loads(line)
    assert mistake["line"] == 11
    assert mistake["text"] == "New York"
    assert mistake["reference"] == "LOC"


def test_errors_names_the_brat_file_of_each_mistake():
    directories = [
        REPOSITORY_ROOT / "examples/files" / name for name in ("brat-gold", "brat-system")
    ]
    table = run_cli("errors", *directories).stdout
    csv_text = run_cli("errors", *directories, "--format", "csv").stdout
    record_ids = {row["record_id"] for row in csv.DictReader(csv_text.splitlines())}
    assert record_ids == {"news1", "news2"}
    assert "news2" in table


def test_diff_table_has_counts_and_context_with_the_system_names(sample_paths):
    references, predictions = sample_paths
    output = run_cli("diff", references, f"v1={references}", f"v2={predictions}").stdout
    assert "Changes from v1 to v2" in output
    assert "all 2 0 1 0" in collapse_whitespace(output)
    assert "Go to [New York] now" in output


def test_diff_json_has_filtered_counts_and_limited_lists(sample_paths):
    references, predictions = sample_paths
    flags = ["--kind", "wrong_type,wrong_boundary", "--limit", "1"]
    diff = run_cli_as_json("diff", references, predictions, references, *flags)
    assert diff["total"] == {"regressed": 0, "fixed": 2, "spurious_added": 0, "spurious_removed": 0}
    assert diff["counts"] == {"LOC": diff["total"]}
    assert [mistake["text"] for mistake in diff["fixed"]] == ["Rome"]


@pytest.mark.parametrize(
    ("output_format", "expected_text"),
    [
        ("jsonl", '{"change": "fixed", "kind": "wrong_type"'),
        ("csv", "fixed,wrong_type,"),
        ("markdown", "| LOC | 0 | 2 | 0 | 1 |"),
        ("latex", "LOC & 0 & 2 & 0 & 1"),
    ],
)
def test_diff_supports_each_format(sample_paths, output_format, expected_text):
    references, predictions = sample_paths
    result = run_cli("diff", references, predictions, references, "--format", output_format)
    assert expected_text in result.stdout


def test_diff_reads_two_columns_of_one_file(write_file):
    columns = [SAMPLE_TOKENS, SAMPLE_REFERENCES, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS]
    path = write_file("all", format_conll(*columns))
    flags = ["--reference-column", "2", "--prediction-column", "3", "--prediction-column", "4"]
    assert run_cli_as_json("diff", path, *flags)["total"]["regressed"] == 2


def test_compare_by_column_prints_and_plots_each_value(write_file, tmp_path):
    references = write_file("references", format_one_document_per_sentence(SAMPLE_REFERENCES))
    predictions = write_file("old", format_one_document_per_sentence(SAMPLE_PREDICTIONS))
    arguments = ["compare", references, predictions, references, "--by", "document"]
    arguments += ["--metric", "accuracy"]

    scores = run_cli_as_json(*arguments)
    table = run_cli(*arguments, "--plot", tmp_path / "scores.svg").stdout

    assert scores["mean"]["old"]["score"] == pytest.approx((3 / 4 + 1 / 2 + 4 / 5) / 3)
    assert "old 75.00 50.00 80.00 68.33" in collapse_whitespace(table)
    assert (tmp_path / "scores.svg").exists()


def test_compare_scores_a_single_sequence_without_intervals(write_file):
    references = write_file("references", format_conll(SAMPLE_TOKENS[:1], SAMPLE_REFERENCES[:1]))
    predictions = write_file("old", format_conll(SAMPLE_TOKENS[:1], SAMPLE_PREDICTIONS[:1]))

    table = run_cli("compare", references, predictions, references).stdout
    scores = run_cli_as_json("compare", references, predictions, references)

    assert "references 100.00 +50.00" in collapse_whitespace(table)
    assert "There are no confidence intervals" in table
    assert scores["old"] == {"score": 0.5, "low": None, "high": None, "delta": 0, "p_value": None}


def test_compare_gives_a_repeated_file_a_unique_name(sample_paths):
    references, predictions = sample_paths
    scores = run_cli_as_json("compare", references, predictions, references, predictions)
    assert list(scores) == ["predictions", "references", "predictions (3)"]
    assert scores["references"]["score"] == 1
    assert scores["predictions (3)"]["p_value"] == 1


def test_compare_prints_latex_and_saves_a_plot(sample_paths, tmp_path):
    references, predictions = sample_paths
    plot_path = tmp_path / "comparison.pdf"
    flags = ["--format", "latex", "--plot", plot_path]
    latex = run_cli("compare", references, predictions, references, *flags).stdout
    assert "paired permutation test" in latex
    assert plot_path.exists()


def test_compare_combines_runs_groups_and_several_metrics(write_file):
    references = write_file("references", format_one_document_per_sentence(SAMPLE_REFERENCES))
    # The file's name must not be parsed as NAME=FILE.
    predictions = write_file("lr=1", format_one_document_per_sentence(SAMPLE_PREDICTIONS))
    systems = [f"old={predictions}", f"old={references}", f"new={references}", predictions]
    flags = ["--metric", "span_micro_f1", "--metric", "accuracy", "--groups", "document"]

    scores = run_cli_as_json("compare", references, *systems, *flags)
    table = run_cli("compare", references, *systems, *flags).stdout

    assert [system["runs"] for system in scores["accuracy"].values()] == [2, 1, 1]
    assert scores["span_micro_f1"]["old"]["score"] == pytest.approx((1 + 2 / 7) / 2)
    assert "over 3 groups" in collapse_whitespace(table)


def test_compare_fails_on_a_single_dataset_column(dataset_arguments):
    result = run_cli("compare", *dataset_arguments, "--prediction-column", "predictions")
    assert result.exit_code == 2


def test_check_counts_sequences_and_lists_invalid_transitions(write_file):
    path = write_file("references", "Ana B-PER\nsaw O\nRome I-LOC\n\nJo B-PER\n")
    output = run_cli("check", path).stdout
    assert "2 sequences" in output
    assert "I-LOC" in output
