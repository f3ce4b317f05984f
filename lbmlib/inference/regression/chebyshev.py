"""Interpolation of smooth functions of an effect, from their values at a few nodes."""

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from lbmlib.arrays import Array

# So many nodes give exp and the logistic function to about 1e-7 of their largest value.
LEAST_NODES, NODES_PER_UNIT, MOST_NODES = 6, 2, 48


class Chebyshev:
    """Nodes that span the range from `low` to `high`."""

    def __init__(self, low: float, high: float) -> None:
        self.middle, self.half = (high + low) / 2, max((high - low) / 2, 1e-6)
        count = int(min(LEAST_NODES + NODES_PER_UNIT * (high - low), MOST_NODES))
        roots = chebpts1(count)
        self.nodes = self.middle + self.half * roots
        # The polynomials are orthogonal on their roots, so this inverts their matrix.
        self._inverse = chebvander(roots, count - 1).T * (2 / count)
        self._inverse[0] /= 2

    def weights(self, points: Array) -> Array:
        """(points, nodes), such that f(points) = weights @ f(nodes)."""
        angles = np.arccos(np.clip((points - self.middle) / self.half, -1, 1))
        return np.cos(np.outer(angles, np.arange(self.nodes.size))) @ self._inverse
