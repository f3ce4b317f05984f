"""A figure as plain data. Its picture and its CSV file both come from this, so they agree."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# Measurements: `path` joins its points and `points` does not; a `cloud` has many, `sticks` are
# intervals alone, and a `line` breaks at NaN. What theory says: a `guide` is a dashed line, a
# `boundary` a solid one, `limits` are short strokes, and a `band` fills from low to high.
Mark = Literal["path", "points", "cloud", "sticks", "line", "guide", "boundary", "limits", "band"]
MEASURED = ("path", "points", "cloud", "sticks", "line")
NEGLIGIBLE = 1e-9  # a measurement under this is a zero, up to rounding


class Series(NamedTuple):
    label: str  # series with one label have one look, and one entry in the legend
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike = np.nan  # the interval around y
    high: ArrayLike = np.nan
    mark: Mark = "path"
    detail: ArrayLike = ""  # what else tells the points apart, for the CSV file

    def columns(self) -> list[Any]:
        """x, y, low and high, as arrays of one length."""
        numbers = (np.asarray(part, float) for part in (self.x, self.y, self.low, self.high))
        return list(np.broadcast_arrays(*map(np.atleast_1d, numbers)))


class Axis(NamedTuple):
    quantity: str
    scale: Literal["linear", "log", "asinh"] = "linear"
    ticks: Mapping[float, str] | None = None  # names for positions
    limits: tuple[float, float] | None = None

    def named(self, positions: Any) -> Any:
        """The name of the tick nearest to each position."""
        return (
            [self.ticks[min(self.ticks, key=lambda t: abs(t - at))] for at in positions]
            if self.ticks
            else positions
        )


class Panel(NamedTuple):
    x: Axis
    y: Axis
    series: Sequence[Series]
    title: str = ""
    sideways: bool = False  # x runs down the page, and y across it
    # A heat map of shares under the series, indexed by y and x. Its cell i spans (i, i + 1).
    cells: pd.DataFrame | None = None

    @property
    def is_blank(self) -> bool:
        """Whether all that it measures is zero or missing."""
        measured = [series.columns()[1] for series in self.series if series.mark in MEASURED]
        return self.cells is None and not any((abs(y) > NEGLIGIBLE).any() for y in measured)


class Chart(NamedTuple):
    title: str
    caption: str  # how to read it, and what it shows if the theory holds
    panels: Sequence[Panel]

    def numbers(self) -> pd.DataFrame:
        """A row for each point, with a column for each quantity on an axis."""
        tables = []
        for panel in self.panels:
            if panel.cells is not None:
                cells = panel.cells.rename_axis(index=panel.y.quantity, columns=panel.x.quantity)
                tables.append(cells.stack().reset_index(name="value").assign(panel=panel.title))
                continue  # the curves over a heat map are theory, in the map's coordinates
            for series in panel.series:
                x, y, low, high = series.columns()
                columns = {"panel": panel.title, "series": series.label, "detail": series.detail}
                columns |= {panel.x.quantity: panel.x.named(x), panel.y.quantity: y}
                tables.append(pd.DataFrame(columns | {"low": low, "high": high})[~np.isnan(y)])
        table = pd.concat(tables, ignore_index=True)
        return table.loc[:, (table.notna() & (table != "")).any()]
