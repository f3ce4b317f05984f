"""Copies a scenario's stored probes to where readers look for them."""

import shutil
from pathlib import Path

from lbmlib.io.owned import publishing_file
from lbmlib.study.running.script import call


def main(stored: Path, probes: Path) -> None:
    with publishing_file(probes) as draft:
        shutil.copyfile(stored, draft)


call(main)
