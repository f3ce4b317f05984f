"""The maximum-likelihood estimator, by EM on the exact posterior."""

from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array, Seed, one_hot
from lbmlib.families import FamilyLike
from lbmlib.inference.cells import Cells, cells_for
from lbmlib.inference.likelihood.observed import MOST_NUMBERS, oriented
from lbmlib.inference.likelihood.posterior import Labellings
from lbmlib.inference.variational.search import Fit, fit_variational
from lbmlib.inference.variational.starts import Spectrum
from lbmlib.model.parameters import Parameters

TOLERANCE = 1e-8  # nats gained in a cycle of three EM steps
MOST_CYCLES = 200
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
    mle = fit_mle(cells, fit_variational(cells, g, m, rng).theta, rng, particles, starts=8)
    alpha = cells.family.in_data_units(mle.theta.alpha)
    return mle._replace(theta=Parameters(mle.theta.pi, mle.theta.rho, alpha))


def fit_mle(
    cells: Cells, start: Parameters, rng: np.random.Generator, particles: int, starts: int = 0
) -> MaximumLikelihood:
    """EM from `start`; on an exact posterior, from `starts` spectral starts as well."""
    turned, start = oriented(cells, start)
    (n, d), (g, m) = turned.shape, start.groups
    particles = max(min(particles, MOST_NUMBERS // ((g + m) * n)), 1)
    if exact := d * np.log(m) <= np.log(particles) + 1e-9:
        posterior = Labellings.all(turned, m)
        others = zip(*Spectrum(turned, rng).starts(g, m, starts), strict=True) if starts else ()
        # Softened, because EM cannot leave a block mean that is on the boundary.
        thetas = [Fit.at(turned, 0.9 * z + 0.1 / g, 0.9 * w + 0.1 / m).theta for z, w in others]
        ascents = [_ascend(posterior, theta) for theta in [start, *thetas]]
        theta, _, iterations, converged = max(ascents, key=lambda ascent: ascent[1])
    else:
        theta, iterations = start, 0
        for _ in range(MOST_DRAWS):
            [posterior] = Labellings.draw(turned, theta, particles, 1, rng)
            before = posterior.given(theta)[0]
            theta, after, more, converged = _ascend(posterior, theta)
            iterations += more
            if after - before < STALE:
                break
        else:
            converged = False
    value, at_start = posterior.given(theta)[0], posterior.given(start)[0]
    if at_start > value:
        theta, value = start, at_start
    _, weights, rows = posterior.given(theta)
    # One labelling, not their average: at a symmetric theta the average would be 1/2 everywhere.
    top = weights.argmax()
    sides = rows[top], one_hot(posterior.labels[top], m)
    if turned is not cells:
        theta, sides = theta.transposed(), sides[::-1]
    return MaximumLikelihood(theta, *sides, value, at_start, bool(exact), iterations, converged)


def _ascend(posterior: Labellings, theta: Parameters) -> tuple[Parameters, float, int, bool]:
    """EM with Varadhan and Roland's squared extrapolation, kept only where it gains."""
    cells = posterior.cells

    def step(at: Parameters) -> tuple[float, Parameters]:
        value, weights, rows = posterior.given(at)
        row_counts, column_counts, totals = posterior.expectations(weights, rows)
        shares = row_counts / row_counts.sum(), column_counts / column_counts.sum()
        return value, Parameters(*shares, cells.scoring.best(totals))

    for cycle in range(MOST_CYCLES):
        value, once = step(theta)
        improved, twice = step(once)
        if improved - value < TOLERANCE + 1e-14 * abs(value):
            return once, improved, 3 * cycle + 2, True
        origin = theta.vector()
        move = once.vector() - origin
        bend = twice.vector() - once.vector() - move
        length = np.clip(np.linalg.norm(move) / (np.linalg.norm(bend) + 1e-300), 1, 30)
        leap = origin + 2 * length * move + length**2 * bend
        theta = twice
        if (
            leap[theta.layout.proportions].min() > 0
            and cells.family.admits((far := theta.from_vector(leap)).alpha).all()
        ):
            reached, after = step(far)
            theta = after if reached >= improved else twice
    return theta, improved, 3 * MOST_CYCLES, False
