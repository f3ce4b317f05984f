"""What keeps a finite table from the paper's limit, and how large a table must therefore be."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, FamilyLike
from lbmlib.model.mirrors import Mirrors
from lbmlib.model.parameters import Parameters, family_for
from lbmlib.model.separation import Side, sides

LARGEST_SIDE = 10**12
# The textbook condition for a normal approximation: ten expected members, or ten expected events.
FEWEST = 10
NEGLIGIBLE = 3.0  # nats: a likelihood ratio of 0.05


class Group(NamedTuple):
    members: float
    error_rate: float


class Obstacles(NamedTuple):
    """What theory expects of an n x d table. Each has its limit in brackets."""

    n: float
    d: float
    wrong_rows: float  # [0]
    wrong_columns: float  # [0]
    doubtful: float  # [0] labels that are nearly wrong under some theta that fits as well
    members: float  # [infinity] of the smallest group
    events: float  # [infinity] in the block nearest to the boundary; see `cell_cumulants`
    mirror_distance: float  # [infinity] to the nearest other image of theta, in standard errors
    mirror_chance: float  # [0] that such an image takes a share of the likelihood
    row_groups: list[Group]
    column_groups: list[Group]

    @property
    def wrong(self) -> float:
        return self.wrong_rows + self.wrong_columns

    @property
    def shares_wrong(self) -> tuple[float, float]:
        """Of the rows, and of the columns."""
        return self.wrong_rows / self.n, self.wrong_columns / self.d

    @property
    def bear_a_rate(self) -> bool:
        """Whether errors are within a few percent of their limit, so that a slope can be read."""
        return max(self.shares_wrong) <= 0.005 and min(self.members, self.events) >= FEWEST / 2


def cell_cumulants(family: Family, alpha: Array) -> tuple[Array, Array]:
    """The skewness psi''' / psi''^(3/2) and excess kurtosis psi'''' / psi''^2 of a cell.

    Both have the shape of alpha. The mean of N cells has the skewness of a Poisson count with
    N / skewness^2 expected events: it is sqrt(events) standard errors from the boundary.
    """

    def variances(at: Array) -> Array:
        return family.variance(at).diagonal(0, -2, -1) if family.shape else family.variance(at)

    centre = variances(alpha)
    skewness, kurtosis = np.zeros((2, *alpha.shape))
    for component, axis in enumerate(np.eye(family.size)):
        at = (..., component) if family.shape else (...,)
        step = axis * 0.01 / np.sqrt(centre)
        for _ in range(200):  # until psi'' is nearly a parabola over the step
            with np.errstate(all="ignore"):
                below, above = variances(alpha - step) / centre, variances(alpha + step) / centre
            smooth = (np.abs(above - 1) + np.abs(below - 1))[at] < 0.05
            smooth &= family.admits(alpha - step) & family.admits(alpha + step)
            if smooth.all():
                break
            step[~smooth] /= 2
        width = (step * np.sqrt(centre))[at]
        skewness[at] = (above - below)[at] / (2 * width)
        kurtosis[at] = (above - 2 + below)[at] / width**2
    return skewness, kurtosis


class Outlook:
    """The `Obstacles` of one parameter, at any size."""

    def __init__(self, family: FamilyLike, theta: Parameters) -> None:
        family = family_for(family, theta)
        self.theta, self.mirrors = theta, Mirrors(family, theta)
        self.rows, self.columns = sides(family, theta)
        skewness, kurtosis = cell_cumulants(family, theta.alpha)
        cells_for_an_event = np.maximum(np.maximum(skewness**2, np.abs(kurtosis)), 1)
        worst = cells_for_an_event.reshape(*theta.groups, -1).max(2)
        self._events_per_cell = float((np.outer(theta.pi, theta.rho) / worst).min())

    def at(self, n: float, d: float, worth: float = 1) -> Obstacles:
        """`worth` is the share of a cell's information that each cell holds."""
        from scipy.special import ndtr

        theta, free = self.theta, self.theta.layout.free.size
        # The likelihood is not negligible within this many standard errors of its peak. An image
        # counts when the midpoint is that near, give or take the estimate's own error.
        reach = math.sqrt(free + 2 * NEGLIGIBLE)
        distances = self.mirrors.distances(n, d)
        near = distances[distances < 2 * reach + 20]
        chance = ndtr((reach - near / 2) / math.sqrt(1.5)).sum() / self.mirrors.is_symmetry.sum()
        return Obstacles(
            n,
            d,
            wrong_rows=n * self.rows.error_rate(worth * d),
            wrong_columns=d * self.columns.error_rate(worth * n),
            doubtful=_doubtful(self.rows, n, d, reach, free)
            + _doubtful(self.columns, d, n, reach, free),
            members=min(n * theta.pi.min(), d * theta.rho.min()),
            events=worth * n * d * self._events_per_cell,
            mirror_distance=float(distances.min()),
            mirror_chance=min(float(chance), 1),
            row_groups=[*map(Group, n * theta.pi, self.rows.group_error_rates(worth * d))],
            column_groups=[*map(Group, d * theta.rho, self.columns.group_error_rates(worth * n))],
        )


def _doubtful(side: Side, n: float, d: float, reach: float, free: int) -> float:
    """The rows whose log-odds for a wrong group some theta within `reach` makes not negligible."""
    weight = 1 / (n * side.pi[side.true]) + 1 / (n * side.pi[side.other])
    # How far the log-odds of a row midway between two groups move, for one standard error of theta.
    leverage = np.sqrt((2 * d * side.exponents + 2) * weight)
    # Against p_c(theta*), a rival also gains what fitting theta gains: half a chi-square.
    gain = np.maximum(reach * leverage, free * math.log(2) + leverage**2)
    return n * side.error_rate(d, NEGLIGIBLE + gain)


def grown_until(
    enough: Callable[[int, int], bool], n: int, d: int, longest: int = LARGEST_SIDE
) -> tuple[int, int] | None:
    """The least multiple of (n, d), to 2%, that is `enough`; None if none is, up to `longest`."""

    def size(factor: float) -> tuple[int, int]:
        return math.ceil(factor * n), math.ceil(factor * d)

    low = high = 1.0
    while not enough(*size(high)):
        low, high = high, 2 * high
        if max(size(high)) > longest:
            return None
    while high > 1.02 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if enough(*size(middle)) else (middle, high)
    return size(high)


def required_size(
    family: FamilyLike, theta: Parameters, probability: float = 0.95
) -> tuple[int, int]:
    """The size from which a table behaves as the paper's limit theorems say.

    Four things must hold. With the given probability every label is right, and no mirror image of
    a nearly symmetric theta takes a share of the likelihood. Every group expects ten members. Every
    block expects ten events, so that its mean is three standard errors from the boundary.

    Parameters
    ----------
    family : str or Family
        The law of a cell.
    theta : Parameters
        The true parameter.
    probability : float
        Between 0 and 1. Rows and columns get half of the risk of a wrong label each.

    Returns
    -------
    n, d : int
        The least sides for the labels and the groups, times the least factor for the rest.

    Examples
    --------
    >>> alpha = [[1, -1], [-1, 1]]
    >>> lopsided = lbmlib.Parameters([0.2, 0.8], [0.3, 0.7], alpha)
    >>> lbmlib.required_size("gaussian_known_variance", lopsided)
    (57, 39)
    >>> nearly_symmetric = lbmlib.Parameters([0.49, 0.51], [0.48, 0.52], alpha)
    >>> lbmlib.required_size("gaussian_known_variance", nearly_symmetric)
    (15042, 15042)
    """
    if not 0 < probability < 1:
        raise ValueError(f"probability must be between 0 and 1, not {probability}")
    if theta.smallest_proportion == 0:
        raise ValueError("no table has members of a group whose proportion is 0 (H1)")
    outlook, allowed = Outlook(family, theta), -math.log(probability) / 2
    n, d = (math.ceil(FEWEST / shares.min() - 1e-9) for shares in (theta.pi, theta.rho))
    while max(n, d) < LARGEST_SIDE:
        if n * outlook.rows.error_rate(d) > allowed:
            d += 1 + d // 200
        elif d * outlook.columns.error_rate(n) > allowed:
            n += 1 + n // 200
        else:
            break

    def enough(n: int, d: int) -> bool:
        found = outlook.at(n, d)
        has_labels = max(found.wrong_rows, found.wrong_columns) <= allowed
        return has_labels and found.events >= FEWEST and found.mirror_chance <= 1 - probability

    size = grown_until(enough, n, d)
    if size is None:
        raise ValueError("two groups are too alike for any table to tell them apart (H3)")
    return size
