"""The paths for small batches and for spans from tags give the results of the general paths."""

import numpy as np
import pytest

from seqmm.engine.counting import histograms
from seqmm.engine.counting.accumulator import CountAccumulator
from seqmm.engine.counting.pairing import SpanArray, pair_spans
from seqmm.engine.options import Options

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def draw_spans(generator):
    starts = np.flatnonzero(generator.random(8) < 0.5)
    lengths = generator.integers(1, 3, len(starts))
    return SpanArray(starts, starts + lengths, generator.integers(1, 3, len(starts)))


def count_events(references, predictions):
    accumulator = CountAccumulator(Options(spans=True))
    accumulator.update(references, predictions)
    return [array.tolist() for array in accumulator.get_state().counts.sum_over_groups()]


@pytest.mark.parametrize("pair_errors", [False, True])
def test_pairing_by_unique_starts_equals_pairing_by_keys(pair_errors):
    generator = np.random.default_rng(0)
    for _ in range(300):
        spans = (draw_spans(generator), draw_spans(generator))
        pairing = pair_spans(*spans, pair_errors, has_unique_starts=True)
        np.testing.assert_equal(tuple(pairing), tuple(pair_spans(*spans, pair_errors)))


@pytest.mark.parametrize("token_count", [1, 30, 256, 257])
def test_unmerged_counts_equal_the_histogram(monkeypatch, token_count):
    generator = np.random.default_rng(token_count)
    references = [generator.choice(TAGS[1:], token_count).tolist()]
    predictions = [generator.choice(TAGS, token_count).tolist()]
    counts = count_events(references, predictions)
    monkeypatch.setattr(histograms, "_MAX_UNMERGED_ITEMS", -1)
    assert counts == count_events(references, predictions)
