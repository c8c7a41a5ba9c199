"""A `Scorer` that an earlier release pickled still loads and reports the same scores."""

import json
import pickle
from pathlib import Path

import pytest

import seqmm

PICKLE_DIRECTORY = Path(__file__).with_name("stored")
# Earlier releases computed the intervals with another method.
INTERVAL_SUFFIXES = ("_low", "_high")


def load_pickle(file_name):
    return pickle.loads((PICKLE_DIRECTORY / file_name).read_bytes())


def test_format_1_scorer_reports_like_a_new_one():
    scorer = load_pickle("scorer_format_1.pickle")
    expected_report = seqmm.score(
        references=[[1, 2, 0], [1]],
        predictions=[[1, 0, 0], [1]],
        partial=True,
        label_names=["O", "B-x", "I-x"],
        confidence=0.9,
    )

    assert scorer.report() == expected_report
    assert "span/x/tp" in expected_report


def test_strict_format_1_scorer_keeps_its_scores_and_omits_coverage():
    scorer, original_scores = load_pickle("strict_format_1.pickle")

    with pytest.warns(seqmm.ScoreWarning, match="IOB2") as caught_warnings:
        report = pickle.loads(pickle.dumps(scorer)).report()

    assert "malformed_reference" in [warning.message.code for warning in caught_warnings]
    assert original_scores.keys() <= set(report)
    for key, value in original_scores.items():
        if not key.endswith(INTERVAL_SUFFIXES):
            assert report[key] == pytest.approx(value), key
    assert "span_coverage_f1" not in report


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@pytest.mark.parametrize("format_version", [2, 3, 4])
def test_stored_scorers_keep_their_scores(format_version):
    """Format 2 includes input that now raises: padding, stacked tags and unparsed responses."""
    for scorer, original_scores in load_pickle(f"scorers_format_{format_version}.pickle"):
        report = pickle.loads(pickle.dumps(scorer)).report()

        assert report.keys() == original_scores.keys()
        for key, value in original_scores.items():
            if key.endswith(INTERVAL_SUFFIXES):
                score_key, _ = key.rsplit("_", maxsplit=1)
                score = original_scores[score_key]
                assert report[f"{score_key}_low"] <= score <= report[f"{score_key}_high"], key
            else:
                assert report[key] == pytest.approx(value), key
        assert len(scorer + scorer) == 2 * original_scores["sequences"]


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@pytest.mark.parametrize("format_version", [2, 3, 4])
def test_stored_scorer_keeps_the_location_of_a_malformed_reference(format_version):
    scorer, _ = load_pickle(f"scorers_format_{format_version}.pickle")[0]

    assert "sequence 1 at scored token 3" in scorer.report().warnings[0]


def test_format_4_scorer_keeps_its_counts_under_both_matching_rules():
    scorer, original_scores = load_pickle("scorers_format_4.pickle")[1]

    scorer.update(references=[[]], predictions=[[("Zib", "LOC")]], texts=["Zib"])

    assert original_scores["span_support"] == 2
    assert scorer.report()["span_support"] == 1  # As mentions, the two spans are not distinct.


def test_format_4_scorer_keeps_its_inferred_offset_unit():
    scorer, _ = load_pickle("scorers_format_4.pickle")[2]

    assert "|utf16:predictions" in scorer.report().signature


def convert_to_format_3(scorer):
    """Return a copy of `scorer` that was stored without the two fields of format 4."""
    stored = scorer.__getstate__()
    *fields, _span_plan, _alternative = json.loads(stored["counts"])
    converted = seqmm.Scorer()
    converted.__setstate__(stored | {"format": 3, "counts": json.dumps(fields)})
    return converted


def test_format_3_scorer_keeps_its_matching_rule_for_further_batches():
    inputs = {"references": [[(0, 3, "LOC")]], "texts": ["Zib in Zib"]}
    mention_scorer = seqmm.Scorer()
    mention_scorer.update(**inputs, predictions=[[("Zib", "LOC")]])
    offset_scorer = seqmm.Scorer()
    offset_scorer.update(**inputs, predictions=[[(7, 10, "LOC")]])
    mention_scorer = convert_to_format_3(mention_scorer)

    mention_scorer.update(**inputs, predictions=[[(7, 10, "LOC")]])
    with pytest.raises(seqmm.InputError) as error_info:
        convert_to_format_3(offset_scorer).update(**inputs, predictions=[[("Zib", "LOC")]])

    assert mention_scorer.report()["span_micro_f1"] == 1
    assert error_info.value.code == "batch_matching_conflict"


def test_loading_raises_on_a_newer_format():
    stored = seqmm.Scorer().__getstate__() | {"format": 99}

    with pytest.raises(seqmm.InputError, match="format 99") as error_info:
        seqmm.Scorer().__setstate__(stored)

    assert error_info.value.code == "unsupported_stored_format"
