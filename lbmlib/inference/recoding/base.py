"""What every recoding does, and the cells that most of them are found from."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, issparse

from lbmlib.arrays import Array


@dataclass(frozen=True)
class Recoding:
    """A table x is fitted as y_ij = (x_ij - column_origin_j) / (row_unit_i column_unit_j).

    An array is (n,) or (d,), as its name says.
    """

    column_origin: Array
    column_unit: Array
    row_unit: Array

    name: ClassVar[str]  # follows that of the model
    meaning: ClassVar[str]  # a sentence on what the blocks then describe
    cells: ClassVar[str] = "rescaled cells"  # what a report calls the y
    one: ClassVar[str] = "not 0"  # what x is where y is 1, if y is 0 or 1
    is_curved: ClassVar[bool] = False  # whether `curve` does anything

    def for_rows(self, x: Any) -> Self:
        """The same recoding, with the units of other rows."""
        return type(self)(**vars(self) | {"row_unit": np.ones(x.shape[0])})

    def applied(self, x: Any) -> Any:
        """y, sparse if x is."""
        if issparse(x) and not self.column_origin.any():
            y = csr_array(x, copy=True)
            y.data /= self.row_unit.repeat(np.diff(y.indptr)) * self.column_unit[y.indices]
            return y
        y = (x.toarray() if issparse(x) else x) - self.column_origin
        y /= self.row_unit[:, None]
        y /= self.column_unit
        return y

    def log_factor(self, x: Any) -> float:
        """log p(x) - log p(y), with the rows' units integrated out."""
        return 0.0

    def curve(self, y: Array) -> Array:
        """What x is a linear function of."""
        return y

    def mean(self, y: Array, i: Array, j: Array) -> Array:
        """E x at rows i and columns j, from E curve(y)."""
        return self.column_origin[j] + self.row_unit[i] * self.column_unit[j] * y

    def limits(self, low: Array, high: Array, i: Array, j: Array) -> tuple[Array, Array]:
        """The 95% limits of x, from those of y."""
        return self.mean(low, i, j), self.mean(high, i, j)


class Positives(NamedTuple):
    """A table's cells above 0."""

    rows: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, x: Any) -> Self:
        rows, columns = (x > 0).nonzero()
        values = x[rows, columns] if rows.size else np.empty(0)
        return cls(rows, columns, np.asarray(values).ravel())
