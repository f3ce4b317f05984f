"""The mirror images theta^{s,t} of a parameter, and how far they are from it.

A symmetry leaves theta as it is. Any other pair of permutations gives an image that a large table
tells from theta, but a small one may not.
"""

from itertools import islice, permutations
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.families import Family
from lbmlib.model.parameters import Parameters
from lbmlib.model.symmetry import TOLERANCE, symmetries

MOST_LISTED = 6  # groups on a side whose permutations are all listed: 720 of them
MOST_SYMMETRIES = 128  # that are listed on a longer side


class Relabellings(NamedTuple):
    """Permutations s of the row groups (S, g) and t of the column groups (T, m), identity first."""

    rows: Array
    columns: Array

    def of_rows(self, terms: Array) -> Array:
        """sum over k of terms[k, s(k)], as a column (S, 1)."""
        return terms[np.arange(len(terms)), self.rows].sum(1)[:, None]

    def of_columns(self, terms: Array) -> Array:
        """sum over l of terms[l, t(l)], as a row (T,)."""
        return terms[np.arange(len(terms)), self.columns].sum(1)

    def of_blocks(self, terms: Array) -> Array:
        """sum over k and l of terms[k, l, s(k), t(l)]: (S, T)."""
        s, t = (one_hot(side, side.shape[1]).reshape(len(side), -1) for side in self)
        return s @ terms.transpose(2, 0, 3, 1).reshape(s.shape[1], t.shape[1]) @ t.T

    def fix(self, theta: Parameters) -> Array:
        """Whether each pair is a symmetry of theta: (S, T)."""

        def differ(first: Array, second: Array) -> Array:
            size = np.abs(second)
            return np.abs(first - second) > TOLERANCE * size + 1e-14 * size.max()

        alpha = theta.alpha.reshape(*theta.groups, -1)
        changes = self.of_blocks(differ(alpha[:, :, None, None], alpha).sum(-1))
        changes += self.of_rows(differ(theta.pi[:, None], theta.pi))
        changes += self.of_columns(differ(theta.rho[:, None], theta.rho))
        return changes == 0


class Mirrors:
    """The distance of theta^{s,t} from theta, in standard errors: sqrt(2 KL) for complete data.

    KL = n KL(pi, pi^s) + d KL(rho, rho^t) + nd sum_kl pi_k rho_l KL(alpha_kl, alpha_s(k)t(l)).
    """

    def __init__(self, family: Family, theta: Parameters) -> None:
        weights = np.outer(theta.pi, theta.rho)[:, :, None, None]
        blocks = weights * family.kl(theta.alpha[:, :, None, None], theta.alpha)
        self.pairs = pairs = _relabellings(theta, blocks)
        self.is_symmetry = pairs.fix(theta)
        self._per_row = pairs.of_rows(_share_divergences(theta.pi))
        self._per_column = pairs.of_columns(_share_divergences(theta.rho))
        self._per_cell = pairs.of_blocks(blocks)

    def distances(self, n: float, d: float) -> Array:
        """(S, T), and infinite for a symmetry, whose image is no other parameter."""
        divergence = n * self._per_row + d * self._per_column + n * d * self._per_cell
        return np.where(self.is_symmetry, np.inf, np.sqrt(2 * np.maximum(divergence, 0)))

    def nearest(self, n: float, d: float) -> tuple[Array, Array]:
        """The pair (s, t) of the nearest image, or the identity if there is none."""
        s, t = np.unravel_index(self.distances(n, d).argmin(), self.is_symmetry.shape)
        return self.pairs.rows[s], self.pairs.columns[t]


def _share_divergences(shares: Array) -> Array:
    return shares[:, None] * np.log(shares[:, None] / shares)


def _relabellings(theta: Parameters, blocks: Array) -> Relabellings:
    """Every permutation of a short side; of a long one, those that may give a near image."""
    found = []
    if max(theta.groups) > MOST_LISTED:
        found = [*islice(symmetries(theta), MOST_SYMMETRIES), *_matchings(blocks)]
        found += [(s, t) for t, s in _matchings(blocks.transpose(1, 0, 3, 2))]
    sides = []
    for side, groups in enumerate(theta.groups):
        if groups <= MOST_LISTED:
            sides.append(np.array(list(permutations(range(groups)))))
        else:
            sides.append(np.unique([np.arange(groups), *(pair[side] for pair in found)], axis=0))
    return Relabellings(*sides)


def _matchings(blocks: Array) -> list[tuple[Array, Array]]:
    """For each way to send one row group to another, the cheap pairs (s, t) that do so.

    The columns stay, or are matched by that row group alone. Then each side is matched in turn.
    """
    from scipy.optimize import linear_sum_assignment

    g, m = blocks.shape[:2]
    pairs = []
    for source, target in permutations(range(g), 2):
        for t in np.arange(m), linear_sum_assignment(blocks[source, :, target])[1]:
            costs = blocks[:, np.arange(m), :, t].sum(0)
            costs[source, np.arange(g) != target] = np.inf
            s = linear_sum_assignment(costs)[1]
            pairs.append((s, linear_sum_assignment(blocks[np.arange(g), :, s].sum(0))[1]))
    return pairs
