"""The groups of rows that the fit has not seen, with all that it learnt held fixed."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, finite_log
from lbmlib.families import OneParameterFamily
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells, Effects
from lbmlib.inference.degrees import effects_given, margins
from lbmlib.inference.regression import outliers
from lbmlib.inference.regression.density import shifted
from lbmlib.inference.regression.effects import LONGEST_STEP
from lbmlib.inference.regression.layering import cells_of
from lbmlib.inference.regression.model import Data, Model, Outliers, SideEffects
from lbmlib.inference.variational.search import Fit

NEWTON_STEPS = 12
NUDGE = 0.05  # on a log or logit scale; on a linear one, as a share of the effects' spread


class NewRows(NamedTuple):
    memberships: Array  # (g, n)
    model: Model  # with these rows' own effects and outliers
    log_likelihood: float  # labels and effects integrated out, at the fit's column memberships


def assigned(model: Model, fit: Fit, data: Data) -> NewRows:
    if model.outliers:
        model = replace(model, outliers=Outliers(width=model.outliers.width))
    found = _assigned(model, fit, data)
    if not model.outliers:
        return found
    flagged = outliers.unexplained(found.model, data, replace(fit, rows=found.memberships))
    assert flagged.outliers
    return _assigned(flagged, fit, data) if flagged.outliers.rows.size else found


def _assigned(model: Model, fit: Fit, data: Data) -> NewRows:
    theta, n = fit.theta, data.x.shape[0]
    variance = model.effects[0].variance if model.effects else 0.0
    effects = _by_margins(model, data) if variance == math.inf else np.zeros(n)
    level = None
    if isinstance(model.family, OneParameterFamily):
        level = float(theta.pi @ model.family.mean(theta.alpha) @ theta.rho)
    cells = cells_of(with_row_effects(model, effects), data, level)
    sums, log_pi = cells.sums(fit.columns), np.log(theta.pi)
    if 0 < variance < math.inf:
        by_group = [_integrated(model, cells, alpha, sums, variance) for alpha in theta.alpha]
        modes, scores = np.array(by_group).swapaxes(0, 1)
        memberships, evidence = steps.posterior(scores + log_pi[:, None])
        effects = (memberships * modes).sum(0)
    else:
        scores = steps.row_scores(cells.scoring.coefficients(theta.alpha), log_pi, sums)
        memberships, evidence = steps.posterior(scores)
    return NewRows(memberships, with_row_effects(model, effects), cells.log_base + float(evidence))


def with_row_effects(model: Model, values: Array) -> Model:
    if not model.effects:
        return model
    rows, columns = model.effects
    return replace(model, effects=(SideEffects(values, rows.variance), columns))


def nudge_for(model: Model, variance: float) -> float:
    """A step for derivatives in effects of that variance."""
    return NUDGE * (math.sqrt(variance) if model.is_linear else 1)


def _by_margins(model: Model, data: Data) -> Array:
    assert model.effects
    plain = Cells.of(data.x, model.family, Effects(*map(np.ones, data.x.shape)))
    return finite_log(effects_given(plain, margins(plain), np.exp(model.effects[1].values)))


def _integrated(
    model: Model, cells: Cells, alpha: Array, sums: Array, variance: float
) -> tuple[Array, Array]:
    """For one row group's alpha (m, ...), each row's likeliest effect and Laplace's integral.

    An effect moves all of a row's blocks alike, so the layers' sums (m, R, n) give its likelihood.
    """
    nudge: Array | float = nudge_for(model, variance)

    def height(a: Array) -> Array:
        terms = cells.scoring.coefficients(shifted(model.family, alpha, a[:, None]))
        return np.einsum("ilr,lri->i", terms, sums) - a**2 / (2 * variance)

    a, limit = np.zeros(sums.shape[-1]), np.inf if model.is_linear else LONGEST_STEP
    for _ in range(NEWTON_STEPS):
        below, here, above = height(a - nudge), height(a), height(a + nudge)
        precision = np.maximum((2 * here - below - above) / nudge**2, 1 / variance)
        step = np.clip((above - below) / (2 * nudge * precision), -limit, limit)
        a = a + step
        nudge = np.minimum(nudge, precision**-0.5)  # a wider one would miss a sharp peak
        if (step**2 * precision).max() < 0.01:
            break
    return a, height(a) - np.log(variance * precision) / 2
