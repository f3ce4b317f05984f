"""The figures of one fitted table, drawn from its dataset."""

import json
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from lbmlib.display.style import COLOURS, GREY, panels, styled
from lbmlib.fit.report.picture import picture

SIDES = "row", "column"
MOST_NAMES = 25
MARKERS = "osD^v<>PX*"


@styled
def draw(kind: str, fit: xr.Dataset, values: Any = None) -> Figure:
    """`values` is the table, which only its two pictures need."""
    if kind not in (*PICTURES, *CHARTS):
        raise ValueError(f"unknown plot '{kind}': use {', '.join([*PICTURES, *CHARTS])}")
    if kind in PICTURES and values is None:
        raise ValueError(f"a saved fit does not hold the table: plot {', '.join(CHARTS)}, or refit")
    figure, axes = panels(width=4.6, height=4.2 if kind in PICTURES else 3.4)
    if kind in PICTURES:
        _matrix(axes, fit, values, reordered=kind == "reordered")
    else:
        CHARTS[kind](axes, fit)
    return figure


def _short(names: Any) -> list[str]:
    texts = [f"{name:g}" if isinstance(name, float) else str(name) for name in names]
    return [text if len(text) <= 14 else f"{text[:13]}…" for text in texts]


def _palette(count: int) -> Any:
    return COLOURS[:count] if count <= len(COLOURS) else sns.color_palette("viridis", count)


def _matrix(axes: Axes, fit: xr.Dataset, values: Any, reordered: bool) -> None:
    labels = [fit[f"{side}_labels"].values for side in SIDES]
    orders = [np.argsort(side * reordered, kind="stable") for side in labels]
    levels = json.loads(fit.family_definition)["settings"]["levels"] if "level" in fit.dims else []
    image = picture(values, orders, levels)
    if levels:
        colours = ListedColormap(_palette(len(levels))).with_extremes(bad="white")
        low, high = -0.5, len(levels) - 0.5
    else:
        colours = mpl.colormaps["Blues"].with_extremes(bad=COLOURS[1])
        # A few large counts would leave all the rest one colour.
        low = float(np.nanmin(image))
        high = float(np.quantile(above, 0.98)) if (above := image[image > low]).size else low + 1
    extent = 0, len(labels[1]), len(labels[0]), 0
    shown = axes.imshow(
        image, colours, vmin=low, vmax=high, extent=extent, aspect="auto", interpolation="nearest"
    )
    clipped = np.nanmax(image) > high
    bar = axes.figure.colorbar(shown, shrink=0.7, extend="max" if clipped else "neither")
    bar.set_label("level" if levels else "value")
    if levels:
        step = 1 + len(levels) // MOST_NAMES
        bar.set_ticks(range(0, len(levels), step), labels=_short(fit["level"].values[::step]))
    axes.spines[:].set_visible(True)
    rulers = (axes.yaxis, axes.axhline), (axes.xaxis, axes.axvline)
    for side, own, order, (axis, line) in zip(SIDES, labels, orders, rulers, strict=True):
        sizes = np.bincount(own)
        axis.set_label_text(f"{side}s, {'by group' if reordered else 'as given'}")
        for edge in sizes.cumsum()[:-1] if reordered else []:
            line(edge, color="black", linewidth=0.8)
        if own.size <= MOST_NAMES:
            axis.set_ticks(np.arange(own.size) + 0.5, _short(fit[side].values[order]), size=7)
            axis.set_tick_params(labelrotation=90 * (axis is axes.xaxis))
        elif reordered:
            [wide] = np.nonzero(sizes > own.size / 30)
            axis.set_ticks((sizes.cumsum() - sizes / 2)[wide], _short(wide))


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
    axes.locator_params(integer=True, min_n_ticks=1)


def _certainty(axes: Axes, fit: xr.Dataset) -> None:
    shares = np.linspace(0, 1, 501)
    for side, dashes in zip(SIDES, ("-", "--"), strict=True):
        sure = np.quantile(fit[f"{side}_memberships"].values.max(1), shares, method="inverted_cdf")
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
