"""How far other random starts lead to the same groups."""

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.fit.fitting import Result
from lbmlib.inference.cells import Cells, Effects
from lbmlib.inference.regression.layering import is_reworked
from lbmlib.inference.scoring import Canonical
from lbmlib.inference.variational.race import race
from lbmlib.inference.variational.search import fit_variational, polish
from lbmlib.inference.variational.selection import SEARCH_ITERATIONS, SMALL
from lbmlib.inference.variational.starts import Spectrum
from lbmlib.model.labels import adjusted_rand

Labels = tuple[Array, Array]
REFITS = 3
PART = 0.2  # of a large table's rows, and of its columns, which are tried before the whole
LEAST_PART = 100  # rows or columns
SAME = 0.98


def stability(result: Result, cells: Cells) -> list[float]:
    """For rows and for columns, the mean adjusted Rand index with fresh fits at the same (g, m).

    A large table gets one short run, which understates it. That is on a part of it, if the same
    groups are found there.
    """
    fit, rng = result.fit, np.random.default_rng(1)
    groups = fit.theta.groups
    if groups == (1, 1):
        return [1.0, 1.0]
    if cells.shape[0] * cells.shape[1] <= SMALL:
        others = [fit_variational(cells, *groups, rng).labels for _ in range(REFITS)]
        return _agreement(fit.labels, others)
    if min(on_part := _on_a_part(result, cells, rng)) > SAME:
        return on_part
    return _agreement(fit.labels, [_short_run(cells, groups, rng)])


def _on_a_part(result: Result, cells: Cells, rng: np.random.Generator) -> list[float]:
    """A fresh run against one from the fit's own groups, since a part's labels are less sure.

    It is 0 unless the cells are the table's own: any other fit takes far longer than a whole run.
    """
    model, x, fit = result.model, result.data.x, result.fit
    is_exposed = cells.effects and isinstance(cells.scoring, Canonical)
    is_shifted = model.has_predictor and not is_exposed
    if issparse(x) or model.outliers or is_reworked(model) or is_shifted:
        return [0.0, 0.0]
    i, j = (
        np.sort(rng.permutation(count)[: max(int(PART * count), LEAST_PART)]) for count in x.shape
    )
    values = x[np.ix_(i, j)]
    if np.isnan(values).all():
        return [0.0, 0.0]
    effects = cells.effects and Effects(cells.effects.rows[i], cells.effects.columns[j])
    part = Cells.of(values, cells.family, effects)
    own = polish(part, fit.rows.take(i, 1), fit.columns.take(j, 1), 2 * SEARCH_ITERATIONS)
    return _agreement(own.labels, [_short_run(part, fit.theta.groups, rng)])


def _short_run(cells: Cells, groups: tuple[int, int], rng: np.random.Generator) -> Labels:
    starts = Spectrum(cells, rng).starts(*groups, 2)
    found = race(cells, *starts, most_iterations=2 * SEARCH_ITERATIONS)
    return found.rows.argmax(0), found.columns.argmax(0)


def _agreement(labels: Labels, others: list[Labels]) -> list[float]:
    most = 1 + max(int(side.max()) for both in (labels, *others) for side in both)
    return [
        float(adjusted_rand(np.array([own] * len(others)), np.array(theirs), most).mean())
        for own, *theirs in zip(labels, *others, strict=True)
    ]
