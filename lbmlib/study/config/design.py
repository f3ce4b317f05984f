"""A checked scenario as plain data: all that a job needs to know."""

import json
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family
from lbmlib.families.catalogue import family_from_data
from lbmlib.model.parameters import Parameters

MATRIX = ("parameter", "other_parameter")
Size = tuple[int, int]


@dataclass(frozen=True)
class Design:
    name: str
    seed: int
    family_data: dict[str, Any]
    fit_family_data: dict[str, Any] | None
    sizes: list[Size]  # smallest first
    thetas: list[list[Any]]  # [pi, rho, alpha]: one for each size if they drift, else one
    estimators: list[str]
    missing: float = 0  # at the largest size
    missing_by_size: list[float] | None = None  # if it drifts
    degree_spread: float = 0
    coefficient: float | None = None
    outliers: float = 0
    estimate: list[str] = field(default_factory=list)
    functions: dict[str, str] = field(default_factory=dict)  # the estimators that are the user's
    fit_groups: list[int] | Literal["icl"] | None = None  # if not the true numbers
    sampler_replicates: int = 0  # of each size, that also get the sampler's intervals
    point: dict[str, float] = field(default_factory=dict)  # of a sweep, which `name` ends with
    # The rest changes no replicate's numbers.
    replicates: int = 0  # at the largest size
    smaller_replicates: int | None = None  # at the others, if fewer
    probe_replicates: int = 0
    grid: bool = False
    statements: list[str] | None = None
    description: str = ""
    config: dict[str, Any] = field(default_factory=dict)  # as the user wrote it

    @classmethod
    def from_json(cls, text: str) -> "Design":
        fields = json.loads(text, parse_constant=lambda _: None)  # 0.1.0 wrote Infinity for null
        return cls(**fields | {"sizes": [tuple(size) for size in fields["sizes"]]})

    def to_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"), allow_nan=False)

    def for_probes(self) -> "Design":
        """Without what the probes do not depend on, so that changing that reruns none."""
        fewer = replace(self, estimators=[], replicates=0, smaller_replicates=None)
        fewer = replace(fewer, sampler_replicates=0)
        return replace(
            fewer, functions={}, fit_groups=None, statements=None, description="", config={}
        )

    def replicates_at(self, n: int, d: int) -> int:
        if (n, d) == self.sizes[-1] or self.smaller_replicates is None:
            return self.replicates
        return min(self.smaller_replicates, self.replicates)

    def at(self, n: int, d: int) -> "Design":
        """Likewise, only what the replicates at one size depend on."""
        theta = self.thetas[self.sizes.index((n, d)) if self.drifts else 0]
        one_size = replace(self.for_probes(), sizes=[(n, d)], thetas=[theta], grid=False)
        fitting = replace(one_size, functions=self.functions, fit_groups=self.fit_groups)
        missing = self.missing_at(n, d)
        return replace(
            fitting,
            estimators=self.estimators,
            missing=missing,
            missing_by_size=None,
            probe_replicates=0,
            sampler_replicates=self.sampler_replicates * ("variational" in self.estimators),
        )

    def cells(self) -> list["Design"]:
        """What is fitted and stored together: at each size, our estimators, then each function."""
        ours = [name for name in self.estimators if name not in self.functions]
        parts = [replace(self, estimators=ours, functions={})] if ours else []
        for name, source in self.functions.items():
            parts.append(replace(self, estimators=[name], functions={name: source}))
        return [part.at(*size) for size in self.sizes for part in parts]

    @property
    def modules(self) -> list[str]:
        """Those of `estimators` that fitting imports by name."""
        names = ["function" if name in self.functions else name for name in self.estimators]
        names += ["sampler"] * bool(self.sampler_replicates)
        return names + ["choice"] * (self.fit_groups == "icl") + ["regression"] * self.is_regression

    @property
    def is_regression(self) -> bool:
        """Whether more than groups and blocks is fitted. Poisson's effects are just the margins."""
        linked = self.degree_spread and not self.family.takes_degree_correction
        return bool(linked or self.estimate or self.outliers or self.coefficient is not None)

    def covariate(self, rng: Callable[[str], np.random.Generator]) -> Array:
        """A replicate's covariate, which the simulation and the fit draw from the same stream."""
        return rng("covariate").standard_normal(self.sizes[-1])

    @property
    def scenario(self) -> str:
        """The name in the config, which all the points of a sweep share."""
        return self.name.partition("@")[0]

    def missing_at(self, n: int, d: int) -> float:
        """Off the path, a drifting share is held at its last."""
        if self.missing_by_size and (n, d) in self.sizes:
            return self.missing_by_size[self.sizes.index((n, d))]
        return self.missing

    @cached_property
    def family(self) -> Family:
        return family_from_data(self.family_data)

    @cached_property
    def fit_family(self) -> Family:
        return family_from_data(self.fit_family_data) if self.fit_family_data else self.family

    @property
    def drifts(self) -> bool:
        return len(self.thetas) > 1

    @property
    def groups(self) -> tuple[int, int]:
        return len(self.thetas[0][0]), len(self.thetas[0][1])

    @property
    def is_in_paper(self) -> bool:
        """Whether the paper's model is the one simulated and the one fitted."""
        misfitted = self.fit_family_data or self.fit_groups
        extended = self.missing or self.missing_by_size or self.degree_spread or misfitted
        return not (extended or self.is_regression) and "curves" in self.family_data

    def theta(self, size: Size | None = None) -> Parameters:
        """The truth at a size; by default, at the largest."""
        return Parameters(*self.thetas[self.sizes.index(size) if size and self.drifts else -1])

    def target(self, size: Size | None = None) -> Parameters:
        """What the fitted family should find: the truth, or its parameter with the true means."""
        theta = self.theta(size)
        if not self.fit_family_data:
            return theta
        return Parameters(
            theta.pi, theta.rho, self.fit_family.natural(self.family.mean(theta.alpha))
        )

    def rng(self, purpose: str, *indices: int) -> np.random.Generator:
        """A stream of its own for each purpose, size and replicate, whichever job asks.

        The points of a sweep share their streams: common random numbers.
        """
        key = (zlib.crc32(self.scenario.encode()), zlib.crc32(purpose.encode()), *indices)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
