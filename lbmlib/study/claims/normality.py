"""The checks that an estimator has the normal law of Proposition 3.1.

Ten thousand replicates see the terms in 1 / sqrt(n) and 1 / n by which a true limit law is off at
any size. Theory gives those terms, so they are part of the prediction.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.intervals import LEVEL, Z
from lbmlib.model.size import FEWEST, Obstacles, cell_cumulants
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances, law
from lbmlib.study.claims.allowances import Allowance
from lbmlib.study.claims.statement import Check
from lbmlib.study.evidence import Evidence
from lbmlib.study.stages.covariance import SLOPE_SIZES, covered, log_trimmed_rmse, slope_weights
from lbmlib.study.verdicts import Band, Draws

FAR = 6  # standard errors: where a replicate counts whose estimate is further off, or missing
TRIMMED_SPREAD = 0.8  # of one replicate's share in the log trimmed RMSE of a normal error
SLOWER_RATES = {"wrong rate": -0.5, "rate n^−0.4": 0.1}  # what each control adds to the power

# In standard errors, with the labels known and with them estimated.
KNOWN_LABELS = allowances.summed(allowances.enough_cells, allowances.third_order)
ESTIMATED_LABELS = allowances.summed(KNOWN_LABELS, allowances.labels(5))


class Cumulants(NamedTuple):
    """Of each whitened error of the complete-data estimator, to order 1 / n."""

    mean: Array
    variance: Array
    skewness: Array
    kurtosis: Array  # in excess of 3

    def quantile(self, u: Array) -> Array:
        """Cornish and Fisher's expansion of the error that stands at the normal quantile u."""
        odd = self.skewness * (u**2 - 1) / 6
        even = self.kurtosis * (u**3 - 3 * u) / 24 - self.skewness**2 * (2 * u**3 - 5 * u) / 36
        return self.mean + np.sqrt(self.variance) * (u + odd + even)


def cumulants(evidence: Evidence, index: int) -> Cumulants:
    """At one size of the path.

    A whitened proportion is a mean of n values a(z_i), and has their cumulants. A block's mean of
    N cells has skewness g and kurtosis k, and by the delta method its alpha has mean -g / 2,
    variance 1 + 5 g^2 / 2 - k, skewness -2 g and kurtosis 12 g^2 - 3 k. N is random, with relative
    variance v = (1 - pi) / (n pi) + (1 - rho) / (d rho), which adds v and 3 v to the even ones.
    """
    theta, layout, (n, d) = evidence.thetas[index], evidence.layout, evidence.sizes[index]
    size = layout.size
    mean, variance, skewness, kurtosis = np.zeros(size), np.ones(size), *np.zeros((2, size))
    for at, shares, count in (layout.pi, theta.pi, n), (layout.rho, theta.rho, d):
        one_item = np.zeros((shares.size, size))
        one_item[:, at] = np.eye(shares.size) - shares
        values = evidence.whiten(one_item)[index] / np.sqrt(count)  # a(k): (group, coordinate)
        own = np.isin(layout.free, np.arange(size)[at])
        skewness[layout.free[own]] = shares @ values[:, own] ** 3 / np.sqrt(count)
        kurtosis[layout.free[own]] = (shares @ values[:, own] ** 4 - 3) / count

    cells = np.outer(n * theta.pi, d * theta.rho).ravel()
    of_a_cell = cell_cumulants(evidence.family, theta.alpha)
    g, k = of_a_cell[0].ravel() / np.sqrt(cells), of_a_cell[1].ravel() / cells
    v = np.add.outer((1 / theta.pi - 1) / n, (1 / theta.rho - 1) / d).ravel()
    mean[layout.alpha], variance[layout.alpha] = -g / 2, 1 + 5 * g**2 / 2 - k + v
    skewness[layout.alpha], kurtosis[layout.alpha] = -2 * g, 12 * g**2 - 3 * k + 3 * v
    return Cumulants(*(values[layout.free] for values in (mean, variance, skewness, kurtosis)))


def standardised(evidence: Evidence, errors: Array) -> list[Array]:
    """For each size, whitened errors (replicate, free) as the normal quantiles that they stand at.

    The correction tends to none. It is not made where a group or a block is too small for it.
    """
    u = np.linspace(-FAR, FAR, 241)
    found = evidence.cut(np.nan_to_num(evidence.whiten(errors), nan=FAR).clip(-1e6, 1e6))
    for index, (z, size) in enumerate(zip(found, evidence.obstacles, strict=True)):
        if evidence.design.is_in_paper and min(size.members, size.events) >= FEWEST / 2:
            quantiles = np.maximum.accumulate(cumulants(evidence, index).quantile(u[:, None]))
            found[index] = np.transpose(
                [np.interp(*each, u) for each in zip(z.T, quantiles.T, strict=True)]
            )
    return found


def off_lattice(evidence: Evidence, errors: Array) -> Array:
    """Errors with each proportion spread over its step of 1/n, which no smooth law can match."""
    steps = np.zeros_like(evidence.truth)
    for part in evidence.parts.keys() - {"alpha"}:
        steps[:, evidence.parts[part]] = 1 / evidence.rates[part][:, None]
    return errors + steps[:, None] * evidence.design.rng("lattice").uniform(-0.5, 0.5, errors.shape)


def coordinates(evidence: Evidence) -> dict[str, Array]:
    """For pi, rho and alpha, which whitened coordinates are theirs."""
    index = np.arange(evidence.layout.size)
    return {part: np.isin(evidence.free, index[at]) for part, at in evidence.parts.items()}


def mahalanobis(evidence: Evidence, z: Draws, allowance: Allowance) -> Check:
    from scipy.special import chdtr

    parts = coordinates(evidence).values()
    levels = [
        np.transpose([chdtr(at.sum(), (at_size[:, at] ** 2).sum(1)) for at in parts])
        for at_size in z
    ]
    what = "a Mahalanobis length (of π, ρ or α) from its χ² law"
    return law.uniformity("Mahalanobis χ²", what, levels, allowance)


def wald_covered(evidence: Evidence, estimator: str, method: str) -> Array:
    """Whether each 95% Wald interval holds the truth, or NaN: (size, replicate, parameter)."""
    return covered(evidence.errors(estimator), evidence.along(f"{method}_se", estimator))


def _exact_coverage(share: float, count: int) -> float:
    """Of the Wald interval for a binomial proportion, which swings about 0.95 as n grows."""
    from scipy.special import bdtr

    seen = np.arange(count + 1) / count
    holds = np.abs(seen - share) <= Z * np.sqrt(seen * (1 - seen) / count)
    return float(np.diff(bdtr(np.arange(count + 1), count, share), prepend=0) @ holds)


def coverage(evidence: Evidence, estimator: str, allowance: Allowance) -> Check:
    levels = np.full(evidence.truth.shape, LEVEL)
    for part in evidence.parts.keys() - {"alpha"}:
        at, counts = evidence.parts[part], evidence.rates[part][:, None]
        levels[:, at] = np.vectorize(_exact_coverage)(evidence.truth[:, at], counts)
    excess = (wald_covered(evidence, estimator, "plug_in") - levels[:, None])[..., evidence.free]
    spread = math.sqrt(LEVEL * (1 - LEVEL))
    return Check(
        "coverage",
        "How far the plug-in 95% intervals cover less than they should, over all parameters: 0.95 "
        "for α, and for a proportion the exact binomial value, which tends to 0.95. It tends to 0.",
        verdicts.shortfall(excess.mean(2), 0),
        verdicts.tolerance(0.03, spread, evidence.design.replicates),
        quantity="shortfall in coverage",
        allowance=allowances.summed(allowance, times=spread),
        catches="a coverage short by {:.2g}".format,
    )


class Slope(NamedTuple):
    """Of the log trimmed RMSE of one part's whitened errors, on log n, log d or log nd."""

    value: float
    error: float
    planned_error: float  # as known before the run
    span: float  # of the logs that it is taken over


def _slopes(evidence: Evidence, z: Draws, first: int) -> Iterator[tuple[str, Slope]]:
    """Over the sizes from `first` on, for each part whose side grows there."""
    for part, at in coordinates(evidence).items():
        sides = evidence.rates[part][first:]
        if np.isfinite(weights := slope_weights(sides)).all():
            found = [log_trimmed_rmse((at_size[:, at] ** 2).mean(1)) for at_size in z[first:]]
            log_rmse, errors = np.transpose(found)
            planned = TRIMMED_SPREAD / np.sqrt(at.sum() * evidence.counts[first:])
            seen, foreseen = (float(np.linalg.norm(weights * e)) for e in (errors, planned))
            yield part, Slope(weights @ log_rmse, seen, foreseen, np.ptp(np.log(sides)))


def _excess_of_log_rmse(found: Obstacles, estimator: str) -> float:
    """The most by which a size's log RMSE is off its limit."""
    wrong = 0 if estimator == "complete" else max(found.shares_wrong)
    mirror = allowances.mirror(found) if estimator == "mle" else 0
    if wrong > 0.02 or min(found.members, found.events) < FEWEST / 2:
        return math.inf
    return 0.3 * allowances.third_order(found) + 10 * wrong + 0.1 * mirror


def rates(evidence: Evidence, z: Draws, estimator: str, slower: float = 0) -> Iterator[Check]:
    """Whitened errors keep their size if the rate is right. `slower` is added to its power."""
    if len(z) < SLOPE_SIZES:
        return
    first = len(z) - SLOPE_SIZES
    while first > 0 and evidence.obstacles[first - 1].bear_a_rate:
        first -= 1

    def check(name: str, against: str, slopes: list[Slope]) -> Check:
        values, errors, planned, spans = np.transpose(slopes)
        errors = np.fmax(errors, planned / 2)  # a few replicates understate their own spread
        band = verdicts.largest(values + slower, errors, evidence.counts[first:].min())
        return Check(
            name,
            f"The largest distance from −0.5 of a slope of log trimmed RMSE on {against}, over the "
            f"last {len(z) - first} sizes. It tends to 0.",
            Band(*np.transpose([band])),
            verdicts.tolerance(0.2, planned.max(), 1, len(slopes)),
            "fact",
            quantity="error of the rate's power",
            allowance=lambda found: _excess_of_log_rmse(found, estimator) / spans.min(),
            read_from=first,
            replicates=int(evidence.counts[first]),
            catches=lambda error: f"a power of −{max(0.5 - error, 0):.2f} for −0.5",
        )

    if slopes := dict(_slopes(evidence, z, first)):
        yield check("rates", "log n, log d or log nd", list(slopes.values()))
    # Alpha has more parameters and a longer range, so its slope is known several times better.
    # That helps only if the first size is near enough to the limit.
    if estimator == "complete" and "alpha" in slopes:
        sharper = check("rate of α", "log nd", [slopes["alpha"]])
        if sharper.allowance(evidence.obstacles[first]) < sharper.tolerance / 2:
            yield sharper


def normal_law(evidence: Evidence, estimator: str) -> Iterator[Check]:
    allowance = {
        "complete": KNOWN_LABELS,
        "mle": allowances.summed(ESTIMATED_LABELS, allowances.mirror),
    }.get(estimator, ESTIMATED_LABELS)
    errors = evidence.errors(estimator)
    z = standardised(evidence, errors)
    smooth = standardised(evidence, off_lattice(evidence, errors))
    yield from law.moment_checks(z, allowance)
    yield from law.correlations(z, allowance)
    yield law.marginal_law(smooth, allowance)
    yield mahalanobis(evidence, smooth, allowance)
    yield coverage(evidence, estimator, allowance)
    yield from rates(evidence, z, estimator)


def controls(evidence: Evidence) -> Iterator[Check]:
    """The complete-data errors, spoiled by each fault that the scenario has the power to show."""
    z, rng = standardised(evidence, evidence.errors("complete")), evidence.design.rng("faults")

    def is_visible(check: Check, size: float) -> bool:
        half_width = check.tolerance / verdicts.HALF_WIDTHS
        allowance = check.allowance(evidence.obstacles[check.read_from])
        return check.tolerance + allowance + half_width < size

    for name, fault in law.FAULTS.items() if len(z) > 1 else ():
        checks = law.moment_checks([fault.spoil(at_size, rng) for at_size in z], KNOWN_LABELS)
        check = next(check for check in checks if check.name == fault.check)
        if is_visible(check, fault.size):
            yield check.as_control(name)
    for name, slower in SLOWER_RATES.items():
        for check in rates(evidence, z, "complete", slower):
            if is_visible(check, abs(slower)):
                yield check.as_control(name)
