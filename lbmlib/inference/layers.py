"""A table as a few n x d matrices L_1, ..., L_R, of which estimators need only weighted sums."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.storage import Storage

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
        self._kept = list(self._made()) if table.keeps_layers else None

    def _made(self) -> Iterator[Part]:
        return ((rows, self._stored(rows, values)) for rows, values in self.table.parts())

    def parts(self) -> Iterable[Part]:
        """The stored layers, a run of rows at a time. Those of a large table are made afresh."""
        return self._kept or self._made()

    @property
    def T(self) -> "Transposed":
        return Transposed(self)

    @cached_property
    def rounded(self) -> "Rounded":
        return Rounded(self)

    def _product(self, weights: Array, layer: Array, index: int, turned: bool) -> Array:
        matrix = self.table.matrix(layer)
        return weights @ (matrix.T if turned else matrix)

    def row_sums(self, columns: Array) -> Array:
        """sum_j columns[p, j] L_r[i, j], from weights (P, d): (P, R, n)."""
        sums = np.zeros((len(columns), self.count, self.shape[0]))
        for rows, layers in self.parts():
            for r, layer in enumerate(layers):
                sums[:, r, rows] = self._product(columns, layer, r, True)
        sums[:, -len(self.left) :] += np.einsum("pq,rqi->pri", columns @ self.right.T, self.left)
        return sums

    def column_sums(self, rows: Array) -> Array:
        """sum_i rows[p, i] L_r[i, j], from weights (P, n): (P, R, d)."""
        sums = np.zeros((len(rows), self.count, self.shape[1]))
        for part, layers in self.parts():
            for r, layer in enumerate(layers):
                sums[:, r] += self._product(rows[:, part], layer, r, False)
        sums[:, -len(self.left) :] += (self.left @ rows.T).transpose(2, 0, 1) @ self.right
        return sums

    def gram(self, rows: Array, columns: Array) -> Array:
        """sum_ij rows[k, i] columns[l, j] L_r[i, j] L_s[i, j]: (g, m, R, R)."""
        gram = np.zeros((len(rows), len(columns), self.count, self.count))
        last = slice(-len(self.left), None)
        lefts, rights = rows[:, None, None] * self.left, columns[:, None] * self.right
        for part, layers in self.parts():
            flat = lefts[..., part].reshape(-1, rows[:, part].shape[1])
            for r, layer in enumerate(layers):
                for s, other in enumerate(layers):
                    gram[..., r, s] += rows[:, part] @ self.table.matrix(layer * other) @ columns.T
                by_column = (flat @ self.table.matrix(layer)).reshape(*lefts.shape[:-1], -1)
                cross = np.einsum("ksqj,lqj->kls", by_column, rights)
                gram[..., r, last] += cross
                gram[..., last, r] += cross
        left_pairs = np.einsum("krqi,spi->krsqp", lefts, self.left)
        gram[..., last, last] += np.einsum("krsqp,lqp->klrs", left_pairs, rights @ self.right.T)
        return gram


class Rounded(Layers):
    """The same layers in single precision, which is enough to screen starts."""

    def __init__(self, exact: Layers) -> None:
        self.__dict__.update(exact.__dict__)
        parts = zip(*(layers for _, layers in exact.parts()), strict=True)
        layers = [np.concatenate(layer) for layer in parts]
        self._units = [np.abs(layer).max(initial=0) or 1.0 for layer in layers]
        scaled = [(a / u).astype(np.float32) for a, u in zip(layers, self._units, strict=True)]
        self._kept = [(slice(None), scaled)]

    def _product(self, weights: Array, layer: Array, index: int, turned: bool) -> Array:
        product = super()._product(weights.astype(np.float32), layer, index, turned)
        return self._units[index] * product.astype(float)


class Transposed:
    """Layers seen with their rows and columns exchanged. Nothing is copied."""

    def __init__(self, layers: Layers) -> None:
        self.T, self.count, self.shape = layers, layers.count, layers.shape[::-1]
        self.row_sums, self.column_sums = layers.column_sums, layers.row_sums

    @property
    def rounded(self) -> Any:
        return self.T.rounded.T

    def gram(self, rows: Array, columns: Array) -> Array:
        return self.T.gram(columns, rows).swapaxes(0, 1)
