"""The README's table of how seqeval, scikit-learn, nervaluate and seqmm score each input."""

import pytest
import seqeval.metrics
import sklearn.metrics
from nervaluate import Evaluator

import seqmm
from seqmm.corpus import enable_option_inference

SPAN = {"start": 0, "end": 3, "label": "PER"}
MENTION = {"text": "Ana", "type": "PER"}
RAISES = None


def compute_seqeval_f1(reference, prediction):
    return seqeval.metrics.f1_score([reference], [prediction])


def compute_sklearn_f1(reference, prediction):
    return sklearn.metrics.f1_score(reference, prediction, average="micro")


def compute_nervaluate_f1(reference, prediction):
    results = Evaluator([reference], [prediction], ["PER"]).evaluate()
    return results["overall"]["strict"].f1


def compute_seqmm_f1(reference, prediction):
    """Return the span F1 if the input has spans, and otherwise the token F1."""
    tokens = ["Ana", "ran", "off"][: len(reference)]
    corpus = seqmm.Corpus(references=[reference], systems={"": [prediction]}, tokens=[tokens])
    report = enable_option_inference(corpus).report()
    return report.get("span_micro_f1", report.get("micro_f1"))


F1_FUNCTIONS = (compute_seqeval_f1, compute_sklearn_f1, compute_nervaluate_f1, compute_seqmm_f1)

# The reference, the prediction, and the expected result of each of `F1_FUNCTIONS`.
TABLE_ROWS = {
    "part-of-speech tags": (["NOUN", "VERB"], ["NOUN", "NOUN"], (0, 1 / 2, RAISES, 1 / 2)),
    "padded ids": ([1, 2, -100], [1, 2, 0], (RAISES, 2 / 3, RAISES, 1)),
    "misspelled type": (["B-PER", "O"], ["B-Per", "O"], (0, 1 / 2, 0, RAISES)),
    "BILOU tags": (["U-PER", "U-PER"], ["U-PER", "O"], (0, 1 / 2, RAISES, 2 / 3)),
    "offsets": ([SPAN], [SPAN], (RAISES, RAISES, 1, 1)),
    "tags against offsets": (["B-PER"], [SPAN], (RAISES, RAISES, RAISES, 1)),
    "mentions": ([MENTION], [MENTION], (RAISES, RAISES, RAISES, 1)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("reference", "prediction", "expected_results"), TABLE_ROWS.values(), ids=TABLE_ROWS
)
def test_each_library_gives_the_result_in_the_readme(reference, prediction, expected_results):
    for compute_f1, expected_f1 in zip(F1_FUNCTIONS, expected_results, strict=True):
        if expected_f1 is RAISES:
            with pytest.raises((ValueError, AttributeError, TypeError)):
                compute_f1(reference, prediction)
        else:
            assert compute_f1(reference, prediction) == pytest.approx(expected_f1)
