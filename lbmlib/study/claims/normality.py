"""The checks that an estimator has the normal law of Proposition 3.1.

At 1,000 replicates each tolerance is the half-width of its band plus about four Monte Carlo
errors: a true statement is then supported reliably, and at 20 replicates never.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.intervals import LEVEL, Z
from lbmlib.study.claims.statement import Check
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import Band, distance_from_uniform, shortfall, worst, worst_mean


def bias(z: Array) -> Check:
    meaning = "The largest mean error of any parameter, in standard errors. It tends to 0."
    return Check("bias", meaning, worst_mean(z), 0.25)


def variance(z: Array) -> Check:
    squares = (z - z.mean(1, keepdims=True)) ** 2
    count, ratio = z.shape[1], squares.mean(1) + 1e-300
    # A few replicates understate their own spread, so that of a normal sample is the least used.
    errors = np.maximum(squares.std(1) / ratio, np.sqrt(2)) / np.sqrt(count - 1)
    meaning = "The largest |log| of a Monte Carlo variance over the predicted one. It tends to 0."
    return Check("variances", meaning, worst(np.log(ratio), errors, count), 0.35)


def correlation(z: Array) -> Iterator[Check]:
    first, second = np.triu_indices(z.shape[2], 1)
    if first.size:
        count, z = z.shape[1], z / np.sqrt((z**2).mean(1, keepdims=True) + 1e-300)
        products, squares = z.mT @ z / count, (z**2).mT @ z**2 / count
        errors = np.sqrt(np.maximum(squares - products**2, 1) / (count - 1))
        band = worst(products[:, first, second], errors[:, first, second], count)
        meaning = "The largest correlation between two whitened parameters. It tends to 0."
        yield Check("correlations", meaning, band, 0.25)


def marginal_law(z: Array) -> Check:
    from scipy.special import ndtr

    meaning = "The largest Kolmogorov distance of a standardised error from N(0, 1). It tends to 0."
    return Check("normal margins", meaning, distance_from_uniform(ndtr(z)), 0.15)


def coverage(name: str, intervals: str, covered: Array) -> Check:
    meaning = f"0.95 minus the coverage of {intervals}. It is near 0 or below if they hold."
    return Check(name, meaning, shortfall(covered, LEVEL), 0.03)


def wald_covered(evidence: Evidence, estimator: str, method: str) -> Array:
    """Whether each 95% Wald interval holds the truth: (size, replicate, parameter)."""
    return np.abs(evidence.errors(estimator)) <= Z * evidence.along(f"{method}_se", estimator)


def rates(evidence: Evidence, estimator: str, power: float = 0.5) -> Iterator[Check]:
    names = [f"{part}_rate_slope" for part in evidence.parts]
    slopes, errors = (
        np.stack([evidence.along(name + suffix, estimator) for name in names], 1)
        for suffix in ("", "_mcse")
    )
    if (grows := np.isfinite(slopes[-1])).any():
        band: Band = worst(slopes[:, grows] + power, errors[:, grows], evidence.design.replicates)
        meaning = (
            f"The largest distance from −{power:g} of a slope of log trimmed RMSE on log n, log d "
            "or log nd, over the last three sizes. It tends to 0."
        )
        yield Check("rates", meaning, band, 0.2)


def off_lattice(evidence: Evidence, errors: Array) -> Array:
    """Errors with each proportion spread over its step of 1/n, which no smooth law can match."""
    steps = np.zeros_like(evidence.truth)
    for part in evidence.parts.keys() - {"alpha"}:
        steps[:, evidence.parts[part]] = 1 / evidence.rates[part][:, None]
    return errors + steps[:, None] * evidence.design.rng("lattice").uniform(-0.5, 0.5, errors.shape)


def mahalanobis(evidence: Evidence, z: Array) -> dict[str, tuple[Array, int]]:
    """For pi, rho and alpha: squared lengths (size, replicate), and their degrees of freedom."""
    index = np.arange(evidence.truth.shape[1])
    inside = {part: np.isin(evidence.free, index[at]) for part, at in evidence.parts.items()}
    return {part: ((z[..., at] ** 2).sum(2), int(at.sum())) for part, at in inside.items()}


def normal_law(evidence: Evidence, estimator: str) -> Iterator[Check]:
    from scipy.special import chdtr

    errors = evidence.errors(estimator)
    z, smooth = evidence.whiten(errors), evidence.whiten(off_lattice(evidence, errors))
    levels = [chdtr(rank, lengths) for lengths, rank in mahalanobis(evidence, smooth).values()]
    covered = wald_covered(evidence, estimator, "plug_in")[..., evidence.free].mean(2)
    meaning = (
        "The largest Kolmogorov distance between a Mahalanobis length (of π, ρ or α) and its χ² "
        "law. It tends to 0."
    )
    for check in (
        bias(z),
        variance(z),
        *correlation(z),
        marginal_law(smooth),
        Check("Mahalanobis χ²", meaning, distance_from_uniform(np.stack(levels, 2)), 0.15),
        coverage("coverage", "the plug-in 95% intervals, over all parameters", covered),
        *rates(evidence, estimator),
    ):
        yield check if estimator == "complete" else needing_labels(check)


def needing_labels(check: Check) -> Check:
    return replace(check, kind="limit once labels are recovered")
