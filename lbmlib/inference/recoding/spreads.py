"""Rows in different units, or with different amounts of noise."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.inference.recoding.scales import LEAST_LINES, Logs, Scales
from lbmlib.inference.storage import Dense

SWEEPS = 6  # between the rows' units and the columns' part
FENCE = 6.0  # median distances from a row's centre, where a cell is capped: 4 standard deviations
LOUD = 5.0  # a ratio of columns' spreads that no chance gives
QUIETEST = 4  # rows that weigh no more than the next, or the origin would become one of them
SAMPLED_CELLS, FEWEST_ROWS = 50_000, 50  # from which the columns' part is found


@dataclass(frozen=True)
class Spreads(Scales):
    """The units are those of a table without groups, in which for some level a_i

    (x_ij - origin_j) / (row_unit_i spread_j) = a_i + pattern_j + N(0, 1).

    Either the origin or the pattern is 0: the first if units multiply whole rows, and the second
    if they multiply only the noise.
    """

    column_spread: Array
    column_pattern: Array

    name = "in each row's own units"
    meaning = (
        "Each cell, less column_origin in fit.nc, is divided by the spread of its row (row_unit). "
        "Block means are in those units."
    )

    @classmethod
    def each_of(cls, x: Array) -> list[Self]:
        """The one with a pattern and the one with an origin, where the rows' units differ."""
        (n, d), found = x.shape, []
        if min(n, d) < LEAST_LINES:
            return []
        some = x[:: 1 + n // max(SAMPLED_CELLS // d, FEWEST_ROWS)]
        spreads = _positive(_median(np.abs(some - _median(some, 0)), 0)[0])
        spreads = spreads if spreads.max() > LOUD * spreads.min() else np.ones(d)
        for has_origin in False, True:
            origin = has_origin * _median(some, 0)[0]
            charge = has_origin * d * np.log(n) / 2
            one = cls(origin, np.ones(d), np.ones(n), 0.0, 0.0, 0.5, charge, spreads, np.zeros(d))
            for _ in range(SWEEPS):
                one = one._improved(some, has_origin)
            found += [one.for_rows(x)] if one.variance else []
        return found

    def _improved(self, x: Array, has_origin: bool) -> Self:
        """One sweep: the rows' units, then each column's mean residual, then its spread."""
        logs = self._logs(x)
        mean, variance = logs.law()
        units = np.exp(logs.shrunk(mean, variance))[:, None]
        residuals = self._centred(x) / units - self.column_pattern
        # A move of the origin shifts row i's residuals by 1 / unit_i, and one of the pattern by 1.
        slopes = np.where(np.isnan(x), np.nan, 1 / units if has_origin else 1)
        weights = slopes * np.minimum(units / np.sort(units, 0)[QUIETEST], 1) ** (2 * has_origin)
        moves = _mean(weights * residuals, 0) / _positive(_mean(weights * slopes, 0))
        squares = (residuals - moves * slopes) ** 2
        variances = _positive(_mean(squares, 0))
        # By the delta method, the log of a root mean square has this variance for each cell.
        noise = float(np.nanvar(squares / variances)) / 4 or self.noise
        columns = Logs(np.log(self.column_spread * variances[0] ** 0.5), _counts(x, 0) / noise)
        spreads = np.exp(columns.shrunk(*columns.law()))
        origin = self.column_origin + has_origin * moves[0] * self.column_spread
        pattern = (self.column_pattern + moves[0]) * self.column_spread / spreads * (not has_origin)
        columns_part = {
            "column_origin": origin,
            "column_spread": spreads,
            "column_pattern": pattern,
        }
        return replace(self, mean_log=mean, variance=variance, noise=noise, **columns_part)

    def _centred(self, x: Array) -> Array:
        """Each row less its mean, in the columns' common units, with its wild cells capped."""
        z = (x - self.column_origin) / self.column_spread
        z -= _median(z, 1)
        fence = FENCE * _median(np.abs(z), 1)
        np.clip(z, -fence, fence, out=z)
        return z - _mean(z, 1)

    def _logs(self, x: Any) -> Logs:
        """The unit s that maximises -c log s - sum_j (z_j / s - pattern_j)^2 / 2, in c + 1 cells.

        With A = sum z^2 and B = sum z pattern, it is the positive root of c s^2 + B s - A.
        """
        logs, freedoms = np.zeros((2, x.shape[0]))
        for rows, values in Dense(x.toarray() if issparse(x) else x).parts():
            z, c = np.nan_to_num(self._centred(values)), _counts(values, 1) - 1
            a, b = (z**2).sum(1), z @ self.column_pattern
            logs[rows] = np.log(_positive(2 * a) / _positive(b + np.sqrt(b**2 + 4 * a * c)))
            freedoms[rows] = c * (a > 0)
        return Logs(logs, freedoms / self.noise)

    def log_factor(self, x: Any) -> float:
        jacobian = -_counts(x.toarray() if issparse(x) else x, 1) @ np.log(self.row_unit)
        return float(jacobian) - self._logs(x).charge(self.mean_log, self.variance)


def _counts(values: Array, axis: int) -> Array:
    return np.count_nonzero(~np.isnan(values), axis)


def _median(values: Array, axis: int) -> Array:
    """Of the observed values, with the axis kept, and 0 where there is none."""
    middle = np.expand_dims(_counts(values, axis) // 2, axis)
    return np.nan_to_num(np.take_along_axis(np.sort(values, axis), middle, axis))


def _mean(values: Array, axis: int) -> Array:
    """Likewise."""
    return np.expand_dims(np.nansum(values, axis) / np.maximum(_counts(values, axis), 1), axis)


def _positive(values: Array) -> Array:
    return np.where(values > 0, values, 1.0)
