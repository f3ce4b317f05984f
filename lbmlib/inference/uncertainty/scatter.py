"""How much more a table varies than its model says: cell by cell, and by whole rows or columns.

Everything is in whitened scores, whose variance under the model is the identity, and has a leading
axis that stacks tables. A widening is a root of the variance that is seen. It never narrows.
"""

from typing import NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.information import Observed, Squares, Whitened, root_above_one

POOLED_CELLS = 10  # the weight of the whole table in a block's dispersion
POOLED_ITEMS = 3  # and of all the rows in one group's
SIGNIFICANT = 3  # standard errors, for the rows together
BEYOND = 0.75  # past the edge for one group, which chance then crosses about once in sixty times
STUDENT = 2.5  # (t quantile / normal quantile)^2 is about 1 + this / degrees of freedom


def dispersion(scatter: Array) -> Array:
    """Each block's Pearson dispersion (..., g, m), from whitened scatter (..., size, size)."""
    return np.maximum(scatter.diagonal(0, -2, -1).mean(-1), 0)


def pooled(scatter: Array, weights: Array) -> Array:
    return (dispersion(scatter) * weights).sum((-2, -1)) / weights.sum((-2, -1))


def group_variances(squares: Array, sizes: Array) -> Array:
    """Each group's variance (g,) from its sum of squares, with a little weight on that of all.

    The others may raise a group's variance, but calm ones must not hide a restless one.
    """
    freedom = np.maximum(sizes - 1, 0)
    overall = squares.sum() / max(freedom.sum(), 1)
    shrunk = (squares + POOLED_ITEMS * overall) / (freedom + POOLED_ITEMS)
    return np.maximum(shrunk, squares / np.maximum(freedom, 1))


def cell_widening(blocks: Whitened) -> Array:
    """From each block's scatter, shrunk to the table's: (tables, g, m, size, size)."""
    scatter, weights = blocks.scatter, blocks.weights[..., None, None]
    overall = (weights * scatter).sum((1, 2), keepdims=True) / weights.sum((1, 2), keepdims=True)
    shrunk = (weights * scatter + POOLED_CELLS * overall) / (weights + POOLED_CELLS)
    return root_above_one(shrunk * blocks.regular[..., None, None])


class Straying(NamedTuple):
    """Cells of one row that stray together count for less than independent ones. So for columns."""

    variances: Array  # (tables, g, p, p): of a row's p scores, over what its cells account for
    freedom: Array  # (tables, g): degrees of freedom
    overall: Array  # (tables,): their mean diagonal
    is_significant: Array  # (tables,)

    @classmethod
    def of_both(cls, observed: Observed, of_cells: Array) -> list[Self]:
        narrowing = np.linalg.inv(of_cells)
        return [
            cls.of(observed.rows, narrowing),
            cls.of(observed.columns, narrowing.swapaxes(1, 2)),
        ]

    @classmethod
    def of(cls, squares: Squares, narrowing: Array) -> Self:
        """It is significant over all the rows, or in some direction within one group.

        By chance, the largest eigenvalue of a group's matrix is about (1 + sqrt(p / freedom))^2.
        The surprise is what must be added to sqrt(p) there to reach the one that is seen.
        """
        count, g, m, size, _ = narrowing.shape
        p, freedom = m * size, np.maximum(squares.sizes - 1, 1e-9)
        # Fitting a group's alpha takes one member's worth from its squares.
        variances = squares.sums * (squares.sizes / np.maximum(freedom, 1))[..., None, None]
        for _ in range(2):  # on the left, then on the right
            by_block = narrowing @ variances.reshape(count, g, m, size, p)
            variances = by_block.reshape(count, g, p, p).mT
        overall = (dispersion(variances) * freedom).sum(1) / np.maximum(freedom.sum(1), 1)
        together = overall > 1 + SIGNIFICANT * np.sqrt(2 / (m * freedom.sum(1)))
        largest = np.abs(np.linalg.eigvalsh(variances)[..., -1])
        surprise = ((np.sqrt(largest) - 1) * np.sqrt(freedom) - np.sqrt(p)).max(1)
        return cls(variances, freedom, overall, together | (surprise > BEYOND))

    def excess(self, table: int) -> Array:
        """What each group's rows add to the variance of its blocks' scores: (g, p, p)."""
        own, freedom = self.variances[table], self.freedom[table, :, None, None]
        identity, weight = np.eye(own.shape[-1]), freedom + POOLED_ITEMS
        shrunk = (freedom * own + POOLED_ITEMS * self.overall[table] * identity) / weight
        root = root_above_one(shrunk)
        return (root @ root - identity) * (1 + STUDENT / weight) * self.is_significant[table]


def item_widening(sides: list[Straying], table: int, regular: Array) -> Array:
    """The two-way cluster-robust variance, as a root (K, K) over all K block parameters:

    I + blockdiag over row groups of their excess + the same over column groups.
    """
    of_rows, of_columns = (side.excess(table) for side in sides)
    (g, m), count = regular.shape, len(of_rows) * of_rows.shape[1]
    places, variance = np.arange(count).reshape(g, m, -1), np.eye(count)
    for at, excess in (places, of_rows), (places.swapaxes(0, 1), of_columns):
        own = at.reshape(len(excess), -1)
        variance[own[:, :, None], own[:, None, :]] += excess
    kept = regular.repeat(count // regular.size)
    return root_above_one(variance * np.outer(kept, kept))
