"""What the checks add up to, by statement and in five sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from lbmlib.study.claims.registry import place, statements
from lbmlib.study.claims.statement import Statement
from lbmlib.study.config.design import Design
from lbmlib.study.verdicts import CONTRADICTED, INCONCLUSIVE, SUPPORTED

NORMALITY = ("prop-3.1", "thm-6.2")


class Outcome(NamedTuple):
    """One statement's checks in one role: as stated, corrected, or control."""

    statement: Statement
    role: str
    verdict: str
    expected: str
    counts: dict[str, int]
    contradicted_in: list[str]
    surprises: int  # decided, and against the theory


def surprising(verdicts: pd.DataFrame) -> pd.Series:
    return (verdicts.verdict != verdicts.expected) & (verdicts.verdict != INCONCLUSIVE)


def _overall(verdicts: pd.Series, role: str) -> str:
    """One contradiction refutes a statement; one control that passes discredits the controls."""
    decisive, other = (SUPPORTED, CONTRADICTED) if role == "control" else (CONTRADICTED, SUPPORTED)
    return next((v for v in (decisive, INCONCLUSIVE) if (verdicts == v).any()), other)


def outcomes(verdicts: pd.DataFrame) -> list[Outcome]:
    found = []
    for statement in statements().values():
        own = verdicts[verdicts.statement == statement.id]
        for role in "as stated", "corrected", "control":
            if len(rows := own[own.role == role]):
                failing = list(dict.fromkeys(rows.scenario[rows.verdict == CONTRADICTED]))
                overall = _overall(rows.verdict, role), _overall(rows.expected, role)
                counts = rows.verdict.value_counts().to_dict()
                found.append(
                    Outcome(statement, role, *overall, counts, failing, surprising(rows).sum())
                )
    return found


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def five_sentences(verdicts: pd.DataFrame, designs: Sequence[Design]) -> list[str]:
    found = outcomes(verdicts)
    paper = [o for o in found if o.role == "as stated" and place(o.statement)[0] != "beyond"]
    having = {
        v: [o for o in paper if o.verdict == v] for v in (SUPPORTED, CONTRADICTED, INCONCLUSIVE)
    }
    matrices = sum(design.replicates * len(design.sizes) for design in designs)
    families = len({design.family_data["name"] for design in designs})
    scope = (
        f"This study tests {len(paper)} of the paper's statements on {matrices:,} simulated "
        f"matrices (scenarios: {len(designs)}; families: {families})."
    )
    key = [f"{o.statement.name} is {o.verdict}" for o in paper if o.statement.id in NORMALITY]
    undecided = [o.statement.name for o in having[INCONCLUSIVE]]
    tally = f"The data support {len(having[SUPPORTED])} of them in every scenario"
    tally += f", with {len(undecided)} left inconclusive" if undecided else ""
    tally += f"; on asymptotic normality, {_listed(key)}." if key else "."
    failures = "No statement is contradicted."
    if failed := having[CONTRADICTED]:
        where = _listed(list(dict.fromkeys(name for o in failed for name in o.contradicted_in)))
        corrected = {o.verdict for o in found if o.role == "corrected"}
        names, plural = _listed([o.statement.name for o in failed]), "s" * (" " in where)
        failures = f"They contradict {names}, and only in the scenario{plural} {where}"
        if all(o.expected == CONTRADICTED and not o.surprises for o in failed):
            failures += ", where the true parameter is symmetric"
            state = " or ".join(sorted(corrected, reverse=True))
            failures += f"; the corrected forms are {state}" if state else ""
        failures += "."
    return [scope, tally, failures, _on_intervals(verdicts), _on_controls(verdicts)]


def _on_intervals(verdicts: pd.DataFrame) -> str:
    rows = verdicts[verdicts.statement == "beyond-intervals"].set_index(["check", "scenario"])
    coverage = (0.95 - rows.estimate).to_dict()
    for (check, scenario), plug_in in coverage.items():
        if check.startswith("control"):
            return (
                f"When H4 is broken ({scenario}) the paper's 95% plug-in intervals cover "
                f"{plug_in:.0%} of the time, and the label-corrected ones "
                f"{coverage['label-corrected intervals', scenario]:.0%}."
            )
    if not coverage:
        return "The coverage of label-corrected intervals is not tested here."
    least = min(coverage.values())
    return f"At the largest sizes, lbmlib's 95% intervals cover at least {least:.0%} of the time."


def _on_controls(verdicts: pd.DataFrame) -> str:
    caught = verdicts.verdict[verdicts.role == "control"] == CONTRADICTED
    against, open_ = surprising(verdicts).sum(), (verdicts.verdict == INCONCLUSIVE).sum()
    return (
        f"Of {caught.size} controls, which are false on purpose, {caught.sum()} are contradicted; "
        f"the {len(verdicts):,} checks include {against or 'none'} against the theory and "
        f"{open_ or 'none'} inconclusive."
    )
