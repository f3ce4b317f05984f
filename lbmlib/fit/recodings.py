"""The forms in which `auto` may fit a table: as it stands, or recoded."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from lbmlib.fit.candidates import (
    MOST_DENSE,
    MOST_LEVELS,
    STRAY_ZEROS,
    Candidate,
    Values,
    rounding,
    suited,
)
from lbmlib.inference.recoding import Recoding
from lbmlib.inference.recoding.scales import Sizes
from lbmlib.inference.recoding.spreads import Spreads
from lbmlib.inference.recoding.steps import ColumnSteps, RowSteps, ScaleSteps
from lbmlib.inference.recoding.zeros import NonZeros
from lbmlib.inference.regression.layering import unrounded
from lbmlib.inference.regression.model import Data

MOST_ZEROS = 0.9  # past this share, weights tell little but by being there
HEAP = 3  # times as many zeros as the values next to them would suggest
LEAST_CELLS = 5  # non-zero, for each row and column
SAMPLE = 20_000  # cells in which a heap is looked for
# Of the table that is 1 where a cell is not 0: the best model's ICL, or None if rows form groups.
PatternFit = Callable[[Data], float | None]


def every_candidate(
    data: Data, values: Values, effects: bool | None, fit_pattern: PatternFit
) -> list[Candidate]:
    """The models that suit the table's values, then those that suit each recoding of them."""
    x = data.x
    if data.has_terms:  # they are meant for the cells as given
        return suited(data, values, effects)
    are_few = values.levels.size <= MOST_LEVELS
    scale = ScaleSteps.of_levels(values.levels, x.shape) if are_few else None
    if steps := scale or ColumnSteps.of(x) or RowSteps.of(x):
        # No density can vie with a model that knows the very values which a cell may take.
        counts = recoded(x, steps)
        return suited(counts, Values.of(counts.x), effects)
    found = suited(data, values, effects)
    if are_few:
        return found
    if values.low == 0 and 0 < values.exact_zeros == values.zeros <= STRAY_ZEROS:
        # A few zeros must not keep positive numbers from the families that have none.
        hurdle = NonZeros.of(x)
        others = recoded(x, hurdle, hurdle.log_factor(x) - x.shape[1] * np.log(x.shape[0]) / 2)
        found += suited(others, Values.of(others.x), effects)
    elif _has_heap(x, values) and (rest := _non_zeros(x, fit_pattern)):
        hurdles = [one for one in suited(rest, Values.of(rest.x), effects) if one.robust]
        if values.low < 0:  # no family has a place for the heap
            return hurdles
        found += hurdles
    if values.low == 0 and not values.whole and (sizes := Sizes.of(x)):
        weights = recoded(x, sizes, sizes.log_factor(x) - sizes.column_charge)
        found += suited(weights, Values.of(weights.x), effects)
    if gaussians := [one for one in found if one.takes_row_units and one.data is data]:
        smooth = unrounded(x, rounding(x))
        for spreads in Spreads.each_of(smooth):
            rescaled = recoded(smooth, spreads, spreads.log_factor(smooth) - spreads.column_charge)
            found += [one._replace(data=rescaled) for one in gaussians]
    return found


def recoded(x: Any, recoding: Recoding, log_factor: float = 0.0) -> Data:
    return Data(recoding.applied(x), recoding=recoding, log_factor=log_factor)


def _has_heap(x: Any, values: Values) -> bool:
    """Whether zeros stand apart from the other values, and leave enough of those to fit."""
    (n, d), is_signed = x.shape, values.low < 0
    enough = (1 - values.zeros) * values.observed > LEAST_CELLS * min(n, d) + max(n, d)
    if not enough or values.zeros <= STRAY_ZEROS or (issparse(x) and n * d > MOST_DENSE):
        return False
    if not values.whole and 2 * values.exact_zeros < values.zeros:  # they are those of 0/1 columns
        return False
    if values.zeros > MOST_ZEROS and not is_signed:
        return False
    stored = x.data if issparse(x) else x.ravel()
    some = np.random.default_rng(0).choice(stored, min(stored.size, SAMPLE), replace=False)
    levels, counts = np.unique(some[np.abs(some) > 0], return_counts=True)
    shares = (1 - values.zeros) * counts / max(counts.sum(), 1)
    if values.whole and not is_signed:
        # Over-dispersed counts have many zeros too, but then more ones than twos.
        ones, twos = (shares[levels == count].sum() for count in (1, 2))
        return bool(ones <= twos and values.zeros > HEAP * ones)
    return bool(values.zeros > HEAP * shares.max(initial=0))


def _non_zeros(x: Any, fit_pattern: PatternFit) -> Data | None:
    """p(x) = p(where the zeros are) p(the other cells), unless the first holds groups of rows."""
    x = x.toarray() if issparse(x) else x
    pattern_icl = fit_pattern(Data(np.abs(np.sign(x))))
    return None if pattern_icl is None else recoded(x, NonZeros.of(x), pattern_icl)
