"""Effects and coefficients at given memberships, by Newton's method on the penalised likelihood."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, OneParameterFamily
from lbmlib.families.gaussian import Gaussian
from lbmlib.families.links import Course
from lbmlib.inference.regression import constants
from lbmlib.inference.regression.additive import (
    Additive,
    Parts,
    charge,
    levels,
    margins,
    next_variance,
)
from lbmlib.inference.regression.layering import common_scale, kept_values, unrounded
from lbmlib.inference.regression.model import Data, Model, Shift, SideEffects
from lbmlib.inference.regression.pairs import Pairs, Surface
from lbmlib.inference.storage import stored
from lbmlib.inference.variational.search import Fit

MOST_ITERATIONS = 40
SETTLED = 0.1  # nats that an iteration may still gain, for each 500 rows and columns
LONGEST_STEP = 1.5  # on a log or logit scale, beyond which a quadratic is no guide
WIDEST = 26.0  # the range of a_i + b_j on such a scale, past which the layers lose their digits
EXPECTED = 0.1  # the share of expected information in a cell's weight, which keeps it positive


class Slopes(NamedTuple):
    """The covariates, each less what the blocks and the effects explain of it."""

    explained: list[Parts]
    margins: list[Parts]  # of W y
    information: Array  # (P, P): of the coefficients, with the rest profiled out


class Regression:
    """The regression of a table on its blocks, its effects and its covariates."""

    def __init__(self, model: Model, data: Data, fit: Fit) -> None:
        self.model, self.data, self.family = model, data, model.family
        x = self.values = kept_values(model, data.x)
        if isinstance(self.family, Gaussian):
            x = common_scale(model, unrounded(x, model.steps))[0]
            eta, self.variance = self.family.quantities(fit.theta.alpha).values()
        else:
            assert isinstance(self.family, OneParameterFamily)
            link = self.family.link
            eta = np.clip(link.of_mean(self.family.mean(fit.theta.alpha)), *link.ends)
        self.shift = Shift.of(model, data)
        needs_zeros = self.shift.cells is not None and hasattr(x, "toarray")
        self.pairs = Pairs(x.toarray() if needs_zeros else x, fit.rows, fit.columns)
        self.memberships = fit.rows, fit.columns
        self.covariates = [self.pairs.repeated(y - y.mean()) for y in data.covariates.values()]
        effects = [side.values for side in model.effects or ()]
        self.parts = Parts(eta, *(effects or map(np.zeros, x.shape)))
        self.variances = [side.variance for side in model.effects or ()]
        self.limit = np.inf if model.is_linear else LONGEST_STEP

    def _scores(self, x: Array, u: Array, k: Array, l: Array) -> tuple[Array, Array]:
        """The derivative of a cell's log-density in its linear predictor, and its information."""
        family: Any = self.family
        if isinstance(family, Gaussian):
            precision = 1 / self.variance[k, l]
            return (x - u) * precision, precision
        return _derivatives(family, x, u, family.link.course(u))

    def linearised(self) -> tuple[Surface, Surface]:
        """Each cell's score and information."""
        scores, weights = self.pairs.surfaces(self._scores, self.parts.blocks, self.shift)
        return scores, weights

    def slopes(self, additive: Additive, weights: Surface) -> Slopes:
        """J = y' W y - y' W X (X' W X + prior)^-1 X' W y, for X of blocks and effects."""
        weighted = [weights.times(y) for y in self.covariates]
        sums = [margins(surface, self.pairs) for surface in weighted]
        nothing = Parts(*(0 * part for part in self.parts))
        explained = [additive.step(own, nothing, self.variances) for own in sums]
        raw = np.array([[one.times(y).total() for y in self.covariates] for one in weighted])
        shared = np.array([[own.dot(other) for other in explained] for own in sums])
        # The ridge keeps J invertible where the groups explain a covariate wholly.
        information = raw - (shared + shared.T) / 2 + 1e-9 * np.diag(raw.diagonal() + 1e-100)
        return Slopes(explained, sums, information)

    def iterate(self) -> float:
        """One Newton step. Gives about what it gained."""
        scores, weights = self.linearised()
        additive, coefficients = Additive(weights, self.pairs), self.model.coefficients
        information = additive.information
        start = self._levelled(information.blocks) if self.variances else self.parts
        step = additive.step(margins(scores, self.pairs), start, self.variances, self.limit)
        gain = information.dot(Parts(*(part**2 for part in step))) / 2
        if self.covariates:
            slopes = self.slopes(additive, weights)
            raw = np.array([scores.times(y).total() for y in self.covariates])
            gradient = raw - [own.dot(step) for own in slopes.margins]
            change = np.linalg.solve(slopes.information, gradient)
            gain += float(change @ gradient) / 2
            furthest = np.abs(change) @ [np.abs(y).max() for y in self.covariates]
            change = change / np.maximum(furthest / (2 * self.limit), 1)
            for own, amount in zip(slopes.explained, change, strict=True):
                step = step.plus(own, -amount)
            coefficients = coefficients + change
        blocks, a, b = start.plus(step)
        if self.limit < np.inf and np.ptp(a) + np.ptp(b) > WIDEST:
            a, b = (
                np.clip(own, own.mean() - WIDEST / 4, own.mean() + WIDEST / 4) for own in (a, b)
            )
        self.parts = Parts(blocks + a.mean() + b.mean(), a - a.mean(), b - b.mean())
        sides = []
        for side, told, before in zip(
            self.parts[1:], information[1:], self.variances, strict=False
        ):
            variance = next_variance(side, told, before)
            sides.append(SideEffects(side, variance, charge(side, told, variance), told))
            gain += abs(charge(side, told, before) - sides[-1].charge)
        self.variances = [side.variance for side in sides]
        model = replace(self.model, effects=tuple(sides) or None)
        self.model = with_coefficients(model, self.data, coefficients)
        self.shift = Shift.of(self.model, self.data)
        if isinstance(self.family, Gaussian) and sides:
            gain += self._update_variances(self.family, information)
        return gain

    def _update_variances(self, family: Gaussian, information: Parts) -> float:
        """EM for a block: its mean squared residual, plus what is unknown of the effects."""
        pairs, before = self.pairs, self.variance
        unknown = [
            1 / (told + 1 / v) for told, v in zip(information[1:], self.variances, strict=True)
        ]
        of_rows, of_columns = (
            own @ left / (own.sum(1) + 1e-300)
            for own, left in zip(self.memberships, unknown, strict=True)
        )
        [squares] = pairs.surfaces(lambda x, u, k, l: [(x - u) ** 2], self.parts.blocks, self.shift)
        counts = information.blocks * before + 1e-9
        variance = margins(squares, pairs).blocks / counts + of_rows[:, None] + of_columns
        self.variance = np.maximum(variance, family.floor * family.scale**2)
        return float((counts * np.log(self.variance / before) ** 2).sum() / 4)

    def _levelled(self, weights: Array) -> Parts:
        """The same predictors, with each group's level moved from eta into its members' effects."""
        (blocks, a, b), (rows, columns) = self.parts, self.memberships
        of_rows, of_columns = levels(blocks, weights)
        return Parts(
            blocks - of_rows[:, None] - of_columns, a + of_rows @ rows, b + of_columns @ columns
        )

    @cached_property
    def _tally(self) -> constants.Tally:
        return constants.Tally.of(stored(self.values), self.family.discrete)

    def evidence(self, family: OneParameterFamily) -> float:
        """The log-likelihood at these means under other constants, the effects integrated out."""
        log_base, link = self._tally.log_base(family), family.link

        def terms(x: Array, u: Array, k: Array, l: Array) -> list[Array]:
            h = link.course(u)
            density = h.alpha * family.statistics(x)[0] - family.quick_log_partition(h.alpha)
            return [density, _derivatives(family, x, u, h)[1]] if self.variances else [density]

        density, *weights = self.pairs.surfaces(terms, self.parts.blocks, self.shift)
        told = margins(weights[0], self.pairs)[1:] if weights else ()
        sides = zip(self.variances, told, strict=True)
        volume = sum(np.log1p(variance * np.abs(own)).sum() for variance, own in sides)
        return log_base + density.total() - volume / 2


def _derivatives(family: OneParameterFamily, x: Array, u: Array, h: Course) -> tuple[Array, Array]:
    """The score (t - mean) h', and nearly the observed information, mean' h' - (t - mean) h''."""
    mean, rate = family.link.mean(u)
    residual, expected = family.statistics(x)[0] - mean, rate * h.slope
    observed = np.maximum(expected - residual * h.bend, 0)
    return residual * h.slope, EXPECTED * expected + (1 - EXPECTED) * observed


def with_coefficients(model: Model, data: Data, coefficients: Array) -> Model:
    """The intercept follows them."""
    average = coefficients @ [y.mean() for y in data.covariates.values()]
    average += 0 if data.offset is None else data.offset.mean()
    # A lone offset that averages exactly 0 must still count as a predictor.
    return replace(
        model, coefficients=coefficients, intercept=-float(average) or 1e-300 * data.has_terms
    )


def refitted(model: Model, data: Data, fit: Fit) -> Model:
    """The model with the effects, coefficients and constants that suit the fit's groups."""
    regression = Regression(model, data, fit)
    family: Family = model.family
    enough = SETTLED * max(sum(data.x.shape) / 500, 1)
    for _ in range(MOST_ITERATIONS):
        gain = regression.iterate()
        # Constants cost several passes, so they wait until the rest has nearly settled.
        if isinstance(family, OneParameterFamily) and family.estimated and gain < 10 * enough:
            family, more = constants.improved(family, regression.evidence)
            regression.family, gain = family, gain + more
        if gain < enough:
            break
    return replace(regression.model, family=family)
