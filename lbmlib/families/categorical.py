"""Unordered levels, with a probability for each in each block. Outside the paper."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lbmlib.arrays import Array, log_sum_exp
from lbmlib.families.base import SHARES, Family, Interval, MStep, wilson

FLOOR = 1e-10
MOST_LEVELS = 50


@dataclass(frozen=True)
class Categorical(Family):
    """t indicates each level but the first; alpha holds their log-odds against the first."""

    levels: tuple[float, ...] = (0.0, 1.0)

    name = "categorical"
    description = "Unordered levels, with a probability for each in each block"
    support_text = "the levels seen in fitting"
    discrete = True
    can_be_overdispersed = False

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (len(self.levels) - 1,)

    @staticmethod
    def _logits(alpha: ArrayLike) -> Array:
        alpha = np.asarray(alpha, float)
        return np.concatenate([np.zeros_like(alpha[..., :1]), alpha], -1)

    def _probabilities(self, alpha: ArrayLike) -> Array:
        return np.exp(self._logits(alpha) - self.log_partition(alpha)[..., None])

    def adapted_to(self, values: Array, zeros: int = 0) -> Self:
        levels = np.union1d(np.unique(values), [0.0] if zeros else []).tolist()
        if len(levels) > MOST_LEVELS:
            raise ValueError(
                f"the table has {len(levels)} distinct values, and categorical takes at most "
                f"{MOST_LEVELS}: choose a numeric family"
            )
        return replace(self, levels=tuple(levels if len(levels) > 1 else [*levels, levels[0] + 1]))

    def sized_for(self, alpha: Array) -> Self:
        if alpha.ndim != 3 or alpha.shape[2:] == self.shape:
            return self
        return replace(self, levels=tuple(map(float, range(alpha.shape[2] + 1))))

    def statistics(self, x: Array) -> list[Array]:
        return [x == level for level in self.levels[1:]]

    def log_base(self, x: Array) -> Array:
        return np.broadcast_to(0.0, np.shape(x))

    def supports(self, x: Array) -> Array:
        return np.isin(x, self.levels)

    def admits(self, alpha: Array) -> Array:
        return np.asarray(np.isfinite(alpha).all(-1))

    def log_partition(self, alpha: ArrayLike) -> Array:
        return log_sum_exp(self._logits(alpha), -1)

    def mean(self, alpha: ArrayLike) -> Array:
        return self._probabilities(alpha)[..., 1:]

    def variance(self, alpha: ArrayLike) -> Array:
        mean = self.mean(alpha)
        return mean[..., None] * (np.eye(mean.shape[-1]) - mean[..., None, :])

    def natural(self, mean: ArrayLike) -> Array:
        mean = np.asarray(mean, float)
        first = np.maximum(1 - mean.sum(-1, keepdims=True), FLOOR)
        return np.log(np.maximum(mean, FLOOR) / first)

    def m_step(self, rough: bool = False) -> MStep:
        return MStep(SHARES, floor=FLOOR)

    def from_moments(self, mean: Array, variance: Array | None = None) -> Array:
        if variance is not None or mean.ndim != 3 or mean.min() <= 0:
            raise ValueError(
                "categorical needs only `mean`: positive probabilities, g x m x levels"
            )
        if not np.allclose(mean.sum(-1), 1):
            raise ValueError("each block's probabilities must sum to 1")
        return self.natural(mean[..., 1:])

    def on_boundary(self, alpha: Array) -> Array:
        return self._probabilities(alpha).min(-1) < 1.01 * FLOOR

    def sample(self, alpha: Array, size: int, rng: np.random.Generator) -> Array:
        return rng.choice(self.levels, size, p=self._probabilities(alpha))

    def quantities(self, alpha: Array) -> dict[str, Array]:
        return {"mean": self._probabilities(alpha).round(9)}

    def intervals(self, alpha: Array, covariance: Array, z: float) -> dict[str, Interval]:
        share = self._probabilities(alpha)
        gradient = share[..., None] * (np.eye(share.shape[-1])[:, 1:] - share[..., None, 1:])
        variance = np.einsum("...ks,...st,...kt->...k", gradient, covariance, gradient)
        return {"mean": Interval(*np.round(wilson(share, np.abs(variance), z), 9))}
