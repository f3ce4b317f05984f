"""What a statement and its checks are made of."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.model.symmetry import count_symmetries
from lbmlib.study.claims import allowances
from lbmlib.study.claims.allowances import Allowance
from lbmlib.study.config.design import Design
from lbmlib.study.evidence import Evidence
from lbmlib.study.prospects import leaves_theory, rounding
from lbmlib.study.verdicts import (
    CONTRADICTED,
    SUPPORTED,
    Band,
    Draws,
    exactly,
    probability_tolerance,
    share,
)

if TYPE_CHECKING:
    pass

ROUNDING = 1e-6
# A label that is right with odds under 20 to 1 moves an estimate too, and is some 5 times as
# common as a wrong one.
NEARLY_WRONG = allowances.labels(20)
KINDS = {
    "prop": "Proposition",
    "thm": "Theorem",
    "cor": "Corollary",
    "rem": "Remark",
    "lem": "Lemma",
}


@dataclass(frozen=True)
class Check:
    name: str
    meaning: str  # the discrepancy in words, and what it does if the statement holds
    band: Band
    tolerance: float
    # A limit in n and d, read along the scenario's sizes; or a fact of one problem.
    kind: Literal["limit", "fact"] = "limit"
    expected: str = SUPPORTED
    role: Literal["as stated", "corrected", "control"] = "as stated"
    quantity: str = ""  # the discrepancy in a few words, for an axis
    # A distance from the prediction, the probability of an event, or a left side over its bound.
    form: Literal["distance", "probability", "ratio"] = "distance"
    allowance: Allowance = allowances.nothing
    read_from: int = -1  # the smallest size that the verdict rests on, as an index of the path
    replicates: int | None = None  # behind the verdict, if not the scenario's own number
    catches: Callable[[float], str] = "a discrepancy of {:.2g}".format  # an error, in words

    def as_control(self, fault: str) -> "Check":
        """The check as one of something false, which a working test must contradict."""
        return replace(self, name=f"{fault}: {self.name}", role="control", expected=CONTRADICTED)

    def allowing(self, *more: Allowance) -> "Check":
        return replace(self, allowance=allowances.summed(self.allowance, *more))


def vanishes(
    name: str,
    what: str,
    values: Draws,
    above: float,
    tolerance: float = 0.1,
    allowance: Allowance = NEARLY_WRONG,
) -> Check:
    """An o_P(1): `values` are seldom above a threshold. `tolerance` is that for few replicates."""
    replicates = len(values[-1])
    return Check(
        name,
        f"The probability that {what} exceeds {above:g}. It tends to 0.",
        share([~(np.abs(at_size) <= above) for at_size in values]),
        probability_tolerance(tolerance, replicates),
        quantity=f"probability of exceeding {above:g}",
        form="probability",
        allowance=allowance,
        replicates=replicates,
        catches=lambda chance: f"an error above {above:g} in {chance:.1%} of tables",
    )


def inequality(name: str, what: str, ratio: Array | float | Band) -> Check:
    """An inequality, as its left side over its right at the worst case found."""
    return Check(
        name,
        f"{what} At most 1; the lower, the looser.",
        ratio if isinstance(ratio, Band) else exactly(np.nanmax(ratio)),
        1 + ROUNDING,
        "fact",
        quantity="left side / bound",
        form="ratio",
        catches="a bound too strong by × {:.2f}".format,
    )


def no_exceptions(name: str, what: str, exceptions: Array) -> Check:
    """A property that every labelling tried must have."""
    return Check(
        name,
        f"The number of labellings, of {exceptions.size:,}, at which {what}. None.",
        exactly(exceptions.sum()),
        0.5,
        "fact",
        quantity="exceptions",
        catches=lambda _: "one exception",
    )


class Need(NamedTuple):
    """Something that a statement asks of a design, and what to say to one that lacks it."""

    holds: Callable[[Design], bool]
    reason: str


Needs = tuple[Need, ...]
PAPERS_MODEL: Needs = (
    Need(
        lambda design: design.is_in_paper,
        "it is about the paper's model: a one-parameter family, fitted as it is simulated, with "
        "the true numbers of groups, no missing cells and no effects",
    ),
)
ON_A_PATH: Needs = (Need(lambda design: not design.grid, "it needs a path of sizes, not a grid"),)
ONE_THETA: Needs = (
    Need(lambda design: not design.drifts, "it needs a parameter that does not change with n or d"),
)
IN_PAPER = PAPERS_MODEL + ON_A_PATH + ONE_THETA
KEEPS_H4: Needs = (
    Need(
        lambda design: not leaves_theory(design),
        "it needs a path on which both sides grow fast enough to recover the labels (H4)",
    ),
)
WITH_GROUPS: Needs = (
    Need(lambda design: min(design.groups) >= 2, "it needs two groups or more on each side"),
)
PRECISE: Needs = (
    Need(
        lambda design: rounding(design, math.prod(design.sizes[-1])) < 1e-4,
        "its log-likelihoods are too large to compare within 0.001: rescale or centre the cells",
    ),
)


def with_estimators(*names: str) -> Needs:
    reason = f"it needs {' and '.join(names)} among the `estimators`"
    return (Need(lambda design: set(names) <= set(design.estimators), reason),)


def with_symmetries(most: int) -> Needs:
    reason = f"it needs a truth with at most {most} symmetries, each a peak of the likelihood"
    return (Need(lambda design: count_symmetries(design.theta()) <= most, reason),)


@dataclass(frozen=True)
class Statement:
    id: str
    title: str
    says: str  # prose with TeX between dollars
    design: str
    checks: Callable[[Evidence], Iterable[Check]] = lambda evidence: ()
    applies: Needs = IN_PAPER  # to a design that meets all of these
    probe: str | None = None  # the module of `probes` whose measurements the checks read
    restated: bool = False  # rebuilt from the preprint's prose and proofs
    stand_in: str = ""  # what is tested in place of a part that our copy of the paper lacks
    remark: str = ""  # where it fails, and what holds instead
    on_request: bool = False  # tested only in a scenario that names it
    finding: Callable[[Evidence], str] | None = None  # what a scenario showed, for the front page
    # Checks that need no scenario, each with a name for its problem and for that problem's sizes.
    standalone: Callable[[int], Iterable[tuple[str, list[str], Check]]] = lambda seed: ()

    @property
    def name(self) -> str:
        """Such as Theorem 5.1."""
        kind, _, number = self.id.partition("-")
        return f"{KINDS[kind]} {number}" if kind in KINDS else self.id

    def why_not(self, design: Design) -> str | None:
        """The first need that the design does not meet."""
        return next((need.reason for need in self.applies if not need.holds(design)), None)


@dataclass(frozen=True)
class Page:
    title: str
    statements: tuple[Statement, ...]
