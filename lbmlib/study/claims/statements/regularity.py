"""Regular labellings, and the likelihood of the labels alone."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from lbmlib.arrays import Array, x_log_y
from lbmlib.study.claims.statement import Check, Page, Statement, inequality, vanishes, with_groups
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import worst_mean

DRAWS = 20_000
LONGEST = 20_000


def irregular_probability(n: int, shares: Array, least: float) -> float:
    """P(some multinomial count < least), as independent Poisson counts given their total."""
    from scipy.special import gammaln

    counts = np.arange(n + 1)

    def poisson(share: float) -> Array:
        return np.exp(x_log_y(counts, np.array(n * share)) - n * share - gammaln(counts + 1))

    regular_so_far, total = np.ones(1), 0.0
    for k, share in enumerate(shares):
        # Split by the first group that is too small, so that nothing is subtracted from 1.
        first = np.convolve(regular_so_far, poisson(share) * (counts < least))[: n + 1]
        total += first @ poisson(shares[k + 1 :].sum())[::-1]
        regular_so_far = np.convolve(regular_so_far, poisson(share) * (counts >= least))[: n + 1]
    return float(total / poisson(1)[n])


def regular_labels(evidence: Evidence) -> Iterator[Check]:
    theta, rng = evidence.thetas[-1], evidence.design.rng("regularity")
    c, groups = theta.smallest_proportion, sum(theta.groups)
    # The side at which the bound is 1/2, and a short one at which irregular labels are common.
    informative, short = math.ceil(2 * math.log(2 * groups) / c**2), math.ceil(3 / c)

    def exact(n: int) -> float:
        rows, columns = (
            irregular_probability(n, side, c * n / 2) for side in (theta.pi, theta.rho)
        )
        return rows + columns - rows * columns

    sides = [n for n in (informative, 2 * informative) if n <= LONGEST]
    ratios = [exact(n) / (groups * math.exp(-n * c**2 / 2)) for n in sides] or [math.nan]
    what = "The exact probability of an irregular labelling, over the bound where that is below 1."
    yield inequality("exact probability", what, np.array(ratios))
    smallest = [rng.multinomial(short, side, DRAWS).min(1) for side in (theta.pi, theta.rho)]
    irregular = np.minimum(*smallest) < c * short / 2
    meaning = "The distance between the frequency of irregular labels and the exact probability."
    yield Check(
        "frequency", meaning, worst_mean(irregular[None, :, None] - exact(short)), 0.03, "fact"
    )


def entropy_is_lipschitz(evidence: Evidence) -> Iterator[Check]:
    theta, ratios = evidence.thetas[-1], []
    c = theta.smallest_proportion / 2
    for groups in set(theta.groups):
        n = {2: 400, 3: 50, 4: 20}[groups]
        first = np.array(list(product(range(n + 1), repeat=groups - 1)))
        counts = np.column_stack([first, n - first.sum(1)])
        counts = counts[counts.min(1) >= c * n]
        log_likelihood = x_log_y(counts, counts / n).sum(1)
        moved = np.abs(counts[:, None] - counts).sum(2) / 2  # the least r_z between two labellings
        change = np.abs(log_likelihood[:, None] - log_likelihood)
        ratios.append((change / np.maximum(moved, 1)).max() / (2 * math.log((1 - c) / c)))
    what = "The largest change in log-likelihood over its bound, among all regular counts."
    yield inequality("all pairs of counts", what, np.array(ratios))


def label_remainder(evidence: Evidence) -> Iterator[Check]:
    from scipy.special import chdtri

    bound = float(chdtri(sum(evidence.design.groups) - 2, 0.01)) / 2
    what = "the largest remainder, over half the 99% point of its χ² limit,"
    check = vanishes("tight remainder", what, evidence.probed("label_remainder") / bound, 1)
    yield Check(check.name, check.meaning.replace("to 0", "to 0.01"), check.band, check.tolerance)


PAGE = Page(
    "Regular labellings",
    (
        Statement(
            "prop-4.2",
            "Labellings are regular with high probability",
            r"""A labelling is $c/2$-regular when every group holds at least a share $c/2$, where
            $c$ is the smallest proportion. Then
            $$P(\text{not regular})\le g e^{-nc^2/2}+m e^{-dc^2/2}.$$""",
            r"""The probability is summed exactly at the $n=d$ where the bound is $1/2$, and at
            twice that. The sum is itself compared with 20,000 draws, at a size where the event
            is common.""",
            regular_labels,
            with_groups(20),
        ),
        Statement(
            "lem-D.2",
            "The likelihood of the labels is Lipschitz",
            r"""For $c$-regular $z$ and $z^*$ that differ in $r_z$ rows,
            $$|\log p(z;\hat\pi(z))-\log p(z^*;\hat\pi(z^*))|\le 2r_z\log\frac{1-c}{c}.$$""",
            r"""Both sides depend only on the counts, so every pair of counts is listed, for 400,
            50 or 20 items in 2, 3 or 4 groups. Here $c$ is half the smallest proportion.""",
            entropy_is_lipschitz,
            with_groups(4),
            restated=True,
        ),
        Statement(
            "cor-D.3",
            "Nearby labellings gain little from the proportions",
            r"""Near the true labels, and for every $\theta$,
            $$\log p(z,w;\theta)-\log p(z^*,w^*;\theta^*)\le O_P(1)+M(r_z+r_w),$$ with
            $M=2\log\frac{4-c}{c}$.""",
            r"""The remainder is maximised over $\theta$ and over the neighbours used for
            Proposition 5.7. If it is tight, it tends to half a $\chi^2$ with $g+m-2$ degrees of
            freedom.""",
            label_remainder,
            with_groups(6),
            "neighbours",
            restated=True,
        ),
    ),
)
