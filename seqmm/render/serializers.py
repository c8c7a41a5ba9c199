"""The renderers of documents by format name, and the CSV and JSON serializers of records."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

from .document import Document
from .markup import to_html, to_latex, to_markdown
from .plain_text import to_text

DOCUMENT_FORMATS: dict[str, Callable[[Document], str]] = {
    "table": to_text,
    "markdown": to_markdown,
    "latex": to_latex,
    "html": to_html,
}
CSV_LINE_TERMINATOR = "\r\n"
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def to_csv(records: Sequence[Mapping[str, object]]) -> str:
    """Serialize `records` as CSV, with a column for each key that occurs in any of them."""
    buffer = io.StringIO()
    # With this terminator, the writer quotes cells that contain either "\r" or "\n".
    writer = csv.writer(buffer, lineterminator=CSV_LINE_TERMINATOR)
    column_names = list(dict.fromkeys(chain.from_iterable(records)))
    writer.writerow(map(_escape_formula, column_names))
    for record in records:
        writer.writerow(map(_escape_formula, map(record.get, column_names)))
    return buffer.getvalue().removesuffix(CSV_LINE_TERMINATOR)


def to_json(values: Mapping[str, object]) -> str:
    """Serialize `values` as indented, standard JSON, with null for NaN."""
    return json.dumps(_replace_nan(values), indent=2)


def to_json_lines(records: Iterable[Mapping[str, object]]) -> str:
    """Serialize each record as one line of JSON."""
    return "\n".join(map(json.dumps, records))


def _replace_nan(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _replace_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_nan(item) for item in value]
    if isinstance(value, float) and math.isnan(value):
        return None
    return value


def _escape_formula(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES):
        return f"'{value}"
    return value
