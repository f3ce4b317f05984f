"""From a table and a request to a fit."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

from tqdm import tqdm

from lbmlib.arrays import Seed
from lbmlib.families import Family
from lbmlib.fit.tables import Table
from lbmlib.inference.cells import Cells, Effects, adapted
from lbmlib.inference.degrees import degree_corrected
from lbmlib.inference.support import SupportError
from lbmlib.inference.variational.search import Fit, fit_variational
from lbmlib.inference.variational.selection import Trial, icl, select, without_empty_groups

MOST_CLUSTERS = 100  # on one side
MOST_PARAMETERS = 4000  # over all blocks: intervals decompose a square matrix of this side


class Result(NamedTuple):
    """`fit` is in the units of `family`. A result read from a file has no `table.values`."""

    table: Table
    family: Family
    fit: Fit
    trials: list[Trial]
    effects: Effects | None

    @property
    def icl(self) -> float:
        return max(trial.icl for trial in self.trials)


def fit_table(
    table: Table,
    family: Family,
    groups: tuple[int | None, int | None],
    max_clusters: int,
    correct_degrees: bool,
    seed: Seed,
) -> Result:
    family = adapted(family, table.values)
    rows, columns = _ranges(groups, max_clusters, table.values.shape, family.size)
    with naming_cells(table, family):
        cells = (degree_corrected if correct_degrees else Cells.of)(table.values, family)
    if cells.effects and not cells.effects.rows.any():
        cells = Cells.of(table.values, family)  # a table of zeros has no degrees to correct
    if None in groups:
        with tqdm(desc="Choosing the groups", unit=" fits", delay=2, leave=False) as bar:
            fit, trials = select(cells, rows, columns, seed, lambda trial: bar.update())
    else:
        fit = without_empty_groups(cells, fit_variational(cells, rows[0], columns[0], seed))
        trials = [Trial(*fit.theta.groups, fit.elbo, icl(cells, fit.elbo, fit.rows, fit.columns))]
    effects = cells.effects
    # Intervals come later, from a copy that the caller cannot change. It takes the cells' room.
    del cells
    table = replace(table, values=table.values.copy())
    return Result(table, family, fit, trials, effects)


@contextmanager
def naming_cells(table: Table, family: Family) -> Iterator[None]:
    """Puts the table's names in a SupportError."""
    try:
        yield
    except SupportError as error:
        row, column = place(table, error.row, error.column)
        raise SupportError(error.value, row, column, family) from None


def place(table: Table, row: int, column: int) -> list[str]:
    return [
        f"{index} (counting from 0)" if names is None else repr(names[index])
        for index, names in ((row, table.row_names), (column, table.column_names))
    ]


def level_names(codes: Iterable[float], words: tuple[str, ...] | None) -> list[str]:
    return [
        words[int(code)] if words and code in range(len(words)) else f"{code:.12g}"
        for code in codes
    ]


def _ranges(
    groups: tuple[int | None, int | None], max_clusters: int, shape: tuple[int, int], size: int
) -> list[range]:
    """The numbers of row groups, and of column groups, to try."""
    for count in *(count for count in groups if count is not None), max_clusters:
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"a number of clusters is a whole number from 1 up, not {count!r}")
    g, m = (min(count or 1, length) for count, length in zip(groups, shape, strict=True))
    room = MOST_PARAMETERS // (g * m * size)
    if max(g, m) > MOST_CLUSTERS or not room:
        raise ValueError(
            f"{groups[0] or 1} x {groups[1] or 1} clusters are too many: the limits are "
            f"{MOST_CLUSTERS} on a side and {MOST_PARAMETERS // size} blocks in this family"
        )
    top = min(max_clusters, MOST_CLUSTERS, room if any(groups) else math.isqrt(room))
    return [
        range(given, given + 1) if count else range(1, min(top, length) + 1)
        for count, given, length in zip(groups, (g, m), shape, strict=True)
    ]
