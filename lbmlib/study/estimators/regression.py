"""The variational estimator of a scenario with effects, a covariate, outliers or constants."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import get_family
from lbmlib.families.gaussian import Gaussian
from lbmlib.inference.regression.alternation import searched, ungrouped
from lbmlib.inference.regression.layering import cells_of
from lbmlib.inference.regression.levels import with_levels
from lbmlib.inference.regression.model import Data
from lbmlib.inference.regression.reporting import coefficients, reported
from lbmlib.inference.uncertainty.covariance import uncertainty
from lbmlib.inference.variational.search import Fit, polish
from lbmlib.model.parameters import Parameters
from lbmlib.study.config.design import Design
from lbmlib.study.estimators.problem import Problem, Record, record


def estimate(problems: Sequence[Problem], design: Design) -> Record:
    fits, more = zip(*(_fitted(problem, design) for problem in problems), strict=True)
    return record(problems, fits, **{key: np.array([one[key] for one in more]) for key in more[0]})


def _fitted(problem: Problem, design: Design) -> tuple[Fit, dict[str, Any]]:
    """As `LatentBlockModel` fits a named family at given groups."""
    # The unknown constants start at 1, whatever their true values.
    family = get_family(design.fit_family, **dict.fromkeys(design.estimate, 1.0))
    family = get_family(family, **dict.fromkeys(design.estimate, "estimate"))
    covariates = {"y": design.covariate(problem.rng)} if design.coefficient is not None else {}
    data, ranges = (
        Data(problem.x.astype(float), covariates),
        [range(k, k + 1) for k in problem.groups],
    )
    start = ungrouped(data, family, bool(design.degree_spread), robust=bool(design.outliers))
    model, fit, _ = searched(start, data, ranges, problem.rng("variational"))
    cells = cells_of(model, data)
    if fit.theta.groups != problem.groups:  # the study keeps a group that has ended empty
        sides = zip((fit.rows, fit.columns), problem.groups, strict=True)
        rows, columns = (np.pad(side, ((0, k - len(side)), (0, 0))) for side, k in sides)
        fit = polish(cells, rows, columns)

    spread, theta = uncertainty(cells, fit), fit.theta
    dispersion = 1.0 if family.shape else float(theta.pi @ spread.dispersion @ theta.rho)
    slopes = coefficients(model, data, fit, dispersion) if covariates else None
    shared = with_levels(model, fit, slopes, population=False)
    more: dict[str, Any] = {}
    for name in "plug_in", "corrected", "robust":
        shown, covariance = reported(model, data, fit, getattr(spread, name), shared)
        alpha, jacobian = _on_the_scenarios_scale(shown, model.family, design.fit_family)
        more[name] = jacobian @ covariance @ jacobian.T
    if slopes:
        more |= {
            "coefficient": model.coefficients[0],
            "coefficient_se": slopes.covariance[0, 0] ** 0.5,
        }
    theta = Parameters(theta.pi, theta.rho, alpha)
    return Fit(theta, fit.rows, fit.columns, fit.elbo, fit.iterations, fit.converged), more


def _on_the_scenarios_scale(theta: Parameters, fitted: Any, named: Any) -> tuple[Array, Array]:
    """The alpha of the scenario's family with the same means, and its Jacobian (P, P).

    Alpha itself is not comparable between fits whose constants or units differ.
    """
    jacobian, blocks = np.eye(theta.layout.size), theta.layout.blocks
    if isinstance(fitted, Gaussian):
        first, second = blocks[..., 0], blocks[..., 1]
        jacobian[first, first], jacobian[second, second] = 1 / fitted.scale, 1 / fitted.scale**2
        jacobian[first, second] = -2 * fitted.location / fitted.scale**2
        return fitted.in_data_units(theta.alpha), jacobian
    alpha = named.natural(fitted.mean(theta.alpha))
    jacobian[blocks[..., 0], blocks[..., 0]] = fitted.variance(theta.alpha) / named.variance(alpha)
    return alpha, jacobian
