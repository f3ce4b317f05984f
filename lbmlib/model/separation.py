"""How far apart the groups are, and how often their members are mistaken."""

import math

import numpy as np

from lbmlib.arrays import Array, finite_log, log_sum_exp
from lbmlib.families import Family, FamilyLike
from lbmlib.model.parameters import Parameters, family_for

TILTS = np.linspace(0.01, 0.99, 99)


def distinctness(family: FamilyLike, theta: Parameters) -> float:
    """The class distinctness delta(alpha) of the paper's Definition 2.3.

    Two row groups are as far apart as in the column group that parts them best,

        max over l of KL(alpha[k, l], alpha[k', l]),

    and likewise two column groups. delta is the least of these, over all ordered pairs.

    Parameters
    ----------
    family : str or Family
        The law of a cell.
    theta : Parameters
        Only its alpha, of shape (g, m), matters.

    Returns
    -------
    delta : float
        0 if two groups are equal, and infinite if each side has one group.

    Examples
    --------
    >>> theta = lbmlib.Parameters([0.4, 0.6], [0.5, 0.5], [[0, 1], [2, 0]])
    >>> lbmlib.distinctness("gaussian_known_variance", theta)
    2.0
    """
    family = family_for(family, theta)
    least = math.inf
    for alpha in theta.alpha, theta.alpha.swapaxes(0, 1):
        largest = family.kl(alpha[:, None], alpha[None, :]).max(2)
        least = largest[~np.eye(len(alpha), dtype=bool)].min(initial=least)
    return float(least)


class Side:
    """The chance of mistaking one row group for another, as a function of d.

    Arrays run over `TILTS`, and then over the ordered pairs (`true`, `other`) of row groups.
    """

    def __init__(self, family: Family, theta: Parameters) -> None:
        self.pi = theta.pi
        self.true, self.other = np.nonzero(~np.eye(theta.pi.size, dtype=bool))
        a, b = theta.alpha[self.true], theta.alpha[self.other]
        t = TILTS.reshape(-1, *[1] * a.ndim)
        between = (1 - t) * a + t * b
        t = TILTS[:, None, None]
        psi = family.log_partition
        divergences = np.maximum((1 - t) * psi(a) + t * psi(b) - psi(between), 0)
        self.exponents = (divergences @ theta.rho).max(0)
        # A column's group is random too, which matters when only a rare one parts two row groups.
        self._cumulant = log_sum_exp(finite_log(theta.rho) - divergences, -1)

    def error_rate(self, d: float, margin: Array | float = 0) -> float:
        """The chance that a row's log-odds for some wrong group are above -`margin`."""
        return min(float(self.pi @ self.group_error_rates(d, margin)), 1)

    def group_error_rates(self, d: float, margin: Array | float = 0) -> Array:
        """The same for a member of each group: (g,)."""
        from scipy.special import log_ndtr

        log_odds = finite_log(self.pi[self.other]) - finite_log(self.pi[self.true]) + margin
        cumulant = TILTS[:, None] * log_odds + d * self._cumulant
        best, pair = cumulant[1:-1].argmin(0) + 1, np.arange(cumulant.shape[1])
        before, at, after = (cumulant[best + step, pair] for step in (-1, 0, 1))
        tilt, width = TILTS[best], TILTS[1] - TILTS[0]
        mean = (after - before) / (2 * width)
        spread = np.sqrt(np.maximum(before - 2 * at + after, 1e-20)) / width
        # P(log-odds > 0), taking the tilted log-odds as normal. Their mean is 0 at the
        # saddlepoint, but with few columns the priors push that point out of (0, 1).
        tail = log_ndtr(mean / spread - tilt * spread) + (tilt * spread) ** 2 / 2 - tilt * mean
        return np.bincount(self.true, np.exp(np.minimum(at + tail, 0)), self.pi.size)


def sides(family: FamilyLike, theta: Parameters) -> tuple[Side, Side]:
    """The rows, and the columns."""
    family = family_for(family, theta)
    return Side(family, theta), Side(family, theta.transposed())


def chernoff_exponents(family: FamilyLike, theta: Parameters) -> tuple[float, float]:
    """How fast the chance of a wrong label falls as the other side grows.

    With D_t(a, b) = t psi(a) + (1 - t) psi(b) - psi(t a + (1 - t) b), the rows have

        C = min over k != k' of max over t of sum_l rho[l] D_t(alpha[k, l], alpha[k', l]).

    To first order, all rows are recovered when d C > log n. Likewise the columns.

    Parameters
    ----------
    family : str or Family
        The law of a cell.
    theta : Parameters
        The true parameter.

    Returns
    -------
    rows, columns : float
        The exponents. That of a side with one group is infinite.

    Examples
    --------
    >>> theta = lbmlib.Parameters([0.4, 0.6], [0.5, 0.5], [[0, 1], [2, 0]])
    >>> np.round(lbmlib.chernoff_exponents("gaussian_known_variance", theta), 4).tolist()
    [0.3125, 0.35]
    """
    rows, columns = (float(side.exponents.min(initial=math.inf)) for side in sides(family, theta))
    return rows, columns


def expected_mislabelled(
    family: FamilyLike, theta: Parameters, n: float | Array, d: float | Array
) -> tuple[Array, Array]:
    """The numbers of wrong rows and of wrong columns to expect in an n x d table.

    A row of group k is taken for group k' with a probability of about

        min over t of (pi[k'] / pi[k])^t (sum_l rho[l] exp(-D_t(alpha[k', l], alpha[k, l])))^d,

    times the saddlepoint's prefactor; `chernoff_exponents` defines D_t. This takes theta and the
    other side's labels as known, so it is optimistic on very small tables.

    Parameters
    ----------
    family : str or Family
        The law of a cell.
    theta : Parameters
        The true parameter.
    n, d : float or array
        The numbers of rows and of columns. They broadcast.

    Returns
    -------
    rows, columns : array
        Of the shape of n and d together.

    Examples
    --------
    >>> theta = lbmlib.Parameters([0.4, 0.6], [0.5, 0.5], [[0, 1], [2, 0]])
    >>> rows, columns = lbmlib.expected_mislabelled("gaussian_known_variance", theta, 100, [5, 10])
    >>> rows.round(1).tolist()
    [4.3, 0.8]
    """
    rows, columns = (np.vectorize(side.error_rate) for side in sides(family, theta))
    return n * rows(d), d * columns(n)
