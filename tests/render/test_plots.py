"""The matplotlib figures of a report."""

from itertools import pairwise

import pytest

import seqmm


@pytest.mark.parametrize("label_count", [1, 50, 3000])
def test_plots_show_at_most_60_labels_without_overlap(label_count):
    labels = [f"$\\no$ a long label number {index}" for index in range(label_count)]
    report = seqmm.score(references=labels, predictions=labels[::-1])
    for figure in (report.plot(), report.plot_confusions()):
        figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in figure.axes[0].get_yticklabels()]
        assert len(boxes) == min(label_count, 60)
        assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))


def test_score_plot_marks_the_micro_and_macro_averages(detailed_report):
    micro_line, macro_line = detailed_report.plot("token").axes[0].get_lines()
    assert micro_line.get_xdata()[0] == 100 * detailed_report["micro_f1"]
    assert macro_line.get_xdata()[0] == 100 * detailed_report["macro_f1"]


def test_confusion_plot_normalizes_each_row(detailed_report):
    percents = detailed_report.plot_confusions("token").axes[0].images[0].get_array()
    assert percents.sum(axis=1).tolist() == pytest.approx([100] * 5)


def test_plot_uses_a_fallback_font_for_a_missing_glyph(tmp_path):
    # The default font lacks this letter, and another font that ships with matplotlib has it.
    label = "\N{MATHEMATICAL BOLD CAPITAL A}"
    figure = seqmm.score(references=[label], predictions=[label]).plot()
    figure.savefig(tmp_path / "plot.png")  # A missing glyph warns, and warnings fail the test.
    assert len(figure.axes[0].get_yticklabels()[0].get_family()) == 2
