"""A run deletes or replaces only what lbmlib wrote."""

import json
import shutil

import pytest

WAITS = "results/tiny/waits/estimates.nc"


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"my own {name}")
    return lambda: all((folder / name).read_text() == f"my own {name}" for name in names)


def test_a_first_run_names_the_files_in_its_way_and_leaves_them(new_study):
    study = new_study()
    names = "reports/tiny/index.html", WAITS, "results/tiny/study.json", "logs/tiny/verdicts.log"
    intact = plant(study.folder, *names)
    output = study.run(succeeds=False)
    assert all(name in output for name in names) and "Traceback" not in output
    assert intact() and not study.chunks()


def test_the_report_is_rewritten_around_the_users_files_but_not_over_an_edit(resumed):
    figure, page = min(resumed.reports.rglob("*.png")), resumed.reports / "scenarios/waits.html"
    intact = plant(resumed.reports, "figures/fig1.pdf", "scenarios/notes.html")
    beside = plant(figure.parent, "mine.png")
    figure.unlink()
    page.write_text("annotated")
    assert "reports/tiny/scenarios/waits.html" in resumed.run(succeeds=False)
    assert page.read_text() == "annotated"
    page.unlink()
    assert resumed.jobs().keys() == {"write_pages", "all"}
    assert figure.exists() and page.exists() and intact() and beside()


@pytest.mark.parametrize("table", ["verdicts.csv", "datasets/visits/rows.csv"])
def test_an_input_is_never_replaced(resumed, table):
    path = resumed.reports / table
    content = path.read_bytes() if path.exists() else b"1,0,7\n0,2,9\n8,6,0\n9,7,1\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    resumed.config["datasets"] = {"visits": {"path": str(path), "family": "poisson"}}
    assert table in resumed.run(succeeds=False)
    assert path.read_bytes() == content


def test_a_folder_of_the_first_version_is_taken_over_and_nothing_is_lost(copied):
    for record in list(copied.folder.rglob(".written")):
        shutil.rmtree(record)
    marker = "results/tiny/waits/.recipes/estimates.nc.recipe/0123456789abcdef"
    fits = plant(copied.folder, "results/tiny/waits/fits/14x14/0123456789abcdef/0-6.nc")
    plant(copied.folder, marker, "logs/tiny/waits/align.log", WAITS)
    (copied.results / "study.json").write_text(json.dumps({"settings": {}, "designs": []}))
    assert "results/tiny/from-0.1.0" in copied.run(WAITS)
    assert fits() and copied.open("waits").sizes["replicate"] == 6
    assert (copied.results / "from-0.1.0" / WAITS).read_text() == f"my own {WAITS}"
