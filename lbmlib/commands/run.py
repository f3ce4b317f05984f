"""Run the simulation study in this folder; takes Snakemake's options."""

import os
import sys
from pathlib import Path


def workflow_folder() -> Path:
    """The folder with the Snakefile: inside an installed wheel, or the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / "packaged" if (package / "packaged").is_dir() else package.parent


def main(options: list[str]) -> int:
    snakefile = workflow_folder() / "Snakefile"
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(snakefile), *options]
    os.execv(sys.executable, command)
