"""Prints speed and memory as ratios against peers, after checking that the scores agree."""

import argparse
import os
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"

from .corpora import WNUT_TOKEN_COUNT, generate_corpus, read_wnut

# Each module has `run_benchmarks(corpus, directory)`, and is imported only if it is requested.
MODULE_BY_PART = {
    "memory": "in_memory",
    "batches": "per_batch",
    "words": "word_hook",
    "tokenize": "tokenization",
    "seqeval": "seqeval_functions",
    "analysis": "analysis",
    "treebanks": "treebanks",
    "processes": "processes",
    "model": "model_inference",
    "growth": "growth",
    "matrix": "matrix",
}


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(MODULE_BY_PART)}; all by default")
    parser.add_argument(
        "--wnut",
        type=Path,
        help="a directory with WNUT-17's emerging.test.annotated and submissions/uh_ritual;"
        " the default is generated tags of the same size and density",
    )
    arguments = parser.parse_args()
    unknown_parts = set(arguments.parts) - set(MODULE_BY_PART)
    if unknown_parts:
        parser.error(f"unknown parts: {', '.join(unknown_parts)}")
    return arguments


def main():
    arguments = parse_arguments()
    warnings.simplefilter("ignore")
    if arguments.wnut:
        corpus = read_wnut(arguments.wnut)
        print(f"The corpus is WNUT-17: {corpus.token_count:,} tokens.")
    else:
        corpus = generate_corpus(WNUT_TOKEN_COUNT)
        print(f"The corpus is generated: {corpus.token_count:,} tokens.")
    for part in arguments.parts or MODULE_BY_PART:
        module = import_module(f"benchmarks.{MODULE_BY_PART[part]}")
        with tempfile.TemporaryDirectory() as directory:
            module.run_benchmarks(corpus, Path(directory))


if __name__ == "__main__":
    main()
