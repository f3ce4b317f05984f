"""Sub-exponential variables: Proposition 5.4 and Appendix C's tools."""

from collections.abc import Iterator

import numpy as np

from lbmlib.arrays import log_sum_exp
from lbmlib.study.claims.constants import Constants
from lbmlib.study.claims.statement import Check, Page, Statement, inequality, tail_bound
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import Band, worst_mean

TERMS, DRAWS = 20, 5000
BOUNDS = np.array([0.5, 0.1, 0.02])
STEPS = np.concatenate([-np.linspace(0.05, 1, 20), np.linspace(0.05, 1, 20)])


def _bernstein_thresholds(variance: float, scale: float) -> np.ndarray:
    """The t at which exp(-t^2 / (2 (variance + scale t))) equals each of BOUNDS."""
    level = -np.log(BOUNDS)
    return scale * level + np.sqrt((scale * level) ** 2 + 2 * variance * level)


def _widest(constants: Constants) -> float:
    """The alpha in C_alpha that has the largest variance."""
    alphas = np.linspace(constants.low, constants.high, 21)
    return float(alphas[constants.family.variance(alphas).argmax()])


def sub_exponential(evidence: Evidence) -> Iterator[Check]:
    constants = Constants.of(evidence.design)
    family, low, high, kappa, variance = constants
    alphas, steps = np.linspace(low, high, 21)[:, None], kappa * STEPS
    what = "The largest centred log moment generating function, over its quadratic bound."
    yield inequality(
        "generating function", what, family.kl(alphas, alphas + steps) / (variance * steps**2 / 2)
    )
    sums = constants.centred_draws(
        _widest(constants), (DRAWS, TERMS), evidence.design.rng("tails")
    ).sum(1)
    exceeded = sums >= _bernstein_thresholds(TERMS * variance, 1 / kappa)[:, None]
    yield tail_bound("Bernstein tail", "a large sum of 20 centred cells", exceeded, BOUNDS)


def absolute_value(evidence: Evidence) -> Iterator[Check]:
    family, low, high, kappa, variance = Constants.of(evidence.design)
    steps, ratios = kappa * STEPS / np.sqrt(8), []
    for alpha in np.linspace(low, high, 3):
        points, mass, *_ = family.law(float(alpha))
        points, mass = points[mass > 0], mass[mass > 0] / mass.sum()
        size = np.abs(family.statistics(points)[0] - family.mean(alpha))
        generating = log_sum_exp(np.log(mass) + steps[:, None] * (size - mass @ size), 1)
        ratios.append(generating / (8 * variance * steps**2 / 2))
    what = "The largest centred log moment generating function of |X|, over its bound."
    yield inequality("generating function", what, np.array(ratios))


def sum_of_absolute_values(evidence: Evidence) -> Iterator[Check]:
    constants, rng = Constants.of(evidence.design), evidence.design.rng("absolute")
    z = np.abs(constants.centred_draws(_widest(constants), (DRAWS, TERMS), rng)).sum(1)
    total_variance = TERMS * constants.variance
    bound = np.sqrt(total_variance * TERMS)
    band: Band = worst_mean(z[None, :, None] / bound)
    yield inequality("mean", "The mean of Z, over its bound.", band)
    thresholds = bound + _bernstein_thresholds(8 * total_variance, np.sqrt(8) / constants.kappa)
    yield tail_bound("tail", "a large Z", z >= thresholds[:, None], BOUNDS)


PAGE = Page(
    "Sub-exponential variables",
    (
        Statement(
            "prop-5.4",
            "Cells are sub-exponential",
            r"""For $\alpha$ in the compact $C_\alpha$ and $|\lambda|\le\kappa$,
            $$\psi(\alpha+\lambda)-\psi(\alpha)-\lambda\psi'(\alpha)\le\bar\sigma^2\lambda^2/2,$$
            where $\bar\sigma^2$ is the largest variance within $\kappa$ of $C_\alpha$. A sum of
            $N$ centred cells then exceeds $t$ with probability at most
            $\exp(-t^2/(2(N\bar\sigma^2+t/\kappa)))$.""",
            r"""On every page, $C_\alpha$ is the range of the true $\alpha$, and $\kappa$ is the
            least that gives $\kappa\bar\sigma\ge 1.25$. The first inequality is tried on a grid;
            the tail on 5,000 sums, where its bound is 0.5, 0.1 and 0.02.""",
            sub_exponential,
        ),
        Statement(
            "lem-C.1",
            "Absolute values are sub-exponential",
            r"""If $X$ is centred and sub-exponential with parameters $(\sigma^2,b)$, then $|X|$ is
            sub-exponential with parameters $(8\sigma^2,2\sqrt{2}b)$.""",
            "The moment generating function is summed or integrated over the family's density.",
            absolute_value,
        ),
        Statement(
            "prop-C.4",
            "Sums of absolute values concentrate",
            r"""For independent centred sub-exponential $X_i$ with $V_0^2=\sum_i\sigma_i^2$, the
            variable $Z=M\sum_i|X_i|$ has $EZ\le MV_0\sqrt{n}$, and
            $$P(Z\ge MV_0\sqrt{n}+t)\le
            \exp\left(-\frac{t^2}{2(8M^2V_0^2+2\sqrt{2}Mbt)}\right).$$""",
            r"""5,000 sums of 20 cells, where the bound is 0.5, 0.1 and 0.02. $M$ cancels.""",
            sum_of_absolute_values,
            restated=True,
        ),
    ),
)
