"""Column labellings drawn one column at a time, with Fearnhead and Clifford's optimal resampling.

Each labelling comes with the inverse of its chance of being kept, so a sum over the particles is
unbiased for the sum over all labellings. The weights here only steer: `posterior` computes the
terms of that sum afresh, in double precision.

A particle's weight is the likelihood of the table with the columns so far at its labels, and the
rest at the memberships of a guide. Without a guide the rest are left out. With one, a particle is
judged by the whole table from the start, so that few are needed.
"""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel
from lbmlib.inference.packed import Packed, read_column, rough_sums
from lbmlib.inference.steps import e_step, fill_memberships
from lbmlib.inference.vectors import (
    TILE,
    add_multiple,
    argmax,
    copy,
    exp,
    fill,
    labels_of,
    product,
    total,
    zeros,
)

TINY = 1e-150  # floor of the row posteriors: a product of two cannot underflow
LOG_TINY = -345.0
SETTLED = 0.01  # of the negligible share: the doubt under which a column's chances are not updated


class Outset(NamedTuple):
    """What every run from one guide starts with. Only the U rows in doubt are carried along."""

    guide: Array  # (m, d): column memberships, or zeros
    doubtful: Array  # (U,)
    posterior: Array  # (g, U): theirs, under the guide
    offsets: Array  # (m, d): log rho, plus the log-density of each column in the other rows
    chances: Array  # (d, m): of each column's groups, were it the first to be added
    doubts: Array  # (d,): the chance of all but its likeliest group


class _Room(NamedTuple):
    """Arrays to work in."""

    factors: Array  # (m, g, U)
    offsets: Array  # (m,)
    mixed: Array  # (U,)
    column: Array
    cells: Array
    coefficients: Array
    no_prior: Array
    tiles: Array


@kernel
def _room(coefficients: Array, n: int, doubtful: int) -> _Room:
    g, m, layers = coefficients.shape
    return _Room(
        np.empty((m, g, doubtful)),
        np.empty(m),
        np.empty(doubtful),
        np.empty((layers, n)),
        np.empty((1, layers, doubtful)),
        np.empty((g, 1, layers)),
        zeros(g),
        np.empty((g + 3, TILE)),
    )


@kernel
def outset(
    table: Packed, coefficients: Array, log_pi: Array, log_rho: Array, guide: Array, sure: float
) -> Outset:
    """A row is not in doubt if, under the guide, its other groups have a chance below `sure`."""
    rows = e_step(rough_sums(table, guide), coefficients, log_pi, 1)[0]
    (g, n), (m, d), labels = rows.shape, guide.shape, labels_of(rows)
    doubtful, count = np.empty(n, np.int64), 0
    for i in range(n):
        doubtful[count] = i
        count += 1 - rows[labels[i], i] >= sure
    posterior = np.empty((g, count))
    for k in range(g):
        for u in range(count):
            posterior[k, u], rows[k, doubtful[u]] = max(rows[k, doubtful[u]], TINY), 0.0
    sums = rough_sums(Packed(table.columns, table.rows, table.units, table.layer_of), rows)
    offsets = np.empty((m, d))
    for l in range(m):
        fill(offsets[l], log_rho[l])
        for k in range(g):
            for r in range(sums.shape[1]):
                add_multiple(offsets[l], coefficients[k, l, r], sums[k, r])
    start = Outset(guide, doubtful[:count], posterior, offsets, np.empty((d, m)), np.empty(d))
    _first_chances(table, coefficients, start, _room(coefficients, n, count))
    return start


@inner
def _first_chances(table: Packed, coefficients: Array, start: Outset, room: _Room) -> None:
    for j in range(len(start.chances)):
        chances = start.chances[j]
        _factors(table, coefficients, start, j, room)
        for l in range(chances.size):
            chances[l] = room.offsets[l] + _log_evidence(
                start.posterior, room.factors[l], room.mixed
            )
        _to_shares(chances)
        start.doubts[j] = 1 - chances[argmax(chances)]


@kernel
def run_filter(
    table: Packed,
    coefficients: Array,
    start: Outset,
    order: Array,
    uniforms: Array,
    budget: int,
    negligible: float,
) -> tuple[Array, Array]:
    """Labellings (P, d), P <= `budget`, and the logs (P,) of their inverse chances.

    The columns are taken in `order`. A child with less than the share `negligible` of the weight is
    thinned even if the budget has room.
    """
    (g, m, _), d, doubtful = coefficients.shape, order.size, start.doubtful.size
    room = _room(coefficients, table.rows.factors.shape[1], doubtful)
    # A budget's worth of memory is asked for, but only what the particles reach is touched.
    now = _Particles(np.empty((budget, g, doubtful)), np.empty(budget), np.empty(budget))
    then = _Particles(np.empty((budget, g, doubtful)), np.empty(budget), np.empty(budget))
    weights, lineage = np.empty(budget * m), np.empty((budget * d, 2), np.int64)
    for k in range(g):
        copy(now.posteriors[0, k], start.posterior[k])
    now.weights[0], now.corrections[0] = 1.0, 1.0
    ends, count = np.empty(d + 1, np.int64), 1
    ends[0] = 0
    for step in range(d):
        j, children, kept = order[step], weights[: count * m], lineage[ends[step] :]
        # A column that the guide is sure of, with reason, tells the rows nothing new.
        is_settled = (
            start.doubts[j] < SETTLED * negligible
            and start.guide[argmax(start.chances[j]), j] > 0.5
        )
        if is_settled:
            for parent in range(count):
                for l in range(m):
                    children[parent * m + l] = now.weights[parent] * start.chances[j, l]
        else:
            _factors(table, coefficients, start, j, room)
            _weigh_children(now, room, children)
        count = _resample(now, children, m, negligible, uniforms[step], kept, then)
        ends[step + 1] = ends[step] + count
        _inherit(now, kept[:count], room, is_settled, then)
        now, then = then, now

    labels, corrections = np.empty((count, d), np.int8), np.empty(count)
    for index in range(count):
        corrections[index], ancestor = np.log(now.corrections[index]), index
        for step in range(d - 1, -1, -1):
            labels[index, order[step]] = lineage[ends[step] + ancestor, 1]
            ancestor = lineage[ends[step] + ancestor, 0]
    return labels, corrections


class _Particles(NamedTuple):
    posteriors: Array  # (budget, g, U)
    weights: Array  # (budget,)
    corrections: Array  # (budget,): inverse chances


@inner
def _weigh_children(parents: _Particles, room: _Room, children: Array) -> None:
    """Each parent's weight times the chance of the column in each group, as shares of the whole."""
    m = room.offsets.size
    for parent in range(children.size // m):
        level = np.log(parents.weights[parent])
        for l in range(m):
            evidence = _log_evidence(parents.posteriors[parent], room.factors[l], room.mixed)
            children[parent * m + l] = level + room.offsets[l] + evidence
    _to_shares(children)


@inner
def _inherit(now: _Particles, kept: Array, room: _Room, is_settled: bool, then: _Particles) -> None:
    """Each kept child's row posteriors, by Bayes's rule."""
    for index in range(len(kept)):
        before, after = now.posteriors[kept[index, 0]], then.posteriors[index]
        if is_settled:
            for k in range(len(before)):
                copy(after[k], before[k])
        else:
            factors, mixed = room.factors[kept[index, 1]], room.mixed
            _mix(before, factors, mixed)
            for k in range(len(before)):
                for i in range(mixed.size):
                    after[k, i] = max(before[k, i] * factors[k, i] / mixed[i], TINY)


@inner
def _factors(table: Packed, coefficients: Array, start: Outset, j: int, room: _Room) -> None:
    """Sets factors[l, k, u] exp(offsets[l]): cell (u, j) in block (k, l), over it in the guide."""
    (g, m, layers), doubts = coefficients.shape, start.doubtful.size
    factors, offsets = room.factors, room.offsets
    for l in range(m):
        offsets[l] = start.offsets[l, j]
    if not doubts:
        return
    read_column(table, j, room.column)
    for r in range(layers):
        for u in range(doubts):
            room.cells[0, r, u] = room.column[r, start.doubtful[u]]
    for l in range(m):
        for k in range(g):
            for r in range(layers):
                room.coefficients[k, 0, r] = coefficients[k, l, r]
                for other in range(m):
                    room.coefficients[k, 0, r] -= start.guide[other, j] * coefficients[k, other, r]
        offset = offsets[l : l + 1]
        fill_memberships(
            room.cells, room.coefficients, room.no_prior, LOG_TINY, factors[l], offset, room.tiles
        )


@inner
def _log_evidence(posterior: Array, factors: Array, work: Array) -> float:
    """Sum over rows i of log sum over k of posterior[k, i] factors[k, i]."""
    _mix(posterior, factors, work)
    value = 0.0
    for first in range(0, work.size, TILE):
        tile = work[first : first + TILE]
        whole = product(tile)
        if whole > TINY**2:
            value += np.log(whole)
        else:
            for term in tile:
                value += np.log(term)
    return value


@inner
def _mix(posterior: Array, factors: Array, mixed: Array) -> None:
    for i in range(mixed.size):
        mixed[i] = posterior[0, i] * factors[0, i]
    for k in range(1, len(posterior)):
        for i in range(mixed.size):
            mixed[i] += posterior[k, i] * factors[k, i]


@inner
def _to_shares(log_weights: Array) -> None:
    top = -np.inf
    for value in log_weights:
        top = max(top, value)
    for i in range(log_weights.size):
        log_weights[i] = exp(max(log_weights[i] - top, LOG_TINY))
    scale = 1 / total(log_weights)
    for i in range(log_weights.size):
        log_weights[i] *= scale


@inner
def _threshold(weights: Array, budget: int) -> float:
    """The c at which keeping each weight with chance min(weight / c, 1) keeps `budget`."""
    threshold = np.inf
    while weights.size > budget:
        heavy, light = 0, 0.0
        for i in range(weights.size):
            heavy += weights[i] > threshold
            light += weights[i] * (weights[i] <= threshold)
        if heavy >= budget or light / (budget - heavy) >= threshold:
            return threshold
        threshold = light / (budget - heavy)
    return 0.0


@inner
def _resample(
    now: _Particles,
    children: Array,
    m: int,
    negligible: float,
    level: float,
    kept: Array,
    then: _Particles,
) -> int:
    """Keeps the heavy children, and a systematic sample of the light. Gives their number.

    `kept` gets the parent and the group of each, and `then` its weight and correction.
    """
    budget, count = then.weights.size, 0
    threshold = max(_threshold(children, budget), negligible)
    for parent in range(children.size // m):
        for l in range(m):
            weight = children[parent * m + l]
            chance = min(weight / threshold, 1.0)
            level += chance
            if level >= 1 and count < budget:
                kept[count, 0], kept[count, 1] = parent, l
                then.weights[count] = max(weight, threshold)
                then.corrections[count] = now.corrections[parent] / chance
                level, count = level - 1, count + 1
    return count
