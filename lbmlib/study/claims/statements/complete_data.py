"""Section 3: the model with its labels known."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import finite_log
from lbmlib.study.claims import normality
from lbmlib.study.claims.statement import Check, Page, Statement, vanishes, with_estimators
from lbmlib.study.evidence import Evidence

DIRECTIONS = 32


def normal_limit(evidence: Evidence) -> Iterator[Check]:
    if evidence.leaves_theory:
        return
    yield from normality.normal_law(evidence, "complete")
    if len(evidence.sizes) < 3:
        return  # To be contradicted, a control must be seen not to shrink.
    z = evidence.whiten(evidence.errors("complete"))
    yield normality.variance(z * np.sqrt(2)).as_control("variance wrong by half")
    for check in normality.rates(evidence, "complete", power=1):
        yield check.as_control("wrong rate")


def local_normality(evidence: Evidence) -> Iterator[Check]:
    if evidence.leaves_theory:
        return
    family, (g, m), truth = evidence.family, evidence.design.groups, evidence.truth[0]
    estimates = evidence.errors("complete") + truth
    pi, rho, alpha = np.split(estimates, [g, g + m], 2)
    n, d = evidence.sizes.T[:, :, None, None]
    counts = np.concatenate([n * pi, d * rho], 2)
    cells = (counts[..., :g, None] * counts[..., None, g:]).reshape(alpha.shape)
    sums, shares, true_alpha = cells * family.mean(alpha), truth[: g + m], truth[g + m :]
    gradient = np.concatenate([counts / shares, sums - cells * family.mean(true_alpha)], 2)

    units = evidence.design.rng("directions").standard_normal((DIRECTIONS, evidence.free.size))
    moves = evidence.unwhiten(units / np.linalg.norm(units, axis=1, keepdims=True))
    new_shares, new_alpha = np.split(truth + moves, [g + m], 2)
    inside = family.admits(new_alpha).all((1, 2)) & (new_shares > 0).all((1, 2))
    new_alpha[~inside] = true_alpha
    log_ratio = (
        counts @ finite_log(new_shares / shares).mT
        + sums @ (new_alpha - true_alpha).mT
        - cells @ (family.log_partition(new_alpha) - family.log_partition(true_alpha)).mT
    )
    remainder = np.abs(log_ratio - (gradient @ moves.mT - 0.5)).max(2)
    remainder[~inside] = np.inf
    check = vanishes("remainder", "the largest remainder over 32 directions", remainder, 0.25)
    yield replace(check, kind="limit")
    score = gradient @ evidence.unwhiten(np.eye(evidence.free.size)).mT
    for check in normality.bias(score), normality.variance(score), *normality.correlation(score):
        yield replace(check, name=f"score: {check.name}")


PAGE = Page(
    "The complete-data model",
    (
        Statement(
            "prop-3.1",
            "The complete-data estimator is asymptotically normal",
            r"""With the labels known, $\sqrt{n}(\hat\pi-\pi)$, $\sqrt{d}(\hat\rho-\rho)$ and
            $\sqrt{nd}(\hat\alpha-\alpha)$ tend to centred normal laws with covariances
            $$\mathrm{Diag}(\pi)-\pi\pi^T,\qquad \mathrm{Diag}(\rho)-\rho\rho^T,\qquad
            \frac{1}{\pi_k\rho_l\psi''(\alpha_{kl})},$$ and the blocks are independent.""",
            r"""Errors are whitened by that covariance, in which $\hat\pi$ and $\hat\rho$ have
            ranks $g-1$ and $m-1$. A proportion lives on a lattice, so before its law is compared
            with a smooth one it is spread uniformly over its step of $1/n$.""",
            normal_limit,
            with_estimators("complete"),
        ),
        Statement(
            "prop-3.2",
            "Local asymptotic normality",
            r"""For $h=(s,t,u)$ in a compact set, with $s$ and $t$ summing to 0, the complete
            log-likelihood ratio at $(\pi+s/\sqrt{n},\rho+t/\sqrt{d},\alpha+u/\sqrt{nd})$ is
            $$h^TY-\frac{1}{2}h^TIh+o_P(1),$$ where $I$ is the information and $Y$ tends to
            $N(0,I)$. The preprint swaps the dimensions of the constraints on $s$ and $t$.""",
            r"""The compact set is the sphere $h^TIh=1$, in 32 random directions. $Y$ is the score,
            whitened so that its covariance should be the identity.""",
            local_normality,
            with_estimators("complete"),
            restated=True,
        ),
    ),
)
