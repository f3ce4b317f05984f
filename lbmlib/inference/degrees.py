"""Degree correction for counts: x_ij has the mean a_i b_j exp(alpha), with a and b fixed."""

from dataclasses import replace
from typing import Any

import numpy as np

from lbmlib.arrays import Array, x_log_y
from lbmlib.families import Family
from lbmlib.inference.cells import Cells, Effects
from lbmlib.model.parameters import Parameters

SCALINGS = 50  # rounds of iterative proportional fitting, of which a complete table needs one


def degree_corrected(x: Any, family: Family) -> Cells:
    """The table with the row and column effects that reproduce its observed margins."""
    if not family.takes_degree_correction:
        raise ValueError(f"degree correction is for the poisson family, not {family.name}")
    n, d = np.shape(x)
    plain = Cells.of(x, family, Effects(np.ones(n), np.ones(d)))
    row_totals, column_totals = margins(plain), margins(plain.T)
    columns = np.ones(d)
    for _ in range(SCALINGS if plain.missing else 1):
        rows = effects_given(plain, row_totals, columns)
        columns = effects_given(plain.T, column_totals, rows)
    # Both sides average about 1, so that a cell's weight does too.
    scale, mean = columns.mean() or 1, row_totals.sum() / plain.observed or 1
    effects = Effects(rows * scale / mean, columns / scale)
    del plain
    cells = Cells.of(x, family, effects)
    gain = x_log_y(row_totals, effects.rows).sum() + x_log_y(column_totals, effects.columns).sum()
    return replace(cells, log_base=cells.log_base + float(gain))


def margins(unweighted: Cells) -> Array:
    """Each row's total count (n,), from cells whose effects are all 1."""
    return unweighted.sums(np.ones(unweighted.shape[1]))[0]


def effects_given(unweighted: Cells, totals: Array, columns: Array) -> Array:
    """a_i = total_i / (the sum of b_j over the row's observed cells)."""
    return totals / np.maximum(unweighted.sums(columns)[-1], 1e-9)


def group_effects(effects: Effects, rows: Array, columns: Array) -> Effects:
    """The mean effect in each row group (g,) and in each column group (m,)."""
    means = (
        memberships @ effect / (memberships.sum(1) + 1e-300)
        for memberships, effect in zip((rows, columns), effects, strict=True)
    )
    return Effects(*(np.maximum(mean, 1e-12) for mean in means))


def per_cell(cells: Cells, theta: Parameters, rows: Array, columns: Array) -> Parameters:
    """theta with each block's alpha that of its average cell, effects included."""
    if not cells.effects:
        return theta
    shift = np.log(np.outer(*group_effects(cells.effects, rows, columns)))
    shift[cells.family.on_boundary(theta.alpha)] = 0  # a block of zeros has the mean 0 at any scale
    return Parameters(theta.pi, theta.rho, theta.alpha + shift)
