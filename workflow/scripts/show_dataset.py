"""Copies a dataset's stored fit into the report."""

import shutil
from pathlib import Path

from lbmlib.io.owned import publishing
from lbmlib.study.running.script import call


def main(stored: Path, page: Path) -> None:
    with publishing(page.parent, "fit") as draft:
        for file in filter(Path.is_file, stored.parent.glob("[!.]*")):
            shutil.copyfile(file, draft / file.name)


call(main)
