"""A figure for each check: its quantity against its tolerance, by scenario or by size."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lbmlib.display.charts import Axis, Chart, Panel, Series
from lbmlib.study.claims.registry import statements
from lbmlib.study.report.plots import Placed, named_axis

VISIBLE = 0.01  # of the tolerance: anything less would be drawn as zero
FARTHEST = 6  # tolerances; beyond that only the direction matters


def charts(checks: pd.DataFrame, scenarios: Sequence[Path]) -> Iterator[Placed]:
    for id, own in checks[checks.role != "control"].groupby("statement", sort=False):
        for number, (check, rows) in enumerate(own.groupby("check", sort=False), 1):
            if rows.scenario.nunique() > 1:
                rows = rows[rows.groupby("scenario").cumcount(ascending=False) < 2]
                panel = _by_scenario(rows)
            else:
                panel = _by_size(rows)
            if len(rows) > 1 and (rows.estimate.abs() > VISIBLE * rows.tolerance).any():
                caption = f"{rows.meaning.iloc[-1]} Bars are 99% Monte Carlo intervals."
                chart = Chart(f"{statements()[id].name}, {check}", caption, [panel])
                yield Placed(f"{id}.{number}", chart, [id], check=check)


def _by_size(rows: pd.DataFrame) -> Panel:
    x = np.arange(len(rows))
    series = [
        Series(rows.scenario.iloc[0], x, rows.estimate, rows.low, rows.high),
        Series("tolerance", x, rows.tolerance, mark="guide"),
    ]
    return Panel(named_axis("size", rows["size"]), Axis(rows.quantity.iloc[-1]), series)


def _by_scenario(rows: pd.DataFrame) -> Panel:
    places, names = pd.factorize(rows.scenario)
    rows = rows.assign(place=places)
    is_last = ~rows.scenario.duplicated(keep="last")
    last, before = rows[is_last], rows[~is_last]
    series = [Series("deciding size", last.place, last.estimate, last.low, last.high, "points")]
    if len(before):  # a little above, so that it hides nothing
        series.append(
            Series("one size smaller", before.place - 0.2, before.estimate, mark="points")
        )
    series.append(Series("tolerance", last.place, last.tolerance, mark="limits"))
    tolerance = last.tolerance.max()
    right = np.clip(np.nan_to_num(last.high.max()), 1.5 * tolerance, FARTHEST * tolerance) * 1.05
    left = np.clip(np.nan_to_num(last.low.min()), -right, 0) - 0.02 * right
    down = named_axis("scenario", names)._replace(limits=(len(names) - 0.5, -0.5))
    return Panel(down, Axis(rows.quantity.iloc[-1], limits=(left, right)), series, sideways=True)
