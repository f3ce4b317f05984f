"""The constants of the paper's bounds, and the problems on which the bounds are tried."""

from typing import NamedTuple, cast

import numpy as np

from lbmlib.arrays import Array, labellings
from lbmlib.families import OneParameterFamily
from lbmlib.model.ratios import Ratios
from lbmlib.model.simulation import Sample, draw_cells
from lbmlib.model.size import cell_cumulants
from lbmlib.study.config.design import Design

MOST_ENUMERATED = 3  # groups on a side whose labellings are all tried
TRIED = 25  # labellings of each kind, on a side with more


class Constants(NamedTuple):
    """C_alpha is the range of the true alpha. A bound holds for every kappa, so many are tried."""

    family: OneParameterFamily
    alphas: Array  # (A,) a grid on C_alpha
    kappas: Array  # (K,) increasing, from nearly 0 to the edge of the natural range or far out
    variances: Array  # (K,) sigma bar squared: the largest variance within kappa of C_alpha

    @classmethod
    def of(cls, design: Design) -> "Constants":
        family, alpha = cast(OneParameterFamily, design.family), design.theta().alpha
        low, high = alpha.min(), alpha.max()
        alphas = np.linspace(low, high, 7)
        # A step of alpha that moves the mean by a standard deviation, or the variance by its size.
        skewness = np.abs(cell_cumulants(family, alphas[None])[0][0])
        unit = 1 / (np.sqrt(family.variance(alphas)) * np.maximum(skewness, 1)).max()
        margin = min(low - family.natural_range[0], family.natural_range[1] - high)
        kappas = unit * np.geomspace(1e-3, 30, 40)
        if kappas[-1] >= margin:
            kappas = np.union1d(kappas[kappas < margin / 2], margin * (1 - 0.5 ** np.arange(1, 12)))
        with np.errstate(over="ignore"):
            variances = np.array([_peak(family, low - kappa, high + kappa) for kappa in kappas])
        return cls(family, alphas, kappas[variances < 1e100], variances[variances < 1e100])

    @property
    def diameter(self) -> float:
        return float(np.ptp(self.alphas))

    def stepped(self, steps: Array) -> Array:
        """Each alpha (A, 1, 1) plus each step; NaN where rounding would swallow the step."""
        start = self.alphas[:, None, None]
        return np.where(np.abs(steps) > 1e-7 * np.abs(start), start + steps, np.nan)

    def tilts(self) -> tuple[Array, Array]:
        """Deviations e of a mean of N cells, and the exponents I of their tails exp(-N I).

        By Cramer's theorem, the mean at alpha + lambda is reached with I = KL(alpha + lambda,
        alpha). Both are (A, 2 K, 1), so that they broadcast over kappa.
        """
        start = self.alphas[:, None, None]
        tilted = self.stepped(np.concatenate([-self.kappas, self.kappas])[:, None])
        deviations = np.abs(self.family.mean(tilted) - self.family.mean(start))
        return deviations, self.family.kl(tilted, start)

    def bernstein_threshold(self, exponent: float) -> float:
        """The least e, over kappa, at which e^2 / (2 (sigma^2 + e / kappa)) is the exponent."""
        linear = exponent / self.kappas
        return float((linear + np.sqrt(linear**2 + 2 * self.variances * exponent)).min())


def _peak(family: OneParameterFamily, low: float, high: float) -> float:
    """The largest variance on an interval, on a grid that closes in on it."""
    for _ in range(3):
        grid = np.linspace(low, high, 101)
        best = int((variances := family.variance(grid)).argmax())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, 100)]
    return float(variances[best])


def bernstein_exponent(deviation: Array, variance: Array, scale: Array) -> Array:
    """t^2 / (2 (variance + scale t))."""
    return deviation**2 / (2 * (variance + scale * deviation))


def even_labels(design: Design, side: int) -> tuple[Array, Array]:
    """True labels in groups of one size. The statements that use them hold for any."""
    g, m = design.groups
    return np.arange(side) % g, np.arange(side) % m


def perturbed(labels: Array, groups: int, count: int, rng: np.random.Generator) -> Array:
    """The labels with `count` items moved to other groups."""
    moved, chosen = labels.copy(), rng.choice(labels.size, count, replace=False)
    moved[chosen] = (moved[chosen] + rng.integers(1, groups, count)) % groups
    return moved


def sample_given(design: Design, z: Array, w: Array, rng: np.random.Generator) -> Sample:
    return Sample(draw_cells(design.family, design.theta().alpha, z, w, rng), z, w)


def ratios_given(design: Design, z: Array, w: Array, rng: np.random.Generator) -> Ratios:
    """The ratios of a fresh matrix whose true labels are z and w."""
    return Ratios(sample_given(design, z, w, rng), design.family, design.theta())


class Trials(NamedTuple):
    """A small matrix's true labels, and labellings to compare with them."""

    z: Array
    w: Array
    other_z: Array  # (labellings, 1, n)
    other_w: Array  # (1, labellings, d)

    @classmethod
    def of(cls, design: Design, rng: np.random.Generator) -> "Trials":
        (z, other_z), (w, other_w) = (_trials(groups, rng) for groups in design.groups)
        return cls(z, w, other_z[:, None], other_w[None])

    @property
    def is_true_class(self) -> Array:
        """Whether each pair of labellings makes the same partitions as the truth."""

        def same(other: Array, true: Array) -> Array:
            together = other[..., :, None] == other[..., None, :]
            return (together == (true[:, None] == true)).all((-2, -1))

        return same(self.other_z, self.z) & same(self.other_w, self.w)


def _trials(groups: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Every labelling of 5 items in 2 groups or of 4 in 3; with more groups, the hard kinds."""
    if groups <= MOST_ENUMERATED:
        true = np.arange(7 - groups) % groups
        return true, labellings(np.arange(groups**true.size), true.size, groups)
    true, tried = np.arange(2 * groups) % groups, []
    for _ in range(TRIED):
        renamed = rng.permutation(groups)[true]
        merged = np.where(renamed == 0, 1, renamed)
        one_moved, random = (perturbed(renamed, groups, count, rng) for count in (1, groups))
        tried += [renamed, merged, one_moved, random]
    return true, np.array(tried)
