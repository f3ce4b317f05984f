"""From a fit's working parameters to those that users read.

A block's parameter is given for its average row and column, at an offset of 0 and with each
covariate at its reference. Under a log link that average is of the effects as factors.
"""

from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Interval, OneParameterFamily
from lbmlib.families.gaussian import Gaussian
from lbmlib.inference.regression.additive import Additive
from lbmlib.inference.regression.density import shifted
from lbmlib.inference.regression.effects import Regression
from lbmlib.inference.regression.model import Data, Model
from lbmlib.inference.uncertainty.intervals import Z
from lbmlib.inference.variational.search import Fit
from lbmlib.model.parameters import Parameters

FAR = 10  # standard deviations: a covariate so far from 0, such as a year, is taken at its mean
LEAST_FACTOR = 1e-12  # the average effect of a group without a count
LEAST_INFORMATION = 0.05  # the share of a coefficient's that uncertain labels are taken to leave


def multiplies(model: Model) -> bool:
    """Whether effects are given as factors of the mean, and not as terms on the link's scale."""
    return isinstance(model.family, OneParameterFamily) and model.family.link.name == "log"


def group_levels(model: Model, fit: Fit) -> list[Array]:
    """The average effect in each row group (g,) and each column group (m,), on the link's scale."""
    if not model.effects:
        return [np.zeros(count) for count in fit.theta.groups]
    levels = []
    for side, memberships in zip(model.effects, (fit.rows, fit.columns), strict=True):
        weights = memberships / (memberships.sum(1, keepdims=True) + 1e-300)
        if multiplies(model):
            levels.append(np.log(np.maximum(weights @ np.exp(side.values), LEAST_FACTOR)))
        else:
            levels.append(weights @ side.values)
    return levels


def references(data: Data) -> Array:
    """The value of each covariate at which blocks are described."""
    return np.array([y.mean() * (abs(y.mean()) > FAR * y.std()) for y in data.covariates.values()])


def reported_alpha(model: Model, data: Data, fit: Fit, alpha: Array) -> Array:
    """From working alphas (..., g, m, *shape): an estimate's, or draws'."""
    if not model.has_predictor:
        return alpha
    rows, columns = group_levels(model, fit)
    o = rows[:, None] + columns + model.intercept + model.coefficients @ references(data)
    moved = _unbiased(model, fit, shifted(model.family, alpha, o))
    # A block of zeros has the mean 0 at any scale.
    return moved if model.family.shape else np.where(model.family.on_boundary(alpha), alpha, moved)


def _unbiased(model: Model, fit: Fit, alpha: Array) -> Array:
    """Corrects, to first order, for effects that are taken at their modes and are not known.

    With v the variance that is left in a_i + b_j, a Gaussian's variance is v too small. Under a
    link, eta is too small by v E l''' / (2 information) = -v (mean'' / mean' + 2 h'' / h') / 2,
    and an average of exp(effect) by the factor exp(v / 2).
    """
    v, family = unknown_variance(model, fit), model.family
    if not v.any():
        return alpha
    if isinstance(family, Gaussian):
        return alpha / (1 + v / family.quantities(alpha)["variance"])[..., None]
    assert isinstance(family, OneParameterFamily)
    eta = np.clip(family.link.of_mean(family.mean(alpha)), *family.link.ends)
    return family.link.alpha(eta - v * excess_of_eta(family, alpha))


def unknown_variance(model: Model, fit: Fit) -> Array:
    """The variance (g, m) that is left in a block's a_i + b_j; 0 unless the effects were shrunk."""
    unknown = [np.zeros(count) for count in fit.theta.groups]
    for at, (side, own) in enumerate(
        zip(model.effects or (), (fit.rows, fit.columns), strict=False)
    ):
        if side.information is not None:
            weights, variances = own * side.information, 1 / (side.information + 1 / side.variance)
            unknown[at] = weights @ variances / (weights.sum(1) + 1e-300)
    return unknown[0][:, None] + unknown[1]


def excess_of_eta(family: OneParameterFamily, alpha: Array) -> Array:
    """By how much a reported eta is too large, for each unit of that variance."""
    link = family.link
    eta = np.clip(link.of_mean(family.mean(alpha)), *link.ends)
    h = link.course(eta)
    # What is left of mean'' / mean': under a log link it is 1, and cancels the average's factor.
    curvature = -np.tanh(eta / 2) if link.name == "logit" else 0
    return curvature / 2 + h.bend / h.slope


class Coefficients(NamedTuple):
    covariance: Array  # (P, P)
    on_blocks: Array  # (g, m, P): the change in each reported eta for a change in each coefficient

    def intervals(self, model: Model) -> Interval:
        half = Z * np.sqrt(self.covariance.diagonal())
        return Interval(model.coefficients, model.coefficients - half, model.coefficients + half)


def coefficients(model: Model, data: Data, fit: Fit, dispersion: float = 1.0) -> Coefficients:
    """The inverse of the profile information, less what uncertain labels take, times dispersion."""
    regression = Regression(model, data, fit)
    scores, weights = regression.linearised()
    slopes = regression.slopes(Additive(weights, regression.pairs), weights)
    information, pairs = slopes.information, regression.pairs
    lost = np.zeros_like(information)
    for turn, (own, other) in enumerate([(pairs.rows, pairs.columns), (pairs.columns, pairs.rows)]):
        if model.effects:
            break  # a row's effect takes up what its covariates could tell of its label
        # Louis's identity: the variance, over a row's label, of its score for the coefficients.
        view = (lambda s: s.T) if turn else (lambda s: s)
        by_group = view(scores).dot(other.indicators)
        weighted = np.array([
            view(scores.times(y)).dot(other.indicators).sum(1)
            - (by_group * view(part.blocks)[own.groups]).sum(1)
            for y, part in zip(regression.covariates, slopes.explained, strict=True)
        ])  # fmt: skip
        expected = np.array([own.by_item(values) for values in weighted])
        lost += (weighted / own.weights) @ weighted.T - expected @ expected.T
    kept = np.maximum(1 - lost.diagonal() / information.diagonal(), LEAST_INFORMATION)
    covariance = np.linalg.inv(information) / np.sqrt(np.outer(kept, kept)) * max(dispersion, 1)

    shares = [side / side.sum(1, keepdims=True) for side in (fit.rows, fit.columns)]
    explained = [
        part.blocks + (shares[0] @ part.rows)[:, None] + shares[1] @ part.columns
        for part in slopes.explained
    ]
    means = [y.mean() for y in data.covariates.values()]
    return Coefficients(covariance, references(data) - means - np.stack(explained, -1))


def reported(
    model: Model, data: Data, fit: Fit, covariance: Array, found: Coefficients | None = None
) -> tuple[Parameters, Array]:
    """theta as users read it, and its covariance (P, P) by the delta method."""
    theta, family = fit.theta, model.family
    if not model.has_predictor:
        return theta, covariance
    alpha, blocks = reported_alpha(model, data, fit, theta.alpha), theta.layout.blocks
    jacobian = np.eye(len(covariance))
    along = np.zeros((len(covariance), blocks[..., 0].size))  # d theta / d eta, for each block
    at = blocks[..., 0], np.arange(along.shape[1]).reshape(theta.groups)
    if isinstance(family, OneParameterFamily):
        before, along[at] = _slope(family, theta.alpha), _slope(family, alpha)
        jacobian[at[0], at[0]] = along[at] / before
    else:
        # Moving a Gaussian's mean by o adds -2 o alpha_2 to alpha_1.
        before, after = (family.quantities(values)["mean"] for values in (theta.alpha, alpha))
        jacobian[at[0], blocks[..., 1]] = -2 * (after - before) / family.scale  # type: ignore[attr-defined]
        jacobian[blocks] *= (alpha[..., 1] / theta.alpha[..., 1])[..., None, None]
        along[at] = -2 * alpha[..., 1] / family.scale  # type: ignore[attr-defined]
    covariance = jacobian @ covariance @ jacobian.T
    if found:
        moved = along @ found.on_blocks.reshape(along.shape[1], -1)
        covariance = covariance + moved @ found.covariance @ moved.T
    return Parameters(theta.pi, theta.rho, alpha), covariance


def _slope(family: Any, alpha: Array) -> Array:
    """d alpha / d eta."""
    return family.link.slope(family.link.of_mean(family.mean(alpha)))
