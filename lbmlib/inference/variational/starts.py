"""Starting labels: by k-means++ on a spectral embedding of the table, or from an earlier fit."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel, maker
from lbmlib.inference.axes import principal_scores
from lbmlib.inference.cells import Cells
from lbmlib.inference.packed import SHORT, Packed, rough_sums
from lbmlib.inference.rule import Rule
from lbmlib.inference.streams import stream_of, uniform
from lbmlib.inference.variational.residuals import cell_slopes
from lbmlib.inference.vectors import add_multiple, argmax, copy, dot, fill, total, zeros

OVERSAMPLING = 3
PASSES = 5  # over the table: to the rows, to the columns, and so on back to the rows
THIN = 4  # times as long as it is wide, if its short side is SHORT
MOST_SCORES = 4_000_000  # of its rows on its axes, held at once
NOISE = 0.999  # of the shortest axis: so that equal axes do not vanish
MOST_POINTS = 2000  # k-means places its centres on a sample this large
LLOYD_STEPS = 2
CONVINCING, ALIKE = 3, 1e-4  # once so many runs are within this share of the best, it is repeated
LEAST_MEMBERSHIP = 1e-9  # stands for those that screening has set to 0
DAMPING = 0.2  # of an average item's weight, added to each one's before it divides its scores


class Spectrum:
    """Starts for one table, at any numbers of groups. The embedding is redone only to widen it."""

    def __init__(self, cells: Cells, rng: np.random.Generator) -> None:
        self.cells, self.stream, self.rank = cells, stream_of(rng), 0

    def starts(self, g: int, m: int, count: int) -> tuple[Array, Array]:
        """Memberships (count, g, n) and (count, m, d)."""
        cells, rank = self.cells, rank_of(g, m, self.cells.scoring.size)
        if rank > self.rank:
            self.rank = max(rank, 2 * self.rank)
            self.points = embed(cells.layers.packed, cells.scoring.rule(), self.rank, self.stream)
        by_direction = cells.effects is not None
        return (
            k_means(self.points[0][:rank], count, count, g, by_direction, self.stream),
            k_means(self.points[1][:rank], count, count, m, by_direction, self.stream),
        )


def rank_of(g: int, m: int, size: int) -> int:
    """That of the expected residuals, with `size` parameters in a block."""
    return min(max(g, m), min(g, m) * size)


def embed(table: Packed, rule: Rule, rank: int, stream: Array) -> tuple[Array, Array]:
    """Rows (rank, n) and columns (rank, d), by their residuals were the table one block."""
    n, d = table.rows.factors.shape[1], table.columns.factors.shape[1]
    is_thin = min(n, d) <= SHORT and max(n, d) >= THIN * min(n, d)
    if is_thin and n < d:
        return embed(table.T, rule, rank, stream)[::-1]
    slopes = cell_slopes(rule, rule.fallback - rule.centre * rule.fallback[-1])
    row_scales, column_scales = _scales(table.rows.factors[-1]), _scales(table.columns.factors[-1])
    if not is_thin:
        width = rank + OVERSAMPLING
        return singular_vectors(table, slopes, row_scales, column_scales, rank, width, stream)
    # In a thin table every axis of noise is nearly as long as one of groups, so all are needed.
    width = max(min(d, MOST_SCORES // n), rank + 1 + OVERSAMPLING)
    vectors = singular_vectors(table, slopes, row_scales, column_scales, rank + 1, width, stream)
    return _above_noise(vectors[0]), _above_noise(vectors[1])


def _above_noise(axes: Array) -> Array:
    """All but the shortest axis, each with that one's variance taken off its own."""
    squares = (axes**2).sum(1) + 1e-300
    kept = np.argsort(-squares)[:-1]
    return axes[kept] * np.sqrt(1 - NOISE * squares.min() / squares[kept, None])


@kernel
def singular_vectors(
    table: Packed,
    slopes: Array,
    row_scales: Array,
    column_scales: Array,
    rank: int,
    width: int,
    stream: Array,
) -> tuple[Array, Array]:
    """The leading ones (rank, n) and (rank, d), times their values, of the matrix of residuals

        row_scales[i] column_scales[j] slopes . L[i, j],  with `slopes` (size, R).

    They are found by subspace iteration, from a random basis of that `width`.
    """
    basis = np.empty((width, column_scales.size))
    for p in range(len(basis)):
        for j in range(basis.shape[1]):
            basis[p, j] = uniform(stream) - 0.5
    latest = earlier = basis
    passes = PASSES if width < column_scales.size else 3  # a whole basis needs no iteration
    for step in range(passes):
        found = _project(table, slopes, latest, row_scales, column_scales)
        # Until the last pass over the columns any basis will do, if it is no wider than before.
        kept = rank if step >= passes - 2 else width
        latest, earlier = principal_scores(found, kept) if len(found) > kept else found, latest
        table = Packed(table.columns, table.rows, table.units, table.layer_of)
        row_scales, column_scales = column_scales, row_scales
    return latest, earlier


@kernel
def _scales(weights: Array) -> Array:
    """1 / sqrt(weight), so that heavy items do not make up the leading axes alone."""
    scales, mean = np.empty(weights.size), abs(total(weights)) / weights.size + 1e-300
    for i in range(weights.size):
        scales[i] = 1 / np.sqrt(abs(weights[i]) / mean + DAMPING)
    return scales


@maker
def _project(table: Packed, slopes: Array, columns: Array, own: Array, others: Array) -> Array:
    """The rows' residuals (r size, n), summed over an orthonormal basis of `columns` (r, d)."""
    (width, d), size = columns.shape, len(slopes)
    basis = np.empty((width, d))
    for p in range(width):
        copy(basis[p], columns[p])
        for q in range(p):
            add_multiple(basis[p], -dot(basis[p], basis[q]), basis[q])
        squares = dot(basis[p], basis[p])
        # Past the table's rank nothing is left but rounding.
        scale = 1 / np.sqrt(squares + 1e-9 * dot(columns[0], columns[0]) + 1e-300)
        for j in range(d):
            basis[p, j] *= scale
    for p in range(width):
        for j in range(d):
            basis[p, j] *= others[j]
    sums = rough_sums(table, basis)
    residuals = zeros(width * size * own.size).reshape(width * size, own.size)
    for p in range(width):
        for s in range(size):
            residual = residuals[p * size + s]
            for r in range(slopes.shape[1]):
                add_multiple(residual, slopes[s, r], sums[p, r])
            for i in range(own.size):
                residual[i] *= own[i]
    return residuals


@kernel
def k_means(
    points: Array, runs: int, starts: int, groups: int, by_direction: bool, stream: Array
) -> Array:
    """Memberships (starts, groups, n) from the tightest of several runs on points (r, n).

    With effects an item's direction matters and its length does not: they go `by_direction`.
    """
    rank, n = points.shape
    if by_direction:
        points = _directions(points)
    count = min(n, MOST_POINTS)
    sample = np.empty((rank, count))
    for i in range(count):
        # Steps of the golden ratio fall evenly on any order of the items.
        item = i if n == count else int(i * 0.6180339887498949 % 1 * n)
        for f in range(rank):
            sample[f, i] = points[f, item]
    members, work = np.empty((groups, count)), np.empty((3, n))
    centres, tightness = np.empty((runs, groups, rank)), np.empty(runs)
    best, agreeing = 0, 0
    for run in range(runs):
        own = centres[run]
        if agreeing >= CONVINCING:
            copy(own.reshape(-1), centres[best].reshape(-1))
            tightness[run] = tightness[best]
            continue
        _seed(sample, stream, own, work[0, :count], work[1, :count])
        for _ in range(LLOYD_STEPS):
            _assign(sample, own, members, work)
            for k in range(groups):
                size = max(total(members[k]), 1.0)
                for f in range(rank):
                    own[k, f] = dot(members[k], sample[f]) / size
        tightness[run] = -_assign(sample, own, members, work)
        if tightness[run] > (1 - ALIKE) * tightness[best]:
            best, agreeing = run, 0
        agreeing += tightness[run] >= (1 + ALIKE) * tightness[best]
    memberships = np.empty((starts, groups, n))
    for start in range(starts):
        run = argmax(tightness)
        _assign(points, centres[run], memberships[start], work)
        tightness[run] = -np.inf
    return memberships


@maker
def _directions(points: Array) -> Array:
    directions = np.empty(points.shape)
    for i in range(points.shape[1]):
        squares = 1e-60
        for f in range(len(points)):
            squares += points[f, i] ** 2
        for f in range(len(points)):
            directions[f, i] = points[f, i] / np.sqrt(squares)
    return directions


@inner
def _distances(points: Array, centre: Array, squares: Array) -> None:
    fill(squares, 0.0)
    for f in range(centre.size):
        coordinates, middle = points[f], centre[f]
        for i in range(squares.size):
            squares[i] += (coordinates[i] - middle) ** 2


@inner
def _seed(points: Array, stream: Array, centres: Array, nearest: Array, squares: Array) -> None:
    """Each centre is a point, drawn in proportion to its squared distance from those so far."""
    fill(nearest, 1.0)
    for k in range(len(centres)):
        left, chosen = uniform(stream) * total(nearest), 0
        while chosen < nearest.size - 1 and left >= nearest[chosen]:
            left -= nearest[chosen]
            chosen += 1
        for f in range(len(points)):
            centres[k, f] = points[f, chosen]
        _distances(points, centres[k], squares)
        for i in range(nearest.size):
            nearest[i] = min(nearest[i], squares[i]) if k else squares[i]


@inner
def _assign(points: Array, centres: Array, memberships: Array, work: Array) -> float:
    """Puts each point with its nearest centre, and gives the sum of their squared distances."""
    n = points.shape[1]
    nearest, squares, labels = work[0, :n], work[1, :n], work[2, :n]
    fill(nearest, np.inf)
    for k in range(len(centres)):
        _distances(points, centres[k], squares)
        for i in range(n):
            labels[i] = k if squares[i] < nearest[i] else labels[i]
            nearest[i] = min(squares[i], nearest[i])
    for k in range(len(centres)):
        members = memberships[k]
        for i in range(n):
            members[i] = labels[i] == k
    return total(nearest)


@kernel
def redrawn(memberships: Array, starts: int, stream: Array) -> Array:
    """Starts (starts, g, n) near an optimum: labels drawn in proportion to memberships^(1/4).

    Doubtful items hold each other in place, and a few that move together can find a higher peak.
    """
    g, n = memberships.shape
    drawn, cumulative = zeros(starts * g * n).reshape(starts, g, n), np.empty(g)
    for i in range(n):
        whole = 0.0
        for k in range(g):
            whole += np.sqrt(np.sqrt(memberships[k, i] + LEAST_MEMBERSHIP))
            cumulative[k] = whole
        for start in range(starts):
            level, label = uniform(stream) * whole, 0
            for k in range(g - 1):
                label += level > cumulative[k]
            drawn[start, label, i] = 1
    return drawn
