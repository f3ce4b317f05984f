"""Splits and merges of one side's groups, judged with the other side's memberships held fixed."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel, leaf, maker
from lbmlib.inference.axes import principal_scores
from lbmlib.inference.cells import Cells
from lbmlib.inference.packed import Packed, rough_sums
from lbmlib.inference.rule import Rule, maximise
from lbmlib.inference.steps import totals_of
from lbmlib.inference.streams import bell, gumbel, stream_of
from lbmlib.inference.variational.buds import buds
from lbmlib.inference.variational.residuals import residuals_of
from lbmlib.inference.vectors import add_multiple, argmax, copy, dot, labels_of, total, zeros

PAIRS = 2
HIDDEN_GAIN = 20.0  # nats that a small group inside a large one may be worth, unseen on any axis
SHAKING = 4.0  # nats of noise in a shaken move's gain or loss
STEADINESS = 1.5  # how far a random tilt must go to carry an item to the other half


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
    return (
        Moves(prospects_of(table, rule, rows, columns)),
        Moves(prospects_of(table.T, rule, columns, rows)),
    )


class Moves:
    """The moves of one side, written as if it were the rows."""

    def __init__(self, prospects: Prospects) -> None:
        self.prospects = prospects

    def splits(self, count: int, rng: np.random.Generator) -> Array:
        """Up to `count` promising memberships with one group more: (starts, g + 1, n)."""
        return _splits(self.prospects, count, stream_of(rng))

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
        return swaps(self.prospects, count, stream_of(rng))


@kernel
def prospects_of(table: Packed, rule: Rule, rows: Array, columns: Array) -> Prospects:
    (g, n), labels, sums = rows.shape, labels_of(rows), rough_sums(table, columns)
    totals = totals_of(rows, sums)
    residuals = residuals_of(rule, totals, labels, sums)
    halves, gains, own = np.empty((g, n)), np.empty(g), np.empty(residuals.shape)
    for k in range(g):
        for i in range(n):
            halves[k, i] = np.sqrt(rows[k, i])
        for f in range(len(own)):
            for i in range(n):
                own[f, i] = residuals[f, i] * halves[k, i]
        scores = principal_scores(own, 1)[0]
        # A split gains at most about half the scatter along its axis, beyond that of noise.
        gains[k] = (dot(scores, scores) - total(rows[k])) / 2
        for i in range(n):
            halves[k, i] = rows[k, i] * (scores[i] > 0)
    return Prospects(rows, labels, residuals, halves, gains, _merge_losses(rule, rows, totals))


@maker
def _merge_losses(rule: Rule, rows: Array, totals: Array) -> Array:
    """The fall in the expected complete log-likelihood: about the least that a merge can lose."""
    g, m, layers = totals.shape
    merged, coefficients = np.empty((m, layers)), np.empty((m, layers))
    nodes = np.empty(m, np.int64)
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


@leaf
def shake(prospects: Prospects, stream: Array) -> None:
    """Adds noise to the moves' worth, and tilts their axes, so that another try makes others."""
    rows, _, residuals, halves, gains, losses = prospects
    for k in range(len(rows)):
        scores = halves[k]
        for i in range(scores.size):
            scores[i] = STEADINESS if halves[k, i] > 0 else -STEADINESS
        for f in range(len(residuals)):
            add_multiple(scores, bell(stream), residuals[f])
        for i in range(scores.size):
            halves[k, i] = rows[k, i] * (scores[i] > 0)
        gains[k] += SHAKING * gumbel(stream)
        for other in range(len(rows)):
            losses[k, other] += SHAKING * gumbel(stream)


@kernel
def _splits(prospects: Prospects, count: int, stream: Array) -> Array:
    rows, (g, n) = prospects.rows, prospects.rows.shape
    groups, parts = buds(rows, prospects.labels, prospects.residuals, count // 2, stream)
    halved, gains = min((count + 1) // 2, g), np.empty(g)
    copy(gains, prospects.split_gains)
    starts = np.empty((halved + groups.size, g + 1, n))
    for index in range(halved):
        group = argmax(gains)
        gains[group] = -np.inf
        _move(rows, group, prospects.halves[group], g, g, starts[index])
    for index in range(groups.size):
        _move(rows, groups[index], parts[index], g, g, starts[halved + index])
    return starts


@kernel
def swaps(prospects: Prospects, count: int, stream: Array) -> Array:
    """A split with a merge, wherever the gain could exceed the loss: (starts, g, n)."""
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
    groups, parts = buds(rows, prospects.labels, prospects.residuals, wanted, stream)
    for index in range(groups.size):
        for pair in pairs[:found]:
            _move(rows, groups[index], parts[index], pair // g, pair % g, starts[made])
            made += 1
    return starts[:made]


@inner
def _move(rows: Array, group: int, part: Array, kept: int, freed: int, moved: Array) -> None:
    """`part` leaves `group` for the place `freed`, whose members join `kept` if that is another."""
    for k in range(len(rows)):
        copy(moved[k], rows[k])
    add_multiple(moved[group], -1.0, part)
    if kept != freed:
        add_multiple(moved[kept], 1.0, moved[freed])
    copy(moved[freed], part)
