"""`Corpus`, and the guarantees of the public functions and their results."""

import csv
import gc
import inspect
import pickle
import typing

import pytest

import seqmm
from seqmm.engine.options import OPTION_FIELDS
from tests.support.paths import REPOSITORY_ROOT
from tests.support.samples import (
    LABEL_NAMES,
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    encode_tags,
    format_conll,
)

SAMPLE_INPUTS = {"references": SAMPLE_REFERENCES, "predictions": SAMPLE_PREDICTIONS}
SAMPLE_SYSTEMS = {"noisy": SAMPLE_PREDICTIONS, "perfect": SAMPLE_REFERENCES}


@pytest.fixture
def sample_corpus():
    return seqmm.Corpus(
        references=SAMPLE_REFERENCES, systems=SAMPLE_SYSTEMS, tokens=SAMPLE_TOKENS, spans=True
    )


@pytest.fixture
def sample_conll_path(write_file):
    content = format_conll(SAMPLE_TOKENS, SAMPLE_REFERENCES, SAMPLE_PREDICTIONS)
    return write_file("sample.conll", content)


def copy_via_pickle(value):
    return pickle.loads(pickle.dumps(value))


def test_corpus_methods_equal_the_functions(sample_corpus):
    mistakes = seqmm.errors(**SAMPLE_INPUTS, tokens=SAMPLE_TOKENS)
    comparison = seqmm.compare(references=SAMPLE_REFERENCES, systems=SAMPLE_SYSTEMS)

    assert sample_corpus.report() == seqmm.score(**SAMPLE_INPUTS, spans=True)
    assert list(sample_corpus.errors()) == list(mistakes)
    assert sample_corpus.compare() == comparison


def test_report_selects_a_system_by_name(sample_corpus):
    assert sample_corpus.report("perfect")["span_micro_f1"] == 1


@pytest.mark.parametrize(("system", "expected_name"), [(None, "noisy"), ("perfect", "perfect")])
def test_result_of_one_among_several_systems_names_it(sample_corpus, system, expected_name):
    results = [
        sample_corpus.report(system),
        sample_corpus.errors(system),
        sample_corpus.by("span_length", system),
        sample_corpus.by("sentence_length", system),
    ]

    for result in results:
        assert result.notes[0].code == "selected_system"
        assert result.render().count(f"system {expected_name!r}") == 1


def test_report_of_the_only_system_has_no_note_on_its_name():
    corpus = seqmm.Corpus(references=SAMPLE_REFERENCES, systems={"a": SAMPLE_PREDICTIONS})

    assert not corpus.report().notes


@pytest.mark.parametrize(
    ("names", "expected_names"),
    [
        ({}, ("noisy", "perfect")),
        ({"old": "perfect"}, ("perfect", "noisy")),
        ({"new": "noisy"}, ("perfect", "noisy")),
        ({"old": "perfect", "new": "noisy"}, ("perfect", "noisy")),
    ],
)
def test_diff_errors_completes_the_names_of_two_systems(sample_corpus, names, expected_names):
    diff = sample_corpus.diff_errors(**names)

    assert (diff.old, diff.new) == expected_names


@pytest.mark.parametrize(
    ("system_names", "names", "expected_code"),
    [
        ("a", {}, "too_few_systems"),
        ("abc", {"old": "a"}, "ambiguous_systems"),
        ("ab", {"new": "c"}, "unknown_system"),
        ("abc", {"old": "d", "new": "a"}, "unknown_system"),
    ],
)
def test_diff_errors_raises_unless_two_systems_are_identified(system_names, names, expected_code):
    systems = dict.fromkeys(system_names, SAMPLE_PREDICTIONS)

    with pytest.raises(seqmm.InputError) as raised:
        seqmm.Corpus(references=SAMPLE_REFERENCES, systems=systems).diff_errors(**names)

    assert raised.value.code == expected_code


def test_compare_corpora_raises_on_invalid_corpora_or_groups(sample_corpus):
    for corpora in (
        [sample_corpus],
        {"a": SAMPLE_REFERENCES},
        dict.fromkeys([1, "1"], sample_corpus),
    ):
        with pytest.raises(seqmm.InputError, match="`corpora`") as raised:
            seqmm.compare_corpora(corpora)
        assert raised.value.code == "invalid_corpora"

    with pytest.raises(seqmm.InputError, match="`groups`") as raised:
        seqmm.compare_corpora({"a": sample_corpus}, groups=[0, 1, 2])
    assert raised.value.code == "groups_not_a_column_name"


def test_report_has_span_confusions_without_partial(sample_corpus):
    assert sample_corpus.report().confusions("span")[None, "LOC"] == 1


def test_errors_ignores_options_that_only_affect_scores(sample_corpus):
    mistakes = sample_corpus.errors(confidence=0.95, labels=["O"], span_types=["PER"], beta=2)

    assert list(mistakes) == list(sample_corpus.errors())


def test_span_corpus_ignores_token_options():
    corpus = seqmm.Corpus(references=[[(0, 1, "x")]], systems={"a": [[]]}, exclude_labels=["O"])

    assert corpus.report()["span_support"] == 1


def test_report_does_not_infer_spans():
    corpus = seqmm.Corpus(references=SAMPLE_REFERENCES, systems={"a": SAMPLE_PREDICTIONS})

    assert "span_micro_f1" not in corpus.report()


def test_label_names_apply_to_span_type_ids_in_errors_and_compare():
    inputs = {"references": [[(0, 4, 1)]] * 2, "label_names": ["LOC", "PER"]}
    predictions = [[(0, 4, 0)], [(0, 4, 1)]]
    systems = {"a": predictions, "b": predictions}

    [mistake] = seqmm.errors(**inputs, predictions=predictions)
    comparison = seqmm.compare(**inputs, systems=systems, metric="span/PER/recall")

    assert mistake.kind == "wrong_type"
    assert mistake.reference == "PER"
    assert mistake.prediction == "LOC"
    assert comparison.systems["a"].score == 0.5


def test_report_converts_to_a_dict(sample_corpus):
    report = sample_corpus.report(confidence=0.9)

    assert dict(report) == report.to_dict()
    assert {**report} == report.to_dict()


def test_corpus_and_results_can_be_pickled(sample_corpus):
    report = sample_corpus.report(confidence=0.9)
    mistakes = sample_corpus.errors()

    assert copy_via_pickle(report) == report
    assert copy_via_pickle(sample_corpus).report() == sample_corpus.report()
    assert list(copy_via_pickle(mistakes)) == list(mistakes)


def test_corpus_from_a_file_can_be_pickled(sample_conll_path):
    corpus = seqmm.read_files(sample_conll_path)

    restored = copy_via_pickle(corpus)

    assert restored.tokens == SAMPLE_TOKENS
    assert restored.report() == corpus.report()
    assert list(restored.errors()) == list(corpus.errors())


@pytest.mark.parametrize(
    "file_names",
    [
        ["gold.conll", "crf.conll", "bert.csv", "predictions.txt"],
        ["gold.conll", "annotated.jsonl"],
        ["annotated.jsonl", "crf.conll"],
        ["brat-gold", "brat-system"],
    ],
)
@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
def test_corpus_of_any_format_can_be_pickled_before_and_after_scoring(file_names):
    corpus = seqmm.read_files(*[REPOSITORY_ROOT / "examples/files" / name for name in file_names])

    unscored_copy = copy_via_pickle(corpus)
    report = corpus.report()
    mistakes = list(corpus.errors())

    for restored in (unscored_copy, copy_via_pickle(corpus)):
        assert restored.report() == report
        assert list(restored.errors()) == mistakes
        assert restored.notes == corpus.notes
        assert list(restored.columns) == list(corpus.columns)


def test_mistakes_from_a_file_can_be_pickled_when_confidence_is_set(sample_conll_path):
    mistakes = seqmm.read_files(sample_conll_path, confidence=0.95).errors()

    lines_and_texts = [(mistake.line, mistake.text) for mistake in copy_via_pickle(mistakes)]

    assert lines_and_texts == [(4, "Rome"), (6, "It"), (11, "New York")]


def test_mistakes_is_a_sequence(sample_corpus):
    mistakes = sample_corpus.errors()

    assert mistakes[-1] == list(mistakes)[-1]
    assert mistakes[0] in mistakes


def test_mistakes_render_applies_limit(sample_corpus):
    [row] = csv.DictReader(sample_corpus.errors().render("csv", limit=1).splitlines())

    assert row["text"] == "Rome"


def test_mistakes_render_raises_on_unknown_keyword(sample_corpus):
    with pytest.raises(seqmm.InputError, match="'limt'") as raised:
        sample_corpus.errors().render(limt=1)

    assert raised.value.code == "unknown_display_option"


@pytest.mark.parametrize("compute_result", [seqmm.score, seqmm.errors])
def test_unused_label_map_key_emits_a_warning(compute_result):
    with pytest.warns(seqmm.ScoreWarning, match="`label_map`.*'Per'") as caught:
        compute_result(**SAMPLE_INPUTS, label_map={"Per": "O"})

    assert [warning.message.code for warning in caught] == ["unused_label_entry"]


@pytest.mark.parametrize("compute_result", [seqmm.score, seqmm.errors])
def test_label_map_raises_on_key_outside_label_names(compute_result):
    with pytest.raises(seqmm.InputError, match=r"`label_map`.*'Per'") as raised:
        compute_result(
            references=encode_tags(SAMPLE_REFERENCES),
            predictions=encode_tags(SAMPLE_PREDICTIONS),
            label_names=LABEL_NAMES,
            label_map={"Per": "O"},
        )

    assert raised.value.code == "invalid_label_entry"


@pytest.mark.parametrize("option_name", ["label_names", "prediction_label_names"])
@pytest.mark.slow
def test_report_raises_on_label_names_that_contradict_a_class_label(option_name):
    import datasets

    feature = datasets.Sequence(datasets.ClassLabel(names=LABEL_NAMES))
    columns = {name: encode_tags(tags) for name, tags in SAMPLE_INPUTS.items()}
    features = datasets.Features(dict.fromkeys(columns, feature))
    corpus = seqmm.read_dataset(datasets.Dataset.from_dict(columns, features))

    with pytest.raises(seqmm.InputError, match=f"`{option_name}` names id 0") as raised:
        corpus.report(**{option_name: LABEL_NAMES[::-1]})

    assert raised.value.code == "conflicting_label_names"
    assert dict(corpus.report(**{option_name: LABEL_NAMES})) == dict(corpus.report())


def test_label_map_key_may_apply_to_only_one_system():
    renamed = [[tag.replace("LOC", "GPE") for tag in row] for row in SAMPLE_REFERENCES]
    systems = {"original": SAMPLE_REFERENCES, "renamed": renamed}

    comparison = seqmm.compare(
        references=SAMPLE_REFERENCES, systems=systems, label_map={"GPE": "LOC"}
    )

    assert comparison.systems["renamed"].score == 1
    assert not comparison.warnings


@pytest.mark.parametrize("outside_tag", ["I-O", "B_O"])
def test_score_raises_on_type_o_unless_label_map_maps_it_to_outside(outside_tag):
    inputs = {"references": ["B-PER", outside_tag], "predictions": ["O", outside_tag]}

    with pytest.raises(seqmm.InputError, match=r"references\[0\]\[1\].*label_map") as raised:
        seqmm.score(**inputs, spans=True)
    report = seqmm.score(**inputs, spans=True, label_map={"O": "O"})

    assert raised.value.code == "outside_as_type"
    assert report["span_support"] == 1
    assert report["span_micro_f1"] == 0


@pytest.mark.parametrize(
    ("keywords", "expected_code", "message_pattern"),
    [
        ({"system": "absent"}, "unknown_system", "'absent'.*'noisy', 'perfect'"),
        ({"groups": "document"}, "unknown_column", "'document'"),
        ({"groups": [1, 2]}, "row_count_mismatch", "`groups`.* 2"),
        ({"groups": [1, None, 2]}, "missing_group_id", "sequence 2"),
        ({"groups": ["x"] * 3, "confidence": 0.9}, "too_few_groups", "group"),
    ],
)
def test_report_raises_on_invalid_system_or_groups(
    sample_corpus, keywords, expected_code, message_pattern
):
    with pytest.raises(seqmm.InputError, match=message_pattern) as raised:
        sample_corpus.report(**keywords)

    assert raised.value.code == expected_code


def test_report_raises_on_corpus_without_systems():
    with pytest.raises(seqmm.InputError, match="`systems`") as raised:
        seqmm.Corpus(references=SAMPLE_REFERENCES).report()

    assert raised.value.code == "no_systems"


def test_corpus_raises_on_list_of_systems():
    with pytest.raises(seqmm.InputError, match="`systems` must be a dict") as raised:
        seqmm.Corpus(references=SAMPLE_REFERENCES, systems=[SAMPLE_PREDICTIONS])

    assert raised.value.code == "systems_not_a_mapping"


def test_option_keywords_declares_every_option():
    assert list(typing.get_type_hints(seqmm.OptionKeywords)) == list(OPTION_FIELDS)


def get_last_parameter(function):
    *_, last_parameter = inspect.signature(function).parameters.values()
    return last_parameter


def list_functions_with_options():
    """Return the public functions and methods that accept scoring options as keywords."""
    method_names = ("__init__", "report", "errors", "diff_errors", "compare", "by", "thresholds")
    functions = [getattr(seqmm.Corpus, name) for name in method_names]
    functions += [getattr(seqmm, name) for name in seqmm.__all__ if name[0].islower()]
    functions.append(seqmm.Scorer.__init__)
    return [
        function
        for function in functions
        if get_last_parameter(function).kind is inspect.Parameter.VAR_KEYWORD
    ]


@pytest.mark.parametrize(
    "function", list_functions_with_options(), ids=lambda function: function.__qualname__
)
def test_public_function_types_and_documents_every_option(function):
    [keywords_type] = typing.get_args(get_last_parameter(function).annotation)
    return_type = inspect.signature(function).return_annotation

    assert keywords_type.__optional_keys__ >= OPTION_FIELDS.keys()
    assert [name for name in OPTION_FIELDS if f"{name}=" not in function.__doc__] == []
    for result_type in typing.get_args(return_type) or [return_type]:
        assert result_type is None or result_type.__name__ in seqmm.__all__


@pytest.mark.parametrize("is_enabled", [False, True])
def test_garbage_collector_state_is_restored_after_success_and_error(is_enabled):
    if not is_enabled:
        gc.disable()
    try:
        seqmm.score_spans(references=[[("Ada", "PER")]], predictions=[[]])
        assert gc.isenabled() == is_enabled
        with pytest.raises(seqmm.InputError):
            seqmm.read_files("no such file")
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
