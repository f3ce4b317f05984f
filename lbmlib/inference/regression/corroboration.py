"""Whether groups of rows are more than the tails of single columns.

A family with one dispersion for all columns puts the extremes of the most dispersed ones in groups
of their own. True groups make a row's cells depend on each other, and those do not.
"""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array, finite_log, log_sum_exp
from lbmlib.families import OneParameterFamily
from lbmlib.inference.regression.density import own_log_density
from lbmlib.inference.regression.layering import kept_values
from lbmlib.inference.regression.model import Data, Model, Shift
from lbmlib.inference.variational.search import Fit

FEWEST_CELLS = 8  # of a row: among fewer, a single one may well carry its group
SAMPLED_CELLS, FEWEST_ITEMS = 100_000, 100
AT_ONCE = 20_000  # cells


def is_spurious(model: Model, data: Data, fit: Fit, side: int) -> bool:
    """Whether the groups of the rows (side 0) or columns (1) predict less than their blocks cost.

    A Gaussian has a variance in each block, and 0/1 cells have no dispersion, so neither is asked.
    """
    family, groups = model.family, fit.theta.groups
    has_one_dispersion = isinstance(family, OneParameterFamily) and family.can_be_overdispersed
    if not has_one_dispersion or groups[side] == 1 or data.x.shape[1 - side] < FEWEST_CELLS:
        return False
    cost = math.prod(groups) * math.log(math.prod(data.x.shape)) / 2
    return corroboration(model, data, fit, side) < cost


def corroboration(model: Model, data: Data, fit: Fit, side: int) -> float:
    """sum_ij log p(x_ij | the other cells of row i) - log p(x_ij), with the row's group unknown.

    If the columns are independent, Jensen's inequality puts its mean below 0, whatever their laws.
    A large table's is scaled up from a sample of its rows.
    """
    count, length = data.x.shape[side], data.x.shape[1 - side]
    size = min(count, max(SAMPLED_CELLS // length, FEWEST_ITEMS))
    items = np.random.default_rng(0).choice(count, size, replace=False)
    prior, gain = finite_log((fit.theta.pi, fit.theta.rho)[side])[:, None, None], 0.0
    x = kept_values(model, data.x)
    x = x.T[items] if side else x[items]
    for part in np.array_split(np.arange(size), min(math.ceil(size * length / AT_ONCE), size)):
        by_cell = _log_densities(model, data, fit, side, items[part], x[part])
        by_item = prior + by_cell.sum(2, keepdims=True)
        given_others = log_sum_exp(by_item, 0) - log_sum_exp(by_item - by_cell, 0)
        gain += (given_others - log_sum_exp(prior + by_cell, 0)).sum()
    return float(gain * count / size)


def _log_densities(model: Model, data: Data, fit: Fit, side: int, items: Array, x: Any) -> Array:
    """(groups, items, cells): of the items' cells x, were they in each group. 0 where missing."""
    alpha, shift = fit.theta.alpha.T if side else fit.theta.alpha, Shift.of(model, data)
    x = x.toarray() if issparse(x) else x
    own, others = np.nonzero(~np.isnan(x))
    i, j = (others, items[own]) if side else (items[own], others)
    densities, labels = np.zeros((len(alpha), *x.shape)), fit.labels[1 - side][others]
    for group, blocks in enumerate(alpha):
        densities[group, own, others] = own_log_density(
            model, shift, blocks[labels], i, j, x[own, others]
        )
    return densities
