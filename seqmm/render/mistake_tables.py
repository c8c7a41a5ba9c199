"""Builds the tables that list mistakes, rank them by frequency, and count their changes."""

from collections.abc import Mapping, Sequence
from typing import Any

from .document import DisplayTable

# The fields of a `Mistake` by name.
MistakeFields = Mapping[str, Any]

_ROLE_FIELDS = ("reference", "prediction")
_BOUNDARY_KINDS = ("wrong_boundary", "wrong_both")
_TOKEN_CHANGE_HEADINGS = {"regressed": "regressed", "fixed": "fixed"}
_SPAN_CHANGE_HEADINGS = _TOKEN_CHANGE_HEADINGS | {
    "spurious_added": "spurious added",
    "spurious_removed": "spurious removed",
}
_MAX_TEXT_WIDTH = 48
_MAX_ROLE_TEXT_WIDTH = 24


def build_mistake_table(
    title: str, mistakes: Sequence[MistakeFields], total_count: int
) -> DisplayTable:
    """List `mistakes`, which are the first of `total_count`."""
    location_field = "line" if _has_values(mistakes, "line") else "sequence"
    has_record_ids = _has_values(mistakes, "record_id")
    has_scores = _has_values(mistakes, "score")

    header = [location_field]
    numeric_columns = [0]
    if has_record_ids:
        header.append("record")
    header += ["kind", *_ROLE_FIELDS]
    if has_scores:
        numeric_columns.append(len(header))
        header.append("score")
    header.append("context")

    rows = []
    for mistake in mistakes:
        row = [str(mistake[location_field])]
        if has_record_ids:
            row.append(mistake["record_id"] or "")
        row += [mistake["kind"], *_format_labels(mistake)]
        if has_scores:
            row.append("" if mistake["score"] is None else f"{mistake['score']:.4f}")
        row.append(_format_context(mistake))
        rows.append(row)

    notes = []
    if len(rows) < total_count:
        notes.append(f"Showing the first {len(rows):,}.")
    return DisplayTable(title, header, [rows], numeric_columns, notes)


def build_frequency_table(
    title: str, mistake_counts: Sequence[tuple[MistakeFields, int]]
) -> DisplayTable:
    """List each distinct mistake with its number of occurrences."""
    rows = [
        (f"{count:,}", mistake["kind"], *_format_labels(mistake), _truncate(mistake["text"] or ""))
        for mistake, count in mistake_counts
    ]
    header = ("count", "kind", *_ROLE_FIELDS, "text")
    return DisplayTable(title, header, [rows], numeric_columns=[0])


def build_change_table(
    old_name: str,
    new_name: str,
    counts_by_type: Mapping[str, Mapping[str, int]],
    totals: Mapping[str, int],
    is_span_level: bool,
) -> DisplayTable:
    """Count what regressed and what was fixed. Each row has the fields of a `ChangeCounts`."""
    if is_span_level:
        name_heading = "type"
        headings = _SPAN_CHANGE_HEADINGS
        note = (
            f"A reference span regressed if only {old_name} finds it, and is fixed if only"
            f" {new_name} does. A spurious span is added if only {new_name} predicts it, and"
            f" removed if only {old_name} does."
        )
    else:
        name_heading = "label"
        headings = _TOKEN_CHANGE_HEADINGS
        note = (
            f"A token regressed if only {old_name} labels it correctly, and is fixed if only"
            f" {new_name} does. Tokens are counted under their reference labels."
        )

    def format_row(name: str, counts: Mapping[str, int]) -> dict[str, str]:
        cells = {heading: f"{counts[field]:,}" for field, heading in headings.items()}
        return {name_heading: name, **cells}

    type_rows = [format_row(name, counts) for name, counts in counts_by_type.items()]
    title = f"Changes from {old_name} to {new_name}"
    return DisplayTable.from_records(title, [type_rows, [format_row("all", totals)]], [note])


def _has_values(mistakes: Sequence[MistakeFields], field: str) -> bool:
    return any(mistake[field] is not None for mistake in mistakes)


def _format_labels(mistake: MistakeFields) -> list[str]:
    """Return the reference and the prediction, each with its text if their boundaries differ."""
    if mistake["kind"] not in _BOUNDARY_KINDS or mistake["text"] is None:
        return [mistake[role] or "" for role in _ROLE_FIELDS]
    cells = []
    for role in _ROLE_FIELDS:
        text = _truncate(mistake[f"{role}_text"], _MAX_ROLE_TEXT_WIDTH)
        cells.append(f"{mistake[role]}: {text}")
    return cells


def _format_context(mistake: MistakeFields) -> str:
    """Return the text of a mistake in its context or, if the text is unknown, its offsets."""
    if mistake["text"] is not None:
        return f"{mistake['before']}[{_truncate(mistake['text'])}]{mistake['after']}"
    offsets = []
    for role in _ROLE_FIELDS:
        if mistake[role]:
            offsets += [mistake[f"{role}_start"], mistake[f"{role}_end"]]
    return f"{min(offsets)} to {max(offsets)}"


def _truncate(text: str, max_width: int = _MAX_TEXT_WIDTH) -> str:
    return text if len(text) <= max_width else f"{text[: max_width - 3]}..."
