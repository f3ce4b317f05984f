"""A table as a picture of bounded size. A sparse table stays sparse on the way."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from lbmlib.arrays import Array

PIXELS = 300


def picture(values: Any, orders: Sequence[Array], levels: Sequence[float] = ()) -> Array:
    """Each bin's mean or, given `levels`, the index of its commonest. NaN where all is missing.

    Bins are runs of rows and of columns, taken in the two `orders`.
    """
    rows, columns = (_bins(order) for order in orders)
    areas = np.outer(rows.sum(1), columns.sum(1))

    def total(of: Callable[[Any], Any]) -> Array:
        if not issparse(values):
            return rows @ of(values) @ columns.T
        zero = float(of(0.0))
        stored = csr_array((of(values.data) - zero, values.indices, values.indptr), values.shape)
        return (rows @ stored @ columns.T).toarray() + zero * areas

    observed = areas - total(np.isnan)
    if len(levels):
        shown = np.argmax([total(np.float64(level).__eq__) for level in levels], 0)
    else:
        shown = total(np.nan_to_num) / np.maximum(observed, 1)
    return np.where(observed > 0, shown, np.nan)


def _bins(order: Array) -> csr_array:
    count, places = min(order.size, PIXELS), np.arange(order.size)
    return csr_array((np.ones(order.size), (places * count // order.size, order)))
