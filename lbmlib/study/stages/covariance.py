"""The covariance stage: performance measures, each with its Monte Carlo error.

The formulas are those of Morris, White and Crowther (2019). Replicates are on axis -2.
"""

from typing import Any

import numpy as np
import xarray as xr

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.intervals import Z
from lbmlib.study.config.design import MATRIX
from lbmlib.study.evidence import Evidence

Measure = tuple[Array, Array]  # the estimate, and its Monte Carlo error
SLOPE_SIZES = 3


def mean(values: Array) -> Measure:
    return values.mean(-2), values.std(-2, ddof=1) / np.sqrt(values.shape[-2])


def error_measures(errors: Array) -> dict[str, Measure]:
    spread = errors.std(-2, ddof=1)
    return {
        "bias": mean(errors),
        "empirical_se": (spread, spread / np.sqrt(2 * (errors.shape[-2] - 1))),
        "mse": mean(errors**2),
    }


def interval_measures(errors: Array, standard_errors: Array) -> dict[str, Measure]:
    variance, variance_error = mean(standard_errors**2)
    model_se = np.sqrt(variance)
    coverage = (np.abs(errors) <= Z * standard_errors).mean(-2)
    return {
        "model_se": (model_se, variance_error / (2 * model_se + 1e-300)),
        "coverage": (coverage, np.sqrt(coverage * (1 - coverage) / errors.shape[-2])),
    }


def monte_carlo_covariance(errors: Array) -> Measure:
    count, centred = errors.shape[-2], errors - errors.mean(-2, keepdims=True)
    covariance = centred.mT @ centred / (count - 1)
    spread = (centred**2).mT @ centred**2 / count - covariance**2
    return covariance, np.sqrt(np.maximum(spread, 0) / count)


def trimmed_mean(values: Array) -> Measure:
    """The mean of all but the largest tenth, with Tukey and McLaughlin's standard error."""
    ordered, count = np.sort(values, -2), values.shape[-2]
    kept = ordered[..., : count - count // 10, :]
    return kept.mean(-2), mean(np.minimum(ordered, kept[..., -1:, :]))[1] * count / kept.shape[-2]


def rate_slopes(squared_errors: Array, rates: Array) -> Measure:
    """At each size, the slope of log error on log rate over that size and the two before it.

    The error is a trimmed RMSE. The theorems are about laws, not moments, and at a small size one
    estimate on the boundary, where alpha is infinite, would make up the whole RMSE.
    """
    mse, mse_error = trimmed_mean(squared_errors.T)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_rmse, errors = np.log(mse) / 2, mse_error / mse / 2
        slopes = np.full((2, len(rates)), np.nan)
        for last in range(1, len(rates)):
            window = slice(max(last + 1 - SLOPE_SIZES, 0), last + 1)
            x = np.log(rates[window] / rates[last])
            weights = (x - x.mean()) / ((x - x.mean()) ** 2).sum()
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
        for part, at in evidence.parts.items():
            squared = (errors[..., at] ** 2).mean(-1)
            store(estimator, f"{part}_rate_slope", (), *rate_slopes(squared, evidence.rates[part]))
    coordinates = {name: estimates[name] for name in ("estimator", "n", "d", *MATRIX)}
    return xr.Dataset(variables, coordinates, estimates.attrs)
