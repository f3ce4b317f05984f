"""A function of alpha that is fast where float64 is accurate, and accurate everywhere."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lbmlib.arrays import Array
from lbmlib.families.formula import FUNCTIONS, NUMPY, evaluate

_STEPS = np.concatenate([np.geomspace(1e-9, 0.75, 12), np.arange(1, 8, 0.25), np.arange(8, 71, 2)])
PROBES = np.concatenate([-_STEPS[::-1], [0.0], _STEPS])


def stretch(u: Array, low: float, high: float) -> tuple[Array, Array]:
    """Maps the line onto (low, high), geometrically near each end. Also gives the derivative."""
    if math.isinf(low) and math.isinf(high):
        return np.sinh(u), np.cosh(u)
    if math.isinf(high):
        return low + np.exp(u), np.exp(u)
    if math.isinf(low):
        return high - np.exp(-u), np.exp(-u)
    below, above = 1 / (1 + np.exp(-u)), 1 / (1 + np.exp(u))
    return low * above + high * below, (high - low) * below * above


@cache
def _mpmath() -> dict[str, Any]:
    import mpmath

    def tame(function: Any) -> Any:
        # mpmath would try to write out exp(exp(1e30)).
        return lambda *at: function(*at) if abs(at[-1]) < 1e40 else mpmath.nan

    library = {name: tame(getattr(mpmath, name, abs)) for name in FUNCTIONS}
    exact = {"log": mpmath.log, "log1p": mpmath.log1p, "sqrt": mpmath.sqrt}
    return library | exact | {"pi": mpmath.pi, "number": mpmath.mpf}


def precisely(text: str, alpha: float, constants: Mapping[str, float]) -> float:
    """The formula's value, with enough digits to survive any cancellation."""
    import mpmath

    def at(point: float, extra: int = 0) -> float:
        digits = 40 + extra + 0.45 * min(abs(point), 800) + 3 * abs(math.log10(abs(point) or 1))
        with mpmath.workdps(int(digits)):
            values = {name: mpmath.mpf(v) for name, v in {**constants, "alpha": point}.items()}
            try:
                return float(evaluate(text, values, _mpmath()))
            except (ArithmeticError, TypeError, ValueError):
                return math.nan

    value = at(alpha)
    if alpha == 0 and math.isnan(value):
        return at(1e-100)  # a removable singularity
    return value if abs(alpha) < 300 or value == at(alpha, extra=30) else math.nan


class Curve:
    """`fast` in float64, except between pairs of `fragile` edges, where mpmath does `exact`."""

    def __init__(
        self, fast: str, exact: str, fragile: Sequence[float], constants: Mapping[str, float]
    ) -> None:
        self.fast, self.exact, self.constants = fast, exact, constants
        self.fragile = np.array(fragile, float)
        self.quickly = evaluate(f"lambda alpha: {fast}", constants, NUMPY | {"number": float})

    def is_fragile(self, alpha: Array) -> Array:
        return self.fragile.searchsorted(alpha) & 1

    def __call__(self, alpha: ArrayLike) -> Array:
        at = np.asarray(alpha, float)
        if self.fragile.size and np.count_nonzero(fragile := self.is_fragile(at)):
            with np.errstate(all="ignore"):
                value = np.array(np.broadcast_to(self.quickly(at), at.shape))
            value[fragile > 0] = [precisely(self.exact, a, self.constants) for a in at[fragile > 0]]
            return value
        value = self.quickly(at)
        return value if "alpha" in self.fast else np.full(at.shape, value)
