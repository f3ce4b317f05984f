"""Covariates and offsets, checked against their table and put in its order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.fit.matching import in_order
from lbmlib.fit.tables import Table, as_table
from lbmlib.inference.regression.model import Data

COLLINEAR = 1e-6  # of a covariate's spread: less than this is left once the others explain it


def with_terms(table: Table, covariates: Mapping[str, Any] | None, offset: Any) -> Data:
    if covariates is not None and not hasattr(covariates, "items"):
        raise ValueError('covariates is a dictionary of names and values, as {"distance": cells}')
    named = {} if covariates is None else dict(covariates.items())
    checked = {str(name): _term(table, f"covariate {name!r}", y) for name, y in named.items()}
    return Data(table.values, checked, None if offset is None else _term(table, "offset", offset))


def _term(table: Table, called: str, given: Any) -> Array:
    n, d = table.values.shape
    shapes = f"({n}, {d}) for cells, ({n}, 1) for rows or (1, {d}) for columns"
    if not isinstance(given, Table) and np.ndim(given) != 2:
        raise ValueError(f"{called} has the shape {np.shape(given)}: give {shapes}")
    try:
        term = as_table(given)
        if term.values.shape not in ((n, d), (n, 1), (1, d)):
            raise ValueError(f"its shape is {term.values.shape}: give {shapes}")
        values = term.values.toarray() if issparse(term.values) else term.values.copy()
        if len(values) == n > 1 and table.row_names is not None:
            values = values[in_order(term.row_names, table.row_names, n, "row")]
        if values.shape[1] == d > 1 and table.column_names is not None:
            values = values[:, in_order(term.column_names, table.column_names, d, "column")]
        if (absent := np.argwhere(np.isnan(values))).size:
            row, column = absent[0]
            raise ValueError(f"{len(absent)} values are missing, the first at [{row}, {column}]")
    except ValueError as error:
        raise ValueError(f"{called}: {error}") from None
    return values


def refuse_collinear(data: Data, with_effects: bool) -> None:
    """Each covariate must vary in a way that the effects and the earlier covariates do not."""
    earlier: list[Array] = []
    for name, y in data.covariates.items():
        left = y - y.mean()
        spread = left.std()
        if not spread > 1e-12 * np.abs(y).max():
            raise ValueError(
                f"covariate {name!r} is constant, so the blocks' means already hold it"
            )
        if with_effects:
            left = left - left.mean(0, keepdims=True) - left.mean(1, keepdims=True)
            if left.std() < COLLINEAR * spread:
                raise ValueError(
                    f"covariate {name!r} is collinear with the row and column effects: "
                    "leave it out, or fit without them"
                )
        for other in earlier:
            if left.shape == other.shape or max(left.size, other.size) == np.prod(data.x.shape):
                left = left - other * (left * other).mean() / (other**2).mean()
        if left.std() < COLLINEAR * spread:
            raise ValueError(f"covariate {name!r} is collinear with those before it: leave one out")
        earlier.append(left)
