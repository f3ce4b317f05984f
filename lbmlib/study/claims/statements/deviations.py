"""How far the likelihood ratios stray from their means, over all labellings and near the truth."""

import math
from collections.abc import Iterator

import numpy as np

from lbmlib.arrays import Array
from lbmlib.study.claims.constants import Constants, Enumerable, ratios_given
from lbmlib.study.claims.normality import needing_labels
from lbmlib.study.claims.statement import (
    Check,
    Page,
    Statement,
    inequality,
    tail_bound,
    with_groups,
)
from lbmlib.study.evidence import Evidence
from lbmlib.study.stages.covariance import rate_slopes
from lbmlib.study.verdicts import worst, worst_mean

MATRICES = 60
BOUND = 0.2


def _against_threshold(what: str, ratios: Array, bound: float) -> Iterator[Check]:
    yield tail_bound("tail", f"{what} passing the threshold", ratios[None] >= 1, np.array([bound]))
    meaning = f"The mean of {what}, over the threshold at which the bound is {BOUND}."
    band = worst_mean(ratios[None, :, None] if bound < 1 else np.full((1, 2, 1), np.nan))
    yield inequality("slack of the threshold", meaning, band)


def large_deviations(evidence: Evidence) -> Iterator[Check]:
    design, rng = evidence.design, evidence.design.rng("large deviations")
    small, (_, low, high, kappa, variance) = Enumerable.of(design), Constants.of(design)
    z, w, cells = small.every_z, small.every_w, small.z.size * small.w.size
    count = z.shape[0] * w.shape[1]
    epsilon = min(math.sqrt(2 * math.log(count / BOUND) / cells), kappa * variance**0.5)
    margin = math.prod(design.groups) + 2 * math.sqrt(2 * cells) * epsilon
    threshold = math.sqrt(variance * cells) * (high - low) * margin
    matrices = [ratios_given(design, small.z, small.w, rng) for _ in range(MATRICES)]
    expected = matrices[0].expected_profile(z, w)
    suprema = np.array([
        (ratios.conditional(ratios.best_alpha(z, w).clip(low, high), z, w) - expected).max()
        for ratios in matrices
    ])  # fmt: skip
    bound = count * math.exp(-cells * epsilon**2 / 2)
    yield from _against_threshold("the supremum", suprema / threshold, bound)


def block_means(evidence: Evidence) -> Iterator[Check]:
    design, rng = evidence.design, evidence.design.rng("block means")
    small, (*_, kappa, variance) = Enumerable.of(design), Constants.of(design)
    z, w, cells = small.every_z, small.every_w, small.z.size * small.w.size
    level = math.log(2 * math.prod(design.groups) * z.shape[0] * w.shape[1] / BOUND) / cells
    epsilon = level / kappa + math.sqrt((level / kappa) ** 2 + 2 * variance * level)
    matrices = [ratios_given(design, small.z, small.w, rng) for _ in range(MATRICES)]
    expected = matrices[0].block_sums(z, w, expected=True)[0]
    maxima = np.array([np.abs(ratios.block_sums(z, w)[0] - expected).max() for ratios in matrices])
    yield from _against_threshold("the maximum", maxima / cells / epsilon, BOUND)


def _small_deviation(evidence: Evidence, name: str, units: str) -> Iterator[Check]:
    if evidence.leaves_theory:
        return
    deviations, (n, d) = evidence.probed(name), evidence.sizes.T
    meaning = (
        f"The mean of the worst deviation for each cell moved, in units of {units}. It tends to 0."
    )
    yield needing_labels(Check("worst neighbour", meaning, worst_mean(deviations[..., None]), 0.25))
    slopes, errors = rate_slopes(deviations**2, np.sqrt(np.log(n) / d + np.log(d) / n))
    meaning = (
        "The distance from 1 of the slope of its log on that of √(log n / d + log d / n), the "
        "rate that the proof gives. A deviation that did not shrink would be at distance 1."
    )
    band = worst(slopes[:, None] - 1, errors[:, None], deviations.shape[1])
    yield needing_labels(Check("it shrinks", meaning, band, 0.5))


NEIGHBOURS = r"""For each pair of groups: the worst single move, the worst move of $c/4$ of the
    items, and a random move; of rows, of columns, and of both."""
LISTED = """Every labelling of 60 matrices with 4 or 5 items a side is listed, so the supremum is
    the true one. The threshold is that at which the bound is 0.2."""

PAGE = Page(
    "Large and small deviations",
    (
        Statement(
            "prop-5.5",
            "Large deviations of F",
            r"""For $\varepsilon\le\kappa\bar\sigma$, $$P\left(\sup_{\theta,z,w}(F-\tilde\Lambda)\ge
            \bar\sigma\sqrt{nd}\,\mathrm{Diam}(\Theta)(gm+2\sqrt{2nd}\,\varepsilon)\right)\le
            g^nm^de^{-nd\varepsilon^2/2}.$$""",
            LISTED
            + r" $\mathrm{Diam}(\Theta)$ is the range of the true $\alpha$, its least value.",
            large_deviations,
            with_groups(3),
            restated=True,
        ),
        Statement(
            "prop-5.7",
            "Small deviations of Λ",
            r"""Within $c/4$ of the true labels, $$\sup_{z,w}\frac{\Lambda(z,w)-\tilde\Lambda(z,w)
            -\Lambda(z^*,w^*)}{d\,r_z+n\,r_w}=o_P(1).$$""",
            NEIGHBOURS,
            lambda evidence: _small_deviation(evidence, "profile_deviation", "σ × the range of α"),
            with_groups(6),
            "neighbours",
            restated=True,
        ),
        Statement(
            "prop-C.2",
            "Block means concentrate, whatever the labels",
            r"""$$P\left(\max_{z,w,k,l}\hat\pi_k\hat\rho_l|\hat{x}_{kl}-\bar{x}_{kl}|\ge\varepsilon
            \right)\le 2g^{n+1}m^{d+1}\exp\left(-\frac{nd\varepsilon^2}{2(\bar\sigma^2+
            \varepsilon/\kappa)}\right).$$ The factor 2 is for the two tails.""",
            LISTED,
            block_means,
            with_groups(3),
            restated=True,
        ),
        Statement(
            "prop-C.3",
            "Block sums change little near the true labels",
            r"""With $S_{kl}=nd\,\hat\pi_k\hat\rho_l(\hat{x}_{kl}-\bar{x}_{kl})$,
            $$\max_{z,w,k,l}\frac{|S_{kl}(z,w)-S_{kl}(z^*,w^*)|}{d\,r_z+n\,r_w}=o_P(1).$$""",
            NEIGHBOURS,
            lambda evidence: _small_deviation(evidence, "sum_deviation", "σ"),
            with_groups(6),
            "neighbours",
            restated=True,
        ),
    ),
)
