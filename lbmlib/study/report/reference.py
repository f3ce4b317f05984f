"""The committed record of the default study, and whether a run reproduces it."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lbmlib.display.html import render
from lbmlib.io.files import write_text
from lbmlib.study.claims.registry import read_checks
from lbmlib.study.evidence import Evidence
from lbmlib.study.plan import Plan
from lbmlib.study.report.findings import findings, listed
from lbmlib.study.report.index import figure_index
from lbmlib.study.report.outcomes import as_shown, outcomes

FIGURES = ("bernoulli.quantiles", "symmetric.ratios", "symmetric.law_of_mle", "phase.phase_diagram")
KEY = ["statement", "scenario", "check"]
# Another processor rounds differently. That moves where an optimiser stops, by these shares of the
# number and of its tolerance, and can send the odd replicate to another optimum.
OF_NUMBER, OF_TOLERANCE = 1e-3, 2e-3
OF_INTERVAL = 0.1  # of its width: about half a Monte Carlo error


class Reproduction(NamedTuple):
    agrees: bool
    text: str
    differing: list[dict[str, Any]]  # checks, with `estimate_then` and `verdict_then`


def inputs(plan: Plan) -> dict[str, Any]:
    """What fixes a study's numbers: the seed, and a digest of what was asked of each scenario."""
    digests = {}
    for name, design in plan.designs.items():
        asked = json.dumps([design.config, design.replicates, design.probe_replicates])
        digests[name] = hashlib.sha256(asked.encode()).hexdigest()[:12]
    return {"seed": plan.settings["seed"], "scenarios": digests}


def differing(both: pd.DataFrame) -> pd.DataFrame:
    """The checks whose verdict is another, or whose number is another beyond rounding."""
    width = (both.high_then - both.low_then).replace(np.inf, 0).fillna(0)
    allowed = OF_TOLERANCE * both.tolerance_then.fillna(0) + OF_INTERVAL * width
    same = np.isclose(both.estimate, both.estimate_then, OF_NUMBER, allowed, equal_nan=True)
    return both[~same | (both.verdict != both.verdict_then)]


def reproduction(verdicts: pd.DataFrame, plan: Plan, reference: Path) -> Reproduction:
    """`reference` is the recorded verdicts.csv, with inputs.json beside it."""
    recorded = pd.read_csv(reference)
    then = json.loads(reference.with_name("inputs.json").read_text(encoding="utf-8"))
    now = inputs(plan)
    both = verdicts.merge(recorded, on=KEY, suffixes=("", "_then"))
    if now["seed"] != then["seed"]:
        changed = both[both.verdict != both.verdict_then]
        text = (
            f"This run has seed {now['seed']} and the reference has seed {then['seed']}, so their "
            f"numbers differ. Of the {len(both):,} checks in both, {len(both) - len(changed):,} "
            "have the same verdict."
        )
        return Reproduction(changed.empty, text, changed.to_dict("records"))
    # Checks that need no scenario are in neither list, and are always compared.
    names = {**then["scenarios"], **now["scenarios"]}
    others = [name for name in names if then["scenarios"].get(name) != now["scenarios"].get(name)]
    both = verdicts.merge(recorded, "outer", KEY, suffixes=("", "_then"))
    both = both[~both.scenario.isin(others)]
    changed = differing(both)
    if len(changed):
        text = (
            f"This run did not reproduce the reference: {len(changed):,} of {len(both):,} checks "
            "differ by more than rounding. They were asked for in the same way, so the cause is "
            "another version of lbmlib or of a library."
        )
    else:
        text = f"This run reproduced the reference: all {len(both):,} checks agree within rounding."
    if others:
        text += f" Not compared, because their config is not the reference's: {listed(others)}."
    return Reproduction(changed.empty, text, changed.to_dict("records"))


def write_reference(results: Path, report: Path, folder: Path) -> None:
    plan, verdicts = Plan.read(results), as_shown(read_checks(report / "checks.csv"))
    figures = [figure for figure in figure_index(report) if figure["name"] in FIGURES]
    summary = render(
        __package__,
        "reference.md",
        findings=findings(verdicts, [Evidence.read(results / name) for name in plan.designs]),
        outcomes=outcomes(verdicts),
        figures=figures,
        seed=plan.settings["seed"],
    )
    write_text(folder / "README.md", summary)
    write_text(folder / "inputs.json", json.dumps(inputs(plan), indent=1) + "\n")
    for file in "verdicts.csv", *(f"{figure['stem']}.png" for figure in figures):
        shutil.copy(report / file, folder)
