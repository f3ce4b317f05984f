"""The complete likelihood of one matrix, at any theta and under labellings near the true one."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, finite_log, one_hot
from lbmlib.families import Family
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells
from lbmlib.model.mirrors import Relabellings
from lbmlib.model.parameters import Parameters
from lbmlib.model.simulation import Sample

LEAST_COUNT = 0.1  # of a group, so that every estimate has positive proportions (H1)
LEANINGS = np.geomspace(1, 64, 19)


class Tally(NamedTuple):
    """All that the complete likelihood needs of a labelling. Leading axes broadcast."""

    rows: Array  # (..., g) the members of each group
    columns: Array  # (..., m)
    totals: Array  # (..., g, m, R) each block's sums


class Complete:
    """log p(x, z, w; theta) = log b + rows . log pi + columns . log rho + totals . c(alpha).

    Its methods give that less `origin`, its value at the true labels and parameter.
    """

    def __init__(self, sample: Sample, family: Family, truth: Parameters) -> None:
        self.cells, self.truth = Cells.of(sample.x, family), truth
        self.rows = one_hot(sample.row_labels, truth.pi.size)
        self.columns = one_hot(sample.column_labels, truth.rho.size)
        self.tally = self.tally_of(self.rows, self.columns)
        self.origin = 0.0
        self.origin = float(self.at(truth.pi, truth.rho, truth.alpha, self.tally))

    def tally_of(self, rows: Array, columns: Array) -> Tally:
        totals = steps.block_totals(rows, self.cells.sums(columns))
        return Tally(rows.sum(-1), columns.sum(-1), totals)

    def at(self, pi: Array, rho: Array, alpha: Array, tally: Tally) -> Array:
        labels = (tally.rows * finite_log(pi)).sum(-1) + (tally.columns * finite_log(rho)).sum(-1)
        blocks = (tally.totals * self.cells.scoring.coefficients(alpha)).sum((-3, -2, -1))
        return self.cells.log_base + labels + blocks - self.origin

    def of_images(self, theta: Parameters, pairs: Relabellings) -> Array:
        """log p_c(theta^{s,t}), for every pair of permutations: (S, T)."""
        coefficients = self.cells.scoring.coefficients(theta.alpha)
        blocks = pairs.of_blocks(np.tensordot(self.tally.totals, coefficients, (2, 2)))
        rows = pairs.of_rows(np.outer(self.tally.rows, finite_log(theta.pi)))
        columns = pairs.of_columns(np.outer(self.tally.columns, finite_log(theta.rho)))
        return self.cells.log_base + rows + columns + blocks - self.origin

    def _maximiser(self, tally: Tally) -> tuple[Array, Array, Array]:
        rows, columns = (np.maximum(counts, LEAST_COUNT) for counts in tally[:2])
        pi, rho = (counts / counts.sum(-1, keepdims=True) for counts in (rows, columns))
        return pi, rho, self.cells.scoring.best(tally.totals)

    def estimate(self, tally: Tally) -> Parameters:
        return Parameters(*self._maximiser(tally))

    def peak(self, tally: Tally) -> float:
        """The largest log p(x, z, w; theta) over theta."""
        return float(self.at(*self._maximiser(tally), tally))

    def likeliest_rivals(self, share: float) -> list[Tally]:
        """Two labellings: with just over a `share` of the rows moved, and of the columns.

        Those that move are the likeliest to belong elsewhere.
        """
        terms = self.cells.scoring.coefficients(self.truth.alpha)
        log_pi, log_rho = finite_log(self.truth.pi), finite_log(self.truth.rho)
        rows = steps.row_scores(terms, log_pi, self.cells.sums(self.columns))
        columns = steps.row_scores(terms.swapaxes(0, 1), log_rho, self.cells.T.sums(self.rows))
        return [
            self.tally_of(_moved(self.rows, rows, share), self.columns),
            self.tally_of(self.rows, _moved(self.columns, columns, share)),
        ]

    def most_doubting(self, rivals: list[Tally]) -> Parameters:
        """The theta that maximises p(x, rival; theta) / (p_c(theta*) + p_c(theta)).

        That is a rival's share in the error of Theorem 5.1. Its maximiser is the M step on
        true + leaning (rival - true), for some leaning of 1 or more.
        """
        repeated = [rival for rival in rivals for _ in LEANINGS]
        rival = Tally(*map(np.array, zip(*repeated, strict=True)))
        leanings = np.tile(LEANINGS, len(rivals))
        leant = Tally(*(
            true + ((other - true).T * leanings).T
            for true, other in zip(self.tally, rival, strict=True)
        ))  # fmt: skip
        thetas = self._maximiser(leant)
        shares = self.at(*thetas, rival) - np.logaddexp(0, self.at(*thetas, self.tally))
        return Parameters(*(part[np.nanargmax(shares)] for part in thetas))


def _moved(members: Array, scores: Array, share: float) -> Array:
    """Memberships (g, n), with the most doubtful items in their best other group."""
    others = np.where(members > 0, -np.inf, scores)
    log_odds = others.max(0) - (members * scores).sum(0)
    chosen = np.argsort(-log_odds)[: int(share * log_odds.size) + 1]
    labels = members.argmax(0)
    labels[chosen] = others.argmax(0)[chosen]
    return one_hot(labels, len(members))
