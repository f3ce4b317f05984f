"""This checkout against another of lbmlib, on the same fresh tables, through the public interface.

Every table has block parameters of its own, and the families take turns. The two versions take
turns too, a few tables at a time, so that a busy machine slows both alike.
"""

import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cases import em_from

import lbmlib

RAYLEIGH = {
    "support": {"kind": "continuous", "low": 0},
    "natural_range": {"high": 0},
    "statistic": "x**2",
    "log_base": "log(x)",
    "log_partition": "-log(-2*alpha)",
}
# Each family, with the alpha about which its blocks are drawn.
CENTRES: list[tuple[Any, Any]] = [
    ("bernoulli", -0.2),
    ("binomial", 0),
    ("poisson", 0.7),
    ("geometric", -0.5),
    ("negative_binomial", -0.7),
    ("exponential", -1),
    ("gamma", -1),
    ("gaussian_known_variance", 0),
    ("gaussian_known_mean", -0.5),
    (RAYLEIGH, -0.5),
    ("gaussian", [0, -0.5]),
    ("categorical", [0, 0]),
]
OURS = lbmlib.get_family(RAYLEIGH)
TURN = 12  # tables


class Work(NamedTuple):
    task: str  # a function of timed_calls.py
    n: int
    d: int
    g: int
    m: int
    spread: float  # of the block means, in standard deviations of a cell
    tables: int
    ratio: float = 1  # of successive proportions


WORK = [
    Work("fit", 50, 50, 2, 2, 0.9, 360),
    Work("fit", 50, 50, 3, 3, 0.9, 360),
    Work("fit", 100, 100, 3, 3, 0.65, 360),
    Work("fit", 500, 300, 4, 3, 0.35, 240),
    Work("fit", 2000, 1000, 5, 4, 0.22, 24),
    Work("fit", 300, 200, 6, 6, 0.5, 240, ratio=0.65),
    Work("fit", 100_000, 20, 3, 3, 0.9, 12),
    *(
        Work(task, side, side, groups, groups, 0.85, 24)
        for task in ("mle", "likelihood")
        for side in (25, 50, 100, 200)
        for groups in (2, 3)
        if (task, side, groups) != ("likelihood", 200, 3)  # 0.1.0 takes minutes on some such tables
    ),
]


class Version:
    """A process that has imported one checkout."""

    def __init__(self, checkout: Path) -> None:
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("timed_calls.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(checkout)},
        )

    def __call__(self, task: str, tables: list[Any]) -> list[tuple[float, float]]:
        assert self.process.stdin and self.process.stdout
        pickle.dump((task, tables), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def stop(self) -> None:
        self.process.communicate(pickle.dumps(None))


def ours(described: Any) -> Any:
    return OURS if described is RAYLEIGH else lbmlib.get_family(described)


def draw(work: Work, index: int, rng: np.random.Generator) -> tuple[Any, Any, Any]:
    described, centre = CENTRES[index % len(CENTRES)]
    centre = np.array(centre, float)
    family = ours(described).sized_for(centre[None, None])
    spread = work.spread / np.sqrt(np.atleast_2d(family.variance(centre)).diagonal() * centre.size)
    steps = spread * rng.uniform(-1, 1, (work.g, work.m, centre.size))
    steps = steps.reshape(work.g, work.m, *centre.shape)
    while not family.admits(centre + 1.1 * steps).all():
        steps *= 0.9
    pi, rho = (work.ratio ** np.arange(groups) for groups in (work.g, work.m))
    theta = lbmlib.Parameters(pi / pi.sum(), rho / rho.sum(), centre + steps)
    return described, theta, lbmlib.simulate(family, theta, work.n, work.d, rng)


def compare(work: Work, versions: list[Version], rng: np.random.Generator) -> str:
    found: list[list[tuple[float, float]]] = [[], []]
    optima = []
    step = TURN if work.n * work.d < 1e6 else 1
    for first in range(0, max(round(work.tables * options.share), 1), step):
        drawn = [draw(work, index, rng) for index in range(first, first + step)]
        tables = [(family, x, theta.pi, theta.rho, theta.alpha) for family, theta, (x, *_) in drawn]
        for version, results in zip(versions, found, strict=True):
            results += version(work.task, tables)
        if work.task == "fit":
            optima += [
                em_from(x, family if isinstance(family, str) else ours(family), z, w).elbo
                for family, _, (x, z, w) in drawn
            ]
    (before, reached_before), (now, reached) = (np.transpose(results) for results in found)
    hits = [
        f"{np.mean(elbo > np.array(optima) - 0.5):.1%}" if optima else ""
        for elbo in (reached, reached_before)
    ]
    cells = [
        f"{work.task}, {work.n:,} × {work.d:,}, {work.g} × {work.m} groups",
        len(now),
        *(f"{1000 * seconds:.3g}" for seconds in np.quantile(now, [0.5, 0.9])),
        f"{np.median(before) / np.median(now):.1f}",
        f"{before.sum() / now.sum():.1f}",
        *hits,
    ]
    if options.by_family:
        ratios = [(before / now)[index :: len(CENTRES)] for index in range(len(CENTRES))]
        cells.append(" ".join(f"{np.median(own):.1f}" for own in ratios if own.size))
    return "| " + " | ".join(map(str, cells)) + " |"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("other", type=Path, help="the other checkout")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--share", type=float, default=1, help="of the usual number of tables")
parser.add_argument(
    "--only", default="", help="run the rows whose task and n, as 'fit 50', begin so"
)
parser.add_argument("--by-family", action="store_true", help="add each family's median ratio")
options = parser.parse_args()

both = [Version(options.other), Version(Path(__file__).parents[1])]
warming = np.random.default_rng(0)
for task in "fit", "mle", "likelihood":  # imports, compilation and each family's derivation
    compare(Work(task, 40, 40, 3, 3, 1.5, round(TURN / options.share)), both, warming)
print("| work | tables | median, ms | slowest tenth, ms | × median | × total | optimum | other's |")
print("|---" * 8 + "|")
for number, each in enumerate(WORK):
    if f"{each.task} {each.n} ".startswith(options.only):
        print(compare(each, both, np.random.default_rng([options.seed, number])), flush=True)
for version in both:
    version.stop()
