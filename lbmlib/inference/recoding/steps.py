"""Counts in disguise: each column, or each row, is whole multiples of a step of its own.

Such are 0/1 columns that were weighted or standardised, and counts divided by their row's total.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.inference.recoding.base import Positives, Recoding

SLACK = 0.02  # of a step: files keep only a few digits
MOST_APART = 50  # a line's two closest values may be so many steps apart
ALIKE = 1e-6  # values that differ by less than this share are one
MOST_STEPS = 1e9  # in a cell: any large enough double is a whole number
LEAST_LINES = 8  # fewer could each be two-valued by design
SAMPLED_CELLS = 10_000  # of a large table, which are tried first
FILLED = 5  # positive cells from which a line's step is no accident


@dataclass(frozen=True)
class ColumnSteps(Recoding):
    name = "counted in each column's own step"
    cells = "cells' numbers of steps"
    one = "at their column's higher value"
    meaning = (
        "Each column is whole multiples of a step of its own (column_unit in fit.nc). "
        "Block means count those steps."
    )

    @classmethod
    def of(cls, x: Any) -> Self | None:
        n, d = x.shape
        if (ends := _two_values(x)) is not None:
            return cls(ends[0], ends[1] - ends[0], np.ones(n))
        steps = _own_steps(x.T, must_show=True)
        return None if steps is None else cls(np.zeros(d), steps, np.ones(n))

    def applied(self, x: Any) -> Any:
        """A new value that is no whole number of steps is missing."""
        y = super().applied(x)
        values = y.data if issparse(y) else y
        whole = np.rint(values)
        values[:] = np.where(np.abs(values - whole) < 2 * SLACK, whole, np.nan)
        return y


@dataclass(frozen=True)
class RowSteps(ColumnSteps):
    name = "counted in each row's own step"
    one = "not 0"
    meaning = (
        "Each row is whole multiples of a step of its own (row_unit in fit.nc), as counts are once "
        "divided by their total. Block means count those steps."
    )

    @classmethod
    def of(cls, x: Any) -> Self | None:
        steps, d = _own_steps(x, must_show=False), x.shape[1]
        return None if steps is None else cls(np.zeros(d), np.ones(d), steps)

    def for_rows(self, x: Any) -> Self:
        steps = _steps(Positives.of(x), x.shape[0])[0]
        return replace(self, row_unit=np.nan_to_num(steps, nan=np.median(self.row_unit)))


@dataclass(frozen=True)
class ScaleSteps(ColumnSteps):
    """Two values that are not 0 and 1, or a short scale whose steps are not 1, as half stars."""

    name = "counted in steps of the scale"

    @classmethod
    def of_levels(cls, levels: Array, shape: tuple[int, int]) -> Self | None:
        """From the table's distinct values, in order."""
        if levels.size < 2:
            return None
        step = np.ptp(levels) / (levels.size - 1)
        is_even = np.abs((levels - levels[0]) / step - np.arange(levels.size)).max() < 2 * SLACK
        is_plain = step == 1 and levels[0] % 1 == 0 and (levels.size > 2 or levels[0] == 0)
        if is_plain or not is_even:
            return None
        return cls(np.full(shape[1], levels[0]), np.full(shape[1], step), np.ones(shape[0]))

    @property
    def meaning(self) -> str:  # type: ignore[override]
        step, origin = self.column_unit[0], self.column_origin[0]
        return f"Block means count steps of {step:.4g} above {origin:.4g}."

    @property
    def one(self) -> str:  # type: ignore[override]
        return f"{self.column_origin[0] + self.column_unit[0]:.4g}"


def _two_values(x: Any) -> tuple[Array, Array] | None:
    """Each column's low and high value, if it has no other and the low ones are not all 0."""
    if issparse(x) or min(x.shape) < LEAST_LINES:
        return None
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    varies = high > low
    if not low[varies].any() or ((x > low) & (x < high)).any():
        return None
    # In a table without noise, columns repeat each other, and their values are the blocks'.
    if 2 * np.unique((x == high)[:, varies], axis=1).shape[1] <= varies.sum():
        return None
    low = np.nan_to_num(low)
    return low, np.where(varies, high, low + 1)


def _own_steps(x: Any, must_show: bool) -> Array | None:
    """The rows' steps (n,), if they are what made the table.

    The steps must differ, in most rows unless the rest is 0/1. Columns of measurements are often
    rounded each in its own way, so theirs `must_show`: as zeros, and as cells of a single step.
    """
    stored = x.data if issparse(x) else x
    has_zeros = issparse(x) or (x == 0).any()
    if min(x.shape) < LEAST_LINES or (stored < 0).any() or (must_show and not has_zeros):
        return None
    stride = min(stored.size // SAMPLED_CELLS, x.shape[0] // LEAST_LINES)
    if stride > 1 and _own_steps(x[::stride], must_show) is None:
        return None
    cells = Positives.of(x)
    steps, divisors = _steps(cells, x.shape[0])
    counts = np.bincount(cells.rows, minlength=x.shape[0])
    filled = counts >= FILLED
    if not filled.any() or np.isnan(steps[counts > 0]).any():
        return None
    if np.median(divisors[filled]) > 1 and (must_show or _are_round(steps[filled])):
        return None
    coarser = np.mean(steps[filled] > (1 + SLACK) * steps[filled].min())
    is_binary = (cells.values < 1.5 * steps[cells.rows]).all()
    if coarser < 0.5 and not (is_binary and coarser):
        return None
    return np.nan_to_num(steps, nan=np.median(steps[filled]))


def _are_round(steps: Array) -> bool:
    """Whether most have two digits at most, as those that rounding leaves: 0.01, 0.25 or 5."""
    digits = steps / 10 ** np.floor(np.log10(steps) - 1)
    return bool(np.median(np.abs(digits / np.rint(digits) - 1)) < ALIKE)


def _steps(cells: Positives, n: int) -> tuple[Array, Array]:
    """Each row's step, and how many steps its least value is: the fewest that will do, or NaN."""
    rows, values, least = cells.rows, cells.values, np.full(n, np.inf)
    np.minimum.at(least, rows, values)
    steps, divisors = np.full((2, n), np.nan)
    closest = np.minimum(least, _least_gaps(cells, n))
    for apart in range(1, MOST_APART + 1):
        divisor = np.rint(apart * least[rows] / closest[rows])
        counts = np.rint(values / least[rows] * divisor).clip(max=MOST_STEPS)
        # The least value has the fewest digits, so the step is taken from the row's total.
        step = np.bincount(rows, values, n)[rows] / np.bincount(rows, counts, n)[rows]
        left = np.bincount(rows, np.abs(values / step - counts) > SLACK, n)[rows] > 0
        steps[rows[~left]], divisors[rows[~left]] = step[~left], divisor[~left]
        if not left.any():
            break
        rows, values = rows[left], values[left]
    return steps, divisors


def _least_gaps(cells: Positives, n: int) -> Array:
    """Between two distinct values of each row; infinite if it has none."""
    order = np.lexsort([cells.values, cells.rows])
    rows, values, gaps = cells.rows[order], cells.values[order], np.full(n, np.inf)
    are_apart = (np.diff(rows) == 0) & (np.diff(values) > ALIKE * values[1:])
    np.minimum.at(gaps, rows[1:][are_apart], np.diff(values)[are_apart])
    return gaps
