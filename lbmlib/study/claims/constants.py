"""The constants of the paper's bounds, at their tightest for a scenario's parameter."""

from typing import NamedTuple, cast

import numpy as np

from lbmlib.arrays import Array, labellings
from lbmlib.families import OneParameterFamily
from lbmlib.model.parameters import Parameters
from lbmlib.model.ratios import Ratios
from lbmlib.model.simulation import Sample, draw_cells
from lbmlib.study.config.design import Design

# Proposition 5.5 holds for epsilon up to kappa sigma, and says nothing for a smaller epsilon.
ROOM = 1.25


class Constants(NamedTuple):
    """C_alpha is the range of the true alpha; `variance` is the largest within kappa of it."""

    family: OneParameterFamily
    low: float
    high: float
    kappa: float
    variance: float

    @classmethod
    def of(cls, design: Design) -> "Constants":
        family, alpha = cast(OneParameterFamily, design.family), design.theta().alpha
        low, high = float(alpha.min()), float(alpha.max())
        margin = min(low - family.natural_range[0], family.natural_range[1] - high)
        kappa = 0.1 / float(family.variance(alpha).max()) ** 0.5
        for _ in range(40):
            kappa = min(1.2 * kappa, 0.9 * margin)
            variance = float(family.variance(np.linspace(low - kappa, high + kappa, 2001)).max())
            if kappa * variance**0.5 >= ROOM:
                break
        return cls(family, low, high, kappa, variance)

    def centred_draws(
        self, alpha: float, shape: tuple[int, int], rng: np.random.Generator
    ) -> Array:
        draws = self.family.sample(np.array(alpha), shape[0] * shape[1], rng).astype(float)
        return (self.family.statistics(draws)[0] - self.family.mean(alpha)).reshape(shape)


def ratios_given(design: Design, z: Array, w: Array, rng: np.random.Generator) -> Ratios:
    """The ratios of a fresh matrix whose true labels are z and w."""
    theta: Parameters = design.theta()
    x = draw_cells(design.family, theta.alpha, z, w, rng)
    return Ratios(Sample(x, z, w), design.family, theta)


class Enumerable(NamedTuple):
    """A matrix size at which every labelling can be listed: 5 items in 2 groups, or 4 in 3."""

    z: Array  # the true labels
    w: Array
    every_z: Array  # (labellings, 1, n)
    every_w: Array  # (1, labellings, d)

    @classmethod
    def of(cls, design: Design) -> "Enumerable":
        z, w = (np.arange(7 - groups) % groups for groups in design.groups)
        every_z, every_w = (
            labellings(np.arange(groups**labels.size), labels.size, groups)
            for labels, groups in zip((z, w), design.groups, strict=True)
        )
        return cls(z, w, every_z[:, None], every_w[None])

    @property
    def is_true_class(self) -> Array:
        """Whether each pair of labellings makes the same partitions as the truth."""

        def same(every: Array, true: Array) -> Array:
            together = every[..., :, None] == every[..., None, :]
            return (together == (true[:, None] == true)).all((-2, -1))

        return same(self.every_z, self.z) & same(self.every_w, self.w)
