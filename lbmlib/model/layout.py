"""Where pi, rho and alpha lie in the parameter vector, and so in every covariance matrix."""

import math
from dataclasses import dataclass

import numpy as np

from lbmlib.arrays import Array


@dataclass(frozen=True)
class Layout:
    """pi (g entries), rho (m entries), then alpha block by block, row by row.

    `shape` is that of one block's alpha: () in the paper's families.
    """

    g: int
    m: int
    shape: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """P, the length of the vector."""
        return self.g + self.m + self.g * self.m * math.prod(self.shape)

    @property
    def pi(self) -> slice:
        return slice(0, self.g)

    @property
    def rho(self) -> slice:
        return slice(self.g, self.g + self.m)

    @property
    def proportions(self) -> slice:
        return slice(0, self.rho.stop)

    @property
    def alpha(self) -> slice:
        return slice(self.rho.stop, self.size)

    @property
    def blocks(self) -> Array:
        """The positions of each block's parameters: (g, m, parameters of a block)."""
        return np.arange(self.size)[self.alpha].reshape(self.g, self.m, -1)

    @property
    def free(self) -> Array:
        """Every position but those of the last pi and the last rho, which the others fix."""
        return np.delete(np.arange(self.size), [self.pi.stop - 1, self.rho.stop - 1])

    @property
    def names(self) -> list[str]:
        """pi[0], ..., rho[0], ..., alpha[0, 0], ..."""
        shapes = {"pi": (self.g,), "rho": (self.m,), "alpha": (self.g, self.m, *self.shape)}
        return [f"{name}{list(at)}" for name, shape in shapes.items() for at in np.ndindex(shape)]

    def split(self, vectors: Array) -> tuple[Array, Array, Array]:
        """Vectors (..., P) as pi (..., g), rho (..., m) and alpha (..., g, m, *shape)."""
        alpha = vectors[..., self.alpha].reshape(*vectors.shape[:-1], self.g, self.m, *self.shape)
        return vectors[..., self.pi], vectors[..., self.rho], alpha

    def block_covariances(self, covariances: Array) -> Array:
        """From matrices (..., P, P), each block's own: (..., g, m, size, size)."""
        return covariances[..., self.blocks[..., :, None], self.blocks[..., None, :]]

    def order(self, rows: Array, columns: Array) -> Array:
        """The positions (..., P) that turn theta into theta^{s,t}, for s (..., g), t (..., m)."""
        blocks = self.blocks[rows[..., :, None], columns[..., None, :]]
        alpha = blocks.reshape(*rows.shape[:-1], -1)
        return np.concatenate([rows, self.rho.start + columns, alpha], -1)
