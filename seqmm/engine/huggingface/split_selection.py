"""Selects the columns that `metric.tokenize` uses, which are the same for all splits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..exceptions import InputError
from ..inputs.column_names import PREDICTION_NAME_PATTERN
from ..inputs.column_profile import ColumnKind, TableProfile
from ..inputs.provenance import Provenance
from ..inputs.training_selection import TrainingSelection, select_training_columns
from ..messages import format_values
from ..options import Options
from .dataset_columns import DatasetColumns
from .word_boxes import BOX_COLUMN_NAMES


@dataclass(frozen=True)
class TokenizeRequest:
    """The arguments of `metric.tokenize` that select columns and labels."""

    token_column: str | None
    text_column: str | None
    reference_column: str | None
    keep_columns: Iterable[str] | None
    label_all_tokens: bool


def select_shared_columns(
    splits: Sequence[DatasetColumns], request: TokenizeRequest, options: Options
) -> TrainingSelection:
    """Select the columns in a split that has every candidate for the references.

    Otherwise, a split whose tags are withheld could select the tags of another task.
    """
    selections = {
        split: _select_split_columns(split, request, options)
        for split in _find_most_complete_splits(splits, request)
    }
    reference_names = {selection.reference_column or "" for selection in selections.values()} - {""}
    for split, selection in selections.items():
        is_labeled = selection.reference_column is not None
        if not reference_names or (is_labeled and reference_names.issubset(split.columns)):
            return selection
    raise InputError(
        f"The splits have different reference columns: {format_values(sorted(reference_names))}.",
        code="ambiguous_reference_column",
        hint=["Give the columns the same name.", "Set `reference_column` to one of them."],
    )


def _find_most_complete_splits(
    splits: Sequence[DatasetColumns], request: TokenizeRequest
) -> list[DatasetColumns]:
    """Return the splits that have the requested columns, except those that another one covers."""
    name_sets = {split: set(filter(split.has_items, split.columns)) for split in splits}
    requested_names = {request.token_column, request.text_column, request.reference_column} - {None}
    candidates = [split for split in splits if requested_names <= name_sets[split]] or list(splits)
    candidates.sort(key=lambda split: -len(name_sets[split]))

    complete_splits: list[DatasetColumns] = []
    for split in candidates:
        if not any(name_sets[split] <= name_sets[other] for other in complete_splits):
            complete_splits.append(split)
    return complete_splits


def _select_split_columns(
    split: DatasetColumns, request: TokenizeRequest, options: Options
) -> TrainingSelection:
    column_names = [name for name in split.columns if name not in BOX_COLUMN_NAMES]
    class_names = {name: split.get_class_names(name) for name in column_names}
    table = TableProfile(
        Provenance(f"In {split.description}"),
        {name: split.get_profile_rows(name) for name in column_names},
        options,
        label_names={name: dict(enumerate(names)) for name, names in class_names.items() if names},
    )
    selection = select_training_columns(
        table,
        token_column=request.token_column,
        text_column=request.text_column,
        reference_column=request.reference_column,
    )
    if selection.reference_column is None:
        _check_no_unused_tags(table, {selection.token_column, *(request.keep_columns or ())})
    return selection


def _check_no_unused_tags(table: TableProfile, used_names: set[str | None]) -> None:
    """Check that a dataset is not unlabeled merely because its tags do not fit its words."""
    for name, column in table.profiles.items():
        if name in used_names or column.matches_name(PREDICTION_NAME_PATTERN):
            continue
        has_unnamed_ids = column.contains_ids and not column.label_names
        if column.kind is ColumnKind.ENTITY_TAGS and not has_unnamed_ids:
            raise table.build_error(
                f"{column} contains tags, but no column of words has the same lengths.",
                code="tags_without_words",
                hint=[
                    "To train on them, set `token_column` and `reference_column`.",
                    "If they are not references, remove the column or list it in `keep_columns`.",
                ],
            )


def uses_texts(selection: TrainingSelection, request: TokenizeRequest) -> bool:
    """Return whether to tokenize the texts, rather than the words. Spans require the texts."""
    if selection.reference_column is None:
        has_words = selection.token_column is not None and request.text_column is None
        return selection.text_column is not None and not has_words
    if request.text_column is not None and not selection.has_spans:
        raise InputError(
            f"`text_column` requires spans with character offsets, but the references in"
            f" {selection.reference_column!r} are tags.",
            code="text_column_with_tags",
            hint=["Set `reference_column` to the spans.", "To use the tags, omit `text_column`."],
        )
    return selection.has_spans
