"""Draws of theta about a fit: the sampler's where the normal law is in doubt, else that law's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family
from lbmlib.inference.cells import Cells
from lbmlib.inference.scoring import Tempered
from lbmlib.inference.uncertainty.chains import FEWEST_DRAWS, MOST_DRAWS, WORK, Diagnostics, sample
from lbmlib.inference.uncertainty.covariance import OVERDISPERSED, Uncertainty
from lbmlib.inference.uncertainty.gibbs import NO_PULLS, Chain, Half, Labels, run
from lbmlib.inference.uncertainty.information import Moments, inverse_roots, root_above_one
from lbmlib.inference.uncertainty.prior import Prior, mean_range
from lbmlib.inference.variational.search import Fit
from lbmlib.model.layout import Layout

SMALL = 50_000  # cells up to which the sampler costs next to nothing
SURE = 0.002  # a share of wrong labels under which a side is as good as known
LARGE_GROUP, LARGE_BLOCK = 10, 50  # members, and cells
JEFFREYS = 0.5  # members that his prior adds to each group
WARM_UP = 20  # draws, with the labels fixed


class Posterior(NamedTuple):
    vectors: Array  # draws of theta (draws, P)
    labels: tuple[Array, Array] | None  # of the rows (draws, n) and columns, if they were sampled
    memberships: tuple[Array, Array]  # (g, n) and (m, d)
    diagnostics: Diagnostics | None


def is_thin(spread: Uncertainty) -> Array:
    """The blocks (g, m) that have too few cells or events for a normal law."""
    return ~spread.regular | (spread.cells < LARGE_BLOCK)


def is_sure(memberships: Array) -> bool:
    return bool(1 - memberships.max(0).mean() <= SURE)


def needs_sampler(fit: Fit, spread: Uncertainty) -> bool:
    """Louis's identity is right if one side is known. A small table is sampled at any doubt."""
    sides = fit.rows, fit.columns
    in_doubt = [not is_sure(side) for side in sides]
    if fit.rows.shape[1] * fit.columns.shape[1] > SMALL:
        return all(in_doubt)
    has_few = any(len(side) > 1 and side.sum(1).min() < LARGE_GROUP for side in sides)
    return any(in_doubt) or has_few or bool(is_thin(spread).any())


def sampled(
    cells: Cells,
    fit: Fit,
    spread: Uncertainty,
    rng: np.random.Generator,
    most_work: float = WORK,
    pulls: tuple[Array, Array] = (NO_PULLS, NO_PULLS),
) -> Posterior:
    """The Gibbs sampler, on cells that are worth less if they are over-dispersed."""
    temperature = float(spread.pooled_dispersion)
    if cells.family.shape or temperature <= OVERDISPERSED:  # a Gaussian fits its own variance
        temperature = 1.0
    cells = replace(cells, scoring=Tempered(cells.scoring, temperature))
    (alpha, rows, columns), diagnostics = sample(cells, fit, rng, most_work, pulls)
    proportions = [
        _dirichlet(np.transpose([(side.drawn == k).sum(1) for k in range(len(side.chances))]), rng)
        for side in (rows, columns)
    ]
    alpha = _stretched(cells, fit.theta.layout, alpha, spread.widened / temperature, spread)
    memberships = _calibrated(cells, rows, fit.rows), _calibrated(cells.T, columns, fit.columns)
    labels = rows.drawn, columns.drawn
    return Posterior(np.hstack([*proportions, alpha]), labels, memberships, diagnostics)


def blurred(
    cells: Cells, fit: Fit, posterior: Posterior, covariance: Array, rng: np.random.Generator
) -> Posterior:
    """With normal errors of that covariance (P, P) added to the draws of alpha."""
    layout, vectors = fit.theta.layout, posterior.vectors.copy()
    errors = _normal_errors(fit, covariance, len(vectors), rng)
    if cells.family.discrete:
        # An error e in a rare event's alpha stands for e times its mean more, not exp(e) times it.
        errors = np.arcsinh(errors)
    vectors[:, layout.alpha] = _moved(
        cells.family, layout.split(vectors)[2], errors, mean_range(cells)
    )
    return posterior._replace(vectors=vectors)


def _normal_errors(fit: Fit, covariance: Array, count: int, rng: np.random.Generator) -> Array:
    """Of alpha: (count, g, m, ...)."""
    at = fit.theta.layout.alpha
    errors = rng.standard_normal((count, fit.theta.alpha.size)) @ symmetric_root(covariance[at, at])
    return errors.reshape(count, *fit.theta.alpha.shape)


def _calibrated(cells: Cells, rows: Labels, variational: Array) -> Array:
    """A row without a cell keeps the fit's proportions, which is what `predict` gives it."""
    weights = cells.sums(np.ones(cells.shape[1]))[-1]
    return np.where(weights > 1e-9 * weights.max(), rows.chances, variational)


def asymptotic(
    cells: Cells, fit: Fit, moments: Moments, spread: Uncertainty, rng: np.random.Generator
) -> Posterior:
    """Draws of the robust covariance, which stay in range.

    They are normal, unless a block is thin. Then they are draws given the memberships, stretched.
    """
    layout, family = fit.theta.layout, cells.family
    if is_thin(spread).any():
        halves = Half(fit.rows, moments.row_sums), Half(fit.columns, moments.column_sums)
        chain = Chain.at(cells.scoring.rule(), fit.theta.alpha, *halves)
        given = run(cells, Prior.of(cells, chain.totals), chain, WARM_UP + MOST_DRAWS, 0, rng).alpha
        alpha = _stretched(cells, layout, given[WARM_UP:], spread.robust, spread)
    else:  # no interval rests on these, so fewer will do
        alpha = _moved(
            family, fit.theta.alpha, _normal_errors(fit, spread.robust, FEWEST_DRAWS, rng)
        )
    proportions = []
    for at, own in (layout.pi, fit.rows), (layout.rho, fit.columns):
        worth = (spread.plug_in[at, at].trace() + 1e-12) / (spread.robust[at, at].trace() + 1e-12)
        proportions.append(_dirichlet(np.tile(worth * own.sum(1), (len(alpha), 1)), rng))
    return Posterior(np.hstack([*proportions, alpha]), None, (fit.rows, fit.columns), None)


def symmetric_root(covariance: Array) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.abs(values)) @ vectors.T


def _dirichlet(sizes: Array, rng: np.random.Generator) -> Array:
    """Proportions given the groups' sizes. The chain's own prior would overstate a rare group."""
    gammas = rng.standard_gamma(sizes + JEFFREYS)
    return gammas / gammas.sum(1, keepdims=True)


def _stretched(
    cells: Cells, layout: Layout, alpha: Array, target: Array, spread: Uncertainty
) -> Array:
    """Draws (draws, g, m, size), widened as `target` (P, P) is wider than the plug-in covariance.

    With S the draws' covariance and V the plug-in one, block by block, a deviation d becomes

        S^(1/2) (V^(-1/2) target V^(-1/2))^(1/2) S^(-1/2) d.

    It gives them as the end of parameter vectors: (draws, K).
    """
    count, blocks = len(alpha), layout.blocks - layout.alpha.start
    whitener = np.zeros((blocks.size, blocks.size))
    roots = inverse_roots(layout.block_covariances(spread.plug_in))
    whitener[blocks[..., :, None], blocks[..., None, :]] = roots * spread.regular[..., None, None]
    factor = root_above_one(whitener @ target[layout.alpha, layout.alpha] @ whitener)

    deviations = np.moveaxis(alpha - alpha.mean(0), 0, -1)
    variances = deviations @ deviations.mT / count
    roots = inverse_roots(variances)
    whitened = (roots @ deviations).reshape(-1, count)
    added = variances @ roots @ (factor @ whitened - whitened).reshape(deviations.shape)
    shape = count, layout.g, layout.m, *cells.family.shape
    added = np.moveaxis(added, -1, 0).reshape(shape)
    return _moved(cells.family, alpha.reshape(shape), added, mean_range(cells))


def _moved(
    family: Family, alpha: Array, steps: Array, means: tuple[float, float] = (-np.inf, np.inf)
) -> Array:
    """alpha + steps as (draws, K).

    A step is left out if it goes over half way to the end of alpha's range, or takes a Gaussian's
    mean outside `means`, where the prior rules it out.
    """
    steps[~family.admits(alpha + 2 * steps)] = 0
    if np.isfinite(means[0]):
        moved = family.mean(alpha + steps)[..., 0]
        steps[(moved < means[0]) | (moved > means[1])] = 0
    return (alpha + steps).reshape(len(steps), -1)
