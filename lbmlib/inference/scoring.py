"""How a cell scores in a block: all that the estimators ask of a model.

A cell's log-density is linear in the table's layers,

    log phi(x_ij; alpha) = log b(x_ij) + sum_r c_r(alpha) L_r[i, j],

and a `Scoring` gives the coefficients c. The last layer is the cell's weight.
"""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family
from lbmlib.inference.rule import Rule, best_alpha


class Scoring(ABC):
    """A block's alpha has `shape`: () if it is one number. Methods broadcast over leading axes."""

    shape: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return self.shape[0] if self.shape else 1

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
    def rule(self, rough: bool = False) -> Rule:
        """The M step, as data. A `rough` one has sums in single precision to work on."""

    def best(self, totals: Array) -> Array:
        """The M step: the alpha that maximises c(alpha) . totals, from totals (..., R)."""
        blocks = np.ascontiguousarray(totals).reshape(-1, totals.shape[-1])
        return best_alpha(self.rule(), blocks, self.size)[0].reshape(totals.shape[:-1] + self.shape)


class Canonical(Scoring):
    """An exponential family, whose cell scores alpha . t - v psi(alpha) at the weight v.

    The layers are t - v `centre`, then v.
    The average cell has that `weight`, and t = weight `mean`.
    """

    def __init__(self, family: Family, centre: Array, mean: Array, weight: float = 1.0) -> None:
        self.family, self.shape, self.centre, self.mean = family, family.shape, centre, mean
        average = [weight * value for value in (*mean.tolist(), 1.0)]
        self._offsets = np.array([[*centre.tolist(), 0.0], average])

    def _vectors(self, values: Array) -> Array:
        return values if self.shape else values[..., None]

    def coefficients(self, alpha: Array) -> Array:
        """(alpha, alpha . centre - psi(alpha))."""
        last = self._vectors(alpha) @ self.centre - self.family.log_partition(alpha)
        return np.concatenate([self._vectors(alpha), last[..., None]], -1)

    def slopes(self, alpha: Array) -> Array:
        """(I, centre - psi'(alpha)), so that the score is t - v psi'(alpha)."""
        return _beside_identity(self.centre - self._vectors(self.family.mean(alpha)))

    def information(self, alpha: Array) -> Array:
        """psi''(alpha), for each unit of weight."""
        variance = self.family.variance(alpha)
        return variance[..., None] if self.shape else variance[..., None, None, None]

    def rule(self, rough: bool = False) -> Rule:
        """The inverse of psi', at the block's mean of t."""
        form, table, floor = self.family.m_step(rough)
        return Rule(form, table, self._offsets[0], self._offsets[1], floor, 1.0)


def _beside_identity(last: Array) -> Array:
    """(..., size) as the last column of matrices (..., size, size + 1) that begin with I."""
    size = last.shape[-1]
    matrices = np.empty((*last.shape, size + 1))
    matrices[..., :size], matrices[..., size] = _identity(size), last
    return matrices


_identity = cache(np.eye)


class Tempered(Scoring):
    """Another scoring, with each cell worth only 1 / `temperature` of one."""

    def __init__(self, scoring: Scoring, temperature: float) -> None:
        self.scoring, self.shape, self.temperature = scoring, scoring.shape, temperature

    def coefficients(self, alpha: Array) -> Array:
        return self.scoring.coefficients(alpha) / self.temperature

    def slopes(self, alpha: Array) -> Array:
        return self.scoring.slopes(alpha) / self.temperature

    def information(self, alpha: Array) -> Array:
        return self.scoring.information(alpha) / self.temperature

    def rule(self, rough: bool = False) -> Rule:
        rule = self.scoring.rule(rough)
        return rule._replace(scale=rule.scale / self.temperature)


def standardised_residuals(scoring: Scoring, alpha: Array, labels: Array, sums: Array) -> Array:
    """Each row's score in each block of its own group, over its standard deviation.

    From alpha (g, m, ...), labels (n,) and the rows' sums (m, R, n), it gives (m, size, n). In an
    exponential family that is (sum t - psi' sum v) / sqrt(psi'' sum v).
    """
    slopes = scoring.slopes(alpha)[labels]
    variances = scoring.information(alpha).diagonal(0, -3, -2).swapaxes(-1, -2)[labels]
    scores = np.einsum("ilsr,lri->lsi", slopes, sums)
    variance = np.einsum("ilsw,lwi->lsi", variances, sums[:, -variances.shape[-1] :])
    # A thousandth of a cell more, for rows that have none in a block.
    return scores / np.sqrt(np.abs(variance) + 1e-3 * np.abs(variances[..., -1]).transpose(1, 2, 0))
