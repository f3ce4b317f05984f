"""Section 6: the maximum-likelihood and variational estimators."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array
from lbmlib.model.symmetry import symmetries
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances, law, normality
from lbmlib.study.claims.statement import (
    IN_PAPER,
    NEARLY_WRONG,
    PRECISE,
    Check,
    Page,
    Statement,
    vanishes,
    with_estimators,
    with_symmetries,
)
from lbmlib.study.evidence import Evidence

CLOSE = 0.1  # standard errors
FAR_MIRROR = 10  # standard errors: label switching then leaves an error that cannot be missed
MOST_SYMMETRIES = 24
LIMIT_DRAWS, LIMIT_STEPS = 10_000, 150


def _gap(evidence: Evidence, estimator: str) -> Check:
    what = "the distance to the complete-data estimator, in standard errors,"
    return vanishes("scaled gap", what, evidence.cut(evidence.gap(estimator)), CLOSE, 0.05)


def mirrors(evidence: Evidence) -> Array:
    """Sym(theta*) as orthogonal matrices on whitened errors, the identity first."""
    rows, columns = map(np.array, zip(*symmetries(evidence.thetas[-1]), strict=True))
    basis = evidence.unwhiten(np.eye(evidence.free.size))
    orders = evidence.layout.order(rows, columns)
    return np.array([evidence.whiten(basis[..., order])[-1] for order in orders])


def predicted_mle(evidence: Evidence, z: Array) -> Array:
    """The whitened MLE that the sum form predicts, from whitened complete estimates (draw, free).

    Locally the likelihood is a sum of unit Gaussian bumps at the mirror images of z. EM climbs it.
    """
    images, peak = np.moveaxis(z @ mirrors(evidence), 0, 1), z.copy()
    moving = np.arange(len(z))
    for _ in range(LIMIT_STEPS):
        closeness = np.einsum("rsq,rq->sr", images[moving], before := peak[moving])
        weights = np.exp(closeness - closeness.max(0))
        peak[moving] = np.einsum("sr,rsq->rq", weights / weights.sum(0), images[moving])
        moving = moving[np.abs(peak[moving] - before).max(1) > 1e-6]
    return peak


def limit_of_mle(evidence: Evidence) -> tuple[Array, Array]:
    """Draws of the whitened complete-data estimator in the limit, and of the MLE."""
    z = evidence.design.rng("limit").standard_normal((LIMIT_DRAWS, evidence.free.size))
    return z, predicted_mle(evidence, z)


def asymmetry(evidence: Evidence, points: Array) -> Array:
    """The distance of whitened points from the symmetric parameters."""
    return np.linalg.norm(points - points @ mirrors(evidence).mean(0), axis=-1)


def maximum_likelihood(evidence: Evidence) -> Iterator[Check]:
    gap = _gap(evidence, "mle").allowing(allowances.mirror)
    if evidence.leaves_theory:
        yield gap.as_control("H4 broken")
    elif evidence.symmetries == 1:
        yield gap
        yield from normality.normal_law(evidence, "mle")
    else:
        # With many groups the gap is rare. A tolerance above its limit would support the theorem.
        z, mle = limit_of_mle(evidence)
        limit = max(np.mean(np.linalg.norm(mle - z, axis=1) > CLOSE), 1 / LIMIT_DRAWS)
        yield replace(gap, expected=verdicts.CONTRADICTED, tolerance=min(gap.tolerance, limit / 2))
        yield from _corrected_law(evidence)


def _corrected_law(evidence: Evidence) -> Iterator[Check]:
    def events(complete: Array, mle: Array) -> Array:
        gaps = np.linalg.norm(mle - complete, axis=-1)[..., None] > [CLOSE, 0.3, 0.6]
        return np.concatenate([gaps, asymmetry(evidence, mle)[..., None] < CLOSE], -1).astype(float)

    whitened = (evidence.cut(evidence.whiten(evidence.errors(e))) for e in ("complete", "mle"))
    excess = [
        events(z, mle) - events(z, predicted_mle(evidence, z))
        for z, mle in zip(*whitened, strict=True)
    ]
    for name, what, at, cap in (
        ("law of the gap", "of a gap above 0.1, 0.3 or 0.6", slice(0, 3), 0.1),
        ("symmetric MLE", "that the MLE is within 0.1 of symmetric", slice(3, 4), 0.06),
    ):
        yield Check(
            name,
            f"The distance from its predicted limit of the probability {what}. It tends to 0.",
            verdicts.worst_mean([at_size[:, at] for at_size in excess]),
            verdicts.tolerance(cap, 4 * cap, evidence.design.replicates, at.stop - at.start),
            role="corrected",
            quantity="error of the probability",
            allowance=allowances.summed(
                NEARLY_WRONG, allowances.mirror, lambda found: 1 / found.members + 1 / found.events
            ),
            catches="a probability wrong by {:.2g}".format,
        )


def _unaligned(evidence: Evidence) -> Check:
    """Every other replicate has its groups in the reverse order, as label switching leaves them."""
    (g, m), estimates = evidence.design.groups, evidence.errors("variational")
    estimates = estimates + evidence.truth[:, None]
    reverse = evidence.layout.order(np.arange(g)[::-1], np.arange(m)[::-1])
    estimates[:, ::2] = estimates[:, ::2][..., reverse]
    z = normality.standardised(evidence, estimates - evidence.truth[:, None])
    return next(law.moment_checks(z, normality.ESTIMATED_LABELS))


def variational(evidence: Evidence) -> Iterator[Check]:
    if evidence.leaves_theory:
        yield _gap(evidence, "variational").as_control("H4 broken")
        return
    yield _gap(evidence, "variational")
    yield from normality.normal_law(evidence, "variational")
    is_asymmetric = evidence.symmetries == 1
    is_in_reach = normality.ESTIMATED_LABELS(found := evidence.obstacles[-1]) < math.inf
    if is_asymmetric and is_in_reach and FAR_MIRROR < found.mirror_distance < math.inf:
        yield _unaligned(evidence).as_control("no alignment")
    if "mle" in evidence.design.estimators and is_asymmetric:
        likelihood = evidence.along("likelihood_at_variational", "mle")
        slack = evidence.cut(likelihood - evidence.along("objective", "variational"))
        what = "log p − ELBO at the variational estimate"
        yield vanishes("likelihood − ELBO", what, slack, 0.1).allowing(allowances.mirror)
    if evidence.probes is not None and "truth_elbo" in evidence.probes:
        elbo, observed = evidence.probed("truth_elbo"), evidence.probed("truth_observed")
        breach = np.maximum(np.maximum(-elbo, elbo - observed), 0)
        yield vanishes("bounds", "a breach of log p_c ≤ max J ≤ log p at θ*", breach, 1e-3)
        slack_at_truth = observed - elbo - np.log(evidence.symmetries)
        what = "|log p − J − log #Sym| at θ*"
        check = vanishes("likelihood − ELBO at θ*", what, slack_at_truth, 0.1)
        yield check.allowing(allowances.mirror)


ALIGNED = r"""One pair of permutations, chosen by matching labels, aligns $\pi$, $\rho$ and
    $\alpha$ together. The gap is whitened by the covariance of Proposition 3.1, and every check of
    that proposition is then made again. Where all labels are right those repeat its own, as the
    theorem says they must: the evidence is the gap, and how it closes along the path."""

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
            IN_PAPER
            + PRECISE
            + with_estimators("complete", "mle")
            + with_symmetries(MOST_SYMMETRIES),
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
            IN_PAPER + PRECISE + with_estimators("complete", "variational"),
            restated=True,
        ),
    ),
)
