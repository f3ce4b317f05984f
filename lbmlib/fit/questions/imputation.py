"""The missing cells: what each is expected to be, and how far it may be from that."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import issparse

from lbmlib.arrays import Array, Seed
from lbmlib.families.categorical import Categorical
from lbmlib.fit.assignment import matched, new_rows
from lbmlib.fit.draws import draws
from lbmlib.fit.fitting import Result, level_names
from lbmlib.fit.matching import in_order
from lbmlib.fit.questions.prediction import Prediction
from lbmlib.fit.tables import Table
from lbmlib.inference.regression.shrinkage import shrunk
from lbmlib.inference.storage import stored
from lbmlib.inference.uncertainty.intervals import LEVEL, Z
from lbmlib.model.labels import drawn_labels

# One less than multiples of 40, so that two of the sorted draws hold one more 95% of the time.
DRAW_COUNTS = 999, 199, 39
MOST_DRAWN = 5_000_000  # cells times draws, past which the next count is taken
AT_ONCE = 500_000
NEGLIGIBLE = 1e-9  # the chance that a cell is in a block


class Gaps(NamedTuple):
    """A table's missing cells, with what is needed to predict them."""

    table: Table  # as the user gave it
    places: tuple[Array, Array]  # their rows and columns there
    columns: Array  # and their columns in the fit
    result: Result
    prediction: Prediction
    memberships: Array | None  # (g, n), if the rows are new

    @classmethod
    def of_fitted(cls, result: Result, dataset: xr.Dataset) -> Self:
        if result.data.x is None:
            raise ValueError("a saved fit does not hold the table: pass it, as in impute(table)")
        places = _missing(result.table)
        return cls(
            result.table, places, places[1], result, Prediction.of(result, _errors(dataset)), None
        )

    @classmethod
    def of_new(
        cls, new: Table, result: Result, dataset: xr.Dataset, covariates: Any, offset: Any
    ) -> Self:
        """The rows' groups and effects come from their own cells, and the rest from the fit."""
        data, held = matched(new, result, covariates, offset), result.data.x is not None
        model = shrunk(result.model, result.fit)
        found = new_rows(new, data, result._replace(model=model))
        fit = replace(result.fit, rows=found.memberships)
        errors, d = _errors(dataset), data.x.shape[1]
        prediction = Prediction.of(result._replace(data=data, model=found.model, fit=fit), errors)
        # Without the fitted table, the columns' effects are taken as known.
        prediction.variances[1] = (
            Prediction.of(result, errors).variances[1] if held else np.zeros(d)
        )
        order = np.arange(d)[in_order(new.column_names, result.table.column_names, d, "column")]
        places = _missing(new)
        return cls(new, places, order.argsort()[places[1]], result, prediction, found.memberships)

    def expected(self, dataset: xr.Dataset) -> Array:
        """sum_kl tau_ik nu_jl E(x_ij | block k, l); for categories, (cells, levels)."""
        i, j, alpha = self.places[0], self.columns, self.result.fit.theta.alpha
        rows = dataset["row_memberships"].values.T if self.memberships is None else self.memberships
        columns = dataset["column_memberships"].values.T
        total = np.zeros((*dataset["mean"].shape[2:], i.size))
        for k, of_rows in enumerate(rows):
            near = np.flatnonzero((of_rows > NEGLIGIBLE)[i])
            for l, of_columns in enumerate(columns):
                chances = of_rows[i[near]] * of_columns[j[near]]
                own, chances = near[chances > NEGLIGIBLE], chances[chances > NEGLIGIBLE]
                if own.size:
                    laws = self.prediction.fitted(alpha[k, l], i[own], j[own])
                    total[..., own] += chances * laws.expected().T
        return total.T

    def intervals(self, dataset: xr.Dataset, seed: Seed) -> dict[str, Array]:
        """95% limits of each cell, and of its mean, over draws of all that is uncertain."""
        i, j, rng = self.places[0], self.columns, np.random.default_rng(seed)
        size = max(i.size, dataset.sizes["row"] + dataset.sizes["column"])
        count = next((c for c in DRAW_COUNTS if c * size <= MOST_DRAWN), DRAW_COUNTS[-1])
        drawn = draws(dataset, count, rng)
        if self.memberships is not None:
            drawn = drawn._replace(rows=drawn_labels(self.memberships.T, count, rng))
        rank = round((count + 1) * (1 - LEVEL) / 2)
        ends, step = np.empty((4, i.size)), AT_ONCE // count
        for part in (slice(start, start + step) for start in range(0, i.size, step)):
            z, w = drawn.rows[:, i[part]], drawn.columns[:, j[part]]
            alpha = drawn.alpha[np.arange(count)[:, None], z, w]
            laws = self.prediction.drawn(alpha, i[part], j[part], rng)
            ends[:2, part] = np.sort(laws.draw(rng), 0)[[rank - 1, -rank]]
            ends[2:, part] = np.sort(laws.expected(), 0)[[rank - 1, -rank]]
        return dict(zip(("low", "high", "mean_low", "mean_high"), ends, strict=True))


def impute(gaps: Gaps, dataset: xr.Dataset, with_uncertainty: bool, seed: Seed) -> Any:
    """The filled table and, if asked for, a DataFrame with a line for each missing cell."""
    family, words = gaps.result.family, gaps.result.table.levels
    estimates = expected = gaps.expected(dataset)
    if isinstance(family, Categorical):
        levels = np.array(level_names(family.levels, words), object) if words else family.levels
        estimates = np.asarray(levels)[expected.argmax(1)]
    recoding, places = gaps.prediction.data.recoding, (gaps.places[0], gaps.columns)
    if recoding:
        estimates = recoding.mean(estimates, *places)
    filled = _filled(gaps.table, gaps.places, estimates)
    if not with_uncertainty:
        return filled
    names = gaps.table.row_names, gaps.table.column_names
    row, column = (
        at if own is None else own[at] for at, own in zip(gaps.places, names, strict=True)
    )
    cells = pd.DataFrame({"row": row, "column": column, "estimate": estimates})
    if isinstance(family, Categorical):
        return filled, cells.assign(probability=expected.max(1))
    ends = gaps.intervals(dataset, seed)
    if recoding:
        ends["low"], ends["high"] = recoding.limits(ends["low"], ends["high"], *places)
        ends |= {name: recoding.mean(ends[name], *places) for name in ("mean_low", "mean_high")}
    ends["mean_low"] = np.minimum(ends["mean_low"], estimates)
    ends["mean_high"] = np.maximum(ends["mean_high"], estimates)
    return filled, cells.assign(**ends)


def _errors(dataset: xr.Dataset) -> Array:
    """The coefficients' standard errors."""
    if "coefficient" not in dataset:
        return np.empty(0)
    return (dataset["coefficient_high"] - dataset["coefficient_low"]).values / (2 * Z)


def _missing(table: Table) -> tuple[Array, Array]:
    values = stored(table.values)
    return values.positions(slice(0, None), np.isnan(values.values))


def _filled(table: Table, places: tuple[Array, Array], estimates: Array) -> Any:
    """Sparse if the table is, a DataFrame if it has names, and otherwise an array."""
    if issparse(table.values):
        held = stored(table.values)
        values = held.values.copy()
        values[np.isnan(values)] = estimates
        return held.matrix(values).copy()
    filled = table.values.astype(estimates.dtype)
    if table.levels:
        filled = np.array(table.levels, object)[np.nan_to_num(table.values).astype(int)]
    filled[places] = estimates
    if table.row_names is None and table.column_names is None:
        return filled
    return pd.DataFrame(filled, table.row_names, table.column_names)
