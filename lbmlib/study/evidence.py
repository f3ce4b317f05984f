"""A scenario's results, read along its path of sizes."""

from functools import cached_property
from pathlib import Path

import numpy as np
import xarray as xr

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.covariance import theoretical_covariance
from lbmlib.io.netcdf import open_lazily
from lbmlib.model.size import Obstacles
from lbmlib.model.symmetry import count_symmetries
from lbmlib.study.config.design import Design
from lbmlib.study.prospects import Prospects, leaves_theory

SETTLED = 0.01  # nats: more than EM leaves ungained when it stops


class Evidence:
    """Arrays from here have the sizes on their first axis, smallest first, and then replicates.

    A smaller size may have fewer replicates, and is then padded with NaN: `cut` takes that off.
    """

    def __init__(
        self,
        estimates: xr.Dataset,
        measures: xr.Dataset | None = None,
        probes: xr.Dataset | None = None,
    ) -> None:
        self.estimates, self.measures, self.probes = estimates, measures, probes
        self.design = Design.from_json(estimates.attrs["design"])
        self.sizes, self.family = np.array(self.design.sizes), self.design.fit_family
        self.thetas = [self.design.target(size) for size in self.design.sizes]
        self.truth = np.array([theta.vector() for theta in self.thetas])
        self.counts = np.array([self.design.replicates_at(*size) for size in self.design.sizes])
        self.layout = layout = self.thetas[-1].layout
        self.free = layout.free
        parts = {"pi": layout.pi, "rho": layout.rho, "alpha": layout.alpha}
        # A single group has the proportion 1, which is not estimated.
        self.parts = {
            name: at for name, at in parts.items() if name == "alpha" or at.stop - at.start > 1
        }
        n, d = self.sizes.T
        self.rates = {"pi": n, "rho": d, "alpha": n * d}
        # Where the path's sizes are on the datasets' n and d.
        self.cells = estimates.indexes["n"].get_indexer(n), estimates.indexes["d"].get_indexer(d)

    @classmethod
    def read(cls, folder: Path) -> "Evidence":
        """From a scenario's folder of results."""
        files = (folder / f"{kind}.nc" for kind in ("estimates", "covariance", "probes"))
        return cls(*(open_lazily(file) for file in files if file.exists()))

    def along(self, name: str, estimator: str) -> Array:
        source = (
            self.estimates if name in self.estimates or self.measures is None else self.measures
        )
        # Cell by cell, since the rest of the rectangle (n, d) is empty and may be large.
        variable, at = source[name].variable, source.indexes["estimator"].get_loc(estimator)
        return np.array([variable[at, n, d].values for n, d in zip(*self.cells, strict=True)])

    def cut(self, values: Array) -> list[Array]:
        """Each size's own replicates, from an array (size, replicate, ...)."""
        return [at_size[:count] for at_size, count in zip(values, self.counts, strict=True)]

    def probed(self, name: str) -> Array:
        assert self.probes is not None, "the statement must name the probe that it reads"
        return self.probes[name].values

    def errors(self, estimator: str) -> Array:
        """Estimate minus truth: (size, replicate, parameter)."""
        parts = [self.along(name, estimator) for name in ("pi", "rho", "alpha")]
        vectors = np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], -1)
        return vectors - self.truth[:, None]

    @cached_property
    def theory(self) -> Array:
        """The covariance that Proposition 3.1 gives: (size, parameter, parameter)."""
        pairs = zip(self.thetas, self.design.sizes, strict=True)
        return np.array(
            [theoretical_covariance(self.family, theta, *size) for theta, size in pairs]
        )

    @cached_property
    def _roots(self) -> Array:
        return np.linalg.cholesky(self.theory[:, self.free[:, None], self.free])

    def whiten(self, errors: Array) -> Array:
        """Errors in coordinates where the theory makes them independent N(0, 1)."""
        return np.linalg.solve(self._roots, errors[..., self.free].mT).mT

    def unwhiten(self, points: Array) -> Array:
        """The inverse of `whiten`, for points (..., free) common to all sizes."""
        return points @ np.linalg.solve(self._roots, self.theory[:, self.free])

    def gap(self, estimator: str, other: str = "complete") -> Array:
        """The distance between two estimators, in standard errors: (size, replicate)."""
        return np.linalg.norm(self.whiten(self.errors(estimator) - self.errors(other)), axis=-1)

    def mislabelled(self, estimator: str = "variational") -> Array:
        return self.along("mislabelled_rows", estimator) + self.along(
            "mislabelled_columns", estimator
        )

    @cached_property
    def symmetries(self) -> int:
        return count_symmetries(self.thetas[-1])

    @cached_property
    def missed_optima(self) -> Array:
        """At each size, the share of variational fits that are surely not the maximiser.

        The ELBO at the true labels is the complete likelihood, so the maximum is at least that.
        """
        if not {"complete", "variational"} <= set(self.design.estimators):
            return np.zeros(len(self.sizes))
        reached, complete = (self.along("objective", name) for name in ("variational", "complete"))
        return (reached < complete - SETTLED - 1e-12 * np.abs(complete)).sum(1) / self.counts

    @cached_property
    def prospects(self) -> Prospects:
        return Prospects(self.design)

    @cached_property
    def obstacles(self) -> list[Obstacles]:
        """What keeps each size from the limit. A missed optimum counts as a wrong label."""
        expected = (self.prospects.at(*size) for size in self.design.sizes)
        return [
            found._replace(wrong_rows=found.wrong_rows + missed)
            for found, missed in zip(expected, self.missed_optima, strict=True)
        ]

    @cached_property
    def predicted_mislabelled(self) -> Array:
        """The wrong rows and columns that theory expects at each size."""
        return np.array([self.prospects.at(*size).wrong for size in self.design.sizes])

    @cached_property
    def leaves_theory(self) -> bool:
        return leaves_theory(self.design)
