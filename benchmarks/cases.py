"""The matrices that the benchmarks share, and the yardstick for a fit's quality."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import lbmlib
from lbmlib.arrays import Array, one_hot
from lbmlib.inference.cells import cells_for
from lbmlib.inference.variational.search import Fit, polish
from lbmlib.model.simulation import Sample

if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
    raise SystemExit(
        "Set OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1: every figure is for one thread."
    )

# For each shape: n, d, g, m, the ratio of successive proportions, and the spread of the means in
# standard deviations of a cell.
SHAPES = {
    "small": (100, 100, 3, 3, 1, 0.65),
    "mid": (500, 300, 4, 3, 1, 0.35),
    "large": (2000, 1000, 5, 4, 1, 0.22),
    "hard": (300, 200, 6, 6, 0.65, 0.5),
    "sparse": (10000, 5000, 3, 4, 1, 0.08),
}
CENTRES = {"bernoulli": (0.45, 0.5), "poisson": (2, 2**0.5), "gaussian": (0, 1)}  # mean and sd


class Case(NamedTuple):
    case: str
    family: str
    n: int
    d: int
    pi: list[float]
    rho: list[float]
    mean: list[list[float]]

    @property
    def groups(self) -> tuple[int, int]:
        return len(self.pi), len(self.rho)

    @property
    def our_family(self) -> str:
        return self.family.replace("gaussian", "gaussian_known_variance")

    def draw(self, seed: int) -> Sample:
        family = lbmlib.get_family(self.our_family)
        theta = lbmlib.Parameters(self.pi, self.rho, family.natural(self.mean))
        x, z, w = lbmlib.simulate(family, theta, self.n, self.d, seed)
        return Sample(sparse.csr_array(x) if "sparse" in self.case else x, z, w)

    def fit_from(self, x: Any, rows: Array, columns: Array, ascend: bool = True) -> Fit:
        return em_from(x, self.our_family, rows, columns, ascend)


def em_from(x: Any, family: Any, rows: Array, columns: Array, ascend: bool = True) -> Fit:
    """EM from anyone's labels or, without `ascend`, the ELBO of the labels as they are."""
    z, w = (np.unique(labels, return_inverse=True)[1] for labels in (rows, columns))
    memberships = one_hot(z, z.max() + 1), one_hot(w, w.max() + 1)
    return (polish if ascend else Fit.at)(cells_for(x, family), *memberships)


def read_cases(path: Path) -> list[Case]:
    return [Case(**case) for case in json.loads(path.read_text(encoding="utf-8"))]


def fresh_cases(seed: int) -> list[Case]:
    """Each shape in each family, with block means drawn uniformly and not screened."""
    rng, cases = np.random.default_rng(seed), []
    for shape, (n, d, g, m, ratio, spread) in SHAPES.items():
        centres = {"bernoulli": (0.02, 0.14)} if shape == "sparse" else CENTRES
        for family, (centre, sd) in centres.items():
            pi, rho = (ratio ** np.arange(k) / (ratio ** np.arange(k)).sum() for k in (g, m))
            mean = centre + sd * spread * rng.uniform(-1, 1, (g, m))
            cases.append(Case(f"{family}_{shape}", family, n, d, [*pi], [*rho], mean.tolist()))
    return cases


def timed(work: Callable[[], Any], runs: int = 5) -> tuple[float, Any]:
    """The median CPU seconds of a few runs, and the last result."""
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return float(np.median(seconds)), result
