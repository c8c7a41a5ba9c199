"""The columns that `tokenize` selects, in model-labelled rows."""

import pyarrow as pa
import pytest

from seqmm.engine.inputs.column_profile import TableProfile
from seqmm.engine.inputs.provenance import Provenance
from seqmm.engine.inputs.training_selection import TrainingSelection, select_training_columns
from seqmm.engine.options import Options
from tests.io.expectations import expect_input_error

TOKENS = ["Tolv", "ran"]
TAGS = ["B-PER", "O"]
SPANS = [{"start": 0, "end": 4, "label": "PER", "value": "Tolv"}]


def select_columns(row, token_column=None):
    columns = {name: pa.array([cell]) for name, cell in row.items()}
    table = TableProfile(Provenance("the dataset"), columns, Options())
    return select_training_columns(
        table, token_column=token_column, text_column=None, reference_column=None
    )


@pytest.mark.parametrize(
    ("columns", "expected_name"),
    [
        ({"pos_tags": [3, 4], "ner_tags": [1, 0]}, "ner_tags"),
        ({"pos_tags": [3, 4], "stems": ["tolv", "run"]}, "pos_tags"),
        ({"classes": TAGS, "keywords": ["running"]}, "classes"),
        ({"classes": TAGS, "pred": TAGS, "boxes": [[0, 0, 1, 1]] * 2}, "classes"),
        ({"keywords": ["running"], "lemmas": ["Tolv", "run"], "lang": "en"}, None),
        ({"pos_tags": [3, 4], "ner_tags": None}, None),
    ],
)
def test_reference_column_with_tokens(columns, expected_name):
    selection = select_columns({"tokens": TOKENS} | columns)

    assert selection == TrainingSelection("tokens", None, expected_name, has_spans=False)


@pytest.mark.parametrize("names", [("pos_tags", "chunk_tags"), ("first", "second")])
def test_selection_raises_on_several_tag_columns(names):
    row = {"tokens": TOKENS} | dict(zip(names, [["NNP", "VBD"], ["B-NP", "B-VP"]], strict=True))

    with expect_input_error("ambiguous_reference_column", "`reference_column`"):
        select_columns(row)


def test_spans_take_priority_over_subword_tags_unless_tokens_are_requested():
    row = {
        "source": "Tolv ran",
        "masked": "[PER] ran",
        "privacy_mask": SPANS,
        "pieces": TOKENS,
        "piece_labels": TAGS,
    }

    assert select_columns(row) == TrainingSelection(None, "source", "privacy_mask", has_spans=True)
    assert select_columns(row, token_column="pieces").reference_column == "piece_labels"


def test_selection_raises_on_several_fitting_texts():
    with expect_input_error("ambiguous_text_column", "`text_column`"):
        select_columns({"short": "Tolv ran", "long": "Tolv ran away", "spans": SPANS})
