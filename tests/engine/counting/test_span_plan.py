"""One plan for all batches: any split gives the result of one call, or raises an error."""

import json
import pickle
import random
from collections import Counter
from functools import partial
from itertools import pairwise

import pytest

import seqmm
from tests.support.oracles import decode_with_seqeval

pytestmark = pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")

TEXT = "Zib met Tolv in Zib"
REPEATED_SPANS = [(0, 3, "LOC"), (16, 19, "LOC")]
# In the first text, only UTF-16 offsets fit the words. In the second, both units are plausible.
UTF16_PROOF_ROW = {
    "references": [(2, 7, "PER")],
    "predictions": [(3, 8, "PER")],
    "texts": "😀 Maria ran",
}
AMBIGUOUS_ROW = {
    "references": [(1, 3, "LOC")],
    "predictions": [(2, 4, "LOC")],
    "texts": "😀北京很大",
}
OFFSET_ROW = {"references": [(0, 3, "LOC")], "predictions": [(16, 19, "LOC")], "texts": TEXT}
MENTION_ROW = {"references": [(0, 3, "LOC")], "predictions": [("Zib", "LOC")], "texts": TEXT}
UNPREDICTED_ROW = {"references": REPEATED_SPANS, "predictions": [], "texts": TEXT}

WORDS = ["Zib", "zib", "Tolv", "met", "a", "😀", "北京", "é"]
OPTION_CHOICES = {
    "distinct": True,
    "partial": True,
    "confidence": 0.9,
    "normalize_mentions": True,
    "label_map": {"LOC": "O"},
    "min_score": 0.5,
}
# The errors that a split may raise where one call does not.
SPLIT_ERROR_CODES = {
    "batch_matching_conflict",
    "batch_unit_conflict",
    "empty_input",  # No row has a span, so a scorer cannot tell that the input is spans.
    "ambiguous_token_offsets",
    "quoted_text_mismatch",
    "span_exceeds_text",
}


def stack_rows(rows):
    """Return the keywords of one batch that has `rows`."""
    return {name: [row[name] for row in rows] for name in rows[0]}


def update_by_row(rows, **options):
    scorer = seqmm.Scorer(**options)
    for row in rows:
        scorer.update(**stack_rows([row]))
    return scorer


def sum_by_row(rows, **options):
    return sum(pickle.loads(pickle.dumps(update_by_row([row], **options))) for row in rows)


def add_by_row(metric, rows):
    for row in rows:
        metric.add(reference=row["references"], prediction=row["predictions"], text=row["texts"])
    return metric.compute()


def count_utf16_units(text):
    return len(text.encode("utf-16-le")) // 2


def generate_role_row(rng, tokens, form):
    """Generate up to two spans of `tokens`, written in `form`."""
    if form == "tags":
        return rng.choices(["O", "B-PER", "I-PER", "B-LOC"], [5, 1, 1, 1], k=len(tokens))
    items = []
    for _ in range(rng.choice([0, 0, 1, 2])):
        first = rng.randrange(len(tokens))
        end_index = min(first + rng.randint(1, 2), len(tokens))
        prefix = "".join(f"{token} " for token in tokens[:first])
        mention = " ".join(tokens[first:end_index])
        label = rng.choice(["PER", "LOC"])
        measure = count_utf16_units if form == "utf16" else len
        bounds = {"start": measure(prefix), "end": measure(prefix + mention)}
        item_by_form = {
            "offsets": (*bounds.values(), label),
            "utf16": (*bounds.values(), label),
            "quoted": {**bounds, "label": label, "text": mention, "score": rng.random()},
            "tokens": (first, end_index, label),
            "mentions": (mention, label),
            "response": {"text": mention, "type": label},
        }
        items.append(item_by_form[form])
    if form == "response":
        return json.dumps(items) if items else rng.choice(["[]", "No entities."])
    return items


def generate_input(rng):
    """Generate rows in which each role has one or two forms, and their options."""
    span_forms = ["offsets", "offsets", "utf16", "quoted", "tokens", "mentions"]
    reference_forms = rng.sample(span_forms, rng.choice([1, 1, 2]))
    prediction_forms = rng.sample([*span_forms, "response", "response"], rng.choice([1, 1, 2]))
    context_names = rng.choice([["texts"], ["texts"], ["texts", "tokens"], ["tokens"], []])
    if "tokens" in context_names and rng.random() < 0.3:
        reference_forms = ["tags"]
    options = dict(rng.sample(sorted(OPTION_CHOICES.items()), rng.randint(0, 3)))
    if reference_forms == ["tokens"] and rng.random() < 0.7:
        options["token_offsets"] = "references"

    rows = []
    for _ in range(rng.randint(2, 6)):
        tokens = rng.choices(WORDS, k=rng.randint(1, 5))
        context = {"texts": " ".join(tokens), "tokens": tokens}
        row = {name: context[name] for name in context_names}
        row["references"] = generate_role_row(rng, tokens, rng.choice(reference_forms))
        row["predictions"] = generate_role_row(rng, tokens, rng.choice(prediction_forms))
        rows.append(row)
    return rows, options


def update_by_batch(batches, options):
    scorer = seqmm.Scorer(**options)
    for batch in batches:
        scorer.update(**batch)
    return scorer


def report_updated_scorer(batches, options):
    return update_by_batch(batches, options).report()


def report_summed_scorers(batches, options):
    scorers = [update_by_batch([batch], options) for batch in batches]
    return sum(pickle.loads(pickle.dumps(scorers))).report()


def describe_outcome(compute_report):
    """Return the scores, the signature, the notes and the warnings, or else the error's code."""
    try:
        report = compute_report()
    except seqmm.InputError as error:
        return error.code
    return report.to_dict(), report.signature, report.notes, report.warnings


@pytest.mark.parametrize("report_batches", [report_updated_scorer, report_summed_scorers])
def test_any_split_gives_the_result_of_one_call_or_raises(report_batches):
    outcome_counts = Counter()
    for seed in range(250):
        rng = random.Random(seed)
        rows, options = generate_input(rng)
        split_indices = sorted(rng.sample(range(1, len(rows)), rng.randint(1, len(rows) - 1)))
        bounds = pairwise([0, *split_indices, len(rows)])
        batches = [stack_rows(rows[start:end]) for start, end in bounds]

        expected = describe_outcome(partial(seqmm.score_spans, **stack_rows(rows), **options))
        outcome = describe_outcome(partial(report_batches, batches, options))

        if isinstance(expected, str):
            assert isinstance(outcome, str), seed
        elif isinstance(outcome, str):
            assert outcome in SPLIT_ERROR_CODES, seed
        else:
            assert outcome == expected, seed
        outcome_counts[isinstance(expected, str), isinstance(outcome, str)] += 1
    assert outcome_counts[False, False] > 5 * outcome_counts[False, True] > 0


@pytest.mark.parametrize("count_rows", [update_by_row, sum_by_row])
@pytest.mark.parametrize(
    ("rows", "options", "expected_scores"),
    [
        ([UNPREDICTED_ROW, MENTION_ROW], {"distinct": True}, {"span_support": 2}),
        ([MENTION_ROW, UNPREDICTED_ROW], {"distinct": True}, {"span_support": 2}),
        ([UNPREDICTED_ROW, OFFSET_ROW], {"distinct": True}, {"span_support": 3}),
        (
            [UNPREDICTED_ROW | {"predictions": "[]"}, OFFSET_ROW],
            {"distinct": True},
            {"span_support": 3, "span_micro_f1": 0},
        ),
        (
            [UNPREDICTED_ROW | {"references": [], "predictions": "No entities."}, MENTION_ROW],
            {},
            {"span_micro_f1": 1, "unpredicted": 1},
        ),
        ([OFFSET_ROW, MENTION_ROW], {"ignore_offsets": True}, {"span_micro_f1": 1}),
        ([AMBIGUOUS_ROW, UTF16_PROOF_ROW], {"utf16": "predictions"}, {"span_micro_f1": 1}),
    ],
    ids=[
        "no_prediction_then_mention",
        "mention_then_no_prediction",
        "no_prediction_then_offsets",
        "empty_response_then_offsets",
        "prose_response_first",
        "ignore_offsets",
        "utf16_option",
    ],
)
def test_rows_score_like_one_call(count_rows, rows, options, expected_scores):
    report = count_rows(rows, **options).report()

    assert report == seqmm.score_spans(**stack_rows(rows), **options)
    assert {key: report[key] for key in expected_scores} == expected_scores


@pytest.mark.parametrize(
    "rows", [[MENTION_ROW, OFFSET_ROW], [UTF16_PROOF_ROW, AMBIGUOUS_ROW]], ids=["rule", "unit"]
)
def test_plan_of_an_earlier_batch_applies_to_later_batches(load_metric, rows):
    assert update_by_row(rows).report()["span_micro_f1"] == 1
    assert add_by_row(load_metric("offsets"), rows)["span_micro_f1"] == 1


CONFLICTING_ROWS = [
    ([OFFSET_ROW, MENTION_ROW], "batch_matching_conflict", "`ignore_offsets=True`"),
    ([AMBIGUOUS_ROW, UTF16_PROOF_ROW], "batch_unit_conflict", '`utf16="predictions"`'),
]


@pytest.mark.parametrize(("rows", "expected_code", "expected_option"), CONFLICTING_ROWS)
def test_update_raises_on_a_batch_that_contradicts_the_plan(rows, expected_code, expected_option):
    scorer = update_by_row(rows[:1])
    expected_report = scorer.report()

    with pytest.raises(seqmm.InputError, match=expected_option) as error_info:
        scorer.update(**stack_rows(rows[1:]))

    assert error_info.value.code == expected_code
    assert scorer.report() == expected_report


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("rows", "expected_code", "expected_option"), CONFLICTING_ROWS)
def test_merging_raises_on_contradictory_plans(rows, expected_code, expected_option, step):
    with pytest.raises(seqmm.InputError, match=expected_option) as error_info:
        sum_by_row(rows[::step])

    assert error_info.value.code == expected_code


def test_final_batch_of_compute_shares_the_plan_of_added_batches(load_metric):
    metric = load_metric("offsets", distinct=True)
    metric.add_batch(**stack_rows([UNPREDICTED_ROW]))

    assert metric.compute(**stack_rows([MENTION_ROW]))["span_support"] == 2


def test_signature_records_inferred_utf16_offsets():
    report = seqmm.score_spans(**stack_rows([UTF16_PROOF_ROW]))
    explicit_report = seqmm.score_spans(**stack_rows([UTF16_PROOF_ROW]), utf16="predictions")

    assert report.signature.endswith("|utf16:predictions")
    assert report.signature == explicit_report.signature
    assert update_by_row([UTF16_PROOF_ROW]).report().signature == report.signature


def test_scorer_takes_tags_against_an_empty_first_row_of_mentions():
    rows = [
        {"references": ["B-PER", "O"], "predictions": [], "tokens": ["Tolv", "ran"]},
        {"references": ["B-LOC"], "predictions": [("Zib", "LOC")], "tokens": ["Zib"]},
    ]

    assert update_by_row(rows).report() == seqmm.score_spans(**stack_rows(rows))


def test_distinct_support_of_wnut_is_equal_in_one_call_and_through_add(
    load_metric, shared_data_directory
):
    directory = shared_data_directory / "wnut17"
    corpus = seqmm.read_files(
        directory / "emerging.test.annotated", directory / "submissions/uh_ritual"
    )
    [system] = corpus.systems.values()
    reference_tags = corpus.references.values.to_lists()
    predicted_tags = system.values.to_lists()
    rows = []
    for index, tokens in enumerate(corpus.tokens):
        row = {"references": [], "predictions": [], "texts": " ".join(tokens)}
        for label, first, last in decode_with_seqeval(reference_tags[index]):
            end = len(" ".join(tokens[: last + 1]))
            row["references"].append((end - len(" ".join(tokens[first : last + 1])), end, label))
        for label, first, last in decode_with_seqeval(predicted_tags[index]):
            row["predictions"].append((" ".join(tokens[first : last + 1]), label))
        rows.append(row)
    metric = load_metric("offsets", distinct=True)

    scores = add_by_row(metric, rows)

    assert scores["span_support"] == 1050
    assert scores == metric.compute(**stack_rows(rows))
