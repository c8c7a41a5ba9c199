"""CSV files with one sequence per row and lists in the cells."""

import datasets
import pandas as pd
import pytest

import seqmm
from tests.io.expectations import SAMPLE_SCORES
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
)


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("has_label_ids", [False, True])
# `datasets` writes NumPy's representation of each list, which has no commas.
@pytest.mark.parametrize("build_table", [pd.DataFrame, datasets.Dataset.from_dict])
def test_list_literals_in_cells_are_parsed(tmp_path, delimiter, has_label_ids, build_table):
    token_rows = [["O'Hara", *SAMPLE_TOKENS[0][1:]], ['"', "a, b"], SAMPLE_TOKENS[2]]
    columns = {"tokens": token_rows, "gold": SAMPLE_REFERENCES, "pred": SAMPLE_PREDICTIONS}
    label_names = None
    if has_label_ids:
        columns["gold"] = encode_tags(SAMPLE_REFERENCES)
        columns["pred"] = encode_tags(SAMPLE_PREDICTIONS)
        label_names = LABEL_NAMES
    path = tmp_path / "a.csv"
    build_table(columns).to_csv(path, sep=delimiter)

    corpus = seqmm.read_files(path, label_names=label_names)

    assert corpus.report()["span_micro_f1"] == SAMPLE_SCORES["span_micro_f1"]
    assert corpus.tokens == token_rows
