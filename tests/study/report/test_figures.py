"""The figures, judged from their artists and their numbers."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lbmlib.display.charts import Axis, Chart, Panel, Series
from lbmlib.io.netcdf import open_result
from lbmlib.model.separation import expected_mislabelled
from lbmlib.study.claims.registry import read_checks
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.figures import charts_of, intervals, normality
from lbmlib.study.report.plots import named_axis
from lbmlib.study.stages.covariance import summarise


@pytest.mark.parametrize("topic", ["checks", "intervals", "likelihood", "normality"])
def test_every_figure_of_the_quick_study_can_be_read(topic, quick_study, report, legible):
    scenarios = [quick_study / "results/quick" / name for name in ("bernoulli", "symmetric")]
    placed = list(charts_of(topic, read_checks(report / "checks.csv"), scenarios))
    index = json.loads((report / f"figures/{topic}/index.json").read_text(encoding="utf-8"))
    assert placed and [one.name for one in placed] == [entry["name"] for entry in index]
    for one in placed:
        legible(one.chart)
        stored = pd.read_csv(report / f"figures/{topic}/{one.name}.csv")
        for panel in one.chart.panels:
            assert stored[panel.y.quantity].abs().max() > 0


def test_a_figures_numbers_are_the_results(quick_study, report):
    estimates = open_result(quick_study / "results/quick/bernoulli/estimates.nc")
    cell = estimates.sel(estimator="variational", n=50, d=50).dropna("replicate", subset=["pi"])

    def stored(name, query):
        return pd.read_csv(report / f"figures/{name}.csv").query(query).squeeze()

    row = stored(
        "intervals/bernoulli.recovery", "series == 'variational' and `size, n × d` == '50 × 50'"
    )
    right = (cell.mislabelled_rows + cell.mislabelled_columns == 0).mean().item()
    assert row.low < row["P(every label right)"] == pytest.approx(right, rel=1e-5)
    row = stored("normality/bernoulli.rates", "series == 'variational' and `rows, n` == 50")
    assert row["RMSE of π"] == pytest.approx(
        np.sqrt(np.mean((cell.pi[:, 0] - 0.4) ** 2)).item(), rel=1e-5
    )


def test_a_check_that_measures_zero_is_not_drawn(report):
    checks = read_checks(report / "checks.csv").query("statement == 'prop-3.1'")
    drawn = [one.check for one in charts_of("checks", checks, [])]
    zeroed = checks.assign(estimate=checks.estimate.mask(checks.check == "bias", 0))
    assert "bias" in drawn
    assert [one.check for one in charts_of("checks", zeroed, [])] == [
        c for c in drawn if c != "bias"
    ]


def test_seven_estimators_are_all_drawn_and_look_different(design_of, evidence_of, legible):
    evidence = evidence_of(design_of(mean=[[4, 3], [3, 4.5]]))
    names = [
        *evidence.design.estimators,
        "a",
        "b",
        "c",
        "an-estimator-with-a-very-long-name-indeed",
    ]
    estimates = evidence.estimates.sel(estimator=[*names[:3], *["variational"] * 4])
    design = replace(evidence.design, estimators=names).to_json()
    estimates = estimates.assign_coords(estimator=names).assign_attrs(design=design)
    evidence = Evidence(estimates, summarise(estimates))
    for plot in (plot for plot in normality.PLOTS + intervals.PLOTS if plot.suits(evidence)):
        chart = plot.chart(evidence)
        figure = legible(chart)
        written = chart.numbers().to_csv().replace(",", " ").replace('"', " ").lower().split()
        assert set(names) <= set(written), chart.title
        for legend in figure.legends:
            lines = legend.get_lines()
            assert len({(line.get_color(), line.get_marker()) for line in lines}) == len(lines)


def test_the_phase_diagram_puts_each_size_in_its_cell(design_of, evidence_of, legible):
    sizes = [[8, 12], [30, 40], [120, 150]]
    evidence = evidence_of(
        design_of(mean=[[4, 2], [2, 4]], sizes=sizes, grid=True, estimators=["variational"])
    )
    chart = intervals.phase_diagram(evidence)
    axes = legible(chart).axes[0]
    shown = axes.collections[0].get_array()  # rows are d, from the bottom
    assert axes.get_ylim() == (0, 3) and [t.get_text() for t in axes.get_xticklabels()][0] == "8"
    fits = evidence.estimates.sel(estimator="variational")
    right = (fits.mislabelled_rows + fits.mislabelled_columns == 0).mean("replicate")
    assert np.allclose(shown, right.transpose("d", "n")) and shown[0, 0] < 0.5 < shown[2, 2]
    # Between the middles of the cells, the curve is where log 2 wrong labels are predicted.
    x, y = axes.lines[0].get_data()
    inside = (np.minimum(x, y) > 0.5) & (np.maximum(x, y) < 2.5)
    n, d = (
        np.exp(np.interp(at[inside], [0.5, 1.5, 2.5], np.log(side)))
        for at, side in zip((x, y), np.transpose(sizes), strict=True)
    )
    wrong = sum(expected_mislabelled("poisson", evidence.thetas[-1], n, d))
    assert inside.any() and np.allclose(wrong, np.log(2), rtol=0.05)


def test_crowded_ticks_are_thinned_but_the_last_stays(legible):
    names = [f"{n} × {3 * n}" for n in range(1000, 41000, 1000)]
    panel = Panel(named_axis("size", names), Axis("y"), [Series("s", range(40), np.arange(40))])
    axes = legible(Chart("Forty sizes", "", [panel] * 3)).axes[0]
    shown = [label.get_text() for label in axes.get_xticklabels()]
    assert 1 < len(shown) < 10 and shown[-1] == "40000\n×120000"
