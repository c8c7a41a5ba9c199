"""Jobs that several benchmarks time."""

from functools import partial

import evaluate
from seqeval.metrics import classification_report

import seq_micro_macro

from .timing import Benchmark

SPAN_F1 = "span_micro_f1"


def load_metric(*configuration, **options):
    return evaluate.load(seq_micro_macro.__file__, *configuration, **options)


def compute_seqeval_f1(references, predictions, **options):
    report = classification_report(references, predictions, output_dict=True, **options)
    return report["micro avg"]["f1-score"]


def build_seqeval_benchmark(title, corpus, job, scan_job=None):
    """Compare `job`, which returns the span micro F1, with seqeval's report on `corpus`."""
    peer_job = partial(compute_seqeval_f1, **corpus.tag_inputs)
    return Benchmark(title, "seqeval report", job, peer_job, scan_job)


def score_row_by_row(metric, inputs):
    """Call `metric.add` for each row, and return the scores."""
    for reference, prediction in zip(inputs["references"], inputs["predictions"], strict=True):
        metric.add(reference=reference, prediction=prediction)
    return metric.compute()
