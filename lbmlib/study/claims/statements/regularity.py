"""Regular labellings, and the likelihood of the labels alone."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array, log_sum_exp, x_log_y
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances
from lbmlib.study.claims.statement import (
    IN_PAPER,
    WITH_GROUPS,
    Check,
    Page,
    Statement,
    inequality,
    vanishes,
)
from lbmlib.study.evidence import Evidence

DRAWS = 20_000
FAR_TAIL = 1000  # the bound's exponent, at the longest side tried
LONGEST_SUM = 2000  # items, up to which the multinomial probability is summed
LONG_SIDE = 10**6


def log_irregular_bound(n: int, c: float, groups: int) -> float:
    """The log of g exp(-n c^2 / 2) + m exp(-d c^2 / 2), for n = d and g + m groups."""
    return math.log(groups) - n * c**2 / 2


def log_union(n: int, shares: Array, least: float) -> float:
    """The log of the sum over groups of P(its count < least): exact, however small."""
    from scipy.special import gammaln

    # The terms fall by half or more with each step down from the last.
    counts = np.arange(max(math.ceil(least) - 60, 0), math.ceil(least))[:, None]
    choices = gammaln(n + 1) - gammaln(counts + 1) - gammaln(n - counts + 1)
    return float(log_sum_exp(choices + counts * np.log(shares) + (n - counts) * np.log1p(-shares)))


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


def _exponents(shares: Array) -> Check:
    """`shares` are those of both sides. The union is an upper bound, and in the far tail exact."""
    c = shares.min()
    sides = np.ceil(np.geomspace(math.log(2 * shares.size), FAR_TAIL, 20) * 2 / c**2)
    ratios = [
        log_irregular_bound(n, c, shares.size) / log_union(n, shares, c * n / 2) for n in sides
    ]
    what = "The log of the bound over the log of the exact probability, at the worst n = d."
    return inequality("exact probability", what, np.array(ratios))


def regular_labels(evidence: Evidence) -> Iterator[Check]:
    theta, rng = evidence.thetas[-1], evidence.design.rng("regularity")
    yield _exponents(np.concatenate([theta.pi, theta.rho]))

    c = theta.smallest_proportion
    short = min(math.ceil(3 / c), LONGEST_SUM)  # where irregular labels are common
    sides, least = (theta.pi, theta.rho), c * short / 2
    exact = 1 - math.prod(1 - irregular_probability(short, side, least) for side in sides)
    irregular = np.minimum(*(rng.multinomial(short, side, DRAWS).min(1) for side in sides)) < least
    yield Check(
        "frequency",
        "The distance between the frequency of irregular labels and the exact probability.",
        verdicts.worst_mean(irregular[None, :, None] - exact),
        verdicts.tolerance(0.03, 0.5, DRAWS),
        "fact",
        quantity="error of the probability",
        catches="a probability wrong by {:.2g}".format,
    )


def equal_groups(seed: int) -> Iterator[tuple[str, list[str], Check]]:
    """Hoeffding's inequality is tightest at one half."""
    yield "equal-groups", [""], _exponents(np.full(4, 0.5))


def lipschitz_constant(c: float) -> float:
    """Lemma D.2's, for c-regular labellings."""
    return 2 * math.log((1 - c) / c)


def _largest_step(groups: int, c: float) -> float:
    """The most that moving one item changes log p(z; pi(z)), among c-regular labellings.

    Two regular labellings are joined by single moves that stay regular, so this is also the
    largest change for each item moved. The other groups are best kept at their least.
    """
    least = math.ceil(c * LONG_SIDE)
    both = LONG_SIDE - (groups - 2) * least
    counts = np.arange(least, both - least + 1)
    terms = x_log_y(counts, counts / LONG_SIDE)
    return float(np.abs(np.diff(terms + terms[::-1])).max())


def _lipschitz(name: str, evidence: Evidence, c: float) -> Check:
    what = "The largest change in log-likelihood for each item moved, over its bound."
    step = _largest_step(min(evidence.design.groups), c)
    return inequality(name, what, step / lipschitz_constant(c))


def entropy_is_lipschitz(evidence: Evidence) -> Iterator[Check]:
    yield _lipschitz("all pairs of counts", evidence, evidence.thetas[-1].smallest_proportion / 2)


def label_remainder(evidence: Evidence) -> Iterator[Check]:
    from scipy.special import chdtri

    bound = float(chdtri(sum(evidence.design.groups) - 2, 0.001)) / 2
    what = "the largest remainder, over half the 99.9% point of its χ² limit,"
    remainders = evidence.probed("label_remainder") / bound
    allowance = allowances.summed(allowances.enough_cells, lambda found: 0.002)
    check = vanishes("tight remainder", what, remainders, 1, allowance=allowance)
    yield replace(check, meaning=check.meaning.replace("to 0", "to 0.001"))
    yield _lipschitz("the constant M", evidence, evidence.thetas[-1].smallest_proportion / 4)


PAGE = Page(
    "Regular labellings",
    (
        Statement(
            "prop-4.2",
            "Labellings are regular with high probability",
            r"""A labelling is $c/2$-regular when every group holds at least a share $c/2$, where
            $c$ is the smallest proportion. Then
            $$P(\text{not regular})\le g e^{-nc^2/2}+m e^{-dc^2/2}.$$""",
            r"""The groups' exact binomial tails are summed, at each $n=d$ from where the bound is
            $1/2$ to where it is $e^{-1000}$. Logs are compared, so the slack is that of the
            exponent. The exact probability is also compared with 20,000 draws, at a size where the
            event is common.""",
            regular_labels,
            IN_PAPER + WITH_GROUPS,
            standalone=equal_groups,
        ),
        Statement(
            "lem-D.2",
            "The likelihood of the labels is Lipschitz",
            r"""For $c$-regular $z$ and $z^*$ that differ in $r_z$ rows,
            $$|\log p(z;\hat\pi(z))-\log p(z^*;\hat\pi(z^*))|\le 2r_z\log\frac{1-c}{c}.$$""",
            r"""Both sides depend only on the counts, and the worst pair of counts differs by one
            item. Every such pair is listed for a million items, with $c$ half the smallest
            proportion. The slack is exactly 2 with two groups: the lemma is also true with half
            its constant, and with no less.""",
            entropy_is_lipschitz,
            IN_PAPER + WITH_GROUPS,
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
            freedom. $M$ is compared with the largest gain from one move between $c/4$-regular
            labellings.""",
            label_remainder,
            IN_PAPER + WITH_GROUPS,
            "neighbours",
            restated=True,
        ),
    ),
)
