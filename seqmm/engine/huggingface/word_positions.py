"""Locates the subword that represents each word among the rows of an evaluation."""

from functools import cached_property

import numpy as np

from ..inputs.logits import NO_PREDICTION_ID
from ..inputs.ragged import RaggedArray, find_row_indices
from .evaluation_rows import EvaluationRows, build_subword_alignment_error
from .row_labels import RowLabels, hash_items, hash_ragged_rows
from .tokenized_dataset import TokenizedDataset
from .windows import WordStarts, select_max_context_starts
from .word_references import WordReferences

NO_SOURCE_ROW = -1  # The evaluation row of a dataset row that was not evaluated.


class WordAligner:
    """Maps the words of one dataset to positions in its rows.

    Args:
        tokenized: The dataset.
        references: What the predictions are scored against. With None, every word is required and
            no two examples are interchangeable.
        is_padded_right: Whether the rows are known to be padded on the right. Otherwise, rows
            without labels are skipped, because they have no anchor.

    Attributes:
        description: How messages refer to the dataset.
        labels: The labels that identify the rows.
        input_ids: (label_count,) The subword that has each label, or None if it is unknown.
        are_words_labeled: Whether every required word has a label where it is read.
    """

    def __init__(
        self,
        tokenized: TokenizedDataset,
        references: WordReferences | None = None,
        is_padded_right: bool = False,
    ) -> None:
        self.description = tokenized.dataset.description
        self.references = references
        labeled_indices = tokenized.labeled_mask.nonzero()[0]
        subword_labels = RaggedArray(tokenized.labels, tokenized.row_offsets)
        self.labels = RowLabels.from_indices(subword_labels, labeled_indices)
        self.input_ids = tokenized.take_input_ids(labeled_indices)
        self._example_indices = tokenized.example_indices
        self._complete_example_mask = tokenized.complete_example_mask
        self._word_row_offsets = tokenized.word_row_offsets

        starts = tokenized.word_starts
        required_word_mask = np.ones(tokenized.word_count, bool)
        if references is not None:
            required_word_mask = references.compute_scored_word_mask()
        starts = starts.take(required_word_mask[starts.word_indices])
        if not is_padded_right:
            starts = self._drop_unlabeled_rows(tokenized, starts)
        starts = select_max_context_starts(starts)

        # These have one item for each required word that some row contains.
        self._word_indices = starts.word_indices
        self._row_indices = starts.window_indices
        anchor_indices = tokenized.row_offsets[:-1] + self.labels.anchor_positions
        self._relative_positions = starts.subword_indices - anchor_indices[self._row_indices]
        label_indices = labeled_indices.searchsorted(starts.subword_indices)
        self._label_ranks = label_indices - self.labels.row_offsets[self._row_indices]
        self.are_words_labeled = bool(tokenized.labeled_mask[starts.subword_indices].all())

    @property
    def row_count(self) -> int:
        """The number of rows in the dataset."""
        return self.labels.row_count

    @cached_property
    def label_hashes(self) -> np.ndarray:
        """(row_count,) The hash of each row's labels."""
        return self.labels.compute_hashes()

    @cached_property
    def scoring_keys(self) -> np.ndarray:
        """(row_count,) Rows with equal keys can exchange their predictions without any effect.

        They are whole examples with the same references, whose words have the same positions.
        """
        row_numbers = np.arange(1, self.row_count + 1)
        if self.references is None:
            return row_numbers
        window_counts = np.bincount(self._example_indices)
        window_numbers = np.where(window_counts[self._example_indices] > 1, row_numbers, 0)

        example_indices = find_row_indices(self._word_row_offsets, self._word_indices)
        word_ids = self._word_indices - self._word_row_offsets[example_indices]
        position_hashes = hash_ragged_rows(
            self._word_indices.searchsorted(self._word_row_offsets),
            [word_ids, self._relative_positions, window_numbers[self._row_indices]],
        )
        example_hashes = hash_items([position_hashes, self.references.compute_hashes()])
        return hash_items([example_hashes[self._example_indices], window_numbers])

    def find_evaluated_examples(self, source_rows: np.ndarray) -> np.ndarray:
        """Return whether all windows of each example were evaluated, in shape (example_count,)."""
        example_mask = self._complete_example_mask.copy()
        example_mask[self._example_indices[source_rows == NO_SOURCE_ROW]] = False
        return example_mask

    def gather_predictions(self, rows: EvaluationRows, source_rows: np.ndarray) -> RaggedArray:
        """Return one row of predicted ids for each example, with one id for each word.

        Args:
            rows: The evaluation.
            source_rows: (row_count,) The index in `rows` of each dataset row, or `NO_SOURCE_ROW`.
        """
        word_indices = self._word_indices
        row_indices = self._row_indices
        offsets = self._get_offsets(rows)
        if (source_rows == NO_SOURCE_ROW).any():
            evaluated_mask = source_rows[row_indices] != NO_SOURCE_ROW
            word_indices = word_indices[evaluated_mask]
            row_indices = row_indices[evaluated_mask]
            offsets = offsets[evaluated_mask]

        indices = rows.anchor_indices[source_rows].take(row_indices)
        indices += offsets
        if rows.has_all_positions:
            row_offsets = rows.predicted_ids.row_offsets
            word_source_rows = source_rows[row_indices]
            is_before_row = (indices < row_offsets[word_source_rows]).any()
            if is_before_row or (indices >= row_offsets[word_source_rows + 1]).any():
                raise build_subword_alignment_error()

        ids = rows.predicted_ids.values.take(indices)
        word_count = self._word_row_offsets[-1]
        if len(ids) == word_count:
            return RaggedArray(ids, self._word_row_offsets)
        word_predictions = np.full(word_count, NO_PREDICTION_ID, np.result_type(ids, np.int16))
        word_predictions[word_indices] = ids
        return RaggedArray(word_predictions, self._word_row_offsets)

    def has_same_predictions(
        self, rows: EvaluationRows, row_indices: np.ndarray, source_rows: np.ndarray
    ) -> bool:
        """Return whether `source_rows` agree wherever one of the rows `row_indices` is read."""
        word_order, row_offsets = self._words_by_row
        word_ranges = [word_order[row_offsets[row] : row_offsets[row + 1]] for row in row_indices]
        offsets = np.unique(self._get_offsets(rows)[np.concatenate(word_ranges)])
        indices = rows.anchor_indices[source_rows, None] + offsets
        ids = rows.predicted_ids.values.take(indices, mode="clip")
        return bool((ids == ids[0]).all())

    @cached_property
    def _words_by_row(self) -> tuple[np.ndarray, np.ndarray]:
        """The order that sorts the required words by row, and the offset of each row in it."""
        word_order = self._row_indices.argsort(kind="stable")
        row_offsets = self._row_indices[word_order].searchsorted(np.arange(self.row_count + 1))
        return word_order, row_offsets

    def _get_offsets(self, rows: EvaluationRows) -> np.ndarray:
        """Return the distance of each required word from its row's anchor in the stored ids."""
        return self._relative_positions if rows.has_all_positions else self._label_ranks

    def _drop_unlabeled_rows(self, tokenized: TokenizedDataset, starts: WordStarts) -> WordStarts:
        """Return the `starts` in rows with labels, which must include every word of `starts`."""
        labeled_row_mask = np.diff(self.labels.row_offsets) > 0
        if labeled_row_mask.all():
            return starts
        anchored_starts = starts.take(labeled_row_mask[starts.window_indices])
        dropped_mask = ~np.isin(starts.word_indices, anchored_starts.word_indices)
        if dropped_mask.any():
            raise tokenized.dataset.build_row_error(
                starts.window_indices[dropped_mask.argmax()],
                "every label is masked, so the row's words cannot be distinguished from padding.",
                code="unlabeled_row",
                hint="Label the row, or remove it from the dataset.",
            )
        return anchored_starts
