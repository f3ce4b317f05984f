"""Layers as the kernels read them: in single precision, by rows and again by columns.

Sums over them are kept up to date by adding only the items whose memberships have changed.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel, maker
from lbmlib.inference.vectors import add_multiple, dot, fill, zeros

BLOCK = 64  # rows that stay in cache while they are written out by columns
SHORT = 48  # a side this short is summed by inner products along the other
STRETCH = 2048  # terms of an inner product that are added in single precision
CACHED = 128  # items whose values stay in cache while every group adds them up


class Side(NamedTuple):
    """The table as seen from its rows, or from its columns."""

    values: Array  # (S, items, others), or (S, 1, entries) if sparse, in the layers' `units`
    starts: Array  # if sparse, where each item's entries begin; else empty
    others: Array  # if sparse, each entry's place on the other side
    factors: Array  # (T, items): this side's factor in each term of rank one


class Packed(NamedTuple):
    """Layer r is units[r] values[r], if it is stored, plus the terms t with layer_of[t] = r."""

    rows: Side
    columns: Side
    units: Array  # (S,)
    layer_of: Array  # (T,)

    @property
    def T(self) -> "Packed":
        return Packed(self.columns, self.rows, self.units, self.layer_of)


NO_STARTS, NO_OTHERS = np.empty(0, np.int64), np.empty(0, np.uint32)


def units_of(layers: Iterable[Array]) -> Array:
    """Scales in which values like these fit single precision, whatever the table's own."""
    return np.array([_mean_size(layer.ravel()) or 1.0 for layer in layers])


@kernel
def _mean_size(values: Array) -> float:
    mean = 0.0
    for i in range(values.size):
        mean += abs(values[i]) / values.size
    return mean


@kernel
def store(part: Array, first: int, unit: float, by_rows: Array, by_columns: Array) -> None:
    """Writes a dense layer's rows, from `first` on, into its two copies (n, d) and (d, n)."""
    count, d = part.shape
    for start in range(0, count, BLOCK):
        stop = min(start + BLOCK, count)
        source, rows = part[start:stop], by_rows[first + start : first + stop]
        for i in range(stop - start):
            for j in range(d):
                rows[i, j] = source[i, j] / unit
        for j in range(d):
            column = by_columns[j, first + start : first + stop]
            for i in range(stop - start):
                column[i] = rows[i, j]


@maker
def partial_sums(table: Packed, count: int) -> Array:
    """Room for `count` callers of `add_changes` at once."""
    n, d = table.rows.factors.shape[1], table.columns.factors.shape[1]
    return np.empty((count, 3, 0 if table.rows.starts.size else max(n, d)), np.float32)


@inner
def add_changes(
    source: Side,
    target: Side,
    units: Array,
    changes: Array,
    sums: Array,
    partial: Array,
    picked: Array,
) -> None:
    """sums[l, s, i] += sum_j changes[l, j] L_s[i, j], j running over the `source` side.

    `changes` is in single precision. `partial` is one of `partial_sums`, and `picked` is room for
    CACHED indices.
    """
    for s in range(len(units)):
        if source.starts.size:
            _add_sparse(source, s, units[s], changes, sums)
        elif sums.shape[2] <= SHORT and changes.shape[1] > 4 * SHORT:
            _add_products(target.values[s], s, units[s], changes, sums)
        else:
            _add_dense(source.values[s], s, units[s], changes, sums, partial, picked)


@inner
def _add_sparse(source: Side, s: int, unit: float, changes: Array, sums: Array) -> None:
    for l in range(len(changes)):
        out = sums[l, s]
        for j in range(changes.shape[1]):
            if changes[l, j] != 0:
                weight, first, last = unit * changes[l, j], source.starts[j], source.starts[j + 1]
                values, others = source.values[s, 0, first:last], source.others[first:last]
                for entry in range(values.size):
                    out[others[entry]] += weight * values[entry]


@inner
def _add_products(values: Array, s: int, unit: float, changes: Array, sums: Array) -> None:
    for first in range(0, changes.shape[1], STRETCH):
        for i in range(len(values)):
            own = values[i, first : first + STRETCH]
            for l in range(len(changes)):
                weights, product = changes[l, first : first + STRETCH], np.float32(0)
                for j in range(own.size):
                    product += weights[j] * own[j]
                sums[l, s, i] += unit * product


@inner
def _add_dense(
    values: Array, s: int, unit: float, changes: Array, sums: Array, partial: Array, picked: Array
) -> None:
    """Three groups and four items at a time, so that the values and the sums are seldom read."""
    (m, d), n = changes.shape, values.shape[1]
    for first in range(0, d, CACHED):
        for l in range(0, m, 3):
            # Past the last group it is repeated, and those sums are not used.
            weights = changes[l], changes[min(l + 1, m - 1)], changes[min(l + 2, m - 1)]
            count = 0
            for j in range(first, min(first + CACHED, d)):
                picked[count] = j
                count += (weights[0][j] != 0) | (weights[1][j] != 0) | (weights[2][j] != 0)
            for i in range(n):
                partial[0, i] = partial[1, i] = partial[2, i] = 0
            for at in range(0, count, 4):
                _add_four(partial, values, weights, picked[at:count])
            for k in range(min(m - l, 3)):
                add_multiple(sums[l + k, s], unit, partial[k, :n])


@inner
def _add_four(partial: Array, x: Array, weights: tuple[Array, Array, Array], items: Array) -> None:
    """partial[k] += weights[k][j] x[j], for the first four `items` j, or as many as there are."""
    last = items.size - 1
    a, b, c, d = items[0], items[min(1, last)], items[min(2, last)], items[min(3, last)]
    has_b, has_c, has_d = np.float32(last >= 1), np.float32(last >= 2), np.float32(last >= 3)
    u, v, w = weights
    ua, ub, uc, ud = u[a], u[b] * has_b, u[c] * has_c, u[d] * has_d
    va, vb, vc, vd = v[a], v[b] * has_b, v[c] * has_c, v[d] * has_d
    wa, wb, wc, wd = w[a], w[b] * has_b, w[c] * has_c, w[d] * has_d
    for i in range(x.shape[1]):
        xa, xb, xc, xd = x[a, i], x[b, i], x[c, i], x[d, i]
        partial[0, i] += ua * xa + ub * xb + uc * xc + ud * xd
        partial[1, i] += va * xa + vb * xb + vc * xc + vd * xd
        partial[2, i] += wa * xa + wb * xb + wc * xc + wd * xd


@kernel
def rough_sums(table: Packed, columns: Array) -> Array:
    """`Layers.row_sums` in single precision: (P, R, n) from weights (P, d)."""
    count, d = columns.shape
    changes = np.empty((count, d), np.float32)
    for p in range(count):
        for j in range(d):
            changes[p, j] = columns[p, j] if abs(columns[p, j]) > 1e-14 else 0.0
    layers, n = table.layer_of[-1] + 1, table.rows.factors.shape[1]
    sums = zeros(count * layers * n).reshape(count, layers, n)
    partial, picked = partial_sums(table, 1)[0], np.empty(CACHED, np.int64)
    add_changes(table.columns, table.rows, table.units, changes, sums, partial, picked)
    for p in range(count):
        for t in range(table.layer_of.size):
            mass = dot(columns[p], table.columns.factors[t])
            add_multiple(sums[p, table.layer_of[t]], mass, table.rows.factors[t])
    return sums


@inner
def read_column(table: Packed, j: int, layers: Array) -> None:
    """Writes column j of every layer: (R, n)."""
    side = table.columns
    for r in range(len(layers)):
        fill(layers[r], 0.0)
    for s in range(table.units.size):
        if side.starts.size:
            for entry in range(side.starts[j], side.starts[j + 1]):
                layers[s, side.others[entry]] = table.units[s] * side.values[s, 0, entry]
        else:
            add_multiple(layers[s], table.units[s], side.values[s, j])
    for t in range(table.layer_of.size):
        add_multiple(layers[table.layer_of[t]], side.factors[t, j], table.rows.factors[t])
