"""What the model and the estimators ask of a family."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from lbmlib.arrays import Array


class Interval(NamedTuple):
    estimate: Array
    low: Array
    high: Array


TABULATED, TWO_MOMENTS, SHARES = range(3)


class MStep(NamedTuple):
    """TABULATED: the table's columns are alpha; alpha and -psi; 1 and -psi'.

    TWO_MOMENTS: a mean, and a variance of at least `floor`. SHARES: probabilities, likewise.
    """

    form: int
    table: Array = np.empty((0, 0))
    floor: float = 0.0


def wilson(share: Array, variance: Array, z: float) -> Interval:
    """The score interval of a proportion, at the sample size that its variance implies."""
    # A lone group's share is 1 and its variance is rounding error, so the floors differ.
    inflation = z**2 * variance / (np.maximum(share, 1e-100) * np.maximum(1 - share, 1e-16))
    centre = (share + inflation / 2) / (1 + inflation)
    half = np.sqrt(z**2 * variance + inflation**2 / 4) / (1 + inflation)
    return Interval(share, np.clip(centre - half, 0, share), np.clip(centre + half, share, 1))


class Family(ABC):
    """Densities b(x) exp(alpha . t(x) - psi(alpha)).

    One cell's alpha, and the mean of its statistic, have shape `shape`: () in the paper's
    families. Every method broadcasts over leading axes.
    """

    name: str
    description: str
    support_text: str
    shape: tuple[int, ...] = ()
    discrete = False
    can_be_overdispersed = True
    takes_degree_correction = False
    link_name: str | None = None  # the scale on which effects and covariates add
    estimated: tuple[str, ...] = ()  # the constants that a fit is to estimate

    @property
    def size(self) -> int:
        """The number of free parameters in a block."""
        return self.shape[0] if self.shape else 1

    @abstractmethod
    def statistics(self, x: Array) -> list[Array]:
        """t(x), one array for each component."""

    @abstractmethod
    def log_base(self, x: Array) -> Array: ...

    @abstractmethod
    def supports(self, x: Array) -> Array: ...

    @abstractmethod
    def admits(self, alpha: Array) -> Array:
        """Whether alpha is inside the natural range."""

    @abstractmethod
    def log_partition(self, alpha: ArrayLike) -> Array: ...

    @abstractmethod
    def mean(self, alpha: ArrayLike) -> Array:
        """psi'(alpha)."""

    @abstractmethod
    def variance(self, alpha: ArrayLike) -> Array:
        """psi''(alpha), of shape (..., *shape, *shape)."""

    @abstractmethod
    def natural(self, mean: ArrayLike) -> Array:
        """The inverse of psi', finite on the boundary."""

    @abstractmethod
    def m_step(self, rough: bool = False) -> MStep:
        """`natural` and psi as data for the kernels. `rough` ones sum in single precision."""

    @abstractmethod
    def on_boundary(self, alpha: Array) -> Array:
        """Whether `natural` had to stop short of an infinite alpha."""

    @abstractmethod
    def sample(self, alpha: Array, size: int, rng: np.random.Generator) -> Array:
        """`size` draws at one cell's alpha."""

    @abstractmethod
    def quantities(self, alpha: Array) -> dict[str, Array]:
        """The block quantities that users read, by name."""

    @abstractmethod
    def intervals(self, alpha: Array, covariance: Array, z: float) -> dict[str, Interval]:
        """Intervals for `quantities`, given the covariance (..., size, size) of alpha."""

    @abstractmethod
    def from_moments(self, mean: Array, variance: Array | None = None) -> Array:
        """alpha from the `mean`, and the `variance`, that `intervals` reports."""

    def adapted_to(self, values: Array, zeros: int = 0) -> Self:
        """The family with the units or levels of the values, and of `zeros` unstored zeros."""
        return self

    def sized_for(self, alpha: Array) -> Self:
        """The family whose `shape` fits the g x m parameters `alpha`."""
        return self

    def in_data_units(self, alpha: Array) -> Array:
        """alpha as it would be without `adapted_to`."""
        return alpha

    def centred_on(self, alpha: Array) -> tuple[Self, Array]:
        """The same densities in units that keep the statistics small, and alpha in those units."""
        return self, alpha

    def inner(self, alpha: Array, statistic: Array) -> Array:
        return (alpha * statistic).sum(-1) if self.shape else alpha * statistic

    def kl(self, a: ArrayLike, b: ArrayLike) -> Array:
        """The Kullback-Leibler divergence of the density at b from the density at a."""
        start, end = np.broadcast_arrays(np.asarray(a, float), np.asarray(b, float))
        linear = self.inner(start - end, self.mean(start))
        return linear + self.log_partition(end) - self.log_partition(start)

    def log_density(self, x: Array, alpha: Array) -> Array:
        statistic = np.stack(self.statistics(x), -1).reshape(np.shape(x) + self.shape)
        return self.log_base(x) + self.inner(alpha, statistic) - self.log_partition(alpha)
