"""Builds the table of scores by slice."""

from collections.abc import Mapping

from .document import DisplayTable, format_interval, format_percent

# A report's scores by key. A slice lacks the keys that do not apply to it.
SliceRow = Mapping[str, float]

SUPPORT_KEYS = ("tokens", "span_support")
COLUMN_HEADINGS = {
    "tokens": "tokens",
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "span_support": "spans",
    "span_micro_precision": "span precision",
    "span_micro_recall": "span recall",
    "span_micro_f1": "span F1",
    "span_macro_f1": "span macro F1",
}


def select_primary_keys(rows: Mapping[str, SliceRow]) -> tuple[str, str]:
    """Return the key of the score that summarizes each slice, and the key of its support."""
    if any("span_support" in row for row in rows.values()):
        return "span_micro_f1", "span_support"
    return "accuracy", "tokens"


def build_slice_table(
    name: str, rows: Mapping[str, SliceRow], mean: SliceRow | None, digits: int
) -> DisplayTable:
    """Build a table with a row for each slice of the slicing `name`, and one for their `mean`."""
    present_keys = {key for row in rows.values() for key in row}
    keys = [key for key in COLUMN_HEADINGS if key in present_keys]
    primary_key, _ = select_primary_keys(rows)
    has_intervals = f"{primary_key}_low" in present_keys

    def format_cells(row: SliceRow) -> dict[str, str]:
        cells = {}
        for key in keys:
            cells[COLUMN_HEADINGS[key]] = _format_cell(row, key, digits)
            if key == primary_key and has_intervals:
                low = row.get(f"{key}_low")
                high = row.get(f"{key}_high")
                cells["interval"] = format_interval(low, high, digits)
        return cells

    header = [name, *format_cells({})]
    slice_rows = [[slice_name, *format_cells(row).values()] for slice_name, row in rows.items()]
    row_groups = [slice_rows]
    if mean:
        row_groups.append([["mean", *format_cells(mean).values()]])
    return DisplayTable(f"Scores by {name}, in percent", header, row_groups, range(1, len(header)))


def _format_cell(row: SliceRow, key: str, digits: int) -> str:
    if key in SUPPORT_KEYS and key in row:
        return f"{row[key]:,}"
    return format_percent(row.get(key), digits)
