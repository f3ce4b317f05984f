"""From Monte Carlo draws to a three-way verdict. Not rejecting is never counted as support."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
RISK = 0.01  # that a band misses the true discrepancy, over all the cells that it looks at
SHRINKING = 0.75  # a discrepancy under this share of the previous size's is still shrinking


class Band(NamedTuple):
    """A discrepancy with its Monte Carlo interval, at each size."""

    estimate: Array
    low: Array
    high: Array


def exactly(values: Array | float) -> Band:
    """A discrepancy that is computed, not sampled."""
    values = np.atleast_1d(np.asarray(values, float))
    return Band(values, values, values)


def worst(estimates: Array, errors: Array, replicates: int) -> Band:
    """The largest absolute value among cells (size, cell), by Bonferroni's inequality."""
    from scipy.special import stdtrit

    half = stdtrit(replicates - 1, 1 - RISK / (2 * estimates.shape[1])) * errors
    size = np.abs(estimates)
    return Band(size.max(1), np.maximum(size - half, 0).max(1), (size + half).max(1))


def worst_mean(draws: Array) -> Band:
    """The largest absolute mean among draws (size, replicate, cell)."""
    count = draws.shape[1]
    return worst(draws.mean(1), draws.std(1, ddof=1) / np.sqrt(count), count)


def share(events: Array, cells: int = 1) -> Band:
    """The probability of events (size, replicate), with Clopper and Pearson's exact interval."""
    from scipy.special import betaincinv

    hits, count, tail = events.sum(1), events.shape[1], RISK / (2 * cells)
    low = np.where(hits > 0, betaincinv(np.maximum(hits, 1), count - hits + 1, tail), 0)
    high = np.where(hits < count, betaincinv(hits + 1, np.maximum(count - hits, 1), 1 - tail), 1)
    return Band(hits / count, low, high)


def shortfall(covered: Array, level: float) -> Band:
    """How far coverage falls below `level`, from each replicate's share covered."""
    from scipy.special import stdtrit

    count, missed = covered.shape[1], level - covered.mean(1)
    # With few replicates all may be covered; that is not a coverage known without error.
    spread = np.sqrt(covered.var(1, ddof=1) + 1 / count)
    half = stdtrit(count - 1, 1 - RISK / 2) * spread / np.sqrt(count)
    return Band(missed, missed - half, missed + half)


def distance_from_uniform(levels: Array) -> Band:
    """The largest Kolmogorov distance of levels (size, replicate, cell), with the DKW band."""
    count, cells = levels.shape[1:]
    steps = (np.arange(count)[:, None] + 0.5) / count
    distance = np.abs(np.sort(levels, 1) - steps).max((1, 2)) + 0.5 / count
    half = np.sqrt(np.log(2 * cells / RISK) / (2 * count))
    return Band(distance, np.maximum(distance - half, 0), np.minimum(distance + half, 1))


def judge(band: Band, tolerance: float, limit: bool, too_small: bool = False) -> tuple[str, str]:
    """The verdict and, if it is inconclusive, the reason.

    A `limit` is read at the largest size. `too_small` says that theory does not expect it yet.
    """
    estimate, low, high = (values[-1] for values in band)
    if np.isnan(estimate):
        return INCONCLUSIVE, "nothing to measure at these sizes"
    if high <= tolerance:
        return SUPPORTED, ""
    if not low > tolerance:
        return INCONCLUSIVE, "not yet in the limit" if too_small else "too few replicates"
    if not limit:
        return CONTRADICTED, ""
    if too_small or len(band.estimate) < 2 or np.isnan(band.estimate[-2]):
        return INCONCLUSIVE, "not yet in the limit: the sizes are too small or too few"
    if estimate < SHRINKING * band.estimate[-2] or high < band.low[-2]:
        return INCONCLUSIVE, "not yet in the limit: the discrepancy is shrinking"
    return CONTRADICTED, ""
