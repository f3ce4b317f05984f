"""A density tabulated where its mass is, for sums, expectations and draws."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families.curve import stretch

NODES = 8192
MOST_INTEGERS = 20_000_000
NEGLIGIBLE = 50.0  # nats below the mode


class Law(NamedTuple):
    points: Array
    mass: Array  # sums to 1 only if the density does
    cumulative: Array
    edges: Array | None  # of the cell around each point, for a continuous law

    def quantile(self, level: Array) -> Array:
        if self.edges is None:
            return self.points[self.cumulative[1:-1].searchsorted(level, side="right")]
        # Interpolating sorted levels is several times faster, sort included.
        order, values = np.argsort(level), np.empty_like(level)
        values[order] = np.interp(level[order], self.cumulative, self.edges)
        return values


def tabulate(log_density: Callable[[Array], Array], low: float, high: float, discrete: bool) -> Law:
    def log_mass(x: Array, width: Array) -> Array:
        values = log_density(x) + np.log(width)
        return np.where(np.isfinite(values), values, -np.inf)

    first, last = (-30.0, 30.0) if discrete else (-300.0, 300.0)
    with np.errstate(all="ignore"):
        for _ in range(6):
            u = np.linspace(first, last, 1024)
            x, slope = stretch(u, low, high)
            values = log_mass(np.rint(x), np.ones(1)) if discrete else log_mass(x, slope)
            heavy = np.flatnonzero(values >= values.max() - NEGLIGIBLE)
            first, last = u[max(heavy[0] - 1, 0)], u[min(heavy[-1] + 1, u.size - 1)]
        bounds = np.linspace(first, last, NODES + 1)
        edges = stretch(bounds, low, high)[0]
        if not discrete:
            points, slope = stretch((bounds[1:] + bounds[:-1]) / 2, low, high)
            mass = np.exp(log_mass(points, slope * (last - first) / NODES))
        elif edges[-1] - edges[0] > MOST_INTEGERS:
            raise ValueError(
                f"the density spreads over more than {MOST_INTEGERS:,} integers: "
                "check log_base and the support, or give a sampler"
            )
        else:
            points = np.arange(np.rint(edges[0]), np.rint(edges[-1]) + 1)
            mass = np.exp(log_mass(points, np.ones(1)))
        cumulative = np.concatenate([[0], np.cumsum(mass) / mass.sum()])
    return Law(points, mass, cumulative, None if discrete else edges)
