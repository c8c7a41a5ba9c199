"""Correction of responses that list the type before the text, as {"PER": "Ada"} does."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .ragged_spans import RaggedSpans, factorize_span_labels
from .roles import PREDICTIONS

_SWAPPED_PAIRS_AMBIGUITY = "lists each type before its text, and was scored in that order"
_LATIN_WORD_CHARACTER = "[A-Za-z0-9]"


def orient_mention_pairs(spans: RaggedSpans, texts: Sequence[str | None]) -> RaggedSpans:
    """Swap the text and the type in each row of pairs where more types than texts are in the text.

    Only `spans.pair_rows` are considered, because the keys of other mentions state their order.
    """
    if not spans.pair_rows or spans.texts is None:
        return spans
    categories = spans.labels.categories or ()
    labels = [categories[code] for code in spans.labels.values.tolist()]
    mention_texts: list[Any] = list(spans.texts)
    row_offsets = spans.labels.row_offsets.tolist()
    swapped_rows = {}
    for row_index in spans.pair_rows:
        row = slice(row_offsets[row_index], row_offsets[row_index + 1])
        row_labels = labels[row]
        if _has_swapped_pairs(mention_texts[row], row_labels, texts[row_index] or ""):
            labels[row] = mention_texts[row]
            mention_texts[row] = row_labels
            swapped_rows[row_index] = _SWAPPED_PAIRS_AMBIGUITY
    if not swapped_rows:
        return spans
    return replace(
        spans,
        labels=factorize_span_labels(labels, spans.labels.row_offsets, PREDICTIONS),
        texts=mention_texts,
        ambiguous_rows=dict(sorted((swapped_rows | spans.ambiguous_rows).items())),
    )


def _has_swapped_pairs(mention_texts: list[object], labels: list[object], text: str) -> bool:
    """Compare how many distinct labels and mentions occur. The comparison favors the mentions."""
    label_count = sum(_contains_word(text, str(label)) for label in set(labels))
    if not label_count:
        return False
    folded_text = _normalize_for_search(text)
    folded_mentions = {_normalize_for_search(str(mention)) for mention in mention_texts}
    mention_count = sum(mention in folded_text for mention in folded_mentions)
    return label_count > mention_count


def _contains_word(text: str, word: str) -> bool:
    """Return whether `word` occurs in `text`, and not only as "ORG" does in "GEORGE"."""
    if word not in text:
        return False
    pattern = f"(?<!{_LATIN_WORD_CHARACTER}){re.escape(word)}(?!{_LATIN_WORD_CHARACTER})"
    return re.search(pattern, text) is not None


def _normalize_for_search(text: str) -> str:
    return "".join(text.casefold().split())
