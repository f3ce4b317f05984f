"""More groups were asked for than the model can tell apart.

The bound is then highest where a group has twins, and is flat in how they share its members. So
the smaller twin may be no row's likeliest group, and be lost. Here twins share evenly, and each
row leans to the one for its level.
"""

from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.model import Model
from lbmlib.inference.variational.search import Fit, largest_first

LEANS = 0.2, 0.5, 1.0  # the share of a membership that goes by level: the least that will do


def with_twins(model: Model, cells: Cells, fit: Fit, groups: tuple[int, int]) -> Fit:
    """The fit with at least so many groups, if each can be given a member."""
    if model.effects:
        levels = [side.values for side in model.effects]
    else:  # each item's mean of the first statistic
        sums = [view.sums(np.ones(view.shape[1])) for view in (cells, cells.T)]
        levels = [own[0] / np.maximum(own[-1], 1) for own in sums]
    for lean in LEANS:
        sides = zip((fit.rows, fit.columns), levels, groups, strict=True)
        rows, columns = (_shared(*side, lean) for side in sides)
        if not (found := Fit.at(cells, rows, columns)).has_empty_group:
            return replace(found, iterations=fit.iterations, converged=fit.converged)
    return fit


def _shared(memberships: Array, levels: Array, count: int, lean: float) -> Array:
    """The groups whose levels scatter most are cut, at quantiles of their members' levels."""
    labels = memberships.argmax(0)
    members = [levels[labels == group] for group in range(len(memberships))]
    sizes, scatters = np.array([(own.size, own.var()) for own in members]).T
    parts = np.ones(len(memberships), int)
    for _ in range(count - len(memberships)):
        parts[np.argmax((parts < sizes) * sizes * scatters / parts**2)] += 1
    twins = []
    for whole, own, number in zip(memberships, members, parts.tolist(), strict=True):
        bins = np.quantile(own, np.arange(1, number) / number).searchsorted(levels)
        twins.append(whole * (lean * one_hot(bins, number) + (1 - lean) / number))
    return largest_first(np.vstack(twins))
