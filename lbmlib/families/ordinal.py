"""Ratings and other short scales of whole numbers, with a mean in each block."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from lbmlib.arrays import Array, log_sum_exp
from lbmlib.families.curve import Curve
from lbmlib.families.one_parameter import OneParameterFamily

CONSTANTS = {"lowest": 1.0, "highest": 5.0, "peak": 0.0, "ends": 0.0}
MOST_STEPS = 50
SHARPEST = 8.0  # of `peak` and `ends`: past it, some levels are impossible
REACH = 4.0  # on the scale of `stretch`: alpha runs to sinh of it, which is 27


class Ordinal(OneParameterFamily):
    """P(x) is proportional to b(x) exp(alpha x), for the whole numbers from `lowest` to `highest`:

        log b(x) = -peak s^2 + ends [x is lowest or highest],

    where s is x on a scale from -1 to 1. So answers may bunch together or heap at the ends.
    """

    name = "ordinal"

    def __init__(self, definition: dict[str, Any] | None = None) -> None:
        given = definition or {"constants": CONSTANTS, "estimated": ["peak", "ends"]}
        low, high, peak, ends = (given["constants"][name] for name in CONSTANTS)
        if not 2 <= high - low <= MOST_STEPS or max(abs(peak) / (high - low), abs(ends)) > SHARPEST:
            raise ValueError(f"ordinal takes from 3 to {MOST_STEPS + 1} whole numbers in a row")
        levels = np.arange(low, high + 1)
        log_weights = -peak * np.linspace(-1, 1, levels.size) ** 2
        log_weights[[0, -1]] += ends
        self._scale = scale = _Scale(levels, log_weights)
        # Its sums stand in for formulas.
        curve = {"fast": "alpha", "exact": "alpha", "fragile": []}
        super().__init__(
            given
            | {"name": self.name, "closed_form": True, "link": "logit", "discrete": True}
            | {"description": "ratings on a short scale; alpha tilts them upwards"}
            | {"support": (low, high), "natural_range": (-np.inf, np.inf), "reach": (-REACH, REACH)}
            | {"statistic": "x", "log_base": "0", "sampler": {}, "signed": ["peak", "ends"]}
            | {"curves": dict.fromkeys(["log_partition", "mean", "variance"], curve)}
        )
        curves: tuple[Curve, ...] = self._psi, self._mean, self._variance
        for own, function in zip(curves, (scale.psi, scale.mean, scale.variance), strict=True):
            own.quickly = function

    def adapted_to(self, values: Array, zeros: int = 0) -> Self:
        """The scale is that of the table, if the family is to be estimated from it."""
        if not self.estimated:
            return self
        seen = np.append(values, [0.0] * bool(zeros))
        return self.with_constants(
            lowest=float(np.floor(seen.min())), highest=float(np.ceil(seen.max()))
        )

    def log_base(self, x: Array) -> Array:
        return np.interp(x, *self._scale)


class _Scale(NamedTuple):
    """Apart from the family, whose large tables a reference cycle would keep alive."""

    levels: Array
    log_weights: Array

    def _logits(self, alpha: ArrayLike) -> Array:
        """(levels, ...)."""
        return (np.multiply.outer(np.transpose(alpha), self.levels) + self.log_weights).T

    def psi(self, alpha: Array) -> Array:
        return log_sum_exp(self._logits(alpha), 0)

    def mean(self, alpha: Array) -> Array:
        return np.tensordot(self.levels, np.exp(self._logits(alpha) - self.psi(alpha)), 1)

    def variance(self, alpha: Array) -> Array:
        squares = np.subtract.outer(self.levels, self.mean(alpha)) ** 2
        return (squares * np.exp(self._logits(alpha) - self.psi(alpha))).sum(0)
