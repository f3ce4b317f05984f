"""Suprema over all labellings of a matrix, from below by a search and from above by algebra."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.families import Family
from lbmlib.model.parameters import Parameters
from lbmlib.model.ratios import Ratios
from lbmlib.model.simulation import Sample

LOYALTIES = (0.3, 0.6, 1, 2, np.inf)  # to the true label, in standard deviations of the noise
SWEEPS = 8


class Bracket(NamedTuple):
    found: float
    ceiling: float


class Noise:
    """E: the statistics of a matrix, less their means given the true labels."""

    def __init__(self, sample: Sample, family: Family, truth: Parameters) -> None:
        self.sample, self.family, self.truth = sample, family, truth
        self.alphas = truth.alpha[sample.row_labels][:, sample.column_labels]
        means = family.mean(truth.alpha)[sample.row_labels][:, sample.column_labels]
        self.values = family.statistics(sample.x.astype(float))[0] - means
        # sqrt(n d) ||E||: the most that s'Et can be, for vectors s and t with entries within 1.
        self.reach = np.sqrt(self.values.size * np.linalg.eigvalsh(self.values.T @ self.values)[-1])

    def likelihood_excess(self) -> Bracket:
        """The supremum of F - Lambda tilde, with alpha in the range of the true one.

        It is at most F - G = sum_ij (alpha[z_i, w_j] - alpha*_ij) E_ij, where the first matrix has
        rank min(g, m) or less. The search lets each item leave its group where the noise pays.
        """
        _, true_z, true_w = self.sample
        alpha, (g, m) = self.truth.alpha, self.truth.groups
        z = _tempted(true_z, alpha @ one_hot(true_w, m) @ self.values.T)[:, None]
        w = _tempted(true_w, alpha.T @ one_hot(true_z, g) @ self.values)[None]
        ratios, low, high = Ratios(self.sample, self.family, self.truth), alpha.min(), alpha.max()
        best = ratios.best_alpha(z, w).clip(low, high)
        found = (ratios.conditional(best, z, w) - ratios.expected_profile(z, w)).max()
        of_truth = ((self.alphas - (low + high) / 2) * self.values).sum()
        return Bracket(found, (high - low) / 2 * np.sqrt(min(g, m)) * self.reach - of_truth)

    def block_sum(self) -> Bracket:
        """The largest |u'Ev|, over vectors of 0 and 1.

        With u = (1 + s) / 2 and v = (1 + t) / 2, it is a quarter of 1'E1 + s'E1 + 1'Et + s'Et.
        The search takes the best u for v, and the best v for u, in turn.
        """
        found = 0.0
        for values in self.values, -self.values:
            columns = np.ones(values.shape[1])
            for _ in range(SWEEPS):
                sums = (values @ columns > 0) @ values
                columns = (sums > 0).astype(float)
            found = max(found, sums @ columns)
        margins = sum(np.abs(self.values.sum(axis)).sum() for axis in (None, 0, 1))
        return Bracket(found, (margins + self.reach) / 4)


def _tempted(true: Array, gains: Array) -> Array:
    """For each loyalty, the labels that maximise `gains` (g, n) plus a bonus for the true one."""
    gains = gains - gains.mean(0)
    is_true = one_hot(true, len(gains)) > 0
    bonuses = (loyalty * (gains.std() + 1e-300) for loyalty in LOYALTIES)
    return np.array([(gains + np.where(is_true, bonus, 0)).argmax(0) for bonus in bonuses])
