"""What a particle filter knows before its first column, and how a column weighs a particle.

A particle's weight is the likelihood of the table with the columns so far at its labels, and the
rest at the memberships of a guide. Without a guide the rest are left out. With one, a particle is
judged by the whole table from the start, so that few are needed.
"""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel, maker
from lbmlib.inference.packed import Packed, read_column, rough_sums
from lbmlib.inference.steps import e_step, fill_memberships
from lbmlib.inference.vectors import (
    LOG_TINY,
    TILE,
    add_multiple,
    argmax,
    fill,
    labels_of,
    product,
    to_weights,
    total,
    zeros,
)

TINY = 1e-150  # floor of the row posteriors: a product of two cannot underflow
CERTAIN = 1e-5  # of the negligible share: a guide with less doubt of a column is taken at its word


class Outset(NamedTuple):
    """What every run from one guide starts with. Only the U rows in doubt are carried along."""

    guide: Array  # (m, d): column memberships, or zeros
    doubtful: Array  # (U,)
    posterior: Array  # (g, U): theirs, under the guide
    offsets: Array  # (m, d): log rho, plus the log-density of each column in the other rows
    chances: Array  # (d, m): of each column's groups, were it the first to be added
    log_doubts: Array  # (d,): of the chance of all but its likeliest group


class Room(NamedTuple):
    """Arrays to work in."""

    factors: Array  # (m, g, U)
    offsets: Array  # (m,)
    mixed: Array  # (U,)
    column: Array
    cells: Array
    coefficients: Array
    no_prior: Array
    tiles: Array


@maker
def room_for(coefficients: Array, n: int, doubtful: int) -> Room:
    g, m, layers = coefficients.shape
    return Room(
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
    room = room_for(coefficients, n, count)
    for j in range(d):
        chances = start.chances[j]
        for l in range(m):
            chances[l] = max(guide[l, j], TINY)
        if total(chances) < 0.5 or _doubt(chances) > CERTAIN * sure:
            set_factors(table, coefficients, start, j, room)
            for l in range(m):
                chances[l] = room.offsets[l] + log_evidence(posterior, room.factors[l], room.mixed)
            to_weights(chances)
        start.log_doubts[j] = np.log(max(_doubt(chances), 1e-16))
    return start


@inner
def _doubt(chances: Array) -> float:
    """The sum of all but the largest."""
    best, others = argmax(chances), 0.0
    for l in range(chances.size):
        others += chances[l] * (l != best)
    return others


@inner
def set_factors(table: Packed, coefficients: Array, start: Outset, j: int, room: Room) -> None:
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
def log_evidence(posterior: Array, factors: Array, work: Array) -> float:
    """Sum over rows i of log sum over k of posterior[k, i] factors[k, i]."""
    mix(posterior, factors, work)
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
def mix(posterior: Array, factors: Array, mixed: Array) -> None:
    for i in range(mixed.size):
        mixed[i] = posterior[0, i] * factors[0, i]
    for k in range(1, len(posterior)):
        for i in range(mixed.size):
            mixed[i] += posterior[k, i] * factors[k, i]
