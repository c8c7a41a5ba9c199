"""Invalid tags raise an error with a code and a location, and suspicious tags emit a warning."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqmm
from tests.support.samples import LABEL_NAMES

WITH_NAMES = {"label_names": LABEL_NAMES}
STRICT_BIO = {"scheme": "bio", "mode": "strict"}
TOO_MANY_IDS = np.arange(100_001)

# References, predictions, options, the expected code, and a pattern for the text.
INVALID_INPUTS = [
    # Containers and their alignment.
    (None, [["A"]], {}, "invalid_container", "references must be a list"),
    ("A B", "A B", {}, "invalid_container", "'A B'.*Split"),
    ([["A"], None], [["A"], ["B"]], {}, "invalid_row", r"references\[1\].*not a sequence"),
    ([["A"], ["B"]], [["A"]], {}, "sequence_count_mismatch", "2 reference sequences but 1"),
    (
        [["A"]],
        [["A", "B"]],
        {"allow_truncated": True},
        "length_mismatch",
        r"predictions\[0\].*2 tags",
    ),
    ([[{"start": 0}]], [["O"]], {}, "incomplete_span", r"references\[0\]\[0\].*span"),
    ([[-100]], [[0]], {}, "empty_input", "nothing to score"),
    ([["A"]], [["A"]], {"confidence": 0.95}, "too_few_groups", "only one"),
    # Strings.
    ([["A", None]], [["A", "B"]], {}, "missing_label", r"references\[0\]\[1\].*missing"),
    ([[None]], [[0]], {"ignore_index": -1}, "missing_label", r"its reference to -1\."),
    ([["A", 1]], [["A", "B"]], {}, "mixed_label_types", r"references\[0\]\[1\].*mixed"),
    ([["A", ""]], [["A", "B"]], {}, "empty_label", r"references\[0\]\[1\].*empty"),
    ([["B-PER"]], [["b_per "]], {}, "label_spelling_mismatch", "'b_per '.*'B-PER'"),
    ([["caf\u00e9"]], [["cafe\u0301"]], {}, "label_spelling_mismatch", "'cafe\u0301'.*'caf\u00e9'"),
    ([["O"]], [["O"]], {"labels": ["B-PRE"], **WITH_NAMES}, "invalid_label_entry", "'B-PRE'"),
    ([["B-ORG"]], [["O"]], WITH_NAMES, "undeclared_label", "'B-ORG'.*label names"),
    ([["S-x"]], [["O"]], STRICT_BIO, "tag_not_in_scheme", "'S-x'.*IOB2"),
    # Ids.
    ([[0, 1]], [[0.9, 1]], {}, "fractional_label_id", r"predictions\[0\]\[0\].*0\.9"),
    ([[0, 7]], [[0, 1]], WITH_NAMES, "unknown_label_id", "id 7 has no name"),
    ([[0, -1]], [[0, 1]], {}, "negative_label_id", "ignore_index=-1"),
    ([[0, 1]], [[0, -100]], {}, "negative_label_id", "swapped"),
    ([[0, 1]], [[0, 1]], {"spans": True}, "missing_label_names", "label_names"),
    ([[0, 1]], [["O", "B-PER"]], {}, "ids_compared_with_strings", "references.*`label_names`"),
    ([["O"]], [[0]], {}, "ids_compared_with_strings", "predictions.*`prediction_label_names`"),
    (TOO_MANY_IDS, TOO_MANY_IDS, {}, "too_many_labels", "100,000 distinct labels"),
    # Logits.
    ([[0]], np.zeros((1, 1, 3)), WITH_NAMES, "logit_width_mismatch", "3 values per token"),
    ([[0]], np.zeros((1, 1, 1)), {}, "too_few_logits", "at least 2"),
]


@pytest.mark.parametrize(
    ("references", "predictions", "options", "expected_code", "expected_pattern"), INVALID_INPUTS
)
def test_score_raises_on_invalid_input(
    references, predictions, options, expected_code, expected_pattern
):
    with pytest.raises(seqmm.InputError, match=expected_pattern) as error_info:
        seqmm.score(references=references, predictions=predictions, **options)

    assert error_info.value.code == expected_code


def score_with_scorer(references, predictions, **options):
    scorer = seqmm.Scorer(**options)
    scorer.update(references=references, predictions=predictions)
    return scorer.report()


@pytest.mark.parametrize("role", ["references", "predictions"])
@pytest.mark.parametrize(
    ("label", "expected_code"),
    [
        ("name=B-PER", "compound_label"),
        ("name=O|SpaceAfter=No", "compound_label"),
        ("NNP/B-PER", "compound_label"),
        ("ner:I-PER", "compound_label"),
        ("PER-B", "ambiguous_io_type"),
    ],
)
def test_io_scheme_raises_on_label_that_contains_a_tag(label, expected_code, role):
    inputs = {"references": ["O", "PER"], "predictions": ["O", "PER"], role: ["O", label]}

    for compute_scores in (seqmm.score, score_with_scorer):
        with pytest.raises(seqmm.InputError, match=rf"{role}\[0\]\[1\].*label_map") as error_info:
            compute_scores(**inputs, scheme="IO")
        assert error_info.value.code == expected_code
        assert compute_scores(**inputs, scheme="IO", label_map={label: "PER"})["span_micro_f1"] == 1


def test_error_for_a_compound_label_does_not_suggest_the_io_scheme():
    with pytest.raises(seqmm.InputError, match=r"MISC\.name") as error_info:
        seqmm.score(references=["name=B-PER"], predictions=["name=O"], spans=True)

    assert error_info.value.code == "compound_label"
    assert "scheme" not in error_info.value.hint


@pytest.mark.parametrize(
    "span_type", ["event-attack/battle/war", "I/O", "VITAMIN_E", "Vitamin B-12", "<PER>", "B"]
)
def test_io_scheme_accepts_types_with_delimiters(span_type):
    tags = [span_type, span_type, "O"]

    report = seqmm.score(references=tags, predictions=tags, scheme="IO")

    assert report.span_types[span_type].support == 1


def test_compound_labels_are_scored_unchanged_at_token_level():
    report = seqmm.score(references=["Case=Nom", "Case=Acc"], predictions=["Case=Nom"] * 2)

    assert report["accuracy"] == 0.5


def test_scorer_raises_on_unnamed_ids_after_a_batch_of_strings():
    scorer = seqmm.Scorer()
    scorer.update(references=["O"], predictions=["O"])

    with pytest.raises(seqmm.InputError, match="batches") as error_info:
        scorer.update(references=[0], predictions=[0])

    assert error_info.value.code == "ids_compared_with_strings"


def test_input_error_is_a_value_error():
    assert issubclass(seqmm.InputError, ValueError)


@pytest.mark.parametrize("allow_truncated", [False, True])
def test_score_raises_on_word_predictions_for_subword_references(allow_truncated):
    with pytest.raises(seqmm.InputError, match="subwords") as error_info:
        seqmm.score(
            references=[[-100, 1, -100, 2, -100]],
            predictions=[[1, 2]],
            allow_truncated=allow_truncated,
        )

    assert error_info.value.code == "predictions_omit_masked_positions"
    assert "allow_truncated" not in str(error_info.value)


def test_labels_that_differ_only_in_case_are_scored_if_both_are_declared():
    report = seqmm.score(references=["a"], predictions=["A"], label_names=["a", "A"])

    assert report["accuracy"] == 0


@pytest.mark.parametrize(
    ("references", "options", "expected_code", "expected_pattern"),
    [
        (["B-x", "O", "B-y"], {"labels": ["B-x", "B-z"]}, "unused_label_entry", "'B-z'"),
        (["I-x", "O", "I-y"], {}, "scheme_mismatch", "different tagging schemes"),
        (["B-x", "O", "I-y"], STRICT_BIO, "malformed_reference", "sequence 1 at scored token 3"),
        (["B-x", "O", "O"], {"zero_division": "warn"}, "token_zero_division", "0/0"),
    ],
)
def test_suspicious_input_emits_one_warning_attributed_to_the_caller(
    references, options, expected_code, expected_pattern
):
    with pytest.warns(seqmm.ScoreWarning, match=expected_pattern) as caught_warnings:
        seqmm.score(references=[references], predictions=[["B-x", "O", "B-y"]], **options)

    [warning] = caught_warnings
    assert warning.filename == __file__
    assert warning.message.code == expected_code


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@given(
    tags=st.lists(st.text("BIOb-_ x\n.", max_size=4), min_size=1, max_size=4),
    options=st.sampled_from(
        [{}, {"spans": True}, {"scheme": "IO"}, {"suffix": True, "strip_prefix": True}]
    ),
)
def test_arbitrary_tags_match_themselves_or_raise_a_located_error(tags, options):
    try:
        report = seqmm.score(references=tags, predictions=tags, **options)
    except seqmm.InputError as error:
        assert str(error).startswith("references[0]")
    else:
        assert report["accuracy"] == 1
        assert report["tokens"] == len(tags)
        assert all(scores.f1 == 1 for scores in report.span_types.values())


@pytest.mark.parametrize(
    "rows", [["['B-PER', 'O']", "['O']"], ['["NOUN"]'], ["[1, 0, -100]"], ["['B-PER'\n 'O']"]]
)
def test_score_raises_on_tag_lists_that_are_serialized_as_strings(rows):
    with pytest.raises(seqmm.InputError) as raised:
        seqmm.score(references=rows, predictions=rows)
    assert raised.value.code == "joined_tags"
