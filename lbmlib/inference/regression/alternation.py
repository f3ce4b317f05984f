"""Groups, and all else in a model, each fitted in turn with the other held fixed."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, OneParameterFamily
from lbmlib.families.gaussian import Gaussian
from lbmlib.inference.cells import Cells, adapted
from lbmlib.inference.regression import constants, effects, outliers, tails
from lbmlib.inference.regression.density import flattery
from lbmlib.inference.regression.layering import (
    cells_of,
    kept_values,
    link_unit,
    residual_values,
    unrounded,
)
from lbmlib.inference.regression.model import Data, Model, Outliers, SideEffects, Units
from lbmlib.inference.regression.surplus import with_twins
from lbmlib.inference.storage import stored
from lbmlib.inference.variational.restarts import climbed_again, is_rugged
from lbmlib.inference.variational.search import Fit, finish, fit_variational
from lbmlib.inference.variational.selection import (
    Aims,
    Trial,
    icl,
    select,
    without_empty_groups,
    worthwhile,
)

MOST_TURNS = 8  # of refitting, at one number of groups
MOST_SEARCHES = 5
NEAR_MISSES, NEAR_MISS = 3, 20.0  # how many runners-up are refitted, from within how many nats
FEW_OUTLIERS = 10
MOVED = 0.01  # a turn that moves less than this share of the memberships is the last


class Estimate(NamedTuple):
    model: Model
    fit: Fit
    trials: list[Trial]  # their ICL has the model's charge taken off; the best is the fit's own

    @property
    def icl(self) -> float:
        return max(trial.icl for trial in self.trials)

    @classmethod
    def of(cls, model: Model, cells: Cells, fit: Fit) -> "Estimate":
        value = icl(cells, fit.elbo, fit.rows, fit.columns)
        value -= _charge(model, cells, fit.rows, fit.columns)
        return cls(model, fit, [Trial(*fit.theta.groups, fit.elbo, value)])


def _charge(model: Model, cells: Cells, rows: Array, columns: Array) -> float:
    return model.charge(cells.shape, cells.observed) + tails.discount(model, cells, rows, columns)


def ungrouped(
    data: Data,
    family: Family,
    with_effects: bool = False,
    with_units: bool = False,
    steps: Array | None = None,
    robust: bool = False,
) -> Estimate:
    """The model of a table that is one block. A `robust` one sets outliers aside."""
    (n, d), model = data.x.shape, Model(adapted(family, data.x), steps=steps)
    rows, columns = np.ones((1, n)), np.ones((1, d))
    if with_units:
        y = _linear(model, data)
        low, high = np.nanquantile(np.where(np.isnan(y).all(0), 0, y), [0.2, 0.8], axis=0)
        model = replace(model, units=_units((low + high) / 2, high - low))
    if robust:
        model = outliers.beyond_fences(model, data)
    model = _rescaled(model, Data(data.x))
    if isinstance(family, OneParameterFamily) and family.estimated:
        model = _with_constants(model, data, rows, columns)
    fit = Fit.at(cells_of(model, Data(data.x)), rows, columns)
    model = effects.with_coefficients(model, data, np.zeros(len(data.covariates)))
    if with_effects:
        unit = link_unit(model.family, stored(data.x))
        sides = SideEffects(np.zeros(n), unit**2), SideEffects(np.zeros(d), unit**2)
        model = replace(model, effects=sides)
    found = [settled(model, data, fit)]
    aside = found[0].model.outliers
    if with_effects and aside and 0 < aside.rows.size <= FEW_OUTLIERS:
        # A cell that is set aside cannot raise its row's effect, which might have explained it.
        kept = replace(found[0].model, outliers=Outliers(width=aside.width))
        found.append(settled(kept, data, found[0].fit))
    return max(found, key=lambda one: one.icl)


def settled(model: Model, data: Data, fit: Fit) -> Estimate:
    """The nearest optimum to a `fit` whose alpha is in the model's family."""
    best = None
    for _ in range(MOST_TURNS):
        model, before = _refitted(model, data, fit), fit
        cells = cells_of(model, data)
        fit = without_empty_groups(cells, finish(cells, fit.rows, fit.columns))
        model = replace(model, tails=tails.dispersion(model, data, fit))
        model = replace(model, flattery=flattery(model, data, cells, fit))
        now = Estimate.of(model, cells, fit)
        del cells
        gained = not best or now.icl > best.icl + worthwhile(data.x.shape) / 2
        best = now if not best or now.icl > best.icl else best
        same_outliers = True
        if model.outliers:
            count, model = model.outliers.rows.size, outliers.unexplained(model, data, fit)
            same_outliers = abs(model.outliers.rows.size - count) <= count // 25  # type: ignore[union-attr]
        if same_outliers and not (gained and _has_moved(before, fit)):
            break
    assert best
    return best


def regrouped(estimate: Estimate, data: Data, rows: Array, columns: Array) -> Estimate:
    """The same kind of model, settled from other memberships."""
    fit = Fit.at(cells_of(estimate.model, data), rows, columns)
    return settled(estimate.model, data, fit)


def searched(
    estimate: Estimate,
    data: Data,
    ranges: list[range],
    rng: np.random.Generator,
    progress: Callable[[Trial], object] = lambda trial: None,
    to_beat: float = -math.inf,
) -> Estimate:
    """The best groups within `ranges`. A model that cannot reach `to_beat` is given up early."""
    tried: dict[tuple[int, int], Trial] = {}
    best, enough = None, worthwhile(data.x.shape)
    for _ in range(MOST_SEARCHES):
        model, cells = estimate.model, cells_of(estimate.model, data)
        aims = Aims(estimate.fit, not best, to_beat, partial(_charge, model, cells))
        fit, trials = select(cells, ranges[0], ranges[1], rng, progress, aims)
        del cells, aims
        tried |= {trial[:2]: trial for trial in trials}
        found = tried[fit.theta.groups]
        is_new = found.icl > estimate.icl + enough or _has_moved(estimate.fit, fit)
        estimate = settled(model, data, fit) if is_new else Estimate(model, fit, [found])
        gained = not best or estimate.icl > best.icl + enough
        best = estimate if not best or estimate.icl > best.icl else best
        # A refit that changes little leaves the search's choice as it was.
        changed = abs(estimate.icl - found.icl) > enough
        hopeless = estimate.icl + 10 * (estimate.icl - found.icl) < to_beat
        if hopeless or not (gained and changed):
            break
    assert best
    return _beside(best, tried.values())


def persevered(
    estimate: Estimate,
    block: Estimate,
    data: Data,
    ranges: list[range],
    rng: np.random.Generator,
    progress: Callable[[Trial], object],
) -> Estimate:
    """The estimate after the further work that a rugged search needs. `block` is `ungrouped`."""
    model, fit, trials = estimate
    if not is_rugged(fit):
        return estimate
    cells = cells_of(model, data)
    aims = Aims(charge=partial(_charge, model, cells))
    found, trials = climbed_again(cells, ranges, fit, trials, rng, progress, aims)
    # Only a settled fit counts: a climb may have gained by the layers' errors, which that shows.
    estimates = [estimate] if found is fit else [estimate, settled(model, data, found)]
    reached = max(one.icl for one in estimates)
    trials = [trial for trial in trials if trial.icl < reached + NEAR_MISS]
    # Effects and constants suit the groups that they were fitted to, so a near miss may yet win:
    # from this model, or from that of no groups.
    ranked = sorted(trials, key=lambda trial: -trial.icl)[1 : 1 + NEAR_MISSES]
    for g, m, _, value in ranked if model.has_predictor or model.family.estimated else ():
        if value > reached - NEAR_MISS:
            given = [range(g, g + 1), range(m, m + 1)]
            estimates.append(settled(model, data, fit_variational(cells, g, m, rng)))
            estimates.append(searched(block, data, given, rng, progress))
    return _beside(max(estimates, key=lambda one: one.icl), trials)


def filled_out(estimate: Estimate, data: Data, fewest: tuple[int, int]) -> Estimate:
    """The estimate with the groups that were asked for, if it has lost some."""
    model, fit, trials = estimate
    if all(np.greater_equal(fit.theta.groups, fewest)):
        return estimate
    cells = cells_of(model, data)
    return _beside(Estimate.of(model, cells, with_twins(model, cells, fit, fewest)), trials)


def _beside(best: Estimate, others: Iterable[Trial]) -> Estimate:
    """The estimate, with the best of the other trials at each other (g, m) that it beats."""
    ranked = sorted(others, key=lambda trial: trial.icl)
    losers = {trial[:2]: trial for trial in ranked if trial.icl < best.icl}
    own = max(best.trials, key=lambda trial: trial.icl)
    return best._replace(trials=sorted((losers | {own[:2]: own}).values()))


def _has_moved(before: Fit, after: Fit) -> bool:
    """Whether the memberships differ, however their groups are numbered."""
    if before.theta.groups != after.theta.groups:
        return True
    for old, new in (before.rows, after.rows), (before.columns, after.columns):
        if np.abs(old - new[(old @ new.T / new.sum(1)).argmax(1)]).sum() > MOVED * old.shape[1]:
            return True
    return False


def _refitted(model: Model, data: Data, fit: Fit) -> Model:
    if model.has_predictor:
        model = effects.refitted(model, data, fit)
    elif model.family.estimated:
        model = _with_constants(model, data, fit.rows, fit.columns)
    return _rescaled(model, data)


def _with_constants(model: Model, data: Data, rows: Array, columns: Array) -> Model:
    """The constants at which the bound, maximised over the blocks, is highest."""
    assert isinstance(model.family, OneParameterFamily)
    table = stored(kept_values(model, data.x))
    objective = constants.profile(table, rows, columns, model.family.discrete)
    return replace(model, family=constants.improved(model.family, objective)[0])


def _linear(model: Model, data: Data) -> Array:
    assert isinstance(model.family, Gaussian)
    return model.family.linear(unrounded(kept_values(model, data.x), model.steps))


def _units(centres: Array, scales: Array) -> Units:
    """A column with under two values takes the others' scale."""
    usual = np.nanmedian(scales[scales > 0]) if (scales > 0).any() else 1.0
    return Units(np.nan_to_num(centres), np.where(scales > 0, scales, usual))


def _rescaled(model: Model, data: Data) -> Model:
    """A Gaussian's units, from the cells that are not outliers: the columns', then its own."""
    family = model.family
    if not isinstance(family, Gaussian):
        return model
    if model.units:
        kept = np.ma.masked_invalid(_linear(model, data))
        model = replace(model, units=_units(kept.mean(0).filled(0), kept.std(0).filled(0)))
    residuals = residual_values(model, data)[0]
    return replace(model, family=replace(family, **vars(adapted(Gaussian(), residuals))))
