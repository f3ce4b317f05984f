"""One figure for each check: its discrepancy in every scenario, against the tolerance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from lbmlib.display.style import COLOURS, GREY
from lbmlib.study.report.figures import Drawn, Plot

PLOTS: list[Plot] = []


def draw_checks(checks: pd.DataFrame) -> Iterator[Drawn]:
    groups = checks.groupby(["statement", "check"], sort=False)
    for number, ((statement, check), rows) in enumerate(groups):
        if len(rows) > 1:
            yield (
                _forest(rows),
                {"name": f"{statement}.{number}", "statements": [statement], "check": check},
            )


def _forest(rows: pd.DataFrame) -> Figure:
    scenarios, tolerance = list(dict.fromkeys(rows.scenario)), rows.tolerance.iloc[0]
    height = 0.75 + 0.24 * len(scenarios)
    figure = Figure((5.6, height))
    left = min(0.04 + 0.0115 * max(map(len, scenarios)), 0.6)
    axes = figure.add_axes((left, 0.55 / height, 0.97 - left, 1 - 0.62 / height))
    from_end = rows.groupby("scenario").cumcount(ascending=False).to_numpy()
    y = rows.scenario.map(scenarios.index).to_numpy() - 0.16 * from_end.clip(0, 3)
    colours = np.array([COLOURS[0], *sns.color_palette("Greys_r", 6)[2:5]])[from_end.clip(0, 3)]
    # Far outside the tolerance only the direction matters.
    edge = (
        float(np.clip(rows.high.max() * 1.05, 1.15 * tolerance, 10.4 * tolerance))
        if rows.high.notna().any()
        else 1
    )
    axes.axvspan(-edge, tolerance, color=COLOURS[0], alpha=0.08, linewidth=0)
    axes.axvline(tolerance, color=GREY, linestyle="--", linewidth=1)
    axes.hlines(
        y, rows.low.clip(upper=edge), rows.high.clip(upper=edge), colors=colours, linewidth=1.2
    )
    for marker, shown in ("o", rows.estimate <= edge), (">", rows.estimate > edge):
        shown = shown.to_numpy()
        sizes = np.where(from_end[shown] == 0, 22, 9)
        axes.scatter(
            rows.estimate[shown].clip(upper=edge),
            y[shown],
            sizes,
            colours[shown],
            marker=marker,
            zorder=3,
            clip_on=False,
        )
    axes.set_yticks(range(len(scenarios)), scenarios, fontsize=8)
    lowest = max(min(np.nan_to_num(rows.low.min()), 0), -edge) - 0.02 * edge
    axes.set(xlim=(lowest, edge), ylim=(len(scenarios) - 0.5, -0.75), xlabel="discrepancy")
    axes.locator_params("x", nbins=5)
    return figure
