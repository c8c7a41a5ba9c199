"""Span formats and mentions: their time relative to parsing, and its growth with the input."""

import json
import random
from collections import defaultdict
from functools import partial

import seqmm
from tests.io.layouts import SPAN_FORMATS

from .corpora import generate_untuned_corpus
from .corpus_files import write_format_pair
from .timing import time_interleaved

TOKEN_COUNTS = (100_000, 1_000_000)


def run_benchmarks(corpus, directory):
    path_pairs_by_format = write_span_formats(directory)
    print("\n| Job | Time relative to parsing | Time for ten times the input |\n|---|---:|---:|")
    for format_name, (small_paths, large_paths) in path_pairs_by_format.items():
        small, large, parsing = time_interleaved(
            partial(seqmm.score_files, *small_paths),
            partial(seqmm.score_files, *large_paths),
            partial(parse_without_validation, large_paths),
        )
        parsing_ratio = large.seconds / parsing.seconds
        growth = large.seconds / small.seconds
        print(f"| {format_name} | {parsing_ratio:.1f} | {growth:.1f} |", flush=True)
    for mention_count in (100, 1000, 10_000):
        small, large = time_interleaved(
            build_mention_job(mention_count), build_mention_job(10 * mention_count)
        )
        growth = large.seconds / small.seconds
        print(f"| {mention_count:,} mentions in one text | | {growth:.1f} |", flush=True)


def write_span_formats(directory):
    """Return, for each span format, a pair of paths for each of `TOKEN_COUNTS`."""
    path_pairs_by_format = defaultdict(list)
    for token_count in TOKEN_COUNTS:
        size_directory = directory / str(token_count)
        size_directory.mkdir()
        corpus = generate_untuned_corpus(token_count)
        for format_name in SPAN_FORMATS:
            paths = write_format_pair(corpus, size_directory, format_name)
            path_pairs_by_format[format_name].append(paths)
    return path_pairs_by_format


def parse_without_validation(paths):
    """Parse the files into Python values, which any reader has to do."""
    values = []
    for path in paths:
        file_paths = path.iterdir() if path.is_dir() else [path]
        for file_path in file_paths:
            text = file_path.read_text(encoding="utf-8")
            if file_path.suffix == ".txt":
                values.append(text)
            elif text.startswith(("[", "{")):
                values += map(json.loads, text.splitlines())
            else:
                values += map(parse_standoff_line, text.splitlines())
    return values


def parse_standoff_line(line):
    """Parse a line of brat or PubTator."""
    cells = line.split("\t")
    if line.startswith("T"):
        span_type, start, end = cells[1].split()
        return int(start), int(end), span_type, cells[2]
    if len(cells) > 4:
        _, start, end, mention, span_type = cells[:5]
        return int(start), int(end), span_type, mention
    return cells


def build_mention_job(mention_count):
    """Build a job that scores mentions in one text. A third of the predictions are not in it."""
    rng = random.Random(mention_count)
    names = []
    for _ in range(mention_count):
        letters = rng.choices("abcdefgh", k=rng.randint(3, 20))
        names.append("".join(letters).title())
    text = " ".join(f"{name} went to the market on a day like this." for name in names)
    references = [(name, "PER") for name in names]
    predictions = [(name + rng.choice(("", "", "z")), "PER") for name in names]
    return partial(
        seqmm.score_spans, references=[references], predictions=[predictions], texts=[text]
    )
