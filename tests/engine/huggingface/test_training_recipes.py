"""The Lightning recipe and a Trainer in two processes, and the example that trains on offsets."""

import json

import pytest

import seqmm
from tests.engine.huggingface import recipe_worker
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import find_free_port, run_python
from tests.windowed import (
    compute_expected_word_scores,
    generate_examples,
    predict_words_naively,
    select_compared_scores,
    tokenize_examples,
)

pytestmark = pytest.mark.slow

EXAMPLES = generate_examples(9)
WINDOWS = tokenize_examples(EXAMPLES, stride=4)


@pytest.fixture(scope="module")
def rank_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recipes")
    launcher = ["torch.distributed.run", "--nproc-per-node=2", f"--master-port={find_free_port()}"]
    run_python("-m", *launcher, "-m", recipe_worker.__name__, directory, cwd=REPOSITORY_ROOT)
    return [json.loads((directory / f"rank{rank}.json").read_text()) for rank in (0, 1)]


@pytest.mark.parametrize("rank", [0, 1])
def test_lightning_recipe_logs_the_exact_f1_on_two_devices(rank_results, rank):
    expected = []
    for row_count in recipe_worker.LIGHTNING_ROW_COUNTS:
        report = seqmm.score(
            references=recipe_worker.LIGHTNING_REFERENCES[:row_count],
            predictions=recipe_worker.LIGHTNING_PREDICTIONS[:row_count],
            label_names=["O", "B-PER", "I-PER"],
            spans=True,
        )
        expected.append([pytest.approx(report["span_micro_f1"])] * 2)

    assert report["span_micro_f1"] == pytest.approx(0.6)
    assert rank_results[rank]["lightning"] == expected


@pytest.mark.parametrize("rank", [0, 1])
def test_by_word_supports_grouping_by_length_in_two_processes(rank_results, rank):
    scores = select_compared_scores(rank_results[rank]["scores"])
    assert scores == compute_expected_word_scores(EXAMPLES, WINDOWS)


@pytest.mark.parametrize("rank", [0, 1])
def test_word_predictions_runs_a_trainer_in_two_processes(rank_results, rank):
    assert rank_results[rank]["word_predictions"] == predict_words_naively(EXAMPLES, WINDOWS)


@pytest.mark.network
def test_offsets_example_logs_the_score_of_its_saved_model(download_model, tmp_path):
    data_path = REPOSITORY_ROOT / "examples/files/annotated.jsonl"
    model_name = download_model("sentence-transformers/all-MiniLM-L6-v2")
    arguments = ["--model", model_name, "--epochs", 8, "--learning-rate", 1e-3, "--out", tmp_path]
    script_path = REPOSITORY_ROOT / "examples/train_with_offsets.py"

    run_python(script_path, data_path, data_path, "--types", "PER", "ORG", "LOC", *arguments)

    scores = json.loads((tmp_path / "eval_results.json").read_text())
    report = seqmm.score_files(data_path, model=str(tmp_path))
    assert scores["eval_f1"] > 0.5
    assert scores["eval_f1"] == report["span_micro_f1"]
