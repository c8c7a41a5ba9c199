"""`by_word` against `compute_metrics`, on rows that give both the same score."""

from functools import partial

import datasets
import numpy as np

from .corpora import IGNORE_INDEX
from .jobs import load_metric
from .timing import Benchmark, print_benchmarks

PADDED_WIDTH = 128
BATCH_SIZE = 64


def run_benchmarks(corpus, directory):
    corpus = corpus * 10
    metric = load_metric(spans=True, label_names=corpus.label_names)
    dataset, predicted_ids, labels = split_into_subwords(corpus)
    word_hook = metric.by_word(dataset)
    logits = np.eye(len(corpus.label_names), dtype=np.float32)[predicted_ids]
    settings = [
        (f"ids padded to {PADDED_WIDTH}", evaluate_at_once, predicted_ids),
        ("logits", evaluate_at_once, logits),
        (f"ids in batches of {BATCH_SIZE}", evaluate_by_batch, predicted_ids),
    ]
    print_benchmarks(
        Benchmark(
            f"`by_word`, {title}",
            "`compute_metrics`",
            partial(evaluate, word_hook, outputs, labels),
            partial(evaluate, metric.compute_metrics, outputs, labels),
        )
        for title, evaluate, outputs in settings
    )


def split_into_subwords(corpus):
    """Split a quarter of the words in two. Return the dataset, padded predictions and labels."""
    rng = np.random.default_rng(0)
    labels = np.full((len(corpus), PADDED_WIDTH), IGNORE_INDEX)
    predicted_ids = np.zeros_like(labels)
    examples = []
    id_rows = zip(*corpus.id_inputs.values(), strict=True)
    for row_index, (reference_row, predicted_row) in enumerate(id_rows):
        word_count = len(reference_row)
        split_mask = (rng.random(word_count) < 0.25) & (word_count < PADDED_WIDTH // 2)
        subword_counts = np.where(split_mask, 2, 1)
        first_positions = 1 + subword_counts.cumsum() - subword_counts  # [CLS] is at position 0.
        labels[row_index, first_positions] = reference_row
        predicted_ids[row_index, first_positions] = predicted_row
        word_ids = [None, *np.arange(word_count).repeat(subword_counts).tolist(), None]
        row_labels = labels[row_index, : len(word_ids)]
        examples.append({"word_ids": word_ids, "labels": row_labels, "ner_tags": reference_row})
    return datasets.Dataset.from_list(examples), predicted_ids, labels


def evaluate_at_once(hook, outputs, labels):
    return hook((outputs, labels))["f1"]


def evaluate_by_batch(hook, outputs, labels):
    for start in range(0, len(labels), BATCH_SIZE):
        end = start + BATCH_SIZE
        is_last_batch = end >= len(labels)
        scores = hook((outputs[start:end], labels[start:end]), compute_result=is_last_batch)
    return scores["f1"]
