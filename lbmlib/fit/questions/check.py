"""The table beside tables simulated from its fit."""

import json
import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.families.categorical import Categorical
from lbmlib.families.gaussian import Gaussian
from lbmlib.fit.fitting import Result
from lbmlib.fit.questions.prediction import Prediction
from lbmlib.inference.regression.layering import common_scale, kept_values
from lbmlib.model.labels import drawn_labels

SIMULATIONS, FEWER, MANY_CELLS = 99, 39, 20_000  # fewer tables are simulated past so many cells
# A large table is checked on random rows and columns, with about so many non-zero cells.
NONZERO_CELLS, MOST_CELLS = 10_000, 150_000
AT_ONCE = 1_000_000
MATTERS = 0.1  # a difference under this share is no misfit, however surely it is there
MARGINS = "row margins", "column margins"  # standard deviations, in which half of that matters
FEW_ZEROS = 0.1  # a smaller share of zeros is judged as if it were this, so that 1% is harmless
LARGEST = 0.01
CHANCE = 3.0  # standard deviations: the simulated range alone is passed by 1 table in 20 to 50


class Comparison(NamedTuple):
    statistic: str
    observed: float
    simulated: float  # the median
    low: float  # the least in any simulated table
    high: float
    agrees: bool


class Check(NamedTuple):
    comparisons: list[Comparison]
    simulations: int
    shape: tuple[int, int]  # of the part of the table that was checked
    level: int | None  # in a categorical table, the index of the level that is counted

    def to_json(self) -> str:
        return json.dumps(self._asdict() | {"comparisons": [c._asdict() for c in self.comparisons]})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"comparisons": [Comparison(**c) for c in fields["comparisons"]]})


def check_fit(result: Result) -> Check:
    """Each simulated table has the table's own rows, columns, covariates and missing cells.

    Its labels and effects are drawn given the table, and its blocks are the estimate's: draws of
    those are widened for any misfit, and so would hide it.
    """
    rng, model, fit = np.random.default_rng(0), result.model, result.fit
    kept = kept_values(model, result.data.x)
    rows, columns = _part(kept, rng)
    x = kept[np.ix_(rows, columns)]
    x = x.toarray() if issparse(x) else x
    seen = ~np.isnan(x)
    i, j = np.nonzero(seen)
    count = SIMULATIONS if x.size <= MANY_CELLS else FEWER
    prediction = Prediction.of(result, np.zeros(model.coefficients.size))
    level = None
    if isinstance(model.family, Categorical):
        level = int(np.argmax([np.sum(x == level) for level in model.family.levels]))

    simulated, step = [], AT_ONCE // x.size
    for first in range(0, count, step):
        some = min(step, count - first)
        z = drawn_labels(fit.rows[:, rows].T, some, rng)[:, i]
        w = drawn_labels(fit.columns[:, columns].T, some, rng)[:, j]
        tables = np.full((some, *x.shape), np.nan)
        tables[:, i, j] = prediction.drawn(fit.theta.alpha[z, w], rows[i], columns[j], rng).draw(
            rng
        )
        simulated.append(_statistics(result, tables, seen, columns, level))
    observed = _statistics(result, x[None], seen, columns, level)
    comparisons = [
        _compared(name, float(value[0]), np.concatenate([part[name] for part in simulated]))
        for name, value in observed.items()
    ]
    return Check(comparisons, count, x.shape, level)


def _part(x: Any, rng: np.random.Generator) -> tuple[Array, Array]:
    """All the rows and columns, or a random part as near to square as the table allows."""
    (n, d), nonzero = x.shape, x.count_nonzero() if issparse(x) else np.count_nonzero(x)
    nonzero -= np.isnan(x.data if issparse(x) else x).sum()
    cells = min(NONZERO_CELLS * n * d // max(nonzero, 1), MOST_CELLS)
    width = min(d, max(math.isqrt(cells), cells // n))
    height = min(n, cells // width)
    # It holds one observed cell at least, however few there are.
    first = (0, 0) if issparse(x) else divmod(int(np.isnan(x).argmin()), d)
    rows, columns = rng.choice(n, height, False), rng.choice(d, width, False)
    return np.union1d(rows, first[0]), np.union1d(columns, first[1])


def _statistics(
    result: Result, tables: Array, seen: Array, columns: Array, level: int | None
) -> dict[str, Array]:
    """Of each of the tables (count, n, d), over the cells that are `seen`."""
    model, found = result.model, {}
    family: Any = model.family
    if level is not None:
        tables = 1.0 * (tables == family.levels[level])
        found["share"] = tables[:, seen].mean(1)
    else:
        # Where the table was rounded, what would have been rounded to zero is a zero.
        near = 0 if model.steps is None else model.steps[columns] / 2
        found["zeros"] = (np.abs(tables) <= near)[:, seen].mean(1)
    if isinstance(family, Gaussian):
        tables = common_scale(model, tables, columns)[0]
    filled = np.where(seen, tables, 0)
    for name, axis in zip(MARGINS, (1, 0), strict=True):
        counts = seen.sum(axis)
        found[name] = (filled.sum(axis + 1)[:, counts > 0] / counts[counts > 0]).std(1)
    if model.units:
        del found["column margins"]  # each column's centre was fitted to it
    if family.can_be_overdispersed:
        cells = tables[:, seen]
        top = math.ceil(LARGEST * cells.shape[1])
        found["variance"] = cells.var(1)
        found["largest"] = np.partition(cells, -top, axis=1)[:, -top:].mean(1) - cells.mean(1)
    return found


def _compared(name: str, observed: float, simulated: Array) -> Comparison:
    low, median, high = map(float, np.quantile(simulated, [0, 0.5, 1]))
    scale = min(max(median, FEW_ZEROS), 1 - median) if name == "zeros" else abs(median)
    scale /= 1 + (name in MARGINS)
    allowed = max(MATTERS * scale, CHANCE * simulated.std())
    agrees = low <= observed <= high or abs(observed - median) <= allowed
    return Comparison(name, observed, median, low, high, bool(agrees))
