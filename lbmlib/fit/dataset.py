"""A result as a labelled dataset with intervals and diagnostics, and back."""

import json

import numpy as np
import xarray as xr
from scipy.special import ndtr

from lbmlib.arrays import Array, one_hot
from lbmlib.families.categorical import Categorical
from lbmlib.fit.draws import SIDES, add_draws
from lbmlib.fit.estimates import BLOCK, Estimates, add_estimates
from lbmlib.fit.fitting import Result, level_names
from lbmlib.fit.misfit import misfit
from lbmlib.fit.stability import stability
from lbmlib.fit.stored_model import add_model, model_of, rivals_of
from lbmlib.fit.tables.table import Table, as_names
from lbmlib.fit.trust import verdict
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.layering import cells_of, kept_values
from lbmlib.inference.regression.model import Data
from lbmlib.inference.regression.reporting import coefficients
from lbmlib.inference.scoring import standardised_residuals
from lbmlib.inference.uncertainty.covariance import Uncertainty, uncertainty
from lbmlib.inference.uncertainty.posterior import asymptotic, needs_sampler, sampled
from lbmlib.inference.variational.search import Fit
from lbmlib.inference.variational.selection import Trial
from lbmlib.model.parameters import Parameters

NORMAL_SCORES = np.linspace(-2.5, 2.5, 41)


def to_dataset(result: Result) -> xr.Dataset:
    table, data, model, fit, trials = result[:5]
    cells, family, theta = cells_of(model, data), model.family, fit.theta
    spread = uncertainty(cells, fit)
    method = sampled if needs_sampler(fit, spread) else asymptotic
    # A stream of its own: the intervals of a fit are the same whenever they are asked for.
    posterior = method(cells, fit, spread, np.random.default_rng(0))
    dispersion = float(spread.pooled_dispersion)
    # A Gaussian's second statistic shows its tails, which leave a coefficient's variance alone.
    widening = 1.0 if family.shape else dispersion
    slopes = coefficients(model, data, fit, widening) if data.covariates else None
    own = Estimates.of(result, spread, posterior, slopes, population=False)

    dataset = xr.Dataset(coords={"normal_score": NORMAL_SCORES})
    if isinstance(family, Categorical):
        words = as_names(level_names(family.levels, table.levels))
        dataset.coords["level"] = words if table.levels else list(family.levels)
    add_model(dataset, result, slopes)
    population = model.effects and Estimates.of(result, spread, posterior, slopes, population=True)
    add_estimates(dataset, own, population or None)
    add_draws(dataset, posterior)
    by_statistic = (*BLOCK, "statistic")[: theta.alpha.ndim]
    dataset["alpha"] = by_statistic, family.in_data_units(own.theta.alpha)
    dataset["working_alpha"] = by_statistic, theta.alpha
    dataset["dispersion"] = BLOCK, spread.dispersion
    dataset["on_boundary"] = BLOCK, _on_boundary(result, spread)
    for name, values in zip(Trial._fields, zip(*trials, strict=True), strict=True):
        dataset[f"search_{name}"] = "trial", list(values)

    views = (
        (table.row_names, cells, fit.rows, fit.columns, theta),
        (table.column_names, cells.T, fit.columns, fit.rows, theta.transposed()),
    )
    for index, (names, view, working, other, parameters) in enumerate(views):
        side, labels, memberships = SIDES[index], fit.labels[index], posterior.memberships[index]
        dataset.coords[side] = np.arange(labels.size) if names is None else names
        dataset.coords[BLOCK[index]] = np.arange(len(working))
        dataset[f"{side}_memberships"] = (side, BLOCK[index]), memberships.T
        dataset[f"working_{side}_memberships"] = (side, BLOCK[index]), working.T
        dataset[f"{side}_labels"] = side, labels
        residuals = _residuals(view, labels, other, parameters.alpha)
        dataset[f"{side}_residuals"] = "normal_score", np.quantile(residuals, ndtr(NORMAL_SCORES))
        doubts = 1 - memberships[labels, np.arange(labels.size)]
        dataset.attrs[f"mislabelled_{side}s"] = float(doubts.sum())
        dataset.attrs[f"{side}_heterogeneity"] = spread.heterogeneity[index]
        dataset.attrs[f"worst_{side}_heterogeneity"] = spread.worst_heterogeneity[index]

    dataset.attrs.update(
        words=json.dumps(table.levels or []),
        elbo=fit.elbo,
        icl=result.icl,
        iterations=fit.iterations,
        converged=int(fit.converged),
        information_kept=float(spread.information_kept.clip(0)),
        pooled_dispersion=dispersion,
        fewest_cells=float(spread.cells.min()),
        missing_cells=int(cells.missing) - dataset.sizes.get("outlier", 0),
        most_groups=list(result.most_groups),
        reading=table.describe(),
    )
    dataset.attrs["row_stability"], dataset.attrs["column_stability"] = stability(cells, fit)
    dataset.attrs["misfit"] = misfit(result, dataset)
    return dataset.assign_attrs(trust=verdict(dataset).answer)


def _on_boundary(result: Result, spread: Uncertainty) -> Array:
    """Also a block whose own cells are all at one end, though doubtful rows lend it a little."""
    family, fit = result.family, result.fit
    flags = family.on_boundary(fit.theta.alpha)
    if family.discrete and not (spread.regular | flags).all():
        plain = Cells.of(kept_values(result.model, result.data.x), family)
        rows, columns = map(one_hot, fit.labels, fit.theta.groups)
        flags |= family.on_boundary(Fit.at(plain, rows, columns).theta.alpha)
    return flags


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
    prefix = "working_" * ("working_row_memberships" in dataset)  # version 1 had only the fit's own
    rows, columns = (dataset[f"{prefix}{side}_memberships"].values.T for side in SIDES)
    fit = Fit(theta, rows, columns, dataset.elbo, dataset.iterations, bool(dataset.converged))
    tried = zip(*(dataset[f"search_{name}"].values.tolist() for name in Trial._fields), strict=True)
    # The names of the covariates, and whether there was an offset, are all that is stored of them.
    names, nothing = dataset.coords.get("covariate", xr.DataArray([])).values, np.empty((0, 0))
    data = Data(
        None, dict.fromkeys(names, nothing), nothing if dataset.attrs.get("offset") else None
    )
    trials, values_are = [Trial(*trial) for trial in tried], dataset.attrs.get("values_are", "")
    return Result(table, data, model_of(dataset), fit, trials, rivals_of(dataset), values_are)
