"""The Matplotlib figures of one fitted table, which `plot` returns."""

from collections.abc import Callable
from textwrap import wrap
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lbmlib.display.style import COLOURS, GREY, panels, styled
from lbmlib.fit.explanation import at_limit
from lbmlib.fit.fitting import Result
from lbmlib.fit.report.colours import coloured, key
from lbmlib.fit.report.frames import item_table
from lbmlib.fit.report.picture import SIDES, Picture

NAME_ROOM = 0.115  # inches
LONGEST_NAME = 24
MARKERS = "osD^v<>PX*"


@styled
def draw(kind: str, result: Result, fit: xr.Dataset) -> Figure:
    if kind not in (*PICTURES, *CHARTS):
        raise ValueError(f"unknown plot '{kind}': use {', '.join([*PICTURES, *CHARTS])}")
    if kind in CHARTS:
        figure, axes = panels(width=4.6, height=3.4)
        CHARTS[kind](axes, fit)
        return figure
    if result.table.values is None:
        raise ValueError(f"a saved fit does not hold the table: plot {', '.join(CHARTS)}, or refit")
    reordered = kind == "reordered"
    return _matrix(Picture.of(result, fit, reordered), fit, reordered)


def _short(names: Any) -> list[str]:
    texts = [f"{name:g}" if isinstance(name, float) else str(name) for name in names]
    return [text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1]}…" for text in texts]


def _palette(count: int) -> Any:
    return COLOURS[:count] if count <= len(COLOURS) else sns.color_palette("viridis", count)


def _matrix(picture: Picture, fit: xr.Dataset, reordered: bool) -> Figure:
    named = [
        side.is_named and fit[name].dtype.kind != "i"
        for name, side in zip(SIDES, picture.sides, strict=True)
    ]
    height, width = (
        max(4.2, 2 + NAME_ROOM * count * is_named)
        for count, is_named in zip(picture.image.shape, named, strict=True)
    )
    figure, axes = panels(width=width + 1, height=height)
    levels, (n, d) = fit.sizes.get("level", 0), picture.image.shape
    pixels = coloured(picture.image, levels)
    axes.imshow(pixels, extent=(0, d, n, 0), aspect="auto", interpolation="nearest")
    axes.spines[:].set_visible(True)
    names, colours = zip(*key(picture.image, fit), strict=True)
    patches = [Patch(facecolor=colour / 255, edgecolor=GREY) for colour in colours]
    title = "\n".join(wrap(picture.quantity, 14))
    figure.legend(patches, _short(names), title=title, loc="outside right upper")
    rulers = (
        (axes.yaxis, axes.axhline, lambda: axes.secondary_yaxis("right").yaxis),
        (axes.xaxis, axes.axvline, lambda: axes.secondary_xaxis("top").xaxis),
    )
    for name, side, is_named, ruler in zip(SIDES, picture.sides, named, rulers, strict=True):
        axis, line, opposite = ruler
        labels = _short(fit[name].values[side.order]) if is_named else []
        axis.set_ticks(np.arange(len(labels)) + 0.5, labels, size=7)
        axis.set_tick_params(labelrotation=90 * (axis is axes.xaxis))
        if not reordered:
            axis.set_label_text(f"{name}s, as given")
            continue
        for edge in side.edges[1:-1]:
            line(edge, color="black", linewidth=0.8)
        groups = opposite() if is_named else axis
        groups.set_ticks((side.edges[:-1] + side.edges[1:]) / 2, _short(range(side.edges.size - 1)))
        groups.set_label_text(f"{name} group")
        groups.set_tick_params(labelrotation=0)
    return figure


def _blocks(axes: Axes, fit: xr.Dataset) -> None:
    g, m = fit.sizes["row_group"], fit.sizes["column_group"]
    places = np.arange(g)[:, None] + (np.arange(m) + 1) / (m + 1) - 0.5
    fit = fit.assign(place=(("row_group", "column_group"), places))
    hue = "level" if "level" in fit.dims else "column_group"
    handles = []
    for index, colour in enumerate(_palette(fit.sizes[hue])):
        part = fit.isel({hue: index})
        x, mean, low, high = (
            part[name].values.ravel() for name in ("place", "mean", "mean_low", "mean_high")
        )
        axes.vlines(x, low, high, color=colour)
        handles += axes.plot(x, mean, MARKERS[index % len(MARKERS)], color=colour, markersize=3.5)
    for edge in range(1, g):
        axes.axvline(edge - 0.5, color="0.85", linewidth=0.8)
    axes.set(xlabel="row group", xticks=range(0, g, 1 + g // 16), xlim=(-0.5, g - 0.5))
    axes.set_ylabel("probability" if hue == "level" else "block mean")
    if len(handles) <= len(COLOURS):
        names, title = _short(fit[hue].values), hue.replace("_", "\n")
        axes.figure.legend(handles, names, title=title, loc="outside right upper")


def _search(axes: Axes, fit: xr.Dataset) -> None:
    g, m = fit["search_row_clusters"].values, fit["search_column_clusters"].values
    gaps = np.full((g.max(), m.max()), np.nan)
    gaps[g - 1, m - 1] = fit.icl - fit["search_icl"].values
    scale = mpl.colors.SymLogNorm(1, vmin=0, vmax=max(np.nanmax(gaps), 10))
    extent = 0.5, m.max() + 0.5, 0.5, g.max() + 0.5
    shown = axes.imshow(gaps, "viridis_r", scale, extent=extent, origin="lower", aspect="auto")
    axes.figure.colorbar(shown, label="ICL below the best", format="%g")
    axes.plot(fit.sizes["column_group"], fit.sizes["row_group"], "k*", markersize=10)
    axes.set(xlabel="column groups", ylabel="row groups")
    if at_limit(fit):
        axes.set_title("The search ended at max_clusters")
    axes.locator_params(integer=True, min_n_ticks=1)


def _certainty(axes: Axes, fit: xr.Dataset) -> None:
    shares = np.linspace(0, 1, 501)
    for side, dashes in zip(SIDES, ("-", "--"), strict=True):
        sure = np.quantile(item_table(fit, side)["probability"], shares, method="inverted_cdf")
        axes.plot(100 * shares, sure, dashes, label=f"{side}s")
    axes.set(xlabel="% of rows or columns, least sure first", ylabel="probability of own group")
    axes.set_ylim(0, 1.03)
    axes.legend(loc="lower right")


def _residuals(axes: Axes, fit: xr.Dataset) -> None:
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    for side, marker in zip(SIDES, "o^", strict=True):
        residuals = fit[f"{side}_residuals"]
        axes.plot(fit["normal_score"], residuals, marker, markersize=3.5, label=f"{side}s")
    axes.set(xlabel="normal quantile", ylabel="standardised residual")
    axes.legend()


PICTURES = "table", "reordered"
CHARTS: dict[str, Callable[[Axes, xr.Dataset], None]] = {
    "blocks": _blocks,
    "search": _search,
    "certainty": _certainty,
    "residuals": _residuals,
}
