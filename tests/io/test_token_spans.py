"""`align_tokens`: tags under different tokenizations of the same characters."""

import io
import json
import pickle

import pytest
from udtools import udeval

import seqmm
from seqmm.reading import read_references
from tests.io.expectations import expect_input_error
from tests.io.treebanks import (
    Token,
    Word,
    format_treebank,
    generate_treebank,
    parse_sentence,
    parse_treebank,
    retag,
    retokenize,
)

pytestmark = pytest.mark.filterwarnings("error::seqmm.ScoreWarning")


@pytest.fixture
def read_treebanks(write_file):
    def read_aligned_files(*treebanks, **keywords):
        paths = [
            write_file(f"{index}.conllu", format_treebank(sentences))
            for index, sentences in enumerate(treebanks)
        ]
        return seqmm.read_files(*paths, align_tokens=True, **keywords)

    return read_aligned_files


def parse_sentences(text):
    return list(map(parse_sentence, text.split(" | ")))


def compute_official_scores(references, predictions):
    treebanks = [
        udeval.load_conllu(io.StringIO(format_treebank(sentences)), "", {})
        for sentences in (references, predictions)
    ]
    return udeval.evaluate(*treebanks)


def assert_equals_official_score(report, official_score):
    assert report["span_support"] == official_score.gold_total
    assert report["span_micro_precision"] == pytest.approx(official_score.precision, abs=1e-12)
    assert report["span_micro_recall"] == pytest.approx(official_score.recall, abs=1e-12)


@pytest.mark.parametrize(
    ("reference_text", "prediction_text", "correct_count"),
    [
        ("a/X bc/Y", "a/X bc/Y", 2),
        ("a/X bc/Y", "a/X b/Y c/Y", 1),
        ("a/X b/X | c/Y d/Y", "a/X | b/X c/Y d/Y", 4),
        ("a/X b/X | c/X", "a/X bc/X", 1),  # A token crosses the end of a reference sentence.
        ("zum=zu/ADP+dem/DET Haus/NOUN", "zum/ADP Haus/NOUN", 1),
        ("zum/ADP Haus/NOUN", "zum=zu/ADP+dem/ADP Haus/NOUN", 1),
        ("zum=zu/ADP+dem/DET", "zum=Zu/ADP+der/DET", 1),
        ("zum=zu/ADP+dem/DET", "zum=dem/ADP+zu/DET", 0),
        ("à=a/ADP+a/DET", "à=a/ADP+a/DET", 2),
        ("à/ADP", "à=a/ADP+a/ADP", 0),
        ("can't=ca/AUX+n't/PART", "ca/AUX n't/PART", 2),
        ("can't=ca/AUX+n't/PART", "can/AUX 't/PART", 0),
    ],
)
def test_counts_equal_those_of_the_official_scorer(
    read_treebanks, reference_text, prediction_text, correct_count
):
    references = parse_sentences(reference_text)
    predictions = parse_sentences(prediction_text)
    official_score = compute_official_scores(references, predictions)["UPOS"]

    report = read_treebanks(references, predictions).report()

    assert official_score.correct == correct_count
    assert_equals_official_score(report, official_score)


@pytest.mark.parametrize("seed", range(12))
def test_random_tokenization_has_the_official_scores(read_treebanks, seed):
    references = generate_treebank(sentence_count=30, seed=seed)
    predictions = retokenize(retag(references, 0.2, seed), 0.2, seed)
    official_scores = compute_official_scores(references, predictions)

    report = read_treebanks(references, predictions).report(partial=True)
    features_report = read_treebanks(references, predictions, column="FEATS").report()

    assert_equals_official_score(report, official_scores["UPOS"])
    assert_equals_official_score(features_report, official_scores["UFeats"])
    assert report["span_boundary_f1"] == pytest.approx(official_scores["Words"].f1)


def test_word_before_a_multiword_token_is_not_paired_with_its_words(read_treebanks):
    """This is the documented difference: the official scorer pairs "c/X" with "c/Y"."""
    references = parse_sentences("bc/X cd=c/Y+d/Y")
    predictions = parse_sentences("b/X c/X cd=c/Y+d/Y")

    report = read_treebanks(references, predictions).report()

    assert compute_official_scores(references, predictions)["UPOS"].correct == 1
    assert report["span_micro_recall"] == 2 / 3


@pytest.mark.slow
def test_english_web_treebank_has_the_official_scores(read_treebanks, shared_data_directory):
    path = shared_data_directory / "ud-en-ewt" / "en_ewt-ud-test.conllu"
    references = parse_treebank(path.read_text(encoding="utf-8"))
    predictions = retokenize(retag(references, 0.05, seed=0), 0.05, seed=0)

    report = read_treebanks(references, predictions).report()

    assert_equals_official_score(report, compute_official_scores(references, predictions)["UPOS"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_token_f1_equals_that_of_spacy(read_treebanks, seed):
    from spacy.scorer import Scorer
    from spacy.tokens import Doc
    from spacy.training import Example
    from spacy.vocab import Vocab

    def list_forms(sentences):
        return [token.form for sentence in sentences for token in sentence]

    def remove_multiword_tokens(sentences):
        return [[Token(form, [Word(form)]) for form in list_forms(sentences)]]

    references = remove_multiword_tokens(generate_treebank(sentence_count=30, seed=seed))
    predictions = remove_multiword_tokens(retokenize(references, 0.2, seed))
    vocabulary = Vocab()
    documents = [
        Doc(vocabulary, words=forms, spaces=[False] * len(forms))
        for forms in map(list_forms, (predictions, references))
    ]
    expected = Scorer.score_tokenization([Example(*documents)])

    report = read_treebanks(references, predictions).report()

    assert report["span_micro_f1"] == pytest.approx(expected["token_f"])


def test_signature_and_note_record_the_alignment(read_treebanks):
    corpus = read_treebanks(parse_sentences("a/X bc/Y"), parse_sentences("a/X b/Y c/Y"))

    report = pickle.loads(pickle.dumps(corpus)).report()

    assert "|align_tokens:yes" in report.signature
    [note] = [note for note in report.notes if note.code == "aligned_tokens"]
    assert "1 of 3 tokens" in note


def test_scores_of_a_system_are_independent_of_other_systems(read_treebanks):
    references = generate_treebank(sentence_count=30, seed=0)
    systems = [retokenize(references, 0.3, seed) for seed in (1, 2)]

    corpus = read_treebanks(references, *systems)

    for name, system in zip(corpus.systems, systems, strict=True):
        assert (
            corpus.report(name).to_dict() == read_treebanks(references, system).report().to_dict()
        )
    assert "|align_tokens:yes" in corpus.compare().signature


def test_mistakes_quote_the_predicted_tokens(read_treebanks):
    references = parse_sentences("zum/ADP New/PROPN York/PROPN")
    predictions = parse_sentences("zum=zu/ADP+dem/DET NewYork/PROPN")

    rendered = str(read_treebanks(references, predictions).errors())

    assert "zu" in rendered.replace("zum", "")
    assert "New York" in rendered


def test_words_are_sliced_by_their_occurrence_in_the_training_data(read_treebanks, write_file):
    corpus = read_treebanks(parse_sentences("a/X bc/Y"), parse_sentences("a/X b/Y c/Y"))
    train_path = write_file("train.conllu", format_treebank(parse_sentences("a/X d/Y")))

    slices = corpus.by("seen", train=read_references(train_path, align_tokens=True))

    assert slices["seen"]["span_micro_recall"] == 1
    assert slices["unseen"]["span_micro_recall"] == 0


def test_other_formats_are_aligned_and_blank_tokens_are_skipped(write_file):
    record = {"tokens": ["10", "000", " ", "km"], "tags": ["NUM", "NUM", "SPACE", "NOUN"]}
    reference_path = write_file("a.conll", "10 000\tNUM\nkm\tNOUN\n")
    prediction_path = write_file("b.jsonl", json.dumps(record))

    report = seqmm.score_files(reference_path, prediction_path, align_tokens=True)

    assert report["span_micro_precision"] == 1 / 3
    assert report["span_micro_recall"] == 1 / 2


def test_label_ids_are_named(write_file):
    records = [{"tokens": ["a", "bc"], "tags": [0, 1]}, {"tokens": list("abc"), "tags": [0, 1, 1]}]
    paths = [write_file(f"{index}.json", json.dumps(item)) for index, item in enumerate(records)]

    report = seqmm.score_files(*paths, align_tokens=True, label_names=["DET", "NOUN"])

    assert report["span/DET/f1"] == 1
    assert report["span/NOUN/f1"] == 0


def test_entity_tags_are_still_scored_as_entities(write_file):
    paths = [write_file("a", "New B-LOC\nYork I-LOC\n"), write_file("b", "NewYork B-LOC\n")]

    report = seqmm.score_files(*paths, align_tokens=True)

    assert report["span/LOC/f1"] == 1
    assert "align_tokens" not in report.signature


def test_different_tokenization_raises_without_the_option(write_file):
    paths = [write_file("a", "New PROPN\nYork PROPN\n"), write_file("b", "NewYork PROPN\n")]
    with expect_input_error("token_mismatch", "`align_tokens=True`"):
        seqmm.score_files(*paths)


@pytest.mark.parametrize(
    ("prediction_text", "pattern"),
    [
        ("a/X | bd/X", r"0\.conllu, line 2 continues with 'c' .*1\.conllu, line 3 .* 'd'"),
        ("a/X b/X", r"1\.conllu, line 2 ends the file"),
    ],
)
def test_alignment_raises_on_different_characters(read_treebanks, prediction_text, pattern):
    with expect_input_error("character_mismatch", pattern):
        read_treebanks(parse_sentences("a/X bc/X"), parse_sentences(prediction_text))


@pytest.mark.parametrize("word_range", ["1-3", "2-1"])
def test_alignment_raises_on_an_invalid_multiword_range(write_file, word_range):
    text = format_treebank(parse_sentences("zum=zu/ADP+dem/DET | a/X"))
    paths = [write_file("a", text), write_file("b", text.replace("1-2", word_range))]
    with expect_input_error("invalid_multiword_range", "b, line 2: .*'zum'"):
        seqmm.score_files(*paths, align_tokens=True)


def test_alignment_raises_on_a_huge_multiword_token(read_treebanks):
    with expect_input_error("multiword_region_too_long", "100 words"):
        read_treebanks([[Token("a", [Word("b")] * 101)]], [[Token("a", [Word("c")] * 101)]])


def test_alignment_raises_on_a_file_without_tokens(write_file):
    paths = [write_file("a", "New PROPN\nYork PROPN\n"), write_file("b", "PROPN\nPROPN\n")]
    with expect_input_error("align_tokens_without_tokens", "b: "):
        seqmm.score_files(*paths, align_tokens=True)


def test_alignment_raises_on_an_option_for_offsets(read_treebanks):
    sentences = parse_sentences("a/X")
    with expect_input_error("align_tokens_with_offset_option", "`inclusive_ends`"):
        read_treebanks(sentences, sentences, inclusive_ends=True)
