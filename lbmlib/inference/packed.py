"""Layers as the kernels read them: in single precision, by rows and again by columns.

Sums over them are kept up to date by adding only the items whose memberships have changed.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel
from lbmlib.inference.vectors import add_multiple, dot, fill, zeros

BLOCK = 64  # items whose values stay in cache while each group adds its own
SHORT = 48  # a side this short is summed by inner products along the other
STRETCH = 2048  # terms of an inner product that are added in single precision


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
    return np.array([_largest(layer.ravel()) or 1.0 for layer in layers])


@kernel
def _largest(values: Array) -> float:
    largest = 0.0
    for i in range(values.size):
        largest = max(largest, abs(values[i]))
    return largest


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


@inner
def add_changes(
    source: Side, target: Side, units: Array, changes: Array, sums: Array, picked: Array
) -> None:
    """sums[l, s, i] += sum_j changes[l, j] L_s[i, j], j running over the `source` side.

    `changes` is in single precision, and `picked` is room for BLOCK indices.
    """
    for s in range(len(units)):
        if source.starts.size:
            _add_sparse(source, s, units[s], changes, sums)
        elif sums.shape[2] <= SHORT and changes.shape[1] > 4 * SHORT:
            _add_products(target.values[s], s, units[s], changes, sums)
        else:
            _add_dense(source.values[s], s, units[s], changes, sums, picked)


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
    values: Array, s: int, unit: float, changes: Array, sums: Array, picked: Array
) -> None:
    for first in range(0, len(values), BLOCK):
        for l in range(len(changes)):
            weights, out, count = changes[l], sums[l, s], 0
            for j in range(first, min(first + BLOCK, len(values))):
                picked[count] = j
                count += weights[j] != 0
            # Several items at a time, so that `out` is seldom read and written.
            at = 0
            while at + 8 <= count:
                _add_eight(out, unit, values, weights, picked[at : at + 8])
                at += 8
            while at + 3 <= count:
                _add_three(out, unit, values, weights, picked[at], picked[at + 1], picked[at + 2])
                at += 3
            for j in picked[at:count]:
                add_multiple(out, unit * weights[j], values[j])


@inner
def _add_three(out: Array, unit: float, x: Array, w: Array, a: int, b: int, c: int) -> None:
    wa, wb, wc = w[a], w[b], w[c]
    for i in range(out.size):
        out[i] += unit * (wa * x[a, i] + wb * x[b, i] + wc * x[c, i])


@inner
def _add_eight(out: Array, unit: float, x: Array, w: Array, at: Array) -> None:
    a, b, c, d, e, f, g, h = at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
    wa, wb, wc, wd, we, wf, wg, wh = w[a], w[b], w[c], w[d], w[e], w[f], w[g], w[h]
    for i in range(out.size):
        first = wa * x[a, i] + wb * x[b, i] + wc * x[c, i] + wd * x[d, i]
        out[i] += unit * (first + we * x[e, i] + wf * x[f, i] + wg * x[g, i] + wh * x[h, i])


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
    picked = np.empty(BLOCK, np.int64)
    add_changes(table.columns, table.rows, table.units, changes, sums, picked)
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
