"""Input files for the tests of the CLI."""

import json

import pytest

from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, SAMPLE_TOKENS, format_conll


@pytest.fixture
def sample_paths(write_file):
    """The paths of the sample references and the sample predictions, as CoNLL files."""
    return (
        write_file("references", format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES)),
        write_file("predictions", format_conll(SAMPLE_TOKENS, SAMPLE_PREDICTIONS)),
    )


@pytest.fixture
def dataset_arguments(tmp_path):
    """The arguments that select the test split of a local dataset, which also has a train split."""
    rows = zip(
        SAMPLE_TOKENS, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS, ["en", "en", "de"], strict=True
    )
    column_names = ("tokens", "ner_tags", "predictions", "language")
    lines = [json.dumps(dict(zip(column_names, row, strict=True))) + "\n" for row in rows]
    (tmp_path / "test.jsonl").write_text("".join(lines))
    (tmp_path / "train.jsonl").write_text(lines[0])
    return [tmp_path, "--split", "test"]
