"""Rows and columns of one table, found in another by name."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.fit.tables.table import preview


def in_order(names: Array | None, wanted: Array | None, count: int, side: str) -> Array | slice:
    """Where each of the `wanted` names is among the `count` of `names`.

    A table without names has the names 0, 1, 2... as in pandas, if the other's are those too.
    Otherwise it is matched by position.
    """
    if names is None or wanted is None:
        given = wanted if names is None else names
        positions = np.arange(count).astype(str) if given is not None else None
        if positions is None or given is None or sorted(given) != sorted(positions):
            return slice(None)
        names, wanted = (positions, wanted) if names is None else (names, positions)
    assert names is not None and wanted is not None
    if np.array_equal(names, wanted):
        return slice(None)
    known, found = set(wanted), {name: index for index, name in enumerate(names)}
    if known != set(found):
        raise ValueError(
            f"the {side}s are not the fitted ones. Absent: {preview(sorted(known - set(found)))}; "
            f"unknown: {preview(sorted(set(found) - known))}"
        )
    if not len(wanted) == len(found) == len(names):
        raise ValueError(f"{side} names are repeated, so the {side}s must be in the fitted order")
    return np.array([found[name] for name in wanted])
