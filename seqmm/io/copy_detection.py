"""Recognize a copy of the references that was converted between tags, offsets and mentions."""

from collections.abc import Iterator
from itertools import repeat

from ..engine.inputs.column_profile import ColumnProfile, try_parse_reference_spans
from ..engine.inputs.column_selection import TableColumns
from ..engine.tags import parse_typed_tag

# The type and the text of each entity, or of each token in an entity.
_Entities = list[tuple[object, str]]


def is_converted_copy(
    column: ColumnProfile, reference: ColumnProfile, tables: list[TableColumns]
) -> bool:
    """Return whether two columns of different forms give each type the same characters in each row.

    That is weaker than equal spans, but it requires no alignment, and a real system is unlikely to
    satisfy it on every row. `tables` supply the tokens and the texts.
    """
    if len(column.rows) != len(reference.rows) or _get_form(column) == _get_form(reference):
        return False
    token_columns = [table.token_column for table in tables]
    text_columns = [table.text_column for table in tables]
    rows = zip(
        column.iter_cells(),
        reference.iter_cells(),
        _iter_first_column(token_columns),
        _iter_first_column(text_columns),
        strict=False,
    )
    has_entities = False
    for cell, reference_cell, tokens, text in rows:
        if cell is None:
            continue  # The system omitted this record.
        characters = _collect_typed_characters(column, cell, tokens, text)
        if characters is None:
            return False
        if characters != _collect_typed_characters(reference, reference_cell, tokens, text):
            return False
        if characters:
            has_entities = True
    return has_entities


def _get_form(column: ColumnProfile) -> str:
    if column.tags is not None:
        return "tags"
    first_spans = column.first_spans
    if first_spans is not None and first_spans.starts[0] >= 0:
        return "offsets"
    return "mentions"


def _iter_first_column(columns: list[ColumnProfile | None]) -> Iterator[object]:
    """Iterate over the cells of the first column that exists, or else yield None forever."""
    for column in columns:
        if column is not None:
            return column.iter_cells()
    return repeat(None)


def _list_entities(
    column: ColumnProfile, cell: object, tokens: object, text: object
) -> _Entities | None:
    """Return the entities of one row, or None if the row is invalid or its text is unknown."""
    if column.tags is not None:
        if not isinstance(cell, list) or not isinstance(tokens, list):
            return None
        return _list_tagged_tokens(column, cell, tokens)
    if not isinstance(text, str) and isinstance(tokens, list):
        text = " ".join(map(str, tokens))
    return _list_mentions(cell, text)


def _list_tagged_tokens(
    column: ColumnProfile, tags: list[object], tokens: list[object]
) -> _Entities:
    label_names = column.label_names or column.options.label_names or {}
    entities: _Entities = []
    for tag, token in zip(tags, tokens, strict=False):
        label = label_names.get(tag, tag) if isinstance(tag, int) else tag
        typed_tag = parse_typed_tag(str(label), column.options.suffix)
        if typed_tag is not None:
            entities.append((typed_tag.type, str(token)))
    return entities


def _list_mentions(cell: object, text: object) -> _Entities | None:
    spans = try_parse_reference_spans([cell])
    if spans is None:
        return None
    [labels] = spans.labels.to_lists()
    entities: _Entities = []
    for span_index, label in enumerate(labels):
        mention = None if spans.texts is None else spans.texts[span_index]
        if mention is None and isinstance(text, str):
            mention = text[spans.starts[span_index] : spans.ends[span_index]]
        if mention is None:
            return None
        entities.append((label, mention))
    return entities


def _collect_typed_characters(
    column: ColumnProfile, cell: object, tokens: object, text: object
) -> set[tuple[object, str]] | None:
    """Return the type and each character of one row's entities, or None if they are unknown."""
    entities = _list_entities(column, cell, tokens, text)
    if entities is None:
        return None
    typed_characters: set[tuple[object, str]] = set()
    for label, mention in entities:
        typed_characters.update((label, character) for character in "".join(mention.split()))
    return typed_characters
