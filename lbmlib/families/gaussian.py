"""The Gaussian with a mean and a variance in each block. Outside the paper."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lbmlib.arrays import Array
from lbmlib.families.base import TWO_MOMENTS, Family, Interval, MStep

# As shares of the table's variance: a constant block would have an infinite likelihood.
FLOOR, ROUGH_FLOOR = 1e-8, 1e-5
QUADRATURE_NODES = 20


@dataclass(frozen=True)
class Gaussian(Family):
    """t = (y, y^2) and alpha = (mean, -1/2) / variance, for y = (x - location) / scale."""

    location: float = 0.0
    scale: float = 1.0
    floor: float = FLOOR

    name = "gaussian"
    description = "Gaussian with a mean and a variance in each block"
    support_text = "finite numbers"
    shape = (2,)
    link_name = "identity"

    def linear(self, x: Array) -> Array:
        """x on the scale where it is Gaussian."""
        return x

    def from_linear(self, y: Array) -> Array:
        return y

    def expected(self, mean: Array, variance: Array) -> Array:
        """E x, from the mean and variance of `linear(x)`."""
        return mean

    def log_stretch(self, x: Array) -> Array:
        """The log of the derivative of `linear`."""
        return np.broadcast_to(0.0, np.shape(x))

    @staticmethod
    def _moments(alpha: ArrayLike) -> tuple[Array, Array]:
        alpha = np.asarray(alpha, float)
        variance = -0.5 / alpha[..., 1]
        return alpha[..., 0] * variance, variance

    def adapted_to(self, values: Array, zeros: int = 0) -> Self:
        count = values.size + zeros
        location = float(values.sum() / count)
        deviations = values - location
        squares = np.vdot(deviations, deviations) + zeros * location**2
        scale = float(np.sqrt(squares / count)) or 1.0
        # Among N values, some are 1/N apart by chance. Were a variance of that order allowed,
        # blocks of one or two cells would gain more than ICL charges for them.
        floor = float(np.clip((5 / count) ** 2, FLOOR, 0.1))
        return replace(self, location=location, scale=scale, floor=floor)

    def in_data_units(self, alpha: Array) -> Array:
        return self.from_moments(**self.quantities(alpha))

    def centred_on(self, alpha: Array) -> tuple[Self, Array]:
        mean, variance = self._moments(alpha)
        moved = replace(self, location=self.location + self.scale * float(mean.mean()))
        return moved, self.from_moments(mean - mean.mean(), variance)

    def statistics(self, x: Array) -> list[Array]:
        y = (x - self.location) * (1 / self.scale)  # dividing each cell takes twice as long
        return [y, y * y]

    def log_base(self, x: Array) -> Array:
        return np.broadcast_to(-np.log(2 * np.pi) / 2 - np.log(self.scale), np.shape(x))

    def supports(self, x: Array) -> Array:
        return np.isfinite(x)

    def admits(self, alpha: Array) -> Array:
        return np.isfinite(alpha).all(-1) & (alpha[..., 1] < 0)

    def log_partition(self, alpha: ArrayLike) -> Array:
        mean, variance = self._moments(alpha)
        return (mean**2 / variance + np.log(variance)) / 2

    def mean(self, alpha: ArrayLike) -> Array:
        mean, variance = self._moments(alpha)
        return np.stack([mean, mean**2 + variance], -1)

    def variance(self, alpha: ArrayLike) -> Array:
        mean, variance = self._moments(alpha)
        entries = [np.ones_like(mean), 2 * mean, 2 * mean, 4 * mean**2 + 2 * variance]
        return (np.stack(entries, -1) * variance[..., None]).reshape(*mean.shape, 2, 2)

    def natural(self, mean: ArrayLike) -> Array:
        mean = np.asarray(mean, float)
        variance = np.maximum(mean[..., 1] - mean[..., 0] ** 2, self.floor)
        return np.stack([mean[..., 0] / variance, -0.5 / variance], -1)

    def m_step(self, rough: bool = False) -> MStep:
        return MStep(TWO_MOMENTS, floor=max(self.floor, rough * ROUGH_FLOOR))

    def from_moments(self, mean: Array, variance: Array | None = None) -> Array:
        if variance is None or variance.shape != mean.shape or not np.all(variance > 0):
            raise ValueError("gaussian needs a positive `variance`, shaped like `mean`")
        return np.stack([mean / variance, -0.5 / variance], -1)

    def on_boundary(self, alpha: Array) -> Array:
        return self._moments(alpha)[1] < 1.01 * self.floor

    def sample(self, alpha: Array, size: int, rng: np.random.Generator) -> Array:
        mean, variance = self._moments(alpha)
        return self.location + self.scale * rng.normal(mean, np.sqrt(variance), size)

    def quantities(self, alpha: Array) -> dict[str, Array]:
        mean, variance = self._moments(alpha)
        return {"mean": self.location + self.scale * mean, "variance": self.scale**2 * variance}

    def intervals(self, alpha: Array, covariance: Array, z: float) -> dict[str, Interval]:
        mean, variance = self._moments(alpha)
        gradient = np.stack([variance, 2 * mean * variance], -1)
        spread = np.einsum("...s,...st,...t->...", gradient, covariance, gradient)
        half = z * self.scale * np.sqrt(np.abs(spread))
        factor = np.exp(np.minimum(z * 2 * variance * np.sqrt(covariance[..., 1, 1]), 50))
        mean, variance = self.quantities(alpha).values()
        return {
            "mean": Interval(mean, mean - half, mean + half),
            "variance": Interval(variance, variance / factor, variance * factor),
        }


@dataclass(frozen=True)
class Transformed(Gaussian):
    """`linear(x)` is Gaussian, and a block's mean and variance are those of `linear(x)`."""

    def adapted_to(self, values: Array, zeros: int = 0) -> Self:
        inside = values[self.supports(values)]  # any other is refused later, by its row and column
        return super().adapted_to(self.linear(inside)) if inside.size else self

    def statistics(self, x: Array) -> list[Array]:
        return super().statistics(self.linear(x))

    def log_base(self, x: Array) -> Array:
        return super().log_base(x) + self.log_stretch(x)

    def supports(self, x: Array) -> Array:
        return np.isfinite(self.linear(x))

    def sample(self, alpha: Array, size: int, rng: np.random.Generator) -> Array:
        return self.from_linear(super().sample(alpha, size, rng))


@dataclass(frozen=True)
class LogNormal(Transformed):
    name = "lognormal"
    description = "positive and skewed: log x is Gaussian, with a mean and a variance in each block"
    support_text = "positive numbers"
    link_name = "log"

    def linear(self, x: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(x)

    def from_linear(self, y: Array) -> Array:
        return np.exp(y)

    def expected(self, mean: Array, variance: Array) -> Array:
        return np.exp(mean + variance / 2)

    def log_stretch(self, x: Array) -> Array:
        return -self.linear(x)


@dataclass(frozen=True)
class LogitNormal(Transformed):
    name = "logitnormal"
    description = (
        "proportions: their log-odds are Gaussian, with a mean and a variance in each block"
    )
    support_text = "numbers strictly between 0 and 1"
    link_name = "logit"

    def linear(self, x: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(x) - np.log1p(-x)

    def from_linear(self, y: Array) -> Array:
        return np.exp(-np.logaddexp(0, -y))

    def expected(self, mean: Array, variance: Array) -> Array:
        """By Gauss-Hermite quadrature: there is no closed form."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(QUADRATURE_NODES)
        pairs = zip(nodes, weights / weights.sum(), strict=True)
        return np.asarray(sum(w * self.from_linear(mean + z * np.sqrt(variance)) for z, w in pairs))

    def log_stretch(self, x: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return -np.log(x) - np.log1p(-x)
