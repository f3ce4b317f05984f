"""Outside the paper: when labels are recovered, and which intervals hold when they are not."""

from collections.abc import Iterator

from lbmlib.study.claims import normality
from lbmlib.study.claims.statement import Check, Page, Statement, vanishes, with_estimators
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import share

SAFE, HOPELESS = 0.05, 5  # predicted numbers of wrong labels


def recovery(evidence: Evidence) -> Iterator[Check]:
    wrong = evidence.mislabelled()
    if not evidence.design.grid:
        check = vanishes("exact recovery", "the number of wrong labels", wrong, 0, tolerance=0.05)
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
            meaning = f"The probability of {event} are predicted. It is small."
            yield Check(name, meaning, share(surprises[sizes].reshape(1, -1)), 0.1, "fact")


def _default_intervals(evidence: Evidence) -> Iterator[Check]:
    blocks, proportions = (
        evidence.along(f"{part}_covered", "variational") for part in ("blocks", "proportions")
    )
    for name, intervals, covered in (
        ("lbmlib's intervals, blocks", "lbmlib's 95% intervals for the blocks", blocks),
        (
            "lbmlib's intervals, all",
            "lbmlib's 95% intervals, blocks and proportions alike",
            (blocks + proportions) / 2,
        ),
    ):
        yield normality.needing_labels(normality.coverage(name, intervals, covered))


def intervals(evidence: Evidence) -> Iterator[Check]:
    def wald(method: str, name: str) -> Check:
        covered = normality.wald_covered(evidence, "variational", method)[
            ..., evidence.parts["alpha"]
        ]
        check = normality.coverage(name, f"the {name} for α", covered.mean(2))
        return normality.needing_labels(check)

    if evidence.leaves_theory:
        yield wald("plug_in", "plug-in intervals").as_control("H4 broken")
    yield wald("corrected", "label-corrected intervals")
    yield from _default_intervals(evidence)


def extensions(evidence: Evidence) -> Iterator[Check]:
    errors, se = evidence.errors("variational"), evidence.along("robust_se", "variational")
    z, smooth = (
        (e / se)[..., evidence.free] for e in (errors, normality.off_lattice(evidence, errors))
    )
    for check in normality.bias(z), normality.variance(z), normality.marginal_law(smooth):
        yield normality.needing_labels(check)
    yield from _default_intervals(evidence)


PAGE = Page(
    "Outside the paper",
    (
        Statement(
            "beyond-recovery",
            "Every label is recovered past the Chernoff boundary",
            r"""With $D_t(a,b)=t\psi(a)+(1-t)\psi(b)-\psi(ta+(1-t)b)$ and
            $$C=\min_{k\ne k'}\max_t\sum_l\rho_lD_t(\alpha_{kl},\alpha_{k'l}),$$ all rows are
            recovered when $dC>\log n$, to first order, and likewise the columns. H4 ensures both.
            With its saddlepoint prefactor, the same exponent predicts the number of wrong
            labels.""",
            r"""Variational labels are compared with the true ones along each path, and over a
            grid of $(n,d)$. A path with $d$ fixed breaks H4.""",
            recovery,
            lambda design: (
                design.is_in_paper and not design.drifts and "variational" in design.estimators
            ),
        ),
        Statement(
            "beyond-intervals",
            "Label-corrected intervals hold where plug-in ones do not",
            r"""The paper's plug-in variance treats the labels as known. Subtracting the posterior
            variance of the score from the information, row by row and column by column (Louis's
            identity), keeps the coverage of 95% intervals at 0.92 or more while some labels are
            still wrong.""",
            "Wald intervals with each variance, and the score intervals that lbmlib gives by "
            "default, which also allow for over-dispersion.",
            intervals,
            with_estimators("variational"),
        ),
        Statement(
            "beyond-extensions",
            "Normality and coverage extend to other models",
            """The variational estimator is asymptotically normal, and lbmlib's intervals hold,
            with a variance in each block, categories, degree correction, missing cells, or counts
            more dispersed than the family that is fitted.""",
            "Each error is divided by the standard error that lbmlib reports for it.",
            extensions,
            lambda design: (
                not (design.is_in_paper or design.grid) and "variational" in design.estimators
            ),
        ),
    ),
)
