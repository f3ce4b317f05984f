"""Runs every check that applies to a scenario."""

from pathlib import Path

from lbmlib.io.netcdf import open_lazily
from lbmlib.io.owned import publishing_file
from lbmlib.study.claims.registry import judge_scenario
from lbmlib.study.evidence import Evidence
from lbmlib.study.running.script import call


def main(evidence: list[Path], checks: Path) -> None:
    found = judge_scenario(Evidence(*map(open_lazily, evidence)))
    with publishing_file(checks) as draft:
        found.to_csv(draft, index=False)


call(main)
