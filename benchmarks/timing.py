"""Timing of this project and of a peer on the same input."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

ROUND_COUNT = 3


@dataclass(frozen=True)
class JobFactory:
    """A job that `create_job` builds anew before each run, outside the timed section."""

    create_job: Callable[[], Callable[[], object]]


Job = Callable[[], object] | JobFactory


@dataclass(frozen=True)
class Benchmark:
    """Two jobs that must return the same score.

    `scan_job` only visits each tag once, so its time is a lower bound for any scorer.
    """

    title: str
    peer_name: str
    job: Job
    peer_job: Job
    scan_job: Job | None = None
    tolerance: float = 1e-9


@dataclass(frozen=True)
class Timing:
    """A job's best time, and the value that it returned."""

    seconds: float
    result: object


def time_job(job: Job, min_total_seconds: float = 0.3) -> Timing:
    """Run `job` repeatedly for at least `min_total_seconds`, and return its best time."""
    best_seconds = math.inf
    deadline = time.perf_counter() + min_total_seconds
    while True:
        function = job.create_job() if isinstance(job, JobFactory) else job
        start = time.perf_counter()
        result = function()
        end = time.perf_counter()
        best_seconds = min(best_seconds, end - start)
        if end > deadline:
            return Timing(best_seconds, result)


def time_interleaved(*jobs: Job) -> list[Timing]:
    """Time the jobs in alternation, so that a slow period of the machine affects all of them."""
    timings_by_job = [[] for _ in jobs]
    for _ in range(ROUND_COUNT):
        for job, timings in zip(jobs, timings_by_job, strict=True):
            timings.append(time_job(job))
    return [min(timings, key=lambda timing: timing.seconds) for timings in timings_by_job]


def check_agreement(title: str, score: float, expected: float, tolerance: float = 1e-9) -> None:
    """Exit if the scores differ by more than `tolerance`, or if either is NaN."""
    if not abs(score - expected) <= tolerance:
        raise SystemExit(f"{title}: expected the score {expected}, got {score}")


def print_benchmarks(benchmarks: Iterable[Benchmark]) -> None:
    """Run each benchmark, and print its speedup as a row of a Markdown table."""
    print("\n| Job | Peer | Speedup | Time relative to one scan of the input |")
    print("|---|---|---:|---:|")
    for benchmark in benchmarks:
        jobs = [benchmark.job, benchmark.peer_job]
        if benchmark.scan_job:
            jobs.append(benchmark.scan_job)
        timing, peer_timing, *scan_timings = time_interleaved(*jobs)
        check_agreement(benchmark.title, timing.result, peer_timing.result, benchmark.tolerance)

        speedup = format_ratio(peer_timing.seconds / timing.seconds)
        scan_ratio = ""
        if scan_timings:
            scan_ratio = f"{timing.seconds / scan_timings[0].seconds:.1f}"
        print(
            f"| {benchmark.title} | {benchmark.peer_name} | {speedup} | {scan_ratio} |", flush=True
        )


def format_ratio(ratio: float) -> str:
    """Format a ratio with at least two significant digits."""
    if ratio >= 20:
        return f"{ratio:,.0f}"
    if ratio >= 1:
        return f"{ratio:.1f}"
    return f"{ratio:.2g}"
