"""`seqmm.metrics` against `seqeval.metrics`, function by function."""

import zlib
from functools import partial

import seqeval.metrics
from seqeval.scheme import IOB2

import seqmm.metrics

from .timing import Benchmark, print_benchmarks


def run_benchmarks(corpus, directory):
    large_corpus = corpus * 20
    print_benchmarks(
        [
            build_benchmark("classification_report", large_corpus),
            build_benchmark("classification_report", large_corpus, mode="strict", scheme=IOB2),
            build_benchmark("f1_score", large_corpus),
            build_benchmark("accuracy_score", large_corpus),
            build_benchmark("precision_recall_fscore_support", corpus, average="micro"),
            build_benchmark("performance_measure", corpus),
            build_benchmark("get_entities", corpus),
        ]
    )


def build_benchmark(function_name, corpus, **options):
    mode = ", strict" if "mode" in options else ""
    seqeval_module = seqeval.metrics
    if not hasattr(seqeval_module, function_name):
        seqeval_module = seqeval.metrics.sequence_labeling
    return Benchmark(
        f"`seqmm.metrics.{function_name}`{mode}, {corpus.token_count:,} tokens",
        "seqeval's function",
        partial(call_function, getattr(seqmm.metrics, function_name), corpus, options),
        partial(call_function, getattr(seqeval_module, function_name), corpus, options),
        tolerance=0,
    )


def call_function(function, corpus, options):
    """Return a number that can be compared: a score, a count, or a checksum of a report's text."""
    if function.__name__ == "get_entities":
        return len(function(corpus.references))
    result = function(corpus.references, corpus.predictions, **options)
    if isinstance(result, str):
        return zlib.crc32(result.encode())
    if isinstance(result, dict):
        return result["TP"]
    if isinstance(result, tuple):
        _, _, f1, _ = result
        return f1
    return result
