"""CPU seconds of `lbmlib fit` on a small table, report included, here and in another checkout.

python benchmarks/command.py OTHER_CHECKOUT [--runs 5]
"""

import argparse
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

DRAWS = {
    "bernoulli": lambda rng, u: rng.binomial(1, expit(u)),
    "poisson": lambda rng, u: rng.poisson(np.exp(u)),
    "gaussian": lambda rng, u: rng.normal(u),
    "negative_binomial": lambda rng, u: rng.negative_binomial(3, 3 / (3 + np.exp(u))),
    "binomial --constant trials=20": lambda rng, u: rng.binomial(20, expit(u)),
}
SHAPE = 150, 50


def seconds(checkout: Path, table: Path, family: str) -> float:
    command = [sys.executable, "-m", "lbmlib.cli", "fit", table.name, "--family", *family.split()]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with TemporaryDirectory() as out:
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        command += ["--out", out]
        subprocess.run(command, cwd=table.parent, env=environment, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--runs", type=int, default=5, help="each on a table of its own")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    checkouts = {"here": Path(__file__).parents[1], "other": options.other}
    with TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        for family, draw in DRAWS.items():
            times = []
            for _ in range(options.runs):
                z, w = (rng.integers(3, size=size) for size in SHAPE)
                cells = pd.DataFrame(draw(rng, rng.normal(size=(3, 3))[z][:, w]))
                cells.add_prefix("site", axis=0).add_prefix("species").to_csv(table)
                times.append([seconds(checkout, table, family) for checkout in checkouts.values()])
            here, other = np.median(times, 0)
            print(f"{family}: {here:.2f} s here, {other:.2f} s there, ratio {here / other:.2f}")


if __name__ == "__main__":
    main()
