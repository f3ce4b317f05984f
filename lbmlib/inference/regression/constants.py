"""A family's constants, by profile likelihood."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import OneParameterFamily
from lbmlib.families.curve import stretch
from lbmlib.inference.storage import Storage

FIRST_STEP = 0.25  # in the log of a positive constant
SPAN = 28.0  # and so far it may go in one search: a factor of 1e12
# In that log. A longer one could leap from a slope to where rounding errors are the only relief.
LONGEST_STRIDE = 2.0
LARGEST_SIZE = 1e8  # in a law of counts: past it, log-gammas cancel to nothing but rounding
MOST_STEPS = 80
ENOUGH = 0.01  # nats: a search ends when it would gain less
LARGEST_PER_CELL, LARGEST = 1e11, 1e15  # of log b
NODES = 1000  # values that are kept at each end of a tally, and pools between them
SMALL = 1e4  # a log-likelihood of this size is a small table's
Objective = Callable[[OneParameterFamily], float]


def improved(family: OneParameterFamily, objective: Objective) -> tuple[OneParameterFamily, float]:
    """The family with each of its `estimated` constants at its peak in turn, and the gain."""
    first = best = _guarded(objective, lambda: family)
    for name in family.estimated:
        family, best = _along(family, name, objective, best)
    return family, best - first


class Tally(NamedTuple):
    """The distinct observed values and their counts, so that trying a constant reads no table."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, table: Storage, is_discrete: bool) -> "Tally":
        """Of many continuous values, neighbours are pooled at their mean, but not the extremes."""
        ordered = np.sort(table.values, None)
        ordered = ordered[: ordered.searchsorted(np.nan)]
        is_first = np.append(True, ordered[1:] > ordered[:-1])[: ordered.size]
        starts = np.flatnonzero(is_first)
        if not is_discrete and starts.size > 3 * NODES:
            middle = starts[NODES : -NODES : starts.size // NODES]
            starts = np.concatenate([starts[:NODES], middle, starts[-NODES:]])
        counts = np.diff(starts, append=ordered.size)
        values = ordered[starts] if is_discrete else np.add.reduceat(ordered, starts) / counts
        if table.zeros:
            return cls(np.append(values, 0), np.append(counts, table.zeros))
        return cls(values, counts)

    def log_base(self, family: OneParameterFamily) -> float:
        """The sum of log b. Without noise a shape would grow until rounding made up the sum."""
        if not family.supports(self.values).all():
            return -math.inf
        total = float(self.counts @ family.log_base(self.values))
        return (
            total if abs(total) < min(LARGEST_PER_CELL * self.counts.sum(), LARGEST) else -math.inf
        )


def profile(table: Storage, rows: Array, columns: Array, is_discrete: bool) -> Objective:
    """sum log b + sum_kl N_kl (alpha_kl t_kl - psi(alpha_kl)), at the alpha whose mean is t_kl.

    N_kl and t_kl are a block's size and its mean of t, under the memberships.
    """
    tally, absent = Tally.of(table, is_discrete), np.isnan(table.values)
    sizes = np.outer(rows.sum(1), columns.sum(1)) - rows @ table.matrix(1.0 * absent) @ columns.T
    sizes = np.maximum(sizes, 1e-12)
    known: dict[bytes, Array] = {}  # t_kl, by the values of t, which few constants change

    def block_means(family: OneParameterFamily) -> Array:
        at_zero = family.statistics(np.zeros(1))[0][0] if table.zeros else 0
        t = np.where(absent, 0, family.statistics(table.values)[0] - at_zero)
        return at_zero + rows @ table.matrix(t) @ columns.T / sizes

    def objective(family: OneParameterFamily) -> float:
        if (log_base := tally.log_base(family)) == -math.inf:
            return log_base
        if (key := family.statistics(tally.values)[0].tobytes()) not in known:
            known[key] = block_means(family)
        means = known[key]
        alpha = _natural(family, means)
        return log_base + float((sizes * (alpha * means - family.quick_log_partition(alpha))).sum())

    return objective


def _natural(family: OneParameterFamily, means: Array) -> Array:
    """`family.natural` without its large table, which would be built for a single use."""
    first, last = family.definition["reach"]
    alphas = stretch(np.linspace(first, last, 500), *family.natural_range)[0]
    nodes = np.maximum.accumulate(family.mean(alphas))
    alpha, above = np.interp(means, nodes, alphas), nodes[1:-1].searchsorted(means) + 1
    for _ in range(4):
        alpha = alpha + (means - family.mean(alpha)) / family.variance(alpha)
        alpha = np.clip(alpha, alphas[above - 1], alphas[above])
    return alpha


def _guarded(objective: Objective, make: Callable[[], OneParameterFamily]) -> float:
    """The objective, or minus infinity where the constants give no law that holds the table."""
    try:
        with np.errstate(all="ignore"):
            value = objective(make())
    except (ValueError, IndexError, ArithmeticError):
        return -math.inf
    return value if math.isfinite(value) else -math.inf


def _along(
    family: OneParameterFamily, name: str, objective: Objective, now: float
) -> tuple[OneParameterFamily, float]:
    """A constant that starts positive stays so. One that ends a discrete support stays whole."""
    start = family.constants[name]
    is_positive = start > 0 and name not in family.definition.get("signed", ())
    may_move = family.discrete and "ends" in family.definition
    is_whole = may_move and family.with_constants(**{name: start + 1}).support != family.support

    is_size = is_positive and family.discrete and not is_whole
    highest = max(math.log(LARGEST_SIZE / start), 0) if is_size else SPAN

    def at(position: float) -> OneParameterFamily:
        value = start * math.exp(position) if is_positive else start + position
        return family.with_constants(**{name: float(round(value)) if is_whole else value})

    def height(position: float) -> float:
        too_far = is_positive and not -SPAN <= position <= highest
        return -math.inf if too_far else _guarded(objective, lambda: at(position))

    least_step = 0.2 / max(at(0).constants[name], 1) if is_whole else 1e-9
    position, now = _peak(height, now, least_step, LONGEST_STRIDE if is_positive else math.inf)
    if not is_positive:  # it may be a location, whatever sign it ends with
        signed = [*family.definition.get("signed", ()), name]
        family = type(family)(family.definition | {"signed": sorted(set(signed))})
    return at(position), now


def _peak(
    height: Callable[[float], float], now: float, least_step: float, longest: float
) -> tuple[float, float]:
    """Climbs from 0 by doubling strides, then closes in on the peak by parabolas or halving."""
    # A large table has a narrow peak, and a few nats matter little in it.
    size = abs(now) if math.isfinite(now) else 0.0
    position, step = 0.0, max(FIRST_STEP / math.sqrt(1 + size / SMALL), FIRST_STEP / 10)
    enough = ENOUGH * (1 + min(size / SMALL, 100))
    for _ in range(MOST_STEPS):
        below, above = height(position - step), height(position + step)
        if max(below, above) > now + enough / 10:
            direction, reached = (1, above) if above > below else (-1, below)
            while reached > now + enough / 10:
                position, now, step = position + direction * step, reached, min(2 * step, longest)
                reached = height(position + direction * step)
            step /= 4
        elif now == -math.inf:
            step *= 1.5  # the table is impossible here: look further afield
        elif math.isfinite(below + above) and (bend := 2 * now - below - above) > 0:
            offset = step * (above - below) / (2 * bend)
            promised = bend * (offset / step) ** 2 / 2
            reached = height(position + offset) if promised > enough else -math.inf
            surprise = abs(reached - now - promised) if promised > enough else 0
            if reached > now:
                position, now = position + offset, reached
            if surprise < 10 * enough and bend < 1e4 * enough:
                break
            step /= 4
        elif math.isfinite(below + above) or now - max(below, above) < enough:
            break  # flat, as the negative binomial is on Poisson counts
        else:
            step /= 2
        if step < least_step:
            break
    return position, now
