"""Peaks of the posterior of the column labels, found by local search, and filters sent to each.

A filter with a guide sees only its own peak. One without judges a labelling by the columns so far,
so at a theta that fits badly every run can drop the same peak, and agree on a wrong sum.
"""

import math
from functools import cached_property
from itertools import permutations

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.compiled import kernel
from lbmlib.inference.cells import Cells
from lbmlib.inference.likelihood.posterior import NEGLIGIBLE, Labellings, Point, filter_runs
from lbmlib.inference.packed import Packed, rough_sums
from lbmlib.inference.steps import e_step
from lbmlib.inference.variational.starts import Spectrum
from lbmlib.inference.vectors import copy, labels_of, total, zeros
from lbmlib.model.parameters import Parameters

PARTITIONS = 4  # that a round of starts is made from
STARTS = 32, 128  # in a round: the fewer on large tables, whose peaks are few and wide
WORK = 15_000  # starts times rows and columns
SCOUTS, SCOUTED = 8, 0.01  # the budget and the negligible share of a filter that proposes starts
MOST_STEPS = 12
MOST_GUIDES = 24  # every mirror image of a theta with four exchangeable groups
DEPTH = 20.0  # nats below the highest peak, past which one gets no guide
SAME = 0.25  # guides that differ by less in every membership are one


class Modes:
    """A search for heavy column labellings at one theta.

    Given the `labels` (d,) of a fit at that theta, it looks only for their mirror images.
    """

    def __init__(
        self, cells: Cells, theta: Parameters, rng: np.random.Generator, labels: Array | None = None
    ) -> None:
        self.cells, self.point, self.rng = cells, Point.of(cells, theta), rng
        (g, m), d = theta.groups, cells.shape[1]
        self.m, count = m, min(max(WORK // sum(cells.shape), STARTS[0]), STARTS[1])
        self.visited, self.heights = np.empty((0, d), np.int8), np.empty(0)
        self.stops = np.empty(0, bool)  # whether EM stays at each visited labelling
        if labels is not None:
            self._climb(_permutations(m, count, rng)[:, labels])
            return
        partitions = Spectrum(cells, rng).starts(g, m, PARTITIONS)[1].argmax(1)
        [(scouted, _)] = filter_runs(cells, self.point, np.zeros((m, d)), SCOUTS, 1, rng, SCOUTED)
        self._climb(np.vstack([scouted, self._renamed(partitions, count)]))
        self._climb(self._renamed(self._peaks(PARTITIONS), count))

    def _renamed(self, partitions: Array, count: int) -> Array:
        """Labellings made by renaming the groups at random, half of them with merges."""
        names = self.rng.random((count, self.m))
        names[1::2], names[::2] = names[1::2] * self.m, names[::2].argsort()
        starts = np.arange(count)
        return names.astype(np.int8)[starts[:, None], partitions[starts // 2 % len(partitions)]]

    def _climb(self, starts: Array) -> None:
        earlier, table = (self.visited, self.heights, self.stops), self.cells.layers.packed
        starts = np.ascontiguousarray(starts, np.int8)
        self.visited, self.heights, self.stops = _climb(table, self.point, starts, earlier)

    def _peaks(self, count: int, depth: float = np.inf) -> Array:
        """Up to `count` labellings at which EM stops, heaviest first."""
        order = np.argsort(-self.heights)
        is_peak = self.stops[order] & (self.heights[order] >= self.heights[order[0]] - depth)
        is_peak[0] = True
        return self.visited[order[is_peak][:count]]

    @cached_property
    def guides(self) -> Array:
        """The distinct mean-field posteriors (count, m, d) that the peaks lead to."""
        return _guides(self.cells.layers.packed, self.point, self._peaks(MOST_GUIDES, DEPTH))

    def log_missed(self, runs: list[Labellings]) -> float:
        """The log of the likelihood in the labellings that the search met and no run holds."""
        held = {labels.tobytes() for run in runs for labels in run.labels}
        missed = [labels.tobytes() not in held for labels in self.visited]
        return self.cells.log_base + float(np.logaddexp.reduce(self.heights[missed]))

    def draw(self, budget: int, runs: int, negligible: float = NEGLIGIBLE) -> list[Labellings]:
        """Runs that each send a filter with every guide.

        A labelling counts only in the filter of its nearest guide, so a run stays unbiased.
        """
        cells, guides = self.cells, self.guides
        drawn = [
            filter_runs(cells, self.point, guide, budget, runs, self.rng, negligible)
            for guide in guides
        ]
        if len(guides) == 1:
            return [Labellings(cells, self.m, *run) for run in drawn[0]]
        flat, joined = guides.reshape(len(guides), -1), []
        for filters in zip(*drawn, strict=True):
            labels, corrections = map(np.concatenate, zip(*filters, strict=True))
            sent = np.arange(len(guides)).repeat([len(own) for own, _ in filters])
            closeness = one_hot(labels, self.m).reshape(len(labels), -1) @ flat.T
            mine = (closeness - (flat**2).sum(1) / 2).argmax(1) == sent
            joined.append(Labellings(cells, self.m, labels[mine], corrections[mine]))
        return joined


Visited = tuple[Array, Array, Array]  # labellings, log p(x, w; theta) without log b, and stops


def _permutations(m: int, most: int, rng: np.random.Generator) -> Array:
    """All of them or, if they are too many, every exchange of two and `most` at random."""
    if math.factorial(m) <= most:
        return np.array(list(permutations(range(m))))
    exchanges = np.tile(np.arange(m), (m * m, 1))
    first, second = np.divmod(np.arange(m * m), m)
    exchanges[np.arange(m * m), first], exchanges[np.arange(m * m), second] = second, first
    return np.vstack([exchanges, rng.random((most, m)).argsort()])


@kernel
def _climb(table: Packed, point: Point, starts: Array, earlier: Visited) -> Visited:
    """EM on the column labels alone. A path ends where it meets one already taken."""
    count, d = earlier[0].shape
    room = count + len(starts) * MOST_STEPS + 1
    visited, heights, stops = np.empty((room, d), np.int8), np.empty(room), np.empty(room, np.bool_)
    for index in range(count):
        copy(visited[index], earlier[0][index])
        heights[index], stops[index] = earlier[1][index], earlier[2][index]
    for start in starts:
        copy(visited[count], start)
        for _ in range(MOST_STEPS):
            if _place(visited, count) < count:
                break
            columns = _memberships(visited[count], point.log_rho.size)
            heights[count], moved = _update(table, point, columns)
            copy(visited[count + 1], labels_of(moved))
            stops[count] = _place(visited[count:], 1) == 0
            count += 1
    return visited[:count], heights[:count], stops[:count]


@kernel
def _place(labellings: Array, index: int) -> int:
    """The first labelling that equals the one at `index`."""
    for other in range(index):
        for j in range(labellings.shape[1]):
            if labellings[other, j] != labellings[index, j]:
                break
        else:
            return other
    return index


@kernel
def _memberships(labels: Array, groups: int) -> Array:
    memberships = zeros(groups * labels.size).reshape(groups, labels.size)
    for j in range(labels.size):
        memberships[labels[j], j] = 1
    return memberships


@kernel
def _update(table: Packed, point: Point, columns: Array) -> tuple[float, Array]:
    """log p(x, w; theta) without log b, if `columns` is a labelling; and their next memberships."""
    rows, evidence = e_step(rough_sums(table, columns), point.coefficients, point.log_pi, 1)
    (g, m, layers), height = point.coefficients.shape, evidence[0]
    turned = np.empty((m, g, layers))
    for l in range(m):
        height += total(columns[l]) * point.log_rho[l]
        for k in range(g):
            copy(turned[l, k], point.coefficients[k, l])
    sums = rough_sums(Packed(table.columns, table.rows, table.units, table.layer_of), rows)
    return height, e_step(sums, turned, point.log_rho, 1)[0]


@kernel
def _guides(table: Packed, point: Point, peaks: Array) -> Array:
    m, d, count = point.log_rho.size, peaks.shape[1], 0
    guides = np.empty((len(peaks), m, d))
    for peak in peaks:
        columns = _memberships(peak, m)
        for _ in range(MOST_STEPS):
            before, columns = columns, _update(table, point, columns)[1]
            if _distance(before, columns) < SAME / 10:
                break
        is_new = True
        for other in range(count):
            is_new = is_new and _distance(guides[other], columns) >= SAME
        for l in range(m):
            copy(guides[count, l], columns[l])
        count += is_new
    return guides[:count]


@kernel
def _distance(first: Array, second: Array) -> float:
    largest = 0.0
    for l in range(len(first)):
        for j in range(first.shape[1]):
            largest = max(largest, abs(first[l, j] - second[l, j]))
    return largest
