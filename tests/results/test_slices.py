"""`Corpus.by`, compared with direct counts."""

import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

import seqmm
from seqmm.app.charts import render_slice_chart
from tests.support.oracles import (
    convert_tags_to_offsets,
    count_spans_by_key,
    get_span_counts_by_slice,
)
from tests.support.samples import (
    SAMPLE_PREDICTIONS,
    SAMPLE_REFERENCES,
    SAMPLE_TOKENS,
    generate_noisy_tags,
)

INPUT_FORMS = ["tags", "arrow tokens", "offsets", "tags against offsets", "masked tags"]


def generate_tokens(tags, seed):
    rng = random.Random(seed)
    return [rng.choices("abcdefghijklmnop", k=len(row)) for row in tags]


def build_corpus_arguments(input_form, references, predictions, tokens):
    """Express the same annotations in one of `INPUT_FORMS`."""
    texts = None
    mask_labels = None
    if input_form == "arrow tokens":
        tokens = pa.array(tokens)
    elif input_form == "masked tags":
        references = [["PAD", *row] for row in references]
        predictions = [["O", *row] for row in predictions]
        tokens = [["[CLS]", *row] for row in tokens]
        mask_labels = ["PAD"]
    elif input_form in ("offsets", "tags against offsets"):
        texts = [" ".join(row) for row in tokens]
        predictions = convert_tags_to_offsets(predictions, tokens, texts)
        if input_form == "offsets":
            references = convert_tags_to_offsets(references, tokens, texts)
            tokens = None
    return {
        "references": references,
        "systems": {"a": predictions},
        "tokens": tokens,
        "texts": texts,
        "mask_labels": mask_labels,
    }


def collect_span_words(tags, tokens):
    span_words = set()
    for row_tags, row_tokens in zip(tags, tokens, strict=True):
        for _, start, last in get_entities(row_tags):
            span_words.add(tuple(row_tokens[start : last + 1]))
    return span_words


def get_slice_sizes(slices):
    """Return the number of tokens and of reference spans of each slice."""
    return [(report["tokens"], report["span_support"]) for report in slices.values()]


@settings(max_examples=60)
@given(st.integers(0, 9999), st.sampled_from(INPUT_FORMS))
def test_span_counts_by_slice_equal_a_direct_count(seed, input_form):
    references, predictions = generate_noisy_tags(12, seed)
    tokens = generate_tokens(references, seed)
    train_references, _ = generate_noisy_tags(3, seed + 1)
    train_tokens = generate_tokens(train_references, seed + 1)
    train_spans = collect_span_words(train_references, train_tokens)
    slice_functions = {
        "span_length": lambda _, words: str(len(words)) if len(words) < 4 else "4+",
        "sentence_length": lambda row_index, _: "1-10" if len(tokens[row_index]) <= 10 else "11-20",
        "seen": lambda _, words: "seen" if tuple(words) in train_spans else "unseen",
        "part": lambda row_index, _: "xyz"[row_index % 3],
    }
    arguments = build_corpus_arguments(input_form, references, predictions, tokens)
    corpus = seqmm.Corpus(**arguments, columns={"part": ["x", "y", "z"] * 4}, spans=True)
    train = seqmm.Corpus(references=train_references, tokens=train_tokens)

    for name, get_slice in slice_functions.items():
        expected = count_spans_by_key(get_slice, references, predictions, tokens)
        assert get_span_counts_by_slice(corpus.by(name, train=train)) == expected


@pytest.mark.parametrize("options", [{}, {"partial": True, "confidence": 0.9, "resamples": 99}])
class TestSlicesByRowColumn:
    REFERENCES, PREDICTIONS = generate_noisy_tags(30, seed=0)

    @pytest.fixture
    def language_slices(self, options):
        corpus = seqmm.Corpus(
            references=self.REFERENCES,
            systems={"a": self.PREDICTIONS},
            columns={"language": ["en", "ko", None] * 10},
            **options,
        )
        return corpus.by("language")

    def test_each_slice_equals_the_report_of_its_rows(self, language_slices, options):
        for offset, name in enumerate(["en", "ko", "(none)"]):
            expected = seqmm.score(
                references=self.REFERENCES[offset::3],
                predictions=self.PREDICTIONS[offset::3],
                **options,
            )
            assert language_slices[name].to_dict() == pytest.approx(expected.to_dict())

    def test_mean_is_unweighted_and_printed(self, language_slices):
        expected = sum(report["accuracy"] for report in language_slices.values()) / 3

        assert language_slices.mean["accuracy"] == pytest.approx(expected)
        mean_line = str(language_slices).splitlines()[7]
        assert mean_line.split()[:2] == ["mean", f"{100 * expected:.2f}"]

    def test_to_pandas_sorts_the_slices_by_name(self, language_slices):
        assert list(language_slices.to_pandas()["slice"]) == ["(none)", "en", "ko"]

    def test_plot_has_a_bar_for_each_slice(self, language_slices):
        assert len(language_slices.plot().axes[0].patches) == 3


def test_seen_slices_split_token_accuracy_by_training_vocabulary():
    train = seqmm.Corpus(references=[["DET", "NOUN"]], tokens=[["the", "cat"]])
    corpus = seqmm.Corpus(
        references=[["DET", "NOUN", "VERB"], ["DET", "NOUN"]],
        systems={"a": [["DET", "NOUN", "NOUN"], ["DET", "NOUN"]]},
        tokens=[["the", "cat", "sat"], ["The", "dog"]],
    )

    slices = corpus.by("seen", train=train)

    results = {name: (report["tokens"], report["accuracy"]) for name, report in slices.items()}
    assert results == {"seen": (2, 1), "unseen": (3, 2 / 3)}


@pytest.mark.parametrize(
    "train_arguments",
    [
        {"references": [["B-LOC", "O", "O"]], "tokens": [["New", "York", "."]]},
        {"references": [[(0, 3, "LOC")]], "texts": ["New York."]},
    ],
)
def test_unseen_span_of_seen_tokens_gives_a_slice_with_zero_tokens(train_arguments):
    tags = [["B-LOC", "I-LOC", "O"]]
    corpus = seqmm.Corpus(references=tags, systems={"a": tags}, tokens=[["New", "York", "."]])

    slices = corpus.by("seen", train=seqmm.Corpus(**train_arguments), spans=True)

    assert get_slice_sizes(slices) == [(3, 0), (0, 1)]


def test_per_token_column_assigns_a_span_by_its_first_token():
    cases = [["upper" if token.istitle() else "lower" for token in row] for row in SAMPLE_TOKENS]
    corpus = seqmm.Corpus(
        references=SAMPLE_REFERENCES, systems={"a": SAMPLE_PREDICTIONS}, columns={"case": cases}
    )

    assert get_slice_sizes(corpus.by("case", spans=True)) == [(4, 0), (7, 3)]


@pytest.fixture
def corpus_with_intervals():
    references, predictions = generate_noisy_tags(200, seed=0)
    return seqmm.Corpus(
        references=references,
        systems={"a": predictions},
        columns={"part": [0] * 199 + [1]},
        confidence=0.9,
    )


def test_span_length_slices_have_intervals(corpus_with_intervals):
    report = corpus_with_intervals.by("span_length")["1"]

    assert report["span_micro_f1_low"] < report["span_micro_f1"] < report["span_micro_f1_high"]


def test_slice_with_a_single_row_has_no_interval(corpus_with_intervals):
    slices = corpus_with_intervals.by("part")

    assert ["accuracy_low" in report for report in slices.values()] == [True, False]
    assert "interval" in str(slices)


@pytest.mark.parametrize(
    ("name", "train", "code", "pattern"),
    [
        ("seen", None, "missing_training_data", "`train`"),
        ("seen", seqmm.Corpus(references=SAMPLE_REFERENCES), "slice_requires_words", "`tokens`"),
        ("langauge", None, "unknown_column", "'seen', 'id'"),
        ("id", None, "too_many_slices", "1,001 distinct values"),
    ],
)
def test_by_raises_on_slicing_that_the_input_does_not_support(name, train, code, pattern):
    tags = [["O"]] * 1001
    corpus = seqmm.Corpus(references=tags, systems={"a": tags}, columns={"id": range(1001)})

    with pytest.raises(seqmm.InputError, match=pattern) as raised:
        corpus.by(name, train=train)
    assert raised.value.code == code


def test_slice_without_spans_does_not_lower_the_mean():
    corpus = seqmm.Corpus(
        references=SAMPLE_REFERENCES,
        systems={"a": SAMPLE_REFERENCES},
        columns={"row": ["a", "b", "c"]},
    )

    assert corpus.by("row", spans=True).mean["span_micro_f1"] == 1


@pytest.mark.parametrize("rows", [[[(0, 1, "x")], []], [["B-x"], ["O"]]])
def test_app_chart_shows_span_f1_when_one_slice_has_no_spans(rows):
    corpus = seqmm.Corpus(references=rows, systems={"a": rows}, columns={"language": ["en", "de"]})

    chart = render_slice_chart(corpus.by("language", spans=True))

    assert "Span F1 and support" in chart
    assert "<span>en</span>" in chart
    assert "100.00" in chart
