"""Equality and overlap of mentions."""

import json
import random
import unicodedata
from collections import Counter

import pytest

import seqmm
from seqmm.engine.counting import mention_pairing
from tests.support.oracles import decode_with_seqeval

ERROR_KINDS = ("wrong_type", "wrong_boundary", "wrong_both", "missed", "spurious")
# Each pair is equal only with `normalize_mentions`.
RELAXED_PAIRS = [
    ("van der Berg", "Van Der Berg"),
    ("Straße", "STRASSE"),
    ("\uff21\uff22 \ufb01eld", "ab field"),
    ("O\u2019Hara", "O'Hara"),
    ("the \u201cZib\u201d bar", "the ``Zib'' bar"),
    ("New\u00a0York", "New \n York"),
]


def score_mention(reference, prediction, **options):
    """Score one predicted mention against a span with offsets that covers `reference`."""
    return seqmm.score_spans(
        references=[[(3, 3 + len(reference), "X")]],
        predictions=[[(prediction, "X")]],
        texts=[f"In {reference} ."],
        **options,
    )


@pytest.mark.parametrize(("reference_form", "predicted_form"), [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize("mention", ["Zoë Ångström", "서울"])
def test_canonically_equivalent_mentions_are_equal(mention, reference_form, predicted_form):
    report = score_mention(
        unicodedata.normalize(reference_form, mention),
        unicodedata.normalize(predicted_form, mention),
    )

    assert report["span_micro_f1"] == 1
    assert report["span_not_in_text"] == 0


@pytest.mark.parametrize(("reference", "prediction"), RELAXED_PAIRS)
def test_relaxed_spellings_are_equal_only_with_normalize_mentions(reference, prediction):
    report = score_mention(reference, prediction, normalize_mentions=True)

    assert score_mention(reference, prediction)["span_micro_f1"] == 0
    assert report["span_micro_f1"] == 1
    assert report["span_not_in_text"] == 0
    assert "|normalize_mentions:yes" in report.signature


@pytest.mark.parametrize(
    ("reference", "prediction"), [("Zoë", "Zoe"), ("New York", "NewYork"), ("U.S.", "US")]
)
def test_normalize_mentions_keeps_accents_spaces_and_punctuation(reference, prediction):
    assert score_mention(reference, prediction, normalize_mentions=True)["span_micro_f1"] == 0


def test_normalize_mentions_applies_to_distinct_and_to_reference_mentions():
    report = seqmm.score_spans(
        references=[[("zib", "LOC")]],
        predictions=[[("Zib", "LOC"), ("ZIB", "LOC")]],
        texts=["In Zib"],
        normalize_mentions=True,
        distinct=True,
    )

    assert report["span_micro_f1"] == 1


def test_normalize_mentions_applies_in_the_metric_and_to_files(load_metric, write_file):
    record = {
        "text": "In van Zib",
        "entities": [{"start": 3, "end": 10, "label": "LOC"}],
        "predictions": [{"text": "Van Zib", "type": "LOC"}],
    }
    metric = load_metric("offsets", normalize_mentions=True)
    metric.add(reference=record["entities"], prediction=record["predictions"], text=record["text"])
    path = write_file("test.jsonl", json.dumps(record))

    assert metric.compute()["span_micro_f1"] == 1
    assert seqmm.score_files(path, normalize_mentions=True)["span_micro_f1"] == 1


@pytest.mark.parametrize(
    ("tokens", "mention"),
    [(["O", "'Hara", ",", "Jr."], "O'Hara, Jr."), (["서", "울", " ", "역"], "서울 역")],
)
def test_mention_equals_tokens_ignoring_whitespace_only_without_texts(tokens, mention):
    inputs = {
        "references": [["B-X", "I-X", "I-X", "I-X"]],
        "predictions": [[(mention, "X")]],
        "tokens": [tokens],
    }

    report = seqmm.score_spans(**inputs)

    assert report["span_micro_f1"] == 1
    assert report["span_not_in_text"] == 0
    assert seqmm.score_spans(**inputs, texts=[" ".join(tokens)])["span_micro_f1"] == 0


def test_perfect_mentions_score_100_against_the_character_tags_of_klue(shared_data_directory):
    path = shared_data_directory / "klue-ner/klue-ner-v1.1_dev.tsv"
    corpus = seqmm.read_files(path, path)
    tag_rows = corpus.references.values.to_lists()
    token_rows = corpus.tokens
    mention_rows = []
    for tags, tokens in zip(tag_rows[:1000], token_rows, strict=False):
        spans = decode_with_seqeval(tags)
        mention_rows.append([("".join(tokens[i : j + 1]), label) for label, i, j in spans])

    report = seqmm.score_spans(
        references=tag_rows[:1000], predictions=mention_rows, tokens=token_rows[:1000]
    )

    assert report["span_micro_f1"] == 1
    assert report["span_not_in_text"] == 0


def test_partial_credit_of_mentions_equals_that_of_their_offsets():
    text = "Lady Ada met Bo Quorn in New Zib at noon"
    references = [(0, 8, "PER"), (13, 21, "PER"), (29, 32, "LOC"), (36, 40, "TIME")]
    predictions = [(5, 8, "PER"), (13, 21, "LOC"), (25, 32, "PER"), (9, 12, "PER")]
    mentions = [(text[start:end], label) for start, end, label in predictions]
    inputs = {"references": [references], "texts": [text], "partial": True}
    offset_report = seqmm.score_spans(**inputs, predictions=[predictions])

    report = seqmm.score_spans(**inputs, predictions=[mentions])

    assert report.span_errors == dict.fromkeys(ERROR_KINDS, 1)
    for key in ("span_boundary_f1", "span_partial_f1", "span_overlap_f1"):
        assert report[key] == offset_report[key]
    assert "span_coverage_f1" not in report


def test_mistake_with_overlapping_mentions_has_both_spellings():
    [mistake] = seqmm.errors(
        references=[[("Lady Ada", "PER")]], predictions=[[("ADA", "PER")]], normalize_mentions=True
    )

    assert mistake.kind == "wrong_boundary"
    assert (mistake.reference_text, mistake.prediction_text) == ("Lady Ada", "ADA")


def count_kinds_by_search(references, predictions):
    """Pair the mentions of one row by the manual's rules, with nested loops."""
    texts = list(dict.fromkeys(text for text, _ in references + predictions))
    references = sorted((texts.index(text), label, text) for text, label in references)
    predictions = sorted((texts.index(text), label, text) for text, label in predictions)
    counts = Counter()
    for kind in ("correct", "wrong_type", "wrong_boundary", "wrong_both"):
        for reference in references.copy():
            candidates = [item for item in predictions if classify_pair(reference, item) == kind]
            if candidates:
                references.remove(reference)
                predictions.remove(candidates[0])
                counts[kind] += 1
    counts.update(missed=len(references), spurious=len(predictions))
    return counts


def classify_pair(reference, prediction):
    _, reference_label, reference_text = reference
    _, predicted_label, predicted_text = prediction
    if reference_text == predicted_text:
        return "correct" if reference_label == predicted_label else "wrong_type"
    if reference_text in predicted_text or predicted_text in reference_text:
        return "wrong_boundary" if reference_label == predicted_label else "wrong_both"
    return None


def generate_mention_row(rng, max_count):
    texts = ["".join(rng.choices("abc", k=rng.randint(1, 4))) for _ in range(max_count)]
    return [(text, rng.choice("XY")) for text in texts[: rng.randint(0, max_count)]]


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@pytest.mark.parametrize("max_combinations", [0, 20, 4096])
def test_mention_pairs_equal_those_of_an_exhaustive_search(monkeypatch, max_combinations):
    monkeypatch.setattr(mention_pairing, "_MAX_COMBINATIONS_PER_ROW", max_combinations)
    for seed in range(20):
        rng = random.Random(seed)
        references = [generate_mention_row(rng, count) for count in (3, 10, 3, 60)]
        predictions = [generate_mention_row(rng, count) for count in (3, 10, 3, 60)]
        expected_counts = sum(map(count_kinds_by_search, references, predictions), Counter())

        report = seqmm.score_spans(references=references, predictions=predictions, partial=True)

        assert report.span_errors == {kind: expected_counts[kind] for kind in ERROR_KINDS}, seed
