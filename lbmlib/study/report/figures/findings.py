"""The findings outside the paper, each beside its prediction."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri, ndtr

from lbmlib.display.charts import Axis, Chart, Panel, Series
from lbmlib.inference.uncertainty.intervals import LEVEL
from lbmlib.study.claims.registry import tested_in
from lbmlib.study.claims.statements import group_numbers, sparse, speed, wilks
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.plots import (
    PROBABILITY,
    Plot,
    average,
    chance,
    level,
    log_axis,
    root,
    size_axis,
    size_names,
)

LEVELS = ndtr(np.linspace(-2.5, 2.5, 31))  # of the quantiles that are drawn


def groups(evidence: Evidence) -> Chart:
    chosen = group_numbers.choices(evidence)
    series = [chance(name, evidence.cut(events)) for name, events in chosen.items()]
    series.append(
        level("at most, by theory", ndtr(group_numbers.leads(evidence)), len(evidence.sizes))
    )
    panel = Panel(
        size_axis(evidence), Axis("probability of the choice", limits=PROBABILITY), series
    )
    caption = (
        "How often ICL chooses the true numbers of groups, with 99% intervals. That should "
        "rise to 1, no sooner than the dashed line, and the errors should be of too few groups."
    )
    return Chart("The numbers of groups that ICL chooses", caption, [panel])


def chi_squared(evidence: Evidence) -> Chart:
    freedom, sizes = evidence.free.size, size_names(evidence)
    expected = chdtri(freedom, 1 - LEVELS)
    panels = []
    for name, values in wilks.ratios(evidence).items():
        series = [Series("Wilks", expected, expected, mark="guide")]
        for at in sorted({0, len(sizes) - 1}):
            series.append(
                Series(sizes[at], expected, np.quantile(values[at], LEVELS), mark="points")
            )
        across = Axis(f"quantile of χ² with {freedom} df")
        panels.append(Panel(across, Axis("twice the log ratio"), series, name))
    caption = (
        "Q-Q plots at the smallest and the largest size. The points should reach the diagonal."
    )
    return Chart("Wilks's theorem", caption, panels)


def sparse_regime(evidence: Evidence) -> Chart:
    n, layout = evidence.sizes[:, 0], evidence.layout
    wrong = average("variational", evidence.cut(evidence.mislabelled()))._replace(x=n)
    labels = [Series("predicted", n, evidence.predicted_mislabelled, mark="guide"), wrong]
    squares = (evidence.errors("variational")[..., layout.alpha] ** 2).mean(2)
    theory = np.sqrt(evidence.theory.diagonal(0, 1, 2)[:, layout.alpha].mean(1))
    errors = [
        Series("predicted", n, theory, mark="guide"),
        Series("the dense rate", n, theory[0] * n[0] / n, mark="boundary"),
        root(average("variational", evidence.cut(squares)))._replace(x=n),
    ]
    panels = [
        Panel(log_axis("rows, n", n), Axis("mean number of wrong labels"), labels),
        Panel(log_axis("rows, n", n), Axis("RMSE of α", "log"), errors),
    ]
    caption = (
        "Wrong labels grow in number below the threshold, and vanish above it. On either side the "
        "error of α should follow the dashed line, not the solid one. Bars are 99% intervals."
    )
    return Chart(f"At {sparse.signal(evidence):.1f} times the threshold", caption, panels)


def normal_speed(evidence: Evidence) -> Chart:
    n, layout = evidence.sizes[:, 0], evidence.layout
    distances = [
        Series("proportions", n, *speed.distance(evidence, layout.proportions)),
        Series("blocks", n, *speed.distance(evidence, layout.alpha)),
        Series("predicted", n, speed.predicted_distance(evidence), mark="guide"),
    ]
    short = speed.shortfall(evidence)
    coverage = [
        Series("plug-in", n, LEVEL - short.estimate, LEVEL - short.high, LEVEL - short.low),
        Series("predicted", n, LEVEL - speed.predicted_shortfall(evidence), mark="guide"),
        Series("within 0.01", n, LEVEL - speed.WITHIN, mark="boundary"),
    ]
    panels = [
        Panel(log_axis("rows, n", n), Axis("Kolmogorov distance"), distances),
        Panel(log_axis("rows, n", n), Axis("coverage for the blocks"), coverage),
    ]
    caption = (
        "The proportions' distance from their normal limit, and the coverage of 95% intervals, "
        "should follow the dashed lines. Bars are 99% intervals."
    )
    return Chart("The approach to the normal law", caption, panels)


def _of(statement: str, chart: Callable[[Evidence], Chart]) -> Plot:
    def is_tested(evidence: Evidence) -> bool:
        return statement in (each.id for each in tested_in(evidence.design))

    return Plot(chart, (statement,), is_tested)


PLOTS = [
    _of("beyond-icl", groups),
    _of("beyond-wilks", chi_squared),
    _of("beyond-sparse", sparse_regime),
    _of("beyond-speed", normal_speed),
]
