"""Many matrices at one alpha, drawn by inverting each block's tabulated distribution function.

A cell takes one uniform number, so that nearby parameters give nearby matrices.
"""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import leaf
from lbmlib.families import OneParameterFamily

SLOTS = 4096  # equal steps of probability, each with the place from which its search starts


class Inversion:
    def __init__(self, family: OneParameterFamily, alpha: Array) -> None:
        laws = [family.law(value) for value in alpha.ravel().tolist()]
        self.discrete = family.discrete
        # The laws lie end to end. A discrete one repeats its last point, to have as many as levels.
        self.levels = np.concatenate([[*law.cumulative[:-1], 1.0] for law in laws])
        self.values = np.concatenate(
            [[*law.points, law.points[-1]] if law.edges is None else law.edges for law in laws]
        )
        firsts = np.cumsum([0] + [law.cumulative.size for law in laws[:-1]])
        slots = np.arange(SLOTS) / SLOTS
        starts = [law.cumulative.searchsorted(slots, side="right") - 1 for law in laws]
        self.starts = (starts + firsts[:, None]).astype(np.uint32).reshape(*alpha.shape, SLOTS)

    def cells(self, rows: Array, columns: Array, uniforms: Array) -> Array:
        """The matrix with these labels, which takes the place of the `uniforms` (n, d)."""
        _invert(uniforms, rows, columns, self.starts, self.levels, self.values, self.discrete)
        return uniforms


@leaf
def _invert(
    x: Array,
    rows: Array,
    columns: Array,
    starts: Array,
    levels: Array,
    values: Array,
    discrete: bool,
) -> None:
    one = np.uint64(1)  # unsigned indices need no test for a negative one
    for i in range(rows.size):
        own = starts[rows[i]]
        for j in range(columns.size):
            u = x[i, j]
            at = np.uint64(own[np.uint64(columns[j]), np.uint64(u * SLOTS)])
            at += np.uint64(levels[at + one] <= u)
            while levels[at + one] <= u:
                at += one
            x[i, j] = values[at]
            if not discrete:
                share = (u - levels[at]) / (levels[at + one] - levels[at])
                x[i, j] += share * (values[at + one] - values[at])
