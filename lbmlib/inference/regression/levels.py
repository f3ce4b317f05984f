"""How well a group's level is known: the average of its members' effects, which its means include.

For the table's own rows, the members and their effects are in doubt. For the population that they
were drawn from, the level is also the mean of a small sample.
"""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import OneParameterFamily
from lbmlib.inference.regression.density import shifted
from lbmlib.inference.regression.model import Model, SideEffects
from lbmlib.inference.regression.reporting import (
    LEAST_FACTOR,
    Coefficients,
    excess_of_eta,
    group_levels,
    multiplies,
    unknown_variance,
)
from lbmlib.inference.uncertainty.scatter import POOLED_ITEMS, STUDENT, group_variances
from lbmlib.inference.variational.search import Fit

UNWEIGHTED = 2.5  # measured: how much more is left where rows without events count as much as any
NEGLIGIBLE = 1e-3  # a membership
WIDEST_LOGS = 5.0  # a variance of log-effects past which a log-normal law is no guide
LEAST_KEPT = 0.1  # the share of the information on a level that doubtful members are taken to leave


def level_moves(model: Model, fit: Fit, labels: tuple[Array, Array]) -> Array:
    """How far drawn labels, (draws, n) and (draws, d), take each block's level: (draws, g, m)."""
    assert model.effects
    moves = []
    for effects, drawn, level in zip(model.effects, labels, group_levels(model, fit), strict=True):
        values = np.exp(effects.values) if multiplies(model) else effects.values
        sizes = np.array([np.bincount(one, None, level.size) for one in drawn])
        means = np.array([np.bincount(one, values, level.size) for one in drawn]) / sizes.clip(1)
        levels = np.log(means.clip(LEAST_FACTOR)) if multiplies(model) else means
        moves.append(np.where(sizes > 0, levels - level, 0))
    return moves[0][:, :, None] + moves[1][:, None, :]


def with_levels(
    model: Model, fit: Fit, slopes: Coefficients | None, population: bool, sampled: bool = False
) -> Coefficients | None:
    """All that moves the blocks' predictors: the coefficients, then the effects' part in each.

    If the labels are `sampled`, their `level_moves` stand for the doubt of them.
    """
    if not model.effects:
        return slopes
    (g, m), levels = fit.theta.groups, group_levels(model, fit)
    alpha = shifted(model.family, fit.theta.alpha, levels[0][:, None] + levels[1] + model.intercept)
    places, covariance = np.arange(g * m).reshape(g, m), np.zeros((g * m, g * m))
    rows = _Side(model, model.effects[0], fit.rows, levels[0])
    columns = _Side(model, model.effects[1], fit.columns, levels[1])
    for side, other, alphas, blocks in (
        (rows, columns, alpha, places),
        (columns, rows, alpha.swapaxes(0, 1), places.T),
    ):
        variances = side.of_doubt() * (not sampled) + (side.of_sampling() if population else 0)
        for k, at in enumerate(blocks):
            covariance[np.ix_(at, at)] += variances[k] + side.of_errors(k, alphas[k], other.sizes)
    if isinstance(model.family, OneParameterFamily):
        # eta is corrected to first order in the effects' unknown variance. The next term is of the
        # order of that variance times the correction, and matters where a row has few events.
        correction = unknown_variance(model, fit) * excess_of_eta(model.family, alpha)
        left = (correction * (rows.unknown[:, None] + columns.unknown)).ravel()
        left *= 1 if multiplies(model) else UNWEIGHTED
        covariance += np.outer(left, left)
    on_blocks = np.eye(g * m).reshape(g, m, -1)
    if not slopes:
        return Coefficients(covariance, on_blocks)
    between = np.zeros((len(slopes.covariance), g * m))
    covariance = np.block([[slopes.covariance, between], [between.T, covariance]])
    return Coefficients(covariance, np.dstack([slopes.on_blocks, on_blocks]))


class _Side:
    """The variances of the row groups' levels, or of the column groups'. Shapes are the rows'."""

    def __init__(
        self, model: Model, effects: SideEffects, memberships: Array, levels: Array
    ) -> None:
        self.model, self.effects, self.memberships = model, effects, memberships
        self.sizes = np.maximum(memberships.sum(1), 1)
        self.gaps = effects.values - levels[:, None]  # (g, n)
        if multiplies(model):
            self.gaps = np.minimum(self.gaps, 30)  # so that exp cannot overflow
        self.squares = (np.expm1(self.gaps) if multiplies(model) else self.gaps) ** 2
        self.errors = np.zeros(effects.values.size)  # each effect's variance, given the table
        if effects.information is not None:
            self.errors = 1 / (effects.information + 1 / effects.variance)
        self.unknown = memberships @ self.errors / self.sizes

    def of_doubt(self) -> Array:
        """By Louis's identity, doubtful members take `lost` from a group's sum of squares: (g,)."""
        lost = (self.memberships * (1 - self.memberships) * self.squares).sum(1)
        whole = (self.memberships * self.squares).sum(1)
        return lost / self.sizes**2 / np.maximum(1 - lost / (whole + 1e-300), LEAST_KEPT)

    def of_errors(self, k: int, alpha: Array, widths: Array) -> Array | float:
        """What the errors in its effects add to group k's blocks (m, m), of `widths` columns each.

        A level averages those errors. A block's eta absorbs them, but as weighted by what each row
        tells of that block, so the difference of the two weightings remains.
        """
        if self.effects.information is None:
            return 0.0
        [own] = np.nonzero(self.memberships[k] > NEGLIGIBLE)
        members, gaps, family = self.memberships[k, own], self.gaps[k, own], self.model.family
        told = np.ones((widths.size, own.size))
        if isinstance(family, OneParameterFamily):
            link = family.link
            u = np.clip(link.of_mean(family.mean(alpha))[:, None] + gaps, *link.ends)
            told = np.abs(link.slope(u) * link.mean(u)[1]) + 1e-150
        absorbed = members * self.effects.information[own] * told / (widths @ told) + 1e-300
        averaged = members * (np.exp(gaps) if multiplies(self.model) else 1) / self.sizes[k]
        excess = averaged - absorbed / absorbed.sum(1, keepdims=True)
        return excess * self.errors[own] @ excess.T

    def of_sampling(self) -> Array:
        """s^2 / size for each group, with Student's allowance.

        A sample of factors that lacks their long tail has too low a mean and too low an s^2, so
        that is at least what a log-normal law gives: exp(variance of their logs) - 1.
        """
        variances = self._within(self.squares)
        if self.effects.information is not None:
            # Shrinking takes from the effects' variance as much as it leaves unknown of each.
            shrunk = max(self.effects.variance - self.effects.values.var(), 0)
            variances += shrunk
            if multiplies(self.model):
                centres = (self.memberships * self.gaps).sum(1) / self.sizes
                of_logs = self._within((self.gaps - centres[:, None]) ** 2) + shrunk
                variances = np.maximum(variances, np.expm1(of_logs.clip(max=WIDEST_LOGS)))
        return variances / self.sizes * (1 + STUDENT / (self.sizes - 1 + POOLED_ITEMS))

    def _within(self, squares: Array) -> Array:
        return group_variances((self.memberships * squares).sum(1), self.sizes)
