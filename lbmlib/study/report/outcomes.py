"""What the checks add up to, statement by statement."""

from typing import NamedTuple

import pandas as pd

from lbmlib.study.claims.registry import at_largest_size, place, statements
from lbmlib.study.claims.statement import Statement
from lbmlib.study.claims.summary import Standing, standings
from lbmlib.study.verdicts import CONTRADICTED, INCONCLUSIVE, SUPPORTED

# A control is false on purpose, so its verdict is news about the test and not about the theory.
CAUGHT, MISSED = "caught", "missed"
_OF_CONTROL = {CONTRADICTED: CAUGHT, SUPPORTED: MISSED}
_WORST_FIRST = (CONTRADICTED, MISSED, INCONCLUSIVE, SUPPORTED, CAUGHT)


def as_shown(checks: pd.DataFrame) -> pd.DataFrame:
    """The deciding row of each check, with the `word` for its verdict and whether it surprises."""
    rows = at_largest_size(checks)
    word = rows.verdict.mask(rows.role == "control", rows.verdict.replace(_OF_CONTROL))
    surprise = (rows.verdict != rows.expected) & (rows.verdict != INCONCLUSIVE)
    return rows.assign(word=word, surprise=surprise)


def worst(words: pd.Series) -> str:
    """One contradiction refutes a statement; one control that passes discredits the test."""
    return next(word for word in _WORST_FIRST if (words == word).any())


class Outcome(NamedTuple):
    """One statement's checks in one role: as stated, corrected, or control."""

    statement: Statement
    role: str
    rows: pd.DataFrame  # of `as_shown`
    standing: Standing | None  # how sharply it was tested; only as stated

    @property
    def word(self) -> str:
        return worst(self.rows.word)

    @property
    def wording(self) -> str:
        """The word, or what it comes to: a bound with slack is only not violated."""
        return self.standing.wording if self.standing else self.word

    @property
    def tally(self) -> str:
        return ", ".join(f"{count} {word}" for word, count in self.rows.word.value_counts().items())

    @property
    def contradicted_in(self) -> list[str]:
        return list(self.rows.scenario[self.rows.word == CONTRADICTED].unique())

    @property
    def surprises(self) -> bool:
        return bool(self.rows.surprise.any())

    @property
    def is_of_paper(self) -> bool:
        return self.role == "as stated" and place(self.statement)[0] != "beyond"


def outcomes(verdicts: pd.DataFrame) -> list[Outcome]:
    groups = dict(iter(verdicts.groupby(["statement", "role"])))
    sharpness = {(each.statement.id, "as stated"): each for each in standings(verdicts)}
    return [
        Outcome(statement, role, groups[statement.id, role], sharpness.get((statement.id, role)))
        for statement in statements().values()
        for role in ("as stated", "corrected", "control")
        if (statement.id, role) in groups
    ]
