"""theta = (pi, rho, alpha)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lbmlib.arrays import Array
from lbmlib.families import Family, FamilyLike, get_family


@dataclass(frozen=True, init=False, eq=False)
class Parameters:
    """Row proportions (g,), column proportions (m,) and natural parameters (g, m).

    In a family with several statistics, alpha has a third axis.
    """

    pi: Array
    rho: Array
    alpha: Array

    def __init__(self, pi: ArrayLike, rho: ArrayLike, alpha: ArrayLike) -> None:
        for name, value in ("pi", pi), ("rho", rho), ("alpha", alpha):
            object.__setattr__(self, name, np.array(value, float))
        for name, shares in ("pi", self.pi), ("rho", self.rho):
            if shares.ndim != 1 or not abs(shares.sum() - 1) < 1e-9 or shares.min() < 0:
                raise ValueError(
                    f"{name} must be proportions that sum to 1, but {shares.tolist()} "
                    f"sums to {shares.sum():.10g}"
                )
        if self.alpha.shape[:2] != self.groups:
            raise ValueError(
                f"alpha must have a row for each of the {self.pi.size} entries of pi and a column "
                f"for each of the {self.rho.size} of rho, but its shape is {self.alpha.shape}"
            )

    @property
    def groups(self) -> tuple[int, int]:
        return self.pi.size, self.rho.size

    @property
    def smallest_proportion(self) -> float:
        """The paper's c."""
        return float(min(self.pi.min(), self.rho.min()))

    def permuted(self, rows: ArrayLike, columns: ArrayLike) -> "Parameters":
        """theta^{s,t}: new group k is old group rows[k]."""
        s, t = np.asarray(rows), np.asarray(columns)
        return Parameters(self.pi[s], self.rho[t], self.alpha[s][:, t])

    def transposed(self) -> "Parameters":
        return Parameters(self.rho, self.pi, self.alpha.swapaxes(0, 1))

    def vector(self) -> Array:
        """pi, rho and alpha end to end: the order of every covariance matrix."""
        return np.concatenate([self.pi, self.rho, self.alpha.ravel()])

    def from_vector(self, vector: Array) -> "Parameters":
        g, m = self.groups
        return Parameters(vector[:g], vector[g : g + m], vector[g + m :].reshape(self.alpha.shape))


def vector_order(rows: Array, columns: Array, size: int = 1) -> Array:
    """The indices that apply permutations (..., g) and (..., m) to `Parameters.vector`."""
    g, m = rows.shape[-1], columns.shape[-1]
    blocks = (rows[..., :, None] * m + columns[..., None, :])[..., None] * size + np.arange(size)
    return np.concatenate([rows, g + columns, g + m + blocks.reshape(*rows.shape[:-1], -1)], -1)


def family_for(family: FamilyLike, theta: Parameters) -> Family:
    """The family, once theta is known to be a parameter of it."""
    family = get_family(family).sized_for(theta.alpha)
    if theta.alpha.shape[2:] != family.shape:
        raise ValueError(f"{family.name} needs alpha of shape {(*theta.groups, *family.shape)}")
    if not (inside := family.admits(theta.alpha)).all():
        row, column = np.argwhere(~inside)[0]
        ends = getattr(family, "natural_range", "")
        raise ValueError(
            f"alpha[{row}][{column}] = {theta.alpha[row, column]} is outside the natural range "
            f"of {family.name} {ends}".strip()
        )
    return family
