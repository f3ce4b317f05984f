"""Section 6: the maximum-likelihood and variational estimators."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array
from lbmlib.model.symmetry import symmetries
from lbmlib.study.claims import normality
from lbmlib.study.claims.statement import Check, Page, Statement, vanishes, with_estimators
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import CONTRADICTED, worst_mean

CLOSE = 0.1  # standard errors
MOST_SYMMETRIES = 24
LIMIT_DRAWS, LIMIT_STEPS = 10_000, 150


def _gap(evidence: Evidence, estimator: str) -> Check:
    what = "the distance to the complete-data estimator, in standard errors,"
    return vanishes("scaled gap", what, evidence.gap(estimator), CLOSE, tolerance=0.05)


def mirrors(evidence: Evidence) -> Array:
    """Sym(theta*) as orthogonal matrices on whitened errors, the identity first."""
    rows, columns = map(np.array, zip(*symmetries(evidence.thetas[-1]), strict=True))
    basis = evidence.unwhiten(np.eye(evidence.free.size))
    return np.array(
        [
            evidence.whiten(basis[..., order])[-1]
            for order in evidence.thetas[-1].layout.order(rows, columns)
        ]
    )


def limit_of_mle(evidence: Evidence) -> tuple[Array, Array]:
    """Draws of the whitened complete estimator Z, and of the MLE that the sum form predicts.

    Locally the likelihood is a sum of unit Gaussian bumps at the mirror images of Z.
    """
    z = evidence.design.rng("limit").standard_normal((LIMIT_DRAWS, evidence.free.size))
    images, peak = np.moveaxis(z @ mirrors(evidence), 0, 1).copy(), z
    for _ in range(LIMIT_STEPS):
        closeness = np.einsum("rsq,rq->sr", images, peak)
        weights = np.exp(closeness - closeness.max(0))
        peak = np.einsum("sr,rsq->rq", weights / weights.sum(0), images)
    return z, peak


def asymmetry(evidence: Evidence, points: Array) -> Array:
    """The distance of whitened points from the symmetric parameters."""
    return np.linalg.norm(points - points @ mirrors(evidence).mean(0), axis=-1)


def maximum_likelihood(evidence: Evidence) -> Iterator[Check]:
    if evidence.leaves_theory:
        yield _gap(evidence, "mle").as_control("H4 broken")
    elif evidence.symmetries == 1:
        yield _gap(evidence, "mle")
        yield from normality.normal_law(evidence, "mle")
    elif evidence.symmetries <= MOST_SYMMETRIES:
        yield replace(_gap(evidence, "mle"), expected=CONTRADICTED)

        def events(complete: Array, mle: Array) -> Array:
            gaps = np.linalg.norm(mle - complete, axis=-1)[..., None] > [CLOSE, 0.3, 0.6]
            return np.concatenate([gaps, asymmetry(evidence, mle)[..., None] < CLOSE], -1)

        seen = events(*(evidence.whiten(evidence.errors(name)) for name in ("complete", "mle")))
        excess = seen - events(*limit_of_mle(evidence)).mean(0)
        for name, what, at, tolerance in (
            ("law of the gap", "of a gap above 0.1, 0.3 or 0.6", slice(3), 0.1),
            ("symmetric MLE", "that the MLE is within 0.1 of symmetric", slice(3, 4), 0.06),
        ):
            meaning = (
                f"The distance from its predicted limit of the probability {what}. It tends to 0."
            )
            check = Check(name, meaning, worst_mean(excess[..., at]), tolerance, role="corrected")
            yield normality.needing_labels(check)


def variational(evidence: Evidence) -> Iterator[Check]:
    if evidence.leaves_theory:
        yield _gap(evidence, "variational").as_control("H4 broken")
        return
    yield _gap(evidence, "variational")
    yield from normality.normal_law(evidence, "variational")
    if evidence.symmetries == 1 and evidence.truth.shape[1] > 3:
        estimates = evidence.errors("variational") + evidence.truth[:, None]
        s, t = (evidence.along(f"{side}_permutation", "variational") for side in ("row", "column"))
        undo = np.argsort(evidence.thetas[-1].layout.order(s.astype(int), t.astype(int)))
        raw = np.take_along_axis(estimates, undo, 2) - evidence.truth[:, None]
        yield normality.needing_labels(normality.bias(evidence.whiten(raw))).as_control(
            "no alignment"
        )
    if "mle" in evidence.design.estimators and evidence.symmetries == 1:
        slack = evidence.along("likelihood_at_variational", "mle") - evidence.along(
            "objective", "variational"
        )
        yield vanishes("likelihood − ELBO", "log p − ELBO at the variational estimate", slack, 0.1)
    if evidence.probes is not None and "truth_elbo" in evidence.probes:
        elbo, observed = evidence.probed("truth_elbo"), evidence.probed("truth_observed")
        breach = np.maximum(np.maximum(-elbo, elbo - observed), 0)
        yield vanishes("bounds", "a breach of log p_c ≤ max J ≤ log p at θ*", breach, 1e-3)
        slack = observed - elbo - np.log(evidence.symmetries)
        yield vanishes("likelihood − ELBO at θ*", "|log p − J − log #Sym| at θ*", slack, 0.1)


ALIGNED = r"""One pair of permutations, chosen by matching labels, aligns $\pi$, $\rho$ and
    $\alpha$ together. The gap is whitened by the covariance of Proposition 3.1, and every check of
    that proposition is then repeated."""

PAGE = Page(
    "The maximum-likelihood and variational estimators",
    (
        Statement(
            "thm-6.1",
            "The MLE behaves like the complete-data estimator",
            r"""Up to a permutation of the groups, the MLE and the complete-data estimator differ
            by $o_P(n^{-1/2})$ in $\pi$, $o_P(d^{-1/2})$ in $\rho$ and $o_P((nd)^{-1/2})$ in
            $\alpha$. The MLE therefore has the normal law of Proposition 3.1.""",
            "The MLE is EM on the exact posterior, held as 128 weighted labellings, from the "
            "variational estimate. " + ALIGNED,
            maximum_likelihood,
            with_estimators("complete", "mle"),
            restated=True,
            remark=r"""This fails when $\theta^*$ is symmetric. By the sum form of Theorem 5.1,
            the likelihood is then locally a sum of unit Gaussian bumps, one at each mirror image
            of the whitened complete-data estimator, and its peak lies between them. With two
            images, the antisymmetric part $a$ is shrunk to the length $t$ that solves
            $$t=|a|\tanh(|a|\,t),$$ which is 0 when $|a|\le 1$. For $2\times 2$ groups $a$ is
            $N(0,I_4)$, so the MLE is exactly symmetric with limiting probability
            $P(\chi^2_4\le 1)=0.090$. The MLE is still consistent, at the same rates; it is its
            exactly normal limit that goes. The practical harm is small: the gap is a fraction of a
            standard error, and usual intervals keep close to their coverage. Nothing changes
            at an asymmetric $\theta^*$.""",
        ),
        Statement(
            "thm-6.2",
            "The variational estimator behaves like the complete-data one",
            r"""The same holds for the maximiser of the mean-field bound $J$, because
            $$\log p_c(\theta)\le\max_Q J(Q,\theta)\le\log p(x;\theta).$$ At $\theta^*$ the upper
            gap tends to $\log\#\mathrm{Sym}(\theta^*)$. Symmetry does no harm here: a factorised
            $Q$ sits on one mirror image. The theorem has a second clause whose formula is missing
            from our copy; these bounds, from its proof, are tested in its place.""",
            ALIGNED + " The bounds are checked where the scenario also tests Theorem 5.1.",
            variational,
            with_estimators("complete", "variational"),
            restated=True,
        ),
    ),
)
