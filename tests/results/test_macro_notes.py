"""The notes on macro scores that include labels that only the predictions have."""

from itertools import chain

import pytest
import seqeval.metrics
import sklearn.metrics

import seqmm
from tests.support.oracles import read_conll_column

REFERENCES = [["B-PER", "O", "B-LOC"], ["B-PER", "O", "O"]]
WITHOUT_LAW = [["B-PER", "O", "O"], ["B-PER", "O", "O"]]
WITH_LAW = [["B-PER", "O", "O"], ["B-PER", "O", "B-LAW"]]
SYSTEMS = {"first": WITHOUT_LAW, "second": WITH_LAW}
SCORE_NAMES = {
    "macro_f1": "Macro F1 of tokens",
    "non_o_macro_f1": "Macro F1 of tokens without O",
    "span_macro_f1": "Macro F1 of spans",
    "span_macro_precision": "Macro precision of spans",
}


def format_note(key, score, score_without_label, label):
    return (
        f"{SCORE_NAMES[key]} is {100 * score:.2f}, or {100 * score_without_label:.2f} without the"
        f" labels that only the predictions have: {label!r}."
    )


def test_notes_give_each_macro_f1_without_prediction_only_labels():
    token_f1 = sklearn.metrics.f1_score(
        list(chain(*REFERENCES)),
        list(chain(*WITH_LAW)),
        labels=["O", "B-PER", "B-LOC"],
        average="macro",
    )
    span_f1 = seqeval.metrics.f1_score(REFERENCES, WITHOUT_LAW, average="macro", zero_division=0)

    report = seqmm.score(references=REFERENCES, predictions=WITH_LAW, spans=True)

    assert report.notes == (
        format_note("macro_f1", report["macro_f1"], token_f1, "B-LAW"),
        format_note("non_o_macro_f1", report["non_o_macro_f1"], 0.5, "B-LAW"),
        format_note("span_macro_f1", report["span_macro_f1"], span_f1, "LAW"),
    )
    assert {note.code for note in report.notes} == {"prediction_only_labels"}


def test_rendered_span_level_has_only_the_span_note():
    report = seqmm.score(references=REFERENCES, predictions=WITH_LAW, spans=True)

    text = report.render(level="span")

    assert "'LAW'" in text
    assert "'B-LAW'" not in text


def test_scorer_has_the_same_notes_as_score():
    report = seqmm.score(references=REFERENCES, predictions=WITH_LAW, spans=True)
    scorer = seqmm.Scorer(spans=True)

    scorer.update(references=REFERENCES, predictions=WITH_LAW)

    assert scorer.report().notes == report.notes


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@pytest.mark.parametrize(
    ("predictions", "options"),
    [
        (WITHOUT_LAW, {"spans": True}),
        (WITHOUT_LAW, {"span_types": ["PER", "LAW"]}),
        (WITH_LAW, {"span_types": ["PER", "LOC"], "exclude_labels": ["B-LAW"]}),
    ],
)
def test_report_has_no_note_if_no_average_includes_a_prediction_only_label(predictions, options):
    assert seqmm.score(references=REFERENCES, predictions=predictions, **options).notes == ()


def test_comparison_notes_that_macro_averages_cover_different_labels():
    metric = "span_macro_precision"

    comparison = seqmm.compare(references=REFERENCES, systems=SYSTEMS, metric=metric)

    system_note, comparison_note = comparison.notes
    assert system_note == "second: " + format_note(metric, 1 / 3, 1 / 2, "LAW")
    assert system_note.code == "prediction_only_labels"
    assert comparison_note.code == "macro_labels_differ"
    assert SCORE_NAMES[metric] in comparison_note.message
    assert "'LAW'" in comparison_note.message
    assert "`span_types`" in comparison_note.hints[0]


@pytest.mark.parametrize(
    "options",
    [{}, {"metric": "span_macro_f1", "span_types": ["PER", "LOC"]}],
    ids=["micro metric", "pinned types"],
)
def test_comparison_has_no_note_if_all_systems_average_the_same_labels(options):
    assert not seqmm.compare(references=REFERENCES, systems=SYSTEMS, **options).notes


def test_slices_note_names_the_slices_with_prediction_only_labels():
    predictions = [REFERENCES[0], ["B-PER", "O", "B-LOC"]]
    corpus = seqmm.Corpus(
        references=REFERENCES, systems={"": predictions}, columns={"part": ["a", "b"]}
    )

    slices = corpus.by("part")

    assert slices.notes[0].code == "slice_prediction_only_labels"
    assert slices.notes[0].startswith("In 'b', a macro score")
    assert not slices["a"].notes
    assert slices["b"].notes[0].code == "prediction_only_labels"
    assert "'B-LOC'" in slices["b"].notes[0]


def test_note_quantifies_one_extra_type_in_wnut(shared_data_directory):
    references = read_conll_column(shared_data_directory / "wnut17/emerging.test.annotated")
    predictions = read_conll_column(shared_data_directory / "wnut17/submissions/uh_ritual")
    predictions[0][0] = "B-extra"

    report = seqmm.score(references=references, predictions=predictions, spans=True)

    assert report.notes[-1] == format_note("span_macro_f1", 0.2707, 0.3158, "extra")
