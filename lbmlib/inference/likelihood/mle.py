"""The maximum-likelihood estimator, by EM on the exact posterior."""

import math
from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array, Seed, one_hot
from lbmlib.families import FamilyLike
from lbmlib.inference.cells import Cells, cells_for
from lbmlib.inference.likelihood import em
from lbmlib.inference.likelihood.modes import guided_runs, mirror_guides
from lbmlib.inference.likelihood.observed import MOST_NUMBERS, oriented
from lbmlib.inference.likelihood.posterior import Labellings, Point
from lbmlib.inference.variational.search import Fit, fit_variational
from lbmlib.inference.variational.starts import Spectrum
from lbmlib.model.parameters import Parameters

NEGLIGIBLE = 1e-4  # the share under which particles are thinned: the likelihood is within 0.01
MOST_DRAWS = 4
MOST_GROUPS = 12
STALE = 0.25  # nats gained since the particles were drawn, past which they are drawn again


class MaximumLikelihood(NamedTuple):
    theta: Parameters
    rows: Array  # posterior memberships (g, n), given the most probable labelling's side
    columns: Array
    log_likelihood: float
    log_likelihood_at_start: float  # from the same labellings, so never higher
    exact: bool
    iterations: int
    converged: bool


def maximum_likelihood(
    x: Any, family: FamilyLike, g: int, m: int, rng: Seed = None, particles: int = 4096
) -> MaximumLikelihood:
    """The maximum-likelihood estimate, by EM on the exact posterior of the labels.

    Parameters
    ----------
    x : array or sparse matrix of shape (n, d)
        The table, with NaN for a missing cell.
    family : str, dict or Family
        The law of a cell.
    g : int
        The number of row groups, up to 12.
    m : int
        The number of column groups, up to 12.
    rng : int, numpy.random.Generator or None
        The source of randomness.
    particles : int
        The labellings that stand for the posterior. The estimate is exact if they cover every
        labelling of the shorter side.

    Returns
    -------
    MaximumLikelihood
        A named tuple with `theta`, `log_likelihood`, `exact`, `converged`, and the memberships
        `rows` (g, n) and `columns` (m, d) at the most probable labelling of the shorter side.

    Examples
    --------
    >>> x = [[9, 8, 0], [7, 9, 1], [0, 1, 8], [1, 0, 9]]
    >>> mle = lbmlib.maximum_likelihood(x, "poisson", 2, 2, rng=0)
    >>> mle.exact, mle.theta.pi.round(2).tolist()
    (True, [0.5, 0.5])
    """
    cells, rng = cells_for(x, family), np.random.default_rng(rng)
    if not (
        1 <= g <= min(cells.shape[0], MOST_GROUPS) and 1 <= m <= min(cells.shape[1], MOST_GROUPS)
    ):
        raise ValueError(
            f"{g} x {m} groups do not suit a table of shape {cells.shape}: each side takes from 1 "
            f"to {MOST_GROUPS}, and no more than it has items"
        )
    mle = fit_mle(cells, fit_variational(cells, g, m, rng), rng, particles, starts=8)
    alpha = cells.family.in_data_units(mle.theta.alpha)
    return mle._replace(theta=Parameters(mle.theta.pi, mle.theta.rho, alpha))


def fit_mle(
    cells: Cells, start: Fit, rng: np.random.Generator, particles: int, starts: int = 0
) -> MaximumLikelihood:
    """EM from the fit `start`; on an exact posterior, from `starts` spectral starts as well."""
    turned, first = oriented(cells, start.theta)
    (n, d), (g, m) = turned.shape, first.groups
    particles = max(min(particles, MOST_NUMBERS // ((g + m) * n)), 1)
    if exact := d * math.log(m) <= math.log(particles) + 1e-9:
        posterior = Labellings.all(turned, m)
        others = zip(*Spectrum(turned, rng).starts(g, m, starts), strict=True) if starts else ()
        # Softened, because EM cannot leave a block mean that is on the boundary.
        thetas = [Fit.at(turned, 0.9 * z + 0.1 / g, 0.9 * w + 0.1 / m).theta for z, w in others]
        ascents = [_ascend(posterior, Point.of(turned, theta)) for theta in [first, *thetas]]
        best, at_start = max(ascents, key=lambda ascent: ascent.value), ascents[0].at_start
        iterations = best.steps
    else:
        theta, columns, iterations = first, start.columns if turned is cells else start.rows, 0
        for draw in range(MOST_DRAWS):
            point = Point.of(turned, theta)
            guides = mirror_guides(turned, point, columns, rng)
            posterior, _ = guided_runs(turned, point, guides, particles, 1, rng, NEGLIGIBLE)
            if not len(posterior.labels):
                posterior = Labellings.draw(turned, theta, particles, rng)
            best = _ascend(posterior, point)
            at_start = posterior.log_likelihood(first) if draw else best.at_start
            iterations += best.steps
            if best.value - best.at_start < STALE:
                break
            theta, columns = best.theta, one_hot(posterior.labels[best.weights.argmax()], m)
        else:
            best = best._replace(converged=False)
    if at_start > best.value:  # by rounding, or because the particles were drawn elsewhere
        best = Ascent(first, *posterior.given(first), at_start, best.steps, best.converged)
    # One labelling, not their average: at a symmetric theta the average would be 1/2 everywhere.
    top = best.weights.argmax()
    theta, sides = best.theta, (best.rows[top].copy(), one_hot(posterior.labels[top], m))
    if turned is not cells:
        theta, sides = theta.transposed(), sides[::-1]
    value = max(best.value, at_start)
    return MaximumLikelihood(theta, *sides, value, at_start, exact, iterations, best.converged)


class Ascent(NamedTuple):
    theta: Parameters
    value: float  # with `weights` and `rows`, what `Labellings.given` says of theta
    weights: Array
    rows: Array
    at_start: float
    steps: int
    converged: bool


def _ascend(posterior: Labellings, start: Point) -> Ascent:
    cells, (g, m, _) = posterior.cells, start.coefficients.shape
    at_start, statistics, steps, converged = em.ascend(
        posterior.tables, cells.scoring.rule(), start
    )
    pi, rho = statistics[:g] / cells.shape[0], statistics[g : g + m] / cells.shape[1]
    theta = Parameters(pi, rho, cells.scoring.best(statistics[g + m :].reshape(g, m, -1)))
    return Ascent(theta, *posterior.given(theta), cells.log_base + at_start, steps, converged)
