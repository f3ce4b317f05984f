"""What a fit knows of each single effect, for predicting cells that it has not seen."""

import math
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.regression.additive import Additive
from lbmlib.inference.regression.effects import Regression
from lbmlib.inference.regression.model import Data, Model, SideEffects
from lbmlib.inference.variational.search import Fit

LEAST_SPREAD = 1e-6  # of effects as factors: their squared coefficient of variation


def shrunk(model: Model, fit: Fit) -> Model:
    """The model with effects that were fitted to the margins replaced by their posterior means.

    Unshrunk, an empty column could never hold a count.
    """
    if not model.effects or math.isfinite(model.effects[0].variance):
        return model
    a, b = (np.exp(side.values) for side in model.effects)
    means = model.family.mean(fit.theta.alpha)
    rows, row_level = _under_gamma(a, means @ (fit.columns @ b) @ fit.rows)
    columns, column_level = _under_gamma(b, means.T @ (fit.rows @ a) @ fit.columns)
    intercept = model.intercept + row_level + column_level
    return replace(model, effects=(rows, columns), intercept=intercept)


def _under_gamma(factors: Array, exposures: Array) -> tuple[SideEffects, float]:
    """Item i's total is Poisson(a_i E_i), and a is gamma of mean mu and variance c mu^2.

    Then E(a_i | total) = (total + 1 / c) / (E_i + 1 / (c mu)), with mu and c found by moments.
    Gives their logs about the centre of the log-normal law of those moments, and that centre.
    """
    exposures = np.maximum(exposures, 1e-12)
    totals, weights = factors * exposures, exposures / exposures.sum()
    mean = weights @ factors
    noise = mean * factors.size / exposures.sum()
    spread = max((weights @ (factors - mean) ** 2 - noise) / mean**2, LEAST_SPREAD)
    posterior = (totals + 1 / spread) / (exposures + 1 / (spread * mean))
    variance = math.log1p(spread)
    centre = math.log(mean) - variance / 2
    return SideEffects(np.log(posterior) - centre, variance), centre


def effect_variances(model: Model, data: Data, fit: Fit) -> list[Array]:
    """1 / (information + 1 / variance), for each row's effect (n,) and each column's (d,)."""
    if not model.effects:
        return [np.zeros(count) for count in data.x.shape]
    regression = Regression(model, data, fit)
    told = Additive(regression.linearised()[1], regression.pairs).information[1:]
    return [1 / (own + 1 / side.variance) for own, side in zip(told, model.effects, strict=True)]
