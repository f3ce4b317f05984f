"""Peaks of the posterior of the column labels, found by local search on the whole table.

The particle filter judges a labelling by the columns so far, so at a theta that fits badly every
run can drop the same peak, and the runs then agree on a wrong sum. A search that sees all the
columns at once shows when that has happened, and where to look instead.
"""

from itertools import compress

import numpy as np

from lbmlib.arrays import Array, finite_log, one_hot
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells
from lbmlib.inference.likelihood.posterior import NEGLIGIBLE, Labellings
from lbmlib.inference.variational.starts import Spectrum
from lbmlib.model.parameters import Parameters

PARTITIONS = 4  # that a round of starts is made from
STARTS = 32, 128  # in a round: the fewer on large tables, whose peaks are few and wide
WORK = 15_000  # starts times rows and columns
MOST_STEPS = 12
MOST_GUIDES = 8


class Modes:
    """A search for heavy column labellings at one theta. `peaks` are the best, heaviest first."""

    def __init__(self, cells: Cells, theta: Parameters, rng: np.random.Generator) -> None:
        self.cells, self.theta, self.rng = cells, theta, rng
        self._visited: dict[bytes, float] = {}  # log p(x, w; theta)
        self._stops: list[bytes] = []  # labellings that EM does not leave
        (g, m), d = theta.groups, cells.shape[1]
        count = int(np.clip(WORK // sum(cells.shape), *STARTS))
        partitions = Spectrum(cells, rng).starts(g, m, PARTITIONS)[1].argmax(1)
        self._climb(self._renamed(partitions, count))
        best = self._heaviest(PARTITIONS)
        nudged = best[rng.integers(len(best), size=count)]
        nudged[np.arange(count), rng.integers(d, size=count)] = rng.integers(m, size=count)
        self._climb(np.vstack([nudged, self._renamed(best, count)]))
        self.peaks = self._heaviest(MOST_GUIDES, least=np.log(NEGLIGIBLE))

    def _heaviest(self, count: int, least: float = -np.inf) -> Array:
        """Up to `count` peaks, whose logs are above the best one's plus `least`."""
        heights = self._visited
        ranked = sorted({*self._stops, max(heights, key=heights.__getitem__)})
        ranked.sort(key=heights.__getitem__, reverse=True)
        kept = [w for w in ranked[:count] if heights[w] >= heights[ranked[0]] + least]
        return np.array([np.frombuffer(w, np.int8) for w in kept])

    def _renamed(self, partitions: Array, count: int) -> Array:
        """Labellings made by renaming the groups at random, half of them with merges."""
        m = self.theta.rho.size
        names = self.rng.permuted(np.tile(np.arange(m), (count, 1)), axis=1)
        names[::2] = self.rng.integers(m, size=names[::2].shape)
        return np.take_along_axis(names, partitions[np.arange(count) // 2 % len(partitions)], 1)

    def _terms(self, labels: Array) -> tuple[Array, Array]:
        return Labellings(self.cells, self.theta.rho.size, labels, np.zeros(1)).terms(self.theta)

    def _climb(self, labels: Array) -> None:
        """EM on the column labels alone. A path ends where it meets one already taken."""
        terms = self.cells.scoring.coefficients(self.theta.alpha).swapaxes(0, 1)
        log_rho = finite_log(self.theta.rho)
        for _ in range(MOST_STEPS):
            fresh = {
                k: w for w in labels.astype(np.int8) if (k := w.tobytes()) not in self._visited
            }
            if not fresh:
                return
            reached = np.array(list(fresh.values()))
            log_terms, rows = self._terms(reached)
            self._visited.update(zip(fresh, log_terms, strict=True))
            labels = steps.row_scores(terms, log_rho, self.cells.T.sums(rows)).argmax(1)
            self._stops += compress(fresh, (labels == reached).all(1))

    def log_missed(self, runs: list[Labellings]) -> float:
        """The log of the likelihood in the labellings that the search met and no run holds."""
        held = {labels.tobytes() for run in runs for labels in run.labels}
        return float(np.logaddexp.reduce([t for w, t in self._visited.items() if w not in held]))

    def draw(self, budget: int, runs: int, negligible: float) -> list[Labellings]:
        """Runs that each send a filter to every peak.

        A labelling counts only in the filter of its nearest peak, so a run stays unbiased.
        """
        cells, theta, m = self.cells, self.theta, self.theta.rho.size
        peaks = one_hot(self.peaks, m).reshape(len(self.peaks), -1)
        owned: list[list[tuple[Array, Array]]] = [[] for _ in range(runs)]
        for index, rows in enumerate(self._terms(self.peaks)[1]):
            # The root tempers a posterior whose cells the filter is about to count again.
            drawn = Labellings.draw(cells, theta, budget, runs, self.rng, negligible, np.sqrt(rows))
            for parts, run in zip(owned, drawn, strict=True):
                agreements = one_hot(run.labels, m).reshape(len(run.labels), -1) @ peaks.T
                mine = agreements.argmax(1) == index
                parts.append((run.labels[mine], run.corrections[mine]))
        joined = (map(np.concatenate, zip(*parts, strict=True)) for parts in owned)
        return [Labellings(cells, m, labels, corrections) for labels, corrections in joined]
