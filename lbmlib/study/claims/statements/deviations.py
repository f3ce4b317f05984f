"""How far the likelihood ratios stray from their means, over all labellings and near the truth."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array
from lbmlib.model.size import FEWEST, Obstacles
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances
from lbmlib.study.claims.constants import Constants, bernstein_exponent, even_labels, sample_given
from lbmlib.study.claims.statement import (
    IN_PAPER,
    KEEPS_H4,
    WITH_GROUPS,
    Check,
    Page,
    Statement,
    inequality,
)
from lbmlib.study.claims.suprema import Bracket, Noise
from lbmlib.study.evidence import Evidence
from lbmlib.study.stages.covariance import SLOPE_SIZES, rate_slopes
from lbmlib.study.verdicts import Band

SIDE = 160
MATRICES = 30  # enough to show that an event which never happens has a probability under 0.2
BOUND = 0.2


def _noises(evidence: Evidence, purpose: str) -> Iterator[Noise]:
    design, rng = evidence.design, evidence.design.rng(purpose)
    for _ in range(MATRICES):
        sample = sample_given(design, *even_labels(design, SIDE), rng)
        yield Noise(sample, design.family, design.theta())


def _against_threshold(what: str, brackets: list[Bracket], threshold: float) -> Iterator[Check]:
    """The search gives the estimate and the low end, and the certificate the high end."""
    found, ceiling = np.transpose(brackets)[:, None] / threshold
    passed = Band(*verdicts.share(found >= 1)[:2], verdicts.share(ceiling >= 1).high)
    meaning = f"The frequency with which {what} passes the threshold, over its bound."
    yield inequality("tail", meaning, Band(*(end / BOUND for end in passed)))
    means = [verdicts.worst_mean(ratios[..., None]) for ratios in (found, ceiling)]
    meaning = f"The mean of {what}, over the threshold at which the bound is {BOUND}."
    yield inequality("slack of the threshold", meaning, Band(*means[0][:2], means[1].high))


def large_deviation_threshold(scale: float, cells: int, blocks: int, epsilon: float) -> float:
    """Proposition 5.5's, where `scale` is sigma bar times Diam(Theta)."""
    return scale * math.sqrt(cells) * (blocks + 2 * math.sqrt(2 * cells) * epsilon)


def large_deviations(evidence: Evidence) -> Iterator[Check]:
    constants, blocks = Constants.of(evidence.design), math.prod(evidence.design.groups)
    epsilon = math.sqrt(2 * (SIDE * math.log(blocks) - math.log(BOUND))) / SIDE
    sigmas = np.sqrt(constants.variances)
    sigma = sigmas[constants.kappas * sigmas >= epsilon].min(initial=np.inf)
    threshold = large_deviation_threshold(sigma * constants.diameter, SIDE**2, blocks, epsilon)
    brackets = [noise.likelihood_excess() for noise in _noises(evidence, "large deviations")]
    yield from _against_threshold("the supremum", brackets, threshold)


def block_mean_exponent(epsilon: Array, constants: Constants) -> Array:
    """Proposition C.2's, for each cell of the table, at each kappa."""
    return bernstein_exponent(epsilon, constants.variances, 1 / constants.kappas)


def block_means(evidence: Evidence) -> Iterator[Check]:
    constants, blocks = Constants.of(evidence.design), math.prod(evidence.design.groups)
    exponent = ((SIDE + 1) * math.log(blocks) + math.log(2 / BOUND)) / SIDE**2
    brackets = [noise.block_sum() for noise in _noises(evidence, "block means")]
    threshold = SIDE**2 * constants.bernstein_threshold(exponent)
    yield from _against_threshold("the maximum", brackets, threshold)
    deviations, exact = constants.tilts()
    what = "The largest exponent that the bound promises a large table, over the exact one."
    yield inequality("far tail", what, block_mean_exponent(deviations, constants) / exact)


def _contamination(evidence: Evidence, members: float) -> float:
    """Minus the log of the share of the range of alpha that is left when one item joins a group.

    It drags the group's mean towards its own, so a small table hides part of its deviation.
    """
    alpha, family = evidence.thetas[-1].alpha, evidence.family
    ends = np.array([alpha.min(), alpha.max()])
    own, joining = family.mean(ends), family.mean(ends[::-1])
    mixed = family.natural(own + (joining - own) / (members + 1))
    return -math.log(np.abs(mixed - ends[::-1]).min() / np.ptp(ends))


def _small_deviation(evidence: Evidence, name: str, units: str) -> Iterator[Check]:
    deviations, (n, d) = evidence.probed(name), evidence.sizes.T
    constants, blocks = Constants.of(evidence.design), math.prod(evidence.design.groups)
    # The deviation that one item in 2 g m of a side has, by Bernstein's inequality.
    exponents = np.maximum(np.log(2 * blocks * n) / d, np.log(2 * blocks * d) / n)
    envelopes = np.array([constants.bernstein_threshold(exponent) for exponent in exponents])
    spread = np.sqrt(evidence.family.variance(evidence.thetas[-1].alpha).max())
    band = verdicts.worst_mean(deviations[..., None] * spread / envelopes[:, None, None])
    what = (
        f"The mean of the worst deviation for each cell moved{units}, over the bound of about "
        "σ √(2 log n / d) that the proof gives, which tends to 0 under H4."
    )
    count = deviations.shape[1]
    check = inequality("worst neighbour", what, band)
    yield replace(check, kind="limit", allowance=allowances.labels(0), replicates=count)
    if len(n) >= SLOPE_SIZES:
        rates = np.sqrt(np.log(n) / d + np.log(d) / n)
        slopes, errors = rate_slopes(deviations**2, rates)
        span = np.ptp(np.log(rates[-SLOPE_SIZES:]))

        def allowance(found: Obstacles) -> float:
            """The largest of n values is below sqrt(2 log n), and more so for a small n."""
            if min(found.members, found.events) < FEWEST / 2:
                return math.inf
            return 0.1 + _contamination(evidence, found.members) / span

        if allowance(evidence.obstacles[-SLOPE_SIZES]) > 0.5:
            return  # the slope would tell of the small groups, and the bound above must do
        _, _, half = verdicts.largest(np.zeros(1), errors[-1:], count)
        yield Check(
            "it shrinks",
            "1 minus the slope of its log on that of √(log n / d + log d / n), over the last three "
            "sizes. It is near 0 at the proof's rate, and 1 if the deviation does not shrink.",
            Band(*(1 - slopes[-1] + np.array([[0], [-half], [half]]))),
            verdicts.tolerance(0.5, 7, count),
            "fact",
            quantity="1 − slope",
            allowance=allowance,
            read_from=-SLOPE_SIZES,
            replicates=count,
            catches=lambda error: (
                f"a deviation that falls as the rate to the power {1 - error:.2f}"
            ),
        )


NEIGHBOURS = r"""For each pair of groups: the worst single move, the worst move of $c/4$ of the
    items, and a random move; of rows, of columns, and of both."""
BRACKETED = """On 30 matrices of 160 × 160, the supremum lies between the best that a search over
    labellings finds and a bound from the largest singular value of the noise. Only the first can
    contradict, and only the second support. The threshold is that at which the bound is 0.2."""

PAGE = Page(
    "Large and small deviations",
    (
        Statement(
            "prop-5.5",
            "Large deviations of F",
            r"""For $\varepsilon\le\kappa\bar\sigma$, $$P\left(\sup_{\theta,z,w}(F-\tilde\Lambda)\ge
            \bar\sigma\sqrt{nd}\,\mathrm{Diam}(\Theta)(gm+2\sqrt{2nd}\,\varepsilon)\right)\le
            g^nm^de^{-nd\varepsilon^2/2}.$$""",
            BRACKETED
            + r" $\mathrm{Diam}(\Theta)$ is the range of the true $\alpha$, its least value.",
            large_deviations,
            IN_PAPER + WITH_GROUPS,
            restated=True,
        ),
        Statement(
            "prop-5.7",
            "Small deviations of Λ",
            r"""Within $c/4$ of the true labels, $$\sup_{z,w}\frac{\Lambda(z,w)-\tilde\Lambda(z,w)
            -\Lambda(z^*,w^*)}{d\,r_z+n\,r_w}=o_P(1).$$""",
            NEIGHBOURS,
            lambda evidence: _small_deviation(
                evidence, "profile_deviation", ", divided by the range of α"
            ),
            IN_PAPER + WITH_GROUPS + KEEPS_H4,
            "neighbours",
            restated=True,
        ),
        Statement(
            "prop-C.2",
            "Block means concentrate, whatever the labels",
            r"""$$P\left(\max_{z,w,k,l}\hat\pi_k\hat\rho_l|\hat{x}_{kl}-\bar{x}_{kl}|\ge\varepsilon
            \right)\le 2g^{n+1}m^{d+1}\exp\left(-\frac{nd\varepsilon^2}{2(\bar\sigma^2+
            \varepsilon/\kappa)}\right).$$ The factor 2 is for the two tails.""",
            BRACKETED
            + r""" At a fixed $\varepsilon$ and on a large table, the likeliest way to pass it is
            for the whole table to be one block, whose tail has Cramér's exponent.""",
            block_means,
            IN_PAPER + WITH_GROUPS,
            restated=True,
        ),
        Statement(
            "prop-C.3",
            "Block sums change little near the true labels",
            r"""With $S_{kl}=nd\,\hat\pi_k\hat\rho_l(\hat{x}_{kl}-\bar{x}_{kl})$,
            $$\max_{z,w,k,l}\frac{|S_{kl}(z,w)-S_{kl}(z^*,w^*)|}{d\,r_z+n\,r_w}=o_P(1).$$""",
            NEIGHBOURS,
            lambda evidence: _small_deviation(evidence, "sum_deviation", ""),
            IN_PAPER + WITH_GROUPS + KEEPS_H4,
            "neighbours",
            restated=True,
        ),
    ),
)
