import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import lbmlib
from lbmlib.study import recipes
from lbmlib.study.claims.registry import probes_of
from lbmlib.study.plan import Plan


def test_a_second_run_has_nothing_to_do(finished):
    assert "Nothing to be done" in finished.run()


def test_a_larger_study_keeps_every_fit_and_a_smaller_one_needs_none(copied, finished):
    before, scenarios = copied.chunks(), copied.config["scenarios"]
    copied.config["replicates"] = 8
    scenarios["waits"]["sizes"].append([18, 18])
    copied.config["families"] = {
        "unit": {
            "support": {"kind": "continuous", "low": 0, "high": 1},
            "log_partition": "log(expm1(alpha) / alpha)",
        }
    }
    scenarios["new"] = scenarios["waits"] | {"family": "unit", "sizes": [[12, 12]]}
    jobs = copied.jobs("--dry-run")
    assert jobs["fit"] == 3 + 1 + 1  # replicates 6 and 7 of three sizes, the new size and family
    assert "probe" not in jobs
    for copied.config["replicates"], fits in (8, 2), (4, 0):
        jobs = copied.jobs("--forcerun", "align", "--", "results/tiny/counts/estimates.nc")
        assert jobs.get("fit", 0) == fits
        assert copied.open("counts").sizes["replicate"] == copied.config["replicates"]
        first = [each.open("counts").alpha.sel(replicate=range(4)) for each in (copied, finished)]
        xr.testing.assert_equal(*first)
    assert before.items() < copied.chunks().items()


def test_a_new_alpha_reruns_its_scenario_alone_even_in_a_copied_folder(copied, finished):
    before = copied.chunks()
    copied.config["scenarios"]["waits"]["alpha"] = [[-100, -900], [-600, -50]]
    jobs = copied.jobs()
    assert jobs["fit"] == 1 and "probe" not in jobs
    assert copied.open("waits").alpha.max() < -20
    assert abs(copied.open("waits", "covariance").bias).max() > 5
    assert {path.parts[-5] for path in before.keys() - copied.chunks().keys()} == {"waits"}
    for name in "checks.csv", "scenarios/waits.html":
        assert (copied.reports / name).read_bytes() != (finished.reports / name).read_bytes()


def test_a_new_seed_reruns_everything_even_in_a_copied_folder(copied):
    copied.config["seed"] = 2
    jobs = copied.jobs("--dry-run")
    assert (jobs["fit"], jobs["probe"], jobs["judge"], jobs["write_pages"]) == (3, 1, 2, 1)


FIGURES = {"figures", "index.html"}
VERDICTS = FIGURES | {"checks.csv", "verdicts.csv"}


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("study/report/figures/normality.py", FIGURES),
        ("study/claims/statements/estimators.py", VERDICTS),
        ("study/stages/align.py", VERDICTS | {"estimates.nc", "covariance.nc"}),
        ("inference/steps.py", VERDICTS | {"fits", "probes.nc", "estimates.nc", "covariance.nc"}),
        ("families/catalogue.yaml", set()),
    ],
)
def test_an_edit_to_the_code_makes_stale_only_what_it_affects(
    finished, tmp_path, monkeypatch, request, file, stale
):
    def current():
        recipes.code_of.cache_clear()
        plan = Plan.read(finished.results)
        return plan.recipes(probes_of) | {"fits": plan.chunks("counts")}

    request.addfinalizer(recipes.code_of.cache_clear)
    package = shutil.copytree(recipes.PACKAGE, tmp_path / "lbmlib")
    monkeypatch.setattr(recipes, "PACKAGE", package)
    before = current()
    (package / file).write_bytes((package / file).read_bytes() + b"# edited\n")
    assert {Path(path).name for path, now in current().items() if now != before[path]} == stale


def test_a_cluster_job_refuses_a_config_edited_since_it_was_submitted(finished):
    with pytest.raises(ValueError, match="changed since the run began"):
        Plan.read(finished.results).chunk_job("counts", "12", "12", recipe="0123")


def test_regenerate_gives_the_stored_replicate(finished):
    fits = lbmlib.regenerate(finished.results, "counts", n=16, d=20, replicate=5).fits
    stored = finished.open("counts").sel(n=16, d=20, replicate=5)
    for name in "complete", "variational", "mle":
        alpha = stored.alpha.sel(estimator=name).values
        np.testing.assert_array_equal(np.sort(fits[name]["estimate"][4:]), np.sort(alpha, None))
    with pytest.raises(ValueError, match=r"no size \(16, 21\)"):
        lbmlib.regenerate(finished.results, "counts", n=16, d=21, replicate=5)
