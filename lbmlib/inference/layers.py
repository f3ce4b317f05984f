"""A table as a few n x d matrices L_1, ..., L_R, of which estimators need only weighted sums."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import in_threads
from lbmlib.inference.packed import NO_OTHERS, NO_STARTS, Packed, Side, store, units_of
from lbmlib.inference.storage import Sparse, Storage

KEPT = 1 << 18  # cells up to which a dense table's layers are kept in double precision too
Part = tuple[slice, list[Array]]  # a run of rows, and its values in each stored layer


class Layers:
    """Each layer is a stored matrix, a product of low rank, or the sum of the two.

    The first layers have a stored part, dense or sparse as `table` is: `stored(rows, values)` makes
    them from a run of the table's rows. The last have the part sum_q left[r, q, i] right[q, j],
    so that a function of a row's effect and a column's needs no matrix.
    """

    def __init__(
        self,
        table: Storage,
        count: int,
        stored: Callable[[slice, Array], list[Array]],
        left: Array,
        right: Array,
    ) -> None:
        self.table, self.count, self.left, self.right = table, count, left, right
        self.shape: tuple[int, int] = table.shape
        self._stored = stored
        self._kept = None
        if isinstance(table, Sparse):
            self._kept = [(slice(0, None), self._joined())]
        elif table.values.size <= KEPT:
            self._kept = list(self._made())

    def _made(self) -> Iterator[Part]:
        return ((rows, self._stored(rows, values)) for rows, values in self.table.parts())

    def _joined(self) -> list[Array]:
        """A sparse table's layers, each in one piece."""
        whole: list[Array] = []
        for part, layers in self._made():
            whole = whole or [np.empty(self.table.values.size) for _ in layers]
            for joined, layer in zip(whole, layers, strict=True):
                joined[part] = layer
        return whole

    def parts(self) -> Iterable[Part]:
        """The stored layers, a run of rows at a time. Those of a large table are made afresh."""
        return self._kept or self._made()

    @property
    def T(self) -> "Transposed":
        return Transposed(self)

    @cached_property
    def packed(self) -> Packed:
        """The layers as the kernels read them."""
        (n, d), (low, terms, _) = self.shape, self.left.shape
        layer_of = np.arange(self.count - low, self.count).repeat(terms)
        left, right = self.left.reshape(-1, n), np.concatenate([self.right] * low)
        first = self._kept[0][1] if self._kept else self._stored(*next(self.table.parts()))
        units = units_of(first)
        if isinstance(self.table, Sparse):
            values = np.empty((len(units), 1, self.table.values.size), np.float32)
            for layer, unit, single in zip(first, units, values, strict=True):
                np.divide(layer, unit, out=single[0], casting="same_kind")
            by_rows, by_columns, order = self.table.indices()
            rows, columns = (
                Side(values, *by_rows, left),
                Side(values.take(order, 2), *by_columns, right),
            )
            return Packed(rows, columns, units, layer_of)
        rows = Side(np.empty((len(units), n, d), np.float32), NO_STARTS, NO_OTHERS, left)
        columns = Side(np.empty((len(units), d, n), np.float32), NO_STARTS, NO_OTHERS, right)

        def fill(part: slice, layers: list[Array]) -> None:
            for s, layer in enumerate(map(np.ascontiguousarray, layers)):
                store(layer, part.start, units[s], rows.values[s], columns.values[s])

        self._each(fill)
        return Packed(rows, columns, units, layer_of)

    def _each(self, work: Callable[[slice, list[Array]], Any]) -> list[Any]:
        """`work` on each run of rows and its stored layers. A large table's are made afresh."""
        if self._kept:
            return [work(*part) for part in self._kept]
        return in_threads(lambda part: work(part[0], self._stored(*part)), self.table.parts())

    def row_sums(self, columns: Array) -> Array:
        """sum_j columns[p, j] L_r[i, j], from weights (P, d): (P, R, n)."""
        sums = self._low_rank_row_sums(columns)
        self._each(partial(self._add_row_sums, sums, columns))
        return sums

    def column_sums(self, rows: Array) -> Array:
        """sum_i rows[p, i] L_r[i, j], from weights (P, n): (P, R, d)."""
        sums = self._low_rank_column_sums(rows)
        for part in self.parts():
            self._add_column_sums(sums, rows, *part)
        return sums

    def both_sums(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """`row_sums` and `column_sums`, for which a large table's layers are made only once."""
        of_rows, of_columns = self._low_rank_row_sums(columns), self._low_rank_column_sums(rows)
        for part in self.parts():
            self._add_row_sums(of_rows, columns, *part)
            self._add_column_sums(of_columns, rows, *part)
        return of_rows, of_columns

    def _low_rank_row_sums(self, columns: Array) -> Array:
        sums = np.zeros((len(columns), self.count, self.shape[0]))
        sums[:, -len(self.left) :] = (columns @ self.right.T @ self.left).swapaxes(0, 1)
        return sums

    def _low_rank_column_sums(self, rows: Array) -> Array:
        sums = np.zeros((len(rows), self.count, self.shape[1]))
        sums[:, -len(self.left) :] = (self.left @ rows.T).transpose(2, 0, 1) @ self.right
        return sums

    def _add_row_sums(self, sums: Array, columns: Array, part: slice, layers: list[Array]) -> None:
        for r, layer in enumerate(layers):
            sums[:, r, part] += columns @ self.table.matrix(layer).T

    def _add_column_sums(self, sums: Array, rows: Array, part: slice, layers: list[Array]) -> None:
        for r, layer in enumerate(layers):
            sums[:, r] += rows[:, part] @ self.table.matrix(layer)

    def moments(self, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
        """`both_sums`, and sum_ij rows[k, i] columns[l, j] L_r[i, j] L_s[i, j]: (g, m, R, R)."""
        of_rows, of_columns = self._low_rank_row_sums(columns), self._low_rank_column_sums(rows)
        gram = np.zeros((len(rows), len(columns), self.count, self.count))
        last, matrix = slice(-len(self.left), None), self.table.matrix
        lefts, rights = rows[:, None, None] * self.left, columns[:, None] * self.right
        weights = np.concatenate([rows, lefts.reshape(-1, self.shape[0])])
        for part, layers in self.parts():
            self._add_row_sums(of_rows, columns, part, layers)
            for r, layer in enumerate(layers):
                by_column = weights[:, part] @ matrix(layer)
                of_columns[:, r] += by_column[: len(rows)]
                by_term = by_column[len(rows) :].reshape(*lefts.shape[:-1], -1)
                gram[..., r, last] += np.einsum("ksqj,lqj->kls", by_term, rights)
                for s, other in enumerate(layers[: r + 1]):
                    products = rows[:, part] @ matrix(layer * other) @ columns.T
                    gram[..., r, s] += products if s < r else products / 2
        gram += gram.swapaxes(2, 3).copy()  # each product was added on one side of the diagonal
        left_pairs = np.einsum("krqi,spi->krsqp", lefts, self.left)
        gram[..., last, last] += np.einsum("krsqp,lqp->klrs", left_pairs, rights @ self.right.T)
        return of_rows, of_columns, gram


class Transposed:
    """Layers seen with their rows and columns exchanged. Nothing is copied."""

    def __init__(self, layers: Layers) -> None:
        self.T, self.count, self.shape = layers, layers.count, layers.shape[::-1]
        self.row_sums, self.column_sums = layers.column_sums, layers.row_sums

    @property
    def packed(self) -> Packed:
        return self.T.packed.T

    def both_sums(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        return self.T.both_sums(columns, rows)[::-1]

    def moments(self, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
        of_columns, of_rows, gram = self.T.moments(columns, rows)
        return of_rows, of_columns, gram.swapaxes(0, 1)
