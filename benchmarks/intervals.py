"""What `to_dataset()` adds to a fit's CPU time, over fresh parameters: the median and the worst.

python benchmarks/intervals.py [--tables 7]
"""

import argparse
import time

import numpy as np

from lbmlib import LatentBlockModel

DRAWS = {
    "bernoulli": lambda rng, means: rng.binomial(1, means),
    "poisson": lambda rng, means: rng.poisson(4 * means),
    "gaussian": lambda rng, means: rng.normal(2 * means),
}


def seconds(family: str, shape: tuple[int, int], groups: int, rng: np.random.Generator) -> list:
    """Of the fit, and of its dataset. Each is the best of three, so that no import is counted."""
    z, w = (rng.integers(groups, size=count) for count in shape)
    x = 1.0 * DRAWS[family](rng, rng.uniform(0.1, 0.9, (groups, groups))[z][:, w])
    clocks = []
    for _ in range(3):
        began, model = time.process_time(), LatentBlockModel(groups, groups, family).fit(x)
        fitted, _ = time.process_time(), model.to_dataset()
        clocks.append([fitted - began, time.process_time() - fitted])
    return list(np.min(clocks, 0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=7)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    print("| table | family | fit, ms | intervals, ms | the worst | ratio | the worst |")
    for shape, groups in ((154, 51), 4), ((2000, 1000), 3), ((5000, 2000), 6), ((50_000, 40), 3):
        for family in DRAWS:
            fits, added = 1000 * np.transpose(
                [seconds(family, shape, groups, rng) for _ in range(options.tables)]
            )
            ratios = added / fits
            figures = np.median(fits), np.median(added), added.max(), np.median(ratios), max(ratios)
            print(f"| {shape} | {family} |", *(f"{value:.3g} |" for value in figures), flush=True)
