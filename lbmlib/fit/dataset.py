"""A result as a labelled dataset with intervals and diagnostics, and back."""

import json

import numpy as np
import xarray as xr
from scipy.special import ndtr

from lbmlib.arrays import Array, one_hot
from lbmlib.families.categorical import Categorical
from lbmlib.fit.draws import SIDES, draw_variables
from lbmlib.fit.estimates import BLOCK, Estimates, estimate_variables
from lbmlib.fit.fitting import Result, level_names
from lbmlib.fit.misfit import misfit
from lbmlib.fit.signs import Signs
from lbmlib.fit.stability import stability
from lbmlib.fit.stored_model import add_model, data_of, model_of, rivals_of
from lbmlib.fit.tables.table import Table, as_names
from lbmlib.fit.trust import answer
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.layering import cells_of, kept_values
from lbmlib.inference.regression.levels import informed
from lbmlib.inference.regression.reporting import coefficients, group_levels
from lbmlib.inference.scoring import standardised_residuals
from lbmlib.inference.storage import stored
from lbmlib.inference.uncertainty.covariance import Uncertainty, uncertainty
from lbmlib.inference.uncertainty.information import Moments
from lbmlib.inference.uncertainty.posterior import asymptotic, needs_sampler, sampled
from lbmlib.inference.uncertainty.scatter import overlap
from lbmlib.inference.variational.search import Fit
from lbmlib.inference.variational.selection import Trial
from lbmlib.model.parameters import Parameters

NORMAL_SCORES = np.linspace(-2.5, 2.5, 41)


def to_dataset(result: Result) -> xr.Dataset:
    table, data, model, fit, trials = result[:5]
    cells, family, theta = cells_of(model, data), model.family, fit.theta
    moments = Moments.at(cells, fit)
    spread = uncertainty(cells, fit, moments)
    # A stream of its own: the intervals of a fit are the same whenever they are asked for.
    rng = np.random.default_rng(0)
    if needs_sampler(fit, spread):
        posterior = sampled(cells, fit, spread, rng)
    else:
        posterior = asymptotic(cells, fit, moments, spread, rng)
    # A Gaussian's second statistic shows its tails, which leave a coefficient's variance alone.
    widening = 1.0 if family.shape else float(spread.pooled_dispersion)
    slopes = coefficients(model, data, fit, widening) if data.covariates else None
    levelled = result._replace(fit=informed(model, fit, posterior.memberships))
    own, population = Estimates.of(levelled, spread, posterior, slopes, population=False), None
    if model.effects:
        population = Estimates.of(levelled, spread, posterior, slopes, population=True)

    by_statistic = (*BLOCK, "statistic")[: theta.alpha.ndim]
    variables = estimate_variables(own, population) | draw_variables(posterior)
    variables |= {
        "alpha": (by_statistic, family.in_data_units(own.theta.alpha)),
        "working_alpha": (by_statistic, theta.alpha),
        "dispersion": (BLOCK, spread.dispersion),
        "on_boundary": (BLOCK, _on_boundary(result, spread)),
        "normal_score": ("normal_score", NORMAL_SCORES),
    }
    if isinstance(family, Categorical):
        words = as_names(level_names(family.levels, table.levels))
        variables["level"] = "level", words if table.levels else list(family.levels)
    for name, values in zip(Trial._fields, zip(*trials, strict=True), strict=True):
        variables[f"search_{name}"] = "trial", list(values)
    attributes = {
        "words": json.dumps(table.levels or []),
        "elbo": fit.elbo,
        "icl": result.icl,
        "iterations": fit.iterations,
        "converged": int(fit.converged),
        "intervals": "sampler" if posterior.diagnostics else "asymptotic",
        **(posterior.diagnostics._asdict() if posterior.diagnostics else {}),
        "information_kept": float(spread.information_kept.clip(0)),
        "pooled_dispersion": float(spread.pooled_dispersion),
        "restlessness": float(spread.surprise),
        "fewest_cells": float(spread.cells.min()),
        "missing_cells": int(np.isnan(stored(table.values).values).sum()),
        "most_groups": list(result.most_groups),
        "reading": table.describe(),
    }
    views = (
        (table.row_names, fit.rows, moments.row_sums, theta),
        (table.column_names, fit.columns, moments.column_sums, theta.transposed()),
    )
    stable = stability(cells, fit)
    for index, (names, working, sums, parameters) in enumerate(views):
        side, labels, memberships = SIDES[index], fit.labels[index], posterior.memberships[index]
        variables |= {
            side: (side, np.arange(labels.size) if names is None else names),
            BLOCK[index]: (BLOCK[index], np.arange(len(working))),
            f"{side}_memberships": ((side, BLOCK[index]), memberships.T),
            f"working_{side}_memberships": ((side, BLOCK[index]), working.T),
            f"{side}_labels": (side, labels),
            f"{side}_residuals": (
                "normal_score",
                _residuals(cells, labels, sums, parameters.alpha),
            ),
        }
        attributes |= {
            f"mislabelled_{side}s": float((1 - memberships[labels, np.arange(labels.size)]).sum()),
            f"{side}_heterogeneity": spread.heterogeneity[index],
            f"worst_{side}_heterogeneity": spread.worst_heterogeneity[index],
            f"{side}_overlap": overlap(cells.scoring, parameters, labels, sums),
            f"{side}_stability": stable[index],
        }

    # At once, since each later assignment copies the whole dataset.
    dataset = xr.Dataset(variables, attrs=attributes)
    add_model(dataset, result, slopes, group_levels(model, levelled.fit))
    dataset.attrs["misfit"] = misfit(result, dataset)
    dataset.attrs["trust"] = answer(Signs.of(dataset))
    return dataset


def _on_boundary(result: Result, spread: Uncertainty) -> Array:
    """Also a block whose own cells are all at one end, though doubtful rows lend it a little."""
    family, fit = result.family, result.fit
    flags = family.on_boundary(fit.theta.alpha)
    if family.discrete and not (spread.regular | flags).all():
        plain = Cells.of(kept_values(result.model, result.data.x), family)
        rows, columns = map(one_hot, fit.labels, fit.theta.groups)
        flags |= family.on_boundary(Fit.at(plain, rows, columns).theta.alpha)
    return flags


def _residuals(cells: Cells, labels: Array, sums: Array, alpha: Array) -> Array:
    """Quantiles of the rows' sums over column groups, standardised by what their groups expect."""
    residuals = standardised_residuals(cells.scoring, alpha, labels, sums)
    weights = sums[:, -1]
    seen = np.sort(residuals.transpose(0, 2, 1)[weights >= 1e-6 * weights.max()], None)
    return np.interp(ndtr(NORMAL_SCORES) * (seen.size - 1), np.arange(seen.size), seen)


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
    trials, values_are = [Trial(*trial) for trial in tried], dataset.attrs.get("values_are", "")
    return Result(
        table, data_of(dataset), model_of(dataset), fit, trials, rivals_of(dataset), values_are
    )
