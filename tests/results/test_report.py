"""`Report` as a mapping, and the JSON objects of the results."""

import pickle

import pytest

import seqmm
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, encode_tags


def score_sample(**options):
    return seqmm.score(references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS, **options)


def get_key_error(report, key):
    with pytest.raises(KeyError) as raised:
        report[key]
    return raised.value


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@pytest.mark.parametrize(
    ("key", "options", "required_options"),
    [
        ("span_micro_f1", {}, {"spans": True}),
        ("span/PER/f1", {}, {"spans": True}),
        ("span_partial_f1", {}, {"partial": True}),
        ("span_errors/missed", {"spans": True}, {"partial": True}),
        ("span_malformed_references", {}, {"scheme": "IOB2"}),
        ("macro_fbeta", {}, {"beta": 2}),
        ("accuracy_low", {}, {"confidence": 0.95}),
        ("span_micro_f1_high", {}, {"spans": True, "confidence": 0.95}),
        ("label/O/f1", {"per_label": False}, {"per_label": True}),
        ("label/B-ORG/f1", {}, {"labels": ["B-ORG"]}),
        ("span/ORG/f1", {"spans": True}, {"span_types": ["ORG"]}),
    ],
)
def test_missing_key_error_names_the_options_that_provide_the_key(key, options, required_options):
    error = get_key_error(score_sample(**options), key)

    assert repr(key) in str(error)
    assert str(error).count("`") == 2 * len(required_options)
    for option_name in required_options:
        assert f"`{option_name}" in str(error)
    assert key in score_sample(**options | required_options)


def test_missing_non_o_key_error_names_label_names_for_integer_ids():
    ids = encode_tags(SAMPLE_REFERENCES)
    report = seqmm.score(references=ids, predictions=ids)

    assert "`label_names`" in str(get_key_error(report, "non_o_micro_f1"))


def test_missing_token_key_error_suggests_the_span_key_for_span_input():
    spans = [[(0, 1, "x")]]
    report = seqmm.score_spans(references=spans, predictions=spans)

    assert "'span_micro_f1'" in str(get_key_error(report, "micro_f1"))


def test_misspelled_key_error_suggests_similar_keys():
    assert "'accuracy'" in str(get_key_error(score_sample(), "acuracy"))


@pytest.mark.parametrize("key", ["span_micro_f1", "", 0, None])
def test_missing_key_follows_the_mapping_protocol(key):
    report = score_sample()

    error = get_key_error(report, key)

    assert error.args[0] == key
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
    assert key not in report
    assert report.get(key, "default") == "default"


def test_report_json_has_the_scores_and_the_signature():
    report = score_sample(spans=True)

    assert report.to_json_dict() == {**report.to_dict(), "signature": report.signature}


def test_thresholds_json_has_the_best_threshold():
    predictions = [
        {"start": 0, "end": 1, "label": "x", "score": 0.9},
        {"start": 2, "end": 3, "label": "x", "score": 0.1},
    ]
    corpus = seqmm.Corpus(references=[[(0, 1, "x")]], systems={"a": [predictions]})

    json_dict = corpus.thresholds().to_json_dict()

    assert json_dict == {"min_score": 0.9, "precision": 1, "recall": 1, "f1": 1}


def test_slices_json_has_none_for_a_score_that_a_slice_lacks():
    tags = [["B-x"], ["O"]]
    corpus = seqmm.Corpus(references=tags, systems={"a": tags}, columns={"language": ["en", "de"]})

    rows = corpus.by("language", spans=True).to_json_dict()["slices"]

    assert rows["en"]["span_micro_f1"] == 1
    assert rows["de"]["span_micro_f1"] is None


def test_missing_coverage_score_of_mentions_says_that_offsets_are_required():
    mentions = [[{"text": "Ana", "type": "PER"}]]
    report = seqmm.score_spans(references=mentions, predictions=mentions, partial=True)
    with pytest.raises(KeyError, match="offsets"):
        report["span_coverage_f1"]
