"""Column labellings drawn one column at a time, with Fearnhead and Clifford's optimal resampling.

Each labelling comes with the inverse of its chance of being kept, so a sum over the particles is
unbiased for the sum over all labellings. The weights here only steer: `posterior` computes the
terms of that sum afresh, in double precision.
"""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel
from lbmlib.inference.likelihood.guide import (
    TINY,
    Outset,
    Room,
    log_evidence,
    mix,
    room_for,
    set_factors,
)
from lbmlib.inference.packed import Packed
from lbmlib.inference.vectors import argmax, copy, to_weights

SETTLED = 0.01  # of the negligible share: the doubt under which a column's chances are not updated


class _Particles(NamedTuple):
    posteriors: Array  # (budget, g, U)
    weights: Array  # (budget,)
    corrections: Array  # (budget,): inverse chances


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
    room = room_for(coefficients, table.rows.factors.shape[1], doubtful)
    # A budget's worth of memory is asked for, but only what the particles reach is touched.
    now = _Particles(np.empty((budget, g, doubtful)), np.empty(budget), np.empty(budget))
    then = _Particles(np.empty((budget, g, doubtful)), np.empty(budget), np.empty(budget))
    weights, lineage = np.empty(budget * m), np.empty((budget * d, 2), np.int64)
    for k in range(g):
        copy(now.posteriors[0, k], start.posterior[k])
    now.weights[0], now.corrections[0] = 1.0, 1.0
    ends, count = np.empty(d + 1, np.int64), 1
    ends[0], settled = 0, np.log(SETTLED * negligible)
    for step in range(d):
        j, children, kept = order[step], weights[: count * m], lineage[ends[step] :]
        # A column that the guide is sure of, with reason, tells the rows nothing new.
        is_settled = (
            start.log_doubts[j] < settled and start.guide[argmax(start.chances[j]), j] > 0.5
        )
        if is_settled:
            for parent in range(count):
                for l in range(m):
                    children[parent * m + l] = now.weights[parent] * start.chances[j, l]
        else:
            set_factors(table, coefficients, start, j, room)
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


@inner
def _weigh_children(parents: _Particles, room: Room, children: Array) -> None:
    """Each parent's weight times the chance of the column in each group, as shares of the whole."""
    m = room.offsets.size
    for parent in range(children.size // m):
        level = np.log(parents.weights[parent])
        for l in range(m):
            evidence = log_evidence(parents.posteriors[parent], room.factors[l], room.mixed)
            children[parent * m + l] = level + room.offsets[l] + evidence
    to_weights(children)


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
def _inherit(now: _Particles, kept: Array, room: Room, is_settled: bool, then: _Particles) -> None:
    """Each kept child's row posteriors, by Bayes's rule."""
    for index in range(len(kept)):
        before, after = now.posteriors[kept[index, 0]], then.posteriors[index]
        if is_settled:
            for k in range(len(before)):
                copy(after[k], before[k])
        else:
            factors, mixed = room.factors[kept[index, 1]], room.mixed
            mix(before, factors, mixed)
            for k in range(len(before)):
                for i in range(mixed.size):
                    after[k, i] = max(before[k, i] * factors[k, i] / mixed[i], TINY)
