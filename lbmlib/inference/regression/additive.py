"""Weighted least squares for eta_kl + a_i + b_j, with a normal prior on the effects.

With effects, eta keeps only what row and column groups do together. A row's whole level is then in
its effect, which hardly depends on its label, and so can be held fixed while labels change.
"""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.regression.pairs import Members, Pairs, Surface

SWEEPS = 3  # of backfitting: an iteration of Newton's method mends what the last one left
LEAST_SHRINKAGE = 1e-6  # the variance of the effects times a row's information is at least this
TINY = 1e-300


class Parts(NamedTuple):
    """A value for each block, each row and each column."""

    blocks: Array
    rows: Array
    columns: Array

    def dot(self, other: "Parts") -> float:
        return float(sum(np.vdot(mine, theirs) for mine, theirs in zip(self, other, strict=True)))

    def plus(self, other: "Parts", factor: float = 1.0) -> "Parts":
        return Parts(*(mine + factor * theirs for mine, theirs in zip(self, other, strict=True)))


def margins(surface: Surface, pairs: Pairs) -> Parts:
    by_group = surface.dot(pairs.columns.indicators)
    by_column = surface.T.dot(np.ones(len(by_group)))
    rows, columns = pairs.rows.by_item(by_group.sum(1)), pairs.columns.by_item(by_column)
    return Parts(pairs.rows.indicators.T @ by_group, rows, columns)


def levels(eta: Array, weights: Array) -> tuple[Array, Array]:
    """r (g,) and c (m,) for which r_k + c_l is the weighted least-squares fit to eta."""
    g, weights = len(eta), weights / (weights.sum() + TINY) + 1e-9
    normal = np.diag(np.append(weights.sum(1), weights.sum(0)) + 1e-12)
    normal[:g, g:], normal[g:, :g] = weights, weights.T
    weighted = weights * eta
    solution = np.linalg.solve(normal, np.append(weighted.sum(1), weighted.sum(0)))
    return solution[:g], solution[g:]


class _Side(NamedTuple):
    members: Members
    others: Members
    weights: Surface  # with this side as its rows
    by_group: Array  # (repeated, the other side's groups)
    information: Array  # of each item

    @classmethod
    def of(cls, members: Members, others: Members, weights: Surface) -> "_Side":
        by_group = weights.dot(others.indicators)
        information = np.maximum(members.by_item(by_group.sum(1)), 0)
        return cls(members, others, weights, by_group, information)

    def on_blocks(self, own: Array) -> Array:
        """Each block's sum of W_ij own_i."""
        return self.members.indicators.T @ (self.by_group * own[self.members.items, None])

    def of_rest(self, blocks: Array, other: Array) -> Array:
        """Each item's sum of W_ij (blocks_kl + other_j)."""
        of_blocks = (self.by_group * blocks[self.members.groups]).sum(1)
        return self.members.by_item(of_blocks + self.weights.dot(other[self.others.items]))


class Additive:
    """The least-squares problem with the weights W."""

    def __init__(self, weights: Surface, pairs: Pairs) -> None:
        rows = _Side.of(pairs.rows, pairs.columns, weights)
        columns = _Side.of(pairs.columns, pairs.rows, weights.T)
        self.sides = rows, columns
        blocks = np.maximum(pairs.rows.indicators.T @ rows.by_group, 0)
        self.information = Parts(blocks, rows.information, columns.information)

    def step(
        self, scores: Parts, start: Parts, variances: list[float], limit: float = np.inf
    ) -> Parts:
        """The change from `start` that fits residuals whose weighted margins are `scores`.

        `variances` are those of the row and column effects, if there are any. No part of the
        change exceeds `limit`.
        """
        (rows, columns), weights = self.sides, self.information.blocks
        floor = 1e-13 * weights.sum() + TINY
        if not variances:
            blocks = np.clip(scores.blocks / (weights + floor), -limit, limit)
            return Parts(blocks, 0 * start.rows, 0 * start.columns)
        a, b = 0 * start.rows, 0 * start.columns
        for _ in range(SWEEPS):
            left = scores.blocks - rows.on_blocks(a) - columns.on_blocks(b).T
            free = start.blocks + np.clip(left / (weights + floor), -limit, limit)
            of_rows, of_columns = levels(free, weights)
            blocks = free - of_rows[:, None] - of_columns - start.blocks
            left = scores.rows - rows.of_rest(blocks, b)
            a = np.clip(_shrunk(left, rows.information, start.rows, variances[0]), -limit, limit)
            left = scores.columns - columns.of_rest(blocks.T, a)
            b = _shrunk(left, columns.information, start.columns, variances[1])
            b = np.clip(b, -limit, limit)
        return Parts(blocks, a, b)


def _shrunk(scores: Array, information: Array, effects: Array, variance: float) -> Array:
    """The change to a_i = (s_i + h_i a_i + mu / v) / (h_i + 1 / v), where mu is their new mean."""
    totals, precisions = scores + information * effects, information + 1 / variance
    mean = (totals / precisions).sum() / ((information / precisions).sum() + TINY)
    return (totals + mean / variance) / precisions - effects


def next_variance(effects: Array, information: Array, variance: float) -> float:
    """Schall's step up the marginal likelihood: sum of squares over degrees of freedom."""
    freedom = (information / (information + 1 / variance)).sum()
    squares = ((effects - effects.mean()) ** 2).sum()
    return float(max(squares / (freedom + TINY), LEAST_SHRINKAGE / (information.mean() + 1e-100)))


def charge(effects: Array, information: Array, variance: float) -> float:
    """Laplace's approximation: sum_i a_i^2 / (2 v) + log(1 + v h_i) / 2."""
    squares = ((effects - effects.mean()) ** 2).sum()
    return float(squares / variance + np.log1p(variance * information).sum()) / 2
