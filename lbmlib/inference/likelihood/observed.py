"""The observed log-likelihood, log p(x; theta): a sum over every labelling."""

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array, Seed, finite_log, log_sum_exp
from lbmlib.families import FamilyLike
from lbmlib.inference.cells import Cells, cells_at
from lbmlib.inference.likelihood.modes import Modes, guided_runs
from lbmlib.inference.likelihood.posterior import NUMBERS, Labellings
from lbmlib.inference.vectors import to_weights
from lbmlib.model.parameters import Parameters

# Limits on an exact sum: its labellings, and those times the length of the other side.
BY_DEFAULT, ON_REQUEST = (2**22, 5e8), (2**25, 1e10)
RUNS = 8
FIRST_BUDGET, FIRST_NEGLIGIBLE = 32, 1e-4
THINNING = 1e-2  # of the negligible share, each time that the budget grows
ROUNDING = 1e-15
MOST_NUMBERS = 8_000_000  # row posteriors in one run's particles


class Likelihood(NamedTuple):
    value: float  # log b included; when not exact, exp(value) is what is unbiased
    standard_error: float
    exact: bool
    converged: bool  # whether the error came under the tolerance


def log_likelihood(
    x: Any,
    family: FamilyLike,
    theta: Parameters,
    rng: Seed = None,
    *,
    exact: bool | None = None,
    tolerance: float = 0.01,
    most_particles: int = 8192,
) -> Likelihood:
    """The observed log-likelihood: exact if the shorter side can be enumerated, else estimated.

        log p(x; theta) = log sum over every (z, w) of p(x, z, w; theta)

    Parameters
    ----------
    x : array or sparse matrix of shape (n, d)
        The table, with NaN for a missing cell.
    family : str, dict or Family
        The law of a cell.
    theta : Parameters
        The parameter.
    rng : int, numpy.random.Generator or None
        The source of randomness.
    exact : bool or None
        Forces the exact sum, or the estimate by a particle filter.
    tolerance : float
        An estimate raises its number of particles until its standard error is under this.
    most_particles : int
        The limit on that number. If it is not enough, the result warns.

    Returns
    -------
    Likelihood
        The named tuple of `value` (log b included), `standard_error`, `exact` and `converged`.

    Examples
    --------
    >>> theta = lbmlib.Parameters([0.5, 0.5], [1], [[-2], [2]])
    >>> found = lbmlib.log_likelihood([[1]], "bernoulli", theta)
    >>> round(found.value, 4), found.exact
    (-0.6931, True)
    """
    cells, theta = oriented(*cells_at(x, family, theta))
    (n, d), (g, m) = cells.shape, theta.groups
    most_labellings, most_terms = ON_REQUEST if exact else BY_DEFAULT
    if exact is not False and d * math.log(m) <= math.log(min(most_labellings, most_terms / n)):
        return Likelihood(_enumerated(cells, theta), 0.0, True, True)
    if exact:
        raise ValueError(
            f"an exact sum needs {m}^{d} (about 10^{d * math.log10(m):.0f}) labellings of the "
            f"shorter side, times {n}; the limits are {most_labellings:,} labellings and "
            f"{most_terms:.0e} terms. Leave `exact` out to get an estimate."
        )
    limit = max(min(most_particles, MOST_NUMBERS // (g * n)), 1)
    for result in _refinements(cells, theta, limit, np.random.default_rng(rng)):
        if result.standard_error <= tolerance:
            return result
    warnings.warn(
        f"the log-likelihood has a standard error of {result.standard_error:.2g} with "
        f"{limit} particles, above the tolerance {tolerance:g}",
        stacklevel=2,
    )
    return result._replace(converged=False)


def oriented(cells: Cells, theta: Parameters) -> tuple[Cells, Parameters]:
    """The problem turned so that the columns are the side with fewer labellings."""
    (n, d), (g, m) = cells.shape, theta.groups
    return (cells.T, theta.transposed()) if n * math.log(g) < d * math.log(m) else (cells, theta)


def _refinements(
    cells: Cells, theta: Parameters, limit: int, rng: np.random.Generator
) -> Iterator[Likelihood]:
    """Estimates from ever more particles, ever less thinned, up to `limit` of them."""
    modes = Modes(cells, theta, rng)
    budget, negligible = min(FIRST_BUDGET, limit), FIRST_NEGLIGIBLE
    while True:
        drawn = guided_runs(cells, modes.point, modes.guides, budget, RUNS, rng, negligible)
        yield _pooled(*drawn, modes, negligible)
        if budget >= limit:
            return
        budget, negligible = min(4 * budget, limit), negligible * THINNING


def _pooled(drawn: Labellings, run_of: Array, modes: Modes, negligible: float) -> Likelihood:
    """The runs' mean. Its error counts their spread, and what all of them may have dropped."""
    terms = drawn.log_terms(modes.point)
    value = to_weights(terms) - math.log(RUNS)
    ratios = np.maximum(RUNS * np.bincount(run_of, terms, RUNS), 1e-300)  # of each run to the mean
    # The relative error cannot pass 1 however far apart the runs are; that of the logs can. With
    # ddof = 3, error over standard error has variance 1 and not that of Student's t.
    spread = np.array([ratios, np.log(ratios)]).std(1, ddof=3).max()
    missed = np.logaddexp(0, modes.log_missed(drawn) - value)
    unseen = negligible / RUNS  # a share this small is likely to be thinned from every run
    error = math.hypot(spread / math.sqrt(RUNS), missed, unseen, ROUNDING * value)
    return Likelihood(value, error, False, True)


def _enumerated(cells: Cells, theta: Parameters) -> float:
    """Meets in the middle: a row's likelihood is a product of one factor from each half."""
    (n, d), (g, m) = cells.shape, theta.groups
    coefficients = cells.scoring.coefficients(theta.alpha).swapaxes(0, 1).reshape(m * g, -1)
    densities = (coefficients @ cells.sums(np.eye(d))).reshape(d, m, g, n)  # without log b
    log_pi, log_rho = (finite_log(shares) for shares in (theta.pi, theta.rho))
    priors = np.broadcast_to(log_rho, (d, m))
    total = _all_sums(priors[: d // 2])[:, None] + _all_sums(priors[d // 2 :])
    step = max(NUMBERS // max(total.size, g * total.shape[1]), 1)
    for first in range(0, n, step):
        block = densities[..., first : first + step]
        left = _all_sums(block[: d // 2]).transpose(2, 0, 1) + log_pi
        right = _all_sums(block[d // 2 :]).transpose(2, 1, 0)
        total += _log_product(left, right).sum(0)
    return float(log_sum_exp(total)) + cells.log_base


def _all_sums(terms: Array) -> Array:
    """From terms (columns, m, ...), their sum under each labelling: (m^columns, ...)."""
    sums = np.zeros((1, *terms.shape[2:]))
    for column in terms:
        sums = (sums[:, None] + column).reshape(-1, *terms.shape[2:])
    return sums


def _log_product(left: Array, right: Array) -> Array:
    """log(exp(left) @ exp(right)), for stacks of matrices."""
    left_top, right_top = left.max(2, keepdims=True), right.max(1, keepdims=True)
    product = np.exp(left - left_top) @ np.exp(right - right_top)
    if product.min() > 1e-290:
        np.log(product, out=product)
        product += left_top
        product += right_top
        return product
    terms = [left[:, :, k, None] + right[:, None, k] for k in range(left.shape[2])]
    return log_sum_exp(np.array(terms), 0)
