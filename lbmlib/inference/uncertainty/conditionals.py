"""A block's alpha given its cells: the sampler's counterpart of the M step in `rule`.

The law is the `prior` times exp(c(alpha) . totals), in each of the three forms that a rule has.
"""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner
from lbmlib.families.base import TABULATED, TWO_MOMENTS
from lbmlib.inference.rule import Rule, between
from lbmlib.inference.uncertainty.prior import Prior
from lbmlib.inference.vectors import copy, dot

MOST_SHRINKS = 100  # of a slice, by which it is within rounding of where it began
MOST_SPREAD = 2.0  # cells that the prior spreads over a block's levels, at most half to each


@inner
def gamma(shape: float) -> float:
    return np.random.standard_gamma(shape)


@inner
def draw_alpha(
    rule: Rule, prior: Prior, totals: Array, place: float, alpha: Array, c: Array
) -> float:
    """Writes alpha (size,) and its coefficients c (R,), and overwrites totals (R,).

    With one parameter the draw is a Markov step from a `place` in the table, and gives the next.
    """
    last = totals.size - 1
    for r in range(last + 1):
        totals[r] = rule.scale * totals[r] + prior.totals[r]
    totals[last] = abs(totals[last])
    for r in range(last):
        totals[r] += rule.centre[r] * totals[last]
    if rule.form == TABULATED:
        place = _slice(rule.table, prior.means, totals, place, c)
        node = int(place)
        alpha[0] = between(rule.table[node], rule.table[node + 1], place - node, c)
    else:
        if rule.form == TWO_MOMENTS:
            _normal_inverse_gamma(totals, rule.floor, prior.low, prior.high, c)
        else:
            _dirichlet(totals, c)
        copy(alpha, c[:last])
    for r in range(last):
        c[last] += c[r] * rule.centre[r]
    for r in range(last + 1):
        c[r] *= rule.scale
    return place


@inner
def _slice(table: Array, means: Array, totals: Array, place: float, c: Array) -> float:
    """Neal's slice sampler, shrinking from the whole table, so that it has no step to tune."""
    level = _height(table, means, totals, place, c) + np.log(np.random.random())
    low, high = 0.0, len(table) - 1.0
    for _ in range(MOST_SHRINKS):
        trial = low + (high - low) * np.random.random()
        if _height(table, means, totals, trial, c) >= level:
            return trial
        if trial < place:
            low = trial
        else:
            high = trial
    return place


@inner
def _height(table: Array, means: Array, totals: Array, place: float, c: Array) -> float:
    """The log-density of a place. Between two nodes Jeffreys's mass is (d alpha d psi')^(1/2)."""
    node = int(place)
    between(table[node], table[node + 1], place - node, c)
    area = (table[node + 1, 0] - table[node, 0]) * (means[node + 1] - means[node])
    return dot(c, totals) + np.log(max(area, 1e-300)) / 2


@inner
def _normal_inverse_gamma(totals: Array, floor: float, low: float, high: float, c: Array) -> None:
    """From N cells: variance = squares / chi2(N), then mean ~ N(their mean, variance / N)."""
    cells = totals[2]
    centre = totals[0] / cells
    squares = max(totals[1] - cells * centre**2, 0.0)
    variance = squares / (2 * gamma(cells / 2) + 1e-300)
    variance = max(min(variance, (high - low) ** 2), floor)
    mean = centre + np.sqrt(variance / cells) * np.random.standard_normal()
    mean = min(max(mean, low), high)
    c[0], c[1] = mean / variance, -0.5 / variance
    c[2] = -(mean**2 / variance + np.log(variance)) / 2


@inner
def _dirichlet(totals: Array, c: Array) -> None:
    """The levels' probabilities, as log-odds against the first, and -psi."""
    last = totals.size - 1
    share, first, others = min(MOST_SPREAD / totals.size, 0.5), totals[last], 0.0
    for r in range(last):
        first -= totals[r]
        c[r] = gamma(max(totals[r], 0.0) + share) + 1e-30
        others += c[r]
    first = gamma(max(first, 0.0) + share) + 1e-30
    for r in range(last):
        c[r] = np.log(c[r] / first)
    c[last] = np.log(first / (first + others))
