"""The worst deviations among labellings near the true one."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from lbmlib.arrays import Array, one_hot, x_log_y
from lbmlib.model.ratios import Ratios
from lbmlib.model.simulation import Sample
from lbmlib.study.config.design import Design

MOST_PAIRS = 30  # of groups on a side: all of them, up to six groups


def measure(design: Design, sample: Sample, rng: np.random.Generator) -> dict[str, float]:
    theta, family, (n, d) = design.theta(), design.family, sample.x.shape
    ratios, z, w = Ratios(sample, family, theta), sample.row_labels, sample.column_labels
    residuals = family.statistics(sample.x.astype(float))[0] - family.mean(theta.alpha)[z][:, w]
    c = theta.smallest_proportion
    rows = list(_moves(z, residuals @ one_hot(w, theta.rho.size).T, theta.alpha, c, rng))
    columns = list(_moves(w, residuals.T @ one_hot(z, theta.pi.size).T, theta.alpha.T, c, rng))
    pairs = [(moved, w) for moved in rows] + [(z, moved) for moved in columns]
    pairs += zip(rows, columns, strict=False)
    zs, ws = map(np.array, zip((z, w), *pairs, strict=True))  # the truth comes first

    wrong_rows, wrong_columns = (zs != z).sum(1), (ws != w).sum(1)
    changed = (d * wrong_rows + n * wrong_columns)[1:]
    excess = ratios.profile(zs, ws) - ratios.expected_profile(zs, ws)
    centred = ratios.block_sums(zs, ws)[0] - ratios.block_sums(zs, ws, expected=True)[0]
    spread = np.sqrt(family.variance(theta.alpha).max())

    remainder = -2 * np.log((4 - c) / c) * (wrong_rows + wrong_columns)
    for labels, true, shares in (zs, z, theta.pi), (ws, w, theta.rho):
        counts = one_hot(labels, shares.size).sum(2)
        remainder += x_log_y(counts, counts / true.size).sum(1) - np.log(shares)[true].sum()
    return {
        "profile_deviation": ((excess[1:] - excess[0]) / changed).max()
        / spread
        / np.ptp(theta.alpha),
        "sum_deviation": (np.abs(centred[1:] - centred[0]).max((1, 2)) / changed).max() / spread,
        "label_remainder": remainder.max(),
    }


def _moves(
    labels: Array, sums: Array, alpha: Array, c: float, rng: np.random.Generator
) -> Iterator[Array]:
    """For each pair of groups: the worst single move, the worst large one, and a random one.

    The single moves include the item with the largest centred sum, which is C.3's worst.
    """
    radius = max(int(c / 4 * labels.size), 1)
    pairs = list(permutations(range(len(alpha)), 2))
    for source, target in rng.permutation(pairs)[:MOST_PAIRS]:
        members = np.flatnonzero(labels == source)
        ranked = members[np.argsort(-sums[members] @ (alpha[target] - alpha[source]))]
        outlying = members[np.argsort(-np.abs(sums[members]).max(1))]
        some = rng.permutation(members)[: rng.integers(radius) + 1]
        for moved in (ranked[:1], outlying[:1], ranked[:radius], some) if members.size else ():
            neighbour = labels.copy()
            neighbour[moved] = target
            yield neighbour
