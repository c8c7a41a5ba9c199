"""Every supported container of tags, ids or logits gives the same scores."""

import math

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

import seqmm
from tests.support.samples import LABEL_NAMES, SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, encode_tags

pytestmark = pytest.mark.slow

EXPECTED_SCORES = seqmm.score(
    references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS, spans=True
).to_dict()
REFERENCE_IDS = encode_tags(SAMPLE_REFERENCES)
PREDICTED_IDS = encode_tags(SAMPLE_PREDICTIONS)
PADDED_LENGTH = 6

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def pad_rows(rows, padding):
    return [row + [padding] * (PADDED_LENGTH - len(row)) for row in rows]


def build_reordered_dataset_column(rows):
    """Return `rows` as a column of a dataset that stores them reversed, with an extra row."""
    dataset = datasets.Dataset.from_dict({"tags": [*reversed(rows), rows[0]]})
    return dataset.select([2, 1, 0])["tags"]


def compute_scores(references, predictions, label_names=LABEL_NAMES, **options):
    report = seqmm.score(
        references=references,
        predictions=predictions,
        spans=True,
        label_names=label_names,
        **options,
    )
    return report.to_dict()


RAGGED_CONVERTERS = {
    "tuples": lambda rows: tuple(map(tuple, rows)),
    "generator": iter,
    "list of arrays": lambda rows: list(map(np.array, rows)),
    "object array": lambda rows: np.array(rows, object),
    "pandas series": lambda rows: pd.Series(rows, index=[9, 3, 5]),
    "arrow": pa.array,
    "sliced arrow": lambda rows: pa.array([rows[1], *rows])[1:],
    "chunked arrow": lambda rows: pa.chunked_array([rows[:1], rows[1:]]),
    "dataset column": build_reordered_dataset_column,
}
ID_ROW_CONVERTERS = {
    "polars series": pl.Series,
    "list of arrow arrays": lambda rows: [pa.array(row) for row in rows],
    "list of arrow scalars": lambda rows: list(pa.array(rows)),
    "lists of scalar tensors": lambda rows: [list(torch.tensor(row)) for row in rows],
    "list of polars series": lambda rows: [pl.Series(row) for row in rows],
}


@pytest.mark.parametrize("encode", [list, encode_tags], ids=["strings", "ids"])
@pytest.mark.parametrize("convert", RAGGED_CONVERTERS.values(), ids=RAGGED_CONVERTERS)
def test_ragged_container_scores_like_lists(convert, encode):
    references = convert(encode(SAMPLE_REFERENCES))
    predictions = convert(encode(SAMPLE_PREDICTIONS))

    assert compute_scores(references, predictions) == EXPECTED_SCORES


@pytest.mark.parametrize("convert", ID_ROW_CONVERTERS.values(), ids=ID_ROW_CONVERTERS)
def test_unnamed_ids_in_library_rows_score_like_lists(convert):
    report = seqmm.score(references=convert(REFERENCE_IDS), predictions=convert(PREDICTED_IDS))

    assert report == seqmm.score(references=REFERENCE_IDS, predictions=PREDICTED_IDS)


@pytest.mark.parametrize(
    "convert", [list, np.array, torch.tensor, np.int8, np.float32, np.asfortranarray, pa.array]
)
def test_ids_at_ignore_index_are_not_scored(convert):
    references = convert(pad_rows(REFERENCE_IDS, -100))
    predictions = convert(pad_rows(PREDICTED_IDS, 99))

    assert compute_scores(references, predictions) == EXPECTED_SCORES


@pytest.mark.parametrize("dtype", [str, object, np.dtypes.StringDType()])
def test_numpy_string_array_with_masked_padding_scores_like_lists(dtype):
    references = np.array(pad_rows(SAMPLE_REFERENCES, "[PAD]"), dtype)
    predictions = np.array(pad_rows(SAMPLE_PREDICTIONS, "[PAD]"), dtype)

    assert compute_scores(references, predictions, mask_labels=["[PAD]"]) == EXPECTED_SCORES


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(np.asarray, id="array"),
        pytest.param(np.ndarray.tolist, id="nested lists"),
        pytest.param(list, id="list of arrays"),
        pytest.param(lambda logits: torch.tensor(logits, requires_grad=True) * 2, id="autograd"),
        pytest.param(lambda logits: torch.tensor(logits, dtype=torch.bfloat16), id="bfloat16"),
        pytest.param(
            lambda logits: torch.tensor(logits).bfloat16().cuda(), id="cuda", marks=requires_cuda
        ),
    ],
)
def test_logits_score_like_their_argmax(convert):
    one_hot_logits = np.eye(len(LABEL_NAMES))[pad_rows(PREDICTED_IDS, 0)]
    logits = convert(one_hot_logits)
    references = pad_rows(REFERENCE_IDS, -100)
    if torch.is_tensor(logits):
        references = torch.tensor(references).to(logits.device)

    assert compute_scores(references, logits) == EXPECTED_SCORES


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_nan_logits_are_false_negatives_but_not_false_positives(convert):
    logits = convert([[[0.0, 1, 0, 0, 0], [math.nan, 0, 9, 0, 0], [math.nan] * 5]])

    with pytest.warns(seqmm.ScoreWarning, match="1 of 2 scored tokens"):
        scores = compute_scores([[1, 2, -100]], logits)

    assert scores["unpredicted"] == 1
    assert scores["micro_precision"] == 1
    assert scores["micro_recall"] == 0.5


@pytest.mark.parametrize("ids", [[[0, 1], [1, 1]], [0, 1, 1, 1]], ids=["batch", "single sequence"])
def test_tensor_split_into_a_list_is_read_by_value(ids):
    references = torch.tensor(ids)
    zeros = torch.zeros_like(references)
    logits = torch.nn.functional.one_hot(references).float()

    assert seqmm.score(references=list(references), predictions=list(zeros))["accuracy"] == 0.25
    assert seqmm.score(references=list(references), predictions=list(logits))["accuracy"] == 1


@pytest.mark.parametrize(
    "label_names",
    [
        pytest.param(dict(enumerate(LABEL_NAMES)), id="integer keys"),
        pytest.param(
            {str(label_id): name for label_id, name in enumerate(LABEL_NAMES)}, id="string keys"
        ),
        pytest.param(datasets.ClassLabel(names=LABEL_NAMES), id="ClassLabel"),
        pytest.param(np.array(LABEL_NAMES), id="array"),
    ],
)
def test_label_names_container_is_equivalent_to_a_list(label_names):
    assert compute_scores(REFERENCE_IDS, SAMPLE_PREDICTIONS, label_names) == EXPECTED_SCORES
