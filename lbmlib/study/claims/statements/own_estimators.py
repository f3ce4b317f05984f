"""Outside the paper: whether an estimator of the user's shares the limit of the paper's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array
from lbmlib.study.claims import allowances, normality
from lbmlib.study.claims.statement import IN_PAPER, KEEPS_H4, Check, Need, Page, Statement, vanishes
from lbmlib.study.evidence import Evidence

FEWEST_ANSWERS = 10  # at each size, for a law to be looked at


class Answered(Evidence):
    """The evidence on one estimator, without the replicates on which it failed."""

    def __init__(self, whole: Evidence, estimator: str) -> None:
        super().__init__(whole.estimates, whole.measures)
        answered = whole.along("failed", estimator) == 0
        self.counts = answered.sum(1)
        self._answers_first = np.argsort(~answered, axis=1, kind="stable")

    def along(self, name: str, estimator: str) -> Array:
        values = super().along(name, estimator)
        return np.array(
            [part[order] for part, order in zip(values, self._answers_first, strict=True)]
        )


def checks(evidence: Evidence) -> Iterator[Check]:
    for name in evidence.design.functions:
        failed = evidence.cut(evidence.along("failed", name))
        found = [
            vanishes("failures", "the number of failed calls", failed, 0, 0.05, allowances.nothing)
        ]
        answered = Answered(evidence, name)
        if answered.counts.min() >= FEWEST_ANSWERS:
            found += normality.normal_law(answered, name)
        yield from (replace(check, name=f"{name}: {check.name}") for check in found)


WITH_A_FUNCTION = Need(
    lambda design: bool(design.functions),
    "it needs `spectral`, or an estimator of your own, among the `estimators`",
)

PAGE = Page(
    "Other estimators",
    (
        Statement(
            "beyond-estimators",
            "Another estimator has the same normal limit",
            """If a procedure recovers every label with a probability that tends to 1, then with
            that probability the M step at its labels is the complete-data estimator, and so it has
            the limit of Proposition 3.1. Nothing promises that a given procedure does: a
            contradiction is about it, at these sizes, and not about the paper.""",
            """Each function under `estimators` gets the checks of Proposition 3.1, on the matrices
            for which it gave an answer. How often it gave none is a check of its own.""",
            checks,
            (WITH_A_FUNCTION, *IN_PAPER, *KEEPS_H4),
        ),
    ),
)
