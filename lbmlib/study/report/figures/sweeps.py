"""Curves along each number that a scenario sweeps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from lbmlib.display.charts import Axis, Chart, Panel, Series
from lbmlib.inference.uncertainty.intervals import LEVEL
from lbmlib.study.claims.normality import wald_covered
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.plots import (
    AGREEMENT,
    PROBABILITY,
    Placed,
    agreement,
    average,
    chance,
    foremost,
    root,
    size_names,
)

COVERAGE = "plug-in coverage for the blocks"
WIDE = 20  # the ratio of the largest value to the smallest, past which the axis is logarithmic


def _measures(evidence: Evidence, estimator: str) -> dict[str, Series]:
    """By quantity, its estimate and interval at each size."""

    wrong = evidence.mislabelled(estimator)
    found = {
        "P(every label right)": chance("", evidence.cut(wrong == 0)),
        AGREEMENT: average("", evidence.cut(agreement(evidence, estimator))),
    }
    if evidence.design.fit_groups is None:
        blocks = evidence.layout.alpha
        squares = (evidence.errors(estimator)[..., blocks] ** 2).mean(2)
        covered = wald_covered(evidence, estimator, "plug_in")[..., blocks].mean(2)
        found["RMSE of α"] = root(average("", evidence.cut(squares)))
        found[COVERAGE] = average("", evidence.cut(covered))
    elif evidence.design.fit_groups == "icl":
        rows, columns = (evidence.along(f"{side}_groups", estimator) for side in ("row", "column"))
        right = (rows == evidence.layout.g) & (columns == evidence.layout.m)
        found["P(the true numbers of groups)"] = chance("", evidence.cut(right))
    return found


def _points(evidence: Evidence) -> Iterator[pd.DataFrame]:
    """A row for each estimator, quantity and size of one value of a sweep."""
    sizes = size_names(evidence)
    for estimator in evidence.design.estimators:
        for quantity, series in _measures(evidence, estimator).items():
            columns: dict[str, Any] = {"estimator": estimator, "quantity": quantity, "size": sizes}
            columns["step"] = [f"size {step + 1} of the path" for step in range(len(sizes))]
            columns |= {"y": series.y, "low": series.low, "high": series.high}
            yield pd.DataFrame(columns | {"point": [evidence.design.point] * len(sizes)})


def _panels(points: pd.DataFrame, swept: str, by: str) -> list[Panel]:
    """A panel for each quantity, with a curve for each `by` and each value of the other names."""
    x = points.point.map(lambda point: point[swept])
    others = points.point.map(
        lambda point: "".join(f", {key} = {at:g}" for key, at in point.items() if key != swept)
    )
    points = points.assign(x=x, curve=points[by] + others)
    across = Axis(swept, "log" if 0 < WIDE * x.min() < x.max() else "linear")
    panels = []
    for quantity, own in points.groupby("quantity", sort=False):
        curves = [(name, rows.sort_values("x")) for name, rows in own.groupby("curve", sort=False)]
        series = [Series(name, rows.x, rows.y, rows.low, rows.high) for name, rows in curves]
        if quantity == COVERAGE:
            series.append(Series("95%", [x.min(), x.max()], LEVEL, mark="guide"))
        scale: Any = "log" if quantity.startswith("RMSE") else "linear"
        limits = PROBABILITY if quantity.startswith("P(") else None
        panels.append(Panel(across, Axis(quantity, scale, limits=limits), series))
    return panels


def charts(checks: pd.DataFrame, scenarios: Sequence[Path]) -> Iterator[Placed]:
    tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
    first = {}
    for evidence in map(Evidence.read, scenarios):
        if evidence.design.point:
            tables[evidence.design.scenario] += _points(evidence)
            first[evidence.design.scenario] = foremost(evidence)
    for scenario, parts in tables.items():
        points = pd.concat(parts, ignore_index=True)
        # Paths that theory extends can end at different sizes, and a sweep of sizes shares none.
        values = points.point.map(str)
        if values.groupby(points["size"]).nunique().max() < values.nunique():
            points["size"] = points.step
        shared = values.groupby(points["size"], sort=False).nunique() == values.nunique()
        size, estimator = shared.index[shared][-1], first[scenario]
        views = {"size": (estimator, points[points.estimator == estimator])}
        views["estimator"] = (f"at {size}", points[points["size"] == size])
        several = [by for by in views if points[by].nunique() > 1] or ["size"]
        for swept in points.point.iloc[0]:
            for by in several:
                held, own = views[by]
                caption = (
                    f"A curve for each {by}, with 99% intervals. Every value of {swept} has the "
                    "same random numbers, so differences along a curve are sharper than its bars."
                )
                title = f"Along {swept}, {held} (scenario {scenario})"
                chart = Chart(title, caption, _panels(own, swept, by))
                yield Placed(f"{scenario}.{swept}.sweep_by_{by}", chart, [], scenario)
