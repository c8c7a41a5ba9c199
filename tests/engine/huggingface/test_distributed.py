"""Two real processes give the same result as a single process."""

import json

import datasets
import pytest

import seqmm
from tests.engine.huggingface import distributed_worker
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import find_free_port, run_cli, run_python
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    generate_noisy_tags,
)
from tests.tiny_model import build_subword_trainer, save_tiny_model
from tests.windowed import (
    compute_expected_word_scores,
    generate_examples,
    select_compared_scores,
    tokenize_examples,
)

pytestmark = pytest.mark.slow


def launch_two_processes(launcher, module_name, *arguments):
    port = find_free_port()
    if launcher == "torchrun":
        command = ["torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    else:
        # accelerate starts CPU ranks only through MPI. --multi_gpu makes it use torch's launcher.
        command = ["accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
        command.append(f"--main_process_port={port}")
    return run_python("-m", *command, "-m", module_name, *arguments, cwd=REPOSITORY_ROOT)


def run_worker_job(job_name, directory, launcher):
    """Run a job of distributed_worker.py, and return the results of ranks 0 and 1."""
    launch_two_processes(launcher, distributed_worker.__name__, job_name, directory)
    return [json.loads((directory / f"rank{rank}.json").read_text()) for rank in (0, 1)]


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    """A directory that has a saved dataset in its subdirectory "data"."""
    directory = tmp_path_factory.mktemp("distributed")
    tag_feature = datasets.List(datasets.ClassLabel(names=LABEL_NAMES))
    dataset = datasets.Dataset.from_list(generate_examples(300))
    dataset.cast_column("ner_tags", tag_feature).save_to_disk(directory / "data")
    return directory


@pytest.fixture(scope="module")
def training_results(work_directory):
    return run_worker_job("training", work_directory, launcher="accelerate")


@pytest.fixture(scope="module")
def single_process_inference(work_directory):
    return distributed_worker.score_saved_dataset(work_directory)


@pytest.fixture(scope="module")
def expected_word_scores():
    examples = generate_examples(9)
    return compute_expected_word_scores(examples, tokenize_examples(examples, stride=4))


@pytest.fixture(scope="module")
def exchange_results(tmp_path_factory):
    return run_worker_job("exchange", tmp_path_factory.mktemp("exchange"), launcher="torchrun")


def test_cli_under_torchrun_prints_and_saves_the_single_process_output(work_directory, tmp_path):
    model_directory = save_tiny_model(tmp_path / "model")
    arguments = ["dataset", work_directory / "data", "--model", model_directory, "--format", "json"]
    distributed_path = tmp_path / "distributed.jsonl"
    single_path = tmp_path / "single.jsonl"

    distributed_run = launch_two_processes(
        "torchrun", "seqmm", *arguments, "--save-predictions", distributed_path
    )
    single_run = run_cli(*arguments, "--save-predictions", single_path)

    assert json.loads(distributed_run.stdout) == json.loads(single_run.stdout)
    assert distributed_path.read_text() == single_path.read_text()


def test_score_dataset_divides_windows_between_ranks(training_results, single_process_inference):
    rank_0, rank_1 = (results["shared_inference"] for results in training_results)
    total_window_count = single_process_inference["window_count"]

    assert rank_0["scores"] == single_process_inference["scores"]
    assert rank_1["scores"] == single_process_inference["scores"]
    assert rank_0["window_count"] + rank_1["window_count"] == total_window_count
    assert min(rank_0["window_count"], rank_1["window_count"]) > total_window_count / 4


def test_score_dataset_runs_on_one_rank_after_a_trainer(training_results, single_process_inference):
    _, rank_1 = training_results
    assert rank_1["single_rank_inference"] == single_process_inference


@pytest.mark.parametrize("rank", [0, 1])
def test_score_dataset_raises_on_different_rows_in_each_rank(training_results, rank):
    assert training_results[rank]["different_limits"]["error_code"] == "rank_input_mismatch"


@pytest.mark.parametrize("rank", [0, 1])
def test_compute_metrics_counts_each_row_once(span_metric, training_results, tmp_path, rank):
    single_scores = build_subword_trainer(span_metric, tmp_path).evaluate()
    keys = [key for key in single_scores if key.endswith(("f1", "tokens", "sequences", "support"))]
    expected_scores = {key: single_scores[key] for key in keys}

    evaluations = training_results[rank]["by_subword"]
    assert len(evaluations) == 6
    for scores in evaluations:
        assert {key: scores[key] for key in keys} == expected_scores


@pytest.mark.parametrize("rank", [0, 1])
def test_by_word_counts_each_word_once(training_results, expected_word_scores, rank):
    evaluations = training_results[rank]["by_word"]
    assert len(evaluations) == 12
    for scores in evaluations:
        assert select_compared_scores(scores) == expected_word_scores


@pytest.mark.parametrize("rank", [0, 1])
def test_by_word_returns_no_wrong_scores_with_gather_object(
    training_results, expected_word_scores, rank
):
    scores = training_results[rank]["gather_object"]
    assert "eval_f1" not in scores or select_compared_scores(scores) == expected_word_scores


@pytest.mark.parametrize("rank", [0, 1])
def test_by_word_raises_on_rows_that_streaming_repeats(training_results, rank):
    assert training_results[rank]["streamed"]["error_code"] == "evaluation_row_mismatch"


def test_compute_returns_the_total_on_rank_0_in_every_round(exchange_results):
    rank_0, rank_1 = exchange_results
    round_count = len(distributed_worker.RANK_0_SHARD_SIZES)

    assert rank_1["rounds"] == [None] * round_count
    assert len(rank_0["rounds"]) == round_count
    for seed, scores in enumerate(rank_0["rounds"]):
        references, predictions = generate_noisy_tags(distributed_worker.ROUND_SEQUENCE_COUNT, seed)
        report = seqmm.score(
            references=references, predictions=predictions, **distributed_worker.EXCHANGE_OPTIONS
        )
        assert scores == report.to_dict()


def test_compute_applies_the_matching_rule_of_one_rank_to_the_other(exchange_results):
    rank_0, _ = exchange_results

    assert rank_0["compatible_plans"]["span_support"] == 2


def test_compute_raises_on_ranks_with_conflicting_matching_rules(exchange_results):
    rank_0, _ = exchange_results

    assert rank_0["conflicting_plans"]["error_code"] == "batch_matching_conflict"


@pytest.fixture
def empty_predictions_error():
    """The error that a single process raises for the input of the failing rank."""
    with pytest.raises(seqmm.InputError, match=r"\b3\b.*\b0\b") as error_info:
        seqmm.score(references=SAMPLE_REFERENCES, predictions=[])
    return distributed_worker.describe_input_error(error_info.value)


def test_compute_raises_on_both_ranks_when_rank_1_fails(exchange_results, empty_predictions_error):
    rank_0_error, rank_1_error = (results["rank_1_fails"] for results in exchange_results)

    assert rank_1_error == empty_predictions_error
    assert rank_0_error["error_code"] == empty_predictions_error["error_code"]
    assert rank_0_error["error_message"].startswith("Process 1 failed")
    assert rank_0_error["error_message"].endswith(empty_predictions_error["error_message"])


def test_compute_raises_only_on_rank_0_when_rank_0_fails(exchange_results, empty_predictions_error):
    rank_0, rank_1 = exchange_results

    assert rank_0["rank_0_fails"] == empty_predictions_error
    assert rank_1["rank_0_fails"] is None


@pytest.mark.parametrize("round_name", ["after_rank_0_fails", "after_rank_1_fails"])
def test_compute_discards_the_batches_of_a_failed_round(exchange_results, round_name):
    rank_0, rank_1 = exchange_results

    assert rank_0[round_name]["tokens"] == 22
    assert rank_1[round_name] is None


@pytest.mark.parametrize("rank", [0, 1])
def test_compute_times_out_when_the_other_rank_is_absent(load_metric, tmp_path, rank):
    metric = load_metric(num_process=2, process_id=rank, cache_dir=str(tmp_path), timeout=1)
    with pytest.raises(ValueError, match=f"Process {rank} timed out.*`timeout=1`"):
        metric.compute(references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS)
