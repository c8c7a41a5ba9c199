"""The example scripts that train or run a real model, on tiny data."""

import json
import re
import runpy

import datasets
import pytest

from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import run_python
from tests.support.samples import LABEL_NAMES, SAMPLE_REFERENCES, SAMPLE_TOKENS, encode_tags

pytestmark = [pytest.mark.slow, pytest.mark.network]

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"


@pytest.fixture
def training_arguments(tmp_path, download_model):
    """The command-line arguments that train a small model on 88 tokens."""
    columns = {"tokens": SAMPLE_TOKENS * 8, "ner_tags": encode_tags(SAMPLE_REFERENCES) * 8}
    tag_feature = datasets.Sequence(datasets.ClassLabel(names=LABEL_NAMES))
    dataset = datasets.Dataset.from_dict(columns).cast_column("ner_tags", tag_feature)
    for split in ("train", "validation"):
        dataset.to_parquet(tmp_path / "data" / f"{split}.parquet")
    model_name = download_model("sentence-transformers/all-MiniLM-L6-v2")
    directories = ["--dataset", tmp_path / "data", "--out", tmp_path / "out"]
    return ["--model", model_name, "--learning-rate", 1e-3, "--max-length", 6, *directories]


def test_trainer_example_keeps_the_best_checkpoint(training_arguments, tmp_path):
    run_python(EXAMPLES_DIRECTORY / "train_with_trainer.py", *training_arguments)

    scores = json.loads((tmp_path / "out/eval_results.json").read_text())
    state_path = next(tmp_path.glob("out/checkpoint-*/trainer_state.json"))
    trainer_state = json.loads(state_path.read_text())
    assert scores["eval_f1"] == trainer_state["best_metric"]
    assert scores["eval_f1"] > 0.5
    assert scores["eval_tokens"] == 88
    assert scores["eval_span_macro_f1"] > 0


def test_accelerate_example_resets_the_counts_each_epoch(training_arguments):
    process = run_python(EXAMPLES_DIRECTORY / "train_with_accelerate.py", *training_arguments)

    token_counts = re.findall(r"(\d+) tokens, span F1", process.stdout)
    *_, final_f1 = re.findall(r"span F1 (\S+)", process.stdout)
    assert token_counts == ["88"] * 3
    assert float(final_f1) > 0.5


def test_pipeline_example_scores_raw_text(download_model, capsys):
    download_model("dslim/bert-base-NER")

    script_globals = runpy.run_path(str(EXAMPLES_DIRECTORY / "score_a_pipeline.py"))

    assert script_globals["corpus"].report()["span_micro_f1"] == 0.75
    assert "Span scores" in capsys.readouterr().out


@pytest.mark.parametrize("page_name", ["trainer.md", "models.md"])
def test_manual_shows_the_output_of_a_real_model(
    download_model, page_name, tmp_path, monkeypatch, capsys
):
    download_model("dslim/bert-base-NER")
    monkeypatch.chdir(tmp_path)
    page_text = (REPOSITORY_ROOT / "docs" / page_name).read_text(encoding="utf-8")
    samples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", page_text, re.S)
    assert samples
    assert len(samples) == page_text.count("```python")

    namespace = {}
    for code, documented_output in samples:
        exec(code, namespace)
        expected_output, _, _ = documented_output.partition("Signature:")
        assert expected_output in capsys.readouterr().out
