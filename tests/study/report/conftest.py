from itertools import combinations

import pytest

from lbmlib.display.drawing import draw


@pytest.fixture(scope="session")
def report(quick_study):
    return quick_study / "reports/quick"


def shown_ticks(axis):
    low, high = sorted(axis.get_view_interval())
    pairs = zip(axis.get_major_ticks(), axis.get_ticklocs(), strict=True)
    return [tick.label1 for tick, at in pairs if low <= at <= high and tick.label1.get_visible()]


@pytest.fixture(scope="session")
def legible():
    """Draws a chart, and judges it from the boxes of its artists."""

    def check(chart):
        figure = draw(chart)
        figure.draw_without_rendering()
        assert figure.get_suptitle()
        texts = [*figure.legends, *figure.texts]
        for axes in figure.axes[: len(chart.panels)]:
            assert axes.get_xlabel() and axes.get_ylabel() and axes.get_legend() is None
            assert "discrepancy" not in axes.get_xlabel() + axes.get_ylabel()
            ticks = shown_ticks(axes.xaxis), shown_ticks(axes.yaxis)
            assert all(ticks), chart.title
            texts += [*ticks[0], *ticks[1], axes.xaxis.label, axes.yaxis.label]
            texts += [axes.title] * bool(axes.get_title())
            for legend in figure.legends:
                assert not legend.get_window_extent().overlaps(axes.bbox), chart.title
        boxes = [(text, text.get_window_extent().padded(-0.5)) for text in texts]
        for (one, box), (other, other_box) in combinations(boxes, 2):
            assert not box.overlaps(other_box), f"{chart.title}: {one} is on {other}"
        for text, box in boxes:
            assert all(figure.bbox.contains(*corner) for corner in box.corners()), (
                chart.title,
                text,
            )
        return figure

    return check
