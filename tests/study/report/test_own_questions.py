"""The report of a user's own study: a sweep, an estimator that fails, other numbers of groups."""

import re

import pandas as pd
import pytest

from lbmlib.io.netcdf import save_result
from lbmlib.study.claims.registry import judge_scenario, read_checks
from lbmlib.study.plan import Plan
from lbmlib.study.report.figures import charts_of, draw_topic
from lbmlib.study.report.pages import write_pages

FLAKY = """
def fit(x, family, g, m, rng):
    if rng.random() < 0.3:
        raise RuntimeError("<b>no</b> luck")
    return rng.integers(g, size=x.shape[0]), rng.integers(m, size=x.shape[1])
"""
SWEEP = {"sweep": {"gap": [2, 0.5, 1]}, "mean": [["2 + gap", 2], [2, "2 + 2*gap"]]}


@pytest.fixture
def study_of(designs_of, evidence_of, tmp_path, monkeypatch):
    """Runs a scenario in memory, and stores it in tmp_path as the workflow would."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flaky.py").write_text(FLAKY, encoding="utf-8")

    def study(**changes):
        designs = designs_of({"estimators": {"mine": "flaky:fit"}}, probe_replicates=2, **changes)
        found = {design.name: evidence_of(design, probed=True) for design in designs}
        for name, evidence in found.items():
            save_result(evidence.estimates, tmp_path / name / "estimates.nc", "estimates")
            save_result(evidence.measures, tmp_path / name / "covariance.nc", "covariance")
        pd.concat(map(judge_scenario, found.values())).to_csv("checks.csv", index=False)
        settings = {"study": "own", "seed": 1, "datasets": {}, "arguments": ""}
        plan = Plan(settings, {design.name: design for design in designs}, {})
        (tmp_path / "study.json").write_text(plan.to_json(), encoding="utf-8")
        return found, read_checks("checks.csv"), [tmp_path / name for name in found]

    return study


def test_a_sweep_has_curves_and_failures_are_shown(study_of, legible, tmp_path):
    estimators = ["variational", "mine"]
    found, checks, folders = study_of(
        **SWEEP, estimators=estimators, statements=["beyond-estimators"]
    )
    by_size, by_estimator = (placed.chart for placed in charts_of("sweeps", checks, folders))
    legible(by_size), legible(by_estimator)
    right = {e.design.point["gap"]: (e.mislabelled() == 0).mean(1) for e in found.values()}
    for chart, label, at in (by_size, "20 × 20", 0), (by_estimator, "variational", 1):
        [curve] = [series for series in chart.panels[0].series if series.label == label]
        assert list(curve.x) == [0.5, 1, 2] and list(curve.y) == [right[x][at] for x in curve.x]
    assert right[0.5][1] < right[2][1]

    draw_topic("sweeps", checks, folders, tmp_path / "figures/sweeps")
    write_pages(tmp_path, tmp_path)
    failed = sum(int(e.along("failed", "mine").sum()) for e in found.values())
    front = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert failed and f"mine failed on {failed} of 120 matrices" in front
    assert re.search("The estimator mine.*contradicted in s@gap=2", front, re.S)
    assert "s.gap.sweep_by_estimator.png" in front and "scenarios/s%40gap%3D0.5.html" in front
    page = (tmp_path / "scenarios/s@gap=0.5.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;no&lt;/b&gt; luck" in page and "sweep_by_size.png" in page


@pytest.mark.parametrize("grid", [False, True])
def test_other_numbers_of_groups_are_drawn_without_errors_of_theta(grid, study_of, legible):
    _, checks, folders = study_of(fit_groups=[3, 2], estimators=["variational"], grid=grid)
    topics = "normality", "intervals", "likelihood"
    [placed] = [placed for topic in topics for placed in charts_of(topic, checks, folders)]
    legible(placed.chart)
    assert placed.name == ("s.phase_diagram" if grid else "s.recovery")


def test_a_sweep_of_sizes_has_one_curve_through_them(study_of):
    swept = {"sweep": {"side": [10, 20, 30]}, "sizes": [["side", "side"]]}
    _, checks, folders = study_of(
        **swept, estimators=["variational"], statements=["beyond-recovery"]
    )
    [placed] = charts_of("sweeps", checks, folders)
    assert [list(curve.x) for curve in placed.chart.panels[0].series] == [[10, 20, 30]]
