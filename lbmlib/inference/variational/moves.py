"""Splits and merges of row groups, judged with the column memberships held fixed."""

from functools import cached_property

import numpy as np

from lbmlib.arrays import Array, x_log_y
from lbmlib.inference.cells import Cells
from lbmlib.inference.scoring import standardised_residuals
from lbmlib.inference.steps import block_totals

SEEDS_PER_BUD = 8
BUD_STEPS = 6
PAIRS = 2
HIDDEN_GAIN = 20.0  # nats that a small group inside a large one may be worth, unseen on any axis


class Moves:
    """What can be done to `rows` (g, n), and what each move should gain or lose in nats."""

    def __init__(self, cells: Cells, rows: Array, columns: Array) -> None:
        self.cells, self.rows, self.sizes = cells, rows, rows.sum(1)
        self.sums = cells.sums(columns, rough=True)
        self.totals = block_totals(rows, self.sums)
        self.labels = rows.argmax(0)
        self.residuals = self._residuals()
        scatter = np.stack([(self.residuals * members) @ self.residuals.T for members in rows])
        values, vectors = np.linalg.eigh(scatter)
        self.axes = vectors[:, :, -1]
        # A split gains at most about half the scatter along its axis, beyond that of noise.
        self.split_gains = (values[:, -1] - self.sizes) / 2

    def _residuals(self) -> Array:
        """Each row's sums over column groups, standardised within its own group: (m size, n)."""
        alpha = self.cells.scoring.best(self.totals, rough=True)
        residuals = standardised_residuals(self.cells.scoring, alpha, self.labels, self.sums)
        return residuals.reshape(-1, self.labels.size)

    @cached_property
    def merge_losses(self) -> Array:
        """About the least that merging k < k' could lose: (g, g), infinite elsewhere."""
        merged = (self.totals[:, None] + self.totals) / 2
        terms = self.cells.scoring.coefficients(self.cells.scoring.best(merged, rough=True))
        sizes = self.sizes[:, None] + self.sizes
        fit = (terms * merged).sum((2, 3))
        alone = fit.diagonal() + x_log_y(self.sizes, self.sizes)
        losses = alone[:, None] + alone - 2 * fit - x_log_y(sizes, sizes)
        order = np.arange(len(losses))
        return np.where(order[:, None] < order, losses, np.inf)

    def _halved(self, group: int) -> Array:
        """The part of a group that is on one side of its first principal axis."""
        return self.rows[group] * (self.axes[group] @ self.residuals > 0)

    def _buds(self, count: int, rng: np.random.Generator) -> list[tuple[int, Array]]:
        """Small clusters inside a group, best first: each grown from one outlying member."""
        outlying = (self.residuals**2).sum(0) / 2 + 2 * rng.gumbel(size=self.labels.size)
        seeds = np.argsort(-outlying)[: SEEDS_PER_BUD * count]
        groups = self.labels[seeds]
        members, sizes = self.rows[groups], self.sizes[groups, None]
        centres, share = 0.7 * self.residuals.T[seeds], np.full_like(sizes, 0.05)
        for _ in range(BUD_STEPS):
            # EM for a mixture of N(0, I) and N(centre, I), on the residuals.
            log_ratio = centres @ self.residuals - (centres**2).sum(1, keepdims=True) / 2
            odds = share / (1 - share) * np.exp(np.clip(log_ratio, -50, 50))
            parts = members * odds / (1 + odds)
            mass = parts.sum(1, keepdims=True) + 1e-9
            centres, share = parts @ self.residuals.T / mass, np.minimum(mass / sizes, 0.5)
        gains = (members * np.log1p(odds)).sum(1) + (sizes * np.log1p(-share))[:, 0]
        overlap = parts @ parts.T
        buds: list[int] = []
        for index in np.argsort(-gains):
            if len(buds) < count and not any(overlap[index, buds] > 0.7 * overlap[index, index]):
                buds.append(index)
        return [(groups[index], parts[index]) for index in buds]

    def _split(self, group: int, part: Array) -> Array:
        rows = np.vstack([self.rows, part])
        rows[group] -= part
        return rows

    @staticmethod
    def _merge(rows: Array, kept: int, dropped: int) -> Array:
        merged = np.delete(rows, dropped, 0)
        merged[kept] += rows[dropped]
        return merged

    def splits(self, count: int, rng: np.random.Generator) -> list[Array]:
        """Promising memberships with one group more."""
        halved = np.argsort(-self.split_gains)[: (count + 1) // 2]
        parts = [(group, self._halved(group)) for group in halved]
        parts += self._buds(count // 2, rng) if count > 1 else []
        return [self._split(*part) for part in parts]

    def merges(self, count: int) -> list[Array]:
        """The most promising memberships with one group fewer."""
        return [self._merge(self.rows, *pair) for pair in _best(-self.merge_losses, count, -np.inf)]

    def swaps(self, count: int, rng: np.random.Generator) -> list[Array]:
        """A split with a merge, wherever the gain could exceed the loss."""
        promise = self.split_gains[:, None, None] - self.merge_losses
        swaps = [
            self._merge(self._split(group, self._halved(group)), *pair)
            for group, *pair in _best(promise, (count + 2) // 4, 0)
        ]
        if pairs := _best(promise.max(0), PAIRS, -HIDDEN_GAIN):
            buds = self._buds(max((count - len(swaps)) // len(pairs), 1), rng)
            swaps += [self._merge(self._split(*bud), *pair) for bud in buds for pair in pairs]
        return swaps


def _best(values: Array, count: int, above: float) -> list[tuple[int, ...]]:
    """The indices of the largest values."""
    order = np.argsort(-values, axis=None)[:count]
    return list(
        zip(*np.unravel_index(order[values.flat[order] > above], values.shape), strict=True)
    )
