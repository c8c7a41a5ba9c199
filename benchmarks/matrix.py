"""Each feature through each interface, at three sizes, on tags that nothing was tuned to."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import datasets
import pyarrow as pa

import seqmm

from .analysis import build_analysis_jobs, build_slice_jobs
from .corpora import generate_untuned_corpus
from .corpus_files import write_all_formats, write_columns, write_combined_file
from .jobs import SPAN_F1, compute_seqeval_f1, load_metric, score_row_by_row
from .timing import ROUND_COUNT, check_agreement, format_ratio, time_job

SMALL, MEDIUM, LARGE = TOKEN_COUNTS = (500, 100_000, 1_000_000)
OPTIONS_BY_FEATURE = {
    "token": {"spans": False},
    "lenient": {"spans": True},
    "strict": {"scheme": "IOB2", "mode": "strict"},
    "partial": {"partial": True},
    "intervals": {"spans": True, "confidence": 0.95},
}
FILE_SUFFIXES = ("conll", "jsonl", "parquet")
# Slow jobs are timed again only if their growth from MEDIUM to LARGE exceeds this factor.
MAX_EXPECTED_GROWTH = 12


@dataclass(frozen=True)
class Cell:
    """A cell of the matrix. Without a feature, it is a row of the second table."""

    interface: str
    feature: str = ""

    def __str__(self):
        return f"{self.interface} {self.feature}".strip()


def run_benchmarks(corpus, directory):
    seqeval_seconds = {}
    expected_reports = {}
    jobs_by_cell = defaultdict(dict)
    for token_count in TOKEN_COUNTS:
        corpus = generate_untuned_corpus(token_count)
        timing = time_job(partial(compute_seqeval_f1, **corpus.tag_inputs), min_total_seconds=2)
        report = seqmm.score(**corpus.tag_inputs, partial=True)
        check_agreement(f"{token_count} tokens", report[SPAN_F1], timing.result)
        seqeval_seconds[token_count] = timing.seconds
        expected_reports[token_count] = report

        size_directory = directory / str(token_count)
        size_directory.mkdir()
        for iter_jobs in (iter_tag_jobs, iter_offset_jobs, iter_other_jobs):
            for cell, job in iter_jobs(corpus, size_directory):
                jobs_by_cell[cell][token_count] = job

    seconds_by_cell = {
        cell: time_cell(cell, jobs, expected_reports) for cell, jobs in jobs_by_cell.items()
    }
    print_speedups(seconds_by_cell, seqeval_seconds)
    print_worst_growth(seconds_by_cell)


def time_cell(cell, jobs_by_size, expected_reports):
    """Time one cell's sizes consecutively, so that a slow period affects all of them."""
    best_seconds = dict.fromkeys(jobs_by_size, math.inf)
    for _ in range(ROUND_COUNT):
        for token_count, job in jobs_by_size.items():
            timing = time_job(job, min_total_seconds=0.2)
            check_result(cell, timing.result, expected_reports[token_count])
            best_seconds[token_count] = min(best_seconds[token_count], timing.seconds)
        if compute_growth(best_seconds) <= MAX_EXPECTED_GROWTH:
            break
    return best_seconds


def compute_growth(seconds_by_size):
    return seconds_by_size[LARGE] / seconds_by_size[MEDIUM]


def check_result(cell, result, expected_report):
    if cell.feature == "errors":
        check_agreement(str(cell), len(result), sum(expected_report.span_errors.values()))
    elif cell.feature in ("lenient", "partial", "offsets"):
        check_agreement(str(cell), result[SPAN_F1], expected_report[SPAN_F1])
    elif cell.feature:
        check_agreement(str(cell), result["accuracy"], expected_report["accuracy"])
    else:
        # Mentions have no offsets, so slightly more of them match.
        tolerance = 1e-3 if "mentions" in cell.interface else 1e-9
        check_agreement(str(cell), result, expected_report[SPAN_F1], tolerance)


def print_speedups(seconds_by_cell, seqeval_seconds):
    def format_speedups(cell):
        if cell not in seconds_by_cell:
            return ""
        ratios = [seqeval_seconds[size] / seconds_by_cell[cell][size] for size in (SMALL, LARGE)]
        return " / ".join(map(format_ratio, ratios))

    features = [*OPTIONS_BY_FEATURE, "offsets", "errors"]
    interfaces = dict.fromkeys(cell.interface for cell in seconds_by_cell if cell.feature)
    print(f"\nSpeedup over seqeval's report, on {SMALL:,} / {LARGE:,} tokens.\n")
    print(f"| Interface | {' | '.join(features)} |")
    print("|---|" + "---:|" * len(features))
    for interface in interfaces:
        speedups = [format_speedups(Cell(interface, feature)) for feature in features]
        print(f"| {interface} | {' | '.join(speedups)} |")

    print("\n| Job | Speedup |\n|---|---:|")
    for cell in seconds_by_cell:
        if not cell.feature:
            print(f"| {cell} | {format_speedups(cell)} |")


def print_worst_growth(seconds_by_cell):
    growth_by_cell = {cell: compute_growth(seconds) for cell, seconds in seconds_by_cell.items()}
    worst_cells = sorted(growth_by_cell, key=growth_by_cell.get, reverse=True)[:3]
    summary = "; ".join(f"{growth_by_cell[cell]:.1f} ({cell})" for cell in worst_cells)
    print(f"\nTen times the input takes at most this many times as long: {summary}.")


def iter_tag_jobs(corpus, directory):
    tag_inputs = corpus.tag_inputs
    name_option = {"label_names": corpus.label_names}
    arrow_inputs = {role: pa.array(rows) for role, rows in corpus.id_inputs.items()}
    dataset = datasets.Dataset.from_dict(corpus.id_inputs | {"tokens": corpus.tokens})
    labels, predicted_ids = corpus.pad_id_inputs(48).values()
    paths = [write_combined_file(corpus, directory / f"both.{suffix}") for suffix in FILE_SUFFIXES]

    for feature, options in OPTIONS_BY_FEATURE.items():
        id_options = options | name_option
        metric = load_metric(**options)
        hook = load_metric(**id_options).compute_metrics
        yield Cell("function", feature), partial(seqmm.score, **tag_inputs, **options)
        yield Cell("metric", feature), partial(metric.compute, **tag_inputs)
        yield Cell("`add`", feature), partial(score_row_by_row, metric, tag_inputs)
        yield Cell("Trainer hook", feature), partial(hook, (predicted_ids, labels))
        yield Cell("Arrow", feature), partial(seqmm.score, **arrow_inputs, **id_options)
        yield Cell("dataset", feature), partial(seqmm.score_dataset, dataset, **id_options)
        for path in paths:
            yield Cell(path.suffix, feature), partial(seqmm.score_files, path, **options)

    yield Cell("function", "errors"), partial(seqmm.errors, **tag_inputs, tokens=corpus.tokens)
    yield Cell("Arrow", "errors"), partial(seqmm.errors, **arrow_inputs, **name_option)
    yield Cell("dataset", "errors"), lambda: seqmm.read_dataset(dataset, **name_option).errors()
    for path in paths:
        yield Cell(path.suffix, "errors"), partial(list_file_errors, path)


def list_file_errors(path):
    return seqmm.read_files(path).errors()


def iter_offset_jobs(corpus, directory):
    metric = load_metric("offsets")
    inputs = corpus.token_offset_inputs
    arrow_inputs = {role: pa.array(rows) for role, rows in inputs.items()}
    dataset = datasets.Dataset.from_dict(inputs)
    path = write_columns(directory / "spans.jsonl", inputs)
    yield Cell("function", "offsets"), partial(seqmm.score_spans, **inputs)
    yield Cell("metric", "offsets"), partial(metric.compute, **inputs)
    yield Cell("`add`", "offsets"), partial(score_row_by_row, metric, inputs)
    yield Cell("Arrow", "offsets"), partial(seqmm.score_spans, **arrow_inputs)
    yield Cell("dataset", "offsets"), partial(seqmm.score_dataset, dataset)
    yield Cell(".jsonl", "offsets"), partial(seqmm.score_files, path)


def iter_other_jobs(corpus, directory):
    for title, job in build_analysis_jobs(corpus).items():
        yield Cell(title), job
    for slice_name, job in build_slice_jobs(corpus).items():
        yield Cell(f"Slices by {slice_name}"), job
    for title, paths in write_all_formats(corpus, directory):
        yield Cell(title), partial(compute_file_f1, paths)


def compute_file_f1(paths):
    return seqmm.score_files(*paths, spans=True)[SPAN_F1]
