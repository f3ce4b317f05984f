"""Every statement, in the paper's order, and the table of their checks."""

import math
import pkgutil
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import pandas as pd

from lbmlib.io.files import PathLike
from lbmlib.study.claims import power
from lbmlib.study.claims import statements as package
from lbmlib.study.claims.statement import Check, Page, Statement
from lbmlib.study.config.design import Design
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import Band, judge

VERDICT_COLUMNS = ["statement", "scenario", "check", "estimate", "low", "high", "tolerance"]
VERDICT_COLUMNS += ["verdict", "expected"]
COLUMNS = [*VERDICT_COLUMNS, "role", "reason", "size", "meaning", "quantity", "allowance"]
COLUMNS += ["strength", "slack", "smallest_error", "catches", "needed_size", "needed_replicates"]
NUMBERS = ["estimate", "low", "high", "tolerance", "allowance", "slack", "smallest_error"]
NUMBERS += ["needed_replicates"]
ATTAINED = 1.25  # an inequality with less slack than this is tested sharply
SECTIONS = {
    "3": "Section 3: the complete-data model",
    "4": "Section 4: profile likelihood",
    "5": "Section 5: the main result",
    "6": "Section 6: the estimators",
    "C": "Appendix C: concentration",
    "D": "Appendix D: technical lemmas",
    "beyond": "Outside the paper",
}


def place(statement: Statement) -> tuple[str, int]:
    """The section and the number, from an id such as prop-5.12."""
    found = re.fullmatch(r"\w+-(\w)\.(\d+)", statement.id)
    return (found[1], int(found[2])) if found else ("beyond", 0)


@cache
def pages() -> dict[str, Page]:
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    return {name: import_module(f"{package.__name__}.{name}").PAGE for name in names}


@cache
def statements() -> dict[str, Statement]:
    found = (statement for page in pages().values() for statement in page.statements)
    return {statement.id: statement for statement in sorted(found, key=place)}


def why_not(statement_id: str, design: Design) -> str | None:
    """Why the statement cannot be tested in the design, if it cannot."""
    return statements()[statement_id].why_not(design)


def _wanted(design: Design) -> list[Statement]:
    if design.statements is None:
        return [statement for statement in statements().values() if not statement.on_request]
    return [statement for statement in statements().values() if statement.id in design.statements]


def tested_in(design: Design) -> list[Statement]:
    return [statement for statement in _wanted(design) if not statement.why_not(design)]


def untested(design: Design) -> dict[str, str]:
    """By id, why each statement that the scenario would otherwise test does not apply."""
    return {each.id: why for each in _wanted(design) if (why := each.why_not(design))}


def probes_of(design: Design) -> list[str]:
    return sorted({statement.probe for statement in tested_in(design) if statement.probe})


def judge_scenario(evidence: Evidence, only: Iterable[Statement] | None = None) -> pd.DataFrame:
    """A row for each check at each size. The largest size's has the verdict."""
    design, rows = evidence.design, list[dict[str, Any]]()
    sizes = [f"{n} × {d}" for n, d in design.sizes]
    for statement in only or tested_in(design):
        for check in statement.checks(evidence):
            rows += _rows(statement, design.name, check, sizes, evidence)
    return _table(rows)


def judge_standalone(tested: Iterable[Statement], seed: int) -> pd.DataFrame:
    """Likewise, for the checks that need no scenario."""
    rows: list[dict[str, Any]] = []
    for statement in tested:
        for name, sizes, check in statement.standalone(seed):
            rows += _rows(statement, name, check, sizes, None)
    return _table(rows)


def read_checks(path: PathLike) -> pd.DataFrame:
    types = dict.fromkeys(COLUMNS, "str") | dict.fromkeys(NUMBERS, "float")
    return pd.read_csv(
        path, dtype=types, keep_default_na=False, na_values=dict.fromkeys(NUMBERS, "")
    )


def gather_checks(files: Sequence[PathLike], seed: int) -> pd.DataFrame:
    """The scenarios' checks, with those that need no scenario, in the paper's order."""
    standalone = judge_standalone(statements().values() if files else (), seed)
    checks = pd.concat([*map(read_checks, files), standalone])
    order = {id: rank for rank, id in enumerate(statements())}
    return checks.sort_values("statement", key=lambda ids: ids.map(order), kind="stable")


def at_largest_size(checks: pd.DataFrame) -> pd.DataFrame:
    return checks.drop_duplicates(["statement", "scenario", "check"], keep="last")


def _rows(
    statement: Statement, scenario: str, check: Check, sizes: list[str], evidence: Evidence | None
) -> Iterator[dict[str, Any]]:
    is_limit = check.kind != "fact"
    common = {
        "statement": statement.id,
        "scenario": scenario,
        "check": check.name if check.role == "as stated" else f"{check.role}: {check.name}",
        "tolerance": check.tolerance,
        "expected": check.expected,
        "role": check.role,
        "meaning": check.meaning,
        "quantity": check.quantity or check.name,
    }
    sizes = sizes if is_limit else [""]
    for size, *band in zip(sizes, *check.band, strict=True):
        row = common | dict(zip(Band._fields, map(float, band), strict=True)) | {"size": size}
        yield row | _judgement(statement, check, evidence) if size == sizes[-1] else row


def _judgement(statement: Statement, check: Check, evidence: Evidence | None) -> dict[str, Any]:
    """The verdict, and how much it is worth."""
    # On a path that breaks H4, no size is too small for a control to fail.
    allowance = 0.0
    if evidence and not (evidence.leaves_theory and check.role == "control"):
        allowance = check.allowance(evidence.obstacles[check.read_from])
    verdict, why = judge(check.band, check.tolerance, check.kind != "fact", allowance)
    remedy = power.remedy(check, why, evidence) if why and evidence else power.Remedy(why)
    error, slack = power.smallest_error(check, allowance), math.nan
    if check.form == "ratio":
        slack = 1 / check.band.estimate[-1] if check.band.estimate[-1] else math.inf
    return {
        "verdict": verdict,
        "allowance": allowance,
        "strength": "stand-in" if statement.stand_in else "bound" if slack > ATTAINED else "sharp",
        "slack": slack,
        "smallest_error": error,
        "catches": check.catches(error) if error < math.inf else "",
        "reason": remedy.reason,
        "needed_size": remedy.size,
        "needed_replicates": remedy.replicates,
    }


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(NUMBERS, float))
    words = [column for column in COLUMNS if column not in NUMBERS]
    return table.assign(**{column: table[column].fillna("").astype("str") for column in words})
