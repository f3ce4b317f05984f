"""Splits and merges of one side's groups, judged with the other side's memberships held fixed."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel
from lbmlib.inference.axes import principal_scores
from lbmlib.inference.cells import Cells
from lbmlib.inference.packed import rough_sums
from lbmlib.inference.rule import Rule, maximise
from lbmlib.inference.scoring import score_terms, standardised
from lbmlib.inference.steps import totals_of
from lbmlib.inference.variational.buds import buds
from lbmlib.inference.vectors import add_multiple, argmax, copy, dot, labels_of, total, zeros

PAIRS = 2
HIDDEN_GAIN = 20.0  # nats that a small group inside a large one may be worth, unseen on any axis
SHAKING = 4.0  # nats of noise in a shaken move's gain or loss
STEADINESS = 1.5  # how far a random tilt must go to carry an item to the other half
NONE = -1


class Prospects(NamedTuple):
    """What can be done to the row groups, and what each move should gain or lose in nats."""

    rows: Array  # (g, n)
    labels: Array
    residuals: Array  # (m size, n): each row's scores, standardised within its own group
    halves: Array  # (g, n): the part of each group on one side of its first principal axis
    split_gains: Array  # (g,)
    merge_losses: Array  # (g, g): for k < k', and infinite elsewhere


def moves(cells: Cells, rows: Array, columns: Array) -> tuple["Moves", "Moves"]:
    """What can be done to the row groups, and to the column groups."""
    table, rule = cells.layers.packed, cells.scoring.rule(rough=True)
    row_sums, column_sums = rough_sums(table, columns), rough_sums(table.T, rows)
    totals = totals_of(rows, row_sums)
    blocks = totals, *score_terms(cells.scoring, cells.scoring.best(totals))
    turned = (values.swapaxes(0, 1).copy() for values in blocks)
    return (
        Moves(_prospects(rule, rows, row_sums, *blocks)),
        Moves(_prospects(rule, columns, column_sums, *turned)),
    )


class Moves:
    """The moves of one side, written as if it were the rows."""

    def __init__(self, prospects: Prospects) -> None:
        self.prospects = prospects

    def _noise(self, rng: np.random.Generator) -> Array:
        return rng.gumbel(size=self.prospects.labels.size)

    def shaken(self, rng: np.random.Generator) -> "Moves":
        """The moves ranked with noise, and with tilted axes, so that another try makes others."""
        rows, _, residuals, halves, gains, losses = self.prospects
        tilts = rng.standard_normal((len(rows), len(residuals))) @ residuals
        shaken = self.prospects._replace(
            halves=rows * (tilts + np.where(halves > 0, STEADINESS, -STEADINESS) > 0),
            split_gains=gains + SHAKING * rng.gumbel(size=gains.shape),
            merge_losses=losses + SHAKING * rng.gumbel(size=losses.shape),
        )
        return Moves(shaken)

    def splits(self, count: int, rng: np.random.Generator) -> Array:
        """Up to `count` promising memberships with one group more: (starts, g + 1, n)."""
        return _splits(self.prospects, count, self._noise(rng))

    def merges(self, count: int) -> Array:
        """The most promising memberships with one group fewer: (starts, g - 1, n)."""
        rows, losses = self.prospects.rows, self.prospects.merge_losses
        best = np.argsort(losses, axis=None)[: min(count, np.isfinite(losses).sum())]
        merged = np.empty((best.size, len(rows) - 1, rows.shape[1]))
        for start, (kept, dropped) in zip(
            merged, np.transpose(np.divmod(best, len(rows))), strict=True
        ):
            start[:] = np.delete(rows, dropped, 0)
            start[kept] += rows[dropped]
        return merged

    def swaps(self, count: int, rng: np.random.Generator) -> Array:
        """A split with a merge, wherever the gain could exceed the loss: (starts, g, n)."""
        return _swaps(self.prospects, count, self._noise(rng))


@kernel
def _prospects(
    rule: Rule, rows: Array, sums: Array, totals: Array, slopes: Array, variances: Array
) -> Prospects:
    (g, n), labels = rows.shape, labels_of(rows)
    residuals = standardised(slopes, variances, labels, sums).reshape(-1, n)
    halves, gains, own = np.empty((g, n)), np.empty(g), np.empty(residuals.shape)
    for k in range(g):
        for f in range(len(own)):
            for i in range(n):
                own[f, i] = residuals[f, i] * np.sqrt(rows[k, i])
        scores = principal_scores(own, 1)[0]
        # A split gains at most about half the scatter along its axis, beyond that of noise.
        gains[k] = (dot(scores, scores) - total(rows[k])) / 2
        for i in range(n):
            halves[k, i] = rows[k, i] * (scores[i] > 0)
    return Prospects(rows, labels, residuals, halves, gains, _merge_losses(rule, rows, totals))


@kernel
def _merge_losses(rule: Rule, rows: Array, totals: Array) -> Array:
    """The fall in the expected complete log-likelihood: about the least that a merge can lose."""
    g, m, layers = totals.shape
    merged, coefficients, nodes = (
        np.empty((m, layers)),
        np.empty((m, layers)),
        np.empty(m, np.int64),
    )
    together = np.empty((g, g))  # the value of groups k and k' as one; on the diagonal, of k alone
    for k in range(g):
        for other in range(k, g):
            size = total(rows[k]) + (other > k) * total(rows[other])
            together[k, other] = size * np.log(size + 1e-300)
            for l in range(m):
                for r in range(layers):
                    merged[l, r] = totals[k, l, r] + (other > k) * totals[other, l, r]
            together[k, other] += maximise(rule, merged, coefficients, nodes)
    losses = np.empty((g, g))
    for k in range(g):
        for other in range(g):
            apart = together[k, k] + together[other, other]
            losses[k, other] = apart - together[k, other] if k < other else np.inf
    return losses


@kernel
def _splits(prospects: Prospects, count: int, noise: Array) -> Array:
    rows, (g, n) = prospects.rows, prospects.rows.shape
    groups, parts = buds(rows, prospects.labels, prospects.residuals, count // 2, noise)
    halved, gains = min((count + 1) // 2, g), np.empty(g)
    copy(gains, prospects.split_gains)
    starts = np.empty((halved + groups.size, g + 1, n))
    for index in range(halved):
        group = argmax(gains)
        gains[group] = -np.inf
        _move(rows, group, prospects.halves[group], NONE, g, starts[index])
    for index in range(groups.size):
        _move(rows, groups[index], parts[index], NONE, g, starts[halved + index])
    return starts


@kernel
def _swaps(prospects: Prospects, count: int, noise: Array) -> Array:
    rows, (g, n) = prospects.rows, prospects.rows.shape
    losses, gains = prospects.merge_losses.reshape(g * g), np.empty(g)
    copy(gains, prospects.split_gains)
    cheapest, pairs, found = zeros(g * g), np.empty(PAIRS, np.int64), 0
    add_multiple(cheapest, -1.0, losses)
    while found < PAIRS and cheapest[argmax(cheapest)] + gains[argmax(gains)] > -HIDDEN_GAIN:
        pairs[found] = argmax(cheapest)
        cheapest[pairs[found]] = -np.inf
        found += 1

    starts, made = np.empty((count + PAIRS, g, n)), 0
    while found and made < (count + 1) // 3 and gains[argmax(gains)] > losses[pairs[0]]:
        group = argmax(gains)
        _move(rows, group, prospects.halves[group], pairs[0] // g, pairs[0] % g, starts[made])
        gains[group], made = -np.inf, made + 1
    wanted = max((count - made) // found, 1) if found else 0
    groups, parts = buds(rows, prospects.labels, prospects.residuals, wanted, noise)
    for index in range(groups.size):
        for pair in pairs[:found]:
            _move(rows, groups[index], parts[index], pair // g, pair % g, starts[made])
            made += 1
    return starts[:made]


@inner
def _move(rows: Array, group: int, part: Array, kept: int, freed: int, moved: Array) -> None:
    """`part` leaves `group` for the place `freed`, whose members join `kept` if there is one."""
    for k in range(len(rows)):
        copy(moved[k], rows[k])
    add_multiple(moved[group], -1.0, part)
    if kept != NONE:
        add_multiple(moved[kept], 1.0, moved[freed])
    copy(moved[freed], part)
