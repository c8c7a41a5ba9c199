"""A `Scorer`'s result does not depend on batching, order, merging, threads or interruptions."""

import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqmm
from seqmm.engine.counting import accumulator
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    encode_tags,
    generate_noisy_tags,
)

OPTION_SETS = [
    {},
    {"partial": True, "strip_prefix": True},
    {"scheme": "IOB2", "mode": "strict", "beta": 2},
    {"spans": True, "confidence": 0.9, "resamples": 50},
    {"spans": True, "mask_labels": ["I-LOC"], "label_map": {"PER": "NAME"}},
]

# The first row is empty, so it does not reveal that the input is spans.
SPAN_REFERENCES = [[], [(0, 4, 1)], [(2, 3, 0)]]
SPAN_PREDICTIONS = [[], [(0, 4, 1)], []]
SPAN_TYPES = ["A", "B"]


def create_scorer(references, predictions, **options):
    """Return a scorer that has counted one batch."""
    scorer = seqmm.Scorer(**options)
    scorer.update(references=references, predictions=predictions)
    return scorer


def copy_by_pickling(scorer):
    return pickle.loads(pickle.dumps(scorer))


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@given(
    seed=st.integers(0, 999),
    split_indices=st.lists(st.integers(0, 30)),
    options=st.sampled_from(OPTION_SETS),
    uses_ids=st.booleans(),
)
def test_pickled_and_merged_batches_score_like_one_call(seed, split_indices, options, uses_ids):
    references, predictions = generate_noisy_tags(sequence_count=30, seed=seed)
    if uses_ids:
        references = encode_tags(references)
        predictions = encode_tags(predictions)
        options = options | {"label_names": LABEL_NAMES}
    expected_report = seqmm.score(references=references, predictions=predictions, **options)

    updated_scorer = seqmm.Scorer(**options)
    merged_scorer = seqmm.Scorer(**options)
    for start, end in pairwise([0, *sorted(split_indices), len(references)]):
        batch = {"references": references[start:end], "predictions": predictions[start:end]}
        updated_scorer.update(**batch)
        updated_scorer = copy_by_pickling(updated_scorer)
        merged_scorer += create_scorer(**batch, **options)

    for scorer in (updated_scorer, merged_scorer):
        assert scorer.report().to_dict() == expected_report.to_dict()
        assert scorer.report().warnings == expected_report.warnings
        assert len(scorer) == expected_report["sequences"]


@given(seed=st.integers(0, 999), row_order=st.permutations(range(12)))
def test_averages_do_not_depend_on_row_order_or_type_names(seed, row_order):
    def reorder_and_rename(rows):
        return [[tag.replace("PER", "AAA") for tag in rows[index]] for index in row_order]

    references, predictions = generate_noisy_tags(sequence_count=12, seed=seed)
    options = {"partial": True, "per_label": False}
    expected_report = seqmm.score(references=references, predictions=predictions, **options)

    report = seqmm.score(
        references=reorder_and_rename(references),
        predictions=reorder_and_rename(predictions),
        **options,
    )

    assert report.to_dict() == pytest.approx(expected_report.to_dict(), abs=1e-12)


def test_single_sequences_that_overflow_the_buffer_score_like_one_call():
    references, predictions = generate_noisy_tags(sequence_count=5000, seed=1)
    scorer = seqmm.Scorer(spans=True)

    for reference, prediction in zip(references, predictions, strict=True):
        scorer.update(references=reference, predictions=prediction)

    expected_report = seqmm.score(references=references, predictions=predictions, spans=True)
    assert scorer.report().to_dict() == expected_report.to_dict()


def test_span_rows_score_like_one_call_when_the_first_batch_is_empty():
    expected_report = seqmm.score_spans(
        references=SPAN_REFERENCES, predictions=SPAN_PREDICTIONS, label_names=SPAN_TYPES
    )

    updated_scorer = seqmm.Scorer(label_names=SPAN_TYPES)
    shards = []
    for reference, prediction in zip(SPAN_REFERENCES, SPAN_PREDICTIONS, strict=True):
        updated_scorer.update(references=[reference], predictions=[prediction])
        shards.append(create_scorer([reference], [prediction], label_names=SPAN_TYPES))
    first, second, third = shards

    assert copy_by_pickling(updated_scorer).report() == expected_report
    assert copy_by_pickling(first + second + third).report() == expected_report
    assert copy_by_pickling(third + second + first).report() == expected_report


def test_reset_discards_the_counts_and_the_input_kind():
    scorer = create_scorer(SPAN_REFERENCES, SPAN_PREDICTIONS, label_names=SPAN_TYPES)

    scorer.reset()
    scorer.update(references=[0, 1], predictions=[0, 0])

    assert len(scorer) == 1
    assert scorer.report()["accuracy"] == 0.5


def test_sum_merges_scorers_into_a_new_scorer():
    scorer = create_scorer(SAMPLE_REFERENCES, SAMPLE_PREDICTIONS, spans=True)

    total = sum([scorer, scorer])

    assert total.report() == seqmm.score(
        references=SAMPLE_REFERENCES * 2, predictions=SAMPLE_PREDICTIONS * 2, spans=True
    )
    assert sum([scorer]) is not scorer
    assert len(scorer) == len(SAMPLE_REFERENCES)


def test_adding_a_scorer_raises_on_a_number_other_than_zero():
    with pytest.raises(TypeError):
        1 + seqmm.Scorer()


def test_merging_raises_on_tags_and_spans():
    tag_scorer = create_scorer([0, 1], [0, 0], label_names=SPAN_TYPES)
    span_scorer = create_scorer(SPAN_REFERENCES, SPAN_PREDICTIONS, label_names=SPAN_TYPES)

    with pytest.raises(seqmm.InputError, match="tags and the other spans") as error_info:
        tag_scorer + span_scorer

    assert error_info.value.code == "scorer_input_kind_mismatch"


def test_merging_raises_on_different_options():
    with pytest.raises(seqmm.InputError, match="differ in spans, beta") as error_info:
        seqmm.Scorer(spans=True) + seqmm.Scorer(beta=2)

    assert error_info.value.code == "scorer_options_mismatch"


@pytest.mark.parametrize(
    ("invalid_row", "expected_code"),
    [
        (["B-NEW", None], "missing_label"),
        (["B-NEW"], "length_mismatch"),
        (["B-NEW", "PER"], "missing_tag_prefix"),
        (["B-NEW", 1], "missing_label_names"),
    ],
)
def test_invalid_batch_changes_no_count(invalid_row, expected_code):
    scorer = create_scorer(SAMPLE_REFERENCES, SAMPLE_PREDICTIONS, spans=True)
    expected_scores = scorer.report().to_dict()

    with pytest.raises(seqmm.InputError, match=r"predictions\[3\]") as error_info:
        scorer.update(
            references=[*SAMPLE_REFERENCES, ["B-NEW", "O"]],
            predictions=[*SAMPLE_PREDICTIONS, invalid_row],
        )

    assert error_info.value.code == expected_code
    assert scorer.report().to_dict() == expected_scores


def test_interrupted_batch_changes_no_count(monkeypatch):
    references, predictions = generate_noisy_tags(sequence_count=30_000, seed=2)
    scorer = create_scorer(SAMPLE_REFERENCES, SAMPLE_PREDICTIONS, spans=True)
    # This second batch stays in the accumulator's buffer.
    scorer.update(references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS)
    count_batch_events = accumulator.count_batch_events

    def interrupt_large_batch(batch_match, *arguments):
        counts = count_batch_events(batch_match, *arguments)
        if len(batch_match.row_offsets) > 1000:
            raise KeyboardInterrupt
        return counts

    monkeypatch.setattr(accumulator, "count_batch_events", interrupt_large_batch)
    with pytest.raises(KeyboardInterrupt):
        scorer.update(references=references, predictions=predictions)

    expected_report = seqmm.score(
        references=SAMPLE_REFERENCES * 2, predictions=SAMPLE_PREDICTIONS * 2, spans=True
    )
    assert scorer.report().to_dict() == expected_report.to_dict()


def test_concurrent_updates_lose_no_count():
    references, predictions = generate_noisy_tags(sequence_count=20, seed=0)
    batch_count = 2000
    scorer = seqmm.Scorer(spans=True)

    original_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(max_workers=4) as executor:
            futures = [
                executor.submit(scorer.update, references=references, predictions=predictions)
                for _ in range(batch_count)
            ]
            for future in futures:
                future.result()
    finally:
        sys.setswitchinterval(original_interval)

    assert scorer.report() == seqmm.score(
        references=references * batch_count, predictions=predictions * batch_count, spans=True
    )


def test_metric_retains_under_a_megabyte_and_no_file_for_50_million_tokens(load_metric, tmp_path):
    metric = load_metric(label_names=LABEL_NAMES, spans=True, cache_dir=str(tmp_path))
    rng = np.random.default_rng(0)
    references, predictions = rng.choice(5, (2, 1000, 500), p=[0.92, 0.02, 0.02, 0.02, 0.02])
    metric.add_batch(references=references, predictions=predictions)

    tracemalloc.start()
    for _ in range(99):
        metric.add_batch(references=references, predictions=predictions)
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert retained_bytes < 2**20
    assert metric.compute()["tokens"] == 50_000_000
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_pickled_scorer_size_is_bounded_when_confidence_is_set():
    references, predictions = generate_noisy_tags(sequence_count=2000, seed=0)
    shard = create_scorer(references, predictions, spans=True, confidence=0.9, resamples=200)

    half_merged = sum([shard] * 100, start=shard)
    fully_merged = sum([shard] * 100, start=half_merged)

    assert len(fully_merged) == 402_000
    assert len(pickle.dumps(fully_merged)) < 1.25 * len(pickle.dumps(half_merged))
