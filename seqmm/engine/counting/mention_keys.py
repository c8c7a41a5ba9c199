"""The normal form of a mention. Two mentions are equal if their keys are equal."""

import re
import unicodedata
from functools import partial

import numpy as np

# Straight, curly, low and angle quotation marks, primes, accents that are used as apostrophes, and
# the CJK and fullwidth marks. A run is one mark, as in the Penn Treebank's `` and ''.
_QUOTATION_MARKS = re.compile(
    "[\"'`\u00ab\u00b4\u00bb\u02bc\u2018-\u201f\u2032\u2033\u2039\u203a"
    "\u300c-\u300f\u301d-\u301f\uff02\uff07\uff40\uff62\uff63]+"
)


def compute_mention_key(text: str, normalize_mentions: bool, ignore_whitespace: bool) -> str:
    """Return the key of one mention. Canonically equivalent texts always have the same key."""
    if normalize_mentions:
        text = _QUOTATION_MARKS.sub("'", text)
        # A compatibility form can contain capitals, and case folding can decompose a character.
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
        text = " ".join(text.split())
    if ignore_whitespace:
        text = "".join(text.split())
    return unicodedata.normalize("NFC", text)


def compute_mention_keys(
    texts: list[str], normalize_mentions: bool, ignore_whitespace_mask: np.ndarray
) -> list[str]:
    """Return the key of each of `texts`. The mask has the shape (text count,)."""
    if not normalize_mentions and not ignore_whitespace_mask.any():
        return list(map(partial(unicodedata.normalize, "NFC"), texts))
    return [
        compute_mention_key(text, normalize_mentions, ignore_whitespace)
        for text, ignore_whitespace in zip(texts, ignore_whitespace_mask.tolist(), strict=True)
    ]
