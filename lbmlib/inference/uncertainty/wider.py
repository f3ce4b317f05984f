"""What a fit's covariance must gain if the members of a group differ, however slightly.

`scatter` widens it only where that is significant. A difference too slight for that can still take
the coverage under 0.9, so these two terms wait for no test:

    level:  the variance of a group's average level, from how its members' levels scatter;
    drift:  2 E b b' for each close pair, and b b' for each group's widest cloud of levels, where b
            is how far the blocks move under those rivals of `neighbours`.
"""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, finite_log, log_sum_exp
from lbmlib.inference.cells import Cells
from lbmlib.inference.uncertainty.covariance import Uncertainty
from lbmlib.inference.uncertainty.information import Moments, Whitened
from lbmlib.inference.uncertainty.neighbours import Line, Moves, closest_pairs, rivals, strays
from lbmlib.inference.uncertainty.scatter import POOLED_ITEMS, STUDENT, group_variances
from lbmlib.inference.variational.search import Fit

MOST_DRIFT = 3.0  # standard errors that are added to a block: past that it is mere guessing
RESTLESS = 1.5  # a variance of levels, under which a group loses no members by them
ERRORS = 3.0  # standard errors by which the variance that is seen must be under that
NEARBY = 0.2  # of a row's standard error
PARALLEL = 0.9  # a cosine
LEVELS_DIFFER = 2.0  # nats: the odds beforehand that a gradient is one of levels, not of patterns


class Gap(NamedTuple):
    evidence: float  # in nats, that two groups are not slices of one
    pair: list[int]


class Wider(NamedTuple):
    spread: Uncertainty  # with both terms in its robust covariance
    blur: Array  # (P, P): what they add to the sampler's draws
    drift: float  # its root in the worst block, in standard errors
    gaps: list[Gap]  # the weakest between row groups, and between column groups


class _Side(NamedTuple):
    """The blocks as the rows see them. For the columns, g and m are exchanged."""

    memberships: Array  # (g, n)
    labels: Array  # (n,)
    sums: Array  # (m, R, n)
    alpha: Array  # (g, m, ...)
    scores: Array  # from sums to a block's whitened score: (g, m, size, R)
    roots: Array  # from that score to its alpha: (g, m, size, size)
    whiteners: Array  # and back
    weights: Array  # (g, m)
    positions: Array  # in theta: (g, m, size)

    @property
    def level(self) -> Array:
        """The unit vectors (g, m, size) along which a row's scores move if all its cells shift."""
        first = self.whiteners[..., 0] / np.linalg.norm(self.whiteners[..., 0], axis=-1)[..., None]
        return first * np.sqrt(self.weights / self.weights.sum(1, keepdims=True))[..., None]


def wider(cells: Cells, fit: Fit, moments: Moments, spread: Uncertainty) -> Wider:
    blocks = Whitened.of(moments, cells.family, fit.theta.alpha)
    # A block without a normal law keeps the interval that it has.
    regular = blocks.regular[..., None, None]
    scores = regular * blocks.of_scores @ moments.slopes
    roots = regular * blocks.roots, np.linalg.pinv(blocks.roots, hermitian=True)
    by_block = fit.theta.alpha, scores, *roots, blocks.weights, fit.theta.layout.blocks
    turned = (own.swapaxes(0, 1) for own in by_block)
    rows = _Side(fit.rows, fit.labels[0], moments.row_sums, *by_block)
    columns = _Side(fit.columns, fit.labels[1], moments.column_sums, *turned)

    level, drift = np.zeros((2, *spread.robust.shape))
    gaps = []
    for side in rows, columns:
        seen = _level_variances(side)
        level += _level(side, seen, spread.widened)
        own, gap = _drift(cells, side, seen)
        drift += own
        gaps.append(gap)
    variances = (spread.robust + level).diagonal().clip(0) + 1e-300
    moves = np.sqrt(drift.diagonal() / variances)
    kept = MOST_DRIFT / np.maximum(moves, MOST_DRIFT)
    drift *= np.outer(kept, kept)
    # The sampler's draws have moved with the labels already, so they get less of the drift.
    sure = np.sqrt((spread.widened + level).diagonal().clip(0) / variances).clip(max=1)
    blur = level + drift * np.outer(sure, sure)
    spread = spread._replace(robust=spread.robust + level + drift)
    return Wider(spread, blur, float(moves.max()), gaps)


def _level_variances(side: _Side) -> Array:
    """Of each group's rows (g,), over what the model says.

    A row's level score is v . u, for its whitened scores u and the unit vector v of `side.level`.
    Under the model, its squares sum to about 1 over a group.
    """
    sizes = side.memberships.sum(1)
    levels = np.tensordot(np.einsum("kls,klsr->klr", side.level, side.scores), side.sums)
    return group_variances(sizes * (side.memberships * levels**2).sum(1), sizes)


def _level(side: _Side, seen: Array, known: Array) -> Array:
    """What the covariance `known` (P, P) lacks, if the groups' levels have the variances `seen`."""
    v, sizes, lacking = side.level[..., None], side.memberships.sum(1), np.zeros_like(known)
    for k, at in enumerate(side.positions.reshape(len(v), -1)):
        # From alpha to the level score, and back.
        reading, moving = (side.whiteners[k] @ v[k]).ravel(), (side.roots[k] @ v[k]).ravel()
        excess = max(seen[k] - reading @ known[np.ix_(at, at)] @ reading, 0)
        student = 1 + STUDENT / (sizes[k] - 1 + POOLED_ITEMS)
        lacking[np.ix_(at, at)] = student * excess * np.outer(moving, moving)
    return lacking


def _drift(cells: Cells, side: _Side, seen: Array) -> tuple[Array, Gap]:
    """The drift (P, P) of the closest pairs and the groups that may be restless; the least gap."""
    size, sizes = side.positions.max() + 1, side.memberships.sum(1)
    drift, gaps = np.zeros((size, size)), [Gap(np.inf, [0, 0])]

    def add(groups: list[int], moves: Moves, factor: float = 1.0) -> None:
        totals = moves.sums * sizes[groups, None, None]
        b = np.einsum("klsr,jklr->jkls", side.roots[groups] @ side.scores[groups], totals)
        b, at = b.reshape(len(b), -1), side.positions[groups].ravel()
        drift[np.ix_(at, at)] += factor * b.T * moves.chances @ b

    scores = np.tensordot(cells.scoring.coefficients(side.alpha), side.sums)
    pairs = closest_pairs(scores, side.labels)
    for pair in pairs:
        moves, gap = rivals(cells, side.memberships[pair], side.sums)
        add(pair, moves, 2)  # a rival's own estimate is in doubt too, by about as much as it moves
        gaps.append(Gap(gap - LEVELS_DIFFER * _are_parallel(side, pair), pair))
    may_stray = (seen * (1 + ERRORS * np.sqrt(2 / sizes.clip(2))) > RESTLESS) & (sizes > 2)
    for k in sorted({k for pair in pairs for k in pair if may_stray[k]}):
        rest = np.arange(sizes.size) != k
        others = log_sum_exp(scores[rest] + finite_log(sizes[rest] / sizes[rest].sum())[:, None], 0)
        line = _level_line(cells, side, k, np.sqrt(seen[k]))
        add([k], strays(cells, line, side.memberships[k], others, side.sums))
    return drift, min(gaps)


def _level_line(cells: Cells, side: _Side, k: int, deviation: float) -> Line:
    """Through group k's alpha and one a little higher in level, for rows that scatter so widely."""
    size = side.memberships[k].sum()
    step = (side.roots[k] @ side.level[k, ..., None]).reshape(side.alpha[k].shape)
    ends = np.array([side.alpha[k], side.alpha[k] + NEARBY * np.sqrt(size) * step])
    return Line.through(cells, ends, side.sums @ side.memberships[k] / size, deviation / 2)


def _are_parallel(side: _Side, pair: list[int]) -> bool:
    """Whether two groups differ in level, and in little else."""
    step = np.diff(side.alpha[pair], axis=0).reshape(*side.positions.shape[1:], 1)
    whitened = (side.whiteners[pair] @ step)[..., 0]
    lengths = np.linalg.norm(whitened, axis=(1, 2)) + 1e-300
    cosines = (whitened * side.level[pair]).sum((1, 2)) / lengths
    return bool(abs(cosines.mean()) > PARALLEL)
