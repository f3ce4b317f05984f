"""One pass over a table: whether the family can produce it, and the totals that no fit changes."""

from typing import Any, NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family
from lbmlib.inference.storage import Sparse, Storage


class SupportError(ValueError):
    """A value that the family cannot produce."""

    def __init__(self, value: float, row: Any, column: Any, family: Family) -> None:
        self.value, self.row, self.column = value, row, column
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
        absent = np.isnan(values)
        present = values[~absent] if absent.any() else values
        observed += present.size
        totals += _totals(family, present)
        if not np.isfinite(totals).all():
            with np.errstate(all="ignore"):
                wrong = ~(absent | _possible(family, values))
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


def _possible(family: Family, values: Array) -> Array:
    """Whether each value is in the support, with a finite density."""
    terms = [family.log_base(values), *family.statistics(values)]
    return family.supports(values) & np.isfinite(terms).all(0)


def _totals(family: Family, values: Array) -> Array:
    """The sums of log b and of each statistic: NaN if a value is outside the support."""
    if not family.supports(values).all():
        return np.full(1 + family.size, np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        terms = [family.log_base(values), *family.statistics(values)]
        return np.array([term.sum() for term in terms], float)
