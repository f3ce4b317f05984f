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
    """An n x d matrix, with the labels that it was drawn from."""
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
