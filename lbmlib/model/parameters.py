"""theta = (pi, rho, alpha)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lbmlib.arrays import Array
from lbmlib.families import Family, FamilyLike, get_family
from lbmlib.model.layout import Layout


@dataclass(frozen=True, init=False, eq=False)
class Parameters:
    """The parameter theta = (pi, rho, alpha) of a Latent Block Model.

    Parameters
    ----------
    pi : array of shape (g,)
        The proportions of the row groups, which sum to 1.
    rho : array of shape (m,)
        The proportions of the column groups, which sum to 1.
    alpha : array of shape (g, m)
        Each block's natural parameter. In a family with several statistics it has a third axis.

    Examples
    --------
    >>> theta = lbmlib.Parameters([0.4, 0.6], [1], [[-1], [2]])
    >>> theta.permuted([1, 0], [0]).vector().tolist()
    [0.6, 0.4, 1.0, 2.0, -1.0]
    """

    pi: Array
    rho: Array
    alpha: Array

    def __init__(self, pi: ArrayLike, rho: ArrayLike, alpha: ArrayLike) -> None:
        vars(self).update(
            pi=np.array(pi, float), rho=np.array(rho, float), alpha=np.array(alpha, float)
        )
        for name, shares in ("pi", self.pi), ("rho", self.rho):
            listed = shares.tolist()  # so few numbers are summed sooner without NumPy
            if shares.ndim != 1 or not abs(sum(listed) - 1) < 1e-9 or min(listed) < 0:
                raise ValueError(
                    f"{name} must be proportions that sum to 1, but {listed} "
                    f"sums to {shares.sum():.10g}"
                )
        if self.alpha.shape[:2] != self.groups:
            raise ValueError(
                f"alpha must have a row for each of the {self.pi.size} entries of pi and a column "
                f"for each of the {self.rho.size} of rho, but its shape is {self.alpha.shape}"
            )

    @property
    def groups(self) -> tuple[int, int]:
        """(g, m)."""
        return self.pi.size, self.rho.size

    @property
    def layout(self) -> Layout:
        """Where pi, rho and alpha lie in `vector`."""
        return Layout(*self.groups, self.alpha.shape[2:])

    @property
    def smallest_proportion(self) -> float:
        """The paper's c."""
        return float(min(self.pi.min(), self.rho.min()))

    def permuted(self, rows: ArrayLike, columns: ArrayLike) -> "Parameters":
        """theta^{s,t}: new group k is old group rows[k]."""
        s, t = np.asarray(rows), np.asarray(columns)
        return Parameters(self.pi[s], self.rho[t], self.alpha[s][:, t])

    def transposed(self) -> "Parameters":
        """The parameter of the transposed table."""
        return Parameters(self.rho, self.pi, self.alpha.swapaxes(0, 1))

    def vector(self) -> Array:
        """pi, rho and alpha end to end: in the order of `layout`."""
        return np.concatenate([self.pi, self.rho, self.alpha.ravel()])

    def from_vector(self, vector: Array) -> "Parameters":
        """The parameter of the same shape that has this `vector`."""
        return Parameters(*self.layout.split(vector))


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
