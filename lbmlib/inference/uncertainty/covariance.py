"""Covariances of the estimate (pi, rho, alpha), in the order of `Parameters.vector`."""

from typing import NamedTuple, cast

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, OneParameterFamily, get_family
from lbmlib.inference.cells import Cells
from lbmlib.inference.steps import EMPTY, block_totals
from lbmlib.inference.variational.search import Fit, polish
from lbmlib.model.parameters import Parameters

LEAST_INFORMATION = 0.02  # share of the complete information that any direction is left with
OVERDISPERSED = 1.2
POOLED_CELLS = 10  # weight of the whole table in a block's dispersion
SIGNIFICANT = 3  # standard errors


class Uncertainty(NamedTuple):
    plug_in: Array  # the paper's, at the estimate
    corrected: Array  # for uncertain labels
    robust: Array  # and for over-dispersion: what intervals use
    information_kept: float  # the least share, over directions, that uncertain labels leave
    dispersion: Array  # (g, m): scatter of the cells over what the family allows
    heterogeneity: tuple[float, float]  # of rows, and of columns, over that of their cells


def theoretical_covariance(family: Family, theta: Parameters, n: int, d: int) -> Array:
    """Proposition 3.1, divided by the squared rates."""
    cells = np.outer(n * theta.pi, d * theta.rho)
    root = _root(theta, n, d, _inverse_roots(family, theta, cells))
    return root @ root.T


def uncertainty(cells: Cells, fit: Fit) -> Uncertainty:
    (g, m), size = fit.theta.groups, cells.family.size
    plain = basis = _Information(cells, fit)
    scatter, cautious = plain.scatter(), fit
    for _ in range(2 if plain.pooled_dispersion(scatter) > OVERDISPERSED else 0):
        # Over-dispersed cells make labels look surer than they are, which biases the fit. A fit
        # that allows for the scatter shows both that bias and how uncertain the labels are.
        wider = _allowing_for(scatter, cells, plain)
        refit = polish(wider, cautious.rows, cautious.columns, most_iterations=30)
        basis, cautious = _Information(wider, refit), Fit.at(cells, refit.rows, refit.columns)
        scatter = _Information(cells, cautious).scatter()
    shift = cautious.theta.vector() - fit.theta.vector()

    # Cells of one row that stray together count for less than independent ones.
    heterogeneity = plain.spreads / max(plain.pooled_dispersion(scatter), 1e-9)
    errors = np.sqrt(2 / np.array([cells.shape[0] * m, cells.shape[1] * g]))
    clustering = 1 + ((heterogeneity - 1) * (heterogeneity > 1 + SIGNIFICANT * errors)).sum()

    weights = plain.weights[..., None, None]
    pooled = (weights * scatter).sum((0, 1)) / weights.sum()
    shrunk = (weights * scatter + POOLED_CELLS * pooled) / (weights + POOLED_CELLS)
    values, vectors = np.linalg.eigh(shrunk)
    inflation = vectors * np.sqrt(np.maximum(values * clustering, 1))[..., None, :] @ vectors.mT
    robust = basis.covariance(_root(fit.theta, *cells.shape, plain.whiteners @ inflation))
    return Uncertainty(
        plain.root @ plain.root.T,
        plain.covariance(plain.root),
        robust + np.outer(shift, shift),
        float(basis.shares.min()),
        np.trace(scatter, axis1=2, axis2=3) / size,
        (float(heterogeneity[0]), float(heterogeneity[1])),
    )


def _allowing_for(scatter: Array, cells: Cells, information: "_Information") -> Cells:
    """The table under a law with that scatter: negative binomial for Poisson, else tempered."""
    if not cells.family.takes_degree_correction or cells.effects:
        return cells.reweighted(temperature=max(information.pooled_dispersion(scatter), 1))
    means = information.means[..., 0]
    excess = (information.weights * means * (scatter[..., 0, 0] - 1)).sum()
    successes = (information.weights * means**2).sum() / max(excess, 1e-6)
    wider = cast(OneParameterFamily, get_family("negative_binomial"))
    return cells.reweighted(family=wider.with_constants(successes=float(successes)))


class _Information:
    """Louis's identity under the mean-field posterior, where the complete information is I.

    The observed information is the complete one less the posterior variance of the score, which
    is summed row by row and column by column.
    """

    def __init__(self, cells: Cells, fit: Fit) -> None:
        theta, (g, m), size = fit.theta, fit.theta.groups, cells.family.size
        self.cells, self.fit, sums = cells, fit, cells.sums(fit.columns)
        self.weights = np.abs(block_totals(fit.rows, sums)[..., -1]) + EMPTY
        self.means = cells.family.mean(theta.alpha).reshape(g, m, size)
        self.whiteners = _inverse_roots(cells.family, theta, self.weights)
        self.root = _root(theta, *cells.shape, self.whiteners)

        place = g + m + np.arange(g * m * size).reshape(g, m, size)
        by_row = np.column_stack([np.arange(g), place.reshape(g, -1)])
        by_column = np.column_stack([g + np.arange(m), place.swapaxes(0, 1).reshape(m, -1)])
        flipped = self.means.swapaxes(0, 1), self.whiteners.swapaxes(0, 1)
        information = np.eye(len(self.root))
        self.spreads = np.array([
            _subtract(information, by_row, fit.rows, sums, self.means, self.whiteners),
            _subtract(information, by_column, fit.columns, cells.T.sums(fit.rows), *flipped),
        ])  # fmt: skip
        self.shares, self.directions = np.linalg.eigh(information)

    def scatter(self) -> Array:
        """The covariance of each block's cells over the family's: (g, m, size, size)."""
        if not self.cells.family.can_be_overdispersed:
            return np.broadcast_to(np.eye(self.cells.family.size), self.whiteners.shape)
        scatter = self.cells.scatter(self.fit.rows, self.fit.columns, self.means)
        return self.whiteners @ scatter @ self.whiteners

    def pooled_dispersion(self, scatter: Array) -> float:
        return float(np.average(scatter.diagonal(0, 2, 3).mean(2), weights=self.weights))

    def covariance(self, root: Array) -> Array:
        factor = root @ self.directions / np.sqrt(np.maximum(self.shares, LEAST_INFORMATION))
        return factor @ factor.T


def _subtract(
    information: Array, places: Array, rows: Array, sums: Array, means: Array, whiteners: Array
) -> float:
    """Takes the rows' share from `information`. Returns the mean square of their scores."""
    g, n = rows.shape
    sizes, squares, flat = np.maximum(rows.sum(1), 1e-9), np.zeros(g), places.ravel()
    step = max(1_000_000 // places.size, 1)
    for first in range(0, n, step):
        part, memberships = sums[..., first : first + step], rows[:, None, first : first + step]
        residuals = whiteners.mT @ (part[:, :-1] - means[..., None] * part[:, -1:])
        residuals = residuals.reshape(g, -1, part.shape[-1])
        squares += (memberships * residuals**2).mean(1).sum(1)
        scores = np.concatenate(
            [np.ones_like(memberships) / np.sqrt(sizes)[:, None, None], residuals], 1
        )
        weighted = scores * memberships
        information[places[:, :, None], places[:, None, :]] -= weighted @ scores.mT
        expected = weighted.reshape(places.size, -1)
        information[np.ix_(flat, flat)] += expected @ expected.T
    return float(squares @ sizes / max(n - g, 1))


def _inverse_roots(family: Family, theta: Parameters, cells: Array) -> Array:
    """For each block, the symmetric W with W W = (its cells times psi'')^-1."""
    variances = family.variance(theta.alpha).reshape(*theta.groups, family.size, family.size)
    values, vectors = np.linalg.eigh(variances)
    values = np.maximum(values, 1e-15 * values[..., -1:]) * np.maximum(cells, 1e-6)[..., None]
    return vectors / np.sqrt(values)[..., None, :] @ vectors.mT


def _root(theta: Parameters, n: int, d: int, whiteners: Array) -> Array:
    """The map from whitened scores to (pi, rho, alpha). Times its transpose, it is Prop. 3.1."""
    g, m = theta.groups
    root = np.zeros((theta.vector().size,) * 2)
    for at, shares, count in (slice(0, g), theta.pi, n), (slice(g, g + m), theta.rho, d):
        root[at, at] = (np.eye(shares.size) - shares[:, None]) * np.sqrt(shares / count)
    place = np.arange(g + m, len(root)).reshape(g, m, -1)
    root[place[..., :, None], place[..., None, :]] = whiteners
    return root
