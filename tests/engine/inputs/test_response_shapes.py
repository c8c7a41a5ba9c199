"""Every response is scored as the model meant it, or has a warning. The data is model-labelled."""

import json
import pickle
import re
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest

import seqmm
from tests.engine.inputs import response_shapes as shapes

CASES = json.loads(Path(__file__).with_name("response_cases.json").read_text(encoding="utf-8"))
# Markup that ends between two spans, or as "[1]" does, cannot be told from a complete response.
ENDS_BETWEEN_SPANS = re.compile(r"(?:</\w+>|\)|\) \w+ \[\w+\])[a-z ]*$")


@contextmanager
def record_warnings():
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always", seqmm.ScoreWarning)
        yield records


def list_warning_codes(records):
    return [record.message.code for record in records if record.category is seqmm.ScoreWarning]


def score_second_row(response):
    """Score `response` after a row without spans. Return the report and the warning codes."""
    with record_warnings() as records:
        report = seqmm.score_spans(
            references=[[], shapes.REFERENCES],
            predictions=["[]", response],
            texts=[shapes.TEXT] * 2,
        )
    return report, list_warning_codes(records)


@pytest.mark.parametrize("name", shapes.CORRECT_SHAPES)
def test_correct_shape_has_f1_of_one_without_a_warning(name):
    report, warning_codes = score_second_row(shapes.CORRECT_SHAPES[name])

    assert report["span_micro_f1"] == 1
    assert warning_codes == []


@pytest.mark.parametrize("name", shapes.CORRECT_SHAPES)
def test_correct_shape_is_detected_as_spans_against_tags(name):
    report = seqmm.score(
        references=[["B-PER", "O", "B-LOC", "O", "B-LOC", "O"]],
        predictions=[shapes.CORRECT_SHAPES[name]],
        tokens=[["Tolv", "left", "Zib", "for", "Varn", "."]],
    )

    assert report["span_micro_f1"] == 1


@pytest.mark.parametrize("name", shapes.EMPTY_SHAPES)
def test_empty_shape_has_no_spans_without_a_warning(name):
    report, warning_codes = score_second_row(shapes.EMPTY_SHAPES[name])

    micro = report.span_averages["micro"]
    assert (micro.tp, micro.fp) == (0, 0)
    assert report["unpredicted"] == 0
    assert warning_codes == []


@pytest.mark.parametrize("name", shapes.UNPARSED_SHAPES)
def test_unparsed_shape_is_unpredicted_with_a_warning(name):
    report, warning_codes = score_second_row(shapes.UNPARSED_SHAPES[name])

    micro = report.span_averages["micro"]
    assert (micro.tp, micro.fp) == (0, 0)
    assert report["unpredicted"] == 1
    assert warning_codes == ["unparsed_prediction"]


@pytest.mark.parametrize("name", shapes.AMBIGUOUS_SHAPES)
def test_ambiguous_shape_is_scored_with_a_warning(name):
    response, true_positive_count, false_positive_count = shapes.AMBIGUOUS_SHAPES[name]

    report, warning_codes = score_second_row(response)

    micro = report.span_averages["micro"]
    assert (micro.tp, micro.fp) == (true_positive_count, false_positive_count)
    assert report["unpredicted"] == 0
    assert "ambiguous_response" in warning_codes


@pytest.mark.parametrize(
    "response", [shapes.JSON_LIST, shapes.JSON_OBJECT, shapes.XML_MARKUP, shapes.LINK_MARKUP]
)
def test_every_truncation_inside_a_span_has_a_warning(response):
    for length in range(1, len(response) - 1):
        prefix = response[:length]
        if ENDS_BETWEEN_SPANS.search(prefix):
            continue
        _, warning_codes = score_second_row(prefix)

        assert warning_codes, prefix


@pytest.fixture(params=["score_spans", "Scorer", "metric", "file", "dataset"])
def score_case(request, load_metric, write_file):
    """A function that scores `references`, `predictions` and `texts` through one interface."""

    def build_records(references, predictions, texts):
        for pairs, response, text in zip(references, predictions, texts, strict=True):
            mentions = [{"text": mention, "type": span_type} for mention, span_type in pairs]
            yield {"text": text, "gold": mentions, "response": response}

    def score_row_by_row(references, predictions, texts):
        scorer = seqmm.Scorer()
        for reference, prediction, text in zip(references, predictions, texts, strict=True):
            scorer.update(references=[reference], predictions=[prediction], texts=[text])
        return pickle.loads(pickle.dumps(scorer)).report()

    def score_with_metric(**inputs):
        return load_metric("offsets").compute(**inputs)

    def score_as_file(**inputs):
        lines = "\n".join(map(json.dumps, build_records(**inputs)))
        return seqmm.score_files(write_file("records.jsonl", lines))

    def score_as_dataset(**inputs):
        import datasets

        records = list(build_records(**inputs))
        for record in records:  # An Arrow column cannot mix strings and messages.
            if not isinstance(record["response"], str):
                record["response"] = json.dumps(record["response"])
        return seqmm.score_dataset(datasets.Dataset.from_list(records))

    functions = {
        "score_spans": seqmm.score_spans,
        "Scorer": score_row_by_row,
        "metric": score_with_metric,
        "file": score_as_file,
        "dataset": score_as_dataset,
    }
    return functions[request.param]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_response_case_has_the_same_outcome_in_every_interface(case, score_case):
    with record_warnings() as records:
        scores = score_case(**{name: case[name] for name in ("references", "predictions", "texts")})

    assert {key: scores[key] for key in case["expect"]} == pytest.approx(case["expect"], abs=1e-4)
    assert list_warning_codes(records) == case["warnings"]


def test_ambiguity_warning_counts_responses_and_locates_the_first_across_batches():
    scorer = seqmm.Scorer()
    two_lists = shapes.PERSON_LIST + shapes.JSON_LIST
    for response in (shapes.JSON_LIST, two_lists, two_lists):
        scorer.update(references=[shapes.REFERENCES], predictions=[response], texts=[shapes.TEXT])

    with pytest.warns(seqmm.ScoreWarning, match="2 texts of 3.*text 2, which has 2 different"):
        scorer.report()


@pytest.mark.parametrize("response", ['{"TOLV": "person"}', '{"Tolv": "person", "Bo": "person"}'])
def test_pairs_are_not_swapped_if_a_type_is_also_a_word_of_the_text(response):
    report = seqmm.score_spans(
        references=[[("Tolv", "person")]],
        predictions=[response],
        texts=["Tolv is a person."],
        normalize_mentions=True,
    )

    assert report["span_micro_recall"] == 1


@pytest.mark.parametrize(
    ("message", "expected_code", "expected_text"),
    [
        ({"role": "assistant", "body": "[]"}, "invalid_chat_message", '"parsed", "content"'),
        ({"choices": shapes.COMPLETION["choices"] * 2}, "multiple_completion_choices", "got 2"),
    ],
)
def test_score_spans_raises_on_a_message_without_one_body(message, expected_code, expected_text):
    with pytest.raises(seqmm.InputError, match=rf"predictions\[1\].*{expected_text}") as error:
        score_second_row(message)

    assert error.value.code == expected_code


def test_metric_only_warns_if_no_message_can_be_parsed(load_metric):
    with pytest.warns(seqmm.ScoreWarning, match="1 text of 1.*'No idea.'"):
        scores = load_metric("offsets").compute(
            references=[shapes.REFERENCES],
            predictions=[shapes.build_message("No idea.")],
            texts=[shapes.TEXT],
        )

    assert scores["unpredicted"] == 1


@pytest.mark.parametrize("source", ["file", "dataset"])
def test_column_of_chat_messages_is_scored(source, write_file):
    import datasets

    messages = [
        shapes.build_message(shapes.JSON_LIST, tool_calls=[]),
        shapes.build_message(tool_calls=shapes.PARALLEL_CALLS),
    ]
    records = [{"text": shapes.TEXT, "gold": shapes.MENTIONS, "response": m} for m in messages]

    if source == "file":
        report = seqmm.score_files(write_file("a.jsonl", "\n".join(map(json.dumps, records))))
    else:
        report = seqmm.score_dataset(datasets.Dataset.from_list(records))

    assert report["span_micro_f1"] == 1
