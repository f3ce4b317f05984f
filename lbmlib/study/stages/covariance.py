"""The covariance stage: performance measures, each with its Monte Carlo error.

The formulas are those of Morris, White and Crowther (2019). Replicates are on axis -2. One that
has no value, being NaN, is neither a hit nor a miss: it is left out of the measure, and counted.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.intervals import Z
from lbmlib.study.config.design import MATRIX
from lbmlib.study.evidence import Evidence

Measure = tuple[Array, Array]  # the estimate, and its Monte Carlo error
SLOPE_SIZES = 3


def _count(values: Array) -> Array:
    """The number of values. It is NaN below 2, and so then is every measure."""
    count = (~np.isnan(values)).sum(-2)
    return np.where(count > 1, count, np.nan)


def mean(values: Array) -> Measure:
    count = _count(values)
    centre = np.nansum(values, -2) / count
    variance = np.nansum((values - centre[..., None, :]) ** 2, -2) / (count - 1)
    return centre, np.sqrt(variance / count)


def error_measures(errors: Array) -> dict[str, Measure]:
    count, bias = _count(errors), mean(errors)
    spread = bias[1] * np.sqrt(count)
    return {
        "bias": bias,
        "empirical_se": (spread, spread / np.sqrt(2 * (count - 1))),
        "mse": mean(errors**2),
    }


def covered(errors: Array, standard_errors: Array) -> Array:
    """1 where the 95% Wald interval holds the truth, 0 where not, and NaN where there is none."""
    holds = np.abs(errors) <= Z * standard_errors
    return np.where(np.isnan(errors) | np.isnan(standard_errors), np.nan, holds)


def interval_measures(errors: Array, standard_errors: Array) -> dict[str, Measure]:
    variance, variance_error = mean(standard_errors**2)
    model_se = np.sqrt(variance)
    hits = covered(errors, standard_errors)
    coverage = mean(hits)[0]
    return {
        "model_se": (model_se, variance_error / (2 * model_se + 1e-300)),
        "coverage": (coverage, np.sqrt(coverage * (1 - coverage) / _count(hits))),
    }


def monte_carlo_covariance(errors: Array) -> Measure:
    count = _count(errors)[..., None]
    centred = np.nan_to_num(errors - mean(errors)[0][..., None, :])
    covariance = centred.mT @ centred / (count - 1)
    spread = (centred**2).mT @ centred**2 / count - covariance**2
    return covariance, np.sqrt(np.maximum(spread, 0) / count)


def log_trimmed_rmse(squared_errors: Array) -> tuple[float, float]:
    """Without the largest tenth of the errors; with Tukey and McLaughlin's standard error.

    The theorems are about laws, not moments, and at a small size one estimate on the boundary,
    where alpha is infinite, would make up the whole RMSE.
    """
    ordered = np.sort(squared_errors[~np.isnan(squared_errors)])
    kept = ordered[: ordered.size - ordered.size // 10]
    if kept.size < 2 or not kept[-1] > 0:
        return np.nan, np.nan
    error = np.minimum(ordered, kept[-1]).std(ddof=1) * np.sqrt(ordered.size) / kept.size
    return np.log(kept.mean()) / 2, error / kept.mean() / 2


def slope_weights(rates: Array) -> Array:
    """The weights that give a least-squares slope on log `rates`; NaN if those do not vary."""
    x = np.log(rates / rates[-1])
    centred = x - x.mean()
    return centred / (centred @ centred or np.nan)


def rate_slopes(squared_errors: Sequence[Array] | Array, rates: Array) -> Measure:
    """At each size, the slope of log trimmed RMSE on log rate, over it and the two before it."""
    log_rmse, errors = np.transpose([log_trimmed_rmse(squared) for squared in squared_errors])
    slopes = np.full((2, len(rates)), np.nan)
    for last in range(1, len(rates)):
        window = slice(max(last + 1 - SLOPE_SIZES, 0), last + 1)
        weights = slope_weights(rates[window])
        slopes[:, last] = weights @ log_rmse[window], np.linalg.norm(weights * errors[window])
    return slopes[0], slopes[1]


def summarise(estimates: xr.Dataset) -> xr.Dataset:
    """The four covariances and the performance measures, on (estimator, n, d)."""
    evidence = Evidence(estimates)
    n, d = evidence.cells
    rectangle = estimates.sizes["estimator"], estimates.sizes["n"], estimates.sizes["d"]
    variables: dict[str, Any] = {}

    def store(estimator: str, name: str, dimensions: tuple[str, ...], *measure: Array) -> None:
        for suffix, values in zip(("", "_mcse"), measure, strict=False):
            empty = (
                ("estimator", "n", "d", *dimensions),
                np.full(rectangle + values.shape[1:], np.nan),
            )
            at = estimates.indexes["estimator"].get_loc(estimator)
            variables.setdefault(name + suffix, empty)[1][at, n, d] = values

    for estimator in evidence.design.estimators:
        errors = evidence.errors(estimator)
        store(estimator, "theoretical_covariance", MATRIX, evidence.theory)
        store(estimator, "monte_carlo_covariance", MATRIX, *monte_carlo_covariance(errors))
        for name, measure in error_measures(errors).items():
            store(estimator, name, ("parameter",), *measure)
        for method in "plug_in", "corrected":
            if (
                f"{method}_se" in estimates
                and np.isfinite(se := evidence.along(f"{method}_se", estimator)).any()
            ):
                name = f"{method}_covariance"
                store(estimator, name, MATRIX, evidence.along(name, estimator))
                for name, measure in interval_measures(errors, se).items():
                    store(estimator, f"{method}_{name}", ("parameter",), *measure)
                undefined = np.array([np.isnan(values).sum(0) for values in evidence.cut(se)])
                store(estimator, f"{method}_undefined", ("parameter",), undefined)
        for part, at in evidence.parts.items():
            squared = (errors[..., at] ** 2).mean(-1)
            store(estimator, f"{part}_rate_slope", (), *rate_slopes(squared, evidence.rates[part]))
    coordinates = {name: estimates[name] for name in ("estimator", "n", "d", *MATRIX)}
    return xr.Dataset(variables, coordinates, estimates.attrs)
