"""The conditional and profile log-likelihood ratios of Section 4."""

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.families import FamilyLike, get_family
from lbmlib.model.parameters import Parameters
from lbmlib.model.simulation import Sample


class Ratios:
    """The ratios F, G, Lambda and Lambda tilde of the paper's Section 4, for a simulated matrix.

    Each compares labels (z, w) with the true labels and parameter. In every method, z (..., n),
    w (..., d) and alpha (..., g, m) broadcast over their leading axes.

    Parameters
    ----------
    sample : Sample
        The matrix (n, d) and its true labels, as `simulate` returns them.
    family : str or Family
        A family with one parameter.
    truth : Parameters
        The parameter that the matrix was drawn from.

    Examples
    --------
    >>> truth = lbmlib.Parameters([0.5, 0.5], [1], [[-1], [1]])
    >>> _, z, w = sample = lbmlib.simulate("bernoulli", truth, 40, 30, rng=0)
    >>> ratios = lbmlib.Ratios(sample, "bernoulli", truth)
    >>> swapped, merged = ratios.expected_profile(np.array([1 - z, 0 * z]), w)
    >>> bool(abs(swapped) < 1e-9), bool(merged < -100)
    (True, True)
    """

    def __init__(self, sample: Sample, family: FamilyLike, truth: Parameters) -> None:
        self.family, self.groups = get_family(family), truth.groups
        if self.family.shape:
            raise ValueError(f"the ratios are defined for one-parameter families, not {family}")
        self._statistic = self.family.statistics(np.asarray(sample.x, float))[0]
        self._means = self.family.mean(truth.alpha)
        self._rows, self._columns = self._indicators(sample.row_labels, sample.column_labels)
        true = truth.alpha, sample.row_labels, sample.column_labels
        self._at_truth = {expected: self._fit(*true, expected) for expected in (False, True)}

    def _indicators(self, z: Array, w: Array) -> tuple[Array, Array]:
        return one_hot(z, self.groups[0]), one_hot(w, self.groups[1])

    def block_sums(self, z: Array, w: Array, expected: bool = False) -> tuple[Array, Array]:
        """Each block's sum of t(x), or its expectation given the true labels, and its size."""
        rows, columns = self._indicators(z, w)
        sizes = rows.sum(-1)[..., :, None] * columns.sum(-1)[..., None, :]
        if expected:
            return rows @ self._rows.T @ self._means @ (self._columns @ columns.mT), sizes
        return rows @ self._statistic @ columns.mT, sizes

    def best_alpha(self, z: Array, w: Array, expected: bool = False) -> Array:
        """Proposition 4.5: where F peaks, or G if `expected`. Any value suits an empty block."""
        sums, sizes = self.block_sums(z, w, expected)
        means = np.where(sizes > 0, sums / np.maximum(sizes, 1), self._means.mean())
        return self.family.natural(means)

    def _fit(self, alpha: Array, z: Array, w: Array, expected: bool) -> Array:
        sums, sizes = self.block_sums(z, w, expected)
        return (alpha * sums - sizes * self.family.log_partition(alpha)).sum((-2, -1))

    def conditional(self, alpha: Array, z: Array, w: Array) -> Array:
        """F = log p(x | z, w; alpha) - log p(x | z*, w*; alpha*)."""
        return self._fit(alpha, z, w, False) - self._at_truth[False]

    def expected_conditional(self, alpha: Array, z: Array, w: Array) -> Array:
        """G = E[F | z*, w*]."""
        return self._fit(alpha, z, w, True) - self._at_truth[True]

    def profile(self, z: Array, w: Array) -> Array:
        """Lambda = max over alpha of F."""
        return self.conditional(self.best_alpha(z, w), z, w)

    def expected_profile(self, z: Array, w: Array) -> Array:
        """Lambda tilde = max over alpha of G."""
        return self.expected_conditional(self.best_alpha(z, w, expected=True), z, w)
