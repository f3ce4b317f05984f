"""A fine fit, read at fewer groups."""

from numbers import Integral

import numpy as np

from lbmlib.arrays import Array, x_log_y
from lbmlib.fit.choice import Rival
from lbmlib.fit.fitting import Result
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.alternation import Estimate
from lbmlib.inference.regression.layering import cells_of
from lbmlib.inference.steps import block_totals
from lbmlib.inference.variational.search import Fit, largest_first


def coarsened(result: Result, g: int | None, m: int | None) -> Result:
    """Each side's groups are merged against the other side's fine ones, which tell them apart best.

    Effects, coefficients and constants stay as they were fitted.
    """
    if result.data.x is None:
        raise ValueError("a saved fit does not hold the table: coarsen it before saving, or refit")
    fine, cells = result.fit, cells_of(result.model, result.data)
    for count in g, m:
        if count is not None and not (isinstance(count, Integral) and count >= 1):
            raise ValueError(f"a number of clusters is a whole number from 1 up, not {count!r}")
    rows = _merged(cells, fine.rows, fine.columns, g or len(fine.rows))
    columns = _merged(cells.T, fine.columns, fine.rows, m or len(fine.columns))
    fit = Fit.at(cells, rows, columns, fine.iterations, fine.converged)
    estimate = Estimate.of(result.model, cells, fit)
    rivals = [Rival.of(estimate, result.data, searched=False)]
    return result._replace(
        fit=fit, trials=estimate.trials, rivals=rivals, most_groups=(0, 0), given_groups=(0, 0)
    )


def _merged(cells: Cells, rows: Array, columns: Array, count: int) -> Array:
    """Merges, one pair at a time, the two row groups that lose the least complete likelihood."""
    totals = block_totals(rows, cells.sums(columns))
    while len(rows) > count:
        both = (totals[:, None] + totals) / 2
        sizes = (rows.sum(1)[:, None] + rows.sum(1)) / 2
        # Half the likelihood of each pair as one group, and on the diagonal that of each alone.
        fits = (cells.scoring.coefficients(cells.scoring.best(both)) * both).sum((2, 3))
        losses = fits.diagonal()[:, None] + fits.diagonal() - 2 * fits
        labels = x_log_y(sizes, sizes).diagonal()
        losses += labels[:, None] + labels - x_log_y(2 * sizes, 2 * sizes)
        losses[np.tril_indices(len(rows))] = np.inf
        kept, dropped = np.unravel_index(losses.argmin(), losses.shape)
        rows, totals = (_added(values, int(kept), int(dropped)) for values in (rows, totals))
    return largest_first(np.ascontiguousarray(rows))


def _added(values: Array, kept: int, dropped: int) -> Array:
    merged = np.delete(values, dropped, 0)
    merged[kept] += values[dropped]
    return merged
