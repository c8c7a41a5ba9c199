"""The model-labelled sample sentences as a `datasets.Dataset`, and their expected scores."""

import datasets

import seqmm
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
)

# The reference tag of each lowercase sample token that is part of an entity.
SAMPLE_TAG_BY_TOKEN = {
    "ana": "B-PER",
    "silva": "I-PER",
    "rome": "B-LOC",
    "new": "B-LOC",
    "york": "I-LOC",
}


def build_sample_dataset(names=LABEL_NAMES, **columns):
    """Return a dataset of "tokens", "ner_tags" with the label `names`, and further `columns`."""
    columns = {"tokens": SAMPLE_TOKENS, "ner_tags": encode_tags(SAMPLE_REFERENCES)} | columns
    tag_feature = datasets.Sequence(datasets.ClassLabel(names=names))
    return datasets.Dataset.from_dict(columns).cast_column("ner_tags", tag_feature)


def compute_sample_scores(row_indices=(0, 1, 2)):
    """Return the token and span scores of the sample predictions in the given rows."""
    references = [SAMPLE_REFERENCES[index] for index in row_indices]
    predictions = [SAMPLE_PREDICTIONS[index] for index in row_indices]
    return seqmm.score(references=references, predictions=predictions, spans=True).to_dict()
