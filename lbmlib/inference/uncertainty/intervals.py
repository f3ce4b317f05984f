"""Confidence intervals from an estimate and its covariance."""

from statistics import NormalDist

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, Interval
from lbmlib.families.base import wilson

LEVEL = 0.95
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)


def intervals(
    family: Family, groups: tuple[int, int], estimate: Array, covariance: Array
) -> dict[str, Interval]:
    """95% intervals by name, from vectors (..., P) and covariances (..., P, P)."""
    g, m = groups
    variances = covariance.diagonal(axis1=-2, axis2=-1)
    place = np.arange(g + m, estimate.shape[-1]).reshape(g, m, family.size)
    alpha = estimate[..., place].reshape(*estimate.shape[:-1], g, m, *family.shape)
    return {
        "pi": wilson(estimate[..., :g], variances[..., :g], Z),
        "rho": wilson(estimate[..., g : g + m], variances[..., g : g + m], Z),
        **family.intervals(alpha, covariance[..., place[..., :, None], place[..., None, :]], Z),
    }
