"""How often random valid scenarios contradict something true. It should be almost never.

Scenarios cross every one-parameter family with rare groups, near symmetry, faint blocks, unequal
sides and few or many replicates. All of the statements that apply are tested in each.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from lbmlib.study.claims import registry
from lbmlib.study.config import loading
from lbmlib.study.in_memory import evidence_of
from lbmlib.study.verdicts import CONTRADICTED, SUPPORTED

# For each family, a map from a score of about -2 to 2 to a mean; lower scores are fainter.
MEANS: dict[str, Callable[[Any], Any]] = {
    "bernoulli": lambda score: 1 / (1 + np.exp(-score)),
    "binomial": lambda score: 10 / (1 + np.exp(-score / 2)),
    "poisson": np.exp,
    "geometric": np.exp,
    "negative_binomial": np.exp,
    "exponential": np.exp,
    "gamma": np.exp,
    "gaussian_known_variance": lambda score: score,
    "gaussian_known_mean": np.exp,
    "pareto": np.exp,
}
PARETO = {
    "support": {"kind": "continuous", "low": 1},
    "natural_range": {"high": 0},
    "statistic": "log(x)",
    "log_base": "-log(x)",
    "log_partition": "-log(-alpha)",
}
KINDS = ("plain", "rare group", "near symmetry", "faint block", "weak", "symmetric")
PATHS: list[list[float]] = [[4, 2, 1], [2, 1], [2, 1.4, 1]]  # what the sides are divided by
WORK = 600  # replicates at the largest size, for variational EM with 2 x 2 groups


def scenario(index: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([seed, index])
    family, kind = list(MEANS)[index % len(MEANS)], KINDS[index // len(MEANS) % len(KINDS)]
    g, m = rng.choice([2, 2, 3, 3, 4, 5]), rng.choice([2, 2, 3, 4])
    pi, rho = rng.dirichlet(np.full(g, 8)), rng.dirichlet(np.full(m, 8))
    scores = rng.normal(size=(g, m)) * rng.uniform(0.7, 1.6)
    if kind == "rare group":
        pi[0] = rng.uniform(0.01, 0.12)
    elif kind == "faint block":
        scores[0, 0] = -rng.uniform(3, 9)
    elif kind == "weak":
        scores *= rng.uniform(0.1, 0.5)
    elif "symmetr" in kind:
        off = 10 ** rng.uniform(-3, -0.7) if kind == "near symmetry" else 0
        first = np.linspace(-1.3, 1.3, g := min(g, 3))
        scores = np.array([np.roll(first, k) for k in range(g)]) + off * rng.normal(size=(g, g))
        pi, rho = np.exp(off * rng.normal(size=(2, g)))
    n = int(10 ** rng.uniform(1.5, 2.35))
    d = int(np.clip(n * 2 ** rng.uniform(-1.5, 1.5), 16, 220))
    steps = PATHS[rng.integers(len(PATHS))]
    estimators = ["complete", "variational", "mle"][: rng.choice([1, 2, 3, 3])]
    cost = {1: 0.2, 2: 1, 3: 2}[len(estimators)] * np.sqrt(pi.size * rho.size / 4)
    replicates = int(WORK / cost)
    return {
        "description": kind,
        "family": family,
        "pi": (pi / pi.sum()).tolist(),
        "rho": (rho / rho.sum()).tolist(),
        "mean": MEANS[family](scores).tolist(),
        "sizes": [[int(n / step), int(d / step)] for step in steps],
        "estimators": estimators,
        "replicates": replicates,
        "smaller_replicates": replicates // 4,
        "probe_replicates": 20,
    }


def verdicts(indices: range, seed: int, **changes: int) -> Iterator[pd.DataFrame]:
    for index in indices:
        written = {"seed": seed, "families": {"pareto": PARETO}} | changes
        written["scenarios"] = {f"s{index}": scenario(index, seed)}
        [design] = loading.designs(loading.validated(written), registry.statements())
        yield registry.at_largest_size(registry.judge_scenario(evidence_of(design, probed=True)))


def wrong(rows: pd.DataFrame) -> pd.DataFrame:
    """True statements that are contradicted, and false ones that are supported."""
    return rows[rows.verdict.isin([SUPPORTED, CONTRADICTED]) & (rows.verdict != rows.expected)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    checks, scenarios = Counter[str](), Counter[str]()
    for rows in verdicts(range(options.first, options.first + options.count), options.seed):
        checks.update(rows.verdict[rows.expected == SUPPORTED])
        scenarios.update(set((found := wrong(rows)).verdict))
        if len(found):
            print(found[[*registry.VERDICT_COLUMNS, "allowance"]].to_string(), flush=True)
        print(rows.scenario.iloc[0], end=" ", file=sys.stderr, flush=True)
    print(f"Checks of true statements: {dict(checks)}")
    print(f"Of {options.count} scenarios, {scenarios[CONTRADICTED]} contradict something true,")
    print(f"and {scenarios[SUPPORTED]} support something false.")


if __name__ == "__main__":
    main()
