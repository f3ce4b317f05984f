"""The M step inside the kernels. A model reaches them as data, so a new one compiles nothing."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel
from lbmlib.families.base import TABULATED, TWO_MOMENTS
from lbmlib.inference.vectors import copy

# A block lighter than this many cells is made up to it with average ones. Sums that have been
# updated in single precision leave an emptied block some rounding, which must not pass for data.
LIGHTEST = 1e-3


class Rule(NamedTuple):
    """How to find the coefficients c that maximise c . totals.

    TABULATED: one parameter, with c and its derivative at increasing nodes.
    TWO_MOMENTS: a Gaussian's mean and variance, which is at least `floor`.
    SHARES: the probabilities of unordered levels, each at least `floor`.
    """

    form: int
    table: Array  # (nodes, 1 + 2 R): alpha, c(alpha) and c'(alpha)
    centre: Array  # (R,): layer r has had centre[r] times the weight taken from it
    fallback: Array  # (R,): the totals of one average cell
    floor: float = 0.0
    scale: float = 1.0  # what a cell is worth


@inner
def maximise(rule: Rule, totals: Array, coefficients: Array, nodes: Array) -> float:
    """Writes the best coefficients for totals (blocks, R), and gives the sum of c . totals.

    Each block's alpha takes the place of its first totals. `nodes` is room for an index a block.
    """
    blocks, last = len(totals), totals.shape[1] - 1
    for b in range(blocks):
        weight = abs(totals[b, last])
        # The cells that it lacks wait in `coefficients` until they are needed again.
        lacking = coefficients[b, 0] = max(LIGHTEST - weight / rule.fallback[last], 0.0)
        totals[b, last] = weight
        for r in range(last + 1):
            totals[b, r] += rule.centre[r] * weight + lacking * rule.fallback[r]
    if rule.form == TABULATED:
        _bracket(rule.table, totals, nodes)
    value = 0.0
    for b in range(blocks):
        own, c, alpha, lacking = totals[b], coefficients[b], 0.0, coefficients[b, 0]
        if rule.form == TABULATED:
            alpha = _interpolate(rule.table[nodes[b]], rule.table[nodes[b] + 1], own, c)
        elif rule.form == TWO_MOMENTS:
            _two_moments(own, rule.floor, c)
        else:
            _shares(own, rule.floor, c)
        for r in range(last + 1):
            value += rule.scale * c[r] * (own[r] - lacking * rule.fallback[r])
            own[r] = alpha if rule.form == TABULATED else c[r]
            c[r] *= rule.scale
        for r in range(last):
            c[last] += c[r] * rule.centre[r]
    return value


@inner
def _two_moments(totals: Array, floor: float, c: Array) -> None:
    """alpha = (mean, -1/2) / variance, and -psi."""
    mean = totals[0] / totals[2]
    totals[1] = max(totals[1], totals[2] * mean**2)  # less is rounding, and would pass for a gain
    variance = max(totals[1] / totals[2] - mean**2, floor)
    c[0], c[1], c[2] = (
        mean / variance,
        -0.5 / variance,
        -(mean**2 / variance + np.log(variance)) / 2,
    )


@inner
def _shares(totals: Array, floor: float, c: Array) -> None:
    """Each level's log-odds against the first, and -psi."""
    last, first, others = totals.size - 1, 1.0, 0.0
    for r in range(last):
        first -= totals[r] / totals[last]
        c[r] = max(totals[r] / totals[last], floor)
        others += c[r]
    first = max(first, floor)
    for r in range(last):
        c[r] = np.log(c[r] / first)
    c[last] = np.log(first / (first + others))


@inner
def _slope(node: Array, totals: Array) -> float:
    """The derivative of c . totals, at one row of the table."""
    count = totals.size
    slope = node[1 + count] * totals[0] + node[2 + count] * totals[1]
    for r in range(2, count):
        slope += node[1 + count + r] * totals[r]
    return slope


@inner
def _bracket(table: Array, totals: Array, nodes: Array) -> None:
    """By halves, the last node at which each block's objective rises. The searches overlap."""
    for b in range(len(totals)):
        nodes[b] = 0
    span = len(table) - 1
    while span > 1:
        half = span // 2
        for b in range(len(totals)):
            nodes[b] += half * (_slope(table[nodes[b] + half], totals[b]) > 0)
        span -= half


@inner
def _interpolate(low: Array, high: Array, totals: Array, c: Array) -> float:
    """Between two nodes c is Hermite's cubic. Finds the exact peak of that, and gives its alpha."""
    count, width = totals.size, high[0] - low[0]
    before, after = _slope(low, totals), _slope(high, totals)
    if before <= 0:
        u = 0.0
    elif after >= 0:
        u = 1.0
    else:
        secant = 0.0
        for r in range(count):
            secant += (high[1 + r] - low[1 + r]) * totals[r] / width
        # At the share u of the way, the slope is before + b u + a u^2.
        a = 3 * (before + after) - 6 * secant
        b = after - before - a
        u = min(2 * before / max(np.sqrt(max(b * b - 4 * a * before, 0.0)) - b, 1e-300), 1.0)
    if count == 2 and (before < 0 or after > 0):
        # The mean is past the table's end by rounding, which a huge alpha would turn into a gain.
        end = low if before < 0 else high
        totals[0] = -totals[1] * end[4] / end[3]
    return between(low, high, u, c)


@inner
def between(low: Array, high: Array, u: float, c: Array) -> float:
    """Writes c at the share u of the way from one row of the table to the next. Gives its alpha."""
    count, width = c.size, high[0] - low[0]
    for r in range(count):
        rise = high[1 + r] - low[1 + r]
        bend = (1 - u) * (width * low[1 + count + r] - rise) - u * (
            width * high[1 + count + r] - rise
        )
        c[r] = low[1 + r] + u * (rise + (1 - u) * bend)
    return low[0] + u * width


@kernel
def best_alpha(rule: Rule, totals: Array, size: int) -> tuple[Array, float]:
    """From totals (blocks, R): alpha (blocks, size), and the sum of c(alpha) . totals."""
    work, alpha = np.empty((2, len(totals), totals.shape[1])), np.empty((len(totals), size))
    for b in range(len(totals)):
        copy(work[0, b], totals[b])
    value = maximise(rule, work[0], work[1], np.empty(len(totals), np.int64))
    for b in range(len(totals)):
        copy(alpha[b], work[0, b, :size])
    return alpha, value
