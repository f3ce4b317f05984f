"""A table as the estimators see it: statistics t(x_ij) and weights v_ij.

A cell adds alpha . t - v psi(alpha) to the log-likelihood. v is 0 where the cell is missing, and
otherwise 1, or a row effect times a column effect under degree correction.
"""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from lbmlib.arrays import Array, x_log_y
from lbmlib.families import Family

BLOCK = 1 << 17  # cells converted at a time: float64 copies of a large table never exist whole


class SupportError(ValueError):
    """A value that the family cannot produce."""

    def __init__(self, value: float, row: Any, column: Any, family: Family) -> None:
        self.value, self.row, self.column = value, row, column
        super().__init__(
            f"row {row}, column {column} holds {value:.12g}, but {family.name} takes "
            f"{family.support_text}, where its density is finite: mend the cell, mark it "
            "missing, or choose another family"
        )


class Cells:
    """`x` is a 2-D array or a SciPy sparse matrix, with NaN for a missing cell.

    The table is held as layers: each statistic minus a constant, then the weights that missing
    cells lack. Sparse tables give sparse layers.
    """

    def __init__(self, x: Any, family: Family, effects: tuple[Array, Array] | None = None) -> None:
        self.is_sparse = hasattr(x, "tocsr")
        self._x = x.tocsr().astype(float, copy=False) if self.is_sparse else np.asarray(x, float)
        if self._x.ndim != 2 or 0 in self._x.shape:
            raise ValueError(f"a table needs rows and columns, not the shape {self._x.shape}")
        self.family, self.effects, self.flipped = family, effects, False
        self.shape: tuple[int, int] = self._x.shape
        self.temperature = 1.0
        self._survey()
        self._exact = list(self._stream()) if self.is_sparse or self._x.size <= BLOCK else None
        self._rough = self._single_precision()

    @property
    def T(self) -> Self:
        other = copy.copy(self)
        other.shape, other.flipped = self.shape[::-1], not self.flipped
        other.effects = self.effects and self.effects[::-1]
        return other

    def reweighted(self, family: Family | None = None, temperature: float = 1.0) -> Self:
        """The same statistics under another psi, or with each cell worth 1 / temperature."""
        other = copy.copy(self)
        other.family, other.temperature = family or self.family, temperature
        return other

    def _parts(self) -> Iterator[tuple[slice, Array]]:
        if self.is_sparse:
            yield slice(0, None), self._x.data
            return
        step = max(BLOCK // self._x.shape[1], 1)
        for start in range(0, self._x.shape[0], step):
            yield slice(start, start + step), self._x[start : start + step]

    def _positions(self, rows: slice, mask: Array) -> tuple[Array, Array]:
        """The rows and columns of the cells that `mask` picks from a part."""
        if self.is_sparse:
            index = np.flatnonzero(mask)
            return self._x.indptr.searchsorted(index, side="right") - 1, self._x.indices[index]
        i, j = np.nonzero(mask)
        return i + rows.start, j

    def _survey(self) -> None:
        """Checks the support, and sums what does not depend on the labels."""
        n, d = self.shape
        totals, self.missing = np.zeros(1 + self.family.size), 0
        for rows, values in self._parts():
            absent = np.isnan(values)
            self.missing += (count := np.count_nonzero(absent))
            present = values[~absent] if count else values
            totals += self._totals(present)
            if not np.isfinite(totals).all():
                for value in np.unique(present):
                    if not np.isfinite(self._totals(np.array([value]))).all():
                        i, j = self._positions(rows, values == value)
                        raise SupportError(value, int(i[0]), int(j[0]), self.family)
                raise ValueError("the table's values are too large to sum: rescale them")
        if self.is_sparse and (zeros := n * d - self._x.nnz):
            totals += zeros * self._totals(np.zeros(1))
            if not np.isfinite(totals).all():
                i = int(np.argmin(np.diff(self._x.indptr)))
                j = int(np.setdiff1d(np.arange(d), self._x[[i]].indices)[0])
                raise SupportError(0, i, j, self.family)
        self.observed = n * d - self.missing
        if not self.observed:
            raise ValueError("every cell of the table is missing")
        self.log_base, self.grand_mean = float(totals[0]), totals[1:] / self.observed
        # Centring keeps single precision accurate; t(0) keeps a sparse table sparse.
        self._centre = self.grand_mean
        if self.effects or (self.is_sparse and zeros):
            self._centre = self._totals(np.zeros(1))[1:]

    def _totals(self, values: Array) -> Array:
        if not self.family.supports(values).all():
            return np.full(1 + self.family.size, np.nan)
        terms = [self.family.log_base(values), *self.family.statistics(values)]
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array([term.sum() for term in terms], float)

    def _stream(self, squares: bool = False) -> Iterator[tuple[slice, list[Any]]]:
        for rows, values in self._parts():
            statistics = zip(self.family.statistics(values), self._centre, strict=True)
            layers = [statistic - centre for statistic, centre in statistics]
            if self.missing:
                absent = np.isnan(values)
                for layer in layers:
                    layer[absent] = 0
            if squares:
                layers = [first * second for first in layers for second in layers]
            elif self.missing:
                layers.append(absent.astype(float))
                if self.effects:
                    a, b = self.effects[::-1] if self.flipped else self.effects
                    i, j = self._positions(rows, absent)
                    layers[-1][absent] = a[i] * b[j]
            yield rows, [self._like_x(layer) for layer in layers]

    def _like_x(self, values: Array) -> Any:
        if not self.is_sparse:
            return values
        return type(self._x)((values, self._x.indices, self._x.indptr), self._x.shape)

    def _single_precision(self) -> list[tuple[slice, list[Any]]]:
        """float32 copies, each scaled to fit that type whatever the table's units."""
        count = self.family.size + bool(self.missing)
        spread = np.diag(np.atleast_2d(self.family.variance(self.grand_alpha()))) ** 0.5
        self._units = np.append(spread, 1.0)[:count]
        whole = np.empty((count, *(self._x.data if self.is_sparse else self._x).shape), np.float32)
        for rows, layers in self._exact or self._stream():
            for index, layer in enumerate(layers):
                values = layer.data if self.is_sparse else layer
                np.multiply(values, 1 / self._units[index], whole[index, rows], casting="same_kind")
        return [(slice(None), [self._like_x(layer) for layer in whole])]

    def grand_alpha(self) -> Array:
        return self.family.natural(self.grand_mean.reshape(self.family.shape), rough=True)

    def _products(self, parts: Any, weights: Array, count: int) -> Array:
        out = np.zeros((len(weights), count, self.shape[0]))
        for rows, layers in parts:
            for index, layer in enumerate(layers):
                if self.flipped:
                    out[:, index] += weights[:, rows] @ layer
                else:
                    out[:, index, rows] = weights @ layer.T
        return out

    def sums(self, columns: Array, rough: bool = False) -> Array:
        """Each row's sums of t, then of v, weighted by `columns`: (..., d) to (..., size + 1, n)."""
        size, weights = self.family.size, columns.reshape(-1, self.shape[1])
        if rough:
            out = self._products(self._rough, weights.astype(np.float32), size + 1)
            out[:, :size] *= self._units[:size, None]
        else:
            out = self._products(self._exact or self._stream(), weights, size + 1)
        if self.effects:
            full = (weights @ self.effects[1])[:, None] * self.effects[0]
        else:
            full = weights.sum(1, keepdims=True)
        weight = full - out[:, size] if self.missing else full
        out[:, size] = weight
        out[:, :size] += weight[:, None] * self._centre[:, None]
        if self.temperature != 1:
            out /= self.temperature
        return out.reshape(*columns.shape[:-1], size + 1, -1)

    def scatter(self, rows: Array, columns: Array, means: Array) -> Array:
        """Each block's sum of (t - v mean)(t - v mean)': (g, m, size, size), from means (g, m, size)."""
        size = self.family.size
        squares = self._products(self._stream(squares=True), columns, size**2) @ rows.T
        squares = np.moveaxis(squares, -1, 0).reshape(*means.shape, size)
        a, b = self.effects or (1, 1)
        totals = np.moveaxis(self.sums(columns * b) @ (rows * a).T, -1, 0)
        weight, offset = totals[..., size:], means - self._centre
        cross = (totals[..., :size] - weight * self._centre)[..., None] * offset[..., None, :]
        return squares - cross - cross.mT + (weight * offset)[..., None] * offset[..., None, :]


def degree_corrected(x: Any, family: Family) -> Cells:
    """The table with row and column effects that reproduce its observed margins."""
    if not family.takes_degree_correction:
        raise ValueError(f"degree correction is for the poisson family, not {family.name}")
    plain = Cells(x, family)
    n, d = plain.shape
    margins = plain.sums(np.ones(d))[0], plain.T.sums(np.ones(n))[0]
    b = np.ones(d)
    for _ in range(50 if plain.missing else 1):
        a = margins[0] / np.maximum(plain.sums(b)[1], 1e-9)
        b = margins[1] / np.maximum(plain.T.sums(a)[1], 1e-9)
    # Centring leaves rounding error where a margin is 0.
    a, b = (
        np.where(margin > 0.5, effect, 0) for margin, effect in zip(margins, (a, b), strict=True)
    )
    a, b = a * (b.mean() or 1) / (plain.grand_mean[0] or 1), b / (b.mean() or 1)
    del plain
    cells = Cells(x, family, (a, b))
    cells.log_base += float(
        x_log_y(margins[0].round(), a).sum() + x_log_y(margins[1].round(), b).sum()
    )
    return cells
