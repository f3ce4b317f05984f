"""Small clusters inside a group, which no principal axis shows. Each grows from one outlier."""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.compiled import inner, maker
from lbmlib.inference.streams import gumbel
from lbmlib.inference.vectors import add_multiple, argmax, copy, dot, exp, fill, total, zeros

SEEDS_PER_BUD = 4
STEPS = 6
FIRST_SHARE, FIRST_REACH = 0.05, 0.7  # of its group, and of the way to its seed
OVERLAP = 0.7  # a bud that shares this much with a better one is the same


@maker
def buds(
    rows: Array, labels: Array, residuals: Array, count: int, stream: Array
) -> tuple[Array, Array]:
    """Up to `count` buds, best first: the group of each, and its memberships (buds, n).

    `residuals` (F, n) are N(0, I) within a sound group. The `stream` varies the seeds.
    """
    size, n = residuals.shape
    outlying = zeros(n)
    for i in range(n if count else 0):
        for f in range(size):
            outlying[i] += residuals[f, i] ** 2 / 2
        outlying[i] += 2 * gumbel(stream)
    seeds = min(SEEDS_PER_BUD * count, n)
    groups, gains, parts = np.empty(seeds, np.int64), np.empty(seeds), np.empty((seeds, n))
    centre, odds = np.empty(size), np.empty(n)
    for index in range(seeds):
        seed = argmax(outlying)
        groups[index], outlying[seed] = labels[seed], -np.inf
        for f in range(size):
            centre[f] = FIRST_REACH * residuals[f, seed]
        gains[index] = _grow(residuals, rows[labels[seed]], centre, parts[index], odds)

    best_groups, best_parts, found = np.empty(count, np.int64), np.empty((count, n)), 0
    for _ in range(seeds):
        index = argmax(gains)
        part, gains[index], is_new = parts[index], -np.inf, found < count
        for other in range(found):
            is_new = is_new and dot(part, best_parts[other]) <= OVERLAP * dot(part, part)
        if is_new:
            best_groups[found] = groups[index]
            copy(best_parts[found], part)
            found += 1
    return best_groups[:found], best_parts[:found]


@inner
def _grow(residuals: Array, members: Array, centre: Array, part: Array, odds: Array) -> float:
    """EM for the mixture (1 - share) N(0, I) + share N(centre, I). Gives its gain over N(0, I)."""
    size, share, before = total(members) + 1e-9, FIRST_SHARE, FIRST_SHARE
    for _ in range(STEPS):
        fill(odds, -dot(centre, centre) / 2)
        for f in range(centre.size):
            add_multiple(odds, centre[f], residuals[f])
        for i in range(odds.size):
            odds[i] = share / (1 - share) * exp(min(max(odds[i], -50.0), 50.0))
            part[i] = members[i] * odds[i] / (1 + odds[i])
        mass = total(part) + 1e-9
        for f in range(centre.size):
            centre[f] = dot(part, residuals[f]) / mass
        before, share = share, min(mass / size, 0.5)
    gain = size * np.log(1 - before)
    for i in range(odds.size):
        weighted = members[i] * odds[i]
        gain += members[i] * np.log(1 + odds[i]) if weighted > 1e-3 else weighted
    return gain
