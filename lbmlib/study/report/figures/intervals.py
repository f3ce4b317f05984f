"""Do the intervals cover, and are the labels found?"""

from itertools import combinations

import numpy as np
import pandas as pd
from contourpy import contour_generator

from lbmlib.arrays import Array
from lbmlib.display.charts import Axis, Chart, Mark, Panel, Series
from lbmlib.inference.uncertainty.intervals import LEVEL, Z
from lbmlib.model.separation import chernoff_exponents, expected_mislabelled
from lbmlib.study.claims import gaps as claims_gaps
from lbmlib.study.claims.normality import wald_covered
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.plots import (
    AGREEMENT,
    BAR,
    PROBABILITY,
    Plot,
    agreement,
    average,
    blind,
    chance,
    foremost,
    has_errors,
    level,
    size_axis,
)

ZIP_INTERVALS = 200
CLOSE = 0.1  # standard errors, as in the checks of Theorems 6.1 and 6.2
CONTOUR_POINTS = 40


def coverages(evidence: Evidence) -> dict[str, Array]:
    """By kind of interval, the share of the blocks that it covers: (size, replicate)."""

    def wald(estimator: str, method: str) -> Array:
        return wald_covered(evidence, estimator, method)[..., evidence.parts["alpha"]].mean(2)

    found = {f"{name}, plug-in": wald(name, "plug_in") for name in evidence.design.estimators}
    if "variational" in evidence.design.estimators:
        found["variational, label-corrected"] = wald("variational", "corrected")
        found["variational, robust"] = evidence.along("blocks_covered", "variational")
    if evidence.design.sampler_replicates:
        found["Gibbs sampler"] = evidence.along("sampler_covered", "variational")
    return found


def _zip_plot(evidence: Evidence) -> Panel:
    estimator, first = foremost(evidence), evidence.parts["alpha"].start
    errors = evidence.errors(estimator)[-1, :, first]
    half = Z * evidence.along("plug_in_se", estimator)[-1, :, first]
    order = np.argsort(np.abs(errors) / half)[:: max(errors.size // ZIP_INTERVALS, 1)]
    errors, half, centiles = errors[order], half[order], np.linspace(0, 100, order.size)
    covers = np.abs(errors) <= half
    series = [
        Series(label, centiles[at], errors[at], (errors - half)[at], (errors + half)[at], "sticks")
        for label, at in (("covers", covers), ("misses", ~covers))
    ]
    reach = 2.8 * np.median(np.nan_to_num(half, nan=1))
    series.append(Series("95%", [100 * LEVEL] * 2, [-reach, reach], mark="guide"))
    across = Axis("plug-in interval − true α[0, 0]", limits=(-reach, reach))
    return Panel(Axis("centile of |error| / SE"), across, series, estimator, sideways=True)


def coverage(evidence: Evidence) -> Chart:
    curves = [average(name, evidence.cut(hit)) for name, hit in coverages(evidence).items()]
    curves.append(level("95%", LEVEL, len(evidence.sizes)))
    panels = [Panel(size_axis(evidence), Axis("coverage for the blocks"), curves)]
    caption = (
        "The coverage of 95% intervals, with 99% Monte Carlo intervals, should reach the dashed "
        "line. The zip plot ranks one block's intervals at the largest size; those that miss "
        "should start at the dashed line."
    )
    return Chart("Coverage of intervals", caption, [*panels, _zip_plot(evidence)])


def recovery(evidence: Evidence) -> Chart:
    sizes, estimators = size_axis(evidence), blind(evidence)
    right = [chance(e, evidence.cut(evidence.mislabelled(e) == 0)) for e in estimators]
    if evidence.design.is_in_paper:
        right.append(
            level("predicted", np.exp(-evidence.predicted_mislabelled), len(evidence.sizes))
        )
    panels = [Panel(sizes, Axis("P(every label right)", limits=PROBABILITY), right)]
    caption = "The chance that every label is right should rise to 1. Bars are 99% intervals."
    if "complete" in evidence.design.estimators and has_errors(evidence):
        pairs = [(name, "complete") for name in estimators]
        pairs += combinations(estimators, 2) if len(estimators) == 2 else []
        apart = [
            chance(" against ".join(pair), evidence.cut(~(evidence.gap(*pair) <= CLOSE)))
            for pair in pairs
        ]
        panels.append(Panel(sizes, Axis(f"P(over {CLOSE} SE apart)", limits=PROBABILITY), apart))
        caption += " The chance that two estimators differ should fall to 0."
    else:
        rand = [average(name, evidence.cut(agreement(evidence, name))) for name in estimators]
        panels.append(Panel(sizes, Axis(AGREEMENT), rand))
        caption += " The adjusted Rand index (ARI) is 1 for the true groups, and 0 by chance."
    return Chart("Recovery of the labels", caption, panels)


def gaps(evidence: Evidence) -> Chart:
    table, places = claims_gaps.gaps(evidence), len(evidence.sizes)
    series = []
    for pair, rows in table.groupby("pair", sort=False):
        # Below EM's stopping rule a gap is not measured, and would only stretch the axis.
        mean = rows["mean"].where(rows["mean"] > claims_gaps.CONVERGED)
        factor = np.exp(BAR * rows.mcse / mean)
        series.append(Series(pair, np.arange(places), mean, mean / factor, mean * factor))
    wrong = evidence.predicted_mislabelled
    wrong = np.where(wrong > claims_gaps.CONVERGED, wrong, np.nan)
    series.append(level("wrong labels, predicted", wrong, places))
    caption = (
        "The mean distance between two estimates, with 99% intervals. It should close as fast as "
        f"wrong labels vanish. A gap under {claims_gaps.CONVERGED:g} is not drawn."
    )
    for pair, rate in claims_gaps.closing(evidence).items():
        caption += f" {pair} falls as exp(−{rate.seen:.2g} √(nd)), against {rate.predicted:.2g}."
    panel = Panel(size_axis(evidence), Axis("mean gap, in standard errors", "log"), series)
    return Chart("How the estimators differ", caption, [panel])


def _boundaries(evidence: Evidence, ns: Array, ds: Array) -> list[Series]:
    """Where theory says that recovery begins, in the coordinates of a heat map over ns and ds."""
    x, y = (np.linspace(0, side.size, CONTOUR_POINTS) for side in (ns, ds))
    n, d = _side_at(x, ns), _side_at(y, ds)[:, None]
    family, theta = evidence.family, evidence.thetas[-1]
    rows, columns = chernoff_exponents(family, theta)
    margin = np.minimum(d * rows / np.log(n), n * columns / np.log(d))
    wrong = np.add(*expected_mislabelled(family, theta, n, d))
    curves: list[tuple[str, Array, Mark]] = [
        ("predicted: P(every label right) = 1/2", wrong - np.log(2), "boundary"),
        ("first order: d C = log n", margin - 1, "guide"),
    ]
    return [
        Series(label, *np.transpose(line), mark=mark)  # type: ignore[arg-type,misc]
        for label, surface, mark in curves
        for line in contour_generator(x, y, surface).lines(0)
    ]


def _side_at(positions: Array, sides: Array) -> Array:
    """Log-linear between the middles of a heat map's cells, and carried on past both ends."""
    logs = np.pad(np.log(sides), 1, "reflect", reflect_type="odd")
    return np.maximum(np.exp(np.interp(positions, np.arange(logs.size) - 0.5, logs)), 2)


def phase_diagram(evidence: Evidence) -> Chart:
    n, d = evidence.sizes.T
    ns, ds = np.unique(n), np.unique(d)
    maps = {
        f"{name}: all labels right": evidence.mislabelled(name) == 0 for name in blind(evidence)
    }
    if evidence.design.fit_groups is None:
        maps |= {f"{name}: coverage": covered for name, covered in coverages(evidence).items()}
    axes = Axis("rows, n", ticks=dict(zip(np.arange(ns.size) + 0.5, map(str, ns), strict=True)))
    up = Axis("columns, d", ticks=dict(zip(np.arange(ds.size) + 0.5, map(str, ds), strict=True)))
    has_theory = evidence.design.is_in_paper and not evidence.design.drifts
    boundaries = _boundaries(evidence, ns, ds) if has_theory else []
    panels = []
    for title, values in maps.items():
        shares = pd.DataFrame(evidence.cut(values * 1.0)).mean(axis=1).to_numpy()
        cells = pd.Series(shares, pd.MultiIndex.from_arrays([d, n])).unstack()
        panels.append(Panel(axes, up._replace(limits=(0, ds.size)), boundaries, title, cells=cells))
    caption = (
        "Labels should be recovered above and to the right of the solid curve, and coverage should "
        "be 0.95 there. The first-order boundary, dashed, is more cautious."
    )
    return Chart("How large is large enough", caption, panels)


def _on_a_path(evidence: Evidence) -> bool:
    return bool(blind(evidence)) and not evidence.design.grid


def _has_intervals(evidence: Evidence) -> bool:
    return _on_a_path(evidence) and has_errors(evidence)


def _has_three(evidence: Evidence) -> bool:
    names = evidence.design.estimators
    return has_errors(evidence) and "complete" in names and len(names) >= 3


PLOTS = [
    Plot(coverage, ("thm-6.2", "beyond-intervals", "beyond-extensions"), _has_intervals),
    Plot(recovery, ("thm-6.1", "thm-6.2", "beyond-recovery"), _on_a_path),
    Plot(gaps, ("thm-6.1", "thm-6.2"), _has_three),
    Plot(
        phase_diagram, ("beyond-recovery", "beyond-sampler"), lambda evidence: evidence.design.grid
    ),
]
