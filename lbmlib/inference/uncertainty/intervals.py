"""95% intervals, from an estimate's covariance or from draws of the parameter."""

from statistics import NormalDist

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, Interval
from lbmlib.families.base import wilson
from lbmlib.model.layout import Layout

LEVEL = 0.95
TAILS = (1 - LEVEL) / 2, (1 + LEVEL) / 2
Z = NormalDist().inv_cdf(TAILS[1])
NO_EVENT = 0.1  # of an event: just under the lower limit that one sure event gives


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
        low, high = np.quantile(drawn[name], TAILS, axis=0)
        found[name] = Interval(value, np.minimum(low, value), np.maximum(high, value))
    return found


def to_the_boundary(
    family: Family, found: dict[str, Interval], alpha: Array, cells: Array
) -> dict[str, Interval]:
    """Carries a count's limit on to the end of its range, if draws of alpha come that near it.

    No draw is ever at the end, so a block that is truly all zeros would else never be covered once
    a doubtful row had lent it an event. `cells` (g, m) is what each block weighs.
    """
    if not family.discrete:
        return found
    ends = {"mean": np.array([0.0, 1.0])}
    if not family.shape:
        ends = family.quantities(family.m_step().table[[0, -1], 0])
    limits = np.quantile(family.quantities(alpha)["mean"], TAILS, axis=0)
    at_low, at_high = (
        (np.abs(limit - end).T * cells.T).T < NO_EVENT
        for limit, end in zip(limits, ends["mean"], strict=True)
    )
    return found | {
        name: found[name]._replace(
            low=np.where(at_low, np.minimum(low, found[name].low), found[name].low),
            high=np.where(at_high, np.maximum(high, found[name].high), found[name].high),
        )
        for name, (low, high) in ends.items()
    }
