"""The fit of a named family in which only groups and blocks are unknown."""

import numpy as np
from scipy.sparse import issparse

from lbmlib.families import Family
from lbmlib.families.gaussian import Gaussian
from lbmlib.fit.candidates import LEAST_FOR_UNITS
from lbmlib.fit.request import Request, progress_bar, ranges
from lbmlib.inference.cells import Cells, adapted
from lbmlib.inference.regression.alternation import Estimate
from lbmlib.inference.regression.layering import cells_of
from lbmlib.inference.regression.margins import by_margins
from lbmlib.inference.regression.model import Data, Model
from lbmlib.inference.storage import stored
from lbmlib.inference.variational.restarts import climbed_again, is_rugged
from lbmlib.inference.variational.search import Fit, finish, fit_variational
from lbmlib.inference.variational.selection import Aims, select, without_empty_groups

LOUD, SAMPLED_ROWS = 10, 64  # a ratio of columns' ranges, and the rows that they are read from
FEW_MEMBERS = 5
TAIL, FENCE = 0.05, 3.0  # a cell is wild this many times the span of the middle 90% beyond it
# A table in which the groups are easier to find, and its family: its fit is a start.
Tamed = tuple[Family, Data]


def is_plain(family: Family, data: Data, request: Request) -> bool:
    """Whether nothing but groups and blocks depends on the groups."""
    if family.estimated or data.has_terms:
        return False
    if not request.effects:
        return True
    # Where cells are missing, a row's total also depends on which blocks they were in.
    values = data.x.data if issparse(data.x) else data.x
    return family.takes_degree_correction and not (np.isnan(values).any() and np.nansum(values))


def fit_plain(family: Family, data: Data, request: Request) -> Estimate:
    model = by_margins(data, family) if request.effects else Model(adapted(family, data.x))
    rows, columns = ranges(request, model.family.size, data.x.shape)
    cells = cells_of(model, data)
    if None not in request.groups:
        fit = fit_variational(cells, rows[0], columns[0], request.seed)
        fit = without_empty_groups(cells, fit)
        for tamed in _in_common_units(family, data), _capped(family, data, fit):
            if tamed:
                fit = _or_from(fit_plain(*tamed, request).fit, cells, fit)
        return Estimate.of(model, cells, fit)
    tamed = _in_common_units(family, data)
    start = fit_plain(*tamed, request).fit if tamed else None
    rng, charge = np.random.default_rng(request.seed), model.charge(cells.shape, cells.observed)
    aims = Aims(start, charge=lambda rows, columns: charge)
    with progress_bar() as progress:
        fit, trials = select(cells, rows, columns, rng, progress, aims)
        if None in request.groups and is_rugged(fit):
            fit, trials = climbed_again(cells, [rows, columns], fit, trials, rng, progress, aims)
    return Estimate(model, fit, trials)


def _in_common_units(family: Family, data: Data) -> Tamed | None:
    """For a Gaussian whose loud columns would drown the rest, the table with them rescaled."""
    if not isinstance(family, Gaussian) or issparse(data.x):
        return None
    some = family.linear(data.x[:: 1 + len(data.x) // SAMPLED_ROWS])
    spans = np.fmax.reduce(some) - np.fmin.reduce(some)
    if len(some) < LEAST_FOR_UNITS or not np.fmax.reduce(spans) > LOUD * np.fmin.reduce(spans) > 0:
        return None
    rescaled = (family.linear(data.x) - np.fmin.reduce(some)) / np.where(spans > 0, spans, 1)
    rescaled -= np.ma.masked_invalid(rescaled).mean(0).filled(0)
    return Gaussian(), Data(rescaled)


def _capped(family: Family, data: Data, fit: Fit) -> Tamed | None:
    """The table with its extremes capped, if a wild cell may have drawn the fit's tiny group."""
    if min(np.bincount(labels).min() for labels in fit.labels) >= FEW_MEMBERS:
        return None
    table = stored(data.x)
    ordered = np.sort(table.values[~np.isnan(table.values)])
    if not (rank := int(TAIL * ordered.size)):
        return None
    low, high = ordered[rank], ordered[-1 - rank]
    if not 0 < FENCE * (high - low) < max(ordered[-1] - high, low - ordered[0]):
        return None
    return family, Data(table.matrix(table.values.clip(low, high)))


def _or_from(start: Fit, cells: Cells, fit: Fit) -> Fit:
    """The optimum nearest to `start`, if its bound is higher than the fit's."""
    other = without_empty_groups(cells, finish(cells, start.rows, start.columns))
    return other if other.elbo > fit.elbo else fit
