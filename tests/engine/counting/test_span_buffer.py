"""Small batches of offsets are buffered, which changes neither the scores nor the errors."""

import random

import numpy as np
import pytest

import seqmm
from seqmm.engine.counting import span_buffer

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

TEXT = "Zib met Tolv "
VALID_ROW = [(0, 3, "LOC")]
OPTION_SETS = [
    {},
    {"inclusive_ends": True, "partial": True},
    {"label_names": ["LOC", "PER"], "distinct": True},
    {"label_map": {"PER": "O"}, "min_score": 0.5},
]
UNUSUAL_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    99,
    2**31,
    1.0,
    2.5,
    "",
    "O",
    "Zib",
    "B-PER",
    [0, 3],
    np.int64(3),
]
EXTRA_KEYS = ["text", "word", "score", "entity", "id", "entities", "pos", "type"]


def generate_span(rng):
    """Generate a span in one of several layouts. Some spans have an unusual or invalid value."""
    start = rng.randrange(10)
    end = start + rng.randint(1, 3)
    span = {"start": start, "end": end, rng.choice(["label", "entity_group"]): "PER"}
    if rng.random() < 0.15:
        span[rng.choice(list(span))] = rng.choice(UNUSUAL_VALUES)
    if rng.random() < 0.3:
        return rng.choice([list, tuple])(span.values())
    span |= rng.choice([{}, {"score": rng.random()}, {"text": TEXT[start:end]}, {"text": "Zib"}])
    if rng.random() < 0.15:
        span[rng.choice(EXTRA_KEYS)] = rng.choice(UNUSUAL_VALUES)
    return span


def describe_updates(batches, options):
    """Return the error code of each batch, or None, and then the final result."""
    scorer = seqmm.Scorer(**options)
    outcomes = []
    for batch in batches:
        try:
            scorer.update(**batch)
            outcomes.append(None)
        except seqmm.InputError as error:
            outcomes.append(error.code)
    try:
        report = scorer.report()
    except seqmm.InputError as error:
        return outcomes, error.code
    return outcomes, report.to_dict(), report.notes


@pytest.mark.parametrize("options", OPTION_SETS)
def test_buffered_batches_give_the_scores_and_errors_of_unbuffered_ones(monkeypatch, options):
    rng = random.Random(0)
    batch_lists = []
    for _ in range(10):
        batches = [{"references": [VALID_ROW], "predictions": [VALID_ROW]}]
        for _ in range(30):
            batch = {
                "texts": rng.choice(
                    [None, TEXT, [TEXT], [None], f"😀{TEXT}", "Zib met😀 Tolv", (TEXT,)]
                )
            }
            for role in ("references", "predictions"):
                batch[role] = [[generate_span(rng) for _ in range(rng.randint(0, 2))]]
            batches.append(batch)
        batch_lists.append(batches)
    outcomes = [describe_updates(batches, options) for batches in batch_lists]

    monkeypatch.setattr(span_buffer, "_MAX_BUFFERED_BATCH_ROWS", 0)

    assert outcomes == [describe_updates(batches, options) for batches in batch_lists]


def test_rows_that_overflow_the_buffer_score_like_one_call(load_metric):
    rng = random.Random(1)
    references = [[(0, rng.randint(1, 3), "PER")] for _ in range(6000)]
    predictions = [[{"start": 0, "end": rng.randint(1, 3), "label": "PER"}] for _ in references]
    metric = load_metric("offsets", confidence=0.9)

    for reference, prediction in zip(references, predictions, strict=True):
        metric.add(reference=reference, prediction=prediction)

    assert len(metric) == 6000
    assert metric.compute() == metric.compute(references=references, predictions=predictions)


def test_invalid_row_raises_immediately_and_changes_no_count(load_metric):
    metric = load_metric("offsets")
    for _ in range(3):
        metric.add(reference=VALID_ROW, prediction=VALID_ROW, text=TEXT)

    with pytest.raises(seqmm.InputError, match=r"predictions\[1\]\[0\]") as error_info:
        metric.add_batch(
            references=[VALID_ROW] * 2, predictions=[[], [(0, 99, "LOC")]], texts=[TEXT] * 2
        )

    assert error_info.value.code == "span_exceeds_text"
    scores = metric.compute()
    assert (scores["sequences"], scores["span_micro_f1"]) == (3, 1)


def test_modifying_a_span_after_update_changes_no_count():
    scorer = seqmm.Scorer()
    span = {"start": 0, "end": 3, "label": "LOC"}
    triple = [4, 7, "LOC"]
    for _ in range(2):
        scorer.update(references=[[(0, 3, "LOC"), (4, 7, "LOC")]], predictions=[[span, triple]])

    span["end"] = 1
    triple[1] = 5

    assert scorer.report()["span_micro_f1"] == 1


def test_single_rows_of_offsets_are_aligned_together(monkeypatch):
    alignment_sizes = []
    build_inputs = span_buffer.SpanBuffer.build_inputs

    def record_alignment(buffer):
        alignment_sizes.append(len(buffer.rows))
        return build_inputs(buffer)

    monkeypatch.setattr(span_buffer.SpanBuffer, "build_inputs", record_alignment)
    pipeline_span = {"entity_group": "LOC", "score": np.float32(1), "word": "zib"}
    pipeline_span |= {"start": 0, "end": 3}
    scorer = seqmm.Scorer()
    for _ in range(100):
        scorer.update(references=[VALID_ROW], predictions=[[pipeline_span]], texts=[TEXT])

    assert len(scorer) == 100
    assert alignment_sizes == [99]
