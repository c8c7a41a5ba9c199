"""Infer what kind of values each column of a file or a dataset contains."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property

import numpy as np

from ..exceptions import InputError
from ..messages import format_value, format_values
from ..options import Options
from ..tags import OUTSIDE, get_tag_type, is_span_tag_set, is_special_token
from .column_names import (
    ANY_TAG_NAME_PATTERN,
    ENTITY_TAG_PATTERN,
    PREDICTION_NAME_PATTERN,
    format_column_reference,
    matches_name_pattern,
    resolve_column_name,
)
from .containers import UnwrappedRows, compute_row_lengths, convert_to_list, convert_to_ragged
from .kind_detection import contains_spans
from .provenance import Provenance
from .ragged import RaggedArray
from .ragged_spans import RaggedSpans, parse_spans
from .roles import REFERENCES

BLANK_LABELS = {"", "_", "-", "None"}
_CHUNK_TYPES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
# An integer such as "3" or "3.0", or in the scientific notation that `numpy.savetxt` writes.
_LABEL_ID_CELL_PATTERN = re.compile(r"-?\d{1,9}(?:\.0*)?|-?\d\.\d+e\+0\d")
_NUMERIC_CELL_PATTERN = re.compile(r"-?\d*[.,]?\d+(?:e-?\d+)?|nan|")
_AFFIXED_TAG_PATTERN = re.compile(r"[o_]|\w(?:[-_].*)?|.*[-_]\w", re.IGNORECASE | re.DOTALL)
_ENTITY_TAG_CELL_PATTERN = re.compile(ENTITY_TAG_PATTERN)
_SAMPLE_LABEL_COUNT = 4
_FIRST_CHUNK_ROW_COUNT = 32


class ColumnKind(IntEnum):
    """What a column contains. A lower value is more likely to be references or predictions."""

    ENTITY_TAGS = auto()
    SPANS = auto()
    CHUNK_TAGS = auto()
    OTHER_TAGS = auto()
    NOT_ANNOTATIONS = auto()


@dataclass(frozen=True, eq=False)
class TableProfile:
    """The columns of a file or a dataset, with one row for each sequence.

    Attributes:
        provenance: The name of the table, and the location of each row.
        columns: The rows of each column, as a list, an Arrow array or a `RaggedArray`.
        options: The scoring options, which can declare, rename and mask labels.
        label_names: The name of each label id, for the columns that have a `ClassLabel`.
        has_token_per_line: Whether the table is from a file with one line for each token.
        structure_columns: The columns that number sentences, documents or tokens.
    """

    provenance: Provenance
    columns: Mapping[str, UnwrappedRows]
    options: Options
    label_names: Mapping[str, dict[int, str]] = field(default_factory=dict)
    has_token_per_line: bool = False
    structure_columns: Sequence[str] = ()

    @cached_property
    def profiles(self) -> dict[str, "ColumnProfile"]:
        """The profile of each column, by name."""
        return {name: ColumnProfile(self, name) for name in self.columns}

    def get_column(self, requested: str | int) -> "ColumnProfile":
        """Return the column with the requested name or one-based number."""
        return self.profiles[resolve_column_name(self.columns, requested, self.provenance.name)]

    def build_error(
        self,
        message: str,
        row_index: int | None = None,
        *,
        code: str,
        hint: str | Iterable[str] = (),
    ) -> InputError:
        """Build an error whose message starts with the location of the table, or of one row."""
        return self.provenance.build_error(message, row_index, code=code, hint=hint)


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """One column of a table. Each property is computed only if a selection rule needs it."""

    table: TableProfile
    name: str

    def __str__(self) -> str:
        return format_column_reference(self.name)

    def matches_name(self, pattern: str) -> bool:
        """Return whether the column's normalized name matches `pattern`."""
        return matches_name_pattern(self.name, pattern)

    @property
    def options(self) -> Options:
        """The scoring options."""
        return self.table.options

    @property
    def rows(self) -> UnwrappedRows:
        """The column's value in each row."""
        return self.table.columns[self.name]

    def iter_cells(self) -> Iterator[object]:
        """Yield each row as a Python value. A caller that stops early converts only a few."""
        start = 0
        chunk_size = _FIRST_CHUNK_ROW_COUNT
        while start < len(self.rows):
            yield from convert_to_list(_slice_rows(self.rows, start, start + chunk_size))
            start += chunk_size
            chunk_size *= 2

    @cached_property
    def label_names(self) -> dict[int, str] | None:
        """The names of the column's label ids, if the table provides them."""
        label_names = self.table.label_names.get(self.name)
        if label_names and self.options.label_names and _are_placeholder_names(label_names):
            return None
        return label_names

    @cached_property
    def contains_lists(self) -> bool:
        """Whether any row is a list."""
        if isinstance(self.rows, RaggedArray):
            return True
        if isinstance(self.rows, list):
            return any(isinstance(row, list) for row in self.rows)
        type_outside_structs = str(self.rows.type).partition("struct<")[0]
        return "list<" in type_outside_structs

    @cached_property
    def contains_strings(self) -> bool:
        """Whether any row is a string, and no row is a list."""
        if self.contains_lists:
            return False
        if isinstance(self.rows, list):
            return any(isinstance(row, str) for row in self.rows)
        return str(self.rows.type).endswith("string")

    @cached_property
    def contains_scalar_lists(self) -> bool:
        """Whether the rows are lists of scalars. Prodigy and spaCy store tokens as objects."""
        if isinstance(self.rows, RaggedArray):
            return True
        if not self.contains_lists:
            return False
        if not isinstance(self.rows, list):
            return "struct<" not in str(self.rows.type)
        first_items = (row[0] for row in self.rows if row and isinstance(row, list))
        return not any(isinstance(item, dict | list) for item in first_items)

    @property
    def row_lengths(self) -> np.ndarray:
        """Shape `(row_count,)`: the number of items in each row, or 0 if the row is not a list."""
        rows = self.rows
        if isinstance(rows, RaggedArray):
            return np.diff(rows.row_offsets)
        return compute_row_lengths(self._replace_non_lists())

    def _replace_non_lists(self) -> UnwrappedRows:
        """Return the rows, with an empty list in place of each one that is not a list."""
        if not self.may_contain_non_lists:
            return self.rows
        return [row if isinstance(row, list) else [] for row in convert_to_list(self.rows)]

    @cached_property
    def contains_spans(self) -> bool | None:
        """Whether any row has spans, mentions or a response, or None if all rows are empty."""
        return contains_spans(self.rows)

    @cached_property
    def has_items(self) -> bool:
        """Whether any row is non-empty."""
        return self.tags is not None or self.contains_spans is not None

    @property
    def may_contain_non_lists(self) -> bool:
        """Whether the column's type permits rows that are null or of different types."""
        return isinstance(self.rows, list) or bool(getattr(self.rows, "null_count", 0))

    @cached_property
    def tags(self) -> RaggedArray | None:
        """The tags or label ids, or None for other content. A row that is no list is empty."""
        if not self.contains_lists or self.contains_spans is not False:
            return None
        try:
            tags = convert_to_ragged(self._replace_non_lists(), self.name)
        except InputError:
            return None
        if tags.categories and self._are_label_ids(tags.categories):
            return replace(tags, categories=[int(float(cell)) for cell in tags.categories])
        return tags

    def _are_label_ids(self, cells: Sequence[object]) -> bool:
        """Return whether all `cells` are written as integers, and none is a declared label."""
        if not all(map(_LABEL_ID_CELL_PATTERN.fullmatch, map(str, cells))):
            return False
        return self.options.declared_labels.isdisjoint(cells)

    @property
    def distinct_tags(self) -> Sequence[object]:
        """The distinct tags before renaming. It is empty for spans and for arrays of ids."""
        if self.tags is None:
            return ()
        return self.tags.categories or ()

    @cached_property
    def contains_ids(self) -> bool:
        """Whether the column contains integer label ids."""
        return self.tags is not None and all(type(tag) is int for tag in self.distinct_tags)

    @cached_property
    def labels(self) -> set[str]:
        """The tags or the names of the ids, after `label_map` and without `mask_labels`.

        A special token such as [SEP] is replaced by O, as it is in span scores.
        """
        if self.contains_ids:
            label_names = self.label_names or self.options.label_names or {}
            labels = set(map(str, label_names.values()))
        else:
            labels = set(map(str, self.distinct_tags))
        labels -= self.options.masked_labels
        if self.options.label_map:
            labels = set(map(self.options.rename_label, labels))
        special_tokens = set(filter(is_special_token, labels))
        if special_tokens:
            return (labels - special_tokens) | {OUTSIDE}
        return labels

    @cached_property
    def types(self) -> set[str]:
        """The labels without their prefixes."""
        return {get_tag_type(label, self.options.suffix) for label in self.labels} - BLANK_LABELS

    @cached_property
    def has_only_span_tags(self) -> bool:
        """Whether all labels are span tags, either all with a prefix or all with a suffix."""
        labels = self.labels - {""}
        # The pattern rejects a column of words at its first word, before any tag is parsed.
        if not labels or not all(map(_AFFIXED_TAG_PATTERN.fullmatch, labels)):
            return False
        return is_span_tag_set(labels) or is_span_tag_set(labels, suffix=True)

    @cached_property
    def kind(self) -> ColumnKind:
        """The kind of annotations in the column."""
        if self.tags is None:
            return ColumnKind.SPANS if self._may_contain_spans() else ColumnKind.NOT_ANNOTATIONS
        if self._is_blank_or_numeric():
            return ColumnKind.NOT_ANNOTATIONS
        span_tags = set(filter(_ENTITY_TAG_CELL_PATTERN.fullmatch, self.labels))
        has_outside_and_span_tag = OUTSIDE in span_tags and len(span_tags) > 1
        if not self.has_only_span_tags and not has_outside_and_span_tag:
            return ColumnKind.OTHER_TAGS
        span_types = set(map(get_tag_type, span_tags)) - {OUTSIDE}
        if span_types and span_types <= _CHUNK_TYPES:
            return ColumnKind.CHUNK_TAGS
        return ColumnKind.ENTITY_TAGS

    def _is_blank_or_numeric(self) -> bool:
        """Return whether all cells are blank, or all are numbers other than label ids."""
        if self.contains_ids:
            return False
        if self.labels <= BLANK_LABELS:
            return True
        return all(map(_NUMERIC_CELL_PATTERN.fullmatch, self.labels))

    def _may_contain_spans(self) -> bool:
        """Return whether a column without tags can be read as spans or mentions."""
        if self.contains_strings:
            # In a prediction column, any string can be a language model's response.
            return self.matches_name(PREDICTION_NAME_PATTERN) or bool(self.contains_spans)
        # Objects and null cells qualify only under the name of an annotation column.
        if not self.contains_lists and not self.matches_name(ANY_TAG_NAME_PATTERN):
            return False
        return self.contains_spans is not False

    @cached_property
    def spans(self) -> RaggedSpans | None:
        """The spans or mentions, or None unless there are some and all rows are valid."""
        if not self.starts_with_spans:
            return None
        return try_parse_reference_spans(self.rows)

    @cached_property
    def first_spans(self) -> RaggedSpans | None:
        """The spans of the first row that has any, or None if an earlier row is invalid."""
        if self.tags is not None:
            return None
        for cell in filter(None, self.iter_cells()):
            spans = try_parse_reference_spans([cell])
            if spans is None or len(spans.starts) > 0:
                return spans
        return None

    @property
    def starts_with_spans(self) -> bool:
        """Whether the first non-empty row has valid spans. Later rows are validated if used."""
        return self.first_spans is not None

    def has_shared_label(self, other: "ColumnProfile") -> bool:
        """Return whether two columns have enough types in common to use the same tag set."""
        shared_types = self.types & other.types
        if self.kind is other.kind or {OUTSIDE} in (self.types, other.types):
            return bool(shared_types)
        # Chunk tags share O with entity tags, and a lemma can equal a type. Neither suffices alone.
        if OUTSIDE in other.types and OUTSIDE not in shared_types:
            return False
        return bool(shared_types - {OUTSIDE})

    def format_with_sample(self) -> str:
        """Format the column for a message, with its first few distinct tags."""
        if not self.distinct_tags:
            return str(self)
        return f"{self} ({format_values(self.distinct_tags[:_SAMPLE_LABEL_COUNT])})"


def _slice_rows(rows: UnwrappedRows, start: int, end: int) -> UnwrappedRows:
    if not isinstance(rows, RaggedArray):
        return rows[start:end]
    row_offsets = rows.row_offsets[start : end + 1]
    values = rows.values[row_offsets[0] : row_offsets[-1]]
    return replace(rows, values=values, row_offsets=row_offsets - row_offsets[0])


def check_class_label_names(
    class_names: Mapping[int, str] | None,
    location: str,
    option_name: str,
    label_names: Mapping[int, str] | None,
) -> None:
    """Raise `InputError` if an option and a `ClassLabel` name an id differently.

    Args:
        class_names: The names of the `ClassLabel`, or None if there is none.
        location: Where the `ClassLabel` is, for the message.
        option_name: The option that set `label_names`.
        label_names: The value of that option.
    """
    if not label_names or not class_names or _are_placeholder_names(class_names):
        return
    for label_id, class_name in class_names.items():
        if label_names.get(label_id, class_name) != class_name:
            raise InputError(
                f"{location}: `{option_name}` names id {label_id}"
                f" {format_value(label_names[label_id])}, but the ClassLabel names it"
                f" {format_value(class_name)}.",
                code="conflicting_label_names",
                hint=[
                    f"Remove `{option_name}` to use the ClassLabel of each column.",
                    "If the predicted ids have their own names, set `prediction_label_names`.",
                    "To rename labels, set `label_map`.",
                ],
            )


def _are_placeholder_names(label_names: Mapping[int, str]) -> bool:
    """Return whether each name only repeats its id, as "3" and "LABEL_3" do."""
    return all(
        name.removeprefix("LABEL_") == str(label_id) for label_id, name in label_names.items()
    )


def try_parse_reference_spans(rows: UnwrappedRows) -> RaggedSpans | None:
    """Parse `rows` as reference spans or mentions, or return None if any row is invalid."""
    try:
        return parse_spans(rows, REFERENCES)
    except InputError:
        return None


def has_equal_items(first: RaggedArray, second: RaggedArray) -> bool:
    """Return whether both arrays have the same flat items, regardless of their row offsets."""
    if first.categories is None or second.categories is None:
        return np.array_equal(_decode_items(first), _decode_items(second))
    first_codes = {item: code for code, item in enumerate(first.categories)}
    second_to_first = np.array([first_codes.get(item, -1) for item in second.categories], np.int32)
    return np.array_equal(first.values, second_to_first[second.values])


def _decode_items(array: RaggedArray) -> np.ndarray:
    """Return the flat items of `array`, with each code replaced by its category."""
    if array.categories:
        return np.take(array.categories, array.values)
    return array.values
