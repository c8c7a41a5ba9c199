"""Builds the tables that describe a file: its counts by type, and its invalid transitions."""

from collections.abc import Mapping
from typing import Any

from ..engine.messages import format_count
from .document import DisplayTable

# The fields of an `AnnotationStats` by name, in which each `Transition` is also a dict.
StatsFields = Mapping[str, Any]


def build_description_tables(
    stats_by_role: Mapping[str, StatsFields], sequence_count: int
) -> list[DisplayTable]:
    """Build a table of counts for each role, followed by its invalid transitions if it has any."""
    tables = []
    for role, stats in stats_by_role.items():
        title = f"{role.capitalize()} in {format_count(sequence_count, 'sequence')}"
        tables.append(_build_count_table(title, stats))
        if stats["invalid"]:
            tables.append(_build_transition_table(stats))
    return tables


def _build_count_table(title: str, stats: StatsFields) -> DisplayTable:
    columns = {unit: stats[unit] for unit in ("tokens", "spans") if stats[unit]}
    rows = []
    for type_name in sorted({*stats["tokens"], *stats["spans"]}):
        cells = [
            f"{counts[type_name]:,}" if type_name in counts else "" for counts in columns.values()
        ]
        rows.append([type_name, *cells])
    totals = [f"{sum(counts.values()):,}" for counts in columns.values()]

    notes = []
    if stats["scheme"]:
        valid_schemes = ", ".join(stats["schemes"]) or "no scheme"
        notes.append(f"The tags are valid in {valid_schemes}.")
    header = ["type", *columns]
    return DisplayTable(title, header, [rows, [["all", *totals]]], range(1, len(header)), notes)


def _build_transition_table(stats: StatsFields) -> DisplayTable:
    transitions = stats["invalid"]
    location_field = "line" if transitions[0]["line"] else "sequence"
    rows = [
        [
            str(transition[location_field]),
            transition["token"] or "",
            transition["before"] or "(start)",
            transition["after"] or "(end)",
        ]
        for transition in transitions
    ]
    title = f"{format_count(len(transitions), 'invalid transition')} in {stats['scheme']}"
    return DisplayTable(title, [location_field, "token", "from", "to"], [rows], numeric_columns=[0])
