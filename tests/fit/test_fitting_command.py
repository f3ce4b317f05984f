import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lbmlib import LatentBlockModel
from lbmlib.cli import main
from lbmlib.fit.folder import OUTPUTS
from lbmlib.fit.settings import Settings

NAMES = ["=1+1", "<script>x</script>", "$a^$", "@b", "-c", "+d", "007", "bee"]


@pytest.fixture
def table(tmp_path):
    values = np.kron([[1, 9], [6, 2]], np.ones((4, 3), int))
    pd.DataFrame(values, NAMES, list("abcdef")).to_csv(tmp_path / "table.csv")
    return tmp_path / "table.csv"


def fit(table, out, *options):
    return main(["fit", str(table), "--family", "Poisson", "--out", str(out), *options])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_outputs(table, tmp_path, capsys):
    assert fit(table, tmp_path) == 0
    assert "Read 8 rows x 6 columns" in capsys.readouterr().out
    rows = pd.read_csv(tmp_path / "rows.csv", dtype={"name": str})
    assert rows.columns.tolist() == ["name", "cluster", "probability"]
    assert rows.name.tolist() == ["'=1+1", *NAMES[1:3], "'@b", "'-c", "'+d", *NAMES[6:]]
    assert rows.cluster.tolist() == [0] * 4 + [1] * 4
    blocks = pd.read_csv(tmp_path / "blocks.csv")
    assert blocks["mean"].tolist() == pytest.approx([1, 9, 6, 2])
    assert LatentBlockModel.load(tmp_path / "fit.nc").to_dataset().row.values.tolist() == NAMES
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    linked = set(re.findall(r'(?:src|href)="([\w.]+)', page))
    assert linked == {"data", "rows.csv", "columns.csv", "blocks.csv"}
    before = contents(tmp_path)
    assert fit(table, tmp_path) == 0
    assert contents(tmp_path) == before


def test_the_command_loads_no_slow_library_that_it_does_not_need(table, tmp_path):
    arguments = ["fit", str(table), "--family", "poisson", "--out", str(tmp_path)]
    script = f"import sys, lbmlib.cli; lbmlib.cli.main({arguments}); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "lbmlib.fit.report.page" in loaded
    assert not loaded & {"sklearn", "matplotlib", "sympy", "scipy.stats"}


@pytest.mark.parametrize("failing", ["writing", "moving"])
def test_a_failure_leaves_the_old_output(table, tmp_path, monkeypatch, failing):
    assert fit(table, tmp_path, "--row-clusters", "1") == 0
    before, replace = contents(tmp_path), Path.replace

    def replace_or_fail(source, target):
        last = source.name == "report.html" and target == tmp_path / "report.html"
        if last or (failing == "writing" and target.name == "fit.nc"):
            raise OSError("No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    assert fit(table, tmp_path) == 1
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_file_that_no_fit_wrote_is_never_replaced(table, tmp_path, capsys, name):
    (tmp_path / name).write_text("name,cluster,probability\nmine,0,1\n")
    before = contents(tmp_path)
    assert fit(table, tmp_path) == 1
    assert f"{name} would be replaced" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_an_edited_output_is_the_users(table, tmp_path):
    assert fit(table, tmp_path) == 0
    with (tmp_path / "rows.csv").open("a") as file:
        file.write("my own remark\n")
    before = contents(tmp_path)
    assert fit(table, tmp_path) == 1
    assert contents(tmp_path) == before


def test_the_folder_of_a_fit_without_digests_is_replaced(table, tmp_path):
    shutil.copy(Path(__file__).with_name("fit_v1.nc"), tmp_path / "fit.nc")
    (tmp_path / "rows.csv").write_text("name,cluster,probability\n0,0,1.0\n")
    (tmp_path / "columns.csv").write_text("my own columns")
    assert fit(table, tmp_path) == 1
    (tmp_path / "columns.csv").unlink()
    assert fit(table, tmp_path) == 0


def test_options_change_settings():
    settings = Settings("binomial", {"trials": 3}, seed=4)
    changed = settings.with_options(["--drop", "id", "--max-clusters=5"])
    assert changed == Settings(
        "binomial", {"trials": 3}, seed=4, max_clusters=5, reading={"drop": ["id"]}
    )
    with pytest.raises(ValueError, match="--dorp"):
        settings.with_options(["--dorp", "id"])


def test_the_table_is_never_replaced(table, tmp_path, capsys):
    assert fit(table.rename(tmp_path / "rows.csv"), tmp_path) == 1
    assert "the table itself" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--family", "binomial", "--constant", "trials=8"], "row '=1+1', column 'd' holds 9"),
        (["--family", "poison"], "unknown family"),
        (["--family", "categorical", "--degree-corrected"], "degree correction"),
        (["--row-clusters", "0"], "whole number"),
    ],
)
def test_refusals_write_nothing(table, tmp_path, capsys, options, message):
    assert fit(table, tmp_path / "out", *options) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_family_from_a_config(table, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "families:\n  Waiting:\n    support: {kind: continuous, low: 0}\n"
        "    natural_range: {high: 0}\n    log_partition: -log(-alpha)\n"
    )
    options = "--family", "WAITING", "--configfile", str(tmp_path / "mine.yaml"), "--drop", "a"
    assert fit(table, tmp_path, *options, "--row-clusters", "1", "--column-clusters", "1") == 0
    assert pd.read_csv(tmp_path / "blocks.csv").alpha.item() == pytest.approx(-10 / 47)
