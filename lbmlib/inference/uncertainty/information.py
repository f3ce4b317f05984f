"""The information in a table at a fit, with its labels known and with them uncertain.

Everything here broadcasts over a leading axis that stacks tables of one size.
"""

from typing import NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family
from lbmlib.inference.cells import Cells
from lbmlib.inference.steps import block_totals
from lbmlib.inference.variational.search import Fit
from lbmlib.model.layout import Layout

LEAST_CELLS = 1e-6  # the weight of an empty block, which keeps its variance finite
FEWEST_CELLS, FEWEST_EVENTS = 5, 1  # below which a block tells nothing of its own spread
NUMBERS = 1_000_000  # scores held at once, for each table


class Moments(NamedTuple):
    """All that the covariances need of a table."""

    rows: Array  # memberships (g, n)
    columns: Array  # (m, d)
    row_sums: Array  # of the layers, over each column group: (m, R, n)
    column_sums: Array  # (g, R, d)
    slopes: Array  # from sums to each block's score: (g, m, size, R)
    weights: Array  # each block's cells: (g, m)
    information: Array  # the variance of each block's score under the model: (g, m, size, size)
    scatter: Array  # its cells' sum of squared scores, which estimates the same

    @classmethod
    def at(cls, cells: Cells, fit: Fit) -> Self:
        alpha, rows, columns = fit.theta.alpha, fit.rows, fit.columns
        if cells.family.can_be_overdispersed:
            row_sums, column_sums, gram = cells.layers.moments(rows, columns)
        else:
            (row_sums, column_sums), gram = cells.layers.both_sums(rows, columns), None
        totals = block_totals(rows, row_sums)
        totals[..., -1] = np.maximum(np.abs(totals[..., -1]), LEAST_CELLS)
        slopes, per_layer = cells.scoring.slopes(alpha), cells.scoring.information(alpha)
        information = (per_layer * totals[:, :, None, None, -per_layer.shape[-1] :]).sum(4)
        scatter = information if gram is None else slopes @ gram @ slopes.mT
        weights = totals[..., -1]
        return cls(rows, columns, row_sums, column_sums, slopes, weights, information, scatter)


def inverse_roots(matrices: Array) -> Array:
    """For each symmetric A, the symmetric W with W W = A^-1."""
    values, vectors = np.linalg.eigh(matrices)
    values = np.maximum(values, 1e-15 * values[..., -1:] + 1e-300)
    return vectors / np.sqrt(values)[..., None, :] @ vectors.mT


def root_above_one(matrices: Array) -> Array:
    """The symmetric root of each matrix, once its eigenvalues are raised to at least 1."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors * np.sqrt(np.maximum(values, 1))[..., None, :] @ vectors.mT


class Whitened(NamedTuple):
    """Scores in units of their standard deviation.

    That of a block with next to no cells, no events or no variance is about 0, and any ratio to it
    is noise. Such a block is not `regular`, and its scores count for little or nothing.
    """

    roots: Array  # information^(-1/2): (g, m, size, size)
    of_scores: Array  # the same, but small where the block is not regular
    regular: Array  # (g, m)
    scatter: Array  # the identity, if the cells vary as the family says or cannot tell
    weights: Array  # the cells of regular blocks

    @classmethod
    def of(cls, moments: Moments, family: Family, alpha: Array) -> Self:
        values, vectors = np.linalg.eigh(moments.information)
        values = np.maximum(values, 1e-15 * values[..., -1:] + 1e-300)
        usable = moments.weights >= FEWEST_CELLS
        if family.discrete:  # the information in a count is its number of events
            least, regular = FEWEST_EVENTS, usable & (values[..., 0] >= FEWEST_EVENTS)
        else:
            least, usable = 0, usable & ~family.on_boundary(alpha)
            regular = usable
        roots = vectors / np.sqrt(values)[..., None, :] @ vectors.mT
        scales = usable[..., None] / np.sqrt(np.maximum(values, least))
        of_scores = vectors * scales[..., None, :] @ vectors.mT
        scatter = of_scores @ moments.scatter @ of_scores
        scatter[~regular] = np.eye(family.size)
        weights = np.where(regular, moments.weights, LEAST_CELLS)
        return cls(roots, of_scores, regular, scatter, weights)


class Squares(NamedTuple):
    """Of the row groups. The columns' have g and m exchanged."""

    sums: Array  # (g, m size, m size): of u_i u_i' over a group, for a row's whitened scores u_i
    sizes: Array  # (g,)


class Observed(NamedTuple):
    information: Array  # (P, P), in units where that of the complete data is the identity
    rows: Squares
    columns: Squares


def observed_information(moments: Moments, whiteners: Array) -> Observed:
    """Louis's identity under the mean-field posterior, with `whiteners` = information^(-1/2):

    observed = complete - sum_i Var(score of row i) - sum_j Var(score of column j),

    each variance being over that row's or column's label alone.
    """
    *stack, g, m, size, _ = moments.slopes.shape
    layout, slopes = Layout(g, m, (size,)), whiteners @ moments.slopes
    positions = np.arange(layout.size)
    # What the label of a row in group k touches: pi_k, and row k of alpha.
    of_rows = np.column_stack([positions[layout.pi], layout.blocks.reshape(g, -1)])
    of_columns = np.column_stack(
        [positions[layout.rho], layout.blocks.swapaxes(0, 1).reshape(m, -1)]
    )
    sides = (
        (of_rows.ravel(), moments.rows, moments.row_sums, slopes),
        (of_columns.ravel(), moments.columns, moments.column_sums, slopes.swapaxes(-4, -3)),
    )
    information = np.tile(np.eye(layout.size), (*stack, 1, 1))
    squares = []
    for touched, memberships, sums, own_slopes in sides:
        variance, own = _score_variance(memberships, sums, own_slopes)
        information[..., touched[:, None], touched] -= variance
        squares.append(own)
    return Observed(information, *squares)


def _score_variance(rows: Array, sums: Array, slopes: Array) -> tuple[Array, Squares]:
    """sum_i Var(u_i), and each group's sum of squared scores.

    In group k, row i has the score u_ik = (1 / sqrt(size of group k), slopes[k] . sums[i]) for
    that group's own parameters, and 0 for the others'. So with tau = `rows`,

    Var(u_i) = blockdiag_k(tau_ik u_ik u_ik') - (tau_ik u_ik)_k (tau_ik u_ik)_k'.
    """
    *stack, g, n = rows.shape
    sizes = np.maximum(rows.sum(-1), 1e-9)
    width = 1 + slopes.shape[-3] * slopes.shape[-2]
    second = np.zeros((*stack, g, width, width))
    variance = np.zeros((*stack, g * width, g * width))
    step = max(NUMBERS // (g * width), 1)
    for first in range(0, n, step):
        items = slice(first, first + step)
        tau = rows[..., None, items]
        scores = np.empty((*stack, g, width, tau.shape[-1]))
        scores[..., 0, :] = 1 / np.sqrt(sizes)[..., None]
        scores[..., 1:, :] = (slopes @ sums[..., None, :, :, items]).reshape(
            *stack, g, width - 1, -1
        )
        weighted = tau * scores
        second += weighted @ scores.mT
        expected = weighted.reshape(*stack, g * width, -1)
        variance -= expected @ expected.mT
    own = np.arange(g * width).reshape(g, width)
    variance[..., own[:, :, None], own[:, None, :]] += second
    return variance, Squares(second[..., 1:, 1:], sizes)
