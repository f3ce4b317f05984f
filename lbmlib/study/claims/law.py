"""Checks that standardised errors are N(0, I), and the false laws that they must not support.

Each takes, for each size, draws (replicate, coordinate). Convergence in law does not control raw
moments: one estimate in a thousand on the boundary makes a variance infinite. It does control the
mean of any bounded function, so moments are those of draws clipped at 3, for both sides.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances
from lbmlib.study.claims.allowances import Allowance
from lbmlib.study.claims.statement import Check
from lbmlib.study.verdicts import Draws

CLIP = 3
KOLMOGOROV_CAP = 0.15
# More parameters widen a moment's band but not its tolerance, which so stays under 0.085 for the
# bias and 0.12 for the variances at 10,000 replicates.
MOST_CELLS = 17


class Estimate(NamedTuple):
    value: Array  # (coordinate,)
    spread: Array  # its Monte Carlo error, times the root of the number of replicates


def moments(z: Array) -> dict[str, Estimate]:
    """Of the clipped draws, each with the spread of its influence function."""
    clipped = z.clip(-CLIP, CLIP)
    scale = clipped.std(0) + 1e-150
    u = (clipped - clipped.mean(0)) / scale
    squares = u * u
    cubes, fourths = squares * u, squares * squares
    skewness, kurtosis = cubes.mean(0), fourths.mean(0)
    return {
        "bias": Estimate(clipped.mean(0), scale),
        "variances": Estimate(2 * np.log(scale), squares.std(0)),
        "skewness": Estimate(skewness, (cubes - 3 * u - 1.5 * skewness * squares).std(0)),
        "kurtosis": Estimate(
            kurtosis, (fourths - 2 * kurtosis * squares - 4 * skewness * u).std(0)
        ),
    }


@cache
def normal_moments() -> dict[str, Estimate]:
    from scipy.special import ndtri

    return moments(ndtri((np.arange(100_000)[:, None] + 0.5) / 100_000))


class Moment(NamedTuple):
    cap: float  # the tolerance at up to about 1,000 replicates
    quantity: str
    catches: Callable[[float], str]


MOMENTS = {
    "bias": Moment(0.25, "bias, in standard errors", "a bias of {:.2g} standard errors".format),
    "variances": Moment(
        0.35,
        "log of the variance over the predicted one",
        lambda error: f"a variance wrong by × {math.exp(min(error, 99)):.2f}",
    ),
    "skewness": Moment(0.6, "skewness", "a skewness of {:.2g}".format),
    "kurtosis": Moment(1.0, "excess kurtosis", "an excess kurtosis of {:.2g}".format),
}


def moment_checks(z: Draws, allowance: Allowance = allowances.nothing) -> Iterator[Check]:
    """Bias, variances, skewness and kurtosis. `allowance` is in standard errors."""
    found, (replicates, cells) = [moments(at_size) for at_size in z], z[-1].shape
    for name, (cap, quantity, catches) in MOMENTS.items():
        normal, bands = normal_moments()[name], []
        for at_size, estimates in zip(z, found, strict=True):
            # A few replicates understate their own spread, so a normal sample's is the least used.
            errors = np.maximum(estimates[name].spread, normal.spread) / np.sqrt(len(at_size) - 1)
            excess = estimates[name].value - normal.value
            bands.append(verdicts.largest(excess, errors, len(at_size)))
        spread = float(normal.spread[0])
        yield Check(
            name,
            f"The largest {quantity}, over the parameters, of errors clipped at ±3. It tends to 0.",
            verdicts.Band(*np.transpose(bands)),
            verdicts.tolerance(cap, spread, replicates, min(cells, MOST_CELLS)),
            quantity=quantity,
            allowance=allowances.summed(allowance, times=spread),
            catches=catches,
        )


def correlations(z: Draws, allowance: Allowance = allowances.nothing) -> Iterator[Check]:
    first, second = np.triu_indices(z[-1].shape[1], 1)

    def band(draws: Array) -> Sequence[float]:
        count, clipped = len(draws), draws.clip(-CLIP, CLIP)
        u = clipped / np.sqrt((clipped**2).mean(0) + 1e-300)
        products, squares = u.T @ u / count, (u**2).T @ u**2 / count
        errors = np.sqrt(np.maximum(squares - products**2, 1) / (count - 1))
        return verdicts.largest(products[first, second], errors[first, second], count)

    if first.size:
        yield Check(
            "correlations",
            "The largest correlation between two whitened parameters. It tends to 0.",
            verdicts.at_each_size(band, z),
            verdicts.tolerance(0.25, 1, len(z[-1]), first.size),
            quantity="correlation",
            allowance=allowance,
            catches="a correlation of {:.2g}".format,
        )


def uniformity(name: str, what: str, levels: Draws, allowance: Allowance) -> Check:
    """That `levels`, the draws put through their predicted distribution function, are uniform."""
    return Check(
        name,
        f"The largest Kolmogorov distance of {what}. It tends to 0.",
        verdicts.distance_from_uniform(levels),
        verdicts.kolmogorov_tolerance(KOLMOGOROV_CAP, *levels[-1].shape),
        quantity="Kolmogorov distance",
        allowance=allowances.summed(allowance, times=0.5),
        catches="a law at Kolmogorov distance {:.2g}".format,
    )


def marginal_law(z: Draws, allowance: Allowance = allowances.nothing) -> Check:
    from scipy.special import ndtr

    levels = [ndtr(at_size) for at_size in z]
    return uniformity("normal margins", "a standardised error from N(0, 1)", levels, allowance)


class Fault(NamedTuple):
    """A false law, made from draws of the true one."""

    spoil: Callable[[Array, np.random.Generator], Array]
    check: str  # the one that is meant to catch it
    size: float  # of the discrepancy that it makes there


FAULTS = {
    "variance wrong by half": Fault(lambda z, rng: z * math.sqrt(2), "variances", 0.63),
    "covariance × 1.3": Fault(lambda z, rng: z * math.sqrt(1.3), "variances", 0.25),
    "covariance × 1.2": Fault(lambda z, rng: z * math.sqrt(1.2), "variances", 0.176),
    "bias of 0.15 standard errors": Fault(lambda z, rng: z + 0.15, "bias", 0.15),
    "t(5) errors": Fault(
        lambda z, rng: z * np.sqrt(3 / rng.chisquare(5, z.shape)), "kurtosis", 0.96
    ),
}
