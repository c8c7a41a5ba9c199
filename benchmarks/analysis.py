"""Benchmarks of thresholds, slices, mentions, intervals and comparisons."""

import random
from functools import partial

import seqmm

from .corpora import generate_corpus
from .jobs import SPAN_F1
from .timing import Benchmark, print_benchmarks

SLICE_NAMES = ("span_length", "sentence_length", "seen", "language")


def run_benchmarks(corpus, directory):
    print_benchmarks(iter_benchmarks(generate_corpus(1_000_000, mean_length=20)))


def iter_benchmarks(corpus):
    """No peer has these features, so they are timed against one plain report of this project."""
    rng = random.Random(0)
    scored_spans = []
    for spans in corpus.character_offset_inputs["predictions"]:
        scored_spans.append([span | {"score": rng.random()} for span in spans])
    build_corpus = partial(seqmm.Corpus, references=corpus.references, spans=True)
    build_span_corpus = partial(
        build_corpus, systems={"system": scored_spans}, tokens=corpus.tokens, texts=corpus.texts
    )
    yield Benchmark(
        "`thresholds()`",
        "one report",
        lambda: build_span_corpus().thresholds()[0].f1,
        lambda: build_span_corpus().report()[SPAN_F1],
    )
    yield from iter_comparison_benchmarks(corpus)
    yield build_normalization_benchmark(corpus)
    for slice_name, job in build_slice_jobs(corpus).items():
        yield Benchmark(
            f"`by({slice_name!r})`",
            "one report",
            job,
            lambda: build_corpus(systems={"system": corpus.predictions}).report()[SPAN_F1],
        )


def iter_comparison_benchmarks(corpus):
    rng = random.Random(0)
    row_pairs = zip(corpus.references, corpus.predictions, strict=True)
    systems = {"old": corpus.predictions, "new": [rng.choice(row_pair) for row_pair in row_pairs]}
    languages = [f"l{row_index % 12}" for row_index in range(len(corpus))]
    build_corpus = partial(
        seqmm.Corpus,
        references=corpus.references,
        systems=systems,
        tokens=corpus.tokens,
        columns={"language": languages},
    )

    def check_diff_is_improvement():
        diff = build_corpus().diff_errors("old", "new")
        return len(diff.fixed) > len(diff.regressed)

    def check_errors_are_fewer():
        two_systems = build_corpus()
        return len(two_systems.errors("old")) > len(two_systems.errors("new"))

    def compute_mean_score(table):
        return table.to_dict()["mean"]["old"]["score"]

    def compute_pooled_score():
        return build_corpus().compare().systems["old"].score

    yield Benchmark(
        "`diff_errors()`", "two `errors()` calls", check_diff_is_improvement, check_errors_are_fewer
    )
    yield Benchmark(
        "`compare(by=...)`, 12 values",
        "`compare()`",
        lambda: compute_mean_score(build_corpus().compare(by="language")),
        compute_pooled_score,
        tolerance=1e-3,  # The mean of the slices differs slightly from the pooled score.
    )
    yield Benchmark(
        "`compare_corpora`, two corpora",
        "two `compare()` calls",
        lambda: compute_mean_score(
            seqmm.compare_corpora({"a": build_corpus(), "b": build_corpus()})
        ),
        lambda: (compute_pooled_score() + compute_pooled_score()) / 2,
    )


def build_normalization_benchmark(corpus):
    mention_inputs = {
        role: list(map(convert_to_mentions, span_rows, corpus.texts))
        for role, span_rows in corpus.character_offset_inputs.items()
    }
    score_mentions = partial(seqmm.score_spans, **mention_inputs, texts=corpus.texts)
    return Benchmark(
        "`normalize_mentions=True`",
        "exact mentions",
        lambda: score_mentions(normalize_mentions=True)[SPAN_F1],
        lambda: score_mentions()[SPAN_F1],
    )


def build_analysis_jobs(corpus):
    """Return jobs by title. Each returns the span micro F1 of the corpus's predictions."""
    spans = corpus.character_offset_inputs["predictions"]
    mentions = list(map(convert_to_mentions, spans, corpus.texts))
    document_ids = [row_index // 10 for row_index in range(len(corpus))]
    rng = random.Random(0)
    systems = {"baseline": corpus.predictions}
    for name in ("second", "third", "fourth"):
        row_pairs = zip(corpus.references, corpus.predictions, strict=True)
        systems[name] = [rng.choice(row_pair) for row_pair in row_pairs]
    runs = {"baseline": [corpus.predictions] * 2, "other": [systems["second"], systems["third"]]}

    score_spans = partial(
        seqmm.score_spans, references=corpus.references, tokens=corpus.tokens, texts=corpus.texts
    )
    score_with_intervals = partial(seqmm.score, **corpus.tag_inputs, spans=True, confidence=0.95)

    def compare_with_baseline(**arguments):
        comparison = seqmm.compare(references=corpus.references, **arguments)
        return comparison.systems["baseline"].score

    return {
        "Tags against offsets": lambda: score_spans(predictions=spans)[SPAN_F1],
        "Tags against mentions": lambda: score_spans(predictions=mentions)[SPAN_F1],
        "Intervals": lambda: score_with_intervals()[SPAN_F1],
        "Intervals over documents": lambda: score_with_intervals(groups=document_ids)[SPAN_F1],
        "Comparing four systems": partial(compare_with_baseline, systems=systems),
        "Comparing two systems of two runs": partial(compare_with_baseline, runs=runs),
    }


def convert_to_mentions(spans, text):
    return [{"text": text[span["start"] : span["end"]], "type": span["label"]} for span in spans]


def build_slice_jobs(corpus):
    """Return jobs by slice name. Each returns the span micro F1 of the slices' summed counts."""
    training_part = corpus[: len(corpus) // 5]
    languages = [f"l{row_index % 12}" for row_index in range(len(corpus))]

    def compute_pooled_f1(slice_name):
        train = None
        if slice_name == "seen":
            train = seqmm.Corpus(references=training_part.references, tokens=training_part.tokens)
        test = seqmm.Corpus(
            references=corpus.references,
            systems={"system": corpus.predictions},
            tokens=corpus.tokens,
            columns={"language": languages},
            spans=True,
        )
        slices = test.by(slice_name, train=train)
        micro_scores = [report.span_averages["micro"] for report in slices.values()]
        true_positive_count = sum(scores.tp for scores in micro_scores)
        error_count = sum(scores.fp + scores.fn for scores in micro_scores)
        return 2 * true_positive_count / (2 * true_positive_count + error_count)

    return {name: partial(compute_pooled_f1, name) for name in SLICE_NAMES}
