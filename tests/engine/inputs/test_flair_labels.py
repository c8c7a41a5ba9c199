"""Flair's objects. The tests run on an imitation, and also on Flair if it is installed."""

from collections import defaultdict
from dataclasses import dataclass

import pytest

import seqmm
from tests.engine.span_samples import TRAVEL_SPANS, TRAVEL_TEXT, score_travel_rows

TOKEN_OFFSETS = [(0, 4), (5, 9), (10, 14), (15, 21), (21, 22)]


@dataclass
class MockLabel:
    data_point: object
    value: str
    score: float


class MockDataPoint:
    """As in Flair 0.15, `tag` and `score` are those of the first layer, and raise without one."""

    def __init__(self, start, end):
        self.start_position = start
        self.end_position = end
        self.text = TRAVEL_TEXT[start:end]
        self.annotation_layers = defaultdict(list)

    def add_label(self, layer, value, score=1.0):
        self.annotation_layers[layer].append(MockLabel(self, value, score))

    def get_labels(self, layer=None):
        return self.labels if layer is None else self.annotation_layers[layer]

    @property
    def labels(self):
        return [label for labels in self.annotation_layers.values() for label in labels]

    @property
    def tag(self):
        return self.labels[0].value

    @property
    def score(self):
        return self.labels[0].score


class MockSpan(MockDataPoint):
    def __init__(self, sentence, start, end):
        super().__init__(start, end)
        self.sentence = sentence

    def add_label(self, layer, value, score=1.0):
        super().add_label(layer, value, score)
        self.sentence.annotation_layers[layer].append(MockLabel(self, value, score))


class MockSentence(MockDataPoint):
    """Slicing creates one span for each range of tokens, which all layers share."""

    def __init__(self, text):
        super().__init__(0, len(text))
        self._spans = {}

    def __getitem__(self, token_slice):
        start, _ = TOKEN_OFFSETS[token_slice.start]
        _, end = TOKEN_OFFSETS[token_slice.stop - 1]
        return self._spans.setdefault((start, end), MockSpan(self, start, end))

    def get_spans(self, layer=None):
        return [span for span in self._spans.values() if layer is None or span.get_labels(layer)]


@pytest.fixture(params=["imitation", pytest.param("flair", marks=pytest.mark.slow)])
def sentence_class(request):
    if request.param == "imitation":
        return MockSentence
    return pytest.importorskip("flair.data").Sentence


@pytest.fixture
def sentence(sentence_class):
    """A sentence with `TRAVEL_SPANS` in the layer "ner", and with a span that has no label."""
    sentence = sentence_class(TRAVEL_TEXT)
    sentence[0:2].add_label("ner", "PER")
    sentence[3:4].add_label("ner", "LOC", 0.4)
    assert sentence[1:3].labels == []
    return sentence


ROW_GETTERS = {
    "sentence": lambda sentence, layer: sentence,
    "spans": lambda sentence, layer: sentence.get_spans(layer),
    "labels": lambda sentence, layer: sentence.get_labels(layer),
}


@pytest.mark.parametrize("role", ["references", "predictions"])
@pytest.mark.parametrize("row_kind", ROW_GETTERS)
def test_one_layer_is_scored_in_either_role(sentence, row_kind, role):
    inputs = {"references": [TRAVEL_SPANS], "predictions": [TRAVEL_SPANS]}
    inputs[role] = [ROW_GETTERS[row_kind](sentence, "ner")]

    assert seqmm.score(**inputs, texts=[TRAVEL_TEXT])["span_micro_f1"] == 1


def test_labels_of_a_second_layer_are_scored_with_the_types_of_that_layer(sentence):
    sentence[0:2].add_label("predicted", "LOC")
    sentence[3:4].add_label("predicted", "LOC", 0.9)

    report = seqmm.score_spans(
        references=[sentence.get_labels("ner")],
        predictions=[sentence.get_labels("predicted")],
        min_score=0.5,
    )

    assert report["span_micro_f1"] == 0.5


@pytest.mark.parametrize("row_kind", ["sentence", "spans"])
def test_score_spans_raises_on_several_layers(sentence, row_kind):
    sentence[0:2].add_label("predicted", "LOC")

    with pytest.raises(seqmm.InputError, match=r"'ner', 'predicted'.*get_labels") as error:
        score_travel_rows(ROW_GETTERS[row_kind](sentence, "predicted"))

    assert error.value.code == "multiple_flair_layers"


def test_score_spans_raises_on_a_span_without_a_label(sentence):
    with pytest.raises(seqmm.InputError, match="'Holt left'") as error:
        score_travel_rows([sentence[1:3]])

    assert error.value.code == "flair_label_count"


def test_score_spans_raises_on_the_label_of_a_whole_sentence(sentence_class):
    sentence = sentence_class(TRAVEL_TEXT)
    sentence.add_label("topic", "news")

    with pytest.raises(seqmm.InputError, match="'news'") as error:
        score_travel_rows(sentence)

    assert error.value.code == "flair_label_without_span"
