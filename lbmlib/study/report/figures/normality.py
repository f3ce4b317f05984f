"""Is each estimator normal, with the right covariance and rates?"""

import numpy as np
from scipy.special import betaincinv, ndtri

from lbmlib.arrays import Array
from lbmlib.display.charts import Axis, Chart, Panel, Series
from lbmlib.study.claims.normality import off_lattice
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.plots import BAR, Plot, average, has_errors, log_axis, root, size_names
from lbmlib.study.stages.covariance import monte_carlo_covariance
from lbmlib.study.verdicts import RISK

STATEMENTS = ("prop-3.1", "thm-6.1", "thm-6.2", "beyond-extensions")
GREEK = {"pi": "π", "rho": "ρ", "alpha": "α"}
RATES = {"pi": "rows, n", "rho": "columns, d", "alpha": "cells, nd"}
NORMAL_SCORES = np.linspace(-3, 3, 25)
MOST_ENTRIES = 60  # of a covariance matrix, that can be told apart across a figure


def _standardised(evidence: Evidence, estimator: str) -> Array:
    """Errors that should be N(0, 1): (size, replicate, free parameter)."""
    errors = off_lattice(evidence, evidence.errors(estimator))
    if evidence.design.is_in_paper:
        return evidence.whiten(errors)
    method = "robust" if estimator == "variational" else "plug_in"
    standard_errors = evidence.along(f"{method}_se", estimator)
    return errors[..., evidence.free] / standard_errors[..., evidence.free]


def _ranks(count: int) -> tuple[Array, Array]:
    """The ranks nearest to NORMAL_SCORES in a sample, and their own normal quantiles."""
    every = ndtri((np.arange(count) + 0.5) / count)
    at = np.unique(every.searchsorted(NORMAL_SCORES).clip(max=count - 1))
    return at + 1, every[at]


def _quantile_lines(label: str, z: Array, names: Array) -> Series:
    """A line for each column of z (replicate, parameter), with NaN between the lines."""
    z = z[~np.isnan(z).any(1)]
    if not len(z):
        return Series(label, np.nan, np.nan, mark="line")
    ranks, expected = _ranks(len(z))
    seen = np.vstack([np.sort(z, 0)[ranks - 1], np.full(names.size, np.nan)])
    x = np.tile([*expected, np.nan], names.size)
    return Series(label, x, seen.T.ravel(), mark="line", detail=names.repeat(len(seen)))


def quantiles(evidence: Evidence) -> Chart:
    count, sizes = evidence.design.replicates, size_names(evidence)
    ranks, expected = _ranks(count)
    low, high = (ndtri(betaincinv(ranks, count + 1 - ranks, p)) for p in (RISK / 2, 1 - RISK / 2))
    envelope = Series("99% envelope", expected, expected, low, high, "band")
    names = evidence.estimates.parameter.values[evidence.free]
    panels = []
    for estimator in evidence.design.estimators:
        z = evidence.cut(_standardised(evidence, estimator))
        lines = [_quantile_lines(sizes[at], z[at], names) for at in sorted({0, len(z) - 1})]
        axes = Axis("normal quantile"), Axis("standardised error", limits=(-5, 5))
        panels.append(Panel(*axes, [envelope, *lines], estimator))
    caption = (
        "Q-Q plots, with a line for each parameter, at the smallest and the largest size. In the "
        "limit the lines keep to the grey band, where 99% of a normal sample's quantiles fall."
    )
    return Chart("Normality of the errors", caption, panels)


def rates(evidence: Evidence) -> Chart:
    errors = {name: evidence.errors(name) for name in evidence.design.estimators}
    panels = []
    for part, at in evidence.parts.items():
        x = evidence.rates[part]
        predicted = np.sqrt(evidence.theory.diagonal(0, 1, 2)[:, at].mean(1))
        series = [Series("Proposition 3.1", x, predicted, mark="guide")]
        for name, error in errors.items():
            mse = average(name, evidence.cut((error[..., at] ** 2).mean(2)))
            series.append(root(mse)._replace(x=x, mark="points"))
        across = log_axis(RATES[part], x)
        panels.append(Panel(across, Axis(f"RMSE of {GREEK[part]}", "log"), series))
    caption = (
        "Root mean squared error on log-log axes, with 99% intervals. The points should reach the "
        "dashed line, whose slope is −1/2 at a fixed parameter."
    )
    return Chart("Rates of convergence", caption, panels)


def covariance(evidence: Evidence) -> Chart:
    free, estimators = evidence.free, evidence.design.estimators
    theory = evidence.theory[-1][np.ix_(free, free)]
    scales = np.sqrt(theory.diagonal())
    theory = theory / np.outer(scales, scales)
    first, second = np.triu_indices(free.size)
    order = np.argsort(-np.abs(theory[first, second]).round(9), kind="stable")[:MOST_ENTRIES]
    first, second, places = first[order], second[order], np.arange(order.size) + 1
    names = evidence.estimates.parameter.values[free]
    pairs = np.array([f"{names[i]} with {names[j]}" for i, j in zip(first, second, strict=True)])
    steps = (places[:, None] + [-0.5, 0.5]).ravel()
    series = [Series("Proposition 3.1", steps, theory[first, second].repeat(2), mark="guide")]
    for index, name in enumerate(estimators):
        z = evidence.errors(name)[-1][:, free] / scales
        if len(z := z[~np.isnan(z).any(1)]) > 1:
            seen, error = (matrix[first, second] for matrix in monte_carlo_covariance(z))
            x = places + 0.7 * ((index + 0.5) / len(estimators) - 0.5)
            series.append(
                Series(name, x, seen, seen - BAR * error, seen + BAR * error, "points", pairs)
            )
    across = Axis("entry of the covariance matrix, variances first")
    caption = (
        "Monte Carlo covariances at the largest size, with 99% intervals, scaled so that each "
        "theoretical variance is 1. They should follow the dashed line."
    )
    panel = Panel(across, Axis("covariance, over the theoretical SEs"), series)
    return Chart("Covariances against theory", caption, [panel])


def _has_theory(evidence: Evidence) -> bool:
    return evidence.design.is_in_paper and not evidence.design.grid


PLOTS = [
    Plot(quantiles, STATEMENTS, has_errors),
    Plot(rates, STATEMENTS, lambda evidence: _has_theory(evidence) and len(evidence.sizes) > 1),
    Plot(covariance, STATEMENTS, _has_theory),
]
