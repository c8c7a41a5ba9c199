"""Detect malformed reference and prediction columns that would otherwise be scored silently."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..engine.compute.diagnostics import normalize_label_spelling
from ..engine.exceptions import InputError
from ..engine.inputs.annotations import Annotations
from ..engine.inputs.column_names import ENTITY_TAG_PATTERN, format_column_reference
from ..engine.inputs.column_profile import (
    BLANK_LABELS,
    ColumnKind,
    ColumnProfile,
    check_class_label_names,
)
from ..engine.inputs.containers import convert_to_list, convert_to_ragged
from ..engine.inputs.llm_responses import parse_response
from ..engine.inputs.provenance import Provenance
from ..engine.inputs.ragged import RaggedArray
from ..engine.messages import format_count, format_value, format_values
from ..engine.options import Options
from ..engine.tags import OUTSIDE, get_tag_type, parse_typed_tag
from .cell_patterns import contains_only_matches
from .formats.annotation_tools import GLINER_TOKEN_COLUMN
from .formats.segmentation import SORTED_TABLE_HINT, SORTED_TABLE_MESSAGE
from .input_table import CUSTOM_FORMAT_HINT
from .unsupported_layouts import CONVERSION_HINT

_WITHHELD_LABEL_ID = -1  # What `datasets` stores for the labels of an unlabeled test split.
_PREFIX_LENGTH = len("B-")


@dataclass(frozen=True)
class _LabelSource:
    """A label, and the array in which to find its first occurrence."""

    label: str
    labels: RaggedArray
    provenance: Provenance

    def format_first_occurrence(self) -> str:
        """Format a clause such as "gold.conll, line 3 has 'B-PER'"."""
        code = list(self.labels.categories or ()).index(self.label)
        flat_index = int((self.labels.values == code).argmax())
        row_index, position = self.labels.locate(flat_index)
        location = self.provenance.format_location(row_index, position)
        return f"{location} has {format_value(self.label)}"


def check_annotation_column(column: ColumnProfile, token_column: ColumnProfile | None) -> None:
    """Raise an `InputError` unless each row of `column` is a list of tags or can contain spans."""
    if column.tags is None:
        if not column.contains_lists:
            _check_string_rows(column)
        return
    _check_rows_are_lists(column)
    if token_column is not None:
        _check_rows_are_lists(token_column)
    if _uses_bracket_notation(column.labels):
        raise column.table.build_error(
            f"{column} encodes spans with brackets, which is not supported.",
            code="bracket_notation",
            hint=["Convert the brackets to tags such as B-PER.", CUSTOM_FORMAT_HINT],
        )
    # Ids may belong to subwords, with -100 at all but the first subword of each token.
    may_differ_in_length = column.contains_ids or column.options.allow_truncated
    if token_column is not None and not (column.table.has_token_per_line or may_differ_in_length):
        _check_tag_counts(column, column.tags, token_column)


def _check_string_rows(column: ColumnProfile) -> None:
    """Raise an `InputError` if the rows are space-separated tags, or text without any span."""
    rows = convert_to_list(column.rows)
    words = " ".join(map(str, rows)).split(" ")
    if rows and contains_only_matches(words, ENTITY_TAG_PATTERN):
        raise column.table.build_error(
            f"{column} contains one string of tags in each row.",
            code="tags_in_one_string",
            hint="Split each string into a list of tags.",
        )

    texts = [row for row in rows if isinstance(row, str) and row.strip()]
    has_unparsed_text = False
    for text in texts:
        spans = parse_response(text)
        if spans:
            return
        if spans is None:
            has_unparsed_text = True
    if has_unparsed_text:
        raise column.table.build_error(
            f"{column} contains plain text, such as {format_value(texts[0])}, and no row has a"
            " span.",
            code="plain_text_column",
            hint=["Select a column of tags or spans.", CONVERSION_HINT],
        )


def _check_rows_are_lists(column: ColumnProfile) -> None:
    """Raise an `InputError` at the first row of `column` that is not a list."""
    if not column.may_contain_non_lists:
        return
    for row_index, row in enumerate(convert_to_list(column.rows)):
        if isinstance(row, list):
            continue
        message = f"{format_value(column.name)} must be a list, got {format_value(row)}."
        if row is None:
            message = f"{format_value(column.name)} is missing."
        raise column.table.build_error(
            message, row_index, code="missing_sequence", hint="Provide a list in every record."
        )


def _uses_bracket_notation(labels: set[str]) -> bool:
    """Return whether `labels` are CoNLL-2012 cells such as "(PERSON*", "*" and "(GPE)"."""
    return "*" in labels and any(re.fullmatch(r"\(\w+[*)]", label) for label in labels)


def _check_tag_counts(
    column: ColumnProfile, tags: RaggedArray, token_column: ColumnProfile
) -> None:
    """Raise an `InputError` at the first row whose numbers of tags and tokens differ."""
    token_counts = token_column.row_lengths
    tag_counts = np.diff(tags.row_offsets)
    mismatch_indices = np.flatnonzero(token_counts != tag_counts)
    if len(mismatch_indices) == 0:
        return
    row_index = int(mismatch_indices[0])
    raise column.table.build_error(
        f"{column} has {format_count(tag_counts[row_index], 'tag')} for"
        f" {format_count(token_counts[row_index], 'token')}.",
        row_index,
        code="tag_count_mismatch",
        hint="Provide one tag for each token.",
    )


def check_reference_labels(reference: ColumnProfile) -> None:
    """Raise an `InputError` if the labels are withheld, or span tags are mixed with a number."""
    tags = reference.tags
    if tags is None:
        return
    distinct_tags = reference.distinct_tags
    if not distinct_tags and (tags.values == _WITHHELD_LABEL_ID).all():
        distinct_tags = [_WITHHELD_LABEL_ID]
    placeholders = BLANK_LABELS | {str(_WITHHELD_LABEL_ID)}
    if distinct_tags and set(map(str, distinct_tags)) <= placeholders:
        raise reference.table.build_error(
            f"the labels are withheld: {reference} contains only {format_values(distinct_tags)}.",
            code="withheld_labels",
            hint="Score a split or a column that has labels, such as the validation split.",
        )

    has_span_tags = reference.kind in (ColumnKind.ENTITY_TAGS, ColumnKind.CHUNK_TAGS)
    if reference.contains_ids or not has_span_tags:
        return
    for label in reference.labels.intersection(distinct_tags) - reference.options.declared_labels:
        if re.fullmatch(r"[\d.]+", label):
            source = _LabelSource(label, tags, reference.table.provenance)
            raise InputError(
                f"{source.format_first_occurrence()}, which is a number in a column of tags.",
                code="number_among_tags",
                hint=[
                    "Correct the tag, or remove the row if it is a total.",
                    "To skip such tokens, list the value in `mask_labels`.",
                ],
            )


def check_label_names(
    column: ColumnProfile, option_name: str, label_names: Mapping[int, str] | None
) -> None:
    """Raise an `InputError` if `label_names` and the column's `ClassLabel` name an id differently.

    `option_name` is the option that set `label_names`.
    """
    location = f"{column.table.provenance.name}, {column}"
    check_class_label_names(column.label_names, location, option_name, label_names)


def check_token_order(reference: ColumnProfile) -> None:
    """Raise an `InputError` if broken spans show that a file was sorted or is double-spaced."""
    table = reference.table
    tags = reference.tags
    if not table.has_token_per_line or not tags or not _has_broken_spans(tags):
        return
    override_hint = "If the file is correct, set `reference_column` to skip this check."
    if len(tags) == len(tags.values):
        raise table.build_error(
            "every token is followed by an empty line.",
            code="double_spaced_file",
            hint=["Remove the empty lines within sentences.", override_hint],
        )
    for name in table.columns:
        if name.isdecimal() or name in table.structure_columns:
            continue
        if _is_sorted_within_rows(table.columns[name]):
            raise table.build_error(
                f"{format_column_reference(name)} is in alphabetical order, so"
                f" {SORTED_TABLE_MESSAGE}.",
                code="sorted_table",
                hint=[SORTED_TABLE_HINT, override_hint],
            )


def _has_broken_spans(tags: RaggedArray) -> bool:
    """Return whether some spans start with an I- tag, although others start with a B- tag."""
    labels = list(map(str, tags.categories or ()))
    label_types = [label[_PREFIX_LENGTH:] for label in labels]
    type_code_by_label = convert_to_ragged([label_types], "types").values
    type_codes = type_code_by_label[tags.values]
    run_start_mask = np.append(True, type_codes[1:] != type_codes[:-1])
    run_start_mask[tags.row_offsets[:-1]] = True
    run_start_codes = np.flatnonzero(np.bincount(tags.values[run_start_mask]))
    run_start_prefixes = {labels[code][:_PREFIX_LENGTH] for code in run_start_codes}
    return run_start_prefixes >= {"B-", "I-"}


def _is_sorted_within_rows(column: object) -> bool:
    """Return whether the cells of all rows are in ascending order, or all in descending order."""
    if not isinstance(column, RaggedArray) or len(column.categories or ()) < 2:
        return False
    rank_by_code = np.array(column.categories, object).argsort().argsort()
    rank_differences = np.diff(rank_by_code[column.values])
    row_boundary_indices = column.row_offsets[1:-1] - 1
    rank_differences = np.delete(rank_differences, row_boundary_indices)
    return bool((rank_differences > 0).any() != (rank_differences < 0).any())


def check_gliner_offsets(prediction: ColumnProfile, reference: ColumnProfile) -> None:
    """Raise an `InputError` if triples for GLiNER references could count tokens or characters."""
    if GLINER_TOKEN_COLUMN not in reference.table.columns or prediction.tags is not None:
        return
    if GLINER_TOKEN_COLUMN in prediction.table.columns or "text" in prediction.table.columns:
        return
    for row_index, spans in enumerate(convert_to_list(prediction.rows)):
        if isinstance(spans, list) and any(type(span) is list and len(span) == 3 for span in spans):
            raise prediction.table.build_error(
                "the span offsets could count either tokens or characters.",
                row_index,
                code="ambiguous_gliner_offsets",
                hint=(
                    f'Add "{GLINER_TOKEN_COLUMN}" to each record for token offsets, or "text" for'
                    " character offsets."
                ),
            )


def check_consistent_spelling(
    references: Annotations, systems: Iterable[Annotations], options: Options
) -> None:
    """Raise an `InputError` if a span type has two spellings, as in B-PER and I-Per."""
    # A misspelled type in a language model's mention is scored as a mistake instead.
    checked_systems = [
        system for system in systems if system.has_tags or (system.values.starts >= 0).all()
    ]
    first_spellings: dict[str, tuple[str, _LabelSource]] = {}
    for annotations in (references, *checked_systems):
        for span_type, source in _iter_span_types(annotations, options):
            normalized_type = normalize_label_spelling(span_type).rstrip(".")
            first_type, first_source = first_spellings.setdefault(
                normalized_type, (span_type, source)
            )
            if span_type != first_type:
                raise InputError(
                    f"{source.format_first_occurrence()} but"
                    f" {first_source.format_first_occurrence()}.",
                    code="inconsistent_spelling",
                    hint=[
                        "Use one spelling for each label.",
                        "To rename one of them, set `label_map`.",
                        "If they are different labels, list all labels in `label_names`.",
                    ],
                )


def _iter_span_types(
    annotations: Annotations, options: Options
) -> Iterator[tuple[str, _LabelSource]]:
    """Yield the type of each span label or span tag that is neither declared nor masked.

    Other tags are skipped, because letter case can distinguish the labels of other tag sets.
    """
    labels = annotations.values if annotations.has_tags else annotations.values.labels
    distinct_labels = labels.categories or ()
    has_typed_tags = any(parse_typed_tag(str(label), options.suffix) for label in distinct_labels)
    assert annotations.provenance is not None  # The annotations were read from a table.
    skipped_labels = options.declared_labels | options.masked_labels
    for label in distinct_labels:
        renamed_label = options.rename_label(str(label))
        if renamed_label in skipped_labels:
            continue
        is_typed_tag = parse_typed_tag(renamed_label, options.suffix) is not None
        is_outside_tag = has_typed_tags and renamed_label.upper() == OUTSIDE
        if is_typed_tag or is_outside_tag or not annotations.has_tags:
            span_type = get_tag_type(renamed_label, options.suffix)
            yield span_type, _LabelSource(label, labels, annotations.provenance)
