"""The "score" of predicted spans: `min_score`, threshold curves and listed mistakes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqmm
from tests.engine.span_samples import NAME_SPANS, NAME_TEXT, generate_spans

SPANS = generate_spans(max_start=12, max_length=6, types="xy")


@pytest.fixture
def scored_corpus():
    """One correct prediction with a high score, and one spurious prediction with a low score."""
    predictions = [
        {"start": 0, "end": 9, "label": "PER", "score": 0.9},
        {"start": 10, "end": 13, "label": "PER", "score": 0.25},
    ]
    return seqmm.Corpus(references=[NAME_SPANS], systems={"a": [predictions]}, texts=[NAME_TEXT])


@pytest.mark.filterwarnings("ignore::seqmm.ScoreWarning")
@given(
    st.lists(SPANS),
    st.lists(st.tuples(SPANS, st.sampled_from([0.1, 0.5, 0.9, 1, None]))),
    st.sampled_from([{}, {"span_types": ["x"]}, {"distinct": True}, {"min_score": 0.7}]),
)
def test_each_threshold_equals_a_report_with_that_min_score(references, scored_spans, options):
    predictions = [{"start": 20, "end": 21, "label": "x", "score": 0.3}]
    for (start, end, span_type), score in scored_spans:
        predictions.append({"start": start, "end": end, "label": span_type, "score": score})
    corpus = seqmm.Corpus(references=[references], systems={"a": [predictions]}, **options)

    thresholds = corpus.thresholds()

    for threshold in thresholds:
        micro = corpus.report(min_score=threshold.min_score).span_averages["micro"]
        assert threshold.precision == micro.precision
        assert threshold.recall == micro.recall
        assert threshold.f1 == micro.f1
    assert thresholds.best.f1 == max(threshold.f1 for threshold in thresholds)
    if not options:
        distinct_scores = {span["score"] for span in predictions} - {None}
        assert [threshold.min_score for threshold in thresholds] == sorted(distinct_scores)


def test_printed_thresholds_mark_the_best_f1(scored_corpus):
    printed_text = " ".join(str(scored_corpus.thresholds()).split())

    assert "best F1 0.9 100.00 33.33 50.00" in printed_text


def test_threshold_data_frame_has_a_column_for_each_field(scored_corpus):
    data_frame = scored_corpus.thresholds().to_pandas()

    assert list(data_frame) == ["min_score", "precision", "recall", "f1"]


def test_threshold_plot_has_a_point_for_each_score(scored_corpus):
    figure = scored_corpus.thresholds().plot()

    assert len(figure.axes[0].lines[0].get_xdata()) == 2


def test_mistakes_include_the_score_of_the_prediction(scored_corpus):
    mistakes = scored_corpus.errors()

    assert [mistake.score for mistake in mistakes] == [0.25, None, None]
    assert "0.25" in str(mistakes)


def test_thresholds_raises_on_predictions_without_scores():
    corpus = seqmm.Corpus(references=[NAME_SPANS], systems={"a": [NAME_SPANS]})

    with pytest.raises(seqmm.InputError, match='"score"') as error:
        corpus.thresholds()

    assert error.value.code == "missing_span_scores"
