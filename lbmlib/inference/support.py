"""One pass over a table: whether the family can produce it, and the totals that no fit changes."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import kernel
from lbmlib.families import Family
from lbmlib.inference.storage import Sparse, Storage
from lbmlib.inference.vectors import add_multiple, total, zeros

TALLIED = 256  # whole numbers below this are counted, and their terms computed once
TALLIES = 4  # kept side by side, so that equal neighbours do not wait in line


class SupportError(ValueError):
    """A value that the family cannot produce."""

    def __init__(self, value: float, row: Any, column: Any, family: Family) -> None:
        self.value, self.row, self.column, self.family = value, row, column, family
        super().__init__(
            f"row {row}, column {column} holds {value:.12g}, but {family.name} takes "
            f"{family.support_text}, where its density is finite: mend the cell, mark it "
            "missing, or choose another family"
        )


class Survey(NamedTuple):
    observed: int  # cells that are not missing
    log_base: float  # their sum of log b
    mean: Array  # their mean of t: (size,)


def survey(table: Storage, family: Family) -> Survey:
    totals = np.zeros(2 + family.size)
    for rows, values in table.parts():
        totals += _totals(family, values.ravel())
        if not math.isfinite(sum(totals.tolist())):
            wrong = ~(np.isnan(values) | np.isfinite(_terms(family, values)).all(0))
            if not wrong.any():
                raise ValueError("the table's values are too large to sum: rescale them")
            i, j = table.positions(rows, wrong)
            raise SupportError(float(values[wrong][0]), int(i[0]), int(j[0]), family)
    if isinstance(table, Sparse) and table.zeros:
        totals += table.zeros * _totals(family, np.zeros(1))
        if not np.isfinite(totals).all():
            raise SupportError(0, *table.a_zero(), family)
    observed, log_base = totals[:2].tolist()
    if not observed:
        raise ValueError("every cell of the table is missing")
    return Survey(int(observed), log_base, totals[2:] / observed)


def _terms(family: Family, values: Array) -> Array:
    """Each value's 1, log b and statistics, on a new first axis: NaN outside the support."""
    with np.errstate(all="ignore"):
        terms = [np.ones(values.shape), family.log_base(values), *family.statistics(values)]
        return np.where(family.supports(values), terms, np.nan)


def _totals(family: Family, values: Array) -> Array:
    """The sums of `_terms` over the values that are not missing, without an array of them all."""
    if family.discrete and (tallied := _tally(values, _terms_of_counts(family))).size:
        return tallied
    ends = _ends(values)
    if math.isnan(ends[0]):
        values = values[~np.isnan(values)]
        ends = _ends(values)
    # A continuous family's support is an interval.
    if values.size and not family.supports(values if family.discrete else ends).all():
        return np.full(2 + family.size, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        terms = [family.log_base(values), *family.statistics(values)]
        return np.array([values.size, *(term.sum() for term in terms)], float)


def _ends(values: Array) -> Array:
    return np.array([values.min(initial=np.inf), values.max(initial=-np.inf)])


@lru_cache(maxsize=32)
def _terms_of_counts(family: Family) -> Array:
    return np.ascontiguousarray(_terms(family, np.arange(float(TALLIED))).T)


@kernel
def _tally(values: Array, terms: Array) -> Array:
    """The sum of terms[value] if every value is a small count or is missing, and else nothing."""
    totals, others = zeros(terms.shape[1]), 0
    for i in range(values.size):
        others += (values[i] < 0) | (values[i] >= TALLIED) | (values[i] > np.floor(values[i]))
    if others:
        return totals[:0]
    tallies = zeros(TALLIES * (TALLIED + 1)).reshape(TALLIED + 1, TALLIES)
    for i in range(values.size):
        count = values[i] if values[i] < TALLIED else TALLIED  # the last tally is of missing cells
        tallies[np.uint32(count), np.uint32(i) % TALLIES] += 1
    for count in range(TALLIED):
        frequency = total(tallies[count])
        if frequency > 0:  # the terms of a count outside the support are NaN
            add_multiple(totals, frequency, terms[count])
    return totals
