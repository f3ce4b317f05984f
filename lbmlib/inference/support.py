"""One pass over a table: whether the family can produce it, and the totals that no fit changes."""

from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import kernel
from lbmlib.families import Family
from lbmlib.inference.storage import Sparse, Storage
from lbmlib.inference.vectors import total, zeros

TALLIED = 256  # whole numbers below this are counted, and their terms computed once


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
    totals, observed = np.zeros(1 + family.size), table.zeros
    for rows, values in table.parts():
        present, counts = _tallied(values.ravel())
        observed += present.size if counts is None else int(counts.sum())
        totals += _totals(family, present, counts)
        if not np.isfinite(totals).all():
            with np.errstate(all="ignore"):
                wrong = ~(np.isnan(values) | _possible(family, values))
            if not wrong.any():
                raise ValueError("the table's values are too large to sum: rescale them")
            i, j = table.positions(rows, wrong)
            raise SupportError(float(values[wrong][0]), int(i[0]), int(j[0]), family)
    if isinstance(table, Sparse) and table.zeros:
        totals += table.zeros * _totals(family, np.zeros(1))
        if not np.isfinite(totals).all():
            raise SupportError(0, *table.a_zero(), family)
    if not observed:
        raise ValueError("every cell of the table is missing")
    return Survey(observed, float(totals[0]), totals[1:] / observed)


def _tallied(values: Array) -> tuple[Array, Array | None]:
    """The values that are not missing: if they are small counts, each once, with its frequency."""
    found = _tally(values)
    if found.size:
        return found[0], found[1]
    absent = np.isnan(values)
    return values[~absent] if absent.any() else values, None


@kernel
def _tally(values: Array) -> Array:
    """Distinct values and their frequencies (2, distinct), or nothing if one is no small count."""
    frequencies = zeros(4 * TALLIED)  # four tallies, so that equal neighbours do not wait in line
    for i in range(values.size):
        value = values[i]
        if 0 <= value < TALLIED and value == int(value):
            frequencies[4 * int(value) + i % 4] += 1
        elif not np.isnan(value):
            return np.empty((2, 0))
    distinct = 0
    for value in range(TALLIED):
        frequencies[value] = total(frequencies[4 * value : 4 * value + 4])
        distinct += frequencies[value] > 0
    found, distinct = np.empty((2, distinct)), 0
    for value in range(TALLIED):
        if frequencies[value]:
            found[0, distinct], found[1, distinct] = value, frequencies[value]
            distinct += 1
    return found


def _possible(family: Family, values: Array) -> Array:
    """Whether each value is in the support, with a finite density."""
    terms = [family.log_base(values), *family.statistics(values)]
    return family.supports(values) & np.isfinite(terms).all(0)


def _totals(family: Family, values: Array, counts: Array | None = None) -> Array:
    """The sums of log b and of each statistic: NaN if a value is outside the support."""
    if not family.supports(values).all():
        return np.full(1 + family.size, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        terms = [family.log_base(values), *family.statistics(values)]
        return np.array([term.sum() if counts is None else term @ counts for term in terms], float)
