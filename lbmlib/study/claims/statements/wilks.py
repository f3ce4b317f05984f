"""Outside the paper: whether the likelihood ratio, and the ratio of ELBOs, are χ²."""

import math
from collections.abc import Iterator

import numpy as np

from lbmlib.arrays import Array
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances, law, normality
from lbmlib.study.claims.allowances import Allowance
from lbmlib.study.claims.statement import (
    IN_PAPER,
    KEEPS_H4,
    Check,
    Page,
    Statement,
    with_estimators,
)
from lbmlib.study.evidence import Evidence

LIKELIHOOD, ELBO = "likelihood ratio", "ratio of ELBOs"
LOOSEST = 0.25  # tolerance for the relative error of a mean


def ratios(evidence: Evidence) -> dict[str, Array]:
    """Twice the log of each ratio that should be χ²: (size, probed replicate)."""

    def ratio(estimator: str, at_truth: str) -> Array:
        null = evidence.probed(at_truth)
        return 2 * (evidence.along("objective", estimator)[:, : null.shape[1]] - null)

    found = {ELBO: ratio("variational", "null_elbo")}
    if "mle" in evidence.design.estimators and evidence.symmetries == 1:
        found[LIKELIHOOD] = ratio("mle", "null_likelihood")
    return found


def _mean(name: str, values: Array, freedom: int, allowance: Allowance) -> Check:
    replicates = values.shape[1]
    return Check(
        f"{name}: mean",
        f"How far the mean of twice the log {name}, over its degrees of freedom, is from 1. It "
        "tends to 0.",
        verdicts.worst_mean(values[..., None] / freedom - 1),
        verdicts.tolerance(LOOSEST, math.sqrt(2 / freedom), replicates),
        quantity="relative error of the mean",
        allowance=allowance,
        replicates=replicates,
        catches="a mean wrong by {:.0%}".format,
    )


def checks(evidence: Evidence) -> Iterator[Check]:
    from scipy.special import chdtr

    freedom = evidence.free.size
    for name, values in ratios(evidence).items():
        allowance = normality.ESTIMATED_LABELS
        if name == LIKELIHOOD:
            allowance = allowances.summed(allowance, allowances.mirror)
        levels = chdtr(freedom, np.maximum(values, 0))[..., None]
        yield law.uniformity(f"{name}: law", f"twice the log {name} from χ²", levels, allowance)
        yield _mean(name, values, freedom, allowance)
        control = _mean(name, values, freedom + 2, allowance)
        if control.tolerance + allowance(evidence.obstacles[-1]) < 2 / (freedom + 2):
            yield control.as_control("proportions counted as free")


def finding(evidence: Evidence) -> str:
    means = [f"{values[-1].mean():.1f} for the {name}" for name, values in ratios(evidence).items()]
    return (
        f"Against χ² with {evidence.free.size} degrees of freedom, the mean is "
        f"{' and '.join(means)}."
    )


PAGE = Page(
    "Wilks's theorem",
    (
        Statement(
            "beyond-wilks",
            "The likelihood ratio and the ratio of ELBOs follow Wilks's χ²",
            r"""With $q=(g-1)+(m-1)+gm$, both $$2\log\frac{\max_\theta p(x;\theta)}{p(x;\theta^*)}
            \qquad\text{and}\qquad 2\left(\max_{\theta,Q}J(Q,\theta)-\max_QJ(Q,\theta^*)\right)$$
            tend to $\chi^2_q$; the first only if $\#\mathrm{Sym}(\theta^*)=1$. By Theorems 5.1 and
            6.2 each differs by $o_P(1)$ from the complete log-likelihood ratio, and by Proposition
            3.2 twice that tends to $Y^TI^{-1}Y$, which is $\chi^2_q$. The numbers of groups are
            the true ones: this is no test of $g$ or $m$.""",
            r"""The maxima are those that the MLE and the variational estimator reach. The values
            at $\theta^*$ come from the same matrices. The control counts $g+m$ proportions, and
            forgets that each side's sum to 1.""",
            checks,
            IN_PAPER + KEEPS_H4 + with_estimators("variational"),
            "wilks",
            on_request=True,
            finding=finding,
        ),
    ),
)
