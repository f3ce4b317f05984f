"""Covariances of the estimate (pi, rho, alpha), in the order of its `Layout`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, OneParameterFamily, get_family
from lbmlib.inference.cells import Cells
from lbmlib.inference.scoring import Canonical, Scoring, Tempered
from lbmlib.inference.uncertainty.information import (
    LEAST_CELLS,
    Moments,
    Whitened,
    inverse_roots,
    observed_information,
)
from lbmlib.inference.uncertainty.scatter import (
    Straying,
    cell_widening,
    dispersion,
    item_widening,
    pooled,
)
from lbmlib.inference.variational.search import Fit, polish
from lbmlib.model.layout import Layout
from lbmlib.model.parameters import Parameters

LEAST_INFORMATION = 0.02  # share of the complete information that any direction is left with
OVERDISPERSED = 1.2  # a dispersion past which the labels' uncertainty is worked out again
CAUTIOUS_ROUNDS, CAUTIOUS_ITERATIONS = 2, 30  # the refit only has to show the size of a bias
SUCCESSES_STEP = 1.1  # a factor: within 5% of the estimate is near enough for that


class Uncertainty(NamedTuple):
    plug_in: Array  # (P, P): the paper's covariance, at the estimate
    corrected: Array  # for uncertain labels
    widened: Array  # for over-dispersion, of cells and of whole rows and columns
    robust: Array  # for both: what asymptotic intervals use
    information_kept: Array  # the least share, over directions, that uncertain labels leave
    cells: Array  # (g, m): what each block weighs
    regular: Array  # (g, m): whether a block has the cells and the events for a normal law
    dispersion: Array  # (g, m): scatter of the cells over what the family allows
    pooled_dispersion: Array
    heterogeneity: Array  # (2,): scatter of rows, and of columns, over that of their cells

    def of(self, table: int) -> "Uncertainty":
        """That of one table of a stack."""
        return Uncertainty(*(stack[table] for stack in self))


def theoretical_covariance(family: Family, theta: Parameters, n: int, d: int) -> Array:
    """Proposition 3.1's covariance for an n x d table: (P, P)."""
    return theoretical_covariances(family, theta.layout, theta.vector(), n, d)


def theoretical_covariances(
    family: Family, layout: Layout, vectors: Array, n: int, d: int
) -> Array:
    """Proposition 3.1 at parameters (..., P). The matrices (..., P, P) have the diagonal blocks

    (Diag(pi) - pi pi') / n,   (Diag(rho) - rho rho') / d,   1 / (n d pi_k rho_l psi''(alpha_kl)).
    """
    pi, rho, alpha = layout.split(vectors)
    cells = np.maximum(n * d * pi[..., :, None] * rho[..., None, :], LEAST_CELLS)
    variances = family.variance(alpha).reshape(*cells.shape, family.size, family.size)
    root = _root(layout, vectors, n, d, inverse_roots(cells[..., None, None] * variances))
    return root @ root.mT


def uncertainty(cells: Cells, fit: Fit, moments: Moments | None = None) -> Uncertainty:
    return uncertainties([cells], [fit], [moments or Moments.at(cells, fit)]).of(0)


def uncertainties(
    tables: Sequence[Cells], fits: Sequence[Fit], known: Sequence[Moments] = ()
) -> Uncertainty:
    """The uncertainty of several fits of one shape at once, stacked on a leading axis."""
    layout, (n, d) = fits[0].theta.layout, tables[0].shape
    vectors = np.array([fit.theta.vector() for fit in fits])
    moments = Moments(*map(np.array, zip(*(known or map(Moments.at, tables, fits)), strict=True)))
    blocks = Whitened.of(moments, tables[0].family, layout.split(vectors)[2])
    observed = observed_information(moments, blocks.of_scores)
    root = _root(layout, vectors, n, d, blocks.roots)
    left = _Remaining(*np.linalg.eigh(observed.information))
    corrected = left.covariance(root)

    scatter, bias = blocks.scatter, np.zeros_like(vectors)
    for index in np.flatnonzero(pooled(scatter, blocks.weights) > OVERDISPERSED).tolist():
        cautious = _cautious(tables[index], fits[index], scatter[index], blocks.weights[index])
        scatter[index], bias[index] = cautious.scatter, cautious.vector - vectors[index]
        left.shares[index], left.directions[index] = np.linalg.eigh(cautious.information)
    bias[:, layout.blocks] *= blocks.regular[..., None]

    of_cells = cell_widening(blocks)
    widened = _root(layout, vectors, n, d, blocks.roots @ of_cells)
    sides = Straying.of_both(observed, of_cells)
    for index in np.flatnonzero(sides[0].is_significant | sides[1].is_significant).tolist():
        of_items = item_widening(sides, index, blocks.regular[index])
        widened[index, :, layout.alpha] = widened[index, :, layout.alpha] @ of_items
    return Uncertainty(
        plug_in=root @ root.mT,
        corrected=corrected,
        widened=widened @ widened.mT,
        robust=left.covariance(widened) + bias[:, :, None] * bias[:, None, :],
        information_kept=left.shares.min(-1),
        cells=moments.weights,
        regular=blocks.regular,
        dispersion=dispersion(scatter),
        pooled_dispersion=pooled(scatter, blocks.weights),
        heterogeneity=np.stack([side.overall for side in sides], -1),
    )


class _Remaining(NamedTuple):
    """The observed information, as shares of the complete one along orthogonal directions."""

    shares: Array
    directions: Array

    def covariance(self, root: Array) -> Array:
        """root information^-1 root'."""
        scales = np.sqrt(np.maximum(self.shares, LEAST_INFORMATION))
        factor = root @ self.directions / scales[..., None, :]
        return factor @ factor.mT


def _root(layout: Layout, vectors: Array, n: int, d: int, whiteners: Array) -> Array:
    """The map (..., P, P) from whitened scores to (pi, rho, alpha), with the labels known."""
    root = np.zeros((*vectors.shape, layout.size))
    for at, items in (layout.pi, n), (layout.rho, d):
        # (I - pi 1') Diag(pi / n)^(1/2), times its transpose, is (Diag(pi) - pi pi') / n.
        shares = vectors[..., at]
        centring = np.eye(shares.shape[-1]) - shares[..., :, None]
        root[..., at, at] = centring * np.sqrt(shares / items)[..., None, :]
    root[..., layout.blocks[..., :, None], layout.blocks[..., None, :]] = whiteners
    return root


class _Cautious(NamedTuple):
    vector: Array  # the estimate at its memberships
    scatter: Array  # whitened, at that estimate
    information: Array  # observed, under the wider law


def _cautious(cells: Cells, fit: Fit, scatter: Array, weights: Array) -> _Cautious:
    """A refit that allows for the cells' scatter.

    Over-dispersed cells make labels look surer than they are, which biases the fit. The refit shows
    both that bias and how uncertain the labels are.
    """
    cautious, family = fit, cells.family
    for _ in range(CAUTIOUS_ROUNDS):
        wider = replace(cells, scoring=_allowing_for(scatter, weights, cells, fit.theta))
        refit = polish(wider, cautious.rows, cautious.columns, CAUTIOUS_ITERATIONS)
        cautious = Fit.at(cells, refit.rows, refit.columns)
        scatter = Whitened.of(Moments.at(cells, cautious), family, cautious.theta.alpha).scatter
    moments = Moments.at(wider, refit)
    observed = observed_information(
        moments, Whitened.of(moments, family, cautious.theta.alpha).of_scores
    )
    return _Cautious(cautious.theta.vector(), scatter, observed.information)


def _allowing_for(scatter: Array, weights: Array, cells: Cells, theta: Parameters) -> Scoring:
    """A scoring with that scatter: negative binomial for plain Poisson counts, else tempered."""
    scoring = cells.scoring
    if cells.effects or not (
        isinstance(scoring, Canonical) and cells.family.takes_degree_correction
    ):
        return Tempered(scoring, max(float(pooled(scatter, weights)), 1))
    # Its variance is mean + mean^2 / successes.
    means = cells.family.mean(theta.alpha)
    excess = (weights * means * (dispersion(scatter) - 1)).sum()
    successes = float((weights * means**2).sum() / max(excess, 1e-6))
    wider = _negative_binomial(round(math.log(successes, SUCCESSES_STEP)))
    return Canonical(wider, scoring.centre, scoring.mean)


@lru_cache(maxsize=8)
def _negative_binomial(steps: int) -> Family:
    """Its successes lie on a grid, because tabulating a family takes longer than ten fits."""
    family = cast(OneParameterFamily, get_family("negative_binomial"))
    return family.with_constants(successes=SUCCESSES_STEP**steps)
