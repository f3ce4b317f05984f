"""Ascents to the peaks of the posterior of the column labels, at a fixed theta."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel, maker
from lbmlib.inference.likelihood.posterior import Point
from lbmlib.inference.packed import Packed, rough_sums
from lbmlib.inference.steps import e_step
from lbmlib.inference.vectors import copy, labels_of, total, zeros

MOST_STEPS, MOST_SOFT_STEPS = 12, 100  # on labels, and on memberships
STILL = 0.005  # a step that ends the latter. Paths to one peak that stop sooner pass for several
DEPTH = 20.0  # nats below the highest peak, past which one gets no guide
HOPELESS = 3 * DEPTH  # a start this far below is not followed
SAME = 0.25  # guides that differ by less in every membership are one


class Visited(NamedTuple):
    labels: Array  # (count, d)
    heights: Array  # log p(x, w; theta) without log b
    stops: Array  # whether EM stays there


@kernel
def climb(table: Packed, point: Point, starts: Array, earlier: Visited) -> Visited:
    """EM on the column labels alone. A path ends where it meets one already taken."""
    count, d = earlier.labels.shape
    room = count + len(starts) * MOST_STEPS + 1
    visited, heights, stops = np.empty((room, d), np.int8), np.empty(room), np.empty(room, np.bool_)
    for index in range(count):
        copy(visited[index], earlier.labels[index])
        heights[index], stops[index] = earlier.heights[index], earlier.stops[index]
    for start in range(len(starts)):
        copy(visited[count], starts[start])
        for _ in range(MOST_STEPS):
            if _place(visited, count) < count:
                break
            columns = zeros(point.log_rho.size * d).reshape(-1, d)
            for j in range(d):
                columns[visited[count, j], j] = 1
            heights[count], moved = _update(table, point, columns, -np.inf)
            copy(visited[count + 1], labels_of(moved))
            stops[count] = _place(visited[count:], 1) == 0
            count += 1
    return Visited(visited[:count], heights[:count], stops[:count])


@kernel
def guides_from(table: Packed, point: Point, starts: Array) -> Array:
    """The distinct mean-field posteriors (count, m, d) that starts, the best first, lead to."""
    guides, count, highest = np.empty(starts.shape), 0, -np.inf
    for start in range(len(starts)):
        columns = starts[start]
        for _ in range(MOST_SOFT_STEPS):
            before = columns
            height, columns = _update(table, point, before, highest - HOPELESS)
            if _distance(before, columns) < STILL:
                break
        is_new = height >= highest - DEPTH or not count
        for other in range(count):
            is_new = is_new and _distance(guides[other], columns) >= SAME
        for l in range(len(columns)):
            copy(guides[count, l], columns[l])
        count, highest = count + is_new, max(highest, height)
    return guides[:count]


@maker
def _update(table: Packed, point: Point, columns: Array, least: float) -> tuple[float, Array]:
    """log p(x, w; theta) without log b, if `columns` is a labelling; and their next memberships.

    Below the height `least` they stay as they are.
    """
    rows, evidence = e_step(rough_sums(table, columns), point.coefficients, point.log_pi, 1)
    (g, m, layers), height = point.coefficients.shape, evidence[0]
    turned = np.empty((m, g, layers))
    for l in range(m):
        height += total(columns[l]) * point.log_rho[l]
        for k in range(g):
            copy(turned[l, k], point.coefficients[k, l])
    if height < least:
        return height, columns
    sums = rough_sums(Packed(table.columns, table.rows, table.units, table.layer_of), rows)
    return height, e_step(sums, turned, point.log_rho, 1)[0]


@inner
def _place(labellings: Array, index: int) -> int:
    """The first labelling that equals the one at `index`."""
    for other in range(index):
        for j in range(labellings.shape[1]):
            if labellings[other, j] != labellings[index, j]:
                break
        else:
            return other
    return index


@inner
def _distance(first: Array, second: Array) -> float:
    largest = 0.0
    for l in range(len(first)):
        for j in range(first.shape[1]):
            largest = max(largest, abs(first[l, j] - second[l, j]))
    return largest
