"""A cell's log-density under a link, as a few layers times functions of its block's parameter.

With alpha = h(eta + o), and c the table's overall eta, two truncated SVDs give

    h(eta + o) - h(c + o) = sum_r p_r(eta) A_r(o),
    -psi(h(eta + o))      = sum_r q_r(eta) B_r(o) + q_0(eta).

So the layers are t(x) A_r(o), B_r(o) and 1. A canonical link needs a single A, and Poisson's and
gamma's log links a single B. The logit and the negative binomial need from three to ten.
"""

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from lbmlib.arrays import Array
from lbmlib.families import OneParameterFamily
from lbmlib.families.base import TABULATED
from lbmlib.inference.regression.chebyshev import Chebyshev
from lbmlib.inference.rule import Rule
from lbmlib.inference.scoring import Scoring

TOLERANCE = 3e-3  # of a cell's log-density, as a share of its information or of the root of that
NEAR = 3.0  # blocks further than this from the overall eta are rare, and get a looser tolerance
# The etas that are tabulated, about the overall one: closely where blocks usually lie.
DISTANCES = np.concatenate([np.arange(1, 49) / 8, np.arange(25, 161) / 4])
DISTANCES = np.concatenate([-DISTANCES[::-1], [0], DISTANCES])
GRID = 2048  # values of o between which a layer is linear


class Expansion:
    """The functions A and B, for shifts o like those of `sample`, and their `scoring`."""

    def __init__(
        self, family: OneParameterFamily, mean: float, span: Chebyshev, sample: Array, unit: float
    ) -> None:
        link, self.span = family.link, span
        self.overall = float(np.clip(link.of_mean(np.array(mean)), *link.ends))
        etas = np.unique(np.clip(self.overall + unit * DISTANCES, *link.ends))
        u = span.nodes[:, None] + etas
        (alphas, slopes, _), (means, rates) = link.course(u), link.mean(u)
        reference = link.alpha(span.nodes[:, None] + self.overall)
        information = slopes * rates

        # Errors count by how many cells have that o, against what a cell tells of that eta.
        nearest = np.searchsorted((span.nodes[1:] + span.nodes[:-1]) / 2, sample)
        shares = np.bincount(nearest, minlength=span.nodes.size) / sample.size + 1e-3
        told = shares @ information * unit**2
        told += 0.02 * np.interp(self.overall, etas, told)
        allowed = TOLERANCE * told / (1 + np.sqrt(told))
        allowed *= 1 + ((etas - self.overall) / (NEAR * unit)) ** 4
        size_of_t = np.sqrt(shares @ means**2) + 1e-300

        psi = family.quick_log_partition(alphas)
        self.of_t = _basis((alphas - reference) * size_of_t / allowed, shares)
        self.of_weight = _basis((psi - shares @ psi / shares.sum()) / allowed, shares)
        with_one = np.column_stack([self.of_weight, np.ones(span.nodes.size)])
        on_t, on_weight = (_projector(basis, shares) for basis in (self.of_t, with_one))

        at_zero = link.slope(etas)  # turns derivatives in eta into derivatives in alpha
        self.scoring = Tabulated(
            link.alpha(etas),
            np.vstack([on_t @ (alphas - reference), on_weight @ -psi]).T,
            (np.vstack([on_t @ slopes, on_weight @ (-means * slopes)]) / at_zero).T,
            (on_weight @ information / at_zero**2).T,
        )
        own = link.mean(span.nodes + self.overall)[0]
        average = np.append((shares * own) @ self.of_t, shares @ with_one)
        self.scoring.fallback = average / shares.sum()

        self._grid = np.linspace(-1, 1, GRID) * span.half + span.middle
        on_grid = span.weights(self._grid)
        self._tables = (on_grid @ np.column_stack([self.of_t, self.of_weight])).T.copy()
        self._rises = np.diff(self._tables)

    def functions(self, o: Array, count: int) -> list[Array]:
        """The first `count` of A_1(o), A_2(o), ..., B_1(o), B_2(o), ..."""
        position = np.clip((o - self._grid[0]) / (self._grid[1] - self._grid[0]), 0, GRID - 1.001)
        below = position.astype(np.intp)
        position -= below
        pairs = zip(self._tables[:count], self._rises, strict=False)
        return [table.take(below) + position * rises.take(below) for table, rises in pairs]


def _basis(errors: Array, shares: Array) -> Array:
    """The fewest functions of o (nodes, R) that leave each column of `errors` under 1 in RMS."""
    roots = np.sqrt(shares)[:, None]
    vectors, values, by_eta = np.linalg.svd(roots * errors, full_matrices=False)
    left_out = np.cumsum((values[:, None] * by_eta)[::-1] ** 2, 0)[::-1].max(1)
    return vectors[:, : max(np.count_nonzero(left_out > 1), 1)] / roots


def _projector(basis: Array, shares: Array) -> Array:
    """(R, nodes): from a function's values to its coefficients, by weighted least squares."""
    roots = np.sqrt(shares)
    return np.linalg.pinv(roots[:, None] * basis, rtol=1e-9) * roots


class Tabulated(Scoring):
    """c(alpha) is Hermite's cubic between increasing nodes, as it is in the kernels."""

    fallback: Array  # (R,): the layers of an average cell

    def __init__(self, alphas: Array, values: Array, slopes: Array, information: Array) -> None:
        rising = np.append(True, alphas[1:] > np.maximum.accumulate(alphas)[:-1])
        alphas, values, slopes = alphas[rising], values[rising], slopes[rising]
        self._alphas, self._information = alphas, information[rising]
        self._spline = CubicHermiteSpline(alphas, values, slopes)
        self._table = np.ascontiguousarray(np.column_stack([alphas, values, slopes]))

    def _inside(self, alpha: Array) -> Array:
        return np.clip(alpha, self._alphas[0], self._alphas[-1])

    def coefficients(self, alpha: Array) -> Array:
        return self._spline(self._inside(alpha))

    def slopes(self, alpha: Array) -> Array:
        return self._spline(self._inside(alpha), 1)[..., None, :]

    def information(self, alpha: Array) -> Array:
        position = np.interp(alpha, self._alphas, np.arange(self._alphas.size))
        below = np.minimum(position.astype(int), self._alphas.size - 2)
        low, high = self._information[below], self._information[below + 1]
        return (low + (position - below)[..., None] * (high - low))[..., None, None, :]

    def rule(self, rough: bool = False) -> Rule:
        return Rule(TABULATED, self._table, np.zeros(self.fallback.size), self.fallback, 0.0, 1.0)
