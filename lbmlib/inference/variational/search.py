"""Variational EM: coordinate ascent on the mean-field lower bound (the ELBO)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lbmlib.arrays import Array, Seed
from lbmlib.compiled import kernel
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells
from lbmlib.inference.variational import race
from lbmlib.inference.variational.race import MOST_ITERATIONS, Optimum, ascend
from lbmlib.inference.variational.rounds import Rounds
from lbmlib.inference.vectors import argmax, copy, labels_of, zeros
from lbmlib.model.parameters import Parameters

LONG = 10_000  # rows and columns from which plain EM creeps, and would stop nats short
LAST_MOMENTUM = 0.9  # in the last ascent of such a table


@dataclass(frozen=True)
class Fit:
    """An estimate with its memberships, (g, n) and (m, d). `elbo` includes log b."""

    theta: Parameters
    rows: Array
    columns: Array
    elbo: float
    iterations: int = 0
    converged: bool = True

    @classmethod
    def at(
        cls, cells: Cells, rows: Array, columns: Array, iterations: int = 0, converged: bool = True
    ) -> "Fit":
        """The M step and the bound at given memberships."""
        rows, columns = np.ascontiguousarray(rows, float), np.ascontiguousarray(columns, float)
        theta, elbo = steps.estimate(cells, rows, columns)
        return cls(theta, rows, columns, elbo, iterations, converged)

    @cached_property
    def labels(self) -> tuple[Array, Array]:
        return self.rows.argmax(0), self.columns.argmax(0)

    @property
    def has_empty_group(self) -> bool:
        rows, columns = map(np.bincount, self.labels)
        return (np.count_nonzero(rows), np.count_nonzero(columns)) != self.theta.groups


def polish(
    cells: Cells, rows: Array, columns: Array, most_iterations: int = MOST_ITERATIONS
) -> Fit:
    """Ascends from one start to convergence, in double precision. Groups keep their numbers."""
    best = ascend(cells, rows, columns, most_iterations)
    return Fit.at(cells, best.rows, best.columns, best.iterations, best.converged)


def finish(cells: Cells, rows: Array, columns: Array) -> Fit:
    """As `polish`, with the groups numbered by `largest_first`."""
    momentum = LAST_MOMENTUM if sum(cells.shape) >= LONG else 0.0
    best = ascend(cells, rows, columns, MOST_ITERATIONS, momentum)
    rows, columns = largest_first(best.rows), largest_first(best.columns)
    return Fit.at(cells, rows, columns, best.iterations, best.converged)


def fit_variational(
    cells: Cells, g: int, m: int, rng: Seed = None, known: Optimum | None = None
) -> Fit:
    """The best optimum found with g row and m column groups, or `known` if none beats it."""
    rounds = Rounds(cells, g, m, np.random.default_rng(rng))
    best = rounds.best(known and race.entering(cells, known))
    return finish(cells, *race.in_order(cells, best.rows, best.columns))


@kernel
def largest_first(memberships: Array) -> Array:
    """Groups numbered by size, then by first member: the same partition gets the same numbers."""
    (g, n), labels = memberships.shape, labels_of(memberships)
    ranks, ordered = zeros(g), np.empty(memberships.shape)
    for i in range(n):
        ranks[labels[i]] += 1 if ranks[labels[i]] else 2 - (i + 1) / (n + 1)
    for k in range(g):
        group = argmax(ranks)
        copy(ordered[k], memberships[group])
        ranks[group] = -1
    return ordered
