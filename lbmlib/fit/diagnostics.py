"""How sure a fit's groups are, and how its members scatter: what `Signs` reads in its dataset."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from lbmlib.arrays import Array, one_hot
from lbmlib.families import OneParameterFamily
from lbmlib.fit.fitting import Result
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.layering import kept_values
from lbmlib.inference.regression.model import SideEffects
from lbmlib.inference.scoring import Scoring, standardised_residuals
from lbmlib.inference.uncertainty.covariance import Uncertainty
from lbmlib.inference.uncertainty.information import Moments
from lbmlib.inference.uncertainty.posterior import Posterior
from lbmlib.inference.uncertainty.tiers import tiers
from lbmlib.inference.variational.search import Fit

NORMAL_SCORES = np.linspace(-2.5, 2.5, 41)
MOST_RESIDUALS = 20_000  # rows from which their quantiles are read


class Members(NamedTuple):
    """The rows, or the columns. Shapes are those of the rows."""

    labels: Array  # (n,)
    memberships: Array  # (g, n)
    sums: Array  # (m, R, n)
    alpha: Array  # (g, m, ...)
    effects: SideEffects | None
    information: Array | None  # (g, m): in each block, on a log or logit scale, if it has effects

    @classmethod
    def of_both(
        cls, result: Result, labels: tuple[Array, Array], moments: Moments, posterior: Posterior
    ) -> list[Self]:
        sums, alpha = (moments.row_sums, moments.column_sums), result.fit.theta.alpha
        alphas, effects = (alpha, alpha.swapaxes(0, 1)), result.model.effects or (None, None)
        told: list[Array | None] = [None, None]
        model, family = result.model, result.family
        if model.effects and isinstance(family, OneParameterFamily) and not model.is_linear:
            slopes = family.link.slope(family.link.of_mean(family.mean(alpha)))
            by_block = moments.information[..., 0, 0] * slopes**2
            told = [by_block, by_block.T]
        return list(map(cls, labels, posterior.memberships, sums, alphas, effects, told))

    def doubts(self) -> tuple[float, float]:
        """The wrong labels that are expected, and their largest share of a group.

        A row without a cell is in no block, so its label cannot be wrong.
        """
        weights = self.sums[:, -1].sum(0)
        [seen] = np.nonzero(weights > 1e-9 * weights.max())
        labels = self.labels[seen]
        wrong = np.bincount(labels, 1 - self.memberships[labels, seen])
        return float(wrong.sum()), float(
            (wrong / np.maximum(np.bincount(labels), 1)).max(initial=0)
        )

    def tiers(self) -> float:
        """The most evidence of two tiers in one group. Effects fitted to the margins give none."""
        if not self.effects or self.effects.information is None:
            return -np.inf
        noise = 1 / (self.effects.information + 1 / self.effects.variance)
        groups = (self.labels == k for k in np.unique(self.labels))
        return max(tiers(self.effects.values[own], noise[own].mean()) for own in groups)

    def pattern_information(self) -> float:
        """What a row's cells tell of its pattern, in the group where they tell the least.

        Its effect takes up about its best-known block. An information of 1 leaves a factor of e.
        """
        if self.information is None or self.information.shape[1] == 1:
            return np.inf
        beside_effect = self.information.sum(1) - self.information.max(1)
        return float((beside_effect / self.memberships.sum(1).clip(1)).min())

    def residuals(self, scoring: Scoring) -> Array:
        """Quantiles of the rows' sums over column groups, standardised by their own blocks."""
        some = slice(None, None, 1 + self.labels.size // MOST_RESIDUALS)
        sums = np.ascontiguousarray(self.sums[..., some])
        residuals = standardised_residuals(scoring, self.alpha, self.labels[some], sums)
        weights = sums[:, -1]
        seen = np.sort(residuals.transpose(0, 2, 1)[weights >= 1e-6 * weights.max()], None)
        return np.interp(ndtr(NORMAL_SCORES) * (seen.size - 1), np.arange(seen.size), seen)


def on_boundary(result: Result, spread: Uncertainty) -> Array:
    """Also a block whose own cells are all at one end, though doubtful rows lend it a little."""
    family, fit = result.family, result.fit
    flags = family.on_boundary(fit.theta.alpha)
    if family.discrete and not (spread.regular | flags).all():
        plain = Cells.of(kept_values(result.model, result.data.x), family)
        rows, columns = map(one_hot, fit.labels, fit.theta.groups)
        flags |= family.on_boundary(Fit.at(plain, rows, columns).theta.alpha)
    return flags
