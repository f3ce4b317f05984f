"""The most that a finite size adds to the discrepancy of a true statement, by cause.

Each is a few times the leading term that theory gives, and is infinite where that term cannot be
trusted. A check is contradicted only beyond its tolerance plus its allowance.
"""

import math
from collections.abc import Callable

from lbmlib.model.size import FEWEST, Obstacles

Allowance = Callable[[Obstacles], float]
FEW_WRONG = 0.1  # expected wrong labels, past which their effects no longer simply add up


def nothing(found: Obstacles) -> float:
    return 0


def enough_cells(found: Obstacles) -> float:
    """A tiny group may be empty, and a faint block's estimate may be on the boundary."""
    return 0 if min(found.members, found.events) >= FEWEST else math.inf


def third_order(found: Obstacles) -> float:
    """What is left of a law, in standard errors, once its first two corrections are made."""
    return found.members**-1.5 + 8 * found.events**-1.5


def labels(weight: float) -> Allowance:
    """`weight` for each wrong label that is expected."""
    return lambda found: (
        enough_cells(found) + (weight * found.wrong if found.wrong <= FEW_WRONG else math.inf)
    )


def doubtful_labels(found: Obstacles) -> float:
    """For a statement that is uniform in theta: the chance that some theta doubts a label."""
    return enough_cells(found) + 2 * found.doubtful


def mirror(found: Obstacles) -> float:
    """For a statement that takes the images of theta* to be far from it."""
    return 2 * found.mirror_chance


def summed(*allowances: Allowance, times: float = 1) -> Allowance:
    return lambda found: times * sum(allowance(found) for allowance in allowances)
