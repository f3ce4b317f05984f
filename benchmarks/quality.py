"""How often a fit's ELBO is within 0.5 of, or above, that of EM from the true labels.

Every matrix has block means of its own, drawn afresh.
"""

import argparse
from collections import defaultdict

import numpy as np
from cases import fresh_cases, timed

import lbmlib

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--first-seed", type=int, default=1000)
parser.add_argument("--matrices", type=int, default=100, help="a tenth as many for large shapes")
options = parser.parse_args()

results = defaultdict(list)
for index in range(options.matrices):
    for case in fresh_cases(seed := options.first_seed + index):
        if case.n < 2000 or index % 10 == 0:
            x, z, w = case.draw(seed)
            model = lbmlib.LatentBlockModel(*case.groups, family=case.our_family, random_state=0)
            seconds, _ = timed(lambda: model.fit(x), runs=1)  # noqa: B023
            reached = model.elbo_ > case.fit_from(x, z, w).elbo - 0.5
            results[case.case.split("_")[1]].append((reached, seconds))

print("| shape | matrices | reached | median ms |\n|---|---|---|---|")
for shape, runs in {**results, "all": sum(results.values(), [])}.items():
    hits, times = np.transpose(runs)
    print(f"| {shape} | {len(runs)} | {hits.mean():.1%} | {1000 * np.median(times):.3g} |")
