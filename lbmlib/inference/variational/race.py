"""Several starts ascend side by side, and those that cannot win are dropped."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import in_threads, inner, kernel, leaf, threads
from lbmlib.inference.cells import Cells
from lbmlib.inference.packed import Packed
from lbmlib.inference.rule import Rule
from lbmlib.inference.steps import FLOOR
from lbmlib.inference.variational.ascent import Field, Start, field_of, iterate
from lbmlib.inference.vectors import argmax, dot, fill

MOST_ITERATIONS = 500
PATIENCE = 10  # a start stays in the race while this many more of its last gain would win it
MARGIN = 0.1  # nats: closer optima count as the same
NEAR = 0.5  # nats: a start that ends this close to the winner agrees with it
ALIKE = 0.05  # groups whose memberships differ by this share are taken for the same
CREEPING = 0.4  # a start that repeats this share of its last gain gets momentum
MOMENTUM = 0.8
SURVIVING = 0.6  # of the challengers to a known optimum, the share left after each iteration
ROUGH_FLOOR = -7.0  # the log of the least membership in screening
THREADED = 1_000_000  # stored values from which each start repays a thread
RUNNING, STOPPED = -1, -2
NO_MEMBERSHIPS, NO_SUMS = np.empty((0, 0)), np.empty((0, 0, 0))


class Optimum(NamedTuple):
    rows: Array
    columns: Array
    bound: float
    iterations: int
    converged: bool
    agreeing: int  # starts that ended at it


class Terms(NamedTuple):
    """How a race is run."""

    tolerance: float  # the leader stops when it gains less in an iteration
    most_iterations: int
    floor: float
    momentum: float
    to_beat: float = -np.inf  # the bound of a known optimum, without log b
    known_rows: Array = NO_MEMBERSHIPS
    known_columns: Array = NO_MEMBERSHIPS


class Standing(NamedTuple):
    """For each start."""

    bounds: Array  # when it was last judged
    gains: Array  # in the iteration before that
    follows: Array  # RUNNING, STOPPED, or the start that it has merged with


def screening_tolerance(cells: Cells) -> float:
    return 0.01 + 1e-5 * sum(cells.shape)


def race(
    cells: Cells,
    rows: Array,
    columns: Array,
    known: Optimum | None = None,
    most_iterations: int = MOST_ITERATIONS,
) -> Optimum:
    """Screens the starts (starts, g, n) and (starts, m, d), in single precision, with momentum.

    Those that cannot beat the `known` optimum are given up. The starts are overwritten.
    """
    rival = (known.bound - cells.log_base, known.rows, known.columns) if known else ()
    terms = Terms(screening_tolerance(cells), most_iterations, ROUGH_FLOOR, MOMENTUM, *rival)
    starts = Start(rows, NO_SUMS), Start(columns, NO_SUMS)
    return _run(cells, cells.scoring.rule(rough=True), *starts, terms)


def ascend(cells: Cells, rows: Array, columns: Array, most_iterations: int) -> Optimum:
    """Plain coordinate ascent from one start (g, n) and (m, d), in which the bound never falls.

    It starts from sums in double precision, so only their small changes are ever rounded.
    """
    return _run(
        cells,
        cells.scoring.rule(),
        Start(np.array(rows[None], float, order="C"), cells.layers.row_sums(columns)),
        Start(np.array(columns[None], float, order="C"), cells.layers.column_sums(rows)),
        Terms(1e-7 * sum(cells.shape), most_iterations, FLOOR, 0.0),
    )


def _run(cells: Cells, rule: Rule, rows: Start, columns: Start, terms: Terms) -> Optimum:
    table, (n, d) = cells.layers.packed, cells.shape
    run = _race_in_threads if table.rows.values.size >= THREADED and threads() > 1 else _race
    if d > n:  # the columns should be the fewer
        terms = terms._replace(known_rows=terms.known_columns, known_columns=terms.known_rows)
        outcome = run(table.T, rule, columns, rows, terms)
    else:
        outcome = run(table, rule, rows, columns, terms)
    leader, bound, iterations, converged, agreeing = outcome
    best = rows.memberships[leader], columns.memberships[leader]
    return Optimum(*best, bound + cells.log_base, iterations, converged, agreeing)


Outcome = tuple[int, float, int, bool, int]  # the leader, then the last fields of its `Optimum`


@kernel
def _race(table: Packed, rule: Rule, rows: Start, columns: Start, terms: Terms) -> Outcome:
    field = field_of(table, rows, columns)
    standing, iterations, running = _line_up(field), 0, True
    while running and iterations < terms.most_iterations:
        for start in range(field.bounds.size):
            if standing.follows[start] == RUNNING:
                iterate(table, rule, field, start, terms.floor)
        iterations += 1
        running = _judge(field, standing, terms, iterations)
    return _outcome(standing, iterations, not running)


def _race_in_threads(
    table: Packed, rule: Rule, rows: Start, columns: Start, terms: Terms
) -> Outcome:
    """The same race to the last digit, with each start's iteration on a thread."""
    field = field_of(table, rows, columns)
    standing, iterations, running = _line_up(field), 0, True
    while running and iterations < terms.most_iterations:
        starts = np.flatnonzero(standing.follows == RUNNING)
        in_threads(lambda start: iterate(table, rule, field, start, terms.floor), starts)
        iterations += 1
        running = _judge(field, standing, terms, iterations)
    return _outcome(standing, iterations, not running)


@kernel
def _line_up(field: Field) -> Standing:
    """A start that repeats an earlier one follows it, and does not run."""
    rows, columns, count = field.rows.memberships, field.columns.memberships, field.bounds.size
    standing = Standing(np.empty(count), np.empty(count), np.empty(count, np.int64))
    fill(standing.bounds, -np.inf)
    fill(standing.gains, np.inf)
    for start in range(count):
        standing.follows[start] = RUNNING
        for other in range(start):
            is_free = standing.follows[other] == RUNNING
            if is_free and _same(rows[start], columns[start], rows[other], columns[other]):
                standing.follows[start] = other
                break
    return standing


@leaf
def _judge(field: Field, standing: Standing, terms: Terms, iterations: int) -> bool:
    """Who stops, who merges with the leader and who gets momentum. Whether anyone runs on."""
    rows, columns, bounds = field.rows.memberships, field.columns.memberships, field.bounds
    leader, running = argmax(bounds), False
    target = max(bounds[leader], terms.to_beat) + MARGIN
    places = bounds.size * (SURVIVING**iterations if terms.known_rows.size else 1.0)
    for start in range(bounds.size):
        if standing.follows[start] != RUNNING:
            continue
        gain = bounds[start] - standing.bounds[start]
        pace = abs(gain) if field.pushes[start] else gain  # an overshoot is not convergence
        field.pushes[start] = terms.momentum * (gain > CREEPING * max(standing.gains[start], 0.0))
        standing.bounds[start], standing.gains[start] = bounds[start], gain

        ahead = 0
        for other in range(bounds.size):
            ahead += standing.follows[other] == RUNNING and bounds[other] > bounds[start]
        can_win = ahead < places and bounds[start] + PATIENCE * pace > target
        tau, nu = rows[start], columns[start]
        if start == leader and bounds[start] > terms.to_beat:
            standing.follows[start] = RUNNING if pace > terms.tolerance else STOPPED
        elif start != leader and _same(tau, nu, rows[leader], columns[leader]):
            standing.follows[start] = leader
        elif not can_win or _same(tau, nu, terms.known_rows, terms.known_columns):
            standing.follows[start] = STOPPED
        running |= standing.follows[start] == RUNNING
    return running


@leaf
def _outcome(standing: Standing, iterations: int, converged: bool) -> Outcome:
    leader, agreeing = argmax(standing.bounds), 0
    for start in range(standing.bounds.size):
        end = start
        for _ in range(standing.bounds.size):
            end = standing.follows[end] if standing.follows[end] >= 0 else end
        agreeing += standing.bounds[end] > standing.bounds[leader] - NEAR
    return leader, standing.bounds[leader], iterations, converged, agreeing * converged


@inner
def _same(rows: Array, columns: Array, other_rows: Array, other_columns: Array) -> bool:
    """Whether two pairs of memberships are alike, whatever the numbering of their groups."""
    return _alike(columns, other_columns) and _alike(rows, other_rows)


@inner
def _alike(first: Array, second: Array) -> bool:
    for k in range(len(first)):
        allowed = ALIKE * dot(first[k], first[k]) + 1e-9
        for other in range(len(second)):
            own, theirs, distance = first[k], second[other], 0.0
            for i in range(own.size):
                distance += (own[i] - theirs[i]) ** 2
            if distance <= allowed:
                break
        else:
            return False
    return True
