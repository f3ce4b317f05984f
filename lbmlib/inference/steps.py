"""The E and M steps that every estimator shares."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel, leaf
from lbmlib.inference.cells import Cells
from lbmlib.inference.rule import Rule, best_alpha
from lbmlib.inference.vectors import (
    TILE,
    add_multiple,
    copy,
    dot,
    fill,
    normalise,
    product,
    total,
    zeros,
)
from lbmlib.model.parameters import Parameters

FLOOR = -60.0  # the log of the least membership that is not taken for 0
WEIGHTLESS = 1e-18  # a membership whose term of the entropy is lost in rounding


def block_totals(rows: Array, sums: Array) -> Array:
    """Each block's total of each layer (g, m, R), from memberships (g, n) and sums (m, R, n)."""
    return totals_of(np.ascontiguousarray(rows, float), sums)


def row_scores(coefficients: Array, log_pi: Array, sums: Array) -> Array:
    """log p(row i, z_i = k) but for log b (g, n), from coefficients (g, m, R) and those sums."""
    return np.tensordot(coefficients, sums) + log_pi[:, None]


def posterior(scores: Array) -> tuple[Array, float]:
    """Memberships in proportion to exp(scores) (g, n), and the log of all their normalisers."""
    g, each_alone = len(scores), np.eye(len(scores))[..., None]
    rows, evidence = e_step(np.ascontiguousarray(scores)[:, None], each_alone, np.zeros(g), 1)
    return rows, float(evidence[0])


@kernel
def e_step(sums: Array, coefficients: Array, log_pi: Array, parts: int) -> tuple[Array, Array]:
    """tau_ik in proportion to pi_k exp(sum_l c_kl . sums[l, :, i]), from sums (m, R, N).

    The N items are `parts` tables end to end. Gives tau (g, N), and each part's sum over its items
    of log sum_k pi_k exp(...), which is log p(x | column labels) but for log b.
    """
    g, count = len(coefficients), sums.shape[2]
    rows, evidence, tiles = np.empty((g, count)), zeros(parts), np.empty((g + 3, TILE))
    fill_memberships(sums, coefficients, log_pi, FLOOR, rows, evidence, tiles)
    return rows, evidence


@inner
def fill_memberships(
    sums: Array,
    coefficients: Array,
    log_pi: Array,
    floor: float,
    rows: Array,
    evidence: Array,
    tiles: Array,
) -> None:
    """The loop of `e_step`, which adds to `evidence`. `tiles` is room (g + 3, TILE)."""
    (g, m, layers), count = coefficients.shape, sums.shape[2]
    scores, work, n = tiles[:g], tiles[g:], count // evidence.size
    for first in range(0, count, TILE):
        last = min(first + TILE, count)
        for k in range(g):
            own = scores[k, : last - first]
            fill(own, log_pi[k])
            for l in range(m):
                for r in range(layers):
                    add_multiple(own, coefficients[k, l, r], sums[l, r, first:last])
        normalise(scores, last - first, floor, work)
        for k in range(g):
            copy(rows[k, first:last], scores[k, : last - first])
        for part in range(first // n, (last - 1) // n + 1):
            start, stop = max(part * n, first) - first, min(part * n + n, last) - first
            evidence[part] += total(work[0, start:stop]) - np.log(product(work[1, start:stop]))


@leaf
def entropy(memberships: Array) -> float:
    """-sum tau log tau, of memberships (g, n)."""
    value = 0.0
    for k in range(len(memberships)):
        for tau in memberships[k]:
            value -= tau * np.log(tau) if WEIGHTLESS < tau < 1 else 0.0
    return value


def estimate(cells: Cells, rows: Array, columns: Array) -> tuple[Parameters, float]:
    """The M step, and the bound that it reaches: with sure labels, the complete log-likelihood."""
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
        value += entropy(memberships)
    return pi, rho, alpha, value


@kernel
def totals_of(rows: Array, sums: Array) -> Array:
    """The loop of `block_totals`."""
    totals = np.empty((len(rows), len(sums), sums.shape[1]))
    for k in range(len(rows)):
        for l in range(len(sums)):
            for r in range(sums.shape[1]):
                totals[k, l, r] = dot(rows[k], sums[l, r])
    return totals
