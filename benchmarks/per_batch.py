"""The calls that a training or evaluation loop makes for each batch."""

from functools import partial

import seqeval.metrics
import torch
from torchmetrics.classification import MulticlassF1Score

import seqmm
import seqmm.metrics

from .corpora import IGNORE_INDEX
from .jobs import SPAN_F1, build_seqeval_benchmark, load_metric, score_row_by_row
from .timing import Benchmark, print_benchmarks

BATCH_SIZE = 32
PADDED_WIDTH = 128


def run_benchmarks(corpus, directory):
    metric = load_metric("offsets")
    add_benchmark = build_seqeval_benchmark(
        "`add` with offsets, one text at a time",
        corpus,
        lambda: score_row_by_row(metric, corpus.character_offset_inputs)[SPAN_F1],
    )
    print_benchmarks(
        [
            add_benchmark,
            build_update_benchmark(corpus * 4, spans=False),
            build_update_benchmark(corpus * 4, spans=True),
            build_f1_score_benchmark(corpus),
        ]
    )


def build_f1_score_benchmark(corpus):
    """Score each batch of the corpus once, because one repeated batch would favor caches."""
    batches = [corpus[start : start + BATCH_SIZE] for start in range(0, len(corpus), BATCH_SIZE)]

    def sum_batch_scores(f1_score):
        return sum(f1_score(batch.references, batch.predictions) for batch in batches)

    return Benchmark(
        f"`seqmm.metrics.f1_score` on batches of {BATCH_SIZE} sentences",
        "seqeval's function",
        partial(sum_batch_scores, seqmm.metrics.f1_score),
        partial(sum_batch_scores, seqeval.metrics.f1_score),
    )


def build_update_benchmark(corpus, spans):
    """Time one epoch of updates and the final score. torchmetrics has no span scores."""
    label_count = len(corpus.label_names)
    labels, predicted_ids = map(torch.from_numpy, corpus.pad_id_inputs(PADDED_WIDTH).values())
    logits = torch.eye(label_count)[predicted_ids]
    batches = list(zip(logits.split(BATCH_SIZE), labels.split(BATCH_SIZE), strict=True))

    def update_scorer():
        scorer = seqmm.Scorer(label_names=corpus.label_names, spans=spans)
        for batch_logits, batch_labels in batches:
            scorer.update(references=batch_labels, predictions=batch_logits)
        return scorer.report()["macro_f1"]

    def update_torchmetrics():
        metric = MulticlassF1Score(label_count, ignore_index=IGNORE_INDEX)
        for batch_logits, batch_labels in batches:
            metric.update(batch_logits.flatten(end_dim=1), batch_labels.flatten())
        return metric.compute().item()

    return Benchmark(
        f"`Scorer.update` on {BATCH_SIZE} x {PADDED_WIDTH} logits, `spans={spans}`",
        f"torchmetrics' `MulticlassF1Score`, threads: {torch.get_num_threads()}",
        update_scorer,
        update_torchmetrics,
        tolerance=1e-6,  # torchmetrics computes in float32.
    )
