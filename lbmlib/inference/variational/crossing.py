"""Swaps on both sides at once.

A block can hide a chequerboard, which no row's sum shows until the columns are split, and no
column's until the rows are. The block's leading singular vectors show it.
"""

from collections.abc import Iterator
from itertools import product

from lbmlib.arrays import Array
from lbmlib.inference.packed import Packed, rough_sums
from lbmlib.inference.rule import Rule
from lbmlib.inference.steps import totals_of
from lbmlib.inference.variational.moves import Prospects
from lbmlib.inference.variational.residuals import cell_slopes
from lbmlib.inference.variational.starts import OVERSAMPLING, singular_vectors

LARGEST = 2  # groups of each side that are split: one that should be two is usually among them


def crossed(
    table: Packed, rule: Rule, of_rows: Prospects, of_columns: Prospects, stream: Array
) -> Iterator[tuple[Array, Array]]:
    """Memberships (g, n) and (m, d): the cheapest merges, and a split of one block."""
    rows, columns = _with_room(of_rows), _with_room(of_columns)
    totals = totals_of(rows, rough_sums(table, columns))
    for k, l in product(range(min(len(rows) - 1, LARGEST)), range(min(len(columns) - 1, LARGEST))):
        slopes = cell_slopes(rule, totals[k, l])
        [left], [right] = singular_vectors(
            table, slopes, rows[k], columns[l], 1, 1 + OVERSAMPLING, stream
        )
        yield _split(rows, k, left > 0), _split(columns, l, right > 0)


def _with_room(prospects: Prospects) -> Array:
    """The memberships after the cheapest merge, largest group first. The last is empty."""
    merged = prospects.rows.copy()
    kept, freed = divmod(int(prospects.merge_losses.argmin()), len(merged))
    merged[kept] += merged[freed]
    merged[freed] = 0
    return merged[(-merged.sum(1)).argsort()]


def _split(memberships: Array, group: int, leaving: Array) -> Array:
    """The members of a group that are `leaving` go to the last."""
    moved = memberships.copy()
    moved[-1] += leaving * memberships[group]
    moved[group] *= ~leaving
    return moved
