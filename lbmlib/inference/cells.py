"""A table as the estimators see it: statistics t(x_ij) and weights v_ij.

A cell adds alpha . t - v psi(alpha) to the log-likelihood. v is 0 where the cell is missing, and
otherwise 1, or a row effect times a column effect under degree correction.
"""

import copy
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from lbmlib.arrays import Array, x_log_y
from lbmlib.families import Family, FamilyLike, get_family
from lbmlib.inference.layouts import Dense, Sparse
from lbmlib.model.parameters import Parameters, family_for

Layers = tuple[slice, list[Any]]  # a run of rows, and a matrix for each layer of it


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
        self._table = Sparse(x) if self.is_sparse else Dense(x)
        self.shape: tuple[int, int] = self._table.shape
        if len(self.shape) != 2 or 0 in self.shape:
            raise ValueError(f"a table needs rows and columns, not the shape {self.shape}")
        self.family, self.effects, self.flipped, self.temperature = family, effects, False, 1.0

        totals, self.missing = _survey(self._table, family)
        self.observed = self.shape[0] * self.shape[1] - self.missing
        if not self.observed:
            raise ValueError("every cell of the table is missing")
        self.log_base, self.grand_mean = float(totals[0]), totals[1:] / self.observed

        # Centring keeps single precision accurate; t(0) keeps a sparse table sparse.
        at_zero = effects or self._table.zeros
        self._centre = _totals(family, np.zeros(1))[1:] if at_zero else self.grand_mean
        # In these units the layers fit single precision, whatever those of the table.
        self._units = np.diag(np.atleast_2d(family.variance(self.grand_alpha()))) ** 0.5
        self._kept = list(self._layers()) if self._table.keeps_layers else None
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

    def _layers(self) -> Iterator[Layers]:
        """The stored values of each layer, a part at a time."""
        for rows, values in self._table.parts():
            statistics = zip(self.family.statistics(values), self._centre, strict=True)
            layers = [statistic - centre for statistic, centre in statistics]
            if self.missing:
                absent = np.isnan(values)
                for layer in layers:
                    layer[absent] = 0
                layers.append(self._lacking(rows, absent))
            yield rows, layers

    def _lacking(self, rows: slice, absent: Array) -> Array:
        """The weights that a part's missing cells would have had."""
        weights = absent.astype(float)
        if self.effects:
            a, b = self.effects[::-1] if self.flipped else self.effects
            i, j = self._table.positions(rows, absent)
            weights[absent] = a[i] * b[j]
        return weights

    def _single_precision(self) -> list[Layers]:
        units = [*self._units, 1.0] if self.missing else self._units
        whole = np.empty((len(units), *self._table.values.shape), np.float32)
        for rows, layers in self._kept or self._layers():
            for layer, unit, target in zip(layers, units, whole, strict=True):
                np.multiply(layer, 1 / unit, target[rows], casting="same_kind")
        return [(slice(None), list(whole))]

    def grand_alpha(self) -> Array:
        return self.family.natural(self.grand_mean.reshape(self.family.shape), rough=True)

    def _products(self, parts: Iterable[Layers], weights: Array, count: int) -> Array:
        """Weights (P, d) times each of up to `count` layers: (P, count, n)."""
        out = np.zeros((len(weights), count, self.shape[0]))
        for rows, layers in parts:
            for index, layer in enumerate(map(self._table.matrix, layers)):
                if self.flipped:
                    out[:, index] += weights[:, rows] @ layer
                else:
                    out[:, index, rows] = weights @ layer.T
        return out

    def sums(self, columns: Array, rough: bool = False) -> Array:
        """Each row's sums of t, then of v, weighted by `columns` (..., d): (..., size + 1, n)."""
        size, weights = self.family.size, columns.reshape(-1, self.shape[1])
        if rough:
            out = self._products(self._rough, weights.astype(np.float32), size + 1)
            out[:, :size] *= self._units[:, None]
        else:
            out = self._products(self._kept or self._layers(), weights, size + 1)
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
        """Each block's sum of (t - v mean)(t - v mean)', from `means` (g, m, size)."""
        size = self.family.size
        pairs = (
            (part, [first * second for first in layers[:size] for second in layers[:size]])
            for part, layers in self._kept or self._layers()
        )
        squares = self._products(pairs, columns, size**2) @ rows.T
        squares = np.moveaxis(squares, -1, 0).reshape(*means.shape, size)
        a, b = self.effects or (1, 1)
        totals = np.moveaxis(self.sums(columns * b) @ (rows * a).T, -1, 0)
        weight, offset = totals[..., size:], means - self._centre
        cross = (totals[..., :size] - weight * self._centre)[..., None] * offset[..., None, :]
        return squares - cross - cross.mT + (weight * offset)[..., None] * offset[..., None, :]


def cells_for(x: Any, family: FamilyLike) -> Cells:
    """The table under a family which, if it is only named, takes its levels or units from it."""
    if not isinstance(family, str):
        return Cells(x, get_family(family))
    table = Sparse(x) if hasattr(x, "tocsr") else Dense(x)
    values = table.values[np.isfinite(table.values)]
    if table.zeros or not values.size:
        values = np.append(values, 0)
    return Cells(x, get_family(family).adapted_to(values))


def cells_at(x: Any, family: FamilyLike, theta: Parameters) -> tuple[Cells, Parameters]:
    """The table and theta, in units that lose no digits."""
    centred, alpha = family_for(family, theta).centred_on(theta.alpha)
    return Cells(x, centred), Parameters(theta.pi, theta.rho, alpha)


def _survey(table: Dense | Sparse, family: Family) -> tuple[Array, int]:
    """Checks the support. Gives `_totals` of the observed cells, and the number missing."""
    totals, missing = np.zeros(1 + family.size), 0
    for rows, values in table.parts():
        absent = np.isnan(values)
        missing += (count := int(np.count_nonzero(absent)))
        present = values[~absent] if count else values
        totals += _totals(family, present)
        if not np.isfinite(totals).all():
            with np.errstate(all="ignore"):
                wrong = ~(absent | _possible(family, values))
            if not wrong.any():
                raise ValueError("the table's values are too large to sum: rescale them")
            i, j = table.positions(rows, wrong)
            raise SupportError(float(values[wrong][0]), int(i[0]), int(j[0]), family)
    if isinstance(table, Sparse) and table.zeros:
        totals += table.zeros * _totals(family, np.zeros(1))
        if not np.isfinite(totals).all():
            raise SupportError(0, *table.a_zero(), family)
    return totals, missing


def _possible(family: Family, values: Array) -> Array:
    """Whether each value is in the support, with a finite density."""
    terms = [family.log_base(values), *family.statistics(values)]
    return family.supports(values) & np.isfinite(terms).all(0)


def _totals(family: Family, values: Array) -> Array:
    """The sums of log b and of each statistic: NaN if a value is outside the support."""
    if not family.supports(values).all():
        return np.full(1 + family.size, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        terms = [family.log_base(values), *family.statistics(values)]
        return np.array([term.sum() for term in terms], float)


def mean_effects(effects: tuple[Array, Array], rows: Array, columns: Array) -> list[Array]:
    """Each row group's mean effect, and each column group's: what scales a block's mean."""
    sides = zip((rows, columns), effects, strict=True)
    return [np.maximum(side @ effect / (side.sum(1) + 1e-300), 1e-12) for side, effect in sides]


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
