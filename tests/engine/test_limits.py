"""Inputs at and beyond each documented limit, in a process with limited memory and CPU time."""

import os
import sys

import pytest

from tests.support.processes import run_python

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the resource limits require Linux"),
]

# Arrow's default allocator reserves 1 GB that it never uses, which would count toward the limit.
ENVIRONMENT = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}

SCRIPT_TEMPLATE = """
import resource

import numpy as np

import seqmm

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

def score_tags(tags, **options):
    return seqmm.score(references=tags, predictions=tags, **options)

def score_spans(rows):
    return seqmm.score_spans(references=rows, predictions=rows, partial=True)

def compare_runs(run_count):
    tags = np.arange(9000).reshape(-1, 3) % 9
    return seqmm.compare(references=tags, runs=dict(a=[tags] * run_count), resamples=500)

def compare_two_systems(**options):
    systems = dict(a=[['a']] * 40, b=[['b']] * 40)
    return seqmm.compare(references=systems['a'], systems=systems, **options)

def score_in_long_text(spans):
    tags = [['B-x', 'O'] * 625_000]
    tokens = [['Ana', 'saw'] * 625_000]
    text = 'Ana saw ' * 625_000
    return seqmm.score_spans(references=tags, predictions=[spans], tokens=tokens, texts=text)

try:
    print({expression})
except seqmm.InputError as error:
    print(error)
"""

# An expression to evaluate, and the text that its value or its error must contain.
LIMIT_CASES = {
    "max span types": (
        "score_tags([f'B-{n}' for n in range(100_000)], partial=True)['span_macro_types']",
        "100000",
    ),
    "max labels with intervals": (
        "score_tags(np.arange(100_000).reshape(200, -1), confidence=0.9)['tokens']",
        "100000",
    ),
    "too many labels": ("score_tags(np.arange(20_000_000))", "more than 100,000 distinct labels"),
    "max resamples": ("compare_two_systems(resamples=10**6).systems['b'].p_value < 2e-6", "True"),
    "max offset": ("score_spans([[(0, 2**31 - 1, 'x')]])['span_micro_f1']", "1.0"),
    "max offset in many rows": (
        "score_spans([[(0, 2**31 - 1, 'x'), (5, 6, 'y')]] * 1000)['span/y/tp']",
        "1000",
    ),
    "offset too large": ("score_spans([[(0, 2**31, 'x')]])", "out of range"),
    "many groups": (
        "score_tags([['a']] * 10**6, confidence=0.9, groups=range(10**6)).signature",
        "groups:1000000",
    ),
    "max runs": ("compare_runs(200).systems['a'].runs", "200"),
    "too many runs": ("compare_runs(201)", "at most 200 systems and runs, got 201"),
    "many spans in one text": (
        "score_in_long_text([(8 * n, 8 * n + 3, 'x') for n in range(625_000)])['span_micro_f1']",
        "1.0",
    ),
    "many mentions absent from the text": (
        "score_in_long_text([(f'{n:07}', 'x') for n in range(10**5)])['span_not_in_text']",
        "100000",
    ),
    "deeply nested spans": (
        "score_spans([[(n, 10**6 - n, 'x') for n in range(200_000)]])['span_support']",
        "200000",
    ),
}


def evaluate_with_resource_limits(expression):
    """Return the printed value of `expression`, or the text of its `InputError`."""
    script = SCRIPT_TEMPLATE.format(expression=expression)
    return run_python("-c", script, env=ENVIRONMENT).stdout


@pytest.mark.parametrize(("expression", "expected_text"), LIMIT_CASES.values(), ids=LIMIT_CASES)
def test_extreme_input_stays_within_resource_limits(expression, expected_text):
    assert expected_text in evaluate_with_resource_limits(expression)


@pytest.mark.parametrize(
    ("content", "repeat_count", "expected_text"),
    [
        pytest.param(b"w B-x B-x\nw O O\n\n", 5_000_000, "10000000", id="many tokens"),
        pytest.param(b"endless ", 10_000_000, "line exceeds the limit", id="line too long"),
    ],
)
def test_large_file_stays_within_resource_limits(write_file, content, repeat_count, expected_text):
    path = write_file("large", content * repeat_count)

    output = evaluate_with_resource_limits(f"seqmm.score_files({str(path)!r})['tokens']")
    path.unlink()

    assert expected_text in output
