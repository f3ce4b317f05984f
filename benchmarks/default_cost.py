"""The default's CPU time, and its peak memory in copies of the table.

python benchmarks/default_cost.py
"""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
from default_choice import KINDS
from scipy import sparse
from scipy.special import expit

from lbmlib import LatentBlockModel

SMALL, DENSE, SPARSE = (154, 51), (1500, 1000), (4000, 4000)
DENSE_KINDS = "0/1", "poisson", "over-dispersed", "gaussian"
SPARSE_KINDS: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "0/1": lambda rng, u: rng.random(u.shape) < expit(u - 4.5),
    "over-dispersed": lambda rng, u: rng.negative_binomial(0.3, 1 / (1 + 0.05 * np.exp(u))),
}


def predictors(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """4 x 3 groups, with effects."""
    n, d = shape
    blocks = rng.normal(0, 0.7, (4, 3))[rng.integers(4, size=n)][:, rng.integers(3, size=d)]
    return blocks + rng.normal(0, 0.5, (n, 1)) + rng.normal(0, 0.5, d)


def seconds(x: Any) -> float:
    started = time.process_time()
    LatentBlockModel().fit(x)
    return time.process_time() - started


def report(name: str, x: Any) -> None:
    size = x.data.nbytes + x.indices.nbytes if sparse.issparse(x) else x.nbytes
    tracemalloc.start()  # it adds about a tenth to the time
    taken, peak = seconds(x), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"{name} {x.shape}: {taken:.1f} s, {peak / 1e6:.0f} MB, {peak / size:.1f} copies",
        flush=True,
    )


def main() -> None:
    rng = np.random.default_rng(0)
    tables = {
        name: kind.spoil(rng, kind.draw(rng, predictors(SMALL, rng), 0.5).astype(float))
        for name, kind in KINDS.items()
    }
    seconds(tables["poisson"])  # loads the kernels
    times = {name: round(seconds(x), 2) for name, x in tables.items()}
    slow = {name: taken for name, taken in times.items() if taken > 1}
    print(f"{SMALL}: median {np.median(list(times.values())):.2f} s; over 1 s: {slow}", flush=True)
    for name in DENSE_KINDS:
        report(name, KINDS[name].draw(rng, predictors(DENSE, rng), 0.5).astype(float))
    for name, draw in SPARSE_KINDS.items():
        report(f"sparse {name}", sparse.csr_array(draw(rng, predictors(SPARSE, rng)), dtype=float))


if __name__ == "__main__":
    main()
