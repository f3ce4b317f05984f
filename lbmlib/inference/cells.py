"""A table under a model, as the estimators see it: its layers, and how they score in a block."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, FamilyLike, OneParameterFamily, get_family
from lbmlib.inference.layers import Layers, Transposed
from lbmlib.inference.scoring import Canonical, Scoring
from lbmlib.inference.storage import stored
from lbmlib.inference.support import survey
from lbmlib.model.parameters import Parameters, family_for


class Effects(NamedTuple):
    """Weights that multiply: cell (i, j) counts for v_ij = rows[i] columns[j] cells."""

    rows: Array
    columns: Array


@dataclass(frozen=True)
class Cells:
    layers: Layers | Transposed
    scoring: Scoring
    family: Family
    log_base: float  # the sum of log b: the part of a log-likelihood that no parameter changes
    observed: int  # cells that are not missing
    effects: Effects | None = None

    @classmethod
    def of(cls, x: Any, family: Family, effects: Effects | None = None) -> Self:
        """From a 2-D array or a SciPy sparse matrix, with NaN for a missing cell, of weight 0."""
        table = stored(x)
        (n, d), (observed, log_base, mean) = table.shape, survey(table, family)
        row_weights, column_weights = effects or (np.ones(n), np.ones(d))
        # Centring keeps rounding errors small. A sparse table stays sparse if its centre is t(0).
        at_zero = effects or table.zeros
        centre = np.array(family.statistics(np.zeros(1)), float)[:, 0] if at_zero else mean

        def centred(rows: slice, values: Array) -> list[Array]:
            layers = [
                t - middle for t, middle in zip(family.statistics(values), centre, strict=True)
            ]
            if observed == n * d:
                return layers
            absent = np.isnan(values)
            for layer in layers:
                layer[absent] = 0
            i, j = table.positions(rows, absent)
            lost_weight = np.zeros(values.shape)
            lost_weight[absent] = -row_weights[i] * column_weights[j]
            return [*layers, lost_weight]

        left, right = row_weights[None, None], column_weights[None]
        layers = Layers(table, family.size + 1, centred, left, right)
        weight = float(effects.rows.mean() * effects.columns.mean()) or 1.0 if effects else 1.0
        scoring = Canonical(family, centre, mean / weight, weight)
        return cls(layers, scoring, family, log_base, observed, effects)

    @property
    def shape(self) -> tuple[int, int]:
        return self.layers.shape

    @property
    def missing(self) -> int:
        return self.shape[0] * self.shape[1] - self.observed

    @property
    def T(self) -> Self:
        effects = self.effects and Effects(self.effects.columns, self.effects.rows)
        return replace(self, layers=self.layers.T, effects=effects)

    def sums(self, columns: Array) -> Array:
        """Each row's sum of each layer, weighted by `columns` (..., d): (..., R, n)."""
        sums = self.layers.row_sums(columns.reshape(-1, self.shape[1]))
        return sums.reshape(*columns.shape[:-1], *sums.shape[1:])


def adapted(family: Family, x: Any) -> Family:
    """The family with the levels or the units of the table's observed cells."""
    if type(family) is OneParameterFamily:
        return family
    table = stored(x)
    absent = ~np.isfinite(table.values)
    values = table.values[~absent] if absent.any() else table.values.ravel()
    return family.adapted_to(values, table.zeros) if values.size or table.zeros else family


def cells_for(x: Any, family: FamilyLike) -> Cells:
    """The table under a family which, if it is only named, takes its levels or units from it."""
    found = get_family(family)
    return Cells.of(x, adapted(found, x) if isinstance(family, str) else found)


def cells_at(x: Any, family: FamilyLike, theta: Parameters) -> tuple[Cells, Parameters]:
    """The table and theta, in units that lose no digits."""
    centred, alpha = family_for(family, theta).centred_on(theta.alpha)
    return Cells.of(x, centred), Parameters(theta.pi, theta.rho, alpha)
