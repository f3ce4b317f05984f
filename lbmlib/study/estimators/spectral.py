"""A spectral baseline, written as a user's own estimator would be."""

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2

from lbmlib.arrays import Array
from lbmlib.families import Family

STARTS = 5


def fit(x: Array, family: Family, g: int, m: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """k-means on the leading singular vectors of t(x), whose mean has rank min(g, m) at most."""
    seen = ~np.isnan(x)
    statistic = np.zeros(x.shape)  # a missing cell is an average one
    values = np.asarray(family.statistics(x[seen])[0], float)
    statistic[seen] = values - values.mean()
    left, lengths, right = np.linalg.svd(statistic, full_matrices=False)
    rank = min(g, m)
    rows, columns = left[:, :rank] * lengths[:rank], right[:rank].T * lengths[:rank]
    return k_means(rows, g, rng), k_means(columns, m, rng)


def k_means(points: Array, groups: int, rng: np.random.Generator) -> Array:
    """The labels with the least sum of squares, of several starts."""
    least, best = np.inf, np.zeros(len(points), int)
    for _ in range(STARTS):
        try:
            centres, labels = kmeans2(points, groups, minit="++", missing="raise", rng=rng)
        except ClusterError:  # a group has emptied
            continue
        if (squares := ((points - centres[labels]) ** 2).sum()) < least:
            least, best = squares, labels
    return best
