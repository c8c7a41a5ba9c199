"""All systems of a result are matched under one rule, which the signature records."""

import json

import pytest

import seqmm
from tests.support.oracles import convert_tags_to_offsets, read_conll_column

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

TOKENS = [["Zib", "met", "Tolv", "in", "Zib"], ["Tolv", "left"]]
TEXTS = [" ".join(tokens) for tokens in TOKENS]
REFERENCE_TAGS = [["O", "O", "B-PER", "O", "B-LOC"], ["B-PER", "O"]]
# This system marks the wrong occurrence of "Zib", which only matching by position can tell.
PREDICTED_TAGS = [["B-LOC", "O", "B-PER", "O", "O"], ["B-PER", "O"]]


def convert_offsets_to_mentions(rows, texts):
    mention_rows = []
    for spans, text in zip(rows, texts, strict=True):
        mention_rows.append([(text[start:end], span_type) for start, end, span_type in spans])
    return mention_rows


def build_corpus_of_equivalent_systems(references, predicted_tags, tokens):
    """Return a corpus in which each system is `predicted_tags` in another form."""
    texts = [" ".join(row) for row in tokens]
    offsets = convert_tags_to_offsets(predicted_tags, tokens, texts)
    mentions = convert_offsets_to_mentions(offsets, texts)
    responses = []
    for row in mentions:
        responses.append(json.dumps([{"text": text, "type": span_type} for text, span_type in row]))
    systems = {
        "tags": predicted_tags,
        "offsets": offsets,
        "mentions": mentions,
        "responses": responses,
    }
    return seqmm.Corpus(references=references, systems=systems, tokens=tokens, texts=texts)


@pytest.fixture(params=["reference tags", "reference offsets"])
def corpus(request):
    references = REFERENCE_TAGS
    if request.param == "reference offsets":
        references = convert_tags_to_offsets(REFERENCE_TAGS, TOKENS, TEXTS)
    return build_corpus_of_equivalent_systems(references, PREDICTED_TAGS, TOKENS)


def list_note_codes(result):
    return [note.code for note in result.notes]


def test_compare_matches_all_systems_by_text_if_any_is(corpus):
    comparison = corpus.compare()

    assert [score.score for score in comparison.systems.values()] == [1, 1, 1, 1]
    assert "spans:mentions" in comparison.signature
    [note] = [note for note in comparison.notes if note.code == "systems_matched_by_text"]
    assert "those of 'mentions', 'responses'" in note
    assert "report of 'tags', 'offsets'" in note


def test_compare_matches_by_position_if_no_compared_system_has_mentions(corpus):
    comparison = corpus.compare(runs={"tags": ["tags"], "offsets": ["offsets"]})

    assert [score.score for score in comparison.systems.values()] == [2 / 3, 2 / 3]
    assert "systems_matched_by_text" not in list_note_codes(comparison)


def test_compare_has_no_note_if_every_system_has_mentions(corpus):
    comparison = corpus.compare(runs={"model": ["mentions", "responses"]})

    assert "systems_matched_by_text" not in list_note_codes(comparison)


@pytest.mark.parametrize("system", ["tags", "offsets"])
def test_report_matches_by_position_even_after_a_comparison_by_text(corpus, system):
    corpus.compare()

    assert corpus.report(system, spans=True)["span_micro_f1"] == 2 / 3


@pytest.mark.parametrize("system", ["tags", "offsets"])
def test_diff_errors_matches_both_systems_by_text_if_either_is(corpus, system):
    diff = corpus.diff_errors(system, "mentions")

    assert list(diff.regressed) == []
    assert list(diff.fixed) == []
    assert "systems_matched_by_text" in list_note_codes(diff)


def test_responses_without_spans_do_not_change_the_rule_of_other_systems():
    references = convert_tags_to_offsets(REFERENCE_TAGS, TOKENS, TEXTS)
    offsets = convert_tags_to_offsets(PREDICTED_TAGS, TOKENS, TEXTS)
    systems = {"empty": ["[]", "[]"], "offsets": offsets}

    comparison = seqmm.compare(references=references, systems=systems, texts=TEXTS)

    assert [score.score for score in comparison.systems.values()] == [0, 2 / 3]
    assert "spans:offsets" in comparison.signature


def test_signature_records_an_inferred_offset_unit():
    report = seqmm.score_spans(
        references=[[(3, 6, "PER")]], predictions=[[(2, 5, "PER")]], texts=["😀 Ana"]
    )

    assert report["span_micro_f1"] == 1
    assert "utf16:references" in report.signature


def test_one_wnut17_submission_has_one_score_in_every_form(shared_data_directory):
    directory = shared_data_directory / "wnut17"
    corpus = build_corpus_of_equivalent_systems(
        references=read_conll_column(directory / "emerging.test.annotated"),
        predicted_tags=read_conll_column(directory / "submissions" / "uh_ritual"),
        tokens=read_conll_column(directory / "emerging.test.annotated", column=0),
    )

    comparison = corpus.compare(resamples=100)

    assert {round(score.score, 4) for score in comparison.systems.values()} == {0.4198}
    assert round(corpus.report("offsets")["span_micro_f1"], 4) == 0.4186
