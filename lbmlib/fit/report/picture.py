"""A table as a picture of bounded size. A sparse table stays sparse on the way."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr
from scipy.sparse import csr_array, issparse

from lbmlib.arrays import Array
from lbmlib.families.categorical import Categorical
from lbmlib.fit.fitting import Result
from lbmlib.inference.regression.layering import common_scale, unrounded

SIDES = "row", "column"
PIXELS = 300  # on a side, about
MOST_NAMES = {"row": 200, "column": 80}  # up to which each has a pixel, and can have its name
THINNEST = 10  # pixels of a group among more items than that, so that its label has room


class Side(NamedTuple):
    order: Array  # of the items: by group, and within one by total
    bins: csr_array  # (pixels, items): 1 where the pixel shows the item
    edges: Array  # (groups + 1,), in pixels
    is_named: bool

    @classmethod
    def of(cls, labels: Array, totals: Array, most_names: int) -> Self:
        order, sizes = np.lexsort([-totals, labels]), np.bincount(labels)
        is_named, widths = labels.size <= most_names, sizes
        if not is_named:
            widths = np.maximum(np.minimum(sizes, sizes * PIXELS // labels.size), THINNEST)
        edges, starts = np.append(0, widths.cumsum()), sizes.cumsum() - sizes
        pixels, places = [], []
        for edge, width, start, size in zip(edges, widths, starts, sizes, strict=False):
            steps = np.arange(max(width, size) if size else 0)
            pixels.append(edge + steps * width // max(steps.size, 1))
            places.append(start + steps * size // max(steps.size, 1))
        at = np.concatenate(pixels), order[np.concatenate(places)]
        bins = csr_array((np.ones(at[0].size), at), (edges[-1], labels.size))
        return cls(order, bins, edges, is_named)


class Picture(NamedTuple):
    image: Array  # each pixel's mean or the index of its commonest level; NaN if all is missing
    sides: list[Side]
    quantity: str

    @classmethod
    def of(cls, result: Result, fit: xr.Dataset, reordered: bool = True) -> Self:
        values, model, quantity = result.data.x, result.model, "value"
        if result.data.recoding:
            quantity = f"value, {result.data.recoding.name}"
        if model.units:
            values = common_scale(model, unrounded(values, model.steps))[0]
            quantity = "standard deviations from the column's mean"
        known = values.copy() if issparse(values) else np.nan_to_num(values)
        if issparse(known):
            np.nan_to_num(known.data, copy=False)
        sides = [
            Side.of(fit[f"{side}_labels"].values * reordered, totals * reordered, MOST_NAMES[side])
            for side, totals in zip(SIDES, (known.sum(1), known.sum(0)), strict=True)
        ]
        levels = model.family.levels if isinstance(model.family, Categorical) else ()
        return cls(binned(values, sides[0].bins, sides[1].bins, levels), sides, quantity)


def binned(values: Any, rows: csr_array, columns: csr_array, levels: Sequence[float] = ()) -> Array:
    """Each bin's mean or, given `levels`, the index of its commonest. NaN where all is missing."""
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
