"""What theory expects of a scenario, before anything is simulated."""

import math
from functools import cache

import numpy as np

from lbmlib.model.separation import chernoff_exponents
from lbmlib.model.size import Obstacles, Outlook
from lbmlib.study.config.design import Design


class Prospects:
    def __init__(self, design: Design) -> None:
        self.design, self._last = design, Outlook(design.family, design.theta())
        self.at = cache(self._at)  # every undecided check searches the same sizes

    def _at(self, n: int, d: int) -> Obstacles:
        """What keeps a size from the limit. Off the path, a drifting truth is held at its last."""
        design, outlook = self.design, self._last
        if design.drifts and (n, d) in design.sizes:
            outlook = Outlook(design.family, design.theta((n, d)))
        # Missing cells, and rows with small effects, make a table worth a smaller one.
        worth = (1 - design.missing_at(n, d)) * math.exp(-2 * design.degree_spread)
        return outlook.at(n, d, worth)


def rounding(design: Design, cells: int) -> float:
    """About the rounding error of a log-likelihood of so many cells, in nats."""
    family, alpha = design.family, design.theta().alpha
    # Any block's cells are scored under every block's alpha.
    linear = np.abs(alpha).max() * np.abs(family.mean(alpha)).max()
    return float(np.finfo(float).eps * cells * (linear + np.abs(family.log_partition(alpha)).max()))


def leaves_theory(design: Design) -> bool:
    """Whether the path ends short of exact recovery and is not heading for it (H4 broken)."""
    if len(design.sizes) < 2:
        return False
    sizes = np.array(design.sizes[-2:])
    exponents = [chernoff_exponents(design.family, design.theta(at)) for at in design.sizes[-2:]]
    before, last = (np.array(exponents) * sizes[:, ::-1] / np.log(sizes)).min(1)
    return bool(last < 1 and last <= before)
