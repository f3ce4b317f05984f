"""Principal axes of a few vectors, for the kernels."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, maker
from lbmlib.inference.vectors import add_multiple, dot, zeros

POWER_STEPS = 12


@maker
def principal_scores(points: Array, count: int) -> Array:
    """The coordinates (count, n) of points (F, n) on their leading principal axes, uncentred."""
    size, n = points.shape
    scatter, axis, image = np.empty((size, size)), np.empty(size), np.empty(size)
    for f in range(size):
        for h in range(f + 1):
            scatter[f, h] = scatter[h, f] = dot(points[f], points[h])
    scores = zeros(count * n).reshape(count, n)
    for rank in range(min(count, size)):
        value = _leading(scatter, axis, image)
        for f in range(size):
            add_multiple(scores[rank], axis[f], points[f])
            add_multiple(scatter[f], -value * axis[f], axis)
    return scores


@inner
def _leading(scatter: Array, axis: Array, image: Array) -> float:
    """Power iteration from the longest coordinate. Writes the axis, and gives its eigenvalue."""
    longest, value = 0, 0.0
    for f in range(axis.size):
        longest = f if scatter[f, f] > scatter[longest, longest] else longest
    for f in range(axis.size):
        axis[f] = f == longest
    for _ in range(POWER_STEPS):
        for f in range(axis.size):
            image[f] = dot(scatter[f], axis)
        value = np.sqrt(dot(image, image))
        for f in range(axis.size):
            axis[f] = image[f] / (value + 1e-300)
    return value
