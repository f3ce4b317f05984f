"""Whether groups of rows are more than the tails, or the modes, of single columns.

A mixture can mend the shape of one column's law by putting its rows in groups. True groups make a
row's cells depend on each other, and those do not.
"""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array, finite_log, log_sum_exp
from lbmlib.inference.regression.density import own_log_density
from lbmlib.inference.regression.layering import kept_values, unrounded
from lbmlib.inference.regression.model import Data, Model, Shift
from lbmlib.inference.regression.reporting import group_levels
from lbmlib.inference.variational.search import Fit

FEWEST_CELLS = 3  # of a row: among fewer, a single one may well carry its group
SAMPLED_CELLS, FEWEST_ITEMS = 100_000, 100
AT_ONCE = 20_000  # cells


def is_spurious(model: Model, data: Data, fit: Fit, side: int) -> bool:
    """Whether the groups of the rows (side 0) or columns (1) predict less than their blocks cost.

    A mixture of 0/1 or categorical laws is no new law, so those are not asked.
    """
    groups, length = fit.theta.groups, data.x.shape[1 - side]
    if not model.family.can_be_overdispersed or groups[side] == 1 or length < FEWEST_CELLS:
        return False
    cost = math.prod(groups) * math.log(math.prod(data.x.shape)) / 2
    if corroboration(model, data, fit, side) < cost:
        return True
    if not model.effects:
        return False
    # One extreme cell raises its row's effect, by which the others would seem to foretell it.
    return corroboration(model, data, fit, side, group_levels(model, fit)[side]) < cost


def corroboration(
    model: Model, data: Data, fit: Fit, side: int, levels: Array | None = None
) -> float:
    """sum_ij log p(x_ij | the other cells of row i) - log p(x_ij), with the row's group unknown.

    If the columns are independent, Jensen's inequality puts its mean below 0, whatever their laws.
    A large table's is scaled up from a sample of its rows. Given the groups' `levels`, a row that
    is tried in another group takes that one's level in place of its own group's.
    """
    count, length = data.x.shape[side], data.x.shape[1 - side]
    size = min(count, max(SAMPLED_CELLS // length, FEWEST_ITEMS))
    items = np.random.default_rng(0).choice(count, size, replace=False)
    prior, gain = finite_log((fit.theta.pi, fit.theta.rho)[side])[:, None, None], 0.0
    x, shifts = kept_values(model, data.x), _shifts(Shift.of(model, data), fit, side, levels)
    x = x if model.steps is None else unrounded(x, model.steps)
    x = x.T[items] if side else x[items]
    for part in np.array_split(np.arange(size), min(math.ceil(size * length / AT_ONCE), size)):
        by_cell = _log_densities(model, shifts, fit, side, items[part], x[part])
        by_item = prior + by_cell.sum(2, keepdims=True)
        given_others = log_sum_exp(by_item, 0) - log_sum_exp(by_item - by_cell, 0)
        gain += (given_others - log_sum_exp(prior + by_cell, 0)).sum()
    return float(gain * count / size)


def _shifts(shift: Shift, fit: Fit, side: int, levels: Array | None) -> list[Shift]:
    """For each group, the shift of the items when they are tried in it."""
    if levels is None:
        return [shift] * fit.theta.groups[side]
    moves = levels[:, None] - levels[fit.labels[side]]
    if side:
        return [shift._replace(columns=shift.columns + move) for move in moves]
    return [shift._replace(rows=shift.rows + move) for move in moves]


def _log_densities(
    model: Model, shifts: list[Shift], fit: Fit, side: int, items: Array, x: Any
) -> Array:
    """(groups, items, cells): of the items' cells x, were they in each group. 0 where missing."""
    alpha = fit.theta.alpha.swapaxes(0, side)
    x = x.toarray() if issparse(x) else x
    own, others = np.nonzero(~np.isnan(x))
    i, j = (others, items[own]) if side else (items[own], others)
    densities, labels = np.zeros((len(alpha), *x.shape)), fit.labels[1 - side][others]
    for group, (blocks, shift) in enumerate(zip(alpha, shifts, strict=True)):
        densities[group, own, others] = own_log_density(
            model, shift, blocks[labels], i, j, x[own, others]
        )
    return densities
