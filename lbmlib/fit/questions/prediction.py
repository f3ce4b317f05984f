"""The law of any cell given the table: what imputation and the check of fit both draw from."""

from typing import Any, NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import OneParameterFamily
from lbmlib.families.categorical import Categorical
from lbmlib.families.gaussian import Gaussian
from lbmlib.fit.fitting import Result
from lbmlib.inference.recoding import Recoding
from lbmlib.inference.regression import density
from lbmlib.inference.regression.model import Data, Model, Shift
from lbmlib.inference.regression.shrinkage import effect_variances, shrunk

NODES = 33  # alphas at which E x is summed, in a family whose statistic is not x
NUDGE = 1e-3  # for a derivative on the link's scale


def is_own_statistic(family: OneParameterFamily) -> bool:
    """Whether t(x) is x, so that a block's mean is that of its cells."""
    probes = np.array([0.3, 2.0])
    return np.array_equal(family.statistics(probes)[0], probes)


class CellLaws(NamedTuple):
    """Cells of any shape, each with its block's alpha, its shift o and its column."""

    model: Model
    alpha: Array
    o: Array
    j: Array
    recoding: Recoding | None

    def _arguments(self) -> tuple[Model, Shift, Array, Array, Array]:
        """Each cell as a row of its own, whose effect is its shift."""
        shift = Shift(self.o.ravel(), np.zeros(self.j.max() + 1), None)
        return self.model, shift, self.alpha, np.arange(self.o.size).reshape(self.o.shape), self.j

    def draw(self, rng: np.random.Generator) -> Array:
        return density.draw(*self._arguments(), rng)

    def expected(self) -> Array:
        """E x, after any recoding's curve. For categories, each level's chance, on a last axis."""
        family, recoding = self.model.family, self.recoding
        if isinstance(family, Categorical):
            return family.quantities(self.alpha)["mean"]
        means = density.mean(*self._arguments())
        curve = recoding.curve if recoding and recoding.is_curved else None
        if not isinstance(family, OneParameterFamily) or (is_own_statistic(family) and not curve):
            return means
        nodes = np.unique(np.quantile(means, np.linspace(0, 1, NODES)))
        laws = [family.law(alpha) for alpha in family.natural(nodes).tolist()]
        at_nodes = [(curve(law.points) if curve else law.points) @ law.mass for law in laws]
        return np.interp(means, nodes, at_nodes)


class Prediction(NamedTuple):
    model: Model
    data: Data
    shift: Shift
    variances: list[Array]  # of each row's effect, and of each column's, given the table
    errors: Array  # of the coefficients

    @classmethod
    def of(cls, result: Result, errors: Array) -> Self:
        model, data = shrunk(result.model, result.fit), result.data
        variances = effect_variances(model, data, result.fit)
        return cls(model, data, Shift.of(model, data), variances, errors)

    def fitted(self, alpha: Array, i: Array, j: Array) -> CellLaws:
        """The cells (i, j) in a block of that alpha, with the means that `drawn` ones average."""
        o = self.shift.at(i, j)
        if self.model.effects:
            variance = self.variances[0][i] + self.variances[1][j]
            o = o - variance * _Bends.at(self.model.family, alpha, o).of_alpha
        alpha = np.broadcast_to(alpha, i.shape + alpha.shape)
        return CellLaws(self.model, alpha, o, j, self.data.recoding)

    def drawn(self, alpha: Array, i: Array, j: Array, rng: np.random.Generator) -> CellLaws:
        """The cells (i, j) at alphas (draws, cells, ...), with effects and coefficients drawn."""
        count, o = len(alpha), self.shift.at(i, j)
        moved = np.zeros((count, i.size))
        if self.model.effects:
            for variances, index in zip(self.variances, (i, j), strict=True):
                items, which = np.unique(index, return_inverse=True)
                moved += rng.normal(0, np.sqrt(variances[items]), (count, items.size))[:, which]
            alpha = _widened(self.model.family, alpha, sum(own.mean() for own in self.variances))
            variance = self.variances[0][i] + self.variances[1][j]
            bends = _Bends.at(self.model.family, alpha[0], o)
            moved -= variance * (bends.of_mean / 2 + bends.of_alpha)
        for error, y in zip(self.errors, self.data.covariates.values(), strict=True):
            centred = np.broadcast_to(y, self.data.x.shape)[i, j] - y.mean()
            moved += rng.normal(0, error, (count, 1)) * centred
        return CellLaws(self.model, alpha, o + moved, j, self.data.recoding)


def _widened(family: Any, alpha: Array, variance: float) -> Array:
    """A Gaussian's cells were measured about the fitted effects, which took up this variance."""
    if not isinstance(family, Gaussian):
        return alpha
    return alpha / (1 + variance / family.quantities(alpha)["variance"])[..., None]


class _Bends(NamedTuple):
    """Second derivatives in a cell's predictor u, over the first.

    Fitted effects are modes of skewed posteriors. If u has the variance v, its score averages 0
    once it is lowered by v (of_mean / 2 + of_alpha). The spread gives the mean the first term back.
    """

    of_mean: Array | float = 0.0
    of_alpha: Array | float = 0.0

    @classmethod
    def at(cls, family: Any, alpha: Array, o: Array) -> Self:
        if not isinstance(family, OneParameterFamily):
            return cls()
        link = family.link
        u = np.clip(link.of_mean(family.mean(alpha)) + o, *link.ends)
        h = link.course(u)
        return cls(np.log(link.mean(u + NUDGE)[1] / link.mean(u)[1]) / NUDGE, h.bend / h.slope)
