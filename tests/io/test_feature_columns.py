"""Sets of morphological features, and single keys of FEATS and MISC."""

import json

import pytest

import seqmm
from tests.io.expectations import expect_input_error
from tests.io.treebanks import (
    Token,
    Word,
    format_treebank,
    generate_treebank,
    parse_treebank,
    retag,
)

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")


@pytest.fixture
def write_cells(write_file):
    """Return a function that writes one sentence with the given cells of FEATS or MISC."""

    def write_sentence(name, **cells_by_column):
        [(column, cells)] = cells_by_column.items()
        sentence = [Token("w", [Word("w", **{column: cell})]) for cell in cells]
        return write_file(name, format_treebank([sentence]))

    return write_sentence


def test_order_of_features_and_of_values_is_ignored(write_cells):
    references = write_cells("a", feats=["Number=Sing|NumType=Card", "PronType=Rel,Int", "A=1|B=2"])
    predictions = write_cells("b", feats=["NumType=Card|Number=Sing", "PronType=Int,Rel", "A=1"])

    report = seqmm.score_files(references, predictions, column="FEATS")

    assert report["accuracy"] == 2 / 3
    assert report["label/Number=Sing|NumType=Card/f1"] == 1


@pytest.mark.parametrize("is_json_first", [False, True])
def test_features_are_sets_against_another_format(write_cells, write_file, is_json_first):
    cells = ["Number=Sing|Case=Nom", "_"]
    paths = [write_cells("a", feats=cells), write_file("b.json", json.dumps({"FEATS": cells}))]
    if is_json_first:
        paths.reverse()

    assert seqmm.score_files(*paths, column="FEATS")["accuracy"] == 1


def test_features_are_sets_in_one_file_with_both_roles(write_file):
    path = write_file("a.tsv", "word\tgold\tpred\nsie\tA=1|B=2\tB=2|A=1\nund\t_\tA=1\n")
    assert seqmm.score_files(path)["accuracy"] == 0.5


@pytest.mark.parametrize(
    "keywords",
    [
        {"column": "FEATS.Number"},
        {"column": "feats.Number"},
        {"reference_column": "FEATS.Number"},
        {"reference_column": "FEATS.Number", "prediction_column": "FEATS.Number"},
    ],
)
def test_token_without_the_key_has_the_outside_label(write_cells, keywords):
    references = write_cells("a", feats=["Case=Nom|Number=Sing", "Number[psor]=Sing", "_"])
    predictions = write_cells("b", feats=["Number=Sing", "Number=Sing", "Case=Acc"])

    report = seqmm.score_files(references, predictions, **keywords)

    assert report["accuracy"] == 2 / 3
    assert report["non_o_micro_precision"] == 1 / 2


def test_system_that_never_predicts_the_key_has_no_recall(write_cells):
    references = write_cells("a", feats=["Case=Nom", "_"])
    predictions = write_cells("b", feats=["_", "_"])
    assert (
        seqmm.score_files(references, predictions, column="FEATS.Case")["non_o_micro_recall"] == 0
    )


def test_two_keys_of_one_file_are_scored_as_entities(write_cells):
    path = write_cells("a", misc=["gold=B-PER|pred=B-PER", "SpaceAfter=No", "pred=B-LOC"])

    report = seqmm.score_files(path, reference_column="MISC.gold", prediction_column="MISC.pred")

    assert report["span_micro_precision"] == 0.5
    assert report["span_micro_recall"] == 1


@pytest.mark.parametrize(
    ("keywords", "file_name"),
    [
        ({"column": "FEATS.case"}, "a"),
        ({"reference_column": "FEATS.Case", "prediction_column": "FEATS.case"}, "b"),
    ],
)
def test_key_column_raises_on_an_unknown_key(write_cells, keywords, file_name):
    paths = [write_cells(name, feats=["Case=Nom|Number=Sing"]) for name in "ab"]
    with expect_input_error("unknown_feature_key", f"{file_name}: .*'case'.*'Case', 'Number'"):
        seqmm.score_files(*paths, **keywords)


def test_key_column_raises_on_a_key_with_two_values(write_cells):
    path = write_cells("a", misc=["_", "name=B-PER|name=B-LOC"])
    with expect_input_error("repeated_feature_key", "a, line 2: "):
        seqmm.score_files(path, path, column="MISC.name")


def compute_precision_on_words_with_features(corpus):
    rows = [corpus.references.values.to_lists(), corpus.columns["FEATS"]]
    masked_references = [
        ["_" if features == "_" else label for label, features in zip(*row, strict=True)]
        for row in zip(*rows, strict=True)
    ]
    [system] = corpus.systems.values()
    report = seqmm.score(
        references=masked_references, predictions=system.values.to_lists(), mask_labels=["_"]
    )
    return report["non_o_micro_precision"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["generated", "English Web Treebank"])
def test_scores_equal_those_of_spacy(request, write_file, source):
    from spacy.scorer import Scorer
    from spacy.tokens import Doc
    from spacy.training import Example
    from spacy.vocab import Vocab

    references = generate_treebank(sentence_count=50, seed=0)
    if source != "generated":
        directory = request.getfixturevalue("shared_data_directory") / "ud-en-ewt"
        references = parse_treebank((directory / "en_ewt-ud-test.conllu").read_text("utf-8"))
    predictions = retag(references, 0.1, seed=0)
    paths = [write_file("a", format_treebank(references))]
    paths.append(write_file("b", format_treebank(predictions)))
    vocabulary = Vocab()

    def build_document(sentence):
        words = [word for token in sentence for word in token.words]
        forms = [word.form for word in words]
        return Doc(vocabulary, words=forms, morphs=[word.feats for word in words])

    examples = list(map(Example, map(build_document, predictions), map(build_document, references)))
    expected_accuracy = Scorer.score_token_attr(
        examples, "morph", getter=lambda token, _: token.morph.key
    )["morph_acc"]
    expected_by_feature = Scorer.score_token_attr_per_feat(
        examples, "morph", getter=lambda token, _: token.morph.key
    )["morph_per_feat"]

    assert seqmm.score_files(*paths, column="FEATS")["accuracy"] == pytest.approx(expected_accuracy)
    for feature in ("Case", "Number", "Gender"):
        corpus = seqmm.read_files(*paths, column=f"FEATS.{feature}")
        expected = expected_by_feature[feature]
        assert corpus.report()["non_o_micro_recall"] == pytest.approx(expected["r"])
        # spaCy skips the words that have no reference feature at all.
        precision = compute_precision_on_words_with_features(corpus)
        assert precision == pytest.approx(expected["p"])
