"""Starting labels from the data: a spectral embedding, then k-means++."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, kernel
from lbmlib.inference.axes import principal_scores
from lbmlib.inference.cells import Cells
from lbmlib.inference.packed import Packed, rough_sums
from lbmlib.inference.vectors import add_multiple, copy, dot, fill, total, zeros

OVERSAMPLING = 3
PASSES = 5  # over the table: to the rows, to the columns, and so on
MOST_POINTS = 2000  # k-means places its centres on a sample this large
LLOYD_STEPS = 2
DAMPING = 0.2  # of an average item's weight, added to each one's before it divides its scores


class Spectrum:
    """Starts for one table, at any numbers of groups. The embedding is redone only to widen it."""

    def __init__(self, cells: Cells, rng: np.random.Generator) -> None:
        self.cells, self.rng, self.rank = cells, rng, 0

    def starts(self, g: int, m: int, count: int) -> tuple[Array, Array]:
        """Memberships (count, g, n) and (count, m, d)."""
        cells, rng = self.cells, self.rng
        rank = min(max(g, m), min(g, m) * cells.scoring.size)  # of the expected residuals
        if rank > self.rank:
            self.rank = max(rank, 2 * self.rank)
            basis = rng.standard_normal((self.rank + OVERSAMPLING, cells.shape[1]))
            self.points = embed(cells.layers.packed, cells.scoring.overall(), basis)
        # With effects a row's direction matters, and its length does not.
        by_direction = cells.effects is not None
        return (
            k_means(self.points[0][:rank], rng.random((count, g)), by_direction),
            k_means(self.points[1][:rank], rng.random((count, m)), by_direction),
        )


@kernel
def embed(table: Packed, slopes: Array, basis: Array) -> tuple[Array, Array]:
    """Rows (r, n) and columns (r, d) on the leading singular vectors of the cells' residuals.

    A cell's residuals are `slopes` (size, R) times its layers. Subspace iteration starts from the
    random `basis` (r, d).
    """
    turned = Packed(table.columns, table.rows, table.units, table.layer_of)
    row_scales, column_scales = _scales(table.rows.factors[-1]), _scales(table.columns.factors[-1])
    rows = columns = basis
    for step in range(PASSES):
        if step % 2:
            found = _project(turned, slopes, rows, column_scales, row_scales)
        else:
            found = _project(table, slopes, columns, row_scales, column_scales)
        # Until the last pass on each side any basis will do, if it is no wider than before.
        if step >= PASSES - 2 or len(found) > len(basis):
            found = principal_scores(found, len(basis))
        rows, columns = (rows, found) if step % 2 else (found, columns)
    return rows, columns


@kernel
def _scales(weights: Array) -> Array:
    """1 / sqrt(weight), so that heavy items do not make up the leading axes alone."""
    scales, mean = np.empty(weights.size), abs(total(weights)) / weights.size + 1e-300
    for i in range(weights.size):
        scales[i] = 1 / np.sqrt(abs(weights[i]) / mean + DAMPING)
    return scales


@kernel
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
def k_means(points: Array, uniforms: Array, by_direction: bool) -> Array:
    """Memberships (starts, groups, n) of runs on points (r, n), one for each row of `uniforms`."""
    (rank, n), (starts, groups) = points.shape, uniforms.shape
    if by_direction:
        points = _directions(points)
    count = min(n, MOST_POINTS)
    sample = np.empty((rank, count))
    for i in range(count):
        # Steps of the golden ratio fall evenly on any order of the items.
        item = i if n == count else int(i * 0.6180339887498949 % 1 * n)
        for f in range(rank):
            sample[f, i] = points[f, item]
    memberships, members = np.empty((starts, groups, n)), np.empty((groups, count))
    centres, work = np.empty((groups, rank)), np.empty((3, n))
    for start in range(starts):
        _seed(sample, uniforms[start], centres, work[0, :count], work[1, :count])
        for _ in range(LLOYD_STEPS):
            _assign(sample, centres, members, work)
            for k in range(groups):
                size = max(total(members[k]), 1.0)
                for f in range(rank):
                    centres[k, f] = dot(members[k], sample[f]) / size
        _assign(points, centres, memberships[start], work)
    return memberships


@kernel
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
def _seed(points: Array, uniforms: Array, centres: Array, nearest: Array, squares: Array) -> None:
    """Each centre is a point, drawn in proportion to its squared distance from those so far."""
    fill(nearest, 1.0)
    for k in range(len(centres)):
        left, chosen = uniforms[k] * total(nearest), 0
        while chosen < nearest.size - 1 and left >= nearest[chosen]:
            left -= nearest[chosen]
            chosen += 1
        for f in range(len(points)):
            centres[k, f] = points[f, chosen]
        _distances(points, centres[k], squares)
        for i in range(nearest.size):
            nearest[i] = min(nearest[i], squares[i]) if k else squares[i]


@inner
def _assign(points: Array, centres: Array, memberships: Array, work: Array) -> None:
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
