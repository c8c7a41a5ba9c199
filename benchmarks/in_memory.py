"""Benchmarks of lists, arrays and the Trainer's hook, within one process."""

import tracemalloc
from functools import partial
from itertools import chain

import datasets
import numpy as np
import pyarrow as pa
import sklearn.metrics
import torch
from nervaluate import Evaluator
from seqeval.scheme import IOBES
from torchmetrics.functional.classification import multiclass_stat_scores

import seqmm

from .corpora import IGNORE_INDEX, TaggedCorpus, generate_corpus
from .jobs import (
    SPAN_F1,
    build_seqeval_benchmark,
    compute_seqeval_f1,
    load_metric,
    score_row_by_row,
)
from .timing import Benchmark, JobFactory, print_benchmarks


def run_benchmarks(corpus, directory):
    large_corpus = corpus * 20
    large_benchmark = build_string_benchmark("Lists of strings", large_corpus)
    print_benchmarks(
        chain(
            [large_benchmark],
            [build_string_benchmark("Lists of strings", corpus)],
            [build_string_benchmark("Lists of strings, 32 sentences", corpus[:32])],
            iter_arrow_benchmarks(large_corpus),
            iter_trainer_benchmarks(corpus * 10),
            iter_option_benchmarks(corpus, large_corpus),
            iter_unusual_input_benchmarks(large_corpus),
            iter_many_label_benchmarks(large_corpus),
        )
    )
    peak_bytes = measure_peak_memory(large_benchmark.job)
    seqeval_peak_bytes = measure_peak_memory(large_benchmark.peer_job)
    print(f"\nPeak memory on lists of strings: {peak_bytes / seqeval_peak_bytes:.2f} of seqeval's.")


def measure_peak_memory(job):
    tracemalloc.start()
    job()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes


def build_string_benchmark(title, corpus):
    """Time token and span scores together, through the loaded metric."""
    metric = load_metric(spans=True)
    code_by_tag = dict.fromkeys(corpus.label_names, 0)

    def lookup_every_tag():
        for rows in corpus.tag_inputs.values():
            bytes(map(code_by_tag.get, chain.from_iterable(rows)))

    return build_seqeval_benchmark(
        f"{title}, {corpus.token_count:,} tokens",
        corpus,
        lambda: metric.compute(**corpus.tag_inputs)[SPAN_F1],
        lookup_every_tag,
    )


def iter_arrow_benchmarks(corpus):
    options = {"spans": True, "label_names": corpus.label_names}
    metric = load_metric(**options)
    arrow_inputs = {role: pa.array(rows) for role, rows in corpus.id_inputs.items()}
    flat_ids = [array.values.to_numpy() for array in arrow_inputs.values()]
    dataset = datasets.Dataset.from_dict(corpus.id_inputs | {"tokens": corpus.tokens})
    column_inputs = {role: dataset[role] for role in arrow_inputs}

    def cast_every_id():
        return [ids.astype(np.uint8) for ids in flat_ids]

    jobs = {
        "Arrow ids": lambda: metric.compute(**arrow_inputs)[SPAN_F1],
        "Ids in `datasets` columns": lambda: metric.compute(**column_inputs)[SPAN_F1],
        "`score_dataset` on ids": lambda: seqmm.score_dataset(dataset, **options)[SPAN_F1],
    }
    for title, job in jobs.items():
        yield build_seqeval_benchmark(title, corpus, job, cast_every_id)


def run_tutorial_recipe(predicted_ids, labels, label_names):
    """Compute the span F1 as transformers' tutorial does: comprehensions, then seqeval."""
    references = [
        [label_names[label] for label in label_row if label != IGNORE_INDEX] for label_row in labels
    ]
    predictions = [
        [
            label_names[predicted_id]
            for predicted_id, label in zip(predicted_row, label_row, strict=True)
            if label != IGNORE_INDEX
        ]
        for predicted_row, label_row in zip(predicted_ids, labels, strict=True)
    ]
    return compute_seqeval_f1(references, predictions)


def compute_torchmetrics_accuracy(predicted_ids, labels, label_count):
    counts = multiclass_stat_scores(
        torch.from_numpy(predicted_ids),
        torch.from_numpy(labels),
        label_count,
        average=None,
        ignore_index=IGNORE_INDEX,
    )
    true_positive_count, *_, support = counts.sum(dim=0).tolist()
    return true_positive_count / support


def iter_trainer_benchmarks(corpus):
    label_names = corpus.label_names
    hook = load_metric(spans=True, label_names=label_names).compute_metrics
    labels, predicted_ids = corpus.pad_id_inputs(128).values()
    logits = np.eye(len(label_names), dtype=np.float32)[predicted_ids]

    yield Benchmark(
        "Trainer hook, ids padded to 128",
        "comprehensions, then seqeval",
        lambda: hook((predicted_ids, labels))[SPAN_F1],
        lambda: run_tutorial_recipe(predicted_ids, labels, label_names),
        lambda: labels != IGNORE_INDEX,
    )
    for thread_count in sorted({1, torch.get_num_threads()}):  # This project uses one thread.
        torch.set_num_threads(thread_count)
        yield Benchmark(
            "Trainer hook, ids padded to 128",
            f"torchmetrics, no spans, threads: {thread_count}",
            lambda: hook((predicted_ids, labels))["accuracy"],
            lambda: compute_torchmetrics_accuracy(predicted_ids, labels, len(label_names)),
        )
    yield Benchmark(
        "Trainer hook, logits",
        "comprehensions, then seqeval",
        lambda: hook((logits, labels))[SPAN_F1],
        lambda: run_tutorial_recipe(logits.argmax(-1), labels, label_names),
    )


def iter_option_benchmarks(corpus, large_corpus):
    metric = load_metric(spans=True)
    inputs = large_corpus.tag_inputs
    flat_tags = [list(chain.from_iterable(rows)) for rows in inputs.values()]

    def compute_sklearn_macro_f1():
        report = sklearn.metrics.classification_report(*flat_tags, output_dict=True)
        return report["macro avg"]["f1-score"]

    yield Benchmark(
        "Lists of strings",
        "scikit-learn report, no spans",
        lambda: metric.compute(**inputs)["macro_f1"],
        compute_sklearn_macro_f1,
    )
    yield build_seqeval_benchmark(
        "`add`, one sentence at a time",
        large_corpus,
        lambda: score_row_by_row(metric, inputs)[SPAN_F1],
    )
    iobes_inputs = large_corpus.convert_inputs(convert_to_iobes)
    yield Benchmark(
        "Strict IOBES",
        "seqeval strict report",
        lambda: metric.compute(**iobes_inputs, scheme="IOBES", mode="strict")[SPAN_F1],
        lambda: compute_seqeval_f1(**iobes_inputs, scheme=IOBES, mode="strict"),
    )
    span_types = sorted({name[2:] for name in large_corpus.label_names if name != "O"})

    def compute_nervaluate_partial_f1():
        evaluator = Evaluator(large_corpus.references, large_corpus.predictions, span_types, "list")
        return evaluator.evaluate()["overall"]["partial"].f1

    yield Benchmark(
        "`partial=True`",
        "nervaluate",
        lambda: metric.compute(**inputs, partial=True)["span_partial_f1"],
        compute_nervaluate_partial_f1,
        tolerance=1e-3,  # nervaluate pairs spans in the order of the predictions.
    )
    yield build_seqeval_benchmark(
        f"Intervals, {corpus.token_count:,} tokens",
        corpus,
        lambda: metric.compute(**corpus.tag_inputs, confidence=0.95)[SPAN_F1],
    )


def convert_to_iobes(iob2_tags):
    closing_prefixes = {"B": "S", "I": "E", "O": "O"}
    iobes_tags = []
    for tag, next_tag in zip(iob2_tags, [*iob2_tags[1:], "O"], strict=True):
        prefix = tag[0]
        if next_tag != "I" + tag[1:]:
            prefix = closing_prefixes[prefix]
        iobes_tags.append(prefix + tag[1:])
    return iobes_tags


def iter_unusual_input_benchmarks(corpus):
    dense_corpus = generate_corpus(470_000, span_density=0.9, type_count=11)
    yield build_string_benchmark("Dense chunking", dense_corpus)
    joined_columns = [[list(chain.from_iterable(column))] for column in corpus.columns]
    yield build_string_benchmark("One long sequence", TaggedCorpus(*joined_columns))

    metric = load_metric(spans=True)

    def create_unhashed_job():
        """Python caches the hash of a string, so each run needs new string objects."""
        inputs = corpus.convert_inputs(lambda row: " ".join(row).split())
        return lambda: metric.compute(**inputs)[SPAN_F1]

    yield build_seqeval_benchmark(
        "Strings newly read from a file", corpus, JobFactory(create_unhashed_job)
    )
    rectangular_inputs = corpus.convert_inputs(lambda row: (row * 32)[:32])
    array_inputs = {role: np.array(rows) for role, rows in rectangular_inputs.items()}
    yield Benchmark(
        "NumPy string arrays",
        "seqeval report",
        lambda: metric.compute(**array_inputs)[SPAN_F1],
        lambda: compute_seqeval_f1(**rectangular_inputs),
    )
    short_corpus = corpus[:4000]
    padded_inputs = short_corpus.pad_id_inputs(2048)
    id_metric = load_metric(spans=True, label_names=short_corpus.label_names)
    yield build_seqeval_benchmark(
        "Ids that are 99% padding",
        short_corpus,
        lambda: id_metric.compute(**padded_inputs)[SPAN_F1],
        lambda: padded_inputs["references"] != IGNORE_INDEX,
    )


def iter_many_label_benchmarks(corpus):
    unused_names = [f"B-{index}" for index in range(100_000 - len(corpus.label_names))]
    metric = load_metric(spans=True, label_names=corpus.label_names + unused_names)
    batches = [corpus[start : start + 256] for start in range(0, len(corpus), 256)]

    def encode_row(tags):
        return list(map(corpus.label_names.index, tags))

    def add_batches(batch_inputs):
        for inputs in batch_inputs:
            metric.add_batch(**inputs)
        metric.reset()
        return len(batch_inputs)

    yield Benchmark(
        "Batches of strings, 100,000 `label_names`",
        "the same batches as ids",
        partial(add_batches, [batch.tag_inputs for batch in batches]),
        partial(add_batches, [batch.convert_inputs(encode_row) for batch in batches]),
    )

    rng = np.random.default_rng(0)
    reference_ids = rng.zipf(1.1, (23_500, 20)) % 10_000
    wrong_mask = rng.random(reference_ids.shape) < 0.2
    predicted_ids = np.where(wrong_mask, reference_ids[::-1], reference_ids)
    yield build_macro_f1_benchmark(
        "10,000 labels as ids",
        rows=(reference_ids, predicted_ids),
        flat_values=(reference_ids.ravel(), predicted_ids.ravel()),
    )
    string_arrays = [reference_ids.astype(str), predicted_ids.astype(str)]
    yield build_macro_f1_benchmark(
        "10,000 labels as strings",
        rows=[array.tolist() for array in string_arrays],
        flat_values=[array.ravel().tolist() for array in string_arrays],
    )


def build_macro_f1_benchmark(title, rows, flat_values):
    references, predictions = rows
    return Benchmark(
        title,
        "scikit-learn `f1_score`",
        lambda: seqmm.score(references=references, predictions=predictions)["macro_f1"],
        lambda: sklearn.metrics.f1_score(*flat_values, average="macro"),
    )
