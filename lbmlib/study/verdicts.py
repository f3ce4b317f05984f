"""From Monte Carlo draws to a three-way verdict. Not rejecting is never counted as support."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
RISK = 0.01  # that a band misses the true discrepancy, over all the cells that it looks at
MISS = 1e-5  # that noise alone keeps a check from support: a study has hundreds of checks
HALF_WIDTHS = 2.6  # of its band, in a tolerance that those two risks give
SHRINKING = 0.9  # a discrepancy under this share of the previous size's least is still shrinking

# Why a check is inconclusive.
NOTHING = "nothing to measure at these sizes"
FEW_REPLICATES = "too few replicates"
TOO_SMALL = "not yet in the limit"
ONE_SIZE = "not yet in the limit: one size cannot show whether the discrepancy shrinks"
STILL_SHRINKING = "not yet in the limit: the discrepancy is shrinking"

Draws = Sequence[Array] | Array  # for each size, an array with its replicates on the first axis


class Band(NamedTuple):
    """A discrepancy with its Monte Carlo interval, at each size."""

    estimate: Array
    low: Array
    high: Array


def at_each_size(band: Callable[[Array], Sequence[float]], draws: Draws) -> Band:
    """`band` gives one size's estimate, low and high."""
    return Band(*np.array([band(at_size) for at_size in draws], float).T)


def exactly(values: Array | float) -> Band:
    """A discrepancy that is computed, not sampled."""
    values = np.atleast_1d(np.asarray(values, float))
    return Band(values, values, values)


def largest(estimates: Array, errors: Array, replicates: int) -> tuple[float, float, float]:
    """The largest absolute value among cells, with its interval by Bonferroni's inequality."""
    from scipy.special import stdtrit

    half = stdtrit(replicates - 1, 1 - RISK / (2 * estimates.size)) * errors
    size = np.abs(estimates)
    return size.max(), np.maximum(size - half, 0).max(), (size + half).max()


def worst_mean(draws: Draws) -> Band:
    """The largest absolute mean among each size's draws (replicate, cell)."""

    def band(values: Array) -> Sequence[float]:
        count = len(values)
        return largest(values.mean(0), values.std(0, ddof=1) / np.sqrt(count), count)

    return at_each_size(band, draws)


def share(events: Draws) -> Band:
    """The probability of each size's events (replicate,), with Clopper and Pearson's interval."""
    from scipy.special import betaincinv

    def band(happened: Array) -> Sequence[float]:
        hits, count = happened.sum(), happened.size
        low = betaincinv(hits, count - hits + 1, RISK / 2) if hits else 0
        high = betaincinv(hits + 1, count - hits, 1 - RISK / 2) if hits < count else 1
        return hits / count, low, high

    return at_each_size(band, events)


def shortfall(covered: Draws, level: float, cells: int = 1) -> Band:
    """How far coverage falls below `level`, from each replicate's share covered, or NaN."""
    from scipy.special import stdtrit

    def band(shares: Array) -> Sequence[float]:
        shares = shares[~np.isnan(shares)]
        if (count := shares.size) < 2:
            return [np.nan] * 3
        # With few replicates all may be covered; that is not a coverage known without error.
        spread = np.sqrt(shares.var(ddof=1) + 1 / count)
        half = stdtrit(count - 1, 1 - RISK / (2 * cells)) * spread / np.sqrt(count)
        missed = level - shares.mean()
        return missed, missed - half, missed + half

    return at_each_size(band, covered)


def _kolmogorov_margin(risk: float, replicates: int, cells: int) -> float:
    """Dvoretzky, Kiefer and Wolfowitz's bound on the error of an empirical distribution."""
    return float(np.sqrt(np.log(2 * cells / risk) / (2 * replicates)))


def distance_from_uniform(levels: Draws) -> Band:
    """The largest Kolmogorov distance from uniform of each size's levels (replicate, cell)."""

    def band(values: Array) -> Sequence[float]:
        count, cells = values.shape
        steps = (np.arange(count)[:, None] + 0.5) / count
        distance = np.abs(np.sort(values, 0) - steps).max() + 0.5 / count
        half = _kolmogorov_margin(RISK, count, cells)
        return distance, max(distance - half, 0), min(distance + half, 1)

    return at_each_size(band, levels)


def tolerance(cap: float, spread: float, replicates: int, cells: int = 1) -> float:
    """The band's half-width, plus the most that noise adds: both are known before the run.

    `spread` is the standard deviation of one replicate's share in the discrepancy, if the
    statement holds. No tolerance is above its `cap`, so that few replicates support nothing.
    """
    from scipy.special import ndtri

    errors = -ndtri(RISK / (2 * cells)) - ndtri(MISS / (2 * cells))
    return min(cap, float(errors * spread / np.sqrt(replicates)))


def kolmogorov_tolerance(cap: float, replicates: int, cells: int) -> float:
    return min(cap, sum(_kolmogorov_margin(risk, replicates, cells) for risk in (RISK, MISS)))


def probability_tolerance(cap: float, replicates: int) -> float:
    """For a probability that tends to 0: 0.1 at 200 replicates, and 0.014 at 10,000."""
    return min(cap, float(np.sqrt(2 / replicates)))


def judge(band: Band, tolerance: float, limit: bool, allowance: float = 0) -> tuple[str, str]:
    """The verdict and, if it is inconclusive, the reason.

    A `limit` is read at the largest size. `allowance` is the most that theory lets a table of that
    size add to the discrepancy of a true statement. It can prevent a contradiction, and never
    helps a statement to be supported.
    """
    estimate, low, high = (values[-1] for values in band)
    if np.isnan(estimate):
        return INCONCLUSIVE, NOTHING
    if high <= tolerance:
        return SUPPORTED, ""
    if not low > tolerance + allowance:
        size_matters = allowance > tolerance / 2 or low > tolerance
        return INCONCLUSIVE, TOO_SMALL if size_matters else FEW_REPLICATES
    if limit and (len(band.low) < 2 or np.isnan(band.low[-2])):
        return INCONCLUSIVE, ONE_SIZE
    if limit and estimate < SHRINKING * band.low[-2]:
        return INCONCLUSIVE, STILL_SHRINKING
    return CONTRADICTED, ""
