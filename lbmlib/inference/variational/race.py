"""Several starts ascend side by side, and those that cannot win are dropped."""

from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import in_threads, inner, kernel, leaf, threads
from lbmlib.inference.cells import Cells
from lbmlib.inference.packed import Packed
from lbmlib.inference.rule import Rule
from lbmlib.inference.steps import FLOOR
from lbmlib.inference.variational.ascent import Field, Start, field_of, iterate
from lbmlib.inference.vectors import argmax, dot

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
NOBODY = -1
NO_SUMS = np.empty((0, 0, 0))


class Optimum(NamedTuple):
    """Inside the kernels the bound lacks log b, and the columns are the fewer."""

    rows: Array
    columns: Array
    bound: float
    iterations: int
    converged: bool
    agreeing: int  # starts that ended at it


UNKNOWN = Optimum(np.empty((0, 0)), np.empty((0, 0)), -np.inf, 0, False, 0)


class Terms(NamedTuple):
    """How a race is run."""

    tolerance: float  # the leader stops when it gains less in an iteration
    most_iterations: int
    floor: float
    momentum: float


class Standing(NamedTuple):
    """For each start."""

    running: Array
    bounds: Array  # when it was last judged
    gains: Array  # in the iteration before that
    follows: Array  # the start that it has merged with, or NOBODY


def screening(cells: Cells, most_iterations: int = MOST_ITERATIONS) -> Terms:
    return Terms(0.01 + 1e-5 * sum(cells.shape), most_iterations, ROUGH_FLOOR, MOMENTUM)


def race(
    cells: Cells, rows: Array, columns: Array, most_iterations: int = MOST_ITERATIONS
) -> Optimum:
    """Screens the starts (starts, g, n) and (starts, m, d), in single precision, with momentum.

    The starts are overwritten.
    """
    starts = in_order(cells, Start(rows, NO_SUMS), Start(columns, NO_SUMS))
    rule, terms = cells.scoring.rule(rough=True), screening(cells, most_iterations)
    return leaving(cells, run(upright(cells), rule, *starts, terms))


def ascend(
    cells: Cells, rows: Array, columns: Array, most_iterations: int, momentum: float = 0.0
) -> Optimum:
    """Coordinate ascent from one start (g, n) and (m, d). Without momentum the bound never falls.

    It starts from sums in double precision, so only their small changes are ever rounded.
    """
    row_sums, column_sums = cells.layers.both_sums(rows, columns)
    starts = in_order(
        cells,
        Start(np.array(rows[None], float, order="C"), row_sums),
        Start(np.array(columns[None], float, order="C"), column_sums),
    )
    terms = Terms(1e-7 * sum(cells.shape), most_iterations, FLOOR, momentum)
    return leaving(cells, run(upright(cells), cells.scoring.rule(), *starts, terms))


def in_order(cells: Cells, of_rows: Any, of_columns: Any) -> tuple[Any, Any]:
    """The longer side's first, as the kernels take them."""
    n, d = cells.shape
    return (of_columns, of_rows) if d > n else (of_rows, of_columns)


def upright(cells: Cells) -> Packed:
    table = cells.layers.packed
    return Packed(*in_order(cells, table.rows, table.columns), table.units, table.layer_of)


def entering(cells: Cells, optimum: Optimum) -> Optimum:
    """An optimum as the kernels take it."""
    rows, columns = in_order(cells, optimum.rows, optimum.columns)
    return optimum._replace(rows=rows, columns=columns, bound=optimum.bound - cells.log_base)


def leaving(cells: Cells, optimum: Optimum) -> Optimum:
    """The inverse of `entering`."""
    rows, columns = in_order(cells, optimum.rows, optimum.columns)
    return optimum._replace(rows=rows, columns=columns, bound=optimum.bound + cells.log_base)


def run(
    table: Packed, rule: Rule, rows: Start, columns: Start, terms: Terms, known: Optimum = UNKNOWN
) -> Optimum:
    """The best of the starts. Those that cannot beat the `known` optimum are given up."""
    is_large = table.rows.values.size >= THREADED and threads() > 1
    ascents = _in_threads if is_large else _in_turn
    leader, bound, iterations, converged, agreeing = ascents(
        table, rule, rows, columns, terms, known
    )
    best = rows.memberships[leader], columns.memberships[leader]
    return Optimum(*best, bound, iterations, converged, agreeing)


Outcome = tuple[int, float, int, bool, int]  # the leader, then the last fields of its `Optimum`


@kernel
def _in_turn(
    table: Packed, rule: Rule, rows: Start, columns: Start, terms: Terms, known: Optimum
) -> Outcome:
    field = field_of(table, rows, columns)
    standing, iterations, running = _line_up(field), 0, True
    while running and iterations < terms.most_iterations:
        for start in range(field.bounds.size):
            if standing.running[start]:
                iterate(table, rule, field, start, terms.floor)
        iterations += 1
        running = _judge(field, standing, terms, known, iterations)
    return _outcome(standing, iterations, not running)


def _in_threads(
    table: Packed, rule: Rule, rows: Start, columns: Start, terms: Terms, known: Optimum
) -> Outcome:
    """The same race to the last digit, with each start's iteration on a thread."""
    field = field_of(table, rows, columns)
    standing, iterations, running = _line_up(field), 0, True
    while running and iterations < terms.most_iterations:
        starts = np.flatnonzero(standing.running)
        in_threads(lambda start: iterate(table, rule, field, start, terms.floor), starts)
        iterations += 1
        running = _judge(field, standing, terms, known, iterations)
    return _outcome(standing, iterations, not running)


@kernel
def _line_up(field: Field) -> Standing:
    """A start that repeats an earlier one follows it, and does not run."""
    rows, columns, count = field.rows.memberships, field.columns.memberships, field.bounds.size
    standing = Standing(
        np.empty(count, np.bool_), np.empty(count), np.empty(count), np.empty(count, np.int64)
    )
    for start in range(count):
        standing.bounds[start], standing.gains[start] = -np.inf, np.inf
        standing.follows[start] = NOBODY
        for other in range(start):
            is_free = standing.running[other]
            if is_free and _same(rows[start], columns[start], rows[other], columns[other]):
                standing.follows[start] = other
                break
        standing.running[start] = standing.follows[start] == NOBODY
    return standing


@leaf
def _judge(field: Field, standing: Standing, terms: Terms, known: Optimum, iterations: int) -> bool:
    """Who stops, who merges with the leader and who gets momentum. Whether anyone runs on."""
    rows, columns, bounds = field.rows.memberships, field.columns.memberships, field.bounds
    leader, anyone = argmax(bounds), False
    target = max(bounds[leader], known.bound) + MARGIN
    places = bounds.size * (SURVIVING**iterations if known.rows.size else 1.0)
    for start in range(bounds.size):
        if not standing.running[start]:
            continue
        gain = bounds[start] - standing.bounds[start]
        pace = abs(gain) if field.pushes[start] else gain  # an overshoot is not convergence
        field.pushes[start] = terms.momentum * (gain > CREEPING * max(standing.gains[start], 0.0))
        standing.bounds[start], standing.gains[start] = bounds[start], gain

        ahead = 0
        for other in range(bounds.size):
            ahead += standing.running[other] and bounds[other] > bounds[start]
        can_win = ahead < places and bounds[start] + PATIENCE * pace > target
        tau, nu = rows[start], columns[start]
        if start == leader and bounds[start] > known.bound:
            standing.running[start] = pace > terms.tolerance
        elif start != leader and _same(tau, nu, rows[leader], columns[leader]):
            standing.running[start], standing.follows[start] = False, leader
        else:
            standing.running[start] = can_win and not _same(tau, nu, known.rows, known.columns)
        anyone |= standing.running[start]
    return anyone


@leaf
def _outcome(standing: Standing, iterations: int, converged: bool) -> Outcome:
    leader, agreeing = argmax(standing.bounds), 0
    for start in range(standing.bounds.size):
        end = start
        for _ in range(standing.bounds.size):
            end = end if standing.follows[end] == NOBODY else standing.follows[end]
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
