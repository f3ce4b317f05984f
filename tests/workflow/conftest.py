import copy
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import xarray as xr
import yaml

import lbmlib

ROOT = Path(__file__).parents[2]
SHARES = {"pi": [0.4, 0.6], "rho": [0.3, 0.7]}
TINY = {
    "study": "tiny",
    "replicates": 6,
    "probe_replicates": 2,
    "scenarios": {
        "counts": SHARES
        | {"family": "poisson", "mean": [[6, 1], [2, 4]], "sizes": [[12, 12], [16, 20]]}
        | {"statements": ["prop-3.1", "thm-5.1"]},
        "waits": SHARES
        | {"family": "exponential", "alpha": [[-1, -9], [-6, -0.5]], "sizes": [[14, 14]]}
        | {"statements": ["prop-3.1"], "estimators": ["complete", "variational"]},
    },
}


class Study:
    """A folder with a config that a test may edit, run as a user would run it."""

    def __init__(self, folder, command=(sys.executable, "-m", "lbmlib.cli")):
        self.folder, self.command, self.config = folder, list(command), copy.deepcopy(TINY)
        self.results, self.reports = folder / "results/tiny", folder / "reports/tiny"
        self.environment = dict(os.environ)

    def start(self, *options, **settings):
        file = f"{self.config['study']}.yaml".lstrip("./")
        (self.folder / file).write_text(yaml.safe_dump(self.config))
        return subprocess.Popen(
            [*self.command, "run", "--configfile", file, "--cores", "2", *options],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            **settings,
        )

    def run(self, *options, succeeds=True, **settings):
        process = self.start(*options, **settings)
        output = process.communicate()[0]
        assert (process.returncode == 0) == succeeds, output
        return output

    def jobs(self, *options):
        """How many jobs of each rule a run has."""
        output = self.run(*options)
        if "--dry-run" not in options:
            output = max(self.folder.glob(".snakemake/log/*.log")).read_text()
        table = output.partition("Job stats:")[2].partition("total")[0]
        return {rule: int(count) for rule, count in re.findall(r"(?m)^(\w+) +(\d+)$", table)}

    def chunks(self):
        return {path: path.stat().st_mtime_ns for path in self.results.glob("*/fits/**/[0-9]*.nc")}

    def clean(self, *options):
        command = [*self.command, "clean", *options]
        return subprocess.check_output(
            command, cwd=self.folder, stdin=subprocess.DEVNULL, text=True
        )

    def open(self, scenario, kind="estimates"):
        return lbmlib.open_result(self.results / scenario / f"{kind}.nc")

    def assert_same_numbers(self, other):
        for scenario in self.config["scenarios"]:
            for kind in "estimates", "covariance":
                xr.testing.assert_equal(self.open(scenario, kind), other.open(scenario, kind))
        mine, theirs = ((each.reports / "verdicts.csv").read_bytes() for each in (self, other))
        assert mine == theirs


@pytest.fixture(scope="session")
def new_study(tmp_path_factory):
    return lambda *command: Study(tmp_path_factory.mktemp("a study"), *command)


@pytest.fixture(scope="session")
def finished(new_study):
    study = new_study()
    study.output = study.run()
    return study


@pytest.fixture
def copied(finished, new_study):
    """The finished study's results alone, as `cp -r` leaves them: no .snakemake, new times."""
    study = new_study()
    for folder in "reports", "results":
        shutil.copytree(finished.folder / folder, study.folder / folder, copy_function=shutil.copy)
    return study


@pytest.fixture
def resumed(finished, new_study):
    """The finished study's whole folder, times and Snakemake's records included."""
    study = new_study()
    shutil.copytree(finished.folder, study.folder, dirs_exist_ok=True)
    return study


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The `lbmlib` command of a wheel, in an environment that borrows this one's dependencies."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True)
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", *folder.glob("*.whl")], check=True)
    [packages] = folder.glob("env/lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    # Compiled kernels are borrowed too. Numba accepts them if their sources' times are the same.
    for source in ROOT.glob("lbmlib/**/*.py"):
        copied = packages / source.relative_to(ROOT)
        shutil.copystat(source, copied)
        for kernel in source.parent.glob(f"__pycache__/{source.stem}.*.nb?"):
            (copied.parent / "__pycache__").mkdir(exist_ok=True)
            shutil.copy(kernel, copied.parent / "__pycache__")
    return folder / "env/bin/lbmlib"
