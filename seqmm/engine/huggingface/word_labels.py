"""Converts word-level tags to a model's label ids, and distributes those over the subwords."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..inputs.ragged import RaggedArray
from ..messages import format_value
from ..options import Options
from ..tags import PREFIX_CODES, parse_tag
from .dataset_columns import DatasetColumns
from .row_labels import IGNORE_INDEX, is_masked_tag
from .windows import SubwordWindows

MISSING_LABEL_ID_HINTS = (
    "Pass all of the model's labels to evaluate.load as `label_names`.",
    "To rename or drop a type, pass `label_map` to evaluate.load.",
    "If another column has the references, set `reference_column` to it.",
)


def find_equivalent_label(
    label: str, model_labels: Collection[str], options: Options
) -> str | None:
    """Return the one of `model_labels` that scoring treats as `label` under `label_map`, or None.

    If there are several, the one that already has the new name is preferred.
    """
    new_name = options.rename_label(label)
    for candidate in (new_name, label):
        if candidate in model_labels and options.rename_label(candidate) == new_name:
            return candidate
    return next((name for name in model_labels if options.rename_label(name) == new_name), None)


def list_tag_names(tags: RaggedArray, class_names: list[str], options: Options) -> list[Any]:
    """Return `tags.categories`, with the name of each id in `class_names` or in `label_names`."""
    name_by_id = dict(enumerate(class_names)) or options.label_names or {}
    return [name_by_id.get(tag, tag) for tag in tags.categories or ()]


def map_tags_to_label_ids(tags: RaggedArray, class_names: list[str], options: Options) -> list[Any]:
    """Return `tags.categories`, with each tag that has an equivalent in `label_names` as its id.

    An integer tag is first converted to its name in `class_names`, because the dataset may number
    its classes differently from the model.
    """
    categories = list(tags.categories or ())
    if not options.label_names:
        return categories
    label_id_by_name = {name: label_id for label_id, name in options.label_names.items()}
    mapped_tags = []
    for tag, name in zip(categories, list_tag_names(tags, class_names, options), strict=True):
        label = None
        if isinstance(name, str):
            label = find_equivalent_label(name, label_id_by_name, options)
        if label is None:
            mapped_tags.append(name)
        elif options.label_names.get(tag) == label:  # Several ids may have the same name.
            mapped_tags.append(tag)
        else:
            mapped_tags.append(label_id_by_name[label])
    return mapped_tags


def encode_word_labels(
    split: DatasetColumns, column_name: str, tags: RaggedArray, options: Options
) -> np.ndarray:
    """Return each word's label id, or `IGNORE_INDEX` if it is masked, in shape (word_count,)."""
    mapped_tags = map_tags_to_label_ids(tags, split.get_class_names(column_name), options)
    label_id_by_code = np.full(len(mapped_tags), IGNORE_INDEX, np.int32)
    for tag_code, tag in enumerate(mapped_tags):
        if is_masked_tag(tag, options):
            continue
        if isinstance(tag, int) and (not options.label_names or tag in options.label_names):
            label_id_by_code[tag_code] = tag
            continue
        # The categories may include ids that do not occur in the column.
        occurrence_indices = (tags.values == tag_code).nonzero()[0]
        if len(occurrence_indices):
            row_index, _ = tags.locate(occurrence_indices[0])
            raise split.build_row_error(
                row_index,
                f"the tag {format_value(tag)} in {column_name!r} has no label id.",
                code="tag_without_label_id",
                hint=MISSING_LABEL_ID_HINTS,
            )
    return label_id_by_code[tags.values]


def build_continuation_ids(label_names: dict[int, str], suffix: bool) -> dict[int, int]:
    """Map the id of each tag such as B-PER to the id of I-PER, for the later subwords of a word."""
    begin_ids = {}
    inside_ids = {}
    for label_id, name in label_names.items():
        tag = parse_tag(name, suffix)
        if tag is None:
            continue
        if tag.prefix == "B":
            begin_ids[tag.type] = label_id
        elif PREFIX_CODES[tag.prefix] == PREFIX_CODES["I"]:
            inside_ids[tag.type] = label_id
    return {begin_ids[name]: inside_ids[name] for name in begin_ids.keys() & inside_ids.keys()}


def label_subwords(
    windows: SubwordWindows, word_labels: np.ndarray, continuation_ids: dict[int, int] | None
) -> np.ndarray:
    """Return the label of each subword of `windows`, in the shape (subword_count,).

    Args:
        windows: The windows of some examples.
        word_labels: (word_count,) The label id of each word of those examples.
        continuation_ids: The result of `build_continuation_ids` to label all subwords of a word,
            or None to label only the first.
    """
    # The word index -1 of a special token selects the appended element.
    labels = np.append(word_labels, np.int32(IGNORE_INDEX))[windows.word_indices.values]
    if continuation_ids is None:
        return np.where(windows.first_subword_mask, labels, np.int32(IGNORE_INDEX))
    later_subword_mask = ~windows.first_subword_mask
    for begin_id, inside_id in continuation_ids.items():
        labels[later_subword_mask & (labels == begin_id)] = inside_id
    return labels
