"""Buffered batches of ids and logits score like one call, and raise at their own call."""

import numpy as np
import pytest

import seqmm
from seqmm.engine.counting import tag_buffer
from seqmm.engine.exceptions import InputError

LABEL_NAMES = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def generate_padded_batch(row_count):
    generator = np.random.default_rng(0)
    references = generator.integers(len(LABEL_NAMES), size=(row_count, 12))
    references[generator.random(references.shape) < 0.4] = -100
    references[::7] = -100
    logits = generator.random((*references.shape, len(LABEL_NAMES)), np.float32)
    logits[3, :, 2] = np.nan
    logits[4] = 0.5  # Ties select the lowest id.
    return references, logits


def score_in_one_call(references, predictions, **options):
    options.setdefault("label_names", LABEL_NAMES)
    return seqmm.score(references=references, predictions=predictions, **options).to_dict()


@pytest.mark.parametrize("buffer_size", [300, 1 << 16])
@pytest.mark.parametrize("options", [{}, {"spans": True}, {"spans": True, "confidence": 0.9}])
def test_interleaved_arrays_and_lists_score_like_one_call(monkeypatch, buffer_size, options):
    monkeypatch.setattr(tag_buffer, "MAX_TAG_BUFFER_SIZE", buffer_size)
    references, logits = generate_padded_batch(row_count=120)
    ids = np.nan_to_num(logits).argmax(axis=-1)
    scorer = seqmm.Scorer(label_names=LABEL_NAMES, **options)

    for start in range(0, 120, 4):
        batch_references = references[start : start + 4]
        batch_ids = ids[start : start + 4]
        scorer.update(references=batch_references[:2], predictions=batch_ids[:2])
        scorer.update(references=batch_references[:0], predictions=batch_ids[:0])
        for row in (2, 3):
            # Without padding, the lists contain only labels that the encoder has cached.
            scored_mask = batch_references[row] >= 0
            scorer.update(
                references=[batch_references[row, scored_mask].tolist()],
                predictions=[batch_ids[row, scored_mask].tolist()],
            )

    assert scorer.report().to_dict() == score_in_one_call(references, ids, **options)


def test_full_buffer_is_counted_before_the_report(monkeypatch):
    monkeypatch.setattr(tag_buffer, "MAX_TAG_BUFFER_SIZE", 100)
    references, logits = generate_padded_batch(row_count=40)
    scorer = seqmm.Scorer(label_names=LABEL_NAMES)

    for _ in range(2):
        scorer.update(references=references, predictions=logits)

    assert scorer._accumulator._tag_buffer.is_empty


def test_buffered_batch_does_not_alias_the_callers_arrays():
    references = np.array([[1, 2, 0]], np.uint8)
    predictions = references.copy()
    scorer = seqmm.Scorer(label_names=LABEL_NAMES)
    for _ in range(2):
        scorer.update(references=references, predictions=predictions)

    predictions[:] = 3

    assert scorer.report()["micro_f1"] == 1


@pytest.mark.parametrize(
    ("invalid_id", "expected_code"), [(5, "unknown_label_id"), (-100, "negative_label_id")]
)
def test_update_raises_on_invalid_id_after_valid_batches(invalid_id, expected_code):
    ids = np.array([[0, 1, 2, 3, 4]])
    scorer = seqmm.Scorer(label_names=LABEL_NAMES)
    for _ in range(2):
        scorer.update(references=ids, predictions=ids)

    with pytest.raises(InputError) as error_info:
        scorer.update(references=ids, predictions=np.array([[0, 1, invalid_id, 3, 4]]))

    assert error_info.value.code == expected_code
    assert len(scorer) == 2


def test_cached_id_ranges_keep_the_names_of_each_role():
    scorer = seqmm.Scorer(label_names=["O", "B-PER"], prediction_label_names=["B-PER", "O"])

    for _ in range(3):
        scorer.update(references=np.array([[0, 1]]), predictions=np.array([[1, 0]]))

    assert scorer.report()["micro_f1"] == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*scored tokens have no prediction")
@pytest.mark.parametrize("dtype_name", ["float64", "float32", "float16", "bfloat16"])
def test_strided_tensors_with_gradients_score_like_arrays(dtype_name):
    torch = pytest.importorskip("torch")
    references, logits = generate_padded_batch(row_count=40)
    tensor = torch.tensor(logits).to(getattr(torch, dtype_name))
    expected_scores = score_in_one_call(references, tensor.double().numpy(), spans=True)
    tensor = tensor.transpose(1, 2).contiguous().requires_grad_().transpose(1, 2)
    scorer = seqmm.Scorer(label_names=LABEL_NAMES, spans=True)

    batches = zip(torch.tensor(references).split(8), tensor.split(8), strict=True)
    for batch_references, batch_logits in batches:
        scorer.update(references=batch_references, predictions=batch_logits)

    assert scorer.report().to_dict() == expected_scores
