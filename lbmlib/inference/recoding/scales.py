"""Rows and columns in different units, which are a sample from a log-normal law."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.recoding.base import Positives, Recoding

LEAST_LINES = 8
SURPRISE = 4.0  # standard errors by which units must vary more than their noise does
SWEEPS = 4  # between the rows' units and the columns'


class Logs(NamedTuple):
    """Estimates of log units, each with a precision, which is 0 where there is no estimate."""

    values: Array
    precisions: Array

    def law(self) -> tuple[float, float]:
        """The mean and variance of the true logs, by DerSimonian and Laird's moments.

        The variance is 0 unless Cochran's Q shows that there is one.
        """
        total, freedom = self.precisions.sum(), np.count_nonzero(self.precisions) - 1
        if freedom < 1:
            return 0.0, 0.0
        q = self.precisions @ (self.values - self.precisions @ self.values / total) ** 2
        differ = q > freedom + SURPRISE * np.sqrt(2 * freedom)
        variance = differ * (q - freedom) / (total - self.precisions @ self.precisions / total)
        weights = self.precisions / (1 + variance * self.precisions)
        return float(weights @ self.values / weights.sum()), float(variance)

    def shrunk(self, mean: float, variance: float) -> Array:
        """Their posterior modes."""
        odds = variance * self.precisions
        return mean + (self.values - mean) * odds / (1 + odds)

    def charge(self, mean: float, variance: float) -> float:
        """Laplace's approximation: sum (mode - mean)^2 / (2 v) + log(1 + v precision) / 2."""
        if not variance:
            return 0.0
        squares = (self.shrunk(mean, variance) - mean) ** 2 / variance
        return float((squares + np.log1p(variance * self.precisions)).sum() / 2)


@dataclass(frozen=True)
class Scales(Recoding, ABC):
    """The log of a row's unit is N(mean, variance), and one cell tells it to within `noise`."""

    mean_log: float
    variance: float
    noise: float  # a variance
    column_charge: float  # what ICL takes for the columns' part

    @abstractmethod
    def _logs(self, x: Any) -> Logs:
        """What each row of x tells of its own unit."""

    def for_rows(self, x: Any) -> Self:
        return replace(self, row_unit=np.exp(self._logs(x).shrunk(self.mean_log, self.variance)))


@dataclass(frozen=True)
class Sizes(Scales):
    """For weights with zeros: log x_ij = log row_unit_i + log column_unit_j + noise, if x_ij > 0.

    An effect cannot stand for a unit there, since it also moves the chance of a zero.
    """

    name = "in each row's and column's own units"
    meaning = (
        "Each cell is divided by the usual size of the non-zero cells in its row and in its column "
        "(row_unit and column_unit in fit.nc). Block means are in those units."
    )

    @classmethod
    def of(cls, x: Any) -> Self | None:
        (n, d), cells = x.shape, Positives.of(x)
        if min(n, d) < LEAST_LINES or cells.values.size < 2 * (n + d):
            return None
        logs, a = np.log(cells.values), np.zeros(n)
        noise = logs.var()
        for _ in range(SWEEPS):
            if not noise > 0:
                return None
            columns = _means(logs - a[cells.rows], cells.columns, d, noise)
            b = columns.shrunk(*columns.law())
            rows = _means(logs - b[cells.columns], cells.rows, n, noise)
            a = rows.shrunk(*rows.law())
            noise = np.var(logs - a[cells.rows] - b[cells.columns])
        if not (noise > 0 and rows.law()[1] + columns.law()[1]):
            return None
        charge = columns.charge(*columns.law())
        return cls(np.zeros(d), np.exp(b), np.exp(a), *rows.law(), noise, charge).for_rows(x)

    def _logs(self, x: Any) -> Logs:
        cells = Positives.of(x)
        logs = np.log(cells.values / self.column_unit[cells.columns])
        return _means(logs, cells.rows, x.shape[0], self.noise)

    def log_factor(self, x: Any) -> float:
        cells = Positives.of(x)
        jacobian = -np.log(self.row_unit[cells.rows] * self.column_unit[cells.columns]).sum()
        return float(jacobian) - self._logs(x).charge(self.mean_log, self.variance)


def _means(logs: Array, lines: Array, count: int, noise: float) -> Logs:
    sizes = np.bincount(lines, minlength=count)
    return Logs(np.bincount(lines, logs, count) / np.maximum(sizes, 1), sizes / noise)
