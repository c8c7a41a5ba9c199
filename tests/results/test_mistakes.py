"""`seqmm.errors` and its result, `Mistakes`."""

from operator import attrgetter

import pytest

import seqmm
from tests.support.samples import LABEL_NAMES, SAMPLE_PREDICTIONS, SAMPLE_REFERENCES, SAMPLE_TOKENS


@pytest.fixture
def sample_mistakes():
    return seqmm.errors(
        references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS, tokens=SAMPLE_TOKENS
    )


def test_mistakes_have_kind_position_and_types(sample_mistakes):
    get_fields = attrgetter("kind", "sequence", "extent", "reference", "prediction")

    assert list(map(get_fields, sample_mistakes)) == [
        ("wrong_type", 0, (3, 4), "LOC", "PER"),
        ("spurious", 1, (0, 1), None, "LOC"),
        ("wrong_boundary", 2, (2, 4), "LOC", "LOC"),
    ]


def test_boundary_mistake_has_context_and_predicted_text(sample_mistakes):
    mistake = sample_mistakes[-1]

    assert (mistake.before, mistake.text, mistake.after) == ("Go to ", "New York", " now")
    assert mistake.prediction_text == "New"
    assert mistake.prediction_end == 3


def test_printed_mistakes_show_the_context(sample_mistakes):
    assert "Go to [New York] now" in str(sample_mistakes)


def test_to_pandas_has_a_row_for_each_mistake(sample_mistakes):
    assert sample_mistakes.to_pandas()["text"].tolist() == ["Rome", "It", "New York"]


@pytest.mark.parametrize(
    ("criteria", "expected_texts"),
    [({"types": ["PER"]}, ["Rome"]), ({"types": "LOC", "kinds": ["spurious", "missed"]}, ["It"])],
)
def test_filter_selects_by_type_and_kind(sample_mistakes, criteria, expected_texts):
    assert [mistake.text for mistake in sample_mistakes.filter(**criteria)] == expected_texts


def test_filter_raises_on_unknown_type(sample_mistakes):
    with pytest.raises(seqmm.InputError, match=r"'ORG'.*'LOC', 'PER'") as raised:
        sample_mistakes.filter(types=["ORG"])
    assert raised.value.code == "invalid_mistake_filter"


def test_most_frequent_ranks_a_repeated_mistake_first():
    mistakes = seqmm.errors(
        references=[*SAMPLE_REFERENCES, SAMPLE_REFERENCES[1]],
        predictions=[*SAMPLE_PREDICTIONS, SAMPLE_PREDICTIONS[1]],
        tokens=[*SAMPLE_TOKENS, SAMPLE_TOKENS[1]],
    )

    mistake, count = mistakes.most_frequent()[0]

    assert mistake.text == "It"
    assert count == 2


def test_errors_lists_tokens_if_the_tags_mark_no_spans():
    [mistake] = seqmm.errors(
        references=["DET", "ADV"], predictions=["DET", "ADJ"], tokens=["a", "b"]
    )

    assert (mistake.kind, mistake.reference, mistake.text) == ("wrong_label", "ADV", "b")


def test_type_filter_selects_token_labels_of_that_type():
    mistakes = seqmm.errors(
        references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS, spans=False, types=["PER"]
    )

    assert len(mistakes) == 1


@pytest.mark.parametrize(
    ("tokens", "expected_extent", "expected_text"),
    [
        ([["[CLS]"], ["[CLS]", "A", "##na", "Silva"]], (1, 4), "A ##na Silva"),
        ([[], ["Ana", "Silva"]], (0, 2), "Ana Silva"),
    ],
    ids=["subwords", "words"],
)
def test_tokens_can_include_or_omit_masked_positions(tokens, expected_extent, expected_text):
    [mistake] = seqmm.errors(
        references=[[-100], [-100, 1, -100, 2]],
        predictions=[[0], [0, 0, 0, 0]],
        tokens=tokens,
        label_names=LABEL_NAMES,
    )

    assert mistake.sequence == 1
    assert mistake.extent == expected_extent
    assert mistake.text == expected_text


@pytest.mark.parametrize(
    ("tokens", "code", "pattern"),
    [
        (SAMPLE_TOKENS[:2], "row_count_mismatch", "`tokens` has 2 sequences"),
        ([SAMPLE_TOKENS[0]] * 3, "token_count_mismatch", r"tokens\[1\]: .*4 tokens.*2 tags"),
        (["a b c d", "e f", "g h i j k"], "tokens_not_nested", "Split each sentence"),
    ],
)
def test_errors_raises_on_tokens_that_do_not_align(tokens, code, pattern):
    with pytest.raises(seqmm.InputError, match=pattern) as raised:
        seqmm.errors(references=SAMPLE_REFERENCES, predictions=SAMPLE_PREDICTIONS, tokens=tokens)
    assert raised.value.code == code


@pytest.mark.parametrize("options", [{}, {"partial": True}, {"scheme": "IOB2", "mode": "strict"}])
def test_spans_false_lists_tokens_regardless_of_span_options(options):
    [mistake] = seqmm.errors(
        references=["O", "B-x", "I-x"], predictions=["O", "B-x", "O"], spans=False, **options
    )

    assert (mistake.kind, mistake.reference_start, mistake.reference) == ("wrong_label", 2, "I-x")


@pytest.mark.parametrize(
    ("reference", "prediction", "expected_excerpt"),
    [
        ("Ana Silva", "Silva", "Dr [Ana Silva] left"),
        ("Silva", "Ana Silva", "Dr [Ana Silva] left"),
        ("Silva", "Mrs Silva", "Dr Ana [Silva] left"),
    ],
    ids=["shorter prediction", "longer prediction", "longer prediction not in the text"],
)
@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
def test_overlapping_mentions_have_separate_texts(reference, prediction, expected_excerpt):
    [mistake] = seqmm.errors(
        references=[[{"text": reference, "type": "PER"}]],
        predictions=[[{"text": prediction, "type": "PER"}]],
        texts=["Dr Ana Silva left"],
    )
    assert mistake.kind == "wrong_boundary"
    assert mistake.reference_text == reference
    assert mistake.prediction_text == prediction
    assert f"{mistake.before}[{mistake.text}]{mistake.after}" == expected_excerpt


def test_normalized_mentions_keep_the_spelling_of_each_role():
    rome = {"text": "Rome", "type": "LOC"}
    [mistake] = seqmm.errors(
        references=[[{"text": "Ana", "type": "PER"}, rome]],
        predictions=[[{"text": "ANA", "type": "LOC"}, rome]],
        texts=["Ana saw Rome"],
        normalize_mentions=True,
    )
    assert mistake.reference_text == "Ana"
    assert mistake.prediction_text == "ANA"
    assert mistake.after == " saw Rome"


def test_count_by_type_counts_a_spurious_span_under_its_prediction():
    mistakes = seqmm.errors(
        references=[["B-PER", "O", "B-PER"]], predictions=[["B-LOC", "B-ORG", "O"]]
    )
    assert mistakes.count_by_type() == {"ORG": 1, "PER": 2}
