"""The verdict on Proposition 3.1 when the errors of a real study are made to follow a false law."""

import argparse
from collections import Counter
from collections.abc import Callable

import numpy as np

from lbmlib.arrays import Array
from lbmlib.study.claims import law, registry
from lbmlib.study.claims.summary import standings
from lbmlib.study.config import loading
from lbmlib.study.evidence import Evidence
from lbmlib.study.in_memory import evidence_of

SCENARIO = {
    "family": "poisson",
    "pi": [0.4, 0.6],
    "rho": [0.35, 0.65],
    "mean": [[4.4, 2.2], [2.3, 3.6]],
    "sizes": [[20, 20], [40, 40], [80, 80]],
    "estimators": ["complete"],
    "statements": ["prop-3.1"],
}
SHARES = np.array([1 / 4, 1 / 2, 1])[:, None, None]  # of the largest side
# Each spoils whitened errors (size, replicate, coordinate).
LAWS: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "true": lambda z, rng: z,
    **{name: fault.spoil for name, fault in law.FAULTS.items()},
    "one variance × 1.2": lambda z, rng: z * np.sqrt([1, 1, 1, 1, 1, 1.2]),
    "one bias of 0.15": lambda z, rng: z + np.array([0, 0, 0, 0, 0, 0.15]),
    "skewness 1": lambda z, rng: (z + (z**2 - 1) / 6) / np.sqrt(1 + 1 / 18),
    "rate n^−0.4": lambda z, rng: z * SHARES ** np.array([0.1, 0.1, 0.2, 0.2, 0.2, 0.2]),
}


class Spoiled(Evidence):
    def __init__(self, true: Evidence, spoil: Callable, rng: np.random.Generator) -> None:
        super().__init__(true.estimates)
        self._errors = self.unwhiten(spoil(self.whiten(true.errors("complete")), rng))

    def errors(self, estimator: str) -> Array:
        return self._errors


def verdicts(seed: int, replicates: int) -> dict[str, str]:
    """With two replicates at each smaller size for five at the largest, as by default."""
    counts = {"replicates": replicates, "smaller_replicates": 2 * replicates // 5}
    written = {"seed": seed, "scenarios": {"laws": SCENARIO | counts}}
    [design] = loading.designs(loading.validated(written), registry.statements())
    true, rng, found = evidence_of(design), np.random.default_rng(seed), {}
    for name, spoil in LAWS.items():
        checks = registry.at_largest_size(registry.judge_scenario(Spoiled(true, spoil, rng)))
        found[name] = standings(checks)[0].verdict
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--replicates", type=int, default=10_000)
    options = parser.parse_args()
    runs = [verdicts(seed, options.replicates) for seed in range(options.seeds)]
    for name in LAWS:
        print(f"{name:30}", dict(Counter(run[name] for run in runs)))


if __name__ == "__main__":
    main()
