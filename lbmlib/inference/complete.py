"""The model with its labels known (Section 3)."""

from typing import Any

import numpy as np

from lbmlib.arrays import Array, one_hot, x_log_y
from lbmlib.families import FamilyLike
from lbmlib.inference.cells import Cells, cells_at, cells_for
from lbmlib.inference.steps import block_totals, estimate
from lbmlib.model.parameters import Parameters


def complete_log_likelihood(
    x: Any, family: FamilyLike, theta: Parameters, row_labels: Array, column_labels: Array
) -> float:
    """The log-likelihood of a table together with its labels.

        log p(x, z, w; theta) = sum_i log pi[z_i] + sum_j log rho[w_j]
                                + sum_ij log phi(x_ij; alpha[z_i, w_j])

    Parameters
    ----------
    x : array or sparse matrix of shape (n, d)
        The table, with NaN for a missing cell.
    family : str, dict or Family
        The law of a cell.
    theta : Parameters
        The parameter.
    row_labels : array of shape (n,)
        z, numbered from 0.
    column_labels : array of shape (d,)
        w, numbered from 0.

    Returns
    -------
    float
        The log-likelihood, log b included.

    Examples
    --------
    >>> theta = lbmlib.Parameters([1], [1], [[0]])  # a fair coin
    >>> round(lbmlib.complete_log_likelihood([[0, 1]], "bernoulli", theta, [0], [0, 0]), 4)
    -1.3863
    """
    cells, theta = cells_at(x, family, theta)
    rows, columns = _memberships(cells, row_labels, column_labels, theta.groups)
    totals = block_totals(rows, cells.sums(columns))
    labels = x_log_y(rows.sum(1), theta.pi).sum() + x_log_y(columns.sum(1), theta.rho).sum()
    return float(cells.log_base + labels + np.vdot(cells.scoring.coefficients(theta.alpha), totals))


def complete_estimate(
    x: Any, family: FamilyLike, row_labels: Array, column_labels: Array, groups: tuple[int, int]
) -> Parameters:
    """The maximum-likelihood estimate with the labels known (Section 3).

    pi and rho are the groups' shares, and psi'(alpha_kl) is the mean of t(x) in block (k, l).

    Parameters
    ----------
    x : array or sparse matrix of shape (n, d)
        The table, with NaN for a missing cell.
    family : str, dict or Family
        The law of a cell.
    row_labels : array of shape (n,)
        z, numbered from 0.
    column_labels : array of shape (d,)
        w, numbered from 0.
    groups : tuple of int
        (g, m).

    Returns
    -------
    Parameters
        The estimate. An empty block gets the whole table's alpha.

    Examples
    --------
    >>> theta = lbmlib.complete_estimate([[1, 3], [5, 7]], "poisson", [0, 1], [0, 0], (2, 1))
    >>> np.exp(theta.alpha).round(6).tolist()
    [[2.0], [6.0]]
    """
    cells = cells_for(x, family)
    theta = estimate(cells, *_memberships(cells, row_labels, column_labels, groups))[0]
    return Parameters(theta.pi, theta.rho, cells.family.in_data_units(theta.alpha))


def _memberships(cells: Cells, z: Array, w: Array, groups: tuple[int, int]) -> tuple[Array, Array]:
    rows, columns = one_hot(z, groups[0]), one_hot(w, groups[1])
    if (rows.sum(), columns.sum()) != cells.shape or (len(z), len(w)) != cells.shape:
        raise ValueError(f"give {cells.shape} labels, numbered from 0 and below {groups}")
    return rows, columns
