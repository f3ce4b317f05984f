"""One iteration of variational EM, for one of several starts that are held side by side.

With memberships tau (rows) and nu (columns), the bound is

    J = sum_kl c(alpha_kl) . totals_kl + sum_ik tau_ik log pi_k + sum_jl nu_jl log rho_l
        + entropy(tau) + entropy(nu) + sum log b,

where totals_kl = sum_ij tau_ik nu_jl L[i, j]. The M step maximises it in theta, and an E step in
one side's memberships. The totals come from the columns' sums, so the columns should be the fewer.
"""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel, leaf, maker
from lbmlib.inference.packed import CACHED, Packed, Side, add_changes, partial_sums
from lbmlib.inference.rule import Rule, maximise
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

LEAST_SHARE = 1e-26  # of an emptied group, whose log stays finite
UNCHANGED = 1e-14  # a smaller change in a membership is not carried into the sums


class Start(NamedTuple):
    """One side of the starts."""

    memberships: Array  # (starts, g, n), which the ascent overwrites
    sums: Array  # none, or for a lone start its `Layers.row_sums`: (m, R, n)


class Half(NamedTuple):
    """The rows of every start, or the columns. Shapes are those of the rows, after the starts'."""

    memberships: Array  # (g, n)
    changes: Array  # (g, n): what the other side's sums do not hold yet
    sums: Array  # (m, S, n): of each stored layer, over each group of the other side
    masses: Array  # (g, T + 1): each group's sum of each factor, then its size
    weights: Array  # (2, g, m S + T + 1): of the sums, factors and 1 in the scores; then pushed


class Field(NamedTuple):
    rows: Half
    columns: Half
    totals: Array  # (g m, R)
    coefficients: Array  # (g m, R), from the last M step
    bounds: Array  # J without log b, after the last iteration; minus infinity before the first
    pushes: Array  # the momentum of the next iteration
    tiles: Array  # room to work in
    partial: Array
    picked: Array


@kernel
def field_of(table: Packed, row_start: Start, column_start: Start) -> Field:
    (count, g, _), m = row_start.memberships.shape, column_start.memberships.shape[1]
    rows = _half(table, table.rows, row_start.memberships, m)
    columns = _half(table, table.columns, column_start.memberships, g)
    if row_start.sums.size:
        _adopt(table, table.rows, rows, columns, row_start.sums)
        _adopt(table, table.columns, columns, rows, column_start.sums)
    bounds, layers = np.empty(count), table.layer_of[-1] + 1
    fill(bounds, -np.inf)
    return Field(
        rows,
        columns,
        np.empty((count, g * m, layers)),
        np.empty((count, g * m, layers)),
        bounds,
        zeros(count),
        np.empty((count, max(g, m) + 3, TILE)),
        partial_sums(table, count),
        np.empty((count, max(CACHED, g * m)), np.int64),
    )


@inner
def _adopt(table: Packed, side: Side, half: Half, other: Half, exact: Array) -> None:
    """Takes the given sums, less their parts of low rank, in place of adding up its own."""
    sums = half.sums[0]
    for l in range(len(sums)):
        fill(other.changes[0, l], 0.0)
        for s in range(table.units.size):
            copy(sums[l, s], exact[l, s])
        for t in range(table.layer_of.size):
            if table.layer_of[t] < table.units.size:
                add_multiple(sums[l, table.layer_of[t]], -other.masses[0, l, t], side.factors[t])


@maker
def _half(table: Packed, side: Side, memberships: Array, m: int) -> Half:
    (count, g, n), stored, terms = memberships.shape, table.units.size, table.layer_of.size
    width = m * stored + terms + 1
    half = Half(
        memberships,
        np.empty((count, g, n), np.float32),
        zeros(count * m * stored * n).reshape(count, m, stored, n),
        np.empty((count, g, terms + 1)),
        zeros(count * 2 * g * width).reshape(count, 2, g, width),
    )
    for start in range(count):
        for k in range(g):
            tau, changes = memberships[start, k], half.changes[start, k]
            for i in range(n):
                changes[i] = tau[i] if tau[i] > UNCHANGED else 0.0
        _weigh(side, memberships[start], half.masses[start])
    return half


@leaf
def iterate(table: Packed, rule: Rule, field: Field, start: int, floor: float) -> None:
    """The rows' E step and the columns', each followed by an M step.

    Memberships under exp(`floor`) become 0, so that an item whose group is certain costs nothing.
    """
    rows, columns, units = field.rows, field.columns, table.units
    row_changes, row_sums = rows.changes[start], rows.sums[start]
    column_changes, column_sums = columns.changes[start], columns.sums[start]
    coefficients, push = field.coefficients[start], field.pushes[start]
    partial, picked = field.partial[start], field.picked[start]
    if field.bounds[start] == -np.inf:
        add_changes(table.rows, table.columns, units, row_changes, column_sums, partial, picked)
        _m_step(table, rule, field, start)

    add_changes(table.columns, table.rows, units, column_changes, row_sums, partial, picked)
    _set_weights(table, rows, columns.masses[start], start, coefficients, False, push)
    entropy = _e_step(table.rows, rows, start, floor, field.tiles[start])
    add_changes(table.rows, table.columns, units, row_changes, column_sums, partial, picked)
    _m_step(table, rule, field, start)

    _set_weights(table, columns, rows.masses[start], start, coefficients, True, push)
    entropy += _e_step(table.columns, columns, start, floor, field.tiles[start])
    field.bounds[start] = _m_step(table, rule, field, start) + entropy


@inner
def _m_step(table: Packed, rule: Rule, field: Field, start: int) -> float:
    """Sets the coefficients, and gives J without its entropies."""
    row_masses, column_masses = field.rows.masses[start], field.columns.masses[start]
    nu, sums = field.columns.memberships[start], field.columns.sums[start]
    for k in range(len(row_masses)):
        for l in range(len(column_masses)):
            totals = field.totals[start, k * len(column_masses) + l]
            for r in range(totals.size):
                totals[r] = dot(nu[l], sums[k, r]) if r < table.units.size else 0.0
            for t in range(table.layer_of.size):
                totals[table.layer_of[t]] += row_masses[k, t] * column_masses[l, t]
    value = maximise(rule, field.totals[start], field.coefficients[start], field.picked[start])
    for masses, items in (row_masses, field.rows.changes.shape[2]), (column_masses, nu.shape[1]):
        for k in range(len(masses)):
            value += masses[k, -1] * np.log(masses[k, -1] / items + LEAST_SHARE)
    return value


@inner
def _set_weights(
    table: Packed,
    half: Half,
    others: Array,
    start: int,
    coefficients: Array,
    is_turned: bool,
    push: float,
) -> None:
    """Writes score_ik = log pi_k + sum_l c(alpha_kl) . sum_j nu_jl L[i, j] as a weighted sum.

    `others` are the other side's masses. `is_turned` says that this side is the columns. With a
    `push` the weights run ahead, by that share of their last change.
    """
    before, pushed, masses = half.weights[start, 0], half.weights[start, 1], half.masses[start]
    m, stored, n = half.sums.shape[1:]
    for k in range(len(pushed)):
        now = pushed[k]
        fill(now, 0.0)
        for l in range(m):
            c = coefficients[l * len(pushed) + k if is_turned else k * m + l]
            for s in range(stored):
                now[l * stored + s] = c[s]
            for t in range(table.layer_of.size):
                now[m * stored + t] += c[table.layer_of[t]] * others[l, t]
        now[-1] = np.log(masses[k, -1] / n + LEAST_SHARE)
        for f in range(now.size):
            now[f], before[k, f] = now[f] + push * (now[f] - before[k, f]), now[f]


@inner
def _e_step(side: Side, half: Half, start: int, floor: float, tiles: Array) -> float:
    """tau_ik in proportion to exp(score_ik). Gives its entropy."""
    tau, changes, sums = half.memberships[start], half.changes[start], half.sums[start]
    weights, (m, stored, n) = half.weights[start, 1], sums.shape
    scores, work, entropy = tiles[: len(tau)], tiles[len(tau) :], 0.0
    for first in range(0, n, TILE):
        last = min(first + TILE, n)
        for k in range(len(tau)):
            own = scores[k, : last - first]
            fill(own, weights[k, -1])
            for l in range(m):
                for s in range(stored):
                    add_multiple(own, weights[k, l * stored + s], sums[l, s, first:last])
            for t in range(len(side.factors)):
                add_multiple(own, weights[k, m * stored + t], side.factors[t, first:last])
        normalise(scores, last - first, floor, work)
        entropy -= np.log(product(work[1, : last - first])) + total(work[2, : last - first])
        for k in range(len(tau)):
            new, old, changed = scores[k], tau[k, first:last], changes[k, first:last]
            for i in range(old.size):
                change = new[i] - old[i]
                changed[i] = change if abs(change) > UNCHANGED else 0.0
                old[i] = new[i]
    _weigh(side, tau, half.masses[start])
    return entropy


@inner
def _weigh(side: Side, memberships: Array, masses: Array) -> None:
    for k in range(len(memberships)):
        for t in range(len(side.factors)):
            masses[k, t] = dot(memberships[k], side.factors[t])
        masses[k, -1] = total(memberships[k])
