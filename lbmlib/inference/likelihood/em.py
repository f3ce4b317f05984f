"""EM on weighted labellings, with Varadhan and Roland's squared extrapolation.

The iterates are the expected statistics, not theta, so that a leap cannot leave the natural range:
the row counts (g), the column counts (m) and the block totals (g m R), end to end.
"""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import kernel, maker
from lbmlib.inference.likelihood.posterior import Point, Tables, terms_of
from lbmlib.inference.rule import Rule, maximise
from lbmlib.inference.vectors import TILE, add_multiple, copy, dot, to_weights, total, zeros

TOLERANCE = 1e-8  # nats gained by a step
MOST_CYCLES = 200
FIRST_LEAP, LEAP_FACTOR = 16.0, 4.0  # the limit on a leap, in steps, grows or shrinks by the factor


@kernel
def ascend(tables: Tables, rule: Rule, start: Point) -> tuple[float, Array, int, bool]:
    """The log-likelihood at the start, without log b; the last statistics; steps; convergence."""
    g, m, _ = start.coefficients.shape
    at_start, origin = _expect(tables, start)
    value, scales, limit = at_start, _scales(tables, g), FIRST_LEAP
    for cycle in range(MOST_CYCLES):
        reached, once = _expect(tables, _maximise(rule, origin, g, m))
        if reached - value < TOLERANCE + 1e-14 * abs(value) and not cycle:
            return at_start, origin, 2, True
        value, twice = _expect(tables, _maximise(rule, once, g, m))
        if value - reached < TOLERANCE + 1e-14 * abs(value):
            return at_start, once, 3 * cycle + 3, True
        move, bend = 0.0, 1e-300
        for p in range(origin.size):
            move += ((once[p] - origin[p]) / scales[p]) ** 2
            bend += ((twice[p] - 2 * once[p] + origin[p]) / scales[p]) ** 2
        length = min(max(np.sqrt(move / bend), 1.0), limit)
        # origin + 2 length (once - origin) + length^2 (twice - 2 once + origin)
        leap = zeros(origin.size)
        add_multiple(leap, (1 - length) ** 2, origin)
        add_multiple(leap, 2 * length * (1 - length), once)
        add_multiple(leap, length**2, twice)
        far, beyond = _expect(tables, _maximise(rule, leap, g, m))
        if far >= value:
            origin, limit = beyond, limit * LEAP_FACTOR if length == limit else limit
        else:
            origin, limit = twice, max(length / LEAP_FACTOR, 1.0)
    return at_start, origin, 3 * MOST_CYCLES, False


@maker
def _expect(tables: Tables, point: Point) -> tuple[float, Array]:
    """The E step: log p(x; theta) without log b, and the expected statistics."""
    weights, rows = terms_of(tables, point)
    (g, m, layers), n = point.coefficients.shape, rows.shape[1] // weights.size
    value, statistics = to_weights(weights), zeros(g + m + g * m * layers)
    for p in range(weights.size):
        share = weights[p]
        add_multiple(statistics[g : g + m], share, tables.counts[p])
        for k in range(g):
            own = rows[k, p * n : p * n + n]
            for i in range(n):
                own[i] *= share
    totals = statistics[g + m :].reshape(g, m, layers)
    for first in range(0, rows.shape[1], 8 * TILE):
        for k in range(g):
            own = rows[k, first : first + 8 * TILE]
            statistics[k] += total(own)
            for l in range(m):
                for r in range(layers):
                    totals[k, l, r] += dot(own, tables.sums[l, r, first : first + 8 * TILE])
    return value, statistics


@maker
def _maximise(rule: Rule, statistics: Array, g: int, m: int) -> Point:
    """The M step. A count that a leap has made negative is taken by its size."""
    totals, logs = np.empty(statistics.size - g - m), np.empty(g + m)
    copy(totals, statistics[g + m :])
    coefficients = np.empty((g * m, totals.size // (g * m)))
    maximise(rule, totals.reshape(coefficients.shape), coefficients, np.empty(g * m, np.int64))
    for p in range(g + m):
        logs[p] = abs(statistics[p]) + 1e-300
    for shares in logs[:g], logs[g:]:
        count = total(shares)
        for k in range(shares.size):
            shares[k] = np.log(shares[k] / count)
    return Point(coefficients.reshape(g, m, coefficients.shape[1]), logs[:g], logs[g:])


@maker
def _scales(tables: Tables, g: int) -> Array:
    """What one item adds to each statistic, so that a leap's length depends on no unit."""
    (m, layers, count), parts = tables.sums.shape, len(tables.counts)
    scales = np.empty(g + m + g * m * layers)
    for p in range(scales.size):
        scales[p] = 1.0
    for r in range(layers):
        squares = 1e-300
        for l in range(m):
            squares += dot(tables.sums[l, r, : count // parts], tables.sums[l, r, : count // parts])
        for block in range(g * m):
            scales[g + m + block * layers + r] = np.sqrt(squares * parts / (count * m))
    return scales
