"""The study's pages: the front page, one for each group of statements, one for each scenario.

They link to nothing outside the report's folder, so that it can be published alone.
"""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from lbmlib.display.html import render
from lbmlib.io.files import write_text
from lbmlib.study.claims import registry
from lbmlib.study.claims.gaps import gaps
from lbmlib.study.evidence import Evidence
from lbmlib.study.plan import Plan
from lbmlib.study.report import tables
from lbmlib.study.report.findings import failed_estimators, findings
from lbmlib.study.report.index import figure_index, leading
from lbmlib.study.report.outcomes import as_shown, outcomes
from lbmlib.study.report.plots import has_errors
from lbmlib.study.report.reference import reproduction


def write_pages(results: Path, report: Path, reference: Path | None = None) -> None:
    plan = Plan.read(results)
    verdicts = as_shown(registry.read_checks(report / "checks.csv"))
    page_of = {s.id: name for name, page in registry.pages().items() for s in page.statements}
    shared: dict[str, Any] = {
        "plan": plan,
        "page_of": page_of,
        "figures": figure_index(report),
        "checks": verdicts.to_dict("records"),
        "outcomes": outcomes(verdicts),
    }
    write_text(report / "tables/study.json", plan.to_json())
    write_text(report / "tables/verdicts.tex", tables.verdicts_latex(shared["outcomes"]))
    write_text(report / "tables/checks.tex", tables.checks_latex(verdicts))
    for name, page in registry.pages().items():
        text = render(__package__, "statements.html", page=page, **shared)
        write_text(report / "statements" / f"{name}.html", text)
    scenarios = [Evidence.read(results / name) for name in plan.designs]
    counts = [_write_scenario(evidence, report, shared) for evidence in scenarios]
    found = [*findings(verdicts, scenarios), *failed_estimators(counts)]
    sections: dict[str, list[Any]] = {}
    for statement in registry.statements().values():
        sections.setdefault(registry.SECTIONS[registry.place(statement)[0]], []).append(statement)
    front = render(
        __package__,
        "index.html",
        findings=found,
        leading=leading(shared["figures"]),
        reproduction=reference and reproduction(verdicts, plan, reference),
        sections=sections,
        **shared,
    )
    write_text(report / "findings.txt", "".join(f"{finding}\n" for finding in found))
    write_text(report / "index.html", front)


def _write_scenario(evidence: Evidence, report: Path, shared: dict[str, Any]) -> pd.DataFrame:
    """Writes its page and tables, and returns its counts of failures."""
    name, measures = evidence.design.name, tables.performance(evidence)
    stem = report / "tables" / f"{name}.performance"
    write_text(f"{stem}.csv", measures.to_csv(index=False, float_format="%.6g"))
    write_text(f"{stem}.tex", tables.performance_latex(name, measures))
    failures = tables.failures(evidence)
    messages = json.loads(evidence.estimates.attrs.get("failures", "{}"))
    own = {"evidence": evidence, "failures": failures, "messages": messages}
    own |= {
        "gaps": gaps(evidence) if has_errors(evidence) else [],
        "untested": registry.untested(evidence.design),
    }
    text = render(__package__, "scenario.html", **own, **shared)
    write_text(report / "scenarios" / f"{name}.html", text)
    return failures.assign(scenario=evidence.design.scenario)
