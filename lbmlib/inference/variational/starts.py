"""Starting labels from the data: a spectral embedding, then k-means++."""

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.inference.cells import Cells

OVERSAMPLING = 3
POWER_STEPS = 2
MOST_POINTS = 2000  # k-means places its centres on a sample this large
LLOYD_STEPS = 2


class Spectrum:
    """Starts for one table, at any numbers of groups. The embedding is redone only to widen it."""

    def __init__(self, cells: Cells, rng: np.random.Generator) -> None:
        self.cells, self.rng, self.rank = cells, rng, 0

    def starts(self, g: int, m: int, count: int) -> list[tuple[Array, Array]]:
        rank = min(max(g, m), min(g, m) * self.cells.family.size)  # of the expected residuals
        if rank > self.rank:
            self.rank = max(rank, 2 * self.rank)
            self.points = embed(self.cells, self.rank, self.rng)
        points = [side[:rank] for side in self.points]
        if self.cells.effects:
            # Under degree correction a row's direction matters, and its length does not.
            points = [side / (np.linalg.norm(side, axis=0) + 1e-30) for side in points]
        rows, columns = (
            k_means(points[0], g, count, self.rng),
            k_means(points[1], m, count, self.rng),
        )
        return list(zip(rows, columns, strict=True))


def embed(cells: Cells, rank: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows (r, n) and columns (r, d) on the leading singular vectors of the residuals."""
    sides = cells, cells.T
    damping = [1 / np.sqrt(effect + 0.2) for effect in cells.effects] if cells.effects else [1, 1]
    alpha = cells.scoring.best(cells.sums(np.ones(cells.shape[1]), rough=True).sum(1), rough=True)
    spread = np.sqrt(np.abs(cells.scoring.information(alpha)[..., -1].diagonal()))
    slopes = cells.scoring.slopes(alpha) / spread[:, None]
    width = rank + OVERSAMPLING
    basis, points = rng.standard_normal((width, cells.shape[1])), [np.empty(0), np.empty(0)]
    for step in range(2 * POWER_STEPS + 1):
        side = step % 2
        sums = sides[side].sums(basis * damping[1 - side], rough=True)
        residuals = slopes @ sums
        residuals = residuals.reshape(-1, sums.shape[-1]) * damping[side]
        values, vectors = np.linalg.eigh(residuals @ residuals.T)
        scores = vectors[:, : -width - 1 : -1].T @ residuals
        basis = scores / np.sqrt(
            np.maximum(values[: -width - 1 : -1, None], 1e-9 * values[-1] + 1e-30)
        )
        points[side] = scores[:rank]
    return points[0], points[1]


def k_means(points: Array, groups: int, starts: int, rng: np.random.Generator) -> Array:
    """Memberships (starts, groups, n) of independent runs on points (r, n)."""
    n = points.shape[1]
    sample = points if n <= MOST_POINTS else points[:, rng.choice(n, MOST_POINTS, replace=False)]
    norms = (sample**2).sum(0)
    centres = np.empty((starts, groups, len(points)))
    nearest = np.full((starts, norms.size), 4 * norms.max() + 1e-30)
    for group, level in enumerate(rng.random((groups, starts, 1))):
        cumulative = nearest.cumsum(1)
        chosen = (cumulative >= level * cumulative[:, -1:]).argmax(1)
        centres[:, group] = centre = sample.T[chosen]
        np.minimum(nearest, np.abs(norms - 2 * centre @ sample + norms[chosen, None]), out=nearest)

    def assign(to: Array) -> Array:
        closeness = centres @ to - (centres**2).sum(2, keepdims=True) / 2
        return one_hot(closeness.argmax(1), groups)

    for _ in range(LLOYD_STEPS):
        members = assign(sample)
        centres = members @ sample.T / np.maximum(members.sum(2, keepdims=True), 1)
    return assign(points)
