"""Two CoNLL-U files. The variable SEQMM_BENCHMARK_TREEBANK names a real treebank to repeat."""

import os
import random
from functools import partial
from pathlib import Path

from seqeval.metrics import classification_report

import seqmm

from .timing import Benchmark, print_benchmarks

TREEBANK_PATH = Path(os.environ.get("SEQMM_BENCHMARK_TREEBANK", "examples/files/treebank.conllu"))
MIN_WORD_COUNT = 500_000
UPOS_INDEX = 3
ERROR_RATE = 0.05


def run_benchmarks(corpus, directory):
    text = TREEBANK_PATH.read_text(encoding="utf-8").strip() + "\n\n"
    word_count = sum(map(len, parse_upos(text)))
    reference_text = text * (MIN_WORD_COUNT // word_count + 1)
    prediction_text = corrupt_upos(reference_text)
    paths = [directory / "references.conllu", directory / "predictions.conllu"]
    for path, content in zip(paths, (reference_text, prediction_text), strict=True):
        path.write_text(content, encoding="utf-8")

    # seqeval needs prefixes, so each word is one span. Its micro F1 is then the accuracy.
    references = parse_upos(reference_text, prefix="B-")
    predictions = parse_upos(prediction_text, prefix="B-")
    score_files = partial(seqmm.score_files, *paths)

    def compute_seqeval_accuracy():
        report = classification_report(references, predictions, output_dict=True)
        return report["micro avg"]["f1-score"]

    def score_upos():
        return score_files()["accuracy"]

    title = f"Two CoNLL-U files of {sum(map(len, references)):,} words"
    print_benchmarks(
        [
            Benchmark(title, "seqeval report", score_upos, compute_seqeval_accuracy),
            Benchmark(
                "The same with `align_tokens=True`",
                "equal tokens",
                lambda: score_files(align_tokens=True)["span_micro_f1"],
                score_upos,
            ),
            Benchmark(
                'The same with `column="FEATS"`',
                "UPOS",
                lambda: score_files(column="FEATS")["tokens"],
                lambda: score_files()["tokens"],
            ),
        ]
    )


def is_word_line(cells):
    return cells[0].isdigit()


def parse_upos(text, prefix=""):
    sentences = []
    for block in text.strip().split("\n\n"):
        rows = [line.split("\t") for line in block.split("\n")]
        sentences.append([prefix + cells[UPOS_INDEX] for cells in rows if is_word_line(cells)])
    return sentences


def corrupt_upos(text):
    rng = random.Random(0)
    lines = []
    for line in text.split("\n"):
        cells = line.split("\t")
        if is_word_line(cells) and rng.random() < ERROR_RATE:
            cells[UPOS_INDEX] = rng.choice(["NOUN", "VERB"])
        lines.append("\t".join(cells))
    return "\n".join(lines)
