"""Links: the scale on which effects and covariates add, and alpha as a function on that scale."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families.curve import stretch

if TYPE_CHECKING:
    from lbmlib.families.one_parameter import OneParameterFamily

KNOT_STEP = 1 / 16  # on the scale of `stretch`: a cubic then errs by about 1e-8
EVEN_STEP = 1 / 32  # between the knots that are kept, on a log or logit scale


class Course(NamedTuple):
    """h and its first two derivatives."""

    alpha: Array
    slope: Array
    bend: Array


class Link:
    """u = g(mean), for means from `low` to `high`, and h(u), the alpha whose mean is g^-1(u).

    identity: u = mean.   log: u = log(mean - low).   logit: u = log((mean - low) / (high - mean)).
    """

    def __init__(self, name: str, family: "OneParameterFamily") -> None:
        from scipy.interpolate import CubicHermiteSpline

        first, last = family.definition["reach"]
        steps = np.linspace(first, last, max(int((last - first) / KNOT_STEP), 400))
        alphas = stretch(steps, *family.natural_range)[0]
        wider = stretch(np.array([first - 5, last + 5]), *family.natural_range)[0]
        with np.errstate(all="ignore"):
            alphas, wider = (
                at[np.isfinite(family.quick_log_partition(at))] for at in (alphas, wider)
            )
        self._alpha_ends = min([alphas[0], *wider]), max([alphas[-1], *wider])
        means = family.mean(alphas)
        # The reach was found at other constants, so the least mean may lie well beyond it.
        with np.errstate(all="ignore"):
            least = np.fmin(means[0], family.mean(self._alpha_ends[0]))
        self.name, self.low, self.high = name, round(float(least), 6), round(means[-1], 6)
        with np.errstate(all="ignore"):
            knots = self.of_mean(means)
        rising = np.isfinite(knots) & (knots > np.fmax.accumulate(np.append(-np.inf, knots[:-1])))
        knots, alphas = knots[rising], alphas[rising]
        slopes = self.mean(knots)[1] / family.variance(alphas)
        middle = slice(knots.size // 4, -knots.size // 4)
        if np.allclose(slopes[middle], slopes[knots.size // 2], 1e-6, 0):  # the canonical link
            nearest = np.abs(knots).argmin() + np.arange(2)  # to 0, so that no digits are lost
            knots, alphas, slopes = (part[nearest] for part in (knots, alphas, slopes))
        spline = CubicHermiteSpline(knots, alphas, slopes)
        self._is_even = knots.size > 2 and name != "identity"
        if (
            self._is_even
        ):  # a division then finds a cell's piece, several times faster than a search
            knots = np.linspace(knots[0], knots[-1], int((knots[-1] - knots[0]) / EVEN_STEP) + 3)
            spline = CubicHermiteSpline(knots, spline(knots), spline(knots, 1))
        self._knots, self._cubics = knots, spline.c
        self.ends = self.of_mean(means[rising][[0, -1]])  # of the u that can be told apart

    def of_mean(self, mean: Array) -> Array:
        """g(mean)."""
        if self.name == "identity":
            return mean
        above = np.log(np.maximum(mean - self.low, 1e-300))
        return above if self.name == "log" else above - np.log(np.maximum(self.high - mean, 1e-300))

    def mean(self, u: Array) -> tuple[Array, Array]:
        """g^-1(u), and its derivative."""
        if self.name == "identity":
            return u, np.ones_like(u)
        odds = np.exp(np.minimum(u, 300))
        if self.name == "log":
            return self.low + odds, odds
        above = (self.high - self.low) * odds / (1 + odds)
        return self.low + above, above / (1 + odds)

    def course(self, u: Array) -> Course:
        """It goes on in a straight line past its knots."""
        knots = self._knots
        if knots.size == 2:
            _, _, slope, start = self._cubics[:, 0]
            return Course(start + slope * (u - knots[0]), np.full_like(u, slope), np.zeros(()))
        inside = np.clip(u, knots[0], knots[-1])
        if self._is_even:
            piece = np.asarray((inside - knots[0]) / (knots[1] - knots[0])).astype(np.intp)
        else:
            piece = knots.searchsorted(inside, "right") - 1
        piece = np.minimum(piece, knots.size - 2)
        cubic, square, linear, constant = (part.take(piece) for part in self._cubics)
        along = inside - knots.take(piece)
        cubic *= along
        slope = (3 * cubic + 2 * square) * along + linear
        alpha = ((cubic + square) * along + linear) * along + constant + slope * (u - inside)
        return Course(np.clip(alpha, *self._alpha_ends), slope, 6 * cubic + 2 * square)

    def alpha(self, u: Array) -> Array:
        return self.course(u).alpha

    def slope(self, u: Array) -> Array:
        return self.course(u).slope
