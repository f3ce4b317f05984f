"""A heap of zeros that says nothing of the groups: a hurdle, past which the blocks begin."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.inference.recoding.base import Recoding

TAIL = 0.025  # of a 95% interval


@dataclass(frozen=True)
class NonZeros(Recoding):
    """y is x with its zeros missing. For prediction, column j's are 0 with `column_zeros`[j]."""

    column_zeros: Array

    name = "on the non-zero cells"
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
