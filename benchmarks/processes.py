"""Benchmarks of whole processes, including their start-up time."""

import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from .corpus_files import write_combined_file, write_file_pair
from .timing import Benchmark, print_benchmarks

SCRIPTS_DIRECTORY = Path(sys.executable).parent
SEQMM_COMMAND = [sys.executable, "-m", "seqmm", "score", "--format", "conlleval"]
CONLLEVAL_COMMAND = [sys.executable, "-m", "conlleval"]
SEQSCORE_OPTIONS = ["--labels", "BIO", "--repair-method", "conlleval"]
SEQSCORE_COMMAND = [SCRIPTS_DIRECTORY / "seqscore", "score", *SEQSCORE_OPTIONS]
CONLLEVAL_F1_PATTERN = r"FB1: +([\d.]+)"
SEQSCORE_F1_PATTERN = r"ALL(?:\W+[\d.]+){2}\W+([\d.]+)"
SPLIT_LINES_SCRIPT = "import sys; [line.split() for line in open(sys.argv[1])]"
# On Linux a child inherits its parent's peak memory, so a small process has to start the command.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_benchmarks(corpus, directory):
    large_corpus = corpus * round(1_000_000 / corpus.token_count)
    large_path = write_combined_file(large_corpus, directory / "million.conll")
    small_paths = write_file_pair(corpus, directory, "conll")
    large_benchmark = Benchmark(
        f"`seqmm score`, a file of {large_corpus.token_count:,} tokens",
        "`conlleval` package",
        partial(read_f1, CONLLEVAL_F1_PATTERN, [*SEQMM_COMMAND, large_path]),
        partial(read_f1, CONLLEVAL_F1_PATTERN, [*CONLLEVAL_COMMAND, large_path]),
        partial(run_command, [sys.executable, "-c", SPLIT_LINES_SCRIPT, large_path]),
    )
    small_benchmark = Benchmark(
        f"`seqmm score`, two files of {corpus.token_count:,} tokens",
        "seqscore",
        partial(read_f1, CONLLEVAL_F1_PATTERN, [*SEQMM_COMMAND, *small_paths]),
        partial(read_f1, SEQSCORE_F1_PATTERN, [*SEQSCORE_COMMAND, "--reference", *small_paths]),
    )
    print_benchmarks([large_benchmark, small_benchmark])
    print_scaling(large_path)


def print_scaling(million_token_path):
    tenfold_path = million_token_path.with_name("ten-million.conll")
    tenfold_path.write_bytes(million_token_path.read_bytes() * 10)
    seconds, megabytes = measure_command([*SEQMM_COMMAND, million_token_path])
    tenfold_seconds, tenfold_megabytes = measure_command([*SEQMM_COMMAND, tenfold_path])
    _, conlleval_megabytes = measure_command([*CONLLEVAL_COMMAND, million_token_path])
    print(
        f"\nTen million tokens take {tenfold_seconds / seconds:.1f} times as long as one million,"
        f" in {tenfold_megabytes:,.0f} MB. One million take"
        f" {megabytes / conlleval_megabytes:.1f} times conlleval's memory."
    )


def run_command(command):
    """Run a command, and return its standard output."""
    # Installed packages have cached bytecode, so a checkout must be allowed to write its own.
    environment = dict(os.environ)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    process = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return process.stdout


def read_f1(pattern, command):
    return float(re.search(pattern, run_command(command), re.S)[1])


def measure_command(command):
    """Return the command's wall-clock time in seconds and its peak memory in MB."""
    start = time.perf_counter()
    peak_kilobytes = int(run_command([sys.executable, "-c", PEAK_MEMORY_SCRIPT, *command]))
    return time.perf_counter() - start, peak_kilobytes / 1024
