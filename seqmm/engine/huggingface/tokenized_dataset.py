"""Parses and validates a tokenized dataset: the word of each subword, and the tag of each word."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..exceptions import InputError, emit_warnings
from ..inputs.auxiliary_inputs import check_token_counts
from ..inputs.column_names import ANY_TOKEN_NAME_PATTERN, REFERENCE_NAME_PATTERNS
from ..inputs.containers import convert_to_ragged
from ..inputs.factorization import factorize_ragged, factorize_values
from ..inputs.ragged import RaggedArray, compute_row_offsets
from ..messages import format_count, format_value, format_values
from ..options import Options
from .dataset_columns import DatasetColumns
from .row_labels import IGNORE_INDEX, compute_labeled_mask
from .windows import WordStarts, find_word_starts, select_max_context_starts
from .word_labels import map_tags_to_label_ids

if TYPE_CHECKING:
    import pyarrow

_TOKENIZE_HINT = "Alternatively, create the dataset with metric.tokenize."
_TRUNCATED_DATASET_HINTS = (
    "Keep the column of word-level tags, and set `reference_column` to it.",
    'To score only the words that have labels, set `reference_column="labels"`.',
)
# The columns that only `metric.tokenize` is expected to create together.
_WINDOW_COLUMNS = frozenset({"example_id", "word_count"})
_UNIQUE_ID_HINTS = (
    "Use a unique 'example_id' for each text, such as its index from map(..., with_indices=True).",
    "If you concatenated tokenized datasets, concatenate the raw datasets instead.",
)


def is_from_tokenize(dataset: DatasetColumns) -> bool:
    """Return whether `dataset` has the columns that `metric.tokenize` creates."""
    return _WINDOW_COLUMNS.issubset(dataset.columns)


class TokenizedDataset:
    """A dataset in which each row is one window of an example.

    Subword indices refer to the concatenated rows, and word indices to the concatenated examples.

    Attributes:
        dataset: The underlying columns.
        row_offsets: (row_count + 1,) The index of each row's first subword.
        labels: (subword_count,) The column "labels", or `IGNORE_INDEX` if there is none.
        labeled_mask: (subword_count,) True where `labels` is neither padding nor masked.
        example_indices: (row_count,) The example of each row.
        complete_example_mask: (example_count,) False for an example of `metric.tokenize` that has
            lost windows, for example to `Dataset.select`.
        word_row_offsets: (example_count + 1,) The index of each example's first word.
        word_starts: Where each word begins in each row.
    """

    def __init__(
        self, dataset: DatasetColumns, reference_column: str | None, options: Options
    ) -> None:
        self.dataset = dataset
        self._options = options
        self._requested_column = reference_column
        # The labels of `metric.tokenize` cover all words. Its other columns are only metadata.
        self._is_from_tokenize = is_from_tokenize(dataset)
        self._uses_labels_as_references = reference_column == "labels" or (
            reference_column is None and self._is_from_tokenize
        )

        word_ids = self._parse_word_ids()
        self.row_offsets = word_ids.row_offsets
        self.labels = self._parse_subword_column("labels")
        self.labeled_mask = compute_labeled_mask(self.labels, options)
        # "labels" is also a conventional name for word-level tags, so exclude it from selection.
        dataset.columns.pop("labels", None)
        self._word_column = self._find_word_column()
        self._tag_column = self._select_tag_column()

        # The word indices of `local_starts` are relative to their example.
        local_starts = find_word_starts(word_ids)
        self._check_word_order(local_starts)
        self.example_indices = self._compute_example_indices(local_starts)
        example_count = self.example_indices.max() + 1
        self._has_multiple_windows = example_count < len(word_ids)

        # (example_count,) The number of words up to the last one that occurs in a row.
        self._covered_word_counts = np.zeros(example_count, np.int64)
        start_example_indices = self.example_indices[local_starts.window_indices]
        np.maximum.at(
            self._covered_word_counts, start_example_indices, local_starts.word_indices + 1
        )

        self.word_row_offsets = compute_row_offsets(self._compute_word_counts())
        word_indices = local_starts.word_indices + self.word_row_offsets[start_example_indices]
        self.word_starts = local_starts._replace(word_indices=word_indices)
        if self._has_multiple_windows:
            self._check_overlaps()
        self.complete_example_mask = np.ones(example_count, bool)
        if reference_column is None and self._is_from_tokenize:
            self.complete_example_mask = self._find_complete_examples()

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.row_offsets) - 1

    @property
    def word_count(self) -> int:
        """The number of words in all examples, including those that were truncated."""
        return int(self.word_row_offsets[-1])

    def take_input_ids(self, subword_indices: np.ndarray) -> np.ndarray | None:
        """Return the input ids at `subword_indices`, or None if the dataset has none."""
        if "input_ids" not in self.dataset.columns:
            return None
        return self._input_ids[subword_indices].astype(np.int32)

    def take_example_values(self, column_name: str) -> "pyarrow.Array":
        """Return one element per example from a column that only its first window fills."""
        values = self.dataset.get_array(column_name)
        filled_rows = values.is_valid().to_numpy(zero_copy_only=False).nonzero()[0]
        _, row_indices = np.unique(self.example_indices, return_index=True)
        row_indices[self.example_indices[filled_rows]] = filled_rows
        return values.take(row_indices)

    def build_tags(self) -> RaggedArray:
        """Return the factorized tags of the words, with one row per example.

        They are taken from the column of word-level tags if there is one, or else from "labels".
        """
        labeled_start_mask = self.labeled_mask[self.word_starts.subword_indices]
        labeled_starts = select_max_context_starts(self.word_starts.take(labeled_start_mask))
        self._check_first_subwords_are_labeled(labeled_starts)
        if self._tag_column:
            return self._parse_tag_column(self._tag_column, labeled_starts)

        if not self._uses_labels_as_references:
            self._check_not_truncated()
        ignore_index = self._options.ignore_index
        fill_value = IGNORE_INDEX if ignore_index is None else ignore_index
        word_labels = np.full(self.word_count, fill_value)
        word_labels[labeled_starts.word_indices] = self.labels[labeled_starts.subword_indices]
        return factorize_ragged(RaggedArray(word_labels, self.word_row_offsets))

    @cached_property
    def _input_ids(self) -> np.ndarray:
        return self._parse_subword_column("input_ids")

    def _add_tokenize_hint(self, hints: Sequence[str]) -> list[str]:
        """Suggest `metric.tokenize`, unless a column shows that it may have created the dataset."""
        if _WINDOW_COLUMNS.isdisjoint(self.dataset.columns):
            return [*hints, _TOKENIZE_HINT]
        return list(hints)

    def _find_complete_examples(self) -> np.ndarray:
        """Return whether the rows contain every word of each example."""
        covered_mask = np.zeros(self.word_count, bool)
        covered_mask[self.word_starts.word_indices] = True
        covered_counts = np.diff(compute_row_offsets(covered_mask)[self.word_row_offsets])
        complete_mask = covered_counts == np.diff(self.word_row_offsets)
        if "example_text" in self.dataset.columns:
            texts = self.take_example_values("example_text")
            complete_mask &= texts.is_valid().to_numpy(zero_copy_only=False)
        return complete_mask

    def _parse_word_ids(self) -> RaggedArray:
        if "word_ids" not in self.dataset.columns:
            hint = "Pass the result of metric.tokenize(raw, tokenizer), not the raw dataset."
            if "input_ids" in self.dataset.columns:
                hint = "Keep or add the column 'word_ids', with each subword's word index or -1."
            raise InputError(
                f"There is no column 'word_ids' in {self.dataset.description}. The columns are"
                f" {self.dataset.format_column_names()}.",
                code="missing_word_ids",
                hint=hint,
            )
        word_ids = self.dataset.parse_integer_lists("word_ids")
        if len(word_ids) == 0:
            raise InputError(
                f"There are no rows in {self.dataset.description}.", code="empty_dataset"
            )
        return word_ids

    def _parse_subword_column(self, column_name: str) -> np.ndarray:
        """Return a column's values in the shape (subword_count,), or `IGNORE_INDEX` if absent."""
        if column_name not in self.dataset.columns:
            return np.full(self.row_offsets[-1], IGNORE_INDEX)
        column = self.dataset.parse_integer_lists(column_name)
        row_lengths = np.diff(column.row_offsets)
        expected_lengths = np.diff(self.row_offsets)
        mismatch_mask = row_lengths != expected_lengths
        if mismatch_mask.any():
            row_index = int(mismatch_mask.argmax())
            raise self.dataset.build_row_error(
                row_index,
                f"{column_name!r} has {format_count(row_lengths[row_index], 'value')}, but"
                f" 'word_ids' has {expected_lengths[row_index]:,}.",
                code="subword_count_mismatch",
                hint="Provide one value for each subword in both columns.",
            )
        return column.values

    def _find_word_column(self) -> str | None:
        if self._is_from_tokenize:
            return None
        subword_counts = np.diff(self.row_offsets)
        for column_name in self.dataset.find_list_columns(ANY_TOKEN_NAME_PATTERN):
            # A column such as "tokens" may contain the subwords. It is then as long as "word_ids".
            if (self.dataset.compute_list_lengths(column_name) != subword_counts).any():
                return column_name
        return None

    def _select_tag_column(self) -> str | None:
        if self._uses_labels_as_references:
            return None
        if self._requested_column is None:
            return _find_tag_column(self.dataset)
        if not self.dataset.is_list_column(self._requested_column):
            raise InputError(
                "`reference_column` must be the name of a column of lists, got"
                f" {format_value(self._requested_column)}. The columns are"
                f" {self.dataset.format_column_names()}.",
                code="list_column_not_found",
            )
        return self._requested_column

    def _check_word_order(self, local_starts: WordStarts) -> None:
        word_ids = local_starts.word_indices
        inner_start_mask = local_starts.left_context_lengths > 0
        decrease_mask = inner_start_mask & (np.diff(word_ids, prepend=0) < 0)
        if decrease_mask.any():
            index = decrease_mask.argmax()
            raise self.dataset.build_row_error(
                local_starts.window_indices[index],
                f"'word_ids' must be non-decreasing, got {word_ids[index]} after"
                f" {word_ids[index - 1]}.",
                code="decreasing_word_ids",
                hint="For a text pair, set 'word_ids' to -1 in the text that is not scored.",
            )

    def _compute_example_indices(self, local_starts: WordStarts) -> np.ndarray:
        """Return each row's example index. Examples are numbered by their first occurrence."""
        if "example_id" not in self.dataset.columns:
            self._check_rows_start_at_first_word(local_starts)
            return np.arange(self.row_count)

        example_ids = self.dataset.get_array("example_id").to_pylist()
        example_indices, distinct_ids = factorize_values(example_ids, "example_id")
        if None in distinct_ids:
            missing_mask = example_indices == distinct_ids.index(None)
            raise self.dataset.build_row_error(
                int(missing_mask.argmax()),
                "'example_id' has no value.",
                code="missing_example_id",
                hint="Set 'example_id' in every row.",
            )
        return example_indices

    def _check_rows_start_at_first_word(self, local_starts: WordStarts) -> None:
        """Check that no row continues another row, which would require "example_id"."""
        row_start_mask = local_starts.left_context_lengths == 0
        late_starts = local_starts.take(row_start_mask & (local_starts.word_indices > 0))
        row_indices = late_starts.window_indices.tolist()
        first_word_ids = late_starts.word_indices.tolist()
        words = self.dataset.get_array(self._word_column) if self._word_column else None

        for row_index, first_word_id in zip(row_indices, first_word_ids, strict=True):
            if words is not None:
                # A tokenizer may produce no subword for a word such as a zero-width space.
                skipped_text = "".join(words[row_index].as_py()[:first_word_id])
                if not any(character.isalnum() for character in skipped_text):
                    continue
            raise self.dataset.build_row_error(
                row_index,
                f"'word_ids' starts at word {first_word_id}, as in a later window of a text, but"
                " there is no column 'example_id'.",
                code="windows_without_example_id",
                hint="Keep or add a column 'example_id' with the id of each text.",
            )

    def _compute_word_counts(self) -> np.ndarray:
        """Return the number of words in each example, from a column or else from "word_ids"."""
        column_name = self._tag_column or self._word_column
        if column_name and not self._uses_labels_as_references:
            counts_by_row = self.dataset.compute_list_lengths(column_name)
        elif "word_count" in self.dataset.columns:
            column_name = "word_count"
            counts_by_row = self.dataset.get_array(column_name).to_numpy()
        else:
            return self._covered_word_counts

        word_counts = np.zeros_like(self._covered_word_counts)
        word_counts[self.example_indices] = counts_by_row
        example_counts_by_row = word_counts[self.example_indices]
        covered_counts_by_row = self._covered_word_counts[self.example_indices]
        inconsistent_mask = counts_by_row != example_counts_by_row
        mismatch_mask = inconsistent_mask | (counts_by_row < covered_counts_by_row)
        if not mismatch_mask.any():
            return word_counts

        row_index = int(mismatch_mask.argmax())
        if inconsistent_mask[row_index]:
            conflict = f"another row of its example implies {example_counts_by_row[row_index]:,}"
        else:
            conflict = f"the 'word_ids' of its example imply {covered_counts_by_row[row_index]:,}"
        raise self.dataset.build_row_error(
            row_index,
            f"{column_name!r} implies {format_count(counts_by_row[row_index], 'word')}, but"
            f" {conflict}.",
            code="word_count_mismatch",
            hint=[
                f"In every window, set {column_name!r} to its value for the entire text.",
                *_UNIQUE_ID_HINTS,
            ],
        )

    def _check_overlaps(self) -> None:
        """Check that the windows of an example agree, unlike different texts with the same id."""
        starts = self.word_starts
        best_starts = select_max_context_starts(starts)
        # Align the two, so that each start is compared with the best start of its word.
        best_starts = best_starts.take(best_starts.word_indices.searchsorted(starts.word_indices))

        # A window that begins inside a word has fewer of its subwords than the previous window.
        # Only the starts that are certainly a word's first subword can be compared.
        equal_length_mask = starts.subword_counts == best_starts.subword_counts
        same_beginning_mask = (best_starts.left_context_lengths == 0) & equal_length_mask
        comparable_mask = (starts.left_context_lengths > 0) | same_beginning_mask

        indices = starts.subword_indices
        best_indices = best_starts.subword_indices
        id_mismatch_mask = self._input_ids[indices] != self._input_ids[best_indices]
        both_labeled_mask = self.labeled_mask[indices] & self.labeled_mask[best_indices]
        label_mismatch_mask = self.labels[indices] != self.labels[best_indices]
        label_mismatch_mask &= both_labeled_mask

        conflict_mask = comparable_mask & (id_mismatch_mask | label_mismatch_mask)
        if conflict_mask.any():
            index = conflict_mask.argmax()
            raise self.dataset.build_row_error(
                starts.window_indices[index],
                f"row {best_starts.window_indices[index]} has the same 'example_id', but different"
                " subwords or labels for the same word.",
                code="conflicting_windows",
                hint=[*_UNIQUE_ID_HINTS, "Omit windows that lie entirely inside one word."],
            )

    def _check_first_subwords_are_labeled(self, labeled_starts: WordStarts) -> None:
        starts = self.word_starts
        cumulative_label_counts = compute_row_offsets(self.labeled_mask)
        end_indices = starts.subword_indices + starts.subword_counts
        any_label_mask = (
            cumulative_label_counts[end_indices] > cumulative_label_counts[starts.subword_indices]
        )
        first_label_mask = np.isin(starts.word_indices, labeled_starts.word_indices)
        invalid_rows = starts.window_indices[any_label_mask & ~first_label_mask]
        if len(invalid_rows):
            raise self.dataset.build_row_error(
                invalid_rows[0],
                "a word has a label on a later subword, but not on its first subword.",
                code="unlabeled_first_subword",
                hint="Label the first subword of each word, because only that subword is scored.",
            )

    def _check_not_truncated(self) -> None:
        """Check for truncated words, which cannot be counted as misses without their tags."""
        truncated_example_mask = np.diff(self.word_row_offsets) > self._covered_word_counts
        truncated_rows = truncated_example_mask[self.example_indices].nonzero()[0]
        if len(truncated_rows):
            raise self.dataset.build_row_error(
                truncated_rows[0],
                "the example is truncated, and no column has the tags of the removed words.",
                code="truncated_example",
                hint=self._add_tokenize_hint(_TRUNCATED_DATASET_HINTS),
            )
        has_word_counts = bool(self._word_column) or "word_count" in self.dataset.columns
        if has_word_counts or self._has_multiple_windows:
            return

        # The row lengths are the only evidence: truncated rows all have the maximum length.
        row_lengths = np.bincount(self.word_starts.window_indices, self.word_starts.subword_counts)
        longest_rows = (row_lengths == row_lengths.max()).nonzero()[0]
        error = self.dataset.build_row_error(
            longest_rows[0],
            "the example may be truncated, because it has the maximum length"
            f" ({format_count(len(longest_rows), 'row')} of that length) and no column shows its"
            " number of words.",
            code="possibly_truncated_example",
            hint=self._add_tokenize_hint(_TRUNCATED_DATASET_HINTS),
        )
        if len(longest_rows) > 1:
            raise error
        emit_warnings([error.notice])

    def _parse_tag_column(self, column_name: str, labeled_starts: WordStarts) -> RaggedArray:
        """Return the factorized tags of `column_name`, after checking them against "labels".

        The column may number its classes differently from "labels". If it was selected by its
        name, it may also belong to another task.
        """
        if self._word_column and not self._requested_column:
            # The tags may have been truncated together with the subwords.
            word_counts = self.dataset.compute_list_lengths(self._word_column)
            tag_counts = self.dataset.compute_list_lengths(column_name)
            location = f"In {self.dataset.description}, {column_name}"
            check_token_counts(word_counts, tag_counts, location)

        _, first_row_indices = np.unique(self.example_indices, return_index=True)
        tag_lists = self.dataset.get_array(column_name).take(first_row_indices)
        tags = factorize_ragged(convert_to_ragged(tag_lists, column_name))
        class_names = self.dataset.get_class_names(column_name)
        mapped_categories = map_tags_to_label_ids(tags, class_names, self._options)

        # Both have the shape (labeled_word_count,).
        tag_codes = tags.values[labeled_starts.word_indices]
        label_ids = self.labels[labeled_starts.subword_indices]
        if len(_find_label_mismatches(tags.categories or (), tag_codes, label_ids)) == 0:
            return tags
        mismatch_indices = _find_label_mismatches(mapped_categories, tag_codes, label_ids)
        if len(mismatch_indices) == 0 or self._requested_column:
            return replace(tags, categories=mapped_categories)

        index = mismatch_indices[0]
        tag = self._options.resolve_label(mapped_categories[tag_codes[index]])
        label = self._options.resolve_label(int(label_ids[index]))
        raise self.dataset.build_row_error(
            labeled_starts.window_indices[index],
            f"a word has {format_value(tag)} in {column_name!r} but {format_value(label)} in"
            " 'labels'.",
            code="tag_label_mismatch",
            hint=[
                "Set `reference_column` to the column of reference tags.",
                'To use the subword labels as references, set `reference_column="labels"`.',
            ],
        )


def _find_tag_column(dataset: DatasetColumns) -> str | None:
    """Find the word-level tags by name alone, because model inputs are lists of integers too."""
    for pattern in REFERENCE_NAME_PATTERNS:
        column_names = dataset.find_list_columns(pattern)
        if len(column_names) > 1:
            raise InputError(
                "Several columns are candidates for `reference_column`:"
                f" {format_values(column_names)}.",
                code="ambiguous_list_column",
                hint="Set `reference_column` to one of them.",
            )
        if column_names:
            return column_names[0]
    return None


def _find_label_mismatches(
    categories: Sequence[object], tag_codes: np.ndarray, label_ids: np.ndarray
) -> np.ndarray:
    """Return the indices at which `categories[tag_codes]` differs from `label_ids`."""
    tags = np.array(categories, object)[tag_codes]
    return (tags != label_ids).nonzero()[0]
