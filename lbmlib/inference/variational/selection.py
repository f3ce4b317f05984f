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
from lbmlib.inference.variational.rounds import batch_size
from lbmlib.inference.variational.search import Fit
from lbmlib.inference.variational.starts import Spectrum

SEARCH_ITERATIONS = 20  # a model with groups to spare creeps for long, and gains little
LARGEST_TERM = 1e16  # of a log-likelihood: past it, double precision loses whole nats
NEIGHBOURS = (1, 1), (1, 0), (0, 1), (-1, 0), (0, -1)
PATIENCE = 8  # a climb goes on while this many more of its last gain would beat a rival model
RETRIES = 6  # fruitless rounds of fresh moves after which a small table's climb ends
SMALL = 100_000  # cells up to which a table gets those rounds
# Past so many groups, and so many products in an E step, each move gets a single start.
FEW, COSTLY = 8, 500_000
MOST_FRESH = 1000  # blocks times layers, up to which a larger table's choice gets fresh starts too
LEAPS = (2, 2), (4, 4)  # tried before giving up: some structure shows only with several groups


class Trial(NamedTuple):
    row_clusters: int
    column_clusters: int
    elbo: float
    icl: float


class Aims(NamedTuple):
    """For a search that is one of several, in a model with more to it than groups."""

    start: Fit | None = None  # a known fit to climb from
    afresh: bool = True  # whether to climb from the fewest groups as well
    to_beat: float = -math.inf  # a climb that cannot reach this ICL ends early
    charge: Callable[[Array, Array], float] = lambda rows, columns: 0.0  # taken off ICL
    thorough: bool = True  # whether to try again at the top, and finish from fresh starts too


def icl(cells: Cells, elbo: float, rows: Array, columns: Array) -> float:
    """The integrated completed likelihood. Higher is better."""
    (g, n), (m, d) = rows.shape, columns.shape
    blocks = g * m * cells.family.size
    penalty = (g - 1) * math.log(n) + (m - 1) * math.log(d) + blocks * math.log(cells.observed)
    return float(elbo - entropy(rows) - entropy(columns) - penalty / 2)


def worthwhile(shape: tuple[int, int]) -> float:
    """The gain in nats that is worth another round. A large table's bound creeps up by more."""
    return 1.0 if math.prod(shape) <= SMALL else max(sum(shape) / 200, 1.0)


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
    aims: Aims | None = None,
) -> tuple[Fit, list[Trial]]:
    """Climbs ICL over (g, m) by splits and merges. Gives the best fit and all that was tried."""
    if abs(cells.log_base) > LARGEST_TERM and len(row_range) * len(column_range) > 1:
        raise ValueError(
            f"the values are so large for {cells.family.name} that rounding would choose the "
            "groups: give their numbers, or use the gaussian family"
        )
    start, afresh, to_beat, charge, thorough = aims or Aims()
    climb = Climb(cells, (row_range, column_range), np.random.default_rng(rng), progress, charge)
    if start and climb.allows(*start.theta.groups):
        climb.attempt(*start.theta.groups, [(start.rows, start.columns)], fresh=False)
    if afresh or not climb.trials:
        climb.attempt(row_range[0], column_range[0], [])
    if len(row_range) * len(column_range) == 1:
        return climb.at_given_groups()
    climb.ascend(to_beat, RETRIES if thorough and climb.is_small else 0)
    fit = climb.finished(to_beat if thorough and (afresh or climb.is_small) else math.inf)
    return fit, sorted(climb.trials.values())


class Climb:
    """The best rough optimum met at each (g, m)."""

    def __init__(
        self,
        cells: Cells,
        ranges: tuple[range, range],
        rng: np.random.Generator,
        progress: Callable[[Trial], object],
        charge: Callable[[Array, Array], float],
    ) -> None:
        self.cells, self.rng, self.progress, self.charge = cells, rng, progress, charge
        self.ranges, self.spectrum = ranges, Spectrum(cells, rng)
        self.is_small = math.prod(cells.shape) <= SMALL
        self.enough = worthwhile(cells.shape)
        self.optima: dict[tuple[int, int], Optimum] = {}
        self.trials: dict[tuple[int, int], Trial] = {}

    def allows(self, g: int, m: int) -> bool:
        return g in self.ranges[0] and m in self.ranges[1]

    def is_costly(self, g: int, m: int) -> bool:
        work = g * m * self.cells.layers.count * sum(self.cells.shape)
        return not self.is_small and g + m > FEW and work > COSTLY

    @property
    def best(self) -> Trial:
        return max(self.trials.values(), key=lambda trial: trial.icl)

    def _trial(self, elbo: float, rows: Array, columns: Array) -> Trial:
        value = icl(self.cells, elbo, rows, columns) - self.charge(rows, columns)
        return Trial(len(rows), len(columns), elbo, value)

    def attempt(
        self, g: int, m: int, starts: list[tuple[Array, Array]], fresh: bool = True
    ) -> None:
        cells = self.cells
        if fresh:
            count = max(batch_size(cells, g, m) // 2, 1) if g * m > 1 else 1
            starts = starts + list(zip(*self.spectrum.starts(g, m, count), strict=True))
        rows, columns = map(np.array, zip(*starts, strict=True))
        found = race(cells, rows, columns, most_iterations=SEARCH_ITERATIONS)
        trial = self._trial(found.bound, found.rows, found.columns)
        if (g, m) not in self.trials or trial.icl > self.trials[g, m].icl:
            self.optima[g, m], self.trials[g, m] = found, trial
        self.progress(trial)

    def ascend(self, to_beat: float, most_retries: int) -> None:
        """Moves on from the best so far, until that has failed several times in a row."""
        failures = 0
        while True:
            here = self.best
            g, m = here[:2]
            sides = moves(self.cells, self.optima[g, m].rows, self.optima[g, m].columns)
            self._stride(sides)
            if self.best.icl < here.icl + self.enough:
                self._neighbours(sides, again=failures > 0)
            for more_rows, more_columns in LEAPS:
                leap = (
                    min(g + more_rows, self.ranges[0][-1]),
                    min(m + more_columns, self.ranges[1][-1]),
                )
                if self.best == here and leap not in self.trials and not self.is_costly(g, m):
                    self.attempt(*leap, [])
            gain = self.best.icl - here.icl
            failures = 0 if gain > self.enough else failures + 1
            # Local optima abound where there are many groups, and few cells to each.
            retries = min(most_retries, (g + m) // 3)
            if failures > retries or self.best.icl + PATIENCE * max(gain, 3) < to_beat:
                return

    def _stride(self, sides: tuple[Moves, Moves]) -> None:
        """Halves at once all the groups whose split promises more than ICL charges for it."""
        groups = [len(side.prospects.rows) for side in sides]
        halved = []
        for side, allowed, others in zip(sides, self.ranges, groups[::-1], strict=True):
            rows, halves = side.prospects.rows, side.prospects.halves
            blocks = others * self.cells.family.size * math.log(self.cells.observed) / 2
            excess = side.prospects.split_gains - blocks - math.log(2) * rows.sum(1)
            split = np.argsort(-excess)[: min((excess > 0).sum(), allowed[-1] - len(rows))]
            halved.append(np.vstack([rows, halves[split]]))
            halved[-1][split] -= halves[split]
        g, m = map(len, halved)
        if g + m > sum(groups) + 2 and (g, m) not in self.trials:
            self.attempt(g, m, [(halved[0], halved[1])], fresh=False)

    def _neighbours(self, sides: tuple[Moves, Moves], again: bool) -> None:
        g, m = (len(side.prospects.rows) for side in sides)
        here, is_costly = self.best, self.is_costly(g, m)
        count = 1 if is_costly else batch_size(self.cells, g, m) // 2
        rows, columns = (_resized(side, count, self.rng) for side in sides)
        for more_rows, more_columns in NEIGHBOURS:
            if self.allows(*(there := (g + more_rows, m + more_columns))):
                starts = list(product(rows[more_rows], columns[more_columns]))
                fresh = not is_costly and (again or there not in self.trials)
                self.attempt(*there, starts[:: 1 + len(starts) // 5], fresh)
            if is_costly and self.best.icl > here.icl + self.enough:
                return
        if again:
            swapped = [(moved, columns[0][0]) for moved in sides[0].swaps(2 * count, self.rng)]
            swapped += [(rows[0][0], moved) for moved in sides[1].swaps(2 * count, self.rng)]
            self.attempt(g, m, swapped)

    def at_given_groups(self) -> tuple[Fit, list[Trial]]:
        """With nothing to choose, the bound decides: ICL might prefer a start that lost a group."""
        [(groups, rough)] = self.optima.items()
        fit = search.fit_variational(self.cells, *groups, self.rng, known=rough)
        fit = without_empty_groups(self.cells, fit)
        return fit, [self._trial(fit.elbo, fit.rows, fit.columns)]

    def finished(self, to_beat: float) -> Fit:
        """The climb's fits are rough, so the choice is made among finished ones.

        The first gets fresh starts as well, if it comes near `to_beat`.
        """
        cells, trials = self.cells, self.trials
        finished: dict[tuple[int, int], Fit] = {}
        while (here := self.best[:2]) not in finished:
            rough, is_rival = self.optima[here], trials.pop(here).icl > to_beat - PATIENCE
            fits = [search.finish(cells, rough.rows, rough.columns)]
            affordable = here[0] * here[1] * cells.layers.count <= MOST_FRESH or self.is_small
            if is_rival and affordable and not finished and here != (1, 1):
                fits.append(search.fit_variational(cells, *here, self.rng, known=rough))
            for fit in (without_empty_groups(cells, fit) for fit in fits):
                groups = fit.theta.groups
                trial = self._trial(fit.elbo, fit.rows, fit.columns)
                if groups not in finished or trial.icl > trials[groups].icl:
                    finished[groups], trials[groups] = fit, trial
        return finished[here]


def _resized(side: Moves, count: int, rng: np.random.Generator) -> dict[int, Array]:
    """One side's memberships by their change in the number of groups."""
    same = side.prospects.rows[None]
    return {-1: side.merges(max(count // 2, 1)), 0: same, 1: side.splits(count, rng)}
