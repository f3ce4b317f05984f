"""Peaks of the posterior of the column labels, found by local search, and filters sent to each.

A filter with a guide sees only its own peak. One without judges a labelling by the columns so far,
so at a theta that fits badly every run can drop the same peak, and agree on a wrong sum.
"""

import math
from functools import cache
from itertools import combinations, permutations

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.inference.cells import Cells
from lbmlib.inference.likelihood.peaks import DEPTH, Visited, climb, guides_from
from lbmlib.inference.likelihood.posterior import Labellings, Point, filter_runs
from lbmlib.inference.variational.starts import Spectrum
from lbmlib.model.parameters import Parameters

PARTITIONS = 4  # that a round of starts is made from
STARTS = 32, 128  # in a round: the fewer on large tables, whose peaks are few and wide
WORK = 15_000  # starts times rows and columns
SCOUTS, SCOUTED = 8, 0.01  # the budget and the negligible share of a filter that proposes starts
MOST_SCOUTED = 64  # columns, past which it finds no peak that the other starts do not
MOST_GUIDES = 24  # every mirror image of a theta with four exchangeable groups


class Modes:
    """A search for heavy column labellings at one theta, which need not fit the table."""

    def __init__(self, cells: Cells, theta: Parameters, rng: np.random.Generator) -> None:
        self.cells, self.point, self.rng = cells, Point.of(cells, theta), rng
        (g, m), d, table = theta.groups, cells.shape[1], cells.layers.packed
        self.m, self.count = m, _starts(cells)
        starts = self._renamed(Spectrum(cells, rng).starts(g, m, PARTITIONS)[1].argmax(1))
        if d <= MOST_SCOUTED:
            scouts, _ = filter_runs(cells, self.point, np.zeros((m, d)), SCOUTS, 1, rng, SCOUTED)
            starts = np.concatenate([scouts.labels, starts])
        nothing = Visited(np.empty((0, d), np.int8), np.empty(0), np.empty(0, bool))
        self.visited = climb(table, self.point, starts, nothing)
        self.visited = climb(
            table, self.point, self._renamed(self._peaks(PARTITIONS)), self.visited
        )
        self.guides = guides_from(table, self.point, one_hot(self._peaks(MOST_GUIDES, DEPTH), m))

    def _renamed(self, partitions: Array) -> Array:
        """Labellings made by renaming the groups at random, half of them with merges."""
        names = self.rng.random((self.count, self.m))
        names[1::2], names[::2] = names[1::2] * self.m, names[::2].argsort()
        starts = np.arange(self.count)
        places = partitions[starts // 2 % len(partitions)] + self.m * starts[:, None]
        return names.astype(np.int8).take(places)

    def _peaks(self, count: int, depth: float = np.inf) -> Array:
        """Up to `count` labellings at which EM stops, heaviest first."""
        labels, heights, stops = self.visited
        order = (-heights).argsort()
        is_peak = stops[order] & (heights[order] >= heights[order[0]] - depth)
        is_peak[0] = True
        return labels[order[is_peak][:count]]

    def log_missed(self, drawn: Labellings) -> float:
        """The log of the likelihood in the labellings that the search met and were not `drawn`."""
        held = set(_keys(drawn.labels))
        missed = [key not in held for key in _keys(self.visited.labels)]
        return self.cells.log_base + float(np.logaddexp.reduce(self.visited.heights[missed]))


def _starts(cells: Cells) -> int:
    return min(max(WORK // sum(cells.shape), STARTS[0]), STARTS[1])


def _keys(labels: Array) -> list[bytes]:
    return labels.view(f"V{labels.shape[1]}").ravel().tolist()


def mirror_guides(cells: Cells, point: Point, columns: Array, rng: np.random.Generator) -> Array:
    """Guides from the memberships (m, d) of a fit at that theta, and from their mirror images."""
    m, most = len(columns), _starts(cells)
    if math.factorial(m) <= most:
        orders = _permutations(m)
    else:
        orders = np.concatenate([_exchanges(m), rng.random((most, m)).argsort()])
    return guides_from(cells.layers.packed, point, columns[orders])[:MOST_GUIDES]


@cache
def _permutations(m: int) -> Array:
    return np.array(list(permutations(range(m))))


@cache
def _exchanges(m: int) -> Array:
    """The identity, and every exchange of two groups."""
    orders = np.tile(np.arange(m), (1 + math.comb(m, 2), 1))
    for order, (first, second) in zip(orders[1:], combinations(range(m), 2), strict=True):
        order[first], order[second] = second, first
    return orders


def guided_runs(
    cells: Cells,
    point: Point,
    guides: Array,
    budget: int,
    runs: int,
    rng: np.random.Generator,
    negligible: float,
) -> tuple[Labellings, Array]:
    """As `filter_runs`, but each run sends a filter with every guide.

    A labelling counts only in the filter of its nearest guide, so a run stays unbiased. It is empty
    if each of its filters has strayed to another's peak.
    """
    drawn = [filter_runs(cells, point, guide, budget, runs, rng, negligible) for guide in guides]
    if len(guides) == 1:
        return drawn[0]
    m, flat, kept = guides.shape[1], guides.reshape(len(guides), -1), []
    for sent, (found, run_of) in enumerate(drawn):
        closeness = one_hot(found.labels, m).reshape(run_of.size, -1) @ flat.T
        mine = (closeness - (flat**2).sum(1) / 2).argmax(1) == sent
        kept.append((found.labels[mine], found.corrections[mine], run_of[mine]))
    labels, corrections, run_of = map(np.concatenate, zip(*kept, strict=True))
    return Labellings(cells, m, labels, corrections), run_of
