"""The `evaluate.Metric`: its state, its configurations, and its use with evaluate's other tools."""

import doctest
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import datasets
import evaluate
import pytest
import seqeval.scheme
import transformers
from seqeval.metrics import accuracy_score, classification_report

import seqmm
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
    generate_noisy_tags,
)
from tests.tiny_model import save_tiny_model

pytestmark = pytest.mark.slow

SAMPLE_BATCH = {"references": SAMPLE_REFERENCES, "predictions": SAMPLE_PREDICTIONS}
SAMPLE_TOKEN_COUNT = 11
CONCURRENT_CALL_COUNT = 400

TEXT = "Ana saw Rome."
TEXT_SPANS = [(0, 3, "PER"), (8, 12, "LOC")]


def test_compute_scores_all_added_sequences_and_resets(load_metric):
    metric = load_metric(spans=True)
    metric.add_batch(references=SAMPLE_REFERENCES[:1], predictions=SAMPLE_PREDICTIONS[:1])
    metric.add(reference=SAMPLE_REFERENCES[1], prediction=SAMPLE_PREDICTIONS[1])
    metric.add_batch(references=[], predictions=[])
    assert len(metric) == 2

    scores = metric.compute(references=SAMPLE_REFERENCES[2:], predictions=SAMPLE_PREDICTIONS[2:])

    assert scores == seqmm.score(**SAMPLE_BATCH, spans=True).to_dict()
    assert json.loads(json.dumps(scores)) == scores
    assert len(metric) == 0
    with pytest.raises(seqmm.InputError) as error_info:
        metric.compute()
    assert error_info.value.code == "empty_input"


@pytest.mark.parametrize(
    "overrides",
    [{"spans": True}, {"span_types": ["PER"]}, {"strip_prefix": True}, {"confidence": 0.9}],
)
def test_compute_raises_on_counting_option_override_and_retains_batches(load_metric, overrides):
    metric = load_metric()
    metric.add_batch(**SAMPLE_BATCH)

    with pytest.raises(seqmm.InputError) as error_info:
        metric.compute(**overrides)

    assert error_info.value.code == "counting_options_mismatch"
    assert metric.compute()["tokens"] == SAMPLE_TOKEN_COUNT


def test_compute_applies_reporting_option_overrides_to_one_call(load_metric):
    overrides = {"span_types": ["PER"], "exclude_labels": ["O"], "beta": 2, "zero_division": 1}
    metric = load_metric(spans=True)
    metric.add_batch(**SAMPLE_BATCH)

    assert metric.compute(**overrides) == seqmm.score(**SAMPLE_BATCH, **overrides).to_dict()
    assert "micro_fbeta" not in metric.compute(**SAMPLE_BATCH)


def test_load_raises_on_unknown_option(load_metric):
    with pytest.raises(TypeError, match="shceme"):
        load_metric(shceme="IOB2")


def test_load_raises_on_unknown_configuration(load_metric):
    with pytest.raises(seqmm.InputError, match=r"`config_name`.*'spans'") as error_info:
        load_metric("spans")
    assert error_info.value.code == "unknown_configuration"


def test_load_uses_seed_as_a_scoring_option(load_metric):
    references, predictions = generate_noisy_tags(40, seed=0)
    arguments = {"references": references, "predictions": predictions}
    arguments |= {"confidence": 0.9, "resamples": 99}
    assert load_metric(seed=7).compute(**arguments) == seqmm.score(seed=7, **arguments).to_dict()


def test_load_raises_on_negative_seed(load_metric):
    # The base class also has a `seed` parameter, which accepts any value.
    with pytest.raises(seqmm.InputError, match="`seed` must be"):
        load_metric(seed=-1)


def compute_seqeval_module_result(references, predictions, **options):
    """Return the result of evaluate's seqeval module, computed with seqeval itself."""
    if "scheme" in options:
        options["scheme"] = getattr(seqeval.scheme, options["scheme"])
    report = classification_report(references, predictions, output_dict=True, **options)
    column_by_key = {"precision": "precision", "recall": "recall", "f1": "f1-score"}

    result = {"overall_accuracy": accuracy_score(references, predictions)}
    for key, column in column_by_key.items():
        result[f"overall_{key}"] = pytest.approx(report["micro avg"][column], abs=1e-12)
    for span_type in ("LOC", "PER"):
        scores = {key: report[span_type][column] for key, column in column_by_key.items()}
        scores["number"] = report[span_type]["support"]
        result[span_type] = pytest.approx(scores, abs=1e-12)
    return result


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("options", [{}, {"scheme": "IOB2", "mode": "strict", "zero_division": 0}])
def test_seqeval_configuration_accepts_options_after_the_batches(load_metric, options):
    references, predictions = generate_noisy_tags(60, seed=3)
    metric = load_metric("seqeval")
    metric.add_batch(references=references[:9], predictions=predictions[:9])
    metric.add_batch(references=references[9:], predictions=predictions[9:])

    assert len(metric) == 60
    expected = compute_seqeval_module_result(references, predictions, **options)
    assert metric.compute(**options) == expected


def test_seqeval_configuration_raises_on_sample_weight(load_metric):
    with pytest.raises(seqmm.InputError, match="`sample_weight`") as error_info:
        load_metric("seqeval").compute(**SAMPLE_BATCH, sample_weight=[1, 2, 3])
    assert error_info.value.code == "unsupported_sample_weight"


def test_seqeval_configuration_raises_on_option_that_adds_keys(load_metric):
    with pytest.raises(seqmm.InputError, match=r"`beta`.*got 2") as error_info:
        load_metric("seqeval", beta=2)
    assert error_info.value.code == "option_unsupported_by_seqeval"


def test_offsets_configuration_matches_score_spans(load_metric):
    person = {"start": 0, "end": 4, "label": "PER"}
    references = [[person], []]
    predictions = [[person], [{"start": 1, "end": 2, "label": "LOC"}]]
    metric = load_metric("offsets", partial=True)
    for reference, prediction in zip(references, predictions, strict=True):
        metric.add(reference=reference, prediction=prediction)

    scores = metric.compute()

    report = seqmm.score_spans(references=references, predictions=predictions, partial=True)
    assert scores == report.to_dict()
    assert scores["span_micro_precision"] == 0.5
    assert scores["sequences"] == 2


def test_offsets_configuration_aligns_spans_and_tags_with_each_batchs_texts(load_metric):
    spans_with_whitespace = [(0, 3, "PER"), (7, 12, "LOC")]
    batch = {"references": [TEXT_SPANS], "predictions": [spans_with_whitespace], "texts": [TEXT]}
    tags = ["B-PER", "O", "B-LOC"]
    metric = load_metric("offsets")
    metric.add(reference=TEXT_SPANS, prediction=spans_with_whitespace, text=TEXT)
    metric.add(reference=TEXT_SPANS, prediction=tags, text=TEXT, tokens=["Ana", "saw", "Rome"])
    metric.add_batch(**batch)

    with pytest.raises(seqmm.InputError, match="`texts` and `tokens` to add_batch") as error_info:
        metric.compute(texts=[TEXT] * 3)
    scores = metric.compute(**batch)

    assert error_info.value.code == "texts_without_batch"
    assert scores["span_micro_f1"] == 1
    assert scores["span/LOC/support"] == 4


def test_offsets_configuration_scores_mentions_after_a_round_of_offsets(load_metric):
    metric = load_metric("offsets")
    metric.compute(references=[TEXT_SPANS], predictions=[TEXT_SPANS], texts=[TEXT])
    mentions = [{"text": "Rome", "type": "LOC"}, {"text": "Eve", "type": "PER"}]

    scores = metric.compute(references=[TEXT_SPANS], predictions=[mentions], texts=[TEXT])

    assert scores["span_micro_f1"] == 0.5
    assert scores["span_not_in_text"] == 1


def test_default_configuration_raises_on_texts(load_metric):
    with pytest.raises(seqmm.InputError, match='"offsets" configuration') as error_info:
        load_metric().compute(**SAMPLE_BATCH, texts=["a", "b", "c"])
    assert error_info.value.code == "texts_require_offsets_configuration"


def test_evaluate_combine_forwards_batches_and_single_sequences(load_metric):
    metrics = {"default": load_metric(), "seqeval": load_metric("seqeval", zero_division=0)}
    combined = evaluate.combine(metrics)
    combined.add_batch(references=SAMPLE_REFERENCES[:2], predictions=SAMPLE_PREDICTIONS[:2])
    combined.add(reference=SAMPLE_REFERENCES[2], prediction=SAMPLE_PREDICTIONS[2])

    scores = combined.compute()

    assert scores["accuracy"] == 8 / 11
    assert scores["overall_accuracy"] == 8 / 11


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
def test_evaluator_returns_the_scores_of_score_dataset(load_metric, tmp_path):
    model_directory = save_tiny_model(tmp_path)
    columns = {"tokens": SAMPLE_TOKENS, "ner_tags": encode_tags(SAMPLE_REFERENCES)}
    tag_feature = datasets.List(datasets.ClassLabel(names=LABEL_NAMES))
    dataset = datasets.Dataset.from_dict(columns).cast_column("ner_tags", tag_feature)
    model = transformers.AutoModelForTokenClassification.from_pretrained(model_directory)

    scores = evaluate.evaluator("token-classification").compute(
        model_or_pipeline=model,
        tokenizer=transformers.AutoTokenizer.from_pretrained(model_directory),
        data=dataset,
        metric=load_metric(spans=True),
    )

    report = seqmm.score_dataset(dataset, model=model_directory, spans=True, strip_prefix=False)
    assert report.to_dict().items() <= scores.items()


def call_concurrently(function):
    """Call `function` with each call index from four threads, which switch very frequently."""
    original_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as executor:
            return list(executor.map(function, range(CONCURRENT_CALL_COUNT)))
    finally:
        sys.setswitchinterval(original_interval)


def test_concurrent_add_and_compute_count_each_token_once(load_metric):
    metric = load_metric(spans=True)
    references, predictions = generate_noisy_tags(100, seed=0)
    remaining_rows = {"references": references[1:], "predictions": predictions[1:]}

    def add_all_rows(call_index):
        """Return the number of tokens that this call scored."""
        metric.add(reference=references[0], prediction=predictions[0])
        len(metric)  # This flushes the buffer of small batches, which must also be thread-safe.
        if call_index % 50 == 0:
            return metric.compute(**remaining_rows)["tokens"]
        metric.add_batch(**remaining_rows)
        return 0

    scored_token_count = sum(call_concurrently(add_all_rows)) + metric.compute()["tokens"]

    assert scored_token_count == CONCURRENT_CALL_COUNT * sum(map(len, references))


def test_concurrent_hook_calls_count_each_batch_once(load_metric):
    hook = load_metric(label_names=LABEL_NAMES).compute_metrics
    batch = (encode_tags(SAMPLE_PREDICTIONS), encode_tags(SAMPLE_REFERENCES))

    call_concurrently(lambda _: hook(batch, compute_result=False))
    scores = hook(batch, compute_result=True)

    assert scores["tokens"] == (CONCURRENT_CALL_COUNT + 1) * SAMPLE_TOKEN_COUNT


def test_deep_copy_has_independent_counts(load_metric):
    metric = load_metric()
    metric.add_batch(**SAMPLE_BATCH)

    assert deepcopy(metric).compute(**SAMPLE_BATCH)["tokens"] == 2 * SAMPLE_TOKEN_COUNT
    assert metric.compute()["tokens"] == SAMPLE_TOKEN_COUNT


def test_metric_info_has_the_fields_of_a_metric_card(load_metric):
    info = load_metric().info

    assert "sequence tagging" in info.description
    assert seqmm.__version__ in info.citation
    assert info.license == "MIT"


def test_example_in_the_inputs_description_passes(load_metric):
    metric = load_metric()
    parser = doctest.DocTestParser()
    example = parser.get_doctest(metric.inputs_description, {"metric": metric}, "inputs", None, 0)

    results = doctest.DocTestRunner().run(example)

    assert results.attempted
    assert not results.failed
