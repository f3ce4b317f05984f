"""The exact posterior of the labels, as weighted column labellings.

Given the column labels the rows are independent, so they sum out in closed form.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lbmlib.arrays import Array, finite_log, labellings, log_sum_exp, one_hot, x_log_y
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells
from lbmlib.model.parameters import Parameters

NUMBERS = 2_000_000  # held in one array
NEGLIGIBLE = 1e-6  # of the heaviest particle's weight: lighter ones are thinned, without bias


def cell_log_densities(cells: Cells, theta: Parameters) -> Iterator[tuple[int, Array]]:
    """log phi(x_ij; alpha_kl) - log b, as (first column, array (columns, m, g, n)) in blocks."""
    (n, d), (g, m) = cells.shape, theta.groups
    terms = cells.scoring.coefficients(theta.alpha).swapaxes(0, 1).reshape(g * m, -1)
    step = max(NUMBERS // max(g * m * n, d), 1)
    for first in range(0, d, step):
        picks = np.eye(min(step, d - first), d, first)
        yield first, (terms @ cells.sums(picks)).reshape(-1, m, g, n)


class Labellings:
    """Column labellings (P, d), each standing for exp(`corrections`) of its kind."""

    def __init__(self, cells: Cells, groups: int, labels: Array, corrections: Array) -> None:
        self.cells, self.groups, self.labels, self.corrections = cells, groups, labels, corrections

    @classmethod
    def all(cls, cells: Cells, groups: int) -> "Labellings":
        d = cells.shape[1]
        return cls(cells, groups, labellings(np.arange(groups**d), d, groups), np.zeros(groups**d))

    @classmethod
    def draw(
        cls,
        cells: Cells,
        theta: Parameters,
        budget: int,
        runs: int,
        rng: np.random.Generator,
        negligible: float = NEGLIGIBLE,
        hint: Array | None = None,
    ) -> list["Labellings"]:
        """Independent runs of the particle filter, each taking the columns in its own order.

        `hint` (g, n) stands in for pi as the rows' prior. It steers the filter and biases nothing.
        """
        from lbmlib.inference.likelihood.particles import TINY, advance

        n, d = cells.shape
        prior = np.maximum(np.ones((1, 1, n)) * (theta.pi[:, None] if hint is None else hint), TINY)
        states = [(prior, np.zeros((1, d), np.int8), np.zeros(1), np.zeros(1))] * runs
        for first, factors in cell_log_densities(cells, theta):
            top = factors.max(2, keepdims=True)
            factors -= top
            np.exp(np.maximum(factors, np.log(TINY), out=factors), out=factors)
            offsets, count = top.sum((2, 3)) + finite_log(theta.rho), len(factors)
            for run, state in enumerate(states):
                order, uniforms = rng.permutation(count), rng.random(count)
                state = advance(state, factors, offsets, first, order, uniforms, budget, negligible)
                # The row posteriors are the bulk of a run's memory.
                states[run] = state if first + count < d else (prior, *state[1:])
        return [
            cls(cells, theta.rho.size, labels, corrections) for _, labels, _, corrections in states
        ]

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        columns = one_hot(self.labels, self.groups)
        return self.cells.sums(columns), columns.sum(2)

    def terms(self, theta: Parameters) -> tuple[Array, Array]:
        """Each labelling's term of p(x; theta), as a log (P,), and its row posteriors (P, g, n)."""
        sums, counts = self._sums
        terms = self.cells.scoring.coefficients(theta.alpha)
        rows, evidence = steps.posterior(steps.row_scores(terms, finite_log(theta.pi), sums))
        log_prior = x_log_y(counts, theta.rho).sum(1)
        return self.cells.log_base + evidence + log_prior + self.corrections, rows

    def given(self, theta: Parameters) -> tuple[float, Array, Array]:
        """log p(x; theta), each labelling's posterior weight (P,) and its rows' (P, g, n)."""
        log_terms, rows = self.terms(theta)
        total = log_sum_exp(log_terms)
        return float(total), np.exp(log_terms - total), rows

    def log_likelihood(self, theta: Parameters) -> float:
        """The value that `given` returns, in bounded memory."""
        step = max(NUMBERS // (sum(self.cells.shape) * sum(theta.groups)), 1)
        parts = (
            Labellings(self.cells, self.groups, self.labels[at], self.corrections[at])
            for at in (slice(start, start + step) for start in range(0, len(self.labels), step))
        )
        return float(np.logaddexp.reduce([part.given(theta)[0] for part in parts]))

    def expectations(self, weights: Array, rows: Array) -> tuple[Array, Array, Array]:
        """The E step: expected row counts, column counts and block totals."""
        sums, counts = self._sums
        totals = steps.block_totals(rows, sums)
        mean_totals = (weights @ totals.reshape(weights.size, -1)).reshape(totals.shape[1:])
        return weights @ rows.sum(2), weights @ counts, mean_totals
