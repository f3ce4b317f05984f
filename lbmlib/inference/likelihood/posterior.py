"""The exact posterior of the labels, as weighted column labellings.

Given the column labels the rows are independent, so they sum out in closed form.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, finite_log, labellings
from lbmlib.compiled import kernel
from lbmlib.inference.cells import Cells
from lbmlib.inference.likelihood.guide import outset
from lbmlib.inference.likelihood.particles import run_filter
from lbmlib.inference.steps import e_step
from lbmlib.inference.vectors import add_multiple, copy, to_weights, zeros
from lbmlib.model.parameters import Parameters

NUMBERS = 2_000_000  # held in one array
NEGLIGIBLE = 1e-6  # of the particles' weight: lighter ones are thinned, without bias
SHUFFLING = 2.0  # nats of noise in the columns' order, which otherwise has the surest first


class Point(NamedTuple):
    """A theta as the kernels read it."""

    coefficients: Array  # (g, m, R)
    log_pi: Array
    log_rho: Array

    @classmethod
    def of(cls, cells: Cells, theta: Parameters) -> "Point":
        coefficients = np.ascontiguousarray(cells.scoring.coefficients(theta.alpha))
        return cls(coefficients, finite_log(theta.pi), finite_log(theta.rho))


class Tables(NamedTuple):
    """The table reduced by each of P column labellings."""

    sums: Array  # (m, R, P n): the rows' sums, labelling after labelling
    counts: Array  # (P, m): the columns in each group
    corrections: Array  # (P,)


class Labellings:
    """Column labellings (P, d), each standing for exp(`corrections`) of its kind."""

    def __init__(self, cells: Cells, groups: int, labels: Array, corrections: Array) -> None:
        self.cells, self.groups, self.labels, self.corrections = cells, groups, labels, corrections

    @classmethod
    def all(cls, cells: Cells, groups: int) -> "Labellings":
        d = cells.shape[1]
        every = labellings(np.arange(groups**d), d, groups).astype(np.int8)
        return cls(cells, groups, every, np.zeros(groups**d))

    @classmethod
    def draw(
        cls, cells: Cells, theta: Parameters, budget: int, rng: np.random.Generator
    ) -> "Labellings":
        """One run of the particle filter, without a guide."""
        guide = np.zeros((theta.rho.size, cells.shape[1]))
        return filter_runs(cells, Point.of(cells, theta), guide, budget, 1, rng, NEGLIGIBLE)[0]

    @cached_property
    def tables(self) -> Tables:
        picks, varying = _picks(self.labels, self.groups)
        sums = self.cells.layers.row_sums(picks)
        return Tables(*_reduce(sums, self.labels, varying), self.corrections)

    def given(self, theta: Parameters) -> tuple[float, Array, Array]:
        """log p(x; theta), each labelling's posterior weight (P,) and its rows' (P, g, n)."""
        log_terms, rows = terms_of(self.tables, Point.of(self.cells, theta))
        total = to_weights(log_terms)
        rows = rows.reshape(len(rows), log_terms.size, -1).swapaxes(0, 1)
        return self.cells.log_base + total, log_terms, rows

    def log_terms(self, point: Point) -> Array:
        """Each labelling's term of p(x; theta) as a log (P,), in bounded memory."""
        g, m, layers = point.coefficients.shape
        step = max(NUMBERS // (self.cells.shape[0] * (g + m * layers)), 1)
        terms = np.empty(len(self.labels))
        for first in range(0, terms.size, step):
            at = slice(first, first + step)
            part = Labellings(self.cells, m, self.labels[at], self.corrections[at])
            terms[at] = terms_of(part.tables, point)[0]
        return self.cells.log_base + terms

    def log_likelihood(self, theta: Parameters) -> float:
        """The value that `given` returns."""
        return float(np.logaddexp.reduce(self.log_terms(Point.of(self.cells, theta))))


def filter_runs(
    cells: Cells,
    point: Point,
    guide: Array,
    budget: int,
    runs: int,
    rng: np.random.Generator,
    negligible: float,
) -> tuple[Labellings, Array]:
    """Independent runs, each taking the columns in its own order, and each labelling's run (P,)."""
    table, d = cells.layers.packed, cells.shape[1]
    start = outset(table, *point, guide, negligible)
    orders = (start.log_doubts + rng.normal(0, SHUFFLING, (runs, d))).argsort()
    drawn = [
        run_filter(table, point.coefficients, start, order, uniforms, budget, negligible)
        for order, uniforms in zip(orders, rng.random((runs, d)), strict=True)
    ]
    labels, corrections = map(np.concatenate, zip(*drawn, strict=True))
    run_of = np.arange(runs).repeat([len(own) for own, _ in drawn])
    return Labellings(cells, len(guide), labels, corrections), run_of


@kernel
def _picks(labels: Array, m: int) -> tuple[Array, Array]:
    """Weights (m + V, d) for the first labelling's groups, then for each column whose label varies.

    Also gives those columns (V,).
    """
    (count, d), varying, found = labels.shape, np.empty(labels.shape[1], np.int64), 0
    for j in range(d):
        for p in range(1, count):
            if labels[p, j] != labels[0, j]:
                varying[found], found = j, found + 1
                break
    picks = zeros((m + found) * d).reshape(m + found, d)
    for j in range(d):
        picks[labels[0, j], j] = 1
    for v in range(found):
        picks[m + v, varying[v]] = 1
    return picks, varying[:found]


@kernel
def _reduce(given: Array, labels: Array, varying: Array) -> tuple[Array, Array]:
    """Each labelling's sums and counts, from the last one's and the columns in which they differ.

    `given` (m + V, R, n) holds the first labelling's sums, then the `varying` columns.
    """
    (count, d), (_, layers, n), m = labels.shape, given.shape, len(given) - varying.size
    sums, counts = np.empty((m, layers, count * n)), zeros(count * m).reshape(count, m)
    for j in range(d):
        counts[0, labels[0, j]] += 1
    for p in range(count):
        first, last = p * n, p * n + n
        for l in range(m):
            for r in range(layers):
                copy(sums[l, r, first:last], sums[l, r, first - n : first] if p else given[l, r])
        if p:
            copy(counts[p], counts[p - 1])
        for v in range(varying.size if p else 0):
            old, new = labels[p - 1, varying[v]], labels[p, varying[v]]
            if old != new:
                counts[p, old] -= 1
                counts[p, new] += 1
                for r in range(layers):
                    add_multiple(sums[old, r, first:last], -1.0, given[m + v, r])
                    add_multiple(sums[new, r, first:last], 1.0, given[m + v, r])
    return sums, counts


@kernel
def terms_of(tables: Tables, point: Point) -> tuple[Array, Array]:
    """log p(x, w; theta) without log b, plus its correction (P,); and the rows given w (g, P n)."""
    rows, terms = e_step(tables.sums, point.coefficients, point.log_pi, len(tables.counts))
    for p in range(terms.size):
        terms[p] += tables.corrections[p]
        for l in range(point.log_rho.size):
            terms[p] += tables.counts[p, l] * point.log_rho[l]
    return terms, rows
