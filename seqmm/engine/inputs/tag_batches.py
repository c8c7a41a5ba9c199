"""Conversion of reference and predicted tags to an aligned, masked, validated batch of codes."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import NamedTuple, TypeAlias

import numpy as np

from ..exceptions import InputError, InvalidLabelError, LocatedError, Notice
from ..messages import format_count, format_value
from ..tags import UNTYPED
from .containers import BATCH_LOGITS_NDIM, SEQUENCE_LOGITS_NDIM, SequencesLike, convert_to_ragged
from .factorization import drop_unused_codes, factorize_ids
from .logits import argmax_logits, take_rows, to_numpy
from .ragged import RaggedArray, compute_row_offsets
from .roles import PREDICTIONS, REFERENCES
from .tag_alignment import align_predicted_tags
from .vocabulary import NULL_CODE, LabelVocabulary, build_unnamed_ids_error

# Up to this number of tokens, plain Python is faster than NumPy, which has a cost per call.
MAX_SMALL_BATCH_SIZE = 4096
# Temporary arrays for this number of tokens fit in the CPU cache.
_TOKEN_BLOCK_SIZE = 1 << 18

# The reference codes, the prediction codes and the row lengths of a small batch, before masking.
# It is a plain tuple, because one is created for every sequence that `add` receives.
TagCodeLists: TypeAlias = tuple[list[int], list[int], list[int]]


class TagBatch(NamedTuple):
    """The tag codes at the scored positions of a batch.

    Attributes:
        references: Shape `(scored_count,)`: the reference tag codes.
        predictions: Shape `(scored_count,)`: the predicted tag codes, with `NULL_CODE` where there
            is no prediction.
        row_offsets: Shape `(row_count + 1,)`. A row without scored positions remains, empty.
        scored_indices: Shape `(scored_count,)`: the flat index of each scored position in the
            original references. None if no position is masked or the indices are not tracked.
    """

    references: np.ndarray
    predictions: np.ndarray
    row_offsets: np.ndarray
    scored_indices: np.ndarray | None = None

    @classmethod
    def from_lists(cls, lists: TagCodeLists) -> "TagBatch":
        """Build a batch from `lists`, without the masked positions."""
        references, predictions, row_lengths = (
            np.fromiter(items, np.int32, len(items)) for items in lists
        )
        scored_indices = (references != NULL_CODE).nonzero()[0]
        row_offsets = scored_indices.searchsorted(compute_row_offsets(row_lengths))
        return cls(references[scored_indices], predictions[scored_indices], row_offsets)

    def iter_blocks(self) -> Iterator["TagBatch"]:
        """Yield consecutive blocks of whole rows, with about `_TOKEN_BLOCK_SIZE` tokens each."""
        row_offsets = self.row_offsets
        token_count = row_offsets[-1]
        if token_count <= _TOKEN_BLOCK_SIZE:
            yield self
            return
        start_rows = row_offsets.searchsorted(range(0, token_count, _TOKEN_BLOCK_SIZE)).tolist()
        row_count = len(row_offsets) - 1
        for start_row, end_row in pairwise(sorted({*start_rows, row_count})):
            start = row_offsets[start_row]
            end = row_offsets[end_row]
            block_offsets = row_offsets[start_row : end_row + 1] - start
            yield TagBatch(self.references[start:end], self.predictions[start:end], block_offsets)


class _EncodedTags(NamedTuple):
    """The encoded tags of one role.

    Attributes:
        codes: The tag code of each encoded position.
        code_by_label: The tag code of each distinct string or id.
        label_type: `str` or `int`, or None if there is no unmasked label.
    """

    codes: np.ndarray
    code_by_label: dict[object, int]
    label_type: type | None


class _CategoryCodes(NamedTuple):
    """The tag code of each distinct label, in order and by label, and the labels' type."""

    codes: list[int]
    code_by_label: dict[object, int]
    label_type: type | None


class _InvalidCategoryError(InvalidLabelError):
    """The label at `category_index` in a list of distinct labels is invalid."""

    def __init__(self, notice: Notice, category_index: int) -> None:
        super().__init__(notice)
        self.category_index = category_index


class TagEncoder:
    """Encodes batches of tags. A batch that raises an error leaves at most unused codes behind."""

    def __init__(self, vocabulary: LabelVocabulary) -> None:
        self.vocabulary = vocabulary
        # The codes of the labels of previous valid batches, and the types of those labels.
        self._reference_cache: dict[object, int] = {}
        self._prediction_cache: dict[object, int] = {}
        self._cached_label_types: tuple[type | None, type | None] = (None, None)
        # The codes of each valid range of ids from `factorize_ids`, by role: at most 256 entries.
        self._id_range_cache: dict[tuple[str, range], _CategoryCodes] = {}

    def encode_from_cache(self, references: object, predictions: object) -> TagCodeLists | None:
        """Encode small, aligned lists without NumPy, if `encode` has accepted all their labels.

        Returns:
            The argument of `TagBatch.from_lists`, or None if the batch requires `encode`.
        """
        if type(references) is not list or type(predictions) is not list:
            return None
        reference_cache = self._reference_cache
        prediction_cache = self._prediction_cache
        length = len(references)
        if not reference_cache or not 0 < length == len(predictions) <= MAX_SMALL_BATCH_SIZE:
            return None
        try:
            if type(references[0]) is list:
                # Unlike `len`, `list.__len__` raises `TypeError` for a row of another type.
                row_lengths = [*map(list.__len__, references)]
                predicted_lengths = [*map(list.__len__, predictions)]
                if row_lengths != predicted_lengths or sum(row_lengths) > MAX_SMALL_BATCH_SIZE:
                    return None
                references = reduce(iadd, references, [])
                predictions = reduce(iadd, predictions, [])
            else:
                row_lengths = [length]
            reference_codes = [reference_cache[label] for label in references]
            prediction_codes = [prediction_cache[label] for label in predictions]
        except (KeyError, TypeError):
            return None
        return reference_codes, prediction_codes, row_lengths

    def encode(self, references: SequencesLike, predictions: SequencesLike) -> TagBatch:
        """Validate, mask, align and encode one batch.

        Raises:
            InputError: If the inputs do not align, or a label at a scored position is invalid.
        """
        options = self.vocabulary.options
        reference_tags, predicted_tags = convert_tag_inputs(references, predictions)
        encoded_references, scored_indices = self._encode_scored_references(reference_tags)
        row_offsets = reference_tags.row_offsets
        if scored_indices is not None:
            row_offsets = scored_indices.searchsorted(row_offsets)

        prediction_indices, predicted_mask = align_predicted_tags(
            reference_tags, predicted_tags, scored_indices, row_offsets, options.allow_truncated
        )
        # Label names that only serve to name the references' ids do not restrict predicted strings.
        has_string_references = encoded_references.label_type is str
        requires_declared_labels = has_string_references or bool(options.prediction_label_names)
        encoded_predictions = self._encode_positions(
            predicted_tags, prediction_indices, PREDICTIONS, requires_declared_labels
        )
        prediction_codes = encoded_predictions.codes
        if predicted_mask is not None:
            prediction_codes = np.full(len(predicted_mask), NULL_CODE, prediction_codes.dtype)
            prediction_codes[predicted_mask] = encoded_predictions.codes
        batch = TagBatch(encoded_references.codes, prediction_codes, row_offsets, scored_indices)

        self._record_unnamed_ids(encoded_references, encoded_predictions)
        self._update_caches(encoded_references, encoded_predictions)
        if self._has_typed_and_untyped_tags():
            self._clear_caches()  # `encode_from_cache` would skip the following check.
            self._check_untyped_tags(batch, reference_tags, (REFERENCES, PREDICTIONS))
        return batch

    def encode_single_role(self, tags: RaggedArray, role: str) -> TagBatch:
        """Encode the tags of one role as both arrays of a batch, for decoding into spans."""
        codes = self._encode_positions(tags, None, role, requires_declared_labels=False).codes
        row_offsets = tags.row_offsets
        scored_indices = None
        if role == REFERENCES:
            scored_indices = _find_indices_unless_all(codes != NULL_CODE)
        if scored_indices is not None:
            codes = codes[scored_indices]
            row_offsets = scored_indices.searchsorted(row_offsets)
        batch = TagBatch(codes, codes, row_offsets, scored_indices)
        if self._has_typed_and_untyped_tags():
            self._check_untyped_tags(batch, tags, (role, role))
        return batch

    def _encode_scored_references(
        self, tags: RaggedArray
    ) -> tuple[_EncodedTags, np.ndarray | None]:
        """Encode the unmasked references. Also return their flat indices, or None for all."""
        # Dropping `ignore_index` before encoding keeps the ids non-negative, which is faster.
        ignore_index = self.vocabulary.options.ignore_index
        candidate_indices = None
        if tags.categories is None and ignore_index is not None:
            candidate_indices = _find_indices_unless_all(tags.values != ignore_index)
        encoded = self._encode_positions(
            tags, candidate_indices, REFERENCES, requires_declared_labels=True
        )

        unmasked_indices = None
        if NULL_CODE in encoded.code_by_label.values():
            unmasked_indices = _find_indices_unless_all(encoded.codes != NULL_CODE)
        if unmasked_indices is None:
            return encoded, candidate_indices
        encoded = encoded._replace(codes=encoded.codes[unmasked_indices])
        if candidate_indices is None:
            return encoded, unmasked_indices
        return encoded, candidate_indices[unmasked_indices]

    def _encode_positions(
        self,
        tags: RaggedArray,
        indices: np.ndarray | None,
        role: str,
        requires_declared_labels: bool,
    ) -> _EncodedTags:
        """Encode the labels or logits of `tags` at the flat `indices`, or all if that is None."""
        label_names = self.vocabulary.get_label_names(role)
        values = tags.values if indices is None else take_rows(tags.values, indices)
        if values.ndim == 2:
            values = to_numpy(argmax_logits(values, label_names))
        if not label_names:
            requires_declared_labels = False
        categories = tags.categories
        if categories is None:
            categories, values = factorize_ids(values)

        # Some categories may not occur at `indices`. Finding them takes a pass over the values,
        # which is necessary only if one is invalid or could count as a use of `label_map`.
        if len(categories) <= MAX_SMALL_BATCH_SIZE and not self.vocabulary.options.label_map:
            try:
                return self._encode_categories(categories, values, role, requires_declared_labels)
            except _InvalidCategoryError:
                pass
        used_indices, values = drop_unused_codes(values)
        categories = [categories[index] for index in used_indices]
        try:
            return self._encode_categories(categories, values, role, requires_declared_labels)
        except _InvalidCategoryError as error:
            first_index = int(np.argmax(values == error.category_index))
            if indices is not None:
                first_index = int(indices[first_index])
            raise LocatedError(role, *tags.locate(first_index), error.notice) from None

    def _encode_categories(
        self,
        categories: Sequence[object],
        category_indices: np.ndarray,
        role: str,
        requires_declared_labels: bool,
    ) -> _EncodedTags:
        """Encode each of `categories` once, then map `category_indices` to those tag codes."""
        if type(categories) is range:
            encoded = self._id_range_cache.get((role, categories))
            if encoded is None:
                encoded = self._validate_categories(categories, role, requires_declared_labels)
                self._id_range_cache[role, categories] = encoded
        else:
            encoded = self._validate_categories(categories, role, requires_declared_labels)
        codes = _take_tag_codes(encoded.codes, category_indices, len(self.vocabulary.tags))
        label_type = encoded.label_type if len(codes) else None
        return _EncodedTags(codes, encoded.code_by_label, label_type)

    def _validate_categories(
        self, categories: Sequence[object], role: str, requires_declared_labels: bool
    ) -> _CategoryCodes:
        """Return the tag codes of `categories`, or raise `_InvalidCategoryError`."""
        vocabulary = self.vocabulary
        category_codes: list[int] = []
        label_type: type | None = None
        try:
            for label in categories:
                code = vocabulary.encode_tag(label, role)
                if code != NULL_CODE:
                    current_type = str if isinstance(label, str) else int
                    if label_type is None:
                        label_type = current_type
                    elif current_type is not label_type:
                        raise _build_mixed_label_types_error(label)
                    if requires_declared_labels and isinstance(label, str):
                        self._check_declared_label(label, role)
                category_codes.append(code)
        except InvalidLabelError as error:
            raise _InvalidCategoryError(error.notice, len(category_codes)) from None

        code_by_label = dict(zip(categories, category_codes, strict=True))
        return _CategoryCodes(category_codes, code_by_label, label_type)

    def _check_declared_label(self, label: str, role: str) -> None:
        if not self.vocabulary.options.is_declared(label, role):
            raise InvalidLabelError(
                f"the label {format_value(label)} is not among the label names.",
                code="undeclared_label",
                hint=[
                    "Check its spelling.",
                    "If it is valid, add it to `label_names`.",
                    "To rename it, set `label_map`.",
                ],
            )

    def _record_unnamed_ids(self, references: _EncodedTags, predictions: _EncodedTags) -> None:
        """Raise if only one role has ids without names, and otherwise record whether both do."""
        are_references_unnamed = self._has_unnamed_ids(references, REFERENCES)
        are_predictions_unnamed = self._has_unnamed_ids(predictions, PREDICTIONS)
        if {are_references_unnamed, are_predictions_unnamed} == {True, False}:
            raise build_unnamed_ids_error(REFERENCES if are_references_unnamed else PREDICTIONS)
        self.vocabulary.record_unnamed_ids(are_references_unnamed)
        self.vocabulary.record_unnamed_ids(are_predictions_unnamed)

    def _has_unnamed_ids(self, encoded: _EncodedTags, role: str) -> bool | None:
        """Return whether the labels are ids without names, or None if there are no labels."""
        if encoded.label_type is None:
            return None
        return encoded.label_type is int and not self.vocabulary.get_label_names(role)

    def _update_caches(self, references: _EncodedTags, predictions: _EncodedTags) -> None:
        # Caches with both strings and ids would let `encode_from_cache` accept a mix of them.
        label_types = (references.label_type, predictions.label_type)
        if label_types != self._cached_label_types:
            self._clear_caches()
            self._cached_label_types = label_types
        self._reference_cache.update(references.code_by_label)
        self._prediction_cache.update(predictions.code_by_label)

    def _clear_caches(self) -> None:
        self._reference_cache.clear()
        self._prediction_cache.clear()

    def _has_typed_and_untyped_tags(self) -> bool:
        types = self.vocabulary.types
        return UNTYPED in types and len(types) > 2  # The null type and `UNTYPED` are two entries.

    def _check_untyped_tags(
        self, batch: TagBatch, tags: RaggedArray, roles: tuple[str, str]
    ) -> None:
        """Reject a batch that mixes typed and untyped tags.

        In `B_PS I`, the `I` would start a span of another type instead of continuing the first.

        Args:
            batch: The encoded batch.
            tags: The unmasked input, used to locate the error.
            roles: The roles to report for `batch.references` and `batch.predictions`.
        """
        # Shape (2, scored_count).
        type_codes = np.array(self.vocabulary.type_codes).take(
            [batch.references, batch.predictions]
        )
        untyped_mask = type_codes == self.vocabulary.types[UNTYPED]
        if not untyped_mask.any() or (type_codes[~untyped_mask] == NULL_CODE).all():
            return
        role_index, index = np.argwhere(untyped_mask)[0].tolist()
        if batch.scored_indices is not None:
            index = batch.scored_indices[index]
        raise LocatedError(
            roles[role_index],
            *tags.locate(index),
            "this tag has a prefix but no type, while other tags have a type.",
            code="untyped_tag",
            hint=[
                "Add the type to every tag, as in B-PER I-PER.",
                "To score the labels unchanged at token level, set `spans=False`.",
            ],
        )


def convert_tag_inputs(
    references: SequencesLike, predictions: SequencesLike
) -> tuple[RaggedArray, RaggedArray]:
    """Flatten the references and the predictions, and check that their row counts are equal."""
    reference_tags = convert_to_ragged(references, REFERENCES)
    logits_ndim = SEQUENCE_LOGITS_NDIM if reference_tags.is_single_sequence else BATCH_LOGITS_NDIM
    predicted_tags = convert_to_ragged(predictions, PREDICTIONS, logits_ndim)
    check_sequence_count(len(reference_tags), len(predicted_tags))
    return reference_tags, predicted_tags


def check_sequence_count(
    reference_count: int, prediction_count: int, message_prefix: str = ""
) -> None:
    """Raise `InputError` unless there is one predicted sequence for each reference sequence."""
    if reference_count != prediction_count:
        raise InputError(
            f"{message_prefix}The input has {format_count(reference_count, 'reference sequence')}"
            f" but {format_count(prediction_count, 'predicted sequence')}.",
            code="sequence_count_mismatch",
            hint="Pass one prediction for each reference, in the same order.",
        )


def _build_mixed_label_types_error(label: object) -> InvalidLabelError:
    return InvalidLabelError(
        f"strings and integer ids are mixed, starting at {format_value(label)}.",
        code="mixed_label_types",
        hint="Use only strings or only ids within each input.",
    )


def _find_indices_unless_all(mask: np.ndarray) -> np.ndarray | None:
    """Return the indices where `mask` is true, or None if it is true everywhere."""
    return None if np.count_nonzero(mask) == len(mask) else mask.nonzero()[0]


def _take_tag_codes(codes: list[int], indices: np.ndarray, tag_count: int) -> np.ndarray:
    """Return `codes[indices]` in the smallest unsigned dtype for `tag_count` tags."""
    if max(len(codes), tag_count) <= 256:
        # `bytearray.translate` is faster than both NumPy's `take` and `bytes.translate`.
        translation_table = bytes(codes).ljust(256)
        translated = bytearray(indices.astype(np.uint8).data).translate(translation_table)
        return np.frombuffer(translated, np.uint8)
    return np.array(codes, np.min_scalar_type(tag_count)).take(indices)
