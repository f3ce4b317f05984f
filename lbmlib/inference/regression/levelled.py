"""Memberships that heed the effects, on which a fit's intervals rest.

A fit groups rows by their pattern alone. But groups differ in level too, so that a row's effect
tells of its group, and ignoring that biases the blocks. Here a row's effect is integrated out under

    a_i | z_i = k  ~  N(mu_k, v).

About the fitted a_i, a row's log-likelihood in group k is taken to gain u delta - h delta^2 / 2 if
its effect moves by delta. With s = 1 / (1 + v h), the integral then adds to its score

    (v s u^2 + log s) / 2 - s u (a_i - mu_k) - s h (a_i - mu_k)^2 / 2.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array, finite_log
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.density import shifted
from lbmlib.inference.regression.effects import Regression
from lbmlib.inference.regression.layering import cells_of
from lbmlib.inference.regression.model import Data, Model
from lbmlib.inference.regression.new_rows import nudge_for
from lbmlib.inference.regression.reporting import group_levels
from lbmlib.inference.steps import block_totals, posterior
from lbmlib.inference.uncertainty.gibbs import NO_PULLS
from lbmlib.inference.uncertainty.posterior import is_sure
from lbmlib.inference.variational.search import Fit

EM_STEPS = 8  # on one side, with the other held fixed
TURNS = 2
FURTHEST = 3.0  # that a row's cells may take its effect, on a log or logit scale
NEWTON_STEPS = 3  # for the effects, between the turns
LEAST_STAYING = 0.5  # the share of its members that each group must keep in the sampler


class Levelled(NamedTuple):
    model: Model
    cells: Cells
    fit: Fit
    pulls: tuple[Array, Array] = NO_PULLS, NO_PULLS  # of the rows and columns: see `gibbs.Half`

    @classmethod
    def of(cls, model: Model, data: Data, cells: Cells, fit: Fit) -> Self:
        """The fit as it is, if it has no effects, no label is in doubt, or a group would empty."""
        unchanged = cls(model, cells, fit)
        memberships, pulls = [fit.rows, fit.columns], [NO_PULLS, NO_PULLS]
        doubtful = [side for side in range(2) if not is_sure(memberships[side])]
        if not (model.effects and doubtful):
            return unchanged
        are_shrunk = math.isfinite(model.effects[0].variance)
        for turn in range(TURNS if are_shrunk or len(doubtful) == 2 else 1):
            if turn and are_shrunk:  # they were fitted to the old memberships
                model = _with_new_effects(model, data, fit)
                cells = cells_of(model, data)
            for side in doubtful:
                view = cells.T if side else cells
                sums = view.sums(memberships[1 - side])
                memberships[side], pulls[side] = _heeding(
                    model, side, cells, sums, memberships[side]
                )
            fit = Fit.at(cells, memberships[0], memberships[1])
            if fit.has_empty_group:
                return unchanged
        return cls(model, cells, fit, (pulls[0], pulls[1]))

    def holds_for(self, memberships: tuple[Array, Array]) -> bool:
        """Whether the sampler stayed near the fit, about which the pulls were expanded."""
        return all(
            ((drawn * own).sum(1) >= LEAST_STAYING * (own * own).sum(1)).all()
            for drawn, own, pulls in zip(
                memberships, (self.fit.rows, self.fit.columns), self.pulls, strict=True
            )
            if pulls.size
        )

    def alpha_under(self, other: Model, alpha: Array) -> Array:
        """The alphas (..., g, m, *shape) that give the same means under the other's effects."""
        if other is self.model:
            return alpha
        own, theirs = (
            np.add.outer(*group_levels(model, self.fit)) + model.intercept
            for model in (self.model, other)
        )
        return shifted(other.family, alpha, own - theirs)


def _with_new_effects(model: Model, data: Data, fit: Fit) -> Model:
    regression = Regression(model, data, fit)
    for _ in range(NEWTON_STEPS):
        regression.iterate()
    return regression.model


def _heeding(model: Model, side: int, cells: Cells, sums: Array, tau: Array) -> tuple[Array, Array]:
    """Memberships (g, n) and their pulls, by EM for the blocks, mu and v, from sums (m, R, n)."""
    assert model.effects
    a, scoring = model.effects[side].values, cells.scoring
    nudge = nudge_for(model, model.effects[side].variance)
    for step in range(EM_STEPS):
        alpha = scoring.best(block_totals(tau, sums))
        below, scores, above = (
            np.tensordot(scoring.coefficients(shifted(model.family, alpha, np.array(o))), sums)
            for o in (-nudge, 0.0, nudge)
        )
        u = (above - below) / (2 * nudge)
        h = np.maximum(2 * scores - above - below, 0) / nudge**2
        if not model.is_linear:  # far from a peak, the parabola would put one anywhere
            h = np.maximum(h, np.abs(u) / FURTHEST)
        if not step:  # a row without a count has no effect to speak of
            told = tau * h / (h + 1e-3 * h.mean() + 1e-300) + 1e-300
            mu = (told @ a / told.sum(1))[:, None]
            v = np.average((a - mu) ** 2, weights=told) + nudge**2
        s = 1 / (1 + v * h)
        at_zero = (v * s * u**2 + np.log(s)) / 2 - s * u * a - s * h * a**2 / 2
        pulls = np.array([at_zero, s * (u + h * a), s * h])
        scores += pulls[0] + pulls[1] * mu - pulls[2] * mu**2 / 2
        tau = posterior(scores + finite_log(tau.mean(1))[:, None])[0]

        modes = a + s * (v * u - (a - mu))
        mu = (tau * modes).sum(1, keepdims=True) / (tau.sum(1, keepdims=True) + 1e-300)
        v = (tau * ((modes - mu) ** 2 + v * s)).sum(0).mean()
    return tau, pulls
