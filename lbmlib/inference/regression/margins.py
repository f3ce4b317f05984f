"""Poisson effects in closed form, for a complete table without covariates."""

import math

import numpy as np

from lbmlib.arrays import Array, finite_log, x_log_y
from lbmlib.families import Family
from lbmlib.inference.degrees import degree_corrected
from lbmlib.inference.regression.model import Data, Model, SideEffects


def by_margins(data: Data, family: Family) -> Model:
    """Poisson effects that reproduce the margins, charged as a sample from a gamma law."""
    found = degree_corrected(data.x, family)
    assert found.effects
    if not found.effects.rows.any():
        return Model(family)  # a table of zeros has no degrees to correct
    sides = []
    for view, own in zip((found, found.T), found.effects, strict=True):
        totals, weights = view.sums(np.ones(view.shape[1]))
        means = np.divide(weights, own, out=np.full(own.size, np.nan), where=own > 0)
        means = np.nan_to_num(means, nan=np.nanmean(means))
        expected = means * totals.sum() / means.sum()
        sides.append(SideEffects(finite_log(own), math.inf, _gamma_charge(totals, expected)))
    return Model(family, (sides[0], sides[1]))


def _gamma_charge(totals: Array, expected: Array) -> float:
    """log Poisson(T; T) less log negative binomial(T; expected), summed, at the best shape."""
    from scipy.special import betaln, gammaln

    shapes = np.geomspace(0.01, 1e7, 60)[:, None]
    saturated = (x_log_y(totals, totals) - totals - gammaln(totals + 1)).sum()
    mixed = -betaln(shapes, totals + 1) - np.log(shapes + totals)
    mixed += x_log_y(totals, expected / (shapes + expected)) - shapes * np.log1p(expected / shapes)
    return float(saturated - mixed.sum(1).max())
