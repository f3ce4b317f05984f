"""A search with one cell covariate, beside that of R's blockmodels: coefficients and CPU time.

python benchmarks/covariates.py [FAMILY...]     # needs Rscript, with blockmodels installed
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.special import expit

from lbmlib import LatentBlockModel

CASES = [
    ("poisson", 100, 80),
    ("gaussian", 100, 80),
    ("poisson", 300, 200),
    ("bernoulli", 40, 30),
    ("bernoulli", 70, 50),
]
COEFFICIENT = 0.5


def draw(family: str, n: int, d: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    y = rng.normal(size=(n, d))
    blocks = np.array([[1, -0.5], [-0.6, 0.8], [1.2, 1.3]])
    u = blocks[rng.integers(3, size=n)][:, rng.integers(2, size=d)] + COEFFICIENT * y
    draws = {"poisson": rng.poisson(np.exp(u)), "bernoulli": rng.binomial(1, expit(u))}
    return draws.get(family, rng.normal(u)), y


def theirs(family: str, x: np.ndarray, y: np.ndarray) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/x", x)
        np.savetxt(f"{folder}/y", y)
        script = str(Path(__file__).with_suffix(".R"))
        command = ["Rscript", script, family, f"{folder}/x", f"{folder}/y"]
        return [float(word) for word in subprocess.check_output(command).split()[-4:]]


def main() -> None:
    for seed, (family, n, d) in enumerate(CASES):
        if family not in (sys.argv[1:] or [family]):
            continue
        x, y = draw(family, n, d, np.random.default_rng(seed))
        for _ in range(2):  # the first call loads the kernels
            started = time.process_time()
            model = LatentBlockModel(family=family).fit(x, covariates={"y": y})
            seconds = time.process_time() - started
        their_seconds, g, m, their_coefficient = theirs(family, x, y)
        print(
            f"{family} {n} x {d}: {model.n_row_clusters_} x {model.n_column_clusters_} groups and "
            f"{model.to_dataset()['coefficient'].item():.5f} in {seconds:.3f} s; blockmodels "
            f"{g:.0f} x {m:.0f} and {their_coefficient:.5f} in {their_seconds:.1f} s "
            f"({their_seconds / seconds:.0f} times)",
            flush=True,
        )


if __name__ == "__main__":
    main()
