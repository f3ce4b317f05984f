"""The log-likelihood of rows that the fit has not seen."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.families.categorical import Categorical
from lbmlib.families.gaussian import Gaussian
from lbmlib.families.ordinal import Ordinal
from lbmlib.fit.assignment import matched, new_rows
from lbmlib.fit.fitting import Result
from lbmlib.fit.tables import Table
from lbmlib.inference.regression.shrinkage import shrunk
from lbmlib.model.parameters import Parameters


def score(new: Table, result: Result, covariates: Any, offset: Any) -> float:
    """The mean over rows of log sum_k pi_k exp(sum_j sum_l nu_jl log phi(x_ij; alpha_kl)).

    A row's own effect is integrated out, so nothing is fitted to these rows.
    """
    fit, family = result.fit, result.family
    cells = fit.rows.shape[1] * fit.columns.shape[1]
    data = matched(new, result, covariates, offset, strict=False)
    x = data.x.copy()
    values = x.data if issparse(x) else x
    unseen = 0
    if result.values_are or isinstance(family, Categorical | Ordinal):
        # The range was learnt from the table, and a value outside it is as rare as one cell more.
        outside = ~(family.supports(values) | np.isnan(values))
        values[outside], unseen = np.nan, int(outside.sum())
    model = shrunk(result.model, fit)
    if isinstance(family, Gaussian) and model.steps is None and not np.nansum(values % 1):
        # A density at whole numbers has no bound, and could not be compared with a probability.
        model = replace(model, steps=np.ones(x.shape[1]))
    theta = Parameters(fit.theta.pi, fit.theta.rho, _smoothed(family, fit.theta, cells))
    held = result._replace(model=model, fit=replace(fit, theta=theta))
    total = new_rows(new, replace(data, x=x), held).log_likelihood - unseen * math.log(cells + 1)
    return total / x.shape[0]


def _smoothed(family: Any, theta: Parameters, cells: int) -> Array:
    """Each block with one more cell, an average one, so that no value is impossible in it.

    That cell is within 1 of a discrete block's mean. Other blocks get it only on the boundary.
    """
    means = family.mean(theta.alpha)
    pull = np.einsum("k,l,kl...->...", theta.pi, theta.rho, means) - means
    weights = 1 / (cells * np.outer(theta.pi, theta.rho) + 1)
    if isinstance(family, Categorical) or getattr(family, "discrete", False):
        pull = np.clip(pull, -1, 1)
    else:
        weights = weights * family.on_boundary(theta.alpha)
    return family.natural(means + pull * (weights[..., None] if family.shape else weights))
