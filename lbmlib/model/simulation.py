"""Draws from the model."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, Seed
from lbmlib.families import Family, FamilyLike
from lbmlib.model.parameters import Parameters, family_for


class Sample(NamedTuple):
    x: Array
    row_labels: Array
    column_labels: Array


def simulate(family: FamilyLike, theta: Parameters, n: int, d: int, rng: Seed = None) -> Sample:
    """Draws a matrix from the Latent Block Model.

    z_i ~ M(1, pi) and w_j ~ M(1, rho); given them, x_ij is drawn at alpha[z_i, w_j].

    Parameters
    ----------
    family : str, dict or Family
        The law of a cell.
    theta : Parameters
        The parameter.
    n : int
        The number of rows.
    d : int
        The number of columns.
    rng : int, numpy.random.Generator or None
        The source of randomness.

    Returns
    -------
    Sample
        The named tuple of `x` (n, d), `row_labels` (n,) and `column_labels` (d,).

    Examples
    --------
    >>> theta = lbmlib.Parameters([0.4, 0.6], [0.3, 0.7], [[1, 0], [0, 2]])
    >>> x, z, w = lbmlib.simulate("poisson", theta, 30, 20, rng=0)
    >>> x.shape, z.shape, w.shape
    ((30, 20), (30,), (20,))
    """
    family, rng = family_for(family, theta), np.random.default_rng(rng)
    rows, columns = draw_labels(theta.pi, n, rng), draw_labels(theta.rho, d, rng)
    return Sample(draw_cells(family, theta.alpha, rows, columns, rng), rows, columns)


def draw_labels(proportions: Array, size: int, rng: np.random.Generator) -> Array:
    return np.cumsum(proportions[:-1]).searchsorted(rng.random(size), side="right")


def draw_cells(
    family: Family, alpha: Array, rows: Array, columns: Array, rng: np.random.Generator
) -> Array:
    """A matrix given its labels."""
    x = np.empty((rows.size, columns.size))
    for k, l in np.ndindex(alpha.shape[:2]):
        i, j = np.flatnonzero(rows == k), np.flatnonzero(columns == l)
        x[i[:, None], j] = family.sample(alpha[k, l], i.size * j.size, rng).reshape(i.size, j.size)
    return x
