"""Covariances of the estimate (pi, rho, alpha), in the order of its `Layout`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, OneParameterFamily, get_family
from lbmlib.inference.cells import Cells
from lbmlib.inference.scoring import Canonical, Scoring, Tempered
from lbmlib.inference.uncertainty.information import (
    LEAST_CELLS,
    Moments,
    inverse_roots,
    observed_information,
)
from lbmlib.inference.variational.search import Fit, polish
from lbmlib.model.layout import Layout
from lbmlib.model.parameters import Parameters

LEAST_INFORMATION = 0.02  # share of the complete information that any direction is left with
OVERDISPERSED = 1.2  # a dispersion past which the labels' uncertainty is worked out again
CAUTIOUS_ROUNDS, CAUTIOUS_ITERATIONS = 2, 30  # the refit only has to show the size of a bias
POOLED_CELLS = 10  # weight of the whole table in a block's dispersion
SIGNIFICANT = 3  # standard errors


class Uncertainty(NamedTuple):
    plug_in: Array  # (P, P): the paper's covariance, at the estimate
    corrected: Array  # for uncertain labels
    robust: Array  # and for over-dispersion: what intervals use
    information_kept: Array  # the least share, over directions, that uncertain labels leave
    dispersion: Array  # (g, m): scatter of the cells over what the family allows
    heterogeneity: Array  # (2,): scatter of rows, and of columns, over that of their cells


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


def uncertainty(cells: Cells, fit: Fit) -> Uncertainty:
    return Uncertainty(*(stack[0] for stack in uncertainties([cells], [fit])))


def uncertainties(tables: Sequence[Cells], fits: Sequence[Fit]) -> Uncertainty:
    """The uncertainty of several fits of one shape at once, stacked on a leading axis."""
    layout, (n, d) = fits[0].theta.layout, tables[0].shape
    vectors = np.array([fit.theta.vector() for fit in fits])
    moments = Moments(*map(np.array, zip(*map(Moments.at, tables, fits), strict=True)))
    whiteners = inverse_roots(moments.information)
    observed = observed_information(moments, whiteners)
    root = _root(layout, vectors, n, d, whiteners)
    left = _Remaining(*np.linalg.eigh(observed.information))
    corrected = left.covariance(root)

    scatter, bias = whiteners @ moments.scatter @ whiteners, np.zeros_like(vectors)
    for index in np.flatnonzero(_pooled(scatter, moments.weights) > OVERDISPERSED).tolist():
        cautious = _cautious(tables[index], fits[index], scatter[index], moments.weights[index])
        scatter[index], bias[index] = cautious.scatter, cautious.vector - vectors[index]
        left.shares[index], left.directions[index] = np.linalg.eigh(cautious.information)

    heterogeneity = observed.spreads / np.maximum(_pooled(scatter, moments.weights), 1e-9)[:, None]
    widening = _widening(scatter, moments.weights, _clustering(heterogeneity, layout, n, d))
    robust = left.covariance(_root(layout, vectors, n, d, whiteners @ widening))
    return Uncertainty(
        plug_in=root @ root.mT,
        corrected=corrected,
        robust=robust + bias[:, :, None] * bias[:, None, :],
        information_kept=left.shares.min(-1),
        dispersion=_dispersion(scatter),
        heterogeneity=heterogeneity,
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


def _dispersion(scatter: Array) -> Array:
    """Each block's Pearson dispersion (..., g, m), from whitened scatter (..., size, size)."""
    return scatter.diagonal(0, -2, -1).mean(-1)


def _pooled(scatter: Array, weights: Array) -> Array:
    return (_dispersion(scatter) * weights).sum((-2, -1)) / weights.sum((-2, -1))


def _clustering(heterogeneity: Array, layout: Layout, n: int, d: int) -> Array:
    """The design effect: cells of one row that stray together count for less than independent ones.

    It is 1, plus the excess heterogeneity of each side on which that is significant.
    """
    standard_errors = np.sqrt(2 / np.array([n * layout.m, d * layout.g]))
    significant = heterogeneity > 1 + SIGNIFICANT * standard_errors
    return 1 + ((heterogeneity - 1) * significant).sum(-1)


def _widening(scatter: Array, weights: Array, clustering: Array) -> Array:
    """The root of each block's scatter, shrunk to the table's, times the design effect.

    It never narrows an interval.
    """
    weights = weights[..., None, None]
    pooled = (weights * scatter).sum((1, 2), keepdims=True) / weights.sum((1, 2), keepdims=True)
    shrunk = (weights * scatter + POOLED_CELLS * pooled) / (weights + POOLED_CELLS)
    values, vectors = np.linalg.eigh(shrunk)
    factors = np.sqrt(np.maximum(values * clustering[:, None, None, None], 1))
    return vectors * factors[..., None, :] @ vectors.mT


class _Cautious(NamedTuple):
    vector: Array  # the estimate at its memberships
    scatter: Array  # whitened, at that estimate
    information: Array  # observed, under the wider law


def _cautious(cells: Cells, fit: Fit, scatter: Array, weights: Array) -> _Cautious:
    """A refit that allows for the cells' scatter.

    Over-dispersed cells make labels look surer than they are, which biases the fit. The refit shows
    both that bias and how uncertain the labels are.
    """
    cautious = fit
    for _ in range(CAUTIOUS_ROUNDS):
        wider = replace(cells, scoring=_allowing_for(scatter, weights, cells, fit.theta))
        refit = polish(wider, cautious.rows, cautious.columns, CAUTIOUS_ITERATIONS)
        cautious = Fit.at(cells, refit.rows, refit.columns)
        moments = Moments.at(cells, cautious)
        whiteners = inverse_roots(moments.information)
        scatter = whiteners @ moments.scatter @ whiteners
    moments = Moments.at(wider, refit)
    observed = observed_information(moments, inverse_roots(moments.information))
    return _Cautious(cautious.theta.vector(), scatter, observed.information)


def _allowing_for(scatter: Array, weights: Array, cells: Cells, theta: Parameters) -> Scoring:
    """A scoring with that scatter: negative binomial for plain Poisson counts, else tempered."""
    scoring = cells.scoring
    if cells.effects or not (
        isinstance(scoring, Canonical) and cells.family.takes_degree_correction
    ):
        return Tempered(scoring, max(float(_pooled(scatter, weights)), 1))
    # Its variance is mean + mean^2 / successes.
    means = cells.family.mean(theta.alpha)
    excess = (weights * means * (_dispersion(scatter) - 1)).sum()
    successes = float((weights * means**2).sum() / max(excess, 1e-6))
    wider = cast(OneParameterFamily, get_family("negative_binomial"))
    return Canonical(wider.with_constants(successes=successes), scoring.centre, scoring.mean)
