"""What each of the paper's statements comes to, and how sharply it was tested."""

import math
from typing import NamedTuple

import pandas as pd

from lbmlib.study.claims.registry import ATTAINED, place, statements
from lbmlib.study.claims.statement import Statement
from lbmlib.study.verdicts import CONTRADICTED, INCONCLUSIVE, SUPPORTED


class Standing(NamedTuple):
    statement: Statement
    verdict: str
    strength: str  # sharp, bound or stand-in
    slack: float  # of its loosest inequality, in the scenario where that is tightest; or NaN
    catches: str  # the smallest errors that its checks would catch
    wording: str


class Headline(NamedTuple):
    """The paper's statements. The first three hold those that are supported."""

    sharp: list[Standing]
    bounds: list[Standing]
    stand_ins: list[Standing]
    contradicted: list[Standing]
    inconclusive: list[Standing]


def standings(verdicts: pd.DataFrame) -> list[Standing]:
    """Of each statement as it is stated. One contradiction refutes it; support needs them all."""
    stated = verdicts[verdicts.role == "as stated"]
    return [
        _standing(statement, rows)
        for statement in statements().values()
        if len(rows := stated[stated.statement == statement.id])
    ]


def _standing(statement: Statement, rows: pd.DataFrame) -> Standing:
    verdict = next((v for v in (CONTRADICTED, INCONCLUSIVE) if v in set(rows.verdict)), SUPPORTED)
    slacks = rows.groupby("check").slack.min()
    slacks = slacks[slacks < math.inf]
    strength, wording = "sharp", verdict
    if statement.stand_in:
        strength, wording = "stand-in", f"{verdict} through a stand-in"
    elif slacks.max() > ATTAINED:
        strength = "bound"
        ends = dict.fromkeys(f"× {_short(slack)}" for slack in (slacks.min(), slacks.max()))
        wording = f"not violated, slack {' to '.join(ends)}"
    sharpest = rows[rows.smallest_error < math.inf].sort_values("smallest_error", kind="stable")
    by_check = sharpest.drop_duplicates("check").set_index("check").catches
    catches = dict.fromkeys(by_check[name] for name in rows.check.unique() if name in by_check)
    said = wording if verdict == SUPPORTED else verdict
    return Standing(statement, verdict, strength, slacks.max(), "; ".join([*catches][:3]), said)


def _short(slack: float) -> str:
    return f"{slack:.1f}" if slack < 10 else f"{slack:,.0f}" if slack < 1e6 else f"{slack:.0e}"


def headline(verdicts: pd.DataFrame) -> Headline:
    paper = [each for each in standings(verdicts) if place(each.statement)[0] != "beyond"]
    classes = ("sharp", "bound", "stand-in", CONTRADICTED, INCONCLUSIVE)

    def class_of(each: Standing) -> str:
        return each.strength if each.verdict == SUPPORTED else each.verdict

    return Headline(*([each for each in paper if class_of(each) == name] for name in classes))
