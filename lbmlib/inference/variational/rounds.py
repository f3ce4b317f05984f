"""The search for the best optimum at given numbers of groups: rounds of fresh starts, and swaps."""

import math
from collections.abc import Sequence

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.cells import Cells
from lbmlib.inference.steps import entropy
from lbmlib.inference.streams import stream_of
from lbmlib.inference.variational import race
from lbmlib.inference.variational.ascent import Start
from lbmlib.inference.variational.crossing import crossed
from lbmlib.inference.variational.moves import prospects_of, shake, swaps
from lbmlib.inference.variational.race import MARGIN, NEAR, NO_SUMS, PATIENCE, UNKNOWN, Optimum
from lbmlib.inference.variational.starts import embed, k_means, rank_of, redrawn

STARTS = 8
BATCH = 4_000_000  # memberships held at once
MOST_ROUNDS, FEW_GROUPS = 10, 5  # a round for each group past the few, while the rounds disagree
WORK = 50_000  # memberships over all rounds: large tables have fewer local optima
UNANIMOUS = 3  # starts of one round
GROUPS_PER_START = 3  # only the tightest runs of k-means are raced: the others seldom win,
FAINT = 0.2  # unless both sides are left with so many nats of entropy for each label
SURPLUS = 10  # groups from which such doubt more likely means that there are too many
MANY_GROUPS, RETRIES = 8, 3  # with so many groups the best optimum gets more tries at swaps
MANY_IF_LARGE = 10  # the same on a table that is not SMALL
DOUBT = 2.0  # nats of entropy past which the labels are drawn again
GROUPS_PER_REDRAWING, SMALL = 10, 100_000  # and a table of up to so many cells gets one more


def batch_size(cells: Cells, g: int, m: int) -> int:
    """The number of starts in a race."""
    return min(max(BATCH // (max(g, m) * sum(cells.shape)), 2), STARTS)


class Rounds:
    """Its optima are as the kernels take them: see `race.entering`."""

    def __init__(self, cells: Cells, g: int, m: int, rng: np.random.Generator) -> None:
        self.cells, self.count, self.stream = cells, batch_size(cells, g, m), stream_of(rng)
        self.g, self.m = race.in_order(cells, g, m)
        self.table, self.rule = race.upright(cells), cells.scoring.rule(rough=True)
        self.terms, self.by_direction = race.screening(cells), cells.effects is not None
        self.is_faint = False  # a start may then creep for long and yet win, so each races alone

    def best(self, known: Optimum | None) -> Optimum:
        """The best of the rounds and, unless the starts were unanimous, of its neighbours."""
        best, unanimous = self._rounds([known] if known else [])
        if unanimous:
            return best
        is_small = math.prod(self.cells.shape) <= SMALL
        if self.g + self.m >= (MANY_GROUPS if is_small else MANY_IF_LARGE):
            for _ in range(RETRIES):
                best = self._escape(best, shaken=True)
        count = self.count if is_small else 2
        for _ in range(is_small + (self.g + self.m) // GROUPS_PER_REDRAWING):
            if entropy(best.rows) + entropy(best.columns) > DOUBT:
                rows = redrawn(best.rows, count, self.stream)
                columns = redrawn(best.columns, count, self.stream)
                best = self._escape(self._race(rows, columns, best), met=[best])
        return best

    def _rounds(self, optima: list[Optimum]) -> tuple[Optimum, bool]:
        """They go on until two agree on the best optimum, or one is unanimous. Gives whether so."""
        g, m, items = self.g, self.m, sum(self.cells.shape)
        points, affordable = self._embedded(), WORK // ((g + m) * items)
        starts = min(max((g + m) // GROUPS_PER_START, UNANIMOUS), self.count)
        if self.by_direction:  # the tightest run may then be one that follows an axis of noise
            starts = self.count
        for _ in range(max(min(g + m - FEW_GROUPS, affordable, MOST_ROUNDS), 1)):
            found = self._from(points, starts)
            doubt = min(entropy(side) / side.shape[1] for side in found[:2])
            if doubt > FAINT and g + m < SURPLUS:
                self.is_faint = True
                points, starts = self._embedded(), self.count
                found = max(found, self._from(points, starts), key=lambda optimum: optimum.bound)
            optima.append(self._escape(found, met=optima))
            best = max(optima, key=lambda optimum: optimum.bound)
            unanimous = found.agreeing >= UNANIMOUS and found.bound > best.bound - MARGIN
            if unanimous or sum(other.bound > best.bound - NEAR for other in optima) > 1:
                break
        return best, unanimous

    def _embedded(self) -> tuple[Array, Array]:
        rank = rank_of(self.g, self.m, self.cells.scoring.size)
        return embed(self.table, self.rule, rank, self.stream)

    def _from(self, points: tuple[Array, Array], starts: int) -> Optimum:
        """The winner among so many starts by k-means."""
        return self._race(
            k_means(points[0], STARTS, starts, self.g, self.by_direction, self.stream),
            k_means(points[1], STARTS, starts, self.m, self.by_direction, self.stream),
        )

    def _race(self, rows: Array, columns: Array, best: Optimum = UNKNOWN) -> Optimum:
        """The winner among these starts, or `best` if that is better."""
        if self.is_faint and len(rows) > 1:
            alone = (
                self._race(tau[None], nu[None], best) for tau, nu in zip(rows, columns, strict=True)
            )
            return max(alone, key=lambda optimum: optimum.bound)
        starts = Start(rows, NO_SUMS), Start(columns, NO_SUMS)
        found = race.run(self.table, self.rule, *starts, self.terms, best)
        return found if best is UNKNOWN or found.bound > best.bound else best

    def _escape(self, best: Optimum, met: Sequence[Optimum] = (), shaken: bool = False) -> Optimum:
        """Leaves a local optimum by splitting one group and merging two, for as long as that helps.

        It stops at an optimum that has been `met`, whose swaps were tried then.
        """
        for _ in range(3 * (self.g + self.m)):
            if any(abs(best.bound - other.bound) < NEAR for other in met):
                break
            enough = best.bound + PATIENCE * self.terms.tolerance
            best = self._swapped(best, enough, shaken)
            if not best.bound >= enough:
                break
        return best

    def _swapped(self, best: Optimum, enough: float, shaken: bool) -> Optimum:
        """Swaps on either side, and then on both unless those have reached `enough`."""
        table, rule, stream = self.table, self.rule, self.stream
        of_rows = prospects_of(table, rule, best.rows, best.columns)
        of_columns = prospects_of(table.T, rule, best.columns, best.rows)
        if shaken:
            shake(of_rows, stream)
            shake(of_columns, stream)
        rows, columns = swaps(of_rows, self.count, stream), swaps(of_columns, self.count, stream)
        if len(rows) or len(columns):
            best = self._race(
                np.concatenate([rows, best.rows[None].repeat(len(columns), 0)]),
                np.concatenate([best.columns[None].repeat(len(rows), 0), columns]),
                best,
            )
        if len(rows) and len(columns) and best.bound < enough:
            # Each races alone: the one that is right starts slowly, and would be dropped.
            for tau, nu in crossed(table, rule, of_rows, of_columns, stream):
                best = self._race(tau[None], nu[None], best)
        return best
