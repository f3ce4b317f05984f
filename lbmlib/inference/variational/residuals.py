"""How far an item lies from its block, in standard errors, as the starts and the moves see it."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel, maker
from lbmlib.families.base import TABULATED, TWO_MOMENTS
from lbmlib.inference.rule import Rule, maximise
from lbmlib.inference.vectors import copy, dot, zeros

LEAST_CELLS = 1e-3  # added to an item's own, for one that has none in a block


@maker
def residuals_of(rule: Rule, totals: Array, labels: Array, sums: Array) -> Array:
    """Each row's scores in its own group's blocks, over their standard deviations: (m size, n).

    From the blocks' totals (g, m, R), labels (n,) and the rows' sums (m, R, n).
    """
    (m, layers, n) = sums.shape
    slopes, information = score_terms(rule, totals.reshape(-1, layers))
    size = slopes.shape[1]
    residuals, least = np.empty((m * size, n)), np.empty(len(slopes))
    for s in range(size):
        for b in range(len(slopes)):
            least[b] = LEAST_CELLS * cell_variance(rule, information[b, s])
        for l in range(m):
            for i in range(n):
                b, score, variance = labels[i] * m + l, 0.0, 0.0
                for r in range(layers):
                    score += slopes[b, s, r] * sums[l, r, i]
                    variance += information[b, s, r] * sums[l, r, i]
                residuals[l * size + s, i] = score / np.sqrt(abs(variance) + least[b])
    return residuals


@kernel
def cell_slopes(rule: Rule, totals: Array) -> Array:
    """The coefficients (size, R) of a cell's standardised residuals, in a block with `totals`."""
    slopes, information = score_terms(rule, totals.reshape(1, -1))
    for s in range(slopes.shape[1]):
        for r in range(totals.size):
            slopes[0, s, r] /= np.sqrt(cell_variance(rule, information[0, s]))
    return slopes[0]


@inner
def cell_variance(rule: Rule, information: Array) -> float:
    """That of an average cell's score."""
    centring = rule.fallback[-1] * dot(information, rule.centre)
    return abs(dot(information, rule.fallback) - centring) + 1e-300


@maker
def score_terms(rule: Rule, totals: Array) -> tuple[Array, Array]:
    """Each block's scores and their information, as coefficients (blocks, size, R) of the layers.

    They are taken at the alpha that the M step finds for `totals` (blocks, R).
    """
    blocks, layers = totals.shape
    size = 1 if rule.form == TABULATED else layers - 1
    alpha, nodes = np.empty((blocks, layers)), np.empty(blocks, np.int64)
    copy(alpha.reshape(-1), totals.reshape(-1))
    maximise(rule, alpha, np.empty((blocks, layers)), nodes)
    terms = zeros(2 * blocks * size * layers).reshape(2, blocks, size, layers)
    for b in range(blocks):
        slopes, information = terms[0, b], terms[1, b]
        if rule.form == TABULATED:
            low, high = rule.table[nodes[b]], rule.table[nodes[b] + 1]
            _of_cubic(low, high, alpha[b, 0], slopes[0], information[0])
        elif rule.form == TWO_MOMENTS:
            _of_two_moments(alpha[b], slopes, information)
        else:
            _of_shares(alpha[b], slopes, information)
        for s in range(size):
            for own in slopes[s], information[s]:
                own[-1] += dot(own, rule.centre)  # the layers are centred
    return terms[0], terms[1]


@inner
def _of_cubic(low: Array, high: Array, alpha: float, slopes: Array, information: Array) -> None:
    """c'(alpha) and -c''(alpha), between two rows of the rule's table."""
    count, width = slopes.size, high[0] - low[0]
    u = (alpha - low[0]) / width
    for r in range(count):
        secant = (high[1 + r] - low[1 + r]) / width
        before, after = low[1 + count + r] - secant, high[1 + count + r] - secant
        slopes[r] = secant + (1 - u) * (1 - 3 * u) * before + u * (3 * u - 2) * after
        information[r] = (low[1 + count + r] - high[1 + count + r]) / width


@inner
def _of_two_moments(c: Array, slopes: Array, information: Array) -> None:
    """y - mean and (y - mean)^2 - variance, which are uncorrelated."""
    variance = -0.5 / c[1]
    mean = c[0] * variance
    slopes[0, 0], slopes[0, 2] = 1, -mean
    slopes[1, 0], slopes[1, 1], slopes[1, 2] = -2 * mean, 1, mean**2 - variance
    information[0, 2], information[1, 2] = variance, 2 * variance**2


@inner
def _of_shares(c: Array, slopes: Array, information: Array) -> None:
    """Each level's indicator, less its probability."""
    for s in range(len(slopes)):
        share = np.exp(c[s] + c[-1])
        slopes[s, s], slopes[s, -1], information[s, -1] = 1, -share, share * (1 - share)
