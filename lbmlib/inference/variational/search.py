"""Variational EM: coordinate ascent on the mean-field lower bound (the ELBO)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lbmlib.arrays import Array, Seed
from lbmlib.compiled import kernel
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells
from lbmlib.inference.variational.moves import moves
from lbmlib.inference.variational.race import (
    MARGIN,
    MOST_ITERATIONS,
    NEAR,
    PATIENCE,
    Optimum,
    ascend,
    race,
    screening_tolerance,
)
from lbmlib.inference.variational.starts import Spectrum
from lbmlib.inference.vectors import argmax, copy, labels_of, zeros
from lbmlib.model.parameters import Parameters

STARTS = 8
MOST_ROUNDS = 10  # of fresh starts, while they keep disagreeing
MANY_GROUPS, RETRIES = 8, 3  # with so many groups the best optimum gets more tries at swaps
WORK = 200_000  # memberships over all rounds: large tables have fewer local optima
BATCH = 4_000_000  # memberships held at once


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
        theta, expected = steps.estimate(cells, rows, columns)
        elbo = expected + steps.entropy(rows) + steps.entropy(columns)
        return cls(theta, rows, columns, elbo, iterations, converged)

    @cached_property
    def labels(self) -> tuple[Array, Array]:
        return self.rows.argmax(0), self.columns.argmax(0)

    @property
    def has_empty_group(self) -> bool:
        rows, columns = map(np.bincount, self.labels)
        return (np.count_nonzero(rows), np.count_nonzero(columns)) != self.theta.groups


def batch_size(cells: Cells, g: int, m: int) -> int:
    return min(max(BATCH // (max(g, m) * sum(cells.shape)), 2), STARTS)


def escape(
    cells: Cells,
    best: Optimum,
    rng: np.random.Generator,
    met: Sequence[Optimum] = (),
    shaken: bool = False,
) -> Optimum:
    """Leaves a local optimum by splitting one group and merging two, for as long as that helps.

    It stops at an optimum that has been `met`, whose swaps were tried then.
    """
    g, m = len(best.rows), len(best.columns)
    count = batch_size(cells, g, m)
    for _ in range(3 * (g + m)):
        if any(abs(best.bound - other.bound) < NEAR for other in met):
            break
        sides = moves(cells, best.rows, best.columns)
        moved_rows, moved_columns = (
            (side.shaken(rng) if shaken else side).swaps(count, rng) for side in sides
        )
        if not len(moved_rows) + len(moved_columns):
            break
        rows = np.concatenate([moved_rows, best.rows[None].repeat(len(moved_columns), 0)])
        columns = np.concatenate([best.columns[None].repeat(len(moved_rows), 0), moved_columns])
        found = race(cells, rows, columns, best)
        if found.bound < best.bound + PATIENCE * screening_tolerance(cells):
            return max(found, best, key=lambda optimum: optimum.bound)
        best = found
    return best


def polish(
    cells: Cells, rows: Array, columns: Array, most_iterations: int = MOST_ITERATIONS
) -> Fit:
    """Ascends from one start to convergence, in double precision. Groups keep their numbers."""
    best = ascend(cells, rows, columns, most_iterations)
    return Fit.at(cells, best.rows, best.columns, best.iterations, best.converged)


def finish(cells: Cells, rows: Array, columns: Array) -> Fit:
    """`polish`, with the groups numbered by `largest_first`."""
    best = ascend(cells, rows, columns, MOST_ITERATIONS)
    rows, columns = largest_first(best.rows), largest_first(best.columns)
    return Fit.at(cells, rows, columns, best.iterations, best.converged)


def fit_variational(
    cells: Cells, g: int, m: int, rng: Seed = None, known: Optimum | None = None
) -> Fit:
    """The best optimum found with g row groups and m column groups, or `known` if none beats it.

    Rounds of fresh starts go on until several of them agree.
    """
    rng, count = np.random.default_rng(rng), batch_size(cells, g, m)
    spectrum = Spectrum(cells, rng)
    optima = [known] if known else []
    for _ in range(min(max(WORK // ((g + m) * sum(cells.shape)), 1), MOST_ROUNDS)):
        found = race(cells, *spectrum.starts(g, m, count))
        optima.append(escape(cells, found, rng, optima))
        best = max(optima, key=lambda optimum: optimum.bound)
        repeats = sum(optimum.bound > best.bound - NEAR for optimum in optima)
        unanimous = found.agreeing > 2 and found.bound > best.bound - MARGIN
        if unanimous or repeats > 1:
            break
    if g + m >= MANY_GROUPS and not unanimous:
        for _ in range(RETRIES):
            best = escape(cells, best, rng, shaken=True)
    return finish(cells, best.rows, best.columns)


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
