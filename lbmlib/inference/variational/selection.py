"""Choosing the numbers of groups by ICL."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, Seed
from lbmlib.inference.cells import Cells
from lbmlib.inference.steps import entropy
from lbmlib.inference.variational import search
from lbmlib.inference.variational.moves import Moves, moves
from lbmlib.inference.variational.race import Optimum, race
from lbmlib.inference.variational.search import Fit
from lbmlib.inference.variational.starts import Spectrum

SEARCH_ITERATIONS = 20  # a model with groups to spare creeps for long, and gains little
LARGEST_TERM = 1e16  # of a log-likelihood: past it, double precision loses whole nats
NEIGHBOURS = (1, 1), (1, 0), (0, 1), (-1, 0), (0, -1)
LEAPS = (2, 2), (4, 4)  # tried before giving up: some structure shows only with several groups


class Trial(NamedTuple):
    row_clusters: int
    column_clusters: int
    elbo: float
    icl: float


def icl(cells: Cells, elbo: float, rows: Array, columns: Array) -> float:
    """The integrated completed likelihood. Higher is better."""
    (g, n), (m, d) = rows.shape, columns.shape
    blocks = g * m * cells.family.size
    penalty = (g - 1) * math.log(n) + (m - 1) * math.log(d) + blocks * math.log(cells.observed)
    return float(elbo - entropy(rows) - entropy(columns) - penalty / 2)


def without_empty_groups(cells: Cells, fit: Fit) -> Fit:
    """The fit continued with only the groups that are some item's most probable."""
    while fit.has_empty_group:
        kept = (
            memberships[np.unique(labels)]
            for memberships, labels in zip((fit.rows, fit.columns), fit.labels, strict=True)
        )
        rows, columns = (memberships / memberships.sum(0) for memberships in kept)
        fit = search.finish(cells, rows, columns)
    return fit


def select(
    cells: Cells,
    row_range: range,
    column_range: range,
    rng: Seed = None,
    progress: Callable[[Trial], object] = lambda trial: None,
) -> tuple[Fit, list[Trial]]:
    """Climbs ICL over (g, m) by splits and merges. Gives the best fit and all that was tried."""
    if abs(cells.log_base) > LARGEST_TERM:
        raise ValueError(
            f"the values are so large for {cells.family.name} that rounding would choose the "
            "groups: give their numbers, or use the gaussian family"
        )
    rng = np.random.default_rng(rng)
    spectrum = Spectrum(cells, rng)
    optima: dict[tuple[int, int], Optimum] = {}
    trials: dict[tuple[int, int], Trial] = {}

    def attempt(g: int, m: int, starts: list[tuple[Array, Array]]) -> None:
        if (g, m) not in trials:
            starts += zip(*spectrum.starts(g, m, search.batch_size(cells, g, m) // 2), strict=True)
        rows, columns = map(np.array, zip(*starts, strict=True))
        found = race(cells, rows, columns, most_iterations=SEARCH_ITERATIONS)
        trial = Trial(g, m, found.bound, icl(cells, found.bound, found.rows, found.columns))
        if (g, m) not in trials or trial.icl > trials[g, m].icl:
            optima[g, m], trials[g, m] = found, trial
        progress(trial)

    def best() -> tuple[int, int]:
        return max(trials, key=lambda groups: trials[groups].icl)

    attempt(row_range[0], column_range[0], [])
    explored: dict[tuple[int, int], float] = {}
    while trials[here := best()].icl > explored.get(here, -math.inf) + 1:
        explored[here], (g, m) = trials[here].icl, here
        count = search.batch_size(cells, g, m) // 2
        sides = moves(cells, optima[here].rows, optima[here].columns)
        rows, columns = (_resized(side, count, rng) for side in sides)
        for more_rows, more_columns in NEIGHBOURS:
            if g + more_rows in row_range and m + more_columns in column_range:
                starts = list(product(rows[more_rows], columns[more_columns]))
                attempt(g + more_rows, m + more_columns, starts[:: 1 + len(starts) // 5])
        for more_rows, more_columns in LEAPS:
            leap = min(g + more_rows, row_range[-1]), min(m + more_columns, column_range[-1])
            if best() == here and leap not in trials:
                attempt(*leap, [])

    # The search's fits are rough, so the choice is made among finished ones.
    finished: dict[tuple[int, int], Fit] = {}
    while (here := best()) not in finished:
        fresh = search.fit_variational(cells, *here, rng, known=optima[here])
        kept = search.finish(cells, optima[here].rows, optima[here].columns)
        del trials[here]
        for fit in (without_empty_groups(cells, fit) for fit in (fresh, kept)):
            groups = fit.theta.groups
            trial = Trial(*groups, fit.elbo, icl(cells, fit.elbo, fit.rows, fit.columns))
            if groups not in finished or trial.icl > trials[groups].icl:
                finished[groups], trials[groups] = fit, trial
    return finished[here], sorted(trials.values())


def _resized(side: Moves, count: int, rng: np.random.Generator) -> dict[int, Array]:
    """One side's memberships by their change in the number of groups."""
    same = side.prospects.rows[None]
    return {-1: side.merges(max(count // 2, 1)), 0: same, 1: side.splits(count, rng)}
