"""Writes the report's pages around its figures, and puts them all in place."""

import shutil
from pathlib import Path

from lbmlib.io.owned import publishing
from lbmlib.study.report.pages import write_pages
from lbmlib.study.running.script import call


def main(
    study: str, tables: list[Path], figures: list[Path], reference: list[Path], front: Path
) -> None:
    with publishing(front.parent, "pages") as draft:
        for topic in figures:
            shutil.copytree(
                topic, draft / "figures" / topic.name, ignore=shutil.ignore_patterns(".*")
            )
        lent = [Path(shutil.copy(table, draft)) for table in tables]
        write_pages(Path("results", study), draft, *reference)
        for table in lent:
            table.unlink()


call(main)
