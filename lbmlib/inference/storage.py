"""Dense and sparse tables behind one interface: stored values, read a part at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lbmlib.arrays import Array

BLOCK = 1 << 16  # cells converted at a time: float64 copies of a large table never exist whole


class Dense:
    zeros = 0  # cells that are not stored

    def __init__(self, x: Any) -> None:
        if type(x) is not np.ndarray and hasattr(x, "astype"):
            x = np.ma.filled(x.astype(float), np.nan)  # masked cells and pandas' NA are missing
        self.values = np.asarray(x, float)
        self.shape: Any = self.values.shape

    def parts(self) -> Iterator[tuple[slice, Array]]:
        """Runs of rows, each with its stored values."""
        step = max(BLOCK // self.shape[1], 1)
        for start in range(0, self.shape[0], step):
            yield slice(start, start + step), self.values[start : start + step]

    def positions(self, part: slice, mask: Array) -> tuple[Array, Array]:
        """The rows and columns of the cells that `mask` picks from a part."""
        i, j = np.nonzero(mask)
        return i + part.start, j

    def matrix(self, values: Array) -> Any:
        """The matrix that holds `values` in place of the stored ones."""
        return values


class Sparse:
    def __init__(self, x: Any) -> None:
        self._x = x.tocsr().astype(float, copy=False)
        if not self._x.has_canonical_format:
            # Entries stored twice add up, and t(x) must see their sum.
            self._x = self._x.copy()
            self._x.sum_duplicates()
        self.values, self.shape = self._x.data, self._x.shape
        self.zeros = self.shape[0] * self.shape[-1] - self._x.nnz

    def parts(self) -> Iterator[tuple[slice, Array]]:
        """Runs of the stored values."""
        for start in range(0, max(self.values.size, 1), BLOCK):
            yield slice(start, start + BLOCK), self.values[start : start + BLOCK]

    def positions(self, part: slice, mask: Array) -> tuple[Array, Array]:
        index = np.flatnonzero(mask) + part.start
        return self._x.indptr.searchsorted(index, side="right") - 1, self._x.indices[index]

    def matrix(self, values: Array) -> Any:
        return type(self._x)((values, self._x.indices, self._x.indptr), self.shape)

    def indices(self) -> tuple[tuple[Array, Array], tuple[Array, Array], Array]:
        """Where each row's entries start, and their columns; the same by columns; that order."""
        turned = self.matrix(np.arange(self.values.size)).tocsc()
        by_rows, by_columns = (
            (x.indptr.astype(np.int64), x.indices.astype(np.uint32)) for x in (self._x, turned)
        )
        return by_rows, by_columns, turned.data

    def a_zero(self) -> tuple[int, int]:
        """The row and column of one cell that is not stored."""
        row = int(np.argmin(np.diff(self._x.indptr)))
        return row, int(np.setdiff1d(np.arange(self.shape[1]), self._x[[row]].indices)[0])


Storage = Dense | Sparse


def stored(x: Any) -> Storage:
    table = Sparse(x) if hasattr(x, "tocsr") else Dense(x)
    if len(table.shape) != 2 or 0 in table.shape:
        raise ValueError(f"a table needs rows and columns, not the shape {table.shape}")
    return table
