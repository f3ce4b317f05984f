"""Whether a group's effects fall into two tiers.

Under effects a group is a pattern, so two groups that differ only in level are fitted as one.
"""

import numpy as np

from lbmlib.arrays import Array

FEWEST = 5  # members of a tier
MOST = 400  # quantiles that stand for a larger group
CUTS = np.linspace(0.1, 0.9, 17)  # the lower tier's share, at the starts
ITERATIONS = 10


def tiers(effects: Array, noise: float) -> float:
    """The log-likelihood of two normals of one variance, less that of one skewed normal.

    An effect is known only to within the variance `noise`, so no tier is narrower than that.
    """
    if effects.size < 2 * FEWEST or not np.ptp(effects):
        return -np.inf
    values = np.sort(effects)[:: 1 + effects.size // MOST]
    return _two_tiers(values, noise) - _skewed(values)


def _two_tiers(values: Array, noise: float) -> float:
    """By EM, from each cut of the sorted values. Like `_skewed`, it leaves out n log(2 pi) / 2."""
    is_low = np.arange(values.size) < values.size * CUTS[:, None]
    members = np.stack([is_low, ~is_low], 1).astype(float)  # (cuts, 2, n)
    for _ in range(ITERATIONS):
        sizes = members.sum(2, keepdims=True) + 1e-9
        squares = (values - members @ values[:, None] / sizes) ** 2
        variance = np.maximum((members * squares).sum((1, 2), keepdims=True) / values.size, noise)
        joint = sizes / values.size * np.exp(-squares / variance / 2) / np.sqrt(variance) + 1e-300
        members = joint / joint.sum(1, keepdims=True)
    is_large = sizes.min((1, 2)) >= max(FEWEST, CUTS[0] * values.size)
    return float(np.log(joint.sum(1)).sum(1).max(where=is_large, initial=-np.inf))


def _skewed(values: Array) -> float:
    """A normal with its own deviation on each side of its mode, which is tried at each value.

    With S and T the sums of squares on the two sides, its highest log-likelihood is
    n log(2 sqrt(n)) - n / 2 - (3 n / 2) log(S^(1/3) + T^(1/3)).
    """
    n, gaps = values.size, values - values[:, None]
    roots = np.cbrt((gaps.clip(max=0) ** 2).sum(1)) + np.cbrt((gaps.clip(min=0) ** 2).sum(1))
    return float(n * np.log(2 * np.sqrt(n)) - n / 2 - 1.5 * n * np.log(roots.min()))
