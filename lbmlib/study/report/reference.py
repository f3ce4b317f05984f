"""The committed record of the default study, and whether a run reproduces it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from lbmlib.display.html import render
from lbmlib.io.files import write_text
from lbmlib.study.claims.registry import at_largest_size, read_checks
from lbmlib.study.plan import Plan
from lbmlib.study.report.findings import five_sentences, outcomes
from lbmlib.study.report.index import figure_index

FIGURES = ("bernoulli.quantiles", "symmetric.ratios", "symmetric.law_of_mle", "phase.phase_diagram")


def reproduction(verdicts: pd.DataFrame, reference: Path) -> tuple[bool, str]:
    """Whether the reference's numbers came out again, and a sentence that says how nearly."""
    recorded = pd.read_csv(reference)
    both = recorded.merge(verdicts, on=["statement", "scenario", "check"], suffixes=("", "_now"))
    same_verdict = (both.verdict == both.verdict_now).sum()
    # Another processor rounds differently, which can send a few fits to another optimum.
    same_number = np.isclose(
        both.estimate, both.estimate_now, 1e-3, both.tolerance / 50, True
    ).sum()
    if same_verdict == same_number == len(recorded) == len(verdicts):
        return (
            True,
            f"This run reproduced the reference: all {len(recorded):,} verdicts and numbers agree.",
        )
    return False, (
        f"This run did not reproduce the reference exactly. It has {len(both):,} of the "
        f"reference's {len(recorded):,} checks; {same_verdict:,} give the same verdict, and "
        f"{same_number:,} the same number. Another seed or config changes the numbers."
    )


def write_reference(results: Path, report: Path, folder: Path) -> None:
    plan, verdicts = Plan.read(results), at_largest_size(read_checks(report / "checks.csv"))
    figures = [figure for figure in figure_index(report) if figure["name"] in FIGURES]
    summary = render(
        __package__,
        "reference.md",
        findings=five_sentences(verdicts, list(plan.designs.values())),
        outcomes=outcomes(verdicts),
        figures=figures,
        seed=plan.settings["seed"],
    )
    write_text(folder / "README.md", summary)
    for file in "verdicts.csv", *(figure["file"] for figure in figures):
        shutil.copy(report / file, folder)
