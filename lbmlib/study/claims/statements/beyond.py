"""Outside the paper: when labels are recovered, and which intervals hold when they are not."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.intervals import LEVEL, Z
from lbmlib.model.size import FEWEST, Group, Obstacles
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances, law, normality
from lbmlib.study.claims.statement import (
    IN_PAPER,
    ON_A_PATH,
    ONE_THETA,
    PAPERS_MODEL,
    Check,
    Need,
    Page,
    Statement,
    vanishes,
    with_estimators,
)
from lbmlib.study.evidence import Evidence

SAFE, HOPELESS = 0.05, 5  # predicted numbers of wrong labels
SHORTFALL = 0.03  # the claim is a coverage of 0.92
# The share of a group's members that may be wrong for it to be made: on the surer side, on the
# other, and on the other in a large group, whose overlap with the rest can be measured.
SURER_SIDE, OTHER_SIDE, IN_A_LARGE_GROUP, LARGE = 0.01, 0.03, 0.2, 200


def recovery(evidence: Evidence) -> Iterator[Check]:
    wrong = evidence.mislabelled()
    if not evidence.design.grid:
        what, allowance = "the number of wrong labels", allowances.labels(5)
        check = vanishes("exact recovery", what, evidence.cut(wrong), 0, 0.05, allowance)
        yield check.as_control("H4 broken") if evidence.leaves_theory else check
        return
    predicted = evidence.predicted_mislabelled
    for name, sizes, surprises, event in (
        ("inside the boundary", predicted < SAFE, wrong > 0, f"a wrong label, where under {SAFE}"),
        (
            "outside the boundary",
            predicted > HOPELESS,
            wrong == 0,
            f"no wrong label, where over {HOPELESS}",
        ),
    ):
        if sizes.any():
            pooled = np.concatenate([evidence.cut(surprises)[at] for at in np.flatnonzero(sizes)])
            yield Check(
                name,
                f"The probability of {event} are predicted. It is under 0.1.",
                verdicts.share([pooled]),
                0.1,
                "fact",
                quantity="probability",
                catches="a surprise in {:.0%} of tables".format,
            )


def is_promised(found: Obstacles) -> bool:
    """Whether the label-corrected intervals are claimed to hold."""

    def holds(surer: list[Group], other: list[Group]) -> bool:
        return all(group.error_rate <= SURER_SIDE for group in surer) and all(
            group.error_rate <= (IN_A_LARGE_GROUP if group.members >= LARGE else OTHER_SIDE)
            for group in other
        )

    rows, columns = found.row_groups, found.column_groups
    has_cells = found.members >= FEWEST / 2 and found.events >= FEWEST
    return has_cells and (holds(rows, columns) or holds(columns, rows))


def _coverage(name: str, intervals: str, band: verdicts.Band, missed: float) -> Check:
    """The claim is about the maximiser, so the share of fits that `missed` it is allowed for."""
    return Check(
        name,
        f"0.95 minus the coverage of {intervals}. It is near 0 or below if they hold.",
        band,
        SHORTFALL,
        quantity="0.95 − coverage",
        allowance=lambda found: missed if is_promised(found) else math.inf,
        catches=lambda error: f"a coverage of {LEVEL - error:.3f}",
    )


def _default_intervals(evidence: Evidence) -> Iterator[Check]:
    blocks, proportions = (
        evidence.along(f"{part}_covered", "variational") for part in ("blocks", "proportions")
    )
    for name, intervals, covered in (
        ("lbmlib's intervals, blocks", "lbmlib's asymptotic 95% intervals for the blocks", blocks),
        (
            "lbmlib's intervals, all",
            "lbmlib's asymptotic 95% intervals, blocks and proportions",
            (blocks + proportions) / 2,
        ),
    ):
        yield _coverage(
            name, intervals, verdicts.shortfall(covered, LEVEL), evidence.missed_optima[-1]
        )


def intervals(evidence: Evidence) -> Iterator[Check]:
    def covered(method: str) -> Array:
        hits = normality.wald_covered(evidence, "variational", method)
        return hits[..., evidence.parts["alpha"]].mean(2)

    def wald(method: str, name: str) -> Check:
        band = verdicts.shortfall(covered(method), LEVEL)
        return _coverage(name, f"the {name} for α", band, evidence.missed_optima[-1])

    if evidence.leaves_theory:
        yield wald("plug_in", "plug-in intervals").as_control("H4 broken")
    yield wald("corrected", "label-corrected intervals")
    yield from _default_intervals(evidence)
    uncertain = [is_promised(at) and at.wrong > allowances.FEW_WRONG for at in evidence.obstacles]
    if count := sum(uncertain):
        band = verdicts.shortfall(covered("corrected")[uncertain], LEVEL, count)
        worst = verdicts.Band(*(values.max(keepdims=True) for values in band))
        what = "the label-corrected intervals for α, at the worst size with labels still wrong"
        check = _coverage(
            "while labels are wrong", what, worst, evidence.missed_optima[uncertain].max()
        )
        first = uncertain.index(True)
        yield replace(check, kind="fact", read_from=first, replicates=evidence.counts[first])


def extensions(evidence: Evidence) -> Iterator[Check]:
    errors, se = evidence.errors("variational"), evidence.along("robust_se", "variational")
    # A proportion's own standard error moves with it, and would skew it whatever the model.
    at = evidence.layout.proportions
    se[..., at] = np.sqrt(evidence.theory.diagonal(0, 1, 2))[:, None, at]
    z, smooth = (
        evidence.cut(np.nan_to_num(e / se, nan=normality.FAR)[..., evidence.free])
        for e in (errors, normality.off_lattice(evidence, errors))
    )
    # No finite-size term is taken off here, so the first is allowed for.
    allowance = allowances.summed(
        allowances.labels(5), lambda found: 1 / found.members + found.events**-0.5
    )
    bias, variances, *_ = law.moment_checks(z, allowance)
    yield from (bias, variances, law.marginal_law(smooth, allowance))
    if (truth := evidence.design.coefficient) is not None:
        found, its_se = (evidence.along(f"coefficient{end}", "variational") for end in ("", "_se"))
        standardised = evidence.cut((found - truth) / its_se)
        normal = law.marginal_law([z[:, None] for z in standardised], allowance)
        yield replace(normal, name="coefficient's law")
        band = verdicts.shortfall([np.abs(z) < Z for z in standardised], LEVEL)
        what = "the coefficient's 95% interval"
        yield _coverage("coefficient's interval", what, band, evidence.missed_optima[-1])
    yield from _default_intervals(evidence)


OTHER_MODEL = Need(
    lambda design: not design.is_in_paper and not design.fit_groups,
    "it is about models other than the paper's, fitted with the true numbers of groups",
)

PAGE = Page(
    "Outside the paper",
    (
        Statement(
            "beyond-recovery",
            "Every label is recovered past the Chernoff boundary",
            r"""With $D_t(a,b)=t\psi(a)+(1-t)\psi(b)-\psi(ta+(1-t)b)$ and
            $$C=\min_{k\ne k'}\max_t\sum_l\rho_lD_t(\alpha_{kl},\alpha_{k'l}),$$ all rows are
            recovered when $dC>\log n$, to first order, and likewise the columns. H4 ensures both.
            With its saddlepoint prefactor, the same exponent predicts a number of wrong labels.
            Where that is under 0.05, fewer than one table in ten has any; where it is over 5,
            fewer than one in ten has none.""",
            r"""Variational labels are compared with the true ones along each path, and over a
            grid of $(n,d)$. A path with $d$ fixed breaks H4.""",
            recovery,
            PAPERS_MODEL + ONE_THETA + with_estimators("variational"),
        ),
        Statement(
            "beyond-intervals",
            "Label-corrected intervals hold where plug-in ones do not",
            r"""The paper's plug-in variance treats the labels as known. Subtracting the posterior
            variance of the score from the information, row by row and column by column (Louis's
            identity), keeps the mean coverage of 95% intervals for $\alpha$ at 0.92 or more,
            provided that one side is nearly known: theory must expect at most 1% of each of its
            groups to be mislabelled, and on the other side 3% of each group, or 20% of one with 200
            members. Every group must expect five members, and every block ten events. Otherwise
            nothing is claimed, and coverage can fall below 0.8.""",
            "Wald intervals with each variance, and the score intervals that lbmlib gives where "
            "labels are sure, which also allow for over-dispersion. The claim is tested at the "
            "largest size, and at each size that meets its condition while labels are still wrong.",
            intervals,
            IN_PAPER + with_estimators("variational"),
        ),
        Statement(
            "beyond-extensions",
            "Normality and coverage extend to other models",
            """The variational estimator is asymptotically normal, and lbmlib's intervals hold,
            with a variance in each block, categories, effects, covariates, estimated constants,
            outliers, missing cells, or counts more dispersed than the family that is fitted.""",
            "A block's error is divided by the standard error that lbmlib reports for it, and a "
            "proportion's by that of Proposition 3.1.",
            extensions,
            (OTHER_MODEL, *ON_A_PATH, *with_estimators("variational")),
        ),
    ),
)
