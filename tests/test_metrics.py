"""`seqmm.metrics` equals `seqeval.metrics` in every bit of a score and character of a report."""

import inspect
import itertools
import math
import random
import warnings

import numpy as np
import pytest
import seqeval.scheme
from seqeval.metrics import sequence_labeling as seqeval_metrics

import seqmm
import seqmm.metrics
from tests.support.oracles import read_conll_column
from tests.support.processes import run_python
from tests.support.samples import SAMPLE_PREDICTIONS, SAMPLE_REFERENCES

SPAN_FUNCTION_NAMES = ("precision_score", "recall_score", "f1_score")
SCORING_FUNCTION_NAMES = sorted(set(seqmm.metrics.__all__) - {"get_entities"})
AVERAGE_ROW_NAMES = {"micro avg", "macro avg", "weighted avg"}
ENTITY_TYPES = ["PER", "LOC", "WORK_OF_ART_OR_LAW", "x", "a-b"]
PREFIXES_BY_SCHEME = {"IOB1": "IB", "IOB2": "IB", "IOE2": "IE", "IOBES": "IBES", "BILOU": "IBLU"}
# IOE1, and BILOU in the default mode, are omitted: docs/seqeval.md lists them as differences.
SCHEMES_AND_MODES = [
    *[(scheme, "strict") for scheme in PREFIXES_BY_SCHEME],
    *[(scheme, None) for scheme in PREFIXES_BY_SCHEME if scheme != "BILOU"],
]

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings("ignore::FutureWarning:seqeval"),  # With NumPy 2.6.
]


def generate_tags(seed, scheme, suffix):
    """Return random references and predictions with the prefixes of `scheme`, in any order."""
    rng = random.Random(seed)
    entity_types = rng.sample(ENTITY_TYPES, rng.randint(1, 5))
    tags = []
    for prefix in PREFIXES_BY_SCHEME[scheme]:
        for entity_type in entity_types:
            tags.append(f"{entity_type}-{prefix}" if suffix else f"{prefix}-{entity_type}")
    references = [rng.choices(["O", *tags], k=rng.randint(0, 9)) for _ in range(1 + seed * 4)]
    noise_tags = ["O", *rng.sample(tags, 2)]
    predictions = [[rng.choice([tag, tag, *noise_tags]) for tag in row] for row in references]
    return references, predictions


def call_both(function_name, *arguments, **options):
    """Return the results of this project's function and of seqeval's."""
    actual = getattr(seqmm.metrics, function_name)(*arguments, **options)
    expected = getattr(seqeval_metrics, function_name)(*arguments, **options)
    return actual, expected


def assert_equals_seqeval(function_name, *arguments, **options):
    actual, expected = call_both(function_name, *arguments, **options)
    assert np.shape(actual) == np.shape(expected)
    assert np.array_equal(actual, expected)


def list_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [(parameter.name, parameter.kind, parameter.default) for parameter in parameters]


def record_warning_filenames(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        # Under NumPy 2.6, seqeval's own use of `np.append` gives a FutureWarning.
        warnings.filterwarnings("ignore", category=FutureWarning, module="seqeval")
        function(*arguments, **options)
    return [warning.filename for warning in caught_warnings]


@pytest.mark.parametrize("function_name", seqmm.metrics.__all__)
def test_signature_equals_seqeval(function_name):
    function = getattr(seqmm.metrics, function_name)

    assert list_parameters(function) == list_parameters(getattr(seqeval_metrics, function_name))
    assert function.__name__ == function_name


@pytest.mark.parametrize("suffix", [False, True])
@pytest.mark.parametrize(("scheme", "mode"), SCHEMES_AND_MODES)
def test_results_equal_seqeval_on_random_tags(scheme, mode, suffix):
    for seed in range(1, 10):
        inputs = generate_tags(seed, scheme, suffix)
        digits = [0, 2, 4, 17][seed % 4]
        options = {
            "mode": mode,
            "scheme": getattr(seqeval.scheme, scheme),
            "suffix": suffix,
            "zero_division": ["warn", 0, 1][seed % 3],
        }

        actual, expected = call_both("classification_report", *inputs, output_dict=True, **options)
        if expected.keys() == AVERAGE_ROW_NAMES:
            # Without any span, seqeval's macro average is NaN and its text report raises an error.
            assert actual["micro avg"] == expected["micro avg"]
            continue
        assert list(actual.items()) == list(expected.items())
        assert_equals_seqeval("classification_report", *inputs, digits, **options)
        for function_name in SPAN_FUNCTION_NAMES:
            for average in (None, "micro", "macro", "weighted"):
                assert_equals_seqeval(function_name, *inputs, average=average, **options)
        assert_equals_seqeval("accuracy_score", *inputs)


@pytest.mark.parametrize("zero_division", ["warn", 0, 1])
@pytest.mark.parametrize(("reference", "prediction"), [("O", "B-A"), ("B-A", "O")])
def test_report_equals_seqeval_when_one_input_has_no_spans(reference, prediction, zero_division):
    assert_equals_seqeval(
        "classification_report", [[reference]], [[prediction]], zero_division=zero_division
    )


@pytest.mark.parametrize("tp", [1, 3, 5])
@pytest.mark.parametrize("support", range(5, 12))
def test_report_equals_seqeval_when_the_last_bit_decides_the_rounding(support, tp):
    """From counts, F1 is a tie such as 2 * 5 / 16 = 0.625. seqeval's can differ by one bit."""
    fn = support - tp
    fp = 16 - support - tp
    references = ["B-A"] * support + ["O"] * fp
    predictions = ["B-A"] * tp + ["O"] * fn + ["B-A"] * fp

    assert_equals_seqeval("classification_report", [references], [predictions])


def test_report_equals_seqeval_on_wnut17(shared_data_directory):
    directory = shared_data_directory / "wnut17"
    references = read_conll_column(directory / "emerging.test.annotated")
    predictions = read_conll_column(directory / "submissions" / "uh_ritual")

    actual, expected = call_both("classification_report", references, predictions, digits=4)

    assert actual == expected
    assert "0.4186" in actual


def assert_fscores_equal_seqeval(*inputs, **options):
    actual, expected = call_both("precision_recall_fscore_support", *inputs, **options)
    for actual_values, expected_values in zip(actual, expected, strict=True):
        assert np.shape(actual_values) == np.shape(expected_values)
        assert np.array_equal(actual_values, expected_values)


@pytest.mark.parametrize("beta", [0, 0.5, 1, 2, math.inf])
@pytest.mark.parametrize("average", [None, "micro", "macro", "weighted"])
def test_precision_recall_fscore_support_equals_seqeval(beta, average):
    inputs = [([["O"]], [["B-A"]]), ([["B-A"]], [["O"]]), ([["B-A", "O"]], [["O", "B-B"]])]
    options = {"average": average, "beta": beta}

    for zero_division in ("warn", 0, 1):
        for references, predictions in inputs:
            assert_fscores_equal_seqeval(
                references, predictions, zero_division=zero_division, **options
            )
    for seed in range(1, 7):
        suffix = seed % 2 == 0
        tags = generate_tags(seed, "IOBES", suffix)
        assert_fscores_equal_seqeval(*tags, suffix=suffix, zero_division=seed % 3 // 2, **options)


@pytest.mark.parametrize("beta", [0, 0.5, 1, 2])
@pytest.mark.parametrize("average", [None, "micro", "macro", "weighted"])
def test_fscores_equal_sklearn_when_zero_division_is_nan(beta, average):
    from sklearn.metrics import precision_recall_fscore_support

    references = ["B-A", "B-A", "B-B", "O"]
    predictions = ["B-A", "O", "O", "B-C"]
    options = {"beta": beta, "average": average, "zero_division": math.nan}

    actual = seqmm.metrics.precision_recall_fscore_support(references, predictions, **options)
    expected = precision_recall_fscore_support(
        references, predictions, labels=["B-A", "B-B", "B-C"], **options
    )

    np.testing.assert_allclose(actual[:3], expected[:3])


@pytest.mark.parametrize("warn_for", [(), ("precision",), ("recall",), ("f-score",)])
@pytest.mark.parametrize("prediction", [["B-A", "B-B"], ["B-A", "O"], ["B-A", "B-C"]])
def test_warn_for_selects_the_same_warnings_as_in_seqeval(warn_for, prediction):
    inputs = ([["B-A", "B-B"]], [prediction])
    actual, expected = (
        record_warning_filenames(module.precision_recall_fscore_support, *inputs, warn_for=warn_for)
        for module in (seqmm.metrics, seqeval_metrics)
    )

    assert bool(actual) == bool(expected)


@pytest.mark.parametrize("beta", [-1, math.nan, "2", None])
def test_precision_recall_fscore_support_raises_on_invalid_beta(beta):
    with pytest.raises(seqmm.InputError, match="`beta`") as error_info:
        seqmm.metrics.precision_recall_fscore_support([["B-A"]], [["B-A"]], beta=beta)

    assert error_info.value.code == "invalid_option_value"


@pytest.mark.parametrize("suffix", [False, True])
@pytest.mark.parametrize("scheme", ["IOB2", "IOE2", "IOBES"])
def test_get_entities_and_performance_measure_equal_seqeval_on_random_tags(scheme, suffix):
    for seed in range(1, 10):
        references, predictions = generate_tags(seed, scheme, suffix)
        longest_index = max(range(len(references)), key=lambda index: len(references[index]))
        sequence_pair = (references[longest_index], predictions[longest_index])

        for inputs in ((references, predictions), sequence_pair):
            actual_counts, expected_counts = call_both("performance_measure", *inputs)
            assert list(actual_counts.items()) == list(expected_counts.items())
            for tags in inputs:
                actual_spans, expected_spans = call_both("get_entities", tags, suffix)
                assert actual_spans == expected_spans


def test_get_entities_equals_seqeval_on_every_short_sequence():
    tags = ["O", "B-x", "I-x", "E-x", "S-x", "B-y", "I-y", "E-y"]
    sequences = [list(sequence) for sequence in itertools.product(tags, repeat=4)]

    actual, expected = call_both("get_entities", sequences)

    assert actual == expected
    assert {tuple(map(type, span)) for span in actual} == {(str, int, int)}


@pytest.mark.parametrize("tags", [[], [[]], ["O"], [[], ["B-x"]], ["B", "I", "O", "I"]])
def test_get_entities_equals_seqeval_on_empty_and_untyped_input(tags):
    actual, expected = call_both("get_entities", tags)

    assert actual == expected


def test_get_entities_warns_that_a_special_token_is_outside():
    with pytest.warns(seqmm.ScoreWarning, match=r"'\[SEP\]'") as caught_warnings:
        spans = seqmm.metrics.get_entities(["B-PER", "[SEP]"])

    assert spans == [("PER", 0, 0)]
    assert caught_warnings[0].message.code == "unprefixed_tag"


def test_get_entities_error_names_seq():
    with pytest.raises(seqmm.InputError, match=r"^seq\[0\]\[1\]") as error_info:
        seqmm.metrics.get_entities(["O", "B-ORG|B-PER"])

    assert error_info.value.code == "stacked_tags"
    assert "label_map" not in str(error_info.value)


def test_added_functions_equal_seqeval_on_wnut17(shared_data_directory):
    directory = shared_data_directory / "wnut17"
    references = read_conll_column(directory / "emerging.test.annotated")
    predictions = read_conll_column(directory / "submissions" / "uh_ritual")

    actual_spans, expected_spans = call_both("get_entities", references)
    actual_counts, expected_counts = call_both("performance_measure", references, predictions)

    assert actual_spans == expected_spans
    assert len(actual_spans) == 1079
    assert actual_counts == expected_counts
    for average in (None, "macro"):
        assert_fscores_equal_seqeval(references, predictions, average=average, beta=0.5)


def test_accuracy_skips_the_ignore_index():
    assert call_both("accuracy_score", [1, -100], [1, 0]) == (1, 0.5)


def test_accuracy_accepts_one_sequence_of_unprefixed_tags():
    actual, expected = call_both("accuracy_score", ["NN", "VB", "DT"], ["NN", "NN", "DT"])

    assert actual == expected == 2 / 3


@pytest.mark.parametrize("function_name", SPAN_FUNCTION_NAMES)
@pytest.mark.parametrize("average", [None, "micro", "macro"])
@pytest.mark.parametrize("prediction", [["B-A", "B-B"], ["B-A", "O"], ["O", "O"], ["B-A", "B-C"]])
def test_zero_division_warns_once_where_seqeval_warns(function_name, average, prediction):
    inputs = ([["B-A", "B-B"]], [prediction])
    seqeval_function = getattr(seqeval_metrics, function_name)
    seqeval_filenames = record_warning_filenames(seqeval_function, *inputs, average=average)
    expected_filenames = [__file__] if seqeval_filenames else []

    function = getattr(seqmm.metrics, function_name)
    assert record_warning_filenames(function, *inputs, average=average) == expected_filenames


def test_macro_f1_without_spans_equals_zero_division():
    assert seqmm.metrics.f1_score([["O"]], [["O"]], average="macro", zero_division=1) == 1


def test_macro_precision_omits_undefined_types_when_zero_division_is_nan():
    precision = seqmm.metrics.precision_score(
        [["B-A", "B-B"]], [["B-A", "O"]], average="macro", zero_division=math.nan
    )

    assert precision == 1


@pytest.mark.parametrize(
    ("options", "expected_pattern"),
    [
        ({"mode": "strict"}, "scheme"),
        ({"average": "samples"}, "`average`.*'samples'"),
        ({"sample_weight": [1, 1, 1]}, "sample_weight"),
    ],
)
def test_f1_score_raises_on_unsupported_option_value(options, expected_pattern):
    with pytest.raises(seqmm.InputError, match=expected_pattern):
        seqmm.metrics.f1_score(SAMPLE_REFERENCES, SAMPLE_PREDICTIONS, **options)


@pytest.mark.parametrize("function_name", SCORING_FUNCTION_NAMES)
def test_padding_error_names_y_true_and_omits_the_mask_labels_hint(function_name):
    with pytest.raises(seqmm.InputError, match=r"^y_true\[0\]\[1\]: .*'\[PAD\]'") as error_info:
        getattr(seqmm.metrics, function_name)([["O", "[PAD]"]], [["O", "O"]])

    assert error_info.value.code == "padding_label"
    assert error_info.value.hint
    assert "mask_labels" not in str(error_info.value)


def test_missing_prefix_error_keeps_only_the_hints_for_supported_options():
    with pytest.raises(seqmm.InputError) as error_info:
        seqmm.metrics.f1_score([["PER"]], [["PER"]])

    assert 'scheme="IO"' in error_info.value.hint
    assert "suffix=True" in error_info.value.hint
    assert "spans=False" not in error_info.value.hint


def test_warning_omits_the_hints_for_unsupported_options():
    with pytest.warns(seqmm.ScoreWarning) as caught_warnings:
        seqmm.metrics.f1_score([["I-A", "O"]], [["B-A", "O"]])

    [warning] = caught_warnings
    assert warning.message.code == "scheme_mismatch"
    assert "strip_prefix" not in str(warning.message)


def test_importing_metrics_loads_no_large_library():
    script = (
        "import sys, seqmm.metrics; print({'datasets', 'sklearn', 'pandas'} & set(sys.modules))"
    )

    assert run_python("-c", script).stdout == "set()\n"
