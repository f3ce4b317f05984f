"""Variational EM: coordinate ascent on the mean-field lower bound (the ELBO)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, Seed, x_log_y
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells
from lbmlib.inference.variational.moves import Moves
from lbmlib.inference.variational.starts import Spectrum
from lbmlib.model.parameters import Parameters

STARTS = 8
MOST_ROUNDS = 10  # of fresh starts, while they keep disagreeing
WORK = 200_000  # memberships over all rounds: large tables have fewer local optima
MOST_ITERATIONS = 500
PATIENCE = 15  # a start stays in the race while this many more of its last gain would win it
MARGIN = 0.1  # nats: closer optima count as the same
BATCH = 4_000_000  # memberships held at once
CREEPING = 0.4  # a start that repeats this share of its last gain gets momentum
MOMENTUM = 0.8

Sides = tuple[Array, Array]


class Optimum(NamedTuple):
    rows: Array
    columns: Array
    bounds: list[float]  # after each iteration
    converged: bool
    agreeing: int  # starts that ended near it

    @property
    def bound(self) -> float:
        return self.bounds[-1]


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
        theta, expected = steps.estimate(cells, rows, columns)
        elbo = expected + float(steps.entropy(rows) + steps.entropy(columns))
        return cls(theta, rows, columns, elbo, iterations, converged)

    @property
    def labels(self) -> tuple[Array, Array]:
        return self.rows.argmax(0), self.columns.argmax(0)

    @property
    def has_empty_group(self) -> bool:
        occupied = tuple(np.count_nonzero(np.bincount(labels)) for labels in self.labels)
        return occupied != self.theta.groups


def _update(cells: Cells, rows: Array, columns: Array, rough: bool) -> tuple[Array, Array]:
    """An M step, then the rows' E step."""
    sums = cells.sums(columns, rough)
    alpha = cells.scoring.best(steps.block_totals(rows, sums), rough)
    terms = cells.scoring.coefficients(alpha)
    return steps.posterior(steps.row_scores(terms, steps.log_shares(rows), sums))


def _iterate(
    cells: Cells, flipped: Cells, rows: Array, columns: Array, rough: bool
) -> tuple[Array, Array, Array]:
    """New memberships for both sides, and the bound that they reach."""
    rows = _update(cells, rows, columns, rough)[0]
    columns, evidence = _update(flipped, columns, rows, rough)
    sizes = rows.sum(2)
    labels = x_log_y(sizes, sizes / cells.shape[0]).sum(1) + steps.entropy(rows)
    return rows, columns, cells.log_base + evidence + labels


def _extrapolated(now: Sides, before: Sides, push: Array) -> Sides:
    if not push.any():
        return now
    rows, columns = (
        np.maximum(new + push[:, None, None] * (new - old), np.exp(steps.FLOOR))
        for new, old in zip(now, before, strict=True)
    )
    return rows, columns


def race(
    cells: Cells,
    starts: Sequence[Sides],
    tolerance: float,
    rough: bool = True,
    to_beat: float = -np.inf,
    most_iterations: int = MOST_ITERATIONS,
) -> Optimum:
    """Ascends from each pair of memberships at once, dropping those that cannot win.

    A `rough` race screens starts, in single precision and with momentum. In an exact one the
    bound never falls.
    """
    rows, columns = (np.array(side) for side in zip(*starts, strict=True))
    flipped, before, push = cells.T, (rows, columns), np.zeros(len(rows))
    bound, gain = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    bounds: list[float] = []
    finishes: list[float] = []
    for _ in range(most_iterations):
        ahead, before = _extrapolated((rows, columns), before, push), (rows, columns)
        rows, columns, reached = _iterate(cells, flipped, *ahead, rough)
        last_gain, gain, bound, leader = gain, reached - bound, reached, reached.argmax()
        bounds.append(bound[leader])
        pace = np.where(push > 0, np.abs(gain), gain)  # an overshoot is not convergence
        alive = bound + PATIENCE * pace > max(bound[leader], to_beat) + MARGIN
        alive[leader] |= pace[leader] > tolerance and bound[leader] > to_beat
        if not alive.any():
            break
        alive[leader] = True
        push = rough * MOMENTUM * (gain > CREEPING * np.maximum(last_gain, 0))
        if not alive.all():
            finishes += bound[~alive].tolist()
            rows, columns, bound, gain, push = (
                v[alive] for v in (rows, columns, bound, gain, push)
            )
            before, leader = (before[0][alive], before[1][alive]), bound.argmax()
    else:
        return Optimum(rows[leader], columns[leader], bounds, False, 0)
    agreeing = sum(finish > bounds[-1] - 5 * MARGIN for finish in [*finishes, *bound])
    return Optimum(rows[leader], columns[leader], bounds, True, agreeing)


def batch_size(cells: Cells, g: int, m: int) -> int:
    return int(np.clip(BATCH // (max(g, m) * sum(cells.shape)), 2, STARTS))


def screening_tolerance(cells: Cells) -> float:
    return 0.01 + 1e-5 * sum(cells.shape)


def escape(cells: Cells, best: Optimum, rng: np.random.Generator) -> Optimum:
    """Leaves a local optimum by splitting one group and merging two, for as long as that helps."""
    g, m = len(best.rows), len(best.columns)
    count, tolerance = batch_size(cells, g, m), screening_tolerance(cells)
    for _ in range(3 * (g + m)):
        rows, columns = best.rows, best.columns
        starts = [(moved, columns) for moved in Moves(cells, rows, columns).swaps(count, rng)]
        starts += [(rows, moved) for moved in Moves(cells.T, columns, rows).swaps(count, rng)]
        if not starts:
            break
        found = race(cells, starts, tolerance, to_beat=best.bound)
        if found.bound < best.bound + PATIENCE * tolerance:
            return max(found, best, key=lambda optimum: optimum.bound)
        best = found
    return best


def polish(
    cells: Cells, rows: Array, columns: Array, most_iterations: int = MOST_ITERATIONS
) -> Fit:
    """Ascends from one start to convergence, in double precision."""
    tolerance = 1e-7 * sum(cells.shape)
    best = race(cells, [(rows, columns)], tolerance, False, most_iterations=most_iterations)
    return Fit.at(cells, best.rows, best.columns, len(best.bounds), best.converged)


def fit_variational(
    cells: Cells, g: int, m: int, rng: Seed = None, known: Optimum | None = None
) -> Fit:
    """The best optimum found with g row groups and m column groups, or `known` if none beats it.

    Rounds of fresh starts go on until several of them agree.
    """
    rng, count = np.random.default_rng(rng), batch_size(cells, g, m)
    spectrum = Spectrum(cells, rng)
    optima = [known] if known else []
    for _ in range(int(np.clip(WORK // ((g + m) * sum(cells.shape)), 1, MOST_ROUNDS))):
        found = race(cells, spectrum.starts(g, m, count), screening_tolerance(cells))
        optima.append(found if found.agreeing == STARTS else escape(cells, found, rng))
        best = max(optima, key=lambda optimum: optimum.bound)
        repeats = sum(optimum.bound > best.bound - 5 * MARGIN for optimum in optima)
        unanimous = found.agreeing > 2 and found.bound > best.bound - MARGIN
        if unanimous or repeats >= (2 if g + m < 8 else 3):
            break
    return polish(cells, best.rows, best.columns)
