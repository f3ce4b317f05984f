"""The environment of the rules under `--sdm conda`."""

from contextlib import suppress
from pathlib import Path

import yaml

from lbmlib.io.files import write_text
from lbmlib.io.yaml import read_yaml
from lbmlib.study.plan import CACHE
from lbmlib.study.recipes import PACKAGE, recipe


def environment_file(home: Path) -> Path:
    """environment.yml with the pins written out, since Snakemake builds it in another folder.

    lbmlib itself is left out: jobs run the code that the plan was made from.
    """
    description = read_yaml(home / "environment.yml")
    lines = (home / "requirements.txt").read_text(encoding="utf-8").splitlines()
    description["dependencies"][-1] = {"pip": [line for line in lines if line.strip()]}
    file = CACHE / f"environment-{recipe(description)}.yaml"
    if not file.exists():
        write_text(file, yaml.safe_dump(description))
    return file.absolute()


def search_path() -> Path:
    """A folder that holds this lbmlib and no other package, for an environment's PYTHONPATH."""
    folder = CACHE / f"path-{recipe(str(PACKAGE))}"
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / PACKAGE.name).symlink_to(PACKAGE)
    return folder.absolute()
