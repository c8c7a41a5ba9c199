"""The format-independent representation of a result, and helpers that format its cells."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from ..engine.exceptions import InputError
from ..engine.messages import format_value

DEFAULT_DIGITS = 2
MAX_DIGITS = 10
# The marker that follows a score whose p-value is below each level, from the weakest level.
SIGNIFICANCE_MARKERS = {"†": 0.05, "‡": 0.01}
# Control characters and bidirectional overrides would let a label alter the text around it.
_UNSAFE_CHARACTER_PATTERN = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)

RowGroup = Sequence[Sequence[str]]


@dataclass(frozen=True)
class DisplayTable:
    """A table of unescaped text cells.

    Attributes:
        title: The text above the table, or its caption.
        header: The heading of each column.
        row_groups: The body. A horizontal rule separates groups, and empty groups are omitted.
        numeric_columns: The indices of the right-aligned columns.
        notes: The sentences below the table.
        bold_cells: (row index, column index) pairs. Row indices count through all groups.
    """

    title: str
    header: Sequence[str]
    row_groups: Sequence[RowGroup]
    numeric_columns: Collection[int] = ()
    notes: Sequence[str] = ()
    bold_cells: Collection[tuple[int, int]] = ()

    @classmethod
    def from_records(
        cls,
        title: str,
        record_groups: Sequence[Sequence[Mapping[str, str]]],
        notes: Sequence[str] = (),
        bold_cells: Collection[tuple[int, int]] = (),
    ) -> "DisplayTable":
        """Build a table from rows that map headings to cells: a name, followed by numbers."""
        first_record = next(records[0] for records in record_groups if records)
        header = list(first_record)
        row_groups = [[list(record.values()) for record in records] for records in record_groups]
        return cls(title, header, row_groups, range(1, len(header)), notes, bold_cells)

    def format_body(
        self, escape: Callable[[str], str], make_bold: Callable[[str], str]
    ) -> list[list[list[str]]]:
        """Return the non-empty row groups, with all cells escaped and the bold cells marked up."""
        row_groups = []
        all_rows = []
        for group in self.row_groups:
            rows = [list(map(escape, row)) for row in group]
            if rows:
                row_groups.append(rows)
                all_rows += rows
        for row_index, column_index in self.bold_cells:
            row = all_rows[row_index]
            row[column_index] = make_bold(row[column_index])
        return row_groups

    def get_alignments(self, left: str, right: str) -> list[str]:
        """Return `right` for each numeric column, and `left` for each other column."""
        column_indices = range(len(self.header))
        return [right if index in self.numeric_columns else left for index in column_indices]


@dataclass(frozen=True)
class Document:
    """What every output format shows: the `headline` lines, then `tables`, then `notes`."""

    tables: Sequence[DisplayTable]
    notes: Sequence[str] = ()
    headline: Sequence[str] = ()


def escape_control_characters(text: str) -> str:
    """Replace control characters and unpaired surrogates with backslash escapes."""
    if text.isprintable():
        return text
    return _UNSAFE_CHARACTER_PATTERN.sub(lambda match: ascii(match[0]).strip("'"), text)


def format_percent(value: float | None, digits: int = DEFAULT_DIGITS) -> str:
    """Format a proportion as a percentage without the percent sign, and None as an empty cell."""
    if digits not in range(MAX_DIGITS + 1):
        raise InputError(
            f"`digits` must be an integer from 0 to {MAX_DIGITS}, got {format_value(digits)}.",
            code="invalid_digits",
        )
    return "" if value is None else f"{100 * value:.{digits}f}"


def format_interval(low: float | None, high: float | None, digits: int = DEFAULT_DIGITS) -> str:
    """Format the bounds of an interval as percentages, and missing bounds as an empty cell."""
    if low is None:
        return ""
    return f"{format_percent(low, digits)} to {format_percent(high, digits)}"


def format_interval_heading(confidence: float) -> str:
    """Return a heading such as "95% interval"."""
    return f"{100 * confidence:g}% interval"
