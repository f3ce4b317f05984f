"""The quick study's report, as files and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
from urllib.parse import urldefrag

import pandas as pd
import pytest

from lbmlib.study.claims.registry import at_largest_size, read_checks, statements
from lbmlib.study.report import findings, reference
from lbmlib.study.report.pages import write_pages

CHROMIUM = shutil.which("chromium")
# Loads each page in a frame of each width, and reports what a reader would meet there.
INSPECTOR = """<body><script>
const seen = [];
for (const page of PAGES) for (const width of [375, 1280]) {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.width = width;
  frame.onload = () => {
    const inner = frame.contentDocument, root = inner.documentElement;
    inner.querySelectorAll("details").forEach(details => details.open = true);
    seen.push({
      page, width, overflow: root.scrollWidth - root.clientWidth, text: inner.body.innerText,
      flat: [...inner.querySelectorAll("mfrac")].filter(f => f.getBoundingClientRect().height < 15),
      network: frame.contentWindow.performance.getEntriesByType("resource")
        .map(entry => entry.name).filter(name => !/^(file|data):/.test(name)),
    });
    document.title = JSON.stringify(seen);
  };
  frame.src = page;
}
</script>"""


@pytest.fixture(scope="module")
def report(quick_study):
    return quick_study / "reports/quick"


def test_the_table_of_verdicts_keeps_its_contract(report):
    verdicts = pd.read_csv(report / "verdicts.csv")
    assert (
        ",".join(verdicts)
        == "statement,scenario,check,estimate,low,high,tolerance,verdict,expected"
    )
    assert set(statements()) - set(verdicts.statement) == {"cor-5.12", "beyond-extensions"}
    assert not findings.surprising(verdicts).any()
    symmetric = verdicts.query("scenario == 'symmetric' and statement == 'thm-5.1'")
    found = symmetric.set_index("check").verdict
    assert (found["max form"], found["corrected: sum form"]) == ("contradicted", "supported")


def test_every_link_and_picture_exists_and_every_figure_is_shown(report):
    targets = set()
    for page in report.rglob("*.html"):
        for link in re.findall(
            r'(?:href|src)="(?!data:)([^"]*)"', page.read_text(encoding="utf-8")
        ):
            path, anchor = urldefrag(link)
            targets.add(target := (page.parent / (path or page.name)).resolve())
            assert target.is_file(), f"{page.name} links to {link}"
            assert not anchor or f'id="{anchor}"' in target.read_text(encoding="utf-8")
    figures = {figure.resolve() for figure in report.rglob("*.png")}
    assert len(figures) > 30 and figures <= targets


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
def test_pages_in_a_browser(report, tmp_path):
    pages = [page.as_uri() for page in report.rglob("*.html")]
    (inspector := tmp_path / "inspector.html").write_text(
        INSPECTOR.replace("PAGES", json.dumps(pages))
    )
    options = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    options += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files"]
    options += [f"--user-data-dir={tmp_path}", *["--no-sandbox"] * (os.geteuid() == 0)]
    dom = subprocess.check_output(
        [CHROMIUM, *options, "--dump-dom", inspector.as_uri()], timeout=120
    )
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom.decode(), re.S)[1]))
    assert len(seen) == 2 * len(pages)
    for view in seen:
        assert (view["overflow"], view["network"], view["flat"]) == (0, [], []), view["page"]
        assert not re.search(r"[\\$]", view["text"].replace("$1 or $2", "")), view["page"]
        if view["page"].endswith(("index.html", "bernoulli.html")):
            assert "<b>bold</b> costs $1 or $2" in view["text"]


def test_a_verdict_against_the_theory_stands_out(quick_study, report, tmp_path):
    checks = read_checks(report / "checks.csv")
    assert "go against the theory" not in (report / "index.html").read_text(encoding="utf-8")
    checks.loc[checks.statement == "lem-C.1", "verdict"] = "contradicted"
    checks.to_csv(tmp_path / "checks.csv", index=False)
    write_pages(quick_study / "results/quick", tmp_path)
    front = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "go against the theory" in front and 'class="surprise"' in front
    assert "Lemma C.1" in front and "where the true parameter is symmetric" not in front


def test_a_run_knows_whether_it_reproduced_the_reference(quick_study, report, tmp_path):
    reference.write_reference(quick_study / "results/quick", report, tmp_path)
    assert "| thm-5.1† |" in (tmp_path / "README.md").read_text(encoding="utf-8")
    verdicts, recorded = (
        at_largest_size(read_checks(report / "checks.csv")),
        tmp_path / "verdicts.csv",
    )
    assert reference.reproduction(verdicts, recorded)[0]
    for changed in verdicts.iloc[1:], verdicts.assign(estimate=verdicts.estimate + 0.01):
        assert not reference.reproduction(changed, recorded)[0]
