"""A weighted sum of block means, with its interval."""

from typing import Any

import numpy as np
import xarray as xr

from lbmlib.families import Interval
from lbmlib.inference.uncertainty.intervals import LEVEL, Z


def contrast(fit: xr.Dataset, weights: Any, population: bool) -> Interval:
    """sum_kl w_kl mean_kl, with the quantiles of its draws, or else Z sqrt(w' covariance w)."""
    if "mean_draws" not in fit:
        raise ValueError("this fit was saved without its covariance, by 0.1.0: fit the table again")
    means, w = fit["mean"], np.asarray(weights, float)
    if w.shape != means.shape or not np.isfinite(w).all():
        raise ValueError(
            f"weights are finite numbers of shape {means.shape}, for {means.dims}; "
            f"these have the shape {w.shape}"
        )
    estimate = float(np.vdot(w, means))
    name = (
        "population_mean_draws" if population and "population_mean_draws" in fit else "mean_draws"
    )
    if name == "mean_draws" and fit.intervals == "asymptotic":
        own = [label for label in fit["parameter"].values if label.startswith("mean[")]
        covariance = fit["covariance"].sel(parameter=own, other_parameter=own).values
        half = Z * np.sqrt(max(w.ravel() @ covariance @ w.ravel(), 0))
        low, high = estimate - half, estimate + half
    else:
        drawn = np.tensordot(fit[name].values, w, w.ndim)
        low, high = np.quantile(drawn, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    # It is stretched to hold the estimate, which at a block of zeros is below every draw.
    ends: Any = estimate, float(min(low, estimate)), float(max(high, estimate))
    return Interval(*ends)
