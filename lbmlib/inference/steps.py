"""The E and M steps that every estimator shares."""

import numpy as np

from lbmlib.arrays import Array, x_log_y
from lbmlib.inference.cells import Cells
from lbmlib.model.parameters import Parameters

# No membership falls below exp(FLOOR), so an emptied group keeps finite parameters.
FLOOR = -60.0


def block_totals(rows: Array, sums: Array) -> Array:
    """Totals (..., g, m, R) from memberships (..., g, n) and sums (..., m, R, n)."""
    flat = sums.reshape(*sums.shape[:-3], -1, sums.shape[-1])
    return (rows @ flat.mT).reshape(*rows.shape[:-1], *sums.shape[-3:-1])


def row_scores(terms: Array, log_pi: Array, sums: Array) -> Array:
    """log p(row i, z_i = k) up to log b: (..., g, n), from coefficients (..., g, m, R)."""
    flat = sums.reshape(*sums.shape[:-3], -1, sums.shape[-1])
    scores = terms.reshape(*terms.shape[:-2], -1) @ flat
    scores += log_pi[..., None]
    return scores


def posterior(scores: Array) -> tuple[Array, Array]:
    """Overwrites scores (..., g, n) with memberships. Also gives their log-evidence (...)."""
    top = scores.max(-2, keepdims=True)
    scores -= top
    np.exp(np.maximum(scores, FLOOR, out=scores), out=scores)
    total = scores.sum(-2, keepdims=True)
    scores /= total
    return scores, (top + np.log(total)).sum((-2, -1))


def log_shares(memberships: Array) -> Array:
    return np.log(memberships.sum(-1) / memberships.shape[-1] + 1e-300)


def entropy(memberships: Array) -> Array:
    return -x_log_y(memberships, memberships).sum((-2, -1))


def estimate(cells: Cells, rows: Array, columns: Array) -> tuple[Parameters, float]:
    """The M step, and the expected complete log-likelihood that it reaches."""
    totals = block_totals(rows, cells.sums(columns))
    theta = Parameters(rows.mean(1), columns.mean(1), cells.scoring.best(totals))
    return theta, expected_complete(cells, theta, totals, rows.sum(1), columns.sum(1))


def expected_complete(
    cells: Cells, theta: Parameters, totals: Array, row_counts: Array, column_counts: Array
) -> float:
    labels = x_log_y(row_counts, theta.pi).sum() + x_log_y(column_counts, theta.rho).sum()
    return float(cells.log_base + labels + (cells.scoring.coefficients(theta.alpha) * totals).sum())
