"""Further climbs of ICL, for a small table whose groups are not clear-cut.

Such a table has many peaks, and one climb ends on any of them.
"""

import math
from collections.abc import Callable

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.cells import Cells
from lbmlib.inference.steps import entropy
from lbmlib.inference.variational.search import Fit
from lbmlib.inference.variational.selection import SMALL, Aims, Trial, select

FEW_GROUPS, FEW_MEMBERS, DOUBT = 5, 5, 2.0  # on both sides; in a group; nats of entropy
FAILURES, MOST_CLIMBS = 5, 24
WORK = 3_000_000  # over all climbs: blocks times layers times rows and columns


def is_rugged(fit: Fit) -> bool:
    if fit.rows.shape[1] * fit.columns.shape[1] > SMALL or sum(fit.theta.groups) <= FEW_GROUPS:
        return False
    smallest = min(np.bincount(labels).min() for labels in fit.labels)
    return smallest < FEW_MEMBERS or entropy(fit.rows) + entropy(fit.columns) > DOUBT


def climbed_again(
    cells: Cells,
    ranges: list[range],
    fit: Fit,
    trials: list[Trial],
    rng: np.random.Generator,
    progress: Callable[[Trial], object],
    aims: Aims,
) -> tuple[Fit, list[Trial]]:
    """In turn from part of the best groups and from nothing, until that keeps failing."""
    tried = {trial[:2]: trial for trial in trials}
    best, failures, work = tried[fit.theta.groups].icl, 0, 0
    for climb in range(MOST_CLIMBS):
        start = None
        if climb % 3 < 2:
            sides = zip((fit.rows, fit.columns), ranges, strict=True)
            rows, columns = (_dissolved(side, allowed[0], rng) for side, allowed in sides)
            start = Fit.at(cells, rows, columns)
        brisk = aims._replace(start=start, afresh=not start, to_beat=-math.inf, thorough=False)
        found, more = select(cells, ranges[0], ranges[1], rng, progress, brisk)
        reached = max(trial.icl for trial in more)
        tried |= {t[:2]: t for t in more if t[:2] not in tried or t.icl > tried[t[:2]].icl}
        failures = 0 if reached > best + 1 else failures + 1
        if reached > best:
            fit, best = found, reached
        work += math.prod(fit.theta.groups) * cells.layers.count * sum(cells.shape)
        if failures >= FAILURES + sum(fit.theta.groups) // 3 or work > WORK:
            break
    return fit, sorted(tried.values())


def _dissolved(memberships: Array, fewest: int, rng: np.random.Generator) -> Array:
    """Up to half of the groups emptied, each member into any of the others."""
    groups, n = memberships.shape
    kept = rng.permutation(groups)[: max(groups - rng.integers(groups // 2 + 1), fewest)]
    left = memberships[kept] + 1e-3 * rng.random((kept.size, n))
    return left / left.sum(0)
