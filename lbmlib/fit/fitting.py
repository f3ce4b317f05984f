"""From a table and a request to a fit."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from tqdm import tqdm

from lbmlib.arrays import Seed
from lbmlib.families import Family, get_family
from lbmlib.families.gaussian import Gaussian
from lbmlib.fit.candidates import LEAST_FOR_UNITS, Candidate, Values, suited
from lbmlib.fit.choice import Choice, Rival, Search, choose, shortlist
from lbmlib.fit.covariates import refuse_collinear
from lbmlib.fit.recodings import every_candidate
from lbmlib.fit.tables import Table
from lbmlib.inference.cells import adapted
from lbmlib.inference.regression.alternation import Estimate, by_margins, filled_out
from lbmlib.inference.regression.corroboration import is_spurious
from lbmlib.inference.regression.layering import cells_of
from lbmlib.inference.regression.model import Data, Model
from lbmlib.inference.support import SupportError
from lbmlib.inference.variational.restarts import climbed_again, is_rugged
from lbmlib.inference.variational.search import Fit, fit_variational
from lbmlib.inference.variational.selection import Aims, Trial, select, without_empty_groups

MOST_CLUSTERS = 100  # on one side
MOST_PARAMETERS = 4000  # over all blocks: intervals decompose a square matrix of this side
SMALL = 20_000  # cells up to which a dense table is the faster, however many are zeros
LOUD, SAMPLED_ROWS = 10, 64  # a ratio of columns' ranges, and the rows that they are read from
PATTERN_GROUPS = 5  # enough to show whether there are any
THIN = 0.1  # past that size, a table with fewer non-zero cells than this share is faster sparse


class Request(NamedTuple):
    family: Family | None  # None: choose it
    groups: tuple[int | None, int | None]
    max_clusters: int
    effects: bool | None
    seed: Seed


class Result(NamedTuple):
    """`fit` is in the units of `model`. A result read from a file has no values in its tables."""

    table: Table
    data: Data  # the table's values, with its covariates
    model: Model
    fit: Fit
    trials: list[Trial]
    rivals: list[Rival]  # the models compared, best first
    values_are: str = ""  # what decided those models, if the family was chosen
    most_groups: tuple[int, int] = (0, 0)  # that a search could reach on each side; 0 if given
    given_groups: tuple[int, int] = (0, 0)  # that were asked for; 0 if searched

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def icl(self) -> float:
        return max(trial.icl for trial in self.trials)


def fit_table(table: Table, data: Data, request: Request) -> Result:
    family = request.family
    if family and (request.effects or data.has_terms) and not family.link_name:
        raise ValueError(
            f"{family.name} has no link, so it takes no degree correction, covariates or offset. "
            "In a family of your own, add `link: log`, `logit` or `identity`"
        )
    if table.levels and (request.effects or data.has_terms):
        raise ValueError("words take no degree correction, covariates or offset")
    refuse_collinear(data, bool(request.effects))
    is_plain = family is not None and _is_plain(family, data, request)
    with naming_cells(table):
        if family and is_plain:
            estimate, values_are = _plain(family, data, request), ""
            rivals = [Rival.of(estimate, data)]
        else:
            (data, estimate, rivals), values_are = _chosen(table, data, request)
    if estimate.model.effects or not is_plain:  # a plain fit drops a group that ends empty
        rows, columns = _ranges(request, estimate.model.family.size, table.values.shape)
        estimate = filled_out(estimate, data, (rows[0], columns[0]))
    most = 0, 0
    if None in request.groups:
        rows, columns = _ranges(request, estimate.model.family.size, table.values.shape)
        most = (0 if request.groups[0] else rows[-1]), (0 if request.groups[1] else columns[-1])
    # Intervals come later, from a copy that the caller cannot change.
    table = replace(table, values=table.values.copy())
    data = data if data.recoding else replace(data, x=table.values)
    given = request.groups[0] or 0, request.groups[1] or 0
    return Result(table, data, *estimate, rivals, values_are, most, given)


def _is_plain(family: Family, data: Data, request: Request) -> bool:
    """Whether nothing but groups and blocks depends on the groups."""
    if family.estimated or data.has_terms:
        return False
    if not request.effects:
        return True
    # Where cells are missing, a row's total also depends on which blocks they were in.
    values = data.x.data if issparse(data.x) else data.x
    return family.takes_degree_correction and not (np.isnan(values).any() and np.nansum(values))


def _plain(family: Family, data: Data, request: Request) -> Estimate:
    model = by_margins(data, family) if request.effects else Model(adapted(family, data.x))
    rows, columns = _ranges(request, model.family.size, data.x.shape)
    cells = cells_of(model, data)
    start = _in_common_units(family, data, request)
    if None not in request.groups and not start:
        fit = fit_variational(cells, rows[0], columns[0], request.seed)
        return Estimate.of(model, cells, without_empty_groups(cells, fit))
    rng, charge = np.random.default_rng(request.seed), model.charge(cells.shape, cells.observed)
    aims = Aims(start, charge=lambda rows, columns: charge)
    with _progress() as progress:
        fit, trials = select(cells, rows, columns, rng, progress, aims)
        if None in request.groups and is_rugged(fit):
            fit, trials = climbed_again(cells, [rows, columns], fit, trials, rng, progress, aims)
    return Estimate(model, fit, trials)


def _in_common_units(family: Family, data: Data, request: Request) -> Fit | None:
    """A start for a Gaussian whose loud columns would drown the rest: a fit of them rescaled."""
    if not isinstance(family, Gaussian) or issparse(data.x):
        return None
    some = family.linear(data.x[:: 1 + len(data.x) // SAMPLED_ROWS])
    spans = np.fmax.reduce(some) - np.fmin.reduce(some)
    if len(some) < LEAST_FOR_UNITS or not np.fmax.reduce(spans) > LOUD * np.fmin.reduce(spans) > 0:
        return None
    rescaled = (family.linear(data.x) - np.fmin.reduce(some)) / np.where(spans > 0, spans, 1)
    rescaled -= np.ma.masked_invalid(rescaled).mean(0).filled(0)
    return _plain(Gaussian(), Data(rescaled), request).fit


def _chosen(table: Table, data: Data, request: Request) -> tuple[Choice, str]:
    """The best model, and in words what decided the candidates."""
    values = Values.of(data.x)
    _ranges(request, 1, data.x.shape)  # refuses a bad request before any work
    data = replace(data, x=_in_fastest_form(data.x, values))
    with _progress() as progress:
        search = Search(partial(_ranges, request), np.random.default_rng(request.seed), progress)
        if request.family:
            return choose([Candidate(data, request.family, bool(request.effects))], search), ""
        if table.levels:
            return choose([Candidate(data, get_family("categorical"))], search), "words"
        candidates = every_candidate(data, values, request.effects, partial(_pattern_icl, search))
        candidates = shortlist(candidates, search)
        choice = choose(candidates, search)
        model, fit, _ = choice.estimate
        groups = [
            1 if given is None and is_spurious(model, choice.data, fit, side) else given
            for side, given in enumerate(request.groups)
        ]
        if groups != list(request.groups):
            fewer = partial(_ranges, request._replace(groups=(groups[0], groups[1])))
            choice = choose(candidates, search._replace(ranges=fewer))
        return choice, values.describe()


def _pattern_icl(search: Search, pattern: Data) -> float | None:
    """The ICL of a 0/1 table, unless its rows form groups."""
    few = partial(_ranges, Request(None, (None, None), PATTERN_GROUPS, None, None))
    best = choose(suited(pattern, Values.of(pattern.x), None), search._replace(ranges=few)).estimate
    return best.icl if best.fit.theta.groups[0] == 1 else None


def _in_fastest_form(x: Any, values: Values) -> Any:
    if x.shape[0] * x.shape[1] <= SMALL:
        return x.toarray() if issparse(x) else x
    return (
        csr_array(x)
        if values.zeros > 1 - THIN and not issparse(x) and not np.isnan(x).mean() > THIN
        else x
    )


@contextmanager
def _progress() -> Iterator[Callable[[Trial], object]]:
    with tqdm(desc="Choosing the groups", unit=" fits", delay=2, leave=False) as bar:
        yield lambda trial: bar.update()


@contextmanager
def naming_cells(table: Table) -> Iterator[None]:
    """Puts the table's names in a SupportError."""
    try:
        yield
    except SupportError as error:
        row, column = place(table, error.row, error.column)
        raise SupportError(error.value, row, column, error.family) from None


def place(table: Table, row: int, column: int) -> list[str]:
    return [
        f"{index} (counting from 0)" if names is None else repr(names[index])
        for index, names in ((row, table.row_names), (column, table.column_names))
    ]


def level_names(codes: Iterable[float], words: tuple[str, ...] | None) -> list[str]:
    return [
        words[int(code)] if words and code in range(len(words)) else f"{code:.12g}"
        for code in codes
    ]


def _ranges(request: Request, size: int, shape: tuple[int, int]) -> list[range]:
    """The numbers of row groups, and of column groups, to try with `size` parameters a block."""
    groups, max_clusters = request.groups, request.max_clusters
    for count in *(count for count in groups if count is not None), max_clusters:
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"a number of clusters is a whole number from 1 up, not {count!r}")
    g, m = (min(count or 1, length) for count, length in zip(groups, shape, strict=True))
    room = MOST_PARAMETERS // (g * m * size)
    if max(g, m) > MOST_CLUSTERS or not room:
        raise ValueError(
            f"{groups[0] or 1} x {groups[1] or 1} clusters are too many: the limits are "
            f"{MOST_CLUSTERS} on a side and {MOST_PARAMETERS // size} blocks in this family"
        )
    top = min(max_clusters, MOST_CLUSTERS, room if any(groups) else math.isqrt(room))
    return [
        range(given, given + 1) if count else range(1, min(top, length) + 1)
        for count, given, length in zip(groups, (g, m), shape, strict=True)
    ]
