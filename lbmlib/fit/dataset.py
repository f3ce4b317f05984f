"""A result as a labelled dataset with intervals and diagnostics, and back."""

import json

import numpy as np
import xarray as xr
from scipy.special import ndtr

from lbmlib.arrays import Array
from lbmlib.families.categorical import Categorical
from lbmlib.fit.fitting import Result, level_names
from lbmlib.fit.misfit import misfit
from lbmlib.fit.stability import stability
from lbmlib.fit.stored_model import add_model, model_of, rivals_of
from lbmlib.fit.tables.table import Table, as_names
from lbmlib.fit.trust import verdict
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.layering import cells_of
from lbmlib.inference.regression.model import Data
from lbmlib.inference.regression.reporting import coefficients, reported
from lbmlib.inference.scoring import standardised_residuals
from lbmlib.inference.uncertainty.covariance import uncertainty
from lbmlib.inference.uncertainty.intervals import intervals
from lbmlib.inference.variational.search import Fit
from lbmlib.inference.variational.selection import Trial
from lbmlib.model.parameters import Parameters
from lbmlib.model.separation import expected_mislabelled

SIDES = "row", "column"
BLOCK = "row_group", "column_group"
NORMAL_SCORES = np.linspace(-2.5, 2.5, 41)


def to_dataset(result: Result) -> xr.Dataset:
    table, data, model, fit, trials = result[:5]
    cells, family, theta = cells_of(model, data), model.family, fit.theta
    spread = uncertainty(cells, fit)
    dispersion = float(theta.pi @ spread.dispersion @ theta.rho)
    # A Gaussian's second statistic shows its tails, which leave a coefficient's variance alone.
    widening = 1.0 if family.shape else dispersion
    slopes = coefficients(model, data, fit, widening) if data.covariates else None
    shown, covariance = reported(model, data, fit, spread.robust, slopes)
    found = intervals(family, theta.groups, shown.vector(), covariance)
    dataset = xr.Dataset(coords={"normal_score": NORMAL_SCORES})
    if isinstance(family, Categorical):
        words = as_names(level_names(family.levels, table.levels))
        dataset.coords["level"] = words if table.levels else list(family.levels)

    add_model(dataset, result, slopes)

    for name, ends in found.items():
        dimensions = {"pi": BLOCK[:1], "rho": BLOCK[1:]}.get(name, (*BLOCK, "level"))
        for suffix, end in zip(("", "_low", "_high"), ends, strict=True):
            dataset[name + suffix] = dimensions[: end.ndim], end
    by_statistic = (*BLOCK, "statistic")[: shown.alpha.ndim]
    dataset["alpha"] = by_statistic, family.in_data_units(shown.alpha)
    dataset["working_alpha"] = by_statistic, theta.alpha
    dataset["dispersion"] = BLOCK, spread.dispersion
    dataset["on_boundary"] = BLOCK, family.on_boundary(theta.alpha)
    for name, values in zip(Trial._fields, zip(*trials, strict=True), strict=True):
        dataset[f"search_{name}"] = "trial", list(values)

    # Missing and over-dispersed cells make a table worth a smaller one.
    worth = (1 - cells.missing / np.prod(cells.shape)) / max(dispersion, 1)
    predicted = expected_mislabelled(family, shown, *np.multiply(cells.shape, worth))
    views = (
        (table.row_names, cells, fit.rows, fit.columns, theta),
        (table.column_names, cells.T, fit.columns, fit.rows, theta.transposed()),
    )
    for index, (names, view, own, other, parameters) in enumerate(views):
        side, doubts = SIDES[index], 1 - own.max(0)
        dataset.coords[side] = np.arange(own.shape[1]) if names is None else names
        dataset.coords[BLOCK[index]] = np.arange(len(own))
        dataset[f"{side}_memberships"] = (side, BLOCK[index]), own.T
        dataset[f"{side}_labels"] = side, own.argmax(0)
        residuals = _residuals(view, own.argmax(0), other, parameters.alpha)
        dataset[f"{side}_residuals"] = "normal_score", np.quantile(residuals, ndtr(NORMAL_SCORES))
        # Memberships are too sure on a small table, and the theory ignores unequal rows.
        dataset.attrs[f"mislabelled_{side}s"] = float(max(doubts.sum(), predicted[index] / worth))
        dataset.attrs[f"{side}_heterogeneity"] = spread.heterogeneity[index]

    dataset.attrs.update(
        words=json.dumps(table.levels or []),
        elbo=fit.elbo,
        icl=result.icl,
        iterations=fit.iterations,
        converged=int(fit.converged),
        information_kept=float(spread.information_kept),
        pooled_dispersion=dispersion,
        missing_cells=int(cells.missing) - dataset.sizes.get("outlier", 0),
        most_groups=list(result.most_groups),
        reading=table.describe(),
    )
    dataset.attrs["row_stability"], dataset.attrs["column_stability"] = stability(cells, fit)
    dataset.attrs["misfit"] = misfit(result, dataset)
    return dataset.assign_attrs(trust=verdict(dataset).answer)


def _residuals(cells: Cells, labels: Array, columns: Array, alpha: Array) -> Array:
    """Each row's sums over the column groups, standardised by what its group expects."""
    sums = cells.sums(columns)
    residuals = standardised_residuals(cells.scoring, alpha, labels, sums)
    weights = sums[:, -1]
    return residuals.transpose(0, 2, 1)[weights >= 1e-6 * weights.max()]


def from_dataset(dataset: xr.Dataset) -> Result:
    row_names, column_names = (
        None if dataset[side].dtype.kind == "i" else as_names(dataset[side].values)
        for side in SIDES
    )
    table = Table(None, row_names, column_names, tuple(json.loads(dataset.words)) or None)
    theta = Parameters(dataset["pi"], dataset["rho"], dataset["working_alpha"])
    rows, columns = (dataset[f"{side}_memberships"].values.T for side in SIDES)
    fit = Fit(theta, rows, columns, dataset.elbo, dataset.iterations, bool(dataset.converged))
    tried = zip(*(dataset[f"search_{name}"].values.tolist() for name in Trial._fields), strict=True)
    # The names of the covariates, and whether there was an offset, are all that is stored of them.
    names, nothing = dataset.coords.get("covariate", xr.DataArray([])).values, np.empty((0, 0))
    data = Data(
        None, dict.fromkeys(names, nothing), nothing if dataset.attrs.get("offset") else None
    )
    trials, values_are = [Trial(*trial) for trial in tried], dataset.attrs.get("values_are", "")
    return Result(table, data, model_of(dataset), fit, trials, rivals_of(dataset), values_are)
