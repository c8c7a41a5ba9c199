"""The script that each of two processes runs for test_distributed.py. It saves its results as JSON.

Modules that import torch are imported in the functions, because the "exchange" job needs none.
"""

import json
import os
import sys
import time
from pathlib import Path

import evaluate

import seqmm
from tests.support.paths import REPOSITORY_ROOT
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    generate_noisy_tags,
)

METRIC_SCRIPT = str(REPOSITORY_ROOT / "seq_micro_macro.py")
EXCHANGE_OPTIONS = {"partial": True, "confidence": 0.9, "resamples": 50}
ROUND_SEQUENCE_COUNT = 20
# For each round, how many of its sequences rank 0 adds. The round's index is its seed.
RANK_0_SHARD_SIZES = [20, 0, 7, 13, 20, 0, 7, 13]
TRAINER_MODES = [{}, {"preprocess_logits": True}, {"batch_eval_metrics": True}]


def describe_input_error(error):
    return {"error_code": error.code, "error_message": str(error)}


def score_saved_dataset(directory, limit=None):
    """Run the tiny model, and return the scores and the number of windows that this process ran."""
    from tests.tiny_model import build_tiny_model, build_tiny_tokenizer

    model = build_tiny_model()
    batch_sizes = []
    model.register_forward_hook(lambda _, __, output: batch_sizes.append(len(output.logits)))
    try:
        report = seqmm.score_dataset(
            Path(directory, "data"), model=model, tokenizer=build_tiny_tokenizer(), limit=limit
        )
    except seqmm.InputError as error:
        return describe_input_error(error)
    return {"scores": report.to_dict(), "window_count": sum(batch_sizes)}


def run_training_job(directory, rank):
    """Before a Trainer exists, the ranks share inference. Afterwards, one rank can run it alone."""
    results = {}
    results["shared_inference"] = score_saved_dataset(directory)
    results["different_limits"] = score_saved_dataset(directory, limit=5 + rank)
    results |= evaluate_with_trainers(directory)
    if rank == 1:
        results["single_rank_inference"] = score_saved_dataset(directory)
    return results


def evaluate_each_twice(trainers):
    return [trainer.evaluate() for trainer in trainers for _ in range(2)]


def evaluate_with_trainers(directory):
    from tests.tiny_model import build_subword_trainer
    from tests.windowed import build_word_trainer, generate_examples, tokenize_examples

    metric = evaluate.load(METRIC_SCRIPT, label_names=LABEL_NAMES, spans=True)
    windows = tokenize_examples(generate_examples(9), stride=4)
    subword_trainers = [
        build_subword_trainer(metric, directory, ddp_backend="gloo", **mode)
        for mode in TRAINER_MODES
    ]
    assert subword_trainers[0].args.world_size == 2
    word_trainers = [
        build_word_trainer(metric, windows, directory, padding_side, ddp_backend="gloo", **mode)
        for padding_side in ("right", "left")
        for mode in TRAINER_MODES
    ]

    def evaluate_or_describe_error(dataset, **training_arguments):
        trainer = build_word_trainer(
            metric, dataset, directory, ddp_backend="gloo", **training_arguments
        )
        try:
            return trainer.evaluate()
        except seqmm.InputError as error:
            return describe_input_error(error)

    return {
        "by_subword": evaluate_each_twice(subword_trainers),
        "by_word": evaluate_each_twice(word_trainers),
        # In these two cases, the hook receives other rows than those of the dataset.
        "gather_object": evaluate_or_describe_error(windows, eval_use_gather_object=True),
        "streamed": evaluate_or_describe_error(
            windows.to_iterable_dataset(),
            accelerator_config={"dispatch_batches": False},
            max_steps=1,
        ),
    }


def compute_or_describe_error(metric, predictions):
    try:
        return metric.compute(references=SAMPLE_REFERENCES, predictions=predictions)
    except seqmm.InputError as error:
        return describe_input_error(error)


def run_exchange_job(directory, rank):
    """Call `compute` on shards for several rounds, and then with invalid input on each rank."""
    metric = evaluate.load(
        METRIC_SCRIPT, num_process=2, process_id=rank, cache_dir=directory, **EXCHANGE_OPTIONS
    )
    results = {"rounds": []}
    for seed, rank_0_size in enumerate(RANK_0_SHARD_SIZES):
        shard = slice(rank_0_size) if rank == 0 else slice(rank_0_size, None)
        references, predictions = generate_noisy_tags(ROUND_SEQUENCE_COUNT, seed)
        if seed % 3 == rank:
            time.sleep(0.2)  # Each rank is the slower one in some rounds.
        metric.add_batch(references=references[shard], predictions=predictions[shard])
        results["rounds"].append(metric.compute())

    for failing_rank in (1, 0):
        metric.add_batch(references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS)
        predictions = [] if rank == failing_rank else SAMPLE_PREDICTIONS
        results[f"rank_{failing_rank}_fails"] = compute_or_describe_error(metric, predictions)
        next_round = compute_or_describe_error(metric, SAMPLE_PREDICTIONS)
        results[f"after_rank_{failing_rank}_fails"] = next_round
    return results | exchange_span_counts(directory, rank)


def exchange_span_counts(directory, rank):
    """Let rank 1 predict a mention, and rank 0 first nothing and then a span with offsets."""
    metric = evaluate.load(
        METRIC_SCRIPT, "offsets", num_process=2, process_id=rank, cache_dir=directory, distinct=True
    )
    results = {}
    for name, rank_0_spans in (("compatible_plans", []), ("conflicting_plans", [(0, 3, "LOC")])):
        predicted_spans = rank_0_spans if rank == 0 else [("Zib", "LOC")]
        reference_spans = [(0, 3, "LOC"), (7, 10, "LOC")]
        metric.add(reference=reference_spans, prediction=predicted_spans, text="Zib or Zib")
        try:
            results[name] = metric.compute()
        except seqmm.InputError as error:
            results[name] = describe_input_error(error)
    return results


def main():
    job_name, directory = sys.argv[1:]
    rank = int(os.environ["RANK"])
    jobs = {"training": run_training_job, "exchange": run_exchange_job}
    results = jobs[job_name](directory, rank)
    Path(directory, f"rank{rank}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
