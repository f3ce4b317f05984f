"""The sampler's prior, which is the same for every block and says little about any.

The proportions are Dirichlet. A block's alpha has Jeffreys's prior, under which a posterior's
intervals are confidence intervals, times the likelihood of a fraction kappa of an average cell:

    p(alpha) in proportion to det(psi''(alpha))^(1/2) exp(kappa c(alpha) . average cell).

That fraction keeps the prior proper, so that a block without cells still has a law.
"""

from typing import NamedTuple, Self

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families.base import TABULATED, TWO_MOMENTS
from lbmlib.inference.cells import Cells
from lbmlib.inference.uncertainty.information import FEWEST_CELLS

MEMBERS = 4.0  # of the Dirichlet: fewer would let groups empty
FRACTIONS = 0.25 ** np.arange(12)  # the values of kappa that are tried
PULL = 0.05  # nats that kappa may cost a block: a shift of a third of a standard error


class Prior(NamedTuple):
    members: float  # that the Dirichlet adds to each group
    totals: Array  # (R,): the layers of kappa average cells
    means: Array  # with one parameter, psi' at the rule's nodes, which gives Jeffreys's prior
    low: float  # a Gaussian's mean stays between the table's least value
    high: float  # and its greatest

    @classmethod
    def of(cls, cells: Cells, totals: Array) -> Self:
        """For a table whose blocks have about these totals (g, m, R)."""
        rule, blocks = cells.scoring.rule(), totals.reshape(-1, totals.shape[-1])
        average = blocks.sum(0) / blocks[:, -1].sum()
        means = np.empty(0)
        if rule.form == TABULATED:
            means = cells.family.mean(np.ascontiguousarray(rule.table[:, 0]))
        return cls(MEMBERS, _fraction(cells, blocks, average) * average, means, *mean_range(cells))


def mean_range(cells: Cells) -> tuple[float, float]:
    """Where a Gaussian block's mean may be, in working units. Other families bound their own."""
    rule = cells.scoring.rule()
    if rule.form != TWO_MOMENTS:
        return -np.inf, np.inf
    table = cells.layers.packed
    values = table.rows.values[0]
    ends = np.array([values.min(initial=0), values.max(initial=0)], float)
    low, high = (ends * table.units[0] + rule.centre[0]).tolist()
    return low, high


def _fraction(cells: Cells, blocks: Array, average: Array) -> float:
    """The largest kappa up to 1 that pulls no block far, however unlike the average it is."""
    scoring, blocks = cells.scoring, blocks[blocks[:, -1] >= FEWEST_CELLS]
    if scoring.rule().form == TWO_MOMENTS:  # any pull is far for a variance of 0
        blocks = blocks[~cells.family.on_boundary(scoring.best(blocks))]
    pulled = blocks + np.multiply.outer(np.append(0, FRACTIONS), average)[:, None]
    heights = (scoring.coefficients(scoring.best(pulled)) * blocks).sum(-1)
    costs = (heights[0] - heights[1:]).max(1, initial=0)
    return float(FRACTIONS[costs <= PULL].max(initial=FRACTIONS[-1]))
