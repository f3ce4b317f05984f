"""Whether the particle filter's standard error is honest, on tables that can be summed exactly.

Each table has block means of its own. It is scored at the truth, and at an unrelated parameter.
"""

import argparse
import warnings

import numpy as np

import lbmlib

SIZE, GROUPS = (30, 12), 3  # 3^12 labellings
FAMILIES = ("bernoulli", "poisson", "gaussian_known_variance")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--matrices", type=int, default=150)
options = parser.parse_args()
rng = np.random.default_rng(0)


def parameter() -> lbmlib.Parameters:
    pi, rho = rng.dirichlet(np.full(GROUPS, 5), 2)
    return lbmlib.Parameters(pi, rho, rng.normal(size=(GROUPS, GROUPS)))


errors: dict[str, list[float]] = {"the truth": [], "an unrelated parameter": []}
warnings.simplefilter("ignore")  # a result that did not converge still has a standard error
for index in range(options.matrices):
    family, truth = FAMILIES[index % len(FAMILIES)], parameter()
    x = lbmlib.simulate(family, truth, *SIZE, rng).x
    for found, theta in zip(errors.values(), (truth, parameter()), strict=True):
        exact = lbmlib.log_likelihood(x, family, theta, exact=True)
        estimate = lbmlib.log_likelihood(x, family, theta, rng, exact=False)
        found.append(abs(estimate.value - exact.value) / estimate.standard_error)

print("| scored at | matrices | off by over 2 SE | off by over 4 SE |\n|---|---|---|---|")
for name, found in errors.items():
    print(f"| {name} | {len(found)} | {sum(np.greater(found, 2))} | {sum(np.greater(found, 4))} |")
