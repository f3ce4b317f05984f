"""The E and M steps that every estimator shares."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import kernel, leaf
from lbmlib.inference.cells import Cells
from lbmlib.inference.rule import Rule, best_alpha
from lbmlib.inference.vectors import dot, total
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


@leaf
def entropy(memberships: Array) -> float:
    """-sum tau log tau, of memberships (g, n)."""
    value = 0.0
    for k in range(len(memberships)):
        for tau in memberships[k]:
            value -= tau * np.log(tau) if 0 < tau < 1 else 0.0
    return value


def estimate(cells: Cells, rows: Array, columns: Array) -> tuple[Parameters, float]:
    """The M step, and the expected complete log-likelihood that it reaches."""
    scoring, sums = cells.scoring, cells.layers.row_sums(columns)
    pi, rho, alpha, value = _estimate(scoring.rule(), rows, columns, sums, scoring.size)
    theta = Parameters(pi, rho, alpha.reshape(pi.size, rho.size, *scoring.shape))
    return theta, cells.log_base + value


@kernel
def _estimate(
    rule: Rule, rows: Array, columns: Array, sums: Array, size: int
) -> tuple[Array, Array, Array, float]:
    alpha, value = best_alpha(rule, totals_of(rows, sums).reshape(-1, sums.shape[1]), size)
    pi, rho = np.empty(len(rows)), np.empty(len(columns))
    for memberships, shares in (rows, pi), (columns, rho):
        for k in range(shares.size):
            members = total(memberships[k])
            shares[k] = members / memberships.shape[1]
            value += members * np.log(shares[k] + 1e-300)
    return pi, rho, alpha, value


@kernel
def totals_of(rows: Array, sums: Array) -> Array:
    """Each block's total of each layer (g, m, R), from memberships (g, n) and sums (m, R, n)."""
    totals = np.empty((len(rows), len(sums), sums.shape[1]))
    for k in range(len(rows)):
        for l in range(len(sums)):
            for r in range(sums.shape[1]):
                totals[k, l, r] = dot(rows[k], sums[l, r])
    return totals
