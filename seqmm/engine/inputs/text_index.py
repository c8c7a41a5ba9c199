"""Character-level lookup in the texts of a batch: whitespace, UTF-16 units, tokens and mentions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..exceptions import LocatedError
from ..messages import format_value
from .containers import UnwrappedRows, compute_row_lengths, flatten_rows
from .ragged import compute_row_offsets, find_row_indices

NOT_FOUND = -1  # as `str.find` returns

_MAX_WHITESPACE_CODE_POINT = 0x3000
# Whether each code point is whitespace. The last entry is False and serves all higher code points.
_WHITESPACE_TABLE = np.char.isspace(
    np.arange(_MAX_WHITESPACE_CODE_POINT + 2, dtype=np.uint32).view("U1")
)
_MAX_BMP_CODE_POINT = 0xFFFF
# With more distinct mentions than this, one scan of the text is faster than a search for each.
_MAX_INDIVIDUAL_SEARCHES = 300
_TEXT_EXCERPT_LENGTH = 40


class TextIndex:
    """The texts of a batch as one array of code points, with a newline after each row.

    An index refers to `code_points`, and an offset is relative to the start of a row.

    Attributes:
        strings: The text of each row, which is empty if it is unknown.
        known_mask: Shape (row count,). Whether each row's text is known.
        lengths: Shape (row count,). The length of each text.
        row_offsets: Shape (row count + 1,). The index at which each row starts.
        code_points: Shape (row_offsets[-1],). It is uint8 for ASCII texts, and otherwise uint32.
    """

    def __init__(self, texts: Sequence[str | None]) -> None:
        self.known_mask = np.array([text is not None for text in texts], bool)
        self.strings = [text or "" for text in texts]
        self.lengths = compute_row_lengths(self.strings)
        self.row_offsets = compute_row_offsets(self.lengths + 1)
        self.code_points = _encode_code_points("\n".join([*self.strings, ""]))

    @cached_property
    def non_whitespace_indices(self) -> np.ndarray:
        """The sorted indices of all characters that are not whitespace."""
        return (~is_whitespace(self.code_points)).nonzero()[0]

    @cached_property
    def astral_indices(self) -> np.ndarray:
        """The sorted indices of the characters that need two UTF-16 code units, such as emoji."""
        return (self.code_points > np.uint32(_MAX_BMP_CODE_POINT)).nonzero()[0]

    def trim_whitespace(
        self, start_indices: np.ndarray, end_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return span bounds without leading and trailing whitespace. Blank spans are unchanged."""
        padded_mask = is_whitespace(self.code_points[start_indices])
        padded_mask |= is_whitespace(self.code_points[end_indices - 1])
        if not padded_mask.any():
            return start_indices, end_indices

        non_whitespace = self.non_whitespace_indices
        start_ranks = non_whitespace.searchsorted(start_indices)
        end_ranks = non_whitespace.searchsorted(end_indices)
        span_indices = (padded_mask & (start_ranks < end_ranks)).nonzero()[0]
        trimmed_starts = start_indices.copy()
        trimmed_ends = end_indices.copy()
        trimmed_starts[span_indices] = non_whitespace[start_ranks[span_indices]]
        trimmed_ends[span_indices] = non_whitespace[end_ranks[span_indices] - 1] + 1
        return trimmed_starts, trimmed_ends

    def convert_utf16_offsets(self, row_indices: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Convert `offsets` in the rows `row_indices` from UTF-16 code units to characters."""
        row_starts = self.row_offsets[row_indices]
        astral_counts_before_row = self.astral_indices.searchsorted(row_starts)
        # A UTF-16 index exceeds the character index by the number of earlier astral characters.
        utf16_indices = row_starts + astral_counts_before_row + offsets
        astral_utf16_indices = self.astral_indices + np.arange(len(self.astral_indices))
        astral_counts_before_offset = astral_utf16_indices.searchsorted(utf16_indices)
        return offsets - (astral_counts_before_offset - astral_counts_before_row)

    def is_inside_word(self, row_indices: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Return whether each offset is between two cased letters.

        Uncased scripts are excluded, because many of them do not separate words.
        """
        indices = self.row_offsets[row_indices] + offsets
        neighbors = self.code_points.take([indices - 1, indices], mode="wrap")
        characters = neighbors.astype(np.uint32).view("U1")
        cased_before, cased_after = np.char.isupper(characters) | np.char.islower(characters)
        return cased_before & cased_after

    def locate_tokens(self, tokens: UnwrappedRows, role: str) -> tuple[np.ndarray, np.ndarray]:
        """Find the tokens of each row in its text, in order.

        Returns:
            The start index and the exclusive end index of each token. Shape (token count,).

        Raises:
            LocatedError: If a token does not occur in its text. The error names `role`.
        """
        token_row_offsets = compute_row_offsets(compute_row_lengths(tokens))
        flat_tokens = flatten_rows(tokens)
        if set(map(type, flat_tokens)) != {str}:
            flat_tokens = list(map(str, flat_tokens))

        # Most texts differ from their concatenated tokens only in whitespace, and need no search.
        # A rank is an index that counts only non-whitespace characters.
        token_code_points = _encode_code_points("".join(flat_tokens))
        non_whitespace_mask = ~is_whitespace(token_code_points)
        token_bounds = compute_row_offsets(compute_row_lengths(flat_tokens))
        token_ranks = compute_row_offsets(non_whitespace_mask)[token_bounds]
        token_row_ranks = token_ranks.take(token_row_offsets)
        text_row_ranks = self.non_whitespace_indices.searchsorted(self.row_offsets)
        equal_mask = self._compare_without_whitespace(
            token_code_points[non_whitespace_mask],
            np.diff(token_row_ranks),
            np.diff(text_row_ranks),
        )

        rank_shifts = (text_row_ranks - token_row_ranks)[:-1]
        start_ranks = token_ranks[:-1] + rank_shifts.repeat(np.diff(token_row_offsets))
        last_ranks = start_ranks + np.diff(token_ranks) - 1
        index_by_rank = np.append(self.non_whitespace_indices, len(self.code_points))
        start_indices = index_by_rank.take(start_ranks, mode="clip")
        end_indices = index_by_rank.take(last_ranks, mode="clip") + 1

        for row_index in (~equal_mask).nonzero()[0].tolist():
            row = slice(token_row_offsets[row_index], token_row_offsets[row_index + 1])
            starts, ends = self._search_tokens(flat_tokens[row], row_index, role)
            start_indices[row] = np.array(starts, np.int64) + self.row_offsets[row_index]
            end_indices[row] = np.array(ends, np.int64) + self.row_offsets[row_index]
        return start_indices, end_indices

    def _compare_without_whitespace(
        self, token_code_points: np.ndarray, token_lengths: np.ndarray, text_lengths: np.ndarray
    ) -> np.ndarray:
        """Return whether each row's tokens have the same non-whitespace characters as its text.

        `token_code_points` contains those characters of all tokens. `token_lengths` and
        `text_lengths` count them in each row, and have the shape (row count,).
        """
        equal_mask = token_lengths == text_lengths
        text_code_points = self.code_points.take(self.non_whitespace_indices)
        text_code_points = text_code_points[equal_mask.repeat(text_lengths)]
        token_code_points = token_code_points[equal_mask.repeat(token_lengths)]
        mismatch_indices = (token_code_points != text_code_points).nonzero()[0]

        compared_rows = equal_mask.nonzero()[0]
        compared_row_offsets = compute_row_offsets(text_lengths[compared_rows])
        mismatched_rows = compared_rows[find_row_indices(compared_row_offsets, mismatch_indices)]
        equal_mask[mismatched_rows] = False
        return equal_mask

    def _search_tokens(
        self, tokens: list[str], row_index: int, role: str
    ) -> tuple[list[int], list[int]]:
        """Search one text for each token in turn, and return the start and end offsets."""
        text = self.strings[row_index]
        starts = []
        ends = []
        cursor = 0
        for position, token in enumerate(map(str.strip, tokens)):
            start = text.find(token, cursor)
            # The search may skip text, but it must not then stop in the middle of an ASCII word.
            while start > cursor and text[start - 1 : start + 1].isalnum():
                if not text[start].isascii():
                    break
                start = text.find(token, start + 1)
            if start == NOT_FOUND:
                excerpt = text[cursor : cursor + _TEXT_EXCERPT_LENGTH]
                raise LocatedError(
                    role,
                    row_index,
                    position,
                    f"the token {format_value(token)} does not occur in the rest of its text,"
                    f" which starts with {format_value(excerpt)}.",
                    code="token_not_in_text",
                    hint="The tokens must have the spelling and the order that the text has.",
                )
            cursor = start + len(token)
            starts.append(start)
            ends.append(cursor)
        return starts, ends


def is_whitespace(code_points: np.ndarray) -> np.ndarray:
    """Return whether each code point is whitespace, in an array of the same shape."""
    return _WHITESPACE_TABLE.take(code_points, mode="clip")


def find_mention_offsets(
    texts: Sequence[str], row_indices: np.ndarray, mentions: np.ndarray
) -> np.ndarray:
    """Return the offset of each mention's first occurrence in its row's text, or `NOT_FOUND`.

    `row_indices` is sorted. It, `mentions` and the result have the shape (mention count,).
    """
    mention_counts = np.bincount(row_indices)
    scanned_mask = mention_counts[row_indices] > _MAX_INDIVIDUAL_SEARCHES
    offsets = np.empty(len(mentions), np.int64)
    searched_texts = map(texts.__getitem__, row_indices[~scanned_mask].tolist())
    offsets[~scanned_mask] = list(map(str.find, searched_texts, mentions[~scanned_mask]))

    row_offsets = compute_row_offsets(mention_counts)
    for row_index in (mention_counts > _MAX_INDIVIDUAL_SEARCHES).nonzero()[0].tolist():
        row = slice(row_offsets[row_index], row_offsets[row_index + 1])
        row_mentions = mentions[row].tolist()
        offset_by_mention = _find_first_offsets(texts[row_index], row_mentions)
        offsets[row] = list(map(offset_by_mention.__getitem__, row_mentions))
    return offsets


def _find_first_offsets(text: str, mentions: list[str]) -> dict[str, int]:
    """Map each mention to the offset of its first occurrence in `text`, or to `NOT_FOUND`.

    A search for each of many mentions in a long text would take quadratic time, so mentions of
    similar length are found together, in one scan.
    """
    remaining = list(dict.fromkeys(mentions))
    if len(remaining) <= _MAX_INDIVIDUAL_SEARCHES:
        return {mention: text.find(mention) for mention in remaining}

    initials = _encode_code_points("".join({mention[:1] for mention in remaining}))
    candidate_offsets = np.isin(_encode_code_points(text), initials).nonzero()[0].tolist()
    offset_by_mention = {}
    remaining.sort(key=len, reverse=True)
    while len(remaining) > _MAX_INDIVIDUAL_SEARCHES:
        max_length = 2 * len(remaining[-1])
        similar_mentions = []
        while remaining and len(remaining[-1]) <= max_length:
            similar_mentions.append(remaining.pop())
        offset_by_mention.update(_scan_for_mentions(text, similar_mentions, candidate_offsets))
    for mention in remaining:
        offset_by_mention[mention] = text.find(mention)
    return offset_by_mention


def _scan_for_mentions(
    text: str, mentions: list[str], candidate_offsets: list[int]
) -> dict[str, int]:
    """Find `mentions`, which are sorted by length, by their prefixes at `candidate_offsets`."""
    prefix_length = len(mentions[0])
    lengths_by_prefix: dict[str, tuple[int, ...]] = {}
    for mention in mentions:
        prefix = mention[:prefix_length]
        lengths = lengths_by_prefix.get(prefix, ())
        if len(mention) not in lengths:
            lengths_by_prefix[prefix] = (*lengths, len(mention))

    offset_by_mention = dict.fromkeys(mentions, NOT_FOUND)
    for offset in reversed(candidate_offsets):  # Earlier occurrences overwrite later ones.
        for length in lengths_by_prefix.get(text[offset : offset + prefix_length], ()):
            substring = text[offset : offset + length]
            if substring in offset_by_mention:
                offset_by_mention[substring] = offset
    return offset_by_mention


def _encode_code_points(text: str) -> np.ndarray:
    """Return the code point of each character: as uint8 for ASCII, and otherwise as uint32."""
    if text.isascii():
        return np.frombuffer(text.encode(), np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
