"""Gathers every check, and writes the table of verdicts."""

from pathlib import Path

from lbmlib.io.owned import publishing_file
from lbmlib.study.claims.registry import VERDICT_COLUMNS, at_largest_size, gather_checks
from lbmlib.study.running.script import call


def main(seed: int, scenarios: list[Path], checks: Path, verdicts: Path) -> None:
    found = gather_checks(scenarios, seed)
    with publishing_file(checks) as draft:
        found.to_csv(draft, index=False)
    with publishing_file(verdicts) as draft:
        at_largest_size(found)[VERDICT_COLUMNS].to_csv(draft, index=False, float_format="%.6g")


call(main)
