"""Column labellings drawn one column at a time, with Fearnhead and Clifford's optimal resampling.

Each labelling comes with the inverse of its chance of being kept, so a sum over the particles is
unbiased for the sum over all labellings. The weights here only steer: `likelihood` computes the
terms of that sum afresh, on the log scale.
"""

import numba
import numpy as np

from lbmlib.arrays import Array

TINY = 1e-150  # floor of factors and row posteriors: a product of two cannot underflow
RUN = 32  # factors multiplied between checks for underflow


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _log_evidence(posterior: Array, factors: Array, work: Array) -> float:
    """Sum over rows i of log sum over k of posterior[k, i] factors[k, i]."""
    g, n = posterior.shape
    for i in range(n):
        work[i] = posterior[0, i] * factors[0, i]
    for k in range(1, g):
        for i in range(n):
            work[i] += posterior[k, i] * factors[k, i]
    whole = 1.0
    for i in range(n):
        whole *= work[i]
    if whole > TINY:
        return np.log(whole)
    total, carried = 0.0, 1.0
    for start in range(0, n, RUN):
        run, product = work[start : start + RUN], 1.0
        for i in range(run.size):
            product *= run[i]
        if product > TINY:
            carried *= product
        else:
            for i in range(run.size):
                total += np.log(run[i])
        if carried < TINY:
            total, carried = total + np.log(carried), 1.0
    return total + np.log(carried)


@numba.njit(cache=True, error_model="numpy")
def _threshold(weights: Array, budget: int) -> float:
    """The c at which keeping each weight with chance min(weight / c, 1) keeps `budget`."""
    threshold = np.inf
    while weights.size > budget:
        heavy, light = 0, 0.0
        for weight in weights:
            if weight > threshold:
                heavy += 1
            else:
                light += weight
        if heavy >= budget or light / (budget - heavy) >= threshold:
            return threshold
        threshold = light / (budget - heavy)
    return 0.0


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _condition(posterior: Array, factors: Array, work: Array, out: Array) -> None:
    g, n = posterior.shape
    work[:] = 0.0
    for k in range(g):
        for i in range(n):
            out[k, i] = posterior[k, i] * factors[k, i]
            work[i] += out[k, i]
    for i in range(n):
        work[i] = 1 / work[i]
    for k in range(g):
        for i in range(n):
            out[k, i] = max(out[k, i] * work[i], TINY)


@numba.njit(cache=True, error_model="numpy")
def advance(
    state: tuple[Array, Array, Array, Array],
    factors: Array,
    offsets: Array,
    first: int,
    order: Array,
    uniforms: Array,
    budget: int,
    negligible: float,
) -> tuple[Array, Array, Array, Array]:
    """Adds the columns `first + order` to each particle.

    The state is row posteriors (P, g, n), labels (P, d), log-weights (P,) and log-corrections (P,).
    `factors` (columns, m, g, n) are cell densities, rescaled by exp(`offsets`) (columns, m). A
    child lighter than `negligible` times the heaviest is thinned even if the budget has room.
    """
    posteriors, labels, log_weights, corrections = state
    _, m, g, n = factors.shape
    work = np.empty(n)
    for j in order:
        weights = np.empty(log_weights.size * m)
        top = -np.inf
        for child in range(weights.size):
            parent, l = divmod(child, m)
            evidence = _log_evidence(posteriors[parent], factors[j, l], work)
            weights[child] = log_weights[parent] + offsets[j, l] + evidence
            top = max(top, weights[child])
        for child in range(weights.size):
            weights[child] = np.exp(weights[child] - top)
        threshold = max(_threshold(weights, budget), negligible)

        kept, count, level = np.empty(weights.size, np.int64), 0, uniforms[j]
        for child in range(weights.size):
            if weights[child] < threshold:
                level += weights[child] / threshold
                if level < 1:
                    continue
                level -= 1
            kept[count] = child
            count += 1

        new_posteriors, new_labels = (
            np.empty((count, g, n)),
            np.empty((count, labels.shape[1]), np.int8),
        )
        log_weights, new_corrections = np.empty(count), np.empty(count)
        for index in range(count):
            parent, l = divmod(kept[index], m)
            weight = max(weights[kept[index]], threshold)
            log_weights[index] = np.log(weight)
            new_corrections[index] = corrections[parent] + np.log(weight / weights[kept[index]])
            _condition(posteriors[parent], factors[j, l], work, new_posteriors[index])
            for column in range(labels.shape[1]):
                new_labels[index, column] = labels[parent, column]
            new_labels[index, first + j] = l
        posteriors, labels, corrections = new_posteriors, new_labels, new_corrections
    return posteriors, labels, log_weights, corrections
