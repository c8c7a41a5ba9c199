"""Builds matplotlib figures. They do not use pyplot, so they need no global state or display."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from ..engine.compute.summaries import LevelScores
from .document import escape_control_characters
from .fonts import select_font_families
from .report_tables import MAX_CHART_LABELS, ConfusionMatrix, format_truncation_note
from .slice_tables import COLUMN_HEADINGS, select_primary_keys

# The scores of each label, slice or system, by its name.
ScoresByName = Mapping[str, Mapping[str, float]]

_BLUE = "#3b7dd8"
_GRAY = "#9aa3ad"
_ORANGE = "#c2570c"
_PERCENT_LIMITS = (0, 101)
_BAR_HEIGHT_INCHES = 0.24
_MAX_TICK_LABEL_WIDTH = 28
_MAX_ROWS_WITH_LARGE_CELLS = 16
_DARK_CELL_PROPORTION = 0.35  # Above it, a cell of the heat map needs white text.


def plot_label_scores(scores: LevelScores, level: str) -> Figure:
    """Plot the F1 and the support of each label, with lines at the micro and macro averages."""
    all_rows = scores.get_label_rows()
    rows = {name: all_rows[name] for name in _select_by_support(all_rows, "support")}
    figure = _create_figure(width=6, height=2.2 + _BAR_HEIGHT_INCHES * len(rows))
    axes = _draw_score_bars(figure, rows, "f1", "support", "F1")
    averages = scores.get_average_rows()
    for average, color, line_style in (("micro", "black", "-"), ("macro", _ORANGE, "--")):
        percent = 100 * averages[average]["f1"]
        axes.axvline(percent, color=color, linestyle=line_style, label=f"{average} {percent:.2f}")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(f"{level.capitalize()} F1 and support{format_truncation_note(len(all_rows))}")
    return figure


def plot_slices(name: str, all_rows: ScoresByName) -> Figure:
    """Plot the primary score and the support of each slice of the slicing `name`."""
    score_key, support_key = select_primary_keys(all_rows)
    selected_names = set(_select_by_support(all_rows, support_key))
    rows = {slice_name: row for slice_name, row in all_rows.items() if slice_name in selected_names}
    figure = _create_figure(width=6, height=1.6 + _BAR_HEIGHT_INCHES * len(rows))
    _draw_score_bars(figure, rows, score_key, support_key, COLUMN_HEADINGS[score_key])
    title = f"By {escape_control_characters(name)}{format_truncation_note(len(all_rows))}"
    figure.suptitle(title, parse_math=False, family=select_font_families([title]))
    return figure


def plot_thresholds(recall: np.ndarray, precision: np.ndarray, best: Mapping[str, float]) -> Figure:
    """Plot the precision-recall curve, and mark `best`: the fields of the best `Threshold`."""
    figure = _create_figure(width=5, height=4.5)
    axes = figure.subplots()
    axes.plot(100 * recall, 100 * precision, color=_BLUE)
    label = f"best F1 {100 * best['f1']:.2f}, at min_score {best['min_score']:.4g}"
    axes.plot(100 * best["recall"], 100 * best["precision"], "o", color=_ORANGE, label=label)
    axes.set(xlim=_PERCENT_LIMITS, ylim=_PERCENT_LIMITS)
    axes.set(xlabel="recall (%)", ylabel="precision (%)")
    _hide_outer_spines(axes)
    figure.legend(loc="outside lower center", frameon=False)
    figure.suptitle("Span precision and recall by threshold")
    return figure


def plot_confusion_matrix(matrix: ConfusionMatrix) -> Figure:
    """Plot a heat map whose colors are row proportions and whose numbers are counts."""
    row_count, column_count = matrix.counts.shape
    has_large_cells = row_count <= _MAX_ROWS_WITH_LARGE_CELLS
    cell_inches = 0.5 if has_large_cells else 0.2
    font_size = 8 if has_large_cells else 5
    figure = _create_figure(4 + cell_inches * column_count, 2 + cell_inches * row_count)
    axes = figure.subplots()
    # A square-root scale keeps a confusion of a few percent visible.
    color_scale = PowerNorm(gamma=0.5, vmin=0, vmax=100)
    image = axes.imshow(100 * matrix.row_proportions, cmap="Blues", norm=color_scale, aspect="auto")
    figure.colorbar(image, label="proportion of the row (%)", aspect=30)
    for row_index, column_index in np.argwhere(matrix.counts):
        is_dark = matrix.row_proportions[row_index, column_index] > _DARK_CELL_PROPORTION
        axes.text(
            column_index,
            row_index,
            str(matrix.counts[row_index, column_index]),
            ha="center",
            va="center",
            color="white" if is_dark else "black",
            size=font_size,
        )
    _set_tick_labels(axes.yaxis, matrix.row_labels)
    _set_tick_labels(
        axes.xaxis, matrix.column_labels, rotation=50, ha="right", rotation_mode="anchor"
    )
    axes.set(xlabel="prediction", ylabel="reference")
    figure.suptitle(matrix.title)
    return figure


def plot_comparison(panels: Mapping[str, ScoresByName]) -> Figure:
    """Plot the score and the interval of each system, in one subplot for each axis label."""
    height = sum(1.2 + 0.35 * len(systems) for systems in panels.values())
    figure = _create_figure(width=9, height=height)
    subplots = figure.subplots(len(panels), squeeze=False).ravel()
    for axes, (axis_label, systems) in zip(subplots, panels.items(), strict=True):
        for row_index, system in enumerate(systems.values()):
            bounds = [100 * system["low"], 100 * system["high"]]
            axes.plot(bounds, [row_index, row_index], color=_BLUE, marker="|")
            axes.plot(100 * system["score"], row_index, "o", color="black")
        baseline = next(iter(systems.values()))
        axes.axvline(100 * baseline["score"], color=_GRAY, linestyle=":", zorder=0)
        _set_tick_labels(axes.yaxis, list(systems))
        label = escape_control_characters(axis_label)
        axes.set_xlabel(label, parse_math=False, family=select_font_families([label]))
        axes.set_ylim(len(systems) - 0.5, -0.5)
        _hide_outer_spines(axes)
    return figure


def _select_by_support(rows: ScoresByName, support_key: str) -> list[str]:
    """Return the names of at most `MAX_CHART_LABELS` rows, in order of decreasing support."""
    return sorted(rows, key=lambda name: -rows[name][support_key])[:MAX_CHART_LABELS]


def _draw_score_bars(
    figure: Figure, rows: ScoresByName, score_key: str, support_key: str, score_name: str
) -> Axes:
    """Draw the scores with any intervals, and the supports beside them. Return the scores' axes."""
    score_axes: Axes
    score_axes, support_axes = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    row_indices = range(len(rows))

    percents = [100 * row.get(score_key, 0) for row in rows.values()]
    score_axes.barh(row_indices, percents, color=_BLUE, alpha=0.75)
    for row_index, row in enumerate(rows.values()):
        if f"{score_key}_low" in row:
            low = 100 * row[f"{score_key}_low"]
            high = 100 * row[f"{score_key}_high"]
            score_axes.hlines(row_index, low, high, color="black", linewidth=1)
    score_axes.set(xlim=_PERCENT_LIMITS, xlabel=f"{score_name} (%)")
    score_axes.set_ylim(max(len(rows), 1) - 0.4, -0.6)  # The first row is at the top.
    _set_tick_labels(score_axes.yaxis, list(rows))
    _hide_outer_spines(score_axes)

    supports = [row[support_key] for row in rows.values()]
    support_bars = support_axes.barh(row_indices, supports, color=_GRAY)
    support_axes.bar_label(support_bars, fmt="{:,.0f}", padding=3, size=8)
    support_axes.set(xlabel="support", xlim=(0, 1.4 * max([*supports, 1])), xticks=[])
    support_axes.tick_params(left=False)
    _hide_outer_spines(support_axes)
    return score_axes


def _create_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=130, layout="constrained")


def _hide_outer_spines(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)


def _set_tick_labels(axis: Axis, names: Sequence[str], **text_properties: Any) -> None:
    labels = [_elide_middle(escape_control_characters(name)) for name in names]
    families = select_font_families(labels)
    axis.set_ticks(
        range(len(labels)), labels, parse_math=False, size=9, family=families, **text_properties
    )


def _elide_middle(text: str) -> str:
    """Shorten a long label in the middle, because long labels often differ only at their ends."""
    if len(text) <= _MAX_TICK_LABEL_WIDTH:
        return text
    half_width = _MAX_TICK_LABEL_WIDTH // 2
    return f"{text[: half_width - 1]}…{text[-half_width:]}"
