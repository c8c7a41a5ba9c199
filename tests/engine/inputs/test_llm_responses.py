"""Parsing and scoring of a language model's raw responses. The inputs are model-labelled."""

import json
import pickle
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqmm
from seqmm.engine.inputs.llm_responses import parse_response
from tests.engine.span_samples import TRAVEL_SPANS, TRAVEL_TEXT, score_travel_rows
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import run_python

CORRECT_JSON = '[{"text": "Ansa Holt", "type": "PER"}, {"text": "Varnia", "type": "LOC"}]'
CORRECT_RESPONSES = [
    f"{CORRECT_JSON}\nI left out [1] and the word 'left', as it's no entity :-[",
    f"Sure, here's the list (two of them): {CORRECT_JSON}.",
    f'The format is [{{"text": "Ada", "type": "PER"}}]. So: {CORRECT_JSON}',
    f'<think>[{{"text": "Holt", "type": "PER"}} or [["a"? </think><answer>{CORRECT_JSON}</answer>',
    f'{{"text": "{TRAVEL_TEXT}", "type": "news", "entities": {CORRECT_JSON},'
    ' "relations": [["a", "b"]]}',
    f'{{"result": {{"found": {CORRECT_JSON}, "count": 2}}, "model": {{"id": "x"}}}}',
    f'[{{"id": 1, "entities": {CORRECT_JSON}}}]',
    '{"text": "Ansa Holt", "type": "PER"}\n{"text": "Varnia", "type": "LOC"}',
    '[{"Text": "Ansa Holt", "Type": "PER"}, {"word": "Varnia", "entity": "LOC"}]',
    '[{"entity": "Ansa Holt", "label": "PER"}, {"name": "Varnia", "category": "LOC"},]',
    '[["Ansa Holt", "PER", 3, 7], ["Varnia", "LOC", 0, 1]]',
    '[{"Ansa Holt": "PER"}, {"Varnia": "LOC"}]',
    '{"PER": ["Ansa Holt"], "LOC": ["Varnia"], "ORG": [], "MISC": null}',
    '{"PER": ["Ansa Holt"], "LOC": "Varnia"}',
    '[[0, 9, "PER"], [15, 21, "LOC"]]',
    '[{"entityText": "Ansa Holt", "NER type": "PER"}, ["Varnia", "LOC"]]',
    '[{"mention_text": "Ansa Holt", "kind": "PER"}, ["Varnia", "LOC"]]',
    f'[{{"id": 1, "found": {CORRECT_JSON}}}]',
    '<answer><entity type="PER">Ansa Holt</entity> left<br> <LOC>Varnia</LOC>.</answer>',
    "[Ansa Holt](PER) left [Varnia](LOC). See [this](https://example.org).",
]
UNPARSEABLE_RESPONSES = [
    "Sorry, I cannot.",
    CORRECT_JSON[:-20],
    f"<think>{CORRECT_JSON}",
    '["Ansa Holt", "Varnia"]',
    '[{"who": "Ansa Holt", "what": "PER"}]',
    '[["Ansa", "PER"], ["Holt", "PER"], ["left", "O"]]',
    "[" * 33 + CORRECT_JSON + "]" * 33,
    None,
    float("nan"),
]
UNPARSEABLE_ROWS = [*UNPARSEABLE_RESPONSES, ["Ansa Holt"], [{"text": "Ansa Holt"}]]

# This runs in a subprocess with a CPU limit, because a regression could hang or crash Python.
REPETITIVE_RESPONSES_SCRIPT = r"""
import resource

from seqmm.engine.inputs.llm_responses import parse_response

resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
fragments = [
    '[', '{"a":', '["', "['a',", '[]', '["a"]', '<a>', '<a>x</b>', '[a](', ' ', '\\', ',"', '(',
    '+1', '-', '()', '[1]', '<think>', '<a>' * 31 + 'x' + '</a>' * 31,
    '<a ', '</a>', '](', '\n', ': ', "' '", '</think>', '<think></think>', '{"a":"b"}', '{"a":[',
]
for fragment in fragments:
    body = fragment * (200_000 // len(fragment))
    for prefix, suffix in [('', ''), ('["a", ', ']'), ('[(', ')]'), ('[] </b>', '')]:
        parse_response(prefix + body + suffix)
print("finished")
"""


@pytest.mark.filterwarnings("ignore:The response is ambiguous")
@pytest.mark.parametrize("response", CORRECT_RESPONSES)
def test_correct_response_in_any_layout_has_f1_of_one(response):
    assert score_travel_rows(response)["span_micro_f1"] == 1


@given(st.lists(st.tuples(st.text(min_size=1), st.sampled_from(["PER", "LOC"]))), st.booleans())
def test_mentions_round_trip_through_json_and_python_literals(mentions, is_json):
    mentions = [(text, label) for text, label in mentions if text.strip() and "think" not in text]
    items = [{"text": text, "type": label} for text, label in mentions]
    literal = json.dumps(items) if is_json else repr(items)

    spans = parse_response(f"Here's all [I found]:\n{literal}\nBye.")

    assert [(span.text, span.label) for span in spans] == mentions


@pytest.mark.parametrize("response", ["[]", "{}", '{"entities": []}', '{"PER": []}', TRAVEL_TEXT])
def test_response_without_entities_counts_as_parsed(response):
    report = score_travel_rows(response)

    assert report["unpredicted"] == 0
    assert report["span/PER/fn"] == 1
    assert report.warnings == []


@pytest.mark.parametrize("row", UNPARSEABLE_ROWS)
def test_one_unparseable_row_counts_as_unpredicted_with_a_warning(row):
    with pytest.warns(seqmm.ScoreWarning, match="1 text of 2.*text 2: ") as records:
        report = score_travel_rows(CORRECT_JSON, row)

    assert records[0].message.code == "unparsed_prediction"
    assert report["unpredicted"] == 1
    assert report["span_micro_precision"] == 1


@pytest.mark.parametrize("row", UNPARSEABLE_ROWS)
def test_score_spans_raises_if_no_row_can_be_parsed(row):
    with pytest.raises(seqmm.InputError) as error:
        score_travel_rows(row, row)

    assert error.value.code == "no_parsed_predictions"


@pytest.mark.parametrize("response", UNPARSEABLE_RESPONSES)
def test_metric_only_warns_if_no_response_can_be_parsed(response, load_metric):
    metric = load_metric("offsets")

    with pytest.warns(seqmm.ScoreWarning, match="1 text of 1") as records:
        scores = metric.compute(
            references=[TRAVEL_SPANS], predictions=[response], texts=[TRAVEL_TEXT]
        )

    assert records[0].message.code == "unparsed_prediction"
    assert scores["unpredicted"] == 1
    assert scores["span/PER/fn"] == 1


def test_metric_raises_if_no_structured_row_can_be_parsed(load_metric):
    metric = load_metric("offsets")

    with pytest.raises(seqmm.InputError) as error:
        metric.compute(references=[TRAVEL_SPANS] * 2, predictions=[[], [("PER", 0, 9)]])

    assert error.value.code == "no_parsed_predictions"


@pytest.mark.parametrize("row", ['[{"text": "PER", "type": "Ansa Holt"}]', [("PER", "Ansa Holt")]])
def test_score_spans_raises_on_swapped_text_and_type(row):
    with pytest.raises(seqmm.InputError, match="'PER'") as error:
        score_travel_rows(row)

    assert error.value.code == "no_parsed_predictions"


def test_mention_text_that_resembles_a_tag_is_scored():
    report = seqmm.score_spans(
        references=[[("U-Haul", "ORG")]], predictions=['{"ORG": ["U-Haul"]}']
    )

    assert report["span_micro_f1"] == 1


def test_warning_locates_the_first_unparsed_row_across_batches():
    scorer = seqmm.Scorer()
    for response in (CORRECT_JSON, CORRECT_JSON, "No.", "Never."):
        scorer.update(references=[TRAVEL_SPANS], predictions=[response], texts=[TRAVEL_TEXT])
    restored_scorer = pickle.loads(pickle.dumps(scorer))

    with pytest.warns(seqmm.ScoreWarning, match="2 texts of 4.*text 3: 'No.'"):
        restored_scorer.report()


def test_invalid_offsets_in_a_response_are_false_positives():
    report = score_travel_rows('[[0, 9, "PER"], [15, 99, "LOC"], [3, 3, "LOC"]]')

    micro = report.span_averages["micro"]
    assert (micro.tp, micro.fp, micro.fn) == (1, 2, 1)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The CPU limit requires Linux.")
def test_parse_response_finishes_on_long_repetitive_input():
    assert run_python("-c", REPETITIVE_RESPONSES_SCRIPT).stdout == "finished\n"


def test_json_responses_example_prints_scores_and_a_warning():
    process = run_python(REPOSITORY_ROOT / "examples/score_json_responses.py")

    assert process.stdout.startswith("Spans: micro F1 66.67")
    assert "1 text of 3" in process.stderr
