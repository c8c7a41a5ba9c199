"""Checks of the text that a span with offsets quotes: against its row's text, or other spans."""

import numpy as np

from ..exceptions import LocatedError
from ..inputs.roles import PREDICTIONS, REFERENCES
from ..messages import format_value
from .mention_keys import compute_mention_key
from .row_spans import RowSpanArray

_MISQUOTE_HINTS = ("Correct the offsets.", "To match spans by text, set `ignore_offsets=True`.")


def compute_misquoted_mask(
    spans: RowSpanArray, row_texts: list[str], normalize_mentions: bool
) -> np.ndarray:
    """Return whether each span quotes a text that differs from the text at its offsets."""
    if spans.texts is None:
        return np.zeros(len(spans.row_indices), bool)
    substrings = np.array(spans.extract_substrings(row_texts), object)
    return _compare_quotes(spans.texts, substrings, normalize_mentions)


def check_quotes_match_texts(
    spans: RowSpanArray,
    indices: np.ndarray,
    role: str,
    row_texts: list[str],
    normalize_mentions: bool,
) -> None:
    """Check that each span at `indices` quotes nothing, or the text at its offsets."""
    if spans.texts is None:
        return
    misquoted_mask = compute_misquoted_mask(spans.take(indices), row_texts, normalize_mentions)
    if not misquoted_mask.any():
        return
    index = indices[misquoted_mask.argmax()]
    row_index, position = spans.locate(index)
    substring = row_texts[row_index][spans.starts[index] : spans.ends[index]]
    raise LocatedError(
        role,
        row_index,
        position,
        f"the span quotes {format_value(spans.texts[index])}, but the text at its offsets is"
        f" {format_value(substring)}.",
        code="quoted_text_mismatch",
        hint=_MISQUOTE_HINTS,
    )


def check_quotes_agree(
    references: RowSpanArray,
    predictions: RowSpanArray,
    known_mask: np.ndarray,
    normalize_mentions: bool,
) -> None:
    """Check that spans with equal offsets quote the same text, in the rows without a text.

    `known_mask` has the shape (row count,), and says whether each row's text is known.
    """
    if references.texts is None and predictions.texts is None:
        return
    spans = references.concatenate(predictions)
    assert spans.texts is not None
    indices = (~known_mask[spans.row_indices]).nonzero()[0]
    indices = indices[np.array([text is not None for text in spans.texts[indices]], bool)]
    # The sort is stable, so at equal offsets the references precede the predictions.
    bounds = np.array([spans.ends, spans.starts, spans.row_indices])[:, indices]
    order = np.lexsort(bounds)
    repeat_ranks = np.flatnonzero(~np.diff(bounds[:, order]).any(axis=0))
    first_indices = indices[order[repeat_ranks]]
    second_indices = indices[order[repeat_ranks + 1]]
    conflict_mask = _compare_quotes(
        spans.texts[first_indices], spans.texts[second_indices], normalize_mentions
    )
    if not conflict_mask.any():
        return

    first_index = first_indices[conflict_mask.argmax()]
    second_index = second_indices[conflict_mask.argmax()]
    reference_count = len(references.row_indices)
    first_role = REFERENCES if first_index < reference_count else PREDICTIONS
    if second_index < reference_count:
        role = REFERENCES
        location = references.locate(second_index)
    else:
        role = PREDICTIONS
        location = predictions.locate(second_index - reference_count)
    raise LocatedError(
        role,
        *location,
        f"the span quotes {format_value(spans.texts[second_index])}, but a span of the"
        f" {first_role} with the same offsets quotes {format_value(spans.texts[first_index])}.",
        code="conflicting_quoted_texts",
        hint=["Check that both inputs have the same texts in the same order.", *_MISQUOTE_HINTS],
    )


def _compare_quotes(
    quotes: np.ndarray, expected_texts: np.ndarray, normalize_mentions: bool
) -> np.ndarray:
    """Return whether each of `quotes` is not None and differs from its expected text."""
    different_mask = np.zeros(len(quotes), bool)
    for index in (quotes != expected_texts).nonzero()[0].tolist():
        if quotes[index] is not None:
            quote_key = _compute_quote_key(quotes[index], normalize_mentions)
            expected_key = _compute_quote_key(expected_texts[index], normalize_mentions)
            different_mask[index] = quote_key != expected_key
    return different_mask


def _compute_quote_key(text: str, normalize_mentions: bool) -> str:
    """Remove whitespace and double quotation marks, which some file formats do not preserve."""
    if not normalize_mentions:
        return compute_mention_key(text.replace('"', ""), False, ignore_whitespace=True)
    # Normalization turns every quotation mark into an apostrophe.
    return compute_mention_key(text, True, ignore_whitespace=True).replace("'", "")
