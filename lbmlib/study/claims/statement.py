"""What a statement and its checks are made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lbmlib.arrays import Array
from lbmlib.study.config.design import Design
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import CONTRADICTED, SUPPORTED, Band, exactly, share

ROUNDING = 1e-6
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
    kind: Literal["limit", "limit once labels are recovered", "fact"] = "limit"
    expected: str = SUPPORTED
    role: Literal["as stated", "corrected", "control"] = "as stated"

    def as_control(self, fault: str) -> "Check":
        """The check as one of something false, which a working test must contradict."""
        return replace(self, name=f"{fault}: {self.name}", role="control", expected=CONTRADICTED)


def vanishes(name: str, what: str, values: Array, above: float, tolerance: float = 0.1) -> Check:
    """An o_P(1) that needs the labels to be recovered."""
    meaning = f"The probability that {what} exceeds {above:g}. It tends to 0."
    band = share(~(np.abs(values) <= above))
    return Check(name, meaning, band, tolerance, "limit once labels are recovered")


def inequality(name: str, what: str, ratio: Array | float | Band) -> Check:
    """An inequality, as its left side over its right. The distance below 1 is its slack."""
    band = ratio if isinstance(ratio, Band) else exactly(np.max(ratio))
    return Check(name, f"{what} At most 1; the lower, the looser.", band, 1 + ROUNDING, "fact")


def tail_bound(name: str, what: str, exceeded: Array, bounds: Array) -> Check:
    """Frequencies of events (threshold, draw) against bounds. A bound of 1 or more says nothing."""
    useful = bounds < 1
    ratios = [values / bounds[useful] for values in share(exceeded[useful], cells=len(bounds))]
    band = Band(*(np.array([values.max() if useful.any() else np.nan]) for values in ratios))
    return inequality(name, f"The largest frequency of {what}, over its bound.", band)


def in_paper(design: Design) -> bool:
    """One parameter of the paper's model, along a path of sizes."""
    return design.is_in_paper and not design.grid and not design.drifts


def with_groups(most: int) -> Callable[[Design], bool]:
    return lambda design: in_paper(design) and 2 <= min(design.groups) <= max(design.groups) <= most


def with_estimators(*names: str) -> Callable[[Design], bool]:
    return lambda design: in_paper(design) and set(names) <= set(design.estimators)


@dataclass(frozen=True)
class Statement:
    id: str
    title: str
    says: str  # prose with TeX between dollars
    design: str
    checks: Callable[[Evidence], Iterable[Check]] = lambda evidence: ()
    applies: Callable[[Design], bool] = in_paper
    probe: str | None = None  # the module of `probes` whose measurements the checks read
    restated: bool = False  # rebuilt from the preprint's prose and proofs
    remark: str = ""  # where it fails, and what holds instead
    # Checks that need no scenario, each with a name for its problem and for that problem's sizes.
    standalone: Callable[[int], Iterable[tuple[str, list[str], Check]]] = lambda seed: ()

    @property
    def name(self) -> str:
        """Such as Theorem 5.1."""
        kind, _, number = self.id.partition("-")
        return f"{KINDS[kind]} {number}" if kind in KINDS else self.id


@dataclass(frozen=True)
class Page:
    title: str
    statements: tuple[Statement, ...]
