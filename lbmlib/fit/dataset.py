"""A result as a labelled dataset with intervals and diagnostics, and back."""

import json
from typing import Any

import numpy as np
import xarray as xr

from lbmlib.families.categorical import Categorical
from lbmlib.fit.diagnostics import NORMAL_SCORES, Members, on_boundary
from lbmlib.fit.draws import SIDES, draw_variables
from lbmlib.fit.estimates import BLOCK, Estimates, estimate_variables
from lbmlib.fit.fitting import Result, level_names
from lbmlib.fit.misfit import misfit
from lbmlib.fit.stability import stability
from lbmlib.fit.stored_model import add_model, data_of, model_of, rivals_of
from lbmlib.fit.tables.table import Table, as_names
from lbmlib.fit.trust import judged
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.layering import cells_of
from lbmlib.inference.regression.levelled import Levelled
from lbmlib.inference.regression.reporting import coefficients, group_levels
from lbmlib.inference.storage import stored
from lbmlib.inference.uncertainty.covariance import Uncertainty, uncertainty
from lbmlib.inference.uncertainty.information import Moments
from lbmlib.inference.uncertainty.posterior import (
    Posterior,
    asymptotic,
    blurred,
    needs_sampler,
    sampled,
)
from lbmlib.inference.uncertainty.wider import Wider, wider
from lbmlib.inference.variational.search import Fit
from lbmlib.inference.variational.selection import Trial
from lbmlib.model.parameters import Parameters


def to_dataset(result: Result) -> xr.Dataset:
    data, family, fitted_cells = result.data, result.family, cells_of(result.model, result.data)
    levelled = Levelled.of(result.model, data, fitted_cells, result.fit)
    moments, found, posterior = _errors(levelled)
    if not levelled.holds_for(posterior.memberships):
        levelled = Levelled(result.model, fitted_cells, result.fit)
        moments, found, posterior = _errors(levelled)
    (model, cells, fit, _), spread = levelled, found.spread
    # A Gaussian's second statistic shows its tails, which leave a coefficient's variance alone.
    widening = 1.0 if family.shape else float(spread.pooled_dispersion)
    slopes = coefficients(model, data, fit, widening) if data.covariates else None
    basis = result._replace(model=model, fit=fit)
    own, population = Estimates.of(basis, spread, posterior, slopes, population=False), None
    if model.effects:
        population = Estimates.of(basis, spread, posterior, slopes, population=True)

    sides = Members.of_both(basis, result.fit.labels, moments, posterior)
    variables = estimate_variables(own, population)
    variables |= draw_variables(_as_fitted(posterior, levelled, result))
    variables |= _block_variables(result, own, spread) | _search_variables(result)
    attributes = _about_the_fit(result, cells) | _about_the_intervals(found, posterior)
    stabilities = stability(result, fitted_cells)
    for index, (members, stable) in enumerate(zip(sides, stabilities, strict=True)):
        variables |= _side_variables(result, cells, members, index)
        attributes |= _about_a_side(found, members, index) | {f"{SIDES[index]}_stability": stable}
    # At once, since each later assignment copies the whole dataset.
    dataset = xr.Dataset(variables, attrs=attributes)
    add_model(dataset, result, slopes, group_levels(result.model, fit))
    dataset.attrs["misfit"] = misfit(result, dataset)
    verdict = judged(dataset)
    dataset.attrs.update(trust=verdict.answer, trust_reasons="\n".join(verdict.reasons))
    return dataset


def _errors(levelled: Levelled) -> tuple[Moments, Wider, Posterior]:
    _, cells, fit, pulls = levelled
    moments = Moments.at(cells, fit)
    found = wider(cells, fit, moments, uncertainty(cells, fit, moments))
    # A stream of its own: the intervals of a fit are the same whenever they are asked for.
    rng = np.random.default_rng(0)
    if not needs_sampler(fit, found.spread):
        return moments, found, asymptotic(cells, fit, moments, found.spread, rng)
    posterior = sampled(cells, fit, found.spread, rng, pulls=pulls)
    return moments, found, blurred(cells, fit, posterior, found.blur, rng)


def _as_fitted(posterior: Posterior, levelled: Levelled, result: Result) -> Posterior:
    """With draws of alpha that go with the effects which are stored."""
    layout, vectors = result.fit.theta.layout, posterior.vectors.copy()
    alpha = levelled.alpha_under(result.model, layout.split(vectors)[2])
    vectors[:, layout.alpha] = alpha.reshape(len(alpha), -1)
    return posterior._replace(vectors=vectors)


def _block_variables(result: Result, own: Estimates, spread: Uncertainty) -> dict[str, Any]:
    family, words, alpha = result.family, result.table.levels, result.fit.theta.alpha
    by_statistic = (*BLOCK, "statistic")[: alpha.ndim]
    variables: dict[str, Any] = {
        "alpha": (by_statistic, family.in_data_units(own.theta.alpha)),
        "working_alpha": (by_statistic, alpha),
        "dispersion": (BLOCK, spread.dispersion),
        "on_boundary": (BLOCK, on_boundary(result, spread)),
    }
    if isinstance(family, Categorical):
        levels = as_names(level_names(family.levels, words)) if words else list(family.levels)
        variables["level"] = "level", levels
    return variables


def _search_variables(result: Result) -> dict[str, Any]:
    columns = zip(Trial._fields, zip(*result.trials, strict=True), strict=True)
    return {f"search_{name}": ("trial", list(values)) for name, values in columns}


def _side_variables(result: Result, cells: Cells, members: Members, index: int) -> dict[str, Any]:
    side, group = SIDES[index], BLOCK[index]
    names = (result.table.row_names, result.table.column_names)[index]
    working = (result.fit.rows, result.fit.columns)[index]
    return {
        side: (side, np.arange(members.labels.size) if names is None else names),
        group: (group, np.arange(len(working))),
        f"{side}_memberships": ((side, group), members.memberships.T),
        f"working_{side}_memberships": ((side, group), working.T),
        f"{side}_labels": (side, members.labels),
        "normal_score": ("normal_score", NORMAL_SCORES),
        f"{side}_residuals": ("normal_score", members.residuals(cells.scoring)),
    }


def _about_the_fit(result: Result, cells: Cells) -> dict[str, Any]:
    table, fit = result.table, result.fit
    return {
        "words": json.dumps(table.levels or []),
        "elbo": fit.elbo,
        "icl": result.icl,
        "iterations": fit.iterations,
        "converged": int(fit.converged),
        "missing_cells": _missing(result, cells),
        "most_groups": list(result.most_groups),
        "spurious_groups": list(result.spurious_groups),
        "given_groups": list(result.given_groups),
        "reading": table.describe(),
    }


def _missing(result: Result, cells: Cells) -> int:
    """In the table as it was given. The fit's own cells lack its outliers too."""
    return int(np.isnan(stored(result.table.values).values).sum()) if cells.missing else 0


def _about_the_intervals(found: Wider, posterior: Posterior) -> dict[str, Any]:
    return {
        "intervals": "sampler" if posterior.diagnostics else "asymptotic",
        **(posterior.diagnostics._asdict() if posterior.diagnostics else {}),
        "information_kept": float(found.spread.information_kept.clip(0)),
        "pooled_dispersion": float(found.spread.pooled_dispersion),
        "fewest_cells": float(found.spread.cells.min()),
        "drift": found.drift,
    }


def _about_a_side(found: Wider, members: Members, index: int) -> dict[str, Any]:
    side, (mislabelled, doubt) = SIDES[index], members.doubts()
    return {
        f"mislabelled_{side}s": mislabelled,
        f"{side}_doubt": doubt,
        f"{side}_heterogeneity": found.spread.heterogeneity[index],
        f"{side}_gap": found.gaps[index].evidence,
        f"{side}_gap_groups": found.gaps[index].pair,
        f"{side}_tiers": members.tiers(),
        f"{side}_pattern_information": members.pattern_information(),
    }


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
