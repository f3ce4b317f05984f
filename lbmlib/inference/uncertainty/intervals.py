"""95% intervals, from an estimate's covariance or from draws of the parameter."""

from statistics import NormalDist

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, Interval
from lbmlib.families.base import wilson
from lbmlib.model.layout import Layout

LEVEL = 0.95
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)


def intervals(
    family: Family, groups: tuple[int, int], estimate: Array, covariance: Array
) -> dict[str, Interval]:
    """Score intervals by name, from vectors (..., P) and covariances (..., P, P)."""
    layout = Layout(*groups, family.shape)
    pi, rho, alpha = layout.split(estimate)
    variances = covariance.diagonal(0, -2, -1)
    return {
        "pi": wilson(pi, variances[..., layout.pi], Z),
        "rho": wilson(rho, variances[..., layout.rho], Z),
        **family.intervals(alpha, layout.block_covariances(covariance), Z),
    }


def quantities(family: Family, groups: tuple[int, int], vectors: Array) -> dict[str, Array]:
    """What `intervals` reports on, at parameters (..., P)."""
    pi, rho, alpha = Layout(*groups, family.shape).split(vectors)
    return {"pi": pi, "rho": rho, **family.quantities(alpha)}


def intervals_from_draws(
    family: Family, groups: tuple[int, int], estimate: Array, draws: Array
) -> dict[str, Interval]:
    """Equal-tailed intervals under the same names, from a vector (P,) and draws (draws, P).

    Each is stretched to hold the estimate, which at a block of zeros lies below every draw.
    """
    drawn, found = quantities(family, groups, draws), {}
    for name, value in quantities(family, groups, estimate).items():
        low, high = np.quantile(drawn[name], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
        found[name] = Interval(value, np.minimum(low, value), np.maximum(high, value))
    return found
