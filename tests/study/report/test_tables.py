import shutil
import subprocess

import pandas as pd
import pytest

from lbmlib.io.netcdf import open_result
from lbmlib.study.report.tables import longtable

HOSTILE = r"\input{x} 100% a_b & #Sym $1 χ² θ* Λ̃ |z| ≤ −1"


def test_text_stays_text_in_latex():
    row = longtable("", {"a": "l"}, [[HOSTILE]]).splitlines()[-2]
    assert row.isascii() and row.startswith(r"{\textbackslash}input\{x\} 100\% a\_b \& \#Sym \$1")


def test_the_performance_tables_hold_the_stored_measures(quick_study, report):
    stored = open_result(quick_study / "results/quick/bernoulli/covariance.nc")
    stored = stored.sel(n=100, d=100, estimator="mle", parameter="alpha[1, 0]")
    table = pd.read_csv(report / "tables/bernoulli.performance.csv", index_col=[0, 1, 2, 3])
    row = table.loc[100, 100, "mle", "alpha[1, 0]"]
    assert len(table) == 3 * 3 * 8
    for name in "bias", "bias_mcse", "empirical_se", "plug_in_coverage":
        assert row[name] == pytest.approx(stored[name].item(), rel=1e-5)
    latex = (report / "tables/bernoulli.performance.tex").read_text(encoding="utf-8")
    line = [line for line in latex.splitlines() if line.startswith("mle & alpha[1, 0]")][-1]
    assert line.split(" & ")[3].startswith(f"{row.empirical_se:.3g} (")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the PATH")
def test_the_tables_compile_and_fit_the_page(report, tmp_path):
    tables = [file.read_text(encoding="utf-8") for file in report.glob("tables/*.tex")]
    tables.append(longtable(HOSTILE, {"a": "l"}, [[HOSTILE]]))
    preamble = r"\documentclass{article}\usepackage[margin=1in]{geometry}\usepackage{longtable}"
    (tmp_path / "paper.tex").write_text(
        "\n".join([preamble, r"\begin{document}", *tables, r"\end{document}"]), encoding="utf-8"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert len(tables) == 5 and run.returncode == 0, run.stdout[-2000:]
    assert "in alignment" not in run.stdout  # as LaTeX says of a table that is too wide
