"""The study's pages: the front page, one for each group of statements, one for each scenario."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lbmlib.display.html import render
from lbmlib.io.files import write_text
from lbmlib.study.claims import registry
from lbmlib.study.evidence import Evidence
from lbmlib.study.plan import Plan
from lbmlib.study.report.findings import five_sentences, outcomes, surprising
from lbmlib.study.report.index import figure_index
from lbmlib.study.report.reference import reproduction


def write_pages(results: Path, report: Path, reference: Path | None = None) -> None:
    plan = Plan.read(results)
    verdicts = registry.at_largest_size(registry.read_checks(report / "checks.csv"))
    verdicts = verdicts.assign(surprise=surprising(verdicts))
    page_of = {s.id: name for name, page in registry.pages().items() for s in page.statements}
    shared = {
        "plan": plan,
        "page_of": page_of,
        "figures": figure_index(report),
        "checks": verdicts.to_dict("records"),
        "outcomes": outcomes(verdicts),
    }
    for name, page in registry.pages().items():
        write_text(
            report / "statements" / f"{name}.html",
            render(__package__, "statements.html", page=page, **shared),
        )
    (report / "scenarios").mkdir(exist_ok=True)
    for name in plan.designs:
        evidence = Evidence.read(results / name)
        text = render(
            __package__,
            "scenario.html",
            evidence=evidence,
            failures=list(_failures(evidence)),
            **shared,
        )
        write_text(report / "scenarios" / f"{name}.html", text)
    sections: dict[str, list[Any]] = {}
    for statement in registry.statements().values():
        sections.setdefault(registry.SECTIONS[registry.place(statement)[0]], []).append(statement)
    front = render(
        __package__,
        "index.html",
        findings=five_sentences(verdicts, list(plan.designs.values())),
        reproduction=reference and reproduction(verdicts, reference),
        sections=sections,
        **shared,
    )
    write_text(report / "index.html", front)


def _failures(evidence: Evidence) -> Iterator[dict[str, Any]]:
    for estimator in evidence.design.estimators:
        counts = {
            "not converged": 1 - evidence.along("converged", estimator),
            "empty group": evidence.along("empty_group", estimator),
            "on the boundary": evidence.along("boundary", estimator),
            "a wrong label": evidence.mislabelled(estimator) > 0,
        }
        for index, (n, d) in enumerate(evidence.sizes):
            totals = {name: int(np.sum(values[index])) for name, values in counts.items()}
            yield {"estimator": estimator, "size": f"{n} × {d}", **totals}
