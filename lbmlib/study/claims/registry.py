"""Every statement, in the paper's order, and the table of their checks."""

import pkgutil
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import pandas as pd

from lbmlib.io.files import PathLike
from lbmlib.study.claims import statements as package
from lbmlib.study.claims.statement import Check, Page, Statement
from lbmlib.study.config.design import Design
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import judge

VERDICT_COLUMNS = ["statement", "scenario", "check", "estimate", "low", "high", "tolerance"]
VERDICT_COLUMNS += ["verdict", "expected"]
COLUMNS = [*VERDICT_COLUMNS, "role", "reason", "size", "meaning"]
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


def tested_in(design: Design) -> list[Statement]:
    wanted = statements() if design.statements is None else design.statements
    return [s for s in statements().values() if s.id in wanted and s.applies(design)]


def probes_of(design: Design) -> list[str]:
    return sorted({statement.probe for statement in tested_in(design) if statement.probe})


def judge_scenario(evidence: Evidence) -> pd.DataFrame:
    """A row for each check at each size. The largest size's has the verdict."""
    rows: list[dict[str, Any]] = []
    for statement in tested_in(evidence.design):
        for check in statement.checks(evidence):
            too_small = check.kind == "limit once labels are recovered" and evidence.short_of_limit
            sizes = [f"{n} × {d}" for n, d in evidence.design.sizes]
            rows += _rows(statement.id, evidence.design.name, check, sizes, too_small)
    return pd.DataFrame(rows, columns=COLUMNS)


def read_checks(path: PathLike) -> pd.DataFrame:
    numbers = ["estimate", "low", "high", "tolerance"]
    types = dict.fromkeys(COLUMNS, "str") | dict.fromkeys(numbers, "float")
    return pd.read_csv(
        path, dtype=types, keep_default_na=False, na_values=dict.fromkeys(numbers, "")
    )


def gather_checks(files: Sequence[PathLike], seed: int) -> pd.DataFrame:
    """The scenarios' checks, with those that need no scenario, in the paper's order."""
    rows = [
        row
        for statement in (statements().values() if files else ())
        for name, sizes, check in statement.standalone(seed)
        for row in _rows(statement.id, name, check, sizes, False)
    ]
    checks = pd.concat([*map(read_checks, files), pd.DataFrame(rows, columns=COLUMNS)])
    order = {id: rank for rank, id in enumerate(statements())}
    return checks.sort_values("statement", key=lambda ids: ids.map(order), kind="stable")


def at_largest_size(checks: pd.DataFrame) -> pd.DataFrame:
    return checks.drop_duplicates(["statement", "scenario", "check"], keep="last")


def _rows(
    statement: str, scenario: str, check: Check, sizes: list[str], too_small: bool
) -> Iterator[dict[str, Any]]:
    is_limit = check.kind != "fact"
    verdict, reason = judge(check.band, check.tolerance, is_limit, too_small)
    sizes = sizes if is_limit else [""]
    for size, *band in zip(sizes, *check.band, strict=True):
        judged = size == sizes[-1]
        yield {
            "statement": statement,
            "scenario": scenario,
            "check": check.name if check.role == "as stated" else f"{check.role}: {check.name}",
            **dict(zip(("estimate", "low", "high"), map(float, band), strict=True)),
            "tolerance": check.tolerance,
            "verdict": verdict if judged else "",
            "expected": check.expected,
            "role": check.role,
            "reason": reason if judged else "",
            "size": size,
            "meaning": check.meaning,
        }
