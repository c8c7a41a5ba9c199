"""Builds the files that users download. Each states what was scored, and the signature."""

from dataclasses import replace
from typing import Any

from ..render.markup import to_latex
from ..render.serializers import to_csv, to_json
from ..results.report import LevelName, Report
from .control_labels import get_export_name, get_label
from .html_fragments import TabularResult, build_document

# What was scored, as text by keyword.
Metadata = dict[str, str]

_MAX_CSV_RECORDS = 10_000


def build_downloads(name: str, result: TabularResult, metadata: Metadata) -> dict[str, str]:
    """Return the contents of the JSON, CSV and LaTeX files of `result`, by file name."""
    json_object = {
        **result.to_json_dict(),
        "signature": result.signature,
        "scored": {get_export_name(keyword): value for keyword, value in metadata.items()},
        "notes": result.notes,
    }

    # There can be as many thresholds as predicted spans.
    records = result.records()
    step = len(records) // _MAX_CSV_RECORDS + 1
    if step > 1:
        records = [record | {"rows_listed": f"1 in {step}"} for record in records[::step]]

    document = build_document(result)
    document = replace(document, notes=[format_metadata(metadata), *document.notes])
    downloads = {
        f"{name}.json": to_json(json_object),
        f"{name}.csv": build_csv(records, metadata, result.signature),
        f"{name}.tex": to_latex(document),
    }
    if isinstance(result, Report):
        confusions = _build_confusion_records(result)
        if confusions:
            downloads["confusions.csv"] = build_csv(confusions, metadata, result.signature)
    return downloads


def build_csv(records: list[dict[str, Any]], metadata: Metadata, signature: str) -> str:
    """Serialize `records`, with a constant "scored_" column for each entry of `metadata`."""
    metadata_columns = {}
    for keyword, value in (metadata | {"signature": signature}).items():
        column_suffix = get_export_name(keyword).replace(" ", "_")
        metadata_columns[f"scored_{column_suffix}"] = value
    return to_csv([record | metadata_columns for record in records])


def format_metadata(metadata: Metadata) -> str:
    """Format `metadata` with the labels of the controls, as in "Split: test. System: bert."."""
    return " ".join(f"{get_label(keyword)}: {value}." for keyword, value in metadata.items())


def _build_confusion_records(report: Report) -> list[dict[str, Any]]:
    """Return the most frequent pairs of a reference and a prediction, for each scored level."""
    levels: list[LevelName] = []
    if report.averages:
        levels.append("token")
    if report.is_paired:
        levels.append("span")

    records = []
    for level in levels:
        pair_counts = list(report.confusions(level).items())
        for (reference, prediction), count in pair_counts[:_MAX_CSV_RECORDS]:
            record: dict[str, Any] = {
                "level": level,
                "reference": reference,
                "prediction": prediction,
                "count": count,
            }
            if len(pair_counts) > _MAX_CSV_RECORDS:
                record["rows_listed"] = f"the first {_MAX_CSV_RECORDS:,} of {len(pair_counts):,}"
            records.append(record)
    return records
