"""Model-labelled samples and Hypothesis strategies that the tests of span input share."""

from hypothesis import strategies as st

import seqmm

# A text in which one name occurs twice.
NAME_TEXT = "Ana Silva met Ana in New York."
NAME_SPANS = [(0, 9, "PER"), (14, 17, "PER"), (21, 29, "LOC")]

# A text with one span of each type.
TRAVEL_TEXT = "Ansa Holt left Varnia."
TRAVEL_SPANS = [(0, 9, "PER"), (15, 21, "LOC")]


def score_travel_rows(*predictions):
    """Score each of `predictions` as one row, against `TRAVEL_SPANS` in `TRAVEL_TEXT`."""
    row_count = len(predictions)
    return seqmm.score_spans(
        references=[TRAVEL_SPANS] * row_count,
        predictions=list(predictions),
        texts=[TRAVEL_TEXT] * row_count,
    )


def generate_spans(max_start, max_length, types):
    """Return a strategy for (start, end, type) triples."""
    return st.builds(
        lambda start, length, span_type: (start, start + length, span_type),
        st.integers(0, max_start),
        st.integers(1, max_length),
        st.sampled_from(types),
    )


def generate_batches(row_strategy, max_rows):
    """Return a strategy for (references, predictions), which have the same number of rows."""
    row_pairs = st.lists(st.tuples(row_strategy, row_strategy), min_size=1, max_size=max_rows)
    return row_pairs.map(_split_row_pairs)


def _split_row_pairs(row_pairs):
    references, predictions = zip(*row_pairs, strict=True)
    return list(references), list(predictions)


def convert_to_dicts(spans):
    """Convert (start, end, label) triples to dicts."""
    return [{"start": start, "end": end, "label": label} for start, end, label in spans]


# The axis is short, so that spans are often nested, overlapping or repeated.
OVERLAPPING_SPAN_BATCHES = generate_batches(
    st.lists(generate_spans(max_start=8, max_length=4, types="xyz"), max_size=6), max_rows=3
)
