"""A heap of zeros splits a table in two: where the zeros are, and what the other cells hold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse

from lbmlib.arrays import Array
from lbmlib.inference.recoding.base import Recoding
from lbmlib.inference.storage import stored

TAIL, DEVIATE = 0.025, 1.96  # of a 95% interval


@dataclass(frozen=True)
class NonZeros(Recoding):
    """y is x with its zeros missing. For prediction, column j's are 0 with `column_zeros`[j]."""

    column_zeros: Array

    name = "on the non-zero cells"
    cells = "non-zero cells"
    meaning = (
        "Zeros count for no block, since they are few or their places show no groups of rows. "
        "Block means are those of the other cells."
    )

    @classmethod
    def of(cls, x: Any) -> Self:
        (n, d), x = x.shape, x.toarray() if issparse(x) else x
        shares = ((x == 0).sum(0) + 0.5) / ((~np.isnan(x)).sum(0) + 1)
        return cls(np.zeros(d), np.ones(d), np.ones(n), shares)

    def applied(self, x: Any) -> Any:
        x = x.toarray() if issparse(x) else x
        return np.where(x == 0, np.nan, x)

    def log_factor(self, x: Any) -> float:
        x = x.toarray() if issparse(x) else x
        zeros, others = (x == 0).sum(0), (np.abs(x) > 0).sum(0)
        return float(zeros @ np.log(self.column_zeros) + others @ np.log1p(-self.column_zeros))

    def mean(self, y: Array, i: Array, j: Array) -> Array:
        return (1 - self.column_zeros[j]) * y

    def limits(self, low: Array, high: Array, i: Array, j: Array) -> tuple[Array, Array]:
        holds_zero = self.column_zeros[j] > TAIL
        return np.where(holds_zero, low.clip(max=0), low), np.where(holds_zero, high.clip(0), high)


@dataclass(frozen=True)
class Pattern(Recoding):
    """y is 1 where x is not 0. For prediction, such a cell is N(centre, spread^2)."""

    centre: float
    spread: float

    name = "on where the zeros are"
    meaning = (
        "No family suits signed numbers with a heap of zeros, so only the places of the zeros were "
        "used. Block means are the shares of cells that are not 0."
    )

    @classmethod
    def of(cls, x: Any) -> Self:
        (n, d), others = x.shape, _others(x)
        return cls(np.zeros(d), np.ones(d), np.ones(n), others.mean(), others.std() or 1.0)

    def applied(self, x: Any) -> Any:
        return abs(csr_array(x).sign()) if issparse(x) else np.abs(np.sign(x))

    def log_factor(self, x: Any) -> float:
        squares = ((_others(x) - self.centre) / self.spread) ** 2
        return -float((squares + np.log(2 * np.pi * self.spread**2)).sum()) / 2

    def mean(self, y: Array, i: Array, j: Array) -> Array:
        return self.centre * y

    def limits(self, low: Array, high: Array, i: Array, j: Array) -> tuple[Array, Array]:
        half = DEVIATE * self.spread
        return high * min(self.centre - half, 0), high * max(self.centre + half, 0)


def _others(x: Any) -> Array:
    values = stored(x).values
    return values[np.abs(values) > 0]
