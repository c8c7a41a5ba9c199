"""Unmodified public corpora, compared with their known counts and published scores."""

import json
from dataclasses import dataclass
from pathlib import Path

import datasets
import pytest
from nervaluate import Evaluator
from seqeval.metrics.sequence_labeling import get_entities

import seqmm
from tests.support.oracles import (
    convert_tags_to_offsets,
    count_spans_by_key,
    get_span_counts_by_slice,
    read_conll_column,
)
from tests.support.processes import run_cli

WNUT_METRICS = (
    "span_micro_f1",
    "strict_span_micro_f1",
    "span_macro_f1",
    "accuracy",
    "macro_f1",
    "non_o_micro_f1",
)
# The percentages of each submission, in the order of `WNUT_METRICS`.
WNUT_PERCENTAGES = {
    "uh_ritual": (41.86, 41.86, 31.58, 94.18, 39.04, 41.94),
    "spinningbytes.txt": (40.78, 41.31, 26.98, 94.10, 35.00, 41.92),
    "arcada": (39.98, 39.98, 29.46, 94.03, 36.89, 40.44),
    "mic-cis.txt": (37.06, 37.30, 28.18, 93.20, 33.93, 36.08),
}


@dataclass(frozen=True)
class WnutSubmission:
    name: str
    paths: tuple[Path, Path]
    tokens: list[list[str]]
    references: list[list[str]]
    predictions: list[list[str]]
    expected_percentages: dict[str, float]


def read_wnut_submission(data_directory, name):
    reference_path = data_directory / "wnut17/emerging.test.annotated"
    prediction_path = data_directory / "wnut17/submissions" / name
    return WnutSubmission(
        name=name,
        paths=(reference_path, prediction_path),
        tokens=read_conll_column(reference_path, 0),
        references=read_conll_column(reference_path),
        predictions=read_conll_column(prediction_path),
        expected_percentages=dict(zip(WNUT_METRICS, WNUT_PERCENTAGES[name], strict=True)),
    )


@pytest.fixture(params=WNUT_PERCENTAGES)
def wnut_submission(request, shared_data_directory):
    return read_wnut_submission(shared_data_directory, request.param)


def to_percentage(score):
    return round(100 * score, 2)


def collect_wnut_percentages(lenient_scores, strict_scores):
    scores = {**lenient_scores, "strict_span_micro_f1": strict_scores["span_micro_f1"]}
    return {metric: to_percentage(scores[metric]) for metric in WNUT_METRICS}


def test_metric_and_cli_reproduce_wnut17_scores(wnut_submission, load_metric):
    inputs = {"references": wnut_submission.references, "predictions": wnut_submission.predictions}
    metric = load_metric(spans=True)

    scores = metric.compute(**inputs)
    strict_scores = metric.compute(**inputs, scheme="IOB2", mode="strict")
    result = run_cli("score", *wnut_submission.paths, "--spans", "--format", "json")

    assert collect_wnut_percentages(scores, strict_scores) == wnut_submission.expected_percentages
    assert scores.items() <= json.loads(result.stdout).items()
    has_respelled_tokens = wnut_submission.name == "mic-cis.txt"
    assert ("1,283 of 23,394 tokens" in result.stderr) == has_respelled_tokens


def test_lists_files_and_datasets_reproduce_wnut17_scores(wnut_submission):
    references = wnut_submission.references
    predictions = wnut_submission.predictions
    dataset = datasets.Dataset.from_dict({"ner_tags": references, "predictions": predictions})
    corpora = [
        seqmm.Corpus(references=references, systems={"system": predictions}, spans=True),
        seqmm.read_files(*wnut_submission.paths),
        seqmm.read_dataset(dataset),
    ]

    for corpus in corpora:
        strict_report = corpus.report(scheme="IOB2", mode="strict")
        percentages = collect_wnut_percentages(corpus.report(), strict_report)
        assert percentages == wnut_submission.expected_percentages


@pytest.mark.parametrize("offset_role", ["references", "predictions"])
def test_offsets_against_tags_reproduce_wnut17_span_scores(wnut_submission, offset_role):
    tokens = wnut_submission.tokens
    texts = [" ".join(row).replace(" .", ".").replace(" ,", ",") for row in tokens]
    inputs = {"references": wnut_submission.references, "predictions": wnut_submission.predictions}
    inputs[offset_role] = convert_tags_to_offsets(inputs[offset_role], tokens, texts)

    report = seqmm.score_spans(**inputs, tokens=tokens, texts=texts)

    for metric in ("span_micro_f1", "span_macro_f1"):
        assert to_percentage(report[metric]) == wnut_submission.expected_percentages[metric]


@pytest.mark.parametrize("slice_by", ["span_length", "sentence_length", "seen"])
def test_wnut17_slices_equal_an_independent_count(shared_data_directory, slice_by):
    submission = read_wnut_submission(shared_data_directory, "uh_ritual")
    training_tags = submission.references[:600]
    training_tokens = submission.tokens[:600]
    training_spans = set()
    for tags, tokens in zip(training_tags, training_tokens, strict=True):
        for _, first_index, last_index in get_entities(tags):
            training_spans.add(tuple(tokens[first_index : last_index + 1]))
    max_sentence_lengths = {"1-10": 10, "11-20": 20, "21-40": 40, "41+": 999}

    def get_slice_name(row_index, span_tokens):
        if slice_by == "span_length":
            return str(len(span_tokens)) if len(span_tokens) < 4 else "4+"
        if slice_by == "seen":
            return "seen" if tuple(span_tokens) in training_spans else "unseen"
        length = len(submission.tokens[row_index])
        return next(name for name, limit in max_sentence_lengths.items() if length <= limit)

    train = seqmm.Corpus(references=training_tags, tokens=training_tokens)
    slices = seqmm.read_files(*submission.paths).by(slice_by, train=train)

    assert get_span_counts_by_slice(slices) == count_spans_by_key(
        get_slice_name, submission.references, submission.predictions, submission.tokens
    )


def test_partial_credit_agrees_with_nervaluate_on_wnut17(wnut_submission):
    references = wnut_submission.references
    predictions = wnut_submission.predictions

    report = seqmm.score(references=references, predictions=predictions, partial=True)

    evaluator = Evaluator(references, predictions, tags=list(report.span_types), loader="list")
    expected = evaluator.evaluate()["overall"]
    assert report["span_boundary_f1"] == pytest.approx(expected["exact"].f1, abs=1e-12)
    assert report["span_partial_f1"] == pytest.approx(expected["partial"].f1, abs=1e-12)
    assert -1e-12 < report["span_overlap_f1"] - expected["ent_type"].f1 < 0.003


@pytest.mark.parametrize(
    ("path_pattern", "sequence_count", "token_count", "span_count"),
    [
        ("wnut17/*.annotated", 1287, 23_394, 1079),
        ("ud-en-ewt/*.conllu", 2077, 25_094, None),
        ("uner-en-ewt/*.iob2", 2077, 25_097, 1088),
        ("klue-ner/*.tsv", 5000, 285_929, 14_257),
        ("wikigold/*.txt", 1696, 39_007, 3558),
        ("zh-weibo/*.test", 270, 14_842, 418),
        ("xsid/*.conll", 500, 3791, 962),
        ("prodigy-fashion/*.jsonl", 500, None, 238),
    ],
)
def test_corpus_has_known_counts_and_no_prediction_column(
    shared_data_directory, path_pattern, sequence_count, token_count, span_count
):
    [path] = shared_data_directory.glob(path_pattern)

    scores = seqmm.read_files(path, path, spans=span_count is not None).report().to_dict()

    assert scores["sequences"] == sequence_count
    assert scores.get("tokens") == token_count
    assert scores.get("span_support") == span_count
    assert run_cli("score", path).exit_code == 2


@pytest.mark.parametrize(("column", "label_count"), [(None, 17), ("xpos", 48), (5, 48)])
def test_column_selects_the_conllu_tag_set(shared_data_directory, column, label_count):
    [path] = shared_data_directory.glob("ud-en-ewt/*.conllu")

    assert seqmm.read_files(path, path, column=column).report()["macro_labels"] == label_count


def read_faireval_spans(path):
    """Read the (start, exclusive end, type) token spans of each sentence."""
    rows = []
    for sentence in path.read_text().strip().split("\n\n"):
        spans = []
        for line in sentence.split("\n"):
            span_type, first_index, last_index, *_ = line.split("\t")
            if span_type != "NONE":
                spans.append((int(first_index), int(last_index) + 1, span_type))
        rows.append(spans)
    return rows


def test_score_spans_reproduces_faireval_counts(shared_data_directory):
    report = seqmm.score_spans(
        references=read_faireval_spans(shared_data_directory / "faireval/target_ner_spans.csv"),
        predictions=read_faireval_spans(shared_data_directory / "faireval/system_ner_spans.csv"),
    )

    micro = report.span_averages["micro"]
    assert (micro.tp, micro.fp, micro.fn) == (5159, 794, 1019)
    assert to_percentage(micro.f1) == 85.05
    assert report["sequences"] == 5100


@pytest.mark.slow
@pytest.mark.network
def test_bert_base_ner_has_known_scores_on_wikigold(shared_data_directory, download_model):
    path = shared_data_directory / "wikigold/wikigold.conll.txt"
    sentences = zip(read_conll_column(path, 0), read_conll_column(path), strict=True)
    dataset = datasets.Dataset.from_list(
        [
            {"tokens": tokens, "ner_tags": tags}
            for tokens, tags in sentences
            if tokens != ["-DOCSTART-"]
        ]
    )
    model = download_model("dslim/bert-base-NER")

    report = seqmm.score_dataset(dataset, model=model, limit=200, spans=True)

    micro = report.span_averages["micro"]
    assert report["tokens"] == 4905
    assert micro.support == 394
    assert to_percentage(micro.precision) == 63.59
    assert to_percentage(micro.recall) == 70.05
    assert to_percentage(micro.f1) == 66.67
    assert "scheme_mismatch" in [note.code for note in report.notes]
