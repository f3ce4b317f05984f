import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lbmlib
from lbmlib.study.plan import Plan
from lbmlib.study.running.store import Store, cover

SCRIPTS = Path(__file__).parents[2] / "workflow/scripts"
WAITS = "results/tiny/waits/estimates.nc"


def test_the_terminal_shows_progress_and_ends_with_the_report(finished):
    lines = finished.output.splitlines()
    assert len(lines) < 30 and "100%" in finished.output
    assert lines[-1] == f"Report: {finished.reports / 'index.html'}"
    assert "rule fit:" in min(finished.folder.glob(".snakemake/log/*")).read_text()


def test_all_that_is_stored_as_json_is_json(finished):
    texts = [(finished.results / "study.json").read_text()]
    for file in finished.results.rglob("*.nc"):
        with netCDF4.Dataset(file) as stored:
            texts += [text for text in stored.__dict__.values() if str(text).startswith("{")]
    assert len(texts) > 10
    for text in texts:
        json.loads(text, parse_constant=pytest.fail)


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
    assert before.items() < copied.chunks().items()
    for name in "checks.csv", "scenarios/waits.html":
        assert (copied.reports / name).read_bytes() != (finished.reports / name).read_bytes()


def test_a_new_seed_reruns_everything_even_in_a_copied_folder(copied):
    copied.config["seed"] = 2
    jobs = copied.jobs("--dry-run")
    assert (jobs["fit"], jobs["probe"], jobs["judge"], jobs["write_pages"]) == (3, 1, 2, 1)


def test_another_seed_is_tried_and_left_and_cleaned_away(resumed, finished):
    before, first = resumed.chunks(), lbmlib.regenerate(resumed.results, "counts", 12, 12, 3)
    resumed.run("--config", "seed=2", "--touch")
    assert resumed.jobs("--force", WAITS, "--config", "seed=2")["fit"] == 1
    assert not resumed.open("waits").equals(finished.open("waits"))
    # The latest config is not the one behind the other scenario's estimates.
    again = lbmlib.regenerate(resumed.results, "counts", 12, 12, 3)
    np.testing.assert_array_equal(again.sample.x, first.sample.x)

    assert "fit" not in resumed.jobs(WAITS)
    assert resumed.open("waits").equals(finished.open("waits"))
    [tried] = resumed.chunks().keys() - before.keys()
    (notes := tried.with_name("0-1.nc")).write_text("mine")
    listing = resumed.clean()
    assert f"{tried.parent.relative_to(resumed.folder)}  seed 2" in listing and tried.exists()
    assert "seed 1" not in listing
    resumed.clean("tiny", "--yes")
    assert resumed.chunks().keys() == before.keys() | {notes}
    assert before.items() < resumed.chunks().items()


def test_results_that_a_killed_run_of_another_config_may_have_written_are_remade(resumed):
    assert not resumed.jobs("--dry-run")
    (resumed.results / ".work/unfinished").write_text("the recipe of another plan")
    jobs = resumed.jobs("--dry-run")
    assert jobs["align"] == 2 and "fit" not in jobs


def test_an_edited_script_reruns_its_rule_and_a_comment_nothing(resumed, tmp_path):
    for name in "workflow", "config":
        shutil.copytree(SCRIPTS.parents[1] / name, tmp_path / name)
    for name in "Snakefile", "environment.yml", "requirements.txt":
        shutil.copy(SCRIPTS.parents[1] / name, tmp_path)
    for script, addition in ("fit", "# a comment"), ("verdicts", "print('more')"):
        with (tmp_path / f"workflow/scripts/{script}.py").open("a") as file:
            file.write(f"{addition}\n")
    jobs = resumed.jobs("--dry-run", "--snakefile", str(tmp_path / "Snakefile"))
    assert jobs.keys() == {"verdicts", "draw", "write_pages", "all"}


def test_a_cluster_job_refuses_a_config_edited_since_it_was_submitted(finished):
    with pytest.raises(ValueError, match="changed since the run began"):
        store = Store(Plan.read(finished.results), SCRIPTS)
        store.cell(SimpleNamespace(scenario="counts", recipe="0123"))


def test_chunks_fill_the_gaps_between_finished_ones():
    assert cover(10, 3, [(4, 5), (4, 6), (9, 12)]) == [(0, 3), (3, 4), (4, 6), (6, 9), (9, 12)]


def test_regenerate_gives_the_stored_replicate(finished):
    fits = lbmlib.regenerate(finished.results, "counts", n=16, d=20, replicate=5).fits
    stored = finished.open("counts").sel(n=16, d=20, replicate=5)
    for name in "complete", "variational", "mle":
        alpha = stored.alpha.sel(estimator=name).values
        np.testing.assert_array_equal(np.sort(fits[name]["estimate"][4:]), np.sort(alpha, None))
    with pytest.raises(ValueError, match=r"no size \(16, 21\)"):
        lbmlib.regenerate(finished.results, "counts", n=16, d=21, replicate=5)
    with pytest.raises(ValueError, match="replicates 0 to 5"):
        lbmlib.regenerate(finished.results, "counts", n=16, d=20, replicate=6)


def test_regenerate_refuses_if_the_code_no_longer_gives_the_stored_replicate(finished, monkeypatch):
    from lbmlib.study import regenerate

    draw = regenerate.draw
    monkeypatch.setattr(regenerate, "draw", lambda design, replicate: draw(design, replicate + 1))
    with pytest.raises(ValueError, match="code that simulates or fits has changed"):
        lbmlib.regenerate(finished.results, "counts", n=16, d=20, replicate=4)


def test_a_local_run_is_scheduled_without_the_rate_limiter(resumed):
    resumed.run("--verbose", "--forcerun", "verdicts")
    log = max(resumed.folder.glob(".snakemake/log/*.log")).read_text()
    # With the limiter, each selection may start no more than 100 jobs.
    assert min(map(int, re.findall(r"'_job_count': (\d+)", log))) > 100
