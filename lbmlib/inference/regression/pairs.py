"""Sums over every cell and every block that it may be in, weighted by the memberships.

Each row is repeated for each group that it may belong to, and so is each column. A sparse table's
zeros are never visited: a smooth function of a_i + b_j is interpolated between a few nodes.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from lbmlib.arrays import Array, one_hot
from lbmlib.inference.regression.chebyshev import Chebyshev
from lbmlib.inference.regression.layering import indices
from lbmlib.inference.regression.model import Shift
from lbmlib.inference.storage import stored

LEAST_MEMBERSHIP = 0.02
MOST_GROUPS = 3  # that one row is repeated for
# Of the values, their linear predictors, and the groups of their rows and of their columns.
CellFunctions = Callable[[Array, Array, Array, Array], Sequence[Array]]


class Members(NamedTuple):
    """The repeated rows, or columns."""

    items: Array
    groups: Array
    weights: Array
    indicators: Array  # (repeated, groups)

    @classmethod
    def of(cls, memberships: Array) -> "Members":
        ranks = (-memberships).argsort(0).argsort(0)
        kept = (ranks == 0) | ((ranks < MOST_GROUPS) & (memberships > LEAST_MEMBERSHIP))
        weights = memberships * kept
        items, groups = np.nonzero(kept.T)
        indicators = one_hot(groups, len(memberships)).T
        return cls(items, groups, (weights / weights.sum(0))[groups, items], indicators)

    def by_item(self, values: Array) -> Array:
        return np.bincount(self.items, values)


class Surface(NamedTuple):
    """A matrix over the repeated rows and columns: stored + left core right'."""

    stored: Any
    left: Any = None
    core: Any = None
    right: Any = None

    @property
    def T(self) -> "Surface":
        if self.core is None:
            return Surface(self.stored.T)
        return Surface(self.stored.T, self.right, self.core.T, self.left)

    def dot(self, values: Array) -> Array:
        product = self.stored @ values
        if self.core is None:
            return product
        return product + self.left @ (self.core @ (self.right.T @ values))

    def times(self, y: Array) -> "Surface":
        """Cell by cell, with y as wide as the matrix or, if it has a low-rank part, a line."""
        if self.core is None:
            return Surface(self.stored * y)
        if y.shape[1] > 1:
            return self.T.times(y.T).T
        return self._replace(stored=(self.stored * y).tocsr(), left=(self.left * y).tocsr())

    def total(self) -> float:
        return float(self.dot(np.ones(self.stored.shape[1])).sum())


class Pairs:
    def __init__(self, x: Any, rows: Array, columns: Array) -> None:
        self.rows, self.columns = Members.of(rows), Members.of(columns)
        self.table = stored(self.repeated(x))

    def repeated(self, values: Any) -> Any:
        """An (n, d), (n, 1) or (1, d) array on the repeated rows and columns."""
        if values.shape[0] == self.rows.items[-1] + 1 < self.rows.items.size:
            values = values[self.rows.items]
        if values.shape[1] == self.columns.items[-1] + 1 < self.columns.items.size:
            values = values[:, self.columns.items]
        return values

    def surfaces(self, functions: CellFunctions, eta: Array, shift: Shift) -> list[Surface]:
        """tau_ik nu_jl f(x_ij, eta_kl + o_ij, k, l) for each f, and 0 where x_ij is missing."""
        rows, columns, table = self.rows, self.columns, self.table
        a, b = shift.rows[rows.items], shift.columns[columns.items]
        is_sparse, made = issparse(table.matrix(table.values)), None
        for part, values in table.parts():
            i, j = indices(table, part, values)
            k, l = rows.groups[i], columns.groups[j]
            u = (eta[k, l] if is_sparse else eta[k[:, 0]][:, l]) + a[i] + b[j]
            if shift.cells is not None:
                u += shift.cells[rows.items[part]][:, columns.items]
            results, absent = functions(values, u, k, l), np.isnan(values)
            if absent.any():
                results = [np.where(absent, 0, result) for result in results]
            if is_sparse:
                results = list(map(np.subtract, results, functions(np.zeros(u.size), u, k, l)))
            made = made or [np.empty(table.values.shape) for _ in results]
            weights = rows.weights[i] * columns.weights[j]
            for whole, result in zip(made, results, strict=True):
                np.multiply(weights, result, out=whole[part])
        assert made
        if not is_sparse:
            return list(map(Surface, made))
        (left, a, k), (right, b, l) = _interpolated(rows, a), _interpolated(columns, b)
        u = eta[k][:, l] + a[:, None] + b
        cores = functions(np.zeros(u.shape), u, k[:, None], l)
        pairs = zip(made, cores, strict=True)
        return [Surface(table.matrix(whole), left, core, right) for whole, core in pairs]


def _interpolated(members: Members, shifts: Array) -> tuple[csr_array, Array, Array]:
    """Each member's weights on the nodes of its own group, and each node's shift and group."""
    span, groups = Chebyshev(shifts.min(), shifts.max()), members.indicators.shape[1]
    count = span.nodes.size
    weights = members.weights[:, None] * span.weights(shifts)
    places = members.groups[:, None] * count + np.arange(count)
    parts = weights.ravel(), places.ravel(), np.arange(0, weights.size + 1, count)
    matrix = csr_array(parts, (shifts.size, groups * count))
    return matrix, np.tile(span.nodes, groups), np.arange(groups).repeat(count)
