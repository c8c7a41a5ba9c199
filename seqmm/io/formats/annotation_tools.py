"""Converts the exports of annotation tools to plain columns of texts, spans, tokens and tags."""

import re
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ...engine.inputs.auxiliary_inputs import join_tokens
from ...engine.inputs.column_names import (
    ENTITY_TAG_PATTERN,
    TEXT_NAME_PATTERN,
    find_name_by_pattern,
)
from ...engine.inputs.containers import convert_to_list
from ...engine.inputs.provenance import add_error_location
from ...engine.inputs.ragged import RaggedArray
from ...engine.inputs.text_index import TextIndex
from ...engine.messages import format_count, format_value, format_values
from ..input_table import CUSTOM_FORMAT_HINT, InputTable, TableColumn
from .json_layouts import JsonObject

PRODIGY_ANSWER_KEY = "answer"
PRODIGY_EXCLUDED_ANSWERS = ("reject", "ignore")
GLINER_TOKEN_COLUMN = "tokenized_text"

_LABEL_STUDIO_ROLE_KEYS = ("annotations", "predictions")
# Tags of single tokens, which are never the type of a mention.
_TOKEN_TAG_PATTERN = re.compile(rf"{ENTITY_TAG_PATTERN}|NOUN|VERB|PUNCT|NN|DT")


def normalize_export(table: InputTable) -> InputTable:
    """Convert the columns that have a tool's layout, and leave all others unchanged."""
    columns = dict(table.columns)
    if _is_label_studio_export(table):
        columns = _convert_label_studio(table)
    for name, column in list(columns.items()):
        _normalize_column(table, columns, name, column)
    if "spans" in columns:
        may_be_prodigy = PRODIGY_ANSWER_KEY in columns or _find_first_value(columns["spans"])
        if may_be_prodigy:
            columns["spans"] = _convert_prodigy_spans(columns["spans"])
    return replace(table, columns=columns)


def _normalize_column(
    table: InputTable, columns: dict[str, TableColumn], name: str, column: TableColumn
) -> None:
    """Update `columns` in place if the first value of `column` has a tool's layout."""
    match _find_first_value(column):
        case [{"labels": list(), "start": _}, *_]:
            columns.update(_convert_label_studio_min(table, name, column))
        case [[int(), int(), _], *_] if GLINER_TOKEN_COLUMN in columns:
            columns.update(_convert_gliner(table, name, column))
        case [[str(), str()], *_]:
            token_column = None if name == "tokens" else columns.get("tokens")
            columns.update(_convert_tagged_words(table, name, column, token_column))
        case dict(groups) if name == "spans" and groups.keys().isdisjoint(["start", "label"]):
            del columns[name]
            columns.update(_convert_spacy_span_groups(column))
            if "ents" in columns and _find_first_value(columns["ents"]) is None:
                del columns["ents"]
        case dict(mentions_by_type) if name == "label":
            _check_not_cluener(table, mentions_by_type)


def _find_first_value(column: TableColumn) -> object:
    """Return the first non-empty value. Return None for scalars and flat lists in Arrow."""
    if isinstance(column, RaggedArray):
        return None
    if isinstance(column, list):
        return next(filter(None, column), None)
    type_name = str(column.type)
    if "struct<" in type_name or type_name.count("list<") > 1:
        return next(filter(None, (row.as_py() for row in column)), None)
    return None


def _get_list_items(value: object) -> list[Any]:
    """Return `value` if it is a list, or else an empty list."""
    return value if isinstance(value, list) else []


def _check_not_cluener(table: InputTable, mentions_by_type: JsonObject) -> None:
    if any(type(mentions) is dict for mentions in mentions_by_type.values()):
        raise table.build_error(
            "spans that are nested by type and mention, as in CLUENER, are not supported.",
            code="unsupported_format",
            hint=CUSTOM_FORMAT_HINT,
        )


# Prodigy


def _convert_prodigy_spans(column: TableColumn) -> TableColumn:
    """Drop rejected spans, and use [] where Prodigy omits the key because a text has no spans."""
    if isinstance(column, RaggedArray):
        return column
    is_arrow = not isinstance(column, list)
    if is_arrow and not column.null_count and PRODIGY_ANSWER_KEY not in str(column.type):
        return column
    rows = []
    for row in convert_to_list(column):
        if isinstance(row, list | None):
            row = _drop_rejected_spans(row or [])
        rows.append(row)
    return rows


def _drop_rejected_spans(spans: list[object]) -> list[object]:
    return [
        span
        for span in spans
        if not isinstance(span, dict)
        or span.get(PRODIGY_ANSWER_KEY) not in PRODIGY_EXCLUDED_ANSWERS
    ]


# spaCy


def _convert_spacy_span_groups(column: TableColumn) -> dict[str, TableColumn]:
    """Convert {"spans": {"sc": [...]}} to a column named "spans.sc" for each span group."""
    rows = [row if isinstance(row, dict) else {} for row in convert_to_list(column)]
    groups = chain.from_iterable(row.values() for row in rows)
    items = chain.from_iterable(map(_get_list_items, groups))
    if not all(isinstance(item, dict) for item in items):
        return {"spans": column}  # These are mentions, grouped by type.
    group_columns = {}
    for group_name in dict.fromkeys(chain.from_iterable(rows)):
        group_columns[f"spans.{group_name}"] = [row.get(group_name) or [] for row in rows]
    return group_columns


# Lists of [word, tag] pairs, as in NLTK


def _convert_tagged_words(
    table: InputTable, name: str, column: TableColumn, token_column: TableColumn | None
) -> dict[str, TableColumn]:
    """Split pairs into tokens and tags. Return {} if they are [mention, type] pairs instead."""
    rows = convert_to_list(column)
    if not _contains_tagged_words(rows):
        return {}
    token_rows = []
    tag_rows = []
    for row in rows:
        token_rows.append([token for token, _ in row])
        tag_rows.append([tag for _, tag in row])
    if token_column:
        _check_same_tokens(table, name, token_rows, convert_to_list(token_column))
    tag_column_name = "tags" if name == "tokens" else name
    return {"tokens": token_rows, tag_column_name: tag_rows}


def _contains_tagged_words(rows: list[object]) -> bool:
    pairs: list[Any] = []
    for row in rows:
        pairs += row if isinstance(row, list) else [row]
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        return False
    tags = {str(tag) for _, tag in pairs}
    return any(map(_TOKEN_TAG_PATTERN.fullmatch, tags))


def _check_same_tokens(
    table: InputTable, name: str, token_rows: list[list[str]], expected_rows: list[object]
) -> None:
    for row_index, (tokens, expected) in enumerate(zip(token_rows, expected_rows, strict=True)):
        if tokens != expected:
            raise table.build_error(
                f"the tokens in {format_value(name)} differ from those in another column.",
                row_index,
                code="pair_tokens_mismatch",
                hint="Use the same tokens for the references and the predictions.",
            )


# GLiNER


def _convert_gliner(table: InputTable, name: str, column: TableColumn) -> dict[str, TableColumn]:
    """Convert [first token, last token, label] triples to character offsets, and add the texts."""
    token_rows = list(map(_get_list_items, convert_to_list(table.columns[GLINER_TOKEN_COLUMN])))
    texts = _get_gliner_texts(table, token_rows)
    token_starts, token_ends = _locate_gliner_tokens(table, name, texts, token_rows)

    span_rows = []
    row_start = 0  # The flat index of the row's first token.
    for row_index, row in enumerate(convert_to_list(column)):
        token_count = len(token_rows[row_index])
        spans = []
        for triple in _get_list_items(row):
            if not _is_token_triple(triple, token_count):
                raise table.build_error(
                    f"expected [first token, last token, label] within"
                    f" {format_count(token_count, 'token')}, got {format_value(triple)}.",
                    row_index,
                    code="invalid_token_span",
                    hint="Token indices are zero-based, and the last token is inclusive.",
                )
            first_position, last_position, label = triple
            start = token_starts[row_start + first_position]
            end = token_ends[row_start + last_position]
            spans.append((start, end, label))
        span_rows.append(spans if isinstance(row, list) else row)
        row_start += token_count
    return {"text": texts, name: span_rows}


def _get_gliner_texts(table: InputTable, token_rows: list[list[str]]) -> list[str]:
    """Return each record's optional text, or else its tokens joined by spaces."""
    joined_texts = join_tokens(token_rows)
    if "text" not in table.columns:
        return joined_texts
    texts = convert_to_list(table.columns["text"])
    return [
        text if isinstance(text, str) else joined_text
        for text, joined_text in zip(texts, joined_texts, strict=True)
    ]


def _locate_gliner_tokens(
    table: InputTable, name: str, texts: list[str], token_rows: list[list[str]]
) -> tuple[memoryview, memoryview]:
    """Return the start and end of every token within its own text, as flat sequences."""
    text_index = TextIndex(texts)
    with add_error_location({name: table.provenance}, {}):
        starts, ends = text_index.locate_tokens(token_rows, name)
    text_starts = np.repeat(text_index.row_offsets[:-1], list(map(len, token_rows)))
    # Indexing a memoryview returns a Python int, and is faster than indexing an array.
    return memoryview(starts - text_starts), memoryview(ends - text_starts)


def _is_token_triple(triple: object, token_count: int) -> bool:
    if type(triple) is not list or len(triple) != 3:
        return False
    first_position, last_position, _ = triple
    if type(first_position) is not int or type(last_position) is not int:
        return False
    return 0 <= first_position <= last_position < token_count


# Label Studio


def _is_label_studio_export(table: InputTable) -> bool:
    if "data" not in table.columns or table.columns.keys().isdisjoint(_LABEL_STUDIO_ROLE_KEYS):
        return False
    return all(isinstance(fields, dict) for fields in convert_to_list(table.columns["data"]))


def _convert_label_studio(table: InputTable) -> dict[str, TableColumn]:
    """Convert tasks, which have the imported "data" and lists of annotations and predictions."""
    task_data = convert_to_list(table.columns["data"])
    columns = _extract_scalar_columns(task_data)
    if "id" in table.columns:
        columns["id"] = table.columns["id"]

    target_names: set[str] = set()
    for role_key in _LABEL_STUDIO_ROLE_KEYS:
        tasks = convert_to_list(table.columns.get(role_key, []))
        if _contains_results(tasks):
            columns[role_key], role_target_names = _convert_tasks(table, tasks)
            target_names |= role_target_names
        elif any(tasks):
            # Such as prediction ids. Without this column, the annotations would be scored instead.
            columns[role_key] = tasks

    text_key = _select_text_key(table, task_data[0], target_names)
    if text_key:
        columns["text"] = columns[text_key]
    if "annotations" in columns:
        columns[PRODIGY_ANSWER_KEY] = _build_answers(
            [row is not None for row in columns["annotations"]]
        )
    return columns


def _build_answers(is_annotated_by_row: list[bool]) -> list[str]:
    """Mark unannotated tasks as Prodigy would, so that they are excluded from the references."""
    return ["accept" if is_annotated else "ignore" for is_annotated in is_annotated_by_row]


def _extract_scalar_columns(task_data: list[JsonObject]) -> dict[str, TableColumn]:
    columns = {}
    for key, first_value in task_data[0].items():
        if not isinstance(first_value, list | dict):
            columns[key] = [fields.get(key) for fields in task_data]
    return columns


def _contains_results(tasks: list[object]) -> bool:
    annotations = chain.from_iterable(map(_get_list_items, tasks))
    return any(isinstance(item, dict) and "result" in item for item in annotations)


def _select_text_key(table: InputTable, fields: JsonObject, target_names: set[str]) -> str | None:
    """Return the key in "data" that the regions refer to, else a known name, else the only text."""
    if len(target_names) > 1:
        raise table.build_error(
            f"the regions refer to several texts: {format_values(sorted(target_names))}.",
            code="multiple_annotated_texts",
            hint="Export the regions of one text.",
        )
    string_keys = [key for key, value in fields.items() if isinstance(value, str)]
    for key in string_keys:
        if key in target_names:
            return key
    if len(string_keys) == 1:
        return string_keys[0]
    return find_name_by_pattern(string_keys, TEXT_NAME_PATTERN)


def _convert_tasks(
    table: InputTable, tasks: list[object]
) -> tuple[list[list[JsonObject] | None], set[str]]:
    """Return each task's spans, or None if it is unannotated, and the annotated texts' names."""
    span_rows = []
    target_names = set()
    for row_index, task in enumerate(tasks):
        span_lists = []
        for annotation in _select_annotations(task):
            regions = []
            for result in _get_list_items(annotation.get("result")):
                if isinstance(result, dict) and _is_region(result.get("value")):
                    regions.append(result | result["value"])
                    target_names.add(str(result.get("to_name") or ""))
            span_lists.append(_convert_regions(table, row_index, regions))
        span_rows.append(_require_single_annotation(table, row_index, span_lists))
    return span_rows, target_names - {""}


def _select_annotations(task: object) -> list[JsonObject]:
    """Return the annotations that are marked as ground truth, or else all completed ones."""
    completed_annotations = [
        annotation
        for annotation in _get_list_items(task)
        if isinstance(annotation, dict) and not annotation.get("was_cancelled")
    ]
    ground_truth = [item for item in completed_annotations if item.get("ground_truth")]
    return ground_truth or completed_annotations


def _require_single_annotation(
    table: InputTable, row_index: int, span_lists: list[list[JsonObject]]
) -> list[JsonObject] | None:
    """Return the spans on which all of a task's annotations agree, or None if it has none."""
    if not span_lists:
        return None
    first_spans = span_lists[0]
    for spans in span_lists[1:]:
        if sorted(map(str, spans)) != sorted(map(str, first_spans)):
            raise table.build_error(
                "the task has several annotations or predictions that differ.",
                row_index,
                code="multiple_annotations",
                hint="Export one for each task.",
            )
    return first_spans


def _is_region(value: object) -> bool:
    """Return whether a result marks a span, unlike a relation or a choice for the whole text."""
    return isinstance(value, dict) and bool(value.get("end") or value.get("labels"))


def _convert_regions(
    table: InputTable, row_index: int, regions: list[JsonObject]
) -> list[JsonObject]:
    """Return one span for each label of each region."""
    spans = []
    unlabeled_regions = []
    for region in regions:
        if not region.get("labels"):
            unlabeled_regions.append(region)
        for label in _get_list_items(region.get("labels")):
            spans.append(
                {
                    "start": region.get("start"),
                    "end": region.get("end"),
                    "label": label,
                    "score": region.get("score"),
                }
            )
    if unlabeled_regions:
        _check_unlabeled_regions(table, row_index, unlabeled_regions, spans)
    return spans


def _check_unlabeled_regions(
    table: InputTable, row_index: int, unlabeled_regions: list[JsonObject], spans: list[JsonObject]
) -> None:
    """Raise unless each region without labels only adds an attribute to one of `spans`."""
    labeled_starts = {str(span["start"]) for span in spans}
    for region in unlabeled_regions:
        if str(region.get("start")) not in labeled_starts:
            raise table.build_error(
                f"a region of type {format_value(region.get('type'))} has no labels.",
                row_index,
                code="unlabeled_region",
                hint=["Annotate it with a <Labels> control.", CUSTOM_FORMAT_HINT],
            )


def _convert_label_studio_min(
    table: InputTable, name: str, column: TableColumn
) -> dict[str, TableColumn]:
    """Convert JSON-MIN, which has one record for each annotation and for each unannotated task."""
    span_rows = []
    for row_index, row in enumerate(convert_to_list(column)):
        regions = list(filter(_is_region, _get_list_items(row)))
        span_rows.append(_convert_regions(table, row_index, regions))
    columns: dict[str, TableColumn] = {name: span_rows}
    if "id" in table.columns and "annotation_id" in table.columns:
        _check_unique_task_ids(table)
        annotation_ids = convert_to_list(table.columns["annotation_id"])
        is_annotated_by_row = [value not in (None, "") for value in annotation_ids]
        columns[PRODIGY_ANSWER_KEY] = _build_answers(is_annotated_by_row)
    return columns


def _check_unique_task_ids(table: InputTable) -> None:
    previous_ids = set()
    for row_index, task_id in enumerate(map(str, convert_to_list(table.columns["id"]))):
        if task_id in previous_ids:
            raise table.build_error(
                f"the task {format_value(task_id)} has several annotations.",
                row_index,
                code="multiple_annotations",
                hint="Export one for each task.",
            )
        previous_ids.add(task_id)
