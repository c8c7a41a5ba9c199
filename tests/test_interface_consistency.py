"""Lists, files, datasets, the metric and the Trainer hook give one result for the same data."""

import json

import datasets
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seqmm
from tests.support.samples import LABEL_NAMES, encode_tags, format_conll, generate_noisy_tags

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

# The interfaces have different defaults for these options.
BASE_OPTIONS = {"spans": True, "strip_prefix": False, "per_label": True}
OPTION_SETS = [
    {},
    {"spans": False, "exclude_labels": ["O"]},
    {"partial": True, "strip_prefix": True, "beta": 0.5},
    {"scheme": "IOB2", "mode": "strict", "span_types": ["PER"]},
    {"confidence": 0.9, "resamples": 30},
    {"mask_labels": ["I-LOC"], "label_map": {"PER": "NAME"}},
]
HOOK_ONLY_KEYS = ("precision", "recall", "f1")
PADDED_LENGTH = 12


def encode_and_pad(tag_rows):
    return np.array([row + [-100] * (PADDED_LENGTH - len(row)) for row in encode_tags(tag_rows)])


def summarize_mistakes(corpus):
    return [
        (mistake.kind, mistake.sequence, mistake.extent, mistake.text)
        for mistake in corpus.errors()
    ]


@settings(max_examples=40)
@given(
    seed=st.integers(0, 9999),
    row_count=st.integers(4, 25),
    extra_options=st.sampled_from(OPTION_SETS),
)
def test_all_interfaces_give_identical_scores_and_mistakes(
    load_metric, tmp_path_factory, seed, row_count, extra_options
):
    options = BASE_OPTIONS | extra_options
    references, predictions = generate_noisy_tags(row_count, seed)
    tokens = [[f"w{seed % (index + 2)}{index}" for index in range(len(row))] for row in references]
    dataset = datasets.Dataset.from_dict(
        {"tokens": tokens, "ner_tags": references, "predictions": predictions}
    )
    directory = tmp_path_factory.mktemp("interfaces")
    reference_path = directory / "references"
    reference_path.write_text(format_conll(tokens, references))
    prediction_path = directory / "predictions"
    prediction_path.write_text(format_conll(tokens, predictions))
    json_path = directory / "both.jsonl"
    json_path.write_text("\n".join(map(json.dumps, dataset.to_list())))

    corpora = {
        "Corpus": seqmm.Corpus(
            references=references, systems={"a": predictions}, tokens=tokens, **options
        ),
        "CoNLL files": seqmm.read_files(reference_path, prediction_path, **options),
        "JSON Lines file": seqmm.read_files(json_path, **options),
        "read_dataset": seqmm.read_dataset(dataset, **options),
    }
    hook_scores = load_metric(label_names=LABEL_NAMES, **options).compute_metrics(
        (encode_and_pad(predictions), encode_and_pad(references))
    )
    results = {name: corpus.report() for name, corpus in corpora.items()}
    results |= {
        "score_files": seqmm.score_files(reference_path, prediction_path, **options),
        "Dataset": seqmm.score_dataset(dataset, **options),
        "IterableDataset": seqmm.score_dataset(dataset.to_iterable_dataset(), **options),
        "metric": load_metric(**options).compute(references=references, predictions=predictions),
        "hook": {key: value for key, value in hook_scores.items() if key not in HOOK_ONLY_KEYS},
    }

    expected_scores = seqmm.score(references=references, predictions=predictions, **options)
    for name, result in results.items():
        assert dict(result) == expected_scores.to_dict(), name
    expected_mistakes = summarize_mistakes(corpora["Corpus"])
    for name, corpus in corpora.items():
        assert summarize_mistakes(corpus) == expected_mistakes, name
