"""Standoff spans, which are stored separately from their text, as in brat and PubTator."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow_lines import build_integer_array


class StandoffSpan(NamedTuple):
    """A span's character offsets and label, with the text that it quotes, if any."""

    start: int
    end: int
    label: str
    text: str | None


def build_span_column(
    row_offsets: np.ndarray,
    starts: pa.Int64Array,
    ends: pa.Int64Array,
    labels: pa.StringArray,
    quoted_texts: pa.StringArray,
) -> pa.LargeListArray:
    """Group flat span fields into a list of structs for each row. An empty quote becomes null."""
    has_text = pc.binary_length(quoted_texts).cast(pa.bool_())
    nulls = pa.nulls(len(quoted_texts), quoted_texts.type)
    nullable_texts = pc.if_else(has_text, quoted_texts, nulls)
    spans = pa.StructArray.from_arrays([starts, ends, labels, nullable_texts], StandoffSpan._fields)
    return pa.LargeListArray.from_arrays(build_integer_array(row_offsets), spans)


def matches_quoted_texts(text: str, spans: Iterable[StandoffSpan]) -> bool:
    """Return whether `text` has each span's quoted text at that span's offsets."""
    return all(span.text == text[span.start : span.end] for span in spans if span.text)
