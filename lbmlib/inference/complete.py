"""The model with its labels known (Section 3)."""

from typing import Any

from lbmlib.arrays import Array, one_hot
from lbmlib.families import FamilyLike
from lbmlib.inference.cells import Cells, cells_at, cells_for
from lbmlib.inference.steps import block_totals, estimate, expected_complete
from lbmlib.model.parameters import Parameters


def complete_log_likelihood(
    x: Any, family: FamilyLike, theta: Parameters, row_labels: Array, column_labels: Array
) -> float:
    """log p(x, z, w; theta), log b included."""
    cells, theta = cells_at(x, family, theta)
    rows, columns = _memberships(cells, row_labels, column_labels, theta.groups)
    totals = block_totals(rows, cells.sums(columns))
    return expected_complete(cells, theta, totals, rows.sum(1), columns.sum(1))


def complete_estimate(
    x: Any, family: FamilyLike, row_labels: Array, column_labels: Array, groups: tuple[int, int]
) -> Parameters:
    """The maximiser of the complete likelihood, with `groups` = (g, m)."""
    cells = cells_for(x, family)
    theta = estimate(cells, *_memberships(cells, row_labels, column_labels, groups))[0]
    return Parameters(theta.pi, theta.rho, cells.family.in_data_units(theta.alpha))


def _memberships(cells: Cells, z: Array, w: Array, groups: tuple[int, int]) -> tuple[Array, Array]:
    rows, columns = one_hot(z, groups[0]), one_hot(w, groups[1])
    if (rows.sum(), columns.sum()) != cells.shape or (len(z), len(w)) != cells.shape:
        raise ValueError(f"give {cells.shape} labels, numbered from 0 and below {groups}")
    return rows, columns
