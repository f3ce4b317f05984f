import os
import subprocess

import numpy as np
import pandas as pd
import pytest
import yaml

USER_FILE = """
study: tiny
families:
  rayleigh:
    support: {kind: continuous, low: 0}
    natural_range: {high: 0}
    statistic: x**2
    log_base: log(x)
    log_partition: -log(-2*alpha)
    sampler: {distribution: rayleigh, scale: sqrt(-1/(2*alpha))}
scenarios:
  speckle:
    family: rayleigh
    pi: [0.4, 0.6]
    rho: [0.3, 0.7]
    alpha: [[-1, -2], [-2.5, -0.8]]
    sizes: [[20, 20]]
    replicates: 6
    estimators: [complete, variational]
    statements: [prop-3.1]
datasets:
  measured: {path: my table.csv, family: rayleigh, row_clusters: 2, column_clusters: 2}
"""


@pytest.fixture
def study(new_study, installed):
    study = new_study([installed])
    study.config = yaml.safe_load(USER_FILE)
    scales = np.kron([[1, 9], [9, 1]], np.ones((6, 4)))
    np.savetxt(study.folder / "my table.csv", np.random.default_rng(0).rayleigh(scales), "%g", ",")
    return study


def test_the_wheel_runs_a_users_family_in_a_scenario_and_a_dataset(study):
    # Neither a home that cannot be written to, nor a folder named like the profile, is a hindrance.
    study.environment["XDG_CACHE_HOME"] = str(study.folder / "my table.csv" / "cache")
    study.environment.pop("PYTHONPATH", None)
    (study.folder / "default").mkdir()
    assert "lbmlib/packaged/profiles/default" in study.run("--config", "seed=1e3")
    assert "tiny.yaml --config seed=1e3" in (study.reports / "index.html").read_text()
    assert "speckle" in set(pd.read_csv(study.reports / "verdicts.csv").scenario)
    assert "datasets/measured/report.html" in (study.reports / "index.html").read_text()
    clusters = pd.read_csv(study.reports / "datasets/measured/rows.csv").cluster
    assert list(clusters == clusters[0]) == [True] * 6 + [False] * 6

    study.config["seed"] = 1000
    del study.config["scenarios"]
    assert study.jobs().keys() == {"verdicts", "write_pages", "all"}
    assert "speckle" not in (study.reports / "index.html").read_text()
    assert not list(study.reports.rglob("speckle*"))

    (study.folder / "my table.csv").write_text("1,2\n3,4\n")
    os.utime(study.folder / "my table.csv", (0, 0))  # as when an older file takes its place
    assert "fit_dataset" in study.jobs("--dry-run")


def test_the_wheel_plans_the_default_study_and_lists_the_families(installed, tmp_path):
    def output(*arguments):
        environment = os.environ | {"PYTHONPATH": ""}
        command = [installed, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    (tmp_path / "slurm").mkdir()
    plan = output("run", "--workflow-profile", "slurm", "--dry-run")
    assert "results/default/bernoulli/estimates.nc" in plan
    assert "lbmlib/packaged/reports/reference/verdicts.csv" in plan
    assert "negative_binomial" in output("families")
