"""From a chart to a figure: a title above, a legend below, and no label on another."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib import ticker
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.transforms import offset_copy

from lbmlib.display.charts import MEASURED, Axis, Chart, Panel, Series
from lbmlib.display.style import COLOURS, GREY, styled

WIDTH = 6.0  # inches: the text block of a paper
PANEL_HEIGHT, ROW_HEIGHT = 2.3, 0.19
CHARACTERS = 78  # of a label, that fit across the figure
HANDLE = 6  # characters that a legend's sample of a line takes
MOST_COLUMNS = 3
MARKERS = "osD^vPXh*"  # nine, against ten colours, so that 90 series look different
NUDGE = 0.14  # inches over which series at one tick are spread, so that none hides another
SHADES = sns.light_palette(COLOURS[9], as_cmap=True)  # light, so that curves show on it
THEORY: dict[str, dict[str, Any]] = {
    "guide": {"color": GREY, "linestyle": "--", "linewidth": 1},
    "boundary": {"color": "black", "linewidth": 1.2},
    "limits": {"color": "black", "linestyle": "", "marker": "|", "markersize": 10, "mew": 1.2},
}


@styled
def save(chart: Chart, stem: Path) -> None:
    """Writes the chart as `stem` .png, .pdf and .csv."""
    figure = draw(chart)
    figure.savefig(f"{stem}.png", pil_kwargs={"compress_level": 3})
    figure.savefig(f"{stem}.pdf", metadata={"Title": chart.title, "CreationDate": None})
    chart.numbers().to_csv(f"{stem}.csv", index=False, float_format="%.6g")


@styled
def draw(chart: Chart) -> Figure:
    rows = math.ceil(len(chart.panels) / MOST_COLUMNS)
    columns = math.ceil(len(chart.panels) / rows)
    figure = Figure((WIDTH, 1), layout="constrained")
    heading = figure.suptitle(fill(chart.title, CHARACTERS - 16))
    grid, places = figure.add_gridspec(rows, columns), itertools.count()
    legends = {}
    for corner, panels in _by_legend(chart.panels).items():
        every = [series for panel in panels for series in panel.series]
        measured = list(dict.fromkeys(s.label for s in every if s.mark in MEASURED))
        handles: dict[str, Any] = {}
        for panel in panels:
            axes = figure.add_subplot(grid[next(places)])
            handles |= _draw_panel(axes, panel, measured, CHARACTERS // columns)
        if handles:
            legends[corner] = _legend(figure, handles, corner)
    above = heading.get_window_extent().height / figure.dpi
    below = max([0, *(legend.get_window_extent().height for legend in figure.legends)]) / figure.dpi
    figure.set_figheight(above + rows * max(map(_height, chart.panels)) + below + 0.2)
    # Laid out once, and then held: each saved copy would otherwise draw it all twice.
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    for corner, legend in legends.items():  # so that two of them start level
        legend.set_loc(f"upper {corner}")  # type: ignore[arg-type]
        legend.set_bbox_to_anchor((0, 0, 1, (below + 0.1) / figure.get_figheight()))
    for axes in figure.axes:
        _thin(axes.xaxis)
        _thin(axes.yaxis)
    return figure


def _by_legend(panels: Sequence[Panel]) -> dict[str, Sequence[Panel]]:
    """Two panels that measure different things get a legend each. Others share one."""
    labels = [{s.label for s in panel.series if s.mark in MEASURED} for panel in panels]
    if len(panels) == 2 and labels[0].isdisjoint(labels[1]):
        return {"left": panels[:1], "right": panels[1:]}
    return {"center": panels}


def _legend(figure: Figure, handles: dict[str, Any], corner: str) -> Legend:
    room = CHARACTERS if corner == "center" else CHARACTERS // 2
    labels = [fill(label, room - HANDLE) for label in handles]
    across = max(room // (max(map(len, labels)) + HANDLE), 1)
    across = math.ceil(len(labels) / math.ceil(len(labels) / across))  # rows of equal length
    place: Any = f"outside lower {corner}"
    return figure.legend(list(handles.values()), labels, loc=place, ncols=across)


def _height(panel: Panel) -> float:
    if panel.sideways and panel.x.ticks:
        return 0.7 + ROW_HEIGHT * max(len(panel.x.ticks), 3)
    return PANEL_HEIGHT + ROW_HEIGHT * bool(panel.title)


def _draw_panel(axes: Any, panel: Panel, measured: list[str], characters: int) -> dict[str, Any]:
    """Returns what stands for each series in the legend."""
    if panel.cells is not None:
        # More than eight numbers do not fit across a panel.
        numbers: Any = {
            "annot": max(panel.cells.shape) <= 8,
            "fmt": ".2f",
            "annot_kws": {"size": 6},
        }
        shades = {"vmin": min(panel.cells.min().min(), 0.6), "vmax": 1, "cmap": SHADES}
        sns.heatmap(panel.cells, cbar=not numbers["annot"], ax=axes, **shades, **numbers)
    crowd = [series.label for series in panel.series if series.mark in ("path", "points")]
    handles = {}
    for series in panel.series:
        look = measured.index(series.label) if series.mark in MEASURED else 0
        artists = _draw_series(axes, series, look, panel)
        handles[series.label] = artists[-1]
        if series.label in crowd and panel.x.ticks and not panel.sideways:
            steps = crowd.index(series.label) - (len(crowd) - 1) / 2
            nudged = offset_copy(axes.transData, axes.figure, NUDGE * steps / max(len(crowd), 4))
            for artist in artists:
                artist.set_transform(nudged)
    across, up = (panel.y, panel.x) if panel.sideways else (panel.x, panel.y)
    _set_axis(axes, "x", across, characters - 4)
    _set_axis(axes, "y", up, 28)
    # A title with its own y is not moved about at each drawing, which is slow.
    axes.set_title(fill(panel.title, characters - 6), y=1)
    return handles


def _draw_series(axes: Any, series: Series, look: int, panel: Panel) -> list[Any]:
    """Returns its artists. The last stands for it in the legend."""
    x, y, low, high = series.columns()
    colour, marker = COLOURS[look % len(COLOURS)], MARKERS[look % len(MARKERS)]

    def plot(x: Any, y: Any, **style: Any) -> list[Any]:
        return axes.plot(*((y, x) if panel.sideways else (x, y)), **{"color": colour} | style)

    if series.mark == "band":
        return [axes.fill_between(x, low, high, color="0.85", linewidth=0)]
    if series.mark in THEORY:
        return plot(x, y, **THEORY[series.mark])
    if series.mark == "line":
        return plot(x, y, linewidth=0.8)
    if series.mark == "cloud":
        return plot(x, y, linestyle="", marker=marker, markersize=2.2, mew=0)
    ends = np.column_stack([low, high, np.full(x.size, np.nan)]).ravel()
    artists = plot(x.repeat(3), ends, linewidth=0.6 if series.mark == "sticks" else 1)
    if series.mark == "sticks":
        return artists
    if panel.y.limits and (beyond := y > panel.y.limits[1]).any():
        arrow = {"marker": ">" if panel.sideways else "^", "markersize": 5, "clip_on": False}
        artists += plot(x[beyond], np.full(beyond.sum(), panel.y.limits[1]), linestyle="", **arrow)
    size = 4 if x.size < 30 or panel.sideways else 2.2
    joined = "-" if series.mark == "path" else ""
    return artists + plot(x, y, marker=marker, markersize=size, linestyle=joined)


def _set_axis(axes: Any, name: str, axis: Axis, characters: int) -> None:
    axes.set(**{f"{name}scale": axis.scale, f"{name}label": fill(axis.quantity, characters)})
    if axis.limits:
        axes.set(**{f"{name}lim": axis.limits})
    drawn = getattr(axes, f"{name}axis")
    drawn.set_minor_locator(ticker.NullLocator())
    if axis.ticks is not None:
        # Under the plot, a size takes two lines.
        names = [text.replace(" × ", "\n×" if name == "x" else "×") for text in axis.ticks.values()]
        drawn.set_ticks(list(axis.ticks), names, rotation=0)
    elif axis.scale == "linear":
        drawn.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        if axis.scale == "log":
            low, high = drawn.get_view_interval()
            steps = (1, 2, 3, 5, 7) if high / low < 10 else (1, 3) if high / low < 300 else (1,)
            drawn.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
        else:
            drawn.set_major_locator(ticker.SymmetricalLogLocator(linthresh=1, base=10))
        drawn.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))


def _thin(axis: Any) -> None:
    """Hides each tick label that would touch the next one shown. The last always stays."""
    low, high = sorted(axis.get_view_interval())
    shown = None
    for tick, label in reversed([*zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=False)]):
        if low <= tick <= high and label.get_text():
            box = label.get_window_extent().padded(2 * (axis.axis_name == "x"), 0)
            if shown and box.overlaps(shown):
                label.set_visible(False)
            else:
                shown = box
