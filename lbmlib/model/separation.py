"""How far apart the groups are, and how large a table must be to tell them apart."""

import math

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, FamilyLike
from lbmlib.model.parameters import Parameters, family_for

TILTS = np.linspace(0.01, 0.99, 99)
LARGEST_SIDE = 10**12


def distinctness(family: FamilyLike, theta: Parameters) -> float:
    """delta(alpha) of Definition 2.3: over pairs of groups, the least of their largest KL."""
    family = family_for(family, theta)
    least = math.inf
    for alpha in theta.alpha, theta.alpha.swapaxes(0, 1):
        largest = family.kl(alpha[:, None], alpha[None, :]).max(2)
        least = largest[~np.eye(len(alpha), dtype=bool)].min(initial=least)
    return float(least)


class _Side:
    """The chance of mistaking one row group for another, as a function of d."""

    def __init__(self, family: Family, theta: Parameters) -> None:
        true, other = np.nonzero(~np.eye(theta.pi.size, dtype=bool))
        a, b = theta.alpha[true], theta.alpha[other]
        t = TILTS.reshape(-1, *[1] * a.ndim)
        between = (1 - t) * a + t * b
        t = TILTS[:, None, None]
        psi = family.log_partition
        self.divergence = np.maximum(((1 - t) * psi(a) + t * psi(b) - psi(between)) @ theta.rho, 0)
        self.shares, self.log_odds = theta.pi[true], np.log(theta.pi[other] / theta.pi[true])

    def exponent(self) -> float:
        return float(self.divergence.max(0).min(initial=math.inf))

    def error_rate(self, d: float) -> float:
        from scipy.special import log_ndtr

        cumulant = TILTS[:, None] * self.log_odds - d * self.divergence
        best, pair = cumulant[1:-1].argmin(0) + 1, np.arange(cumulant.shape[1])
        before, at, after = (cumulant[best + step, pair] for step in (-1, 0, 1))
        tilt, width = TILTS[best], TILTS[1] - TILTS[0]
        mean = (after - before) / (2 * width)
        spread = np.sqrt(np.maximum(before - 2 * at + after, 1e-20)) / width
        # P(log-odds > 0), taking the tilted log-odds as normal. Their mean is 0 at the
        # saddlepoint, but with few columns the priors push that point out of (0, 1).
        tail = log_ndtr(mean / spread - tilt * spread) + (tilt * spread) ** 2 / 2 - tilt * mean
        return float(min(self.shares @ np.exp(np.minimum(at + tail, 0)), 1))


def _sides(family: FamilyLike, theta: Parameters) -> tuple[_Side, _Side]:
    family = family_for(family, theta)
    return _Side(family, theta), _Side(family, theta.transposed())


def chernoff_exponents(family: FamilyLike, theta: Parameters) -> tuple[float, float]:
    """(C_rows, C_columns). To first order, all rows are recovered when d C_rows > log n."""
    rows, columns = _sides(family, theta)
    return rows.exponent(), columns.exponent()


def expected_mislabelled(
    family: FamilyLike, theta: Parameters, n: float | Array, d: float | Array
) -> tuple[Array, Array]:
    """The predicted numbers of wrong rows and wrong columns: Chernoff with its prefactor."""
    rows, columns = (np.vectorize(side.error_rate) for side in _sides(family, theta))
    return n * rows(d), d * columns(n)


def required_size(
    family: FamilyLike, theta: Parameters, probability: float = 0.95
) -> tuple[int, int]:
    """The least (n, d) at which every label is predicted right with the given probability.

    Rows and columns get half of the risk each, and every group expects at least five members.
    """
    if not 0 < probability < 1:
        raise ValueError(f"probability must be between 0 and 1, not {probability}")
    rows, columns = _sides(family, theta)
    allowed = -math.log(probability) / 2
    n, d = math.ceil(5 / theta.pi.min()), math.ceil(5 / theta.rho.min())
    while max(n, d) < LARGEST_SIDE:
        if n * rows.error_rate(d) > allowed:
            d += 1 + d // 200
        elif d * columns.error_rate(n) > allowed:
            n += 1 + n // 200
        else:
            return n, d
    raise ValueError("two groups are too alike for any table to tell them apart (H3)")
