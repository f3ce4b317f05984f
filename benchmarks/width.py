"""Every feature through Python and the command line: time, scaling and memory."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cases import timed
from scipy import sparse

import lbmlib
from lbmlib.families.catalogue import built_in

rng = np.random.default_rng(0)
NO_SAMPLER = {
    "support": {"kind": "continuous", "low": 0},
    "natural_range": {"high": 0},
    "log_base": "-1/(2*x) - log(2*pi*x**3)/2",
    "log_partition": "-sqrt(-2*alpha)",
}


def parameters(family: Any, g: int, m: int) -> Any:
    mean = rng.permuted(np.linspace(0.2, 0.8, g * m)).reshape(g, m)
    return lbmlib.Parameters(
        np.full(g, 1 / g), np.full(m, 1 / m), lbmlib.get_family(family).natural(mean)
    )


def table(family: Any, n: int, d: int, g: int = 3, m: int = 3) -> Any:
    return lbmlib.simulate(family, parameters(family, g, m), n, d, rng).x


def fit(x: Any, family: Any, g: int | None = 3, m: int | None = 3, **more: Any) -> Any:
    return lbmlib.LatentBlockModel(g, m, family=family, random_state=0, **more).fit(x)


def peak(work: Callable[[], Any]) -> float:
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def with_missing(x: Any) -> Any:
    return np.where(rng.random(x.shape) < 0.1, np.nan, x)


def fits() -> None:
    """Each model at two sizes, the second with ten times the cells."""
    own = lbmlib.get_family(NO_SAMPLER)
    models: dict[str, tuple[Any, ...]] = {name: (name, name, np.asarray, {}) for name in built_in()}
    models |= {
        "YAML family": (own, own, np.asarray, {}),
        "gaussian": ("gaussian_known_variance", "gaussian", np.asarray, {}),
        "categorical, 4 levels": ("poisson", "categorical", partial(np.minimum, 3), {}),
        "10% missing": ("poisson", "poisson", with_missing, {}),
        "degree-corrected": ("poisson", "poisson", np.asarray, {"degree_corrected": True}),
    }
    print("| model | 500 × 400, ms | 2000 × 1000, ms | its peak / matrix |")
    print("|---|---|---|---|")
    for name, (drawn, fitted, change, more) in models.items():
        theta, seconds = parameters(drawn, 3, 3), []
        for size in (500, 400), (2000, 1000):
            x = change(lbmlib.simulate(drawn, theta, *size, rng).x)
            seconds.append(timed(work := partial(fit, x, fitted, **more))[0])
        print(
            "|", name, *(f"| {1000 * s:.3g}" for s in seconds), f"| {peak(work) / x.nbytes:.1f} |"
        )


def command(*arguments: Any) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "lbmlib.cli", *map(str, arguments)], check=True, capture_output=True
    )
    return time.perf_counter() - start


def huge() -> Any:
    """1,000,000 x 50,000 counts with 20 million non-zeros: 3 x 4 blocks, by thinning."""
    n, d, rates = 1_000_000, 50_000, rng.permuted(np.linspace(0.05, 1, 12)).reshape(3, 4)
    i, j = (rng.integers(side, size=38_100_000, dtype=np.int32) for side in (n, d))
    kept = rng.random(i.size) < rates[i % 3, j % 4]
    return sparse.csr_array((np.ones(kept.sum()), (i[kept], j[kept])), (n, d))


def features(folder: Path) -> None:
    theta, narrow = parameters("bernoulli", 3, 3), parameters("bernoulli", 3, 2)
    square, thin = (
        lbmlib.simulate("bernoulli", t, *size, rng).x
        for t, size in ((theta, (200, 200)), (narrow, (100, 20)))
    )
    own, large = lbmlib.get_family(NO_SAMPLER), table("poisson", 2000, 1000)
    np.savetxt(folder / "large.csv", large, "%d", ",")
    np.savetxt(folder / "small.csv", large[:60, :40], "%d", ",")
    sparse.save_npz(folder / "huge.npz", huge(), compressed=False)
    in_python = {
        "fit, 100,000 × 20": partial(fit, table("poisson", 100_000, 20), "poisson"),
        "fit, 20 × 100,000": partial(fit, table("poisson", 20, 100_000), "poisson"),
        "fit, 2000 × 1000, 20 × 20 groups": partial(
            fit, table("poisson", 2000, 1000, 20, 20), "poisson", 20, 20
        ),
        "choosing the groups, 2000 × 1000": partial(fit, large, "poisson", None, None),
        "simulating without a sampler, 2000 × 1000": partial(table, own, 2000, 1000),
        "likelihood, 200 × 200, 3 × 3 groups": partial(
            lbmlib.log_likelihood, square, "bernoulli", theta, 0
        ),
        "exact likelihood, 100 × 20, 3 × 2 groups": partial(
            lbmlib.log_likelihood, thin, "bernoulli", narrow
        ),
        "MLE, 200 × 200, 3 × 3 groups": partial(
            lbmlib.maximum_likelihood, square, "bernoulli", 3, 3, 0
        ),
        "#Sym at g = m = 12, with 12! symmetries": partial(
            lbmlib.count_symmetries, lbmlib.Parameters([1 / 12] * 12, [1 / 12] * 12, np.eye(12))
        ),
        "reading a 2000 × 1000 CSV": partial(lbmlib.read_table, folder / "large.csv"),
    }
    print("\n| work | seconds |\n|---|---|")
    for name, work in in_python.items():
        print(f"| {name} | {timed(work, runs=3)[0]:.2g} |", flush=True)
    print(
        "\n".join(f"| `lbmlib {word}` | {command(word):.2g} |" for word in ("--help", "families"))
    )
    for name, file, groups in (
        ("60 × 40 CSV", "small.csv", []),
        ("2000 × 1000 CSV", "large.csv", []),
        (
            "1,000,000 × 50,000, 20 million non-zeros, 3 × 4 groups",
            "huge.npz",
            ["--row-clusters=3", "--column-clusters=4"],
        ),
    ):
        seconds = command(
            "fit", folder / file, "--family=poisson", *groups, "--out", folder / "fit"
        )
        print(f"| `lbmlib fit` with its report, {name} | {seconds:.2g} |", flush=True)


fits()
with tempfile.TemporaryDirectory() as scratch:
    features(Path(scratch))
