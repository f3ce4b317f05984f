"""Sub-exponential variables: Proposition 5.4 and Appendix C's tools.

A bound exp(-N E) on the tail of a mean of N cells holds for every N just when E is at most
Cramer's exponent. So tails are compared exactly, by their exponents, and nothing is simulated.
"""

import math
from collections.abc import Iterator

import numpy as np

from lbmlib.arrays import Array, log_sum_exp
from lbmlib.study.claims.constants import Constants, bernstein_exponent
from lbmlib.study.claims.statement import Check, Page, Statement, inequality
from lbmlib.study.evidence import Evidence

# Lemma C.1: what the absolute value multiplies the two parameters by.
ABSOLUTE_VARIANCE, ABSOLUTE_SCALE = 8, 2 * math.sqrt(2)
STEPS = np.concatenate([-np.geomspace(0.05, 1, 6), np.geomspace(0.05, 1, 6)])  # of the largest
# A law is tabulated down to 50 nats below its mode. Steps up to this many standard deviations of a
# normal law stay well within that.
LONGEST_TILT = 6


def sub_exponential(evidence: Evidence) -> Iterator[Check]:
    family, alphas, kappas, variances = constants = Constants.of(evidence.design)
    start = alphas[:, None, None]
    end = constants.stepped(STEPS[:, None] * kappas)
    ratios = family.kl(start, end) / (variances * (end - start) ** 2 / 2)
    what = "The largest centred log moment generating function, over its quadratic bound."
    yield inequality("generating function", what, ratios)
    deviations, exact = constants.tilts()
    ratios = bernstein_exponent(deviations, variances, 1 / kappas) / exact
    what = "The largest exponent that the bound promises a tail, over the exact one."
    yield inequality("Bernstein tail", what, ratios)


class _Absolute:
    """The law of |X|, for a centred X that takes the `values` with the probabilities `mass`."""

    def __init__(self, values: Array, mass: Array) -> None:
        self.values, self.mass = np.abs(values[mass > 0]), mass[mass > 0] / mass.sum()
        self.mean = float(self.mass @ self.values)

    def generating(self, steps: Array) -> Array:
        """log E exp(step (|X| - E|X|))."""
        return log_sum_exp(np.log(self.mass) + steps[..., None] * (self.values - self.mean), -1)

    def tilted(self, steps: Array) -> tuple[Array, Array]:
        """Means of N copies of |X|, and the exponents of the chance of reaching them."""
        logs = self.generating(steps)
        weights = self.mass * np.exp(steps[:, None] * (self.values - self.mean) - logs[:, None])
        means = weights @ self.values
        return means, steps * (means - self.mean) - logs


def _absolute_cells(constants: Constants) -> Iterator[_Absolute]:
    """At both ends of C_alpha, and in its middle."""
    family = constants.family
    for alpha in constants.alphas[::3]:
        points, mass, *_ = family.law(float(alpha))
        yield _Absolute(family.statistics(points)[0] - family.mean(alpha), mass)


def _of_absolute_value(ratios: Array) -> Check:
    what = "The largest centred log moment generating function of |X|, over its bound."
    return inequality("generating function", what, ratios)


def absolute_value(evidence: Evidence) -> Iterator[Check]:
    constants = Constants.of(evidence.design)
    steps = np.outer([-1, -0.3, 0.3, 1], constants.kappas[::3] / ABSOLUTE_SCALE)
    bound = ABSOLUTE_VARIANCE * constants.variances[::3] * steps**2 / 2
    ratios = [cell.generating(steps) / bound for cell in _absolute_cells(constants)]
    yield _of_absolute_value(np.array(ratios))


def three_point_laws(seed: int) -> Iterator[tuple[str, list[str], Check]]:
    """X is -1 or 1 with probability p, and else 0. Folding it doubles its upper tail."""
    steps, ratios = np.geomspace(0.01, 100, 2000), []
    for p in np.geomspace(1e-4, 0.5, 40):
        # The least sigma^2 that suits X at every step, so that b may be as small as we like.
        variance = (np.log1p(p * (np.cosh(steps) - 1)) / (steps**2 / 2)).max()
        folded = _Absolute(np.array([-1.0, 0, 1]), np.array([p / 2, 1 - p, p / 2]))
        ratios.append(folded.generating(steps) / (ABSOLUTE_VARIANCE * variance * steps**2 / 2))
    yield "three-point-laws", [""], _of_absolute_value(np.array(ratios))


def sum_of_absolute_values(evidence: Evidence) -> Iterator[Check]:
    constants = Constants.of(evidence.design)
    cells, sigmas = list(_absolute_cells(constants)), np.sqrt(constants.variances)
    means = np.array([cell.mean for cell in cells])
    yield inequality("mean", "The largest exact mean of Z, over its bound.", means / sigmas[0])
    ratios = []
    for cell in cells:
        reached, exact = cell.tilted(np.geomspace(0.05, LONGEST_TILT, 30) / sigmas[0])
        excess = np.maximum(reached[:, None] - sigmas, 0)
        variances, scales = ABSOLUTE_VARIANCE * sigmas**2, ABSOLUTE_SCALE / constants.kappas
        ratios.append(
            bernstein_exponent(excess, variances, scales) / np.maximum(exact, 1e-9)[:, None]
        )
    what = "The largest exponent that the bound promises the tail of Z, over the exact one."
    yield inequality("tail", what, np.array(ratios))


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
            r"""On every page, $C_\alpha$ is the range of the true $\alpha$. The worst case is
            sought over $\alpha$, $\lambda$ and $\kappa$. The tail's bound holds for every $N$ just
            when its exponent is at most Cramér's, which is a Kullback-Leibler divergence.""",
            sub_exponential,
        ),
        Statement(
            "lem-C.1",
            "Absolute values are sub-exponential",
            r"""If $X$ is centred and sub-exponential with parameters $(\sigma^2,b)$, then $|X|$ is
            sub-exponential with parameters $(8\sigma^2,2\sqrt{2}b)$.""",
            r"""The moment generating function is summed or integrated over each family's density.
            The lemma is about any law, so it is also tried on those with three points, for which
            some factor on $\sigma^2$ is needed.""",
            absolute_value,
            standalone=three_point_laws,
        ),
        Statement(
            "prop-C.4",
            "Sums of absolute values concentrate",
            r"""For independent centred sub-exponential $X_i$ with $V_0^2=\sum_i\sigma_i^2$, the
            variable $Z=M\sum_i|X_i|$ has $EZ\le MV_0\sqrt{n}$, and
            $$P(Z\ge MV_0\sqrt{n}+t)\le
            \exp\left(-\frac{t^2}{2(8M^2V_0^2+2\sqrt{2}Mbt)}\right).$$""",
            r"""The $X_i$ are cells of one block, and $M$ cancels. The mean and Cramér's exponent
            are integrated over the density, and the worst case is sought over $t$ and
            $b=1/\kappa$.""",
            sum_of_absolute_values,
            restated=True,
        ),
    ),
)
