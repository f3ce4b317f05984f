"""What users read of theta, with intervals, a covariance and draws, as variables of a dataset."""

from typing import Any, NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Interval
from lbmlib.fit.fitting import Result
from lbmlib.inference.regression.density import shifted
from lbmlib.inference.regression.levels import level_moves, with_levels
from lbmlib.inference.regression.reporting import Coefficients, reported, reported_alpha
from lbmlib.inference.uncertainty.covariance import Uncertainty
from lbmlib.inference.uncertainty.intervals import (
    intervals,
    intervals_from_draws,
    quantities,
    to_the_boundary,
)
from lbmlib.inference.uncertainty.posterior import Posterior, is_thin, symmetric_root
from lbmlib.model.parameters import Parameters

BLOCK = "row_group", "column_group"
MATRIX = "parameter", "other_parameter"
STEP = 1e-4  # of a standard error, for derivatives
OWN = "the rows and columns of this table"
POPULATION = "the population of rows and columns that this table's were drawn from"


class Estimates(NamedTuple):
    theta: Parameters  # as reported
    intervals: dict[str, Interval]
    draws: dict[str, Array]  # of the same quantities but alpha
    covariance: Array  # of those, end to end

    @classmethod
    def of(
        cls,
        result: Result,
        spread: Uncertainty,
        posterior: Posterior,
        slopes: Coefficients | None,
        population: bool,
    ) -> Self:
        model, fit, family = result.model, result.fit, result.family
        groups, layout = fit.theta.groups, fit.theta.layout
        shared = with_levels(model, fit, slopes, population, sampled=bool(posterior.labels))
        theta, covariance = reported(model, result.data, fit, spread.robust, shared)

        vectors = posterior.vectors.copy()
        alpha = reported_alpha(model, result.data, fit, layout.split(vectors)[2])
        if model.effects and posterior.labels:
            alpha = shifted(family, alpha, level_moves(model, fit, posterior.labels))
        if shared:
            alpha = shifted(family, alpha, _draw_shifts(shared, len(alpha)))
        vectors[:, layout.alpha] = alpha.reshape(len(alpha), -1)
        found = intervals_from_draws(family, groups, theta.vector(), vectors)
        found = to_the_boundary(family, found, layout.split(posterior.vectors)[2], spread.cells)
        draws = _listed(quantities(family, groups, vectors))
        if posterior.diagnostics:
            return cls(theta, found, draws, np.cov(_end_to_end(draws), rowvar=False))

        # The normal law has no Monte Carlo error, but a thin block is better off with its draws.
        thin = is_thin(spread)
        for name, normal in intervals(family, groups, theta.vector(), covariance).items():
            for end, drawn in zip(normal, found[name], strict=True):
                if name not in ("pi", "rho"):
                    end[thin] = drawn[thin]
            found[name] = normal
        return cls(theta, found, draws, _delta_method(result, theta, covariance, thin, draws))


def _draw_shifts(shared: Coefficients, count: int) -> Array:
    """(count, g, m). The stream is fixed: the population's draws are the table's, widened."""
    normals = np.random.default_rng(0).standard_normal((len(shared.covariance), count))
    return np.moveaxis(shared.on_blocks @ symmetric_root(shared.covariance) @ normals, -1, 0)


def _listed(named: dict[str, Array]) -> dict[str, Array]:
    return {name: values for name, values in named.items() if name != "alpha"}


def _end_to_end(named: dict[str, Array]) -> Array:
    return np.hstack([values.reshape(len(values), -1) for values in named.values()])


def _delta_method(
    result: Result, theta: Parameters, covariance: Array, thin: Array, draws: dict[str, Array]
) -> Array:
    """J covariance J', but for thin blocks, which get the variances of their draws."""
    layout, steps = theta.layout, STEP * np.sqrt(covariance.diagonal().clip(0))
    steps[layout.blocks[thin]] = 0
    above, below = (
        _end_to_end(_listed(quantities(result.family, theta.groups, theta.vector() + move)))
        for move in (np.diag(steps), -np.diag(steps))
    )
    jacobian = (above - below).T / (2 * steps + 1e-300)
    unmoved = ~jacobian.any(1)
    return jacobian @ covariance @ jacobian.T + np.diag(unmoved * _end_to_end(draws).var(0))


def estimate_variables(own: Estimates, population: Estimates | None) -> dict[str, Any]:
    """Without effects the two are one: a block's mean is then the same for any of its rows."""
    variables: dict[str, Any] = {}
    for name, ends in own.intervals.items():
        dimensions = {"pi": BLOCK[:1], "rho": BLOCK[1:]}.get(name, (*BLOCK, "level"))
        for suffix, end in zip(("", "_low", "_high"), ends, strict=True):
            about = {"about": OWN if population and name not in ("pi", "rho") else POPULATION}
            variables[name + suffix] = dimensions[: end.ndim], end, about
    block = (*BLOCK, "level")[: own.intervals["mean"].low.ndim]
    if population:
        for suffix, end in zip(("", "_low", "_high"), population.intervals["mean"], strict=True):
            variables[f"population_mean{suffix}"] = block, end, {"about": POPULATION}
    for prefix, estimates in ("", own), ("population_", population):
        if estimates:
            variables[f"{prefix}mean_draws"] = ("draw", *block), estimates.draws["mean"]
            variables[f"{prefix}covariance"] = MATRIX, estimates.covariance
    names = [
        f"{name}{list(at)}"
        for name, values in own.draws.items()
        for at in np.ndindex(values[0].shape)
    ]
    return variables | {axis: (axis, np.array(names, dtype=object)) for axis in MATRIX}
