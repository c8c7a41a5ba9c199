"""Builds the table of span scores at selected thresholds."""

from collections.abc import Mapping

from ..engine.messages import format_count
from .document import DisplayTable, format_percent

_SELECTION_BIAS_NOTE = (
    "A threshold that is chosen on the test set overestimates the score. Choose it on other data."
)


def build_threshold_table(
    rows: Mapping[str, Mapping[str, float]], threshold_count: int, digits: int
) -> DisplayTable:
    """Build the table from `rows`, which maps each row's name to the fields of a `Threshold`."""
    records = [
        {
            "": name,
            "min_score": repr(row["min_score"]),
            "precision": format_percent(row["precision"], digits),
            "recall": format_percent(row["recall"], digits),
            "F1": format_percent(row["f1"], digits),
        }
        for name, row in rows.items()
    ]
    title = f"Span scores in percent, at the best of {format_count(threshold_count, 'threshold')}"
    return DisplayTable.from_records(title, [records], notes=[_SELECTION_BIAS_NOTE])
