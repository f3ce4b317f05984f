"""The fit of `auto`, or of a named family that has more to estimate than its groups."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from lbmlib.families import get_family
from lbmlib.fit.candidates import Candidate, Values, suited
from lbmlib.fit.choice import Choice, Search, choose, shortlist
from lbmlib.fit.recodings import every_candidate
from lbmlib.fit.request import Request, progress_bar, ranges
from lbmlib.fit.tables import Table
from lbmlib.inference.regression.corroboration import is_spurious
from lbmlib.inference.regression.model import Data

SMALL = 20_000  # cells up to which a dense table is the faster, however many are zeros
PATTERN_GROUPS = 5  # enough to show whether there are any
THIN = 0.1  # past that size, a table with fewer non-zero cells than this share is faster sparse


def fit_chosen(table: Table, data: Data, request: Request) -> tuple[Choice, str]:
    """The best model, and in words what decided the candidates."""
    values = Values.of(data.x)
    ranges(request, 1, data.x.shape)  # refuses a bad request before any work
    data = replace(data, x=_in_fastest_form(data.x, values))
    with progress_bar() as progress:
        search = Search(partial(ranges, request), np.random.default_rng(request.seed), progress)
        if request.family:
            return choose([Candidate(data, request.family, bool(request.effects))], search), ""
        if table.levels:
            return choose([Candidate(data, get_family("categorical"))], search), "words"
        candidates = every_candidate(data, values, request.effects, partial(_pattern_icl, search))
        return _corroborated(shortlist(candidates, search), search, request), values.describe()


def _corroborated(candidates: list[Candidate], search: Search, request: Request) -> Choice:
    """The best model, chosen again with a side left whole if its groups are spurious."""
    choice, groups, spurious = choose(candidates, search), list(request.groups), [0, 0]
    for side in range(2):
        model, fit, _ = choice.estimate
        if groups[side] is None and is_spurious(model, choice.data, fit, side):
            groups[side], spurious[side] = 1, fit.theta.groups[side]
            fewer = partial(ranges, request._replace(groups=(groups[0], groups[1])))
            choice = choose(candidates, search._replace(ranges=fewer))
    return choice._replace(spurious_groups=(spurious[0], spurious[1]))


def _pattern_icl(search: Search, pattern: Data) -> float | None:
    """The ICL of a 0/1 table, unless its rows form groups."""
    few = partial(ranges, Request(None, (None, None), PATTERN_GROUPS, None, None))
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
