"""A table with its covariates, and all of a model that is not its groups or its blocks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array, log_sum_exp
from lbmlib.families import Family
from lbmlib.inference.recoding import Recoding

NONE = np.empty(0)
NO_CELLS = np.empty(0, int)


@dataclass(frozen=True)
class Data:
    """`x` is dense or CSR, with NaN for a missing cell. Terms are (n, d), (n, 1) or (1, d)."""

    x: Any
    covariates: Mapping[str, Array] = field(default_factory=dict)
    offset: Array | None = None
    recoding: Recoding | None = None  # that made `x` of the user's table
    log_factor: float = 0.0  # log p(that table) - log p(x)

    @property
    def has_terms(self) -> bool:
        return bool(self.covariates) or self.offset is not None


class SideEffects(NamedTuple):
    """The effects of the rows, or of the columns: a sample from N(0, variance)."""

    values: Array
    variance: float  # infinite where they were fitted to the margins, with no shrinking
    charge: float = 0.0  # what integrating them out takes from the log-likelihood
    information: Array | None = None  # what its cells tell of each, where they were shrunk


class Units(NamedTuple):
    """Column j is centres[j] + scales[j] times a column in common units."""

    centres: Array
    scales: Array


class Outliers(NamedTuple):
    """Cells that are put down to a wide law of their own, and not to their blocks."""

    rows: Array = NO_CELLS
    columns: Array = NO_CELLS
    share: float = 0.0  # the chance that a cell is one
    width: float = 1.0  # of their law
    log_likelihood: float = 0.0  # of their values, and of which cells they are


@dataclass(frozen=True)
class Model:
    family: Family
    effects: tuple[SideEffects, ...] | None = None  # the rows', then the columns'
    coefficients: Array = field(default_factory=NONE.copy)
    intercept: float = 0.0  # added to o, so that its covariates and offset average 0
    units: Units | None = None
    steps: Array | None = None  # (d,): to what each column was rounded, if that matters
    outliers: Outliers | None = None  # None: not looked for
    tails: float = 1.0  # the dispersion of a Gaussian's scores, which discounts its variances
    flattery: float = 0.0  # what the layers' errors add to the log-likelihood, where that is large

    @property
    def has_predictor(self) -> bool:
        return bool(self.effects or self.coefficients.size or self.intercept)

    @property
    def is_linear(self) -> bool:
        """Whether effects add to the mean itself, or to that of a Gaussian's transformed cells."""
        return bool(self.family.shape) or self.family.link_name == "identity"

    def charge(self, shape: tuple[int, int], observed: int) -> float:
        """What ICL takes for all of this: half the log of its sample's size for each parameter."""
        parameters = len(self.family.estimated) + self.coefficients.size
        parameters += bool(self.outliers and self.outliers.rows.size)
        charge = self.flattery + parameters * math.log(observed) / 2
        for side in self.effects or ():
            charge += side.charge + math.log(side.values.size) / 2
        return charge + bool(self.units) * shape[1] * math.log(max(observed / shape[1], 2))


class Shift(NamedTuple):
    """o_ij = rows[i] + columns[j] + cells[i, j]."""

    rows: Array
    columns: Array
    cells: Array | None

    @classmethod
    def of(cls, model: Model, data: Data) -> "Shift":
        n, d = data.x.shape
        rows, columns, cells = np.full(n, model.intercept), np.zeros(d), None
        if model.effects:
            rows, columns = rows + model.effects[0].values, columns + model.effects[1].values
        terms = list(zip(model.coefficients, data.covariates.values(), strict=True))
        for factor, values in terms + ([] if data.offset is None else [(1, data.offset)]):
            if values.shape[1] == 1:
                rows = rows + factor * values[:, 0]
            elif values.shape[0] == 1:
                columns = columns + factor * values[0]
            else:
                cells = factor * values if cells is None else cells + factor * values
        # exp(columns) then averages 1, so that neither factor of exp(o) overflows.
        moved = log_sum_exp(columns) - math.log(d)
        return cls(rows + moved, columns - moved, cells)

    def at(self, i: Array, j: Array) -> Array:
        """o at rows i and columns j, which broadcast against each other."""
        additive = self.rows[i] + self.columns[j]
        return additive if self.cells is None else additive + self.cells[i, j]
