"""Counts that were put through a log or a root before they were saved."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse

from lbmlib.arrays import Array
from lbmlib.inference.recoding.base import Recoding

DECIMALS = 2, 3, 4, 5  # that a file may have kept; the last stands for any more
EVIDENCE = 14.0  # nats: numbers fall so near the curve by chance once in a million tables
SAMPLE = 10_000  # values that are tried first
LARGEST = 1e9  # of a count: any large enough double is a whole number


@dataclass(frozen=True)
class Curved(Recoding, ABC):
    """x = curve(y) for a count y, to within `slack`. The curve is 0 at 0."""

    slack: float

    cells = "counts behind the cells"
    is_curved = True

    @abstractmethod
    def _inverse(self, x: Array) -> Array: ...

    @classmethod
    def _with(cls, x: Any, *more: float) -> Self | None:
        """The recoding, if every value lies on its curve and chance would not put them there."""
        (n, d), values = x.shape, x.data if issparse(x) else x.ravel()
        some = values[:: 1 + values.size // SAMPLE]
        some = np.unique(some[some > 0])
        kept = next(
            (k for k in DECIMALS if np.allclose(some, some.round(k), 0, 1e-9)), DECIMALS[-1]
        )
        found = cls(np.zeros(d), np.ones(d), np.ones(n), 0.51 * 10.0**-kept, *more)
        counts = found._counts(some)
        gaps = found.curve(counts + 1) - found.curve(counts)
        # A value is within the slack of some count's with the chance 2 slack / gap.
        if not np.log(np.maximum(gaps / (2 * found.slack), 1)).sum() > EVIDENCE:
            return None
        return found if np.array_equal(np.isnan(found._counts(values)), np.isnan(values)) else None

    def _counts(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            counts = np.rint(self._inverse(values)).clip(0, LARGEST)
        return np.where(np.abs(self.curve(counts) - values) <= self.slack, counts, np.nan)

    def applied(self, x: Any) -> Any:
        """A new value that is not on the curve is missing."""
        if not issparse(x):
            return self._counts(x)
        y = csr_array(x, copy=True)
        y.data = self._counts(y.data)
        return y

    def limits(self, low: Array, high: Array, i: Array, j: Array) -> tuple[Array, Array]:
        return self.curve(low), self.curve(high)


@dataclass(frozen=True)
class LogCounts(Curved):
    base: float

    name = "on the counts that the cells are logs of"
    meaning = "Every cell is the log of 1 plus a count. Block means are those of the counts."

    @classmethod
    def of(cls, x: Any) -> Self | None:
        return cls._with(x, np.e) or cls._with(x, 2.0) or cls._with(x, 10.0)

    def curve(self, y: Array) -> Array:
        return np.log1p(y) / np.log(self.base)

    def _inverse(self, x: Array) -> Array:
        return np.expm1(x * np.log(self.base))


@dataclass(frozen=True)
class RootCounts(Curved):
    name = "on the counts that the cells are roots of"
    meaning = "Every cell is the square root of a count. Block means are those of the counts."

    @classmethod
    def of(cls, x: Any) -> Self | None:
        return cls._with(x)

    def curve(self, y: Array) -> Array:
        return np.sqrt(y)

    def _inverse(self, x: Array) -> Array:
        return x**2
