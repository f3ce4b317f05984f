import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def quick_study(tmp_path_factory):
    """A folder where the quick study has run, with markup in one scenario's description."""
    folder = tmp_path_factory.mktemp("quick")
    config = yaml.safe_load((ROOT / "config/quick.yaml").read_text(encoding="utf-8"))
    config["scenarios"]["bernoulli"]["description"] = "<b>bold</b> costs $1 or $2"
    (folder / "quick.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    command = [sys.executable, "-m", "lbmlib.cli", "run", "-c16", "--configfile", "quick.yaml"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return folder
