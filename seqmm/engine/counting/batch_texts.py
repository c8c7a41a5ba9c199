"""The texts and tokens of a batch, through which token positions become character offsets."""

import numpy as np

from ..exceptions import InputError
from ..inputs.auxiliary_inputs import join_tokens
from ..inputs.containers import UnwrappedRows
from ..inputs.roles import REFERENCES
from ..inputs.text_index import TextIndex


class BatchTexts:
    """The text and the tokens of each row, as far as they are known.

    Args:
        texts: The text of each row, or None for a row whose text was not passed.
        tokens_by_role: The tokens of both roles, or an empty dict.
        can_join_tokens: Whether a row without a text gets the references' tokens, joined by spaces.

    Attributes:
        index: The index of the texts, including the joined ones.
        joined_mask: Shape (row count,). Whether each row's text was built from its tokens.
    """

    def __init__(
        self,
        texts: list[str | None],
        tokens_by_role: dict[str, UnwrappedRows],
        can_join_tokens: bool,
    ) -> None:
        self.tokens_by_role = tokens_by_role
        self.joined_mask = np.zeros(len(texts), bool)
        if can_join_tokens and tokens_by_role and None in texts:
            self.joined_mask = np.array([text is None for text in texts], bool)
            joined_texts = join_tokens(tokens_by_role[REFERENCES])
            texts = [
                joined_text if text is None else text
                for text, joined_text in zip(texts, joined_texts, strict=True)
            ]
        self.index = TextIndex(texts)

    def require_tokens(self, role: str, reason: str) -> UnwrappedRows:
        """Return the tokens of `role`. If there are none, raise an error that gives `reason`."""
        if not self.tokens_by_role:
            raise InputError(
                f"The tokens of each sequence are required, because {reason}.",
                code="tokens_required",
                hint=[
                    "Pass the tokens of each sequence as `tokens`.",
                    "For a file or a dataset, set `token_column` to the column of tokens.",
                ],
            )
        return self.tokens_by_role[role]

    def locate_token_spans(
        self,
        role: str,
        row_indices: np.ndarray,
        start_indices: np.ndarray,
        last_indices: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and the end offsets, in characters, of spans of the tokens of `role`.

        All arrays have the shape (span count,). `start_indices` and `last_indices` are inclusive
        indices among the tokens of all rows.
        """
        token_starts, token_ends = self.index.locate_tokens(self.tokens_by_role[role], role)
        row_starts = self.index.row_offsets[row_indices]
        # A span of blank tokens has no characters of its own, so keep it in its row and non-empty.
        max_starts = np.maximum(self.index.lengths[row_indices] - 1, 0)
        starts = np.clip(token_starts[start_indices] - row_starts, 0, max_starts)
        ends = np.maximum(token_ends[last_indices] - row_starts, starts + 1)
        return starts, ends
