"""How well a group's level is known: the average of its members' effects, which its means include.

For the table's own rows, the members and their effects are in doubt. For the population that they
were drawn from, the level is also the mean of a small sample.
"""

from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array, finite_log
from lbmlib.families import OneParameterFamily
from lbmlib.inference.regression.density import shifted
from lbmlib.inference.regression.model import Model, SideEffects
from lbmlib.inference.regression.reporting import (
    Coefficients,
    excess_of_eta,
    group_levels,
    multiplies,
    unknown_variance,
)
from lbmlib.inference.steps import posterior
from lbmlib.inference.uncertainty.scatter import POOLED_ITEMS, STUDENT
from lbmlib.inference.variational.search import Fit

EM_STEPS = 10
LEAST_KEPT = 0.1  # the share of the information on a level that doubtful members are taken to leave


def informed(model: Model, fit: Fit, memberships: tuple[Array, Array]) -> Fit:
    """The fit with the memberships by which levels are to be averaged.

    A fit's labels ignore the effects, so a doubtful row of a high group lends its level to a low
    one. Here the effects are a mixture, with a mean for each group and one variance, fitted by EM:

        tau_ik in proportion to memberships_ik N(a_i; mean_k, variance).
    """
    if not model.effects:
        return fit
    sides = []
    for effects, prior in zip(model.effects, memberships, strict=True):
        tau = prior
        for _ in range(EM_STEPS):
            means = tau @ effects.values / (tau.sum(1) + 1e-300)
            squares = (effects.values - means[:, None]) ** 2
            variance = (tau * squares).sum(0).mean() + 1e-300
            tau = posterior(finite_log(prior) - squares / (2 * variance))[0]
        sides.append(tau)
    return replace(fit, rows=sides[0], columns=sides[1])


def with_levels(
    model: Model, fit: Fit, slopes: Coefficients | None, population: bool
) -> Coefficients | None:
    """All that moves the blocks' predictors together: the coefficients, then the g + m levels,
    then what the correction for unknown effects leaves."""
    if not model.effects:
        return slopes
    (g, m), variances = fit.theta.groups, []
    sides = zip(model.effects, (fit.rows, fit.columns), group_levels(model, fit), strict=True)
    for effects, memberships, levels in sides:
        gaps = effects.values - levels[:, None]
        squares = (np.expm1(np.minimum(gaps, 30)) if multiplies(model) else gaps) ** 2
        sizes = np.maximum(memberships.sum(1), 1)
        # By Louis's identity, doubtful members take this much from a group's sum of squares.
        lost = (memberships * (1 - memberships) * squares).sum(1)
        whole = (memberships * squares).sum(1)
        variances.append(lost / sizes**2 / np.maximum(1 - lost / (whole + 1e-300), LEAST_KEPT))
        if effects.information is not None:
            # A block's eta absorbs the effects' errors as weighted by information, not as averaged.
            averaged = memberships * (np.exp(np.minimum(gaps, 30)) if multiplies(model) else 1)
            absorbed = memberships * effects.information + 1e-300
            excess = averaged / sizes[:, None] - absorbed / absorbed.sum(1, keepdims=True)
            variances[-1] += excess**2 @ (1 / (effects.information + 1 / effects.variance))
        if population:
            variances[-1] += _of_sample_mean(effects, memberships, whole, multiplies(model))
    on_blocks = np.hstack([np.eye(g).repeat(m, 0), np.tile(np.eye(m), (g, 1))]).reshape(g, m, -1)
    on_blocks = np.dstack([on_blocks, _left_uncorrected(model, fit)])
    slopes = slopes or Coefficients(np.empty((0, 0)), np.empty((g, m, 0)))
    count = len(slopes.covariance)
    covariance = np.diag(np.concatenate([np.zeros(count), *variances, [1]]))
    covariance[:count, :count] = slopes.covariance
    return Coefficients(covariance, np.concatenate([slopes.on_blocks, on_blocks], -1))


def _left_uncorrected(model: Model, fit: Fit) -> Array:
    """A standard deviation (g, m) for the terms that a first-order correction of eta leaves out.

    The correction is in proportion to the effects' unknown variance v, and the next term is of the
    order of v times that. It matters where a row has only a few events.
    """
    if not isinstance(model.family, OneParameterFamily):
        return np.zeros(fit.theta.groups)
    v, (rows, columns) = unknown_variance(model, fit), group_levels(model, fit)
    alpha = shifted(model.family, fit.theta.alpha, rows[:, None] + columns + model.intercept)
    return v**2 * excess_of_eta(model.family, alpha)


def _of_sample_mean(
    effects: SideEffects, memberships: Array, squares: Array, as_factors: bool
) -> Array:
    """s^2 / size for each group, with Student's allowance, from its sum of `squares` (g,).

    A sample of factors that lacks their long tail has too low a mean and too low an s^2, so that
    is at least what a log-normal law gives: exp(variance of their logs) - 1.
    """
    sizes = np.maximum(memberships.sum(1), 1)
    freedom = sizes - 1 + POOLED_ITEMS

    def within(own: Array) -> Array:
        """Other groups may raise a group's variance, but calm ones must not hide a restless one."""
        pooled = own.sum() / max((sizes - 1).sum(), 1)
        return np.maximum((own + POOLED_ITEMS * pooled) / freedom, own / np.maximum(sizes - 1, 1))

    variances = within(squares)
    if effects.information is not None:
        # Shrinking takes from the effects' variance as much as it leaves unknown of each.
        unknown = max(effects.variance - effects.values.var(), 0)
        gaps = effects.values - (memberships @ effects.values / sizes)[:, None]
        of_logs = within((memberships * gaps**2).sum(1)) + unknown
        variances = np.maximum(
            variances + unknown, np.expm1(of_logs.clip(max=5)) if as_factors else 0
        )
    return variances / sizes * (1 + STUDENT / freedom)
