"""How a cell scores in a block: all that the estimators ask of a model.

A cell's log-density is linear in the table's layers,

    log phi(x_ij; alpha) = log b(x_ij) + sum_r c_r(alpha) L_r[i, j],

and a `Scoring` gives the coefficients c. The last layer is the cell's weight.
"""

from abc import ABC, abstractmethod

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family

EMPTY = 1e-12  # the weight that the whole table has in every block, so that none is 0 / 0


class Scoring(ABC):
    """A block's alpha has `size` numbers. Every method broadcasts over leading axes."""

    size: int

    @abstractmethod
    def coefficients(self, alpha: Array) -> Array:
        """c(alpha): (..., R)."""

    @abstractmethod
    def slopes(self, alpha: Array) -> Array:
        """dc / d alpha, which turns sums of the layers into scores: (..., size, R)."""

    @abstractmethod
    def information(self, alpha: Array) -> Array:
        """The variance of the score, as coefficients of the last W layers: (..., size, size, W)."""

    @abstractmethod
    def best(self, totals: Array, rough: bool = False) -> Array:
        """The M step: the alpha that maximises c(alpha) . totals, from totals (..., R)."""


class Canonical(Scoring):
    """An exponential family, whose cell scores alpha . t - v psi(alpha) at the weight v.

    The layers are t - v `centre`, then v. A block without weight gets the mean `fallback`.
    """

    def __init__(self, family: Family, centre: Array, fallback: Array) -> None:
        self.family, self.size, self.centre, self.fallback = family, family.size, centre, fallback

    def _vectors(self, values: Array) -> Array:
        return values if self.family.shape else values[..., None]

    def coefficients(self, alpha: Array) -> Array:
        """(alpha, alpha . centre - psi(alpha))."""
        last = self._vectors(alpha) @ self.centre - self.family.log_partition(alpha)
        return np.concatenate([self._vectors(alpha), last[..., None]], -1)

    def slopes(self, alpha: Array) -> Array:
        """(I, centre - psi'(alpha)), so that the score is t - v psi'(alpha)."""
        last = self.centre - self._vectors(self.family.mean(alpha))
        slopes = np.empty((*last.shape, self.size + 1))
        slopes[..., :-1], slopes[..., -1] = np.eye(self.size), last
        return slopes

    def information(self, alpha: Array) -> Array:
        """psi''(alpha), for each unit of weight."""
        variance = self.family.variance(alpha)
        return variance[..., None] if self.family.shape else variance[..., None, None, None]

    def best(self, totals: Array, rough: bool = False) -> Array:
        """The inverse of psi', at the block's mean of t."""
        excess = totals[..., :-1] + EMPTY * (self.fallback - self.centre)
        means = self.centre + excess / (np.abs(totals[..., -1:]) + EMPTY)
        return self.family.natural(means if self.family.shape else means[..., 0], rough)


class Tempered(Scoring):
    """Another scoring, with each cell worth only 1 / `temperature` of one."""

    def __init__(self, scoring: Scoring, temperature: float) -> None:
        self.scoring, self.size, self.temperature = scoring, scoring.size, temperature

    def coefficients(self, alpha: Array) -> Array:
        return self.scoring.coefficients(alpha) / self.temperature

    def slopes(self, alpha: Array) -> Array:
        return self.scoring.slopes(alpha) / self.temperature

    def information(self, alpha: Array) -> Array:
        return self.scoring.information(alpha) / self.temperature

    def best(self, totals: Array, rough: bool = False) -> Array:
        return self.scoring.best(totals, rough)


def standardised_residuals(scoring: Scoring, alpha: Array, labels: Array, sums: Array) -> Array:
    """Each row's score in each block of its own group, over its standard deviation.

    From alpha (g, m, ...), labels (n,) and the rows' sums (m, R, n), it gives (m, size, n). In an
    exponential family that is (sum t - psi' sum v) / sqrt(psi'' sum v).
    """
    slopes = scoring.slopes(alpha)
    information = scoring.information(alpha).diagonal(0, 2, 3).swapaxes(2, 3)
    residuals = np.empty((len(sums), scoring.size, labels.size))
    for k in range(len(alpha)):
        own = sums[..., labels == k]
        # A thousandth of a cell more, for rows that have none in a block.
        variances = information[k] @ own[:, -information.shape[-1] :]
        variances = np.abs(variances) + 1e-3 * np.abs(information[k, ..., -1:])
        residuals[..., labels == k] = slopes[k] @ own / np.sqrt(variances)
    return residuals
