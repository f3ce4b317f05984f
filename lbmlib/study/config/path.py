"""A scenario's sizes and replicates. Without `sizes`, as many as theory says its verdicts need."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from lbmlib.model.parameters import Parameters
from lbmlib.model.size import FEWEST, Obstacles, grown_until
from lbmlib.study.config import costs
from lbmlib.study.config.design import Design, Size
from lbmlib.study.config.schema import Config, Scenario
from lbmlib.study.prospects import Prospects

FIRST_SIDES = (20, 40, 80, 160)
LONGEST_SIDE = 100_000
LEAST_STEP = 1.4  # between two sizes, for a discrepancy to be seen to shrink
SHARP, COARSE = 10_000, 1000  # replicates at the largest size
SMALLER = 4000  # at the others: enough to tell the rate n^-0.5 from n^-0.4


def first_sizes(scenario: Scenario) -> list[Size]:
    sizes = scenario.sizes or path_to(0)
    crossed = product(*zip(*sizes, strict=True)) if scenario.grid else sizes
    return sorted({(n, d) for n, d in crossed}, key=lambda size: (size[0] * size[1], size))


def on_its_path(
    design: Design,
    theta_at: Callable[[int, int], Parameters],
    missing_at: Callable[[int, int], float],
    scenario: Scenario,
    config: Config,
) -> Design:
    """The design with its sizes, their parameters, and the numbers of replicates."""
    given = config.replicates or scenario.replicates or (COARSE if scenario.grid else None)
    own = None if config.replicates else scenario.smaller_replicates
    smaller = config.smaller_replicates or own or (None if given else SMALLER)
    probed = config.probe_replicates or scenario.probe_replicates

    def on(sizes: list[Size], replicates: int) -> Design:
        thetas = [theta_at(*size) for size in sizes]
        if all(np.array_equal(theta.vector(), thetas[0].vector()) for theta in thetas):
            thetas = thetas[:1]
        missing = [missing_at(*size) for size in sizes]
        return replace(
            design,
            missing=missing[-1],
            missing_by_size=missing if len(set(missing)) > 1 else None,
            sizes=sizes,
            thetas=[[each.pi.tolist(), each.rho.tolist(), each.alpha.tolist()] for each in thetas],
            replicates=replicates,
            smaller_replicates=smaller,
            probe_replicates=min(probed, replicates),
        )

    short = on(first_sizes(scenario), given or SHARP)
    if scenario.sizes or scenario.grid:
        return short

    fixed = Prospects(short)

    def obstacles(n: int, d: int) -> Obstacles:
        varies = short.drifts or short.missing_by_size
        return (Prospects(on([(n, d)], 0)) if varies else fixed).at(n, d)

    choices = [given] if given else [SHARP, COARSE]
    try:
        ranked = [
            (rank, on(sizes, replicates))
            for replicates in choices
            for rank, sizes in enumerate(decisive_paths(obstacles, replicates))
        ]
    except ValueError:  # formulas that are no parameter at some longer side
        return short
    ranked.sort(key=lambda pair: pair[0])
    return next((longer for _, longer in ranked if _is_affordable(longer, config)), short)


def _is_affordable(design: Design, config: Config) -> bool:
    limits = config.limits
    try:
        costs.refuse_if_too_large([design], config.chunk_size, limits.memory_gb, limits.disk_gb)
    except ValueError:
        return False
    return sum(n * d * design.replicates_at(n, d) for n, d in design.sizes) <= limits.path_cells


def cleared(found: Obstacles, replicates: int) -> dict[str, bool]:
    """For each obstacle, whether it is well within the tolerances that the replicates give."""
    precision = min(math.sqrt(1000 / replicates), 1)
    return {
        "labels": found.wrong <= 0.001 * precision and found.doubtful <= 0.02,
        "groups": found.members >= max(FEWEST, 6 / precision),
        "blocks": found.events >= 20 / precision,
        "mirror": found.mirror_chance <= 0.01,
    }


def path_to(side: int) -> list[Size]:
    """The first four sizes, and then doublings that end at side x side, or just past it."""
    sides = list(FIRST_SIDES)
    while 2 * sides[-1] * LEAST_STEP <= side:
        sides.append(2 * sides[-1])
    if side > sides[-1]:
        sides.append(10 * math.ceil(max(side, LEAST_STEP * sides[-1]) / 10))
    return [(side, side) for side in sides]


def decisive_paths(obstacles: Callable[[int, int], Obstacles], replicates: int) -> list[list[Size]]:
    """The path that clears every obstacle, then all but the hardest, and so on to the shortest."""

    def clears(name: str) -> Callable[[int, int], bool]:
        return lambda n, d: cleared(obstacles(n, d), replicates)[name]

    def has_a_rate(n: int, d: int) -> bool:
        return obstacles(*path_to(n)[-3]).bear_a_rate

    start = FIRST_SIDES[-1]
    needs = [*map(clears, cleared(obstacles(start, start), replicates)), has_a_rate]
    sizes = [grown_until(enough, start, start, LONGEST_SIDE) for enough in needs]
    return [path_to(side) for side in sorted({start, *(size[0] for size in sizes if size)})[::-1]]
