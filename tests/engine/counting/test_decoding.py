"""Decoding of tags into spans, against seqeval and against exhaustive encodings."""

from itertools import product

import pytest
import seqeval.scheme
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import classification_report

import seqmm
from tests.engine.span_samples import generate_batches
from tests.support.oracles import decode_with_seqeval

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

SPAN_TYPES = "xy"
PREFIXES_BY_SCHEME = {
    "IOB1": "BI",
    "IOB2": "BI",
    "IOE1": "IE",
    "IOE2": "IE",
    "IOBES": "BIES",
    "BILOU": "BILU",
}
SCHEMES = [*PREFIXES_BY_SCHEME, "BMES"]


def list_tags(scheme):
    typed_tags = map("-".join, product(PREFIXES_BY_SCHEME[scheme], SPAN_TYPES))
    return ["O", *typed_tags]


def list_tag_sequences(scheme, max_length=5):
    """Return every sequence of the scheme's tags, valid or not, in ascending order of length."""
    sequences = []
    for length in range(1, max_length + 1):
        sequences += map(list, product(list_tags(scheme), repeat=length))
    return sequences


def list_span_layouts(length, start=0):
    """Return every list of non-overlapping (start, end, type) spans on `length` tokens."""
    if start == length:
        return [[]]
    layouts = list_span_layouts(length, start + 1)
    for span_type, end in product(SPAN_TYPES, range(start + 1, length + 1)):
        for later_spans in list_span_layouts(length, end):
            layouts.append([(start, end, span_type), *later_spans])
    return layouts


def encode_spans(spans, length, scheme):
    """Encode `spans` as a valid sequence of `length` tags."""
    typed_starts = {(start, span_type) for start, _, span_type in spans}
    typed_ends = {(end, span_type) for _, end, span_type in spans}
    tags = ["O"] * length
    for start, end, span_type in spans:
        follows_same_type = (start, span_type) in typed_ends
        precedes_same_type = (end, span_type) in typed_starts
        first, middle, last, single = {
            "IOB1": "BIIB" if follows_same_type else "IIII",
            "IOB2": "BIIB",
            "IOE1": "IIEE" if precedes_same_type else "IIII",
            "IOE2": "IIEE",
            "IOBES": "BIES",
            "BILOU": "BILU",
            "BMES": "BMES",
        }[scheme]
        span_length = end - start
        prefixes = single if span_length == 1 else first + middle * (span_length - 2) + last
        tags[start:end] = [f"{prefix}-{span_type}" for prefix in prefixes]
    return tags


def decode_with_seqmm(sequences, **options):
    """Return (row index, type, start, end) tuples, as the mistakes of a tagger that predicts O."""
    predictions = [["O"] * len(row) for row in sequences]
    mistakes = seqmm.errors(references=sequences, predictions=predictions, spans=True, **options)
    return [
        (mistake.sequence, mistake.reference, mistake.reference_start, mistake.reference_end)
        for mistake in mistakes
    ]


def decode_strictly_with_seqeval(sequences, scheme):
    rows = seqeval.scheme.Entities(sequences, getattr(seqeval.scheme, scheme)).entities
    return [entity.to_tuple() for row in rows for entity in row]


def decode_leniently_with_seqeval(sequences):
    spans = []
    for row_index, tags in enumerate(sequences):
        for span_type, start, last_index in decode_with_seqeval(tags):
            spans.append((row_index, span_type, start, last_index + 1))
    return spans


@pytest.mark.parametrize("scheme", ["IOB1", "IOB2", "IOE2", "IOBES", "BILOU"])
def test_strict_decoding_equals_seqeval_on_all_short_sequences(scheme):
    sequences = list_tag_sequences(scheme)

    spans = decode_with_seqmm(sequences, scheme=scheme, mode="strict")

    assert spans == decode_strictly_with_seqeval(sequences, scheme)


def test_lenient_decoding_equals_seqeval_on_all_short_sequences():
    sequences = list_tag_sequences("IOBES")

    assert decode_with_seqmm(sequences) == decode_leniently_with_seqeval(sequences)


@pytest.mark.parametrize("prefixes", ["BILU", "BMEW", "bies"])
def test_lenient_decoding_accepts_equivalent_prefixes_with_underscores(prefixes):
    sequences = list_tag_sequences("IOBES", max_length=4)
    translation = str.maketrans("BIES-", f"{prefixes}_")
    translated_sequences = [[tag.translate(translation) for tag in row] for row in sequences]

    assert decode_with_seqmm(translated_sequences) == decode_leniently_with_seqeval(sequences)


@pytest.mark.parametrize("mode", ["strict", "lenient"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_valid_sequence_decodes_to_its_spans(scheme, mode):
    length = 6
    sequences = []
    expected_spans = []
    for row_index, spans in enumerate(list_span_layouts(length)):
        sequences.append(encode_spans(spans, length, scheme))
        expected_spans += [(row_index, span_type, start, end) for start, end, span_type in spans]

    report = seqmm.score(references=sequences, predictions=sequences, scheme=scheme, mode=mode)

    assert decode_with_seqmm(sequences, scheme=scheme, mode=mode) == expected_spans
    assert report["span_malformed_references"] == 0


def test_strict_ioe1_adds_only_single_token_spans_to_those_of_seqeval():
    sequences = list_tag_sequences("IOE1")

    spans = set(decode_with_seqmm(sequences, scheme="IOE1", mode="strict"))
    seqeval_spans = set(decode_strictly_with_seqeval(sequences, "IOE1"))

    assert seqeval_spans < spans
    for row_index, _, start, _ in spans - seqeval_spans:
        assert sequences[row_index][start].startswith("E")


@given(st.data(), st.sampled_from(["IOB1", "IOB2", "IOE2", "IOBES"]), st.booleans(), st.booleans())
def test_span_scores_equal_seqeval_classification_report(data, scheme, is_strict, suffix):
    tags = st.sampled_from([tag[::-1] if suffix else tag for tag in list_tags(scheme)])
    rows = data.draw(st.lists(st.lists(st.tuples(tags, tags), min_size=1), min_size=1, max_size=4))
    references = [[reference for reference, _ in row] for row in rows]
    predictions = [[prediction for _, prediction in row] for row in rows]
    options = {"suffix": suffix, "zero_division": 0}
    if is_strict:
        options |= {"mode": "strict", "scheme": getattr(seqeval.scheme, scheme)}

    report = seqmm.score(references=references, predictions=predictions, spans=True, **options)

    if not report.span_types:
        assert report["span_micro_f1"] == 0
        assert report["span_macro_f1"] == 0
        return
    expected = classification_report(references, predictions, output_dict=True, **options)
    averages = {f"{name} avg": scores for name, scores in report.span_averages.items()}
    scores_by_name = report.span_types | averages
    assert scores_by_name.keys() == expected.keys()
    for name, scores in scores_by_name.items():
        assert scores.precision == pytest.approx(expected[name]["precision"], abs=1e-12)
        assert scores.recall == pytest.approx(expected[name]["recall"], abs=1e-12)
        assert scores.f1 == pytest.approx(expected[name]["f1-score"], abs=1e-12)
        assert scores.support == expected[name]["support"]


@given(
    generate_batches(st.sampled_from(list_span_layouts(5)), max_rows=5),
    st.sampled_from(SCHEMES),
    st.sampled_from(SCHEMES),
)
def test_span_scores_are_equal_for_all_schemes_and_for_offsets(
    batch, reference_scheme, prediction_scheme
):
    references, predictions = batch

    tag_report = seqmm.score(
        references=[encode_spans(spans, 5, reference_scheme) for spans in references],
        predictions=[encode_spans(spans, 5, prediction_scheme) for spans in predictions],
        partial=True,
    )
    offset_report = seqmm.score_spans(references=references, predictions=predictions, partial=True)

    assert offset_report.to_dict().items() <= tag_report.to_dict().items()
