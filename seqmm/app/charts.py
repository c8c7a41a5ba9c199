"""Renders charts as HTML and SVG, so that they use the browser's fonts and the page's colors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan

from ..render.document import format_percent
from ..render.markup import escape_html
from ..render.report_tables import MAX_CHART_LABELS, format_truncation_note
from ..render.slice_tables import select_primary_keys
from ..results.report import Report
from ..results.slices import Slices
from ..results.thresholds import Thresholds

_MAX_CURVE_POINTS = 400


@dataclass(frozen=True)
class _Bar:
    """One row of a bar chart. `score` and its confidence bounds are between 0 and 1."""

    name: str
    score: float
    support: int
    lower_bound: float | None
    upper_bound: float | None


def render_label_chart(report: Report, *, is_span_level: bool) -> str:
    """Render the F1 and support of each label or span type, with lines at micro and macro F1."""
    if is_span_level:
        title = "Span F1 and support"
        scores_by_label = report.span_types
        averages = report.span_averages
    else:
        title = "Token F1 and support"
        scores_by_label = report.labels
        averages = report.averages
    bars = [
        _Bar(label, scores.f1, scores.support, scores.f1_low, scores.f1_high)
        for label, scores in scores_by_label.items()
    ]
    bars.sort(key=lambda bar: bar.support, reverse=True)
    average_f1 = {name: averages[name].f1 for name in ("micro", "macro")}
    return _render_bar_chart(title, bars, average_f1)


def render_slice_chart(slices: Slices) -> str:
    """Render the span F1 or the accuracy of each slice, with its support."""
    rows = slices.get_table_rows()
    score_key, support_key = select_primary_keys(rows)
    bars = [
        _Bar(
            name,
            score=row[score_key],
            support=int(row[support_key]),
            lower_bound=row.get(f"{score_key}_low"),
            upper_bound=row.get(f"{score_key}_high"),
        )
        for name, row in rows.items()
        if score_key in row
    ]
    score_name = "Accuracy" if score_key == "accuracy" else "Span F1"
    return _render_bar_chart(f"{score_name} and support by {slices.name}", bars, averages={})


def render_precision_recall_curve(thresholds: Thresholds) -> str:
    """Render precision against recall, with a dot at the threshold with the best F1."""
    step = len(thresholds) // _MAX_CURVE_POINTS + 1
    last_index = len(thresholds) - 1
    points = []
    for index in [*range(0, last_index, step), last_index]:
        threshold = thresholds[index]
        x, y = _to_svg_coordinates(threshold.recall, threshold.precision)
        points.append(f"{x},{y}")
    best_x, best_y = _to_svg_coordinates(thresholds.best.recall, thresholds.best.precision)

    tick_labels = "".join(
        f'<text x="{tick}" y="106">{tick}</text><text x="-5" y="{101.5 - tick}">{tick}</text>'
        for tick in range(0, 101, 25)
    )
    svg = (
        '<svg class="curve" viewBox="-16 -4 122 118" role="img" aria-label="Precision by recall">'
        f'<path d="M0,0V100H100"/><polyline points="{" ".join(points)}"/>{tick_labels}'
        f'<circle r="1.6" cx="{best_x}" cy="{best_y}"/>'
        '<text x="50" y="112">recall</text>'
        '<text transform="translate(-12,50) rotate(-90)">precision</text></svg>'
    )
    return _render_figure("Precision and recall at each threshold; the dot is the best F1", svg)


def _to_svg_coordinates(recall: float, precision: float) -> tuple[float, float]:
    """Map a point to the 100 by 100 plot area, whose y axis points down."""
    return round(100 * recall, 1), round(100 - 100 * precision, 1)


def _render_bar_chart(title: str, bars: Sequence[_Bar], averages: Mapping[str, float]) -> str:
    """Render `bars` with a vertical line at each of `averages`, whose keys are CSS classes."""
    average_lines = ""
    legend = ""
    for name, score in averages.items():
        average_lines += f'<u class="{name}" style="left:{_format_css_percent(score)}"></u>'
        legend += f'<u class="{name}"></u> {name} {format_percent(score)} '

    max_support = max([1, *(bar.support for bar in bars)])
    rows = "".join(_render_bar(bar, average_lines, max_support) for bar in bars[:MAX_CHART_LABELS])
    body = f'<div class="bars">{rows}</div><p class="legend">{legend}</p>'
    return _render_figure(title + format_truncation_note(len(bars)), body)


def _render_bar(bar: _Bar, average_lines: str, max_support: int) -> str:
    """Render the four grid cells of one row: name, bar, score and support."""
    track = f'<i style="width:{_format_css_percent(bar.score)}"></i>{average_lines}'
    if bar.lower_bound is not None and bar.upper_bound is not None:
        interval_left = _format_css_percent(bar.lower_bound)
        interval_width = _format_css_percent(bar.upper_bound - bar.lower_bound)
        track += f'<s style="left:{interval_left};width:{interval_width}"></s>'
    support_width = _format_css_percent(bar.support / max_support)
    return (
        f"<span>{escape_html(bar.name)}</span>"
        f'<span class="track">{track}</span>'
        f"<span>{format_percent(bar.score)}</span>"
        f'<span class="support" style="--proportion:{support_width}">{bar.support:,}</span>'
    )


def _render_figure(title: str, body: str) -> str:
    return f'<figure class="chart"><figcaption>{escape_html(title)}</figcaption>{body}</figure>'


def _format_css_percent(proportion: float) -> str:
    if isnan(proportion):
        proportion = 0
    return f"{100 * proportion:.1f}%"
