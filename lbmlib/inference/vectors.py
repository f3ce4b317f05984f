"""The small loops that every kernel is made of, written so that they compile to vector code."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, leaf, maker

TILE = 128  # items at a time: they stay in cache, and a product of so many shares cannot underflow
LOG_TINY = -345.0  # a product of two such shares cannot underflow either


@inner
def dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(first.size):
        total += first[i] * second[i]
    return total


@inner
def total(values: Array) -> float:
    result = 0.0
    for i in range(values.size):
        result += values[i]
    return result


@inner
def product(values: Array) -> float:
    result = 1.0
    for i in range(values.size):
        result *= values[i]
    return result


@inner
def add_multiple(target: Array, factor: float, values: Array) -> None:
    for i in range(values.size):
        target[i] += factor * values[i]


@inner
def fill(target: Array, value: float) -> None:
    for i in range(target.size):
        target[i] = value


@maker
def zeros(count: int) -> Array:
    """As NumPy's, of which Numba would compile another for each shape."""
    values = np.empty(count)
    fill(values, 0.0)
    return values


@inner
def copy(target: Array, values: Array) -> None:
    for i in range(values.size):
        target[i] = values[i]


@inner
def exp(x: float) -> float:
    """e^x for |x| < 350, as the 1024th power of a Taylor series: the library's is not vectorised.

    The relative error is under 1e-12 where |x| < 100.
    """
    y = x / 1024
    high = 1 / 720 + y * (1 / 5040 + y * (1 / 40320 + y / 362880))
    value = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * high)))))
    for _ in range(10):
        value *= value
    return value


@inner
def normalise(scores: Array, count: int, floor: float, work: Array) -> None:
    """Overwrites scores (g, `count` <= TILE) with memberships in proportion to exp(scores).

    A membership under exp(`floor`) times its item's largest becomes 0. `work` (3, TILE) is left
    with each item's top score, its largest membership, and the mean of its scores less the top.
    """
    top, largest, gaps = work[0, :count], work[1, :count], work[2, :count]
    for i in range(count):
        top[i], largest[i], gaps[i] = scores[0, i], 0.0, 0.0
    for k in range(1, len(scores)):
        for i in range(count):
            top[i] = max(scores[k, i], top[i])
    for k in range(len(scores)):
        own = scores[k]
        for i in range(count):
            gap = max(own[i] - top[i], floor)
            own[i] = weight = exp(gap) * (gap > floor)
            largest[i] += weight
            gaps[i] += weight * gap
    for i in range(count):
        largest[i] = 1 / largest[i]
        gaps[i] *= largest[i]
    for k in range(len(scores)):
        own = scores[k]
        for i in range(count):
            own[i] *= largest[i]


@leaf
def to_weights(logs: Array) -> float:
    """Overwrites logs with their shares of the whole, none under 1e-150. Gives the whole's log."""
    top = -np.inf
    for value in logs:
        top = max(top, value)
    for i in range(logs.size):
        logs[i] = exp(max(logs[i] - top, LOG_TINY))
    whole = total(logs)
    for i in range(logs.size):
        logs[i] /= whole
    return top + np.log(whole)


@inner
def argmax(values: Array) -> int:
    best = 0
    for i in range(values.size):
        best = i if values[i] > values[best] else best
    return best


@maker
def labels_of(memberships: Array) -> Array:
    """Each item's most probable group: (n,) from (g, n)."""
    labels = np.empty(memberships.shape[1], np.int64)
    for i in range(labels.size):
        best = 0
        for k in range(len(memberships)):
            best = k if memberships[k, i] > memberships[best, i] else best
        labels[i] = best
    return labels
