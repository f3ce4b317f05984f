"""One chain of the Gibbs sampler over (alpha, pi, z, rho, w). A sweep draws in turn

    alpha_kl | z, w        from the prior times exp(c(alpha) . totals_kl),
    pi | z                 Dirichlet(the groups' sizes + the prior's members),
    z_i | w, pi, alpha     in proportion to pi_k exp(sum_l c(alpha_kl) . sums[l, :, i]),

and then rho and w likewise. Only the labels that move are added to the sums.

Under effects, each group's level mu_k is drawn before z, and pulls rows of that level to it.
"""

from typing import NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel
from lbmlib.inference.cells import Cells
from lbmlib.inference.packed import Packed, rough_sums
from lbmlib.inference.rule import Rule
from lbmlib.inference.steps import e_step, totals_of
from lbmlib.inference.uncertainty.conditionals import draw_alpha, gamma
from lbmlib.inference.uncertainty.prior import Prior
from lbmlib.inference.vectors import add_multiple, copy, dot, total

NO_PULLS = np.empty((3, 0, 0))
VAGUE = 0.01  # of an average row's information: all that is known of an empty group's level


class Half(NamedTuple):
    """The rows, or the columns. Shapes are those of the rows."""

    members: Array  # (g, n): 1 where a row is in a group
    sums: Array  # (m, R, n), over each group of the other side
    pulls: Array = NO_PULLS  # (3, g, n): a row's score gains [0] + [1] mu_k - [2] mu_k^2 / 2


class Chain(NamedTuple):
    """What sweeps overwrite."""

    rows: Half
    columns: Half
    places: Array  # (g, m): with one parameter, where each alpha is in the rule's table

    @classmethod
    def at(cls, rule: Rule, alpha: Array, rows: Half, columns: Half) -> Self:
        """Memberships must be 0 or 1, unless the labels are to stay as they are."""
        nodes, places = rule.table, np.zeros(alpha.shape[:2])
        if len(nodes):
            places += np.minimum(nodes[:, 0].searchsorted(alpha), len(nodes) - 1.5)
        return cls(rows, columns, places)

    @property
    def totals(self) -> Array:
        """(g, m, R)."""
        return totals_of(self.rows.members, self.rows.sums)


class Labels(NamedTuple):
    """Of the rows, or of the columns."""

    drawn: Array  # (draws, n)
    chances: Array  # (g, n): the mean of the probabilities with which they were drawn


class Trace(NamedTuple):
    """The states that are kept."""

    alpha: Array  # (draws, g, m, size)
    rows: Labels
    columns: Labels


def run(
    cells: Cells, prior: Prior, chain: Chain, draws: int, spacing: int, rng: np.random.Generator
) -> Trace:
    """Keeps one sweep in every `spacing`. With a spacing of 0 the labels stay as they are."""
    labels = (
        Labels(np.empty((draws, count * (spacing > 0)), np.int8), np.zeros((groups, count)))
        for groups, count in zip(chain.places.shape, cells.shape, strict=True)
    )
    trace = Trace(np.empty((draws, *chain.places.shape, cells.scoring.size)), *labels)
    table, seed = cells.layers.packed, int(rng.integers(2**32))
    _sweeps(table, table.T, cells.scoring.rule(), prior, chain, trace, spacing, seed)
    return trace


@kernel
def _sweeps(
    table: Packed,
    turned: Packed,
    rule: Rule,
    prior: Prior,
    chain: Chain,
    trace: Trace,
    spacing: int,
    seed: int,
) -> None:
    np.random.seed(seed)  # Numba's own stream, of which each thread has one
    rows, columns, places = chain
    (g, m), layers = places.shape, rows.sums.shape[1]
    by_rows, by_columns, work = np.empty((g, m, layers)), np.empty((m, g, layers)), np.empty(layers)
    totals = totals_of(rows.members, rows.sums)
    for draw in range(len(trace.alpha)):
        for _ in range(max(spacing, 1)):
            for k in range(g):
                for l in range(m):
                    copy(work, totals[k, l])
                    alpha, c = trace.alpha[draw, k, l], by_rows[k, l]
                    places[k, l] = draw_alpha(rule, prior, work, places[k, l], alpha, c)
                    copy(by_columns[l, k], c)
            if not spacing:
                break
            for side, half, other, coefficients, labels in (
                (turned, rows, columns, by_rows, trace.rows),
                (table, columns, rows, by_columns, trace.columns),
            ):
                groups, count = half.members.shape
                log_pi, changes = np.empty(groups), np.empty((groups, count))
                for k in range(groups):
                    log_pi[k] = np.log(gamma(total(half.members[k]) + prior.members))
                chances = e_step(half.sums, coefficients, log_pi, 1)[0]
                if half.pulls.size:
                    _pull(chances, half, log_pi)
                for k in range(groups):
                    add_multiple(labels.chances[k], 1 / (len(trace.alpha) * spacing), chances[k])
                if _relabel(chances, half.members, labels.drawn[draw], changes):
                    added = rough_sums(side, changes)
                    for k in range(groups):
                        for r in range(layers):
                            add_multiple(other.sums[k, r], 1.0, added[k, r])
            totals = totals_of(rows.members, rows.sums)


@inner
def _pull(chances: Array, half: Half, levels: Array) -> None:
    """Draws the groups' `levels` (g,) from their members, and reweights the chances by them."""
    (g, n), pulls = chances.shape, half.pulls
    for k in range(g):
        precision = dot(half.members[k], pulls[2, k]) + VAGUE * total(pulls[2, k]) / n + 1e-300
        levels[k] = dot(half.members[k], pulls[1, k]) / precision
        levels[k] += np.random.standard_normal() / np.sqrt(precision)
    for i in range(n):
        top, whole = -np.inf, 0.0
        for k in range(g):
            gain = pulls[0, k, i] + levels[k] * (pulls[1, k, i] - levels[k] * pulls[2, k, i] / 2)
            chances[k, i] = np.log(chances[k, i]) + gain
            top = max(top, chances[k, i])
        for k in range(g):
            chances[k, i] = np.exp(chances[k, i] - top)
            whole += chances[k, i]
        for k in range(g):
            chances[k, i] /= whole


@inner
def _relabel(chances: Array, members: Array, labels: Array, changes: Array) -> int:
    """Draws labels from their chances (g, n). Writes what `members` gain, and counts the moves."""
    (g, n), moves = members.shape, 0
    for i in range(n):
        k, left = 0, np.random.random() - chances[0, i]
        while left > 0 and k < g - 1:
            k += 1
            left -= chances[k, i]
        labels[i] = k
        moves += members[k, i] == 0
        for h in range(g):
            changes[h, i] = (h == k) - members[h, i]
            members[h, i] = h == k
    return moves
