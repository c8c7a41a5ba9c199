"""Renders a document as aligned plain text."""

import textwrap
from collections.abc import Callable, Sequence
from itertools import chain

from .document import SIGNIFICANCE_MARKERS, DisplayTable, Document, escape_control_characters

_NOTE_WIDTH = 100
_COLUMN_SEPARATOR = "  "
_MARKER_SUFFIXES = tuple(SIGNIFICANCE_MARKERS)


def to_text(document: Document, make_bold: Callable[[str], str] = str) -> str:
    """Render `document` as text. `make_bold` styles the titles and the bold cells."""
    blocks = [document.headline]
    blocks += [_format_table(table, make_bold) for table in document.tables]
    # The document's notes are not wrapped, so that the signature can be copied.
    blocks.append([escape_control_characters(note) for note in document.notes])
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _format_table(table: DisplayTable, make_bold: Callable[[str], str]) -> list[str]:
    header = [escape_control_characters(heading) for heading in table.header]
    # Styles add characters of zero width, so the widths are measured on unstyled cells.
    unstyled_rows = [header, *chain(*table.format_body(escape_control_characters, str))]
    row_groups = [[list(header)], *table.format_body(escape_control_characters, make_bold)]
    styled_rows = list(chain(*row_groups))

    rules = []
    for column_index in range(len(header)):
        cells = [row[column_index] for row in unstyled_rows]
        width, templates = _align_column(cells, column_index in table.numeric_columns)
        rules.append("-" * width)
        for row, template in zip(styled_rows, templates, strict=True):
            row[column_index] = template.format(row[column_index])

    lines = [make_bold(escape_control_characters(table.title))]
    for group_index, rows in enumerate(row_groups):
        if group_index > 0:
            lines.append(_COLUMN_SEPARATOR.join(rules))
        lines += [_COLUMN_SEPARATOR.join(row).rstrip() for row in rows]
    return lines + _wrap_notes(table.notes)


def _align_column(cells: list[str], is_numeric: bool) -> tuple[int, list[str]]:
    """Return the width of a column, and for each cell a format string that pads it."""
    widths = [_measure_width(cell) for cell in cells]
    if not is_numeric:
        column_width = max(widths)
        return column_width, ["{}" + " " * (column_width - width) for width in widths]

    # If any cell ends in a significance marker, the others end in a space, so the digits align.
    marker_mask = [cell.endswith(_MARKER_SUFFIXES) for cell in cells]
    filler = " " if any(marker_mask) else ""
    suffixes = ["" if has_marker else filler for has_marker in marker_mask]
    widths = [width + len(suffix) for width, suffix in zip(widths, suffixes, strict=True)]
    column_width = max(widths)
    templates = [
        " " * (column_width - width) + "{}" + suffix
        for width, suffix in zip(widths, suffixes, strict=True)
    ]
    return column_width, templates


def _wrap_notes(notes: Sequence[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(_NOTE_WIDTH, break_long_words=False, break_on_hyphens=False)
    return [line for note in notes for line in wrapper.wrap(escape_control_characters(note))]


def _measure_width(text: str) -> int:
    """Return the number of terminal cells that `text` occupies."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Importing rich is slow, and ASCII text does not need it.

    return cell_len(text)
