"""The forms in which `auto` may fit a table: as it stands, or recoded."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from lbmlib.families.categorical import Categorical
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
from lbmlib.inference.recoding.curves import LogCounts, RootCounts
from lbmlib.inference.recoding.scales import Sizes
from lbmlib.inference.recoding.spreads import Spreads
from lbmlib.inference.recoding.steps import ColumnSteps, RowSteps, ScaleSteps
from lbmlib.inference.recoding.zeros import NonZeros, Pattern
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
    may_be_curved = not (scale or values.whole or values.low < 0)
    if may_be_curved and (curved := LogCounts.of(x) or RootCounts.of(x)):
        # Only a law of counts gives the mean of a count's log.
        found = _suited(_recoded(x, curved), effects)
        return [one for one in found if one.family.discrete and not one.family.shape]
    # No density can vie with a model that knows the very values which a cell may take.
    if scale:  # categories need no steps, and so keep the table's values as their names
        return [
            one._replace(data=data) if isinstance(one.family, Categorical) else one
            for one in _suited(_recoded(x, scale), effects)
        ]
    if steps := ColumnSteps.of(x) or RowSteps.of(x):
        return _suited(_recoded(x, steps), effects)
    found = suited(data, values, effects)
    if are_few:
        return found
    others = _non_zeros(x, values, fit_pattern)
    # Hurdles are for the open-ended families, which are those that look for outliers.
    hurdles = [one for one in _suited(others, effects) if one.robust] if others else []
    if values.low < 0 and _has_heap(x, values):  # no family has a place for it
        pattern = Pattern.of(x)
        return hurdles or _suited(_recoded(x, pattern, pattern.log_factor(x)), effects)
    return found + hurdles + _in_own_units(data, values, effects, found)


def _suited(data: Data, effects: bool | None) -> list[Candidate]:
    return suited(data, Values.of(data.x), effects)


def _recoded(x: Any, recoding: Recoding, log_factor: float = 0.0) -> Data:
    return Data(recoding.applied(x), recoding=recoding, log_factor=log_factor)


def _in_own_units(
    data: Data, values: Values, effects: bool | None, as_given: list[Candidate]
) -> list[Candidate]:
    """Models of the table once it is rescaled, where its rows or columns differ in scale."""
    x, found = data.x, []
    if values.low == 0 and not values.whole and (sizes := Sizes.of(x)):
        found += _suited(_recoded(x, sizes, sizes.log_factor(x) - sizes.column_charge), effects)
    if gaussians := [one for one in as_given if one.takes_row_units]:
        smooth = unrounded(x, rounding(x))
        for spreads in Spreads.each_of(smooth):
            rescaled = _recoded(smooth, spreads, spreads.log_factor(smooth) - spreads.column_charge)
            found += [one._replace(data=rescaled) for one in gaussians]
    return found


def _non_zeros(x: Any, values: Values, fit_pattern: PatternFit) -> Data | None:
    """p(x) = p(where the zeros are) p(the other cells), unless the first holds groups of rows."""
    n, d = x.shape
    if values.low == 0 and 0 < values.exact_zeros == values.zeros <= STRAY_ZEROS:
        # A few zeros must not keep positive numbers from the families that have none.
        hurdle = NonZeros.of(x)
        return _recoded(x, hurdle, hurdle.log_factor(x) - d * np.log(n) / 2)
    enough = (1 - values.zeros) * values.observed > LEAST_CELLS * min(n, d) + max(n, d)
    if not (enough and _has_heap(x, values)) or (issparse(x) and n * d > MOST_DENSE):
        return None
    pattern_icl = fit_pattern(Data(Pattern.of(x).applied(x)))
    return None if pattern_icl is None else _recoded(x, NonZeros.of(x), pattern_icl)


def _has_heap(x: Any, values: Values) -> bool:
    """Whether zeros stand apart from the other values."""
    is_signed = values.low < 0
    if values.zeros <= STRAY_ZEROS:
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
