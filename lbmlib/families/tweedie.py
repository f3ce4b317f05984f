"""Non-negative weights with exact zeros: a Poisson number of gamma jumps, summed."""

import math
from typing import Any, Self

import numpy as np

from lbmlib.arrays import Array, log_sum_exp
from lbmlib.families.law import Law, tabulate
from lbmlib.families.one_parameter import OneParameterFamily

CONSTANTS = {"shape": 1.0, "jumps": 1.0, "unit": 1.0}
SHAPES = 0.05, 20.0  # variance powers from 1.95 to 1.05; nearer to 1 the density is a comb
MOST_JUMPS = 1e6
DECADES = 12  # of means on either side of `unit`
NODES = 300  # the series is summed at so many values at most, and a spline joins them
TERMS = np.arange(-24, 25)  # about its largest term, half a standard deviation apart or less
SIZE = "(unit / (jumps * shape))"  # the scale of a jump, at the mean `unit`


class Tweedie(OneParameterFamily):
    """x is the sum of N gamma variables of shape a and rate -alpha, with N Poisson.

    At the mean `unit`, N has the mean `jumps`. With s = unit / (a jumps),

        psi(alpha) = jumps (-s alpha)^-a,   b(0) = 1,
        b(x) = sum_{n >= 1} (jumps (x / s)^a)^n / (x n! Gamma(n a)).

    The variance is proportional to the mean to the power (a + 2) / (a + 1).
    """

    name = "tweedie"

    def __init__(self, definition: dict[str, Any] | None = None) -> None:
        given = definition or {"constants": CONSTANTS, "estimated": ["shape", "jumps"]}
        shape, jumps, unit = (given["constants"][name] for name in CONSTANTS)
        if not (SHAPES[0] <= shape <= SHAPES[1] and 0 < jumps <= MOST_JUMPS and unit > 0):
            raise ValueError(f"tweedie needs a shape within {SHAPES}, and positive jumps and unit")
        psi = f"jumps * (-{SIZE} * alpha)**-shape"
        formulas = {
            "log_partition": psi,
            "mean": f"-shape / alpha * {psi}",
            "variance": f"shape * (shape + 1) / alpha**2 * {psi}",
        }
        self._size, reach = unit / (jumps * shape), DECADES * math.log(10) / (shape + 1)
        curves = {key: {"fast": f, "exact": f, "fragile": []} for key, f in formulas.items()}
        super().__init__(
            given
            | {"name": self.name, "closed_form": True, "link": "log", "discrete": False}
            | {"description": "non-negative weights with exact zeros; alpha is minus a jump's rate"}
            | {"support": (0.0, math.inf), "natural_range": (-math.inf, 0.0), "curves": curves}
            | {"statistic": "x", "log_base": "0", "sampler": {}}
            | {"reach": (math.log(self._size) - reach, math.log(self._size) + reach)}
        )

    def adapted_to(self, values: Array, zeros: int = 0) -> Self:
        """`unit` only scales `jumps`, so it is the table's mean wherever that is estimated."""
        if "jumps" not in self.estimated or not values.sum() > 0:
            return self
        count = values.size + zeros
        jumps = -math.log1p(-np.count_nonzero(values) / (count + 1))  # P(x = 0) = exp(-jumps)
        return self.with_constants(unit=float(values.sum() / count), jumps=jumps)

    def log_base(self, x: Array) -> Array:
        from scipy.interpolate import CubicSpline

        x = np.asarray(x, float)
        positive, values = x > 0, np.zeros(x.shape)
        logs = np.log(x[positive])
        if logs.size <= NODES:
            values[positive] = self._log_series(logs) - logs
            return values
        # The series grows as a power of x, so its inverse hyperbolic sine is nearly straight.
        nodes = np.linspace(logs.min() - 0.1, logs.max() + 0.1, NODES)
        straightened = CubicSpline(nodes, np.arcsinh(self._log_series(nodes) / 10))
        values[positive] = 10 * np.sinh(straightened(logs)) - logs
        return values

    def _log_series(self, log_x: Array) -> Array:
        """log(x b(x))."""
        from scipy.special import gammaln

        shape = self.constants["shape"]
        log_z = math.log(self.constants["jumps"]) + shape * (log_x[:, None] - math.log(self._size))
        largest = np.exp((log_z - shape * math.log(shape)) / (1 + shape))
        stride = np.maximum(np.floor(np.sqrt(largest / (1 + shape)) / 2), 1)
        n = np.maximum(np.round(largest), 1 - TERMS[0] * stride) + stride * TERMS
        return log_sum_exp(n * log_z - gammaln(n + 1) - gammaln(n * shape) + np.log(stride), 1)

    def law(self, alpha: float) -> Law:
        """The atom at 0, then the density on a grid."""
        at = np.array(alpha)
        rest = tabulate(lambda x: self.log_density(x, at), 0, math.inf, False)
        mass = np.append(np.exp(-self.log_partition(at)), rest.mass)
        cumulative = np.append(0, mass.cumsum() / mass.sum())
        return Law(np.append(0, rest.points), mass, cumulative, np.append([0, 0], rest.edges[1:]))  # type: ignore[index]

    def sample(self, alpha: Array, size: int, rng: np.random.Generator) -> Array:
        counts = rng.poisson(self.log_partition(alpha), size)
        return rng.gamma(self.constants["shape"] * counts, -1 / alpha)
