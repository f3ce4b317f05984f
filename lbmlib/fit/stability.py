"""How far other random starts lead to the same groups."""

import numpy as np

from lbmlib.inference.cells import Cells
from lbmlib.inference.variational.race import race
from lbmlib.inference.variational.search import Fit, fit_variational
from lbmlib.inference.variational.selection import SEARCH_ITERATIONS, SMALL
from lbmlib.inference.variational.starts import Spectrum
from lbmlib.model.labels import adjusted_rand

REFITS = 3


def stability(cells: Cells, fit: Fit) -> list[float]:
    """For rows and for columns, the mean adjusted Rand index with fresh fits at the same (g, m).

    A large table gets one short run, which understates it.
    """
    (g, m), rng = fit.theta.groups, np.random.default_rng(1)
    if g * m == 1:
        return [1.0, 1.0]
    if cells.shape[0] * cells.shape[1] <= SMALL:
        others = [fit_variational(cells, g, m, rng).labels for _ in range(REFITS)]
    else:
        starts = Spectrum(cells, rng).starts(g, m, 2)
        found = race(cells, *starts, most_iterations=2 * SEARCH_ITERATIONS)
        others = [(found.rows.argmax(0), found.columns.argmax(0))]
    return [
        float(adjusted_rand(np.array([own] * len(others)), np.array(theirs), max(g, m)).mean())
        for own, *theirs in zip(fit.labels, *others, strict=True)
    ]
