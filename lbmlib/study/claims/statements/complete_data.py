"""Section 3: the model with its labels known."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array, finite_log
from lbmlib.model.size import Obstacles
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances, law, normality
from lbmlib.study.claims.statement import (
    IN_PAPER,
    KEEPS_H4,
    Check,
    Page,
    Statement,
    vanishes,
    with_estimators,
)
from lbmlib.study.evidence import Evidence

DIRECTIONS = 32


def normal_limit(evidence: Evidence) -> Iterator[Check]:
    yield from normality.normal_law(evidence, "complete")
    yield from normality.controls(evidence)


class _Expansion:
    """The complete log-likelihood about the truth, from each replicate's counts and sums."""

    def __init__(self, evidence: Evidence) -> None:
        self.family, self.layout, self.truth = evidence.family, evidence.layout, evidence.truth[0]
        pi, rho, alpha = self.layout.split(evidence.errors("complete") + self.truth)
        n, d = evidence.sizes.T[:, :, None, None]
        self.counts = np.concatenate([n * pi, d * rho], 2)
        self.cells = (n[..., None] * pi[..., None] * (d * rho)[..., None, :]).reshape(
            *pi.shape[:2], -1
        )
        self.sums = self.cells * self.family.mean(alpha).reshape(self.cells.shape)
        self.shares, self.alpha = self.truth[self.layout.proportions], self.truth[self.layout.alpha]

    def gradient(self) -> Array:
        """(size, replicate, parameter)."""
        of_alpha = self.sums - self.cells * self.family.mean(self.alpha)
        return np.concatenate([self.counts / self.shares, of_alpha], 2)

    def log_ratio(self, moves: Array) -> Array:
        """At truth + moves (size, move, parameter); NaN at a size where that is no parameter."""
        moved = self.truth + moves
        shares, alpha = moved[..., self.layout.proportions], moved[..., self.layout.alpha]
        inside = self.family.admits(alpha).all((1, 2)) & (shares > 0).all((1, 2))
        alpha[~inside] = self.alpha
        psi = self.family.log_partition
        of_labels = self.counts @ finite_log(shares / self.shares).mT
        of_cells = (
            self.sums @ (alpha - self.alpha).mT - self.cells @ (psi(alpha) - psi(self.alpha)).mT
        )
        return np.where(inside[:, None, None], of_labels + of_cells, np.nan)


def _second_order(found: Obstacles) -> float:
    return allowances.enough_cells(found) + 1 / found.members + 1 / found.events


def local_normality(evidence: Evidence) -> Iterator[Check]:
    expansion, free = _Expansion(evidence), evidence.free.size
    units = evidence.design.rng("directions").standard_normal((DIRECTIONS, free))
    moves = evidence.unwhiten(units / np.linalg.norm(units, axis=1, keepdims=True))
    remainder = expansion.log_ratio(moves) - (expansion.gradient() @ moves.mT - 0.5)
    yield vanishes(
        "remainder",
        "the largest remainder over 32 directions",
        evidence.cut(np.abs(remainder).max(2)),
        0.25,
        allowance=allowances.summed(_second_order, times=5),
    )

    # Opposite half-steps cancel the odd terms, and leave -h'Ih / 4.
    axes = evidence.unwhiten(np.eye(free))
    curvatures = -4 * (expansion.log_ratio(axes / 2) + expansion.log_ratio(-axes / 2))
    yield Check(
        "curvature",
        "The largest relative error of the quadratic term's mean, along any axis. It tends to 0.",
        verdicts.worst_mean(evidence.cut(curvatures - 1)),
        verdicts.tolerance(0.25, 0.5, evidence.design.replicates, free),
        quantity="relative error of the information",
        allowance=_second_order,
        catches="an information wrong by {:.0%}".format,
    )

    score = evidence.cut(expansion.gradient() @ axes.mT)
    allowance = allowances.summed(_second_order, times=0.5)
    bias, variances, *_ = law.moment_checks(score, allowance)
    for check in bias, variances, *law.correlations(score, allowance):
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
            ranks $g-1$ and $m-1$. They are compared with the normal law plus the terms of order
            $1/\sqrt{n}$ and $1/n$ that theory gives, which vanish in the limit. A proportion lives
            on a lattice, so for the two Kolmogorov distances it is spread uniformly over its step
            of $1/n$. The controls spoil the same errors.""",
            normal_limit,
            IN_PAPER + KEEPS_H4 + with_estimators("complete"),
        ),
        Statement(
            "prop-3.2",
            "Local asymptotic normality",
            r"""For $h=(s,t,u)$ in a compact set, with $s$ and $t$ summing to 0, the complete
            log-likelihood ratio at $(\pi+s/\sqrt{n},\rho+t/\sqrt{d},\alpha+u/\sqrt{nd})$ is
            $$h^TY-\frac{1}{2}h^TIh+o_P(1),$$ where $I$ is the information and $Y$ tends to
            $N(0,I)$. The preprint swaps the dimensions of the constraints on $s$ and $t$.""",
            r"""The compact set is the sphere $h^TIh=1$, in 32 random directions. $Y$ is the score,
            whitened so that its covariance should be the identity. Its shape is not tested again:
            to first order it is the error of Proposition 3.1.""",
            local_normality,
            IN_PAPER + KEEPS_H4 + with_estimators("complete"),
            restated=True,
        ),
    ),
)
